"""The condensed hash table (thesis, Section 6.4.3): all lists of locations in one array.

A feature and one of its locations travel as an *entry*, `feature << 32 | location`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.arrays import Flags, UInt32s, UInt64s
from genstore.kernels.compiling.intrinsics import prefetch
from genstore.kernels.compiling.jit import indices, inlined, kernel, signed, unsigned
from genstore.kernels.hashing.minhash import NONE, Sketches

MAX_LIMIT = 2**16 - 1
MAX_LOCATIONS = 2**32 - 1
_LOAD = 0.7
_PROBED_AT_ONCE = 7  # with the slot after them, 64 bytes
_LINE_LOCATIONS = 16  # in a cache line
_AHEAD = 32  # lookups in flight
_AT_ONCE = 2**19  # features
_NO_WINDOWS = np.zeros(0, np.bool_)

Counts = NDArray[np.uint16]
Each = Callable[[Callable[[Any], object], Iterable[Any]], None]  # such as `Workers.each`


class Condensed(NamedTuple):
    """Ascending features, how many locations each has, and those, ascending for each feature.

    Attributes:
        dropped: The locations that were past their feature's limit.
    """

    features: UInt32s
    counts: Counts
    locations: UInt32s
    dropped: int = 0

    @property
    def arrays(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        return self.features, self.counts, self.locations


class Lookup(NamedTuple):
    """A single-value table over the locations, with linear probing and its keys kept in order.

    A slot is `feature << 32 | start`, and its list ends at the next slot's start. A free slot
    repeats the feature before it, so a search never stops there.

    Attributes:
        homes: A feature lies at or after slot `feature * homes >> 32`.
    """

    slots: UInt64s
    homes: int
    locations: UInt32s


def entries_of(sketches: Sketches, first_window: int) -> UInt64s:
    entries = np.empty(len(sketches.features), np.uint64)
    _pack(sketches, first_window, entries)
    return entries


@kernel
def _pack(sketches: Sketches, first_window: int, entries: UInt64s) -> None:
    for window in range(len(sketches.bounds) - 1):
        for i in range(sketches.bounds[window], sketches.bounds[window + 1]):
            feature = unsigned(sketches.features[unsigned(i)])
            entries[unsigned(i)] = feature << unsigned(32) | unsigned(first_window + window)


def condense(entries: UInt64s, limit: int, each: Each) -> Condensed:
    """Keep the `limit` lowest locations of each feature. `entries` becomes the locations' space."""
    runs = [entries]
    while len(runs[0]) > _AT_ONCE * 8:
        each(lambda run: run.partition(len(run) // 2), runs)
        runs = [half for run in runs for half in np.split(run, [len(run) // 2])]
    each(np.ndarray.sort, runs)
    room = Condensed(
        np.empty(len(entries), np.uint32),
        np.empty(len(entries), np.uint16),
        entries.view(np.uint32),
    )
    features, locations = _condense(entries, limit, room)
    return _cut(room, features, locations)._replace(dropped=len(entries) - locations)


@kernel
def _condense(entries: UInt64s, limit: int, out: Condensed) -> tuple[int, int]:
    features = locations = count = 0
    previous = NONE
    for i in indices(len(entries)):
        entry = entries[i]
        feature = signed(entry >> unsigned(32))
        count = count + 1 if feature == previous else 1
        features += feature != previous
        previous = feature
        out.features[unsigned(features - 1)] = feature
        out.counts[unsigned(features - 1)] = min(count, limit)
        out.locations[unsigned(locations)] = entry
        locations += count <= limit
    return features, locations


def _cut(table: Condensed, features: int, locations: int) -> Condensed:
    return Condensed(
        table.features[:features], table.counts[:features], table.locations[:locations]
    )


def joined(tables: Sequence[Condensed], limit: int, each: Each) -> Condensed:
    """One table, as if it had been built from the sequences of all."""
    entries, filled = np.empty(sum(len(table.locations) for table in tables), np.uint64), 0
    for features, counts, locations, _ in (piece for table in tables for piece in pieces(table)):
        upper = np.repeat(features, counts).astype(np.uint64) << np.uint64(32)
        np.bitwise_or(upper, locations, out=entries[filled : filled + len(locations)])
        filled += len(locations)
    whole = condense(entries, limit, each)
    return whole._replace(dropped=whole.dropped + sum(table.dropped for table in tables))


def pieces(table: Condensed) -> Iterator[Condensed]:
    """Runs of features, read-only so that numba compiles once for memory and for mapped files."""
    start = 0
    for first in range(0, len(table.features), _AT_ONCE):
        features, counts = table.features[first:][:_AT_ONCE], table.counts[first:][:_AT_ONCE]
        locations = table.locations[start : start + int(counts.sum(dtype=np.int64))]
        for array in (features, counts, locations):
            array.flags.writeable = False
        yield Condensed(features, counts, locations)
        start += len(locations)


def within(piece: Condensed, windows: range, excluded: Flags = _NO_WINDOWS) -> Condensed:
    """What of one of `pieces` lies in some windows, and not in those flagged as `excluded`."""
    features, counts, locations = (np.empty(len(each) + 1, each.dtype) for each in piece.arrays)
    room = Condensed(features, counts, locations)
    return _cut(room, *_within(piece, windows.start, windows.stop, excluded, room))


@kernel
def _within(
    table: Condensed, low: int, high: int, excluded: Flags, out: Condensed
) -> tuple[int, int]:
    features = locations = at = 0
    for i in indices(len(table.features)):
        before = locations
        for location in table.locations[at : at + table.counts[i]]:
            out.locations[unsigned(locations)] = location
            if not (len(excluded) and excluded[location]):
                locations += (low <= location) & (location < high)
        at += table.counts[i]
        out.features[unsigned(features)] = table.features[i]
        out.counts[unsigned(features)] = locations - before
        features += locations > before
    return features, locations


def lookup_bytes(features: int, locations: int) -> int:
    return 8 * int(features / _LOAD) + 4 * locations


def lookup_of(table: Condensed, done: Callable[[NDArray[Any]], None]) -> Lookup:
    """A copy in memory, where pages can be large. `done` is told of each array that was read."""
    homes = min(int(len(table.features) / _LOAD) + 1, NONE)
    # Features that crowd the end run past it. Pages that are never touched cost nothing.
    slots = np.empty(homes + len(table.features) + _PROBED_AT_ONCE + 1, np.uint64)
    locations = np.empty(len(table.locations), np.uint32)
    filled = start = 0
    for piece in pieces(table):
        locations[start : start + len(piece.locations)] = piece.locations
        filled, start = _lay_out(piece.features, piece.counts, homes, slots, filled, start)
        for array in piece.arrays:
            done(array)
    end = max(filled, homes) + _PROBED_AT_ONCE + 1
    slots[filled:end] = NONE << 32 | start
    return Lookup(slots[:end], homes, locations)


@inlined
def _home(feature: Any, homes: int) -> int:
    return signed(unsigned(feature) * unsigned(homes) >> unsigned(32))


@kernel
def _lay_out(
    features: UInt32s, counts: Counts, homes: int, slots: UInt64s, filled: int, start: int
) -> tuple[int, int]:
    previous = signed(slots[filled - 1] >> unsigned(32)) if filled else 0
    for i in indices(len(features)):
        at, free = max(filled, _home(features[i], homes)), previous << 32 | start
        for j in range(_PROBED_AT_ONCE):  # whether there are that many or not, to spare a branch
            slots[unsigned(filled + j)] = free
        if at > filled + _PROBED_AT_ONCE:
            slots[filled:at] = free
        previous = signed(features[i])
        slots[unsigned(at)] = previous << 32 | start
        filled, start = at + 1, start + counts[i]
    return filled, start


@inlined
def find(lookup: Lookup, features: UInt32s, i: int) -> Any:
    """Feature `i`'s list, as `start << 32 | count`. It starts to load, and so does a later slot."""
    slots, homes = lookup.slots, lookup.homes
    coming = _home(features[unsigned(min(i + _AHEAD, len(features) - 1))], homes)
    prefetch(slots, coming)
    prefetch(slots, coming + _PROBED_AT_ONCE)
    feature = unsigned(features[unsigned(i)])
    at, passed = _home(feature, homes), _PROBED_AT_ONCE
    while passed == _PROBED_AT_ONCE:
        passed = 0
        for j in range(_PROBED_AT_ONCE):
            passed += slots[unsigned(at + j)] < feature << unsigned(32)
        at += passed
    slot, found = slots[unsigned(at)], slots[unsigned(at)] >> unsigned(32) == feature
    start = signed(np.uint32(slot)) * found
    count = signed(np.uint32(slots[unsigned(at + 1)] - slot)) * found
    prefetch(lookup.locations, start)
    prefetch(lookup.locations, start + count - found)
    if count > 2 * _LINE_LOCATIONS:
        for inside in range(start + _LINE_LOCATIONS, start + count, _LINE_LOCATIONS):
            prefetch(lookup.locations, inside)
    return unsigned(start << 32 | count)
