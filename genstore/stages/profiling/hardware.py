"""MetaStore's accelerators, and what its steps and its baselines' cost in software."""

from genstore.stages.filtering import hardware as filters
from genstore.stages.filtering.hardware import logic

ID_BYTES = 4  # a genome's number, a count, or the size of a list

# Area, power and instances: MetaStore's Table I, at 65 nm and 300 MHz. A cycle takes one entry.
_CLOCK_HZ = 300e6
_COMPARED = ["database_kmers", "query_kmers", "sketch_rows", "intersecting_kmers", "merged_seeds"]
COMPARATOR = logic(
    "kmer_comparator",
    0.001361,
    0.284e-3,
    level="channel",
    rates=dict.fromkeys(_COMPARED, _CLOCK_HZ),
)
REGISTERS = logic("kmer_registers", 0.002821, 0.645e-3, level="channel")
INDEX_GENERATOR = logic(
    "index_generator", 0.000272, 0.025e-3, level="channel", rates={"prefixes": _CLOCK_HZ}
)
CONTROL = logic("control_unit", 0.000188, 0.026e-3)

COMPARING = (COMPARATOR, REGISTERS, CONTROL)
RETRIEVING = (COMPARATOR, INDEX_GENERATOR)

# The paper's sample is 100 million reads of 150 bases (V), whose 60-mers take 60 GB in their
# buckets (IV-A). The other sizes and the host's times are in the configuration that its authors
# publish with MegIS.
PAPER_READS, PAPER_READ_LENGTH, PAPER_READ_BYTES = 10**8, 150, 31 * 10**9
PAPER_QUERY_BYTES, PAPER_INTERSECTION_BYTES = 7.3e9, 7.1e9
PAPER_DATABASE_BYTES, PAPER_TABLE_BYTES = 701 * 10**9, 14 * 10**9
PAPER_KMER_BYTES = 15
_PAPER_KMERS = PAPER_READS * (PAPER_READ_LENGTH - 60 + 1)
_PAPER_CORES = 64
BUCKETED_BYTES_PER_KMER = 60e9 / _PAPER_KMERS
# The baselines' databases of the same genomes (V).
HASH_TABLE_SHARE, TREE_SHARE = 293e9 / PAPER_DATABASE_BYTES, 6.9e9 / PAPER_TABLE_BYTES

# Fitted to MS-CC's time on SSD-C, where three controller cores run at `ssd.core_speed` of this.
# It is several times a real host core's, but on a host the link is the bound either way.
COMPARED_PER_S = 3.7e9
# Measured: Kraken 2.1.2 on two cores of an AMD EPYC. The share that is look-ups is assumed.
_KRAKEN_BASES_PER_S, _PROBING_SHARE = 8.4e6, 0.8

# Operations a second on one core.
HOST_RATES = {
    "extracted_kmers": _PAPER_KMERS / 17.93 / _PAPER_CORES,
    "sorted_kmers": _PAPER_KMERS / 23.71 / _PAPER_CORES,
    "fetched_kmers": PAPER_INTERSECTION_BYTES / PAPER_KMER_BYTES / 21 / _PAPER_CORES,
    **dict.fromkeys([*_COMPARED, "prefixes"], COMPARED_PER_S),
    "tree_steps": 10e6,  # assumed: each waits 100 ns for DRAM
    "probed_bases": _KRAKEN_BASES_PER_S / _PROBING_SHARE,
    "classified_bases": _KRAKEN_BASES_PER_S / (1 - _PROBING_SHARE),
    **{
        op: rate
        for op, rate in filters.HOST_RATES.items()
        if op.startswith(("short_", "long_", "nm_indexed_"))
    },
}


def kmer_bytes(k: int) -> int:
    return -(-k // 4)
