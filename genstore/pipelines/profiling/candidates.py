"""Which genomes are worth aligning reads to, from the k-mers that the drive found.

Genomes are taken greedily, by the k-mers that no species taken earlier holds. Each species is
taken once, by its closest genome. This only has to be generous: the alignments decide.
"""

import enum
import heapq
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from genstore.kernels.arrays import UInt64s
from genstore.pipelines.profiling.search import Tally
from genstore.stages.profiling.database import REGION_BITS, ProfileDatabase

_LEAST_REGIONS = 5
_KMERS_PER_REGION = 16  # a genome with fewer than this is a candidate even with no hit
# Hits that are many must lie in many regions: an eighth as many as their reads, up to this.
_ENOUGH_REGIONS, _READS_PER_REGION = 64, 8


class Presence(enum.Enum):
    FOUND = "found"
    RELATIVE = "an unknown relative"
    OTHER_STRAIN = "another genome stands for its species"
    FEW_HITS = "too few hits"
    EXPLAINED = "explained by another species"
    PARTIAL = "only a part is covered"
    DISTANT = "not shown to be close enough"


@dataclass(frozen=True)
class PresenceRule:
    """`min_containment`, if given, alone decides: that is the published rule."""

    kept_counts: range
    identity: float
    min_containment: float | None


def by_containment(database: ProfileDatabase, tally: Tally, least: float) -> dict[int, Presence]:
    """A verdict on each genome with a hit."""
    shares, species = tally.hits[0] / np.maximum(database.sketch_sizes[0], 1), set()
    verdicts = {}
    for genome in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)].tolist():
        if (own := database.catalogue.genome_species[genome]) in species:
            verdicts[genome] = Presence.OTHER_STRAIN
        elif shares[genome] >= least:
            verdicts[genome] = Presence.FOUND
            species.add(own)
        else:
            verdicts[genome] = Presence.FEW_HITS
    return verdicts


def by_cover(database: ProfileDatabase, tally: Tally, evidence: UInt64s) -> dict[int, Presence]:
    """Likewise, where FOUND is only a candidate. `evidence` is from `KmerSearch`."""
    sizes, species = database.sketch_sizes[0], database.catalogue.genome_species.tolist()
    shares = np.maximum(sizes, 1) / np.maximum(database.catalogue.genome_lengths, 1)
    genomes = np.flatnonzero((tally.hits[0] > 0) | (sizes < _KMERS_PER_REGION))
    firsts, ends = (
        evidence.searchsorted(g.astype(np.uint64) << 32 + REGION_BITS)
        for g in (genomes, genomes + 1)
    )
    rows = dict(zip(genomes.tolist(), map(slice, firsts, ends), strict=True))
    numbers, regions = evidence.astype(np.uint32), (evidence >> 32).astype(np.uint8)
    is_free, strains = np.ones(numbers.max(initial=0) + 1, np.bool_), defaultdict(list)
    for genome in rows:
        strains[species[genome]].append(genome)

    def standing(genome: int) -> tuple[float, int]:
        """Sketches of the published layout differ in density."""
        density = shares[genome] if database.spacing == 1 else 1
        return -np.count_nonzero(is_free.take(numbers[rows[genome]])) / density, genome

    def verdict(genome: int) -> Presence:
        own = regions[rows[genome]]
        free = own[is_free.take(numbers[rows[genome]])]
        least, spread = (
            min(_LEAST_REGIONS, sizes[genome] // _KMERS_PER_REGION),
            len(np.unique(free)),
        )
        if spread < least:
            return Presence.FEW_HITS if len(free) == len(own) else Presence.EXPLAINED
        reads = len(free) / max(1.0, tally.read_bases * shares[genome])
        is_spread = spread >= min(_ENOUGH_REGIONS, reads / _READS_PER_REGION)
        return Presence.FOUND if is_spread else Presence.PARTIAL

    verdicts: dict[int, Presence] = {}
    heapq.heapify(waiting := list(map(standing, rows)))
    while waiting:
        if (genome := heapq.heappop(waiting)[1]) in verdicts:
            continue
        if waiting and (now := standing(genome)) > waiting[0]:
            heapq.heappush(waiting, now)
        elif verdicts.setdefault(genome, verdict(genome)) is Presence.FOUND:
            for strain in strains[species[genome]]:
                is_free[numbers[rows[strain]]] = False
                verdicts[strain] = Presence.FOUND if strain == genome else Presence.OTHER_STRAIN
    return verdicts
