"""Steps 1 and 2 on real data: every sample's k-mers, sorted and taken past the database once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from genstore.io.sample import Batch
from genstore.io.shelf import let_go
from genstore.jobs import Budget, Workers
from genstore.kernels.arrays import Int64s
from genstore.kernels.sequences.overlaps import without_overlap
from genstore.kernels.streaming import kmers, sketch_streaming
from genstore.kernels.streaming.counting import Counted
from genstore.kernels.streaming.intersection import intersect
from genstore.kernels.streaming.kmers import BIN_SHIFT, BINS, Kmers
from genstore.kernels.streaming.read_starts import first_kmers
from genstore.pipelines.profiling import duplicates
from genstore.stages.profiling.database import ProfileDatabase
from genstore.stages.profiling.store import KmerStore, Room, Run, part_kmers, parts

_BYTES_PER_KMER = 64  # while a part is sorted and intersected
_DATABASE_KMERS_PER_QUERY = 4  # which take as much memory while they are mapped
# With no two reads to compare, this much evidence is assumed, of typical reads of that length.
_PRIOR_WEIGHT = 8 * 1024
_SHORT_ACCURACY, _LONG_ACCURACY, _LONG_READ_KMERS = 0.995, 0.92, 1000
_LEAST_ACCURACY = 0.8


@dataclass
class Tally:
    """What is known of a sample once the database has passed.

    Attributes:
        extracted, queried, intersecting, sketched: By bin: all k-mers, the distinct ones that are
            not excluded, those of them that the database has, and those that a sketch has.
        hits: By level and genome, the elements of its sketch that were found.
        rows, counts: In pieces: the sketched k-mers that were found, and how often.
        places: Where reads start, as `duplicates.no_places` counts them.
        kmers_squared: The sum over the reads of their numbers of k-mers, squared.
    """

    k: int
    extracted: Int64s
    hits: Int64s
    queried: Int64s = field(default_factory=lambda: np.zeros(BINS, np.int64))
    intersecting: Int64s = field(default_factory=lambda: np.zeros(BINS, np.int64))
    sketched: Int64s = field(default_factory=lambda: np.zeros(BINS, np.int64))
    rows: list[Int64s] = field(default_factory=list)
    counts: list[Int64s] = field(default_factory=list)
    agreement: Int64s = field(default_factory=lambda: np.zeros(2, np.int64))
    places: Int64s = field(default_factory=duplicates.no_places)
    fragments: int = 0
    reads: int = 0
    nbytes: int = 0
    bases: int = 0
    kmers_squared: int = 0

    @property
    def kmers(self) -> int:
        return int(self.extracted.sum())

    @property
    def read_kmers(self) -> float:
        """The k-mers of the read that a k-mer is in, on average."""
        return max(1.0, self.kmers_squared / max(1, self.kmers))

    @property
    def duplicate_share(self) -> float:
        return duplicates.duplicate_share(self.places, self.fragments, self.kmers)

    @property
    def accuracy(self) -> float:
        """The chance that a base was read right, by how reads of one place agree."""
        tail = self.k - _stem(self.k)
        usual = _LONG_ACCURACY if self.read_kmers > _LONG_READ_KMERS else _SHORT_ACCURACY
        agreeing, whole = self.agreement + _PRIOR_WEIGHT * np.array([usual**tail, 1])
        return max(_LEAST_ACCURACY, float(agreeing / whole) ** (1 / tail))


def _stem(k: int) -> int:
    """Half of a k-mer, if that is enough to tell one place from another."""
    return max(k // 2, min(k - 4, 20))


class _Found(NamedTuple):
    queried: Int64s
    intersecting: Int64s
    sketched: Int64s
    hits: Int64s
    rows: Int64s
    counts: Int64s
    agreement: tuple[int, int]
    places: Int64s


class KmerSearch:
    """Call `extract` for each sample, and then `scan`.

    Args:
        kept_counts: A sample's k-mers are excluded unless they occur that often.
    """

    def __init__(
        self, database: ProfileDatabase, kept_counts: range, workers: Workers, budget: Budget
    ) -> None:
        self._database, self._kept_counts, self._workers = database, kept_counts, workers
        self._room, self._sorting_bytes = Room(budget.room * 3 // 4), budget.room // 4
        self._is_limited = budget.limited
        self._stores: list[tuple[KmerStore, Counted]] = []  # with the k-mers that reads start with
        self._tallies: list[Tally] = []

    def extract(self, batches: Iterable[Batch], molecules_count_once: bool) -> Tally:
        k, store = self._database.k, KmerStore(self._database.k, self._room)
        tally = Tally(k, store.sizes, np.zeros_like(self._database.sketch_sizes))
        starts = duplicates.Starts()

        def file(batch: Batch) -> tuple[list[Run], Kmers, list[int]]:
            mates = [mate.sequences for mate in batch]
            lengths = np.concatenate([mate.lengths for mate in mates])
            nbytes = sum(int(mate.sizes.sum()) for mate in batch)
            if len(mates) == 2 and molecules_count_once:
                mates[1] = without_overlap(mates[0], mates[1], k)
            runs = [store.filed(s.pieces) for mate in mates for s in kmers.stretches(mate, k)]
            squared = sum(int((np.maximum(mate.lengths - k + 1, 0) ** 2).sum()) for mate in mates)
            firsts = first_kmers(mates[0], k, starts.limit if molecules_count_once else 0)
            sums = [len(batch[0].starts), len(lengths), nbytes, int(lengths.sum()), squared]
            return runs, firsts, sums

        totals = [0] * 5
        for runs, firsts, sums in self._workers.map(file, batches):
            starts.add(firsts)
            for run in runs:
                store.add(run)
            totals = [total + more for total, more in zip(totals, sums, strict=True)]
        tally.fragments, tally.reads, tally.nbytes, tally.bases, tally.kmers_squared = totals
        self._stores.append((store, starts.counted()))
        self._tallies.append(tally)
        return tally

    def scan(self) -> Sequence[Tally]:
        """Threads take parts that suit the cache. Buckets only group the work that was done."""
        stored = np.diff(self._database.first_kmers) // _DATABASE_KMERS_PER_QUERY
        weights = np.max([stored, *(store.sizes for store, _ in self._stores)], axis=0)
        threads, total = self._workers.threads, int(weights.sum())
        most = part_kmers(self._sorting_bytes, threads, _BYTES_PER_KMER, total)
        cut = parts(weights, most)
        searched = self._workers.map(
            partial(self._search, most), zip(cut, self._database.scan(cut), strict=True)
        )
        for bins, every in zip(cut, searched, strict=True):
            for tally, found in zip(self._tallies, every, strict=True):
                tally.queried[bins.start : bins.stop] = found.queried
                tally.intersecting[bins.start : bins.stop] = found.intersecting
                tally.sketched[bins.start : bins.stop] = found.sketched
                tally.hits += found.hits
                tally.agreement += found.agreement
                tally.places += found.places
                tally.rows.append(found.rows)
                tally.counts.append(found.counts)
        self._stores.clear()
        del self._room
        return self._tallies

    def _search(self, most: int, part: tuple[range, Kmers]) -> list[_Found]:
        found = [self._search_one(*each, most, *part) for each in self._stores]
        for mapped in (part[1], *(self._database.tables if self._is_limited else ())):
            let_go(mapped)
        return found

    def _search_one(
        self, store: KmerStore, starts: Counted, most: int, bins: range, stored: Kmers
    ) -> _Found:
        database, kept = self._database, self._kept_counts
        scratch = self._room.scratch()
        counted = store.count(bins, most, scratch)
        firsts = np.zeros(len(bins), kmers.KMER)
        firsts["high"] = np.array(bins, np.uint64) << BIN_SHIFT
        edges = np.append(np.searchsorted(counted.kmers, firsts), len(counted.kmers))
        found, queried = intersect(counted.kmers, stored, scratch), np.diff(edges)
        if kept.start > 1 or kept.stop <= counted.counts.max(initial=0):
            is_kept = (counted.counts >= kept.start) & (counted.counts < kept.stop)
            found = found[is_kept[found]]
            queried = np.diff(np.searchsorted(np.flatnonzero(is_kept), edges))
        hits, rows, queries = sketch_streaming.retrieve(
            database.tables, database.levels, bins, counted.kmers, found, len(database.species)
        )
        return _Found(
            queried,
            np.diff(np.searchsorted(found, edges)),
            np.diff(np.searchsorted(queries, edges)),
            hits,
            rows.astype(np.uint32),
            np.minimum(counted.counts[queries], 2**31 - 1).astype(np.int32),
            sketch_streaming.agreement(counted, queries, _stem(database.k)),
            duplicates.places(starts, bins, counted, stored),
        )
