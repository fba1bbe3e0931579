"""`python -m benchmarks.drives` fits every measured drive. These are the quick cases."""

import gzip
import json
import tomllib

import pandas as pd
import pytest

import genstore as gs
from genstore.cli import main
from genstore.io import fio
from genstore.io.measurements import ClosedLoop
from genstore.studies.drives import rows

MEASURED = gs.example("drives.csv")
HEADER = "op,pattern,request_bytes,queue_depth,iops,mean_latency_us,p99_latency_us\n"
LONE = "read,random,4096,1,10000,99,120\n"


@pytest.fixture(autouse=True)
def _shorter_runs(monkeypatch):
    monkeypatch.setattr(rows, "_MEASURED_REQUESTS", 2**12)
    monkeypatch.setattr(rows, "_MEASURED_BYTES", 2**24)
    monkeypatch.setattr("genstore.studies.drives.search._STARTS", 8)


def test_two_runs_of_a_real_drive_predict_the_others(tmp_path, capsys):
    out, errors = tmp_path / 'my "drive".toml', tmp_path / "errors.csv"
    table = pd.read_csv(MEASURED).query("drive == '980-pro-1tb'")
    fit = gs.fit_drive(table.query("role == 'fit'"), ssd="ssd-m", capacity="1 TB", out=out)
    fitted = [key for key, basis in fit.basis.items() if basis == "fitted"]
    assert "read_latency_s" in fitted
    assert len(fitted) <= 4
    assert not [key for key in fitted if key.startswith(("write", "program", "map"))]
    assert fit.next_run.op == "write"
    assert fit.ssd.logical_bytes == pytest.approx(1e12, rel=0.001)

    assert gs.SystemConfig().changed(out).ssd == fit.ssd
    assert tomllib.loads(out.read_text())["ssd"]["name"] == 'my "drive"'
    marks = {
        line.split()[0]: line.split()[-1] for line in out.read_text().splitlines() if "  # " in line
    }
    assert marks == fit.basis
    stated = {"mode": "nm", "reads": "1 MB", "reference": "1 MB", "filtered": 0.5}
    for drive in (fit.ssd, out):
        used = gs.estimate_filter(**stated, ssd=drive).assumptions.set_index("key")
        assert used.basis[["ssd.read_latency_s", "ssd.ecc_bytes_per_s"]].tolist() == [
            "fitted",
            "assumed",
        ]
        assert used.low["ssd.dram_accesses_per_s"] == 100e6

    options = ["--drive", "980-pro-1tb", "--ssd", str(out), "--processes", "1", "-o", str(errors)]
    assert main(["validate", "drive", str(MEASURED), *options]) == 0
    assert "Worst error in p99 latency" in capsys.readouterr().err
    found = pd.read_csv(errors)
    assert list(found.columns[:5]) == [
        *("id", "simulated_iops", "simulated_mean_latency_us"),
        *("simulated_p99_latency_us", "simulated_watts"),
    ]
    assert (len(found), found.iops_error_pct.abs().max() < 5) == (9, True)


def test_a_known_drive_is_found_again():
    truth = gs.SsdConfig.preset("sn640").replace(
        program_latency_s=1.1e-3, write_overhead_s=11e-6, controller_watts=4, die_active_watts=0.1
    )
    workloads = [
        ClosedLoop("write", "sequential", *each) for each in [(2**12, 1), (2**14, 1), (2**16, 8)]
    ]
    records = [w._asdict() | rows.simulate(w, truth)._asdict() for w in workloads]
    settings = {"ssd.dies_per_channel": 3, "ssd.write_firmware_s": 2e-6}
    fit = gs.fit_drive(pd.DataFrame(records).drop(columns="busy"), ssd="sn640", settings=settings)
    for key in ("program_latency_s", "write_overhead_s", "controller_watts"):
        assert fit.basis[key] == "fitted"
        assert getattr(fit.ssd, key) == pytest.approx(getattr(truth, key), rel=0.07)
    assert fit.metrics()["fit_watts_worst_error_pct"] < 2
    assert (fit.basis["read_latency_s"], fit.ssd.read_latency_s) == (
        "assumed",
        truth.read_latency_s,
    )


@pytest.mark.parametrize("preset", ["860-pro", "980-pro", "sn640"])
def test_a_preset_is_the_drive_that_was_measured(preset, tmp_path):
    table = pd.read_csv(MEASURED).query(
        "role == 'fit' and request_bytes == 4096 and queue_depth == 1"
    )
    table[table.drive.str.startswith(preset) & table.watts.isna()].to_csv(
        tmp_path / "t", index=False
    )
    assert gs.validate("drive", tmp_path / "t", ssd=preset).iops_error_pct.abs().max() < 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONE + "read,random,4k,1,20000,,", "line 3: this contradicts line 2: .* same workload"),
        (LONE + "read,random,4096,2,90000,,", "cannot grow faster than the queue"),
        (LONE + "read,random,4096,32,3000,,", "a deeper queue is not that much slower"),
        (LONE + "read,random,64 KiB,1,30000,,", "larger requests cannot be"),
        ("read,random,4096,1,10000,99000,", "line 2: .* keep 990 requests outstanding"),
        ("read,random,4096,1,10000,99,0.12", "its p99 is 0.12 us"),
        ("read,random,131072,32,50000,,", "6.55 GB/s, but the link of ssd-m carries at most"),
        ("read,random,4096,1,,,", "it has no iops"),
        ("read,random,4096,1,0,,", "iops must be greater than 0"),
        ("erase,random,4096,1,9,,", "unknown op"),
        ("read,random,1000,1,9000,,", "line 2: request_bytes must be a multiple of 512"),
        ("", "no rows"),
    ],
)
def test_impossible_measurements_are_named(tmp_path, text, message):
    (tmp_path / "rows.csv").write_text(HEADER + text)
    with pytest.raises(gs.InputError, match=message):
        gs.fit_drive(tmp_path / "rows.csv", ssd="ssd-m", out=tmp_path / "drive.toml")
    assert not (tmp_path / "drive.toml").exists()


def test_reads_that_a_drive_makes_ahead_do_not_bend_the_fit(tmp_path):
    (tmp_path / "rows.csv").write_text(f"{HEADER}{LONE}read,sequential,4096,1,60000,,")
    with pytest.warns(gs.GenstoreWarning, match="does not read ahead"):
        table = gs.fit_drive(tmp_path / "rows.csv").table()
    assert table.role.tolist() == ["fit", "test"]
    assert abs(table.iops_error_pct.iloc[0]) < 2


def test_rows_of_several_drives_are_not_mixed():
    with pytest.raises(gs.ConfigError, match=r"choose one of 860-pro, .* with --drive"):
        gs.fit_drive(MEASURED)
    with pytest.raises(gs.ConfigError, match="needs an ssd"):
        gs.validate("drive", MEASURED)


def fio_job(iops, mean_us, group=0, op="read", **options):
    """As much of an entry of fio 3's JSON as is read."""
    done = {"iops": iops, "bw_bytes": iops * 4096, "lat_ns": {"mean": mean_us * 1e3}}
    done |= {"slat_ns": {"mean": 2000}, "clat_ns": {"percentile": {"99.000000": 498_000}}}
    parts = {"read": {"iops": 0}, "write": {"iops": 0}} | dict.fromkeys(op.split(), done)
    return {"jobname": "a", "groupid": group, "error": 0, "job options": options} | parts


def fio_json(*jobs):
    shared = {"direct": "1", "rw": "randread"}
    return json.dumps({"fio version": "fio-3.33", "global options": shared, "jobs": jobs}, indent=2)


@pytest.mark.parametrize(
    ("jobs", "workload"),
    [
        ([fio_job(80e3, 399, iodepth="32")], ("read", "random", 4096, 32)),
        ([fio_job(80e3, 399, iodepth="8", numjobs="4")], ("read", "random", 4096, 32)),
        ([fio_job(20e3, 399, iodepth="8", numjobs="4")] * 4, ("read", "random", 4096, 32)),
        (
            [fio_job(80e3, 12, op="write", rw="write", iodepth="32")],
            ("write", "sequential", 4096, 1),
        ),
    ],
    ids=["one job", "group_reporting", "clones", "a synchronous engine"],
)
def test_a_group_of_fios_jobs_is_one_run(jobs, workload):
    (run,) = fio.measurements_in(f"note: {{both}} are set\n{fio_json(*jobs)}\nDisk stats", "a.json")
    assert (run.workload, run.iops, run.p99_latency_us) == (workload, 80e3, 500)


def test_a_strided_job_is_not_taken_for_a_sequential_one():
    text = fio_json(fio_job(10e3, 99), fio_job(9e3, 99, 1, rw="read:4k"))
    with pytest.warns(gs.GenstoreWarning, match="left out"):
        assert [run.iops for run in fio.measurements_in(text, "a.json")] == [10e3]


def test_fios_files_are_fitted_as_people_keep_them(tmp_path):
    text = fio_json(fio_job(10e3, 99.5), fio_job(9e3, 99, 1, "read write", rw="randrw"))
    (path := tmp_path / "a.gz").write_bytes(
        gzip.compress(text.replace("\n", "\r\n").encode("utf-16"))
    )
    with pytest.warns(gs.GenstoreWarning, match="job 'a' is left out"):
        assert gs.fit_drive([path]).table().simulated_iops.item() == pytest.approx(10e3, rel=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (fio_json(fio_job(9e5, 1, direct="0")), "measured the page cache"),
        (fio_json(fio_job(9e3, 99) | {"error": 5}), "failed with error 5"),
        (fio_json(fio_job(9e3, 99))[:-40], "cut short"),
        ('{"seconds": 3}', "not the JSON of fio 3"),
        ("  read: IOPS=14.3k, BW=55.8MiB/s", "only --output-format=json"),
    ],
    ids=range(5),
)
def test_a_useless_file_of_fios_is_refused(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(gs.InputError, match=message):
        gs.fit_drive(tmp_path / "a.json")


def test_the_job_file_only_reads(capsys):
    assert main(["example", "drive.fio"]) == 0
    lines = gs.example("drive.fio").read_text().splitlines()
    assert capsys.readouterr().out.strip().endswith("drive.fio")
    assert {line for line in lines if line.startswith("rw=")} == {"rw=randread", "rw=read"}
