"""What a drive is made of, and the published drives."""

import math
from dataclasses import dataclass
from typing import Any, Self

from genstore.config import Config, option
from genstore.errors import ConfigError, choose
from genstore.ssd.link import NCQ, STANDARDS

MAP_ENTRY_BYTES = 4  # GenStore 4.4, for a page or a block set

_SSD_H_LINK_BYTES_PER_S = 7e9  # GenStore 3.1
_LINK_SHAPE = ("link_lanes", "link_payload_bytes", "link_overhead_bytes")


@dataclass(frozen=True)
class SsdConfig(Config):
    """A drive. The defaults are GenStore's SSD-H; `docs/drive.md` explains each key.

    Sizes, times and rates take numbers in bytes and seconds, or text such as "1.2 GB/s".
    """

    section = "ssd"

    name: str = "ssd-h"

    # GenStore 3.1 (channels and their rate), 4.2.2 (dies, planes, page) and 4.4 (12 MiB blocks).
    channels: int = option(16, most=1024)
    dies_per_channel: int = option(4, most=64)
    planes_per_die: int = option(2, most=16)
    blocks_per_plane: int = 2731  # 4 TiB, for the 4 TB drive of GenStore 4.1
    pages_per_block: int = 768
    page_bytes: int = option(16384, least=512)
    channel_bytes_per_s: float = 1.2e9

    # GenStore gives no flash timings. The command times are MQSim's; the array's are assumed.
    read_latency_s: float = 52.5e-6
    program_latency_s: float = 700e-6
    erase_latency_s: float = 3.5e-3
    read_command_s: float = option(290e-9, zero=True)
    read_command_extra_plane_s: float = option(650e-9, zero=True)
    program_command_s: float = option(361e-9, zero=True)
    program_command_extra_plane_s: float = option(816e-9, zero=True)
    erase_command_s: float = option(220e-9, zero=True)
    cache_read: bool = False
    # GenStore counts on saturated channels, which needs commands to go first. MQSim does the
    # opposite, and its dies then fall into a convoy.
    arbitration: str = option("commands_first", choices=["commands_first", "data_out_first"])

    # MQSim's over-provisioning and its trigger for garbage collection.
    spare_fraction: float = option(0.07, zero=True, most=0.9)
    gc_free_fraction: float = option(0.05, zero=True, most=1)
    gc_min_free_blocks: int = option(10, least=2)
    read_disturb_limit: int = 100_000  # reads of a block between erases; assumed

    mode: str = option("accelerator", choices=["accelerator", "shared"])
    # The state in which a job finds the drive. By default it is clean and freshly written.
    dirty_map_fraction: float = option(0.0, zero=True, most=1)
    aged_fraction: float = option(0.0, zero=True, most=1)
    prior_block_reads: int = option(0, zero=True)

    dram_bytes: int = 4 * 2**30  # GenStore 4.1
    # GenStore says that flash, not DRAM, bounds its filters. These two are chosen to allow that:
    # one 64-bit DDR4-3200 bus for each eight channels, and accesses of a single word.
    dram_bytes_per_s: float = 51.2e9
    dram_access_bytes: int = 8
    buffer_batches: int = option(2, most=1024)  # double buffering, GenStore 4.2.2

    link: str = option("pcie4", choices=list(STANDARDS))  # GenStore 3.1
    # Left out, these four follow from `link`.
    link_lanes: int = option(None, most=32)
    link_payload_bytes: int = option(None)
    link_overhead_bytes: int = option(None, zero=True)
    link_bytes_per_s: float = option(None)  # usable: the payload of full packets
    queue_entries: int = option(512, most=65535)  # MQSim's Queue_Fetch_Size

    cores: int = 4  # MetaStore VI-A
    core_speed: float = 0.05  # assumed: an in-order 32-bit core against a host core with SIMD

    # MetaStore VI-D puts three cores at 26.85 times its 7.658 mW. The other powers are assumed.
    core_active_watts: float = option(0.0685, zero=True)
    core_idle_watts: float = option(0.0, zero=True)
    die_active_watts: float = option(0.08, zero=True)
    die_idle_watts: float = option(0.005, zero=True)
    channel_active_watts: float = option(0.15, zero=True)
    channel_idle_watts: float = option(0.02, zero=True)
    dram_active_watts: float = option(2.0, zero=True)
    dram_idle_watts: float = option(0.3, zero=True)
    link_active_watts: float = option(1.5, zero=True)
    link_idle_watts: float = option(0.3, zero=True)

    fidelity: str = option("auto", choices=["auto", "page", "burst"])

    def __post_init__(self) -> None:
        values = vars(self)  # a frozen dataclass can be completed only this way
        standard = STANDARDS[choose("ssd.link", self.link, STANDARDS)]
        usual = (standard.lanes, standard.payload_bytes, standard.overhead_bytes)
        for key, value in zip(_LINK_SHAPE, usual, strict=True):
            if values[key] is None:
                values[key] = value
        rate_given = values["link_bytes_per_s"] is not None
        if not rate_given:
            values["link_bytes_per_s"] = _SSD_H_LINK_BYTES_PER_S
        super().__post_init__()
        if standard.protocol is NCQ and self.link_lanes != 1:
            raise ConfigError("SATA has one lane: for more, set ssd.link to a PCIe, such as pcie4")
        if not rate_given and self._link != ("pcie4", *usual):
            share = self.link_payload_bytes / (self.link_payload_bytes + self.link_overhead_bytes)
            values["link_bytes_per_s"] = standard.lane_bytes_per_s * self.link_lanes * share

    def replace(self, **changes: Any) -> Self:
        """A copy with some keys changed. Another link brings its own rate, unless one is given."""
        link = choose("ssd.link", changes.get("link", self.link), STANDARDS)
        if STANDARDS[link].protocol is not STANDARDS[self.link].protocol:
            changes = dict.fromkeys(_LINK_SHAPE) | changes
        changed = super().replace(**changes)
        if changed._link != self._link and "link_bytes_per_s" not in changes:
            return changed.replace(link_bytes_per_s=None)
        return changed

    @property
    def _link(self) -> tuple[str, int, int, int]:
        return self.link, self.link_lanes, self.link_payload_bytes, self.link_overhead_bytes

    @classmethod
    def preset(cls, name: str) -> "SsdConfig":
        """One of "ssd-l", "ssd-m", "ssd-h", "ssd-c", "ssd-p", "insider" and "9100-pro"."""
        name = choose("drive preset", name, PRESETS)
        return cls().replace(name=name, **PRESETS[name])

    @property
    def stripe_bytes(self) -> int:
        """One multi-plane read on one die of every channel."""
        return self.channels * self.planes_per_die * self.page_bytes

    @property
    def batch_bytes(self) -> int:
        """One page of every plane."""
        return self.stripe_bytes * self.dies_per_channel

    @property
    def capacity_bytes(self) -> int:
        """All of the flash, spare space included."""
        return self.batch_bytes * self.pages_per_block * self.blocks_per_plane

    @property
    def logical_pages(self) -> int:
        return max(
            math.floor(self.capacity_bytes // self.page_bytes * (1 - self.spare_fraction)), 1
        )

    @property
    def logical_bytes(self) -> int:
        """What the host can address."""
        return self.logical_pages * self.page_bytes

    @property
    def page_map_bytes(self) -> int:
        return self.logical_pages * MAP_ENTRY_BYTES

    @property
    def gc_trigger_blocks(self) -> int:
        """A plane collects garbage when it has fewer free blocks than this."""
        return max(int(self.blocks_per_plane * self.gc_free_fraction), self.gc_min_free_blocks)


# Half the channels at the same capacity. Controller cores: MetaStore VI-A.
_EIGHT_CHANNEL_SATA = {
    "channels": 8,
    "blocks_per_plane": 5462,
    "dram_bytes_per_s": "25.6 GB/s",
    "link": "sata3",
    "cores": 3,
}

PRESETS: dict[str, dict[str, object]] = {
    # Channels, links and their rates: GenStore 3.1.
    "ssd-l": _EIGHT_CHANNEL_SATA | {"link_bytes_per_s": "500 MB/s"},
    "ssd-m": {"link": "pcie3", "link_bytes_per_s": "3.5 GB/s"},
    "ssd-h": {},
    # Channels, links and their rates: MetaStore III. The flash is assumed to be GenStore's.
    "ssd-c": _EIGHT_CHANNEL_SATA | {"link_bytes_per_s": "560 MB/s"},
    "ssd-p": {},
    # INSIDER's Table 4: 64 GB, 5 us, 16 GB/s, PCIe 3 x8. Its prototype is throttled DRAM, so the
    # geometry is assumed, to give those figures, and commands take no time.
    "insider": {
        "blocks_per_plane": 513,
        "pages_per_block": 256,
        "page_bytes": 4096,
        "channel_bytes_per_s": "1 GB/s",
        **{f"{kind}_latency_s": "5 us" for kind in ("read", "program", "erase")},
        **{f"{kind}_command_s": 0 for kind in ("read", "program", "erase")},
        **{f"{kind}_command_extra_plane_s": 0 for kind in ("read", "program")},
        "link": "pcie3",
        "link_lanes": 8,
        # Its 5.5: four Cortex-A72 cores of 1.8 GHz, three instructions a cycle, beside the host's
        # 2.3 GHz and four.
        "core_speed": (1.8 * 3) / (2.3 * 4),
    },
    # Samsung's 9100 PRO of 4 TB. The link and its rate are from TechPowerUp's review, the channels
    # from TweakTown's, and the 4 GiB of DRAM from PCSpecChart.
    "9100-pro": {
        "channels": 8,
        "link": "pcie5",
        "link_bytes_per_s": "14.8 GB/s",
        # Assumed.
        "link_payload_bytes": 512,
        "planes_per_die": 4,
        "channel_bytes_per_s": "2.4 GB/s",
        "cache_read": True,
    },
}
