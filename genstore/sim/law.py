"""`Law`: how a count of work grows when a run is scaled up, if not in proportion to one size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from genstore.errors import ConfigError
from genstore.quantities import positive


@dataclass(frozen=True)
class Law:
    """How a count of work grows when `Run.replay` scales a run, if not in proportion.

    It is a value for `Pipeline.scales_with`. If each size s is multiplied by x_s, the count is
    multiplied by min(product of f_s(x_s), least c_s x_s), with the curves f_s and the ceilings c_s.
    A stage's name may stand for the size that it grows with.

    Attributes:
        curves: For each size, the points (x, f(x)), which must include (1, 1). Straight lines join
            them from (0, 0), and the last line continues, so `[(1, 1)]` is proportional. A string
            in their place says why no law is known, and that size then cannot be scaled.
        ceilings: For some sizes, the largest factor c that the count can grow by while that size is
            unchanged.

    Examples:
        >>> import genstore as gs
        >>> distinct_kmers = gs.Law({"reads": [(1, 1), (10, 4)]})
        >>> float(distinct_kmers.multiple({"reads": 5.5}))
        2.5
    """

    curves: Mapping[str, Sequence[Sequence[float]] | str]
    ceilings: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            curves = {size: _checked(size, curve) for size, curve in self.curves.items()}
            ceilings = {size: positive("a ceiling", most) for size, most in self.ceilings.items()}
        except (AttributeError, TypeError):
            usage = 'Law({"reads": [(1, 1), (10, 4)]})'
            raise ConfigError(f"a law has pairs for each size, as in {usage}") from None
        vars(self).update(curves=curves, ceilings=ceilings)

    def multiple(self, by: Mapping[str, Fraction]) -> Fraction:
        """The factor by which the count grows when each input size grows by its factor in `by`."""
        product = 1.0
        for size, curve in self.curves.items():
            if (scale := float(by.get(size, 1))) == 1:
                continue
            if isinstance(curve, str):
                raise ConfigError(f"{size} cannot be scaled in this run: {curve}")
            xs, ys = np.transpose([(0, 0), *curve])
            slope = (ys[-1] - ys[-2]) / (xs[-1] - xs[-2])
            product *= max(0, np.interp(scale, xs, ys) + max(0, scale - xs[-1]) * slope)
        limits = (most * float(by.get(size, 1)) for size, most in self.ceilings.items())
        return Fraction(float(min([product, *limits])))


def _checked(size: str, curve: Sequence[Sequence[float]] | str) -> list[tuple[float, ...]] | str:
    if isinstance(curve, str):
        return curve
    points = sorted(tuple(positive("a curve's multiple", n) for n in pair) for pair in curve)
    is_function = len({pair[0] for pair in points if len(pair) == 2}) == len(points)
    if (1, 1) not in points or not is_function:
        raise ConfigError(f"the curve for {size} must have (1, 1), and one pair for each multiple")
    return points
