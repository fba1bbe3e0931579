"""Ordinary I/O: a request's way from the host's queue, through the FTL and flash, and back."""

from collections import deque

import simpy

from genstore.sim.clock import Process
from genstore.sim.wire import Wire
from genstore.ssd.config import SsdConfig
from genstore.ssd.die import DieOperation
from genstore.ssd.flash import Countdown, Flash
from genstore.ssd.ftl import Ftl
from genstore.ssd.link import STANDARDS
from genstore.ssd.scheduler import Submit

SECTOR_BYTES = 512


class HostQueue:
    """A submission queue and its completion queue. Several may share a drive.

    A request is stored and forwarded whole: a write's data arrives before any page is queued, and
    a read's data enters the link once all its pages are out of flash. Firmware takes no time.

    Attributes:
        entries: The most requests outstanding. Further ones wait in the host, in order.
    """

    def __init__(
        self,
        env: simpy.Environment,
        config: SsdConfig,
        flash: Flash,
        ftl: Ftl,
        to_host: Wire,
        from_host: Wire,
        submit: Submit,
    ) -> None:
        self._submit = submit
        self._env, self._config, self._dies, self._ftl = env, config, flash.dies, ftl
        self._protocol = protocol = STANDARDS[config.link].protocol
        self._up, self._down = to_host, from_host if protocol.duplex else to_host
        self.entries = self._free_entries = min(config.queue_entries, protocol.most_entries)
        self._waiting: deque[simpy.Event] = deque()
        self._submission = [
            ((self._down, self._up)[i % 2], self._seconds(nbytes))
            for i, nbytes in enumerate(protocol.submission)
        ]
        self._data_request_s = self._seconds(protocol.data_request)
        self._completion_s = self._seconds(protocol.completion)
        self._acknowledgement_s = self._seconds(protocol.acknowledgement)

    def request(self, write: bool, offset: int, nbytes: int, trim: bool = False) -> Process:
        """Read, write or trim `nbytes` at `offset`. Ends when the host has the completion."""
        if self._free_entries:
            self._free_entries -= 1
        else:
            self._waiting.append(self._env.event())
            yield self._waiting[-1]
        for wire, seconds in self._submission:
            yield wire.hold(seconds)
        if trim:
            self._ftl.trim(offset, nbytes)
            yield self._up.hold(self._completion_s)
        elif write:
            yield self._up.hold(self._data_request_s)
            yield self._down.hold(self._seconds(nbytes), nbytes)
            yield self.on_flash(write, offset, nbytes)
            yield self._up.hold(self._completion_s)
        else:
            yield self.on_flash(write, offset, nbytes)
            yield self._up.hold(self._seconds(nbytes) + self._completion_s, nbytes)
        if self._acknowledgement_s:
            self._down.hold(self._acknowledgement_s)
        if self._waiting:
            self._waiting.popleft().succeed()
        else:
            self._free_entries += 1

    def on_flash(self, write: bool, offset: int, nbytes: int) -> simpy.Event:
        pages = self._ftl.translate(write, offset, nbytes)
        return self._submit(nbytes, lambda: self._issue(pages))

    def _issue(self, pages: list[tuple[int, list[DieOperation]]]) -> simpy.Event:
        done = Countdown(self._env, len(pages))
        for number, operations in pages:
            die, own = self._dies[number], operations.pop()
            for operation in operations:
                die.submit(operation)
            die.submit(own, done.tick)
        return done

    def _seconds(self, nbytes: int) -> float:
        """The usable rate is that of full packets, so a short one costs more for each byte."""
        config = self._config
        payload, overhead = config.link_payload_bytes, config.link_overhead_bytes
        on_the_wire = nbytes + -(-nbytes // payload) * overhead
        return on_the_wire * payload / (payload + overhead) / config.link_bytes_per_s
