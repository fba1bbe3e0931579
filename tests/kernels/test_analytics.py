import numpy as np
from hypothesis import given, strategies as st

from genstore.kernels.applications import analytics
from genstore.kernels.sequences import spans
from tests.reference import analytics as plain


def texts(alphabet, most):
    return st.lists(st.sampled_from(alphabet), max_size=most).map(bytes)


def joined(parts):
    lengths = np.array([len(part) for part in parts], np.int64)
    text = np.frombuffer(bytearray(b"".join(parts)), np.uint8)
    return text, lengths.cumsum() - lengths, lengths.cumsum()


@given(st.lists(texts(b"AB\r\n ", 80), max_size=6), st.randoms())
def test_spans_and_tails_are_copied(parts, rng):
    text, starts, ends = joined(parts)
    rows = np.array([rng.randrange(len(parts)) for _ in parts], np.int64)
    chosen = zip(starts[rows], ends[rows], strict=True)
    assert bytes(spans.packed(text, starts[rows], ends[rows])) == plain.packed(bytes(text), chosen)
    lengths = np.array([rng.randint(0, len(b"".join(p.split()))) for p in parts], np.int64)
    assert bytes(spans.tails(text, ends, lengths)) == plain.tails(bytes(text), ends, lengths)


@given(st.lists(texts(b"AAAAB\xff", 150), max_size=6), texts(b"AAAAB\xff", 5) | st.just(b"A" * 64))
def test_lines_with_the_pattern_are_found(lines, pattern):
    lines = [*lines, b"B" + pattern, pattern[1:]]
    assert analytics.containing(*joined(lines), pattern).tolist() == plain.containing(
        lines, pattern
    )


@given(st.integers(0, 5), st.integers(1, 70), st.sampled_from([np.uint8, np.int32]), st.randoms())
def test_distances_are_exact(count, dimensions, dtype, rng):
    draw = np.random.default_rng(rng.getrandbits(32))
    low, high = max(np.iinfo(dtype).min, -(2**23)), min(np.iinfo(dtype).max, 2**23)
    rows, queries = (draw.integers(low, high, (n, dimensions), dtype, True) for n in (count, 3))
    expected = plain.squared_distances(rows.tolist(), queries.tolist())
    assert analytics.squared_distances(rows, queries).tolist() == expected


@given(st.lists(st.binary(min_size=32, max_size=32), max_size=5), st.binary(max_size=64))
def test_shared_bytes_are_counted_once(keys, query):
    keys = [*keys, (query * 32 or b"x" * 32)[:32]]
    array = joined(keys)[0].reshape(-1, 32)
    assert analytics.overlaps(array, query).tolist() == plain.overlaps(keys, query)


@given(
    texts([0, 0, 0, 2, 3, 4, 5, 9, 200, 1], 60), st.integers(1, 20), st.integers(1, 9), st.data()
)
def test_run_length_codes_decode_however_they_are_cut(codes, row_bytes, rows, data):
    cut = data.draw(st.integers(0, len(codes)))
    array, place = joined([codes])[0], np.zeros(2, np.int64)
    first, used = analytics.decode_rle8(array[:cut], place, row_bytes, rows)
    second, _ = analytics.decode_rle8(array[used:], place, row_bytes, rows)
    assert bytes(first) + bytes(second) == plain.decode_rle8(codes, row_bytes, rows)
