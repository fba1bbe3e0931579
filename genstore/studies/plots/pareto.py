"""The Pareto front of a sweep, among all of its points."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.studies.answers import numbers, pareto_front
from genstore.studies.plots import charts, labels, layout, series, style
from genstore.studies.plots.layout import Key
from genstore.studies.plots.sweeps import colour_bar, figure_name

_MOST_NUMBERED_POINTS = 14


def plot_pareto(
    table: pd.DataFrame,
    minimise: Sequence[str] = ("area_mm2", "seconds", "joules"),
    maximise: Sequence[str] = (),
    *,
    ax: "Axes | None" = None,
) -> "Figure":
    """A sweep's points in grey, and its Pareto front in colour, with a legend of those designs.

    Designs whose figures agree to three digits count as one. Up to 14 of them are numbered.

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
    axes.step(edge[x], edge[y], where="post", color=style.INK, linewidth=0.6, zorder=1)
    points = axes.scatter(front[x], front[y], 28, style.PALETTE[1], ec="white", lw=0.5, zorder=2)
    for which, axis, column in (("x", axes.xaxis, x), ("y", axes.yaxis, y)):
        if charts.is_wide(values := numbers(table, column), 8):
            charts.logarithmic(axes, "x" if which == "x" else "y")
        charts.measure(axis, figure_name(table, column), labels.unit(column), values)
        layout.extend(axes, which, 0, 0.05)
    if shade:
        colours, _ = colour_bar([axes], table, shade[0], values := numbers(front, shade[0]))
        points.set(facecolor=None, array=values, cmap=colours.cmap, norm=colours.norm)
    axes.grid(color=style.PALE)
    named = front.iloc[np.unique(np.linspace(0, len(front) - 1, _MOST_NUMBERED_POINTS, dtype=int))]
    figure = layout.finish([axes], _designs(named, series.varied(table)))
    layout.arrange(axes)  # so that distances are known
    _number_points(axes, named[[x, y]])
    return figure


def _designs(rows: pd.DataFrame, varied: Sequence[str]) -> Key:
    """What each number stands for. A value that all of them share is said once."""
    from matplotlib.patches import Patch

    differing = [key for key in varied if rows[key].nunique(dropna=False) > 1] or varied
    shared = [series.grouped(rows, [key]) for key in varied if key not in differing]
    designs = series.grouped(rows, differing)
    names = [f"{i}: {designs.names[code]}" for i, code in enumerate(designs.codes, 1)]
    lines = [f"{each.title}: {each.names[0]} for each" for each in shared]
    title = "\n".join([*lines, f"Number: {designs.title}"])
    return Key([Patch(visible=False) for _ in names if varied], names, title)


def _number_points(axes: "Axes", places: pd.DataFrame) -> None:
    """Points that lie too close for a number each share a list of theirs."""
    points = style.small(axes)
    spots = axes.transData.transform(places.to_numpy(float)) * 72 / axes.figure.dpi
    clusters: dict[int, list[str]] = {}
    for i, spot in enumerate(spots):
        near = (
            first
            for first, names in clusters.items()
            if (abs(spots[first] - spot) < [points * len(",".join(names)) * 0.7 + 3, points]).all()
        )
        clusters.setdefault(next(near, i), []).append(str(i + 1))
    for first, names in clusters.items():
        x, y = places.iloc[first]
        axes.annotate(",".join(names), (x, y), (3, 3), textcoords="offset points", size=points)
