"""`profile`."""

from collections.abc import Iterator
from itertools import chain
from typing import Unpack

from genstore.errors import choose
from genstore.io.paths import PathLike
from genstore.io.sample import Sample
from genstore.io.sheets import Samples, named_samples
from genstore.jobs import Job, Pipeline, Usual, job
from genstore.pipelines.profiling import graphs, presets
from genstore.pipelines.profiling.profiler import Profiler, rule_of
from genstore.stages.profiling.database import open_database


@job(inputs="database reads reads2 samples", outputs="out table candidates matrix kreport krona")
def profile(
    job: Job,
    database: PathLike,
    reads: Samples | None = None,
    reads2: Samples | None = None,
    *,
    samples: PathLike | None = None,
    abundance: str | None = None,
    out: PathLike | None = None,
    table: PathLike | None = None,
    candidates: PathLike | None = None,
    matrix: PathLike | None = None,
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
        samples: In place of those, a sample sheet such as nf-core's or a QIIME 2 manifest.
        abundance: "stats" aligns a weighted share of a large sample's reads, and "map" all. By
            default it is the preset's: "map" only for "paper".
        out: Where to write a CAMI profile, with every sample in it.
        table: Where to write `result.species` as CSV.
        candidates: Likewise `result.genomes`: every genome with a hit, and the verdict on it.
        matrix: Likewise `result.by_sample()`: the abundance of each species in each sample.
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
    variant, buckets = graphs.variant_named(variant), presets.buckets(buckets)
    files = named_samples(reads, reads2, samples)
    opened: Iterator[Sample] = (
        job.sample(own, mates, None if mates and samples else interleaved)
        for own, mates in files.values()
    )
    opened = chain([next(opened)], opened)  # so that a wrong file is refused at once
    outputs = [job.open(path) for path in (out, table, candidates, matrix)]
    reports = {
        kind: job.open_each(job.arguments[kind], "sample", files) for kind in ("kreport", "krona")
    }
    stored = open_database(database)
    chosen = presets.named(stored.preset if preset is None else preset)
    way = choose(
        "abundance", chosen.abundance if abundance is None else abundance, ("map", "stats")
    )
    profiler = Profiler(
        stored, rule_of(chosen, min_count, max_count, identity), way == "map", buckets
    )
    job.check(profiler.empty(variant))
    result, pipeline = profiler.run(job, zip(files, opened, strict=True), variant)
    renders = result._cami, result._csv, result._candidates_csv, result._matrix_csv
    for output, render in zip(outputs, renders, strict=True):
        if output is not None:
            output.write(render())
    for kind, by_sample in reports.items():
        for name, output in by_sample.items():
            output.write(result._report(kind, name))
    return pipeline
