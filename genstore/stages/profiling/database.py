"""A stored database for profiling, in the compact layout or in MetaStore's published one.

Both have sorted k-mers for the drive to scan, tell which genomes hold a k-mer, and give the bases
of any genome. They are checked as they are read.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.io.catalogue import Catalogue
from genstore.io.container import Container, open_container, pack_texts, unpack_texts
from genstore.io.paths import PathLike
from genstore.io.strains import natural_order
from genstore.kernels.arrays import Bytes, Int64s, UInt32s, UInt64s
from genstore.kernels.seeds import genome_seeds
from genstore.kernels.sequences.bases import unpack
from genstore.kernels.streaming import sketch_streaming
from genstore.kernels.streaming.kmers import BINS, KMER, Kmers
from genstore.kernels.streaming.sketch_streaming import SketchHits, Tables
from genstore.stages.profiling.hardware import ID_BYTES, kmer_bytes

FULL, COMPACT = "genstore profile database", "genstore profile database, compact"
REGION_BITS = 8  # a genome is cut into that many bits' worth of equal regions

# A genome's sketch lists, in the genome's order, every row of the first table that it holds. `kin`
# is how many genomes of its species hold that row. It is 0 where the row is no evidence of this
# genome: a repeat, a k-mer of low complexity, or one that only a denser sketch has.
SKETCH_ENTRY = np.dtype([("row", "<u4"), ("kin", "<u4")])

_OF_SEQUENCES = ("sequence_names", "sequence_genomes", "sequence_lengths")
_READ_LATER = ("kmers", "seeds", "labels", "bases", "spans", *_OF_SEQUENCES)


class Holders(NamedTuple):
    """Query `queries[i]` lies at `labels[i]`, which is `genome << REGION_BITS | region`."""

    queries: Int64s
    labels: UInt32s


class ProfileDatabase(ABC):
    """What the two layouts have in common.

    Attributes:
        levels: The values of k that the sketches are searched at, the largest first.
        spacing: It has one in this many of the genomes' k-mers.
        first_kmers: Where each bin starts among the k-mers; and then the end.
        sketch_sizes: By level and genome.
    """

    catalogue: Catalogue

    def __init__(self, stored: Container) -> None:
        self.stored, self.preset = stored, stored.parameters["preset"]
        self.levels: list[int] = stored.parameters["levels"]
        self.k, self.spacing = self.levels[0], int(stored.parameters.get("spacing", 1))
        self.first_kmers: Int64s = stored.arrays["first_kmers"]
        self.sketch_sizes: Int64s = stored.arrays["sketch_sizes"].reshape(len(self.levels), -1)

    def whole_catalogue(self) -> Catalogue:
        return Catalogue.from_arrays(
            self.stored.arrays | {name: self.stored.checked(name) for name in _OF_SEQUENCES}
        )

    @abstractmethod
    def scan(self, parts: Sequence[range]) -> Iterator[Kmers]:
        """The distinct k-mers of each of `parts`, which are all the bins in order."""

    @abstractmethod
    def retrieve(self, bins: range, found: Kmers) -> SketchHits:
        """Credit the genomes with the k-mers of an intersection."""

    @abstractmethod
    def table_sizes(self, edges: Sequence[int]) -> tuple[Int64s, Int64s]:
        """The rows and the modelled bytes of the sketch tables between these bins."""

    @abstractmethod
    def bases(self, genome: int) -> Bytes:
        """Its letters, with its sequences in the order of their names."""


class FullDatabase(ProfileDatabase):
    """Every k-mer, sketches with their tables at several k, and a seed index for each genome."""

    def __init__(self, stored: Container) -> None:
        super().__init__(stored)
        self.catalogue, arrays = self.whole_catalogue(), stored.arrays
        self.tables = Tables(
            arrays["table_rows"].view(KMER),
            arrays["table_sizes"],
            arrays["table_genomes"],
            arrays["table_first_sizes"].reshape(-1, BINS + 1),
            arrays["table_first_genomes"].reshape(-1, BINS + 1),
        )

    def scan(self, parts: Sequence[range]) -> Iterator[Kmers]:
        edges = 2 * self.first_kmers[[0, *(bins.stop for bins in parts)]]
        return (words.view(KMER) for words in self.stored.scan("kmers", edges))

    def retrieve(self, bins: range, found: Kmers) -> SketchHits:
        every, genomes = np.arange(len(found)), self.sketch_sizes.shape[1]
        return sketch_streaming.retrieve(self.tables, self.levels, bins, found, every, genomes)

    def table_sizes(self, edges: Sequence[int]) -> tuple[Int64s, Int64s]:
        rows = np.diff(self.tables.first_sizes[0, edges])
        ids = np.diff((self.tables.first_sizes + self.tables.first_genomes).sum(axis=0)[edges])
        return rows, rows * kmer_bytes(self.k) + ids * ID_BYTES

    def sketch(self, genome: int) -> NDArray[np.void]:
        start, end = self.stored.arrays["sketch_spans"].reshape(-1, 2)[genome]
        return self.stored.arrays["sketches"][start:end].view(SKETCH_ENTRY)

    def seed_index(self, genome: int) -> UInt64s:
        start, end = self.stored.arrays["seed_spans"].reshape(-1, 2)[genome]
        return self.stored.checked("seeds")[start:end]

    def bases(self, genome: int) -> Bytes:
        return genome_seeds.spelled(self.seed_index(genome), self.catalogue.genome_lengths[genome])


class CompactDatabase(ProfileDatabase):
    """A subsample of the k-mers, and the genomes at two bits a base. An ambiguous base is an A.

    `kmers` has a word for each k-mer and genome that holds it, and `labels` says where. `spans` has
    four numbers for each sequence, genome by genome: its start in `bases`, its length, and where
    its name starts and ends. In `catalogue` each genome is one sequence, so that opening a database
    costs nothing for its contigs.
    """

    def __init__(self, stored: Container) -> None:
        super().__init__(stored)
        lengths = stored.arrays["genome_lengths"]
        names, genomes = pack_texts([""] * len(lengths)), np.arange(len(lengths), dtype=np.int32)
        brief: list[NDArray[Any]] = [names, genomes, lengths]
        arrays = stored.arrays | dict(zip(_OF_SEQUENCES, brief, strict=True))
        self.catalogue = Catalogue.from_arrays(arrays)

    def entries(self, name: str, bins: range) -> NDArray[np.unsignedinteger]:
        return self.stored.part(name, self.first_kmers[bins.start], self.first_kmers[bins.stop])

    def scan(self, parts: Sequence[range]) -> Iterator[Kmers]:
        for words in (self.entries("kmers", bins) for bins in parts):
            yield as_kmers(words[np.diff(words, prepend=~words[:1]) != 0])

    def holders(self, bins: range, queries: Sequence[UInt64s]) -> list[Holders]:
        """For each of several sorted arrays of queries. What none of them needs is not read."""
        words = self.entries("kmers", bins if any(map(len, queries)) else range(0))
        found = []
        for asked in queries:
            firsts = words.searchsorted(asked)
            hit = np.flatnonzero(words.take(firsts, mode="clip") == asked if len(words) else [])
            counts = words.searchsorted(asked[hit], "right") - firsts[hit]
            rows = np.repeat(firsts[hit] - counts.cumsum() + counts, counts)
            found.append((hit.repeat(counts), rows + np.arange(len(rows))))
        labels = self.entries("labels", bins if any(len(rows) for _, rows in found) else range(0))
        return [Holders(hit, labels[rows].astype(np.uint32)) for hit, rows in found]

    def retrieve(self, bins: range, found: Kmers) -> SketchHits:
        ((queries, labels),) = self.holders(bins, [found["high"]])
        hits = np.bincount(labels >> REGION_BITS, minlength=self.sketch_sizes.shape[1])
        return SketchHits(hits[None], queries, queries)

    def table_sizes(self, edges: Sequence[int]) -> tuple[Int64s, Int64s]:
        rows = np.diff(self.first_kmers[edges])
        return rows, rows * ID_BYTES

    def sequences(self, genome: int) -> Iterator[tuple[str, Bytes]]:
        """Each one's name and letters."""
        spans = self._spans(genome)
        names = self.stored.part("sequence_names", first := spans[:, 2].min(), spans[:, 3].max())
        for (_, _, start, end), text in zip(spans, self._letters(spans), strict=True):
            yield unpack_texts(names[start - first : end - first])[0], text

    def bases(self, genome: int) -> Bytes:
        return np.concatenate(list(self._letters(self._spans(genome))))

    def _spans(self, genome: int) -> Int64s:
        first, end = 4 * self.stored.arrays["first_spans"][genome : genome + 2]
        return self.stored.part("spans", first, end).reshape(-1, 4)

    def _letters(self, spans: Int64s) -> Iterator[Bytes]:
        """As a rule a genome's sequences lie together, and are read at once."""
        starts, ends = spans[:, 0] // 4, (spans[:, 0] + spans[:, 1] + 3) // 4
        is_together = ends.max() - starts.min() <= 2 * (ends - starts).sum()
        for some in [slice(None)] if is_together else [slice(i, i + 1) for i in range(len(spans))]:
            first = starts[some].min()
            text = unpack(self.stored.part("bases", first, ends[some].max()))
            yield from (text[start - 4 * first :][:length] for start, length, _, _ in spans[some])


def open_database(path: PathLike) -> FullDatabase | CompactDatabase:
    remedy = "build one with `genstore build --for profile`"
    stored = open_container(path, [FULL, COMPACT], remedy, later=_READ_LATER)
    return FullDatabase(stored) if stored.kind == FULL else CompactDatabase(stored)


def as_kmers(words: UInt64s) -> Kmers:
    kmers = np.zeros(len(words), KMER)
    kmers["high"] = words
    return kmers


def in_genome_order(catalogue: Catalogue) -> Int64s:
    """The sequences by genome and by name. Depth is measured in windows along a genome, which the
    order of its contigs in a file must not move."""
    keys = list(map(natural_order, catalogue.sequence_names))
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    return order[np.argsort(catalogue.sequence_genomes[order], kind="stable")]


def positions_in_genomes(catalogue: Catalogue, order: Int64s | None = None) -> Int64s:
    """Where each sequence starts in its genome."""
    order = in_genome_order(catalogue) if order is None else order
    lengths, positions = catalogue.sequence_lengths[order], np.empty(len(order), np.int64)
    positions[order] = lengths.cumsum() - lengths
    firsts = catalogue.genome_lengths.cumsum() - catalogue.genome_lengths
    return np.asarray(positions - firsts[catalogue.sequence_genomes])
