"""Sorts k-mers and counts their copies, one bin at a time so that it stays in the cache."""

from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Int64s, UInt32s
from genstore.kernels.compiling.jit import indices, inlined, inner, kernel, signed, unsigned
from genstore.kernels.streaming.kmers import BIN_BASES, KMER, Allocator, Kmers, precedes

_MOST_SLOT_BITS = 20
_FEW = 24  # k-mers in a slot that are left to insertion


class Counted(NamedTuple):
    """Distinct k-mers in ascending order, and how often each occurs."""

    kmers: Kmers
    counts: Int64s


def count_bins(kmers: Kmers, bounds: Int64s, allocate: Allocator = np.empty) -> Counted:
    """Sort in place. Bin `b` is `kmers[bounds[b] : bounds[b + 1]]`, and the bins are in order.

    One radix pass leaves a bin nearly sorted, and insertion does the rest. Slots that a repeat
    has crowded go through quicksort first, so the cost is O(n), and O(n log n) at worst.
    """
    largest = int(np.diff(bounds).max(initial=0))
    counts = allocate(len(kmers), np.int64)
    slots = allocate(2 ** min(_MOST_SLOT_BITS, largest.bit_length() + 1), np.uint32)
    crowded = np.empty(2 * (largest // _FEW + 1), np.int64)
    spare, ranks = allocate(largest, KMER), allocate(largest, np.uint32)
    distinct = _count_bins(kmers, bounds, spare, slots, ranks, crowded, counts)
    return Counted(kmers[:distinct], counts[:distinct])


def merged(one: Counted, other: Counted) -> Counted:
    size = len(one.kmers) + len(other.kmers)
    out = Counted(np.empty(size, KMER), np.empty(size, np.int64))
    distinct = _merge(one, other, out)
    return Counted(out.kmers[:distinct], out.counts[:distinct])


@kernel
def _count_bins(
    kmers: Kmers,
    bounds: Int64s,
    spare: Kmers,
    slots: UInt32s,
    ranks: UInt32s,
    crowded: Int64s,
    counts: Int64s,
) -> int:
    distinct = signed(0)
    for b in range(len(bounds) - 1):
        size = bounds[b + 1] - bounds[b]
        if size > 0:
            ranges = _spread(kmers[bounds[b] : bounds[b + 1]], slots, ranks, spare, crowded)
            _part_crowded(spare, crowded, ranges)
            distinct += _insert(spare[:size], kmers[distinct:], counts[distinct:])
    return distinct


@inner
def _spread(kmers: Kmers, slots: UInt32s, ranks: UInt32s, out: Kmers, crowded: Int64s) -> int:
    """Order a bin by its next bits. Lists the start and end of each slot with over a few k-mers.

    Short loops are the faster, because a load waits for the addresses of the stores before it.
    """
    bits = 1
    while 1 << bits < min(len(kmers), len(slots)):
        bits += 1
    left, right = unsigned(2 * BIN_BASES), unsigned(64 - bits)
    for slot in indices(1 << bits):
        slots[slot] = 0
    for i in indices(len(kmers)):
        ranks[i] = kmers[i]["high"] << left >> right
    for i in indices(len(kmers)):
        slots[ranks[i]] += 1
    start = ranges = 0
    for slot in indices(1 << bits):
        size = signed(slots[slot])
        slots[slot] = start
        if size > _FEW:
            ranges = _push(crowded, ranges, start, start + size)
        start += size
    for i in indices(len(kmers)):
        slot = ranks[i]
        ranks[i] = rank = slots[slot]
        slots[slot] = rank + 1
    for i in indices(len(kmers)):
        _put(out, ranks[i], kmers[i]["high"], kmers[i]["low"])
    return ranges


@inlined
def _push(crowded: Int64s, ranges: int, start: int, end: int) -> int:
    crowded[2 * ranges], crowded[2 * ranges + 1] = start, end
    return ranges + 1


@inlined
def _put(kmers: Kmers, at: Any, high: Any, low: Any) -> None:
    kmers[unsigned(at)]["high"], kmers[unsigned(at)]["low"] = high, low


@inner
def _part_crowded(kmers: Kmers, crowded: Int64s, ranges: int) -> None:
    """Quicksort down to runs of a few. All copies of a pivot are done with in one pass."""
    draw = 0
    while ranges:
        ranges -= 1
        start, end = crowded[2 * ranges], crowded[2 * ranges + 1]
        draw = draw * 6364136223846793005 + 1442695040888963407
        pivot = kmers[start + (draw >> 32 & 0x7FFFFFFF) % (end - start)]
        high, low = pivot["high"], pivot["low"]
        less = _to_front(kmers, start, end, high, low, 0)
        more = _to_front(kmers, less, end, high, low, 1)
        if less - start > _FEW:
            ranges = _push(crowded, ranges, start, less)
        if end - more > _FEW:
            ranges = _push(crowded, ranges, more, end)


@inlined
def _to_front(kmers: Kmers, start: int, end: int, high: Any, low: Any, or_equal: int) -> int:
    """Move the k-mers that precede the pivot to the front, and return where they end."""
    front = unsigned(start)
    for i in range(unsigned(start), unsigned(end)):
        own_high, own_low = kmers[i]["high"], kmers[i]["low"]
        _put(kmers, i, kmers[front]["high"], kmers[front]["low"])
        _put(kmers, front, own_high, own_low)
        if or_equal:
            front += unsigned(not precedes(high, low, own_high, own_low))
        else:
            front += unsigned(precedes(own_high, own_low, high, low))
    return signed(front)


@inner
def _insert(nearly_sorted: Kmers, out: Kmers, counts: Int64s) -> int:
    """Insertion sort that keeps one of each k-mer. Returns how many there are."""
    top, one = unsigned(0), unsigned(1)
    top_high, top_low, top_count = nearly_sorted[0]["high"], nearly_sorted[0]["low"], 0
    for i in indices(len(nearly_sorted)):
        high, low = nearly_sorted[i]["high"], nearly_sorted[i]["low"]
        if not precedes(high, low, top_high, top_low):
            is_new = signed((high ^ top_high) | (low ^ top_low) != 0)
            top += unsigned(is_new)
            top_high, top_low, top_count = high, low, (top_count & is_new - 1) + 1
            _put(out, top, high, low)
            counts[top] = top_count
            continue
        at = top
        while at and precedes(high, low, out[at - one]["high"], out[at - one]["low"]):
            at -= one
        if at and (high ^ out[at - one]["high"]) | (low ^ out[at - one]["low"]) == 0:
            counts[at - one] += 1
            continue
        top += one
        count = 1
        while at <= top:
            next_high, next_low, next_count = out[at]["high"], out[at]["low"], counts[at]
            _put(out, at, high, low)
            counts[at] = count
            high, low, count, at = next_high, next_low, next_count, at + one
    return signed(top) + 1


@kernel
def _merge(one: Counted, other: Counted, out: Counted) -> int:
    i = j = distinct = 0
    while i < len(one.kmers) or j < len(other.kmers):
        takes_one, takes_other = i < len(one.kmers), j < len(other.kmers)
        if takes_one and takes_other:
            a, b = one.kmers[i], other.kmers[j]
            takes_one = not precedes(b["high"], b["low"], a["high"], a["low"])
            takes_other = not precedes(a["high"], a["low"], b["high"], b["low"])
        out.kmers[distinct] = one.kmers[i] if takes_one else other.kmers[j]
        count = one.counts[i] if takes_one else 0
        out.counts[distinct] = count + (other.counts[j] if takes_other else 0)
        i, j, distinct = i + takes_one, j + takes_other, distinct + 1
    return distinct
