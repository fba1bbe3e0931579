"""GenStore-EM (Section 4.2): drop the reads that occur verbatim in the reference."""

import enum
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from genstore.deferred import pd
from genstore.jobs import Budget, Workers
from genstore.kernels.arrays import Bytes, Flags, Int64s, UInt64s
from genstore.kernels.exact import fingerprints, verification
from genstore.kernels.exact.fingerprints import Candidates
from genstore.kernels.exact.verification import Hits
from genstore.kernels.sequences.packing import PackedReads
from genstore.sim.work import Work
from genstore.stages.filtering import graphs
from genstore.stages.filtering.em_index import EmIndex
from genstore.stages.filtering.graphs import ENTRY_BYTES, Filtering, Graph
from genstore.stages.filtering.mapper import Load, Mapper
from genstore.stages.filtering.read_table import Bucket, ReadTable, TableReads, index_for
from genstore.stages.filtering.reordering import ExactPlaces, WaitingCandidates
from genstore.stages.filtering.result import FilterResult
from genstore.stages.filtering.seed_map import SeedMap

_READS_PER_BATCH = 2**14


class Exactness(enum.IntEnum):
    INEXACT = 0
    AMBIGUOUS_BASE = 1
    TOO_SHORT = 2
    EXACT = 3


class EmOptions(NamedTuple):
    """What to look for.

    Attributes:
        hands_over: The kept reads stay in the drive for another filter.
        seed_map: If given, an exact read counts as such only where this is sure of its MAPQ.
    """

    keeps_matching: bool
    paired: bool
    min_length: int
    max_fragment: int
    hands_over: bool = False
    seed_map: SeedMap | None = None


class _Verified(NamedTuple):
    ids: Int64s
    hits: Hits
    verdicts: Bytes
    kept: Load
    uncertain: int


class EmResult(FilterResult):
    """The result of the exact-match filter.

    Attributes:
        read_lengths: The k of each index that was scanned.
    """

    def __init__(
        self,
        verdicts: Bytes,
        options: EmOptions,
        places: ExactPlaces,
        index: EmIndex,
        ks: Sequence[int],
    ) -> None:
        super().__init__(
            verdicts, Exactness, Exactness.EXACT, options.keeps_matching, options.paired
        )
        self.read_lengths = tuple(ks)
        self._places, self._names = places, index.names
        self._contig_starts = np.array(index.reference.contig_starts)

    @property
    def locations(self) -> "pd.DataFrame":
        """A row for each exact read: its number and mate, and its contig, 0-based start and strand.

        Where `repeated` is true the read, or the pair, also occurs elsewhere.
        """
        contigs, starts, reverse, repeated = self._located(slice(None))
        rows, mates = np.flatnonzero(starts >= 0), 1 + self._paired
        return pd.DataFrame(
            {
                "read": rows // mates,
                "mate": rows % mates + 1,
                "contig": np.array(self._names, object)[contigs[rows]],
                "start": starts[rows],
                "strand": np.where(reverse[rows], "-", "+"),
                "repeated": repeated[rows],
            }
        )

    def _located(self, reads: slice) -> tuple[Int64s, Int64s, Flags, Flags]:
        """Each read's contig and start, which is negative unless it is exact, and its two flags."""
        places = self._places[reads]
        contigs = np.searchsorted(self._contig_starts[1:], places["start"], side="right")
        starts = places["start"] - self._contig_starts[contigs]
        return contigs, starts, places["reverse"].copy(), places["repeated"].copy()

    def facts(self) -> dict[str, str]:
        scanned = ", ".join(f"{k}-mers" for k in self.read_lengths)
        return super().facts() | {"indexes scanned": scanned}


class EmFilter:
    """The kernels of one run, and what the host gathers from them.

    Attributes:
        uncertain: The exact reads or pairs that were kept because their MAPQ is not sure.
    """

    def __init__(
        self, index: EmIndex, table: ReadTable, options: EmOptions, workers: Workers, budget: Budget
    ) -> None:
        self._index, self._table, self._options = index, table, options
        self._workers, self._budget = workers, budget
        usable = [length for length in table.lengths if length >= options.min_length]
        # With nothing to look up, every read still passes through one scan.
        self._ks = index.lengths_for(usable or [options.min_length])
        self._mates, self.uncertain = 1 + options.paired, 0
        budget.take("a verdict for each read", table.bounds[-1] // self._mates)
        self._verdicts = np.zeros(table.bounds[-1] // self._mates, np.uint8)
        self._places = ExactPlaces(table, in_order=options.paired)
        self._waiting = WaitingCandidates(table)
        self.filtering = Filtering(
            "GenStore-EM",
            Mapper(index.source["bases"], short_reads=True),
            maps=not options.keeps_matching,
            receive=lambda load: load,
            everything=Load(table.nbytes, table.bases, table.bases),
            result=self.result,
        )

    def graph(self) -> Graph:
        paired, seed_map = self._options.paired, self._options.seed_map
        return graphs.em_graph(
            self.filtering,
            (self._read_table(), self._sorted_index()),
            [self._join, self._verify_pairs if paired else self._verify_reads, self._reorder],
            indexes=len(self._ks),
            pairs=self._pairs() if paired else None,
            with_seed_map=seed_map is not None and len(seed_map.marks) > 0,
        )

    def _read_table(self) -> Iterator[tuple[Bucket, int]]:
        single = not self._options.paired
        for bucket in self._table.buckets(self._ks, self._workers, self._budget, single):
            yield bucket, len(bucket.entries) * ENTRY_BYTES + self._carried_bytes(bucket)

    def _sorted_index(self) -> Iterator[tuple[tuple[UInt64s, int], int]]:
        """Each bucket with its size. One that is not stored is sorted only where reads may hit."""
        index, workers, budget = self._index, self._workers, self._budget
        sieve = cache(lambda: self._table.sieve(self._ks, workers, budget))
        for k in self._ks:
            if k in index.stored:
                buckets: Iterator[tuple[UInt64s, int]] = (
                    (entries, len(entries)) for entries in index.buckets(k, workers, budget)
                )
            else:
                buckets = index.sifted(k, sieve(), self._table.shelf, workers, budget)
            yield from (((entries, size), size * ENTRY_BYTES) for entries, size in buckets)

    def _pairs(self) -> Iterator[tuple[tuple[TableReads, slice], int]]:
        for reads in self._table.chunks():
            for start in range(0, len(reads.ids), _READS_PER_BATCH):
                rows = slice(start, start + _READS_PER_BATCH)
                yield (reads, rows), int(reads.sizes[rows].sum())

    def _carried_bytes(self, bucket: Bucket) -> int:
        return 0 if self._options.paired else int(bucket.reads.sizes.sum())

    def _join(
        self, table: Iterator[Bucket], index: Iterator[tuple[UInt64s, int]]
    ) -> Iterator[tuple[tuple[Bucket, Candidates] | None, Work]]:
        for bucket, (entries, size) in zip(table, index, strict=True):
            found = fingerprints.merge_join(bucket.entries, entries)
            counts = len(bucket.entries), size, len(found.locations)
            work = graphs.joining_work(*counts, self._carried_bytes(bucket))
            if self._options.paired:
                self._waiting.add(bucket.reads.ids[found.ids], found)
            yield None if self._options.paired else (bucket, found), work

    def _verify_reads(self, joined: tuple[Bucket, Candidates]) -> tuple[_Verified, Work]:
        (k, _, reads), found = joined
        ks = np.full(len(found.ids), k)
        hits = verification.verify_reads(self._index.reference, self._usable(reads), found, ks)
        return self._verified(reads, found.ids, hits)

    def _verify_pairs(
        self, batches: Iterator[tuple[TableReads, slice]], joined: object
    ) -> Iterator[tuple[_Verified, Work]]:
        reference, max_fragment = self._index.reference, self._options.max_fragment
        chunks = self._waiting.chunks(self._budget)
        for reads, rows in batches:
            if rows.start == 0:
                candidates, usable = next(chunks), self._usable(reads)
            found = candidates.select(rows)
            ks = np.array(self._ks)[index_for(usable.lengths[rows], self._ks)]
            hits = verification.verify_pairs(reference, usable, found, ks, max_fragment)
            yield self._verified(reads, found.ids, hits)

    def _usable(self, reads: TableReads) -> PackedReads:
        bases = reads.bases
        return bases._replace(clean=bases.clean & (bases.lengths >= self._options.min_length))

    def _verified(self, reads: TableReads, rows: Int64s, hits: Hits) -> tuple[_Verified, Work]:
        exact, lengths = hits.starts >= 0, reads.bases.lengths[rows]
        found, tried = int(exact.sum()), hits.tried
        if (seed_map := self._options.seed_map) is not None:
            # Reading its marks costs a read as much as one more comparison.
            tried = tried + (exact & ~hits.repeated) * bool(len(seed_map.marks))
            exact = seed_map.certain(hits, lengths, self._mates)
            hits = hits._replace(starts=np.where(exact, hits.starts, -1))
        verdicts = np.zeros(len(rows), np.uint8)
        verdicts[~reads.bases.clean[rows]] = Exactness.AMBIGUOUS_BASE
        verdicts[lengths < self._options.min_length] = Exactness.TOO_SHORT
        verdicts[exact] = Exactness.EXACT
        sent = (exact == self._options.keeps_matching) & (not self._options.hands_over)
        # The filter cannot tell which reads would not align, so the mapper is charged for all.
        bases = int(lengths[sent].sum())
        kept = Load(int(reads.sizes[rows[sent]].sum()), bases, bases)
        settled = int(exact.sum())
        work = graphs.verifying_work(
            len(rows), settled, tried.sum(), int(tried @ lengths), kept.nbytes
        )
        return _Verified(reads.ids[rows], hits, verdicts, kept, found - settled), work

    def _reorder(self, batches: Iterator[_Verified]) -> Iterator[tuple[Load, Work]]:
        mates = self._mates
        for ids, hits, verdicts, kept, uncertain in batches:
            self.uncertain += uncertain // mates
            self._verdicts[ids[::mates] // mates] = verdicts.reshape(-1, mates).max(axis=1)
            self._places.add(ids, hits.starts, hits.reverse, hits.repeated)
            # To hand over, the host returns a bit for each read: whether it was exact.
            nbytes = -(-len(ids) // 8) if self._options.hands_over else kept.nbytes
            yield kept, graphs.reordering_work(len(ids), nbytes)

    def is_exact(self, fragments: slice) -> Flags:
        """Valid once the last stage has ended."""
        return np.asarray(self._verdicts[fragments] == Exactness.EXACT)

    def result(self) -> EmResult:
        self._places.finish()
        return EmResult(self._verdicts, self._options, self._places, self._index, self._ks)
