"""What ordinary I/O cost on a simulated drive."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from genstore.quantities import show
from genstore.system import summary
from genstore.system.record import Record
from genstore.system.result import Result
from genstore.system.run import Run
from genstore.system.simulation import Cost

_PERCENTILES = (50, 99, 99.9, 100)
_METRICS = (
    *("bytes_read", "bytes_written", "throughput_bytes_per_s", "iops", "mean_latency_s"),
    *("write_amplification", "erases", "max_erase_count"),
)


class IoRun(Run, Result):
    """The run of `block_io`. It computes nothing, so it is its own `result`.

    Its figures leave out the warm-up unless they say so, and the host's energy. `seconds` runs
    until the drive and the link are quiet.

    Attributes:
        latencies_s: Each request's time from submission to completion, in order of submission.
        bytes_read, bytes_written: By the host.
        write_amplification: Bytes programmed for each byte written. NaN if none was written.
        erases: Blocks erased.
        max_erase_count: The erases of the most worn block, warm-up included.
    """

    def __init__(self, result: object, record: Record, cost: Cost | None = None) -> None:
        super().__init__(self, record, cost)
        served = self._cost.served
        assert served is not None
        self.latencies_s, self.bytes_read, self.bytes_written = served[:3]
        self.write_amplification, self.erases, self.max_erase_count = served[3:]
        self.throughput_bytes_per_s = (self.bytes_read + self.bytes_written) / self.seconds
        self.iops = len(self.latencies_s) / self.seconds
        self.mean_latency_s = float(self.latencies_s.mean())

    def latency_s(self, percentile: float) -> float:
        """The latency that this percentage of requests keep within, such as 99.9."""
        return float(np.percentile(self.latencies_s, percentile, method="inverted_cdf"))

    def metrics(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _METRICS} | {
            "p99_latency_s": self.latency_s(99)
        }

    def facts(self) -> dict[str, str]:
        tails = ", ".join(f"p{p:g} {show(self.latency_s(p), 's')}" for p in _PERCENTILES)
        figures = {
            "time": f"{show(self.seconds, 's')} for {len(self.latencies_s):,} requests",
            "data": f"{show(self.bytes_read, 'B')} read, {show(self.bytes_written, 'B')} written",
            "throughput": f"{show(self.throughput_bytes_per_s, 'B')}/s, {self.iops:,.0f} IOPS",
            "latency": f"mean {show(self.mean_latency_s, 's')}, {tails}",
        }
        if self.bytes_written:
            figures["write amplification"] = f"{self.write_amplification:.2f}"
            figures["wear"] = f"{self.erases:,} erases; most worn block: {self.max_erase_count:,}"
        busy = self._cost.utilisation(self._cost.bottleneck)
        figures["bottleneck"] = f"{self.bottleneck}, {busy:.0%} busy"
        return figures | {"drive's energy": show(self.joules, "J")}

    def _summary(self) -> summary.Summary:
        heading = f"Simulated on {self._record.config.ssd.name}"
        return summary.Summary(self._record.trace.name, {heading: self.facts()})

    def _figures(self) -> dict[str, Any]:
        return super()._figures() | {
            "workload": self._record.trace.name,
            "requests": len(self.latencies_s),
            **{name: None if math.isnan(n) else n for name, n in self.metrics().items()},
            "latency_s": {f"p{p:g}": self.latency_s(p) for p in _PERCENTILES},
            "ssd": asdict(self._record.config.ssd),
        }
