import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies as st

from genstore.kernels.streaming import counting, kmers
from genstore.kernels.streaming.intersection import intersect
from genstore.kernels.streaming.kmers import BINS
from genstore.stages.profiling.store import KmerStore, Room, parts
from tests.helpers import as_sequences, dna, random_dna
from tests.kmers import packed, spelled
from tests.reference import kmers as reference

KS = st.sampled_from([12, 31, 32, 33, 60, 64]) | st.integers(12, 64)
ROOMS = st.sampled_from([0, 20_000, 80_000, 2**30])


def as_dict(counted, k):
    return dict(zip(spelled(counted.kmers, k), counted.counts.tolist(), strict=True))


@given(st.lists(st.lists(dna(120), max_size=4), min_size=1, max_size=4), KS, ROOMS, st.booleans())
def test_counts_equal_the_reference_wherever_the_kmers_are_kept(batches, k, room, in_chunks):
    store = KmerStore(k, Room(room))
    for texts in batches:
        for stretch in kmers.stretches(as_sequences(texts), k):
            store.add(store.filed(stretch.pieces))
    found = [
        item
        for bins in parts(store.sizes, 200)
        for item in as_dict(store.count(bins, 20 if in_chunks else 10**6, np.empty), k).items()
    ]
    assert found == list(reference.count([t for texts in batches for t in texts], k).items())


@given(st.lists(dna(120), max_size=4), KS, st.integers(1, 200), ROOMS)
def test_stretches_hold_each_kmer_once_and_know_where(texts, k, stretch_bases, room):
    store, found = KmerStore(k, Room(room), keeps_starts=True), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kmers, "STRETCH_BASES", max(stretch_bases, sum(map(len, texts)) // 8))
        for pieces, rows, offsets in kmers.stretches(as_sequences(texts), k):
            held, starts = store.located(store.filed(pieces), range(BINS))
            piece = np.searchsorted(pieces.ends, starts, "right")
            at = starts - pieces.starts[piece] + offsets[piece]
            found += zip(rows[piece], spelled(held, k), at, strict=True)
    expected = [(i, *each) for i, t in enumerate(texts) for each in reference.located(t, k)]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("shared", [6, 20, 40, 58])
def test_a_bin_that_a_repeat_has_crowded_is_sorted(shared):
    rng = random.Random(shared)
    pool = ["A" * shared + random_dna(60 - shared, rng) for _ in range(1500)]
    texts = rng.choices(pool, k=3000) + pool[:1] * 500
    counted = counting.count_bins(packed(texts), np.array([0, len(texts)]))
    assert list(as_dict(counted, 60).items()) == sorted(Counter(texts).items())


@given(st.integers(0, 999), st.integers(0, 200), st.integers(0, 200), st.integers(0, 55))
def test_the_intersection_equals_the_reference(seed, queried, stored, shared):
    rng = random.Random(seed)
    pool = [rng.choice("AT") * shared + random_dna(60 - shared, rng) for _ in range(300)]
    queries, database = (sorted(set(rng.sample(pool, count))) for count in (queried, stored))
    found = intersect(packed(queries), packed(database))
    assert found.tolist() == reference.intersect(queries, database)
