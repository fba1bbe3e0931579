import random

import numpy as np
import pytest
from hypothesis import given, strategies as st

from genstore.io.reference import Reference
from genstore.jobs.budget import Budget
from genstore.jobs.workers import Workers
from genstore.kernels.seeds import uniqueness
from genstore.stages.filtering import seed_map
from genstore.stages.filtering.em_index import EmIndex
from tests.helpers import dna, write_fasta
from tests.reference import uniqueness as reference

RULE = seed_map._RULE


def unpacked(packed):
    return (packed[:, None] >> np.arange(0, 8, 2) & 3).ravel().tolist()


@given(st.lists(dna(120), min_size=1, max_size=4), st.sampled_from([7, 100, 2**21]))
def test_the_seed_map_equals_the_reference(tmp_path_factory, contigs, stretch):
    contigs = [*contigs, contigs[0][5:], "A" * 1100]
    path, limits = tmp_path_factory.getbasetemp() / "seed map.fa", (Workers(1), Budget())
    packed = EmIndex.build(Reference(write_fasta(path, contigs)), *limits).reference
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(seed_map, "_STRETCH_BASES", stretch)
        found = unpacked(seed_map.SeedMap.build(Reference(path), packed, *limits).marks)
    expected = reference.marks(contigs, RULE.k, RULE.w, 1000)
    assert [
        found[at : at + len(c)] for at, c in zip(packed.contig_starts, contigs, strict=True)
    ] == expected


@pytest.mark.parametrize("mates", [1, 2])
def test_certainty_equals_the_reference(mates):
    rng, row = random.Random(mates), []
    while len(row) < 20_000:  # stretches that are mostly of one kind
        usual = rng.choice([1, 1, 1, 1, 2, 3])
        for _ in range(rng.randint(1, 30)):
            row += [0] * rng.randrange(11) + [usual if rng.random() < 0.9 else rng.randint(1, 3)]
    row = row[:20_000]
    packed = (np.reshape(row, (-1, 4)) << np.arange(0, 8, 2)).sum(axis=1).astype(np.uint8)
    fragments = []
    for _ in range(3000):
        start, size = rng.randrange(19_000), rng.randint(25, 800)
        one, two = (min(size, rng.choice([30, 42, 75, 100, 150, 300])) for _ in range(2))
        fragments.append([(start, start + one), (start + size - two, start + size)][:mates])
        rng.shuffle(fragments[-1])
    starts, ends = np.array(fragments).reshape(-1, 2).T.copy()
    expected = [reference.is_certain(row, places, RULE) for places in fragments]
    found = uniqueness.is_certain(packed, starts, ends - starts, mates, RULE)
    assert found.tolist() == np.repeat(expected, mates).tolist()
    assert 0.1 < np.mean(expected) < 0.9
    assert not uniqueness.is_certain(packed, starts * 0 - 1, ends - starts, mates, RULE).any()
    assert not uniqueness.is_certain(packed[:0], starts, ends - starts, mates, RULE).any()
