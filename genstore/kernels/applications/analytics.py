"""The inner loops of INSIDER's applications: search, distances, overlaps and run-length codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.arrays import Bytes, Flags, Int64s, UInt64s
from genstore.kernels.compiling.jit import indices, inlined, kernel, signed

MAX_TOKENS = 64  # of a pattern or a query: each has a bit in one word
MAX_FEATURE = 2**23  # which keeps a sum of 2^15 squared differences within 63 bits
_END_OF_ROW, _END_OF_IMAGE, _JUMP = range(3)


def _bits_of(tokens: bytes) -> UInt64s:
    """For each byte value, the places where `tokens` has it."""
    bits = np.zeros(256, np.uint64)
    for place, token in enumerate(tokens):
        bits[token] |= np.uint64(1 << place)
    return bits


def containing(text: Bytes, starts: Int64s, ends: Int64s, pattern: bytes) -> Flags:
    """Which spans hold `pattern`, of at most `MAX_TOKENS` bytes. Shift-or: one step a byte."""
    found = np.ones(len(starts), np.bool_)
    if pattern:
        _search(text, starts, ends, ~_bits_of(pattern), np.uint64(1 << len(pattern) - 1), found)
    return found


@kernel
def _search(
    text: Bytes, starts: Int64s, ends: Int64s, differs: UInt64s, whole: Any, found: Flags
) -> None:
    for i in range(len(starts)):
        line = text[starts[i] : ends[i]]
        failed = always = ~np.uint64(0)  # bit j: the last j + 1 bytes are not the pattern's first
        for j in indices(len(line)):
            failed = failed + failed | differs[line[j]]
            always &= failed
        found[i] = not always & whole


def squared_distances(rows: NDArray[Any], queries: NDArray[Any]) -> Int64s:
    """`[n, d]` and `[q, d]` integers under `MAX_FEATURE` in size give `[n, q]`, in n q d steps."""
    out = np.empty((len(rows), len(queries)), np.int64)
    _distances(np.ascontiguousarray(rows), np.ascontiguousarray(queries), out)
    return out


@kernel
def _distances(rows: NDArray[Any], queries: NDArray[Any], out: Int64s) -> None:
    for i in indices(len(rows)):
        for q in indices(len(queries)):
            total: Any = 0
            for j in indices(rows.shape[1]):
                difference = np.int32(np.int32(rows[i, j]) - np.int32(queries[q, j]))
                total += difference * difference
            out[i, q] = total


def overlaps(keys: Bytes, query: bytes) -> Int64s:
    """How many different bytes each row of `keys` shares with `query`. One step a byte."""
    out = np.empty(len(keys), np.int64)
    _overlaps(np.ascontiguousarray(keys), _bits_of(bytes(set(query))), out)
    return out


@kernel
def _overlaps(keys: Bytes, bits: UInt64s, out: Int64s) -> None:
    for i in indices(len(keys)):
        seen, count = np.uint64(0), 0
        for j in indices(keys.shape[1]):
            seen |= bits[keys[i, j]]
        while seen:
            seen, count = seen & seen - np.uint64(1), count + 1
        out[i] = count


def decode_rle8(codes: Bytes, place: Int64s, row_bytes: int, rows: int) -> tuple[Bytes, int]:
    """The pixels of the whole codes among `codes`, and how many bytes those codes take.

    `place` holds the column and row that come next, and is moved on; the image has ended when the
    row is `rows`. Pixels that the codes skip are 0, and those past a row's end are dropped. Costs
    two passes over the codes and one over the pixels.
    """
    first, ahead = place[1] * row_bytes + place[0], place.copy()
    _decode(codes, ahead, row_bytes, rows, codes[:0])
    pixels = np.zeros(ahead[1] * row_bytes + ahead[0] - first, np.uint8)
    return pixels, _decode(codes, place, row_bytes, rows, pixels)


@inlined
def _code_bytes(count: int, value: int) -> int:
    """A run takes two bytes, a jump four, and literal pixels are padded to an even number."""
    if count or value < _JUMP:
        return 2
    return 4 if value == _JUMP else 2 + value + value % 2


@kernel
def _decode(codes: Bytes, place: Int64s, row_bytes: int, rows: int, pixels: Bytes) -> int:
    """With no room for `pixels`, it only moves `place`."""
    x, y, at = place[0], place[1], 0
    first = y * row_bytes + x
    while y < rows and at + 2 <= len(codes):
        count, value = signed(codes[at]), signed(codes[at + 1])
        end = at + _code_bytes(count, value)
        if end > len(codes):
            break
        if count or value > _JUMP:
            length = min(count if count else value, row_bytes - x)
            run = pixels[y * row_bytes + x - first :][:length]
            for j in range(len(run)):
                run[j] = value if count else codes[at + 2 + j]
            x += length
        elif value == _JUMP:
            x, y = min(x + codes[at + 2], row_bytes), y + codes[at + 3]
        else:
            x, y = 0, y + 1 if value == _END_OF_ROW else rows
        at = end
    place[0], place[1] = x if y < rows else 0, min(y, rows)
    return at
