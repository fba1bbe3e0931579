"""One die: its queue, its commands and its array.

A read's command holds the channel; the planes then sense with the channel free; each page then
crosses the channel as a transfer of its own. A program's command and data hold the channel as one
transfer, and the planes then program with the channel free. An erase is a program without data.
"""

import itertools
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import simpy

from genstore.sim.clock import Process, Signal
from genstore.sim.wire import Wire
from genstore.ssd.config import SsdConfig

READ, PROGRAM, ERASE = range(3)

DATA_OUT_PRIORITY = 1
_COMMAND_PRIORITY = {"commands_first": 0, "data_out_first": 2}


class DieOperation(NamedTuple):
    """A read, program or erase on one plane. `nbytes` of the page cross the channel."""

    kind: int
    plane: int
    block: int
    page: int
    nbytes: int


Done = Callable[[simpy.Event], None]
_Queued = tuple[int, DieOperation, Done | None]  # led by its number in the order of arrival


class Die:
    """Serves its oldest operation, and with it those of other planes at the same page offset.

    No operation overtakes one of another kind on its plane. So a read finds what was programmed
    before it was queued, and an erase waits for the reads and programs that it follows.

    Attributes:
        busy_s: Time in commands, in the array and sending pages, but not waiting for the
            channel. With cache read, pages leave beside other work and add nothing.
        counts: Pages read, pages programmed and blocks erased.
    """

    def __init__(self, env: simpy.Environment, config: SsdConfig, channel: Wire) -> None:
        self.busy_s = 0.0
        self.counts = [0, 0, 0]
        self._env, self._config, self._channel = env, config, channel
        # By kind: the command, its length for each further plane, and the array's time.
        self._timings = [
            (config.read_command_s, config.read_command_extra_plane_s, config.read_latency_s),
            (
                config.program_command_s,
                config.program_command_extra_plane_s,
                config.program_latency_s,
            ),
            (config.erase_command_s, config.erase_command_s, config.erase_latency_s),
        ]
        self._planes: list[deque[_Queued]] = [deque() for _ in range(config.planes_per_die)]
        self._group: list[_Queued] = []
        self._command_s = 0.0
        self._arrivals = itertools.count()
        self._arrived = Signal(env)
        env.process(self._serve())

    @property
    def queued(self) -> list[int]:
        """For each plane, the operations that are waiting."""
        return [len(queue) for queue in self._planes]

    def submit(self, operation: DieOperation, done: Done | None = None) -> None:
        """Queue an operation. `done` is called when it ends: for a read, once its page has left."""
        self._planes[operation.plane].append((next(self._arrivals), operation, done))
        self._arrived.notify()

    def _serve(self) -> Process:
        env, channel, planes = self._env, self._channel, self._planes
        cache_read, priority = self._config.cache_read, _COMMAND_PRIORITY[self._config.arbitration]
        leaving: simpy.Event | None = None  # the last page in the cache registers
        while True:
            if not any(planes):
                yield self._arrived.wait()
            oldest = min(filter(None, planes))  # queues compare by their first arrivals
            self._group = [oldest.popleft()]
            kind = self._group[0][1].kind
            if leaving and kind != READ:
                yield leaving
            yield channel.hold(self._command, 0, priority)
            array_s = self._timings[kind][2]
            ended = simpy.Timeout(env, array_s)
            yield ended
            self.busy_s += self._command_s + array_s
            self.counts[kind] += len(self._group)
            if leaving:
                yield leaving
            if cache_read:
                channel.gather()  # these pages and the next command are ready at the same instant
            leaving, sending_s = None, 0.0
            for _, operation, done in self._group:
                if kind == READ and operation.nbytes:
                    seconds = operation.nbytes / channel.bytes_per_s
                    leaving = channel.hold(seconds, operation.nbytes, DATA_OUT_PRIORITY)
                    sending_s += seconds
                    if done:
                        leaving.callbacks.append(done)
                elif done:
                    done(ended)
            if leaving and not cache_read:
                yield leaving
                self.busy_s += sending_s
                leaving = None

    def _command(self) -> float:
        """How long the command holds the channel. Partners may join until the channel is won."""
        group = self._group
        first = group[0][1]
        for plane, queue in enumerate(self._planes):
            if queue and plane != first.plane and (partner := _take_partner(queue, first)):
                group.append(partner)
        command_s, extra_plane_s, _ = self._timings[first.kind]
        seconds = command_s + extra_plane_s * (len(group) - 1)
        if first.kind == PROGRAM:
            for _, operation, _ in group:
                self._channel.bytes += operation.nbytes
                seconds += operation.nbytes / self._channel.bytes_per_s
        self._command_s = seconds
        return seconds


def _take_partner(queue: deque[_Queued], first: DieOperation) -> _Queued | None:
    for position, queued in enumerate(queue):
        if queued[1].kind != first.kind:
            break
        if queued[1].page == first.page:
            del queue[position]
            return queued
    return None
