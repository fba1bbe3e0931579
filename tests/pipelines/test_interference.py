import pytest

import genstore as gs
from genstore.cli import main
from tests.system.pipelines import MB, scan

DRIVE = gs.SsdConfig(channels=2, blocks_per_plane=256, pages_per_block=32, spare_fraction=0.25)


@pytest.fixture(scope="module")
def job():
    return scan(40 * MB).run(ssd=DRIVE)


def test_each_side_pays_for_the_other(job):
    run = gs.interference(job, rate_iops=20_000, arrivals="even", request_bytes="16 KiB")
    assert run.requests == int(run.seconds * 20_000) + 1 == run.io_alone.requests
    assert run.job_alone.seconds == job.seconds
    # The scan saturates the channels, so it is longer by at least the requests' time on them.
    assert 1 < (run.seconds - job.seconds) / (run.requests * 16384 / 2.4e9) < 2
    assert run.slow_down == run.seconds / job.seconds
    table = run.latencies()
    assert table.loc[99, "beside_s"] == run.latency_s(99) > 2 * table.loc[99, "alone_s"]
    assert "steady state" in repr(run)

    fairer = run.replay(settings={"ssd.scheduler": "reads_first"})
    assert fairer.latency_s(99) < 0.8 * run.latency_s(99)
    lines = gs.plot_latency({"fifo": run, "reads first": fairer}).axes[0].lines
    assert [line.get_ydata()[0] / 1e6 for line in lines[:2]] == pytest.approx(
        [run.latency_s(0), run.io_alone.latency_s(0)]
    )


def test_writes_meet_garbage_collection_only_in_the_steady_state(job):
    loop = {"write_fraction": 1, "request_bytes": "16 KiB", "ssd": "sn640", "requests": 700}
    steady, empty = (gs.interference(job, steady=flag, **loop) for flag in (True, False))
    assert steady.write_amplification > 4 * empty.write_amplification
    assert steady.iops < empty.iops


def test_a_jobs_own_writes_are_no_amplification():
    store = gs.Store("out", gs.Work(5 * MB), [gs.Stage("own", gs.Work(5 * MB))])
    job = gs.Pipeline("writer", [store]).run(ssd=DRIVE)
    run = gs.interference(job, write_fraction=1, request_bytes="16 KiB", steady=False)
    assert run.write_amplification == 1


def test_the_summary_says_when_the_requests_ran_out(job):
    assert "ran out after" in repr(gs.interference(job, requests=10))
    assert "ran out after" not in repr(gs.interference(job, queue_depth=1))


def test_a_sweep_varies_the_load(job):
    table = gs.sweep(gs.interference(job, rate_iops=100), {"rate_iops": [1e3, 1e4]}, cache=False)
    assert 1 < table.slow_down[0] < table.slow_down[1]


def test_the_command_plays_a_trace_until_the_job_ends(job, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    job.save("job.json")
    (tmp_path / "io.csv").write_text(
        "".join(f"0,R,{n * 4096},4096,{n * 1000}\n" for n in range(99))
    )
    assert main("interference job.json io.csv --format alibaba --plot tail.svg".split()) == 0  # noqa: SIM905
    assert f"requests      {int(job.seconds * 1000) + 1}, at" in capsys.readouterr().err
    assert "beside the job" in (tmp_path / "tail.svg").read_text()


def test_there_must_be_a_job():
    for wrong in (gs.block_io(requests=1), scan(MB)):
        with pytest.raises(gs.ConfigError, match=r"no job|expected a run"):
            gs.interference(wrong)
