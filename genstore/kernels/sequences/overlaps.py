"""Where the mates of a pair read the same bases."""

from typing import Any

from genstore.kernels.arrays import Bytes, Int64s
from genstore.kernels.compiling.jit import inlined, kernel, signed
from genstore.kernels.sequences.bases import Sequences, code_of

_SEED_BASES = 16


def without_overlap(first: Sequences, second: Sequences, k: int) -> Sequences:
    """The second mates, cut so that they keep no k-mer that the first mate covers too.

    Such a k-mer would count twice for one molecule, and a thin genome would look like a piece of a
    deep one. An overlap is found by either of the first mate's last two 16-mers.
    """
    ends = second.ends.copy()
    _cut(first, second, k, ends)
    return second._replace(ends=ends)


@inlined
def _reverse_seed(bases: Bytes, end: int) -> Any:
    seed = 0
    for i in range(_SEED_BASES):
        seed = seed << 2 | 3 - (signed(code_of(bases[end - 1 - i])) & 3)
    return seed


@kernel
def _cut(first: Sequences, second: Sequences, k: int, ends: Int64s) -> None:
    for pair in range(len(ends)):
        if first.ends[pair] - first.starts[pair] < max(k, 2 * _SEED_BASES):
            continue
        last = _reverse_seed(first.bases, first.ends[pair])
        before = _reverse_seed(first.bases, first.ends[pair] - _SEED_BASES)
        start, window = second.starts[pair], 0
        for i in range(start, ends[pair]):
            window = (window << 2 | signed(code_of(second.bases[i])) & 3) & (4**_SEED_BASES - 1)
            if window in (last, before) and i + 1 - start >= _SEED_BASES:
                shared_from = i + 1 - (1 if window == last else 2) * _SEED_BASES
                cut = shared_from + k - 1 if shared_from > start else start
                ends[pair] = min(ends[pair], cut)
                break
