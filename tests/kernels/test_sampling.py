import numpy as np
from hypothesis import given, strategies as st

from genstore.kernels.sequences import sampling
from tests.helpers import as_sequences, dna
from tests.reference import sampling as reference


@given(st.lists(st.tuples(dna(), st.integers(1, sampling.MAX_K), st.integers(1, 9)), min_size=1))
def test_the_sample_is_that_of_the_plain_version(cases):
    texts, ks, spacings = zip(*cases, strict=True)
    found = sampling.sample(as_sequences(texts), np.array(ks), np.array(spacings))
    pairs = [list(zip(*(column.tolist() for column in each), strict=True)) for each in found]
    assert pairs == [reference.sample(*case) for case in cases]
