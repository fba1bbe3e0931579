"""Connects an open virtual file to the running simulation, in one of the FPGA's program slots.

The file's program runs as the stages of an ordinary pipeline. The user's own reads and writes take
the place of that pipeline's stage on the host.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import simpy

from genstore.errors import ConfigError, DeadlockError, GenstoreError
from genstore.kernels.arrays import Bytes
from genstore.programs.cluster import Slot
from genstore.programs.extents import Source
from genstore.programs.module import NOTHING, Piece
from genstore.programs.session import FILE, HOST, Deliver, ProgramResult, Session
from genstore.programs.tenants import Tenant
from genstore.sim.clock import Process
from genstore.sim.execution import Execution
from genstore.sim.flow import Flow
from genstore.sim.trace import Node, Trace, WorkLog
from genstore.sim.work import Work
from genstore.ssd.scheduler import Lane
from genstore.system.machine import Machine
from genstore.system.record import Record
from genstore.system.run import Run
from genstore.system.simulation import Cost
from genstore.system.wiring import Round

# What `compute` declares is counted in nanoseconds of the whole host.
_DECLARED, _NS_PER_S = "declared_ns", 1e9


class FileStream(Tenant):
    """What reading and writing share: the start, the end, and the account of the cost.

    Args:
        files: What is open for the job. It is unwound with the failure, if there is one.
    """

    def __init__(
        self, machine: Machine, name: str, slot: Slot, session: Session, files: ExitStack
    ) -> None:
        super().__init__(machine, name, slot.number)
        self.session, self._slot, self._files = session, slot, files
        self._lane = Lane(machine.drive.scheduler, self._served)
        self._round: Round | None = None
        self._nodes: Sequence[Node] | None = None  # once the whole stream has passed
        self._host_work = WorkLog(lambda: None)
        self._open_accounts()

    def send(self, values: Sequence[Any], named: Mapping[str, Any]) -> None:
        self.session.send(values, named)

    def declare(self, seconds: float) -> None:
        """The host has just worked so long on this file's data."""
        self._note_host(Work(ops={_DECLARED: round(seconds * _NS_PER_S)}))

    def end(self, failure: BaseException | None = None) -> None:
        """Give back the slot and the memory, and close the real files."""
        if self.is_over:
            return
        self.is_over, self._slot.is_free, self.failure = True, True, failure
        self._lane.close()
        if self._round is not None:
            self._round.release()
        if failure or self._nodes is None:
            self.end_s = self._clock.now
        try:
            self._files.__exit__(type(failure) if failure else None, failure, None)
        except Exception as error:
            self.failure = error

    @cached_property
    def run(self) -> Run:
        if self.failure is not None:
            raise self.failure
        if not self.is_over or self._nodes is None:
            raise ConfigError(
                f"{self.name} has a run only once it has reached its end and is closed"
            )
        config, accounts = self._machine.config, self.session.accounts
        rates = accounts.host_rates | {_DECLARED: _NS_PER_S / config.host.cores}
        trace = Trace(
            self.session.name, [self._nodes], rates, accounts.setup_ops, accounts.scales_with
        )
        own = {unit.name for node in self._nodes for unit in node.units}
        units = {name: changes for name, changes in config.units.items() if name in own}
        result = ProgramResult(None, self.session.bytes_out)
        record = Record(
            replace(trace, sizes=accounts.sizes, prepared=accounts.prepared),
            None,
            replace(config, units=units, set_rates=()),
            "storage",
            result.facts(),
        )
        return Run(result, record, self._last.since(self._first))

    def alone_s(self) -> float:
        if not self.is_over or self.failure or self._nodes is None:
            return math.nan
        return self._replayed_s

    @cached_property
    def _replayed_s(self) -> float:
        record = self.run._record
        return record.play().seconds

    def _open_accounts(self) -> None:
        self._first = self._last = Cost.so_far(self._machine)
        self.start_s = self.end_s = self._clock.now

    def _note_host(self, work: Work) -> None:
        self._host_work.append(work)
        self._mark_end()

    def _mark_end(self) -> None:
        self._last, self.end_s = Cost.so_far(self._machine), self._clock.now

    def _wire(self, nodes: Sequence[Node]) -> dict[str, Flow]:
        machine, tuned = self._machine, self._machine.config.tuned
        own = [replace(n, units=tuple(self._slot.own(tuned(u)) for u in n.units)) for n in nodes]
        trace = Trace(self.name, [own], self.session.accounts.host_rates)
        self._round = Round(machine, own, "storage", trace, f"{self.name}: ", self._lane)
        return self._round.flows

    def _spawn(self, process: Process) -> simpy.Process:
        """Whatever goes wrong in it ends this stream, and not the clock."""

        def guarded() -> Process:
            try:
                yield from process
            except (Exception, KeyboardInterrupt) as error:
                self.end(error)
                if isinstance(error, KeyboardInterrupt):
                    raise

        return self._clock.process(guarded())

    def _wait(self, condition: Callable[[], object]) -> None:
        if self.session.missing and not self.is_over:
            missing = ", ".join(self.session.missing)
            raise DeadlockError(self._clock.now, [f"{self.name} for send_params: {missing}"])
        self._clock.run_until(lambda: self.is_over or condition(), self.name)
        if self.failure is not None:
            raise self.failure

    def _with_host_work(self, nodes: Sequence[Node]) -> tuple[Node, ...]:
        self._host_work.close()
        return tuple(
            replace(n, work=tuple(self._host_work)) if n.name == HOST else n for n in nodes
        )


class Background(FileStream):
    """Read to its end by a process on the host, which takes data as fast as it comes."""

    def begin(self, sources: Mapping[str, Source], deliver: Deliver, after_s: float) -> None:
        execution = Execution([self.session.reading(sources, deliver)])

        def read() -> Process:
            yield self._clock.timeout(after_s)
            self._open_accounts()
            flows = self._wire(execution.nodes).values()
            yield self._clock.all_of([self._spawn(flow.run()) for flow in flows])
            if not self.is_over:
                self._nodes = execution.finish()
                self._mark_end()
                self.end()

        self.start_s = math.nan
        self._spawn(read())


class Reading(FileStream):
    """Reads are issued as soon as the program can start, as far as the host's buffers go."""

    def begin(self, sources: Mapping[str, Source]) -> None:
        self._sources, self._computed = sources, deque[Bytes]()
        self._execution = Execution([self.session.reading(sources, self._computed.append)])
        self._current, self._taken, self.position = NOTHING, 0, 0
        self._is_drained = False
        self.send((), {})

    def send(self, values: Sequence[Any], named: Mapping[str, Any]) -> None:
        super().send(values, named)
        if not (self.session.missing or self._round or self.is_over):
            flows = dict(self._wire(self._execution.nodes))
            (self._arrived,) = flows.pop(HOST).inputs
            for flow in flows.values():
                self._spawn(flow.run())

    def take(self, most: int) -> Bytes:
        """What has arrived, after waiting for at least a byte. Nothing, at the end."""
        self._wait(lambda: self._arrived.level or self._arrived.closed.triggered)
        while not len(self._current) and self._computed:
            self._current = self._computed.popleft()
            self._check_files()
        count = min(most, self._arrived.level, len(self._current))
        data, self._current = self._current[:count], self._current[count:]
        self._arrived.release(count)
        self._taken += count
        self.position += count
        if not self._is_drained and self._arrived.closed.triggered and not self._arrived.level:
            self._is_drained = True
            self._mark_end()
        if not count:
            self._check_files()
        return data

    def close(self) -> None:
        if (
            self.session.has_ended
            and self.position == self.session.bytes_out
            and not self._is_drained
        ):
            # A reader that knew the length never asked for the end. `run` reports a failure.
            with suppress(GenstoreError):
                self.take(0)
        if self._is_drained and not self.is_over:
            self._host_work.append(Work(bytes_in=(self._taken,)))
            self._nodes = self._with_host_work(self._execution.finish())
        self.end()

    def _note_host(self, work: Work) -> None:
        taken, self._taken = self._taken, 0
        super()._note_host(replace(work, bytes_in=(taken,)))

    def _check_files(self) -> None:
        try:
            for source in self._sources.values():
                source.watch.check()
        except Exception as error:
            self.end(error)
            raise


class Writing(FileStream):
    """Each piece is computed when it is written, and its work then queues for every stage."""

    def begin(self, deliver: Deliver) -> None:
        self._deliver, self._unsent_bytes, self._unplayed = deliver, 0, 0
        self._shapes = Execution([self.session.writing([], deliver)]).finish()
        self._flows = self._wire(self._shapes)
        self._logs = {name: WorkLog(lambda: None) for name in self._flows} | {HOST: self._host_work}
        self._queues = {name: simpy.Store(self._clock) for name in self._flows}
        for name in self._flows:
            self._spawn(self._play(name))

    def put(self, data: bytes, eop: bool = False) -> None:
        """Returns when the host's buffers have room for it."""
        room = self._machine.config.host.buffer_bytes - len(data)
        self._wait(lambda: self._unsent_bytes <= max(room, 0))
        last = self.session.writing([Piece(np.frombuffer(data, np.uint8), eop)], self._deliver)
        try:
            nodes = Execution([last]).finish()
        except BaseException as error:
            self.end(error)
            raise
        self._unsent_bytes += len(data)
        for node in nodes:
            for work in node.work:
                self._logs[node.name].append(work)
                self._queues[node.name].put(work)
                self._unplayed += 1

    def sync(self) -> None:
        """Returns when all that the program has given is on flash."""
        scan, (stored,) = self._flows[FILE].scan, self._flows[FILE].outputs
        assert scan is not None
        assert scan.flush is not None
        self._wait(lambda: not self._unplayed)
        flushed = scan.flush()
        self._wait(lambda: flushed.processed and stored.level == self.session.bytes_out)

    def close(self, rest: bytes) -> None:
        try:
            self.put(rest, eop=True)
            self.sync()
        except BaseException as error:
            self.end(error)
            raise
        for log in self._logs.values():
            log.close()
        self._nodes = tuple(replace(n, work=tuple(self._logs[n.name])) for n in self._shapes)
        self._mark_end()
        self.end()
        if self.failure is not None:
            raise self.failure

    def _play(self, name: str) -> Process:
        while True:
            work = yield self._queues[name].get()
            yield from self._flows[name].play([work])
            self._unplayed -= 1
            self._unsent_bytes -= work.bytes_out * (name == HOST)
