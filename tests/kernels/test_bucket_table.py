from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, strategies as st

from genstore.kernels.hashing import bucket_table
from genstore.kernels.hashing.bucket_table import LAYOUTS, BucketTable, Occupancy, TableShape
from tests.reference import bucket_table as plain
from tests.reference.condensed import lists_of

shapes = st.builds(
    TableShape,
    bucket=st.integers(1, 8),
    layout=st.sampled_from(LAYOUTS),
    limit=st.sampled_from([1, 3, 8, 254]),
    group=st.sampled_from([1, 4, 32]),
)
KEYS = [*range(12), 2**32 - 2]
pairs = st.lists(st.tuples(st.sampled_from(KEYS), st.integers(0, 50)), min_size=20, max_size=120)


def filled(pairs, slots, shape, dtype=np.uint32):
    table = BucketTable.empty(slots, shape, dtype)
    keys, values = zip(*pairs, strict=True)
    return table, bucket_table.insert(table, np.array(keys, np.uint32), np.array(values, dtype))


def retrieved(table):
    values, bounds = bucket_table.retrieve(table, np.array([*KEYS, 99], np.uint32))
    lists = [values[a:b].tolist() for a, b in pairwise(bounds)]
    return {key: found for key, found in zip([*KEYS, 99], lists, strict=True) if found}


@given(pairs, st.integers(1, 100), shapes)
def test_every_value_lies_where_the_probing_order_puts_it(pairs, slots, shape):
    table, (done, dropped) = filled(pairs, slots, shape)
    found = {}
    for slot in range(table.slots):
        cells = table.values[slot * table.value_step :][: table.bucket].tolist()
        if values := [value for value in cells if value != 2**32 - 1]:
            found[slot] = (table.keys[slot * table.key_step], values)
    assert (found, done, dropped) == plain.insert(pairs, table.groups, shape)
    assert retrieved(table) == lists_of(pairs[:done], shape.limit)


@given(pairs, shapes, st.randoms(use_true_random=False))
def test_contents_and_occupancy_do_not_depend_on_the_order(pairs, shape, rng):
    expected = lists_of(pairs, shape.limit)
    counts = np.array([len(values) for values in expected.values()])
    rng.shuffle(pairs)
    table, outcome = filled(pairs, len(pairs), shape)
    assert outcome == (len(pairs), len(pairs) - counts.sum())
    assert lists_of(zip(*table.items(), strict=True), 999) == expected
    used = shape.slots_for(counts)
    assert table.occupancy() == Occupancy.of(shape, 4, table.slots, used, counts.sum())


@pytest.mark.parametrize(("layout", "slot_bytes"), [("soa", 36), ("aos", 40)])
def test_wide_values(layout, slot_bytes):
    shape, wide = TableShape(layout=layout), [(3, 2**63 + n) for n in range(9, 0, -1)]
    table, _ = filled(wide, 20, shape, np.uint64)
    assert retrieved(table) == lists_of(wide, 254)
    assert shape.slot_bytes(8) == slot_bytes
    assert table.occupancy() == (3 / 20, 9 / 80, (3 * (slot_bytes - 32) + 72) / (20 * slot_bytes))
