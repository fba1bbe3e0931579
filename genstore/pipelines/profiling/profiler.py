"""Takes samples through MetaStore's three steps, and counts their work for its graphs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from genstore import quantities
from genstore.errors import ConfigError, warn
from genstore.io.sample import Sample, TwoPasses
from genstore.io.shelf import Shelf
from genstore.jobs import Job, Pipeline
from genstore.kernels.arrays import Int64s
from genstore.kernels.streaming.kmers import BINS
from genstore.pipelines.profiling import candidates, graphs, presets
from genstore.pipelines.profiling.aligning import Aligner
from genstore.pipelines.profiling.calls import Call, Judged, call_genomes
from genstore.pipelines.profiling.candidates import Presence, PresenceRule
from genstore.pipelines.profiling.graphs import Mapped, SampleLoad, Workload
from genstore.pipelines.profiling.growth import growth
from genstore.pipelines.profiling.result import Profiled, ProfileResult
from genstore.pipelines.profiling.search import KmerSearch, Tally
from genstore.pipelines.profiling.thinning import Thinning
from genstore.stages.profiling.database import CompactDatabase, FullDatabase
from genstore.stages.short_reads import LONGEST_SHORT_READ

_STRETCHES = 16  # of buckets, in which the work after the first bucket is recorded
_NO_THINNING = Thinning(presets.COMPACT_K, Shelf(0))
_MOST_UNUSABLE = 0.1  # the share of reads too short for a k-mer that goes without a warning


def rule_of(
    preset: presets.ProfilePreset,
    least: int | None = None,
    most: int | None = None,
    identity: float = presets.IDENTITY,
) -> PresenceRule:
    least = quantities.whole("min_count", preset.min_count if least is None else least)
    most = 2**62 if most is None else min(2**62, quantities.whole("max_count", most))
    if most < least:
        raise ConfigError(f"max_count is {most}, which is less than the min_count of {least}")
    share = 0.0
    with suppress(TypeError, ValueError):
        share = float(identity)
    if not 0.5 <= share < 1:
        raise ConfigError(f"identity is a share from 0.5 to just under 1, got {identity!r}")
    return PresenceRule(range(least, most + 1), share, preset.min_containment)


@dataclass(frozen=True)
class Profiler:
    """It aligns `every_read` of a large sample, or else a weighted share of them."""

    database: FullDatabase | CompactDatabase
    rule: PresenceRule
    every_read: bool
    buckets: int = presets.BUCKETS

    def empty(self, variant: str) -> Pipeline:
        nothing = Tally(np.zeros(0, np.int64), _NO_THINNING), Mapped(0, 0, 0, 0, short_reads=True)
        return graphs.pipeline(self._workload([nothing]), variant)

    def run(
        self, job: Job, samples: Iterable[tuple[str, Sample]], variant: str = "ms"
    ) -> tuple[ProfileResult, Pipeline]:
        database, read = self.database, {}
        search = KmerSearch(database, self.rule.kept_counts, job.workers, job.budget)
        for name, sample in samples:
            twice = job.enter(TwoPasses.over(sample))
            with sample:
                tally = search.extract(twice.first())
            if tally.too_short > _MOST_UNUSABLE * tally.reads:
                problem = (
                    f"{tally.too_short / tally.reads:.0%} of the reads of {name!r} are shorter"
                )
                warn(f"{problem} than k, so their species may be missed; build with a smaller k")
            read[name] = tally, twice
        search.scan()
        aligner = Aligner(database, self.every_read, job.workers, job.budget)
        profiled, loads = {}, []
        for name, (tally, twice) in read.items():
            if self.rule.min_containment is None:
                verdicts = candidates.by_cover(database, tally, search.evidence(tally))
            else:
                verdicts = candidates.by_containment(database, tally, self.rule.min_containment)
            genomes = [g for g, verdict in verdicts.items() if verdict is Presence.FOUND]
            judged, mapped = self._third_step(aligner, genomes, tally, twice)
            calls = {genome: Call(genome, verdict) for genome, verdict in verdicts.items()}
            calls |= {g: replace(c, genome=g) for g, c in zip(genomes, judged.calls, strict=True)}
            tally.found, tally.thinning = [], _NO_THINNING
            profiled[name] = Profiled.of(tally, judged._replace(calls=list(calls.values())))
            loads.append((tally, mapped))
        result = ProfileResult(database, profiled)
        return result, graphs.pipeline(self._workload(loads), variant, result)

    def _third_step(
        self, aligner: Aligner, genomes: list[int], tally: Tally, twice: TwoPasses
    ) -> tuple[Judged, Mapped]:
        database, is_short = self.database, tally.bases <= LONGEST_SHORT_READ * tally.reads
        lengths = database.catalogue.genome_lengths[genomes].tolist()
        if not genomes:
            return Judged([]), Mapped(0, 0, 0, 0, is_short)
        aligned = aligner.align(genomes, tally, twice.second("aligning"))
        seeds = 0
        if isinstance(database, FullDatabase):
            seeds = sum(len(database.seed_index(genome)) for genome in genomes)
        mapped = Mapped(sum(lengths), seeds, aligned.tried_bases, aligned.placed_bases, is_short)
        return call_genomes(aligned, lengths, self.rule), mapped

    def _workload(self, samples: Sequence[tuple[Tally, Mapped]]) -> Workload:
        """The counts by bin, summed over buckets that hold equal shares of the samples' k-mers."""
        database, buckets = self.database, self.buckets
        before = np.append(0, np.sum([tally.extracted for tally, _ in samples], axis=0).cumsum())
        ends = np.unique(np.linspace(1, buckets, _STRETCHES + 1).round())[:-1]
        edges = [0, *np.searchsorted(before, ends / buckets * before[-1]), BINS]

        def load(tally: Tally, mapped: Mapped) -> SampleLoad:
            by_bin = tally.extracted, tally.queried, tally.intersecting, tally.sketched
            counts: Int64s = np.diff(np.pad(np.cumsum(by_bin, axis=1), ((0, 0), (1, 0)))[:, edges])
            return SampleLoad(tally.nbytes, tally.bases, tally.kmers, *counts, mapped)  # type: ignore[call-arg]

        scanned = np.diff(database.first_kmers[edges]), *database.table_sizes(edges)
        loads = [load(*sample) for sample in samples]
        spectra = np.sum([tally.spectra for tally, _ in samples], axis=0)
        bases = sum(tally.bases for tally, _ in samples) / len(samples)
        laws = growth(spectra[0], spectra[1], bases, self.rule.kept_counts, not self.every_read)
        return Workload(database.k, len(database.levels), *scanned, loads, database.spacing, laws)
