"""The checks can fail: each fault here is planted in the real code, and must be caught."""

import itertools
import sys

import pytest

from genstore.kernels.cuda import first_use
from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.ordering import RaceError
from genstore.kernels.cuda.source import FOLDER, text_of
from genstore.kernels.cuda.trials import catalogue
from genstore.kernels.cuda.trials.catalogue import TRIALS
from genstore.kernels.cuda.trials.comparing import differences
from tests.cuda.support import emulator

SEEDS = range(10)

# The trial, the right code, the wrong code, and what the emulator may say instead of differing.
FAULTS = {
    "a store in place of a compare-and-swap": (
        "multi-bucket table",
        "held = atomicCAS(key_cell, NONE, key);",
        "if ((held = peek(key_cell)) == NONE) *key_cell = key;",
        None,
    ),
    "a missing barrier in a block": ("segmented sort", "__syncthreads();", "", None),
    "a missing barrier in a warp": (
        "classifier's build",
        "__syncwarp();\n    return sketch",
        "return sketch",
        None,
    ),
    "a lane that leaves before a vote": (
        "multisplit",
        "const u32 alike = __match_any_sync(ALL_LANES, part);",
        "if (i >= end) break; const u32 alike = __match_any_sync(ALL_LANES, part);",
        "threads that never come",
    ),
    "a read past the end": ("multisplit", "i < end ? tiling", "i <= end ? tiling", "out of bounds"),
    "a misaligned access": (
        "multisplit",
        "reinterpret_cast<const Word*>(source)[from]",
        "reinterpret_cast<const Word*>(source + (from == 0))[from]",
        "misaligned",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_kernel_is_caught_by_the_first_use_check(fault, monkeypatch, tmp_path):
    name, right, wrong, complaint = FAULTS[fault]

    def plant(code):
        return code.replace(right, wrong)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(catalogue, "TRIALS", {name: TRIALS[name]})  # the others only take time
    assert any(right in text_of(path.name) for path in FOLDER.glob("*.cu"))
    assert (complaint or "fails the check") in first_use.problem(emulator(edit=plant), [0])


class Forgetful(CudaDevices):
    """Leaves out the waits of the `skipped`th line of host code that asks for one."""

    def __init__(self, file, skipped):
        self.file, self.skipped, self.lines = file, skipped, []
        super().__init__(emulator(), 4)

    def _forgets(self):
        caller = sys._getframe(2)
        if not caller.f_code.co_filename.endswith(self.file):
            return False
        if caller.f_lineno not in self.lines:
            self.lines.append(caller.f_lineno)
        return self.lines.index(caller.f_lineno) == self.skipped

    def wait(self, stream, event):
        if not self._forgets():
            super().wait(stream, event)

    def synchronize(self, event=None):
        if not self._forgets():
            super().synchronize(event)


@pytest.mark.parametrize(
    ("name", "file", "waits"),
    [("classifier's build", "building.py", 3), ("classifier's query", "chain.py", 4)],
)
def test_every_missing_wait_of_the_host_code_is_caught(name, file, waits):
    def is_caught(skipped):
        try:
            for seed in SEEDS:
                differences(TRIALS[name], Forgetful(file, skipped), seed, 200)
        except RaceError:
            return True
        return False

    assert len(list(itertools.takewhile(is_caught, range(10)))) == waits
