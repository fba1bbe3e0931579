"""The multi-bucket hash table (thesis, Section 8.4.3): a slot holds a key and a few of its values.

A key with more values takes more slots. Probing is cooperative: double hashing picks a group of
adjacent slots, which a GPU's threads read together, and the group is searched in order.

A key's values ascend along its probing order, and only the lowest `limit` stay. So what the table
holds, and how many slots that takes, do not depend on the order of insertion.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from genstore.kernels.arrays import Int64s, UInt32s
from genstore.kernels.compiling.intrinsics import prefetch
from genstore.kernels.compiling.jit import inlined, inner, kernel, signed, unsigned
from genstore.kernels.hashing.minhash import GOLDEN, mix

LAYOUTS = ("soa", "aos")
MAX_BUCKET = 8
KEY_BYTES = 4
_AHEAD = 16  # keys in flight

Words = NDArray[Any]  # of 32 or 64 bits; a word of all ones is empty


class TableShape(NamedTuple):
    """The defaults are the thesis's.

    Attributes:
        bucket: Values in a slot.
        layout: "soa" keeps keys and values in two arrays. "aos" keeps them in one, and pads each
            key to the size of a value.
        limit: The most values that a key keeps.
        group: Slots that are probed together.
    """

    bucket: int = 4
    layout: str = "soa"
    limit: int = 254
    group: int = 4

    def slot_bytes(self, value_bytes: int) -> int:
        return self.bucket * value_bytes + (KEY_BYTES if self.layout == "soa" else value_bytes)

    def slots_for(self, counts: NDArray[Any]) -> int:
        """The slots that keys take which keep that many values each."""
        keys = np.bincount(counts)
        return int(keys @ -(-np.arange(len(keys)) // self.bucket))


class Occupancy(NamedTuple):
    """The shares in use of a table's key slots, of its value slots and of its bytes."""

    keys: float
    values: float
    memory: float

    @classmethod
    def of(
        cls, shape: TableShape, value_bytes: int, slots: int, used_slots: int, values: int
    ) -> "Occupancy":
        key_bytes = shape.slot_bytes(value_bytes) - shape.bucket * value_bytes
        used_bytes = used_slots * key_bytes + values * value_bytes
        return cls(
            used_slots / slots,
            values / (slots * shape.bucket),
            used_bytes / (slots * shape.slot_bytes(value_bytes)),
        )


class BucketTable(NamedTuple):
    """Slot `s` has the key `keys[s * key_step]`, and values from `values[s * value_step]` on.

    In the "aos" layout both are views of one array.
    """

    keys: Words
    values: Words
    key_step: int
    value_step: int
    bucket: int
    limit: int
    group: int
    groups: int

    @classmethod
    def empty(cls, slots: int, shape: TableShape, dtype: DTypeLike = np.uint32) -> "BucketTable":
        """With at least that many slots, for values of `dtype`."""
        bucket, layout, limit, group = shape
        groups = groups_for(slots, group)
        if layout == "soa":
            keys, steps = _empty_words(groups * group, np.uint32), (1, bucket)
            values = _empty_words(groups * group * bucket, dtype)
        else:
            keys, steps = _empty_words(groups * group * (bucket + 1), dtype), (bucket + 1,) * 2
            values = keys[1:]
        return cls(keys, values, *steps, bucket, limit, group, groups)

    @property
    def slots(self) -> int:
        return self.groups * self.group

    def items(self) -> tuple[UInt32s, Words]:
        """Every key with each of its values, in no particular order."""
        cells = np.lib.stride_tricks.sliding_window_view(self.values, self.bucket)
        cells = cells[:: self.value_step]
        slots, places = np.nonzero(cells != np.iinfo(cells.dtype).max)
        return self.keys[slots * self.key_step].astype(np.uint32), cells[slots, places]

    def occupancy(self) -> Occupancy:
        layout = "soa" if self.key_step == 1 else "aos"
        used = np.count_nonzero(self.keys[:: self.key_step] != np.iinfo(self.keys.dtype).max)
        shape, values = TableShape(self.bucket, layout), len(self.items()[1])
        return Occupancy.of(shape, self.values.itemsize, self.slots, int(used), values)


def _empty_words(count: int, dtype: Any) -> Words:
    return np.full(count, np.iinfo(dtype).max, dtype)


def groups_for(slots: int, group: int) -> int:
    """A prime number of groups, so that double hashing reaches every one."""
    groups = max(2, -(-slots // group))
    while any(groups % divisor == 0 for divisor in range(2, math.isqrt(groups) + 1)):
        groups += 1
    return groups


@inlined
def _first_group(table: BucketTable, key: Any) -> int:
    return signed(unsigned(mix(key)) % unsigned(table.groups))


@inlined
def _prefetch_ahead(table: BucketTable, keys: UInt32s, i: int) -> None:
    slot = _first_group(table, keys[min(i + _AHEAD, len(keys) - 1)]) * table.group
    prefetch(table.keys, slot * table.key_step)
    prefetch(table.values, slot * table.value_step)


@inner
def _seek(table: BucketTable, key: Any, probe: int) -> tuple[int, int]:
    """From the `probe`-th slot in a key's order, the next that is its own or free, and its place.

    The slot is -1 if the order ends first.
    """
    free, groups = np.iinfo(table.keys.dtype).max, unsigned(table.groups)
    passed, lane = divmod(probe, table.group)
    step = unsigned(1) + unsigned(mix(np.uint32(key ^ GOLDEN))) % (groups - unsigned(1))
    group = signed((unsigned(_first_group(table, key)) + unsigned(passed) * step) % groups)
    while probe < table.groups * table.group:
        slot = group * table.group + lane
        if table.keys[slot * table.key_step] == key or table.keys[slot * table.key_step] == free:
            return slot, probe
        probe, lane = probe + 1, lane + 1
        if lane == table.group:
            group, lane = (group + signed(step)) % table.groups, 0
    return -1, probe


@kernel
def insert(table: BucketTable, keys: UInt32s, values: Words) -> tuple[int, int]:
    """Insert pairs in order, until one finds the table full. That one changes nothing.

    Costs O(its key's values) for each. Returns how many went in, and how many values they pushed
    past a limit.
    """
    empty, dropped = np.iinfo(table.values.dtype).max, 0
    for i in range(len(keys)):
        _prefetch_ahead(table, keys, i)
        if not _has_room(table, keys[i]):
            return i, dropped
        value, passed, probe = values[i], 0, -1
        while value != empty and passed < table.limit:
            slot, probe = _seek(table, keys[i], probe + 1)
            table.keys[slot * table.key_step] = keys[i]
            start = slot * table.value_step
            for cell in range(start, start + min(table.bucket, table.limit - passed)):
                held = table.values[cell]
                table.values[cell], value = min(held, value), max(held, value)
            passed += table.bucket
        dropped += value != empty
    return len(keys), dropped


@inner
def _has_room(table: BucketTable, key: Any) -> bool:
    """Whether the key has a free cell, can claim a slot, or is at its limit."""
    empty, probe = np.iinfo(table.values.dtype).max, -1
    for _ in range(0, table.limit, table.bucket):
        slot, probe = _seek(table, key, probe + 1)
        if slot < 0:
            return False
        if table.values[slot * table.value_step + table.bucket - 1] == empty:
            break
    return True


def retrieve(table: BucketTable, keys: UInt32s) -> tuple[Words, Int64s]:
    """Key `i` has `values[bounds[i] : bounds[i + 1]]`, ascending. One pass counts, one copies."""
    bounds = np.zeros(len(keys) + 1, np.int64)
    _retrieve(table, keys, table.values[:0], bounds)
    values = np.empty(bounds[-1], table.values.dtype)
    _retrieve(table, keys, values, bounds)
    return values, bounds


@kernel
def _retrieve(table: BucketTable, keys: UInt32s, out: Words, bounds: Int64s) -> None:
    empty, filled = np.iinfo(table.values.dtype).max, 0
    for i in range(len(keys)):
        _prefetch_ahead(table, keys, i)
        probe = -1
        for _ in range(0, table.limit, table.bucket):
            slot, probe = _seek(table, keys[i], probe + 1)
            if slot < 0:
                break
            cells = table.values[slot * table.value_step :][: table.bucket]
            for value in cells:
                if value != empty:
                    if filled < len(out):
                        out[filled] = value
                    filled += 1
            if cells[-1] == empty:
                break
        bounds[i + 1] = filled
