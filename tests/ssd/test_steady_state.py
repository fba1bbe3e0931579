"""The drawn steady state, against one that is reached write by write."""

import pytest
import simpy
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore import ssd
from genstore.testing import strategies

PLANE = gs.SsdConfig(
    channels=1, dies_per_channel=1, planes_per_die=1, blocks_per_plane=300, pages_per_block=32
)
PACKED = PLANE.replace(
    planes_per_die=2, pages_per_block=8, map_unit_bytes=4096, write_buffer_bytes=2**18
)


@pytest.mark.parametrize("spare", [0.2, 0.3])
@pytest.mark.parametrize("config", [PLANE, PACKED], ids=["paged", "packed"])
def test_it_amplifies_writes_as_one_that_was_written_to(config, spare):
    config = config.replace(spare_fraction=spare)
    units = config.logical_bytes // config.unit_bytes
    loop = {
        "ssd": config,
        "write_fraction": 1,
        "request_bytes": config.unit_bytes,
        "requests": units // 3,
    }
    drawn, written = (
        gs.block_io(steady=True, **loop),
        gs.block_io(warmup_requests=6 * units, **loop),
    )
    assert drawn.write_amplification == pytest.approx(written.write_amplification, rel=0.07)
    assert drawn.write_amplification > 1.8


@pytest.mark.parametrize("config", [PLANE, PACKED], ids=["paged", "packed"])
def test_it_holds_from_the_first_write(config):
    config = config.replace(channels=64, spare_fraction=0.3, write_buffer_bytes=2**24)
    loop = {"ssd": config, "write_fraction": 1, "request_bytes": 16384, "requests": 1500}
    first, later = (gs.block_io(steady=True, warmup_requests=n, **loop) for n in (0, 10_000))
    assert first.write_amplification == pytest.approx(later.write_amplification, rel=0.1)


def test_a_few_writes_meet_their_share_of_garbage_collection():
    """Each die gets less than a row, so this rests on the rows that it began with."""
    wide = PACKED.replace(channels=128, blocks_per_plane=150, spare_fraction=0.25)
    loop = {"ssd": wide.replace(write_buffer_bytes=2**24)}
    loop |= {"write_fraction": 1, "steady": True}
    few, many = (gs.block_io(requests=n, **loop).write_amplification for n in (400, 3000))
    assert few == pytest.approx(many, rel=0.2)


def test_trims_make_room_and_lower_the_amplification():
    loop = {"ssd": PACKED.replace(spare_fraction=0.15), "write_fraction": 0.5, "steady": True}
    kept, trimmed = (gs.block_io(trim_fraction=share, **loop) for share in (0, 0.5))
    assert trimmed.write_amplification < 0.7 * kept.write_amplification
    assert trimmed.bytes_trimmed + trimmed.bytes_written == 10_000 * 4096


def test_a_real_drive_collects_garbage_on_all_of_its_dies_at_once():
    run = gs.block_io(ssd="sn640", write_fraction=1, steady=True, requests=2000)
    assert 7 < run.write_amplification < 10  # 1 / (1 - u) at its 6.3% of spare space is 8.2
    assert run.components.utilisation["flash_dies"] > 0.7


@settings(max_examples=60)
@given(strategies.drives(), st.booleans(), st.booleans(), st.data())
def test_the_valid_units_are_those_not_trimmed_since_they_were_written(
    config, packed, steady, data
):
    if packed:
        config = config.replace(map_unit_bytes=512, write_buffer_bytes=2 * config.batch_bytes)
    unit, units = config.unit_bytes, config.logical_bytes // config.unit_bytes
    drive = ssd.Drive(env := simpy.Environment(), config, steady=steady)
    live = set(range(units * steady))
    requests = st.tuples(st.booleans(), st.integers(0, units - 1), st.integers(1, 200))
    for writes, first, count in data.draw(st.lists(requests, max_size=12)):
        extent = range(first, min(first + count, units))
        env.run((drive.write if writes else drive.trim)(first * unit, len(extent) * unit))
        live = live.union(extent) if writes else live.difference(extent)
        assert sum(block.valid for pool in set(drive.planes) for block in pool.blocks) == len(live)
