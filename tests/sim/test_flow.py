import pytest
from hypothesis import given, strategies as st

from genstore import Work
from genstore.sim.flow import Charge, Cursor

sizes = st.integers(0, 300)
segments = st.lists(
    st.builds(lambda a, b, out, n: Work(out, {"x": n}, bytes_in=(a, b)), *[sizes] * 4)
)


@given(segments, st.integers(1, 50), st.integers(1, 50), st.integers(1, 50))
def test_steps_keep_their_limits_and_conserve_the_work(work, left, right, room):
    cursor, steps = Cursor(work, [Charge(None, lambda w: (w.ops["x"], w.bytes_out))]), []
    while cursor.has_work():
        steps.append(cursor.take([left, right], room))
    assert all(
        s.bytes_in[0] <= left and s.bytes_in[1] <= right and s.bytes_out <= room for s in steps
    )
    for i in range(2):
        assert sum(step.bytes_in[i] for step in steps) == sum(w.bytes_in[i] for w in work)
    bytes_out = sum(w.bytes_out for w in work)
    assert (
        sum(step.bytes_out for step in steps) == sum(step.traffic[0] for step in steps) == bytes_out
    )
    assert sum(step.seconds[0] for step in steps) == pytest.approx(sum(w.ops["x"] for w in work))
