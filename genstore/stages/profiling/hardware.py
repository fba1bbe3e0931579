"""MetaStore's accelerators, and what its steps and its baselines' cost in software."""

from functools import partial

from genstore.basis import fitted, measured, published
from genstore.stages.filtering import hardware as filters
from genstore.stages.filtering.hardware import logic

ID_BYTES = 4  # a genome's number, a count, or the size of a list

_TABLE_I = published("MetaStore, Table I")
_CLOCK_HZ = _TABLE_I.of(300e6)  # a cycle takes one entry
_COMPARED = ["database_kmers", "query_kmers", "sketch_rows", "intersecting_kmers", "merged_seeds"]
_logic = partial(logic, basis=_TABLE_I, level="channel")
COMPARATOR = _logic(
    "kmer_comparator", 0.001361, 0.284e-3, rates=dict.fromkeys(_COMPARED, _CLOCK_HZ)
)
REGISTERS = _logic("kmer_registers", 0.002821, 0.645e-3)
INDEX_GENERATOR = _logic("index_generator", 0.000272, 0.025e-3, rates={"prefixes": _CLOCK_HZ})
CONTROL = _logic("control_unit", 0.000188, 0.026e-3, level="drive")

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

# It is several times a real host core's, but on a host the link is the bound either way.
COMPARED_PER_S = fitted("MS-CC on SSD-C, whose cores run at ssd.core_speed of it", 0.5, 1.25).of(
    3.7e9
)
# The baselines' rates are fitted at the paper's sizes, where every access misses the caches and the
# TLB. That is taken to hold from 4 GB up. Kraken 2.1.2 was measured on a table of 64 MB, and a step
# in a tree of that size is assumed to take 100 ns.
_SMALL_BYTES, _LARGE_BYTES = 64e6, 4e9
KRAKEN_BASES_PER_S, _SMALL_KRAKEN, _PROBING_SHARE = 0.81e6, 8.4e6, 0.8
_TREE_STEPS_PER_S, _SMALL_TREE = 0.85e6, 10e6


def _searching(source: str, large: float, small: float) -> float:
    slowdowns = (_SMALL_BYTES, large / small), (_LARGE_BYTES, 1)
    return fitted(source, 0.8, 3).but(slowdowns=slowdowns).of(large)


# MetaStore's III-B implies a Kraken2 three times as fast, which is the top of the range.
_KRAKEN = "MetaStore's gain over Kraken2 on SSD-C"
TREE_STEPS_PER_S = _searching("the gain of KSS on SSD-P", _TREE_STEPS_PER_S, _SMALL_TREE)

# Operations a second on one core.
HOST_RATES = {
    **published("the host's times in MegIS's configuration").each(
        {
            "extracted_kmers": _PAPER_KMERS / 17.93 / _PAPER_CORES,
            "sorted_kmers": _PAPER_KMERS / 23.71 / _PAPER_CORES,
            "fetched_kmers": PAPER_INTERSECTION_BYTES / PAPER_KMER_BYTES / 21 / _PAPER_CORES,
        }
    ),
    **dict.fromkeys([*_COMPARED, "prefixes"], COMPARED_PER_S),
    "tree_steps": TREE_STEPS_PER_S,
    **{
        op: _searching(_KRAKEN, KRAKEN_BASES_PER_S / share, _SMALL_KRAKEN / share)
        for op, share in [
            ("probed_bases", _PROBING_SHARE),
            ("classified_bases", 1 - _PROBING_SHARE),
        ]
    },
    "mapper_indexed_bases": measured("minimap2's indexing, on its usual three threads")
    .but(cores=3)
    .of(19e6),
    **{
        op: rate
        for op, rate in filters.HOST_RATES.items()
        if op.startswith(("short_", "long_", "nm_indexed_"))
    },
}


def kmer_bytes(k: int) -> int:
    return -(-k // 4)
