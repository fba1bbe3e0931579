from itertools import pairwise

import numpy as np
from hypothesis import example, given, strategies as st

from genstore.kernels.hashing import minhash
from genstore.kernels.hashing.minhash import Sketching
from genstore.kernels.sequences import dust
from genstore.kernels.sequences.bases import Sequences
from tests.helpers import as_sequences, dna, random_dna
from tests.reference import dust as plain_dust, minhash as plain

sketchings = st.builds(
    Sketching,
    k=st.sampled_from([1, 4, 11, 15, 16]),
    stride=st.sampled_from([1, 20, 63, 64, 65, 112, 113]),
    size=st.sampled_from([1, 5, 16, 22, 32]),
    scaled=st.booleans(),
    unique=st.booleans(),
)


def windows_of(sequences, sketching):
    features, bounds, firsts = minhash.sketch(sequences, sketching)
    windows = [features[a:b].tolist() for a, b in pairwise(bounds)]
    return [windows[a:b] for a, b in pairwise(firsts)]


@given(st.lists(dna(200), max_size=4), sketchings)
@example([random_dna(5000, 1), "A" * 300, "N" * 200 + random_dna(2100, 2)], Sketching())
@example(["A" * 70 + random_dna(57, 3), "AC" * 45 + random_dna(37, 4)], Sketching(unique=True))
@example([random_dna(300, 5)], Sketching(k=1, stride=128))
def test_sketches_equal_the_plain_ones(texts, sketching):
    expected = [plain.sketch(text, sketching) for text in texts]
    assert windows_of(as_sequences(texts), sketching) == expected


def test_sequences_may_lie_anywhere_in_their_text():
    texts = [random_dna(700, seed) for seed in range(9)]
    bases, starts, ends = as_sequences(texts)
    order = np.array([7, 2, 3, 8, 0])
    found = windows_of(Sequences(bases, starts[order], ends[order]), Sketching())
    assert found == [plain.sketch(texts[i], Sketching()) for i in order]


def test_a_tandem_repeat_has_no_unique_features():
    repeats = [(unit * 127)[:127] for unit in ("A", "AT", "CAG", "TTAGGG", random_dna(50, 1))]
    assert windows_of(as_sequences(repeats), Sketching(unique=True)) == [[[]]] * len(repeats)


@given(st.lists(dna(pieces=8), max_size=3), st.sampled_from([5, 12, 20, 60]))
@example([random_dna(8170, 1) + "CA" * 14 + random_dna(99, 2)], 20)
@example(["ACGTTGCA" * 9, "", "A" * 31, "A" * 31 + "N" + "TAA" * 3000, "AT" * 16], 17)
def test_masking_equals_the_plain_one(texts, level):
    masked = dust.mask(as_sequences(texts), level).bases.tobytes().decode()
    assert masked == "".join(plain_dust.mask(text, level) for text in texts)
