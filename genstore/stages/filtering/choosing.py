"""Chooses the non-matching filter's minimap2 presets from the reads' lengths, if none is given.

A long-read preset loses many short reads, whose few seeds cannot reach its chaining score, and `sr`
loses noisy long ones. For lengths between `_NEEDS_SR` and `_TOO_LONG_FOR_SR` either will do. The
choice is made from the first reads, and later reads are refused only if they clearly do not suit
it.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from genstore.kernels.arrays import Int64s
from genstore.stages.filtering.presets import PRESETS, Preset
from genstore.stages.short_reads import LONGEST_SHORT_READ

SHORT, LONG = PRESETS["sr"], PRESETS["map-ont"]

_NEEDS_SR, _TOO_LONG_FOR_SR = 200, 1000
_SHORT_TAIL = 0.1  # up to this share of a long-read run is short by nature
_ENOUGH_READS = 100  # to tell another kind of reads from the end of that tail


def for_reads(first_lengths: Iterable[Int64s]) -> list[Preset]:
    """`sr` for short reads, `map-ont` for long ones, and both for a sample of both."""
    files = [lengths for lengths in first_lengths if len(lengths)]
    short = any(map(_are_short, files))
    long = any(lengths.max() > LONGEST_SHORT_READ for lengths in files)
    return [SHORT] * short + [LONG] * (long or not short)


def misfit(presets: Sequence[Preset], lengths: Int64s, first: bool) -> str | None:
    """What makes these reads unfit for all of `presets`, or None. `first` says they open a file."""
    if not len(lengths):
        return None
    if all(preset.short_reads for preset in presets):
        longest = int(lengths.max())
        return f"long reads, of up to {longest:,} bases" if longest > _TOO_LONG_FOR_SR else None
    if any(preset.short_reads for preset in presets):
        return None
    later = len(lengths) >= _ENOUGH_READS and np.median(lengths) <= _NEEDS_SR
    return "short reads" if (_are_short(lengths) if first else later) else None


def _are_short(lengths: Int64s) -> bool:
    mappable = lengths[lengths >= SHORT.min_score]
    return bool(lengths.max() <= LONGEST_SHORT_READ or np.mean(mappable <= _NEEDS_SR) > _SHORT_TAIL)
