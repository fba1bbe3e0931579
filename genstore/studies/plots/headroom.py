"""Keeps a legend inside a user's axes from covering the data below it.

A legend's size is fixed in inches, but the axes' is not known until the figure is drawn: its layout
engine runs only then, and the user may add plots or resize it. The y axis is therefore fitted at
every drawing. This module imports matplotlib, so it is itself imported only when it is needed.
"""

import math
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation

_GAP_POINTS = 4  # enough for half of a marker
_LEAST_DATA_SHARE = 0.15  # of the axes' height, however large the legend is


class Headroom(Artist):
    """An invisible artist that raises the top of a y axis until the legend is above the data.

    A figure draws it after its layout and before any axes, so those that share the axis follow.
    It leaves alone a legend or limits that the user has set since.

    Args:
        top: The y value up to which the data reaches.
    """

    def __init__(self, axes: Axes, top: float) -> None:
        super().__init__()
        self.set_zorder(-math.inf)
        self.set_in_layout(False)
        self._owner, self._top = axes, top
        self._legend, self._limits = axes.get_legend(), axes.get_ylim()
        self._labels = [
            text for text in axes.texts if isinstance(text, Annotation) and text.xycoords == "data"
        ]

    def draw(self, renderer: Any) -> None:
        axes, legend = self._owner, self._legend
        if not (axes.figure and legend and legend is axes.get_legend() and legend.get_visible()):
            return
        if not axes.get_autoscaley_on() and axes.get_ylim() != self._limits:
            return
        ceiling = legend.get_window_extent(renderer).y0 - renderer.points_to_pixels(_GAP_POINTS)
        # Each y value that must stay clear, and the pixels by which its label rises above it.
        tips = [(self._top, 0.0)] + [
            (text.xy[1], text.get_window_extent(renderer).y1 - self._pixel(text.xy[1]))
            for text in self._labels
            if text.get_text() and text.axes
        ]
        floor, least = axes.bbox.y0, _LEAST_DATA_SHARE * axes.bbox.height
        factor = max(
            (self._pixel(y) - floor) / max(ceiling - rise - floor, least) for y, rise in tips
        )
        if factor > 1.001:
            scale = axes.yaxis.get_transform()
            start, end = scale.transform(axes.get_ylim())
            (highest,) = scale.inverted().transform([start + (end - start) * factor])
            self._limits = axes.set_ylim(top=highest, auto=None)

    def _pixel(self, y: float) -> float:
        return float(self._owner.get_yaxis_transform().transform((0, y))[1])
