import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import genstore

PACK = """
import numpy as np
from genstore.kernels.sequences import bases
print(bases.pack(np.frombuffer(b"CAAA", np.uint8))[0])
"""
SEALING = """
import os, tempfile
def sealing(function, refusal):
    def call(path=None, *more, **options):
        is_sealed = str(options.get("dir", path)).startswith(os.environ["SEALED"])
        return refusal() if is_sealed else function(*[path] * (path is not None), *more, **options)
    return call
def refuse():
    raise PermissionError
os.access, tempfile.TemporaryFile = sealing(os.access, bool), sealing(tempfile.TemporaryFile,
refuse)
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of the package, and a function that gives a kernel's answer and if it was compiled."""
    package = tmp_path / "genstore"
    leave = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(genstore.__file__).parent, package, ignore=leave)

    def run(**environment):
        env = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")} | environment
        command = [sys.executable, "-c", PACK]
        ended = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True)
        return int(ended.stdout), b"compiling" in ended.stderr

    return package / "kernels", run


def test_a_kernel_is_compiled_once_and_again_when_damaged_or_when_any_kernel_changes(installed):
    kernels, run = installed
    assert [run(), run()] == [(1, True), (1, False)]
    (stored,) = kernels.glob("*/__pycache__/*.nbc")  # and no kernel that was not needed
    code = bytearray(stored.read_bytes())
    code[len(code) // 2] ^= 1
    stored.write_bytes(code)
    assert run() == (1, True)
    with (kernels / "exact/fingerprints.py").open("a") as source:  # as if it lent a constant
        source.write("# changed\n")
    assert run() == (1, True)


def test_an_install_that_cannot_be_written_uses_the_users_cache_or_none(installed, tmp_path):
    kernels, run = installed
    blocked = kernels / "sequences/__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert [run(**home), run(**home)] == [(1, True), (1, False)]
    assert run(HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (1, True)


def test_code_that_was_compiled_before_an_install_became_read_only_is_used(installed, tmp_path):
    kernels, run = installed
    assert run() == (1, True)
    (tmp_path / "sitecustomize.py").write_text(SEALING)  # since permissions do not stop root
    sealed = {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert run(**sealed, SEALED=str(kernels)) == (1, False)
    assert run(**sealed, SEALED=str(tmp_path)) == (1, False)
