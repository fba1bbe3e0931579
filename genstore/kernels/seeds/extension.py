"""Extends a seed into an alignment, by furthest-reaching diagonals with an X-drop.

This is the greedy algorithm of Zhang, Schwartz, Wagner and Miller (2000), on text at two bits a
base. Wave `d` holds, for each diagonal, how far into the read `d` edits reach. A base scores 1, and
an edit costs a few. A side of `d` edits costs O(d^2) comparisons of words.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.arrays import Bytes, UInt64s
from genstore.kernels.compiling.intrinsics import leading_zeros, trailing_ones
from genstore.kernels.compiling.jit import inlined, signed, unsigned
from genstore.kernels.compiling.vectors import word_of

EDIT_COST, NOISY_EDIT_COST = 4, 3  # with which a quarter and a third of the bases may be edits
END_BONUS = 7  # so that an edit or two at a read's end are counted, not clipped
X_DROP = 20
MOST_EDITS = 63  # on each side
PADDING_BASES = 64  # that packed text needs at both ends
SITES = 256  # of the genome, from an alignment's start, whose substitutions are marked

_WORD_BASES, _MIDDLE = 28, MOST_EDITS + 2
_DEAD = -(2**20)

Waves = NDArray[np.int32]


def waves() -> Waves:
    """Scratch space for one side."""
    return np.empty((MOST_EDITS + 1, 2 * _MIDDLE + 1), np.int32)


class Side(NamedTuple):
    """What lies one way from a seed. A `step` of -1 goes left, from the bases before these."""

    read: Bytes
    genome: Bytes
    read_at: int
    genome_at: int
    read_left: int
    genome_left: int
    step: int


class Reach(NamedTuple):
    """The best end of a side: `bases` of the read, and `bases + diagonal` of the genome."""

    score: int
    edits: int
    bases: int
    diagonal: int


@inlined
def _word(packed: Bytes, position: int) -> Any:
    return word_of(packed, position >> 2) >> unsigned(2 * (position & 3))


@inlined
def _slide(side: Side, i: int, diagonal: int) -> int:
    """From base `i` of the read, on to the next difference or to either end."""
    end = min(side.read_left, side.genome_left - diagonal)
    while True:
        if side.step > 0:
            ours, theirs = side.read_at + i, side.genome_at + i + diagonal
            unlike = _word(side.read, ours) ^ _word(side.genome, theirs)
            same = trailing_ones(signed(~unlike)) >> 1
        else:
            ours, theirs = side.read_at - i, side.genome_at - i - diagonal
            unlike = _word(side.read, ours - _WORD_BASES) ^ _word(side.genome, theirs - _WORD_BASES)
            same = leading_zeros(unlike << unsigned(64 - 2 * _WORD_BASES)) >> 1
        i += min(same, _WORD_BASES)
        if same < _WORD_BASES or i >= end:
            return min(i, end)


@inlined
def extend(side: Side, cost: int, waves: Waves) -> Reach:
    i = _slide(side, 0, 0)
    best = Reach(i + END_BONUS * (i == side.read_left), 0, i, 0)
    for at in range(_MIDDLE - 2, _MIDDLE + 3):
        waves[0, at] = _DEAD
    waves[0, _MIDDLE], low, high = i, 0, 0
    for edits in range(1, MOST_EDITS + 1):
        if low > high or side.read_left + END_BONUS - cost * edits <= best.score:
            break
        before, wave = waves[edits - 1], waves[edits]
        first, last, low, high = low - 1, high + 1, _MIDDLE, -_MIDDLE
        for diagonal in range(first, last + 1):
            at = diagonal + _MIDDLE
            i = max(
                before[unsigned(at)] + 1, before[unsigned(at + 1)] + 1, before[unsigned(at - 1)]
            )
            wave[unsigned(at)] = _DEAD
            if 0 <= i <= min(side.read_left, side.genome_left - diagonal):
                i = _slide(side, i, diagonal)
                score = i - cost * edits + END_BONUS * (i == side.read_left)
                if score >= best.score - X_DROP:
                    wave[unsigned(at)], low, high = i, min(low, diagonal), diagonal
                if score + (diagonal == 0) * (edits == best.edits) > best.score:
                    best = Reach(score, edits, i, diagonal)
        for margin in range(1, 3):
            wave[_MIDDLE + first - margin] = wave[_MIDDLE + last + margin] = _DEAD
    return best


@inlined
def trace(side: Side, waves: Waves, reach: Reach, origin: int, sites: UInt64s) -> tuple[int, int]:
    """Count a side's substitutions and transitions, and mark them in `sites` from `origin`."""
    at, substitutions, transitions = _MIDDLE + reach.diagonal, signed(0), signed(0)
    for edits in range(reach.edits, 0, -1):
        before = waves[edits - 1]
        if before[at] >= before[at + 1] and before[at] + 1 >= before[at - 1]:
            i, back = signed(before[at]), signed(side.step < 0)
            ours = side.read_at + side.step * i - back
            theirs = side.genome_at + side.step * (i + at - _MIDDLE) - back
            substitutions += 1
            transitions += (_word(side.read, ours) ^ _word(side.genome, theirs)) & unsigned(3) == 2
            site = theirs - origin
            if site < SITES:
                sites[site >> 6] |= unsigned(1) << unsigned(site & 63)
        else:
            at += 1 if before[at + 1] + 1 >= before[at - 1] else -1
    return substitutions, transitions
