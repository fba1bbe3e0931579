"""Block I/O: a request's path from the host's queue through the controller to its completion."""

from collections import deque
from functools import lru_cache

import simpy

from genstore.sim.clock import Process, at
from genstore.sim.wire import Wire
from genstore.ssd.config import SsdConfig
from genstore.ssd.controller import Controller
from genstore.ssd.link import STANDARDS
from genstore.ssd.scheduler import Submit

SECTOR_BYTES = 512
LARGEST_REQUEST_BYTES = 2**30  # but a trim may be as large as the drive
OPS = "read", "write", "trim"
_READ, _WRITE, TRIM = range(3)


class HostQueue:
    """A submission queue and its completion queue. Several may share a drive.

    A request is stored and forwarded whole: a write's data arrives before any page is queued, and
    a read's data enters the link once all its pages are out of flash.

    Attributes:
        entries: The most requests outstanding. Further ones wait in the host, in order.
    """

    def __init__(
        self,
        env: simpy.Environment,
        config: SsdConfig,
        controller: Controller,
        to_host: Wire,
        from_host: Wire,
        submit: Submit,
    ) -> None:
        self._env, self._controller, self._submit = env, controller, submit
        protocol = STANDARDS[config.link].protocol
        self._up, self._down = to_host, from_host if protocol.duplex else to_host
        self.entries = self._free_entries = config.most_commands
        self._waiting: deque[simpy.Event] = deque()
        self._seconds = lru_cache(256)(config.link_seconds)
        self._submission = tuple(
            ((self._down, self._up)[i % 2], self._seconds(nbytes))
            for i, nbytes in enumerate(protocol.submission)
        )
        self._data_request_s = self._seconds(protocol.data_request)
        self._completion_s = self._seconds(protocol.completion)
        self._acknowledgement_s = self._seconds(protocol.acknowledgement)
        self._overheads_s = config.read_overhead_s, *[config.write_overhead_s] * 2  # by op
        self._takes_time = bool(config.command_interval_s or config.has_firmware)

    def request(self, op: int, offset: int, nbytes: int) -> Process:
        """Do `OPS[op]` to `nbytes` at `offset`. Ends when the host has the completion."""
        env, controller = self._env, self._controller
        if self._free_entries:
            self._free_entries -= 1
        else:
            self._waiting.append(self._env.event())
            yield self._waiting[-1]
        sending_s = self._seconds(nbytes)
        if self._takes_time:
            # A real link interleaves packets, so only the command itself waits behind data.
            for wire, seconds in self._submission:
                arrival_s = wire.book(seconds, env._now)
            yield at(env, arrival_s)
            yield from controller.accept(op != _READ, offset)
            if op == _WRITE:  # firmware fetches one write's data at a time, and messages go between
                yield at(env, self._up.book(self._data_request_s, env._now))
                yield self._down.hold(sending_s, priority=1)
        else:
            hops, time, due = self._submission, env._now, env._queue
            if op == _WRITE:
                hops += (self._up, self._data_request_s), (self._down, sending_s)
            for wire, seconds in hops:
                # A hop needs no event of its own if nothing else happens before it ends.
                if due and due[0][0] <= time != env._now:
                    yield at(env, time)
                time = wire.book(seconds, time)
            yield at(env, time)
        if op == _READ:
            yield controller.read(offset, nbytes, self._submit)
            self._up.bytes += nbytes
            yield at(env, self._up.book(sending_s + self._completion_s, env._now))
        else:
            if op == _WRITE:
                self._down.bytes += nbytes
                yield from controller.write(offset, nbytes, self._submit)
            else:
                controller.ftl.trim(offset, nbytes)
            yield at(env, self._up.book(self._completion_s, env._now))
        if self._acknowledgement_s:
            self._down.book(self._acknowledgement_s, env._now)
        if self._waiting:
            self._waiting.popleft().succeed()
        else:
            self._free_entries += 1
        if overhead_s := self._overheads_s[op]:
            yield at(env, env._now + overhead_s)

    def flush(self, pad: bool = True) -> Process:
        """Ends when the write buffer has drained, and the link is quiet.

        Args:
            pad: Whether rows that are partly filled are programmed too.
        """
        yield from self._controller.flush(self._submit, pad)
        yield at(self._env, max(self._env.now, self._down.free_at))
