"""What a fit assumes of a drive before it has seen a measurement."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from genstore.errors import ConfigError
from genstore.io.measurements import Measurement
from genstore.quantities import show
from genstore.ssd.config import SsdConfig
from genstore.ssd.link import NCQ, STANDARDS
from genstore.ssd.presets import REAL_DRIVE, REAL_POWERS, SATA_LINK_WATTS


class Prior(NamedTuple):
    """A log-normal belief about one key, between bounds. `spread` is the deviation of its log."""

    value: float
    spread: float
    least: float
    most: float


# For each key that a fit may move: its spread and its bounds.
_FREE = {
    "dies_per_channel": (0.5, 1, 64),
    "cores": (0.35, 1, 32),
    "read_latency_s": (0.7, 2e-7, 5e-3),
    "read_step_s": (1.5, 1e-8, 1e-3),
    "channel_bytes_per_s": (0.5, 2e7, 2e10),
    "ecc_bytes_per_s": (0.7, 2e7, 1e11),
    "read_firmware_s": (1.0, 1e-8, 1e-2),
    "read_overhead_s": (1.0, 1e-8, 1e-2),
    "command_interval_s": (1.5, 1e-9, 1e-2),
    "link_bytes_per_s": (0.2, 1e7, math.inf),
    "write_firmware_s": (1.0, 1e-8, 1e-2),
    "write_firmware_bytes_per_s": (1.5, 4e8, 1e13),
    "write_overhead_s": (1.0, 1e-8, 1e-2),
    "program_latency_s": (0.7, 1e-6, 1e-1),
    "map_log_bytes": (1.5, 1, 2**20),
}
WHOLE = ("dies_per_channel", "cores")  # small counts, which cannot just be rounded

_TYPICAL_DIES = 32
_BUFFERED_BATCHES = 8
# A SATA drive has an older controller, and is reached through the kernel's SCSI layer.
_SLOWER_ON_SATA = ("read_firmware_s", "write_firmware_s", "command_interval_s", "write_overhead_s")
_SATA_FACTOR = 8


def inferred_start(measurements: Sequence[Measurement]) -> SsdConfig:
    """SATA, if nothing was faster than that allows; or else the first PCIe that is fast enough."""
    fastest = max(each.iops * each.workload.request_bytes for each in measurements)
    is_slow = all(each.iops < min(40e3 * each.workload.queue_depth, 110e3) for each in measurements)
    is_saturated = any(each.workload.queue_depth >= 16 for each in measurements)
    sata, nvme = SsdConfig.preset("ssd-c"), SsdConfig.preset("ssd-m")
    nvme = nvme.replace(channels=sata.channels, blocks_per_plane=sata.blocks_per_plane)
    if is_slow and is_saturated and fastest < line_rate(sata):
        return sata
    links = [nvme, *(nvme.replace(link=link) for link in ("pcie4", "pcie5", "pcie6"))]
    return next((ssd for ssd in links if fastest < line_rate(ssd)), links[-1])


def line_rate(ssd: SsdConfig) -> float:
    """What its link could carry if packets had no overhead."""
    return max(STANDARDS[ssd.link].lane_bytes_per_s * ssd.link_lanes, ssd.link_bytes_per_s)


def realistic(start: SsdConfig, given: Mapping[str, Any]) -> SsdConfig:
    """With the mechanisms of a real drive, at typical values, if `start` is a paper's."""
    changes: dict[str, Any] = {}
    if not (start.write_buffer_bytes or start.has_firmware):
        changes = REAL_DRIVE | REAL_POWERS
        if STANDARDS[start.link].protocol is NCQ:
            changes |= {key: changes[key] * _SATA_FACTOR for key in _SLOWER_ON_SATA}
            changes["link_active_watts"] = SATA_LINK_WATTS
        channels = start.replace(**{k: v for k, v in given.items() if k == "channels"}).channels
        changes["dies_per_channel"] = max(round(_TYPICAL_DIES / channels), 1)
        changes["map_unit_bytes"] = math.gcd(int(changes["map_unit_bytes"]), start.page_bytes)
        plain = SsdConfig()
        changes = {k: v for k, v in changes.items() if vars(start)[k] == vars(plain)[k]}
        if str(given.get("bits_per_cell")) == "1":
            changes["read_step_s"] = 0
    ssd = start.replace(**changes | dict(given))
    if not (ssd.write_buffer_bytes and ssd.map_unit_bytes):
        raise ConfigError(
            "a fitted drive needs ssd.write_buffer_bytes and ssd.map_unit_bytes above 0"
        )
    return ssd


def sized(ssd: SsdConfig, capacity_bytes: int, given: Collection[str]) -> SsdConfig:
    """With blocks, a buffer and DRAM to suit its dies and this capacity."""
    block_bytes = ssd.batch_bytes * ssd.pages_per_block * (1 - ssd.spare_fraction)
    changes = {
        "blocks_per_plane": math.ceil(capacity_bytes / block_bytes - 1e-3),
        "write_buffer_bytes": max(ssd.write_buffer_bytes, _BUFFERED_BATCHES * ssd.batch_bytes),
    }
    ssd = ssd.replace(**{key: value for key, value in changes.items() if key not in given})
    needed = ssd.page_map_bytes + ssd.write_buffer_bytes
    if needed > ssd.dram_bytes and "dram_bytes" not in given:
        return ssd.replace(dram_bytes=2 ** math.ceil(math.log2(needed)))
    return ssd


def priors(ssd: SsdConfig, given: Collection[str]) -> dict[str, Prior]:
    """Of the keys that may move: those that are switched on, and that the user has not given."""
    found = {}
    for key, (spread, least, most) in _FREE.items():
        if (value := vars(ssd)[key]) and key not in given:
            most = line_rate(ssd) if key == "link_bytes_per_s" else most
            found[key] = Prior(value, spread, min(least, value), max(most, value))
    return found


def check_link(ssd: SsdConfig, measurements: Sequence[Measurement], given: Collection[str]) -> None:
    most = ssd.link_bytes_per_s if "link_bytes_per_s" in given else line_rate(ssd)
    for each in measurements:
        if (rate := each.iops * each.workload.request_bytes) > 1.01 * most:
            raise each.error(
                f"it moved {show(rate, 'B')}/s, but the link of {ssd.name} carries at most "
                f"{show(most, 'B')}/s; start from another drive, or set ssd.link"
            )
