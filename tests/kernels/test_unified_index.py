import random

import numpy as np
from hypothesis import given, settings, strategies as st

from genstore.kernels.seeds import unified_index
from tests.helpers import as_sequences, dna, either_strand, mutate, piece_of, random_dna
from tests.reference import unified_index as reference


def merged(genomes):
    indexes = [
        np.sort(unified_index.index_entries(as_sequences([text]), np.zeros(1, np.int64))[0])
        for text in genomes
    ]
    return unified_index.merge(indexes, [len(text) for text in genomes])


@settings(max_examples=50)
@given(st.lists(dna(200), min_size=1, max_size=3), st.integers(0, 999), st.sampled_from([0.0, 0.5]))
def test_the_merged_index_and_its_places_equal_the_reference(genomes, seed, least_share):
    index, expected, rng = merged(genomes), reference.unified(genomes), random.Random(seed)
    assert [(e >> 34, e % 2**34 >> 1, e & 1) for e in index.entries.tolist()] == expected
    reads = [either_strand(mutate(piece_of(genomes, rng, 300), 0.03, rng), rng) for _ in range(5)]
    placed = unified_index.place(as_sequences(reads), index, least_share, np.ones(len(genomes)))
    for read, position, score in zip(reads, *placed, strict=True):
        top, cells = reference.places(read, expected, least_share)
        if score:
            assert score == top
            assert (position, True) in cells
        else:
            assert not cells or not all(enough for _, enough in cells)


def test_reads_that_fit_two_genomes_are_shared_by_their_priors():
    text = random_dna(5000, 0)
    reads = as_sequences([text[start : start + 150] for start in range(0, 4800, 5)])
    placed = unified_index.place(reads, merged([text, text]), 0.5, np.array([3.0, 1.0]))
    assert placed.scores.all()
    assert 0.68 < np.mean(placed.positions < len(text)) < 0.82
