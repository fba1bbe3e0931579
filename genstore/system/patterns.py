"""Synthetic block I/O workloads like fio's, such as random reads at a fixed queue depth."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log

from genstore.config import Config, option
from genstore.errors import CapacityError, ConfigError
from genstore.quantities import show
from genstore.ssd.config import SsdConfig
from genstore.ssd.host_queue import LARGEST_REQUEST_BYTES, SECTOR_BYTES, TRIM

# The earliest time for it in seconds, its place in `host_queue.OPS`, its offset and its bytes.
Request = tuple[float, int, int, int]


@dataclass(frozen=True)
class Pattern(Config):
    """Requests that are aligned to their size. Without a rate, each completion submits the next."""

    section = "io"

    pattern: str = option("random", choices=["random", "sequential"])
    write_fraction: float = option(0.0, zero=True, most=1)
    trim_fraction: float = option(0.0, zero=True, most=1)
    request_bytes: int = option(4096, most=LARGEST_REQUEST_BYTES)
    queue_depth: int = option(32, most=65535)
    rate_iops: float = option(0.0, zero=True)
    arrivals: str = option("poisson", choices=["poisson", "even"])
    requests: int = 10_000
    warmup_requests: int = option(0, zero=True)
    seed: int = option(0, zero=True)

    def check(self, ssd: SsdConfig) -> None:
        if self.request_bytes % SECTOR_BYTES:
            raise ConfigError(
                f"request_bytes must be a multiple of {SECTOR_BYTES}, such as '4 KiB', "
                f"got {self.request_bytes:,}"
            )
        if self.write_fraction + self.trim_fraction > 1 + 1e-9:
            raise ConfigError("write_fraction and trim_fraction add up to more than 1")
        if (excess := self.request_bytes - ssd.logical_bytes) > 0:
            raise CapacityError(f"one request is {show(excess, 'B')} larger than the drive")

    def endless(self, ssd: SsdConfig) -> Iterator[Request]:
        """The warm-up's requests, which all have the time 0, and then the others."""
        draw = random.Random(self.seed).random  # the one method that is stable over versions
        nbytes, places = self.request_bytes, ssd.logical_bytes // self.request_bytes
        is_random, writes = self.pattern == "random", self.write_fraction
        changes = writes + self.trim_fraction
        for number, time_s in enumerate(self._times_s()):
            place = floor(draw() * places) if is_random else number % places
            kind = draw()
            yield (
                time_s,
                0 if kind >= changes else 1 if kind < writes else TRIM,
                place * nbytes,
                nbytes,
            )

    def _times_s(self) -> Iterator[float]:
        if not self.rate_iops:
            return itertools.repeat(0.0)
        draw, is_even = random.Random(f"arrivals {self.seed}").random, self.arrivals == "even"
        gaps = ((1 if is_even else -log(1 - draw())) / self.rate_iops for _ in itertools.count())
        warming = itertools.repeat(0.0, self.warmup_requests)
        return itertools.chain(warming, itertools.accumulate(gaps, initial=0.0))

    def __str__(self) -> str:
        shares = {"writes": self.write_fraction, "trims": self.trim_fraction}
        mix = ", ".join(f"{share:.0%} {name}" for name, share in shares.items() if share)
        kind = next((n for n in shares if shares[n] == 1), f"requests ({mix})" if mix else "reads")
        pace = (
            f"{self.rate_iops:,.10g} IOPS" if self.rate_iops else f"queue depth {self.queue_depth}"
        )
        return f"{self.pattern.capitalize()} {self.request_bytes / 1024:,g} KiB {kind} at {pace}"
