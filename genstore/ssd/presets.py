"""The published and the measured drives, as changes to SSD-H."""

from typing import Any

# What real drives have, at assumed values. A fit starts from these.
REAL_DRIVE: dict[str, Any] = {
    "scheduler": "reads_first",
    "bits_per_cell": 3,
    "read_step_s": 10e-6,
    "ecc_bytes_per_s": 1.2e9,
    "max_suspends": 5,
    "suspend_s": 20e-6,
    "map_unit_bytes": 4096,
    "map_log_bytes": 128,
    "write_buffer_bytes": 2**23,
    "command_interval_s": 0.25e-6,
    "read_firmware_s": 2e-6,
    "write_firmware_s": 2e-6,
    "write_firmware_bytes_per_s": 2.4e9,
    "read_overhead_s": 8e-6,
    "write_overhead_s": 4e-6,
    "gc_free_fraction": 0,
}
REAL_POWERS: dict[str, Any] = {"controller_watts": 1.4}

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
