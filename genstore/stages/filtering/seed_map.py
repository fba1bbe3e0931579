"""The table by which the exact-match filter knows a read's MAPQ: which seeds occur only once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from genstore.io.reference import Reference
from genstore.io.shelf import Bins, Shelf
from genstore.jobs import Budget, Workers
from genstore.kernels.arrays import Bytes, Flags, Int64s
from genstore.kernels.exact.fingerprints import BUCKETS
from genstore.kernels.exact.verification import Hits
from genstore.kernels.seeds import uniqueness
from genstore.kernels.seeds.uniqueness import Chaining, SeedStretch
from genstore.kernels.sequences.bases import Sequences
from genstore.kernels.sequences.packing import PackedReference
from genstore.stages.filtering.presets import PRESETS

_SR = PRESETS["sr"]
_RULE = Chaining(_SR.scheme.k, _SR.scheme.w, _SR.min_score, _SR.max_gap, _SR.max_fragment)
_STRETCH_BASES = 2**21  # for one thread at a time
_MARGIN = 2 * (_SR.scheme.k + _SR.scheme.w)


@dataclass(frozen=True)
class SeedMap:
    """A `uniqueness.Mark` for each base of a packed reference."""

    marks: Bytes

    @classmethod
    def empty(cls) -> "SeedMap":
        """With this one, no read is certain."""
        return cls(np.empty(0, np.uint8))

    @classmethod
    def build(
        cls, reference: Reference, packed: PackedReference, workers: Workers, budget: Budget
    ) -> "SeedMap":
        """Sort all minimizers, which spill past the budget, and mark each by how often it comes."""
        budget.take("the map of unique seeds", len(packed.packed))
        bins, marks = Bins(Shelf(budget.shelf_bytes), np.uint64), np.zeros_like(packed.packed)
        for entries, bounds in workers.map(
            lambda stretch: uniqueness.minimizer_entries(stretch, _SR.scheme),
            _stretches(reference, packed.contig_starts),
        ):
            bins.add(entries, bounds)
        for entries in workers.map(lambda bucket: np.sort(bins[bucket]), range(BUCKETS)):
            uniqueness.mark(entries, _SR.frequent_between[0], marks)
        return cls(marks)

    def certain(self, hits: Hits, lengths: Int64s, mates: int) -> Flags:
        """The exact reads to which minimap2 is sure to give its highest MAPQ."""
        starts = np.where(hits.repeated, -1, hits.starts)
        return uniqueness.is_certain(self.marks, starts, lengths, mates, _RULE)


def _stretches(reference: Reference, contig_starts: Int64s) -> Iterator[SeedStretch]:
    for (bases, starts, ends), first in reference.batches():
        # A batch's contigs lie side by side, here as on the packed reference.
        shift = int(contig_starts[first] - starts[0])
        for low in range(0, len(bases), _STRETCH_BASES):
            high = low + _STRETCH_BASES
            rows = (starts < high) & (ends > low)
            texts = np.maximum(starts[rows], low - _MARGIN), np.minimum(ends[rows], high + _MARGIN)
            yield SeedStretch(Sequences(bases, *texts), shift, low, high)
