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


def test_a_kernel_does_not_need_the_module_in_which_its_like_was_first_compiled(tmp_path):
    source = KERNELS.format(table=10, factor=2)
    (tmp_path / "gone.py").write_text(source)
    assert printed("import gone", tmp_path) == ["12", "0"]
    (tmp_path / "gone.py").unlink()
    unimportable = f"exec({source!r}, {{'__name__': 'nowhere'}}); exec({source!r}, {{}})\n"
    for hits in "01":
        assert printed(unimportable + source, tmp_path) == ["12", "0", "12", "0", "12", hits]


def test_a_drive_program_is_compiled_once_though_it_is_the_first_thing_compiled(tmp_path):
    np.arange(6, dtype="<u4").tofile(tmp_path / "numbers")
    assert [printed(PROGRAM, tmp_path) for _ in range(2)] == [["7.5", "0"], ["7.5", "1"]]


EDITED = """
import collections, numba, numpy as np, genstore as gs
Scheme = collections.namedtuple("Scheme", "{fields}")
shifted = numba.njit("{result}(int64)")(lambda x: x << 32 | 1)
leaf = numba.njit(lambda x: x + 1)
middle = numba.njit(lambda x: leaf(x))
{early}
leaf = numba.njit(lambda x: x + 100)
size, K = print, 15
helper = gs.kernel(lambda x: x + K)
helper(1)

own = map(gs.kernel, [lambda scheme: scheme.k, lambda x: shifted(x), lambda x: middle(x)])
print(*(kernel(x) for kernel, x in zip(own, [Scheme(k=15, w=10), 1, 1])))
cached = gs.kernel(lambda x: helper(x.size))
print(cached(np.ones(2)), sum(cached.stats.cache_hits.values()))
"""


def test_fields_signatures_and_redefined_callees_leave_nothing_stale(tmp_path):
    before = EDITED.format(fields="k w", result="int32", early="middle(1)")
    after = EDITED.format(fields="w k", result="int64", early="")
    assert printed(before, tmp_path) == ["15", "1", "2", "17", "0"]
    assert printed(after, tmp_path) == ["15", str(2**32 + 1), "101", "17", "1"]
