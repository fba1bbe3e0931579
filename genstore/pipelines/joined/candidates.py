"""MetaStore's candidates, feeding a classifier database of just those species.

MetaStore's rounds, then the GPUs' tables are built on the fly, and then the reads are classified.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from genstore.errors import InputError
from genstore.io.genomes import Genomes, Survey
from genstore.io.paths import PathLike, display_name, is_file
from genstore.io.sample import Files, Sample, listed
from genstore.jobs import Job, Pipeline, Usual, job
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.pipelines.classifying.chain import GpuChain, Reports
from genstore.pipelines.profiling import presets
from genstore.pipelines.profiling.api import sample_name
from genstore.pipelines.profiling.profiler import Profiler, rule_of
from genstore.stages.classifying.presets import Parameters, Querying
from genstore.stages.classifying.searching import Search
from genstore.stages.profiling.database import ProfileDatabase


@job(inputs="database genomes reads reads2 taxonomy taxids", outputs="out kreport")
def classify_candidates(
    job: Job,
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
    **usual: Unpack[Usual],
) -> Pipeline:
    """Find a sample's species inside the drive, and classify its reads against only those.

    The result is that of `classify`, and its `upstream` is that of `profile`. The options that are
    not described here are those of `classify`.

    Args:
        database: From `build_database(kind="profile")`.
        genomes: Those that it was built from, with their `taxonomy` and `taxids`. Every genome of
            a species that is found goes into the classifier's tables.
        reads: They are read twice, so they cannot come from a pipe.
    """
    survey = Survey(genomes, taxonomy, taxids)
    chain = GpuChain(job, gpus, backend, shape=TableShape())
    for path in listed(reads, reads2):
        if not is_file(path) and (str(path) == "-" or Path(path).exists()):
            raise InputError(display_name(path), "the reads are read twice, so they must be a file")
    sample = job.sample(reads, reads2, interleaved)
    reports = Reports([job.open(out), job.open(kreport)])
    stored, collection = ProfileDatabase(database), survey.genomes(job.workers.map)
    preset = presets.named(stored.preset)
    profiler = Profiler(stored, preset, rule_of(preset), maps=False)
    found, profiling = profiler.run(job, [(sample_name(reads), sample)])
    species, tree = found.taxids, collection.catalogue.taxonomy
    if lacking := [taxid for taxid in species if tree.node(taxid) is None]:
        problem = f"it finds taxid {lacking[0]}, which none of the genomes has"
        raise InputError(database, f"{problem}; give those that it was built from")
    built = chain.built(_of_species(species, collection), Parameters())
    again = job.enter(Sample(reads, reads2, interleaved, job.progress))
    classifying = chain.pipeline(Search(built, Querying.chosen(built.parameters)), again, reports)
    facts = {"candidates": f"{len(species):,} species"}
    return profiling.then(classifying, result=lambda _, result: result._behind(found, facts))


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
