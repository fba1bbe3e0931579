"""Windowed minhash (thesis, Section 8.3): the smallest k-mer hashes stand for their window.

Window `j` of a sequence holds its k-mers from `j * stride` up to the next window's, so windows
overlap by k - 1 bases and no k-mer is in two.
"""

from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Bytes, Int64s, UInt32s
from genstore.kernels.compiling.intrinsics import (
    BLOCK_BYTES,
    BLOCK_WORDS,
    copy_block,
    find_byte,
    sort_words,
)
from genstore.kernels.compiling.jit import indices, inlined, inner, kernel, signed, unsigned
from genstore.kernels.sequences.bases import AMBIGUOUS, Sequences, encode

MAX_K = 16  # a k-mer fills 32 bits
MAX_WINDOW = 128  # a warp's 32 threads load four bases each
MAX_SIZE = 32
NONE = 2**32 - 1  # neither a hash, a feature nor a location
GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio
_SPREAD = 0x9E3779B1  # a prime beside it
_CHUNK = 2048  # k-mers hashed at once, whose arrays stay in the first-level cache


class Sketching(NamedTuple):
    """How windows are cut, and what is taken from each. The defaults are the thesis's.

    Attributes:
        size: How many of the smallest distinct hashes are taken.
        scaled: A short window gives fewer, in proportion to its k-mers and rounded up.
        unique: Of those taken, the ones that occur twice in the window are then dropped.
    """

    k: int = 16
    stride: int = 112
    size: int = 16
    scaled: bool = False
    unique: bool = False

    def first_windows(self, lengths: Int64s) -> Int64s:
        """The number of each sequence's first window, and at the end how many there are."""
        firsts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(np.maximum(lengths - self.k + self.stride, 0) // self.stride, out=firsts[1:])
        return firsts


class Sketches(NamedTuple):
    """Window `w` has `features[bounds[w] : bounds[w + 1]]`, in the order of their hashes."""

    features: UInt32s
    bounds: Int64s
    first_windows: Int64s


class _Scratch(NamedTuple):
    codes: Bytes
    forward4: Bytes
    reverse4: Bytes
    hashes: UInt32s
    band: UInt32s


def sketch(sequences: Sequences, sketching: Sketching) -> Sketches:
    """Costs O(bases), in repeats too."""
    first_windows = sketching.first_windows(sequences.lengths)
    windows = int(first_windows[-1])
    features = np.empty(windows * sketching.size + BLOCK_WORDS + BLOCK_BYTES, np.uint32)
    bounds = np.zeros(windows + 1, np.int64)
    room = _CHUNK + MAX_WINDOW
    scratch = _Scratch(*np.zeros((3, room), np.uint8), *np.zeros((2, room), np.uint32))
    _sketch(sequences, sketching, scratch, features, bounds)
    return Sketches(features[: bounds[-1]], bounds, first_windows)


@inlined
def mix(word: Any) -> Any:
    """MurmurHash3's 32-bit finaliser, a bijection. The casts keep the lanes narrow."""
    word = np.uint32((word ^ word >> np.uint32(16)) * np.uint32(0x85EBCA6B))
    word = np.uint32((word ^ word >> np.uint32(13)) * np.uint32(0xC2B2AE35))
    return np.uint32(word ^ word >> np.uint32(16))


@kernel
def _sketch(
    sequences: Sequences, sketching: Sketching, scratch: _Scratch, features: UInt32s, bounds: Int64s
) -> None:
    k, stride, size, scaled, unique = sketching
    window = filled = hashed_from = hashed_to = 0
    for i in range(len(sequences.starts)):
        end = sequences.ends[i] - k + 1
        for start in range(sequences.starts[i], end, stride):
            kmers = min(stride, end - start)
            if start < hashed_from or start + kmers > hashed_to:
                # The chunk runs on into the next reads, which are too short for vectors alone.
                text = sequences.bases[start : start + _CHUNK + k - 1]
                hashed_from, hashed_to = start, start + _hash_kmers(text, k, scratch)
            wanted = -(-size * kmers // stride) if scaled and kmers < stride else size
            hashes = scratch.hashes[start - hashed_from :][:kmers]
            filled = _take(hashes, wanted, unique, scratch.band, features, filled)
            window += 1
            bounds[unsigned(window)] = filled


@inner
def _hash_kmers(text: Bytes, k: int, scratch: _Scratch) -> int:
    """Hash every canonical k-mer of `text`, and say how many there are."""
    padded, f, r, hashes = scratch.codes, scratch.forward4, scratch.reverse4, scratch.hashes
    kmers, codes = len(text) - k + 1, padded[MAX_K - k :]
    encode(text, codes)
    for i in indices(kmers + 2 * MAX_K):
        four = np.uint8(0)
        for j in range(4):
            four = np.uint8(four << 2 | padded[i + unsigned(j)] & 3)
        f[i] = four
        four = np.uint8(four << 4 | four >> 4)
        r[i] = ~(np.uint8(four << 2) & 0xCC | np.uint8(four >> 2) & 0x33)
    # A k-mer ends one 16-mer and starts another, which gives either strand without a shift.
    r, mask = r[MAX_K - k :], np.uint32((1 << 2 * k) - 1)
    for i in indices(kmers):
        forward = reverse = np.uint32(0)
        for quad in range(4):
            forward = np.uint32(forward << 8 | f[i + unsigned(4 * quad)])
            reverse = np.uint32(reverse | np.uint32(r[i + unsigned(4 * quad)]) << 8 * quad)
        canonical = min(np.uint32(forward & mask), np.uint32(reverse & mask))
        hashes[i] = mix(np.uint32(canonical ^ np.uint32(GOLDEN)))
    at = find_byte(codes, 0, len(text), AMBIGUOUS)
    while at < len(text):
        first = max(at - k + 1, 0)
        while at < len(text) and codes[unsigned(at)] == AMBIGUOUS:
            at += 1
        hashes[first:at] = NONE
        at = find_byte(codes, at, len(text), AMBIGUOUS)
    return kmers


@inner
def _take(
    hashes: UInt32s, wanted: int, unique: bool, band: UInt32s, out: UInt32s, filled: int
) -> int:
    """Append the features of a window that has these hashes.

    Hashes are uniform, so the band of values that holds the few smallest can be guessed, and only
    that band is sorted. Another band follows if it held too few.
    """
    floor, left = 0, len(hashes)
    while wanted and left and floor < NONE:
        expected = min(wanted + 3 + wanted // 8, BLOCK_WORDS - 3)
        width = NONE - floor
        if left > BLOCK_WORDS:
            width = 1 + signed(width * (expected / left))
        while True:
            count = 0
            for i in indices(len(hashes)):
                band[unsigned(count)] = hashes[i]
                count += signed(np.uint32(hashes[i] - floor) < np.uint32(width))
            if count <= BLOCK_WORDS or width == 1:
                break
            width = max(1, width * expected // count)
        floor, left = floor + width, left - count
        count = min(count, BLOCK_WORDS)  # any more are all one value
        for i in indices(BLOCK_WORDS):
            band[unsigned(count) + i] = NONE
        sort_words(band, 0)

        repeats = False
        for i in indices(BLOCK_WORDS):
            repeats |= (band[i] == band[i + unsigned(1)]) & (band[i] != NONE)
        if not repeats:
            for i in indices(BLOCK_WORDS):
                band[i] = _feature(band[i])
            for j in range(0, BLOCK_WORDS, BLOCK_BYTES // 4):
                copy_block(band, j, out, filled + j)
            filled, wanted = filled + min(wanted, count), wanted - min(wanted, count)
            continue
        for j in range(count):
            if wanted and (j == 0 or band[j] != band[j - 1]):
                out[filled] = _feature(band[j])
                filled += not (unique and j + 1 < count and band[j] == band[j + 1])
                wanted -= 1
    return filled


@inlined
def _feature(smallest: Any) -> Any:
    """The smallest hashes crowd near zero. This spreads them, and leaves NONE unused."""
    return np.uint32((smallest + 1) * _SPREAD - 1)
