"""Which species are present, from the counts of their genomes' sketched k-mers.

The model: a sample's strain has each k-mer of a genome with one chance, the share, which is its
identity to the power k. The counts of the k-mers that it has are Poisson. So how often k-mers are
seen twice tells the depth, and breadth over the breadth that this depth predicts tells the share.
Where reads have duplicates, molecules are Poisson and each is seen a geometric number of times.
A genome is present as GTDB bounds a species: at 95% identity, over half of its length.
"""

import enum
import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.arrays import Flags, Int32s
from genstore.pipelines.profiling.search import Tally
from genstore.stages.profiling.database import ProfileDatabase

_ALIGNED_FRACTION = 0.5
_CERTAINTY = 0.8  # the posterior chance that the identity is high enough
_LEAST_PLACES = 5  # that are a read's length apart
# A found species that has this share of a genome, or of its hits, may carry more of it: a prophage
# or an island. Then more of the genome must be covered, in enough places for its gaps to show.
_CARRIED_SHARE, _CARRIED_HITS, _CARRIED_FRACTION, _CARRIED_PLACES = 0.01, 0.1, 2 / 3, 80
_GAP_SPACINGS = 5  # a longer gap is not chance: such gaps make up 4% of a genome that is all there
_SPREAD = 3  # counts within this factor of the typical one are the genome's own
_SAME_DEPTH = 4  # a species does not explain counts that are this many times its depth
_MINOR_STRAINS = 0.05  # of a found species, what strains too thin to be seen may have that is new
_NEIGHBOURHOOD_BASES = 1000
_STRETCH_BASES, _CROWDED_SIGMAS = 2000, 4  # two genes, and how far above chance is crowded
_CORE_OVERLAPS = 300  # enough for a depth within 6%
_DEEP = 50  # from this count on, no k-mer is missed by chance
_GRID = 512


class Presence(enum.Enum):
    FOUND = "found"
    OTHER_STRAIN = "another genome stands for its species"
    FEW_HITS = "too few hits"
    EXPLAINED = "explained by another species"
    PARTIAL = "only a part is covered"
    DISTANT = "not shown to be close enough"


@dataclass(frozen=True)
class PresenceRule:
    """`min_containment`, if given, replaces the model: that is the published rule."""

    kept_counts: range
    identity: float
    min_containment: float | None


@dataclass(frozen=True)
class Call:
    """`kmer_depth` is the mean count of a k-mer that the sample's strain has."""

    genome: int
    verdict: Presence
    identity: float = math.nan
    aligned_fraction: float = math.nan
    kmer_depth: float = math.nan


class _Fit(NamedTuple):
    depth: float
    share: float
    certainty: float


class _Evidence(NamedTuple):
    """A genome's sketch in its order: counts, kin, and which found species explain them.

    What is `crowded` is left out of the fit, though no known genome explains it.
    """

    counts: Int32s
    kin: NDArray[np.uint32]
    masked: Flags
    claimants: Int32s
    crowded: Flags | np.bool_ = np.False_


def call_genomes(database: ProfileDatabase, tally: Tally, rule: PresenceRule) -> list[Call]:
    """A call for each genome that has a hit. Each species is found by one genome at most."""
    return _Caller(database, tally, rule).call_all()


class _Caller:
    def __init__(self, database: ProfileDatabase, tally: Tally, rule: PresenceRule) -> None:
        self._database, self._tally, self._rule = database, tally, rule
        self._least_share = rule.identity**database.k
        self._error = 1 - tally.accuracy
        self._copied = tally.duplicate_share
        # K-mers are not seen one by one: a read gives many, and so does an overlap of two reads,
        # or the overlap of two stretches between errors.
        survival = tally.accuracy**database.k
        self._read_hits = tally.read_kmers * survival
        self._overlap_hits = max(2 / 3 * self._read_hits * survival, self._run_kmers(1) / 2)
        rows = len(database.tables.rows)
        self._counts = np.zeros(rows, np.int32)
        for found, counts in zip(tally.rows, tally.counts, strict=True):
            self._counts[found] = counts
        # By row, the deepest found species that holds it. By species: that depth, and the share
        # of its k-mers that its strain in the sample lacks. Species 0 is none.
        self._claimants = np.zeros(rows, np.int32)
        self._depths, self._novelties = np.zeros((2, 1))
        self._shared = np.zeros(rows, np.bool_)  # by row: whether several found species hold it
        self._hits: dict[int, tuple[NDArray[np.uint32], int]] = {}
        self._strains = defaultdict(list)
        for genome, species in enumerate(database.species.tolist()):
            self._strains[species].append(genome)

    def call_all(self) -> list[Call]:
        """Greedily: the genome that covers the most unexplained k-mers is judged first."""
        calls, found = [], set()
        hits = self._tally.hits[0]
        waiting = [(-self._most_standing(g), g) for g in np.flatnonzero(hits).tolist()]
        heapq.heapify(waiting)
        while waiting:
            _, genome = heapq.heappop(waiting)
            if (species := self._database.species[genome]) in found:
                calls.append(Call(genome, Presence.OTHER_STRAIN))
            elif waiting and (now := (-self._standing(genome), genome)) > waiting[0]:
                heapq.heappush(waiting, now)
            else:
                calls.append(call := self._judge(genome))
                if call.verdict is Presence.FOUND:
                    found.add(species)
                    if self._rule.min_containment is None:
                        self._claim(call)
        for i, call in enumerate(calls):
            if call.verdict is Presence.FOUND:
                calls[i] = self._without_relatives(call)
            elif self._database.species[call.genome] in found:
                calls[i] = replace(call, verdict=Presence.OTHER_STRAIN)
        return calls

    def _without_relatives(self, call: Call) -> Call:
        """A relative that was found later has added to the counts of the k-mers that they share."""
        rows = self._hit_rows(call.genome)[0]
        if np.count_nonzero(self._shared.take(rows)) <= _CARRIED_SHARE * len(rows):
            return call
        sketch = self._database.sketch(call.genome)
        shared = self._shared.take(sketch["row"][sketch["kin"] > 0])
        evidence = self._evidence(call.genome)._replace(masked=shared)
        alone = self._test(call.genome, evidence, _typical(evidence.counts[~shared], by_reads=True))
        return replace(call, kmer_depth=alone.kmer_depth) if alone.verdict is call.verdict else call

    def _run_kmers(self, identity: float) -> float:
        """How many k-mers in a row hit, until the read ends or has another base."""
        return 1 / (1 / self._tally.read_kmers + self._error + 1 - identity)

    def _containment(self, genome: int) -> float:
        return float(self._tally.hits[0, genome] / self._database.sketch_sizes[0, genome])

    def _most_standing(self, genome: int) -> float:
        if self._rule.min_containment is not None:
            return self._containment(genome)
        return float(self._tally.hits[0, genome] / self._database.sketch_shares[genome])

    def _standing(self, genome: int) -> float:
        if self._rule.min_containment is not None:
            return self._containment(genome)
        rows, typical = self._hit_rows(genome)
        unexplained = np.count_nonzero(~self._explains(typical)[self._claimants.take(rows)])
        return float(unexplained / self._database.sketch_shares[genome])

    def _hit_rows(self, genome: int) -> tuple[NDArray[np.uint32], int]:
        """Those that are evidence of the genome, and their typical count."""
        if genome not in self._hits:
            sketch = self._database.sketch(genome)
            rows = sketch["row"][(self._counts.take(sketch["row"]) > 0) & (sketch["kin"] > 0)]
            self._hits[genome] = rows, _typical(self._counts.take(rows), by_reads=False)
        return self._hits[genome]

    def _explains(self, typical: int) -> Flags:
        """Which of the found species are deep enough to have given such counts."""
        return (self._depths > 0) & (_SAME_DEPTH * (self._depths + 1) >= typical)

    def _evidence(self, genome: int) -> _Evidence:
        sketch = self._database.sketch(genome)
        usable = sketch["kin"] > 0
        rows = sketch["row"][usable]
        claimants = self._claimants.take(rows)
        masked = self._explains(self._hit_rows(genome)[1]).take(claimants)
        return _Evidence(self._counts.take(rows), sketch["kin"][usable], masked, claimants)

    def _claim(self, call: Call) -> None:
        """What any genome of a found species holds is no evidence of another species."""
        claimant, thinner = len(self._depths), np.append(self._depths < call.kmer_depth, False)
        for genome in self._strains[self._database.species[call.genome]]:
            rows = self._database.sketch(genome)["row"]
            before = self._claimants.take(rows)
            self._shared[rows[(before > 0) & (before < claimant)]] = True
            self._claimants[rows[thinner.take(before)]] = claimant
        self._depths = np.append(self._depths, call.kmer_depth)
        self._novelties = np.append(self._novelties, 1 - call.identity**self._database.k)

    def _judge(self, genome: int) -> Call:
        """The strain that gave most reads may be a relative's, and hide a thinner one."""
        if self._rule.min_containment is None and len(self._hit_rows(genome)[0]) < _LEAST_PLACES:
            return Call(genome, Presence.FEW_HITS)
        evidence = self._evidence(genome)
        own = evidence.counts[~evidence.masked]
        typical = _typical(own, by_reads=True)
        call = self._test(genome, evidence, typical)
        if self._rule.min_containment is not None:
            passes = self._containment(genome) >= self._rule.min_containment
            return replace(call, verdict=Presence.FOUND if passes else Presence.FEW_HITS)
        if call.verdict is Presence.FOUND:
            return call
        others = (self._test(genome, *view) for view in self._thinner(genome, evidence, typical))
        return next((other for other in others if other.verdict is Presence.FOUND), call)

    def _thinner(
        self, genome: int, evidence: _Evidence, typical: int
    ) -> Iterator[tuple[_Evidence, int]]:
        """Other views of the evidence, and their typical counts, that may show a thinner strain."""
        if (thinner := _typical(evidence.counts[~evidence.masked], by_reads=False)) < typical:
            yield evidence, thinner
        if evidence.counts[evidence.masked].any():
            crowded = self._crowded(genome, evidence.counts)
            if thinner := _typical(evidence.counts[~(evidence.masked | crowded)], by_reads=False):
                yield evidence._replace(crowded=crowded), thinner

    def _crowded(self, genome: int, counts: Int32s) -> Flags:
        """The stretches that have far more reads than is usual in this genome.

        A found relative's strain has islands and conserved genes that its known strains lack. Their
        counts would pass for the depth of a thinner species, whose breadth would then seem too low.
        """
        density = float(self._database.sketch_shares[genome])
        width = math.ceil(max(_STRETCH_BASES, self._tally.read_kmers) * density)
        sums = np.add.reduceat(counts, np.arange(0, len(counts), width), dtype=np.int64)
        reads = sums * (1 - self._copied) / (self._read_hits * density)
        # In a thin genome the median is 0, and the share of empty stretches tells the mean.
        usual = max(float(np.median(reads)), -math.log(max(0.5, float(np.mean(sums == 0)))))
        crowded = reads > usual + _CROWDED_SIGMAS * math.sqrt(usual) + 1
        with_neighbours = np.convolve(crowded, [True] * 3)[1:-1]
        return np.repeat(with_neighbours, width)[: len(counts)]

    def _test(self, genome: int, evidence: _Evidence, typical: int) -> Call:
        """Is the genome there, at a depth that gives about the `typical` count?"""
        counts, kept = evidence.counts, self._rule.kept_counts
        window = range(max(kept.start, typical // _SPREAD), min(kept.stop, _SPREAD * typical + 2))
        density = float(self._database.sketch_shares[genome])
        clump = 1 + self._overlap_hits * density
        explained = evidence.masked | (counts >= window.stop)
        own = ~(explained | evidence.crowded)
        hits = own & (counts >= window.start)
        if not hits.any():
            return Call(genome, Presence.EXPLAINED if counts.any() else Presence.FEW_HITS)
        fit = _fit(counts[own], window, clump, self._least_share, self._copied)
        aside = evidence.masked | evidence.crowded
        covered = counts[~aside] >= window.start
        identity = fit.share ** (1 / self._database.k)

        reach = max(1, round(self._tally.read_kmers * density))
        places = np.count_nonzero(np.diff(np.flatnonzero(covered) // reach, prepend=-1))
        least_places, least_aligned = _LEAST_PLACES, _ALIGNED_FRACTION
        if aside.mean() >= _CARRIED_SHARE or aside[counts > 0].mean() >= _CARRIED_HITS:
            least_places, least_aligned = _CARRIED_PLACES, _CARRIED_FRACTION
        # Long reads leave long gaps by chance, and that must not excuse a prophage's.
        spacing = self._spacing(covered, density, fit.depth, identity)
        aligned = _aligned_fraction(covered, min(spacing, len(covered) / least_places))
        failures = {
            Presence.EXPLAINED: hits.sum() < self._leak(evidence, explained, window, density),
            Presence.FEW_HITS: places < min(least_places, len(covered) / reach / 2)
            or hits.sum() < _LEAST_PLACES,
            Presence.PARTIAL: aligned < least_aligned,
            Presence.DISTANT: fit.certainty < _CERTAINTY,
        }
        verdict = next((why for why, fails in failures.items() if fails), Presence.FOUND)
        kin, enough = np.sort(evidence.kin[hits & (counts > 1)]), round(_CORE_OVERLAPS * clump)
        depth = fit.depth
        if verdict is Presence.FOUND and len(kin) >= enough:
            # What all known strains share, every strain in the sample is likely to have.
            core = counts[own & (evidence.kin >= kin[-enough])]
            depth = (
                _pooled_depth(core, window, self._copied)
                or _fit(core, window, clump, self._least_share, self._copied).depth
            )
        return Call(genome, verdict, identity, aligned, depth)

    def _spacing(self, covered: Flags, density: float, depth: float, identity: float) -> float:
        """How far apart in the sketch hits lie by chance."""
        between_runs = (1 + self._run_kmers(identity) * density) / float(covered.mean())
        return max(between_runs, self._read_hits * density / (depth * (1 - self._copied)))

    def _leak(self, evidence: _Evidence, explained: Flags, window: range, density: float) -> float:
        """How many hits the reads of other species may give to k-mers that are not explained.

        Beside a k-mer that a relative shares lie others that it almost shares. A new strain of the
        relative has some of those, and errors make more. Inside a shared block there are none.
        """
        at = np.flatnonzero(explained & (evidence.counts > 0))
        if not len(at):
            return 0.0
        reach = math.ceil(_NEIGHBOURHOOD_BASES * density / 2)
        shared = np.flatnonzero(explained)
        starts, ends = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(explained))
        exposed = 1 - (shared.searchsorted(ends) - shared.searchsorted(starts)) / (ends - starts)
        counts = evidence.counts[at]
        misread = counts * self._error / 3  # the depth of a k-mer that is one base off
        one_off = -math.log(len(shared) / len(explained))  # such k-mers for each shared one
        errors = 2 * one_off * -np.expm1(-misread) * (_SPREAD * (misread + 1) >= window.start)
        strains = _MINOR_STRAINS + self._novelties[evidence.claimants[at]] * (counts < window.stop)
        return float(exposed @ (errors + strains))


def _aligned_fraction(covered: Flags, spacing: float) -> float:
    """The share of the sketch that is in no gap too long for chance."""
    gaps = np.diff(np.flatnonzero(covered), prepend=-1, append=len(covered)) - 1
    return 1 - float(gaps[gaps > _GAP_SPACINGS * spacing].sum()) / len(covered)


def _typical(counts: Int32s, by_reads: bool) -> int:
    """The median count of the k-mers that were seen, or of their sightings."""
    seen = np.sort(counts[counts > 0])
    if not len(seen):
        return 0
    if not by_reads:
        return int(seen[(len(seen) - 1) // 2])
    sightings = seen.cumsum(dtype=np.int64)
    return int(seen[np.searchsorted(sightings, sightings[-1] / 2)])


def _pooled_depth(counts: Int32s, window: range, copied: float) -> float | None:
    """The depth of the k-mers that all of a sample's strains have, if counts are high enough.

    Those that only some strains have are thinner, and pull a mean down. A Poisson count is x + 1
    `depth / (x + 1)` times as often as x. Weighing each x by x (x - 1) lets the deepest decide.
    That is the third factorial moment over the second, which is solved for the depth if a share of
    the sightings is `copied`.
    """
    seen = counts[counts >= window.start].astype(np.float64)
    pairs = seen * (seen - 1)
    below, above = pairs[seen < window.stop - 1].sum(), (pairs * (seen - 2))[seen > window.start]
    if not below:
        return None
    ratio, copies = float(above.sum() / below), 2 * copied / (1 - copied)
    depth = (ratio - 3 * copies + math.sqrt((ratio - copies) ** 2 + 2 * copies**2)) / 2
    # Copies carry thin counts past the end of the window, and the moments would miss them.
    return depth if depth >= 1 + 2 * copies else None


def _log_chances(depths: NDArray[np.float64], stop: int, copied: float) -> NDArray[np.float64]:
    """By count below `stop` and by mean, for the Pólya-Aeppli law: Poisson if none is `copied`."""
    molecules = depths * (1 - copied)
    ratios = np.ones((stop, len(depths)))  # of each count's chance to that of the one before
    for x in range(1, stop):
        more = 2 * copied * (x - 1) - copied**2 * max(0, x - 2) / ratios[x - 1]
        ratios[x] = (molecules * (1 - copied) + more) / x
    return np.asarray(np.log(ratios).cumsum(axis=0) - molecules)


def _fit(counts: Int32s, window: range, clump: float, least_share: float, copied: float) -> _Fit:
    """The posterior of depth and share, from the counts in `window` as a truncated law.

    The prior is even in the logarithm of the depth, and so in identity while depth is low. The
    genome's own strain has as much weight as all others of its species. `clump` counts are one
    observation. The depth is the posterior's median, within the species if that is likely.
    """
    seen = counts[counts >= window.start]
    breadth, mean = len(seen) / len(counts), float(seen.mean())
    if mean > _DEEP:
        return _Fit(mean, breadth, float(breadth >= least_share))
    log_depths, step = np.linspace(
        math.log(breadth * mean / window.start), math.log(2 * mean + 1), _GRID, retstep=True
    )
    stop = min(window.stop, 4 * _DEEP)
    terms = _log_chances(np.exp(log_depths), stop, copied)[window.start :]
    log_total = np.logaddexp.reduce(terms)
    shares = breadth / np.exp(log_total)
    tallied = np.bincount(np.minimum(seen, stop - 1), minlength=stop)[window.start :]
    log_likelihood = (tallied @ terms - len(seen) * log_total) / clump
    # No strain has more than all of the k-mers, so the breadth sets a least depth.
    whole = int(np.argmax(shares <= max(1, shares.min() * (1 + 2 * clump / len(seen)))))
    prior = np.full(_GRID, step)
    prior[:whole], prior[whole] = 0, step - math.log(least_share)
    posterior = prior * np.exp(np.minimum(log_likelihood - log_likelihood[whole:].max(), 0))
    close = posterior * (shares >= least_share)
    certainty = float(close.sum() / posterior.sum())
    weights = (close if certainty >= _CERTAINTY else posterior).cumsum()
    median = np.searchsorted(weights, weights[-1] / 2)
    return _Fit(math.exp(log_depths[median]), min(1.0, float(shares[median])), certainty)
