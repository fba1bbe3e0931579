"""The simulated host, and the accelerators that the papers give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from genstore.basis import assumed, fitted, published
from genstore.config import Config, option

FREE_PER_S = 1e18  # an operation with this rate costs nothing
_GENSTORE, _POWER = published("GenStore 5"), assumed("no paper gives it", 0.7, 1.4)


@dataclass(frozen=True)
class HostConfig(Config):
    """The defaults are GenStore's host: an EPYC 7742 with 1 TB of DDR4."""

    section = "host"

    name: str = "minimap2"
    cores: int = option(64, _GENSTORE)
    # Operations a second on one core. Each pipeline brings its own; these take their place.
    rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    # Operations that an accelerator takes off the CPU, and how many of each it does a second.
    accelerator_rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    dram_bytes: int = option(2**40, _GENSTORE)
    dram_bytes_per_s: float = option(204.8e9, assumed("eight DDR4-3200 buses", 0.7, 1))
    dram_access_bytes: int = option(64, published("a burst of DDR4"))
    dram_accesses_per_s: float = option(1.5e9, assumed("DDR4's limit on opening rows, tFAW"))
    buffer_bytes: int = option(8 * 2**30, assumed("for each stream from the drive", 0.125, 4))
    # What the posix placement gets through the kernel.
    io_stack_bytes_per_s: float = option(
        2**17 / (20e-6 + 2**17 / 10e9),
        assumed("INSIDER 2.1's 20 us for each 128 KiB, and a copy at 10 GB/s", 0.45, 1.5),
    )
    # So many drives share a switch or root port of this rate, each way.
    drives_per_port: int = 1
    port_bytes_per_s: float = option(28e9, assumed("PCIe 4 x16", 0.5, 1))
    # For the whole processor, all of the DRAM and the whole accelerator.
    cpu_active_watts: float = option(225.0, _POWER, zero=True)
    cpu_idle_watts: float = option(65.0, _POWER, zero=True)
    dram_active_watts: float = option(60.0, _POWER, zero=True)
    dram_idle_watts: float = option(25.0, _POWER, zero=True)
    accelerator_active_watts: float = option(15.0, _POWER, zero=True)
    accelerator_idle_watts: float = option(3.0, _POWER, zero=True)


_FASTQ_BYTES_PER_BASE = 2
# GenStore 3.2: GenCache takes 2.78 times 0.72 s from SSD-H, and 1.23 times less from DRAM. By
# Equation 1 the difference is the loading of the reference. That drive reads the reference and the
# reads in 1.55 s, at 7 GB/s.
_GENCACHE_S = 2.78 * 0.72 / 1.23
_GENCACHE_READS_BYTES = (1.55 - 0.23 * _GENCACHE_S) * 7e9
GENCACHE_BASES_PER_S = _GENCACHE_READS_BYTES / _GENCACHE_S / _FASTQ_BYTES_PER_BASE
# GenStore 6.3: a scan at 19.2 GB/s is 6.86 times as fast as Darwin on SSD-M.
DARWIN_BASES_PER_S = fitted("GenStore 6.3").of(19.2e9 / 6.86 / _FASTQ_BYTES_PER_BASE)
_MINIMAP2 = fitted("GenStore 6.2 and 6.3, which give no times for minimap2")
PAPER_SHORT_BASES_PER_S, PAPER_LONG_BASES_PER_S, PAPER_INDEX_BYTES_PER_S = 2.4e6, 5.2e6, 5e6
_LONG_ALIGNING = 2.98 / 10.3  # of the rate of seeding, as measured for minimap2
INSIDER_IO_STACK_BYTES_PER_S = fitted("INSIDER 5.2.1", 0.8, 2).of(2.05e9)

HOSTS = {
    host.name: host
    for host in [
        HostConfig(),
        # All of the short reads align, so seeding and aligning get half of the time each.
        HostConfig(
            "minimap2-paper",
            rates=_MINIMAP2.each(
                {
                    "short_seeded_bases": 2 * PAPER_SHORT_BASES_PER_S,
                    "short_aligned_bases": 2 * PAPER_SHORT_BASES_PER_S,
                    "long_seeded_bases": PAPER_LONG_BASES_PER_S,
                    "long_aligned_bases": PAPER_LONG_BASES_PER_S * _LONG_ALIGNING,
                    "unpacked_index_bytes": PAPER_INDEX_BYTES_PER_S,
                }
            ),
        ),
        HostConfig("insider").replace(
            **published("INSIDER, Table 4").each({"cores": 32, "dram_bytes": 2**37}),
            buffer_bytes=published("INSIDER's runtime: eight buffers of 2 MiB").of(8 * 2**21),
            io_stack_bytes_per_s=INSIDER_IO_STACK_BYTES_PER_S,
        ),
        HostConfig(
            "gencache",
            accelerator_rates=fitted("the times in GenStore 3.2", 0.8, 1.3).each(
                dict.fromkeys(
                    ["short_seeded_bases", "short_aligned_bases"], 2 * GENCACHE_BASES_PER_S
                )
            ),
        ),
        # Darwin aligns on arrays of its own while it seeds later reads.
        HostConfig(
            "darwin",
            accelerator_rates={
                "long_seeded_bases": DARWIN_BASES_PER_S,
                "long_aligned_bases": fitted("free, for GenStore's 37% aligning", 1, 1).of(
                    FREE_PER_S
                ),
            },
        ),
        HostConfig(
            "topsort",
            accelerator_rates=published("TopSort's 15.6 GB/s, at 15 bytes for a 60-mer").each(
                {"sorted_kmers": 15.6e9 / 15}
            ),
        ),
        HostConfig(
            "sieve",
            accelerator_rates=assumed("Sieve's 326 times a CPU, taken as 1 G bases a second").each(
                {"probed_bases": 326e9}
            ),
        ),
    ]
}
