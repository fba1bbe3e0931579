"""The form in which a paper's module gives its rows, fitted parameters and figures."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from genstore.deferred import Figure

Kind = Literal["derived", "fit", "predicted", "open"]
# Settings that every drive of the rows gets, to see what the rows owe to one of the fits.
OVERRIDES: ContextVar[tuple[tuple[str, Any], ...]] = ContextVar("OVERRIDES", default=())


@dataclass(frozen=True)
class Claim:
    """A published figure, and how to simulate it.

    Attributes:
        kind: A "derived" row follows from stated parameters. A "fit" row sets one parameter that
            the paper does not give, and a "predicted" row follows once those are set. An "open"
            row lacks parameters, or does not follow from those stated; it has no tolerance.
        is_arithmetic: It adds up or divides stated figures, and so tests no timing.
        simulate: No published result is an input of it, except to its own "fit" row.
        note: The assumptions made, and what would explain the error.
    """

    id: str
    section: str
    what: str
    published: float
    unit: str
    kind: Kind
    tolerance_pct: float | None
    simulate: Callable[[], float]
    note: str = ""
    is_arithmetic: bool = False


@dataclass(frozen=True)
class Fit:
    """A parameter that was chosen so as to meet the row whose id is `row`."""

    row: str
    parameter: str
    value: float | str
    unit: str = ""

    def __str__(self) -> str:
        value = self.value if isinstance(self.value, str) else _in_words(self.value)
        return f"{self.parameter} = {value} {self.unit}".strip()


def _in_words(value: float) -> str:
    for size, name in ((1e9, "billion"), (1e6, "million")):
        if value >= size:
            return f"{value / size:.3g} {name}"
    return f"{float(f'{value:.3g}'):,.10g}"


@dataclass(frozen=True)
class Paper:
    """`figures` are drawn by functions, each under the stem of its file's name.

    The rows of one that `has_flash` heed `OVERRIDES`.
    """

    name: str
    rows: Sequence[Claim]
    fits: Sequence[Fit] = ()
    figures: Mapping[str, Callable[..., "Figure"]] = field(default_factory=dict)
    has_flash: bool = False
