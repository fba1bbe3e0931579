"""Top candidates (thesis, Sections 8.5 and 8.6): the runs of windows that a read hits most.

Every window that a read hits ends a candidate, which reaches back over the read's span of windows
within one sequence. More hits are better, and then a lower last window. A read's top list holds its
best candidate, and for each way of grouping sequences the best from another group. Such lists
merge exactly, so neither the number of tables nor their order changes the result.

A GPU sorts a read's locations and then counts them. Here they are counted first, which leaves a
sixth as much to sort.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Int32s, Int64s, UInt32s, UInt64s
from genstore.kernels.compiling.intrinsics import BLOCK_WORDS, sort_words
from genstore.kernels.compiling.jit import indices, inlined, inner, kernel, signed, unsigned
from genstore.kernels.hashing import condensed
from genstore.kernels.hashing.condensed import Lookup
from genstore.kernels.hashing.minhash import GOLDEN, NONE, Sketches

HITS, SEQUENCE, FIRST, LAST = range(4)  # the columns of a candidate; an absent one is all zeros
_DIRECTORY_BITS = 8
_FIRST_ROOM = 4096  # windows that a read may hit
_FEWEST_TALLY_BITS = 10
_MARGIN = 3


class Targets(NamedTuple):
    """The database's sequences.

    Attributes:
        first_windows: Each one's first window, and at the end the number of windows.
        groups: A row for each, and a column for each entry of a top list after the first.
        directory: The sequence of every 256th window.
    """

    first_windows: UInt32s
    groups: Int32s
    directory: UInt32s

    @classmethod
    def of(cls, first_windows: Int64s, groups: Int32s) -> "Targets":
        marks = np.arange(0, first_windows[-1], 1 << _DIRECTORY_BITS)
        directory = np.searchsorted(first_windows, marks, "right") - 1
        return cls(
            first_windows.astype(np.uint32),
            np.ascontiguousarray(groups, np.int32),
            directory.astype(np.uint32),
        )

    def no_tops(self, reads: int) -> UInt32s:
        return np.zeros((reads, self.groups.shape[1] + 1, 4), np.uint32)


class Queries(NamedTuple):
    """Read `i` has `features[bounds[i] : bounds[i + 1]]`, and may cover `spans[i]` windows."""

    features: UInt32s
    bounds: Int64s
    spans: UInt32s

    @classmethod
    def of(cls, mates: Sequence[Sketches], spans: UInt32s) -> "Queries":
        first, *second = (cls(m.features, m.bounds[m.first_windows], spans) for m in mates)
        if not second:
            return first
        features = np.empty(sum(len(mate.features) for mate in mates), np.uint32)
        _interleave(first, second[0], features)
        return cls(features, first.bounds + second[0].bounds, spans)


@kernel
def _interleave(first: Queries, second: Queries, out: UInt32s) -> None:
    filled = 0
    for read in range(len(first.spans)):
        for mate in (first, second):
            for feature in mate.features[mate.bounds[read] : mate.bounds[read + 1]]:
                out[unsigned(filled)] = feature
                filled += 1


class _Tally(NamedTuple):
    """A read's hits in each window. A window's *key* is its number plus one, so never zero.

    Attributes:
        slots: A hash table of `key << 32 | hits`.
        used: The slots that are taken.
        keys: Three zeros, and then the keys in order.
    """

    slots: UInt64s
    used: UInt32s
    keys: UInt32s
    spare: UInt32s

    @classmethod
    def room_for(cls, windows: int) -> "_Tally":
        used, keys, spare = np.zeros((3, _MARGIN + windows + BLOCK_WORDS), np.uint32)
        return cls(np.zeros(4 * windows, np.uint64), used, keys, spare)


class _Field(NamedTuple):
    """A read's candidates. The first is absent. A merit is `hits << 32 | ~last window`."""

    merits: UInt64s
    sequences: UInt32s
    firsts: UInt32s
    hits_before: Int64s

    @classmethod
    def room_for(cls, candidates: int) -> "_Field":
        sequences, firsts = np.zeros((2, size := candidates + 1), np.uint32)
        field = cls(np.zeros(size, np.uint64), sequences, firsts, np.zeros(size, np.int64))
        field.merits[0] = NONE
        return field


def offer(queries: Queries, lookup: Lookup, targets: Targets, tops: UInt32s) -> int:
    """Improve `tops[reads, entries, 4]` by one table, and count the locations that it gave.

    Costs O(features + locations), and O(n log n) for a read that hits n windows.
    """
    lists = np.empty(len(queries.features), np.uint64)
    read, locations, room = 0, 0, _FIRST_ROOM
    while read < len(tops):
        tally, field = _Tally.room_for(room), _Field.room_for(room + tops.shape[1])
        read, more, needed = _offer(queries, read, lookup, lists, targets, tally, field, tops)
        locations, room = locations + more, 2 * needed
    return locations


@kernel
def _offer(
    queries: Queries,
    first_read: int,
    lookup: Lookup,
    lists: UInt64s,
    targets: Targets,
    tally: _Tally,
    field: _Field,
    tops: UInt32s,
) -> tuple[int, int, int]:
    """Stops at a read that needs more room. Returns it, the locations so far, and that room.

    Lookups wait for memory, so they run ahead, one for each list that is counted.
    """
    features, bounds, locations = queries.features, queries.bounds, 0
    found = bounds[first_read]
    for read in range(first_read, len(tops)):
        own = lists[bounds[read] : bounds[read + 1]]
        while found < bounds[read + 1]:
            lists[unsigned(found)], found = condensed.find(lookup, features, found), found + 1
        hits = 0
        for i in indices(len(own)):
            hits += signed(np.uint32(own[i]))
        most, bits = min(hits, signed(targets.first_windows[-1])), _FEWEST_TALLY_BITS
        if 4 * most > len(tally.slots):
            return read, locations, most
        while 1 << bits < 2 * most:
            bits += 1
        locations, distinct = locations + hits, 0
        for i in indices(len(own)):
            if found < len(features):
                lists[unsigned(found)], found = condensed.find(lookup, features, found), found + 1
            start = own[i] >> unsigned(32)
            for j in range(start, start + np.uint32(own[i])):
                distinct = _count(lookup.locations[j] + 1, tally, bits, distinct)
        if distinct:
            for i in indices(distinct):
                tally.keys[unsigned(_MARGIN) + i] = tally.slots[tally.used[i]] >> unsigned(32)
            _sort(tally.keys[_MARGIN:], distinct, tally.spare)
            _slide(tally, bits, distinct, queries.spans[read], targets, field)
            for i in indices(distinct):
                tally.slots[tally.used[i]] = 0
            _select(field, _enter(field, distinct + 1, tops[read]), targets.groups, tops[read])
    return len(tops), locations, 0


@inlined
def _slot_of(slots: UInt64s, bits: int, key: Any) -> Any:
    """The key's own slot, or the free one that it would take."""
    slot = unsigned(np.uint32(key * GOLDEN)) >> unsigned(32 - bits)
    while min(slots[slot], slots[slot] ^ unsigned(key) << unsigned(32)) > unsigned(NONE):
        slot = (slot + unsigned(1)) & unsigned((1 << bits) - 1)
    return slot


@inlined
def _count(key: Any, tally: _Tally, bits: int, distinct: int) -> int:
    slot = _slot_of(tally.slots, bits, key)
    held = tally.slots[slot]
    tally.slots[slot] = (held | unsigned(key) << unsigned(32)) + unsigned(1)
    tally.used[unsigned(distinct)] = slot
    return distinct + signed(held == 0)


@inner
def _sort(keys: UInt32s, count: int, spare: UInt32s) -> None:
    """A network sorts each block, and those are merged."""
    for i in indices(BLOCK_WORDS):
        keys[unsigned(count) + i] = NONE
    for block in range(0, count, BLOCK_WORDS):
        sort_words(keys, block)
    width = BLOCK_WORDS
    while width < count:
        for start in range(0, count - width, 2 * width):
            for i in indices(width):
                spare[i] = keys[unsigned(start) + i]
            left, right, end = 0, start + width, min(start + 2 * width, count)
            while left < width:
                one = spare[unsigned(left)]
                other = keys[unsigned(right)] if right < end else np.uint32(NONE)
                keys[unsigned(left + right - width)] = min(one, other)
                left, right = left + (one <= other), right + (one > other)
        width *= 2


@inlined
def _slide(
    tally: _Tally, bits: int, distinct: int, span: int, targets: Targets, field: _Field
) -> None:
    """Make the candidate that each window ends. Key `i` and candidate `i` count from 1."""
    keys, tail = tally.keys[_MARGIN - 1 :], 1
    for i in range(1, distinct + 1):
        key = signed(keys[unsigned(i)])
        hits = np.uint32(tally.slots[_slot_of(tally.slots, bits, key)])
        total = field.hits_before[unsigned(i + 1)] = field.hits_before[unsigned(i)] + hits
        sequence = signed(targets.directory[unsigned(key - 1) >> unsigned(_DIRECTORY_BITS)])
        while targets.first_windows[unsigned(sequence + 1)] < key:
            sequence += 1
        outside = max(key - span, signed(targets.first_windows[unsigned(sequence)]))
        # A short read's run has three windows at most, and is found without a branch.
        if tally.keys[unsigned(i - 1)] <= outside:
            tail = i - (tally.keys[unsigned(i)] > outside) - (tally.keys[unsigned(i + 1)] > outside)
        else:
            while keys[unsigned(tail)] <= outside:
                tail += 1
        field.merits[unsigned(i)] = _merit(total - field.hits_before[unsigned(tail)], key - 1)
        field.sequences[unsigned(i)], field.firsts[unsigned(i)] = sequence, keys[unsigned(tail)] - 1


@inlined
def _merit(hits: Any, last: Any) -> Any:
    return unsigned(hits) << unsigned(32) | unsigned(NONE - last)


@inlined
def _enter(field: _Field, count: int, top: UInt32s) -> int:
    """Add a top list to the `count` candidates."""
    for entry in top[: len(top) if top[0, HITS] else 0]:
        field.merits[count] = _merit(entry[HITS], entry[LAST])
        field.sequences[count], field.firsts[count] = entry[SEQUENCE], entry[FIRST]
        count += 1
    return count


@inlined
def _select(field: _Field, count: int, groups: Int32s, top: UInt32s) -> None:
    """A maximum vectorises where an argmax does not, so each is taken first and found after."""
    merits, sequences, best = field.merits, field.sequences, unsigned(0)
    for i in indices(count):
        best = max(best, merits[i])
    _put(field, count, best, top[0])
    for column in indices(len(top) - 1):
        barred, best = groups[top[0, SEQUENCE], column], merits[0]
        for i in indices(count):
            best = max(best, merits[i] & unsigned(-signed(groups[sequences[i], column] != barred)))
        _put(field, count, best, top[column + unsigned(1)])


@inlined
def _put(field: _Field, count: int, merit: Any, entry: UInt32s) -> None:
    chosen = unsigned(0)
    for i in indices(count):
        chosen = max(chosen, i if field.merits[i] == merit else unsigned(0))
    entry[HITS], entry[LAST] = merit >> unsigned(32), ~np.uint32(merit)
    entry[SEQUENCE], entry[FIRST] = field.sequences[chosen], field.firsts[chosen]


def merge(tops: UInt32s, others: UInt32s, groups: Int32s) -> None:
    """Improve `tops` by the top lists that other tables gave for the same reads."""
    _merge(tops, others, groups, _Field.room_for(2 * tops.shape[1]))


@kernel
def _merge(tops: UInt32s, others: UInt32s, groups: Int32s, field: _Field) -> None:
    for read in range(len(tops)):
        count = _enter(field, _enter(field, 1, tops[read]), others[read])
        _select(field, count, groups, tops[read])
