"""Takes samples through MetaStore's three steps, and counts their work for its graphs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from genstore import quantities
from genstore.errors import ConfigError, warn
from genstore.io.sample import Sample, TwoPasses
from genstore.jobs import Job, Pipeline
from genstore.kernels.arrays import Int64s
from genstore.kernels.streaming.kmers import BINS
from genstore.pipelines.profiling import graphs, presets
from genstore.pipelines.profiling.abundance import Abundance, by_mapping, by_statistics
from genstore.pipelines.profiling.graphs import Mapped, SampleLoad, Workload
from genstore.pipelines.profiling.presence import PresenceRule, call_genomes
from genstore.pipelines.profiling.result import Profiled, ProfileResult, found_among
from genstore.pipelines.profiling.search import KmerSearch, Tally
from genstore.stages.profiling.database import ProfileDatabase
from genstore.stages.short_reads import LONGEST_SHORT_READ

_STRETCHES = 16  # of buckets, in which the work after the first bucket is recorded
_LEAST_INTACT = 0.1  # the share of k-mers with no error, below which few are seen twice
_BYTES_PER_ROW = 14  # of the sketches, while species are called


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
    """If it `maps`, reads are placed on the species that it finds."""

    database: ProfileDatabase
    preset: presets.ProfilePreset
    rule: PresenceRule
    maps: bool
    buckets: int = presets.BUCKETS

    def empty(self, variant: str) -> Pipeline:
        tally = Tally(self.database.k, np.zeros(BINS, np.int64), np.zeros(0, np.int64))
        nothing = Profiled(tally, [], Abundance(np.zeros(0), np.zeros(0, np.int64)))
        return graphs.pipeline(
            _workload(self.database, [nothing], self.maps, self.buckets), variant
        )

    def run(
        self, job: Job, samples: Iterable[tuple[str, Sample]], variant: str = "ms"
    ) -> tuple[ProfileResult, Pipeline]:
        database, workers, budget, passes = self.database, job.workers, job.budget, {}
        budget.take("the counts of the sketches", _BYTES_PER_ROW * len(database.tables.rows))
        search = KmerSearch(database, self.rule.kept_counts, workers, budget)
        for name, sample in samples:
            twice = passes[name] = job.enter(TwoPasses.over(sample)) if self.maps else None
            with sample:
                batches = twice.first() if twice else sample.batches("reading")
                tally = search.extract(batches, self.preset.molecules_count_once)
            if tally.reads and not tally.kmers:
                warn(f"no read of {name!r} has {database.k} bases in a row; build with a smaller k")
        profiled = {}
        for tally, (name, twice) in zip(search.scan(), passes.items(), strict=True):
            found = found_among(calls := call_genomes(database, tally, self.rule))
            if twice and found:
                batches = (batch for batch, _ in twice.second("placing"))
                amounts = by_mapping(database, tally, found, batches, workers, budget)
            else:
                amounts = by_statistics(database, tally, found)
                if found and tally.accuracy**database.k < _LEAST_INTACT:
                    problem = (
                        f"errors spoil most {database.k}-mers of {name!r}, so counts are rough"
                    )
                    warn(f"{problem}; choose abundance 'map'")
            profiled[name] = Profiled(tally, calls, amounts)
        result = ProfileResult(database, profiled)
        load = _workload(database, list(profiled.values()), self.maps, self.buckets)
        return result, graphs.pipeline(load, variant, result)


def _workload(
    database: ProfileDatabase, samples: Sequence[Profiled], maps: bool, buckets: int
) -> Workload:
    """The counts by bin, summed over buckets that hold equal shares of the samples' k-mers."""
    before = np.concatenate([[0], np.sum([s.tally.extracted for s in samples], axis=0).cumsum()])
    ends = np.unique(np.linspace(1, buckets, _STRETCHES + 1).round())[:-1]
    edges = [0, *np.searchsorted(before, ends / buckets * before[-1]), BINS]

    def summed(by_bin: Int64s) -> Int64s:
        return np.diff(np.concatenate([[0], by_bin.cumsum()])[edges])

    def load(sample: Profiled) -> SampleLoad:
        tally, _, amounts = sample
        lengths = database.catalogue.genome_lengths[[call.genome for call in sample.found]]
        short = tally.bases <= LONGEST_SHORT_READ * tally.reads
        mapped = Mapped(int(lengths.sum()), amounts.index_entries, amounts.placed_bases, short)
        counts = map(summed, (tally.extracted, tally.queried, tally.intersecting, tally.sketched))
        extracted, queried, intersecting, hits = counts
        return SampleLoad(
            tally.nbytes,
            tally.bases,
            extracted,
            queried,
            intersecting,
            hits,
            mapped if maps else None,
        )

    rows, table_bytes = database.table_sizes(edges)
    stored = np.diff(database.first_kmers[edges])
    return Workload(
        database.k, len(database.levels), stored, rows, table_bytes, [*map(load, samples)]
    )
