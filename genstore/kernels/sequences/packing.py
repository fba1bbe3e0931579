"""References and reads at two bits a base, with a note of where bases were ambiguous."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Bytes, Flags, Int64s
from genstore.kernels.compiling.jit import indices, inlined, kernel, unsigned
from genstore.kernels.sequences.bases import AMBIGUOUS, Sequences, code_of, pack

WORD_BASES = 28  # those that eight bytes hold, wherever in the first byte they start
_RUN = 64


class PackedReference(NamedTuple):
    """Contigs on one axis. Each clean stretch is a longest run of A, C, G, T within a contig."""

    packed: Bytes
    contig_starts: Int64s
    clean_starts: Int64s
    clean_ends: Int64s


class PackedReads(NamedTuple):
    """Read `i` has `lengths[i]` bases from `starts[i]`. It is clean if none is ambiguous."""

    packed: Bytes
    starts: Int64s
    lengths: Int64s
    clean: Flags


@inlined
def word_at(packed: Bytes, position: int) -> Any:
    """The bases from `position` on, the first in the lowest bits; zeros past the array's end."""
    start, word = unsigned(position >> 2), unsigned(0)
    if (position >> 2) + 8 <= len(packed):
        for i in range(8):  # which LLVM makes one load
            word |= unsigned(packed[start + unsigned(i)]) << unsigned(8 * i)
    else:
        for i in range(len(packed) - (position >> 2)):
            word |= unsigned(packed[start + unsigned(i)]) << unsigned(8 * i)
    return word >> unsigned(2 * (position & 3))


def pack_reference(contigs: Sequences) -> PackedReference:
    count = _find_clean(contigs, *np.empty((2, 0), np.int64))
    starts, ends = np.empty((2, count), np.int64)
    _find_clean(contigs, starts, ends)
    return PackedReference(pack(contigs.bases), contigs.starts, starts, ends)


def pack_reads(reads: Sequences) -> PackedReads:
    clean = np.empty(len(reads.starts), np.bool_)
    _mark_clean(reads, clean)
    return PackedReads(pack(reads.bases), reads.starts, reads.lengths, clean)


def join_references(parts: Sequence[PackedReference]) -> PackedReference:
    shifted = [
        (part.packed, *(positions + offset for positions in part[1:]))
        for part, offset in zip(parts, _offsets(parts), strict=True)
    ]
    return PackedReference(*map(np.concatenate, zip(*shifted, strict=True)))


def join_reads(parts: Sequence[PackedReads]) -> PackedReads:
    empty = [np.empty(0, dtype) for dtype in (np.uint8, np.int64, np.int64, np.bool_)]
    shifted = [
        part._replace(starts=part.starts + offset)
        for part, offset in zip(parts, _offsets(parts), strict=True)
    ]
    return PackedReads(*map(np.concatenate, zip(empty, *shifted, strict=True)))


def byte_offsets(lengths: Int64s) -> Int64s:
    """Where each read starts if it has whole bytes of its own; and then the end."""
    return np.concatenate([[0], ((lengths + 3) >> 2).cumsum()])


def gather_reads(reads: PackedReads, rows: Int64s) -> Bytes:
    """The bases of these reads, at their `byte_offsets`. Bits past a read's end mean nothing."""
    out = np.empty(((reads.lengths[rows] + 3) >> 2).sum() + 8, np.uint8)
    _gather_reads(reads, rows, out)
    return out[:-8]


@kernel
def _gather_reads(reads: PackedReads, rows: Int64s, out: Bytes) -> None:
    filled = 0
    for row in rows:
        start, count = reads.starts[row], (reads.lengths[row] + 3) >> 2
        for done in range(0, count, WORD_BASES // 4):
            word = word_at(reads.packed, start + 4 * done)
            for i in range(8):  # the surplus is overwritten, or lands in the slack
                out[unsigned(filled + done) + unsigned(i)] = word >> unsigned(8 * i)
        filled += count


def _offsets(parts: Sequence[PackedReference | PackedReads]) -> list[int]:
    """Each part starts on a whole byte."""
    return list(accumulate((4 * len(part.packed) for part in parts), initial=0))[:-1]


@inlined
def _is_clean(text: Bytes) -> bool:
    codes = np.uint8(0)
    for i in indices(len(text)):
        codes = np.uint8(codes | code_of(text[i]))
    return not codes & AMBIGUOUS


@kernel
def _mark_clean(reads: Sequences, clean: Flags) -> None:
    for i in range(len(clean)):
        clean[i] = _is_clean(reads.bases[reads.starts[i] : reads.ends[i]])


@kernel
def _find_clean(contigs: Sequences, starts: Int64s, ends: Int64s) -> int:
    """Count the clean stretches, and note as many as there is room for."""
    text, count = contigs.bases, 0
    for contig in range(len(contigs.starts)):
        at, end = contigs.starts[contig], contigs.ends[contig]
        while at < end:
            if code_of(text[at]) != AMBIGUOUS:
                start = at
                while at + _RUN <= end and _is_clean(text[at : at + _RUN]):
                    at += _RUN
                while at < end and code_of(text[at]) != AMBIGUOUS:
                    at += 1
                if count < len(starts):
                    starts[count], ends[count] = start, at
                count += 1
            at += 1
    return count
