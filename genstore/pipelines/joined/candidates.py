"""MetaStore's candidates, feeding a classifier database of just those species.

MetaStore's rounds, then the GPUs' tables are built on the fly, and then the reads are classified.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from genstore.errors import InputError
from genstore.io.genomes import Genomes, Survey
from genstore.io.paths import PathLike, display_name, is_file
from genstore.io.sample import Files, listed
from genstore.pipelines.classifying.api import classify
from genstore.pipelines.joined.joining import System, joined
from genstore.pipelines.profiling.api import profile
from genstore.sim.trace import Trace
from genstore.sim.workers import Workers
from genstore.system.config import DEFAULT_HOST, DEFAULT_SSD, Settings, SsdChoice
from genstore.system.placement import Placement
from genstore.system.recipe import rerunnable
from genstore.system.run import Run


@rerunnable(
    inputs=("database", "genomes", "reads", "reads2", "taxonomy", "taxids"),
    outputs=("out", "kreport", "report"),
)
def classify_candidates(
    database: PathLike,
    genomes: Files,
    reads: Files,
    reads2: Files | None = None,
    *,
    taxonomy: PathLike,
    taxids: PathLike | None = None,
    out: PathLike | None = None,
    kreport: PathLike | None = None,
    gpus: int | None = None,
    backend: str = "auto",
    interleaved: bool | None = None,
    ssd: SsdChoice = DEFAULT_SSD,
    host: PathLike = DEFAULT_HOST,
    settings: Settings | None = None,
    placement: Placement = "storage",
    threads: int | None = None,
    memory: int | str | None = None,
    report: PathLike | None = None,
    progress: bool | None = None,
) -> Run:
    """Find a sample's species inside the drive, and classify its reads against only those.

    The result is that of `classify`, and its `upstream` is that of `profile`. The options that are
    not described here are those of `classify`.

    Args:
        database: From `build_database(kind="profile")`.
        genomes: Those that it was built from, with their `taxonomy` and `taxids`. Every genome of
            a species that is found goes into the classifier's tables.
        reads: They are read twice, so they cannot come from a pipe.
    """
    system, survey = System(ssd, host, settings, placement), Survey(genomes, taxonomy, taxids)
    for path in listed(reads, reads2):
        if not is_file(path) and (str(path) == "-" or Path(path).exists()):
            raise InputError(display_name(path), "the reads are read twice, so they must be a file")
    both: dict[str, Any] = {"interleaved": interleaved, "progress": progress}
    both |= {"threads": threads, "memory": memory}
    with system.reporting([database, *survey.inputs], report) as report_file:
        with Workers(threads) as workers:
            collection = survey.genomes(workers.map)
        options = system.for_half(gpus=False) | both
        profiling = profile(database, reads, reads2, abundance="stats", **options)
        species = profiling.result.taxids
        tree = collection.catalogue.taxonomy
        if lacking := [taxid for taxid in species if tree.node(taxid) is None]:
            problem = f"it finds taxid {lacking[0]}, which none of the genomes has"
            raise InputError(database, f"{problem}; give those that it was built from")
        classifying = classify(
            cast(Files, _of_species(species, collection)),
            reads,
            reads2,
            taxonomy=taxonomy,
            taxids=taxids,
            out=out,
            kreport=kreport,
            gpus=gpus,
            backend=backend,
            **system.for_half(gpus=True) | both,
        )
        trace = _in_turn(profiling._record.trace, classifying._record.trace)
        facts = {"candidates": f"{len(species):,} species"}
        return system.run(trace, facts, [profiling, classifying], report_file)


def _of_species(species: Collection[int], genomes: Genomes) -> Genomes:
    catalogue, tree = genomes.catalogue, genomes.catalogue.taxonomy
    nodes = {tree.node(taxid) for taxid in species}
    wanted = np.array([not nodes.isdisjoint(tree.lineage(n)) for n in catalogue.genome_nodes])
    if wanted.any():
        return genomes.select(np.flatnonzero(wanted[catalogue.sequence_genomes]))
    # A database needs a genome, and one of no length matches nothing.
    one, empty = genomes.select(np.arange(1)), np.zeros(1, np.int64)
    catalogue = replace(one.catalogue, sequence_lengths=empty)
    return replace(one, catalogue=catalogue, sequences=one.sequences._replace(lengths=empty))


def _in_turn(profiling: Trace, classifying: Trace) -> Trace:
    """Both halves have a stage that sorts, so the first half's steps get other names."""
    first = ([replace(n, step=f"{n.name} (MetaStore)") for n in each] for each in profiling.rounds)
    name = f"MetaStore, then {classifying.name}"
    return joined(name, profiling, classifying, [*first, *classifying.rounds])
