"""For `validate`: turns a row of times measured on real GPUs into a simulated collective."""

import math
from typing import Any, NamedTuple

from genstore import quantities
from genstore.errors import ConfigError, unknown
from genstore.gpu.topology import parse, with_ports
from genstore.io.table import Row
from genstore.pipelines.collectives import estimate_collective
from genstore.sim.collective import collective_kind, collective_main_gpu, strategy_named

REQUIRED = ("id", "links", "nvlink_generation", "collective", "strategy", "total_bytes")
OPTIONAL = ("main_gpu", "measured_seconds", "note")

# For each generation of NVLink, the preset with its rates and the links of one GPU. The third is
# taken to have the rates of the fourth.
_GENERATIONS = {1: ("p100-quad", 4), 2: ("dgx-1", 6), 3: ("dgx-h100", 12), 4: ("dgx-h100", 18)}
_ANY_SIZE_FITS = 2**62  # rows do not say how much memory their GPUs had


class CollectiveCase(NamedTuple):
    row: Row
    arguments: dict[str, Any]
    measured_s: float

    @classmethod
    def of(cls, row: Row) -> "CollectiveCase":
        row.require(REQUIRED)
        try:
            links, kind = parse(row.cells["links"]), collective_kind(row.cells["collective"])
            if (generation := row.number("nvlink_generation")) not in _GENERATIONS:
                raise unknown("nvlink_generation", f"{generation:g}", map(str, _GENERATIONS))
            preset, ports = _GENERATIONS[int(generation)]
            links = with_ports(links, ports)
            main = row.number("main_gpu") if row.has("main_gpu") else 0
            arguments = {
                "kind": kind,
                "total_bytes": quantities.whole("total_bytes", row.number("total_bytes")),
                "strategy": strategy_named(row.cells["strategy"]),
                "main_gpu": collective_main_gpu(kind, main, links.gpus),
                "machine": preset,
                "settings": {"gpu.topology": links, "gpu.memory_bytes": _ANY_SIZE_FITS},
            }
        except ConfigError as error:
            raise row.error(str(error)) from None
        measured_s = row.number("measured_seconds") if row.has("measured_seconds") else math.nan
        return cls(row, arguments, measured_s)

    def simulate(self) -> dict[str, float]:
        try:
            seconds = estimate_collective(**self.arguments).seconds
        except ConfigError as error:
            raise self.row.error(str(error)) from None
        error_pct = 100 * (seconds / (self.measured_s or math.nan) - 1)
        return {"simulated_seconds": seconds, "seconds_error_pct": error_pct}
