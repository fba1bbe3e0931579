"""Aligns pieces of reads to several genomes at once, and keeps the best alignment to each.

The index is a sorted array of `key | position << 1 | is reverse`, where the key is the top bits of
a subsampled k-mer's hash, and the position is among the bases of all the genomes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.arrays import Bytes, Int64s, UInt32s, UInt64s
from genstore.kernels.compiling.buffers import recycled
from genstore.kernels.compiling.intrinsics import prefetch
from genstore.kernels.compiling.jit import indices, inlined, inner, kernel, signed, unsigned
from genstore.kernels.seeds import extension
from genstore.kernels.seeds.extension import PADDING_BASES, SITES, Side, Waves
from genstore.kernels.sequences.bases import Sequences, pack
from genstore.kernels.streaming.subsampling import Subsample, subsample

MAX_PIECE_BASES = 256
SEED_SPACING = 8
BYTES_PER_BASE = 1.7  # of the index, while it is built
MAX_BASES = 2**34  # of all the genomes, whose entries are counted in 32 bits
MOST_ALIGNMENTS = 8  # of a piece
MAX_OCCURRENCES = 48  # of a seed, unless a piece has no rarer one
LEAST_SCORE, LEAST_SCORE_PER_BASE = 31, 0.3

_LAST_OCCURRENCES, _MOST_PASSED = 1024, 2048
_STRIDE, _GROUP = 8, 16  # entries that are compared at once, and pieces that are looked up at once
_KEY, _FIRST, _COUNT = range(3)
_MOST_CLUSTERS, _MOST_TRIES, _BAND = 256, 12, 24
_FEWER_SEEDS = 6  # a place with this many times fewer seeds than the best is no rival
_CHANCE_HITS = 1 / 16  # for each seed at most, which sets k
_CHUNK_BASES = 2**21
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_DIAGONAL, _SEEDS, _READ_AT, _GENOME_AT = range(4)  # a cluster's row; strands differ in diagonal

# The piece's `length` bases score `score`. Those that are aligned cover `span` bases of the genome
# from `start`. Bit `i` of `sites` marks a substitution at `start + i`.
ALIGNMENT = np.dtype(
    [
        ("sites", "<u8", SITES // 64),
        *((name, "<u4") for name in ("piece", "genome", "start")),
        *((name, "<i2") for name in ("length", "span", "score")),
        *(
            (name, "u1")
            for name in ("substitutions", "transitions", "indels", "clipped", "is_reverse")
        ),
    ],
    align=True,
)
Alignments = NDArray[Any]
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class GenomeIndex(NamedTuple):
    """Genome `g` has the positions of `packed` from `starts[g]` up to `ends[g]`.

    Attributes:
        entries: They end with a few that are all ones.
        directory: For each value of a key's top bits, its first entry; and then the end.
        place_bits: How many of an entry's bits are no key.
    """

    k: int
    place_bits: int
    directory_shift: int
    entries: UInt64s
    directory: UInt32s
    packed: Bytes
    starts: Int64s
    ends: Int64s


def seed_length(bases: int) -> int:
    return next(k for k in range(15, 33) if 2 * bases <= _CHANCE_HITS * 4**k)


def build_index(genomes: Iterable[Bytes], lengths: Sequence[int], map_: Map = map) -> GenomeIndex:
    """Of genomes of these lengths, which are asked for one at a time."""
    starts = np.cumsum([0, *(-(-n // 4) * 4 for n in lengths)]) + PADDING_BASES
    k, place_bits = seed_length(sum(lengths)), int(2 * starts[-1]).bit_length()
    packed = np.zeros((starts[-1] + PADDING_BASES) // 4, np.uint8)

    def entries_of(chunk: tuple[Bytes, int]) -> Any:
        text, at = chunk
        own = pack(text[:_CHUNK_BASES])
        packed[at // 4 :][: len(own)] = own
        found = subsample(Sequences(text, *np.array([[0], [len(text)]])), k, SEED_SPACING)
        keys = (found.kmers ^ found.kmers >> 32) * _SCRAMBLE  # as `_key`
        return keys >> place_bits << place_bits | (found.places + 2 * at).view(np.uint64)

    chunks = (
        (text[first : first + _CHUNK_BASES + k - 1], start + first)
        for text, start in zip(genomes, starts.tolist(), strict=False)
        for first in range(0, len(text), _CHUNK_BASES)
    )
    entries, count = np.empty(2 * sum(lengths) // SEED_SPACING, np.uint64), 0
    for more in chain(map_(entries_of, chunks), [np.full(_STRIDE, 2**64 - 1, np.uint64)]):
        if count + len(more) > len(entries):
            entries = np.concatenate([entries, more])
        entries[count : (count := count + len(more))] = more
    (entries := entries[:count]).sort()
    directory = np.zeros(2 ** max(1, count.bit_length() - 2) + 1, np.uint32)
    _register(entries[:-_STRIDE], shift := 65 - len(directory).bit_length(), directory[1:])
    np.cumsum(directory, out=directory)
    starts = starts[:-1].astype(np.int64)
    return GenomeIndex(k, place_bits, shift, entries, directory, packed, starts, starts + lengths)


@kernel
def _register(entries: UInt64s, shift: int, sizes: UInt32s) -> None:
    for entry in entries:
        sizes[entry >> unsigned(shift)] += 1


def align(pieces: Sequences, costs: Int64s, index: GenomeIndex) -> Alignments:
    """Each piece's alignments lie together. Pieces lie in order, with `MAX_PIECE_BASES` at most.

    Seeds on nearby diagonals form a cluster, and the clusters with the most seeds are extended.
    `costs` has that of an edit for each piece.
    """
    seeds = subsample(pieces, index.k, SEED_SPACING)
    forward, padding = pack(pieces.bases), np.zeros(PADDING_BASES // 4, np.uint8)
    both = np.concatenate([padding, forward, _COMPLEMENTS.take(forward[::-1]), padding])
    room = ALIGNMENT.itemsize * (MOST_ALIGNMENTS * len(pieces.starts) + 1)
    out, hits = recycled(room).view(ALIGNMENT), np.empty((_GROUP * MAX_PIECE_BASES, 3), np.int64)
    scratch = hits, np.empty((_MOST_CLUSTERS, 4), np.int64), extension.waves(), extension.waves()
    return out[: _align(pieces, costs, both, seeds, index, *scratch, out)]


# Of four bases in a byte, the reverse complement.
_COMPLEMENTS = np.array(
    [sum((~byte >> 2 * i & 3) << 6 - 2 * i for i in range(4)) for byte in range(256)], np.uint8
)


@inlined
def _key(kmer: Any) -> Any:
    return (kmer ^ kmer >> unsigned(32)) * _SCRAMBLE


@inlined
def _count_below(entries: UInt64s, at: Any, key: Any) -> Any:
    """From `at` on. Counting a few at a time takes the place of a branch for each."""
    first, passed = at, unsigned(_STRIDE)
    while passed == _STRIDE and at - first < unsigned(_MOST_PASSED):
        passed = unsigned(0)
        for j in indices(_STRIDE):
            passed += unsigned(entries[at + j] < key)
        at += passed
    return at - first


@inner
def _look_up(index: GenomeIndex, kmers: UInt64s, hits: Int64s) -> None:
    """A row for each k-mer: its key, first entry and number of entries. Each loop fetches what the
    next one needs into the cache."""
    entries, directory, shift = index.entries, index.directory, unsigned(index.directory_shift)
    mask = (unsigned(1) << unsigned(index.place_bits)) - unsigned(1)
    for i in indices(len(kmers)):
        hits[i, _KEY] = key = _key(kmers[i]) & ~mask
        prefetch(directory, key >> shift)
    for i in indices(len(kmers)):
        hits[i, _FIRST] = at = signed(directory[unsigned(hits[i, _KEY]) >> shift])
        prefetch(entries, at)
        prefetch(entries, at + _STRIDE - 1)
    for i in indices(len(kmers)):
        key, bucket = unsigned(hits[i, _KEY]), unsigned(hits[i, _FIRST])
        first = bucket + _count_below(entries, bucket, key)
        hits[i, _FIRST] = first
        hits[i, _COUNT] = signed(_count_below(entries, bucket, key | mask) + bucket - first)
        prefetch(index.packed, (entries[first] & mask) >> unsigned(3))


@kernel
def _align(
    pieces: Sequences,
    costs: Int64s,
    both: Bytes,
    seeds: Subsample,
    index: GenomeIndex,
    hits: Int64s,
    clusters: Int64s,
    left: Waves,
    right: Waves,
    out: Alignments,
) -> int:
    """`both` is the pieces' text and then its reverse complement."""
    count = offset = signed(0)
    for piece in range(len(pieces.starts)):
        low, high = seeds.bounds[piece], seeds.bounds[piece + 1]
        if piece % _GROUP == 0:
            offset, end = low, seeds.bounds[min(piece + _GROUP, len(pieces.starts))]
            _look_up(index, seeds.kmers[offset:end], hits)
        start, length = pieces.starts[piece], pieces.ends[piece] - pieces.starts[piece]
        used = _cluster(
            seeds.places[low:high], hits[low - offset :], start, length, index, clusters
        )
        first, most = count, 0
        for _ in range(min(used, _MOST_TRIES)):
            cluster = clusters[_fullest(clusters[:used])]
            most = max(most, cluster[_SEEDS])
            if cluster[_SEEDS] * _FEWER_SEEDS < most or count - first == MOST_ALIGNMENTS:
                break
            cluster[_SEEDS], genome = 0, _owner(index.starts, cluster[_GENOME_AT])
            is_reverse, at = cluster[_DIAGONAL] < 0, PADDING_BASES + start
            at = 4 * len(both) - at - length if is_reverse else at
            if _extended(
                both, at, length, costs[piece], cluster, index, genome, left, right, out[count:]
            ):
                out[count]["piece"], out[count]["is_reverse"] = piece, is_reverse
                other = first
                while out[other]["genome"] != genome:
                    other += 1
                if out[count]["score"] > out[other]["score"]:
                    out[other] = out[count]
                count += other == count
    return count


@inlined
def _cluster(
    places: Int64s, hits: Int64s, start: int, length: int, index: GenomeIndex, clusters: Int64s
) -> int:
    """Returns how many clusters there are. Each keeps its first seed."""
    rarest, used, mask = unsigned(_LAST_OCCURRENCES - 1), unsigned(0), (1 << index.place_bits) - 1
    for seed in indices(len(places)):
        rarest = min(rarest, unsigned(hits[seed, _COUNT] - 1))
    most = max(signed(rarest) + 1, MAX_OCCURRENCES)
    for seed in indices(len(places)):
        first, count = unsigned(hits[seed, _FIRST]), hits[seed, _COUNT]
        for i in indices(count * (count <= most)):
            entry = signed(index.entries[first + i])
            position, along = (entry & mask) >> 1, (places[seed] >> 1) - start
            is_reverse = (entry ^ places[seed]) & 1
            along += is_reverse * (length - index.k - 2 * along)
            diagonal, row = position - along + MAX_PIECE_BASES - (is_reverse << 60), unsigned(0)
            while row < used and abs(clusters[row, _DIAGONAL] - diagonal) > _BAND:
                row += unsigned(1)
            if row < used:
                clusters[row, _SEEDS] += 1
            elif used < _MOST_CLUSTERS:
                clusters[row, _DIAGONAL], clusters[row, _SEEDS] = diagonal, 1
                clusters[row, _READ_AT], clusters[row, _GENOME_AT] = along, position
                used += unsigned(1)
    return signed(used)


@inlined
def _fullest(clusters: Int64s) -> int:
    best = 0
    for row in range(len(clusters)):
        best = row if clusters[row, _SEEDS] > clusters[best, _SEEDS] else best
    return best


@inlined
def _extended(
    text: Bytes,
    at: int,
    length: int,
    cost: int,
    cluster: Int64s,
    index: GenomeIndex,
    genome: int,
    left: Waves,
    right: Waves,
    out: Alignments,
) -> bool:
    """Write the alignment through a cluster's seed to `out[0]`, if it is good enough."""
    along, position = cluster[_READ_AT], cluster[_GENOME_AT]
    before, after = position - index.starts[genome], index.ends[genome] - position
    back = Side(text, index.packed, at + along, position, along, before, -1)
    on = Side(text, index.packed, at + along, position, length - along, after, 1)
    one, two = extension.extend(back, cost, left), extension.extend(on, cost, right)
    score = one.score + two.score
    if score < max(LEAST_SCORE, LEAST_SCORE_PER_BASE * length):
        return False
    origin, found = signed(position - one.bases - one.diagonal), out[0]
    for word in range(SITES // 64):
        found["sites"][word] = 0
    a, b = extension.trace(back, left, one, origin, found["sites"])
    c, d = extension.trace(on, right, two, origin, found["sites"])
    found["genome"], found["start"] = genome, origin - index.starts[genome]
    found["length"], found["span"] = length, position + two.bases + two.diagonal - origin
    found["score"], found["substitutions"], found["transitions"] = score, a + c, b + d
    found["indels"], found["clipped"] = (
        one.edits + two.edits - a - c,
        length - one.bases - two.bases,
    )
    return True


@inlined
def _owner(starts: Int64s, position: int) -> int:
    low, high = 0, len(starts)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if starts[middle] <= position else (low, middle)
    return low


def compare_overlaps(alignments: Alignments) -> Int64s:
    """What alignments to one genome, sorted by start, say where each overlaps the next.

    Returns the sites covered by both, and those at which just one of the two has a substitution.
    Copies of one read, which share an end, are not compared.
    """
    out = np.zeros(2, np.int64)
    _compare_overlaps(alignments, out)
    return out


@kernel
def _compare_overlaps(alignments: Alignments, out: Int64s) -> None:
    for i in range(len(alignments) - 1):
        one, two = alignments[i], alignments[i + 1]
        shift = signed(two["start"]) - signed(one["start"])
        if shift and one["span"] != shift + two["span"]:
            for site in range(min(min(one["span"], SITES) - shift, two["span"])):
                ours = one["sites"][(site + shift) >> 6] >> unsigned((site + shift) & 63)
                theirs = two["sites"][site >> 6] >> unsigned(site & 63)
                out[0] += 1
                out[1] += signed((ours ^ theirs) & unsigned(1))
