"""The exact-match filter's index (SKIndex): every read-sized k-mer of the reference, sorted."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genstore.errors import InputError
from genstore.io.container import Container, ContainerWriter
from genstore.io.reference import Reference
from genstore.io.shelf import Bins, Shelf, let_go
from genstore.jobs import Budget, Workers
from genstore.kernels.arrays import Bytes, Int64s, UInt64s
from genstore.kernels.exact import fingerprints
from genstore.kernels.exact.fingerprints import BUCKETS
from genstore.kernels.sequences import packing
from genstore.kernels.sequences.packing import PackedReads, PackedReference

KIND = "genstore em index"
_SPAN_BASES = 2**22  # of the reference, for one thread at a time
_ENTRY_BYTES = 8
_SAMPLED_READS = 2**13


@dataclass(frozen=True)
class EmIndex:
    """The packed reference, and its sorted k-mers for some k. Any other k is sorted on demand.

    Attributes:
        stored: For each k, all entries, and the bounds of their buckets.
    """

    reference: PackedReference
    names: Sequence[str]
    source: dict[str, Any]
    stored: Mapping[int, tuple[UInt64s, Int64s]] = field(default_factory=dict)

    @classmethod
    def build(cls, reference: Reference, workers: Workers, budget: Budget) -> "EmIndex":
        parts, packed_bytes = [], 0
        for part in workers.map(
            lambda batch: packing.pack_reference(batch[0]), reference.batches()
        ):
            budget.take("the reference", sum(array.nbytes for array in part))
            parts.append(part)
            packed_bytes += len(part.packed)
            if 4 * packed_bytes > fingerprints.MAX_POSITION:
                raise InputError(reference.name, "too large: the exact-match limit is 2^32 bases")
        packed = _read_only(*packing.join_references(parts))
        return cls(packed, reference.names, reference.provenance())

    @classmethod
    def open(cls, container: Container) -> "EmIndex":
        arrays = container.arrays
        names = arrays["names"].tobytes().decode().split("\n")
        lengths = container.parameters["read_lengths"]
        stored = {k: (arrays[f"entries_{k}"], arrays[f"bounds_{k}"]) for k in lengths}
        for entries, _ in stored.values():
            let_go(entries)
        reference = PackedReference(*(arrays[name] for name in PackedReference._fields))
        return cls(reference, names, container.source, stored)

    def store(
        self, writer: ContainerWriter, lengths: Sequence[int], workers: Workers, budget: Budget
    ) -> None:
        writer.add_all(self.reference._asdict())
        writer.add("names", np.uint8, [np.frombuffer("\n".join(self.names).encode(), np.uint8)])
        for k in lengths:
            sizes = [0]
            writer.add(
                f"entries_{k}", np.uint64, _noting_sizes(self.buckets(k, workers, budget), sizes)
            )
            writer.add(f"bounds_{k}", np.int64, [np.cumsum(sizes)])
        writer.finish(KIND, {"read_lengths": list(lengths)}, self.source)

    def lengths_for(self, read_lengths: Iterable[int]) -> list[int]:
        """The k to scan, ascending, so that each read has one above half its length and within it.

        Each k costs a scan of a whole index, and a short k brings many candidates in repeats.
        """
        chosen: list[int] = []
        for length in sorted(read_lengths):
            best = max((k for k in (*chosen, *self.stored) if k <= length), default=0)
            k = best if 2 * best > length else length
            if k not in chosen:
                chosen.append(k)
        return chosen

    def buckets(self, k: int, workers: Workers, budget: Budget) -> Iterator[UInt64s]:
        """Every bucket in order, sorted."""
        if k in self.stored:
            entries, bounds = self.stored[k]
            return _scan(entries, bounds)
        return _sort_windows(self.reference, k, workers, budget)

    def sifted(
        self, k: int, sieve: Bytes, shelf: Shelf, workers: Workers, budget: Budget
    ) -> Iterator[tuple[UInt64s, int]]:
        """Every bucket's entries that may be in `sieve`, sorted, and the size of the whole bucket.

        A join finds the same in these, and most samples spare it nine tenths of the sorting.
        """

        def sift(span: tuple[int, int]) -> tuple[UInt64s, Int64s, Int64s]:
            buckets, entries, sizes = fingerprints.sieve_windows(self.reference, span, k, sieve)
            bounds = np.append(0, np.bincount(buckets, minlength=BUCKETS).cumsum())
            return entries[np.argsort(buckets, kind="stable")], bounds, sizes

        bins, whole = Bins(shelf, np.uint64), np.zeros(BUCKETS, np.int64)
        for entries, bounds, sizes in workers.map(sift, _spans(self.reference)):
            bins.add(entries, bounds)
            whole += sizes
        budget.require("one bucket of the index", 3 * bins.largest_bytes)
        for bucket, size in enumerate(whole.tolist()):
            yield np.sort(bins[bucket]), size

    def containment(self, reads: PackedReads, k: int, workers: Workers) -> float:
        """The share of these reads' k-mers that the reference has, estimated from one bucket."""

        def sampled(source: PackedReference, span: tuple[int, int]) -> UInt64s:
            cursors, out = np.zeros(BUCKETS, np.int64), np.empty(span[1] - span[0], np.uint64)
            fingerprints.scatter_windows(source, span, k, (0, 1), cursors, out)
            return out[: cursors[0]] >> np.uint64(32)

        rows = np.flatnonzero(reads.clean)[:: 1 + len(reads.clean) // _SAMPLED_READS]
        starts = reads.starts[rows]
        stretches = _read_only(reads.packed, starts, starts, starts + reads.lengths[rows])
        sample = sampled(stretches, (0, 4 * len(reads.packed)))
        found = np.zeros(len(sample), np.bool_)
        for kmers in workers.map(partial(sampled, self.reference), _spans(self.reference)):
            found |= np.isin(sample, kmers)
        return float(found.mean()) if len(found) else 1.0


def _read_only(*arrays: NDArray[Any]) -> PackedReference:
    """As a stored index is, so that numba compiles one version for both."""
    views = [array.view() for array in arrays]
    for view in views:
        view.setflags(write=False)
    return PackedReference(*views)


def _spans(reference: PackedReference) -> list[tuple[int, int]]:
    return [(at, at + _SPAN_BASES) for at in range(0, 4 * len(reference.packed), _SPAN_BASES)]


def _scan(entries: UInt64s, bounds: Int64s) -> Iterator[UInt64s]:
    """A stored index may be larger than memory, so a bucket's pages go once it has been used."""
    for start, end in pairwise(bounds):
        yield entries[start:end]
        let_go(entries[:end])


def _noting_sizes(buckets: Iterable[UInt64s], sizes: list[int]) -> Iterator[UInt64s]:
    for bucket in buckets:
        sizes.append(len(bucket))
        yield bucket


def _sort_windows(
    reference: PackedReference, k: int, workers: Workers, budget: Budget
) -> Iterator[UInt64s]:
    """Count the buckets, then fill and sort as many at a time as fit.

    Fingerprints are so cheap that computing them again for each pass beats spilling them to disk.
    """
    spans = _spans(reference)

    def scatter(buckets: tuple[int, int], cursors: Int64s, out: UInt64s) -> None:
        workers.each(
            lambda i: fingerprints.scatter_windows(
                reference, spans[i], k, buckets, cursors[i], out
            ),
            range(len(spans)),
        )

    counts = np.zeros((len(spans), BUCKETS), np.int64)
    scatter((0, 0), counts, np.empty(0, np.uint64))
    sizes = counts.sum(axis=0)
    bounds = np.concatenate([[0], sizes.cumsum()])
    in_flight = int(sizes.max()) * (workers.threads + 2)
    budget.require("one bucket of the index", (in_flight + int(sizes.max())) * _ENTRY_BYTES)
    room = max(budget.room // _ENTRY_BYTES - in_flight, int(sizes.max()))
    out = np.empty(min(room, bounds[-1]), np.uint64)
    low = 0
    while low < BUCKETS:
        offsets = bounds - bounds[low]
        high = int(np.searchsorted(offsets, room, side="right")) - 1
        scatter((low, high), offsets[:-1] + counts.cumsum(axis=0) - counts, out)
        yield from workers.map(np.sort, (out[a:b] for a, b in pairwise(offsets[low : high + 1])))
        low = high
