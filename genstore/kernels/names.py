"""Reads' names, and the endings by which two names are those of mates."""

import numpy as np

from genstore.kernels.fastx import Records
from genstore.kernels.jit import Bytes, Flags, inlined, inner, kernel, signed

# A mate's name may end in one of these separators and then a mark, in either letter case.
SEPARATORS = "/._:|#-"
# The marks of a first mate and of its second. Illumina's third read is the second mate where the
# second holds a barcode.
MARKS = [
    ("1", "2"),
    ("1", "3"),
    ("r1", "r2"),
    ("r1", "r3"),
    ("f", "r"),
    ("fwd", "rev"),
    ("forward", "reverse"),
    ("left", "right"),
]

_SPACE, _TAB, _SLASH, _ZERO, _NINE, _A, _Z = b" \t/09AZ"
_LONGEST_MARK = 7  # so that one fits in a number
_IS_SEPARATOR = np.isin(np.arange(256), list(SEPARATORS.encode()))
_PACKED_MARKS = np.array([[int.from_bytes(mark.encode()) for mark in pair] for pair in MARKS])


@inner
def name_span(records: Records, i: int) -> slice:
    """Where the first word of a record's header lies in `records.text`."""
    text, start = records.text, records.starts[i] + 1
    while start < records.ends[i] and (text[start] == _SPACE or text[start] == _TAB):
        start += 1
    end = start
    while end < records.ends[i] and text[end] > _SPACE:
        end += 1
    return slice(start, end)


@inlined
def is_numbered(name: Bytes) -> bool:
    """Whether it ends in a slash and a digit, which mappers take off."""
    return len(name) > 2 and name[-2] == _SLASH and _ZERO <= name[-1] <= _NINE


@inner
def _common_prefix(one: Bytes, two: Bytes) -> int:
    shared = 0
    while shared < min(len(one), len(two)) and one[shared] == two[shared]:
        shared += 1
    return shared


@inner
def template_length(one: Bytes, two: Bytes) -> int:
    """How much of two mates' names is the pair's name: all but the separator and the mark."""
    shared = _common_prefix(one, two)
    if shared == len(one) == len(two):
        return shared - 2 * is_numbered(one)
    while shared and not _IS_SEPARATOR[one[shared - 1]]:
        shared -= 1
    return max(shared - 1, 0)


@inner
def _packed(mark: Bytes) -> int:
    number = 0
    for letter in mark[: _LONGEST_MARK + 1]:
        number = number << 8 | signed(letter) | 0x20 * (_A <= letter <= _Z)
    return number


@inner
def _are_mates(one: Bytes, two: Bytes) -> bool:
    if _common_prefix(one, two) == len(one) == len(two):
        return True
    stem = template_length(one, two)
    a, b = _packed(one[stem + 1 :]), _packed(two[stem + 1 :])
    for first, second in _PACKED_MARKS:
        if (a == first and b == second) or (a == second and b == first):
            return stem > 0
    return False


def are_mates(first: Records, second: Records) -> Flags:
    """For each row of both, whether the names are equal or differ only as `MARKS` allows."""
    found = np.empty(min(len(first.starts), len(second.starts)), np.bool_)
    _mark_mates(first, second, found)
    return found


@kernel
def _mark_mates(first: Records, second: Records, found: Flags) -> None:
    for i in range(len(found)):
        found[i] = _are_mates(first.text[name_span(first, i)], second.text[name_span(second, i)])
