"""`IoRun`: the throughput, latencies and wear of block I/O on a simulated drive."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genstore.errors import ConfigError, choose
from genstore.quantities import show
from genstore.ssd.host_queue import OPS
from genstore.system import summary
from genstore.system.record import Record
from genstore.system.result import Result
from genstore.system.run import Run
from genstore.system.simulation import Cost

PERCENTILES = (50, 99, 99.9, 100)
_METRICS = (
    *("bytes_read", "bytes_written", "throughput_bytes_per_s", "iops", "mean_latency_s"),
    *("write_amplification", "erases", "max_erase_count"),
)


class IoRun(Run, Result):
    """The result of `block_io`: throughput, latencies and wear. It is its own `result`.

    Its figures leave out the host's energy, and the warm-up unless they say otherwise. `seconds`
    runs until the drive and the link are idle, which includes emptying the write buffer.

    Attributes:
        requests: The number of measured requests.
        latencies_s: Each request's time from arrival to completion, in order of arrival. Past
            2,097,152 requests, a uniform sample of that many.
        bytes_read, bytes_written, bytes_trimmed: What the host asked for.
        write_amplification: Bytes programmed for each byte written. NaN if none was written.
        erases: Blocks erased.
        max_erase_count: The erases of the most worn block, warm-up included.
    """

    def __init__(self, result: object, record: Record, cost: Cost | None = None) -> None:
        super().__init__(self, record, cost)
        assert self._cost.served is not None
        self._served = served = self._cost.served
        self.requests, self.latencies_s = served.requests, served.latencies_s
        self.mean_latency_s = served.mean_latency_s
        self.bytes_read, self.bytes_written, self.bytes_trimmed = served[6:9]
        self.write_amplification, self.erases, self.max_erase_count = served[9:]
        self.throughput_bytes_per_s = (self.bytes_read + self.bytes_written) / self._io_seconds
        self.iops = self.requests / self._io_seconds

    @property
    def _io_seconds(self) -> float:
        return self.seconds

    def latency_s(self, percentile: float, op: str | None = None) -> float:
        """The latency in seconds at a percentile from 0 to 100, such as 99.9.

        Args:
            op: "read", "write" or "trim", for those alone. NaN if there was none.
        """
        if not 0 <= percentile <= 100:
            raise ConfigError(f"a percentile is from 0 to 100, got {percentile!r}")
        if percentile == 100 and op is None:
            return self._served.longest_s
        if not len(latencies_s := self._latencies_of(op)):
            return math.nan
        return float(np.percentile(latencies_s, percentile, method="inverted_cdf"))

    def _latencies_of(self, op: str | None) -> NDArray[np.float64]:
        if op is None:
            return self.latencies_s
        return np.compress(self._served.ops == OPS.index(choose("op", op, OPS)), self.latencies_s)

    def metrics(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _METRICS} | {
            "p99_latency_s": self.latency_s(99)
        }

    def facts(self) -> dict[str, str]:
        tails = ", ".join(f"p{p:g} {show(self.latency_s(p), 's')}" for p in PERCENTILES)
        figures = {
            "time": f"{show(self.seconds, 's')} for {self.requests:,} requests",
            "data": f"{show(self.bytes_read, 'B')} read, {show(self.bytes_written, 'B')} written",
            "throughput": f"{show(self.throughput_bytes_per_s, 'B')}/s, {self.iops:,.0f} IOPS",
            "latency": f"mean {show(self.mean_latency_s, 's')}, {tails}",
        }
        if self.bytes_trimmed:
            figures["data"] += f", {show(self.bytes_trimmed, 'B')} trimmed"
        if self.bytes_written:
            figures["write amplification"] = f"{self.write_amplification:.2f}"
            figures["wear"] = f"{self.erases:,} erases; most worn block: {self.max_erase_count:,}"
        busy = self._cost.utilisation(self._cost.bottleneck)
        figures["bottleneck"] = f"{self.bottleneck}, {busy:.0%} busy"
        return figures | {"drive's energy": show(self.joules, "J")}

    @property
    def _state(self) -> str:
        return " in its steady state" if (self._record.trace.requests or {})["steady"] else ""

    def _summary(self) -> summary.Summary:
        heading = f"Simulated on {self._record.config.ssd.name}{self._state}"
        return summary.Summary(self._record.trace.name, {heading: self.facts()})

    def _figures(self) -> dict[str, Any]:
        return super()._figures() | {
            "workload": self._record.trace.name,
            "requests": self.requests,
            **{name: None if math.isnan(n) else n for name, n in self.metrics().items()},
            "latency_s": {f"p{p:g}": self.latency_s(p) for p in PERCENTILES},
            "ssd": asdict(self._record.config.ssd),
        }
