import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import genstore as gs
from genstore.studies.sweeps import tasks
from tests.system.pipelines import pipeline, sieve

GRID = {"ssd.channels": [4, 8, 16], "placement": ["host", "storage"]}


@pytest.fixture(scope="module")
def stated():
    return gs.estimate_filter(mode="nm", reads="12.4 GB", reference="14.6 MB", filtered=0.99)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(gs.example("lambda.fa.gz"), "ref.fa.gz")
    shutil.copy(gs.example("nanopore_reads.fq.gz"), "reads.fq.gz")
    return "ref.fa.gz", "reads.fq.gz"


@pytest.fixture
def counted(monkeypatch):
    """How many points were replayed, and how often the kernels ran."""
    counts = {"points": 0, "kernels": 0}
    replay, run = tasks.replay_points, tasks.run_kernels

    def replay_points(record, points):
        counts["points"] += len(points)
        return replay(record, points)

    def run_kernels(recipe, whole):
        counts["kernels"] += 1
        return run(recipe, whole)

    monkeypatch.setattr(tasks, "replay_points", replay_points)
    monkeypatch.setattr(tasks, "run_kernels", run_kernels)
    return counts


def test_each_row_is_what_replay_and_compare_give(stated):
    grid = {"ssd": ["ssd-l", "ssd-h"], "scale.reads": ["1 GB", "3x"], "host": "darwin"} | GRID
    table = gs.sweep(stated, grid, cache=False)
    assert len(table) == 24
    assert list(table.columns[:6]) == [*grid, "seconds"]
    assert table.error.isna().all()
    for row in table.iloc[::5].to_dict("records"):
        run = stated.replay(
            ssd=row["ssd"],
            host="darwin",
            scale={"reads": row["scale.reads"]},
            settings={"ssd.channels": row["ssd.channels"]},
            placement=row["placement"],
        )
        for figure in ("seconds", "joules", "flash_bytes", "link_bytes", "bottleneck"):
            assert row[figure] == getattr(run, figure)
        assert row["speed_up"] == run.compare().speed_up[row["placement"]]
        assert row["area_mm2"] == pytest.approx(run.components.area_mm2.sum())


def test_a_list_of_points_may_spell_its_keys_in_any_way(stated):
    points = [
        {"scale.reads": "1 GB", "ssd.channels": 4, "placement.chain": "host"},
        {"scale": {"reads": 10**9}, "ssd": {"channels": 4}, "placement": {"chain": "host"}},
        {
            "scale": {"reads": "1GB"},
            "settings": {"ssd.channels": np.int64(4)},
            "placement.chain": "HOST",
        },
        {"variant": "base"},
        {"placement": "base"},
        {},
    ]
    table = gs.sweep(stated, points)
    assert table.seconds[:3].nunique() == 1
    assert list(table.speed_up[3:5]) == [1, 1]
    assert table.seconds[5] == stated.seconds
    assert table.placement[1] == "chain=host"


def test_rows_of_one_sweep_are_the_points_of_another(stated):
    table = gs.sweep(stated, [{"ssd.channels": 4}, {"ssd": "ssd-l"}, {"scale.reads": "1 GB"}])
    pd.testing.assert_frame_equal(gs.sweep(stated, table, cache=False), table)


def test_the_table_tells_changed_drives_apart_and_says_what_is_projected():
    drive = gs.SsdConfig.preset("ssd-l")
    grid = {"ssd": [drive, drive.replace(channels=2)], "scale.d": [None, "2x"]}
    table = gs.sweep(pipeline(sieve("s", gs.Dataset("d", [(10**6, 10**6)]))).run(), grid)
    assert list(table.ssd[::2]) == ["ssd-l", "ssd-l,channels=2"]
    assert list(table.projected) == [False, True] * 2


def test_a_point_that_fails_is_a_row_with_its_error(stated):
    points = [{"ssd.channels": 0}, {"scale.reads": "900 TB"}, {"variant": "none"}, {"drives": 2}]
    table = gs.sweep(stated, points)
    assert list(table.seconds.isna()) == list(table.error.notna()) == [True, True, True, False]
    assert "greater than 0" in table.error[0]
    assert "does not fit" in table.error[1]
    assert "base" in table.error[2]
    with pytest.warns(gs.GenstoreWarning, match="every point failed.*did you mean 'channels'"):
        gs.sweep(stated, {"ssd.chanels": [4, 8]})


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"placemnt": ["host"]}, {}, "did you mean 'placement'"),
        ({"channels": [4]}, {}, "did you mean ssd.channels"),
        ({"scale": ["1 GB"]}, {}, "as in scale.reads"),
        ({"ssd.channels": []}, {}, "no values"),
        ("ssd.channels", {}, "takes a grid"),
        ([4, 8], {}, "takes a grid"),
        ({4: [8]}, {}, "keys are names"),
        ({"placement": "host", "placement.seed": "host"}, {}, "whole and in parts"),
        ({"drives": range(1, 10**12)}, {}, "at most"),
        (GRID, {"executor": "dask"}, "unknown executor"),
        (GRID, {"executor": 4}, "a Dask client"),
        (GRID, {"workers": 0}, "greater than 0"),
        (GRID, {"cache": __file__}, "cannot cache"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_refused(stated, grid, options, message):
    with pytest.raises(gs.GenstoreError, match=message):
        gs.sweep(stated, grid, **options)


def test_no_points_make_an_empty_table(stated):
    table = gs.sweep(stated, [])
    assert table.empty
    assert {"seconds", "error"} < set(table.columns)


def test_kernel_parameters_run_the_kernels_once_each_and_write_nothing(files, counted, tmp_path):
    run = gs.filter_reads(*files, mode="nm", out="kept.fq", dropped="rest.fq", report="run.json")
    large = run.replay(scale={"reads": "10 GB"}, ssd="ssd-l")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    os.chdir(tmp_path.parent)
    table = gs.sweep(large, {"keep": ["matching", "unmatched", "all"]} | GRID, cache=False)
    assert counted["kernels"] == 3
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert list(table.kept[:12:6]) == [run.result.kept.sum(), (~run.result.kept).sum()]
    assert table.seconds[3] == large.seconds
    assert table.error[12:].str.contains("unknown keep").all()


def test_an_output_that_a_function_needs_goes_elsewhere(files, tmp_path):
    run = gs.map_reads(*files, preset="map-ont", out="out.paf")
    (tmp_path / "out.paf").write_text("mine")
    table = gs.sweep(run, {"preset": ["map-pb"]})
    assert table.filter_rate[0] > 0.5
    assert (tmp_path / "out.paf").read_text() == "mine"
    with pytest.raises(gs.ConfigError, match="unknown key 'out'"):
        gs.sweep(run, {"out": ["out.paf"]})


def test_a_saved_run_is_replayed_but_has_no_kernels(stated, tmp_path):
    stated.save(tmp_path / "run.json")
    pd.testing.assert_frame_equal(gs.sweep(tmp_path / "run.json", GRID), gs.sweep(stated, GRID))
    with pytest.raises(gs.ConfigError, match="sweep a function"):
        gs.sweep(tmp_path / "run.json", {"filtered": [0.5]})


def test_a_function_gives_the_kernel_parameters_of_ones_own_pipeline():
    def run(size):
        return pipeline(sieve("s", gs.Dataset("d", [(10**6 // size, 10**6 // size)]))).run()

    table = gs.sweep(run, {"size": [1, 2, 0], "ssd": ["ssd-l", "ssd-h"]})
    assert table.seconds[1] == run(1).seconds > table.seconds[3]
    assert table.error[4].startswith("ZeroDivisionError")


def test_the_cache_goes_by_content(files, counted, tmp_path):
    (tmp_path / "drive.toml").write_text("channels = 4")
    run = gs.filter_reads(*files, mode="nm")
    grid = {"rule": ["lossless", "paper"], "ssd": ["drive.toml", "ssd-l"]}

    def again():
        counted.update(points=0, kernels=0)
        table = gs.sweep(run, grid, cache="cache", workers=1)
        return table, counted["kernels"], counted["points"]

    first, *work = again()
    assert work == [2, 4]
    second, *work = again()
    assert work == [0, 0]
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    (tmp_path / "drive.toml").write_text("channels = 2")
    assert again()[1:] == (0, 2)
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(path.read_bytes().replace(b"1", b"2")[:-9])
    assert again()[1:] == (2, 4)
    shutil.copy(gs.example("pacbio_reads.fq.gz"), files[1])
    assert list(again()[0].total) == [40] * 4


def test_a_killed_sweep_resumes(stated, counted, tmp_path):
    stated.save(tmp_path / "run.json")
    grid = {"ssd.channels": [4, 8], "host.cores": list(range(1, 16))}
    script = f"""
import glob, os, genstore as gs
from genstore.studies.sweeps import tasks
replay = tasks.replay_points
def replay_points(*arguments):
    if any(map(os.path.getsize, glob.glob("cache/*.jsonl"))):
        os.kill(os.getpid(), 9)
    return replay(*arguments)
tasks.replay_points = replay_points
gs.sweep("run.json", {grid}, cache="cache", workers=1)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    table = gs.sweep(tmp_path / "run.json", grid, cache=tmp_path / "cache", workers=1)
    assert 0 < counted["points"] < 30
    pd.testing.assert_frame_equal(table, gs.sweep(stated, grid, cache=False), check_exact=True)


def test_threads_processes_and_dask_agree_though_a_worker_is_killed(stated, tmp_path):
    grid = {"filtered": [0.5, 0.99, 2], "host.cores": [8, 64]} | GRID
    expected = gs.sweep(stated, grid, cache=False, workers=1)

    def check(executor, cache=False):
        table = gs.sweep(stated, grid, cache=cache, executor=executor)
        pd.testing.assert_frame_equal(table, expected, check_exact=True)

    check("processes")
    with ThreadPoolExecutor(3) as pool:
        check(pool)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # it still serves /health
    marker = tmp_path / "killed"

    class KillTheFirstAtWork(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if finish == "executing" and "replay_points" in str(key):
                with suppress(FileExistsError):
                    marker.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    with LocalCluster(2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        client.register_plugin(KillTheFirstAtWork())
        check(client)
    assert marker.exists()
