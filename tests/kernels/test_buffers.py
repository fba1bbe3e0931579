import numpy as np
import pytest

from genstore.kernels.compiling.buffers import recycled


@pytest.mark.parametrize(
    "keep", [lambda a: a[5:][3:], lambda a: a.view(np.uint32)[1:], lambda a: a[8:].data]
)
def test_a_buffer_is_lent_again_only_when_its_last_view_has_gone(keep):
    first = recycled(2**21)
    address, view = first.ctypes.data, keep(first)
    del first
    others = [recycled(2**21) for _ in range(20)]
    assert address not in [other.ctypes.data for other in others]
    del view
    assert recycled(2**22).ctypes.data == address
