"""The `.cu` files, driven by the real host code on the emulator, equal their numba twins."""

import pytest
from hypothesis import given, settings, strategies as st

from genstore.kernels.cuda import chain
from genstore.kernels.cuda.trials.catalogue import TRIALS
from genstore.kernels.cuda.trials.comparing import differences
from tests.cuda.support import emulated

SIZES = st.one_of(st.integers(0, 70), st.integers(0, 3000), st.sampled_from([255, 1025, 5000]))


@pytest.mark.parametrize("name", TRIALS)
@settings(max_examples=settings().max_examples // 4)
@given(seed=st.integers(0, 2**32), size=SIZES, count=st.sampled_from([4, 1, 2, 3]))
def test_a_kernel_equals_its_twin(name, seed, size, count):
    assert differences(TRIALS[name], emulated(count, seed=seed), seed, size) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_piece_with_too_many_hits_is_halved(monkeypatch, seed):
    monkeypatch.setattr(chain, "_MOST_HITS", 10)
    assert differences(TRIALS["classifier's query"], emulated(2), seed, 1000) == []
