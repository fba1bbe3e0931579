"""Bars and lines from a DataFrame, and the axes that they stand on.

Each chart draws on the axes that it is given, and returns the content of its legend.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genstore.deferred import Axes, pd
from genstore.studies.plots import labels, layout, style
from genstore.studies.plots.layout import Key
from genstore.studies.plots.style import PALETTE, number, plain

MARKERS = "os^DvPX<>*hp"
# The dots are sparse, so that they do not cover the dashes of a line below them.
DASHES = "-", "--", (0, (1, 3.5)), "-.", (0, (5, 1, 1, 1, 1, 1))
_MARKER_POINTS = 4, 5.5, 3.5
_HATCHES = "", "////", "....", "xxxx"
_MOST_MARKED_POINTS = 24
_WIDE_BARS = 30  # the ratio past which the lowest bar would vanish on a linear axis
_ROW_LABEL_INCHES = 1.5
_SERIES = "genstore series"
# The multiple of each unit in use on an axis. Axes that share an axis share its ticker.
_MULTIPLES: "WeakKeyDictionary[Any, dict[str, tuple[float, str]]]" = WeakKeyDictionary()


def bars(
    axes: "Axes",
    table: "pd.DataFrame",
    ylabel: str,
    *,
    log: bool | None = None,
    ratios: bool = False,
    stacked: bool = False,
    scale: float = 1,
    ends: Sequence["pd.DataFrame"] = (),
) -> Key:
    """A group of bars for each row and a colour for each column, with the values if they fit.

    Args:
        log: By default, the axis is logarithmic for ratios and for heights that lie far apart.
        ratios: The values are speed-ups, so bars rise or fall from 1.
        stacked: The columns are factors of one speed-up, and each bar starts where the last ends.
        scale: The multiple of their unit in which the axis tells the values, as from `multiple`.
        ends: Two like tables, for the low and high ends of error bars.
    """
    values, x = table.to_numpy(float), np.arange(len(table))
    tops = values.cumprod(axis=1) if stacked else values
    width = 0.8 / (1 if stacked else len(table.columns))
    floor, drawn = np.full(len(table), float(ratios)), []
    for i, top in enumerate(tops.T):
        at = x if stacked else x - 0.4 + (i + 0.5) * width
        hatch = _HATCHES[i // len(PALETTE) % len(_HATCHES)]
        drawn.append(axes.bar(at, top - floor, width, floor, color=colour(i), hatch=hatch))
        _error_bars(axes, at, ends, i, style.INK)
        floor = top if stacked else floor
    axes.update_datalim([(-0.4, 0), (len(table) - 0.6, 0)], updatey=False)  # bars may be missing
    axes.autoscale_view()
    _label(axes, table, ylabel)
    name_ticks(axes, list(table.index))
    if ratios:
        mark_parity(axes)
        axes.use_sticky_edges = False  # a bar of no height would hide behind the frame
    if log is None:
        log = ratios or is_wide(tops, _WIDE_BARS)
    if log and (tops > 0).any():
        if not ratios:
            _start_at(axes, 10 ** math.floor(math.log10(tops[tops > 0].min() / 1.2)))
        logarithmic(axes, "y")
    if not ends:
        first = len(drawn) - 1 if stacked else 0
        _label_bars(axes, drawn[first:], tops[:, first:] / scale, width, float(ratios))
    return _key(drawn, table)


def _label_bars(
    axes: "Axes", groups: Sequence[Any], values: NDArray[Any], width: float, floor: float
) -> None:
    """Upright where they fit, turned where they do not, and left out where even that fails."""
    points, (across, high) = style.small(axes), layout.inches(axes)
    texts = [[number(v) if np.isfinite(v) else "" for v in column] for column in values.T]
    longest = max(style.inches_of(text, points) for column in texts for text in column)
    room, line = across * width / max(len(values), 1), points / 72
    if room >= 0.9 * line:
        turned = longest > room * (1.15 if len(groups) == 1 else 1)
        for group, column in zip(groups, texts, strict=True):
            axes.bar_label(group, column, padding=2, fontsize=points, rotation=90 * turned)
        high *= 0.6 if layout.is_ours(axes) else 1  # a new figure starts out too high
        share = ((longest if turned else line) + 0.1) / high
        layout.extend(axes, "y", share * (values < floor).any(), share)


def lines(
    axes: "Axes",
    table: "pd.DataFrame",
    ylabel: str,
    *,
    log_x: bool = False,
    log_y: bool = False,
    ends: Sequence["pd.DataFrame"] = (),
    looks: Sequence[Mapping[str, Any]] = (),
) -> Key:
    """A line for each column, against the index. Labels that are no numbers stand evenly apart.

    Args:
        ends: Two like tables, for the low and high ends of error bars.
        looks: The colour, marker and dashes of each line. By default they go on from those of any
            lines that an earlier chart drew on these axes.
    """
    numeric = table.index.dtype.kind in "iuf"
    x = table.index.to_numpy(float) if numeric else np.arange(len(table))
    earlier, drawn = sum(line.get_gid() == _SERIES for line in axes.lines), []
    every = -(-len(x) // _MOST_MARKED_POINTS)
    for i, column in enumerate(table.to_numpy(float).T):
        own = looks[i] if looks else look(earlier + i)
        drawn += axes.plot(x, column, gid=_SERIES, markevery=every, **own)
        _error_bars(axes, x, ends, i, own["color"])
    _label(axes, table, ylabel)
    if not numeric:
        name_ticks(axes, list(table.index))
    elif log_x:
        logarithmic(axes, "x")
        ticks_at(axes, x, [number(value) for value in x.tolist()])
    if log_y:
        logarithmic(axes, "y")
    elif not (table.to_numpy(float) < 0).any():
        _start_at(axes, 0)
    return _key(drawn, table)


def colour(index: int) -> str:
    """The palette's colours, over and over."""
    return PALETTE[index % len(PALETTE)]


def look(index: int) -> dict[str, Any]:
    """A series' colour, marker and dashes. No two of the first 144 have the same.

    Markers are hollow, and neighbours differ in size and dashes, so that series which coincide can
    all be seen.
    """
    marker = MARKERS[(index + index // len(PALETTE)) % len(MARKERS)]
    dashes, points = DASHES[index % len(DASHES)], _MARKER_POINTS[index % len(_MARKER_POINTS)]
    sizes = {"linewidth": 1.1, "markersize": points, "markeredgewidth": 0.8, "fillstyle": "none"}
    return {"color": colour(index), "marker": marker, "linestyle": dashes, **sizes}


def multiple(axis: Any, unit: str, values: ArrayLike, binary: bool = False) -> tuple[float, str]:
    """`labels.multiple`, unless an earlier plot on this axis has chosen one, such as ms."""
    chosen = _MULTIPLES.setdefault(axis.major, {})
    return chosen.setdefault(unit, labels.multiple(unit, values, binary))


def measure(axis: Any, name: str, unit: str, values: ArrayLike) -> None:
    """Label an axis whose data is in `unit`, and give its ticks in a multiple that suits them."""
    scale, shown = multiple(axis, unit, values)
    axis.set_label_text(plain(labels.with_unit(name, shown)))
    axis.set_major_formatter(partial(_tick, scale))


def _tick(scale: float, value: float, _: object) -> str:
    return f"{float(f'{value / scale:.6g}'):z,.10g}"


def logarithmic(axes: "Axes", which: Literal["x", "y"]) -> None:
    """A logarithmic axis whose ticks are plain numbers."""
    from matplotlib import ticker

    axes.set(**{f"{which}scale": "log"})
    axes.autoscale_view()
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(layout.log_ticks(axes, which))
    axis.set_major_formatter(partial(_tick, 1))
    axis.set_minor_locator(ticker.NullLocator())


def mark_parity(axes: "Axes") -> None:
    """The line at which a speed-up is none."""
    axes.axhline(1, color=style.INK, linewidth=0.6, linestyle="--", zorder=1.1)


def name_ticks(axes: "Axes", given: Sequence[object]) -> None:
    """Name the places 0, 1, 2... on the x axis: in lines, or else slanted, or else only some."""
    points, room = style.small(axes), layout.inches(axes)[0] / max(len(given), 1)
    names = [plain(each) for each in given]
    broken = [style.wrapped(name, 0.9 * room, points) for name in names]
    if all(style.inches_of(name, points) <= 0.95 * room for name in broken):
        axes.set_xticks(range(len(names)), broken)
    elif (longest := max(style.inches_of(name, points) for name in names)) < 3 * points / 72:
        every = math.ceil(1.4 * longest / room)  # these are as a rule numbers, in order
        axes.set_xticks(range(0, len(given), every), names[::every])
    else:
        slant, every = 40 if room > 2 * points / 72 else 90, math.ceil(points / 72 / room)
        most = _ROW_LABEL_INCHES if room > 4 * points / 72 else math.inf
        names = [style.wrapped(name, most, points) for name in names[::every]]
        turned: dict[str, Any] = {"rotation": slant, "rotation_mode": "anchor", "va": "center"}
        axes.set_xticks(range(0, len(given), every), names, ha="right", **turned)
        axes.tick_params(axis="x", pad=4)


def ticks_at(axes: "Axes", places: NDArray[Any], names: Sequence[str]) -> bool:
    """Put the x axis's ticks at the data's own points, if their names fit. Says whether they do."""
    spots = np.sort(axes.xaxis.get_transform().transform(places))
    widest = max(style.inches_of(name, style.small(axes)) for name in names) + 0.08
    if fits := bool((np.diff(spots) * layout.inches(axes)[0] >= widest * np.ptp(spots)).all()):
        axes.set_xticks(places, [plain(name) for name in names])
    return fits


def label_ends(axes: "Axes", ends: Sequence[tuple[float, float, str]]) -> None:
    """Write right of the ends of horizontal bars, and widen the x axis as far as that takes.

    Args:
        ends: The x and y of each end, and its text.
    """
    points, backing = style.small(axes), {"facecolor": "white", "linewidth": 0, "pad": 0.3}
    place: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": points}
    for x, y, text in ends:
        axes.annotate(plain(text), (x, y), (2, 0), bbox=backing, **place)  # which hides a line
    layout.arrange(axes)
    # A user's layout has yet to make room for the rows' names.
    width = layout.inches(axes)[0] * (1 if layout.is_ours(axes) else 0.7)
    tips = [x / (1 - min(style.inches_of(text, points) / width, 0.35)) for x, _, text in ends]
    axes.update_datalim([(x, 0) for x in tips], updatey=False)
    axes.autoscale_view()


def name_rows(axes: "Axes", rows: ArrayLike, names: Sequence[str]) -> None:
    """Name rows that stand 1 apart. In a user's axes, these and the texts so far shrink to fit."""
    from genstore.studies.plots.rows import RowFit

    axes.set_yticks(rows, names)
    axes.tick_params(axis="y", length=0)
    if not layout.is_ours(axes):
        axes.figure.figure.add_artist(RowFit(axes, [*axes.get_yticklabels(), *axes.texts]))


def row_names(
    given: Sequence[object], inches: float = _ROW_LABEL_INCHES
) -> tuple[list[str], float]:
    """Names for horizontal bars, broken into lines, and the inches that each row then needs."""
    names = [style.wrapped(plain(each), inches, style.SMALL_POINTS) for each in given]
    most_lines = max((name.count("\n") + 1 for name in names), default=1)
    return names, 0.035 + 0.115 * most_lines


def is_wide(values: NDArray[Any], ratio: float) -> bool:
    """Whether they are positive, and the largest is over `ratio` times the least."""
    finite = values[np.isfinite(values)]
    return bool(len(finite) and finite.min() > 0 and finite.max() > ratio * finite.min())


def _start_at(axes: "Axes", bottom: float) -> None:
    """Without fixing the limits, which a later plot on a shared axis may have to widen."""
    axes.update_datalim([(0, bottom)], updatex=False)
    [*axes.lines, *axes.patches][-1].sticky_edges.y.append(bottom)
    axes.autoscale_view()


def _label(axes: "Axes", table: "pd.DataFrame", ylabel: str) -> None:
    axes.set(ylabel=plain(ylabel))
    if table.index.name:
        axes.set(xlabel=plain(table.index.name))
    axes.grid(axis="y", color=style.PALE)


def _key(drawn: Sequence[Any], table: "pd.DataFrame") -> Key:
    """A lone series needs no legend."""
    if len(drawn) == 1:
        return Key()
    return Key(drawn, list(table.columns), str(table.columns.name or ""))


def _error_bars(
    axes: "Axes", x: NDArray[Any], ends: Sequence["pd.DataFrame"], column: int, colour: Any
) -> None:
    """An interval need not hold its own point, which may lie at one end of every range."""
    if ends:
        low, high = (each.to_numpy(float)[:, column] for each in ends)
        lengths = [0 * low, high - low]
        axes.errorbar(x, low, lengths, fmt="none", color=colour, capsize=2, capthick=0.7, lw=0.7)
