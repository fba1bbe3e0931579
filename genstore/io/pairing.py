"""Tells from their names whether reads are mates: within one file, or in two that are pooled."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genstore.io.fastx import FastxReader
from genstore.io.paths import PathLike, is_file
from genstore.kernels.arrays import Flags
from genstore.kernels.formats import names
from genstore.kernels.formats.fastx import Records

# Enough reads to show a file's habit.
WINDOW = 256

# Longer reads with names like mates' are the strands or pieces of one molecule.
_LONGEST_MATE = 1000
_FIELD = rf"[^{re.escape(names.SEPARATORS)}]*"
_FIRST_FIELD, _LAST_FIELD = re.compile(_FIELD), re.compile(rf"{_FIELD}$")
# SRA names a spot SRR1.7, and the spot's reads SRR1.7.1 and SRR1.7.2.
_SPOT = re.compile(r"[DES]RR\d+\.\d+")
# Marks that only mates have. Contigs, genes and isoforms are also numbered with _1 or .1.
_TELLING = re.compile(rf".*/\d|.*R\d|{_SPOT.pattern}\.\d")
_MOSTLY = 0.75
_FIRST_IN_FILE_NAME = re.compile(r"(?<=[._Rr])1(?=([._][^/]*)?$)")


class Pairing(NamedTuple):
    """The first read that has a mate beside it, and the first that has none; or None."""

    first_paired: int | None
    first_single: int | None


def pairing(records: Records) -> Pairing:
    """Look at the first `WINDOW` reads. Names that only happen to look like mates' are single."""
    count = min(len(records.starts), WINDOW)
    records = records.select(slice(WINDOW + 2))  # two more show whether the last ones have mates
    candidates = np.flatnonzero(fits_next(records)[:count]).tolist()
    marked = {i: mark for i in candidates if (mark := _marked_name(records, i)) is not None}
    alone = sorted(set(range(count)) - {i + mate for i in marked for mate in (0, 1)})
    same = sum(not name for name in marked.values())
    if records.sequences.lengths.max(initial=0) <= _LONGEST_MATE and (
        any(map(_TELLING.fullmatch, marked.values()))
        or same >= (2 if alone else 1)
        or 2 * len(marked) >= max(4, _MOSTLY * count)
    ):
        return Pairing(min(marked), alone[0] if alone else None)
    return Pairing(None, 0 if count else None)


def first_pair(records: Records) -> int | None:
    """The first read that `pairing` takes for a mate, in any window of these."""
    if not (fits := fits_next(records)).any():
        return None
    linked, looked = np.pad(fits, 1), 0
    for i in np.flatnonzero(linked[1:-1] & ~linked[:-2] & ~linked[2:]).tolist():
        if i >= looked:
            start = max(0, min(i, len(records.starts) - WINDOW))
            looked = start + WINDOW
            if (
                found := pairing(records.select(slice(start, looked + 2))).first_paired
            ) is not None:
                return start + found
    return None


def pooled_mates(paths: Sequence[PathLike]) -> tuple[str, str] | None:
    """Two files such as x_R1.fq and x_R2.fq, whose first reads are named as mates too."""
    files = dict.fromkeys(os.fspath(path) for path in paths if is_file(path))
    for one in files:
        for mark in _FIRST_IN_FILE_NAME.finditer(one):
            two = f"{one[: mark.start()]}2{one[mark.end() :]}"
            if two in files and _start_with_mates(one, two):
                return one, two
    return None


def _start_with_mates(one: str, two: str) -> bool:
    """Contigs in FASTA are numbered alike in any two files, and two reads `x/1` are no pair."""
    with FastxReader(one) as first, FastxReader(two) as second:
        if not (first.is_fastq and second.is_fastq):
            return False
        ones, twos = first.peek(WINDOW), second.peek(WINDOW)
    if not (len(fits := names.are_mates(ones, twos)) and fits.all()):
        return False
    return ones.name(0) != twos.name(0) or not _TELLING.fullmatch(ones.name(0))


def fits_next(records: Records) -> Flags:
    """Whether each read's name fits that of the next."""
    return names.are_mates(records, records.select(slice(1, None)))


def _marked_name(records: Records, i: int) -> str | None:
    """Read `i`'s name up to its mark, or "" if the next has the same. None for a series."""
    one, two = records.name(i), records.name(i + 1)
    around = [records.name(j) for j in (i - 1, i + 2) if 0 <= j < len(records.starts)]
    if one == two:
        return "" if one and one not in around else None
    shared = next((n for n, letter in enumerate(one) if letter != two[n : n + 1]), len(one))
    stem = _LAST_FIELD.sub("", one[:shared], 1)
    marked = stem + _FIRST_FIELD.findall(one, len(stem))[0]
    in_series = _SPOT.fullmatch(marked) or any(name.startswith(stem) for name in around)
    return None if in_series else marked
