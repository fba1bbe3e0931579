"""MetaStore's intersection as a drive program."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from genstore import programs
from genstore.io.paths import PathLike
from genstore.jobs import Budget, Dataset
from genstore.kernels.streaming import kmers
from genstore.kernels.streaming.intersection import intersect
from genstore.kernels.streaming.kmers import KMER, Kmers
from genstore.programs import Module, Outlet, Piece, Prepared, Queue
from genstore.programs.program import Program
from genstore.sim.graph import Stage
from genstore.stages.profiling import hardware
from genstore.stages.profiling.database import ProfileDatabase, open_database
from genstore.stages.profiling.parts import bounded_intersection
from genstore.stages.profiling.store import KmerStore, Room, parts

_PIECE_KMERS = programs.PIECE_BYTES // KMER.itemsize


def intersection_program(database: PathLike) -> Program:
    """Make a drive program that outputs the reads' k-mers found in `database`, as MetaStore does.

    Its output is the reads' distinct canonical k-mers that the database has, sorted. Each is two
    little-endian 64-bit words, filled from the top of the first with two bits a base: A, C, G and T
    are 0 to 3.

    Args:
        database: From `build_database(kind="profile")`. By default that has one 25-mer in 64, and
            with `preset="paper"` every 60-mer.

    Examples:
        >>> import genstore as gs
        >>> viruses, taxonomy = gs.example("bee_viruses.fa.gz"), gs.example("lineages.tsv.gz")
        >>> _ = gs.build_database(viruses, kind="profile", taxonomy=taxonomy, out="bee.db")
        >>> run = gs.intersection_program("bee.db").run(gs.example("bee_reads.fq.gz"))
        >>> run.result.nbytes // 16  # k-mers
        251
    """
    function = partial(_intersecting, open_database(database))
    declared: Any = {"units": _JOIN.units, "made_from": [Path(database).absolute()]}
    return Program(
        [Prepared(_JOIN.name, function, ["out", "reads"], {"reads": "read"}, **declared)]
    )


def _join(queries: Queue, database: Queue, out: Outlet) -> dict[str, int]:
    """Take from each side as far as the other has reached."""
    ours, theirs = queries.peek(), database.peek()
    if len(ours) and len(theirs):
        mine = queries.read(int(np.searchsorted(ours, theirs[-1:], "right")[0]))
        stored = database.read(int(np.searchsorted(theirs, ours[-1:], "right")[0]))
        out.write(mine[intersect(mine, stored)])
    else:
        mine, stored = queries.read(), database.read()
    return {"query_kmers": len(mine), "database_kmers": len(stored)}


_JOIN = Module(
    "intersection",
    _join,
    ["queries", "database", "out"],
    {"queries": KMER, "database": KMER},
    units=hardware.COMPARING,
    host_rates=hardware.HOST_RATES,
)


def _intersecting(
    database: ProfileDatabase, reads: programs.Reading, accounts: programs.Accounts
) -> Stage:
    store, nbytes = KmerStore(database.k, Room(Budget(None).room // 2)), 0
    for (batch,) in reads(False):
        nbytes += int(batch.sizes.sum())
        for stretch in kmers.stretches(batch.sequences, database.k):
            store.add(store.filed(stretch.pieces))
    prepared = dict.fromkeys(["extracted_kmers", "sorted_kmers"], int(store.sizes.sum()))
    accounts.setup_ops |= prepared
    accounts.scales_with |= dict.fromkeys(["queries", *prepared], "reads")
    accounts.scales_with["database_kmers"] = "database"
    accounts.prepared["queries"] = "reads"
    accounts.sizes["reads"] = nbytes

    queries = (
        store.count(bins, _PIECE_KMERS, np.empty).kmers for bins in parts(store.sizes, _PIECE_KMERS)
    )
    stored = database.scan(parts(np.diff(database.first_kmers), _PIECE_KMERS))
    sides = zip(_JOIN.inputs, (queries, stored), strict=True)
    datasets = [Dataset(name, _pieces(side, database.k)) for name, side in sides]
    accounts.scales_with[_JOIN.name] = partial(bounded_intersection, _JOIN.name, "reads")
    accounts.scales_with["query_kmers"] = "reads"
    return _JOIN.start(list(_JOIN.inputs), accounts).stage(datasets)


def _pieces(arrays: Iterable[Kmers], k: int) -> Iterator[tuple[Piece, int]]:
    """On flash, a k-mer takes only the bytes that its bases need."""
    for array in arrays:
        for first in range(0, len(array), _PIECE_KMERS):
            part = array[first : first + _PIECE_KMERS]
            yield Piece(part.view(np.uint8), False), len(part) * hardware.kmer_bytes(k)
    yield Piece(programs.NOTHING, True), 0
