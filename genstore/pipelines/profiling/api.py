"""`profile`."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from genstore.errors import ConfigError, GenstoreWarning, InputError, choose
from genstore.io.output import Output, Outputs
from genstore.io.paths import PathLike
from genstore.io.reports import one_cell
from genstore.io.sample import Files, Sample, TwoPasses, listed
from genstore.kernels.jit import Int64s
from genstore.kernels.kmers import BINS
from genstore.pipelines.filtering.presets import LONGEST_SHORT_READ
from genstore.pipelines.profiling import graphs, presets
from genstore.pipelines.profiling.abundance import Abundance, by_mapping, by_statistics
from genstore.pipelines.profiling.database import Database
from genstore.pipelines.profiling.graphs import Job, Load, Mapped
from genstore.pipelines.profiling.presence import Rule, call_genomes
from genstore.pipelines.profiling.result import Profiled, ProfileResult, found_among
from genstore.pipelines.profiling.search import Search, Tally
from genstore.pipelines.workspace import Workspace, open_workspace
from genstore.sim import quantities
from genstore.system.config import DEFAULT_HOST, DEFAULT_SSD, Settings, SsdChoice
from genstore.system.placement import Placement
from genstore.system.recipe import rerunnable
from genstore.system.run import Run

Samples = Files | Mapping[str, Files]

_SUFFIXES = re.compile(r"(\.(f(ast)?[aq]|fna|bam|cram))?(\.(gz|bgz|bz2|xz|zst))?$", re.I)
_STRETCHES = 16  # of buckets, in which the work after the first bucket is recorded
_LEAST_INTACT = 0.1  # the share of k-mers with no error, below which few are seen twice
_BYTES_PER_ROW = 14  # of the sketches, while species are called


@rerunnable(
    inputs=("database", "reads", "reads2"), outputs=("out", "table", "kreport", "krona", "report")
)
def profile(
    database: PathLike,
    reads: Samples,
    reads2: Samples | None = None,
    *,
    abundance: str = "map",
    out: PathLike | None = None,
    table: PathLike | None = None,
    kreport: PathLike | None = None,
    krona: PathLike | None = None,
    interleaved: bool | None = None,
    preset: str | None = None,
    min_count: int | None = None,
    max_count: int | None = None,
    identity: float = presets.IDENTITY,
    buckets: int = presets.BUCKETS,
    variant: str = "ms",
    ssd: SsdChoice = DEFAULT_SSD,
    host: PathLike = DEFAULT_HOST,
    settings: Settings | None = None,
    placement: Placement = "storage",
    threads: int | None = None,
    memory: int | str | None = None,
    report: PathLike | None = None,
    progress: bool | None = None,
) -> Run:
    """Find which species a sample holds and how much of each, and what that costs in MetaStore.

    Args:
        database: From `build_database(kind="profile")`.
        reads: One sample's file or files; or a mapping from the names of several samples to
            theirs. All samples share one pass over the database.
        reads2: The second mates, likewise. A mapping may leave out the samples that have none.
        abundance: "map" places the reads on the species found; "stats" goes by k-mer counts alone.
        out: Where to write a CAMI profile, with every sample in it.
        table: Where to write `result.species` as CSV.
        kreport, krona: Where to write a Kraken-style report and Krona's text. With several samples
            the name must hold "{sample}".
        preset: "default", or "paper" for the published exclusion and rule. By default, the one
            that the database was built with.
        min_count, max_count: A sample's k-mers that are rarer or commoner are excluded.
        identity: How close a strain must be to a genome to count as its species.
        buckets: How many the simulated host sorts in. It changes only the time.
        variant: The system that is timed: "ms", "ms-nol", "ms-nidx", "ms-pipe", "a-opt+kss",
            "a-opt" or "p-opt". The answer is MetaStore's in any case.
        host: With an accelerator: "topsort" sorts, "sieve" serves "p-opt", and "gencache" maps.

    The other options are those of `filter_reads`.
    """
    maps = choose("abundance", abundance, ("map", "stats")) == "map"
    variant, buckets = graphs.variant_named(variant), presets.buckets(buckets)
    files = _named(reads, reads2)
    first, *others = files.values()
    with (
        open_workspace(
            [database, *listed(*(side for sides in others for side in sides))],
            *first,
            interleaved=interleaved,
            ssd=ssd,
            host=host,
            settings=settings,
            placement=placement,
            threads=threads,
            memory=memory,
            report=report,
            progress=progress,
        ) as workspace,
        ExitStack() as stack,
    ):
        outputs, system = workspace.outputs, (workspace._config, workspace._placement)
        cami, csv = (None if path is None else outputs.open(path) for path in (out, table))
        reports = {
            kind: _one_for_each(outputs, kind, path, list(files))
            for kind, path in [("kreport", kreport), ("krona", krona)]
            if path is not None
        }
        stored = Database(database)
        chosen = presets.named(stored.preset if preset is None else preset)
        rule = _rule(chosen, min_count, max_count, identity)
        graphs.check(_job(stored, [_nothing(stored)], maps, buckets), variant, *system)

        def samples() -> Iterator[Sample]:
            yield workspace.sample
            for sides in others:
                with Sample(*sides, interleaved, progress) as sample:
                    sample.warn_if_empty(stacklevel=4)
                    yield sample

        profiled = _profiled(
            stored, zip(files, samples(), strict=True), chosen, rule, maps, workspace, stack
        )
        result = ProfileResult(stored, dict(zip(files, profiled, strict=True)))
        run = graphs.simulated(_job(stored, profiled, maps, buckets), variant, *system, result)
        for output, render in [(cami, result._cami), (csv, result._csv)]:
            if output is not None:
                output.write(render())
        for kind, by_sample in reports.items():
            for name, output in by_sample.items():
                output.write(result._report(kind, name))
        return workspace.reported(run)


def _named(reads: Samples, reads2: Samples | None) -> dict[str, tuple[Files, Files | None]]:
    """Each sample's files. A lone sample is named after its first."""
    if not isinstance(reads, Mapping):
        if isinstance(reads2, Mapping):
            raise ConfigError("reads2 names samples, so reads must do so too")
        name = "".join(_SUFFIXES.sub("", Path(path).name) for path in listed(reads)[:1])
        return {_label("" if name == "-" else name) or "sample": (reads, reads2)}
    mates = {} if reads2 is None else reads2
    if not isinstance(mates, Mapping) or mates.keys() - reads.keys():
        raise ConfigError("reads2 must map names of the samples in reads to their second mates")
    named = {_label(name): (files, mates.get(name)) for name, files in reads.items()}
    if not reads or "" in named or len(named) < len(reads):
        raise ConfigError("there must be a sample, and each needs a name of its own")
    for path in listed(*reads.values(), *mates.values()):
        if os.fspath(path) != "-" and not Path(path).exists():
            raise InputError(path, "No such file or directory")
    return named


def _label(name: object) -> str:
    return one_cell(str(name)).encode(errors="replace").decode().strip()


def _one_for_each(
    outputs: Outputs, option: str, path: PathLike, names: Sequence[str]
) -> dict[str, Output]:
    pattern = os.fspath(path)
    if len(names) > 1 and "{sample}" not in pattern:
        raise ConfigError(f"{option} takes one sample a file, so its name must hold {{sample}}")
    safe = {name: re.sub(r"[/\\]|^[.-]", "_", name) for name in names}
    return {name: outputs.open(pattern.replace("{sample}", safe[name])) for name in names}


def _rule(preset: presets.Preset, least: int | None, most: int | None, identity: float) -> Rule:
    least = quantities.whole("min_count", preset.min_count if least is None else least)
    most = 2**62 if most is None else min(2**62, quantities.whole("max_count", most))
    if most < least:
        raise ConfigError(f"max_count is {most}, which is less than the min_count of {least}")
    share = 0.0
    with suppress(TypeError, ValueError):
        share = float(identity)
    if not 0.5 <= share < 1:
        raise ConfigError(f"identity is a share from 0.5 to just under 1, got {identity!r}")
    return Rule(range(least, most + 1), share, preset.min_containment)


def _profiled(
    database: Database,
    samples: Iterator[tuple[str, Sample]],
    preset: presets.Preset,
    rule: Rule,
    maps: bool,
    workspace: Workspace,
    stack: ExitStack,
) -> list[Profiled]:
    workers, budget, passes = workspace.workers, workspace.budget, []
    budget.take("the counts of the sketches", _BYTES_PER_ROW * len(database.tables.rows))
    search = Search(database, rule.kept_counts, workers, budget)
    for name, sample in samples:
        twice = stack.enter_context(TwoPasses.over(sample)) if maps else None
        passes.append((name, twice))
        batches = twice.first() if twice else sample.batches("reading")
        tally = search.extract(batches, preset.molecules_count_once)
        if tally.reads and not tally.kmers:
            problem = f"no read of {name!r} has {database.k} bases in a row"
            warnings.warn(f"{problem}; build with a smaller k", GenstoreWarning, stacklevel=4)
    profiled = []
    for tally, (name, twice) in zip(search.scan(), passes, strict=True):
        found = found_among(calls := call_genomes(database, tally, rule))
        if twice and found:
            batches = (batch for batch, _ in twice.second("placing"))
            amounts = by_mapping(database, tally, found, batches, workers, budget)
        else:
            amounts = by_statistics(database, tally, found)
            if found and tally.accuracy**database.k < _LEAST_INTACT:
                problem = f"errors spoil most {database.k}-mers of {name!r}, so counts are rough"
                warnings.warn(f"{problem}; choose abundance 'map'", GenstoreWarning, stacklevel=4)
        profiled.append(Profiled(tally, calls, amounts))
    return profiled


def _nothing(database: Database) -> Profiled:
    tally = Tally(database.k, np.zeros(BINS, np.int64), np.zeros(0, np.int64))
    return Profiled(tally, [], Abundance(np.zeros(0), np.zeros(0, np.int64)))


def _job(database: Database, samples: Sequence[Profiled], maps: bool, buckets: int) -> Job:
    """The counts by bin, summed over buckets that hold equal shares of the samples' k-mers."""
    before = np.concatenate([[0], np.sum([s.tally.extracted for s in samples], axis=0).cumsum()])
    ends = np.unique(np.linspace(1, buckets, _STRETCHES + 1).round())[:-1]
    edges = [0, *np.searchsorted(before, ends / buckets * before[-1]), BINS]

    def summed(by_bin: Int64s) -> Int64s:
        return np.diff(np.concatenate([[0], by_bin.cumsum()])[edges])

    def load(sample: Profiled) -> Load:
        tally, _, amounts = sample
        lengths = database.catalogue.genome_lengths[[call.genome for call in sample.found]]
        short = tally.bases <= LONGEST_SHORT_READ * tally.reads
        mapped = Mapped(int(lengths.sum()), amounts.index_entries, amounts.placed_bases, short)
        counts = map(summed, (tally.extracted, tally.queried, tally.intersecting, tally.sketched))
        extracted, queried, intersecting, hits = counts
        return Load(
            tally.nbytes,
            tally.bases,
            extracted,
            queried,
            intersecting,
            hits,
            mapped if maps else None,
        )

    tables = database.tables
    rows = np.diff(tables.first_sizes[0, edges])
    ids = np.diff((tables.first_sizes + tables.first_genomes).sum(axis=0)[edges])
    table_bytes = rows * graphs.kmer_bytes(database.k) + ids * graphs.ID_BYTES
    stored = np.diff(database.first_kmers[edges])
    return Job(database.k, len(database.levels), stored, rows, table_bytes, [*map(load, samples)])
