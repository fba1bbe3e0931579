"""Plots of a sweep's table. Its keys are the columns before `seconds`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.studies.answers import check_columns, numbers, pareto_front
from genstore.studies.plots import charts, style
from genstore.studies.plots.style import PALETTE, number, plain
from genstore.studies.sweeps import keys
from genstore.studies.sweeps.points import key_columns

_LABELS = {
    "seconds": "{} time (s)",
    "speed_up": "{} speed-up",
    "joules": "{} energy (J)",
    "area_mm2": "accelerator area (mm²)",
    "flash_bytes": "{} bytes read from flash",
    "link_bytes": "{} bytes over the link",
}
_MOST_SERIES = len(PALETTE)
_MOST_LABELLED_CELLS = 150
_MOST_LABELLED_POINTS = 14
_MOST_NAMED_TICKS = 8


def plot_sweep(table: pd.DataFrame, x: str | None = None, value: str = "speed_up") -> "Figure":
    """One figure against one key, with a series for each setting of the other keys that vary.

    A sweep with `draws` gets error bars.

    Args:
        x: By default the first key that varies. Numbers and sizes give lines, and names bars.
    """
    varied = _varied(table)
    x = x or next(iter(varied or _keys(table)), "")
    check_columns(table, x)
    others = [key for key in varied if key != x]
    wide = _pivoted(table, table[x], _described(table, others), value)
    if len(wide.columns) > _MOST_SERIES:
        raise ConfigError(f"{len(wide.columns)} series are too many: choose fewer {others[-1]}")
    label, series = _label(table, value), _described(table, others)
    columns = [f"{value}_{side}" for side in ("low", "high") if f"{value}_high" in table]
    ends = [_pivoted(table, table[x], series, column).reindex_like(wide) for column in columns]
    if (places := _places(x, wide.index)) is None:
        figure = charts.bars(wide, label, "", ends=ends)
    else:
        log_x = charts.is_wide(places, 3) and _is_geometric(places)
        log_y = charts.is_wide(wide.to_numpy(), 50)
        wide_at, *ends = (each.set_axis(pd.Index(places)).sort_index() for each in (wide, *ends))
        figure = charts.lines(wide_at, label, "", log_x=log_x, log_y=log_y, ends=ends)
        _tick_values(figure.axes[0], x, places, list(wide.index))
    figure.axes[0].set_xlabel(plain(keys.label(x)))
    if value.endswith("_bytes"):
        figure.axes[0].yaxis.set_major_formatter(lambda nbytes, _: keys.shown(value, nbytes))
    if value == "speed_up":
        charts.mark_parity(figure.axes[0])
    return figure


def plot_heat_map(
    table: pd.DataFrame, x: str | None = None, y: str | None = None, value: str = "speed_up"
) -> "Figure":
    """One figure over two keys, by default the first two that vary. A failed point has a cross."""
    free = (key for key in _varied(table) if key not in (x, y))
    x, y = x or next(free, ""), y or next(free, "")
    if not (x and y):
        raise ConfigError("a heat map needs two keys that vary")
    check_columns(table, x, y)
    grid = _pivoted(table, table[y], table[x], value)
    cells = grid.to_numpy(float)
    width = min(max(5.2, 2.6 + 0.55 * len(grid.columns)), 12)
    figure, axes = style.canvas("", width, min(max(3.2, 1.2 + 0.4 * len(grid)), 9))
    image = axes.imshow(cells, aspect="auto", origin="lower")
    _colour_bar(figure, image, _label(table, value))
    for (row, column), cell in np.ndenumerate(cells):
        if np.isnan(cell):
            axes.plot(column, row, "x", color=style.GREY)
        elif cells.size <= _MOST_LABELLED_CELLS:
            colour = style.ink_on(image.cmap(image.norm(cell)))
            axes.text(column, row, number(cell), ha="center", va="center", color=colour, size=8)
    charts.name_ticks(axes, [_shown(x, each) for each in grid.columns])
    axes.set_yticks(range(len(grid)), [plain(_shown(y, each)) for each in grid.index])
    axes.set(xlabel=plain(keys.label(x)), ylabel=plain(keys.label(y)))
    return figure


def plot_pareto(
    table: pd.DataFrame,
    minimise: Sequence[str] = ("area_mm2", "seconds", "joules"),
    maximise: Sequence[str] = (),
) -> "Figure":
    """Every point in grey, and the Pareto front in colour, with its designs listed beside it.

    Args:
        minimise: Two columns for the axes, and perhaps a third for the colour. One of three that
            is the same for every point is left out.
        maximise: Those of the two or three that should be high, such as recall. They come last.
    """
    lows, highs = (
        [names] if isinstance(names, str) else [*names] for names in (minimise, maximise)
    )
    if len(columns := lows + highs) not in (2, 3):
        raise ConfigError(f"a Pareto plot takes two or three columns, not {columns!r}")

    def best(rows: pd.DataFrame, names: Sequence[str] = columns) -> pd.DataFrame:
        return pareto_front(rows, *([n for n in side if n in names] for side in (lows, highs)))

    # Designs that differ only in a resource which is not the bottleneck count as one.
    rounded = (front := best(table))[columns].reset_index(drop=True)
    front = front.iloc[best(rounded.map(lambda n: float(f"{n:.3g}"))).drop_duplicates().index]
    if front.empty:
        raise ConfigError("every point of this sweep failed, so there is nothing to plot")
    varying = [name for name in columns if table[name].nunique() > 1]
    x, y, *shade = varying if len(varying) > 1 else columns[:2]

    figure, axes = style.canvas("The Pareto front", 9.6, 4.2)
    xs, ys = numbers(table, x), numbers(table, y)
    axes.scatter(xs, ys, 16, style.GREY, linewidths=0)
    edge = best(front, [x, y])
    axes.step(edge[x], edge[y], where="post", color=style.INK, linewidth=0.8, zorder=1)
    points = axes.scatter(front[x], front[y], 55, PALETTE[1], edgecolors="white", zorder=2)
    if shade:
        points.set(facecolor=None, array=numbers(front, shade[0]))
        below_the_list = axes.inset_axes((1.04, 0, 0.33, 0.04))
        place = {"cax": below_the_list, "orientation": "horizontal"}
        _colour_bar(figure, points, _label(table, shade[0]), **place)
    if charts.is_wide(xs, 8):
        charts.logarithmic(axes, "x")
    if charts.is_wide(ys, 8):
        charts.logarithmic(axes, "y")
    axes.set(xlabel=_label(table, x), ylabel=_label(table, y))
    axes.grid(color=style.PALE)
    named = np.unique(np.linspace(0, len(front) - 1, _MOST_LABELLED_POINTS, dtype=int))
    figure.draw_without_rendering()  # so that distances are known
    _number_points(axes, front.iloc[named], x, y, _varied(table))
    return figure


def _places(key: str, values: "pd.Index[Any]") -> NDArray[np.float64] | None:
    """Where a key's values stand on an axis, if all are quantities."""
    try:
        places = np.array([keys.parsed(key, value) for value in values])
    except ConfigError:
        return None
    return places if len(set(places)) == len(places) else None


def _tick_values(axes: "Axes", key: str, places: NDArray[np.float64], values: list[Any]) -> None:
    """At the points themselves if they are few and even, and else where matplotlib chooses."""
    from matplotlib import ticker

    log = axes.get_xscale() == "log"
    gaps = np.diff(np.sort(np.log(places) if log else places))
    if len(places) <= _MOST_NAMED_TICKS and (gaps >= gaps.sum() / 12).all():
        axes.set_xticks(places, [plain(_shown(key, value)) for value in values])
        axes.set_xticks([], minor=True)
    else:
        whole = bool((places % 1 == 0).all())
        steps = (1, 2, 5) if places.max() < 100 * places.min() else (1,)
        spaced = ticker.LogLocator(subs=steps) if log else ticker.MaxNLocator(6, integer=whole)
        axes.xaxis.set_major_locator(spaced)
        sized = f"{key}_bytes" if isinstance(values[0], str) and not keys.unit(key) else key
        axes.xaxis.set_major_formatter(lambda value, _: keys.shown(sized, value))


def _shown(key: str, value: Any) -> str:
    return "" if pd.isna(value) else keys.shown(key, value)


def _colour_bar(figure: "Figure", drawn: Any, label: str, **place: Any) -> None:
    """Colours what was drawn by its values, on a logarithmic scale if they lie far apart."""
    from matplotlib import colors, ticker

    log = charts.is_wide(np.ma.filled(drawn.get_array(), np.nan), 20)
    drawn.set(cmap="viridis", norm=colors.LogNorm() if log else colors.Normalize())
    bar = figure.colorbar(drawn, label=label, **place)
    bar.locator = ticker.MaxNLocator(4)
    bar.formatter = ticker.FuncFormatter(lambda value, _: number(value))
    if log:
        bar.set_ticks(ticker.LogLocator(subs=(1, 3)))
        bar.minorticks_off()


def _label(table: pd.DataFrame, column: str) -> str:
    kind = "projected" if "projected" in table and table["projected"].any() else "simulated"
    return _LABELS[column].format(kind) if column in _LABELS else plain(column)


def _number_points(axes: "Axes", rows: pd.DataFrame, x: str, y: str, varied: list[str]) -> None:
    """Numbers on the plot, and beside it a table of what they stand for."""
    spots = axes.transData.transform(rows[[x, y]].to_numpy(float))
    clusters: dict[int, list[str]] = {}
    for i, spot in enumerate(spots):
        near = (first for first in clusters if np.hypot(*(spots[first] - spot)) < 16)
        clusters.setdefault(next(near, i), []).append(str(i + 1))
    for first, names in clusters.items():
        place = rows[x].iloc[first], rows[y].iloc[first]
        axes.annotate(",".join(names), place, (5, 5), textcoords="offset points", size=8)
    columns = [["", *map(str, range(1, len(rows) + 1))]]
    shared = []
    for key in varied:
        name, cells = plain(keys.label(key)), [plain(_shown(key, value)) for value in rows[key]]
        if len(set(cells)) > 1:
            columns.append([name, *cells])
        else:
            shared.append(f"{name}: {cells[0]}")
    lines = zip(*([cell.ljust(max(map(len, c))) for cell in c] for c in columns), strict=True)
    text = "\n".join([*("  ".join(line) for line in lines), "", *shared])
    axes.text(1.03, 1, text, transform=axes.transAxes, va="top", family="monospace", size=8)


def _keys(table: pd.DataFrame) -> list[str]:
    check_columns(table, "seconds")
    return key_columns(table)


def _varied(table: pd.DataFrame) -> list[str]:
    return [key for key in _keys(table) if table[key].nunique(dropna=False) > 1]


def _described(table: pd.DataFrame, varied: list[str]) -> "pd.Series[str]":
    """Each row's values of these keys. A word speaks for itself, and a number needs its key."""

    def words(key: str, value: Any) -> str:
        word = isinstance(value, str) and value[:1].isalpha()
        return value if word else f"{keys.label(key)}: {keys.shown(key, value)}"

    rows = table[varied].to_dict("records") if varied else [{}] * len(table)
    given = ([words(str(k), v) for k, v in row.items() if not pd.isna(v)] for row in rows)
    return pd.Series([", ".join(each) or "as in the run" for each in given], table.index)


def _pivoted(
    table: pd.DataFrame, rows: "pd.Series[Any]", columns: "pd.Series[Any]", value: str
) -> pd.DataFrame:
    """`value` by row and column, each in the order of the sweep."""
    values = pd.Series(numbers(table, value), pd.MultiIndex.from_arrays([rows, columns]))
    if values.isna().all():
        raise ConfigError(f"no point of this sweep has a {value}, so there is nothing to plot")
    if values.groupby(level=[0, 1], dropna=False).nunique().max() > 1:
        others = [key for key in _varied(table) if key not in (rows.name, columns.name)]
        raise ConfigError(f"several points fall on one spot: choose one {' and one '.join(others)}")
    wide = values[~values.index.duplicated()].unstack()
    return wide.reindex(index=rows.unique(), columns=columns.unique())


def _is_geometric(values: NDArray[Any]) -> bool:
    """Whether they stand more evenly on a logarithmic axis."""
    steps = [np.diff(np.sort(each)) for each in (np.log(values), values)]
    return bool(steps[0].std() / steps[0].mean() < steps[1].std() / steps[1].mean())
