"""GenStore-NM's k-mer index: from a minimizer to its places in the reference."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Bytes, Int64s, UInt32s, UInt64s
from genstore.kernels.compiling.intrinsics import prefetch, trailing_ones
from genstore.kernels.compiling.jit import (
    boolean,
    indices,
    inlined,
    inner,
    kernel,
    signed,
    unsigned,
)
from genstore.kernels.seeds import minimizers
from genstore.kernels.seeds.minimizers import Picked, Scheme, Scratch
from genstore.kernels.sequences.bases import Sequences

MAX_LOCATIONS = 2**32 - 1
MAX_CONTIGS = 2**29

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses nothing
_LOW_32 = np.uint64(2**32 - 1)
_PART_BITS = 8
_RANK_BITS = 64 - (2 * minimizers.MAX_K - _PART_BITS)
_PRESENCE_BITS_PER_KEY = 12
_COUNTING_BLOCK = 2**20

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class SeedIndex(NamedTuple):
    """A key is a minimizer's hash, scrambled because minimizers are the small hashes.

    Attributes:
        presence: A bit for each value of a key's top bits. It answers most misses from the cache.
        directory: For each value of a key's top bits, its first entry; and then the end.
        entries: Sorted by key: `low 32 bits of the key << 32 | its first location`; then the end.
        locations: `contig << 33 | position of the last base << 1 | is reverse strand`.
    """

    key_bits: int
    presence: Bytes
    directory: UInt32s
    entries: UInt64s
    locations: UInt64s

    @property
    def spectrum(self) -> Int64s:
        """How many distinct minimizers occur 0, 1, 2, ... times."""
        spectrum = np.zeros(1, np.int64)
        for start in range(0, len(self.entries), _COUNTING_BLOCK):
            firsts = self.entries[start : start + _COUNTING_BLOCK + 1] & _LOW_32
            counts = np.bincount(np.diff(firsts).view(np.int64), minlength=len(spectrum))
            counts[: len(spectrum)] += spectrum
            spectrum = counts
        return spectrum


class Seeds(NamedTuple):
    """Minimizers that the index holds: each has `counts` locations from `firsts`."""

    places: Int64s
    firsts: UInt32s
    counts: UInt32s

    @classmethod
    def room_for(cls, seeds: int) -> "Seeds":
        return cls(
            np.empty(seeds, np.int64), np.empty(seeds, np.uint32), np.empty(seeds, np.uint32)
        )


class Sketch(NamedTuple):
    """The minimizers of some contigs, grouped by their keys' top bits: `bounds` parts them."""

    keys: UInt64s
    locations: UInt64s
    bounds: Int64s


def sketch_contigs(contigs: Sequences, first_contig: int, scheme: Scheme) -> Sketch:
    found = Picked.room_for(len(contigs.bases))
    scratch = minimizers.scratch_for(scheme, int(contigs.lengths.max(initial=0)))
    bounds = np.zeros(2**_PART_BITS + 1, np.int64)
    count = _sketch_contigs(contigs, first_contig, scheme, scratch, found, bounds[1:])
    out = Sketch(np.empty(count, np.uint64), np.empty(count, np.uint64), bounds.cumsum())
    _partition(found, 2 * scheme.k, out.bounds.copy(), out)
    return out


def build(
    sketches: Sequence[Sketch],
    k: int,
    mapper: Mapper = map,
    put_aside: Callable[[UInt64s], Any] = lambda array: array,
) -> SeedIndex:
    """Index the sketches of a whole reference. `mapper` may sort the parts on threads.

    Only slices are taken of the sketches and of what `put_aside` returns, so both may be on disk.
    """
    key_bits = 2 * k
    bounds = sum((sketch.bounds for sketch in sketches), np.zeros(2**_PART_BITS + 1, np.int64))
    locations = np.empty(bounds[-1], np.uint64)

    def sort_part(part: int) -> tuple[int, Any, Any]:
        pieces = [(s, slice(s.bounds[part], s.bounds[part + 1])) for s in sketches]
        keys = np.concatenate([s.keys[rows] for s, rows in pieces])
        # A key's top bits are those of its part. Its rank takes their place, because sorting
        # bare integers is ten times as fast as a stable argsort.
        order = keys << _RANK_BITS | np.arange(len(keys), dtype=np.uint64)
        order.sort()
        order = (order & (2**_RANK_BITS - 1)).view(np.int64)
        unsorted = np.concatenate([s.locations[rows] for s, rows in pieces])
        locations[bounds[part] : bounds[part + 1]] = unsorted[order]
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=~keys[:1]))
        entries = keys[firsts] << 32 | (firsts + bounds[part]).view(np.uint64)
        return len(firsts), put_aside(keys[firsts]), put_aside(entries)

    parts = list(mapper(sort_part, range(2**_PART_BITS)))
    entries = np.full(sum(count for count, _, _ in parts) + 1, bounds[-1], np.uint64)
    directory_bits = min(key_bits, max(key_bits - 32, len(entries).bit_length()))
    presence_bits = min(key_bits, (len(entries) * _PRESENCE_BITS_PER_KEY).bit_length())
    index = SeedIndex(
        key_bits,
        np.zeros(2**presence_bits // 8, np.uint8),
        np.zeros(2**directory_bits + 1, np.uint32),
        entries,
        locations,
    )
    end = 0
    for count, keys, part_entries in parts:
        _register(keys[:], index)
        entries[end : end + count], end = part_entries[:], end + count
    np.cumsum(index.directory, out=index.directory)
    for array in index[1:]:  # as a stored index is, so that numba compiles one version for both
        array.setflags(write=False)
    return index


@inlined
def _key(value: Any, key_bits: int) -> Any:
    return (unsigned(value) * _SCRAMBLE) & unsigned((1 << key_bits) - 1)


@inlined
def _shift_for(slots: int, key_bits: int) -> Any:
    """How far to shift a key so that its top bits choose among `slots`, a power of two."""
    while slots > 1:
        slots, key_bits = slots >> 1, key_bits - 1
    return unsigned(key_bits)


@inlined
def _part(key: Any, key_bits: int) -> Any:
    return (key << unsigned(_PART_BITS)) >> unsigned(key_bits)


@kernel
def _sketch_contigs(
    contigs: Sequences, first: int, scheme: Scheme, scratch: Scratch, out: Picked, sizes: Int64s
) -> int:
    """Leave keys in `out.hashes` and locations in `out.places`, and count each part."""
    count, reverse = signed(0), boolean(False)
    for contig in range(len(contigs.starts)):
        text = contigs.bases[contigs.starts[contig] : contigs.ends[contig]]
        end = minimizers.sketch(text, reverse, scheme, scratch, out, count)
        for i in range(count, end):
            out.hashes[i] = _key(out.hashes[i], 2 * scheme.k)
            out.places[i] = (first + contig) << 33 | out.places[i] >> 9 << 1 | out.places[i] & 1
            sizes[_part(out.hashes[i], 2 * scheme.k)] += 1
        count = end
    return count


@kernel
def _partition(found: Picked, key_bits: int, cursors: Int64s, out: Sketch) -> None:
    for i in range(len(out.keys)):
        part = _part(found.hashes[i], key_bits)
        out.keys[cursors[part]], out.locations[cursors[part]] = found.hashes[i], found.places[i]
        cursors[part] += 1


@kernel
def _register(keys: UInt64s, index: SeedIndex) -> None:
    to_bit = _shift_for(8 * len(index.presence), index.key_bits)
    to_bucket = _shift_for(len(index.directory) - 1, index.key_bits)
    for key in keys:
        bit = signed(key >> to_bit)
        index.presence[bit >> 3] |= 1 << (bit & 7)
        index.directory[signed(key >> to_bucket) + 1] += 1


@inner
def look_up(index: SeedIndex, found: Picked, count: int, out: Seeds, start: int) -> int:
    """Append those of `count` minimizers that are in the index to `out`; returns its new end.

    Each level is read in a pass of its own, so that the cache misses of a pass overlap. Overwrites
    `found.hashes`.
    """
    to_bit = _shift_for(8 * len(index.presence), index.key_bits)
    to_bucket = _shift_for(len(index.directory) - 1, index.key_bits)
    keys, places = found.hashes, out.places[start:]
    for i in indices(count):
        keys[i] = _key(keys[i], index.key_bits)
    likely, presence, to_byte = 0, index.presence, to_bit + unsigned(3)
    for first in range(0, count, 64):
        # As bits, because on many machines a load waits for earlier stores to find their places.
        present, block = 0, keys[first : min(first + 64, count)]
        ahead = keys[min(first + 64, count - len(block)) :]
        for i in indices(len(block)):
            prefetch(presence, ahead[i] >> to_byte)
            bit = presence[block[i] >> to_byte] >> (signed(block[i] >> to_bit) & 7) & 1
            present |= bit << signed(i)
        while present:
            at = unsigned(first + trailing_ones(~present))
            key = keys[unsigned(likely)] = keys[at]
            places[unsigned(likely)] = found.places[at]
            prefetch(index.directory, key >> to_bucket)
            likely, present = likely + 1, present & present - 1
    for i in range(likely):
        prefetch(index.entries, index.directory[keys[unsigned(i)] >> to_bucket])
    end = start
    for i in range(likely):
        bucket = signed(keys[i] >> to_bucket)
        for entry in range(index.directory[bucket], index.directory[bucket + 1]):
            if index.entries[entry] >> unsigned(32) == keys[i] & _LOW_32:
                first = index.entries[entry] & _LOW_32
                out.places[end], out.firsts[end] = places[i], first
                out.counts[end] = (index.entries[signed(entry) + 1] & _LOW_32) - first
                end += 1
                break
    return end
