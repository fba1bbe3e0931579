from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.errors import CapacityError
from tests.cuda.support import emulate_backend

KEYS = st.one_of(st.integers(0, 9), st.integers(0, 2**32 - 2))
DIRECT = {"gpu.strategy": "direct"}


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
@settings(max_examples=settings().max_examples // 5)
@given(
    data=st.data(),
    gpus=st.sampled_from([4, 1, 2, 3, 8]),
    dtype=st.sampled_from(["uint32", "uint64"]),
    bucket=st.integers(1, 8),
    layout=st.sampled_from(["soa", "aos"]),
    limit=st.sampled_from([None, 1, 3]),
)
def test_it_equals_a_dict_of_sorted_lists(backend, data, gpus, dtype, bucket, layout, limit):
    pairs = st.lists(st.tuples(KEYS, st.integers(0, np.iinfo(dtype).max - 1)), max_size=60)
    with pytest.MonkeyPatch.context() as patch:
        if backend == "cuda":
            emulate_backend(patch)
        shape = {"dtype": dtype, "bucket": bucket, "layout": layout, "limit": limit}
        table = gs.MultiValueTable(1000, gpus, **shape, backend=backend, settings=DIRECT)
    plain, inserted = defaultdict(list), 0
    for batch in (data.draw(pairs), data.draw(pairs)):
        table.insert([key for key, _ in batch], [value for _, value in batch])
        inserted += len(batch)
        for key, value in batch:
            plain[key] = sorted([*plain[key], value])[:limit]
    kept = sum(map(len, plain.values()))
    asked = [*plain, *data.draw(st.lists(KEYS))]
    found = table.retrieve(asked).result
    assert [values.tolist() for values in found] == [plain[key] for key in asked]
    assert found.values.dtype == dtype
    assert (len(table), table.dropped) == (kept, inserted - kept)


def filled(pairs, gpus, **options):
    keys = np.random.default_rng(0).integers(0, 2**32 - 1, pairs)
    table = gs.MultiValueTable(pairs, gpus, **{"backend": "cpu", **options})
    return table, keys, table.insert(keys, np.arange(pairs))


def test_both_back_ends_give_the_same_cost_and_occupancy(monkeypatch):
    launched, outcomes = emulate_backend(monkeypatch), []
    for backend in ("cpu", "cuda"):
        table, keys, run = filled(3000, 4, backend=backend)
        found = table.retrieve(keys)
        assert found.result.values.tolist() == list(range(3000))
        outcomes.append((run.seconds, found.seconds, table.occupancy()))
    assert outcomes[0] == outcomes[1]
    assert 0.6 < table.occupancy().keys < 0.8
    assert {"assign_owners", "scatter_parts", "insert_pairs", "retrieve_values"} <= set(launched)


def test_weak_scaling_holds_with_a_plan_and_breaks_with_direct_copies():
    planned, direct = {}, {}
    for gpus in (2, 4, 8):
        run = filled(gpus * 2**15, gpus, bucket=1)[2].replay(scale={"pairs": f"{2 * gpus} GB"})
        planned[gpus], direct[gpus] = run.seconds, run.replay(settings=DIRECT).seconds
        steps = run.breakdown()["seconds"]
        assert steps["insert"] == pytest.approx(2e9 / 8 / 1.6e9, rel=0.03)
        assert list(steps.index) == ["multisplit", "all-to-all", "insert"]
    assert planned[8] < 1.05 * planned[2]
    assert direct[8] > 2 * planned[8]  # past four, some GPUs have only PCIe between them


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_full_table_says_so_from_then_on(monkeypatch, backend):
    if backend == "cuda":
        emulate_backend(monkeypatch)
    table = gs.MultiValueTable(200, backend=backend)
    with pytest.raises(CapacityError, match="full on GPU 0"):
        table.insert(np.arange(1000), np.arange(1000))
    with pytest.raises(CapacityError, match="build it anew"):
        table.retrieve([1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capacity": 0}, "capacity must be greater than 0"),
        ({"capacity": 4e9}, "does not fit: it needs 100 GB on each GPU"),
        ({"gpus": 9}, "8"),
        ({"bucket": 9}, "bucket must be at most 8"),
        ({"layout": "rows"}, "unknown layout"),
        ({"dtype": "int32"}, "uint32 or uint64"),
        ({"dtype": "words"}, "uint32 or uint64"),
        ({"limit": 0}, "limit must be greater than 0"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(gs.ConfigError, match=message):
        gs.MultiValueTable(**{"capacity": 10, "backend": "cpu", **options})


@pytest.mark.parametrize(
    ("keys", "values", "message"),
    [
        ([2**32 - 1], [0], "keys must be from 0 to 4,294,967,294, but one is 4294967295"),
        (np.array([-1]), [0], "but one is -1"),
        ([0], [2**32], "values must be from 0"),
        ([0.5], [0], "keys must be integers"),
        (np.ones(1), [0], "keys must be integers"),
        (["a"], [0], "keys must be integers"),
        (7, [0], "one row"),
        ([[1, 2]], [0], "one row"),
        ([1, 2], [0], "2 keys but 1 values"),
    ],
)
def test_numbers_are_never_wrapped_or_rounded(keys, values, message):
    table = gs.MultiValueTable(10, backend="cpu")
    with pytest.raises(gs.ConfigError, match=message):
        table.insert(keys, values)
    assert len(table) == 0
