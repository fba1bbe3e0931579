"""The SSD presets: the papers' drives and real ones, as changes to `SsdConfig`'s defaults."""

from typing import Any

from genstore.basis import assumed, fitted, measured, published

MQSIM = published("MQSim")
PREMISE = fitted("GenStore's premise that the DRAM keeps up; the range ends at a real part", 1, 1)

_USUAL, _CHOSEN = assumed("usual for real drives"), assumed("usual for real drives", 1, 1)
_GENSTORE, _METASTORE = published("GenStore 3.1"), published("MetaStore III and VI-A")
_INSIDER, _DATA_SHEET = published("INSIDER, Table 4"), published("the maker's data sheet")
_FIO = fitted("the drive's `fit` rows in data/drives.csv", 0.85, 1.15)
_FIO_COUNT = _FIO.but(low=1, high=1)
_RATED = assumed("chosen to give the drive's rated speeds", 1, 1)

# 32 bits of LPDDR4X, on two buses that each open four rows in 40 ns.
_REAL_DRAM = {
    "dram_bytes_per_s": published("MetaStore's bound for a drive's DRAM").but(low=0.5).of(16e9),
    "dram_access_bytes": assumed("a burst of LPDDR4", 0.5, 1).of(64),
    "dram_accesses_per_s": assumed("LPDDR4's limit on opening rows, tFAW", 0.5, 1.5).of(200e6),
}
# What real drives have beyond the papers'. A fit starts from these.
REAL_DRIVE: dict[str, Any] = {
    "scheduler": "reads_first",
    **_REAL_DRAM,
    **_CHOSEN.each(
        {"bits_per_cell": 3, "max_suspends": 5, "map_unit_bytes": 4096, "gc_free_fraction": 0}
    ),
    **_USUAL.each(
        {
            "read_step_s": 10e-6,
            "ecc_bytes_per_s": 1.2e9,
            "suspend_s": 20e-6,
            "map_log_bytes": 128,
            "write_buffer_bytes": 2**23,
            "command_interval_s": 0.25e-6,
            "read_firmware_s": 2e-6,
            "write_firmware_s": 2e-6,
            "write_firmware_bytes_per_s": 2.4e9,
            "read_overhead_s": 8e-6,
            "write_overhead_s": 4e-6,
        }
    ),
}
REAL_POWERS = fitted("the 980 PRO on a power meter, given the other parts' powers").each(
    {"controller_watts": 1.58, "link_active_watts": 2.55, "die_active_watts": 0.042}
)
SATA_LINK_WATTS = assumed("the same energy for a byte as PCIe").of(0.7)
_REAL = REAL_DRIVE | REAL_POWERS | {"channels": _DATA_SHEET.of(8)}


def _terabyte(blocks_per_plane: int) -> dict[str, float]:
    return _DATA_SHEET.each({"blocks_per_plane": blocks_per_plane, "dram_bytes": 2**30})


# Half the channels at the same capacity.
_EIGHT_CHANNEL_SATA = {
    "link": "sata3",
    **_GENSTORE.each({"channels": 8, "blocks_per_plane": 5462}),
    "cores": _METASTORE.of(3),
}
_KINDS = ("read", "program", "erase")

PRESETS: dict[str, dict[str, Any]] = {
    "ssd-l": _EIGHT_CHANNEL_SATA
    | {
        "link_bytes_per_s": _GENSTORE.of(500e6),
        "dram_bytes_per_s": PREMISE.but(low=16 / 25.6).of(25.6e9),
        "dram_accesses_per_s": PREMISE.but(low=0.2 / 3.2).of(3.2e9),
    },
    "ssd-m": {"link": "pcie3", "link_bytes_per_s": _GENSTORE.of(3.5e9)},
    "ssd-h": {},
    # MetaStore's flash is taken to be GenStore's.
    "ssd-c": _EIGHT_CHANNEL_SATA | _REAL_DRAM | {"link_bytes_per_s": _METASTORE.of(560e6)},
    "ssd-p": _REAL_DRAM,
    # INSIDER's prototype is an FPGA whose DRAM is throttled to 5 us and 16 GB/s.
    "insider": {
        "link": "pcie3",
        **_INSIDER.each({"link_lanes": 8} | {f"{kind}_latency_s": 5e-6 for kind in _KINDS}),
        **assumed("gives the size and the rate in INSIDER's Table 4", 1, 1).each(
            {"blocks_per_plane": 513, "pages_per_block": 256, "page_bytes": 4096}
            | {"channel_bytes_per_s": 1e9}
            | {f"{kind}_command_s": 0 for kind in _KINDS}
            | {f"{kind}_command_extra_plane_s": 0 for kind in _KINDS[:2]}
        ),
        **assumed("the four DDR4-2133 modules of an AWS F1 card", 0.5, 1).each(
            {"dram_bytes_per_s": 68e9, "dram_accesses_per_s": 760e6, "dram_access_bytes": 64}
        ),
        "core_speed": fitted("INSIDER 5.5: KNN on four ARM cores", 0.6, 1.6).of(0.367),
    },
    # Samsung's 980 PRO of 1 TB, on the PCIe 3 link on which it was measured.
    "980-pro": _REAL
    | _terabyte(1336)
    | {
        "link": "pcie3",
        "program_latency_s": assumed("its SLC cache, for the rated 5 GB/s", 1, 4).of(180e-6),
        **_FIO.each(
            {
                "read_latency_s": 31.6e-6,
                "write_firmware_bytes_per_s": 32e9,
                "read_overhead_s": 14.9e-6,
                "write_overhead_s": 5.31e-6,
                "link_bytes_per_s": 3.154e9,
            }
        ),
    },
    # Western Digital's Ultrastar DC SN640 of 960 GB.
    "sn640": _REAL
    | _terabyte(1710)
    | {
        "link": "pcie3",
        "link_bytes_per_s": assumed("usual for PCIe 3 x4", 0.9, 1).of(3.5e9),
        "dies_per_channel": _FIO_COUNT.of(3),
        **_FIO.each(
            {
                "read_latency_s": 43.2e-6,
                "program_latency_s": 602.5e-6,
                "map_log_bytes": 587,
                "read_overhead_s": 15.9e-6,
                "write_overhead_s": 4.58e-6,
            }
        ),
    },
    # Samsung's 860 PRO, taken to have 1 TB, behind the SAS adapter with which it was measured.
    "860-pro": _REAL
    | _terabyte(1336)
    | {
        "link": "sata3",
        **_DATA_SHEET.each({"bits_per_cell": 2, "link_bytes_per_s": 560e6}),
        "link_active_watts": SATA_LINK_WATTS,
        "command_interval_s": _USUAL.of(2e-6),
        "cores": _FIO_COUNT.of(2),
        **_FIO.each(
            {"read_firmware_s": 26.2e-6, "write_firmware_s": 29.8e-6, "write_overhead_s": 8.65e-6}
        ),
    },
    # Samsung's 9100 PRO of 4 TB. Its channels are from TweakTown's review, and its DRAM and rated
    # writes and IOPS from PCSpecChart. The ratings are those of the SLC cache, and need planes that
    # read independently, so each of 128 counts as a die.
    "9100-pro": _REAL
    | {
        "link": "pcie5",
        "link_bytes_per_s": measured("TechPowerUp's review", 0.95, 1).of(14.8e9),
        **_RATED.each(
            {
                "link_payload_bytes": 512,
                "dies_per_channel": 16,
                "planes_per_die": 1,
                "channel_bytes_per_s": 2.4e9,
                "ecc_bytes_per_s": 2.4e9,
                "bits_per_cell": 1,
                "read_latency_s": 45e-6,
                "read_step_s": 0,
                "program_latency_s": 149e-6,
                "write_buffer_bytes": 2**24,
                "cores": 5,
                "read_firmware_s": 1e-6,
                "write_firmware_s": 1.7e-6,
                "write_firmware_bytes_per_s": 32e9,
            }
        ),
    },
}
