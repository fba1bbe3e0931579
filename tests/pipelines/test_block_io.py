import json
import math

import pytest

import genstore as gs
from genstore.cli import main
from tests.ssd.drives import SMALL


def trace_of(tmp_path, *lines):
    path = tmp_path / "io.trace"
    path.write_text("\n".join(lines))
    return path


def test_a_trace_arrives_at_its_own_times(tmp_path):
    trace = trace_of(tmp_path, "5000000000 0 0 32 0", "6000000000 0 0 8 1")
    run = gs.block_io(trace, ssd=SMALL)
    assert (run.bytes_written, run.bytes_read) == (16384, 4096)
    assert run.latencies_s == pytest.approx([716.4e-6, 56.8e-6], rel=0.001)
    assert run.seconds == pytest.approx(1 + run.latencies_s[1])
    assert (run.latency_s(50), run.latency_s(99)) == tuple(run.latencies_s[::-1])


def test_waiting_for_a_queue_entry_counts_as_latency(tmp_path):
    one_entry = SMALL.replace(queue_entries=1)
    trace = trace_of(tmp_path, *(f"0 0 {32 * page} 8 1" for page in range(4)))
    expected = pytest.approx([56.8e-6 * n for n in (1, 2, 3, 4)], rel=0.001)
    assert gs.block_io(trace, ssd=one_entry).latencies_s == expected
    assert gs.block_io(ssd=one_entry, queue_depth=4, requests=4).latencies_s == expected


def test_addresses_past_the_end_are_an_error_unless_they_may_wrap(tmp_path):
    trace = trace_of(tmp_path, "0 0 0 32 0", f"0 0 {SMALL.logical_bytes // 512} 8 0")
    with pytest.raises(gs.InputError, match=r"line 2 reaches 4.1 kB past the end.* --wrap"):
        gs.block_io(trace, ssd=SMALL)
    run = gs.block_io(trace, ssd=SMALL, wrap=True)
    assert run.components.loc["flash_dies", "bytes"] == 3 * 16384  # the second write merges


def test_each_device_is_an_address_space_of_its_own(tmp_path):
    def pages_moved(second, **options):
        trace = trace_of(tmp_path, "7,W,0,16384,5", f"{second},W,0,4096,9000")
        run = gs.block_io(trace, format="alibaba", ssd=SMALL, **options)
        return run.components.loc["flash_dies", "bytes"] / 16384

    assert [pages_moved(7), pages_moved(8), pages_moved(8, device=8)] == [3, 2, 1]


def test_an_iolog_without_times_is_a_closed_loop_that_keeps_its_waits(tmp_path):
    reads = [f"f read {page * 16384} 4096" for page in range(4)]
    trace = trace_of(tmp_path, "fio version 2 iolog", *reads, "f wait 900 0", reads[0])
    one, four = (gs.block_io(trace, ssd=SMALL, queue_depth=depth) for depth in (None, 4))
    assert one.latencies_s == pytest.approx([56.8e-6] * 5, rel=0.001)
    assert one.seconds == pytest.approx(956.8e-6, rel=0.001) == four.seconds
    assert four.latency_s(100) > one.latency_s(100) * 1.05
    with pytest.raises(gs.ConfigError, match="leave out queue_depth"):
        gs.block_io(trace_of(tmp_path, "0 0 0 8 1"), queue_depth=4)


def test_a_long_trace_is_not_held_and_replays_from_its_file(tmp_path, monkeypatch):
    trace = trace_of(tmp_path, *(f"{n}0000 0 {n * 32} 8 {n % 2}" for n in range(300)))
    held = gs.block_io(trace, ssd=SMALL)
    monkeypatch.setattr("genstore.system.recorded.MOST_KEPT", 10)
    monkeypatch.setattr("genstore.system.ordinary.MOST_LATENCIES", 100)
    run = gs.block_io(trace, ssd=SMALL, report=tmp_path / "run.json")
    assert (
        run.requests,
        len(run.latencies_s),
        run._record.trace.requests["recording"]["kept"],
    ) == (300, 100, [])
    assert (run.mean_latency_s, run.latency_s(100)) == (held.mean_latency_s, held.latency_s(100))
    assert set(run.latencies_s) <= set(held.latencies_s)
    assert gs.replay(tmp_path / "run.json").seconds == held.seconds
    trace.write_text("0 0 0 8 1")
    with pytest.raises(gs.ConfigError, match="is gone or has changed"):
        run.replay()
    assert held.replay().seconds == held.seconds


def test_poisson_arrivals_at_one_die_wait_as_in_an_m_d_1_queue():
    config = SMALL.replace(channels=1, dies_per_channel=1, planes_per_die=1, blocks_per_plane=10**4)
    service_s = 290e-9 + 52.5e-6 + 4096 / 1.2e9
    poisson, even = (
        gs.block_io(ssd=config, rate_iops=0.5 / service_s, arrivals=arrivals)
        for arrivals in ("poisson", "even")
    )
    assert even.iops == pytest.approx(0.5 / service_s, rel=0.001)
    assert even.latency_s(100) == pytest.approx(even.latency_s(0))
    assert poisson.mean_latency_s - even.mean_latency_s == pytest.approx(service_s / 2, rel=0.06)


def test_the_seed_alone_decides_a_run():
    def latencies(seed):
        return list(gs.block_io(ssd=SMALL, write_fraction=0.5, requests=200, seed=seed).latencies_s)

    assert latencies(1) == latencies(1) != latencies(2)


def test_warming_up_ages_the_drive_and_is_not_measured():
    config = SMALL.replace(channels=1, dies_per_channel=1, spare_fraction=0.4)
    options = {"ssd": config, "write_fraction": 1, "request_bytes": "16 KiB", "requests": 500}
    fresh, aged = gs.block_io(**options), gs.block_io(**options, warmup_requests=10_000)
    assert (fresh.write_amplification, fresh.erases, fresh.max_erase_count) == (1, 0, 0)
    assert aged.write_amplification > 1.5
    assert aged.max_erase_count > 5
    assert aged.bytes_written == fresh.bytes_written
    assert aged.joules > fresh.joules


def test_the_summary_says_that_it_is_simulated():
    run = gs.block_io(requests=100, settings={"ssd.channels": 1, "ssd.dies_per_channel": 1})
    assert math.isnan(run.write_amplification)
    assert run.bottleneck == "flash_dies"
    assert run.joules == pytest.approx(run.components["joules"].sum())
    for text in (repr(run), run._repr_html_()):
        assert "Simulated on ssd-h" in text
        assert "nan" not in text


def test_the_command_reports_what_the_function_returns(tmp_path, capsys):
    report = tmp_path / "io.json"
    assert main(["io", "--requests", "50", "--ssd", "ssd-c", "--report", str(report)]) == 0
    saved = json.loads(report.read_text())
    assert saved["seconds"] == gs.block_io(requests=50, ssd="ssd-c").seconds
    assert saved["write_amplification"] is None
    assert "Simulated on ssd-c" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--request-bytes", "4kB"], "multiple of 512"),
        (["--write-fraction", "30"], "at most 1"),
        (["--queue-depth", "0"], "greater than 0"),
        (["--pattern", "zipf"], "unknown io.pattern"),
        (["--set", "host.cores=2"], "no effect"),
        (["--set", "ssd.dram_bytes=1MB"], "too little"),
        (["absent.trace"], "No such file"),
        (["absent.trace", "--seed", "4"], "leave out seed"),
        (["--format", "msr"], "is for a trace"),
        (["--arrivals", "even"], "give rate_iops"),
        (["--write-fraction", "0.6", "--trim-fraction", "0.6"], "more than 1"),
    ],
)
def test_bad_options_leave_one_message_and_no_file(tmp_path, capsys, arguments, message):
    assert main(["io", *arguments, "--report", str(tmp_path / "io.json")]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
