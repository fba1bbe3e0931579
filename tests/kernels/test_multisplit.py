import numpy as np
import pytest
from hypothesis import given, strategies as st

from genstore.kernels.devices.multisplit import multisplit
from tests.reference import multisplit as reference


@given(st.data(), st.sampled_from([1, 3, 8, 256]), st.sampled_from(["u4", "f8", "u8,u8", "u4,u8"]))
def test_it_is_a_stable_partition(data, count, dtype):
    parts = np.array(data.draw(st.lists(st.integers(0, count - 1), max_size=70)), np.uint8)
    values = np.arange(2 * len(parts)).astype(dtype)[::2]
    (split, numbers), sizes = multisplit(parts, count, values, np.arange(len(parts)))
    assert (split.tolist(), sizes.tolist()) == reference.multisplit(parts, count, values.tolist())
    assert (values[numbers] == split).all()


def test_every_element_needs_a_part_that_exists():
    with pytest.raises(ValueError, match="a part below 2"):
        multisplit(np.array([0, 2], np.uint8), 2, np.zeros(2))
    with pytest.raises(ValueError, match="for each element"):
        multisplit(np.array([0, 1], np.uint8), 2, np.zeros(3))
