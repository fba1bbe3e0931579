"""The k-mers that reads start with. Copies of one molecule start with the same one."""

import numpy as np

from genstore.kernels.compiling.jit import indices, kernel, signed, unsigned
from genstore.kernels.sequences.bases import AMBIGUOUS, Sequences, code_of
from genstore.kernels.streaming.kmers import KMER, Kmers

START = np.dtype([*KMER.descr, ("hash", "<u8")], align=True)
HASH_BITS = 32

_HASHED_BASES = 16
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def first_kmers(reads: Sequences, k: int, limit: int) -> Kmers:
    """Each read's first k-mer as a `START`, if it is canonical as read and hashes below `limit`.

    So all reads that start at one place, on one strand, are taken or left together.
    """
    starts = np.empty(len(reads.starts), START)
    return starts[: _first_kmers(reads, k, limit, starts)].copy()


@kernel
def _first_kmers(reads: Sequences, k: int, limit: int, starts: Kmers) -> int:
    taken = 0
    for read in range(len(starts)):
        text = reads.bases[reads.starts[read] : reads.ends[read]]
        if len(text) < k:
            continue
        seed = unsigned(0)
        for j in indices(min(k, _HASHED_BASES)):
            seed = seed << unsigned(2) | unsigned(text[j] >> 1 & 3)  # whatever the case, U as T
        hashed = (seed + unsigned(1)) * _GOLDEN >> unsigned(64 - HASH_BITS)
        if hashed >= unsigned(limit):
            continue
        high = low = order = codes = 0
        for i in range(k):
            code = signed(code_of(text[i]))
            codes |= code
            order = order or code - (3 - signed(code_of(text[k - 1 - i])))
            if order > 0:
                break
            if i < 32:
                high |= code << 62 - 2 * i
            else:
                low |= code << 126 - 2 * i
        if order <= 0 and codes < AMBIGUOUS:
            start = starts[taken]
            start["high"], start["low"], start["hash"] = high, low, hashed
            taken += 1
    return taken
