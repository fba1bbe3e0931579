"""Splits a sweep's points into panels and series, and gives each series a look of its own."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genstore.deferred import Axes
from genstore.errors import ConfigError
from genstore.studies.answers import check_columns
from genstore.studies.plots import charts, labels, layout, style
from genstore.studies.plots.layout import Key, Panels
from genstore.studies.plots.names import drive_with_link
from genstore.studies.plots.style import INK, PALETTE, plain
from genstore.studies.sweeps import keys
from genstore.studies.sweeps.points import key_columns

MOST_LISTED = len(PALETTE)  # series whose legend has an entry for each
_MOST_COLUMNS = 4


class Groups(NamedTuple):
    """A table's rows, grouped by their values of some keys in the order of the sweep.

    Attributes:
        codes: The number of each row's group.
        names: For each group, its values in words.
        title: The keys in words.
    """

    codes: NDArray[np.intp]
    names: list[str]
    title: str


def grouped(table: pd.DataFrame, by: Sequence[str], keyed: bool = False) -> Groups:
    """With no keys, all rows are one group.

    Args:
        keyed: Each value follows its key, as in "Flash channels = 8". A bare number among several
            values always does.
    """

    def told(key: str, value: Any) -> str:
        text = labels.value(key, value)
        if key == "ssd" and isinstance(value, str) and not has_own_link:
            text = drive_with_link(value)
        is_bare = len(by) > 1 and re.fullmatch(r"[-+\d.,e]+|True|False", text)
        return f"{labels.name(key)} = {text}" if keyed or is_bare else text

    has_own_link = any("ssd.link" in str(column) for column in table.columns)
    codes = np.zeros(len(table), np.intp)
    for key in by:
        own = pd.factorize(table[key], use_na_sentinel=False)[0]
        codes = pd.factorize(codes * len(table) + own)[0]
    firsts = np.unique(codes, return_index=True)[1]
    names = [", ".join(told(key, table[key].iloc[i]) for key in by) for i in firsts]
    return Groups(codes, names, ", ".join(map(labels.name, by)))


def varied(table: pd.DataFrame) -> list[str]:
    """The keys that have more than one value."""
    check_columns(table, "seconds")
    return [key for key in key_columns(table) if table[key].nunique(dropna=False) > 1]


def places(key: str, values: Sequence[Any]) -> NDArray[np.float64] | None:
    """Where a key's values stand on an axis, if all are different quantities."""
    try:
        found = np.array([keys.parsed(key, value) for value in values])
    except ConfigError:
        return None
    return found if len(set(found)) == len(found) else None


def panels(
    table: pd.DataFrame, row: str | None, col: str | None, ax: "Panels | None", height: float
) -> list[tuple["Axes", NDArray[np.bool_]]]:
    """Axes for each value of `row` and of `col`, each with a mask of the points that it shows."""
    check_columns(table, *filter(None, (row, col)))
    down, across = (grouped(table, [key] if key else []) for key in (row, col))
    cells = list(np.ndindex(len(down.names), len(across.names)))
    left, top = ([f"{g.title}: {name}" * bool(g.title) for name in g.names] for g in (down, across))
    titles = ["\n".join(filter(None, (left[r], top[c]))) for r, c in cells]
    if is_grid := bool(row and col and ax is None):  # its margins name the rows and columns
        titles = [top[c] * (r == 0) for r, c in cells]
    rows = len(down.names) if row else -(-len(cells) // _MOST_COLUMNS)
    width = layout.COLUMN_INCHES if rows == len(cells) else layout.PAGE_INCHES
    height *= 1 if len(cells) == 1 else 0.75
    made = layout.panels(ax, titles, [height] * rows, width, sharey=True)
    for axes, name in zip(made[len(top) - 1 :: len(top)], left * is_grid, strict=False):
        text, size = style.wrapped(plain(name), height, style.LABEL_POINTS), style.LABEL_POINTS
        axes.text(1.04, 0.5, text, rotation=-90, va="center", size=size, transform=axes.transAxes)
    masks = [(down.codes == r) & (across.codes == c) for r, c in cells]
    return list(zip(made, masks, strict=True))


def looks(table: pd.DataFrame, by: Sequence[str]) -> tuple[list[dict[str, Any]], Key | None]:
    """The look of each series, for more of them than there are colours.

    The key with the most values sets the colour, and the other keys the marker and the dashes. The
    legend that comes with them then lists each colour and each marker once. One key needs none.
    """
    from matplotlib.lines import Line2D

    main = max(by, key=lambda key: table[key].nunique(dropna=False))
    hues, shapes = grouped(table, [main]), grouped(table, [key for key in by if key != main])
    colours = _colours(main, list(table[main].unique()))
    firsts = np.unique(grouped(table, by).codes, return_index=True)[1]
    if len(by) == 1:
        return [charts.look(i) | {"color": colour} for i, colour in enumerate(colours)], None
    marks: list[dict[str, Any]] = [
        charts.look(i) | {"color": INK} for i in range(len(shapes.names))
    ]
    handles = [Line2D([], [], color=colour, linewidth=3) for colour in colours]
    handles += [Line2D([], [], **mark) for mark in marks]
    title = f"Colour: {hues.title}. Marker: {shapes.title}"
    each = [marks[shapes.codes[i]] | {"color": colours[hues.codes[i]]} for i in firsts]
    return each, Key(handles, hues.names + shapes.names, title)


def _colours(key: str, values: Sequence[Any]) -> list[Any]:
    """Quantities go from dark to light. Names get the palette for as long as it lasts."""
    from matplotlib import colormaps

    if (at := places(key, values)) is not None:
        ramp, steps = "viridis", 0.92 * at.argsort().argsort() / max(len(at) - 1, 1)
    elif len(values) > len(PALETTE):
        ramp, steps = "turbo", np.linspace(0, 1, len(values))
    else:
        return list(PALETTE[: len(values)])
    return [tuple(colour) for colour in colormaps[ramp].resampled(4096)(steps)]
