"""Keeps the names of rows from overlapping in a user's axes, which cannot grow to hold them.

The rows' distance is not known until the figure is drawn, as `headroom` explains. Like that module,
this one imports matplotlib, and is itself imported only when it is needed.
"""

import sys
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text

_LINE_SPACING = 1.25  # in units of the font's size


class RowFit(Artist):
    """An invisible artist that shrinks each text to the height of a row, which is 1 on the y axis.

    A text returns to its own size when there is room again.
    """

    def __init__(self, axes: Axes, texts: Sequence[Text]) -> None:
        super().__init__()
        self.set_zorder(-sys.float_info.max)  # after `Headroom`, which moves the rows
        self.set_in_layout(False)
        self._owner, self._texts = axes, texts
        self._sizes: dict[Text, tuple[float, float]] = {}  # its own, and the one that it was given

    def draw(self, renderer: Any) -> None:
        if not (self._owner.figure and self._texts):
            return
        (_, low), (_, high) = self._owner.get_yaxis_transform().transform([(0, 0), (0, 1)])
        lines = max(text.get_text().count("\n") + 1 for text in self._texts)
        most = abs(high - low) / renderer.points_to_pixels(lines * _LINE_SPACING)
        for text in self._texts:
            own, given = self._sizes.get(text, (0, 0))
            own = own if text.get_fontsize() == given else float(text.get_fontsize())
            text.set_fontsize(min(own, most))
            self._sizes[text] = own, float(text.get_fontsize())
