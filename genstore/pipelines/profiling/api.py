"""`profile`: the options, inputs and reports of taxonomic profiling."""

from collections.abc import Iterator
from itertools import chain
from typing import Unpack

from genstore.errors import choose
from genstore.io.paths import PathLike
from genstore.io.sample import Sample
from genstore.io.sheets import Listing, Samples, named_samples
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
    samples: Listing | None = None,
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
    """Find a metagenomic sample's species and their abundances, timed as MetaStore would run it.

    Args:
        database: From `build_database(kind="profile")`.
        reads: One sample's file or files; or a mapping from the names of several samples to
            theirs. All samples share one pass over the database.
        reads2: The second mates, likewise. A mapping may leave out the samples that have none.
        samples: In place of those, a sample sheet such as nf-core's or a QIIME 2 manifest. A
            mapping here stands for `reads`.
        abundance: "stats" aligns a weighted subsample of a large sample's reads, and "map" aligns
            all. By default it is "stats", or "map" with the preset "paper".
        out: Where to write a CAMI profile, with every sample in it.
        table: Where to write `result.species` as CSV.
        candidates: Likewise `result.genomes`: every genome with a hit, and why it was or was not
            called.
        matrix: Likewise `result.by_sample()`: the abundance of each species in each sample.
        kreport, krona: Where to write a Kraken-style report and Krona's text. With several samples
            the name must hold "{sample}".
        preset: "default", or "paper" for the published k-mer exclusion and rule for calling a
            species. By default, the one that the database was built with.
        min_count, max_count: A sample's k-mers with counts outside this range are excluded.
        identity: The average nucleotide identity (ANI) to a genome that a strain needs to count as
            its species.
        buckets: How many ranges the simulated host sorts the k-mers in. It changes only the time.
        variant: The system that is timed; the answer is the same for all. "ms" is MetaStore,
            "ms-nol" the same with no overlap of sorting and scanning, "ms-nidx" with no stored seed
            indexes, and "ms-pipe" in host software. "a-opt" is Metalign, "a-opt+kss" Metalign with
            K-mer Sketch Streaming, and "p-opt" Kraken2.
        host: Some presets have an accelerator: "topsort" for sorting, "sieve" for the lookups of
            "p-opt", and "gencache" for mapping.

    The other options are those of `filter_reads`.

    Examples:
        >>> import genstore as gs
        >>> genomes = [gs.example("bee_viruses.fa.gz"), gs.example("lambda.fa.gz")]
        >>> taxonomy = gs.example("lineages.tsv.gz")
        >>> _ = gs.build_database(genomes, kind="profile", taxonomy=taxonomy, out="all.db")
        >>> species = gs.profile("all.db", gs.example("bee_reads.fq.gz")).result.species
        >>> print(species[["species", "identity", "abundance"]].round(2))
                       species  identity  abundance
        0  Deformed wing virus      0.98        1.0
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
