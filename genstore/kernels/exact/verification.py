"""Checks the merge-join's candidates against the reference, for single reads and for pairs.

A candidate is where a read's first k bases occur, on either strand. Comparing the whole read there
makes the filter exact whatever the fingerprints do, and lets one index serve longer reads too.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Flags, Int64s
from genstore.kernels.compiling.intrinsics import prefetch
from genstore.kernels.compiling.jit import inlined, inner, kernel, unsigned
from genstore.kernels.exact.fingerprints import Candidates
from genstore.kernels.sequences.packing import WORD_BASES, PackedReads, PackedReference, word_at

# In a long tandem repeat a near miss has a candidate in every copy. Past this many it is given up,
# and counts as inexact.
MAX_TRIES = 2**14
_TRIES_PER_CALL = 2**21  # a fraction of a second, so that Ctrl-C is seen
_PREFETCH_READS = 8


class Hits(NamedTuple):
    """For each candidate's read: where it starts, or -1; its strand; and the locations tried.

    `repeated` says that it also occurs elsewhere. Of a pair, that another concordant place exists.
    """

    starts: Int64s
    reverse: Flags
    repeated: Flags
    tried: Int64s

    @classmethod
    def none(cls, reads: int) -> "Hits":
        reverse, repeated = np.zeros((2, reads), np.bool_)
        return cls(np.full(reads, -1, np.int64), reverse, repeated, np.zeros(reads, np.int64))

    def select(self, rows: slice) -> "Hits":
        return Hits(self.starts[rows], self.reverse[rows], self.repeated[rows], self.tried[rows])


def verify_reads(
    reference: PackedReference, reads: PackedReads, candidates: Candidates, ks: Int64s
) -> Hits:
    """`ks[i]` is the k of the index in which candidate `i` was found."""
    hits = Hits.none(len(candidates.ids))
    for rows in _portions(candidates, 1):
        _verify_reads(reference, reads, candidates.select(rows), ks[rows], hits.select(rows))
    return hits


def verify_pairs(
    reference: PackedReference,
    reads: PackedReads,
    candidates: Candidates,
    ks: Int64s,
    max_fragment: int,
) -> Hits:
    """As `verify_reads`, for mates in rows `2i` and `2i + 1`, which hit only if concordant.

    Concordant mates lie on one contig and face each other, neither reaching past the other's
    start, within `max_fragment` bases.
    """
    hits = Hits.none(len(candidates.ids))
    for rows in _portions(candidates, 2):
        found = candidates.select(rows)
        _verify_pairs(reference, reads, found, ks[rows], max_fragment, hits.select(rows))
    return hits


def _portions(candidates: Candidates, mates: int) -> list[slice]:
    tries = np.minimum(candidates.counts, MAX_TRIES).cumsum()[mates - 1 :: mates]
    ends = mates * np.flatnonzero(np.diff(tries // _TRIES_PER_CALL, append=-1)) + mates
    return [slice(start, end) for start, end in pairwise([0, *ends])]


@inlined
def _reverse_complement(word: Any, count: int) -> Any:
    """Of the lowest `count` bases: swap neighbouring bases, then pairs of them, and so on."""
    for level in range(1, 6):
        width = unsigned(1 << level)
        mask = ~unsigned(0) // ((unsigned(1) << width) + unsigned(1))  # 0x3333..., 0x0F0F..., ...
        word = (word >> width & mask) | (word & mask) << width
    return ~word >> unsigned(64 - 2 * count)


@inner
def _occurs(
    reference: PackedReference, start: int, reads: PackedReads, read: int, reverse: int
) -> bool:
    length, first = reads.lengths[read], reads.starts[read]
    if start < 0 or start + length > 4 * len(reference.packed):
        return False
    for done in range(0, length, WORD_BASES):
        count = min(WORD_BASES, length - done)
        if reverse:
            word = _reverse_complement(word_at(reads.packed, first + length - done - count), count)
        else:
            word = word_at(reads.packed, first + done)
        if (word ^ word_at(reference.packed, start + done)) << unsigned(64 - 2 * count):
            return False
    stretch = np.searchsorted(reference.clean_starts, start, side="right") - 1
    return bool(stretch >= 0 and start + length <= reference.clean_ends[stretch])


@inlined
def _run(reads: PackedReads, candidates: Candidates, ks: Int64s, row: int) -> slice:
    """A candidate's locations: none for a read that is shorter than k, or not clean."""
    read, first = candidates.ids[row], candidates.firsts[row]
    usable = reads.clean[read] and reads.lengths[read] >= ks[row]
    return slice(first, first + candidates.counts[row] * usable)


@inlined
def _note(hits: Hits, row: int, start: int, reverse: int) -> None:
    if hits.starts[row] < 0:
        hits.starts[row], hits.reverse[row] = start, reverse
    else:
        hits.repeated[row] = True


@inlined
def _settled(hits: Hits, row: int, tried: int) -> bool:
    """Whether to stop. A hit from a search that was cut short cannot be called unique."""
    hits.repeated[row] |= tried >= MAX_TRIES and hits.starts[row] >= 0
    return tried >= MAX_TRIES or hits.repeated[row]


@kernel
def _verify_reads(
    reference: PackedReference, reads: PackedReads, candidates: Candidates, ks: Int64s, hits: Hits
) -> None:
    for row, read in enumerate(candidates.ids):
        ahead = min(row + _PREFETCH_READS, len(candidates.ids) - 1)
        if candidates.counts[ahead]:
            prefetch(reads.packed, reads.starts[candidates.ids[ahead]] >> 2)
            prefetch(reference.packed, candidates.locations[candidates.firsts[ahead]] >> 2)
        overhang = reads.lengths[read] - ks[row]
        for location in candidates.locations[_run(reads, candidates, ks, row)]:
            hits.tried[row] += 1
            for reverse in range(2):
                if _occurs(reference, location - reverse * overhang, reads, read, reverse):
                    _note(hits, row, location - reverse * overhang, reverse)
            if _settled(hits, row, hits.tried[row]):
                break


@kernel
def _verify_pairs(
    reference: PackedReference,
    reads: PackedReads,
    candidates: Candidates,
    ks: Int64s,
    max_fragment: int,
    hits: Hits,
) -> None:
    """Walk the rarer mate's locations, and search the other's only where it could lie."""
    for pair in range(0, len(candidates.ids), 2):
        row = pair + (candidates.counts[pair + 1] < candidates.counts[pair])
        read, mate = candidates.ids[row], candidates.ids[row ^ 1]
        length, mate_length = reads.lengths[read], reads.lengths[mate]
        others = candidates.locations[_run(reads, candidates, ks, row ^ 1)]
        if not len(others):
            continue
        for location in candidates.locations[_run(reads, candidates, ks, row)]:
            hits.tried[row] += 1
            for reverse in range(2):
                start = location - reverse * (length - ks[row])
                if not _occurs(reference, start, reads, read, reverse):
                    continue
                # The mate starts between these two, which its location passes by `overhang`.
                low, high = start + max(0, length - mate_length), start + max_fragment - mate_length
                overhang = mate_length - ks[row ^ 1]
                if reverse:
                    low, high = start + length - max_fragment, start + min(0, length - mate_length)
                    overhang = 0
                contig = np.searchsorted(reference.contig_starts, start, side="right")
                for other in others[np.searchsorted(others, low + overhang) :]:
                    mate_start = other - overhang
                    if mate_start > high or hits.repeated[row]:
                        break
                    hits.tried[row ^ 1] += 1
                    if _occurs(reference, mate_start, reads, mate, 1 - reverse) and (
                        contig == np.searchsorted(reference.contig_starts, mate_start, side="right")
                    ):
                        _note(hits, row, start, reverse)
                        _note(hits, row ^ 1, mate_start, 1 - reverse)
            if _settled(hits, row, hits.tried[row] + hits.tried[row ^ 1]):
                hits.repeated[row ^ 1] = hits.repeated[row]
                break
