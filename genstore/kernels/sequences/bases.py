"""The one encoding of bases: A, C, G, T are 0 to 3, in either case and with U as T."""

from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Bytes, Int64s, UInt32s
from genstore.kernels.compiling.jit import indices, inlined, inner, kernel, unsigned

AMBIGUOUS = 4


class Sequences(NamedTuple):
    """Sequence `i` is the text `bases[starts[i] : ends[i]]`."""

    bases: Bytes
    starts: Int64s
    ends: Int64s

    @property
    def lengths(self) -> Int64s:
        return self.ends - self.starts


@inlined
def code_of(letter: Any) -> Any:
    """By arithmetic rather than a table, so that loops over it vectorise."""
    lower = np.uint8(letter | 0x20)
    known = (lower == 97) | (lower == 99) | (lower == 103) | (lower == 116) | (lower == 117)
    return np.uint8(((letter >> 1) ^ (letter >> 2)) & 3) if known else np.uint8(AMBIGUOUS)


@inner
def encode(text: Bytes, codes: Bytes) -> None:
    for i in indices(len(text)):
        codes[i] = code_of(text[i])


@inner
def encode_reverse_complement(text: Bytes, codes: Bytes) -> None:
    for i in range(len(text)):
        code = code_of(text[unsigned(len(text) - 1 - i)])
        codes[unsigned(i)] = code if code == AMBIGUOUS else 3 - code


def pack(text: Bytes) -> Bytes:
    """Four bases a byte, the first in the lowest bits. An ambiguous base is packed as A."""
    packed = np.zeros((len(text) + 3) // 4, np.uint8)
    _pack(text, packed)
    return packed


def unpack(packed: Bytes) -> Bytes:
    """The letters of packed bases, four for each byte."""
    fours = np.empty(len(packed), "<u4")
    _unpack(packed, fours)
    return fours.view(np.uint8)


@kernel
def _unpack(packed: Bytes, fours: UInt32s) -> None:
    letters = np.uint32(0x54474341)  # A, C, G and T, from the lowest byte
    for i in indices(len(packed)):
        four = np.uint32(0)
        for j in range(4):
            four = np.uint32(
                four | (letters >> np.uint32(8 * (packed[i] >> 2 * j & 3)) & 255) << 8 * j
            )
        fours[i] = four


@kernel
def _pack(text: Bytes, packed: Bytes) -> None:
    for i in range(len(text) // 4):
        four = 0
        for j in range(4):
            four |= (code_of(text[unsigned(4 * i + j)]) & 3) << 2 * j
        packed[unsigned(i)] = four
    for i in range(len(text) & ~3, len(text)):
        packed[-1] |= (code_of(text[i]) & 3) << 2 * (i & 3)


@inlined
def base_at(packed: Bytes, position: Any) -> Any:
    return unsigned((packed[unsigned(position >> 2)] >> 2 * (position & 3)) & 3)
