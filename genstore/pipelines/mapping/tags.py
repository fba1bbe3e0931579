"""The tags AS and MD of mappy's hits. mappy gives no score, and the wrong MD for some mates."""

import re
from typing import Any, NamedTuple

Hit = Any  # a mappy.Alignment

_MATCH, _INSERTION = 0, 1
_MATCHES_AT_AN_END = re.compile(r"^\d(?=[A-Z])|(?<=\d[A-Z])\d$")


class Scoring(NamedTuple):
    """A gap costs the lesser of two affine costs, each given as opening and extension."""

    match: int = 2
    mismatch: int = 4
    gap: tuple[int, int] = (4, 2)
    long_gap: tuple[int, int] = (24, 1)
    reaches_ends: bool = False


SCORINGS = {
    "map-ont": Scoring(),
    "map-pb": Scoring(),
    "map-hifi": Scoring(1, 4, (6, 2), (26, 1)),
    "sr": Scoring(2, 8, (12, 2), reaches_ends=True),
}


def score(hit: Hit, md: str, scoring: Scoring) -> int:
    """minimap2's AS. An ambiguous base costs 1."""
    match, mismatch, (opening, extension), (long_opening, long_extension), reaches_ends = scoring
    total: int = match * hit.mlen
    if not hit.NM:
        return total
    differing = hit.blen - hit.mlen
    ambiguous = hit.NM - differing
    gaps = [length for length, operation in hit.cigar if operation != _MATCH]
    total -= ambiguous + mismatch * (differing - sum(gaps))
    total -= len(gaps) * opening + extension * sum(gaps)
    even = (long_opening - opening) // (extension - long_extension)  # where both cost the same
    if max(gaps, default=0) > even:
        total += (extension - long_extension) * sum(n - even for n in gaps if n > even)
    if reaches_ends and not ambiguous:
        # An alignment is carried past a mismatch to the read's end, but scored as if clipped.
        total += sum(max(0, mismatch - match * int(n)) for n in _MATCHES_AT_AN_END.findall(md))
    return int(total)


def completed(md: str) -> str:
    """minimap2 leaves out a final 0, which the specification demands."""
    return md + "0" * md[-1].isalpha()


def mismatches(cigar: list[list[int]], query: str, target: str) -> str:
    """MD, for the aligned part of a read and the reference under it."""
    fields, matches, i, j = [], 0, 0, 0
    for length, operation in cigar:
        if operation == _MATCH:
            for base, other in zip(query[i : i + length], target[j : j + length], strict=True):
                if base == other or (other == "N" and base not in "ACGT"):
                    matches += 1
                else:
                    fields.append(f"{matches}{other}")
                    matches = 0
        elif operation != _INSERTION:
            fields.append(f"{matches}^{target[j : j + length]}")
            matches = 0
        i += length * (operation in (_MATCH, _INSERTION))
        j += length * (operation != _INSERTION)
    return "".join(fields) + str(matches)
