"""Plots of runs: where time and energy go, and what each placement gains."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.studies.plots import charts, style
from genstore.studies.plots.style import PALETTE, number, plain
from genstore.studies.plots.sweeps import plot_sweep
from genstore.system.run import Run

_LEAST_ENERGY_SHARE = 0.001
_MOST_STEPS = 16
_TRANSFERS = {"flash_channels": "flash transfers", "link": "link transfers"}
_BACKING = {"facecolor": "white", "linewidth": 0, "pad": 1}  # hides a line behind a label


def named_runs(runs: Run | Mapping[str, Run]) -> Mapping[str, Run]:
    named = runs if isinstance(runs, Mapping) else {"": runs}
    if not named or not all(isinstance(run, Run) for run in named.values()):
        raise ConfigError(f"expected a run or a dict of runs, not this {type(runs).__name__}")
    return named


def plot_speed_up(runs: Run | Mapping[str, Run] | pd.DataFrame) -> "Figure":
    """Bars of `Run.compare` for one run, or for several by name. A table goes to `plot_sweep`."""
    if isinstance(runs, pd.DataFrame):
        return plot_sweep(runs)
    named = named_runs(runs)
    table = pd.DataFrame({name: run.compare()["speed_up"] for name, run in named.items()})
    table = table.dropna(how="all").rename_axis(None)
    first = next(iter(named.values()))
    if not any(node.units for node in first._record.trace.nodes):
        table = table.drop(index=["cores", "external"], errors="ignore")  # they change nothing
    if table.empty:
        raise ConfigError(f"there is no speed-up: {first.compare()['note']['host']}")
    label = f"{style.kind(first)} speed-up over {first._record.yardstick}"
    grouped = table.T if len(named) > 1 else table
    figure = charts.bars(grouped, label, first._record.trace.name)
    charts.mark_parity(figure.axes[0])
    return figure


def plot_breakdown(run: Run) -> "Figure":
    """The time of each step beside the energy of each component."""
    if not isinstance(run, Run):
        raise ConfigError(f"expected a run, not this {type(run).__name__}")
    rounds, stages = (run.breakdown(by)[["seconds"]] for by in ("round", "stage"))
    overlapping = len(run._cost.round_seconds) < 2 or not stages.index.isin(rounds.index).all()
    steps = stages if overlapping else rounds
    if len(steps) > _MOST_STEPS:
        steps = _with_others(steps, steps["seconds"].rank(ascending=False) < _MOST_STEPS)
    if overlapping:  # stages may all be waiting for these
        busy_s = run.components["busy_seconds"]
        moving = busy_s[busy_s.index.isin(list(_TRANSFERS)) & (busy_s > 0)].rename(_TRANSFERS)
        steps = pd.concat([moving.to_frame("seconds"), steps])
    parts = run._cost.components
    idle = np.array([c.instances * c.idle_watts * (run.seconds - c.busy_s) for c in parts])
    joules = run.components["joules"]
    energy = pd.DataFrame({"busy": joules - idle, "idle": idle})
    energy = _with_others(energy, joules > _LEAST_ENERGY_SHARE * run.joules)

    titles = ["Steps, which overlap" if overlapping else "Steps, one after another", "Components"]
    height = 1.5 + 0.28 * max(len(steps), len(energy))
    figure, (left, right) = style.panels(titles, height=height)
    style.entitle_figure(figure, run._record.trace.name)
    scale, unit = style.prefixed(run.seconds, "s")
    _rows(left, steps / scale, f"{style.kind(run)} time ({unit}), of {number(run.seconds / scale)}")
    if overlapping and run.seconds:
        left.axvline(run.seconds / scale, color=style.INK, linewidth=0.8, linestyle="--")
        left.set_xlim(right=max(left.get_xlim()[1], 1.03 * run.seconds / scale))
    scale, unit = style.prefixed(run.joules, "J")
    label = f"{style.kind(run)} energy ({unit}), of {number(run.joules / scale)}"
    _rows(right, energy / scale, label)
    return figure


def _with_others(table: pd.DataFrame, named: "pd.Series[bool]") -> pd.DataFrame:
    if not table[~named].to_numpy().any():
        return table[named] if named.any() else table
    return pd.concat([table[named], table[~named].sum().to_frame("the others").T])


def _rows(axes: "Axes", table: pd.DataFrame, label: str) -> None:
    """A horizontal bar for each row, stacked from its columns."""
    y, ends, drawn = -np.arange(len(table)), np.zeros(len(table)), []
    for column, colour in zip(table.to_numpy(float).T, (PALETTE[0], style.GREY), strict=False):
        drawn.append(axes.barh(y, column, 0.7, ends, color=colour))
        ends = ends + column
    texts = [number(end) if end >= 1e-4 * ends.max() else "" for end in ends]
    axes.bar_label(drawn[-1], texts, padding=3, fontsize=8, bbox=_BACKING)
    axes.set_yticks(y, [plain(name) for name in table.index])
    axes.set(xlabel=label, xlim=(0, 1.15 * ends.max(initial=0) or 1))
    axes.tick_params(axis="y", length=0)
    if len(drawn) > 1:
        style.legend(axes, drawn, list(table.columns))
