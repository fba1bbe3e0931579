"""What builds and queries the tables: the CPU's kernels, or their CUDA twins.

Back ends give identical results. All that comes after the top candidates is shared.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from genstore.io.shelf import let_go
from genstore.jobs import Workers
from genstore.kernels.arrays import Int64s, UInt32s, UInt64s
from genstore.kernels.hashing import candidates, condensed, minhash
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.kernels.hashing.candidates import Queries, Targets
from genstore.kernels.hashing.condensed import Condensed
from genstore.kernels.hashing.minhash import Sketching
from genstore.kernels.sequences.bases import Sequences

# Gives batches, each with the number of its first window. It is called again if a GPU gives up.
Numbered = Callable[[], Iterable[tuple[Sequences, int]]]
OnGpus = Sequence[tuple[int, Condensed]]  # each table after its GPU's number, and these ascend


class Found(NamedTuple):
    """A batch's top lists, the features in its sketches, and the locations that each table gave.

    It has its `queries` as long as tables are still to be searched.
    """

    tops: UInt32s
    features: int
    locations: Int64s
    queries: Queries | None = None


class Chain(Protocol):
    """Tables that are ready for queries, from several threads at once."""

    def sketch(self, mates: Sequence[Sequences], spans: UInt32s) -> Found:
        """Real GPUs are given all of a batch's steps at once, so they leave nothing to `search`."""

    def search(self, found: Found, gpu: int) -> None:
        """Improve `found` by one GPU's tables."""

    def close(self) -> None: ...


class Backend(Protocol):
    name: str

    def build(
        self, batches: Numbered, windows: int, sketching: Sketching, shape: TableShape
    ) -> Condensed:
        """The batches have `windows` in all."""

    def load(self, tables: OnGpus, targets: Targets, sketching: Sketching) -> Chain:
        """`sketching` is that of the reads."""


class CpuBackend:
    """Builds by sorting, which a CPU does faster than it fills a multi-bucket table."""

    name = "cpu"

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def build(
        self, batches: Numbered, windows: int, sketching: Sketching, shape: TableShape
    ) -> Condensed:
        def entries_of(batch: tuple[Sequences, int]) -> UInt64s:
            return condensed.entries_of(minhash.sketch(batch[0], sketching), batch[1])

        entries, filled = np.empty(windows * sketching.size, np.uint64), 0
        for more in self._workers.map(entries_of, batches()):
            entries[filled : filled + len(more)] = more
            filled += len(more)
        return condensed.condense(entries[:filled], shape.limit, self._workers.each)

    def load(self, tables: OnGpus, targets: Targets, sketching: Sketching) -> Chain:
        lookups = self._workers.map(lambda table: condensed.lookup_of(table[1], let_go), tables)
        return _CpuChain(list(lookups), [gpu for gpu, _ in tables], targets, sketching)


class _CpuChain(NamedTuple):
    lookups: list[condensed.Lookup]
    gpus: list[int]
    targets: Targets
    sketching: Sketching

    def sketch(self, mates: Sequence[Sequences], spans: UInt32s) -> Found:
        queries = Queries.of([minhash.sketch(mate, self.sketching) for mate in mates], spans)
        tops, locations = self.targets.no_tops(len(spans)), np.zeros(len(self.gpus), np.int64)
        return Found(tops, len(queries.features), locations, queries)

    def search(self, found: Found, gpu: int) -> None:
        for i, lookup in enumerate(self.lookups):
            if self.gpus[i] == gpu and found.queries is not None:
                found.locations[i] = candidates.offer(
                    found.queries, lookup, self.targets, found.tops
                )

    def close(self) -> None:
        self.lookups.clear()
