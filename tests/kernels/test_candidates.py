import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, strategies as st

from genstore.jobs.workers import Workers
from genstore.kernels.hashing import candidates, condensed, minhash
from genstore.kernels.hashing.candidates import Queries, Targets
from genstore.kernels.hashing.minhash import Sketching
from tests.helpers import as_sequences, dna
from tests.reference import candidates as plain
from tests.reference.condensed import as_lists, build, lists_of

LAST_FEATURE = 2**32 - 2


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(condensed, "_AT_ONCE", 12)


def table_of(pairs, limit=254):
    entries = np.array([feature << 32 | window for feature, window in pairs], np.uint64)
    return condensed.condense(entries, limit, Workers(1).each)


def lookup_of(table):
    return condensed.lookup_of(table, lambda piece: None)


@given(st.lists(dna(200), max_size=4), st.sampled_from([1, 2, 254]))
def test_a_table_keeps_the_lowest_locations(texts, limit):
    sketching = Sketching(k=5, stride=20, size=6)
    entries = condensed.entries_of(minhash.sketch(as_sequences(texts), sketching), 7)
    table = condensed.condense(entries.copy(), limit, Workers(1).each)
    assert as_lists(table) == build(texts, sketching, limit, first_window=7)
    assert list(table.features) == sorted(table.features)
    assert table.dropped == len(entries) - len(table.locations)


crowded = st.one_of(
    st.integers(0, 30), st.integers(0, LAST_FEATURE), st.integers(LAST_FEATURE - 30, LAST_FEATURE)
)


@given(st.lists(st.tuples(crowded, st.integers(0, 99)), max_size=150), st.lists(crowded))
def test_lookups_find_each_list(pairs, others):
    lists, lookup = lists_of(pairs, 254), lookup_of(table_of(pairs))
    asked = [*lists, *others]
    reads, targets = len(asked), Targets.of(np.array([0, 100]), np.zeros((1, 1)))
    queries = Queries(np.array(asked, np.uint32), np.arange(reads + 1), np.full(reads, 100, "u4"))
    candidates.offer(queries, lookup, targets, tops := targets.no_tops(reads))
    assert tops[:, 0].tolist() == [
        [len(lists[f]), 0, lists[f][0], lists[f][-1]] if f in lists else [0] * 4 for f in asked
    ]


@given(st.integers(0, 999), st.sampled_from([3, 30, 300]), st.integers(1, 3))
@example(1, 4500, 3)  # more locations than there is room for at first
def test_top_lists_equal_the_plain_ones_however_the_table_is_split(seed, size, columns):
    rng = random.Random(seed)
    firsts = [0, *sorted(rng.choices(range(size), k=6)), size]
    groups = np.array([rng.choices(range(3), k=columns) for _ in firsts[1:]], np.int32)
    features = [rng.randrange(LAST_FEATURE) for _ in range(12)]
    pairs = [(rng.choice(features[2:]), rng.randrange(size)) for _ in range(size)]
    reads = [rng.choices(features, k=n) for n in (0, 1, 4, 25)]
    spans = [rng.randint(1, 5) for _ in reads]
    lists = lists_of(pairs, 254)
    expected = [
        plain.top_list(plain.candidates(read, lists, firsts, span), groups)
        for read, span in zip(reads, spans, strict=True)
    ]

    table, targets = table_of(pairs), Targets.of(np.array(firsts), groups)
    queries = Queries(
        np.array([feature for read in reads for feature in read], np.uint32),
        np.cumsum([0, *map(len, reads)]),
        np.array(spans, np.uint32),
    )
    cuts = [0, *sorted(rng.choices(firsts, k=rng.randint(0, 3))), size]
    (whole,) = condensed.pieces(table)
    parts = [lookup_of(condensed.within(whole, range(*cut))) for cut in pairwise(cuts)]
    rng.shuffle(parts)
    chained, merged, locations = targets.no_tops(len(reads)), targets.no_tops(len(reads)), 0
    for part in parts:
        locations += candidates.offer(queries, part, targets, chained)
        candidates.offer(queries, part, targets, alone := targets.no_tops(len(reads)))
        candidates.merge(merged, alone, groups)
    assert chained.tolist() == merged.tolist() == np.array(expected).tolist()
    assert locations == sum(len(lists.get(feature, [])) for read in reads for feature in read)
