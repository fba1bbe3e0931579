"""What real drives have beyond the papers', each against a time or a count worked out by hand."""

import pytest
import simpy

import genstore as gs
from genstore import ssd
from tests.ssd.drives import SMALL
from tests.system.pipelines import scan

BARE = SMALL.replace(link_bytes_per_s=1e15)
ONE_DIE = BARE.replace(channels=1, dies_per_channel=1)
PACKED = {"map_unit_bytes": 4096, "write_buffer_bytes": "1 MiB"}
READ_S = 290e-9 + 52.5e-6 + 4096 / 1.2e9
SENDING_S = 361e-9 + 816e-9 + 32768 / 1.2e9  # of a row of both planes
WRITES = {"write_fraction": 1, "requests": 4000}


def started(config, **changes):
    env = simpy.Environment()
    return env, ssd.Drive(env, config.replace(**changes))


@pytest.mark.parametrize("unit", [0, 4096])
def test_a_buffered_write_ends_early_is_read_from_dram_and_reaches_the_flash(unit):
    env, drive = started(BARE, **PACKED | {"map_unit_bytes": unit})
    assert env.run(drive.write(0, 4096)) < 1e-9
    assert env.run(drive.read(0, 4096)) < 1e-9
    assert 700e-6 < env.run(drive.flush()) < 701e-6 + SENDING_S
    assert env.run(drive.read(0, 4096)) == pytest.approx(READ_S)


def test_packed_random_writes_drain_at_the_rate_of_whole_rows():
    config = ONE_DIE.replace(blocks_per_plane=10**4)
    packed, paged = (gs.block_io(ssd=config.replace(**keys), **WRITES) for keys in (PACKED, {}))
    assert packed.iops == pytest.approx(8 / (SENDING_S + 700e-6), rel=0.01)
    assert packed.write_amplification == pytest.approx(1, abs=0.01)
    assert paged.write_amplification == 4


@pytest.mark.parametrize("buffer", [0, 4096, "64 KiB"])
def test_a_buffer_too_small_for_the_open_rows_pads_them(buffer):
    config = BARE.replace(map_unit_bytes=4096, write_buffer_bytes=buffer)
    run = gs.block_io(ssd=config, write_fraction=1, requests=300)
    assert 2 < run.write_amplification <= 8
    assert gs.block_io(ssd=config, write_fraction=1, requests=2, request_bytes="1 MiB").iops > 0


def test_part_of_a_unit_is_merged_with_the_old_one_unless_that_is_still_in_dram():
    env, drive = started(ONE_DIE, **PACKED)
    env.run(drive.write(0, 512) & drive.write(512, 512))
    env.run(drive.flush())
    assert drive.dies[0].counts == [0, 2, 0]
    env.run(drive.write(1024, 512))
    env.run(drive.flush())
    assert drive.dies[0].counts == [1, 4, 0]


def test_only_scattered_writes_add_to_the_maps_log():
    config = gs.SsdConfig(channels=1, map_log_bytes=1024, **PACKED)
    scattered, ordered = (
        gs.block_io(ssd=config, pattern=pattern, **WRITES).write_amplification
        for pattern in ("random", "sequential")
    )
    assert (scattered, ordered) == pytest.approx((1.25, 1), abs=0.01)


def test_each_type_of_page_has_its_own_latencies():
    config = ONE_DIE.replace(
        planes_per_die=1, bits_per_cell=3, read_step_s=12e-6, program_step_s=1e-4
    )
    loop = {"ssd": config, "pattern": "sequential", "request_bytes": 16384, "queue_depth": 1}
    reads, writes = (gs.block_io(write_fraction=w, requests=4, **loop).latencies_s for w in (0, 1))
    assert reads - reads[0] == pytest.approx([0, 12e-6, 0, 0])
    assert writes - writes[0] == pytest.approx([0, 100e-6, 200e-6, 0])


def test_a_lone_request_is_the_sum_of_its_steps():
    keys = {"ecc_bytes_per_s": 4096e6, "command_interval_s": 2e-6, "read_firmware_s": 4e-6}
    keys |= {"read_overhead_s": 8e-6, "write_firmware_s": 16e-6, "write_overhead_s": 32e-6}
    env, drive = started(BARE, **keys, **PACKED, write_firmware_bytes_per_s=64e6)
    assert env.run(drive.read(0, 4096)) == pytest.approx(READ_S + 15e-6)
    assert env.run(drive.write(0, 4096)) == pytest.approx(114e-6)
    assert env.run(drive.trim(0, 4096)) == pytest.approx(50e-6)


@pytest.mark.parametrize(
    ("keys", "iops", "bottleneck"),
    [
        ({"command_interval_s": 50e-6}, 20_000, "controller"),
        ({"read_firmware_s": 100e-6, "cores": 2}, 20_000, "drive_cores"),
        ({"ecc_bytes_per_s": 40.96e6}, 20_000, "ecc"),
    ],
)
def test_each_part_of_the_controller_can_be_the_ceiling(keys, iops, bottleneck):
    run = gs.block_io(
        ssd=BARE.replace(blocks_per_plane=999, **keys), queue_depth=128, requests=5000
    )
    assert (run.iops, run.bottleneck) == (pytest.approx(iops, rel=0.03), bottleneck)


@pytest.mark.parametrize("fidelity", ["page", "burst"])
def test_scans_pay_for_page_types_and_ecc(fidelity):
    def seconds(**keys):
        config = gs.SsdConfig(channels=1, dies_per_channel=1, fidelity=fidelity, **keys)
        return scan(300 * 32768).run(ssd=config).seconds

    assert seconds(bits_per_cell=3, read_step_s=30e-6) - seconds() == pytest.approx(300 * 10e-6)
    assert seconds(ecc_bytes_per_s=1e8) == pytest.approx(300 * 32768 / 1e8, rel=0.01)


@pytest.mark.parametrize(
    ("keys", "wait_s", "delay_s"),
    [
        ({"max_suspends": 1}, 2 * (SENDING_S + 700e-6) - 100e-6, 0),
        ({"scheduler": "reads_first"}, SENDING_S + 600e-6, READ_S),
        ({"scheduler": "reads_first", "max_suspends": 1}, 20e-6, 20e-6 + READ_S),
    ],
    ids=["in order", "reads first", "suspension"],
)
def test_a_read_behind_two_programs(keys, wait_s, delay_s):
    env, drive = started(ONE_DIE, suspend_s=20e-6, **keys)
    write = drive.write(0, "64 KiB")
    env.run(100e-6)
    assert env.run(drive.read("1 MiB", 4096)) == pytest.approx(wait_s + READ_S)
    assert env.run(write) == pytest.approx(2 * (SENDING_S + 700e-6) + delay_s)


def test_a_program_is_suspended_only_so_often():
    env, drive = started(ONE_DIE, scheduler="reads_first", max_suspends=2)

    def reads():
        for _ in range(3):
            yield env.timeout(50e-6)
            latencies.append((yield drive.read("1 MiB", 4096)))

    latencies, _ = [], drive.write(0, "32 KiB")
    env.run(env.process(reads()))
    assert latencies == pytest.approx([READ_S, READ_S, READ_S + SENDING_S + 550e-6])
    assert drive.dies[0].suspensions == 2
