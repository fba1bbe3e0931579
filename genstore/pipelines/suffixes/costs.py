"""What the steps of prefix doubling cost. The thesis gives no rate for any of them."""

import enum

from genstore import stages
from genstore.stages import Operation

# The peak, in a segmented sort: the suffix array and its inverse (8), suffixes with their ranks,
# keys and places (16), and the sort's second buffers (16).
GPU_BYTES_PER_SUFFIX = 40
MOST_SUFFIXES = 2**32 - 1  # suffixes and ranks have 32 bits


class DoublingStep(enum.StrEnum):
    """The rows of `Run.breakdown`."""

    LOAD = "load text"
    SORT_KMERS = "sort k-mers"
    MERGE = "merge"
    MERGE_EXCHANGE = "merge: all-to-all"
    REBUCKET = "re-bucket"
    WRITE = "write ISA"
    WRITE_EXCHANGE = "write ISA: all-to-all"
    COMPACT = "compact"
    FETCH = "fetch ISA"
    FETCH_EXCHANGE = "fetch ISA: all-to-all"
    SORT_BUCKETS = "sort buckets"
    RETURN = "return array"


def real_bytes(letters: int, gpus: int) -> int:
    """Of the host's memory at most, measured on texts of one letter, whose suffixes all stay."""
    return letters * (26 if gpus == 1 else 35)


def _radix_bytes(key_bytes: int) -> int:
    """A pass for each byte of the key: count the keys, then move them with their suffixes."""
    return key_bytes * (key_bytes + 2 * (key_bytes + 4))


# A pass of a radix sort and a compaction each count, scan and move: three launches.
KMERS = Operation(
    "kmers_sorted", stages.V100_BYTES_PER_S / (1 + 12 + _radix_bytes(8)), 40e6, 1 + 8 * 3
)
SORTED = Operation("ranks_sorted", stages.V100_BYTES_PER_S / _radix_bytes(4), 100e6, 4 * 3)
MERGED = Operation("merged", stages.V100_BYTES_PER_S / (2 * 12), 200e6, 2)  # in each two-way pass
RANKED = Operation("ranked", stages.V100_BYTES_PER_S / (8 + 3 * 4), 500e6, 3)
COMPACTED = Operation("compacted", stages.V100_BYTES_PER_S / (4 + 2 * 8 + 4), 400e6, 3)
WRITTEN = Operation("ranks_written", stages.RANDOM_WRITES_PER_S, 110e6, 1)
READ = Operation("ranks_read", stages.RANDOM_READS_PER_S, 130e6, 1)

OPERATIONS = (KMERS, SORTED, MERGED, RANKED, COMPACTED, stages.SPLIT, WRITTEN, READ)
