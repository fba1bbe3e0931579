import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies as st

from genstore.kernels.sequences.overlaps import without_overlap
from genstore.kernels.streaming import counting, kmers
from genstore.kernels.streaming.intersection import intersect, locate
from genstore.kernels.streaming.kmers import BINS
from genstore.kernels.streaming.read_starts import HASH_BITS, first_kmers
from genstore.stages.profiling.store import KmerStore, Room, parts
from genstore.testing.reference import reverse_complement
from tests.helpers import as_sequences, dna, mutate, random_dna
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
    places = {kmer: i for i, kmer in enumerate(database)}
    assert locate(packed(queries), packed(database)).tolist() == [
        places.get(q, -1) for q in queries
    ]


@given(st.lists(dna(100), max_size=20), KS)
def test_first_kmers_equal_the_reference_and_a_limit_keeps_the_least_hashes(texts, k):
    starts = first_kmers(as_sequences(texts), k, 2**HASH_BITS)
    assert spelled(starts[["high", "low"]], k) == reference.first_kmers(texts, k)
    half = first_kmers(as_sequences(texts), k, limit := 2 ** (HASH_BITS - 1))
    assert half.tolist() == starts[starts["hash"] < limit].tolist()


@given(dna(150), st.integers(0, 150), st.integers(0, 150), KS, st.integers(0, 99))
def test_mates_are_cut_as_the_reference_cuts_them(fragment, one, two, k, seed):
    first = mutate(fragment[:one], 0.02, random.Random(seed))
    second = reverse_complement(fragment)[:two]
    cut = without_overlap(as_sequences(["ACGT", first]), as_sequences(["TT", second]), k)
    assert cut.lengths.tolist() == [2, len(reference.without_overlap(first, second, k))]


@pytest.mark.parametrize("length", [150, 170, 240, 241, 400])
def test_a_pair_gives_each_kmer_of_its_fragment_once(length):
    fragment = random_dna(length, length)
    first, second = fragment[:150], reverse_complement(fragment)[:150]
    kept = without_overlap(as_sequences([first]), as_sequences([second]), 60).lengths[0]
    once = dict.fromkeys(reference.count([first, second], 60), 1)
    assert reference.count([first, second[:kept]], 60) == once
