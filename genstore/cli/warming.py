"""`genstore compile`: compiles the kernels ahead of time, by running every job on bundled data."""

import compileall
import importlib.util
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import genstore as gs
from genstore import kernels, quantities
from genstore.errors import GenstoreError
from genstore.jobs import processes, run_ahead
from genstore.jobs.workers import default_threads
from genstore.kernels.compiling import jit
from genstore.kernels.formats import fastx
from genstore.pipelines.insider.applications import APPLICATIONS

_PHAGE, _VIRUSES = gs.example("lambda.fa.gz"), gs.example("bee_viruses.fa.gz")
_LONG, _PAIRS = gs.example("nanopore_reads.fq.gz"), gs.example("bee_reads.fq.gz")
_GENOMES, _TAXONOMY = [_PHAGE, _VIRUSES], gs.example("lineages.tsv.gz")


def _filters(folder: Path) -> None:
    for mode in ("em", "nm"):
        stored = gs.build_index(_VIRUSES, mode=mode, preset="sr", read_length=72)
        for reference in (_VIRUSES, stored):
            gs.filter_reads(reference, _PAIRS, mode=mode, out=folder / "out")
    gs.filter_reads(_PHAGE, _LONG, mode="nm", rule="paper")
    gs.filter_reads(_PHAGE, _LONG, mode="em")
    if importlib.util.find_spec("mappy"):
        for index in (None, gs.build_index(_VIRUSES, mode="em", read_length=72)):
            gs.map_reads(_VIRUSES, _PAIRS, preset="sr", out=folder / "out", index=index)


def _profiler(folder: Path) -> None:
    for k in (None, 60):  # the compact layout, and the published one
        gs.build_database(_GENOMES, kind="profile", taxonomy=_TAXONOMY, out=folder / "db", k=k)
        gs.profile(folder / "db", {"short": _PAIRS, "long": _LONG})
    gs.intersection_program(folder / "db").run(_PAIRS, out=folder / "out")


def _classifier(folder: Path) -> None:
    gs.build_database(
        _GENOMES, kind="classify", taxonomy=_TAXONOMY, out=folder / "db", backend="cpu"
    )
    gs.classify(
        folder / "db", _PAIRS, gpus=2, coverage_filter=0.3, out=folder / "out", backend="cpu"
    )
    gs.classify(_GENOMES, _LONG, taxonomy=_TAXONOMY, backend="cpu")


def _suffix_arrays(folder: Path) -> None:
    for gpus in (1, 3):
        _ = gs.suffix_array([_PHAGE, _PHAGE], gpus, backend="cpu").result.inverse


def _toolkit(folder: Path) -> None:
    reads = next(iter(gs.Dataset.from_reads(_LONG)))
    for k in (15, 16, 21):
        kernels.minimizers(reads, k, 10)
    for k in (21, 60):
        kmers = kernels.kmers(reads, k).kmers
        kernels.merge_join(kmers, kmers)
        kernels.kss_scan(kmers, kernels.KssTables([kmers[:99]], levels=(k, k - 5)))
    kernels.fingerprints(reads, 31)
    kernels.minhash(reads)
    kernels.chain(([0, 20], [0, 20]))
    keys = np.arange(999, dtype=np.uint32)
    (table := gs.MultiValueTable(len(keys), gpus=2, backend="cpu")).insert(keys, keys)
    table.retrieve(keys)


def _drive(folder: Path) -> None:
    run = gs.estimate_filter(mode="nm", reads="12 GB", reference="14 MB", filtered=0.99)
    gs.save_timeline(run, folder / "trace.json")
    for name in APPLICATIONS:
        gs.application(name).generate(folder / name, "1 MB")
        gs.application(name).run(folder / name)


# The slowest first, so that the processes end together.
_PARTS: dict[str, Callable[[Path], None]] = {
    "the filters and mapping": _filters,
    "the profiler": _profiler,
    "the classifier": _classifier,
    "suffix arrays": _suffix_arrays,
    "the public kernels": _toolkit,
    "the drive and its programs": _drive,
}


def _run(part: str) -> str:
    logging.getLogger("genstore").disabled = True
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(prefix="genstore-") as folder:
        _PARTS[part](Path(folder))
    return part


def compile_all(threads: int | str | None = None) -> Iterator[str]:
    """Compile in so many processes, and give each part's name once it is done."""
    count = default_threads() if threads is None else quantities.whole("threads", threads)
    if not jit.is_kept(fastx.parse):
        raise GenstoreError(
            "compiled code could not be kept: set NUMBA_CACHE_DIR to a folder that can be written, "
            "and unset NUMBA_DISABLE_JIT and NUMBA_BOUNDSCHECK"
        )
    compileall.compile_dir(Path(gs.__file__).parent, quiet=2)  # which not every installer does
    with processes(min(count, len(_PARTS))) as pool:
        yield from run_ahead(pool, _run, _PARTS)
