"""GenStore-NM (Section 4.3): drop the reads in which no chain of seeds is good enough to map."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import IO, Any, NamedTuple, cast

import numpy as np

from genstore.errors import ConfigError
from genstore.io.sample import Batch
from genstore.kernels import Anchors
from genstore.kernels.arrays import Bytes, Flags, Int64s
from genstore.kernels.seeds import chaining, seeding
from genstore.kernels.seeds.chaining import Verdict
from genstore.kernels.seeds.seeding import Seeded
from genstore.quantities import show
from genstore.sim.work import Work
from genstore.stages.filtering import graphs, presets
from genstore.stages.filtering.graphs import WORD_BYTES, Filtering, Graph
from genstore.stages.filtering.mapper import Load, Mapper
from genstore.stages.filtering.nm_index import NmIndex, NmIndexes
from genstore.stages.filtering.presets import Rule
from genstore.stages.filtering.result import FilterResult
from genstore.stages.filtering.splitting import Pieces, Splitter


class _Query(NamedTuple):
    looked_up_in: NmIndex
    rule: Rule
    seeded: Seeded
    verdicts: Bytes


Rules = list[tuple[NmIndex, Rule]]


class Seeding(NamedTuple):
    """A batch after the seed-count filter: a query for each preset and, in the paper, mate."""

    batch: Batch
    queries: list[_Query]
    keeps_matching: bool

    def anchors(self) -> Anchors:
        if len(self.queries) > 1:
            raise ConfigError("anchors are for one preset, and for pairs only the lossless rule")
        return anchors_of(self.queries[0].looked_up_in, self.queries[0].seeded)


class Chained(NamedTuple):
    verdicts: Bytes
    kept: Flags
    work: Work
    buffer_needs: Int64s  # the largest entries of both buffers, and the reads that outgrew either


class _Decided(NamedTuple):
    verdicts: Bytes
    pieces: Pieces
    everything: Load
    kept: Load
    buffer_needs: Int64s


class NmResult(FilterResult):
    """The result of the non-matching filter.

    Attributes:
        preset: The minimap2 preset that was named or chosen, or several with commas between them.
        index_bytes: The modelled size of the k-mer index in DRAM.
        location_buffer_entries: The most anchors that one read needed. The paper has room for 64.
        chaining_buffer_entries: The most links scored for one anchor. The paper has room for 50.
        outgrown: How many reads would overflow one of the paper's two buffers.
    """

    def __init__(
        self,
        verdicts: Bytes,
        keeps_matching: bool,
        paired: bool,
        index_bytes: int,
        needs: Int64s,
        indexes: NmIndexes,
    ) -> None:
        super().__init__(verdicts, Verdict, Verdict.CHAIN, keeps_matching, paired)
        self.index_bytes = index_bytes
        self.preset, self._origin = indexes.preset, indexes.origin
        self.location_buffer_entries, self.chaining_buffer_entries, self.outgrown = needs.tolist()

    def facts(self) -> dict[str, str]:
        chosen = {"preset": f"{self.preset}, {self._origin}"} if self._origin else {}
        unit = ("pair" if self._paired else "read") + "s" * (self.outgrown != 1)
        short = f"too small for {self.outgrown:,} {unit}, which does not affect the result"
        return super().facts() | {
            **chosen,
            "k-mer index": f"{show(self.index_bytes, 'B')} of DRAM",
            "buffers needed": f"{self.location_buffer_entries:,} entries for seed locations, "
            f"{self.chaining_buffer_entries:,} for chaining",
            "paper's buffers": f"{presets.PAPER_BYPASS_SEEDS} and {presets.PAPER_LOOK_BACK} "
            f"entries: {short if self.outgrown else 'enough'}",
        }


class NmFilter:
    """The kernels of one run, and what the host gathers from them.

    With several indexes, a read matches if it does under the preset of any.
    """

    def __init__(
        self,
        indexes: NmIndexes,
        paired: bool,
        rule: str = "lossless",
        keeps_matching: bool = True,
        splitter: Splitter | None = None,
    ) -> None:
        self._indexes, self._paired, self._splitter = indexes, paired, splitter
        self._keeps_matching = keeps_matching
        self._rules = rules_for(indexes, rule, paired)
        self.index_bytes = index_bytes(self._rules)
        self._everything = Load()
        self._needs = np.zeros(3, np.int64)
        # A byte for each read, on disk so that memory does not grow with the sample.
        self._verdicts: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self.filtering = Filtering(
            f"GenStore-NM, preset {indexes.preset}, {rule} rule",
            Mapper(indexes.each[0].source["bases"], indexes.short_reads),
            maps=keeps_matching,
            receive=self._receive,
            everything=self._everything,
            result=self.result,
        )

    def close(self) -> None:
        self._verdicts.close()

    def graph(
        self,
        batches: Iterable[Batch],
        after: Graph | None = None,
        settled: Callable[[slice], Flags] | None = None,
    ) -> Graph:
        """The reads that the filter `after` has `settled` are scanned, and then left out."""
        scan, kernels = _scan(batches, settled), (self._seed, self._chain)
        return graphs.nm_graph(self.filtering, scan, kernels, self.index_bytes, after)

    def decide(self, batch: Batch) -> tuple[Flags, Work]:
        """Both stages at once, for a drive program: which reads are kept, and the work."""
        seeded, work = self._seed(batch)
        chained = chain(seeded)
        return chained.kept, work + chained.work

    def _seed(self, batch: Batch, *after: object) -> tuple[Seeding, Work]:
        return seed(batch, self._rules, self._keeps_matching)

    def _chain(self, seeded: Seeding) -> tuple[_Decided, Work]:
        batch, (verdicts, kept, work, needs) = seeded.batch, chain(seeded)
        sizes, lengths = _sizes(batch), reduce(np.add, [mate.sequences.lengths for mate in batch])
        aligning = int(lengths[verdicts >= Verdict.CHAIN].sum())
        everything = Load(int(sizes.sum()), int(lengths.sum()), aligning)
        sent = Load(work.bytes_out, int(lengths[kept].sum()), aligning * self._keeps_matching)
        pieces = self._splitter.split(batch, kept) if self._splitter else []
        return _Decided(verdicts, pieces, everything, sent, needs), work

    def _receive(self, decided: _Decided) -> Load:
        Splitter.write(decided.pieces)
        self._verdicts.write(decided.verdicts.data)
        self._everything.add(decided.everything)
        self._needs[:2] = np.maximum(self._needs[:2], decided.buffer_needs[:2])
        self._needs[2] += decided.buffer_needs[2]
        return decided.kept

    def result(self) -> NmResult:
        self._verdicts.flush()
        verdicts: Bytes = np.empty(0, np.uint8)
        if self._verdicts.tell():
            verdicts = np.memmap(self._verdicts, np.uint8, "r")
        figures = self.index_bytes, self._needs, self._indexes
        return NmResult(verdicts, self._keeps_matching, self._paired, *figures)


def anchors_of(index: NmIndex, seeded: Seeded) -> Anchors:
    seeds, starts = seeded[:2]
    counts = seeds.counts.astype(np.int64)
    ends = np.concatenate([[0], counts.cumsum()])
    places, entries = np.repeat(seeds.places, counts), np.repeat(seeds.entries, counts)
    found = index.seeds.located(entries, np.arange(ends[-1]) - np.repeat(ends[:-1], counts))
    # Both have the last base. With compressed homopolymers the read's span stands for both.
    back = (places >> 1 & 255) - 1
    positions = (places >> 9) - back, np.maximum((found >> 1 & 2**32 - 1) - back, 0)
    return Anchors(*positions, (places ^ found) & 1 == 1, found >> 33, ends[starts])


def rules_for(indexes: NmIndexes, rule: str, paired: bool) -> Rules:
    return [(i, presets.rule_for(rule, i.preset, i.frequent_above, paired)) for i in indexes.each]


def index_bytes(rules: Rules) -> int:
    """A word for each bucket and each location, which is about the paper's 2.9 GB for a human.

    The lossless rule adds a word to check each bucket by, because one that two minimizers
    shared by chance would change which seeds count as frequent.
    """
    words = 0
    for index, rule in rules:
        seeds, spectrum = rule.seeds, index.seeds.spectrum
        usable = spectrum[: max(seeds.max_occurrences, seeds.rescue_occurrences) + 1]
        buckets = usable.sum() if rule.published else 2 * spectrum.sum()
        words += int(buckets + usable @ np.arange(len(usable)))
    return WORD_BYTES * words


def seed(
    batch: Batch, rules: Rules, keeps_matching: bool, min_seeds: int | None = None
) -> tuple[Seeding, Work]:
    """Steps 1 and 2: find seeds, and settle the reads that have too few or too many."""
    mates = [mate.sequences for mate in batch]
    queries, totals, passed_seeds = [], np.zeros(3, np.int64), 0
    for index, rule in rules:
        least = presets.PAPER_MIN_SEEDS if rule.published else rule.chains.min_anchors
        least = least if min_seeds is None else min_seeds
        for query in [[mate] for mate in mates] if rule.published else [mates]:
            seeded, work = seeding.find_seeds(query, index.seeds, index.preset.scheme, rule.seeds)
            seeds = seeded.counts
            verdicts = np.full(len(seeds), Verdict.NO_CHAIN, np.uint8)
            verdicts[(seeded.anchors if rule.published else seeds) < least] = Verdict.FEW_SEEDS
            if rule.published:
                verdicts[seeded.anchors >= presets.PAPER_BYPASS_SEEDS] = Verdict.MANY_SEEDS
            queries.append(_Query(index, rule, seeded, verdicts))
            totals += work
            passed_seeds += int(seeds[verdicts == Verdict.NO_CHAIN].sum())
    so_far = reduce(np.maximum, [query.verdicts for query in queries])
    dropped = Verdict.FEW_SEEDS if keeps_matching else Verdict.MANY_SEEDS
    (bases, probes, hits), passed_bytes = totals.tolist(), _sizes(batch)[so_far != dropped].sum()
    seeding_work = graphs.seeding_work(bases, probes, hits, passed_bytes, passed_seeds)
    return Seeding(batch, queries, keeps_matching), seeding_work


def chain(seeded: Seeding, **limits: Any) -> Chained:
    """Step 3, with some `limits` in place of the rule's. A pair matches if either mate does."""
    works, decided, seeds = [], [], 0
    for index, rule, query, verdicts in seeded.queries:
        seeds += int(query.counts[verdicts == Verdict.NO_CHAIN].sum())
        chains = rule.chains._replace(**limits)
        if len(chains.mate_gap_costs) and chains.max_gap >= len(chains.mate_gap_costs):
            costs = chaining.gap_costs(index.preset.scheme.k, chains.max_gap, mates=True)
            chains = chains._replace(mate_gap_costs=costs)
        decided.append(verdicts.copy())
        works.append(chaining.chain(query, index.seeds.locations, chains, decided[-1]))
    verdicts = reduce(np.maximum, decided)
    anchors, steps = (sum(int(work[column].sum()) for work in works) for column in (0, 1))
    held, look_back = (reduce(np.maximum, [work[column] for work in works]) for column in (0, 2))
    outgrown = (held > presets.PAPER_BYPASS_SEEDS) | (look_back > presets.PAPER_LOOK_BACK)
    needs = np.array([held.max(initial=0), look_back.max(initial=0), outgrown.sum()])
    kept = (verdicts >= Verdict.CHAIN) == seeded.keeps_matching
    work = graphs.chaining_work(seeds, anchors, steps, _sizes(seeded.batch)[kept].sum())
    return Chained(verdicts, kept, work, needs)


def _scan(
    batches: Iterable[Batch], settled: Callable[[slice], Flags] | None
) -> Iterator[tuple[Batch, int]]:
    first = 0
    for batch in batches:
        sizes = _sizes(batch)
        if settled is not None:
            rows = cast(slice, ~settled(slice(first, first + len(sizes))))  # a mask selects too
            batch, first = tuple(mate.select(rows) for mate in batch), first + len(sizes)
        yield batch, int(sizes.sum())


def _sizes(batch: Batch) -> Int64s:
    """The modelled bytes of each read or pair."""
    return sum((mate.sizes for mate in batch[1:]), batch[0].sizes)
