"""The form in which a paper's module gives its rows, fitted parameters and figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from genstore.deferred import Figure

Kind = Literal["derived", "fit", "predicted", "open"]


@dataclass(frozen=True)
class Claim:
    """A published figure, and how to simulate it.

    Attributes:
        kind: A "derived" row follows from stated parameters. A "fit" row sets one parameter that
            the paper does not give, and a "predicted" row follows once those are set. An "open"
            row lacks parameters, or does not follow from those stated; it has no tolerance.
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


@dataclass(frozen=True)
class Fit:
    """A parameter that was chosen so as to meet the row whose id is `row`."""

    row: str
    parameter: str
    value: float
    unit: str


@dataclass(frozen=True)
class Paper:
    """`figures` are drawn by functions, each under the stem of its file's name."""

    name: str
    rows: Sequence[Claim]
    fits: Sequence[Fit] = ()
    figures: Mapping[str, Callable[[], "Figure"]] = field(default_factory=dict)
