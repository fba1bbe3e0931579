"""Building partitions, one after another or on an executor, and adding them to a database."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import numpy as np

from genstore import quantities
from genstore.errors import CapacityError
from genstore.io.catalogue import Catalogue
from genstore.io.container import ContainerWriter
from genstore.io.excerpts import Excerpts
from genstore.io.genomes import Genomes
from genstore.io.paths import PathLike
from genstore.jobs import Budget, Workers, as_executor, run_ahead
from genstore.kernels.arrays import Int64s
from genstore.kernels.hashing import condensed
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.kernels.hashing.minhash import NONE
from genstore.kernels.sequences import dust
from genstore.kernels.sequences.bases import Sequences
from genstore.stages.classifying import database
from genstore.stages.classifying.backend import Backend
from genstore.stages.classifying.cuda import choose_backend
from genstore.stages.classifying.database import ClassifyDatabase, Partition
from genstore.stages.classifying.presets import Parameters

# 7.5 Gbp by default, about what the thesis puts on one GPU. Its locations have 32-bit offsets.
_MOST_WINDOWS = 2**26
_BUILDING_BYTES = 8 + 4 + 2  # for each location at most: its entry, a feature and a count
_MOST_COPIES = 16  # of a feature in a bacterial genome, as a rule: it may have 15 rRNA operons


@dataclass(frozen=True)
class _Order:
    """All that a process which sees the same files needs to build one partition.

    Attributes:
        first_windows: Those of `sequences`, and of the next.
    """

    excerpts: Excerpts
    sequences: range
    first_windows: Int64s
    parameters: Parameters
    shape: TableShape

    def build(self, backend: Backend, workers: Workers) -> Partition:
        def batches() -> Iterator[tuple[Sequences, int]]:
            plain = ((s, int(self.first_windows[first])) for s, first in self.excerpts.batches())
            if (level := self.parameters.dust_level) is None:
                return plain
            return workers.map(lambda batch: (dust.mask(batch[0], level), batch[1]), plain)

        windows = int(self.first_windows[-1] - self.first_windows[0])
        table = backend.build(batches, windows, self.parameters.sketching, self.shape)
        return Partition(self.sequences, table)


def _build_remotely(backend: str, numbered: tuple[int, _Order]) -> Partition:
    with Workers(1) as workers:
        return numbered[1].build(choose_backend(backend, workers, turn=numbered[0]), workers)


@dataclass(frozen=True)
class Builder:
    """With an executor, each partition is one task of one thread."""

    parameters: Parameters
    workers: Workers
    budget: Budget
    backend: str = "auto"
    executor: Executor | None = None
    shape: TableShape = TableShape()  # noqa: RUF009

    def in_memory(self, genomes: Genomes) -> ClassifyDatabase:
        """On the fly: no file is written."""
        genomes = self._in_turns(genomes)
        catalogue, partitions = genomes.catalogue, []
        for partition in self._partitions(genomes, catalogue, self._runs(catalogue, 0, 1)):
            # Locations lie where their entries were sorted, which took twice the room.
            nbytes = sum(array.nbytes for array in partition.table.arrays)
            nbytes += partition.table.locations.nbytes
            self.budget.take("a database built on the fly", nbytes)
            partitions.append(partition)
        return ClassifyDatabase(catalogue, self.parameters, partitions)

    def store(
        self, genomes: Genomes, writer: ContainerWriter, parts: int, old: ClassifyDatabase | None
    ) -> dict[str, int]:
        """The genomes go into `parts` partitions or more, after those of an `old` database."""
        genomes = self._in_turns(genomes)
        catalogue, kept = genomes.catalogue, list(old.partitions) if old else []
        if old:
            old.catalogue.refuse_any_of(catalogue, old.path or "")
            ids = genomes.ids_beside(catalogue.taxonomy, old.catalogue.taxonomy)
            catalogue = old.catalogue.joined(catalogue, ids)
        runs = self._runs(catalogue, kept[-1].sequences.stop if kept else 0, parts)
        built = self._partitions(genomes, catalogue, runs)
        # Every partition costs a lookup for each feature, so a small addition joins the last.
        if kept and parts == 1 and self._has_room(catalogue, kept[-1].sequences.start):
            built = map(partial(self._joined, kept.pop()), built)
        return database.store(writer, catalogue, self.parameters, chain(kept, built))

    def _in_turns(self, genomes: Genomes) -> Genomes:
        """A feature keeps its first locations, which one species' strains must not use up.

        So where strains are many, every species' first genome comes first, then its second, ...
        """
        seen: Counter[int] = Counter()
        turns = []
        for species in genomes.catalogue.genome_species.tolist():
            turns.append(seen[species])
            seen[species] += 1
        if max(seen.values()) * _MOST_COPIES <= self.parameters.max_locations:
            return genomes
        owners = genomes.catalogue.sequence_genomes
        return genomes.select(np.argsort(np.array(turns)[owners], kind="stable"))

    def _has_room(self, catalogue: Catalogue, start: int) -> bool:
        """Whether the sequences from `start` on fit one partition, and its limit every genome."""
        genomes = len(np.unique(catalogue.sequence_genomes[start:]))
        fits = len(self._runs(catalogue, start, 1)) == 1
        return fits and genomes <= self.parameters.max_locations

    def _runs(self, catalogue: Catalogue, start: int, parts: int) -> list[range]:
        firsts = self.parameters.sketching.first_windows(catalogue.sequence_lengths)
        if firsts[-1] >= NONE:
            raise CapacityError(f"a database has fewer than 2^32 windows, not {firsts[-1]:,}")
        most = _MOST_WINDOWS
        if self.budget.limited:
            most = min(most, self.budget.room // (_BUILDING_BYTES * self.parameters.sketch_size))
        sequences = range(start, len(firsts) - 1)
        cuts = database.even_cuts(firsts, sequences, min(parts, len(sequences)))
        return [
            run
            for cut in pairwise([start, *cuts])
            for run in database.bounded_runs(catalogue, firsts, range(*cut), most)
        ]

    def _partitions(
        self, genomes: Genomes, catalogue: Catalogue, runs: list[range]
    ) -> Iterator[Partition]:
        firsts = self.parameters.sketching.first_windows(catalogue.sequence_lengths)
        start, paths = runs[0].start, [path.absolute() for path in genomes.sequences.paths]
        excerpts = genomes.sequences._replace(paths=paths) if self.executor else genomes.sequences
        shape = self.shape._replace(limit=self.parameters.max_locations)
        orders = (
            _Order(
                excerpts.select(slice(run.start - start, run.stop - start)),
                run,
                firsts[run.start : run.stop + 1],
                self.parameters,
                shape,
            )
            for run in runs
        )
        backend = choose_backend(self.backend, self.workers)
        if self.executor is None:
            return (order.build(backend, self.workers) for order in orders)
        return run_ahead(self.executor, partial(_build_remotely, self.backend), enumerate(orders))

    def _joined(self, old: Partition, new: Partition) -> Partition:
        limit = self.parameters.max_locations
        table = condensed.joined([old.table, new.table], limit, self.workers.each)
        return Partition(range(old.sequences.start, new.sequences.stop), table)


def builder(
    workers: Workers,
    budget: Budget,
    preset: str | None,
    *,
    add_to: PathLike | None = None,
    partitions: int = 1,
    executor: Executor | None = None,
    backend: str = "auto",
    **sizes: int,
) -> Callable[[Genomes, ContainerWriter], dict[str, int]]:
    """The classifier's side of `build_database`. `sizes` are the fields of `Parameters`."""
    old = None if add_to is None else ClassifyDatabase.open(add_to)
    parameters = Parameters.chosen(old.parameters if old else None, preset=preset, **sizes)
    store = Builder(parameters, workers, budget, backend, as_executor(executor)).store
    return partial(store, parts=quantities.whole("partitions", partitions), old=old)
