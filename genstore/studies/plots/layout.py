"""The axes that a plot draws on, and the titles and legends around them.

A plot calls `canvas` or `panels`, draws, and returns `finish`. A figure that is made here has the
width of a journal's column or page, and grows in height to hold its text. In a user's figure only
the given axes change: the figure keeps its size and layout, and the axes their fonts and frame.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.studies.plots import style
from genstore.studies.plots.style import plain

Panels: TypeAlias = "Axes | Sequence[Axes] | Sequence[Sequence[Axes]] | NDArray[Any]"
COLUMN_INCHES, PAGE_INCHES = 3.4, 7.0
_TITLE = "genstore title"
_DPI = 200  # so that so small a figure can be read in a notebook
_MOST_LEGEND_SHARE = 0.55  # of the height of a user's axes
_LEGEND_BESIDE_INCHES = 1.8
# In units of the font's size.
_SPACING = {"handlelength": 1.8, "handletextpad": 0.5, "columnspacing": 1.2}
# The figures that were made here, and the height that their rows of axes are to have together.
_HEIGHTS: "WeakKeyDictionary[Any, float]" = WeakKeyDictionary()


class Key(NamedTuple):
    """The content of a legend: matplotlib's artists, and the text for each."""

    handles: Sequence[Any] = ()
    labels: Sequence[object] = ()
    title: str = ""


def canvas(
    ax: "Panels | None", title: str = "", height: float = 1.8, width: float = COLUMN_INCHES
) -> "Axes":
    """The user's axes, or new ones that are `height` inches high in a figure `width` wide."""
    return panels(ax, [title], heights=[height], width=width)[0]


def panels(
    ax: "Panels | None",
    titles: Sequence[str],
    heights: Sequence[float] = (1.8,),
    width: float = PAGE_INCHES,
    sharey: bool = False,
) -> list["Axes"]:
    """Axes for each title, row by row: the user's, or new ones with a row for each height.

    Axes that have a title already keep it.
    """
    found = _made(len(titles), heights, width, sharey) if ax is None else _given(ax, len(titles))
    for axes, title in zip(found, titles, strict=True):
        style.embed_fonts(_root(axes))
        axes.set_axisbelow(True)
        if title and not (axes.get_title("left") or axes.get_title() or axes.get_title("right")):
            size = {"size": style.LABEL_POINTS} if is_ours(axes) else {}
            axes.set_title(plain(title), size, loc="left", gid=_TITLE)
    return found


def _made(count: int, heights: Sequence[float], width: float, sharey: bool) -> list["Axes"]:
    from matplotlib import pyplot as plt

    figure, grid = plt.subplots(
        len(heights),
        -(-count // len(heights)),
        squeeze=False,
        sharey=sharey,
        height_ratios=heights,
        figsize=(width, sum(heights) + len(heights) + 1),  # with ample room for text
        dpi=_DPI,
        layout="constrained",
    )
    plt.close(figure)  # or a notebook would show it twice
    _HEIGHTS[figure] = sum(heights)
    for axes in grid.flat[count:]:
        axes.remove()
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        set_type(axes, style.LABEL_POINTS)
    return list(figure.axes)


def _given(ax: Any, count: int) -> list["Axes"]:
    from matplotlib.axes import Axes

    listed = list(np.ravel(np.array(ax, object)))
    if not all(isinstance(each, Axes) for each in listed):
        raise ConfigError(f"ax takes matplotlib's axes, as from plt.subplots(), not {ax!r}")
    if len(listed) != count:
        raise ConfigError(f"ax needs {count} axes, one for each panel, but has {len(listed)}")
    return listed


def set_type(axes: "Axes", points: float) -> None:
    """Size the labels of new axes, and their ticks a little smaller."""
    axes.tick_params(labelsize=points * style.SMALL_POINTS / style.LABEL_POINTS, pad=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_fontsize(points)


def is_ours(axes: "Axes") -> bool:
    """Whether their figure was made here, and not by the user."""
    return axes.figure in _HEIGHTS


def inches(axes: "Axes") -> tuple[float, float]:
    """Their width and height. For new axes, these are rough until `arrange` has run."""
    box = axes.get_position(original=True).transformed(axes.figure.transSubfigure)
    return box.width / axes.figure.dpi, box.height / axes.figure.dpi


def arrange(axes: "Axes") -> None:
    """Lay out their figure, if it was made here, and make it as high as its content needs."""
    if is_ours(axes):
        figure: Any = axes.figure
        figure.get_layout_engine().execute(figure)
        rows = {spec.rowspan.start: a for a in figure.axes if (spec := a.get_subplotspec())}
        lacking = _HEIGHTS[figure] - sum(inches(each)[1] for each in rows.values())
        figure.set_figheight(figure.get_figheight() + lacking)


def finish(drawn: Sequence["Axes"], key: Key | None = None, title: str = "") -> "Figure":
    """Break long labels into lines, add the legend, and return the figure.

    Args:
        key: In a user's figure, its legend goes in the first of the axes.
        title: For the whole figure, if that was made here.
    """
    first, figure = drawn[0], _root(drawn[0])
    if title and is_ours(first):
        title = style.wrapped(plain(title), figure.get_figwidth() - 0.2, style.LABEL_POINTS + 1)
        figure.suptitle(title, x=0.01, ha="left", size=style.LABEL_POINTS + 1)
    arrange(first)
    for axes in drawn:
        wrap_labels(axes)
    if key and key.handles:
        key = Key(key.handles, [plain(label) for label in key.labels], plain(key.title))
        (_legend_below if is_ours(first) else _legend_inside)(first, key)
    return figure


def _root(axes: "Axes") -> "Figure":
    return axes.figure.figure  # the axes may be in a subfigure


def wrap_labels(axes: "Axes") -> None:
    """Break their labels, and a title that was set here, into lines no longer than the axes."""
    width, height = inches(axes)
    titles: list[Any] = [child for child in axes.get_children() if child.get_gid() == _TITLE]
    labels = [(axes.xaxis.label, width + 0.1), (axes.yaxis.label, height)]
    for text, room in [*labels, *((title, width - 0.05) for title in titles)]:
        text.set_text(style.wrapped(text.get_text(), room, float(text.get_fontsize())))


def _legend_below(axes: "Axes", key: Key) -> None:
    from matplotlib import transforms

    figure: Any = axes.figure
    room, points = figure.get_figwidth() - 0.2, style.SMALL_POINTS
    if len(figure.axes) > 1:
        figure.legends.clear()  # of a plot in another of its panels
        legend = _legend(figure, key, room, points, loc="outside lower center")
    else:
        legend = _legend(axes, key, room, points, loc="upper center", borderaxespad=0.6)
        below = axes.xaxis.get_tightbbox() if axes.axison else None
        drop = (axes.bbox.y0 - below.y0) / figure.dpi if below else 0
        # A legend that is wider than the axes may use the room under their tick labels too.
        is_narrow = legend.get_window_extent().width < axes.bbox.width
        across = axes.transAxes if is_narrow else figure.transFigure
        place = transforms.blended_transform_factory(across, axes.transAxes)
        shift = transforms.ScaledTranslation(0, -drop, figure.dpi_scale_trans)
        legend.set_bbox_to_anchor((0.5, 0), place + shift)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def _legend_inside(axes: "Axes", key: Key) -> None:
    """Above the data, where it takes no room from other axes. One too large goes beside them."""
    from genstore.studies.plots.headroom import Headroom

    handles, names = axes.get_legend_handles_labels()  # of what was drawn there before
    key = Key([*handles, *key.handles], [*names, *key.labels], key.title)
    points = style.small(axes)
    legend = _legend(axes, key, 0.9 * inches(axes)[0], points, loc="upper center")
    share = legend.get_window_extent().height / axes.bbox.height + 0.03
    if share > _MOST_LEGEND_SHARE:
        _legend(axes, key, _LEGEND_BESIDE_INCHES, points, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        top = axes.get_ylim()[1]
        if axes.get_autoscaley_on():
            top = min(top, axes.yaxis.get_data_interval()[1])
        extend(axes, "y", 0, share)
        _root(axes).add_artist(Headroom(axes, top))


def _legend(owner: Any, key: Key, room: float, points: float, **place: Any) -> Any:
    """With as few rows as fit in `room` inches."""
    beside = sum(_SPACING.values()) * points / 72
    names = [style.wrapped(str(label), room - beside, points) for label in key.labels]
    widths = np.array([style.inches_of(name, points) + beside for name in names])
    fitting = (
        columns
        for columns in (-(-len(names) // rows) for rows in range(1, len(names)))
        if sum(part.max() for part in np.array_split(widths, columns)) <= room
    )
    legend = owner.legend(
        key.handles,
        ["-"] * len(names),  # matplotlib before 3.10 drops a label that starts with an underscore
        title=style.wrapped(key.title, room, points),
        ncols=next(fitting, 1),
        frameon=True,  # so that no grid line runs through the text
        framealpha=1,
        edgecolor="none",
        fontsize=points,
        title_fontsize=points,
        labelspacing=0.3,
        **_SPACING | place,
    )
    for handle, text, name in zip(key.handles, legend.texts, names, strict=True):
        handle.set_label(name)  # for a legend of the user's own
        text.set_text(name)
    return legend


def extend(axes: "Axes", which: str, before: float, after: float) -> None:
    """Widen the x or y axis, so that these shares of it are free before and after the data.

    An axis that scales itself goes on doing so, since other plots may come to share it.
    """
    axis = axes.xaxis if which == "x" else axes.yaxis
    scale, used = axis.get_transform(), max(1 - before - after, 0.2)
    is_free = getattr(axes, f"get_autoscale{which}_on")()
    view = np.array(getattr(axes, f"get_{which}lim")())
    own = np.clip(axis.get_data_interval(), *view) if is_free else view
    (start, end), (low, high) = scale.transform(view), scale.transform(own)
    ends = np.array([low - (end - low) * before / used, high + (high - start) * after / used])
    ends = scale.inverted().transform(ends)
    if is_free:
        moved = [(each, each) for each, share in zip(ends, (before, after), strict=True) if share]
        axes.update_datalim(moved, updatex=which == "x", updatey=which == "y")
        axes.autoscale_view()
    else:
        axes.set(**{f"{which}lim": ends})
    if axis.get_scale() == "log":
        axis.set_major_locator(log_ticks(axes, which))


def log_ticks(axes: "Axes", which: str) -> Any:
    """A locator for their logarithmic x or y axis, with as many ticks as there is room for."""
    length = inches(axes)[which == "y"] * 72 / style.small(axes)  # in lines of type
    most = np.clip(length / (4 if which == "x" else 2), 3, 8)
    low, high = sorted(getattr(axes, f"get_{which}lim")())
    return style.log_ticks(low, high, int(most))
