"""Finds the most probable timings, given the measurements and the priors.

SciPy's least squares searches the queueing network, which is a million times as fast as the
simulator. The simulator then runs the best drive, the network is corrected by the ratio between
the two for each workload, and the search goes on from there (output space mapping).
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.io.measurements import ClosedLoop, Measurement
from genstore.ssd.config import SsdConfig
from genstore.studies.drives.priors import WHOLE, Prior
from genstore.studies.drives.queueing import Network, Reals
from genstore.studies.drives.rows import Simulated

# The deviation that is expected of the log of each figure. Only reads' tails are used, since those
# of writes come from stalls that the model lacks. A lone read's shows the types of page.
_IOPS_NOISE, _TAIL_NOISE, _LONE_TAIL_NOISE = 0.015, 0.35, 0.04
_STARTS = 24
_STEP = 1e-4
_WORTH_A_KEY = 1.0  # how much lower fitting a key must make the sum of squares
_CANDIDATES = [
    ClosedLoop(*each)
    for each in product(
        ["read", "write"], ["random", "sequential"], [2**12, 2**14, 2**17], [1, 4, 16, 64, 256]
    )
    if each[:2] != ("read", "sequential") or each[2:] == (2**17, 64)  # there is no read-ahead
]


class Advice(NamedTuple):
    """The run whose IOPS the model is least sure of, and the factor by which it may be off."""

    workload: ClosedLoop
    factor: float


class TimingSearch:
    """A point has a coordinate for each key: the log of its value over its prior's, in spreads.

    Attributes:
        free: Which keys the measurements determine. The others stay at 0.
    """

    def __init__(
        self, ssd: SsdConfig, priors: Mapping[str, Prior], measurements: Sequence[Measurement]
    ) -> None:
        self._ssd, self._keys = ssd, list(priors)
        self._values, self._spreads, *ends = np.array(list(priors.values())).reshape(-1, 4).T
        self._least, self._most = (np.log(end / self._values) / self._spreads for end in ends)
        workloads = [each.workload for each in measurements]
        self._network = Network(ssd, workloads)
        self._measured = np.log([[m.iops, m.p99_latency_us / 1e6] for m in measurements]).T
        self._correction = np.zeros_like(self._measured)
        self._tails = ~np.isnan(self._measured[1]) & [each.op == "read" for each in workloads]
        lone = np.array([each.queue_depth == 1 for each in workloads])
        self._tail_noise = np.where(lone, _LONE_TAIL_NOISE, _TAIL_NOISE)[self._tails]
        self.point, self.free = np.zeros(len(priors)), np.ones(len(priors), bool)
        self._moving = self.free.copy()  # the free keys that are not yet whole numbers

    @property
    def changes(self) -> dict[str, float]:
        """The fitted keys, to four digits."""
        values = self._values * np.exp(self.point * self._spreads)
        return {
            key: max(round(value), 1) if key in (*WHOLE, "map_log_bytes") else float(f"{value:.4g}")
            for key, value, is_free in zip(self._keys, values.tolist(), self.free, strict=True)
            if is_free
        }

    def explore(self) -> None:
        """Search from many starts, since a ceiling can have several causes."""
        draws = np.random.default_rng(0).normal(0, 1.5, (_STARTS, len(self.point)))
        starts = [self.point * 0, *draws]
        self.point = min((self._descend(start, self.free) for start in starts), key=self._cost)

    def settle(self) -> None:
        """Make counts whole, and put back each key that the measurements have no need of."""
        for i in (self._keys.index(key) for key in WHOLE if key in self._keys):
            count = self._values[i] * np.exp(self.point[i] * self._spreads[i])
            self._moving[i] = False
            counts = {max(np.floor(count + 1e-6), 1), np.ceil(count - 1e-6)}
            places = [np.log(each / self._values[i]) / self._spreads[i] for each in sorted(counts)]
            self.point = min((self._with(i, place) for place in places), key=self._cost)
            self.free[i] = abs(self.point[i]) > 1e-9
        for i in np.argsort(np.abs(self.point)):
            if self._moving[i]:
                self._moving[i] = False
                pinned = self._with(i, 0.0)
                if self._cost(pinned) < self._cost(self.point) + _WORTH_A_KEY:
                    self.point, self.free[i] = pinned, False
                else:
                    self._moving[i] = True

    def refine(self) -> None:
        self.point = self._descend(self.point, self._moving)

    def reopen(self) -> None:
        self.free[:] = self._moving[:] = True

    def correct(self, simulated: Sequence[Simulated]) -> float:
        """Make the network agree with the simulator at this point. Returns the true cost here."""
        figures = np.log([[each.iops, each.p99_latency_us / 1e6] for each in simulated]).T
        self._correction = figures - self._predicted(self._network, self.point[None])[:, 0]
        return self._cost(self.point)

    def advice(self, measured: Collection[ClosedLoop]) -> Advice:
        """From draws of all keys, fitted or not, that fit the measurements about as well."""
        candidates = [each for each in _CANDIDATES if each not in measured] or _CANDIDATES
        rng, every = np.random.default_rng(0), np.ones_like(self.free)
        centres = rng.normal(size=(_STARTS, len(self.point)))
        points = np.array([self._descend(self.point + c, every, c) for c in centres])
        deviations = self._predicted(Network(self._ssd, candidates), points)[0].std(axis=0)
        return Advice(candidates[int(deviations.argmax())], float(np.exp(deviations.max())))

    def _with(self, i: int, place: float) -> Reals:
        point = self.point.copy()
        point[i] = place
        return self._descend(point, self._moving)

    def _descend(
        self, start: Reals, moving: NDArray[np.bool_], centre: Reals | float = 0.0
    ) -> Reals:
        from scipy.optimize import least_squares  # late, since it takes long to load

        def whole(parts: Reals) -> Reals:
            points = np.tile(start, (len(parts), 1))
            points[:, moving] = parts
            return points

        def jacobian(part: Reals) -> Reals:
            rows = self._residuals(
                whole(np.vstack([part, part + _STEP * np.eye(len(part))])), centre
            )
            return np.asarray((rows[1:] - rows[0]).T / _STEP)

        if not moving.any():
            return start
        bounds = self._least[moving] - 1e-9, self._most[moving] + 1e-9
        found = least_squares(
            lambda part: self._residuals(whole(part[None]), centre)[0],
            np.clip(start[moving], *bounds),
            jacobian,
            bounds,
            ftol=1e-4,
            max_nfev=60,
        )
        return np.asarray(whole(found.x[None])[0])

    def _cost(self, point: Reals) -> float:
        return float((self._residuals(point[None]) ** 2).sum())

    def _residuals(self, points: Reals, centre: Reals | float = 0.0) -> Reals:
        misses = (
            self._predicted(self._network, points) + (self._correction - self._measured)[:, None]
        )
        iops, tails = misses[0] / _IOPS_NOISE, misses[1][:, self._tails] / self._tail_noise
        misfit = np.hstack([iops, tails])
        # The pseudo-Huber loss, so that one run that the model cannot follow does not spoil all.
        return np.hstack([misfit * np.sqrt(2 / (1 + np.hypot(1, misfit / 2))), points - centre])

    def _predicted(self, network: Network, points: Reals) -> Reals:
        """The logs of the IOPS and of the tail, for each point and workload."""
        values = self._values * np.exp(points * self._spreads)
        figures = network({key: values[:, [i]] for i, key in enumerate(self._keys)})
        return np.log(figures).reshape(2, len(points), -1)
