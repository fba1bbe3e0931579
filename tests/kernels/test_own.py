"""Users' numba functions are compiled once, and again whenever they could give another answer."""

import os
import subprocess
import sys

import numpy as np

KERNELS = """
import numba, numpy as np, genstore as gs
TABLE = np.array([{table}])
helper = numba.njit(lambda x: x * {factor})

@gs.kernel
def scaled(values):
    return helper(values) + TABLE[0]

print(scaled(np.arange(2))[1], sum(scaled.stats.cache_hits.values()))
"""
PROGRAM = """
import numba, numpy as np, genstore as gs

@numba.njit
def scaled(numbers, out, factor):
    out.write(numbers.read() * factor)

run = gs.program(scaled, record="<u4", params="factor").run("numbers", factor=0.5)
print(np.frombuffer(run.result.data).sum(), sum(scaled.stats.cache_hits.values()))
"""


def printed(script, folder):
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).split()


def test_a_kernel_with_no_file_is_cached_and_follows_its_callees_and_globals(tmp_path):
    versions = [KERNELS.format(table=t, factor=f) for t, f in [(10, 2), (10, 3), (20, 2)]]
    assert [printed(script, tmp_path) for script in versions] == [
        ["12", "0"],
        ["13", "0"],
        ["22", "0"],
    ]
    # As in a notebook: all versions in one process, under the same names.
    assert printed("".join(versions), tmp_path) == ["12", "1", "13", "1", "22", "1"]


def test_a_drive_program_is_compiled_once_though_it_is_the_first_thing_compiled(tmp_path):
    np.arange(6, dtype="<u4").tofile(tmp_path / "numbers")
    assert [printed(PROGRAM, tmp_path) for _ in range(2)] == [["7.5", "0"], ["7.5", "1"]]
