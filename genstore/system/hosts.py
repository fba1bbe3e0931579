"""The simulated host, and the accelerators that the papers give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from genstore.basis import assumed, fitted, published
from genstore.config import Config, option

FREE_PER_S = 1e18  # an operation with this rate costs nothing
_GENSTORE, _POWER = published("GenStore 5"), assumed("no paper gives it", 0.7, 1.4)


@dataclass(frozen=True)
class HostConfig(Config):
    """The simulated host. The defaults are GenStore's: an EPYC 7742 with 1 TB of DDR4.

    Attributes:
        name: The host's label in summaries.
        cores: CPU cores, over which a stage's work is spread.
        rates: Operations a second on one core, in place of the pipeline's own rate.
        accelerator_rates: Operations a second on an accelerator, which takes them off the CPU.
        dram_bytes: Capacity of the host's DRAM.
        dram_bytes_per_s: Bandwidth of that DRAM.
        dram_access_bytes: Burst size: the least that one random access transfers.
        dram_accesses_per_s: Limit on random accesses, such as hash-table lookups.
        buffer_bytes: DRAM in which each stream from the drive can wait for the host's stage.
        io_stack_bytes_per_s: Throughput of the operating system's file I/O, in placement `posix`.
        drives_per_port: SSDs that share a PCIe switch or root port.
        port_bytes_per_s: Bandwidth of that port one way, if it is shared.
        cpu_active_watts: Power of the whole busy CPU.
        cpu_idle_watts: Power of the idle CPU.
        dram_active_watts: Power of all the DRAM when busy.
        dram_idle_watts: Power of all the DRAM when idle.
        accelerator_active_watts: Power of the busy accelerator, if there is one.
        accelerator_idle_watts: Power of the idle accelerator.

    Operations:
        short_seeded_bases, long_seeded_bases: A base of a read that the mapper seeds and chains.
        short_aligned_bases, long_aligned_bases: A base of a read that it then aligns.
        unpacked_index_bytes: A byte of the reference index that the mapper loads.
        em_indexed_bases, nm_indexed_bases, mapper_indexed_bases: A reference base indexed for the
            exact-match (EM) filter, the non-matching (NM) filter or the mapper.
        sorted_bases: EM: a base of the reads that the host sorts beforehand.
        read_entries, index_entries: EM: a read's or a reference k-mer's fingerprint in the merge.
        verified_words: EM: a word of packed bases compared with the reference.
        reordered_reads: EM: a read put back in input order.
        window_shifts, hashes: NM: a base shifted into the k-mer window, and a k-mer hashed.
        probes: NM: a minimizer looked up in the index.
        anchors, chain_steps: NM: a seed match collected, and a predecessor scored in chaining.
        extracted_kmers, sorted_kmers: Profiler: a k-mer taken from a read, and one sorted.
        query_kmers, database_kmers: Profiler: a sample's or the database's k-mer in their
            intersection.
        intersecting_kmers, sketch_rows, prefixes: Profiler: a shared k-mer, a row of the sketch
            table, and that row's shorter prefixes, as they are matched to find genomes.
        fetched_kmers: Profiler: a shared k-mer whose hits the host takes in.
        merged_seeds: Profiler: an entry merged from the candidate genomes' seed indexes.
        tree_steps: Metalign baseline: a step down CMash's search tree.
        probed_bases, classified_bases: Kraken2 baseline: a read's base in the table lookups, and
            in the rest of the work.
        parsed_bytes, masked_bases: Classifier: an input byte parsed, and a base checked for low
            complexity.
        sketched_windows, table_probes: Classifier: a window's MinHash sketch, and a lookup of one
            of its hashes.
        retrieved_locations, sorted_locations, scanned_locations: Classifier: a hit fetched,
            sorted, or counted towards a candidate region.
        inserted_locations, passed_slots: Classifier: a location added to the hash table, and a
            slot passed while probing for it.
        assigned_reads: Classifier: a read given its taxon.
        inflated_bytes, decoded_bytes: A plain byte out of gzip, or out of a genomic codec.
    """

    section = "host"

    name: str = "minimap2"
    cores: int = option(64, _GENSTORE)
    rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    accelerator_rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    dram_bytes: int = option(2**40, _GENSTORE)
    dram_bytes_per_s: float = option(204.8e9, assumed("eight DDR4-3200 buses", 0.7, 1))
    dram_access_bytes: int = option(64, published("a burst of DDR4"))
    dram_accesses_per_s: float = option(1.5e9, assumed("DDR4's limit on opening rows, tFAW"))
    buffer_bytes: int = option(8 * 2**30, assumed("for each stream from the drive", 0.125, 4))
    io_stack_bytes_per_s: float = option(
        2**17 / (20e-6 + 2**17 / 10e9),
        assumed("INSIDER 2.1's 20 us for each 128 KiB, and a copy at 10 GB/s", 0.45, 1.5),
    )
    drives_per_port: int = 1
    port_bytes_per_s: float = option(28e9, assumed("PCIe 4 x16", 0.5, 1))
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
