"""Fits a drive's powers to measured watts. Once the timings are known, they enter linearly."""

from collections.abc import Collection, Sequence

import numpy as np

from genstore.ssd.config import SsdConfig
from genstore.studies.drives.rows import Simulated

# For each key: the components that draw it above their idle power while they are busy.
_ACTIVE = {
    "die_active_watts": ["flash_dies"],
    "channel_active_watts": ["flash_channels"],
    "link_active_watts": ["link", "link_from_host"],
}
_IDLE = ("dram_idle_watts", "link_idle_watts", "channel_idle_watts", "die_idle_watts")
_NOISE = 0.01  # of a measured power


def fitted_powers(
    ssd: SsdConfig, simulated: Sequence[Simulated], watts: Sequence[float], given: Collection[str]
) -> dict[str, float]:
    """The base power first, and then each active power that makes the fit clearly better."""
    from scipy.optimize import lsq_linear  # late, since it takes long to load

    measured, values = np.array(watts), vars(ssd)
    gaps = measured - [each.watts for each in simulated]
    idle = {key: values[key] for key in _IDLE if key not in given}
    counts = {"channel_idle_watts": ssd.channels, "die_idle_watts": ssd.dies}
    idle_watts = sum(each * counts.get(key, 1) for key, each in idle.items())
    # For each key: the watts that one more of it adds to each run, and how far it can fall.
    columns = {"controller_watts": (np.ones(len(gaps)), ssd.controller_watts + idle_watts)}
    for key, parts in _ACTIVE.items():
        busy = np.array([sum(each.busy.get(part, 0) for part in parts) for each in simulated])
        columns[key] = busy, values[key] - values[key.replace("active", "idle")]

    def solved(keys: Sequence[str]) -> tuple[float, dict[str, float]]:
        weights, room = 1 / (_NOISE * measured), np.array([columns[key][1] for key in keys])
        matrix = np.column_stack([columns[key][0] * weights for key in keys])
        # A weak prior: each key is expected within about its own size.
        matrix = np.vstack([matrix, np.diag(1 / np.maximum(room, 1e-3))])
        found = lsq_linear(matrix, np.append(gaps * weights, 0 * room), (-room, np.inf), "bvls")
        return 2 * found.cost, dict(zip(keys, found.x.tolist(), strict=True))

    others = [key for key in columns if key not in given]
    cost, steps = float(((gaps / (_NOISE * measured)) ** 2).sum()), dict[str, float]()
    while others and len(steps) < len(gaps):
        tried = others[:1] if others[0] == "controller_watts" else others
        better, more = min((solved([*steps, key]) for key in tried), key=lambda each: each[0])
        if steps and better > cost - 1:
            break
        cost, steps, others = better, more, [key for key in others if key not in more]
    fitted = {key: values[key] + step for key, step in steps.items()}
    if (lacking := -fitted.get("controller_watts", 0.0)) > 0:  # the idle parts draw too much alone
        fitted["controller_watts"] = 0.0
        for key, each in idle.items():
            active, less = key.replace("idle", "active"), each * min(lacking / idle_watts, 1)
            fitted |= {key: each - less, active: fitted.get(active, values[active]) - less}
    return {key: float(f"{max(value, 0):.4g}") for key, value in fitted.items()}
