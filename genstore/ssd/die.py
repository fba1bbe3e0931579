"""One die: its commands and its array.

A read's command holds the channel; the planes then sense with the channel free; each page then
crosses the channel as a transfer of its own. A program's command and data hold the channel as one
transfer, and the planes then program with the channel free. An erase is a program without data.
"""

import simpy

from genstore.sim.clock import Process, Signal, at, past, spawn
from genstore.sim.wire import Wire
from genstore.ssd.config import SsdConfig
from genstore.ssd.die_queue import DieQueue
from genstore.ssd.operation import ERASE, JOB, PROGRAM, READ, Done, FlashOperation

DATA_OUT_PRIORITY = 1
_COMMAND_PRIORITY = {"commands_first": 0, "data_out_first": 2}

# By kind: its place in `Die.counts`, its command, what each further plane adds to that, and the
# array's time for each type of page.
Timings = dict[str, tuple[int, float, float, tuple[float, ...]]]


def timings_of(c: SsdConfig) -> Timings:
    return {
        READ: (0, c.read_command_s, c.read_command_extra_plane_s, c.read_latencies_s),
        PROGRAM: (1, c.program_command_s, c.program_command_extra_plane_s, c.program_latencies_s),
        ERASE: (2, c.erase_command_s, c.erase_command_s, (c.erase_latency_s,)),
    }


class Die:
    """Serves its scheduler's choice, and with it those of other planes at the same page offset.

    Attributes:
        busy_s: Time in commands, in the array and sending pages, but not waiting for the
            channel. With cache read, pages leave beside other work and add nothing.
        counts: Pages read, pages programmed and blocks erased.
        suspensions: How often a program or an erase gave way to reads.
    """

    def __init__(
        self, env: simpy.Environment, config: SsdConfig, channel: Wire, timings: Timings
    ) -> None:
        self.busy_s, self.counts, self.suspensions = 0.0, [0, 0, 0], 0
        self._env, self._config, self._channel = env, config, channel
        self._timings = timings
        self._is_plain = not (config.cache_read or config.max_suspends)  # one thing at a time
        self._priority = _COMMAND_PRIORITY[config.arbitration]
        self._queue = DieQueue(config)
        self._group: list[FlashOperation] = []
        self._array_s = 0.0  # of that group
        self._leaving: simpy.Event = past(env)  # the last page that was read
        self._arrived, self._is_idle = Signal(env), False
        spawn(env, self._serve())

    @property
    def queued(self) -> list[int]:
        """For each plane, the operations that are waiting."""
        return [len(queue) for queue in self._queue.planes]

    def submit(self, operation: FlashOperation, done: Done | None = None) -> None:
        """Queue an operation. `done` is called when it ends: for a read, once its page has left."""
        operation.arrived_s, operation._done = self._env._now, done
        self._queue.add(operation)
        if self._is_idle or not self._is_plain:
            self._is_idle = False
            self._arrived.notify()

    def start(self, operation: FlashOperation, done: Done) -> None:
        """`submit` for an operation that comes alone. An idle die wakes only once that is done."""
        channel = self._channel
        if (
            self._is_idle
            and self._is_plain
            and self._leaving.callbacks is None
            and channel.is_free()
        ):
            operation._done, self._group, self._is_idle = done, [operation], False
            end_s = channel.book(self._command(), self._env._now) + self._array_s
            self._arrived.notify_at(end_s, True)
        else:
            self.submit(operation, done)

    def _serve(self) -> Process:
        env, queue, channel = self._env, self._queue, self._channel
        while True:
            self._is_idle = not queue.count
            if self._is_idle and (yield self._arrived.wait()):
                self._conclude(self._group)
                continue
            if not self._config.cache_read:
                yield self._leaving  # the die is busy until its last page has left
            first = queue.take(env._now)
            if self._is_plain and first.source != JOB and channel.is_free():
                self._group = [first]  # as `_run`, in one event less
                yield at(env, channel.book(self._command(), env._now) + self._array_s)
                self._conclude(self._group)
            else:
                yield from self._run(first)

    def _run(self, first: FlashOperation) -> Process:
        env, config, channel = self._env, self._config, self._channel
        group = self._group = [first]
        if first.kind != READ:
            yield self._leaving
        yield channel.hold(self._command, 0, self._priority)
        if first.kind != READ and config.max_suspends:
            yield from self._suspendable(first, self._array_s)
        else:
            yield at(env, env._now + self._array_s)
        if first.kind == READ and config.cache_read:
            yield self._leaving
            channel.gather()  # these pages and the next command are ready at the same instant
        self._conclude(group)

    def _suspendable(self, first: FlashOperation, array_s: float) -> Process:
        """A program or an erase gives way to reads whenever the scheduler prefers one of those."""
        env, queue, suspend_s = self._env, self._queue, self._config.suspend_s
        ended, ends_s, suspends = env.timeout(array_s), env.now + array_s, self._config.max_suspends
        while suspends and (left_s := ends_s - env.now) > suspend_s:
            if not queue.reads or queue.choice((first, *queue.reads), env.now) is first:
                yield ended | self._arrived.wait()
                continue
            yield env.timeout(suspend_s)
            self.busy_s += suspend_s
            self.suspensions, suspends = self.suspensions + 1, suspends - 1
            for _ in range(len(queue.reads)):  # later ones wait, so that the write gets on
                if queue.reads:
                    yield from self._run(queue.take(env.now, only_reads=True))
                    yield self._leaving
            ended, ends_s = env.timeout(left_s), env.now + left_s
        yield ended
        self._array_s = array_s

    def _conclude(self, group: list[FlashOperation]) -> None:
        """The array has done its part. Pages that were read set off over the channel."""
        self.busy_s += self._array_s
        for operation in group:
            if operation.kind == READ and (nbytes := operation.nbytes):
                seconds = nbytes / self._channel.bytes_per_s
                self._leaving = self._channel.hold(seconds, nbytes, DATA_OUT_PRIORITY)
                if not self._config.cache_read:
                    self.busy_s += seconds
                if operation._done:
                    self._leaving.callbacks.append(operation._done)
            elif operation._done:
                operation._done(None)

    def _command(self) -> float:
        """How long the command holds the channel. Partners may join until the channel is won."""
        group = self._group
        first = group[0]
        if self._queue.count and first.planes == 1:
            group += self._queue.take_partners(first)
        planes = first.planes + len(group) - 1
        counter, command_s, extra_plane_s, arrays_s = self._timings[first.kind]
        self._array_s = arrays_s[first.page % len(arrays_s)]
        seconds = command_s + extra_plane_s * (planes - 1)
        if first.kind == PROGRAM:
            for operation in group:
                self._channel.bytes += operation.nbytes
                seconds += operation.nbytes / self._channel.bytes_per_s
        self.busy_s += seconds
        self.counts[counter] += planes
        return seconds
