"""MetaStore's figures, from the sizes and host times that its authors publish with MegIS."""

from functools import cache, partial
from statistics import fmean
from typing import Any

import pandas as pd

from genstore.deferred import Axes, Figure
from genstore.pipelines.profiling.estimate import estimate_profile
from genstore.ssd.config import MAP_ENTRY_BYTES, SsdConfig
from genstore.ssd.layout import map_bytes
from genstore.stages.profiling import hardware
from genstore.studies.plots import charts, layout
from genstore.studies.reproduction.paper import OVERRIDES, Claim, Fit, Paper
from genstore.system.run import Run

_SPEED_UP = "Projected speed-up over P-Opt"
_DRIVES = {"SSD-C": "ssd-c", "SSD-P": "ssd-p"}
_SYSTEMS: dict[str, dict[str, str]] = {
    "P-Opt": {"variant": "p-opt"},
    "Sieve": {"variant": "p-opt", "host": "sieve"},
    "A-Opt": {"variant": "a-opt"},
    "A-Opt+KSS": {"variant": "a-opt+kss"},
    "MS-NOL": {"variant": "ms-nol"},
    "MS-NIdx": {"variant": "ms-nidx"},
    "Ext-MS": {"placement": "external"},
    "MS-CC": {"placement": "cores"},
    "MS": {},
}
_GIB = 2**30


def _run(system: str, ssd: str, **changes: Any) -> Run:
    return _estimate(system, ssd, OVERRIDES.get(), **changes)


@cache
def _estimate(system: str, ssd: str, overrides: Any, **changes: Any) -> Run:
    settings = {"drives": changes.pop("drives", 1), **dict(overrides)}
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


def _speed_ups(ax: "Axes | None" = None) -> "Figure":
    table = {
        system: {name: _over("P-Opt", ssd) / _over(system, ssd) for name, ssd in _DRIVES.items()}
        for system in _SYSTEMS
        if system not in ("P-Opt", "MS-NIdx")
    }
    axes = layout.canvas(ax, "MetaStore, Figures 11 and 17: presence and absence")
    return layout.finish([axes], charts.bars(axes, pd.DataFrame(table), _SPEED_UP, ratios=True))


def _study(
    title: str, label: str, key: str, values: dict[float, Any], ax: "Axes | None" = None
) -> "Figure":
    """A value of None is the default system, which the rows have simulated already."""
    table = {
        name: [_over("P-Opt", ssd, **({} if v is None else {key: v})) for v in values.values()]
        for name, ssd in _DRIVES.items()
    }
    frame = pd.DataFrame(table, pd.Index(values, name=label))
    axes = layout.canvas(ax, f"MetaStore, {title}")
    return layout.finish([axes], charts.lines(axes, frame, _SPEED_UP, log_x=True))


def _cost_efficiency(ax: "Axes | None" = None) -> "Figure":
    runs = {
        "P-Opt, SSD-P, 1 TiB": _run("P-Opt", "ssd-p"),
        "A-Opt, SSD-P, 1 TiB": _run("A-Opt", "ssd-p"),
        "MS, SSD-C, 64 GiB": _run("MS", "ssd-c", dram_gib=64),
    }
    table = pd.DataFrame({"seconds": {name: run.seconds for name, run in runs.items()}})
    axes = layout.canvas(ax, "MetaStore, Figure 16: a cheaper system")
    return layout.finish([axes], charts.bars(axes, table, "Projected time (s)"))


def _over_row(id_: str, system: str, ssd: str, *row: Any, note: str = "", **changes: Any) -> Claim:
    what = f"speed-up over {system}, {ssd.upper()}{changes.pop('where', '')}"
    simulate, (published, kind, tolerance) = partial(_over, system, ssd, **changes), row
    section = "VI-B" if system == "MS-NIdx" else "VI-A"
    return Claim(id_, section, what, published, "ratio", kind, tolerance, simulate, note)


def _kss_gain(ssd: str) -> float:
    return _run("A-Opt", ssd).seconds / _run("A-Opt+KSS", ssd).seconds


_KSS = "The software baseline's own times are not published; it has MetaStore's host rates here. "
_LOWEST = "The published figure is the lowest of three samples; only one sample's sizes are known."

PAPER = Paper(
    "MetaStore",
    rows=[
        Claim(
            "ms-power", "VI-D", "power of the logic on 8 channels", 7.658, "mW", "derived", 2,
            lambda: 1e3 * _logic("joules") / _run("MS", "ssd-c").seconds, is_arithmetic=True,
        ),
        Claim(
            "ms-area", "VI-D", "area of the logic on 8 channels", 0.04, "mm2", "derived", 12,
            lambda: _logic("area_mm2"),
            "The paper rounds the sum of its table to two decimals.", is_arithmetic=True,
        ),
        Claim(
            "ms-ftl-entries", "IV-D", "entries of a map by blocks, for 4 TiB", 349525, "entries",
            "derived", 2, _blocks,
            "The blocks that the model's map covers. One of its entries serves a die's two planes.",
            is_arithmetic=True,
        ),
        _over_row("ms-overlap-c", "MS-NOL", "ssd-c", 1.2345, "derived", 10),
        _over_row("ms-overlap-p", "MS-NOL", "ssd-p", 1.3494, "derived", 10),
        _over_row("ms-ext-c", "Ext-MS", "ssd-c", 10.19, "derived", 20),
        _over_row("ms-ext-p", "Ext-MS", "ssd-p", 2.17, "derived", 20),
        _over_row("ms-cores-c", "MS-CC", "ssd-c", 1.09, "fit", 5),
        _over_row(
            "ms-cores-p", "MS-CC", "ssd-p", 1.43, "predicted", 15,
            note="The cores read the database from the drive's DRAM, so each byte crosses that "
            "twice, and the 16 GB/s that the paper gives as its most allow a scan of 8 GB/s. The "
            "figure needs 10 GB/s. With GenStore's DRAM in its place the row is met.",
        ),
        _over_row("ms-kss-sw-c", "A-Opt+KSS", "ssd-c", 10.51, "open", None, note=_KSS),
        _over_row(
            "ms-kss-sw-p", "A-Opt+KSS", "ssd-p", 2.89, "open", None,
            note=_KSS + "Software that scanned at 4 GB/s, not the link's 7, would give the figure.",
        ),
        Claim(
            "ms-kss-gain-p", "VI-A", "gain of A-Opt+KSS over A-Opt, SSD-P", 4.19, "ratio", "fit", 5,
            partial(_kss_gain, "ssd-p"),
        ),
        Claim(
            "ms-kss-gain-c", "VI-A", "the same, SSD-C", 1.41, "ratio", "predicted", 15,
            partial(_kss_gain, "ssd-c"),
        ),
        _over_row("ms-aopt-c", "A-Opt", "ssd-c", 12.41, "predicted", 15),
        _over_row(
            "ms-popt-c", "P-Opt", "ssd-c", 5.34, "fit", 5,
            note="It makes Kraken2 take 290 s for the sample. The paper's III-B implies 95 s.",
        ),
        _over_row("ms-popt-p", "P-Opt", "ssd-p", 2.66, "open", None, note=_LOWEST),
        _over_row(
            "ms-popt-largest-p", "P-Opt", "ssd-p", 3.67, "predicted", 25,
            where=", the largest database of Figure 13",
        ),
        _over_row(
            "ms-sieve-c", "Sieve", "ssd-c", 4.84, "open", None,
            note="Loading 293 GB and the reads at 560 MB/s is most of Sieve's time. " + _LOWEST,
        ),
        _over_row("ms-sieve-p", "Sieve", "ssd-p", 1.46, "predicted", 25),
        _over_row(
            "ms-eight-drives-c", "P-Opt", "ssd-c", 6.9, "predicted", 25, drives=8,
            where=", eight drives",
        ),
        _over_row(
            "ms-eight-drives-p", "P-Opt", "ssd-p", 5.2, "predicted", 25, drives=8,
            where=", eight drives",
        ),
        _over_row(
            "ms-small-memory-p", "P-Opt", "ssd-p", 38.53, "predicted", 25, dram_gib=32,
            where=", 32 GiB of host memory",
            note="Kraken2 is taken to be as slow on a chunk of 24 GB as on the whole table. That "
            "was chosen with this row in view.",
        ),
        Claim(
            "ms-cheap-system", "VI-A", "SSD-C with 64 GiB, over P-Opt on SSD-P with 1 TiB", 2.37,
            "ratio", "predicted", 25,
            lambda: _run("P-Opt", "ssd-p").seconds / _run("MS", "ssd-c", dram_gib=64).seconds,
        ),
        _over_row(
            "ms-nidx", "MS-NIdx", "ssd-p", 1.65, "open", None, host="gencache", candidates="4 GB",
            note="The paper does not give the candidates' size, and 4 Gbp is assumed. Without the "
            "unified index, minimap2 indexes them at its measured rate on three threads.",
        ),
        Claim(
            "ms-multi-sample", "VI-C", "best speed-up over P-Opt, 16 samples and a sorter", 37.2,
            "ratio", "open", None, _many_samples,
            "MetaStore still reads, extracts and fetches species for every sample, which takes "
            "43 s or more of the host's published times. The figure leaves it about 10 s.",
        ),
        Claim(
            "ms-energy", "VI-E", "energy of P-Opt over MetaStore's, mean of both drives", 5.36,
            "ratio", "predicted", 25, _energy,
            "The host's powers are assumed, and the paper does not give its own.",
        ),
    ],
    has_flash=True,
    fits=[
        Fit("ms-cores-c", "a host core's comparisons", hardware.COMPARED_PER_S, "k-mers/s"),
        Fit("ms-kss-gain-p", "a core's steps in Metalign's tree", hardware.TREE_STEPS_PER_S, "/s"),
        Fit("ms-popt-c", "Kraken2's rate on 293 GB", hardware.KRAKEN_BASES_PER_S, "bases/s a core"),
    ],
    figures={
        "metastore-speed-up": _speed_ups,
        "metastore-database-size": partial(
            _study, "Figure 13: database size", "Database size (GB)", "database",
            {234: "234 GB", 467: "467 GB", 701: None}
        ),
        "metastore-drives": partial(
            _study, "Figure 14: drives", "Drives", "drives", {1: None, 2: 2, 4: 4, 8: 8}
        ),
        "metastore-host-memory": partial(
            _study, "Figure 15: host memory", "Host DRAM size (GiB)", "dram_gib",
            {32: 32, 64: 64, 128: 128, 1024: None}
        ),
        "metastore-cost-efficiency": _cost_efficiency,
    },
)  # fmt: skip
