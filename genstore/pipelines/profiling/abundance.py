"""Step 3: how much there is of each species, by statistics or by placing the reads."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.errors import CapacityError
from genstore.io.sample import Batch
from genstore.io.shelf import let_go
from genstore.jobs import Budget, Workers
from genstore.kernels.arrays import Int64s
from genstore.kernels.seeds import unified_index
from genstore.kernels.seeds.unified_index import MAX_PIECE_BASES, SCHEME
from genstore.kernels.sequences.bases import Sequences
from genstore.pipelines.profiling.presence import Call
from genstore.pipelines.profiling.search import Tally
from genstore.stages.profiling.database import ProfileDatabase

Floats = NDArray[np.float64]

# A read is placed if its seeds look at least this close, beside its errors. That takes in the
# fast-changing genes of a strain, and leaves out most of another species.
_LEAST_IDENTITY = 0.9
_WINDOWS = 1024  # of each genome
_ORDINARY = 1.5  # a window's depth is within this factor of the median
_WINDOW_READS = 40  # enough that chance seldom takes a window beyond that
_WINDOW_BASES = 2000  # two genes: what strains gain and lose is seldom less
_LEAST_WINDOWS = 8
_BYTES_PER_SEED = 8 + 4 + 4  # its entry, the merge's spare room, and the directory


class Abundance(NamedTuple):
    """For each species found: the mean coverage of a base, and its reads or pairs.

    Attributes:
        index_entries, placed_bases: What the mapping took, if there was one.
    """

    depths: Floats
    fragments: Int64s
    index_entries: int = 0
    placed_bases: int = 0


def by_statistics(database: ProfileDatabase, tally: Tally, found: Sequence[Call]) -> Abundance:
    """A k-mer's depth is less than a base's, by the ends of the reads and by their errors."""
    kmer_depths = np.nan_to_num([call.kmer_depth for call in found])
    lengths = database.catalogue.genome_lengths[[call.genome for call in found]]
    shares = kmer_depths * lengths / (max(1, tally.kmers) * tally.accuracy**database.k)
    shares /= max(1.0, shares.sum())
    return Abundance(shares * tally.bases / lengths, (shares * tally.fragments).astype(np.int64))


def by_mapping(
    database: ProfileDatabase,
    tally: Tally,
    found: Sequence[Call],
    batches: Iterable[Batch],
    workers: Workers,
    budget: Budget,
) -> Abundance:
    genomes = [call.genome for call in found]
    indexes = [database.seed_index(genome) for genome in genomes]
    lengths = database.catalogue.genome_lengths[genomes]
    if lengths.sum() >= unified_index.MAX_BASES:
        raise CapacityError("the species found have over 2^33 bases; choose abundance 'stats'")
    budget.require("the unified index", _BYTES_PER_SEED * sum(map(len, indexes)))
    index = unified_index.merge(indexes, lengths.tolist())
    for mapped in indexes:
        let_go(mapped)
    least_share = (_LEAST_IDENTITY * tally.accuracy) ** SCHEME.k
    priors = by_statistics(database, tally, found).depths + 1e-9

    def place(batch: Batch) -> tuple[Int64s, Int64s, Int64s]:
        """Each placed piece's window and bases, and each placed fragment's species."""
        columns = []
        for mate in batch:
            pieces, owners = _pieces(mate.sequences)
            positions, scores = unified_index.place(pieces, index, least_share, priors)
            columns.append(np.array([owners, positions, scores, pieces.lengths])[:, scores > 0])
        owners, positions, scores, bases = np.concatenate(columns, axis=1)
        species = np.searchsorted(index.offsets, positions, "right") - 1
        along = (positions - index.offsets[species]) * _WINDOWS // lengths[species]
        best = np.full(len(batch[0].starts), -1)
        np.maximum.at(best, owners, scores << 32 | species)
        return species * _WINDOWS + along, bases, best[best >= 0] & 0xFFFFFFFF

    covered, fragments = np.zeros((len(found), _WINDOWS), np.int64), np.zeros(len(found), np.int64)
    for windows, bases, species in workers.map(place, batches):
        np.add.at(covered.ravel(), windows, bases)
        np.add.at(fragments, species, 1)
    read_bases = tally.read_kmers + database.k
    by_species = zip(covered, lengths.tolist(), fragments.tolist(), strict=True)
    depths = [_depth(*each, read_bases) for each in by_species]
    return Abundance(np.array(depths), fragments, len(index.entries), int(covered.sum()))


def _pieces(reads: Sequences) -> tuple[Sequences, Int64s]:
    """Each read in equal pieces that are short enough to place, and the read of each."""
    lengths = reads.lengths
    counts = -(-lengths // MAX_PIECE_BASES)
    owners = np.repeat(np.arange(len(lengths)), counts)
    ranks = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    starts, ends = (
        reads.starts[owners] + lengths[owners] * edge // counts[owners]
        for edge in (ranks, ranks + 1)
    )
    return Sequences(reads.bases, starts, ends), owners


def _depth(covered: Int64s, length: int, fragments: int, read_bases: float) -> float:
    """The mean of the ordinary windows: not what the strain lacks, nor what others pile on."""
    windows = min(_WINDOWS, fragments / _WINDOW_READS, length / max(_WINDOW_BASES, read_bases))
    if windows >= _LEAST_WINDOWS:
        sums = covered.reshape(2 ** int(np.log2(windows)), -1).sum(axis=1)
        if len(near := _ordinary(sums, sums)):
            # Piles have pulled the first median up, so it is taken again without the highest.
            return float(_ordinary(sums, near).mean() * len(sums) / length)
    return float(covered.sum() / length)


def _ordinary(sums: Int64s, among: Int64s) -> Int64s:
    """The covered windows that are near the median of `among`."""
    middle = np.sort(among)[(len(among) - 1) // 2]
    return sums.compress((sums > 0) & (sums >= middle / _ORDINARY) & (sums <= middle * _ORDINARY))
