"""The simulated host, and the accelerators that the papers give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from genstore.config import Config, option


@dataclass(frozen=True)
class HostConfig(Config):
    """The defaults are GenStore's host: an EPYC 7742 with 1 TB of DDR4."""

    section = "host"

    name: str = "minimap2"
    cores: int = 64
    # Operations a second on one core. Each pipeline brings its own; these take their place.
    rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    # Operations that an accelerator takes off the CPU, and how many of each it does a second.
    accelerator_rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    dram_bytes: int = 2**40
    dram_bytes_per_s: float = 204.8e9  # eight 64-bit DDR4-3200 buses
    dram_access_bytes: int = 64
    buffer_bytes: int = 8 * 2**30  # for each stream from the drive; assumed
    # What the posix placement gets through the kernel. Each request of 128 KiB, Linux's read-ahead,
    # takes 20 us in the stack (INSIDER 2.1), and is then copied at an assumed 10 GB/s.
    io_stack_bytes_per_s: float = 2**17 / (20e-6 + 2**17 / 10e9)
    # Assumed, for the whole processor, all of the DRAM and the whole accelerator.
    cpu_active_watts: float = option(225.0, zero=True)
    cpu_idle_watts: float = option(65.0, zero=True)
    dram_active_watts: float = option(60.0, zero=True)
    dram_idle_watts: float = option(25.0, zero=True)
    accelerator_active_watts: float = option(15.0, zero=True)
    accelerator_idle_watts: float = option(3.0, zero=True)


_FASTQ_BYTES_PER_BASE = 2
# GenStore 3.2: GenCache takes 2.78 times 0.72 s from SSD-H, and 1.23 times less from DRAM. By
# Equation 1 the difference is the loading of the reference. That drive reads the reference and the
# reads in 1.55 s, at 7 GB/s.
_GENCACHE_S = 2.78 * 0.72 / 1.23
_GENCACHE_READS_BYTES = (1.55 - 0.23 * _GENCACHE_S) * 7e9
_GENCACHE_BASES_PER_S = _GENCACHE_READS_BYTES / _GENCACHE_S / _FASTQ_BYTES_PER_BASE
# Fitted to GenStore 6.3: a scan at 19.2 GB/s is 6.86 times as fast as Darwin on SSD-M.
DARWIN_BASES_PER_S = 19.2e9 / 6.86 / _FASTQ_BYTES_PER_BASE
# Fitted to GenStore 6.2 and 6.3, which give no times for minimap2. Each is for one of 64 cores.
PAPER_SHORT_BASES_PER_S = 2.4e6
PAPER_LONG_BASES_PER_S = 5.2e6
PAPER_INDEX_BYTES_PER_S = 5e6

HOSTS = {
    host.name: host
    for host in [
        HostConfig(),
        # Each rate is shared between seeding and aligning as for the two accelerators below.
        HostConfig(
            "minimap2-paper",
            rates={
                "short_seeded_bases": 2 * PAPER_SHORT_BASES_PER_S,
                "short_aligned_bases": 2 * PAPER_SHORT_BASES_PER_S,
                "long_seeded_bases": PAPER_LONG_BASES_PER_S,
                "long_aligned_bases": PAPER_LONG_BASES_PER_S,
                "unpacked_index_bytes": PAPER_INDEX_BYTES_PER_S,
            },
        ),
        # INSIDER's Table 4 and 5.1. Its authors' runtime gives a file eight buffers of 2 MiB.
        HostConfig("insider", cores=32, dram_bytes=2**37, buffer_bytes=8 * 2**21),
        # All of that sample aligns, so seeding and aligning get half of the time each.
        HostConfig(
            "gencache",
            accelerator_rates=dict.fromkeys(
                ["short_seeded_bases", "short_aligned_bases"], 2 * _GENCACHE_BASES_PER_S
            ),
        ),
        # Hardly any of that sample aligns. Aligning is assumed to be as fast as seeding.
        HostConfig(
            "darwin",
            accelerator_rates=dict.fromkeys(
                ["long_seeded_bases", "long_aligned_bases"], DARWIN_BASES_PER_S
            ),
        ),
        # TopSort's abstract gives 15.6 GB/s, and a 60-mer is 15 bytes.
        HostConfig("topsort", accelerator_rates={"sorted_kmers": 15.6e9 / 15}),
        # Sieve's gives 326 times a CPU at matching k-mers. That is taken as 1 G bases a second.
        HostConfig("sieve", accelerator_rates={"probed_bases": 326e9}),
    ]
}
