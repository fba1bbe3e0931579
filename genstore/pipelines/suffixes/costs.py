"""What the steps of prefix doubling cost. The thesis gives no rate for any of them."""

import enum

import numpy as np

from genstore import stages
from genstore.kernels.devices.seam import Buffer, Devices
from genstore.sim.work import Work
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
KMERS = Operation.streaming("kmers_sorted", 1 + 12 + _radix_bytes(8), 40e6, 1 + 8 * 3)
SORTED = Operation.streaming("ranks_sorted", _radix_bytes(4), 100e6, 4 * 3)
MERGED = Operation.streaming("merged", 2 * 12, 200e6, 2)  # in each two-way pass
RANKED = Operation.streaming("ranked", 8 + 3 * 4, 500e6, 3)
COMPACTED = Operation.streaming("compacted", 4 + 2 * 8 + 4, 400e6, 3)
WRITTEN = Operation.random("ranks_written", stages.RANDOM_WRITES_PER_S, 110e6, 1)
READ = Operation.random("ranks_read", stages.RANDOM_READS_PER_S, 130e6, 1)
# The suffixes of a gap, or of a long run of one letter, ask for neighbouring ranks.
IN_ORDER = Operation.streaming("ranks_in_order", 3 * 4, 1e9, 0)
_SECTOR_RANKS, _PROBES, _PROBED = 8, 16, 256

OPERATIONS = (KMERS, SORTED, MERGED, RANKED, COMPACTED, stages.SPLIT, WRITTEN, READ, IN_ORDER)


def accessing(operation: Operation, devices: Devices, places: Buffer) -> Work:
    """Random accesses, but for those near the one before, whose share is taken from a sample."""
    starts = np.unique(np.linspace(0, max(0, len(places) - _PROBED), _PROBES).astype(int)).tolist()
    steps = [np.diff(devices.download(places[at : at + _PROBED]).astype(int)) for at in starts]
    is_near = np.abs(np.concatenate(steps)) < _SECTOR_RANKS
    in_order = len(places) * int(is_near.sum()) // (len(is_near) + 1)
    return operation.on(len(places) - in_order) + IN_ORDER.on(in_order)
