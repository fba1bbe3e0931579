import numpy as np
from hypothesis import given, settings, strategies as st

from genstore.kernels.formats import fastx, names
from tests.reference import names as reference

stems = st.sampled_from(["", "a", "a/1", "SRR1.2", "b_"])
separators = st.sampled_from(["", *"/._:|#-", "x"])
marks = st.sampled_from(
    [
        "",
        *"01234fRF",
        "1_A",
        "2_A",
        "2_C",
        "2:A",
        "12",
        "R1",
        "r2",
        "R3",
        "fwd",
        "REV",
        "forward",
        "reverse",
        "xreverse",
        "left",
    ]
)
starts = st.builds(str.__add__, stems, separators)


def parsed(headers):
    text = np.frombuffer(bytearray("".join(f">{h}\nA\n" for h in headers), "ascii"), np.uint8)
    records = fastx.Records.room_for(text, len(headers))
    fastx.parse(records, False, True, 2**30, 1)
    return records


@settings(max_examples=300)
@given(starts, starts | st.none(), st.lists(st.tuples(marks, marks), min_size=20, max_size=20))
def test_mates_are_told_as_by_the_reference(start, other, endings):
    pairs = [(start + a, (start if other is None else other) + b) for a, b in endings]
    first = parsed([f"{one} 1:N" if one else "" for one, _ in pairs])
    second = parsed([f" \t{two}" for _, two in pairs])
    assert names.are_mates(first, second).tolist() == [reference.are_mates(*p) for p in pairs]
