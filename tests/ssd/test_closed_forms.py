"""Times that follow from the parameters by hand."""

import math

import pytest

import genstore as gs
from genstore.sim.clock import Clock
from genstore.ssd.device import Device
from tests.ssd.drives import SMALL, elapsed

PAGE_S = SMALL.page_bytes / SMALL.channel_bytes_per_s
READ_COMMAND_S = SMALL.read_command_s + SMALL.read_command_extra_plane_s
FAST_LINK = SMALL.replace(link_bytes_per_s=1e15)


def batch_seconds(config, data_out=True, batches=400):
    clock = Clock()
    read = Device(clock, config).scan("data", data_out).read_next

    def scan():
        yield read(batches * config.batch_bytes)

    return elapsed(clock, scan()) / batches


@pytest.mark.parametrize(
    ("changes", "expected_s"),
    [
        ({"arbitration": "data_out_first"}, READ_COMMAND_S + 52.5e-6 + 8 * PAGE_S),
        ({"arbitration": "commands_first"}, 4 * READ_COMMAND_S + 8 * PAGE_S),
        ({"dies_per_channel": 1}, READ_COMMAND_S + 52.5e-6 + 2 * PAGE_S),
        ({"dies_per_channel": 2}, READ_COMMAND_S + 52.5e-6 + 2 * PAGE_S),
        ({"dies_per_channel": 1, "cache_read": True}, READ_COMMAND_S + 52.5e-6),
        (
            {"dies_per_channel": 1, "cache_read": True, "read_latency_s": 3e-6},
            READ_COMMAND_S + 2 * PAGE_S,
        ),
    ],
    ids=["convoy", "saturated", "one die", "two", "cache read hides transfers", "and sensing"],
)
def test_scan_rate(changes, expected_s):
    assert batch_seconds(SMALL.replace(**changes)) == pytest.approx(expected_s, rel=0.003)


def test_pages_that_stay_in_their_dies_cost_only_sensing():
    expected_s = READ_COMMAND_S + 52.5e-6
    assert batch_seconds(SMALL, data_out=False) == pytest.approx(expected_s, rel=0.001)


def test_one_read_is_the_sum_of_its_steps():
    config = SMALL.replace(link_payload_bytes=128, link_bytes_per_s=1e9)
    wire_bytes = (4 + 28) + (4 + 28) + (64 + 28) + 32 * (128 + 28) + (16 + 28)
    expected_s = wire_bytes / (1e9 * 156 / 128) + 290e-9 + 52.5e-6 + PAGE_S / 4
    assert gs.block_io(ssd=config, requests=1).mean_latency_s == pytest.approx(expected_s)


def test_one_write_is_the_sum_of_its_steps():
    run = gs.block_io(ssd=FAST_LINK, requests=1, write_fraction=1, request_bytes="16 KiB")
    assert run.mean_latency_s == pytest.approx(361e-9 + PAGE_S + 700e-6)


@pytest.mark.parametrize("program_s", [700e-6, 10e-6])
def test_sequential_write_rate(program_s):
    config = FAST_LINK.replace(program_latency_s=program_s)
    run = gs.block_io(
        ssd=config,
        pattern="sequential",
        write_fraction=1,
        request_bytes=config.batch_bytes,
        requests=300,
    )
    load_s = 361e-9 + 816e-9 + 2 * PAGE_S
    expected = config.batch_bytes / max(load_s + program_s, 4 * load_s)
    assert run.throughput_bytes_per_s == pytest.approx(expected, rel=0.003)
    assert run.write_amplification == 1


def test_greedy_collection_and_its_cost():
    blocks, pages, trigger, spare = 512, 32, 25, 0.3
    config = FAST_LINK.replace(channels=1, dies_per_channel=1, planes_per_die=1).replace(
        blocks_per_plane=blocks, pages_per_block=pages, spare_fraction=spare
    )
    run = gs.block_io(
        ssd=config,
        write_fraction=1,
        request_bytes="16 KiB",
        queue_depth=1,
        warmup_requests=60_000,
        requests=10_000,
    )
    # The map's block and two half-filled open ones are lost beside the free ones.
    ratio, k = (blocks - trigger - 2) / (blocks * (1 - spare)), 1 + 1 / (2 * pages)
    valid = 0.5
    for _ in range(200):
        valid = math.exp(-ratio * k * (1 - valid))
    assert run.write_amplification == pytest.approx(1 / (k * (1 - valid)), rel=0.02)
    programs = run.write_amplification * 10_000
    expected_s = (
        programs * (361e-9 + PAGE_S + 700e-6)
        + (programs - 10_000) * (290e-9 + 52.5e-6 + PAGE_S)
        + run.erases * (220e-9 + 3.5e-3)
    )
    assert run.seconds == pytest.approx(expected_s)


def test_sata_shares_one_wire_between_reads_and_writes():
    def throughput(link):
        config = SMALL.replace(link=link, link_bytes_per_s=1e7)
        options = {"write_fraction": 0.5, "request_bytes": "16 KiB", "requests": 1000}
        return gs.block_io(ssd=config, **options).throughput_bytes_per_s

    assert throughput("sata3") == pytest.approx(1e7, rel=0.02)
    assert throughput("pcie3") > 1.1e7
