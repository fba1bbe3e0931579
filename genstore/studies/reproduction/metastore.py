"""MetaStore's figures, from the sizes and host times that its authors publish with MegIS."""

from functools import cache
from statistics import fmean
from typing import Any

import pandas as pd

from genstore.deferred import Figure
from genstore.pipelines.profiling.estimate import estimate_profile
from genstore.ssd.config import MAP_ENTRY_BYTES, SsdConfig
from genstore.ssd.layout import map_bytes
from genstore.stages.profiling.hardware import COMPARED_PER_S
from genstore.studies.plots import charts
from genstore.studies.reproduction.paper import Claim, Fit, Paper
from genstore.system.run import Run

_DRIVES = {"SSD-C": "ssd-c", "SSD-P": "ssd-p"}
_SYSTEMS: dict[str, dict[str, str]] = {
    "P-Opt": {"variant": "p-opt"},
    "Sieve": {"variant": "p-opt", "host": "sieve"},
    "A-Opt": {"variant": "a-opt"},
    "A-Opt+KSS": {"variant": "a-opt+kss"},
    "MS-NOL": {"variant": "ms-nol"},
    "Ext-MS": {"placement": "external"},
    "MS-CC": {"placement": "cores"},
    "MS": {},
}
_GIB = 2**30


@cache
def _run(system: str, ssd: str, **changes: Any) -> "Run":
    settings = {"drives": changes.pop("drives", 1)}
    if "dram_gib" in changes:
        settings["host.dram_bytes"] = changes.pop("dram_gib") * _GIB
    options: dict[str, Any] = _SYSTEMS[system] | changes
    return estimate_profile(ssd=ssd, settings=settings, **options)


def _over(system: str, ssd: str, **changes: Any) -> float:
    """MetaStore's speed-up."""
    return _run(system, ssd, **changes).seconds / _run("MS", ssd, **changes).seconds


def _logic(column: str) -> float:
    parts = _run("MS", "ssd-c").components
    return float(parts[column][parts.area_mm2 > 0].sum())


def _blocks() -> float:
    ssd = SsdConfig.preset("ssd-c")
    return map_bytes(ssd, 4 * 2**40) / MAP_ENTRY_BYTES * ssd.planes_per_die


def _many_samples() -> float:
    changes = {"samples": 16, "dram_gib": 256, "host": "topsort"}
    return max(_over("P-Opt", ssd, **changes) for ssd in _DRIVES.values())


def _energy() -> float:
    return fmean(_run("P-Opt", ssd).joules / _run("MS", ssd).joules for ssd in _DRIVES.values())


def _speed_ups() -> "Figure":
    table = {
        system: {name: _over("P-Opt", ssd) / _over(system, ssd) for name, ssd in _DRIVES.items()}
        for system in _SYSTEMS
    }
    title = "MetaStore, Figures 11 and 17: presence and absence"
    return charts.bars(pd.DataFrame(table), "speed-up over P-Opt", title, log=True)


def _study(title: str, label: str, key: str, values: dict[float, Any]) -> "Figure":
    """A value of None is the default system, which the rows have simulated already."""
    table = {
        name: [_over("P-Opt", ssd, **({} if v is None else {key: v})) for v in values.values()]
        for name, ssd in _DRIVES.items()
    }
    frame = pd.DataFrame(table, pd.Index(values, name=label))
    return charts.lines(frame, "speed-up over P-Opt", f"MetaStore, {title}", log_x=True)


def _cost_efficiency() -> "Figure":
    runs = {
        "P-Opt, SSD-P, 1 TiB": _run("P-Opt", "ssd-p"),
        "A-Opt, SSD-P, 1 TiB": _run("A-Opt", "ssd-p"),
        "MS, SSD-C, 64 GiB": _run("MS", "ssd-c", dram_gib=64),
    }
    table = pd.DataFrame({"seconds": {name: run.seconds for name, run in runs.items()}})
    return charts.bars(table, "seconds", "MetaStore, Figure 16: a cheaper system")


_KRAKEN = (
    "Kraken2 runs here at its speed on a small database, on all 64 cores: 28 s for the sample. "
    "The paper's Section III-B implies about 95 s. "
)


def _over_row(id_: str, system: str, ssd: str, *row: Any, note: str = "") -> Claim:
    published, kind, tolerance = row
    what = f"speed-up over {system}, {ssd.upper()}"
    return Claim(
        id_, "VI-A", what, published, "ratio", kind, tolerance, lambda: _over(system, ssd), note
    )


_KSS = "The software baseline's own times are not published; it has MetaStore's host rates here. "
_LOWEST = "The published figure is the lowest of three samples; only one sample's sizes are known."

PAPER = Paper(
    "MetaStore",
    rows=[
        Claim(
            "ms-power", "VI-D", "power of the logic on 8 channels", 7.658, "mW", "derived", 2,
            lambda: 1e3 * _logic("joules") / _run("MS", "ssd-c").seconds,
        ),
        Claim(
            "ms-area", "VI-D", "area of the logic on 8 channels", 0.04, "mm2", "derived", 12,
            lambda: _logic("area_mm2"),
            "The paper rounds the sum of its table to two decimals.",
        ),
        Claim(
            "ms-ftl-entries", "IV-D", "entries of a map by blocks, for 4 TiB", 349525, "entries",
            "derived", 2, _blocks,
            "The blocks that the model's map covers. One of its entries serves a die's two planes.",
        ),
        _over_row("ms-overlap-c", "MS-NOL", "ssd-c", 1.2345, "derived", 10),
        _over_row("ms-overlap-p", "MS-NOL", "ssd-p", 1.3494, "derived", 10),
        _over_row("ms-ext-c", "Ext-MS", "ssd-c", 10.19, "derived", 20),
        _over_row("ms-ext-p", "Ext-MS", "ssd-p", 2.17, "derived", 20),
        _over_row("ms-cores-c", "MS-CC", "ssd-c", 1.09, "fit", 5),
        _over_row("ms-cores-p", "MS-CC", "ssd-p", 1.43, "predicted", 15),
        _over_row("ms-kss-sw-c", "A-Opt+KSS", "ssd-c", 10.51, "open", None, note=_KSS),
        _over_row(
            "ms-kss-sw-p", "A-Opt+KSS", "ssd-p", 2.89, "open", None,
            note=_KSS + "Software that scanned at 4 GB/s, not the link's 7, would give the figure.",
        ),
        _over_row("ms-popt-c", "P-Opt", "ssd-c", 5.34, "open", None, note=_KRAKEN + _LOWEST),
        _over_row("ms-popt-p", "P-Opt", "ssd-p", 2.66, "open", None, note=_KRAKEN + _LOWEST),
        _over_row(
            "ms-sieve-c", "Sieve", "ssd-c", 4.84, "open", None,
            note="Loading 293 GB and the reads at 560 MB/s is all of Sieve's time. " + _LOWEST,
        ),
        Claim(
            "ms-eight-drives-c", "VI-A", "speed-up over P-Opt, eight SSD-C", 6.9, "ratio", "open",
            None, lambda: _over("P-Opt", "ssd-c", drives=8),
            _KRAKEN + "MetaStore's 63 s on the host stay, so P-Opt would have to take over 430 s.",
        ),
        Claim(
            "ms-small-memory-p", "VI-A", "speed-up over P-Opt, 32 GiB of host memory, SSD-P", 38.53,
            "ratio", "open", None, lambda: _over("P-Opt", "ssd-p", dram_gib=32),
            _KRAKEN + "Each of 12 chunks pays that time; the figure needs 250 s or more each.",
        ),
        Claim(
            "ms-multi-sample", "VI-C", "best speed-up over P-Opt, 16 samples and a sorter", 37.2,
            "ratio", "open", None, _many_samples,
            _KRAKEN + "MetaStore still reads, extracts and fetches species for every sample.",
        ),
        Claim(
            "ms-energy", "VI-E", "energy of P-Opt over MetaStore's, mean of both drives", 5.36,
            "ratio", "open", None, _energy,
            _KRAKEN + "The host's powers are assumed, and the paper does not give its own.",
        ),
    ],
    fits=[Fit("ms-cores-c", "comparisons, as a host core's rate", COMPARED_PER_S, "k-mers/s")],
    figures={
        "metastore-speed-up": _speed_ups,
        "metastore-database-size": lambda: _study(
            "Figure 13: database size", "GB", "database", {234: "234 GB", 467: "467 GB", 701: None}
        ),
        "metastore-drives": lambda: _study(
            "Figure 14: drives", "drives", "drives", {1: None, 2: 2, 4: 4, 8: 8}
        ),
        "metastore-host-memory": lambda: _study(
            "Figure 15: host memory", "GiB", "dram_gib", {32: 32, 64: 64, 128: 128, 1024: None}
        ),
        "metastore-cost-efficiency": _cost_efficiency,
    },
)  # fmt: skip
