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
# Fitted to the 980 PRO on a power meter, with the other parts at their assumed powers.
REAL_POWERS: dict[str, Any] = {
    "controller_watts": 1.58,
    "link_active_watts": 2.55,
    "die_active_watts": 0.042,
}
SATA_LINK_WATTS = 0.7  # assumed: the same energy for a byte
_REAL = REAL_DRIVE | REAL_POWERS | {"channels": 8}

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
    # The next three were fitted to the `fit` rows of data/drives.csv, as docs/fitting.md says.
    # Samsung's 980 PRO of 1 TB, on the PCIe 3 link on which it was measured.
    "980-pro": _REAL
    | {
        "blocks_per_plane": 1336,
        "dram_bytes": "1 GiB",
        "link": "pcie3",
        "program_latency_s": "180 us",  # assumed: its SLC cache, for the rated 5 GB/s on PCIe 4
        # Fitted.
        "read_latency_s": "31.6 us",
        "write_firmware_bytes_per_s": "32 GB/s",
        "read_overhead_s": "14.9 us",
        "write_overhead_s": "5.31 us",
        "link_bytes_per_s": "3.154 GB/s",
    },
    # Western Digital's Ultrastar DC SN640 of 960 GB.
    "sn640": _REAL
    | {
        "blocks_per_plane": 1710,
        "dram_bytes": "1 GiB",
        "link": "pcie3",
        "link_bytes_per_s": "3.5 GB/s",
        # Fitted.
        "dies_per_channel": 3,
        "read_latency_s": "43.2 us",
        "program_latency_s": "602.5 us",
        "map_log_bytes": 587,
        "read_overhead_s": "15.9 us",
        "write_overhead_s": "4.58 us",
    },
    # Samsung's 860 PRO, taken to have 1 TB, behind the SAS adapter with which it was measured.
    "860-pro": _REAL
    | {
        "blocks_per_plane": 1336,
        "dram_bytes": "1 GiB",
        "bits_per_cell": 2,
        "link": "sata3",
        "link_bytes_per_s": "560 MB/s",
        "link_active_watts": SATA_LINK_WATTS,
        "command_interval_s": "2 us",
        # Fitted.
        "cores": 2,
        "read_firmware_s": "26.2 us",
        "write_firmware_s": "29.8 us",
        "write_overhead_s": "8.65 us",
    },
    # Samsung's 9100 PRO of 4 TB. The link and its rate are from TechPowerUp's review, the channels
    # from TweakTown's, and the DRAM and the rated writes and IOPS from PCSpecChart.
    "9100-pro": _REAL
    | {
        "link": "pcie5",
        "link_bytes_per_s": "14.8 GB/s",
        # Assumed, to give the ratings. Those need planes that read independently, so each of 128
        # counts as a die; and they are those of the SLC cache.
        "link_payload_bytes": 512,
        "dies_per_channel": 16,
        "planes_per_die": 1,
        "channel_bytes_per_s": "2.4 GB/s",
        "ecc_bytes_per_s": "2.4 GB/s",
        "bits_per_cell": 1,
        "read_latency_s": "45 us",
        "read_step_s": 0,
        "program_latency_s": "149 us",
        "write_buffer_bytes": "16 MiB",
        "cores": 5,
        "read_firmware_s": "1 us",
        "write_firmware_s": "1.7 us",
        "write_firmware_bytes_per_s": "32 GB/s",
    },
}
