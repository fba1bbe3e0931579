"""The flash array: all channels and their dies."""

from collections.abc import Sequence

import simpy

from genstore.sim.clock import Moment, Process, schedule
from genstore.sim.station import Component, Station
from genstore.sim.wire import Gang, Wire
from genstore.ssd.config import SsdConfig
from genstore.ssd.die import Die, timings_of
from genstore.ssd.layout import PageRow
from genstore.ssd.operation import ERASE, JOB, KINDS, PROGRAM, READ, FlashOperation


class Countdown(Moment):
    """Fires once `tick` has been called `left` times."""

    def __init__(self, env: simpy.Environment, left: int = 0) -> None:
        self.env, self.callbacks, self.left = env, [], left

    def tick(self, _: object = None) -> None:
        self.left -= 1
        if not self.left:
            schedule(self, self.env._now)


class Flash:
    """Every operation on every page is simulated.

    Attributes:
        dies: Die `d` of channel `c` is at `d * len(channels) + c`, the order of striping.
        all_channels, all_dies: The `burst` fidelity counts here what every channel and die does.
        programming: Likewise for the dies' writes.
        in_step: Scans and writers load every channel alike. While nothing else uses the flash,
            this may be set, and one channel then stands for all at no cost in accuracy.
    """

    def __init__(self, env: simpy.Environment, config: SsdConfig) -> None:
        self._env, self._config = env, config
        self.channels = [Wire(env, config.channel_bytes_per_s) for _ in range(config.channels)]
        timings = timings_of(config)
        self.dies = [
            Die(env, config, channel, timings)
            for _ in range(config.dies_per_channel)
            for channel in self.channels
        ]
        self.all_channels = Gang(env, self.channels)
        self.all_dies = Station(env)
        self.programming = Station(env)
        self.in_step = False
        self._stand_in: Flash | None = None
        self._for_jobs = dict.fromkeys(KINDS, 0)
        self._stood_for = dict.fromkeys(KINDS, 0)

    @property
    def bytes_read(self) -> int:
        """In whole pages, as the planes sense them."""
        return self._count(READ) * self._config.page_bytes + self.all_dies.bytes

    @property
    def bytes_programmed(self) -> int:
        return self._count(PROGRAM) * self._config.page_bytes + self.programming.bytes

    @property
    def erases(self) -> int:
        return self._count(ERASE)

    def for_the_ftl(self, kind: str) -> int:
        """The operations of this kind that were no job's, once all have ended."""
        return self._count(kind) - self._stood_for[kind] - self._for_jobs[kind]

    def read(self, rows: Sequence[PageRow], data_out: bool = True) -> simpy.Event:
        """Read pages. Without `data_out` they stay in their dies, for accelerators there."""
        return self._submit(READ, rows, self._config.page_bytes if data_out else 0)

    def program(self, rows: Sequence[PageRow]) -> simpy.Event:
        return self._submit(PROGRAM, rows, self._config.page_bytes)

    def erase(self, rows: Sequence[PageRow]) -> simpy.Event:
        """Erase the blocks that hold these pages."""
        return self._submit(ERASE, rows, 0)

    def repeat(self, work: Process, times: int) -> Process:
        """Simulate `work` once, and charge it `times` over. Nothing else may use the flash."""
        started = self._env.now
        dies = [(die, die.busy_s, tuple(die.counts)) for die in self.dies]
        channels = [(channel, channel.busy_s, channel.bytes) for channel in self.channels]
        yield from work
        more = times - 1
        yield self._env.timeout((self._env.now - started) * more)
        for die, busy_s, counts in dies:
            die.busy_s += (die.busy_s - busy_s) * more
            die.counts = [n + (n - m) * more for n, m in zip(die.counts, counts, strict=True)]
        for channel, busy_s, nbytes in channels:
            channel.busy_s += (channel.busy_s - busy_s) * more
            channel.bytes += (channel.bytes - nbytes) * more

    def components(self) -> list[Component]:
        config = self._config
        stand_in = self._stand_in.components() if self._stand_in else []
        die_s, channel_s = [part.busy_s for part in stand_in] or (0.0, 0.0)
        return [
            Component(
                "flash_dies",
                len(self.dies),
                sum(die.busy_s for die in self.dies) / len(self.dies)
                + self.all_dies.busy_s
                + self.programming.busy_s
                + die_s,
                self.bytes_read + self.bytes_programmed,
                config.die_active_watts,
                config.die_idle_watts,
            ),
            Component(
                "flash_channels",
                config.channels,
                self.all_channels.mean_busy_s + channel_s,
                sum(channel.bytes for channel in self.channels) + self.all_channels.bytes,
                config.channel_active_watts,
                config.channel_idle_watts,
            ),
        ]

    def _submit(self, kind: str, rows: Sequence[PageRow], nbytes: int) -> simpy.Event:
        pages = sum(row.channels for row in rows)
        if self.in_step:
            self._stand_in = self._stand_in or Flash(self._env, self._config.replace(channels=1))
            self._stood_for[kind] += pages
            self.all_channels.bytes += pages * nbytes
            return self._stand_in._submit(kind, [row._replace(channels=1) for row in rows], nbytes)
        channels = self._config.channels
        if kind == READ and rows and self._config.has_rhythms:
            # A last row that left some channels out would set those to a rhythm of their own. So
            # it is padded, which takes their time and is not counted as data.
            padding = channels - rows[-1].channels
            rows, pages = [*rows[:-1], rows[-1]._replace(channels=channels)], pages + padding
            self._stood_for[kind] -= padding
            self.all_channels.bytes -= padding * nbytes
        self._for_jobs[kind] += pages
        done = Countdown(self._env, pages)
        for row in rows:
            first = row.die * channels
            for die in self.dies[first : first + row.channels]:
                operation = FlashOperation(kind, JOB, row.plane, row.block, row.page, nbytes)
                die.submit(operation, done.tick)
        return done if pages else self._env.timeout(0)

    def _count(self, kind: str) -> int:
        return self._stood_for[kind] + sum(die.counts[KINDS.index(kind)] for die in self.dies)
