"""Seed indexes that merge into one (MetaStore IV-C), and the placing of reads with it.

An index is a sorted array of `key << 34 | position << 1 | is reverse strand`. A key is the hash of
a minimizer, scrambled because minimizers are the small hashes. The position is that of its last
base, among all the bases of the genome, or of all merged genomes.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.arrays import Int64s, UInt64s
from genstore.kernels.compiling.intrinsics import prefetch
from genstore.kernels.compiling.jit import boolean, inlined, inner, kernel, signed, unsigned
from genstore.kernels.seeds import minimizers
from genstore.kernels.seeds.minimizers import Picked, Scheme, Scratch
from genstore.kernels.sequences.bases import Sequences

SCHEME = Scheme(k=15, w=10, compress_homopolymers=False)  # minimap2's for noisy reads
MAX_BASES = 2**33
MAX_PIECE_BASES = 2000  # over which a noisy read drifts by less than a band
MAX_OCCURRENCES = 32
MIN_SCORE = 30
BAND_BITS = 7

_KEY_SHIFT = 34
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses nothing
_PLACE = np.uint64(2**_KEY_SHIFT - 1)
# The columns of the table of votes.
_CELL, _VOTES, _SCORE, _LAST, _POSITION, _SLOT = range(6)


class UnifiedIndex(NamedTuple):
    """Genome `g` has the positions from `offsets[g]` up to `offsets[g + 1]`.

    Attributes:
        directory: For each value of a key's top bits, its first entry; and then the end.
    """

    entries: UInt64s
    directory: Int64s
    offsets: Int64s


class Placings(NamedTuple):
    """For each piece, where its first seed lies, and its score: 0 if it is not placed."""

    positions: Int64s
    scores: Int64s


def index_entries(sequences: Sequences, offsets: Int64s) -> tuple[UInt64s, Int64s]:
    """The entries of sequences that start at `offsets` in their genomes, and how many each has."""
    found, bounds = _sketched(sequences)
    sizes = np.diff(bounds)
    positions = (found.places >> 9) + np.repeat(offsets, sizes)
    return found.hashes | (positions << 1 | found.places & 1).view(np.uint64), sizes


def _sketched(sequences: Sequences) -> tuple[Picked, Int64s]:
    """With each hash turned into a key, in its place in an entry."""
    lengths = sequences.lengths
    found, bounds = Picked.room_for(int(lengths.sum())), np.zeros(len(lengths) + 1, np.int64)
    _sketch(
        sequences, SCHEME, minimizers.scratch_for(SCHEME, lengths.max(initial=0)), found, bounds
    )
    return Picked(found.hashes[: bounds[-1]], found.places[: bounds[-1]]), bounds


@kernel
def _sketch(
    sequences: Sequences, scheme: Scheme, scratch: Scratch, out: Picked, bounds: Int64s
) -> None:
    for i in range(len(sequences.starts)):
        text = sequences.bases[sequences.starts[i] : sequences.ends[i]]
        bounds[i + 1] = minimizers.sketch(text, boolean(False), scheme, scratch, out, bounds[i])
        for j in range(bounds[i], bounds[i + 1]):
            out.hashes[j] = out.hashes[j] * _SCRAMBLE << unsigned(_KEY_SHIFT)


def merge(indexes: Sequence[UInt64s], lengths: Sequence[int]) -> UnifiedIndex:
    """Merge the indexes of genomes of these lengths, moving each one's positions past the last."""
    offsets = np.cumsum([0, *lengths], dtype=np.int64)
    entries, end = np.empty(sum(map(len, indexes)), np.uint64), 0
    for index, offset in zip(indexes, offsets.tolist(), strict=False):
        np.add(index, np.uint64(offset << 1), out=entries[end : end + len(index)])
        end += len(index)
    entries.sort(kind="stable")  # timsort: it finds the sorted runs, and only merges them
    bits = min(max(1, len(entries).bit_length() - 2), 64 - _KEY_SHIFT)
    directory = np.zeros(2**bits + 1, np.int64)
    _register(entries, 64 - bits, directory[1:])
    return UnifiedIndex(entries, np.cumsum(directory, out=directory), offsets)


@kernel
def _register(entries: UInt64s, shift: int, sizes: Int64s) -> None:
    for entry in entries:
        sizes[entry >> unsigned(shift)] += 1


def place(
    pieces: Sequences, index: UnifiedIndex, least_share: float, priors: NDArray[np.float64]
) -> Placings:
    """Place pieces of up to `MAX_PIECE_BASES` where their seeds cover the most of their bases.

    Seeds vote for two neighbouring bands of diagonals. The best pair of bands must have
    `least_share` of the piece's seeds, not counting the frequent ones. Equal places are drawn from
    by a hash of the piece, in proportion to their genomes' `priors`.
    """
    seeds, bounds = _sketched(pieces)
    most = 2 * MAX_OCCURRENCES * int(np.diff(bounds).max(initial=1))
    out = Placings(*np.zeros((2, len(pieces.starts)), np.int64))
    spans = np.empty((len(seeds.hashes), 2), np.int64)
    _look_up(index, 65 - len(index.directory).bit_length(), seeds.hashes, spans)
    slots, cells = np.full(2 << most.bit_length(), -1, np.int64), np.empty((most, 6), np.int64)
    _place(seeds, bounds, pieces.lengths, spans, index, least_share, priors, slots, cells, out)
    return out


@kernel
def _look_up(index: UnifiedIndex, shift: int, keys: UInt64s, spans: Int64s) -> None:
    """Each key's first entry and its last; or the first too many, for a frequent one."""
    entries, directory, last = index.entries, index.directory, len(keys) - 1
    for i in range(len(keys)):
        prefetch(directory, keys[min(i + 32, last)] >> unsigned(shift))
        prefetch(entries, directory[keys[min(i + 16, last)] >> unsigned(shift)])
        bucket = signed(keys[i] >> unsigned(shift))
        start, size, end = directory[bucket], directory[bucket + 1] - directory[bucket], 0
        while size:
            half = size >> 1
            passes = entries[unsigned(start + half)] < keys[i]
            start, size = (start + half + 1, size - half - 1) if passes else (start, half)
        end, limit = start, min(directory[bucket + 1], start + MAX_OCCURRENCES + 1)
        while end < limit and entries[unsigned(end)] <= keys[i] | _PLACE:
            end += 1
        spans[i, 0], spans[i, 1] = start, end


@kernel
def _place(
    seeds: Picked,
    bounds: Int64s,
    lengths: Int64s,
    spans: Int64s,
    index: UnifiedIndex,
    least_share: float,
    priors: NDArray[np.float64],
    slots: Int64s,
    cells: Int64s,
    out: Placings,
) -> None:
    for piece in range(len(lengths)):
        anchors = usable = 0
        for seed in range(bounds[piece], bounds[piece + 1]):
            occurrences = spans[seed, 1] - spans[seed, 0]
            if occurrences > MAX_OCCURRENCES:
                spans[seed, 1] = spans[seed, 0]
            else:
                anchors, usable = anchors + occurrences, usable + 1
        size, used = 16, signed(0)
        while size < 4 * anchors:
            size *= 2
        for seed in range(bounds[piece], bounds[piece + 1]):
            at = seeds.places[seed] >> 9
            for entry in index.entries[spans[seed, 0] : spans[seed, 1]]:
                reverse, position = (signed(entry) ^ seeds.places[seed]) & 1, signed(entry & _PLACE)
                along = lengths[piece] + SCHEME.k - 2 - at if reverse else at
                for side in range(2):
                    band = ((position >> 1) - along >> BAND_BITS) + side
                    used = _vote(slots[:size], cells, used, band << 1 | reverse, at, position >> 1)
        best = _best(cells[:used], index.offsets, priors, seeds.hashes[bounds[piece] :])
        if best >= 0 and cells[best, _VOTES] >= least_share * usable:
            out.positions[piece], out.scores[piece] = cells[best, _POSITION], cells[best, _SCORE]
        for cell in range(used):
            slots[cells[cell, _SLOT]] = -1


@inlined
def _vote(slots: Int64s, cells: Int64s, used: int, name: int, at: int, position: int) -> int:
    """A seed that ends at `at` votes for a cell, once. Returns how many cells there are now."""
    slot = (name * 0x2545F4914F6CDD1D >> 40) & (len(slots) - 1)
    while slots[slot] >= 0 and cells[slots[slot], _CELL] != name:
        slot = (slot + 1) & (len(slots) - 1)
    if slots[slot] < 0:
        slots[slot], cell = used, cells[used]
        cell[_CELL], cell[_VOTES], cell[_SCORE] = name, 1, SCHEME.k
        cell[_LAST], cell[_POSITION], cell[_SLOT] = at, position, slot
        return used + 1
    cell = cells[slots[slot]]
    cell[_VOTES] += at > cell[_LAST]
    cell[_SCORE] += min(SCHEME.k, at - cell[_LAST])
    cell[_LAST] = at
    return used


@inner
def _best(cells: Int64s, offsets: Int64s, priors: NDArray[np.float64], keys: UInt64s) -> int:
    top = MIN_SCORE
    for cell in range(len(cells)):
        top = max(top, cells[cell, _SCORE])
    best, least_wait = -1, math.inf
    for cell in range(len(cells)):
        if cells[cell, _SCORE] == top:
            # Of exponential waits, each is the least in proportion to its rate.
            at = cells[cell, _POSITION]
            wait = -math.log(_uniform(keys[0] ^ unsigned(at))) / priors[_owner(offsets, at)]
            if wait < least_wait:
                best, least_wait = cell, wait
    return best


@inlined
def _uniform(seed: Any) -> float:
    seed = (seed ^ seed >> unsigned(31)) * _SCRAMBLE
    return (float((seed ^ seed >> unsigned(29)) * _SCRAMBLE >> unsigned(12)) + 0.5) / 2**52


@inlined
def _owner(offsets: Int64s, position: int) -> int:
    low, high = 0, len(offsets) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if offsets[middle] <= position else (low, middle)
    return low
