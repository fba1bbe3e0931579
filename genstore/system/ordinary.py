"""Ordinary reads and writes as a workload of their own: a synthetic pattern or a block trace.

`Trace.requests` has the fields of a `Pattern`, or else the columns of a block trace as "recorded".
"""

import itertools
import math
import random
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.config import Config, option
from genstore.errors import CapacityError, ConfigError, InputError, warn
from genstore.quantities import show
from genstore.sim.clock import Clock, Process
from genstore.ssd.config import SsdConfig
from genstore.ssd.device import Device
from genstore.ssd.host_queue import SECTOR_BYTES

_LARGEST_REQUEST_BYTES = 2**30

# Its arrival in seconds (None in a closed loop), whether it writes, its offset and its bytes.
Request = tuple[float | None, bool, int, int]


@dataclass(frozen=True)
class Pattern(Config):
    """A closed loop: each completion submits the next request. Requests are aligned to size."""

    section = "io"

    pattern: str = option("random", choices=["random", "sequential"])
    write_fraction: float = option(0.0, zero=True, most=1)
    request_bytes: int = option(4096, most=_LARGEST_REQUEST_BYTES)
    queue_depth: int = option(32, most=65535)
    requests: int = 10_000
    warmup_requests: int = option(0, zero=True)
    seed: int = option(0, zero=True)

    def check(self, ssd: SsdConfig) -> None:
        if self.request_bytes % SECTOR_BYTES:
            raise ConfigError(
                f"request_bytes must be a multiple of {SECTOR_BYTES}, such as '4 KiB', "
                f"got {self.request_bytes:,}"
            )
        if (excess := self.request_bytes - ssd.logical_bytes) > 0:
            raise CapacityError(f"one request is {show(excess, 'B')} larger than the drive")

    def endless(self, ssd: SsdConfig) -> Iterator[Request]:
        draw = random.Random(int(self.seed)).random  # the one method that is stable over versions
        nbytes, places = self.request_bytes, ssd.logical_bytes // self.request_bytes
        for number in itertools.count():
            place = int(draw() * places) if self.pattern == "random" else number % places
            yield None, draw() < self.write_fraction, place * nbytes, nbytes

    def __str__(self) -> str:
        share = self.write_fraction
        kind = {0.0: "reads", 1.0: "writes"}.get(share, f"requests ({share:.0%} writes)")
        size = f"{self.request_bytes / 1024:,g} KiB"
        return f"{self.pattern.capitalize()} {size} {kind} at queue depth {self.queue_depth}"


class Served(NamedTuple):
    """How the requests fared. `IoRun` describes the fields."""

    latencies_s: NDArray[np.float64]
    bytes_read: int
    bytes_written: int
    write_amplification: float
    erases: int
    max_erase_count: int


def _recorded(name: str, columns: Sequence[Sequence[int]], ssd: SsdConfig) -> Iterator[Request]:
    arrivals_ns, first_sectors, sectors, _ = columns
    largest = min(_LARGEST_REQUEST_BYTES, ssd.logical_bytes) // SECTOR_BYTES
    if (most := max(sectors)) > largest:
        problem = f"{most:,} sectors in one request; this drive takes at most {largest:,}"
        raise InputError(name, problem, sectors.index(most) + 1)
    end = SECTOR_BYTES * max(map(sum, zip(first_sectors, sectors, strict=True)))
    if (excess := end - ssd.logical_bytes) > 0:
        warn(
            f"{name} reaches {show(excess, 'B')} past the end of the drive; "
            "those addresses wrap round"
        )
    return (
        ((arrival_ns - arrivals_ns[0]) / 1e9, bool(write), first * SECTOR_BYTES, n * SECTOR_BYTES)
        for arrival_ns, first, n, write in zip(*columns, strict=True)
    )


class IoHost:
    """Keeps requests outstanding on one queue of an empty drive, and times them."""

    def __init__(self, ssd: SsdConfig, workload: Mapping[str, Any]) -> None:
        self.clock = Clock()
        self.drive = Device(self.clock, ssd.replace(mode="shared"))
        self.components, self.queue = self.drive.components, self.drive.open_queue()
        self._latencies_s = array("d")
        self._bytes = [0, 0]  # read, written
        if "recorded" in workload:
            requests = _recorded(workload["path"], workload["recorded"], ssd)
            depth = self.queue.entries
        else:
            (pattern := Pattern(**workload)).check(ssd)
            requests, depth = pattern.endless(ssd), pattern.queue_depth
            for _, write, offset, nbytes in itertools.islice(
                requests, int(pattern.warmup_requests)
            ):
                self.drive.ftl.translate(write, offset, nbytes)
            requests = itertools.islice(requests, pattern.requests)
        for slot in range(depth):
            self.clock.start(f"queue slot {slot}", self._submit(requests))

    def finish(self) -> Served:
        self.clock.finish()
        (read, written), flash = self._bytes, self.drive.flash
        amplification = flash.bytes_programmed / written if written else math.nan
        worn = max(block.erases for block in self.drive.ftl.blocks)
        return Served(np.array(self._latencies_s), read, written, amplification, flash.erases, worn)

    def _submit(self, requests: Iterator[Request]) -> Process:
        """One slot. A traced request that arrives while all are taken counts its wait."""
        clock, latencies_s = self.clock, self._latencies_s
        for arrival_s, write, offset, nbytes in requests:
            number = len(latencies_s)
            latencies_s.append(math.nan)
            if arrival_s is None:
                arrival_s = clock.now
            elif arrival_s > clock.now:
                yield clock.timeout(arrival_s - clock.now)
            yield from self.queue.request(write, offset, nbytes)
            latencies_s[number] = clock.now - arrival_s
            self._bytes[write] += nbytes
