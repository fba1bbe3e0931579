"""INSIDER's adaptive bandwidth scheduler (Section 3.6), which shares the flash among programs.

Each running program has a slot with a FIFO of R requests. A request reads one stripe, the least
data that keeps every channel busy. The FIFO's free room is the slot's credits: its scan spends one
to request a stripe, and gets it back when the program has consumed that stripe. A slow program
therefore asks seldom, and its FIFO cannot overflow. The slots that have asked are served round-
robin, so bandwidth that one leaves goes to the others. The shares are max-min fair, although no
program's rate is known.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import simpy

from genstore.ssd.config import SsdConfig

Submit = Callable[[int, Callable[[], simpy.Event]], simpy.Event]


class _Request(NamedTuple):
    nbytes: int
    issue: Callable[[], simpy.Event]
    done: simpy.Event


class Lane:
    """One slot's requests, on their way to the multiplexer.

    Attributes:
        spent: The bytes issued in its present turn. A large request is paid for in later turns.
        served: Is told the bytes of each request that ends.
    """

    def __init__(self, scheduler: "Scheduler", served: Callable[[int], object] | None) -> None:
        self._scheduler, self.served = scheduler, served
        self.pending: deque[_Request] = deque()
        self.spent, self.closed = 0, False

    def submit(self, nbytes: int, issue: Callable[[], simpy.Event]) -> simpy.Event:
        """Have `issue` called in this lane's turn. The event fires when the one from that does."""
        return self._scheduler.submit(self, nbytes, issue)

    def close(self) -> None:
        """Drop what has not been issued, and all that is still to come."""
        self.closed = True
        self.pending.clear()


def in_turn(lane: Lane | None) -> Submit:
    """How requests reach the flash: through a lane, or at once on a drive without slots."""
    return lane.submit if lane else at_once


def at_once(nbytes: int, issue: Callable[[], simpy.Event]) -> simpy.Event:
    return issue()


class Scheduler:
    """Deficit round robin, so that ordinary requests of any size get their share of the bytes.

    Attributes:
        ordinary: The lane of slot 0, for all ordinary I/O.
    """

    def __init__(self, env: simpy.Environment, config: SsdConfig) -> None:
        self._env, self._turn_bytes = env, config.stripe_bytes
        # The slot index FIFO holds R requests, so a program that is alone never waits here.
        self._room = config.buffer_batches * config.batch_bytes
        self._ring: deque[Lane] = deque()
        self.ordinary = Lane(self, None)

    def submit(self, lane: Lane, nbytes: int, issue: Callable[[], simpy.Event]) -> simpy.Event:
        done = self._env.event()
        if not lane.closed:
            if not lane.pending:
                self._ring.append(lane)
            lane.pending.append(_Request(nbytes, issue, done))
            self._go_round()
        return done

    def _go_round(self) -> None:
        while self._ring and self._room > 0:
            lane = self._ring[0]
            if lane.pending and lane.spent < self._turn_bytes:
                request = lane.pending.popleft()
                lane.spent += request.nbytes
                self._room -= request.nbytes
                request.issue().callbacks.append(partial(self._dispatch, lane, request))
            if lane.spent >= self._turn_bytes or not lane.pending:
                lane.spent = max(0, lane.spent - self._turn_bytes)
                self._ring.popleft()
                if lane.pending:
                    self._ring.append(lane)

    def _dispatch(self, lane: Lane, request: _Request, _: simpy.Event) -> None:
        self._room += request.nbytes
        if lane.served is not None and not lane.closed:
            lane.served(request.nbytes)
        request.done.succeed()
        self._go_round()
