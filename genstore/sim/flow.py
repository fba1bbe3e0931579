"""The SimPy process behind each flash scan and each stage: take input, hold hardware, emit.

The same process serves a first run, whose kernels report their work as they go, and a replay of
recorded work.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import simpy

from genstore.sim.activity import Activity, ActivityLog
from genstore.sim.buffer import Fifo
from genstore.sim.clock import Process
from genstore.sim.station import Station
from genstore.sim.work import Work


class Charge(NamedTuple):
    """A station that a stage uses, and the seconds and bytes that some work costs there."""

    station: Station
    price: Callable[[Work], tuple[float, int]]


class Scan(NamedTuple):
    """Reads from flash, which overlap one another. Without `data_out` they stay in their dies.

    With `flush` they are writes, which go in whole stripes until that is called.
    """

    read_next: Callable[[int], simpy.Event]
    data_out: bool
    flush: Callable[[], simpy.Event] | None = None


@dataclass
class Step:
    """The stretch of a stage's work that it does in one go."""

    bytes_in: list[int]
    bytes_out: int
    seconds: list[float]  # for each charge
    traffic: list[int]


class Cursor:
    """Cuts recorded segments into the steps that suit this drive, conserving every byte.

    A segment has as many ticks as its largest byte count, so one tick moves no input and no
    output by more than a byte. Input is rounded up and output down: nothing leaves before what
    it is made of has come.
    """

    def __init__(self, segments: Iterable[Work], charges: Sequence[Charge]) -> None:
        self._segments, self._charges = iter(segments), charges
        self._tick = self._ticks = 0

    def has_work(self) -> bool:
        """Whether any work is left. Once a segment is used up, this moves on to the next."""
        if self._tick == self._ticks:
            if (work := next(self._segments, None)) is None:
                return False
            self._work = work
            self._prices = [charge.price(work) for charge in self._charges]
            self._tick, self._ticks = 0, max(1, work.bytes_out, *work.bytes_in)
        return True

    def needs(self) -> list[bool]:
        """Which inputs the next tick takes a byte from."""
        return [self._up(n, self._tick + 1) > self._up(n, self._tick) for n in self._work.bytes_in]

    def take(self, available: Sequence[int], most_out: int) -> Step:
        """Advance as far as the input at hand and the room for output allow."""
        charges = len(self._charges)
        step = Step([0] * len(available), 0, [0.0] * charges, [0] * charges)
        while self._extend(step, available, most_out) and self.has_work():
            pass
        return step

    def _extend(self, step: Step, available: Sequence[int], most_out: int) -> bool:
        """Add what fits of this segment to `step`, and say whether that was all of it."""
        work, start, ticks = self._work, self._tick, self._ticks
        end = ticks
        for n, limit, used in zip(work.bytes_in, available, step.bytes_in, strict=True):
            if n:
                end = min(end, (self._up(n, start) + limit - used) * ticks // n)
        if n := work.bytes_out:
            last_byte = n * start // ticks + most_out - step.bytes_out
            end = min(end, ((last_byte + 1) * ticks - 1) // n)
            step.bytes_out += n * end // ticks - n * start // ticks
        for i, n in enumerate(work.bytes_in):
            step.bytes_in[i] += self._up(n, end) - self._up(n, start)
        for i, (seconds, nbytes) in enumerate(self._prices):
            step.seconds[i] += seconds * (end - start) / ticks
            step.traffic[i] += nbytes * end // ticks - nbytes * start // ticks
        self._tick = end
        # Work that needs no input would otherwise pile into one step and hog its station.
        return end == ticks and (any(work.bytes_in) or not self._prices)

    def _up(self, nbytes: int, tick: int) -> int:
        return -(-nbytes * tick // self._ticks)


@dataclass
class Flow:
    """A stage or a dataset, wired to its buffers and its hardware.

    In each step it waits for input, reserves room for its output, holds its hardware for as long
    as the step's work takes, frees the input and sends the output.

    Attributes:
        work: What its kernel counted, in segments.
        step_bytes: The most that one step takes from an input or gives to the outputs.
        inputs: The buffers that it streams from.
        barriers: Buffers that must hold all of their data before it starts.
        outputs: The buffers that each get all of its output.
        charges: The hardware that its work uses.
        scan: For a dataset, its reads or writes at the flash.
        hold_state: Takes memory for a state of so many bytes.
        log: Where it notes what it works on and waits for, while a timeline is recorded.
    """

    work: Iterable[Work]
    step_bytes: int
    inputs: Sequence[Fifo] = ()
    barriers: Sequence[Fifo] = ()
    outputs: Sequence[Fifo] = ()
    charges: Sequence[Charge] = ()
    scan: Scan | None = None
    hold_state: Callable[[int], None] | None = None
    log: ActivityLog | None = None

    def fitting(self, work: Iterable[Work]) -> Iterator[Work]:
        """Yield the segments of `work`, taking memory for the stage's state whenever that grows."""
        held = 0
        for segment in work:
            if segment.state_bytes > held and self.hold_state:
                self.hold_state(held := segment.state_bytes)
            yield segment

    def run(self) -> Process:
        """Wait for the barriers, play all of the work, and close the outputs."""
        self.note(Activity.STARVED)
        for barrier in self.barriers:
            yield barrier.closed
        yield from self.play(self.work)
        if self.scan and self.scan.flush:
            self.note(Activity.WORKING)
            yield self.scan.flush()
        for buffer in self.outputs:
            yield from buffer.close(self.log)
        self.note(Activity.IDLE)

    def note(self, activity: Activity) -> None:
        """Log what it does from now on, if a timeline is recorded."""
        if self.log:
            self.log.enter(activity)

    def play(self, work: Iterable[Work]) -> Process:
        """The loop. An open system calls it with each stretch of work as that becomes known."""
        cursor = Cursor(self.fitting(work), self.charges)
        while cursor.has_work():
            self.note(Activity.STARVED)
            for buffer, needed in zip(self.inputs, cursor.needs(), strict=True):
                if needed:
                    yield from buffer.wait_for_data()
            available = [min(buffer.level, self.step_bytes) for buffer in self.inputs]
            step = cursor.take(available, self.step_bytes)
            for buffer in self.outputs:
                yield from buffer.reserve(step.bytes_out, self.log)
            yield from self._compute(step)
            for buffer, nbytes in zip(self.inputs, step.bytes_in, strict=True):
                buffer.release(nbytes)
            if step.bytes_out:
                ready = self.scan.read_next(step.bytes_out) if self.scan else None
                for buffer in self.outputs:
                    buffer.send(step.bytes_out, ready)

    def _compute(self, step: Step) -> Process:
        """Hold every station at once: the step takes as long as the slowest."""
        shares = zip(self.charges, step.seconds, step.traffic, strict=True)
        requests = [(charge.station.hold(s, nbytes), s) for charge, s, nbytes in shares if s]
        if self.log:
            self.log.await_all(requests)
        for served, _ in requests:
            yield served
