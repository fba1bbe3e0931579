"""The Pareto front of a sweep, among all of its points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.studies.answers import numbers, pareto_front
from genstore.studies.plots import charts, labels, layout, series, style
from genstore.studies.plots.layout import Key
from genstore.studies.plots.sweeps import colour_bar, figure_name

_LETTERS = "ABCDEFGHJKLMNP"
_MARKER_RADIUS_POINTS = 3
_DIRECTIONS = np.array([(1, 1), (-1, -1), (-1, 1), (1, -1), (0, 1), (0, -1), (1, 0), (-1, 0)])


def plot_pareto(
    table: pd.DataFrame,
    minimise: Sequence[str] = ("area_mm2", "seconds", "joules"),
    maximise: Sequence[str] = (),
    *,
    ax: "Axes | None" = None,
) -> "Figure":
    """A sweep's points in grey, and its Pareto front in colour, with a legend of those designs.

    Designs whose figures agree to three digits count as one. Up to 14 of them get a letter.

    Args:
        table: From `sweep`, or some of its rows.
        minimise: Two columns for the axes, and perhaps a third for the colour. One of three that
            is the same for every point is left out.
        maximise: Those of the two or three that should be high, such as recall. They come last.
        ax: Axes to draw into, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> run = gs.estimate_filter(mode="nm", reads="1 GB", reference="10 MB", filtered=0.99)
        >>> table = gs.sweep(run, {"ssd.channels": [2, 4, 8]}, cache=False)
        >>> gs.plot_pareto(table, ["area_mm2", "seconds"]).axes[0].get_xlabel()
        'Accelerator area (mm²)'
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

    axes, edge = layout.canvas(ax, "The Pareto front", 2), best(front, [x, y])
    axes.scatter(numbers(table, x), numbers(table, y), 9, style.GREY, linewidths=0)
    (line,) = axes.step(edge[x], edge[y], where="post", color=style.INK, linewidth=0.6, zorder=1)
    points = axes.scatter(front[x], front[y], 28, style.PALETTE[1], ec="white", lw=0.5, zorder=2)
    for which, axis, column in (("x", axes.xaxis, x), ("y", axes.yaxis, y)):
        if charts.is_wide(values := numbers(table, column), 8):
            charts.logarithmic(axes, "x" if which == "x" else "y")
        charts.measure(axis, figure_name(table, column), labels.unit(column), values)
        layout.extend(axes, which, 0.04, 0.05)
    if shade:
        colours, _ = colour_bar([axes], table, shade[0], values := numbers(front, shade[0]))
        points.set(facecolor=None, array=values, cmap=colours.cmap, norm=colours.norm)
    axes.grid(color=style.PALE)
    named = front.iloc[np.unique(np.linspace(0, len(front) - 1, len(_LETTERS), dtype=int))]
    figure = layout.finish([axes], _designs(named, series.varied(table)))
    layout.arrange(axes)  # so that distances are known
    every = np.column_stack([numbers(table, x), numbers(table, y)])
    _letter_points(axes, named[[x, y]].to_numpy(float), every, np.asarray(line.get_path().vertices))
    return figure


def _designs(rows: pd.DataFrame, varied: Sequence[str]) -> Key:
    """What each letter stands for. A value that all of them share is said once."""
    from matplotlib.patches import Patch

    differing = [key for key in varied if rows[key].nunique(dropna=False) > 1] or varied
    (shared,) = series.grouped(rows, [key for key in varied if key not in differing], True).names
    designs = series.grouped(rows, differing, keyed=True)
    names = [f"{_LETTERS[i]}: {designs.names[code]}" for i, code in enumerate(designs.codes)]
    title = f"For all: {shared}" * bool(shared)
    return Key([Patch(visible=False) for _ in names if varied], names, title)


def _letter_points(
    axes: "Axes", places: NDArray[np.float64], dots: NDArray[np.float64], line: NDArray[np.float64]
) -> None:
    """Each letter goes on the side that is clearest of the dots, the line and the other letters.

    Points whose markers overlap share a list of their letters.
    """
    points = style.small(axes)
    spots, dots, line = (
        axes.transData.transform(each) * 72 / axes.figure.dpi for each in (places, dots, line)
    )
    taken = np.vstack([dots[np.isfinite(dots).all(axis=1)], *np.linspace(line[:-1], line[1:], 20)])
    clusters: dict[int, list[str]] = {}
    for i, spot in enumerate(spots):
        near = (k for k in clusters if np.hypot(*(spots[k] - spot)) < _MARKER_RADIUS_POINTS)
        clusters.setdefault(next(near, i), []).append(_LETTERS[i])
    for first, letters in clusters.items():
        half = np.array([72 * style.inches_of(text := ",".join(letters), points), points]) / 2
        offsets = _DIRECTIONS * (half + _MARKER_RADIUS_POINTS)
        gaps = (abs(taken - spots[first] - offsets[:, None]) - half).max(axis=2).min(axis=1)
        to_spots = np.linalg.norm(spots - spots[first] - offsets[:, None], axis=2)
        rivals = (to_spots < 1.4 * to_spots[:, [first]]).sum(axis=1)  # that it might seem to name
        offset = offsets[np.argmax(np.minimum(gaps, _MARKER_RADIUS_POINTS).round(1) - 3 * rivals)]
        place: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        axes.annotate(text, tuple(places[first]), tuple(offset), size=points, **place)
        taken = np.vstack([taken, spots[first] + offset + _DIRECTIONS * half])
