"""Plots of runs: where time and energy go, and what each placement gains."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.studies.plots import charts, labels, layout, style
from genstore.studies.plots.layout import Key, Panels
from genstore.studies.plots.names import proper, title
from genstore.studies.plots.style import PALETTE
from genstore.studies.plots.sweeps import plot_sweep
from genstore.system.placement import place
from genstore.system.run import Run

_LEAST_ENERGY_SHARE = 0.001
_MOST_STEPS = 16
_TRANSFERS = {"flash_channels": "flash transfers", "link": "link transfers"}


def named_runs(runs: Run | Mapping[str, Run]) -> Mapping[str, Run]:
    """Runs by name. A lone run has the empty name."""
    named = runs if isinstance(runs, Mapping) else {"": runs}
    if not named or not all(isinstance(run, Run) for run in named.values()):
        raise ConfigError(f"expected a run or a dict of runs, not this {type(runs).__name__}")
    return named


def plot_speed_up(
    runs: Run | Mapping[str, Run] | pd.DataFrame, *, ax: "Axes | None" = None
) -> "Figure":
    """The speed-up of each placement and variant in `Run.compare`, as bars that start from 1.

    The axis is logarithmic, so twice as fast and twice as slow are bars of the same length.

    Args:
        runs: A run, or a dict of runs for a group of bars each. A sweep's table goes to
            `plot_sweep`, which has error bars if the sweep had `draws`.
        ax: Axes to draw into, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> run = gs.estimate_filter(mode="nm", reads="1 GB", reference="10 MB", filtered=0.9)
        >>> gs.plot_speed_up(run).axes[0].get_ylabel()
        'Projected speed-up over baseline'
    """
    if isinstance(runs, pd.DataFrame):
        return plot_sweep(runs, ax=ax)
    named = named_runs(runs)
    table = pd.DataFrame({name: run.compare()["speed_up"] for name, run in named.items()})
    first = next(iter(named.values()))
    table = table.dropna(how="all").rename_axis("Placement or variant")
    if not any(node.units for node in first._record.trace.nodes):
        table = table.drop(index=["cores", "external"], errors="ignore")  # they change nothing
    if table.empty:
        raise ConfigError(f"there is no speed-up: {first.compare()['note']['host']}")
    yardstick = first._record.yardstick
    if len(named) > 1 and len(table) > 1 and table.reindex([yardstick]).eq(1).all(axis=None):
        table = table.drop(index=yardstick)  # its colour would have no bar, only the line at 1
    table = table.rename(index=lambda name: proper("variant", name))
    over = proper("variant", yardstick).lower()
    label = f"{labels.figure('speed_up', first.projected)} over {over}"
    axes = layout.canvas(ax, title(first._record.trace.name))
    key = charts.bars(axes, table.T if len(named) > 1 else table, label, ratios=True)
    return layout.finish([axes], key)


def plot_breakdown(run: Run, *, ax: "Panels | None" = None) -> "Figure":
    """The time of each step, and below it the energy of each component, busy and idle.

    Where steps overlap, a bar is the time for which a step holds its hardware, and a dashed line
    marks the end of the job. The smallest steps and components are summed as "Others", but never
    an accelerator or a step that runs on one.

    Args:
        run: Any run.
        ax: Two axes to draw into, for the time and for the energy, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> run = gs.estimate_filter(mode="em", reads="22 GB", reference="7 GB", filtered=0.8)
        >>> time, energy = gs.plot_breakdown(run).axes
        >>> time.get_xlabel()
        'Projected time (s)'
    """
    if not isinstance(run, Run):
        raise ConfigError(f"expected a run, not this {type(run).__name__}")
    (steps, overlapping), energy = _steps(run), _energy(run)
    tables = {"seconds": steps, "joules": energy}
    names = [charts.row_names(list(table.index)) for table in tables.values()]
    heights = [max(len(each), 2) * pitch for each, pitch in names]
    order = "which overlap" if overlapping else "one after another"
    titles = [
        f"Steps, {order}: {labels.amount(run.seconds, 's')} in all",
        f"Components: {labels.amount(run.joules, 'J')} in all",
    ]
    both = layout.panels(ax, titles, heights, layout.COLUMN_INCHES)
    for axes, (column, table), (rows, _) in zip(both, tables.items(), names, strict=True):
        base = labels.unit(column)
        scale, unit = charts.multiple(axes.xaxis, base, table.sum(axis=1).max())
        if column == "seconds" and overlapping and run.seconds:
            axes.axvline(run.seconds / scale, color=style.INK, linewidth=0.6, linestyle="--")
        texts = [labels.amount(total, base) for total in table.sum(axis=1)]
        key = _rows(axes, table / scale, rows, texts)
        axes.set_xlabel(labels.with_unit(labels.figure(column, run.projected), unit))
    return layout.finish(both[::-1], key, title(run._record.trace.name))


def _steps(run: Run) -> tuple[pd.DataFrame, bool]:
    """Their seconds, and whether they overlap."""
    record = run._record
    rounds, stages = (run.breakdown(by)[["seconds"]] for by in ("round", "stage"))
    overlapping = len(run._cost.round_seconds) < 2 or not stages.index.isin(rounds.index).all()
    steps = stages if overlapping else rounds
    if len(steps) > _MOST_STEPS:
        accelerated = [
            node.step or node.name
            for node in record.played.nodes
            if not node.is_dataset and place(node, record.placement, record.config).units
        ]
        longest = steps["seconds"].rank(method="first", ascending=False) < _MOST_STEPS
        steps = _with_others(steps, longest | steps.index.isin(accelerated))
    if overlapping:  # stages may all be waiting for these
        busy_s = run.components["busy_seconds"]
        moving = busy_s[busy_s.index.isin(list(_TRANSFERS)) & (busy_s > 0)].rename(_TRANSFERS)
        steps = pd.concat([moving.to_frame("seconds"), steps])
    return steps.rename(lambda step: proper("step", step)), overlapping


def _energy(run: Run) -> pd.DataFrame:
    parts, joules, units = run._cost.components, run.components["joules"], run._record.units
    idle = np.array([c.instances * c.idle_watts * (run.seconds - c.busy_s) for c in parts])
    energy = pd.DataFrame({"Busy": joules - idle, "Idle": idle})
    named = (joules > _LEAST_ENERGY_SHARE * run.joules) | joules.index.isin(list(units))
    return _with_others(energy, named).rename(lambda name: labels.component(name, units))


def _with_others(table: pd.DataFrame, named: "pd.Series[bool]") -> pd.DataFrame:
    if not table[~named].to_numpy().any():
        return table[named] if named.any() else table
    return pd.concat([table[named], table[~named].sum().to_frame("Others").T])


def _rows(axes: "Axes", table: pd.DataFrame, names: list[str], texts: list[str]) -> Key:
    """A horizontal bar for each row, stacked from its columns, with a text at its end."""
    y, ends, drawn = -np.arange(len(table), dtype=float), np.zeros(len(table)), []
    for column, colour in zip(table.to_numpy(float).T, (PALETTE[0], style.GREY), strict=False):
        drawn.append(axes.barh(y, column, 0.7, ends, color=colour))
        ends = ends + column
    for bar in (bar for layer in drawn[1:] for bar in layer):
        bar.sticky_edges.x.clear()  # or the axis could end where a thin one starts
    charts.name_rows(axes, y, names)
    axes.locator_params("x", nbins=5)
    axes.margins(y=0.02)
    charts.label_ends(axes, list(zip(ends, y, texts, strict=True)))
    return Key(drawn, list(table.columns))
