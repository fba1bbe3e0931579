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
from genstore.ssd.operation import ERASE, JOB, PROGRAM, READ, Done, Operation

DATA_OUT_PRIORITY = 1
_COMMAND_PRIORITY = {"commands_first": 0, "data_out_first": 2}


class Die:
    """Serves its scheduler's choice, and with it those of other planes at the same page offset.

    Attributes:
        busy_s: Time in commands, in the array and sending pages, but not waiting for the
            channel. With cache read, pages leave beside other work and add nothing.
        counts: Pages read, pages programmed and blocks erased.
        suspensions: How often a program or an erase gave way to reads.
    """

    def __init__(self, env: simpy.Environment, config: SsdConfig, channel: Wire) -> None:
        self.busy_s, self.counts, self.suspensions = 0.0, [0, 0, 0], 0
        self._env, self._config, self._channel = env, config, channel
        c = config
        # By kind: its place in `counts`, its command, and what each further plane adds to that.
        self._commands = {
            READ: (0, c.read_command_s, c.read_command_extra_plane_s),
            PROGRAM: (1, c.program_command_s, c.program_command_extra_plane_s),
            ERASE: (2, c.erase_command_s, c.erase_command_s),
        }
        self._reads_s, self._programs_s = c.read_latencies_s, c.program_latencies_s
        self._cache_read = c.cache_read
        self._priority = _COMMAND_PRIORITY[config.arbitration]
        self._queue = DieQueue(config)
        self._group: list[Operation] = []
        self._leaving: simpy.Event = past(env)  # the last page that was read
        self._arrived, self._is_idle = Signal(env), False
        spawn(env, self._serve())

    @property
    def queued(self) -> list[int]:
        """For each plane, the operations that are waiting."""
        return [len(queue) for queue in self._queue.planes]

    def submit(self, operation: Operation, done: Done | None = None) -> None:
        """Queue an operation. `done` is called when it ends: for a read, once its page has left."""
        operation.arrived_s, operation._done = self._env._now, done
        self._queue.add(operation)
        if self._is_idle or self._config.max_suspends:
            self._is_idle = False
            self._arrived.notify()

    def start(self, operation: Operation, done: Done) -> None:
        """`submit` for an operation that comes alone, which an idle die need not queue."""
        if self._is_idle and self._leaving.callbacks is None:
            operation.arrived_s, operation._done, self._is_idle = self._env._now, done, False
            self._arrived.hand_over(operation)
        else:
            self.submit(operation, done)

    def _serve(self) -> Process:
        queue = self._queue
        while True:
            self._is_idle = not queue.count
            first = (yield self._arrived.wait()) if self._is_idle else None
            if first is None:
                if not self._cache_read:
                    yield self._leaving  # the die is busy until its last page has left
                first = queue.take(self._env._now)
            yield from self._read(first) if first.kind == READ else self._write(first)

    def _read(self, first: Operation) -> Process:
        env, channel = self._env, self._channel
        group = self._group = [first]
        array_s = self._reads_s[first.page % len(self._reads_s)]
        if first.source != JOB and channel.is_free():  # the same, in one event less
            start_s = channel.book(self._command(), env._now)
        else:
            yield channel.hold(self._command, 0, self._priority)
            start_s = env._now
        yield (sensed := at(env, start_s + array_s))
        self.busy_s += array_s
        if self._cache_read:
            yield self._leaving
            channel.gather()  # these pages and the next command are ready at the same instant
        for operation in group:
            if nbytes := operation.nbytes:
                seconds = nbytes / channel.bytes_per_s
                self._leaving = channel.hold(seconds, nbytes, DATA_OUT_PRIORITY)
                if not self._cache_read:
                    self.busy_s += seconds
                if operation._done:
                    self._leaving.callbacks.append(operation._done)
            elif operation._done:
                operation._done(sensed)

    def _write(self, first: Operation) -> Process:
        """A program or an erase. It gives way to reads if the scheduler prefers one of those."""
        env, config, queue = self._env, self._config, self._queue
        group = self._group = [first]
        yield self._leaving
        times_s = self._programs_s if first.kind == PROGRAM else (config.erase_latency_s,)
        array_s = times_s[first.page % len(times_s)]
        if first.source != JOB and self._channel.is_free() and not config.max_suspends:
            ends_s = self._channel.book(self._command(), env._now) + array_s
        else:
            yield self._channel.hold(self._command, 0, self._priority)
            ends_s = env._now + array_s
        ended: simpy.Event = at(env, ends_s)
        suspends = config.max_suspends
        while suspends and (left_s := ends_s - env.now) > config.suspend_s:
            if not queue.reads or queue.choice((first, *queue.reads), env.now) is first:
                yield ended | self._arrived.wait()
                continue
            yield env.timeout(config.suspend_s)
            self.busy_s += config.suspend_s
            self.suspensions, suspends = self.suspensions + 1, suspends - 1
            for _ in range(len(queue.reads)):  # later ones wait, so that the write gets on
                if queue.reads:
                    yield from self._read(queue.take(env.now, only_reads=True))
                    yield self._leaving
            ended, ends_s = env.timeout(left_s), env.now + left_s
        yield ended
        self.busy_s += array_s
        for operation in group:
            if operation._done:
                operation._done(ended)

    def _command(self) -> float:
        """How long the command holds the channel. Partners may join until the channel is won."""
        group = self._group
        first = group[0]
        if self._queue.count and first.planes == 1:
            group += self._queue.take_partners(first)
        planes = first.planes + len(group) - 1
        counter, command_s, extra_plane_s = self._commands[first.kind]
        seconds = command_s + extra_plane_s * (planes - 1)
        if first.kind == PROGRAM:
            for operation in group:
                self._channel.bytes += operation.nbytes
                seconds += operation.nbytes / self._channel.bytes_per_s
        self.busy_s += seconds
        self.counts[counter] += planes
        return seconds
