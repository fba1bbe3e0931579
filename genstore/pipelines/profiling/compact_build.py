"""Builds a database in the compact layout: one pass over the genomes, and an external sort."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from genstore.errors import CapacityError, ConfigError
from genstore.io.catalogue import Catalogue
from genstore.io.container import ContainerWriter
from genstore.io.excerpts import Excerpts
from genstore.io.genomes import Genomes
from genstore.io.shelf import Shelf
from genstore.jobs import Budget, Workers, run_ahead
from genstore.kernels.arrays import Bytes, Int64s, UInt32s, UInt64s
from genstore.kernels.sequences.bases import Sequences, pack
from genstore.kernels.streaming.kmers import BIN_SHIFT, BINS
from genstore.kernels.streaming.sketch_streaming import low_complexity
from genstore.kernels.streaming.subsampling import subsample
from genstore.pipelines.profiling.presets import SPACING
from genstore.stages.profiling import database
from genstore.stages.profiling.database import COMPACT, REGION_BITS, CompactDatabase
from genstore.stages.profiling.runs import KmerRuns, bin_bounds, firsts_of
from genstore.stages.profiling.store import parts

_MOST_GENOMES = 2 ** (32 - REGION_BITS)
_BYTES_PER_KMER = 80  # while a run or a part is sorted
_LEAST_AT_ONCE, _PARTS = 2**17, 256
_TASK_BASES, _TASKS_AHEAD = 2**26, 32
_COPIED_BYTES = 2**24


class _Where(NamedTuple):
    """For each sequence: its number, its genome, its start in that, and the genome's length."""

    numbers: Int64s
    genomes: Int64s
    positions: Int64s
    genome_lengths: Int64s


class _Packed(NamedTuple):
    """The sequences `numbers` start at `starts` in `bases`."""

    numbers: Int64s
    starts: Int64s
    bases: Bytes
    kmers: UInt64s
    labels: UInt32s


def _packed(k: int, where: _Where, batch: tuple[Sequences, int]) -> _Packed:
    sequences, first = batch
    kmers, places, bounds = subsample(sequences, k, SPACING)
    rows = np.arange(len(sequences.starts)).repeat(np.diff(bounds))
    positions = where.positions[first + rows] + (places >> 1) - sequences.starts[rows]
    regions = (positions << REGION_BITS) // where.genome_lengths[first + rows]
    labels = (where.genomes[first + rows] << REGION_BITS | regions).astype(np.uint32)
    kept = ~low_complexity(database.as_kmers(kmers), k)
    numbers = where.numbers[first:][: len(sequences.starts)]
    return _Packed(numbers, sequences.starts, pack(sequences.bases), kmers[kept], labels[kept])


def _packed_remotely(k: int, task: tuple[Excerpts, _Where]) -> list[_Packed]:
    return [_packed(k, task[1], batch) for batch in task[0].batches()]


@dataclass(frozen=True)
class CompactBuilder:
    """The genomes come after those of an `old` database. An executor's tasks take whole files."""

    k: int
    workers: Workers
    budget: Budget
    executor: Executor | None
    old: CompactDatabase | None

    def build(self, genomes: Genomes, writer: ContainerWriter) -> dict[str, int]:
        added, catalogue = genomes.catalogue, self._joined(genomes)
        if (count := len(catalogue.genome_names)) > _MOST_GENOMES:
            raise CapacityError(f"a database holds {_MOST_GENOMES:,} genomes, not {count:,}")
        bases = int(catalogue.genome_lengths.sum())
        self.budget.follow(bases // 4)
        # The first bin, AAAAAA, has twice the mean, and several times that in AT-rich genomes.
        self.budget.require("sorting the k-mers", 8 * _BYTES_PER_KMER * bases // SPACING // BINS)
        shelf, order = self.budget.shelf(), database.in_genome_order(added)
        owners = added.sequence_genomes.astype(np.int64)
        where = _Where(
            np.arange(len(order)),
            owners + count - len(added.genome_names),
            database.positions_in_genomes(added, order),
            added.genome_lengths[owners],
        )
        runs, starts = KmerRuns(shelf), np.zeros(len(order), np.int64)
        writer.add_in_blocks("bases", np.uint8, self._bases(genomes.sequences, where, runs, starts))
        entries = self._write_table(writer, runs, shelf, count)
        self._write_catalogue(writer, catalogue, order, starts)
        source = {"genomes": count, "bases": bases}
        writer.finish(
            COMPACT, {"preset": "default", "levels": [self.k], "spacing": SPACING}, source
        )
        return source | {f"subsampled {self.k}-mers": entries}

    def _joined(self, genomes: Genomes) -> Catalogue:
        if genomes.catalogue.sequence_lengths.max() < self.k:
            raise ConfigError(f"no genome has {self.k} bases in a row; is k too large?")
        if self.old is None:
            return genomes.catalogue
        added, held = genomes.catalogue, self.old.whole_catalogue()
        held.refuse_any_of(added, self.old.stored.path)
        return held.joined(added, genomes.ids_beside(added.taxonomy, held.taxonomy))

    def _batches(self, excerpts: Excerpts, where: _Where) -> Iterator[_Packed]:
        if self.executor is None:
            return self.workers.map(partial(_packed, self.k, where), excerpts.batches())
        excerpts = excerpts._replace(paths=[path.absolute() for path in excerpts.paths])
        task_of = (np.bincount(excerpts.files, excerpts.lengths).cumsum() // _TASK_BASES)[
            excerpts.files
        ]
        order = np.argsort(task_of, kind="stable")
        tasks = (
            (excerpts.select(own), _Where(*(column[own] for column in where)))
            for own in np.split(order, np.flatnonzero(np.diff(task_of[order])) + 1)
        )
        done = run_ahead(self.executor, partial(_packed_remotely, self.k), tasks, _TASKS_AHEAD)
        return (batch for batches in done for batch in batches)

    def _bases(
        self, excerpts: Excerpts, where: _Where, runs: KmerRuns, starts: Int64s
    ) -> Iterator[Bytes]:
        """Meanwhile it files the k-mers in `runs`, and notes where each sequence `starts`."""
        yield from self._copied("bases")
        nbytes = self.old.stored.length("bases") if self.old else 0
        most = self._at_once(int(excerpts.lengths.sum()) // SPACING, 1)
        pending: list[tuple[UInt64s, UInt32s]] = []
        waiting = 0
        for batch in self._batches(excerpts, where):
            starts[batch.numbers] = 4 * nbytes + batch.starts
            nbytes, waiting = nbytes + len(batch.bases), waiting + len(batch.kmers)
            pending.append((batch.kmers, batch.labels))
            if waiting >= most:
                waiting = _file(pending, runs)
            yield batch.bases
        _file(pending, runs)

    def _at_once(self, kmers: int, threads: int) -> int:
        """Few enough for the cache. But every part visits every run, so both grow with the job."""
        fitting = self.budget.room // 2 // (threads + 1) // _BYTES_PER_KMER
        return min(fitting, max(_LEAST_AT_ONCE, kmers // _PARTS))

    def _copied(self, name: str) -> Iterator[Any]:
        if self.old is not None:
            length = self.old.stored.length(name)
            for start in range(0, length, _COPIED_BYTES):
                yield self.old.stored.part(name, start, min(length, start + _COPIED_BYTES))

    def _write_table(
        self, writer: ContainerWriter, runs: KmerRuns, shelf: Shelf, genomes: int
    ) -> int:
        sizes = runs.sizes + (np.diff(self.old.first_kmers) if self.old else 0)
        most = self._at_once(int(sizes.sum()), self.workers.threads)
        first_kmers, sketch_sizes = np.zeros(BINS + 1, np.int64), np.zeros(genomes, np.int64)
        labelled = []

        def words() -> Iterator[UInt64s]:
            for kmers, labels in self.workers.map(partial(self._sorted, runs), parts(sizes, most)):
                first_kmers[:] += bin_bounds(kmers)
                sketch_sizes[:] += np.bincount(labels >> REGION_BITS, minlength=genomes)
                labelled.append(shelf.put(labels))
                yield kmers

        writer.add_in_blocks("kmers", np.uint64, words())
        writer.add_in_blocks("labels", np.uint32, (labels[:] for labels in labelled))
        writer.add_all({"first_kmers": first_kmers, "sketch_sizes": sketch_sizes})
        return int(first_kmers[-1])

    def _sorted(self, runs: KmerRuns, bins: range) -> tuple[UInt64s, UInt32s]:
        """By k-mer and genome. A k-mer that a genome repeats keeps its first region."""
        kmers, labels = runs[bins]
        if self.old is not None:
            kmers = np.append(kmers, self.old.entries("kmers", bins))
            labels = np.append(labels, self.old.entries("labels", bins))
        kmers = kmers[order := np.argsort(kmers)]
        ranks = (np.diff(kmers, prepend=kmers[:1]) != 0).cumsum(dtype=np.uint64)
        pairs = np.sort(ranks << 32 | labels[order])
        kept = firsts_of(pairs >> REGION_BITS)
        return kmers[kept], pairs[kept].astype(np.uint32)

    def _write_catalogue(
        self, writer: ContainerWriter, catalogue: Catalogue, order: Int64s, starts: Int64s
    ) -> None:
        arrays, added = catalogue.arrays(), slice(-len(order), None)
        writer.add_in_blocks("sequence_names", np.uint8, [names := arrays.pop("sequence_names")])
        bounds = np.append(0, np.flatnonzero(names == 0) + 1)
        columns = starts, catalogue.sequence_lengths[added], bounds[:-1][added], bounds[added]
        spans = np.stack(columns, axis=1)[order].ravel()
        writer.add_in_blocks("spans", np.int64, [*self._copied("spans"), spans])
        arrays["first_spans"] = np.append(0, np.bincount(catalogue.sequence_genomes).cumsum())
        writer.add_all(arrays | {"genome_lengths": catalogue.genome_lengths})


def _file(pending: list[tuple[UInt64s, UInt32s]], runs: KmerRuns) -> int:
    """Make a run of what is pending. Returns how many k-mers are left: none."""
    if pending:
        kmers, labels = map(np.concatenate, zip(*pending, strict=True))
        pending.clear()
        order = np.argsort((kmers >> BIN_SHIFT).astype(np.uint16), kind="stable")
        runs.add(kmers[order], labels[order])
    return 0
