from hypothesis import given, settings, strategies as st

from genstore.sim.clock import Clock
from genstore.sim.station import Bus
from genstore.sim.wire import Wire

moves = st.lists(st.tuples(st.integers(1, 9), st.integers(0, 2)), min_size=1, max_size=4)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.integers(0, 30), moves, max_size=6))
def test_a_wire_serves_as_a_plain_bus_does(senders):
    def play(kind):
        clock, ends = Clock(), []
        bus = kind(clock, 1.0)

        def send(start, transfers):
            yield clock.timeout(start + start / 64)  # never at the instant of another's event
            for nbytes, priority in transfers:
                yield bus.move(nbytes, priority)
                ends.append((start, clock.now))

        for start, transfers in senders.items():
            clock.start(str(start), send(start, transfers))
        clock.finish()
        return ends, bus.busy_s, bus.bytes

    assert play(Wire) == play(Bus)
