"""`Wire`: a flash channel or one direction of a link, simulated with few SimPy events."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from typing import Any

import simpy
from simpy.events import NORMAL

from genstore.sim.clock import Moment, at
from genstore.sim.station import Bus

Seconds = float | Callable[[], float]


class Wire(Bus):
    """A bus that serves in the same order as any other, in as few events as that allows.

    A request of ordinary I/O makes seven passages, so they set the simulator's speed. Nothing can
    overtake a request of priority 0, so its end is known on arrival and it joins no queue.

    Attributes:
        free_at: When all that has been given a time will have passed.
    """

    def __init__(self, env: simpy.Environment, bytes_per_s: float) -> None:
        self._env, self.free_at = env, env.now
        super().__init__(env, bytes_per_s)
        self._waiting: list[tuple[int, int, Seconds, Moment]] = []
        self._contended = False  # `_grant` will choose the next request
        self._ending: Moment | None = None  # fires at `free_at`, if there is such an event
        self._waiters: list[Callable[[Any], None]] = []  # its callbacks, while others wait

    @property
    def busy_s(self) -> float:
        return self._booked_s - max(0.0, self.free_at - self._env.now)

    @busy_s.setter
    def busy_s(self, seconds: float) -> None:
        self._booked_s = seconds + max(0.0, self.free_at - self._env.now)

    def is_free(self) -> bool:
        if self._contended or self.free_at > self._env._now:
            return False
        return self._ending is None or self._ending.callbacks is None

    def hold(self, seconds: Seconds, nbytes: int = 0, priority: int = 0) -> simpy.Event:
        """Queue a request. A function for `seconds` is called when the request's turn comes."""
        env = self._env
        self.bytes += nbytes
        turn: Moment = Moment()
        turn.env, turn.callbacks = env, []
        if not self._contended:
            if not (priority or callable(seconds)) or self.is_free():
                end = self.book(seconds() if callable(seconds) else seconds, env._now)
                heappush(env._queue, (end, NORMAL, next(env._eid), turn))
                self._ending = turn
                return turn
            self._contended = True
            self._choose_after(self._ending or at(env, self.free_at))
        heappush(self._waiting, (priority, next(self._arrivals), seconds, turn))
        return turn

    def book(self, seconds: float, now: float) -> float:
        """Take the wire next, with no event and ahead of all that wait. Returns the end."""
        self._ending = None
        self._booked_s += seconds
        self.free_at = end = (self.free_at if self.free_at > now else now) + seconds
        return end

    def gather(self) -> None:
        """Let priority, not arrival, decide between the requests that the caller makes next."""
        if self.is_free():
            self._contended = True
            at(self._env, self._env.now).callbacks.append(self._grant)

    def _choose_after(self, ending: simpy.Event) -> None:
        self._waiters = ending.callbacks
        ending.callbacks.insert(0, self._release)

    def _release(self, _: object) -> None:
        """Choosing after all else that is due now lets the owner queue a follow-up first."""
        env = self._env
        if env._queue and env._queue[0][0] <= env._now:
            at(env, env._now).callbacks.append(self._grant)
        else:
            self._waiters.append(self._grant)

    def _grant(self, _: object) -> None:
        env = self._env
        if self.free_at > env._now:  # it was booked meanwhile
            self._choose_after(at(env, self.free_at))
            return
        if self._waiting:
            _, _, seconds, turn = heappop(self._waiting)
            end = self.book(seconds() if callable(seconds) else seconds, env._now)
            heappush(env._queue, (end, NORMAL, next(env._eid), turn))
            self._ending = turn
            if self._waiting:
                self._choose_after(turn)
        self._contended = bool(self._waiting)


class Gang(Bus):
    """Like wires as one bus, for work that is spread evenly over them."""

    def __init__(self, env: simpy.Environment, wires: Sequence[Wire]) -> None:
        super().__init__(env, sum(wire.bytes_per_s for wire in wires))
        self.wires = wires

    @property
    def mean_busy_s(self) -> float:
        """Of one wire. The gang's own `busy_s` has what the `burst` fidelity counted."""
        return sum(wire.busy_s for wire in self.wires) / len(self.wires) + self.busy_s

    def hold(self, seconds: float, nbytes: int = 0, priority: int = 0) -> simpy.Event:
        self.bytes += nbytes
        return self._env.all_of([wire.hold(seconds, 0, priority) for wire in self.wires])
