"""The operations that wait for a die: which may go next, and which may go together."""

from collections import deque
from collections.abc import Sequence
from operator import attrgetter

from genstore.ssd import policies
from genstore.ssd.config import SsdConfig
from genstore.ssd.operation import ERASE, GC, HOST_READ, HOST_WRITE, JOB, SOURCES, FlashOperation

_ARRIVAL = attrgetter("_number")


class DieQueue:
    """Offers the scheduler only choices that are safe, so that no policy can lose data.

    Those are each of the host's reads, and the oldest operation of every other source. The host's
    writes and garbage collection keep their order where they meet in one block.

    Attributes:
        planes: What waits for each plane, oldest first.
        reads: The host's reads among those.
    """

    def __init__(self, config: SsdConfig) -> None:
        self.planes: list[deque[FlashOperation]] = [deque() for _ in range(config.planes_per_die)]
        self._sources: dict[str, deque[FlashOperation]] = {source: deque() for source in SOURCES}
        self.reads, self.count = self._sources[HOST_READ], 0
        self._erasing: list[tuple[int, int]] = []  # plane and block
        self._arrivals = 0
        self._overtaker: FlashOperation | None = None
        self._scheduler = policies.instance("scheduler", config.scheduler, policies.SCHEDULERS)

    def add(self, operation: FlashOperation) -> None:
        self._arrivals = operation._number = self._arrivals + 1
        self.count += 1
        self.planes[operation.plane].append(operation)
        self._sources[operation.source].append(operation)
        if operation.kind == ERASE:
            self._erasing.append((operation.plane, operation.block))

    def take(self, now_s: float, only_reads: bool = False) -> FlashOperation:
        """Remove the scheduler's choice."""
        if self.count == 1 and self.reads:  # the usual case, with nothing to choose
            self.count, read = 0, self.reads.pop()
            return self.planes[read.plane].pop()
        waiting = tuple(self.reads)
        if len(waiting) < self.count and not only_reads:
            waiting += self._other_heads()
            if len(waiting) > 1:
                waiting = tuple(sorted(waiting, key=_ARRIVAL))
        chosen = self.choice(waiting, now_s) if len(waiting) > 1 else waiting[0]
        if only_reads or chosen is not waiting[0]:
            self._overtaker = chosen
        return self._remove(chosen)

    def choice(self, waiting: Sequence[FlashOperation], now_s: float) -> FlashOperation:
        chosen: FlashOperation = self._scheduler(waiting, now_s)
        if chosen not in waiting:
            raise policies.not_offered("scheduler", chosen)
        return chosen

    def take_partners(self, first: FlashOperation) -> list[FlashOperation]:
        """Remove an operation of the same kind and page offset from each other plane that has one.

        No partner overtakes an operation of another kind, unless the scheduler let `first` do so.
        """
        partners = []
        apart = first is self._overtaker and first.source in (HOST_READ, JOB)
        for plane, queue in enumerate(self.planes):
            for other in queue if plane != first.plane else ():
                if apart and other.source != first.source:
                    continue
                if other.kind != first.kind or other.planes > 1:
                    break
                if other.page == first.page:
                    partners.append(self._remove(other))
                    break
        return partners

    def _other_heads(self) -> tuple[FlashOperation, ...]:
        writes, moves, job = self._sources[HOST_WRITE], self._sources[GC], self._sources[JOB]
        heads = [queue[0] for queue in (writes, moves, job) if queue]
        if writes and moves:
            write, move = writes[0], moves[0]
            if move._number < write._number:
                if (write.plane, write.block) in self._erasing:
                    heads.remove(write)
            elif any(w.block == move.block and w.plane == move.plane for w in writes):
                heads.remove(move)
        return tuple(heads)

    def _remove(self, operation: FlashOperation) -> FlashOperation:
        self.count -= 1
        self.planes[operation.plane].remove(operation)
        self._sources[operation.source].remove(operation)
        if operation.kind == ERASE:
            self._erasing.remove((operation.plane, operation.block))
        return operation
