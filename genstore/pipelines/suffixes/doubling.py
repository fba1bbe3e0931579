"""Prefix doubling on many GPUs, after Büren et al. (HPDC 2019) as Chapter 5 of the thesis has it.

Each GPU owns an equal share of the text, of the suffix array and of its inverse. Every method
yields the rounds of its step, whose stages do it on the devices.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from genstore.kernels.arrays import Bytes, Int64s, UInt32s
from genstore.kernels.cuda.multisplit import multisplit
from genstore.kernels.devices.seam import Buffer
from genstore.kernels.suffixes.kmers import Alphabet
from genstore.kernels.suffixes.operations import Operations, Share, Sorted, Working
from genstore.pipelines.suffixes import costs
from genstore.pipelines.suffixes.costs import DoublingStep
from genstore.pipelines.suffixes.splitting import split
from genstore.sim.graph import Stage
from genstore.sim.work import Work
from genstore.stages import SPLIT, Exchange, Operation, Rounds

T = TypeVar("T")


class PrefixDoubling:
    """One construction. `rounds` returns the suffix array.

    Attributes:
        unsorted: By the length of the prefixes compared, how many suffixes still had an equal.
    """

    def __init__(self, text: Bytes, operations: Operations, exchange: Exchange) -> None:
        self._text, self._operations, self._exchange = text, operations, exchange
        self._devices, self._gpus = exchange.devices, range(exchange.gpus)
        self._stride = max(-(-len(text) // exchange.gpus), 1)
        self._owned = [range(len(text))[gpu * self._stride :][: self._stride] for gpu in self._gpus]
        self._held_bytes = [costs.GPU_BYTES_PER_SUFFIX * self._stride] * exchange.gpus
        self._alphabet = Alphabet.of(text)
        self._shares: list[Share] = []
        self._inverse: list[Buffer] = []
        self._working: list[Working] = []
        self._spanning: list[range] = []  # the places of the buckets that lie on several GPUs
        self.unsorted: dict[int, int] = {}

    def rounds(self) -> Rounds[UInt32s]:
        heads = yield from self._sort_kmers()
        self._inverse = [self._room(gpu, len(owned)) for gpu, owned in enumerate(self._owned)]
        known = self._alphabet.k
        while True:
            yield from self._rebucket(heads)
            del heads
            self.unsorted[known] = sum(len(suffixes) for suffixes, _ in self._working)
            if not self.unsorted[known]:
                break
            heads = yield from self._sort_buckets((yield from self._fetch(known)))
            known *= 2
        return (yield from self._return())

    def _sort_kmers(self) -> Rounds[list[Buffer]]:
        overlap = self._alphabet.k - 1
        pieces = [self._text[owned.start :][: len(owned) + overlap] for owned in self._owned]
        texts: list[Buffer] = []
        sizes = [len(piece) for piece in pieces]
        yield self._over_pcie(
            DoublingStep.LOAD, sizes, lambda g: texts.append(self._devices.upload(g, pieces[g]))
        )
        merging = len(self._text) > self._stride

        def sort(gpu: int) -> Sorted:
            owned, text = self._owned[gpu], texts.pop(0)
            return self._operations.sort_kmers(
                text, len(owned), self._alphabet, owned.start, merging
            )

        runs = yield from self._step(DoublingStep.SORT_KMERS, costs.KMERS, self._owned, sort)
        self._shares = [Share(r.suffixes, o.start) for r, o in zip(runs, self._owned, strict=True)]
        self._working = [Working(run.suffixes, run.suffixes[:0]) for run in runs]
        if merging:
            self._spanning = [range(len(self._text))]
        return (yield from self._merge_spanning(runs))

    def _sort_buckets(self, keys: list[Buffer]) -> Rounds[list[Buffer]]:
        def sort(gpu: int) -> Sorted:
            return self._operations.sort_buckets(self._working[gpu], keys[gpu])

        runs = yield from self._step(DoublingStep.SORT_BUCKETS, costs.SORTED, keys, sort)
        return (yield from self._merge_spanning(runs))

    def _merge_spanning(self, runs: list[Sorted]) -> Rounds[list[Buffer]]:
        """Merge the buckets that several GPUs have sorted in parts, and give the heads."""
        buckets, self._spanning = self._spanning, []
        for bucket in buckets:
            parts = [
                _part(run, owned, bucket) for run, owned in zip(runs, self._owned, strict=True)
            ]
            ties = yield from self._merge(parts)
            self._spanning += [bucket[tie.start : tie.stop] for tie in ties]
        for (_, _, heads), owned in zip(runs, self._owned, strict=True):
            if self._bucket_across(owned.start):
                self._devices.fill(heads[:1], 0)
            if self._bucket_across(owned.stop):
                self._devices.fill(heads[-1:], 0)
        return [run.heads for run in runs]

    def _merge(self, runs: list[Sorted]) -> Rounds[list[range]]:
        counts, ties, searches = split(self._operations, [run.keys for run in runs])
        keys = yield from self._exchange.move(
            DoublingStep.MERGE_EXCHANGE, [r.keys for r in runs], counts
        )
        suffixes = yield from self._exchange.move(
            DoublingStep.MERGE_EXCHANGE, [run.suffixes for run in runs], counts
        )
        works = []
        for gpu, run in enumerate(runs):
            passes = max(int(np.count_nonzero(counts[:, gpu])) - 1, 1).bit_length()
            works.append(costs.MERGED.on(passes * len(run.keys)) + Work(ops={"launches": searches}))

        def merge(gpu: int) -> None:
            bounds = np.cumsum([0, *counts[:, gpu]])
            self._operations.merge(keys[gpu], suffixes[gpu], bounds, runs[gpu])

        yield from self._exchange.each(DoublingStep.MERGE, works, merge, self._held_bytes)
        return ties

    def _rebucket(self, heads: list[Buffer]) -> Rounds[None]:
        """Give new ranks, write them to the inverse array, and drop the suffixes that are done."""
        alone = len(self._gpus) == 1
        suffixes = [working.suffixes for working in self._working]
        ranks = self._inverse if alone else [self._room(s.device, len(s)) for s in suffixes]

        def rebucket(gpu: int) -> Working:
            share, working = self._shares[gpu], self._working[gpu]
            first = self._bucket_across(share.offset).start
            return self._operations.rebucket(heads[gpu], working, share, first, ranks[gpu], alone)

        def write(gpu: int) -> None:
            start = self._owned[gpu].start
            self._operations.scatter(self._inverse[gpu], -start, suffixes[gpu], ranks[gpu])

        # One pass ranks and compacts, and on one GPU it writes too.
        writing = self._accessing(costs.WRITTEN, suffixes) if alone else []
        self._working = yield from self._step(
            DoublingStep.REBUCKET, costs.RANKED, suffixes, rebucket
        )
        yield from self._step(DoublingStep.COMPACT, costs.COMPACTED, suffixes)
        if not alone:
            suffixes, ranks, counts = yield from self._by_owner(
                DoublingStep.WRITE, suffixes, 0, ranks
            )
            suffixes = yield from self._exchange.move(DoublingStep.WRITE_EXCHANGE, suffixes, counts)
            ranks = yield from self._exchange.move(DoublingStep.WRITE_EXCHANGE, ranks, counts)
            writing = self._accessing(costs.WRITTEN, suffixes)
        kernel = None if alone else write
        yield from self._exchange.each(DoublingStep.WRITE, writing, kernel, self._held_bytes)

    def _fetch(self, shift: int) -> Rounds[list[Buffer]]:
        """For each unsorted suffix, one more than the rank of the one `shift` letters on."""
        asked = [working.suffixes for working in self._working]

        def look_up(gpu: int) -> Buffer:
            offset = shift - self._owned[gpu].start
            return self._operations.fetch(self._inverse[gpu], offset, asked[gpu])

        def restore(gpu: int) -> Buffer:
            self._operations.scatter(
                keys := self._room(gpu, len(found[gpu])), 0, places[gpu], found[gpu]
            )
            return keys

        def looking_up() -> Rounds[list[Buffer]]:
            works = self._accessing(costs.READ, asked)
            return self._exchange.each(DoublingStep.FETCH, works, look_up, self._held_bytes)

        if len(self._gpus) == 1:
            return (yield from looking_up())
        places = [self._operations.numbered(gpu, len(asked[gpu])) for gpu in self._gpus]
        asked, places, counts = yield from self._by_owner(DoublingStep.FETCH, asked, shift, places)
        asked = yield from self._exchange.move(DoublingStep.FETCH_EXCHANGE, asked, counts)
        found = yield from looking_up()
        found = yield from self._exchange.move(DoublingStep.FETCH_EXCHANGE, found, counts.T)
        # The split is undone, in as many streams.
        return (yield from self._step(DoublingStep.FETCH, SPLIT, found, restore))

    def _by_owner(
        self, step: str, suffixes: list[Buffer], shift: int, values: list[Buffer]
    ) -> Rounds[tuple[list[Buffer], list[Buffer], Int64s]]:
        """Multisplit both by the GPU that has each suffix's rank `shift` letters on."""

        def split(gpu: int) -> tuple[list[Buffer], Buffer]:
            owners = self._operations.owners(suffixes[gpu], shift, self._stride, self._gpus[-1])
            return multisplit(self._devices, owners, len(self._gpus), suffixes[gpu], values[gpu])

        splits = yield from self._step(step, SPLIT, suffixes, split)
        counts = np.array([self._devices.download(sizes) for _, sizes in splits])
        return [pair[0] for pair, _ in splits], [pair[1] for pair, _ in splits], counts

    def _return(self) -> Rounds[UInt32s]:
        self._inverse.clear()
        parts: list[UInt32s] = []

        def download(gpu: int) -> None:
            parts.append(self._devices.download(self._shares[gpu].suffixes))

        yield self._over_pcie(
            DoublingStep.RETURN, [s.suffixes.nbytes for s in self._shares], download
        )
        self._shares.clear()
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _bucket_across(self, edge: int) -> range:
        """The bucket that has places on both sides of an edge between GPUs, or an empty one."""
        return next((b for b in self._spanning if b.start < edge < b.stop), range(0))

    def _room(self, gpu: int, length: int) -> Buffer:
        return self._devices.allocate(gpu, length, np.uint32)

    def _accessing(self, operation: Operation, places: Sequence[Buffer]) -> list[Work]:
        return [costs.accessing(operation, self._devices, each) for each in places]

    def _step(
        self,
        step: str,
        operation: Operation,
        items: Sequence[Any],
        kernel: Callable[[int], T] | None = None,
    ) -> Rounds[list[T]]:
        works = [operation.on(len(each)) for each in items]
        return self._exchange.each(step, works, kernel, self._held_bytes)

    def _over_pcie(
        self, step: str, nbytes: Sequence[int], copy: Callable[[int], None]
    ) -> list[Stage]:
        """The round that copies so many bytes between the host's memory and each GPU."""

        def send(gpu: int) -> Iterator[tuple[None, Work]]:
            copy(gpu)
            yield None, Work(nbytes[gpu])

        stages = []
        for gpu in self._gpus:
            on_host: dict[str, Any] = {"step": step}
            on_gpu = on_host | {"gpu": gpu, "working_bytes": self._held_bytes[gpu]}
            source, target = (on_host, on_gpu) if step == DoublingStep.LOAD else (on_gpu, on_host)
            sender = Stage(f"{step}: send {gpu}", partial(send, gpu), **source)
            stages.append(Stage(f"{step}: receive {gpu}", Work(), [sender], **target))
        return stages


def _part(run: Sorted, owned: range, bucket: range) -> Sorted:
    """What a GPU has of a bucket that spans GPUs. That lies at one end of its working arrays."""
    count = len(range(max(owned.start, bucket.start), min(owned.stop, bucket.stop)))
    start = 0 if bucket.start <= owned.start else len(run.keys) - count
    end = start + count
    return Sorted(run.keys[start:end], run.suffixes[start:end], run.heads[start : end + 1])
