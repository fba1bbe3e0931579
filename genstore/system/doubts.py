"""Finds the uncertain parameters that could each turn a speed-up into a slow-down, or back.

Replaying the run at both ends of every parameter's range would be slow. Instead, the run's counters
say how long each rate kept its component busy, which bounds the run's time at another rate: the run
takes at least that component's new busy time, and grows by hardly more than that busy time does.
Within those bounds the time is estimated from the busiest component, and only the likeliest
borderline case is replayed.
"""

import re
from contextlib import suppress
from typing import NamedTuple

from genstore.errors import ConfigError
from genstore.system.assumptions import Assumption, assumptions, changed
from genstore.system.record import Record
from genstore.system.simulation import Cost

_CLEARLY = 0.9  # a case is close if its likely speed-up is no further from 1 than this
_UNMERGED_BYTES = 10**9  # below this, a rough replay is exact
_CONVOY = 1.5  # the most by which the other arbitration slows a scan

# The components whose whole busy time follows a key, or at most that. Rates have `Cost.demands`.
_PARTS = {
    r"ssd\.(read_(latency|step)|program_(latency|step))": "flash_dies",
    r"ssd\.(channel_bytes|arbitration)": "flash_channels",
    r"ssd\.ecc": "ecc",
    r"ssd\.dram_bytes_per": "drive_dram",
    r"ssd\.link_bytes": "link",
    r"ssd\.core_speed": "drive_cores",
    r"host\.dram_bytes_per": "host_dram",
    r"host\.io_stack": "host_io_stack",
    r"host\.port": "host_port",
    r"gpu\.speed": r"gpu\d",
    r"gpu\.launch": "gpu_launcher",
    r"gpu\.nvlink": "nvlink",
    r"gpu\.pcie": "pcie",
    r"data\.": "link|flash",
}


class Doubt(NamedTuple):
    """With `key` at `value`, the speed-up is on the other side of 1."""

    key: str
    value: object


class _Seconds(NamedTuple):
    least: float
    likely: float
    most: float


def doubts(record: Record, cost: Cost, base: Cost) -> list[Doubt]:
    """The weightiest first."""
    if not (cost.seconds and base.seconds):
        return []
    pays, cases = base.seconds >= cost.seconds, []
    for each in assumptions(record, [cost, base]):
        for value in each.others:
            faster, slower = (_bounds(c, each, value) for c in (cost, base)[:: 1 if pays else -1])
            if faster.most > slower.least:
                cases.append((slower.likely / faster.likely, each.key, value))
    cases.sort(key=lambda case: case[:2])
    found = {key: Doubt(key, value) for margin, key, value in cases if margin < _CLEARLY}
    close = (Doubt(*case[1:]) for case in cases if case[0] < 1 / _CLEARLY and case[1] not in found)
    if closest := next(close, None):
        with suppress(ConfigError):
            speed_up = _rough_speed_up(changed(record, {closest.key: closest.value}))
            if cost.flash_bytes > _UNMERGED_BYTES:
                speed_up *= base.seconds / cost.seconds / _rough_speed_up(record)
            found |= {closest.key: closest} if (speed_up >= 1) != pays else {}
    return list(found.values())


def _rough_speed_up(record: Record) -> float:
    return record.baseline.play(rough=True).seconds / record.play(rough=True).seconds


def _bounds(cost: Cost, assumption: Assumption, value: object) -> _Seconds:
    key, seconds = assumption.key, cost.seconds
    part = next((part for keys, part in _PARTS.items() if re.match(keys, key)), None)
    whole = max((c.busy_s for c in cost.components if part and re.match(part, c.name)), default=0)
    held_s, busy_s = cost.demands.get(key, (whole, whole))
    if not isinstance(value, int | float):
        slower = (_CONVOY - 1) * held_s
        return _Seconds(seconds, max(seconds, held_s + slower), seconds + slower)
    is_cost = key.endswith(("_s", "_bytes")) and not re.search(r"_per_s$|rates\.", key)
    factor = (value / assumption.value) ** (1 if is_cost else -1)
    change = _in_memory(cost, key, factor, busy_s)
    change = held_s * (factor - 1) if change is None else change
    busiest = cost.bottleneck.busy_s
    if change >= 0:
        # Only a part of what holds a die or a memory follows any one of its keys.
        is_exact = part != "flash_dies" and not re.search("dram_|memory_|^data", key)
        least = max(seconds, busy_s + change if is_exact else 0.0)
        least = max(least, held_s + change) if key in cost.demands else least
        return _Seconds(least, seconds + max(0, busy_s + change - busiest), seconds + change)
    others = max((c.busy_s for c in cost.components if c.busy_s != busy_s), default=0)
    likely = seconds - busiest + max(others, busy_s + change)
    return _Seconds(max(others, seconds + change), likely, seconds)


def _in_memory(cost: Cost, key: str, factor: float, busy_s: float) -> float | None:
    """The change for a key of a memory with lookups, which take the longer of two times."""
    memory = re.match(r"(.+_)(access_bytes|accesses_per_s|bytes_per_s)$", key)
    if not memory or f"{memory[1]}access_bytes" not in cost.demands:
        return None
    bursts_s, rows_s = (cost.demands[memory[1] + k][0] for k in ("access_bytes", "accesses_per_s"))
    before = max(bursts_s, rows_s)
    if memory[2] == "accesses_per_s":
        return max(bursts_s, rows_s * factor) - before
    streams_s = max(0.0, busy_s - before) * (memory[2] == "bytes_per_s")
    return max(bursts_s * factor, rows_s) - before + streams_s * (factor - 1)
