"""What every figure shares: its colours, its text and its file formats."""

import io
import math
import re
from functools import lru_cache, partial
from typing import Any

import numpy as np

from genstore.deferred import Axes, Figure

# Paul Tol's "bright" and "muted" schemes, which readers with colour blindness can tell apart.
PALETTE = (
    *("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377"),
    *("#332288", "#44aa99", "#999933", "#882255", "#ddcc77", "#cc6677"),
)
GREY, PALE, INK = "#bbbbbb", "#f0f0f0", "#333333"
LABEL_POINTS, SMALL_POINTS = 8, 7
# A number keeps its unit, and a link its generation.
_BREAK = re.compile(r"(?!(?<=PCIe|SATA) \d)(?:(?<!\d) | (?![kMGT]?i?B|[µm]?[sJW]\b))")
IMAGE_FORMATS = (".png", ".svg", ".pdf")


def plain(text: object) -> str:
    """Text that is shown as it is: `$` starts no formula, and no character breaks a file."""
    printable = (c if c.isprintable() or c == "\n" else "\ufffd" for c in str(text))
    return "".join(printable).replace("$", r"\$")


def small(axes: "Axes") -> float:
    """The size of type for legends and values, which follows that of the axes' label."""
    return float(axes.xaxis.label.get_fontsize()) * SMALL_POINTS / LABEL_POINTS


def inches_of(text: str, points: float) -> float:
    """The width of a text's longest line, in type of this size."""
    return max(sum(map(_ems, line)) for line in text.split("\n")) * points / 72


@lru_cache(maxsize=1024)
def _ems(character: str) -> float:
    """In matplotlib's own font, which is wider than those that journals ask for."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(family=["DejaVu Sans"], size=1)
    between, bare = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character if character.isascii() else 'n'}|", "||")
    )
    return float(between - bare)


def wrapped(text: str, inches: float, points: float) -> str:
    """With line breaks between words, so that it is at most this wide where its words allow."""
    if "$" in text.replace(r"\$", ""):  # a formula that the user gave matplotlib must stay whole
        return text
    lines: list[str] = []
    for paragraph in text.split("\n"):
        first, *words = _BREAK.split(paragraph)
        lines.append(first)
        for word in words:
            if inches_of(longer := f"{lines[-1]} {word}", points) <= inches:
                lines[-1] = longer
            else:
                lines.append(word)
    return "\n".join(lines)


def ink_on(colour: Any) -> str:
    """Black or white, whichever can be read on this colour."""
    from matplotlib.colors import to_rgb

    red, green, blue = to_rgb(colour)
    return "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.55 else "white"


def number(value: float) -> str:
    """For a label: three significant digits, or all of a whole part of up to seven."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e7 else f"{value:.3g}"


def log_ticks(low: float, high: float, most: int = 7) -> Any:
    """A locator of up to about `most` round numbers on a logarithmic scale."""
    from matplotlib import ticker

    if high < 4 * low:
        return ticker.MaxNLocator(min(most, 5), steps=[1, 2, 5, 10])
    decades = math.log10(high / low)
    steps = next((each for each in [(1, 2, 5), (1, 3)] if decades * len(each) <= most), (1,))
    in_view = np.outer(10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high)), steps)
    if decades < 1 and ((low <= in_view) & (in_view <= high)).sum() < 3:
        return ticker.LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if most > 4 else (1, 2, 3, 5))
    return ticker.LogLocator(subs=steps, numticks=most + 2)


def embed_fonts(figure: "Figure") -> None:
    """Have this figure's `savefig` embed TrueType fonts, since publishers refuse Type 3.

    matplotlib reads that choice from its global settings when it saves, and those are the user's.
    """
    vars(figure).setdefault("savefig", partial(_save, figure))


def _save(figure: "Figure", fname: Any, **options: Any) -> None:
    import matplotlib
    from matplotlib.backends.backend_pdf import PdfPages

    # A file of several pages writes its fonts when it is closed, so all must agree with that.
    fonts: Any = {} if isinstance(fname, PdfPages) else {"pdf.fonttype": 42, "ps.fonttype": 42}
    with matplotlib.rc_context(fonts):
        type(figure).savefig(figure, fname, **options)


def image(figure: "Figure", suffix: str) -> bytes:
    """The bytes of a file in one of `IMAGE_FORMATS`."""
    file = io.BytesIO()
    figure.savefig(file, format=suffix[1:])
    return file.getvalue()
