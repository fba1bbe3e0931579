"""The classifier's database: a catalogue, and a condensed table for each partition of it.

Sequences are numbered through the whole database, and so are their windows. A partition is a run
of consecutive sequences.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from genstore.errors import CapacityError
from genstore.io.catalogue import Catalogue
from genstore.io.container import ContainerWriter, open_container
from genstore.io.paths import PathLike
from genstore.io.shelf import let_go
from genstore.kernels.arrays import Flags, Int64s
from genstore.kernels.hashing import condensed
from genstore.kernels.hashing.condensed import Condensed
from genstore.stages.classifying.presets import Parameters

KIND = "genstore classify database"
_ARRAYS = Condensed._fields[:3]


class Partition(NamedTuple):
    sequences: range
    table: Condensed


@dataclass(frozen=True, eq=False)
class ClassifyDatabase:
    """`path` is None for one that was built on the fly."""

    catalogue: Catalogue
    parameters: Parameters
    partitions: Sequence[Partition]
    path: PathLike | None = None

    @classmethod
    def open(cls, path: PathLike) -> "ClassifyDatabase":
        remedy = "build one with `genstore build --for classify`, or give genomes with --taxonomy"
        stored = open_container(path, [KIND], remedy)
        partitions = []
        for i, entry in enumerate(stored.source["partitions"]):
            features, counts, locations = (stored.arrays[f"{name}.{i}"] for name in _ARRAYS)
            table = Condensed(features, counts, locations, entry["dropped"])
            partitions.append(Partition(range(*entry["sequences"]), table))
        catalogue = Catalogue.from_arrays(stored.arrays)
        return cls(catalogue, Parameters(**stored.parameters), partitions, path)

    @cached_property
    def first_windows(self) -> Int64s:
        return self.parameters.sketching.first_windows(self.catalogue.sequence_lengths)

    def windows(self, sequences: range) -> range:
        return range(self.first_windows[sequences.start], self.first_windows[sequences.stop])

    def overlaps(self, sequences: range) -> Iterator[range]:
        """Those sequences, cut where partitions end."""
        for own, _ in self.partitions:
            if shared := range(max(own.start, sequences.start), min(own.stop, sequences.stop)):
                yield shared

    def table(self, sequences: range, excluded: Flags | None = None) -> Condensed:
        """The table of some sequences of one partition, but for the `excluded` genomes."""
        own, whole = self._partition(sequences)
        if (sequences == own and excluded is None) or not len(whole.features):
            return whole
        columns = zip(*(piece.arrays for piece in self._pieces(sequences, excluded)), strict=True)
        features, counts, locations = map(np.concatenate, columns)
        return Condensed(features, counts, locations)

    def spectrum(self, sequences: range) -> Int64s:
        """How many features have each number of locations in some sequences."""
        features = np.zeros(self.parameters.max_locations + 1, np.int64)
        for shared in self.overlaps(sequences):
            for piece in self._pieces(shared):
                features += np.bincount(piece.counts, minlength=len(features))
        return features

    def _partition(self, sequences: range) -> Partition:
        return next(each for each in self.partitions if sequences.start in each.sequences)

    def _pieces(self, sequences: range, excluded: Flags | None = None) -> Iterator[Condensed]:
        own, whole = self._partition(sequences)
        flags = np.zeros(0, np.bool_)
        if excluded is not None:
            flags = excluded[self.catalogue.sequence_genomes].repeat(np.diff(self.first_windows))
        for piece in condensed.pieces(whole):
            if sequences == own and excluded is None:
                yield piece
            else:
                yield condensed.within(piece, self.windows(sequences), flags)
            for array in piece.arrays:
                let_go(array)


def store(
    writer: ContainerWriter,
    catalogue: Catalogue,
    parameters: Parameters,
    partitions: Iterable[Partition],
) -> dict[str, int]:
    """Write each partition as it comes, and count what the database holds."""
    entries: list[dict[str, object]] = []
    totals = np.zeros(3, np.int64)
    for sequences, table in partitions:
        for column, name in enumerate(_ARRAYS):
            dtype = table.arrays[column].dtype
            writer.add(f"{name}.{len(entries)}", dtype, _released(table, column))
        entries.append({"sequences": [sequences.start, sequences.stop], "dropped": table.dropped})
        totals += len(table.features), len(table.locations), table.dropped
        del table  # before the next is built
    writer.add_all(catalogue.arrays())
    writer.finish(KIND, asdict(parameters), {"partitions": entries})
    counted = ("features", "locations", "locations past the limit")
    return {
        "genomes": len(catalogue.genome_names),
        "bases": int(catalogue.sequence_lengths.sum()),
        "partitions": len(entries),
    } | dict(zip(counted, totals.tolist(), strict=True))


def _released(table: Condensed, column: int) -> Iterator[np.ndarray]:
    for piece in condensed.pieces(table):
        yield (array := piece.arrays[column])
        let_go(array)


def even_cuts(first_windows: Int64s, sequences: range, parts: int) -> list[int]:
    """Where each of that many runs of sequences ends, if they share the windows evenly."""
    edges = first_windows[sequences.start : sequences.stop + 1]
    goals = np.linspace(edges[0], edges[-1], parts + 1)[1:-1]
    nearest = np.searchsorted((edges[:-1] + edges[1:]) / 2, goals)
    return [*(sequences.start + nearest).tolist(), sequences.stop]


def bounded_runs(
    catalogue: Catalogue, first_windows: Int64s, sequences: range, most_windows: int
) -> Iterator[range]:
    """The sequences, in as few runs as have no more than that many windows each."""
    start = sequences.start
    while start < sequences.stop:
        end = int(np.searchsorted(first_windows, first_windows[start] + most_windows, "right")) - 1
        if end <= start:
            raise CapacityError(
                f"sequence {catalogue.sequence_names[start]!r} alone does not fit: give more memory"
            )
        yield range(start, start := min(end, sequences.stop))
