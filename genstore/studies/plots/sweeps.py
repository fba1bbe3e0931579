"""Plots of a sweep's table: lines or bars against one key, and heat maps over two."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.studies.answers import check_columns, numbers
from genstore.studies.plots import charts, labels, layout, series, style
from genstore.studies.plots.layout import Panels
from genstore.studies.plots.series import Groups
from genstore.studies.plots.style import number, plain
from genstore.studies.sweeps.points import key_columns


def plot_sweep(
    table: pd.DataFrame,
    x: str | None = None,
    value: str = "speed_up",
    *,
    col: str | None = None,
    row: str | None = None,
    ax: "Panels | None" = None,
) -> "Figure":
    """Plot a sweep's `value` against one key, with a series for each setting of the others.

    Numbers and sizes on the x axis give lines, and names give bars. Past 12 series there are always
    lines, whose colour shows one key and whose marker shows the others.

    If the table has the columns `<value>_low` and `<value>_high`, they are drawn as error bars.
    `sweep(..., draws=20)` adds them: the 5th and 95th percentiles over the model's assumptions.

    Args:
        table: From `sweep`, or some of its rows.
        x: The key on the x axis. By default, the first that varies and is not `col` or `row`.
        value: The column on the y axis, such as "seconds", "joules" or a metric of your own.
        col: A key that gets a panel for each of its values, side by side. Without `row`, more than
            four are wrapped into rows. The panels share their y axis and their legend.
        row: Likewise, for panels one above another.
        ax: Axes to draw into, in place of a new figure. With `col` or `row`, a list or an array
            with axes for each panel, row by row.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> run = gs.estimate_filter(mode="nm", reads="1 GB", reference="10 MB", filtered=0.9)
        >>> table = gs.sweep(run, {"ssd.channels": [4, 16], "ssd": ["ssd-l", "ssd-h"]}, cache=False)
        >>> figure = gs.plot_sweep(table, col="ssd")
        >>> [axes.get_xlabel() for axes in figure.axes]
        ['Flash channels', 'Flash channels']
    """
    free = [key for key in series.varied(table) if key not in (col, row)]
    x = x or next(iter(free or key_columns(table)), "")
    check_columns(table, x)
    others = [key for key in free if key != x]
    values, along, groups = _plotted(table, value), _along(table, x), series.grouped(table, others)
    sides = [f"{value}_low", f"{value}_high"]
    columns = [values, *(numbers(table, side) for side in sides if set(sides) <= set(table))]
    at, is_many = _places(table, x), len(groups.names) > series.MOST_LISTED
    looks, summary = series.looks(table, others) if is_many else ([], None)
    is_ratio, drawn = value == "speed_up", series.panels(table, row, col, ax, 1.8)
    for axes, shown in drawn:
        wide, *ends = (_pivoted(each, shown, along, groups, []) for each in columns)
        if at is None and not is_many:
            log = is_ratio or charts.is_wide(values, 30)
            scale, _ = charts.multiple(axes.yaxis, labels.unit(value), values)
            key = charts.bars(axes, wide, "", log=log, ratios=is_ratio, scale=scale, ends=ends)
        else:
            if at is not None:
                wide, *ends = (each.set_axis(pd.Index(at)).sort_index() for each in (wide, *ends))
            log = charts.is_wide(values, 50)
            key = charts.lines(axes, wide, "", log_y=log, ends=ends, looks=looks)
            if at is not None:
                _quantities_along(axes, x, _unit(x, list(table[x])), at)
            if is_ratio:
                charts.mark_parity(axes)
        charts.measure(axes.yaxis, figure_name(table, value), labels.unit(value), values)
    return layout.finish(_labelled_outside(drawn), summary or key)


def plot_heat_map(
    table: pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    value: str = "speed_up",
    *,
    col: str | None = None,
    row: str | None = None,
    ax: "Panels | None" = None,
) -> "Figure":
    """Plot a sweep's `value` over two keys, as coloured cells. A failed point has a cross.

    Args:
        table: From `sweep`, or some of its rows.
        x: The key on the x axis. By default, the first that varies and has no other role.
        y: Likewise for the y axis.
        value: The column that sets the colour.
        col: A further key, which gets a panel for each of its values, side by side. The panels
            share one colour scale.
        row: Likewise, for panels one above another.
        ax: Axes to draw into, in place of a new figure: one for each panel, row by row. The colour
            bar takes its room from them.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> run = gs.estimate_filter(mode="nm", reads="1 GB", reference="10 MB", filtered=0.9)
        >>> table = gs.sweep(run, {"ssd.channels": [4, 16], "host.cores": [8, 64]}, cache=False)
        >>> gs.plot_heat_map(table, value="seconds").axes[0].get_ylabel()
        'Host cores'
    """
    free = (key for key in series.varied(table) if key not in (x, y, col, row))
    x, y = x or next(free, ""), y or next(free, "")
    if not (x and y):
        raise ConfigError("a heat map needs two keys that vary")
    check_columns(table, x, y)
    values, across, up = _plotted(table, value), _along(table, x), _along(table, y)
    unused = list(free)
    drawn = series.panels(table, row, col, ax, min(max(1.8, 0.17 * len(up.names)), 4))
    grids = [_pivoted(values, shown, up, across, unused).to_numpy() for _, shown in drawn]
    every = [axes for axes, _ in drawn]
    colours, scale = colour_bar(every, table, value, values)
    for axes, cells in zip(every, grids, strict=True):
        axes.imshow(cells, colours.cmap, colours.norm, aspect="auto", origin="lower")
        (width, height), points = layout.inches(axes), style.small(axes)
        widest = max(style.inches_of(number(cell / scale), points) for cell in cells.flat)
        each = int(np.ceil(len(cells) * 1.2 * points / 72 / height))
        for (i, j), cell in np.ndenumerate(cells):
            if np.isnan(cell):
                axes.plot(j, i, "x", color=style.GREY, markersize=4)
            elif each == 1 and 1.15 * widest * cells.shape[1] <= width:
                ink = style.ink_on(colours.to_rgba(cell))
                axes.text(j, i, number(cell / scale), ha="center", va="center", c=ink, size=points)
        charts.name_ticks(axes, across.names)
        axes.set_yticks(range(0, len(cells), each), [plain(name) for name in up.names[::each]])
        axes.set(xlabel=plain(across.title), ylabel=plain(up.title))
    return layout.finish(_labelled_outside(drawn))


def figure_name(table: pd.DataFrame, column: str) -> str:
    """A column in words. Simulated figures are called projected if any point's work was scaled."""
    return labels.figure(column, "projected" in table and table["projected"].any())


def colour_bar(
    beside: Sequence["Axes"], table: pd.DataFrame, column: str, values: NDArray[np.float64]
) -> tuple[Any, float]:
    """Draw a scale for these values, which is logarithmic if they lie far apart.

    Returns:
        What maps the values to colours, and the multiple of their unit that the scale is told in.
    """
    from matplotlib import cm, colors, ticker

    low, high, log = np.nanmin(values), np.nanmax(values), charts.is_wide(values, 20)
    mapping = cm.ScalarMappable((colors.LogNorm if log else colors.Normalize)(low, high), "viridis")
    bar = beside[0].figure.colorbar(mapping, ax=beside[0] if len(beside) == 1 else beside, pad=0.03)
    bar.set_ticks(style.log_ticks(low, high) if log else ticker.MaxNLocator(5))
    bar.minorticks_off()
    layout.set_type(bar.ax, float(beside[0].xaxis.label.get_fontsize()))
    charts.measure(bar.ax.yaxis, figure_name(table, column), labels.unit(column), values)
    bar.formatter = bar.ax.yaxis.get_major_formatter()
    layout.arrange(beside[0])
    layout.wrap_labels(bar.ax)
    return mapping, charts.multiple(bar.ax.yaxis, labels.unit(column), values)[0]


def _plotted(table: pd.DataFrame, value: str) -> NDArray[np.float64]:
    if np.isnan(values := numbers(table, value)).all():
        raise ConfigError(f"no point of this sweep has a {value}, so there is nothing to plot")
    return values


def _places(table: pd.DataFrame, key: str) -> NDArray[np.float64] | None:
    return series.places(key, list(table[key].unique()))


def _unit(key: str, given: Sequence[Any]) -> str:
    """A size that is given as text, such as "2 GB", need not have a key that ends in its unit."""
    is_size = any(isinstance(value, str) and value.strip()[-1:] == "B" for value in given)
    return labels.unit(key) or "B" * is_size


def _along(table: pd.DataFrame, key: str) -> Groups:
    """A key's values for an axis of evenly spaced names. Quantities get their unit once."""
    groups, at = series.grouped(table, [key]), _places(table, key)
    if at is None or not (unit := _unit(key, list(table[key]))) or charts.is_wide(at, 5000):
        return groups
    scale, shown = labels.multiple(unit, at, binary=True)
    names = [number(place / scale) for place in at]
    return Groups(groups.codes, names, labels.with_unit(groups.title, shown))


def _quantities_along(axes: "Axes", key: str, unit: str, at: NDArray[np.float64]) -> None:
    """Ticks at the points themselves if there is room, and else at round numbers."""
    from matplotlib import ticker

    if charts.is_wide(at, 3) and _is_geometric(at):
        charts.logarithmic(axes, "x")
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=bool((at % 1 == 0).all())))
    scale, _ = charts.multiple(axes.xaxis, unit, at, binary=len(at) <= 8)
    charts.measure(axes.xaxis, labels.name(key), unit, at)
    charts.ticks_at(axes, at, [number(place / scale) for place in at])


def _is_geometric(values: NDArray[Any]) -> bool:
    """Whether they stand more evenly on a logarithmic axis."""
    steps = [np.diff(np.sort(each)) for each in (np.log(values), values)]
    return bool(steps[0].std() / steps[0].mean() <= steps[1].std() / steps[1].mean())


def _pivoted(
    values: NDArray[np.float64],
    shown: NDArray[np.bool_],
    rows: Groups,
    columns: Groups,
    unused: Sequence[str],
) -> pd.DataFrame:
    """The values of one panel's points, with every row and column that any panel has."""
    cells = np.full((len(rows.names), len(columns.names)), np.nan)
    known = shown & ~np.isnan(values)
    spots = rows.codes[known], columns.codes[known]
    cells[spots] = values[known]
    if (cells[spots] != values[known]).any():
        remedy = f"choose one {' and one '.join(unused)}, or make panels with col= or row="
        raise ConfigError(f"several points fall on one spot: {remedy if unused else 'keep one'}")
    index, header = (pd.Index(each.names, name=each.title) for each in (rows, columns))
    return pd.DataFrame(cells, index, header)


def _labelled_outside(drawn: Sequence[tuple["Axes", Any]]) -> list["Axes"]:
    """In a new figure, only the panels at the left and at the bottom keep their axis labels."""
    every = [axes for axes, _ in drawn]
    for i, axes in enumerate(every):
        if layout.is_ours(axes) and len(every) > 1 and (spec := axes.get_subplotspec()):
            if not spec.is_first_col():
                axes.set_ylabel("")
            if i + spec.get_gridspec().ncols < len(every):
                axes.set_xlabel("")
    return every
