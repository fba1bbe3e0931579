"""`build_database` for the profiler and the classifier, and `list_genomes` to preview its input."""

import importlib
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Unpack

from genstore.deferred import pd
from genstore.errors import ConfigError, choose
from genstore.io.container import ContainerWriter
from genstore.io.genomes import COLUMNS, Survey
from genstore.io.paths import PathLike
from genstore.io.sample import Files
from genstore.jobs import Job, Limits, task

# For each kind, the module whose `builder` makes it, and the options that this takes.
_BUILDERS = {
    "profile": ("profiling.build", {"k", "sketch_size", "add_to", "executor"}),
    "classify": (
        "classifying.building",
        {
            "k",
            "window",
            "sketch_size",
            "max_locations",
            "partitions",
            "add_to",
            "executor",
            "backend",
        },
    ),
}


class Built(dict[str, int]):
    """What a database holds, in counts. `left_out` has the reason for each path not taken."""

    left_out: dict[str, str]


@task()
def list_genomes(
    job: Job,
    genomes: Files,
    *,
    taxonomy: PathLike,
    taxids: PathLike | None = None,
    **usual: Unpack[Limits],
) -> "pd.DataFrame":
    """List the genomes and taxa that `build_database` would take from the same arguments.

    Returns:
        A row for each `genome`: its `source` files, its `sequences` and `bases`, its `taxid`,
        `taxon` and `rank`, and what that was `found_by`. `attrs["left_out"]` has the reason for
        each path that was not taken.

    Examples:
        >>> import genstore as gs
        >>> taxonomy = gs.example("lineages.tsv.gz")
        >>> genomes = gs.list_genomes(gs.example("bee_viruses.fa.gz"), taxonomy=taxonomy)
        >>> print(genomes[["bases", "taxon"]])
           bases                      taxon
        0  10140        Deformed wing virus
        1  10112  Varroa destructor virus-1
        2  10149        Deformed wing virus
        3  10154        Deformed wing virus
    """
    found = Survey(genomes, taxonomy, taxids).genomes(job.workers.map)
    table = pd.DataFrame(found.rows(), columns=list(COLUMNS))
    table.attrs["left_out"] = dict(found.left_out)
    return table


@task(outputs="out")
def build_database(
    job: Job,
    genomes: Files,
    *,
    kind: str,
    out: PathLike,
    taxonomy: PathLike,
    taxids: PathLike | None = None,
    preset: str | None = None,
    k: int | Sequence[int] | None = None,
    window: int | None = None,
    sketch_size: int | None = None,
    max_locations: int | None = None,
    partitions: int | None = None,
    add_to: PathLike | None = None,
    executor: Executor | None = None,
    backend: str | None = None,
    **usual: Unpack[Limits],
) -> Built:
    """Build a database of reference genomes for `profile` or for `classify`, and store it.

    Args:
        genomes: FASTA files, folders of them, or a text file that lists their paths.
        kind: The function that it is for: "profile" or "classify".
        taxonomy: A folder with NCBI's dump, or a table of GTDB lineages.
        taxids: A table with a file's or a sequence's name, and its taxid.
        preset: "default", or "paper" for the published settings.
        k: The length of a k-mer. To profile, up to 32 gives the compact layout, which subsamples
            the k-mers. A k up to 64, a list of every k for the sketches, or a `sketch_size` gives
            MetaStore's published layout, which has them all.
        window: To classify: the bases in a window, at most 128.
        sketch_size: To profile: the fewest k-mers in a genome's sketch. To classify: the MinHash
            features of a window, at most 32.
        max_locations: To classify: the most locations that a feature keeps in a partition.
        partitions: To classify: how many parts to split the hash table into, without splitting a
            sequence. A low `memory` may call for more.
        add_to: An existing database to extend. Its genomes come first, and it may be `out` too.
        executor: A `concurrent.futures.Executor` or a Dask client to build on. Its workers must
            see the genomes' files.
        backend: To classify: "cpu", "cuda", or "auto" for a GPU if one is usable.

    Returns:
        A dict of counts. Its attribute `left_out` has the reason for each path that was not taken.

    Examples:
        >>> import genstore as gs
        >>> viruses, taxonomy = gs.example("bee_viruses.fa.gz"), gs.example("lineages.tsv.gz")
        >>> built = gs.build_database(viruses, kind="classify", taxonomy=taxonomy, out="bee.db")
        >>> built["genomes"], built["bases"]
        (4, 40555)
    """
    module, takes = _BUILDERS[kind := choose("kind", kind, _BUILDERS)]
    options = set().union(*(each for _, each in _BUILDERS.values()))
    given = {name: job.arguments[name] for name in options if job.arguments[name] is not None}
    if foreign := given.keys() - takes:
        raise ConfigError(f"a database for {kind} has no option {min(foreign)}")
    builder = importlib.import_module(f"genstore.pipelines.{module}").builder
    survey = Survey(genomes, taxonomy, taxids)
    writer = ContainerWriter(job.open(out, compress=False))
    build = builder(job.workers, job.budget, preset, **given)  # which checks the options first
    built = Built(build(found := survey.genomes(job.workers.map), writer))
    built.left_out = dict(found.left_out)
    return built
