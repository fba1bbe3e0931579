"""Spreading a database's sequences over the memories of the simulated GPUs."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache

import numpy as np

from genstore.errors import CapacityError
from genstore.kernels.arrays import Int64s
from genstore.kernels.hashing.bucket_table import KEY_BYTES, Occupancy, TableShape
from genstore.quantities import show
from genstore.stages.classifying.database import ClassifyDatabase, even_cuts
from genstore.system.config import SystemConfig

# Thesis 8.4.4: a location is a genome's number and a window's, and a table gets 29.4 of 32 GiB.
LOCATION_BYTES = 8
_TABLE_SHARE = 29.4 / 32
POINTER_BYTES = 8
_CONDENSED_LOAD = 0.8  # assumed
_MOST_LOAD = 0.95  # assumed; the thesis's fullest table is at 93%


@dataclass(frozen=True)
class TableRoom:
    """One GPU's room for its table, which is multi-bucket of a `shape`, or else condensed."""

    nbytes: int
    shape: TableShape | None = None

    @classmethod
    def of(cls, config: SystemConfig, shape: TableShape | None = None) -> "TableRoom":
        """Beside the table lie two buffers for what arrives, and two for what leaves."""
        gpu = config.gpu_config
        buffers = 4 * max(gpu.buffer_bytes, config.ssd.stripe_bytes)
        if buffers >= gpu.memory_bytes:
            raise CapacityError(
                f"gpu.memory_bytes is {show(gpu.memory_bytes, 'B')}, but the buffers alone take "
                f"{show(buffers, 'B')}; raise it, or lower gpu.buffer_bytes"
            )
        return cls(min(int(gpu.memory_bytes * _TABLE_SHARE), gpu.memory_bytes - buffers), shape)

    @property
    def key_slots(self) -> int:
        """A multi-bucket table takes all the room, whatever goes into it."""
        assert self.shape is not None
        return self.nbytes // self.shape.slot_bytes(LOCATION_BYTES)


@dataclass(frozen=True)
class GpuShare:
    """One GPU's sequences. `spectrum` counts their features by number of locations."""

    sequences: range
    spectrum: Int64s
    memory: TableRoom

    @property
    def features(self) -> int:
        return int(self.spectrum.sum())

    @property
    def locations(self) -> int:
        return int(self.spectrum @ np.arange(len(self.spectrum)))

    @property
    def used_slots(self) -> int:
        return int(self.spectrum @ self._slots_of_a_key)

    @property
    def passed_slots(self) -> int:
        """While the table was built, each location passed the full slots of its feature."""
        assert self.memory.shape is not None
        passed = np.arange(len(self.spectrum) - 1) // self.memory.shape.bucket
        return int(self.spectrum[1:] @ passed.cumsum())

    @property
    def _slots_of_a_key(self) -> Int64s:
        assert self.memory.shape is not None
        return -(-np.arange(len(self.spectrum)) // self.memory.shape.bucket)

    @property
    def nbytes(self) -> int:
        """What its table needs at the least."""
        if (shape := self.memory.shape) is not None:
            return int(self.used_slots / _MOST_LOAD) * shape.slot_bytes(LOCATION_BYTES)
        slots = int(self.features / _CONDENSED_LOAD)
        return slots * (KEY_BYTES + POINTER_BYTES) + self.locations * LOCATION_BYTES

    @property
    def fits(self) -> bool:
        return self.nbytes <= self.memory.nbytes

    @property
    def occupancy(self) -> Occupancy | None:
        if (shape := self.memory.shape) is None:
            return None
        slots = max(1, self.memory.key_slots)
        return Occupancy.of(shape, LOCATION_BYTES, slots, self.used_slots, self.locations)


def place(database: ClassifyDatabase, memory: TableRoom, choices: range) -> list[GpuShare]:
    """On the fewest GPUs among `choices` that hold it, as evenly as they allow.

    What a full table cannot take spills to the next GPU. No sequence is ever split.
    """
    everything = range(len(database.catalogue.sequence_names))

    @cache
    def share(start: int, stop: int) -> GpuShare:
        return GpuShare(range(start, stop), database.spectrum(range(start, stop)), memory)

    def fill(goals: list[int]) -> list[GpuShare]:
        shares, start = [], 0
        for goal in goals:
            ends = range(start, max(goal, start) + 1)
            if not share(start, ends[-1]).fits:
                ends = ends[: bisect_left(ends, True, key=lambda end: not share(start, end).fits)]
            shares.append(share(start, start := ends[-1]))
        return shares

    for gpus in choices:
        if share(0, everything.stop).nbytes <= gpus * memory.nbytes:
            even = even_cuts(database.first_windows, everything, gpus)
            for shares in map(fill, (even, [everything.stop] * gpus)):
                if shares[-1].sequences.stop == everything.stop:
                    return shares
    raise CapacityError(
        f"the hash tables are full: the database needs at least "
        f"{show(share(0, everything.stop).nbytes, 'B')} and a sequence is never split, but "
        f"{choices[-1]} simulated GPU(s) have {show(memory.nbytes, 'B')} each for "
        "tables; use more GPUs, or raise gpu.memory_bytes"
    )
