"""What a model's parameters rest on. Each is stated once, beside its value."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from genstore.errors import ConfigError, choose

KINDS = ("published", "measured", "fitted", "assumed")


@dataclass(frozen=True)
class Basis:
    """Where a value comes from, and how far off it may be. `Run.assumptions` lists these.

    Attributes:
        kind: "published", "measured", "fitted" or "assumed".
        source: The paper, the measurement, the figure that it was fitted to, or the reason.
        low, high: The plausible range, as multiples of the value.
        cores: For a rate on one host core: the most cores that the operation can use.
        slowdowns: For such a rate: pairs of the bytes that a stage searches, which are those of
            its tables and barriers, and how many times as long an operation then takes. They are
            joined on logarithmic axes, and the first and the last hold beyond.
    """

    kind: str
    source: str
    low: float = 1.0
    high: float = 1.0
    cores: int | None = None
    slowdowns: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        points = tuple(sorted((float(nbytes), float(times)) for nbytes, times in self.slowdowns))
        vars(self).update(kind=choose("basis", self.kind, KINDS), slowdowns=points)
        is_numeric = isinstance(self.low, Real) and isinstance(self.high, Real)
        if not (is_numeric and 0 < self.low <= 1 <= self.high < math.inf):
            given = f"{self.low!r} and {self.high!r}"
            raise ConfigError(f"low and high are multiples on either side of 1, not {given}")
        if min(map(min, points), default=1) <= 0 or (self.cores is not None and self.cores < 1):
            raise ConfigError("cores, and both numbers of each slowdown, must be above 0")

    def of(self, value: float) -> "Stated":
        """The value with this basis, for a table of rates, a `Unit` or a setting."""
        if not isinstance(value, Real):
            raise ConfigError(f"a value with a basis is a number in base units, not {value!r}")
        stated = Stated(value)
        stated.basis = self
        return stated

    def each(self, values: Mapping[str, float]) -> dict[str, float]:
        """Likewise, all of a table."""
        return {key: self.of(value) for key, value in values.items()}

    def but(self, **changes: Any) -> "Basis":
        """A copy with some attributes changed."""
        return replace(self, **changes)


class Stated(float):
    """A number that knows its basis. Arithmetic gives a plain one."""

    basis: Basis


def published(source: str) -> Basis:
    return Basis("published", source)


def measured(source: str, low: float = 0.5, high: float = 2.0) -> Basis:
    return Basis("measured", source, low, high)


def fitted(source: str, low: float = 0.8, high: float = 1.25) -> Basis:
    return Basis("fitted", source, low, high)


def assumed(source: str, low: float = 0.5, high: float = 2.0) -> Basis:
    return Basis("assumed", source, low, high)


def bases_of(values: Iterable[tuple[str, object]]) -> dict[str, Basis]:
    """Of those that have one."""
    return {key: value.basis for key, value in values if isinstance(value, Stated)}
