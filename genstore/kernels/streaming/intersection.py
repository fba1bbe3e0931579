"""MetaStore's comparator: the k-mers that two sorted streams share."""

from typing import Any

import numpy as np

from genstore.kernels.arrays import Int64s
from genstore.kernels.compiling.intrinsics import prefetch
from genstore.kernels.compiling.jit import indices, inlined, kernel, signed, unsigned
from genstore.kernels.streaming.kmers import Allocator, Kmers, precedes

_STRIDE = 8
_PREFETCH_KMERS = 128


def intersect(queries: Kmers, database: Kmers, allocate: Allocator = np.empty) -> Int64s:
    """The indices of the queries that are in the database. Both are sorted and distinct.

    Costs O(queries + database), in one pass over each.
    """
    found = allocate(len(queries), np.int64)
    return found[: _intersect(queries, _read_only(database), found)]


def _read_only(kmers: Kmers) -> Kmers:
    """As a stored database is, so that numba compiles one version for both."""
    view = kmers.view()
    view.setflags(write=False)
    return view


@inlined
def _passed(database: Kmers, at: Any, high: Any, low: Any) -> Any:
    """The first k-mer from `at` on that does not precede this one.

    Counting the lesser of the next few takes the place of a branch for each of them.
    """
    passed, size = unsigned(_STRIDE), unsigned(len(database))
    while passed == _STRIDE and at + passed <= size:
        prefetch(database, at + unsigned(_PREFETCH_KMERS))
        passed = unsigned(0)
        for j in indices(_STRIDE):
            passed += unsigned(database[at + j]["high"] < high)
        at += passed
    while at < size and precedes(database[at]["high"], database[at]["low"], high, low):
        at += unsigned(1)
    return at


@kernel
def join_kmers(queries: Kmers, table: Kmers, firsts: Int64s, counts: Int64s) -> None:
    """For each query, where its copies start in the table and how many there are."""
    at = first = unsigned(0)
    for i in range(len(queries)):
        high, low = queries[i]["high"], queries[i]["low"]
        if i == 0 or precedes(queries[i - 1]["high"], queries[i - 1]["low"], high, low):
            first = at = _passed(table, at, high, low)
            while at < len(table) and (table[at]["high"] ^ high) | (table[at]["low"] ^ low) == 0:
                at += unsigned(1)
        firsts[i], counts[i] = first, at - first


@kernel
def _intersect(queries: Kmers, database: Kmers, found: Int64s) -> int:
    at, count, size = unsigned(0), unsigned(0), unsigned(len(database))
    for i in indices(len(queries)):
        high, low = queries[i]["high"], queries[i]["low"]
        at = _passed(database, at, high, low)
        if at == size:
            break
        found[count] = i
        count += unsigned((database[at]["high"] ^ high) | (database[at]["low"] ^ low) == 0)
    return signed(count)
