"""The edge between two stages: a route through the hardware that ends in a bounded buffer."""

from collections.abc import Sequence
from typing import NamedTuple

import simpy

from genstore.sim.clock import Process, Signal
from genstore.sim.station import Bus


class Leg(NamedTuple):
    """A bus on a route, and how many times each byte crosses it."""

    bus: Bus
    copies: int = 1
    priority: int = 0


class Fifo:
    """Counts bytes. Their space is taken before they are made, and freed once they are used.

    Args:
        capacity: The most bytes on their way or waiting. Infinite for a barrier.
        window: The most bytes on their way: what the sender can stage.
        route: The hardware that the bytes cross, in order.

    Attributes:
        level: The bytes that have arrived and not been used.
        closed: Fires when the last byte has arrived.
    """

    def __init__(
        self, env: simpy.Environment, capacity: float, window: float, route: Sequence[Leg] = ()
    ) -> None:
        self.level = 0
        self.closed = env.event()
        self._env, self.capacity, self.window, self.route = env, capacity, window, route
        self._under_way = 0
        self._last_delivery: simpy.Event = env.timeout(0)
        self._filled, self._drained = Signal(env), Signal(env)

    def reserve(self, nbytes: int) -> Process:
        while self._under_way + nbytes > min(self.window, self.capacity - self.level):
            yield self._drained.wait()
        self._under_way += nbytes

    def send(self, nbytes: int, ready: simpy.Event | None = None) -> None:
        """Start reserved bytes on their way, once `ready` fires. They arrive in order."""
        if ready is None and not self.route:
            self._arrive(nbytes)
        else:
            delivery = self._deliver(nbytes, ready, self._last_delivery)
            self._last_delivery = self._env.process(delivery)

    def close(self) -> Process:
        yield self._last_delivery
        self.closed.succeed()

    def wait_for_data(self) -> Process:
        while not self.level:
            yield self._filled.wait()

    def release(self, nbytes: int) -> None:
        self.level -= nbytes
        self._drained.notify()

    def _deliver(self, nbytes: int, ready: simpy.Event | None, earlier: simpy.Event) -> Process:
        if ready is not None:
            yield ready
        for bus, copies, priority in self.route:
            yield bus.move(nbytes * copies, priority)
        yield earlier
        self._arrive(nbytes)

    def _arrive(self, nbytes: int) -> None:
        self._under_way -= nbytes
        self.level += nbytes
        self._filled.notify()
        self._drained.notify()
