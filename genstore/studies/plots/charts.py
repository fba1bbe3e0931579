"""Bars and lines from a DataFrame. Each chart makes its own figure, or draws on `axes`."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from genstore.deferred import Axes, Figure, pd
from genstore.studies.plots import style
from genstore.studies.plots.style import number, plain

_MOST_LABELLED_BARS = 30
_MOST_TICKS = 12
_CHARACTERS_AN_INCH = 12
_SMALL_DIGITS_AN_INCH = 15
_WIDE_BARS = 30  # the ratio past which the lowest bar would vanish on a linear axis


def bars(
    table: "pd.DataFrame",
    ylabel: str,
    title: str,
    *,
    log: bool | None = None,
    stacked: bool = False,
    ends: Sequence["pd.DataFrame"] = (),
    axes: "Axes | None" = None,
) -> "Figure":
    """A group of bars for each row and a colour for each column, with the values on top.

    By default the axis is logarithmic only if the heights lie far apart. `ends` are two like
    tables, for error bars.
    """
    figure, axes = _prepared(table, ylabel, title, axes)
    heights, x = table.to_numpy(float), np.arange(len(table))
    width = 0.8 / (1 if stacked else len(table.columns))
    floor, drawn = np.zeros(len(table)), []
    for i, (column, colour) in enumerate(zip(heights.T, cycle(style.PALETTE))):
        if stacked:
            drawn.append(axes.bar(x, np.nan_to_num(column), width, floor, color=colour))
            floor += np.nan_to_num(column)
        else:
            drawn.append(axes.bar(at := x - 0.4 + (i + 0.5) * width, column, width, color=colour))
            _error_bars(axes, at, ends, i, style.INK)
    labelled = [(drawn[-1], floor)] if stacked else list(zip(drawn, heights.T, strict=True))
    crowded = False
    if len(labelled) * len(table) <= _MOST_LABELLED_BARS and not ends:
        texts = [[number(v) if np.isfinite(v) else "" for v in values] for _, values in labelled]
        room = _SMALL_DIGITS_AN_INCH * _inches(axes) * width / (len(table) or 1)
        crowded = max((len(text) for each in texts for text in each), default=0) > room
        for (group, _), each in zip(labelled, texts, strict=True):
            axes.bar_label(group, each, padding=2, fontsize=8, rotation=90 * crowded)
    name_ticks(axes, list(table.index))
    axes.margins(y=0.16 if crowded else 0.1)
    if log is None:
        log = not stacked and is_wide(heights, _WIDE_BARS)
    if log and (heights > 0).any():
        logarithmic(axes, "y")
        axes.set_ylim(bottom=10 ** math.floor(math.log10(heights[heights > 0].min() / 1.2)))
    if len(drawn) > 1:
        order = slice(None, None, -1 if stacked else 1)
        style.legend(axes, drawn[order], list(table.columns)[order])
    return figure


def lines(
    table: "pd.DataFrame",
    ylabel: str,
    title: str,
    *,
    log_x: bool = False,
    log_y: bool = False,
    ends: Sequence["pd.DataFrame"] = (),
    axes: "Axes | None" = None,
) -> "Figure":
    """A line for each column, against the index. Labels that are no numbers stand evenly apart."""
    figure, axes = _prepared(table, ylabel, title, axes)
    numeric = table.index.dtype.kind in "iuf"
    x = table.index.to_numpy(float) if numeric else np.arange(len(table))
    drawn = [
        axes.plot(x, column, marker=marker if len(x) <= 2 * _MOST_TICKS else "", markersize=5)[0]
        for column, marker in zip(table.to_numpy(float).T, cycle("os^Dv"))
    ]
    for i, line in enumerate(drawn):
        _error_bars(axes, x, ends, i, line.get_color())
    if not numeric:
        name_ticks(axes, list(table.index))
    elif log_x:
        logarithmic(axes, "x")
        if len(x) <= _MOST_TICKS:
            axes.set_xticks(x, [number(value) for value in x.tolist()])
            axes.set_xticks([], minor=True)
    elif table.index.dtype.kind in "iu":
        axes.locator_params("x", integer=True)
    if log_y:
        logarithmic(axes, "y")
    else:
        axes.update_datalim([(0, 0)], updatex=False)  # so that the margin on top is of the whole
        axes.autoscale_view()
        if not (table.to_numpy(float) < 0).any():
            axes.set_ylim(bottom=0)
    if len(drawn) > 1:
        style.legend(axes, drawn, list(table.columns))
    return figure


def logarithmic(axes: "Axes", which: Literal["x", "y"]) -> None:
    """A logarithmic axis whose ticks are plain numbers."""
    from matplotlib import ticker

    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(ticker.NullFormatter())


def mark_parity(axes: "Axes") -> None:
    """The line at which a speed-up is none."""
    axes.axhline(1, color=style.INK, linewidth=0.8, linestyle="--", zorder=0.9)


def _prepared(
    table: "pd.DataFrame", ylabel: str, title: str, axes: "Axes | None"
) -> tuple["Figure", "Axes"]:
    if axes is None:
        _, axes = style.canvas(title, width=6.4 + 1.2 * (len(table.columns) > 1))
    elif title:
        style.entitle(axes, title)
    axes.set(ylabel=plain(ylabel), xlabel=plain(table.index.name or ""))
    axes.grid(axis="y", color=style.PALE)
    return cast("Figure", axes.figure), axes


def tick(value: object) -> str:
    """A key's value as a label."""
    if isinstance(value, float):
        return "" if np.isnan(value) else number(value)
    return plain(value)


def name_ticks(axes: "Axes", labels: Sequence[object]) -> None:
    names = [tick(label) for label in labels]
    longest = max((len(line) for name in names for line in name.split("\n")), default=0)
    if longest * len(names) > _CHARACTERS_AN_INCH * _inches(axes):
        axes.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(len(names)), names)


def is_wide(values: NDArray[Any], ratio: float) -> bool:
    """Whether they are positive, and the largest is over `ratio` times the least."""
    finite = values[np.isfinite(values)]
    return bool(len(finite) and finite.min() > 0 and finite.max() > ratio * finite.min())


def _inches(axes: "Axes") -> float:
    """Its width before the layout is made, less what a legend or a colour bar will take."""
    return 0.9 * axes.bbox.width / axes.figure.dpi


def _error_bars(
    axes: "Axes", x: NDArray[Any], ends: Sequence["pd.DataFrame"], column: int, colour: Any
) -> None:
    """An interval need not hold its own point, which may lie at one end of every range."""
    if ends:
        low, high = (each.to_numpy(float)[:, column] for each in ends)
        axes.errorbar(x, low, [0 * low, high - low], fmt="none", color=colour, capsize=3, lw=1)
