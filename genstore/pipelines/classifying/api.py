"""`classify`: the options, inputs and reports of taxonomic read classification."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Unpack

from genstore import quantities
from genstore.errors import ConfigError, choose
from genstore.io.genomes import Survey
from genstore.io.paths import PathLike, display_name
from genstore.io.reports import cami_sample_ids
from genstore.io.sample import Files, Sample, listed
from genstore.io.sheets import Listing, Samples, matrix_csv, named_samples
from genstore.jobs import Job, Pipeline, Usual, as_executor, job
from genstore.kernels.hashing.bucket_table import LAYOUTS, MAX_BUCKET, TableShape
from genstore.pipelines.classifying.chain import GpuChain, Reports
from genstore.stages.classifying.composition import Recipe
from genstore.stages.classifying.database import ClassifyDatabase
from genstore.stages.classifying.presets import Parameters, Querying
from genstore.stages.classifying.result import ClassifiedSamples, ClassifyResult
from genstore.stages.classifying.searching import Search


@job(
    inputs="database reads reads2 samples taxonomy taxids",
    outputs="out kreport cami krona composition matrix",
)
def classify(
    job: Job,
    database: Files,
    reads: Samples | None = None,
    reads2: Samples | None = None,
    *,
    samples: Listing | None = None,
    out: PathLike | None = None,
    kreport: PathLike | None = None,
    cami: PathLike | None = None,
    krona: PathLike | None = None,
    composition: PathLike | None = None,
    matrix: PathLike | None = None,
    rank: str = "species",
    expected: Recipe | None = None,
    preset: str | None = None,
    min_hits: int | None = None,
    coverage_filter: float | None = None,
    keep_calls: bool = True,
    gpus: int | None = None,
    backend: str = "auto",
    executor: Executor | None = None,
    taxonomy: PathLike | None = None,
    taxids: PathLike | None = None,
    k: int | None = None,
    window: int | None = None,
    sketch_size: int | None = None,
    max_locations: int | None = None,
    bucket_size: int | None = None,
    layout: str | None = None,
    interleaved: bool | None = None,
    **usual: Unpack[Usual],
) -> Pipeline:
    """Assign each read to a taxon with MetaCache's method, timed on a chain of simulated GPUs.

    The run's result is a `ClassifyResult`. With a sheet or a mapping of samples it is a
    `ClassifiedSamples`, and `out`, `kreport`, `krona` and `composition` must hold "{sample}".
    `interleaved` is as for `filter_reads`.

    Args:
        database: A file from `build_database`; or, with `taxonomy`, genomes to build on the fly.
        reads: One sample's file or files; or a mapping from the names of samples to theirs.
        reads2: The second mates, likewise. A mapping may leave out the samples that have none.
        samples: In place of those, a sample sheet such as nf-core's or a QIIME 2 manifest. A
            mapping here stands for `reads`.
        out: A line for each read or pair, in input order, starting with Kraken's four columns.
        kreport: A Kraken report.
        cami: A CAMI profile, with every sample in it.
        krona: Text for Krona.
        composition: A CSV file of `result.composition(rank)`.
        matrix: A CSV file of `result.by_sample(rank)`: the reads of each taxon in each sample.
        expected: A known mixture's true shares. The summary then gives `result.mixture(expected,
            rank)`.
        preset: "default" or "paper". By default, the database's.
        min_hits: The fewest feature hits for a read to be classified. By default it depends on the
            read's length.
        coverage_filter: A quantile, such as 0.1. That share of the genomes that had reads, the
            least covered first, is removed, and the reads are classified again.
        keep_calls: Whether to keep each read's taxon, which `result.calls` and `result.coverage`
            need. Past 16 MiB, they are kept in a temporary file.
        gpus: How many simulated GPUs share the database. By default, the fewest that hold it.
        backend: Where the real kernels run: "cpu", "cuda", or "auto" for a GPU if one is usable.
        executor: A `concurrent.futures.Executor` or a Dask client to search the tables on. Its
            workers must see the database's file.
        taxonomy: On the fly: as for `build_database`, like the options down to `max_locations`.
        bucket_size: On the fly: the locations in a slot of the hash table, from 1 to 8.
        layout: On the fly: the hash table as a struct of arrays ("soa") or an array of structs
            ("aos").
        memory: A limit on real memory. Past it, tables are loaded one after another.

    Examples:
        >>> import genstore as gs
        >>> viruses, taxonomy = gs.example("bee_viruses.fa.gz"), gs.example("lineages.tsv.gz")
        >>> _ = gs.build_database(viruses, kind="classify", taxonomy=taxonomy, out="bee.db")
        >>> result = gs.classify("bee.db", gs.example("bee_reads.fq.gz")).result
        >>> print(result.classified, "of", result.total, "pairs are classified")
        4435 of 5000 pairs are classified
        >>> print(result.composition()[["name", "share"]].round(3))
                                name  share
        0        Deformed wing virus  0.999
        1  Varroa destructor virus-1  0.001
    """
    sizes = {"k": k, "window": window, "sketch_size": sketch_size, "max_locations": max_locations}
    survey = None if taxonomy is None else Survey(database, taxonomy, taxids)
    shape = _shape(survey is not None, taxids, bucket_size, layout)
    chain = GpuChain(job, gpus, backend, as_executor(executor), shape if survey else None)
    quantile, files = _quantile(coverage_filter), named_samples(reads, reads2, samples)
    is_lone = samples is None and not isinstance(reads, Mapping)
    own = (out, kreport, krona, composition)
    opening: Iterable[Sample]
    if is_lone:
        opening = [job.sample(*pair, interleaved) for pair in files.values()]
        ids = [Path(display_name(sample.paths[0])).name for sample in opening]
        reports = [Reports([*map(job.open, own)], rank, expected)]
    else:
        opening = (job.sample(a, b, None if b else interleaved) for a, b in files.values())
        ids = list(cami_sample_ids(files).values())
        kinds = [job.open_each(path, "sample", files) for path in own]
        reports = [Reports([kind.get(name) for kind in kinds], rank, expected) for name in files]
    cami_file, matrix_file = job.open(cami), job.open(matrix)

    def gathered(results: list[ClassifyResult]) -> ClassifyResult | ClassifiedSamples:
        for name, result in zip(files, results, strict=True):
            result._name, result._rank = name, rank
        together = ClassifiedSamples(dict(zip(files, results, strict=True)))
        if cami_file is not None:
            cami_file.write(b"\n".join(map(ClassifyResult._cami_profile, results, ids)))
        if matrix_file is not None:
            matrix_file.write(matrix_csv(*together._matrix()))
        return results[0] if is_lone else together

    if survey is None:
        opened = ClassifyDatabase.open(_one_file(database))
        Parameters.chosen(opened.parameters, **sizes)  # any that are given must agree
    else:
        parameters = Parameters.chosen(None, preset=preset, **sizes)
        opened = chain.built(survey.genomes(job.workers.map), parameters)
    search = Search(opened, Querying.chosen(opened.parameters, preset, min_hits))
    return chain.pipeline_of_many(search, opening, reports, gathered, quantile, keep_calls)


def _quantile(given: float | None) -> float | None:
    if given is None:
        return None
    if not 0 <= (quantile := quantities.parse("coverage_filter", given)) < 1:
        raise ConfigError(f"coverage_filter is a share from 0 to below 1, got {given!r}")
    return quantile or None


def _shape(
    on_the_fly: bool, taxids: PathLike | None, bucket_size: int | None, layout: str | None
) -> TableShape:
    if not on_the_fly and (taxids, bucket_size, layout) != (None, None, None):
        raise ConfigError(
            "taxids, bucket_size and layout are for building on the fly, which takes a taxonomy"
        )
    usual = TableShape()
    bucket = usual.bucket if bucket_size is None else quantities.whole("bucket_size", bucket_size)
    if bucket > MAX_BUCKET:
        raise ConfigError(f"bucket_size must be from 1 to {MAX_BUCKET}, got {bucket}")
    return TableShape(bucket, choose("layout", layout or usual.layout, LAYOUTS))


def _one_file(database: Files) -> PathLike:
    if len(paths := listed(database)) != 1:
        raise ConfigError("give one database, or genomes with a taxonomy")
    return paths[0]
