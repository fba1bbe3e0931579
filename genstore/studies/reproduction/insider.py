"""INSIDER's evaluation (Section 5): the shares of Figure 11, Table 5, and the ARM comparison."""

import math
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from genstore.deferred import Axes, Figure
from genstore.pipelines.insider import applications
from genstore.programs.baselines import baselines
from genstore.programs.drive import Insider
from genstore.programs.program import program
from genstore.ssd.presets import PRESETS
from genstore.studies.plots import charts, labels, layout
from genstore.studies.plots.layout import Panels
from genstore.studies.reproduction.paper import Claim, Fit, Paper
from genstore.system.hosts import INSIDER_IO_STACK_BYTES_PER_S
from genstore.system.run import Run

_GB = 1e9

# Table 5: the bottleneck of bypass on x8 and x16, and then of INSIDER.
_CELLS = [(8, "bypass"), (16, "bypass"), (8, "insider"), (16, "insider")]
_BOTTLENECKS = {
    "grep": "link link drive drive",
    "knn": "link host drive drive",
    "statistics": "link link drive drive",
    "sql": "link host host host",
    "integration": "link link drive drive",
    "relief": "host host link drive",
    "bitmap": "link link drive drive",
}
# The authors' code for Relief has a threshold that no weight can fall below.
_PARAMS: dict[str, dict[str, Any]] = {"relief": {"threshold": -math.inf}}

_NAMES = {name: labels.sentence(name) for name in _BOTTLENECKS}
_NAMES |= {"knn": "KNN", "sql": "SQL", "pass_through": "Pass-through"}
_SPEED_UP = "Projected speed-up over POSIX"
# Figure 11: what each tenant asks for, and when it starts. Its seconds and bytes are simulated
# this many times smaller, page by page, which leaves the rates as they are.
_TENANTS = {"statistics": (12 * _GB, 0), "sql": (6.4 * _GB, 0.4), "pass_through": (8 * _GB, 0.8)}
_TENANT_BYTES, _SMALLER = 12 * _GB, 100


@cache
def _run(name: str) -> Run:
    """An application on 2 MB of its data, projected to 30 GB."""
    application = applications.application(name)
    with tempfile.TemporaryDirectory(prefix="genstore-") as folder:
        application.generate(data := Path(folder, name), "2 MB")
        run = application.run(data, **_PARAMS.get(name, {}))
    return run.replay(scale=dict.fromkeys(run.sizes, "30 GB"))


@cache
def _systems() -> pd.DataFrame:
    return pd.concat({name: baselines(_run(name)) for name in _BOTTLENECKS})


def _column(column: str, lanes: int) -> pd.DataFrame:
    """A row for each application, and a column for each system."""
    return pd.DataFrame(_systems()[column].xs(lanes, level="lanes").unstack(sort=False))


def _matching_cells() -> float:
    def site(component: object) -> str:
        return next((s for s in ("link", "host") if str(component).startswith(s)), "drive")

    return sum(
        site(_column("bottleneck", lanes).loc[name, system]) == published
        for name, row in _BOTTLENECKS.items()
        for (lanes, system), published in zip(_CELLS, row.split(), strict=True)
    )


def _over(system: str) -> "pd.Series[float]":
    """INSIDER's speed-ups, on eight lanes."""
    seconds = _column("seconds", 8)
    return seconds[system] / seconds["insider"]


@cache
def _rates() -> pd.DataFrame:
    """GB/s against the paper's seconds. The link is x16, or pass-through could not have 8 GB/s."""
    statistics, sql = (
        applications.application("statistics", columns=2**14),
        applications.application("sql"),
    )
    copy = program(lambda data, out: out.write(data.read()), name="pass_through")
    programs = [
        (statistics.program, "rows", {}),
        (sql.program, "table", sql.params),
        (copy, "rows", {}),
    ]
    throttles = {f"units.{name}.rates.{name}_bytes": rate for name, (rate, _) in _TENANTS.items()}
    with (
        tempfile.TemporaryDirectory(prefix="genstore-") as folder,
        Insider(settings={"ssd.link_lanes": 16, **throttles}) as drive,
    ):
        statistics.generate(Path(folder, "rows"), 2**20)
        sql.generate(Path(folder, "table"), 2**20)
        times = round(_TENANT_BYTES / _SMALLER / 2**20)
        names = [drive.reg_virt_file([Path(folder, file)] * times, p) for p, file, _ in programs]
        for name, (_, _, params) in zip(names, programs, strict=True):
            drive.start(name, after=_TENANTS[name][1] / _SMALLER, **params)
    rates = drive.rates(48) / _GB
    rates.index = (rates.index - rates.index[0]) * _SMALLER
    return rates


def _share(tenant: str, others: list[str]) -> float:
    """Its mean rate while just those others run, without the intervals at either edge."""
    rates = _rates()
    running = (rates > 0).eq(rates.columns.isin([tenant, *others])).all(axis=1)
    return float(rates[tenant][running].iloc[1:-1].mean())


def _draw_shares(ax: "Axes | None" = None) -> "Figure":
    asked = {
        name: f"{_NAMES[name]}, asks for {rate / _GB:g} GB/s"
        for name, (rate, _) in _TENANTS.items()
    }
    rates = _rates().rename(columns=asked).rename_axis("Projected time (s)")
    axes = layout.canvas(ax, "INSIDER, Figure 11: three programs share 16 GB/s")
    return layout.finish([axes], charts.lines(axes, rates, "Simulated data rate (GB/s)"))


def _draw_speed_ups(ax: "Panels | None" = None) -> "Figure":
    systems = {
        "bypass": "Host, bypass",
        "bypass-pipeline": "Host, bypass and pipelining",
        "insider": "INSIDER",
    }
    panels = layout.panels(ax, [f"{n} PCIe lanes" for n in (8, 16)], (1.3, 1.3), sharey=True)
    for axes, lanes in zip(panels, (8, 16), strict=True):
        table = _column("speed_up", lanes)[list(systems)].rename(index=_NAMES, columns=systems)
        key = charts.bars(axes, table.rename_axis(columns=None), _SPEED_UP, ratios=True)
    return layout.finish(panels, key, "INSIDER, Figure 9: the drive and the tuned hosts")


def _draw_breakdown(ax: "Panels | None" = None) -> "Figure":
    """The factors multiply, so on a logarithmic axis they stack up to the speed-up."""
    factors = {
        "io_stack": "I/O stack",
        "offloading": "Offloading and pipelining",
        "data_reduction": "Data reduction",
    }
    panels = layout.panels(ax, [f"{n} PCIe lanes" for n in (8, 16)])
    for axes, lanes in zip(panels, (8, 16), strict=True):
        table = pd.DataFrame({name: _column(f, lanes)["insider"] for f, name in factors.items()})
        key = charts.bars(axes, table.rename(_NAMES), _SPEED_UP, ratios=True, stacked=True)
    return layout.finish(panels, key, "INSIDER, Figure 10: sources of the speed-up")


def _draw_arm(ax: "Panels | None" = None) -> "Figure":
    panels = layout.panels(ax, ["Data rate", "Cost efficiency"])
    shown = [("bytes_per_s", _GB, "GB/s"), ("bytes_per_s_per_dollar", 1e6, "MB/s per dollar")]
    for axes, (column, divisor, unit) in zip(panels, shown, strict=True):
        table = _column(column, 8)[["arm", "insider"]].astype(float) / divisor
        table.columns = pd.Index(["Four ARM cores", "INSIDER"])
        key = charts.bars(axes, table.rename(_NAMES), f"Projected rate ({unit})", log=True)
    return layout.finish(panels, key, "INSIDER, Figures 12 and 13: against ARM cores")


def _share_row(name: str, what: str, published: float, tenant: str, *others: str) -> Claim:
    share = partial(_share, tenant, list(others))
    return Claim(f"in-share-{name}", "5.3", what, published, "GB/s", "derived", 5, share)


PAPER = Paper(
    "INSIDER",
    rows=[
        _share_row("two", "statistics' rate beside SQL", 9.6, "statistics", "sql"),
        _share_row("three", "the same with pass-through too", 5.33, *_TENANTS),
        _share_row("spare", "pass-through's rate beside SQL alone", 8.0, "pass_through", "sql"),
        Claim(
            "in-bottlenecks",
            "5.2.2",
            "cells of Table 5 with the published bottleneck",
            28,
            "cells",
            "open",
            None,
            _matching_cells,
            note="The paper gives no host rates. Here 32 cores run plain scalar loops at perfect "
            "IPC, and nothing is fitted. All six misses are the host's. It is too fast for SQL "
            "(three cells) and Relief (two), whose published baselines run on one thread, and too "
            "slow for KNN on x8, at 6.2 GB/s beside a link of 7.1.",
        ),
        Claim(
            "in-posix-low", "5.2.1", "lowest speed-up over the host with POSIX I/O", 7, "ratio",
            "fit", 10, lambda: _over("posix").min(),
        ),
        Claim(
            "in-posix-high", "5.2.1", "the highest", 11, "ratio", "predicted", 15,
            lambda: _over("posix").max(),
        ),
        Claim(
            "in-arm-knn", "5.5", "speed-up of KNN over four ARM cores", 58, "ratio", "fit", 5,
            lambda: _over("arm")["knn"],
            "The paper profiles its programs' instructions and gives no counts. These are counted "
            "from minimal scalar loops, and the cores' speed is fitted: 1.6 times less than their "
            "clock and issue width give.",
        ),
        Claim(
            "in-arm", "5.5", "mean speed-up over four ARM cores", 12, "ratio", "predicted", 15,
            lambda: _over("arm").mean(),
        ),
    ],
    fits=[
        Fit("in-posix-low", "the host's I/O stack", INSIDER_IO_STACK_BYTES_PER_S, "bytes/s"),
        Fit("in-arm-knn", "an ARM core beside the host's", PRESETS["insider"]["core_speed"]),
    ],
    figures={
        "insider-speed-ups": _draw_speed_ups,
        "insider-breakdown": _draw_breakdown,
        "insider-shares": _draw_shares,
        "insider-arm": _draw_arm,
    },
)  # fmt: skip
