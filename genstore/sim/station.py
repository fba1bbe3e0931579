"""Hardware that serves one request at a time: a bus, a memory, a pool of accelerators."""

import heapq
import itertools
from dataclasses import dataclass

import simpy

from genstore.errors import MemoryFullError
from genstore.quantities import parse, show, whole
from genstore.sim.activity import ActivityLog
from genstore.sim.clock import Process, Signal


@dataclass(frozen=True)
class Component:
    """What `instances` like pieces of hardware did. `busy_s` is the mean of one of them."""

    name: str
    instances: int
    busy_s: float
    bytes: int
    active_watts: float
    idle_watts: float
    area_mm2: float = 0.0

    def joules(self, seconds: float) -> float:
        """The energy of all instances over a job of this length, busy and idle."""
        idle_s = seconds - self.busy_s
        return self.instances * (self.active_watts * self.busy_s + self.idle_watts * idle_s)


class Station:
    """A process that serves requests by priority, lowest first, and then in order of arrival.

    Attributes:
        busy_s: The time that it has spent on the requests which it has finished.
        bytes: What all requests so far have moved.
        log: Where it notes when it works, while a timeline is recorded.
    """

    log: ActivityLog | None = None

    def __init__(self, env: simpy.Environment) -> None:
        self.busy_s = 0.0
        self.bytes = 0
        self._env = env
        self._queue: list[tuple[int, int, float, simpy.Event]] = []
        self._arrivals = itertools.count()
        self._arrived = Signal(env)
        env.process(self._serve())

    def hold(self, seconds: float, nbytes: int = 0, priority: int = 0) -> simpy.Event:
        """Queue a request. The event fires when it has been served."""
        done = self._env.event()
        heapq.heappush(self._queue, (priority, next(self._arrivals), seconds, done))
        self.bytes += nbytes
        self._arrived.notify()
        return done

    def _serve(self) -> Process:
        while True:
            if not self._queue:
                yield self._arrived.wait()
            _, _, seconds, done = heapq.heappop(self._queue)
            yield self._env.timeout(seconds)
            self.busy_s += seconds
            if self.log:
                self.log.worked(self._env.now - seconds, self._env.now)
            # Waiting on the event lets its owner queue a follow-up before the next choice.
            yield done.succeed()


class Bus(Station):
    """A station that moves bytes at a fixed rate."""

    def __init__(self, env: simpy.Environment, bytes_per_s: float) -> None:
        super().__init__(env)
        self.bytes_per_s = bytes_per_s

    def move(self, nbytes: int | str, priority: int = 0) -> simpy.Event:
        """Queue a transfer. The event fires when its last byte has crossed."""
        nbytes = _size(nbytes)
        return self.hold(nbytes / self.bytes_per_s, nbytes, priority)


class Memory(Bus):
    """DRAM: one bus for reads and writes, and a capacity that named structures take from.

    Args:
        burst_bytes: The least that one access moves.
        accesses_per_s: The limit on random accesses, each of which opens a row.
    """

    def __init__(
        self,
        env: simpy.Environment,
        key: str,
        capacity: int,
        bytes_per_s: float,
        burst_bytes: int,
        accesses_per_s: float,
    ) -> None:
        super().__init__(env, bytes_per_s)
        self._key, self._capacity = key, capacity
        self._burst_bytes, self._accesses_per_s = burst_bytes, accesses_per_s
        self._held: dict[str, int] = {}

    @property
    def free_bytes(self) -> int:
        return self._capacity - sum(self._held.values())

    def lookup_cost(self, lookups: int, nbytes: int) -> tuple[float, int]:
        """The seconds and the traffic of random accesses that fetch `nbytes` in all."""
        moved = max(nbytes, lookups * self._burst_bytes)
        return max(moved / self.bytes_per_s, lookups / self._accesses_per_s), moved

    def lookup_limits(self, lookups: int) -> dict[str, float]:
        """The least seconds that each of its two keys for random accesses allows."""
        stem, bursts_s = self._key.removesuffix("bytes"), self._burst_bytes / self.bytes_per_s
        each = {"access_bytes": bursts_s, "accesses_per_s": 1 / self._accesses_per_s}
        return {stem + key: lookups * seconds for key, seconds in each.items()}

    def allocate(self, name: str, nbytes: int | str) -> None:
        """Give `name` this many bytes, in place of those that it had."""
        nbytes = _size(nbytes)
        if (excess := nbytes - self._held.get(name, 0) - self.free_bytes) > 0:
            error = MemoryFullError(
                f"{name} ({show(nbytes, 'B')}) does not fit: {self._key} is "
                f"{show(self._capacity, 'B')}, which is {show(excess, 'B')} too little"
            )
            error.key = self._key
            raise error
        self._held[name] = nbytes

    def free(self, name: str) -> None:
        """Take back the bytes that `name` holds, if any."""
        self._held.pop(name, None)


def _size(nbytes: int | str) -> int:
    """Users of `Drive` may give text, such as "4 KiB"."""
    if isinstance(nbytes, int) and nbytes >= 0:
        return nbytes
    return whole("nbytes", nbytes) if parse("nbytes", nbytes) else 0
