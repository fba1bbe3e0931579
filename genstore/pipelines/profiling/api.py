"""`profile`."""

import os
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Unpack

from genstore.errors import ConfigError, InputError, choose
from genstore.io.paths import PathLike
from genstore.io.reports import one_cell
from genstore.io.sample import Files, listed
from genstore.jobs import Job, Pipeline, Usual, job
from genstore.pipelines.profiling import graphs, presets
from genstore.pipelines.profiling.profiler import Profiler, rule_of
from genstore.stages.profiling.database import ProfileDatabase

Samples = Files | Mapping[str, Files]

_SUFFIXES = re.compile(r"(\.(f(ast)?[aq]|fna|bam|cram))?(\.(gz|bgz|bz2|xz|zst))?$", re.I)


@job(inputs="database reads reads2", outputs="out table kreport krona")
def profile(
    job: Job,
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
    **usual: Unpack[Usual],
) -> Pipeline:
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
    samples = chain(
        [job.sample(*first, interleaved)], (job.sample(*o, interleaved) for o in others)
    )
    cami, csv = job.open(out), job.open(table)
    reports = {
        kind: job.open_each(job.arguments[kind], "sample", files) for kind in ("kreport", "krona")
    }
    stored = ProfileDatabase(database)
    chosen = presets.named(stored.preset if preset is None else preset)
    profiler = Profiler(
        stored, chosen, rule_of(chosen, min_count, max_count, identity), maps, buckets
    )
    job.check(profiler.empty(variant))
    result, pipeline = profiler.run(job, zip(files, samples, strict=True), variant)
    for output, render in [(cami, result._cami), (csv, result._csv)]:
        if output is not None:
            output.write(render())
    for kind, by_sample in reports.items():
        for name, output in by_sample.items():
            output.write(result._report(kind, name))
    return pipeline


def _named(reads: Samples, reads2: Samples | None) -> dict[str, tuple[Files, Files | None]]:
    """Each sample's files. A lone sample is named after its first."""
    if not isinstance(reads, Mapping):
        if isinstance(reads2, Mapping):
            raise ConfigError("reads2 names samples, so reads must do so too")
        return {sample_name(reads): (reads, reads2)}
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


def sample_name(reads: Files) -> str:
    name = "".join(_SUFFIXES.sub("", Path(path).name) for path in listed(reads)[:1])
    return _label("" if name == "-" else name) or "sample"


def _label(name: object) -> str:
    return one_cell(str(name)).encode(errors="replace").decode().strip()
