"""Stable sorts of suffixes by their keys, which are k-mers or ranks.

Suffixes that agree so far form a bucket. `heads[j]` is 1 where a bucket starts.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.arrays import Bytes, UInt32s
from genstore.kernels.compiling.intrinsics import prefetch
from genstore.kernels.compiling.jit import indices, inlined, inner, kernel, signed, unsigned

Keys = NDArray[np.unsignedinteger[Any]]

_MOST_DIGIT_BITS = 12  # four letters of DNA, whose 256 places in the output stay in the L1 cache
_MOST_INSERTED = 24
_STRIDE = 128  # by which long runs of equal numbers are skipped
_AHEAD = 4  # places: a line is asked for shortly before a digit's output reaches it


class SortingRoom(NamedTuple):
    """A sort's scratch space. Only as much is touched as its largest bucket needs."""

    keys: UInt32s
    suffixes: UInt32s
    counts: UInt32s

    @classmethod
    def of(cls, length: int) -> Self:
        counts = np.empty((2, 2**_MOST_DIGIT_BITS), np.uint32)
        return cls(np.empty(length, np.uint32), np.empty(length, np.uint32), counts)


@kernel
def sort_buckets(
    ranks: UInt32s, keys: Keys, suffixes: UInt32s, heads: Bytes, room: SortingRoom
) -> None:
    """Sort each run of one rank."""
    start = 0
    while start < len(ranks):
        end = _end_of_run(ranks, start)
        sort_bucket(keys[start:end], suffixes[start:end], heads[start:end], room)
        start = end


@kernel
def find_heads(keys: Keys, heads: Bytes) -> None:
    """Of sorted keys, but for the first."""
    _mark_changes(keys, heads)


@kernel
def merge(keys: Keys, suffixes: UInt32s, middle: int, to_keys: Keys, to_suffixes: UInt32s) -> None:
    """Merge the sorted runs before and from `middle`. Of equal keys, the first run's go first."""
    left, right = 0, middle
    for to in indices(len(keys)):
        from_right = left == middle or (
            right < len(keys) and keys[unsigned(right)] < keys[unsigned(left)]
        )
        taken = unsigned(right if from_right else left)
        to_keys[to], to_suffixes[to] = keys[taken], suffixes[taken]
        left, right = left + 1 - from_right, right + from_right


@inlined
def _end_of_run(ranks: UInt32s, start: int) -> int:
    end, rank = start + 1, ranks[unsigned(start)]
    for stride in (_STRIDE, 1):
        while end + stride <= len(ranks) and ranks[unsigned(end + stride - 1)] == rank:
            end += stride
    return end


@inlined
def sort_bucket(keys: Keys, suffixes: UInt32s, heads: Bytes, room: SortingRoom) -> None:
    """Sort in linear time, whatever the keys, and mark the buckets into which this one splits."""
    if len(keys) <= _MOST_INSERTED:
        _insertion_sort(keys, suffixes)
    else:
        _sort_many(keys, suffixes, room)
    heads[0] = 1
    _mark_changes(keys, heads)


@inlined
def _mark_changes(keys: Keys, heads: Bytes) -> None:
    for j in indices(len(keys) - 1):
        heads[j + unsigned(1)] = keys[j + unsigned(1)] != keys[j]


@inlined
def _insertion_sort(keys: Keys, suffixes: UInt32s) -> None:
    for i in range(1, len(keys)):
        key, suffix, to = keys[unsigned(i)], suffixes[unsigned(i)], i
        while to > 0 and keys[unsigned(to - 1)] > key:
            keys[unsigned(to)] = keys[unsigned(to - 1)]
            suffixes[unsigned(to)] = suffixes[unsigned(to - 1)]
            to -= 1
        keys[unsigned(to)], suffixes[unsigned(to)] = key, suffix


@inner
def _sort_many(keys: Keys, suffixes: UInt32s, room: SortingRoom) -> None:
    # In a run of one letter or a tandem repeat, most of a bucket shares one key round after round.
    common = keys[len(keys) // 2]
    if common == keys[len(keys) // 4] and common == keys[len(keys) * 3 // 4]:
        start, end = _set_apart(keys, suffixes, common, room)
        _radix_sort(keys[:start], suffixes[:start], room)
        _radix_sort(keys[end:], suffixes[end:], room)
    else:
        _radix_sort(keys, suffixes, room)


@inner
def _set_apart(keys: Keys, suffixes: UInt32s, common: Any, room: SortingRoom) -> tuple[int, int]:
    """Order the keys as below, equal to and above `common`; say where the equal ones lie."""
    equal = others = below = 0
    while equal + _STRIDE <= len(keys) and not _differing(keys[equal : equal + _STRIDE], common):
        equal += _STRIDE
    for i in range(unsigned(equal), unsigned(len(keys))):
        if keys[i] == common:
            suffixes[unsigned(equal)] = suffixes[i]
            equal += 1
        else:
            room.keys[unsigned(others)], room.suffixes[unsigned(others)] = keys[i], suffixes[i]
            others += 1
            below += keys[i] < common
    if below:
        for i in range(equal - 1, -1, -1):
            suffixes[unsigned(below + i)] = suffixes[unsigned(i)]
    for i in indices(equal):
        keys[unsigned(below) + i] = common
    low, high = 0, below + equal
    for i in indices(others):
        is_low = room.keys[i] < common
        to = unsigned(low if is_low else high)
        keys[to], suffixes[to] = room.keys[i], room.suffixes[i]
        low, high = low + is_low, high + 1 - is_low
    return below, below + equal


@inner
def _radix_sort(keys: Keys, suffixes: UInt32s, room: SortingRoom) -> None:
    """From the lowest digit up, over the bits in which the keys differ."""
    if len(keys) <= _MOST_INSERTED:
        _insertion_sort(keys, suffixes)
        return
    bits = _bit_length(_differing(keys, keys[0]))
    if bits == 0:
        return
    passes = -(-bits // min(_bit_length(unsigned(len(keys))), _MOST_DIGIT_BITS))
    width = -(-bits // passes)
    mask = unsigned((1 << width) - 1)
    cursors, counts = room.counts[0, : 1 << width], room.counts[1, : 1 << width]
    for digit in indices(len(counts)):
        counts[digit] = 0
    for i in indices(len(keys)):
        counts[keys[i] & mask] += 1
    to_keys, to_suffixes = room.keys[: len(keys)], room.suffixes[: len(keys)]
    for done in range(passes):
        total = 0
        for digit in indices(len(counts)):
            cursors[digit] = total
            total += counts[digit]
            counts[digit] = 0
        _distribute(
            keys, suffixes, _Digits(done * width, width, cursors, counts), to_keys, to_suffixes
        )
        keys, suffixes, to_keys, to_suffixes = to_keys, to_suffixes, keys, suffixes
    if passes % 2:
        for i in indices(len(keys)):
            to_keys[i], to_suffixes[i] = keys[i], suffixes[i]


class _Digits(NamedTuple):
    """A pass: where each value of its digit goes, and the counts of the digit after it."""

    shift: int
    width: int
    cursors: UInt32s
    next_counts: UInt32s


@inlined
def _distribute(
    keys: Keys, suffixes: UInt32s, digits: _Digits, to_keys: Keys, to_suffixes: UInt32s
) -> None:
    """Four at a time, since a load may have to wait for the address of every store before it."""
    whole = len(keys) - len(keys) % 4
    for i in range(0, whole, 4):
        four, theirs = _four(keys, i), _four(suffixes, i)
        places = (
            _claim(digits, four[0]),
            _claim(digits, four[1]),
            _claim(digits, four[2]),
            _claim(digits, four[3]),
        )
        for j in range(4):
            to_keys[places[j]], to_suffixes[places[j]] = four[j], theirs[j]
            prefetch(to_keys, places[j] + _AHEAD)
            prefetch(to_suffixes, places[j] + _AHEAD)
    for i in range(whole, len(keys)):
        place = _claim(digits, keys[i])
        to_keys[place], to_suffixes[place] = keys[i], suffixes[i]


@inlined
def _four(numbers: Keys, start: int) -> tuple[Any, Any, Any, Any]:
    at = unsigned(start)
    return (
        numbers[at],
        numbers[at + unsigned(1)],
        numbers[at + unsigned(2)],
        numbers[at + unsigned(3)],
    )


@inlined
def _claim(digits: _Digits, key: Any) -> Any:
    rest, mask = unsigned(key) >> unsigned(digits.shift), unsigned(len(digits.cursors) - 1)
    place = digits.cursors[rest & mask]
    digits.cursors[rest & mask] = place + 1
    digits.next_counts[rest >> unsigned(digits.width) & mask] += 1
    return place


@inlined
def _differing(keys: Keys, key: Any) -> Any:
    """The bits in which any of `keys` differs from `key`."""
    bits = unsigned(0)
    for i in indices(len(keys)):
        bits |= keys[i] ^ key
    return bits


@inlined
def _bit_length(number: Any) -> int:
    bits = signed(0)
    while number:
        bits, number = bits + 1, number >> unsigned(1)
    return bits
