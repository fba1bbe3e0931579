import numpy as np
from hypothesis import given, strategies as st

from genstore.io.shelf import Bins, Shelf, Spilled


@given(st.lists(st.lists(st.integers(0, 39), max_size=20), max_size=6), st.integers(0, 500))
def test_bins_give_back_their_rows_in_order_wherever_they_lay(runs, allowance):
    bins = Bins(Shelf(allowance), np.int64)
    for run in runs:
        rows = np.array(sorted(run, key=lambda n: n // 10), np.int64)
        bins.add(rows, np.searchsorted(rows // 10, range(5)))
    expected = [[n for run in runs for n in run if n // 10 == i] for i in range(4)]
    assert [bins[i].tolist() for i in range(4)] == expected
    assert bins.largest_bytes == 8 * max(map(len, expected))


def test_only_what_is_past_the_allowance_spills():
    shelf = Shelf(100)
    assert [isinstance(shelf.put(np.arange(n)), Spilled) for n in (10, 10, 2)] == [0, 1, 0]
