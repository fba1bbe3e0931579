"""The drive in a user's own SimPy environment."""

import pytest
import simpy
from hypothesis import given, strategies as st

import genstore as gs
from genstore import ssd
from genstore.testing import strategies


def test_requests_take_what_they_take_in_block_io():
    env = simpy.Environment(initial_time=5)
    drive, latencies = ssd.Drive(env, gs.SsdConfig.preset("ssd-m")), []

    def host():
        for number in range(40):
            latencies.append((yield drive.write(number * 2**17, "128 KiB")))

    env.run(env.process(host()))
    loop = {"pattern": "sequential", "request_bytes": 2**17, "queue_depth": 1, "requests": 40}
    run = gs.block_io(write_fraction=1, ssd="ssd-m", **loop)
    assert latencies == pytest.approx(run.latencies_s)
    assert drive.joules == pytest.approx(run.joules, rel=1e-3)
    dies, planes = drive.table("dies"), drive.table("planes")
    assert dies.programs.sum() == planes.valid_pages.sum() == 40 * 8
    assert dies.programs.equals(
        planes.valid_pages.groupby(["channel", "die"]).sum().rename("programs")
    )
    assert drive.table("channels").bytes.sum() == drive.from_host.bytes == 40 * 2**17


def test_a_read_inside_the_drive_spares_the_link():
    drive = ssd.Drive(env := simpy.Environment(), "ssd-l")
    inside, outside = (env.run(drive.read(0, "1 MiB", inside=flag)) for flag in (True, False))
    assert inside < outside - 2**20 / 550e6
    assert drive.dram.bytes == drive.to_host.bytes == 2**20


@given(strategies.drives(), st.data())
def test_the_valid_pages_are_those_written_and_not_trimmed_since(config, data):
    drive, live = ssd.Drive(env := simpy.Environment(), config), set()
    page, pages = config.page_bytes, config.logical_pages
    requests = st.tuples(st.booleans(), st.integers(0, pages - 1), st.integers(1, 12))
    for writes, first, count in data.draw(st.lists(requests, max_size=40)):
        end = min(first + count, pages)
        if writes:
            env.run(drive.write(first * page, (end - first) * page))
            live |= set(range(first, end))
        else:  # from within its first page, which therefore stays
            env.run(drive.trim(first * page + 512, (end - first) * page - 512))
            live -= set(range(first + 1, end))
        assert sum(plane.valid_pages for plane in drive.planes) == len(live)


def test_a_whole_drive_is_trimmed_at_once_and_nothing_lies_beyond_it():
    drive = ssd.Drive(env := simpy.Environment())
    end = drive.config.logical_bytes
    env.run(drive.write(0, 4096) & drive.write(end - 4096, 4096))
    env.run(drive.trim(0, end))
    assert drive.table("planes").valid_pages.sum() == 0
    for offset, nbytes in [(end, 1), (-1, 1), (0, 0), (0.5, 1), (0, 2**31)]:
        with pytest.raises(gs.ConfigError):
            drive.read(offset, nbytes)


def test_its_dram_and_its_link_take_sizes_as_text():
    drive = ssd.Drive(env := simpy.Environment())
    free = drive.dram.free_bytes
    drive.dram.allocate("table", "1 GiB")
    env.run(drive.dram.move("4 KiB") & drive.to_host.move("7 kB"))
    assert (drive.dram.bytes, env.now) == (4096, pytest.approx(1e-6))
    for size, error in [
        ("9 GiB", gs.CapacityError),
        ("much", gs.ConfigError),
        (-1, gs.ConfigError),
    ]:
        with pytest.raises(error):
            drive.dram.allocate("more", size)
    assert free - drive.dram.free_bytes == 2**30
