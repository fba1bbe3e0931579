"""Tells from their names whether the reads of one file are interleaved pairs."""

import re
from typing import NamedTuple

import numpy as np

from genstore.kernels import names
from genstore.kernels.fastx import Records

# Enough reads to show a file's habit.
WINDOW = 256

_LAST_FIELD = re.compile(rf"[{re.escape(names.SEPARATORS)}][A-Za-z0-9]+$")
# SRA names a spot SRR1.7, and the spot's reads SRR1.7.1 and SRR1.7.2.
_SPOT = re.compile(r"[DES]RR\d+\.\d+")
# Endings that only mates have. Contigs, genes and isoforms are also numbered with _1 or .1.
_TELLING = re.compile(rf"(.*/\d|.*R\d|{_SPOT.pattern}\.\d)")
_MOSTLY = 0.75


class Pairing(NamedTuple):
    """The first read that has a mate beside it, and the first that has none; or None."""

    first_paired: int | None
    first_single: int | None


def pairing(records: Records) -> Pairing:
    """Look at the first `WINDOW` reads. Names that only happen to look like mates' are single."""
    count = min(len(records.starts), WINDOW)
    # Two more show whether the last ones have mates.
    seen = min(len(records.starts), WINDOW + 2)
    linked = names.are_mates(records.select(slice(seen)), records.select(slice(1, seen)))
    firsts = [i for i in np.flatnonzero(linked[:count]).tolist() if _is_pair(records, i, seen)]
    pairs = [(records.name(i), records.name(i + 1)) for i in firsts]
    alone = sorted(set(range(count)) - {i + mate for i in firsts for mate in (0, 1)})
    same = sum(one == two for one, two in pairs)
    if (
        any(one != two and _TELLING.fullmatch(one) for one, two in pairs)
        or same >= (2 if alone else 1)
        or 2 * len(pairs) >= max(4, _MOSTLY * count)
    ):
        return Pairing(firsts[0], alone[0] if alone else None)
    return Pairing(None, 0 if count else None)


def _is_pair(records: Records, i: int, seen: int) -> bool:
    """Whether reads `i` and `i + 1`, whose names fit, are a pair and not two of a series."""
    one, two = records.name(i), records.name(i + 1)
    around = [records.name(j) for j in (i - 1, i + 2) if 0 <= j < seen]
    if one == two:
        return bool(one) and one not in around
    stem = _LAST_FIELD.sub("", one)
    return not _SPOT.fullmatch(one) and all(_LAST_FIELD.sub("", n) != stem for n in around)
