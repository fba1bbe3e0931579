"""How a count grows with a run's sizes, where that is not in proportion to one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from genstore.errors import ConfigError


@dataclass(frozen=True)
class Law:
    """A value for `Pipeline.scales_with`. The count's multiple is the product of the curves.

    A stage's name may stand for the size that it grows with.

    Attributes:
        curves: By size: pairs of a multiple of that size and the count's multiple. They are joined
            by straight lines from (0, 0), and the last line goes on, so `[(1, 1)]` is proportion.
            In place of pairs, a text says why no law is known, and then that size cannot be scaled.
        ceilings: By size: the most that the count's multiple can be while that size is unchanged.
            It grows in proportion to the size.
    """

    curves: Mapping[str, Sequence[Sequence[float]] | str]
    ceilings: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        curves = {
            size: curve
            if isinstance(curve, str)
            else sorted((float(x), float(y)) for x, y in curve)
            for size, curve in self.curves.items()
        }
        vars(self).update(curves=curves, ceilings={k: float(v) for k, v in self.ceilings.items()})
        for size, curve in curves.items():
            if not isinstance(curve, str) and ((1, 1) not in curve or min(map(min, curve)) < 0):
                raise ConfigError(f"the curve for {size} must have (1, 1), and nothing negative")

    def multiple(self, by: Mapping[str, Fraction]) -> Fraction:
        """The count's, if sizes are scaled by these multiples."""
        product = 1.0
        for size, curve in self.curves.items():
            if (scale := float(by.get(size, 1))) == 1:
                continue
            if isinstance(curve, str):
                raise ConfigError(f"{size} cannot be scaled in this run: {curve}")
            xs, ys = np.transpose(curve if curve[0][0] == 0 else [(0, 0), *curve])
            slope = (ys[-1] - ys[-2]) / (xs[-1] - xs[-2])
            product *= np.interp(scale, xs, ys) + max(0, scale - xs[-1]) * slope
        limits = (most * float(by.get(size, 1)) for size, most in self.ceilings.items())
        return Fraction(float(min([product, *limits])))
