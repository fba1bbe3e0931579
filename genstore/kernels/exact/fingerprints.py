"""GenStore-EM's fingerprints of read-sized k-mers, and the merge-join of two sorted lists of them.

A fingerprint is a polynomial hash of a k-mer plus that of its reverse complement, so both strands
share it. Its top 8 bits choose a bucket, and an entry in a bucket is
`the next 32 bits << 32 | a position in the reference, or a read's number`. Forty bits are enough
because every match is then verified against the reference.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Bytes, Int32s, Int64s, UInt32s, UInt64s
from genstore.kernels.compiling.intrinsics import trailing_ones
from genstore.kernels.compiling.jit import indices, inlined, inner, kernel, signed, unsigned
from genstore.kernels.sequences.bases import base_at
from genstore.kernels.sequences.packing import WORD_BASES, PackedReads, PackedReference, word_at

BUCKETS = 256
MAX_POSITION = 2**32 - 1

# Stored indexes depend on these values: any odd multiplier and any four weights would have done.
RADIX = 0x9E3779B97F4A7C15
WEIGHTS = (0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x082EFA98EC4E6C89)
_MULTIPLIER, _INVERSE = np.uint64(RADIX), np.uint64(pow(RADIX, -1, 2**64))
_MULTIPLIER_4, _INVERSE_4 = (np.uint64(pow(RADIX, power, 2**64)) for power in (4, -4))
_LOW_32 = np.uint64(2**32 - 1)
_BLOCK = 2 * WORD_BASES  # at most the bits of a word
_CHECKED_KEYS = 1024
_SIEVE_BYTES = 2**10, 2**30  # the least and the most

Span = tuple[int, int]


class Candidates(NamedTuple):
    """Read `ids[i]` has the fingerprint of `locations[firsts[i] :][: counts[i]]`, ascending."""

    ids: Int64s
    firsts: Int64s
    counts: Int64s
    locations: UInt32s

    def select(self, rows: slice) -> "Candidates":
        return Candidates(self.ids[rows], self.firsts[rows], self.counts[rows], self.locations)


class Sifted(NamedTuple):
    """Some k-mers, in the reference's order; and the size of each bucket with all of them."""

    buckets: Bytes
    entries: UInt64s
    sizes: Int64s


@functools.lru_cache
def rolling_table(k: int) -> UInt64s:
    """What each strand's hash gains when base `old` leaves and `new` enters: row `4 * old + new`.

    Rows 16 to 19 are for the first k bases, when none leaves.
    """
    top, inverse = pow(RADIX, k - 1, 2**64), int(_INVERSE)
    leaving = [(WEIGHTS[old], WEIGHTS[3 - old]) for old in range(4)] + [(0, 0)]
    rows = [
        (WEIGHTS[new] - forward * top * RADIX, WEIGHTS[3 - new] * top - reverse * inverse)
        for forward, reverse in leaving
        for new in range(4)
    ]
    return np.array([[gain % 2**64 for gain in row] for row in rows], np.uint64)


@inlined
def _roll(forward: Any, reverse: Any, table: UInt64s, row: Any) -> tuple[Any, Any]:
    return forward * _MULTIPLIER + table[row, 0], reverse * _INVERSE + table[row, 1]


@inlined
def _first_window(packed: Bytes, start: int, k: int, table: UInt64s) -> tuple[Any, Any]:
    forward = reverse = unsigned(0)
    for position in range(start, start + k):
        forward, reverse = _roll(forward, reverse, table, unsigned(16) + base_at(packed, position))
    return forward, reverse


@inlined
def bucket_and_entry(fingerprint: Any, payload: int) -> tuple[Any, Any]:
    """A fingerprint's bucket, and its entry there."""
    return fingerprint >> unsigned(56), (fingerprint << unsigned(8)) & ~_LOW_32 | unsigned(payload)


@inlined
def _clean_run(reference: PackedReference, stretch: int, span: Span, k: int) -> Span:
    """Where a stretch's k-mers start within `span`."""
    start = max(reference.clean_starts[stretch], span[0])
    return start, min(reference.clean_ends[stretch] - k + 1, span[1])


@inlined
def _stretches(reference: PackedReference, span: Span) -> range:
    first = np.searchsorted(reference.clean_ends, span[0])
    return range(first, np.searchsorted(reference.clean_starts, span[1]))


@inner
def _roll_block(
    packed: Bytes, start: int, k: int, table: UInt64s, hashes: tuple[Any, Any], out: UInt64s
) -> tuple[Any, Any]:
    """Fill `out` with the fingerprints from `start` on. Returns the hashes of the next k-mer."""
    forward, reverse = hashes
    for done in range(0, len(out), WORD_BASES):
        old, new = word_at(packed, start + done), word_at(packed, start + done + k)
        for i in indices(min(WORD_BASES, len(out) - done)):
            out[unsigned(done) + i] = forward + reverse
            row = (old & unsigned(3)) << unsigned(2) | new & unsigned(3)
            forward, reverse = _roll(forward, reverse, table, row)
            old, new = old >> unsigned(2), new >> unsigned(2)
    return forward, reverse


def scatter_windows(
    reference: PackedReference, span: Span, k: int, buckets: Span, cursors: Int64s, out: UInt64s
) -> None:
    """File each unambiguous k-mer that starts within `span` at its bucket's cursor in `out`.

    Every cursor advances, but only the range `buckets` is written; with an empty range this counts.
    Costs O(k) for each unambiguous stretch and O(1) for each k-mer.
    """
    block = np.empty(_BLOCK, np.uint64)
    _scatter_windows(reference, span, k, rolling_table(k), block, buckets, cursors, out)


@kernel
def _scatter_windows(
    reference: PackedReference,
    span: Span,
    k: int,
    table: UInt64s,
    block: UInt64s,
    buckets: Span,
    cursors: Int64s,
    out: UInt64s,
) -> None:
    lowest, width = unsigned(buckets[0]), unsigned(buckets[1] - buckets[0])
    for stretch in _stretches(reference, span):
        start, end = _clean_run(reference, stretch, span, k)
        hashes = _first_window(reference.packed, start, k * (start < end), table)
        for first in range(start, end, len(block)):
            hashes = _roll_block(reference.packed, first, k, table, hashes, block[: end - first])
            for i in indices(min(len(block), end - first)):
                bucket, entry = bucket_and_entry(block[i], unsigned(first) + i)
                if bucket - lowest < width:
                    out[unsigned(cursors[bucket])] = entry
                cursors[bucket] += 1


def in_order(reference: PackedReference, k: int) -> tuple[UInt64s, Int32s, Int64s]:
    """All 64 bits of each unambiguous k-mer's fingerprint, its start, and each contig's bounds."""
    counts = np.maximum(reference.clean_ends - reference.clean_starts - k + 1, 0)
    ends = np.concatenate([[0], counts.cumsum()])
    out = np.empty(ends[-1], np.uint64), np.empty(ends[-1], np.int32)
    _in_order(reference, ends, k, rolling_table(k), *out)
    firsts = np.searchsorted(reference.clean_starts, reference.contig_starts)
    return *out, np.append(ends[firsts], ends[-1])


@kernel
def _in_order(
    reference: PackedReference, ends: Int64s, k: int, table: UInt64s, out: UInt64s, starts: Int32s
) -> None:
    contig, origins = 0, reference.contig_starts
    for stretch, start in enumerate(reference.clean_starts):
        while contig + 1 < len(origins) and origins[contig + 1] <= start:
            contig += 1
        first, end = ends[stretch], ends[stretch + 1]
        hashes = _first_window(reference.packed, start, k * (first < end), table)
        _roll_block(reference.packed, start, k, table, hashes, out[first:end])
        own, offset = starts[first:end], start - origins[contig]
        for i in indices(len(own)):
            own[i] = offset + signed(i)


def sieve_for(reads: int, most_bytes: int) -> Bytes:
    """An empty set of fingerprints: a bit for each value of their top bits."""
    nbytes = max(_SIEVE_BYTES[0], min(_SIEVE_BYTES[1], most_bytes // 2, reads * 3 // 2))
    return np.zeros(1 << (nbytes - 1).bit_length(), np.uint8)


def mark(sieve: Bytes, buckets: Bytes, entries: UInt64s) -> None:
    bits = (buckets.astype(np.uint64) << 56 | entries >> 8) >> _sieve_shift(sieve)
    np.bitwise_or.at(sieve, (bits >> 3).view(np.int64), 1 << (bits & 7).astype(np.uint8))


def sieve_windows(reference: PackedReference, span: Span, k: int, sieve: Bytes) -> Sifted:
    """The k-mers of `scatter_windows`, less most of those that were not marked in `sieve`."""
    sizes, room = np.zeros(BUCKETS, np.int64), span[1] - span[0]
    out = Sifted(np.empty(room, np.uint8), np.empty(room, np.uint64), sizes)
    block, shift = np.empty(_BLOCK, np.uint64), _sieve_shift(sieve)
    count = _sieve_windows(reference, span, k, rolling_table(k), block, sieve, shift, out)
    return Sifted(out.buckets[:count], out.entries[:count], sizes)


def _sieve_shift(sieve: Bytes) -> int:
    return 65 - (8 * len(sieve)).bit_length()


@kernel
def _sieve_windows(
    reference: PackedReference,
    span: Span,
    k: int,
    table: UInt64s,
    block: UInt64s,
    sieve: Bytes,
    shift: int,
    out: Sifted,
) -> int:
    kept, to_bit = unsigned(0), unsigned(shift)
    for stretch in _stretches(reference, span):
        start, end = _clean_run(reference, stretch, span, k)
        hashes = _first_window(reference.packed, start, k * (start < end), table)
        for first in range(start, end, len(block)):
            hashes = _roll_block(reference.packed, first, k, table, hashes, block[: end - first])
            marked = 0  # as bits, so that no load from the sieve waits for a store
            for i in range(min(len(block), end - first) - 1, -1, -1):
                bit = block[unsigned(i)] >> to_bit
                marked = 2 * marked + (sieve[bit >> unsigned(3)] >> (signed(bit) & 7) & 1)
            for i in indices(min(len(block), end - first)):
                out.sizes[block[i] >> unsigned(56)] += 1
            while marked:
                at = trailing_ones(~marked)
                out.buckets[kept], out.entries[kept] = bucket_and_entry(
                    block[unsigned(at)], first + at
                )
                kept, marked = kept + unsigned(1), marked & marked - 1
    return signed(kept)


def fingerprint_reads(reads: PackedReads, ids: Int64s, k: int) -> tuple[Bytes, UInt64s]:
    """The bucket and entry of the first k bases of each read of `ids`, or of all that it has.

    Each read must start on a whole byte: four bases are hashed in one step.
    """
    buckets, entries = np.empty(len(ids), np.uint8), np.empty(len(ids), np.uint64)
    table, by_byte = rolling_table(k), np.empty((256, 2), np.uint64)
    _fingerprint_reads(reads, ids, k, table, by_byte, buckets, entries)
    return buckets, entries


@kernel
def _fingerprint_reads(
    reads: PackedReads,
    ids: Int64s,
    k: int,
    table: UInt64s,
    by_byte: UInt64s,
    buckets: Bytes,
    entries: UInt64s,
) -> None:
    for four in range(256):
        forward = reverse = unsigned(0)
        for i in range(4):
            forward, reverse = _roll(forward, reverse, table, unsigned(16 + (four >> 2 * i & 3)))
        by_byte[four, 0], by_byte[four, 1] = forward, reverse
    for i, read in enumerate(ids):
        length, packed = min(k, reads.lengths[read]), reads.packed[reads.starts[read] >> 2 :]
        forward = reverse = unsigned(0)
        for byte in packed[: length >> 2]:
            forward = forward * _MULTIPLIER_4 + by_byte[byte, 0]
            reverse = reverse * _INVERSE_4 + by_byte[byte, 1]
        for at in range(length & ~3, length):
            forward, reverse = _roll(forward, reverse, table, unsigned(16) + base_at(packed, at))
        buckets[i], entries[i] = bucket_and_entry(forward + reverse, read)


def merge_join(reads: UInt64s, index: UInt64s) -> Candidates:
    """Match two sorted buckets of entries in one pass over both."""
    firsts, counts = np.empty((2, len(reads)), np.int64)
    locations = np.empty(len(index), np.uint32)
    index = index.view()
    index.setflags(write=False)  # as a stored index is, so that numba compiles one version for both
    used = _merge_join(reads, index, firsts, counts, locations)
    return Candidates(payloads(reads), firsts, counts, locations[:used].copy())


def payloads(entries: UInt64s) -> Int64s:
    return (entries & _LOW_32).view(np.int64)


@kernel
def _merge_join(
    reads: UInt64s, index: UInt64s, firsts: Int64s, counts: Int64s, locations: UInt32s
) -> int:
    """Equal reads share their locations. Advancing both lists on a match would miss duplicates."""
    at = first = used = 0
    for i in range(len(reads)):
        fingerprint = reads[i] & ~_LOW_32
        if i == 0 or fingerprint != reads[i - 1] & ~_LOW_32:
            at, first = _passed(index, at, fingerprint), used
            while at < len(index) and index[at] & ~_LOW_32 == fingerprint:
                locations[used] = index[at] & _LOW_32
                at, used = at + 1, used + 1
        firsts[i], counts[i] = first, used - first
    return used


@inlined
def _passed(table: UInt64s, at: int, key: Any) -> int:
    """The first entry from `at` on that is not less than `key`."""
    while at + 8 <= len(table) and table[unsigned(at + 7)] < key:
        at += 8
    while at < len(table) and table[unsigned(at)] < key:
        at += 1
    return at


@kernel
def join_keys(
    queries: UInt64s, table: UInt64s, firsts: Int64s, counts: Int64s, check: bool
) -> bool:
    """`merge_join` for keys that have no payload. With `check`, says if the table is out of order.

    It is checked a block ahead of the join, which then finds that block in the cache.
    """
    at, first, checked, is_unsorted = 0, 0, 0 if check else len(table), False
    for i in indices(len(queries)):
        if i == 0 or queries[i] != queries[i - unsigned(1)]:
            while checked < len(table) and table[unsigned(checked)] <= queries[i]:
                is_unsorted |= falls(table[checked : checked + _CHECKED_KEYS + 1])
                checked += _CHECKED_KEYS
            first = at = _passed(table, at, queries[i])
            while at < len(table) and table[unsigned(at)] == queries[i]:
                at += 1
        firsts[i], counts[i] = first, at - first
    return is_unsorted | falls(table[checked:])


@kernel
def falls(keys: UInt64s) -> bool:
    found = False
    for i in indices(len(keys) - 1):
        found |= keys[i + unsigned(1)] < keys[i]
    return found
