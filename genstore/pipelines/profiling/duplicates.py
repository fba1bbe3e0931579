"""How many of a sample's reads are PCR or optical copies of others.

Copies start at the same base. So do other reads by chance, but those start at each base nearby as
often, and the count of the first k-mer tells how many did. Only k-mers that the database has are
used: the others are mostly errors, which a copy need not share.
"""

import math

import numpy as np

from genstore.kernels.arrays import Int64s
from genstore.kernels.streaming.counting import Counted
from genstore.kernels.streaming.intersection import locate
from genstore.kernels.streaming.kmers import BIN_SHIFT, KMER, Kmers
from genstore.kernels.streaming.read_starts import HASH_BITS, START

_MOST_STARTS = 2**15  # enough for the share within about 0.5%
_MOST_COPIES = 16  # more reads than this start at a primer or an adapter
_MOST_OTHERS = 50  # a deeper place says little, for chance starts many reads there
_SIGMAS = 3


class Starts:
    """A bounded sample of first k-mers: those of the least hashes, in whatever order they come."""

    def __init__(self) -> None:
        self.limit = 2**HASH_BITS
        self._kept = np.zeros(0, START)

    def add(self, starts: Kmers) -> None:
        kept = np.concatenate([self._kept, starts[starts["hash"] < self.limit]])
        while len(kept) > _MOST_STARTS:
            self.limit //= 2
            kept = kept[kept["hash"] < self.limit]
        self._kept = kept

    def counted(self) -> Counted:
        order = np.lexsort((self._kept["low"], self._kept["high"]))
        kmers = np.empty(len(order), KMER)
        kmers["high"], kmers["low"] = self._kept["high"][order], self._kept["low"][order]
        firsts = np.flatnonzero(np.append(len(kmers) > 0, kmers[1:] != kmers[:-1]))
        return Counted(kmers[firsts], np.diff(firsts, append=len(kmers)))


def no_places() -> Int64s:
    """Places, by the reads that start at each and by the other reads that have its k-mer."""
    return np.zeros((_MOST_COPIES + 1, _MOST_OTHERS + 1), np.int64)


def places(starts: Counted, bins: range, sample: Counted, stored: Kmers) -> Int64s:
    """The table of `no_places` for some bins, of which `sample` and `stored` hold the k-mers."""
    of_bins = starts.kmers["high"] >> BIN_SHIFT
    part = slice(*np.searchsorted(of_bins, np.array([bins.start, bins.stop], np.uint64)))
    known = locate(starts.kmers[part], stored) >= 0
    copies = starts.counts[part][known]
    others = sample.counts[locate(starts.kmers[part][known], sample.kmers)] - copies
    table, fits = no_places(), (copies <= _MOST_COPIES) & (others <= _MOST_OTHERS)
    np.add.at(table, (copies[fits], others[fits]), 1)
    return table


def duplicate_share(table: Int64s, fragments: int, kmers: int) -> float:
    """The share of a k-mer's sightings that are copies, or 0 if chance could have given them.

    Sightings of a molecule are taken to be geometric. Then at a share p, a read has 2p / (1 - p)
    copies beside it on average. Thin places weigh most, for chance has the least part in them.
    """
    copies, others = np.arange(len(table))[:, None], np.arange(_MOST_OTHERS + 1)
    reads, weights = table * copies, (others < _MOST_OTHERS) / (1 + others)
    together = float((reads * (copies - 1) * weights).sum())
    # Had one of the others started there, the place would weigh as if it had one other less.
    chance = fragments / max(1, 2 * kmers - fragments)
    by_chance = (reads * others)[:, 1:] * chance * weights[:-1]
    excess = together - float(by_chance.sum())
    # The 1 keeps a single coincidence from passing for a rate.
    noise = math.sqrt(2 * float((by_chance * weights[:-1]).sum()) + 1)
    return (
        excess / (excess + 2 * float((reads * weights).sum())) if excess > _SIGMAS * noise else 0.0
    )
