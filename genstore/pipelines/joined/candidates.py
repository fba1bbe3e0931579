"""MetaStore's candidates, feeding a classifier database of just those species.

MetaStore's rounds, then the GPUs' tables are built on the fly, and then the reads are classified.
"""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

from genstore.errors import InputError
from genstore.io.genomes import Genomes
from genstore.io.output import Outputs
from genstore.io.paths import PathLike, display_name, is_file
from genstore.io.reference import Reference
from genstore.io.sample import Files, listed
from genstore.pipelines.classifying.api import classify
from genstore.pipelines.joined.joining import System, joined
from genstore.pipelines.profiling.api import profile
from genstore.sim.trace import Trace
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
    system, collection = System(ssd, host, settings, placement), Genomes(genomes, taxonomy, taxids)
    for path in listed(reads, reads2):
        if not is_file(path) and (str(path) == "-" or Path(path).exists()):
            raise InputError(display_name(path), "the reads are read twice, so they must be a file")
    both: dict[str, Any] = {"interleaved": interleaved, "progress": progress}
    both |= {"threads": threads, "memory": memory}
    with (
        system.reporting([database, *collection.inputs], report) as report_file,
        tempfile.TemporaryDirectory(prefix="genstore-") as folder,
    ):
        options = system.for_half(gpus=False) | both
        profiling = profile(database, reads, reads2, abundance="stats", **options)
        species = profiling.result.taxids
        if lacking := [taxid for taxid in species if collection.taxonomy.node(taxid) is None]:
            problem = f"it finds taxid {lacking[0]}, which none of the genomes has"
            raise InputError(database, f"{problem}; give those that it was built from")
        classifying = classify(
            list(_files_of(species, collection, Path(folder))),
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


def _files_of(species: Collection[int], genomes: Genomes, folder: Path) -> Iterator[Path]:
    """The files of these species. One that holds others too is copied without them."""
    tree, nodes = genomes.taxonomy, {genomes.taxonomy.node(taxid) for taxid in species}
    wanted = {int(t) for n, t in enumerate(tree.taxids) if not nodes.isdisjoint(tree.lineage(n))}
    for number, (file, taxids) in enumerate(zip(genomes.files, genomes.file_taxids, strict=True)):
        chosen = [taxid in wanted for taxid in taxids]
        if all(chosen):
            yield file
        elif any(chosen):
            yield _written(folder / str(number) / file.name, compress(_sequences(file), chosen))
    if not species:  # a database needs a genome, and this one matches nothing
        name, _ = next(_sequences(genomes.files[0]))
        yield _written(folder / genomes.files[0].name, [(name, b"N")])


def _sequences(file: Path) -> Iterator[tuple[str, bytes]]:
    reference = Reference(file)
    for (bases, starts, ends), first in reference.batches():
        for number, span in enumerate(map(slice, starts, ends), first):
            yield reference.names[number], bases[span].tobytes()


def _written(path: Path, sequences: Iterable[tuple[str, bytes]]) -> Path:
    path.parent.mkdir(exist_ok=True)
    with Outputs() as outputs:
        output = outputs.open(path, compress=False)
        for name, bases in sequences:
            output.write(b">%s\n%s\n" % (name.encode(errors="surrogateescape"), bases))
    return path


def _in_turn(profiling: Trace, classifying: Trace) -> Trace:
    """Both halves have a stage that sorts, so the first half's steps get other names."""
    first = ([replace(n, step=f"{n.name} (MetaStore)") for n in each] for each in profiling.rounds)
    name = f"MetaStore, then {classifying.name}"
    return joined(name, profiling, classifying, [*first, *classifying.rounds])
