"""A stored database: the sorted k-mers, the sketches and their tables, and the seed indexes."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from genstore.io.catalogue import Catalogue
from genstore.io.container import open_container
from genstore.io.paths import PathLike
from genstore.kernels.arrays import Int32s, Int64s, UInt64s
from genstore.kernels.streaming.kmers import BINS, KMER, Kmers
from genstore.kernels.streaming.sketch_streaming import Tables
from genstore.stages.profiling.hardware import ID_BYTES, kmer_bytes

KIND = "genstore profile database"

# A genome's sketch lists, in the genome's order, every row of the first table that it holds. `kin`
# is how many genomes of its species hold that row. It is 0 where the row is no evidence of this
# genome: a repeat, a k-mer of low complexity, or one that only a denser sketch has.
SKETCH_ENTRY = np.dtype([("row", "<u4"), ("kin", "<u4")])


class ProfileDatabase:
    """The k-mers are checked as they are scanned, and the seed indexes only if reads are mapped.

    Attributes:
        levels: The values of k that the sketches are searched at, the largest first.
        first_kmers: Where each bin starts among the k-mers; and then the end.
        sketch_sizes: By level and genome.
        sketch_shares: The share of each genome's k-mers that is sketched.
    """

    def __init__(self, path: PathLike) -> None:
        remedy = "build one with `genstore build --for profile`"
        self._stored = stored = open_container(path, [KIND], remedy, later=("kmers", "seeds"))
        arrays = stored.arrays
        self.levels: list[int] = stored.parameters["levels"]
        self.k, self.preset = self.levels[0], stored.parameters["preset"]
        self.catalogue = Catalogue.from_arrays(arrays)
        self.species = self.catalogue.genome_species
        self.first_kmers = arrays["first_kmers"]
        self.sketch_sizes = arrays["sketch_sizes"].reshape(len(self.levels), -1)
        self.sketch_shares = arrays["sketch_shares"]
        self.tables = Tables(
            arrays["table_rows"].view(KMER),
            arrays["table_sizes"],
            arrays["table_genomes"],
            arrays["table_first_sizes"].reshape(-1, BINS + 1),
            arrays["table_first_genomes"].reshape(-1, BINS + 1),
        )

    @property
    def reported_nodes(self) -> Int32s:
        """Each genome's species, or its own taxon if that is under none."""
        nodes = self.catalogue.genome_nodes
        species = self.catalogue.taxonomy.at_rank("species")[nodes]
        return np.where(species >= 0, species, nodes)

    def scan(self, parts: Sequence[range]) -> Iterator[Kmers]:
        """The k-mers of each of `parts`, which are all the bins in order."""
        edges = 2 * self.first_kmers[[0, *(bins.stop for bins in parts)]]
        return (words.view(KMER) for words in self._stored.scan("kmers", edges))

    def table_sizes(self, edges: Sequence[int]) -> tuple[Int64s, Int64s]:
        """The rows and the modelled bytes of the sketch tables between these bins."""
        rows = np.diff(self.tables.first_sizes[0, edges])
        ids = np.diff((self.tables.first_sizes + self.tables.first_genomes).sum(axis=0)[edges])
        return rows, rows * kmer_bytes(self.k) + ids * ID_BYTES

    def sketch(self, genome: int) -> NDArray[np.void]:
        start, end = self._stored.arrays["sketch_spans"].reshape(-1, 2)[genome]
        return self._stored.arrays["sketches"][start:end].view(SKETCH_ENTRY)

    def seed_index(self, genome: int) -> UInt64s:
        start, end = self._stored.arrays["seed_spans"].reshape(-1, 2)[genome]
        return self._stored.checked("seeds")[start:end]
