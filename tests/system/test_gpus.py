"""Stages on GPUs and collectives in loops, against times worked out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from tests.system.pipelines import MB, dataset, pipeline, scan, sieve

GB = 10**9
NVLINK = 24.2e9


def chain(gpus, nbytes=200 * MB, rate=1e15, **options):
    """From the drive through the host and these GPUs, and back to the host."""
    stage = sieve("parse", dataset("data", nbytes))
    for number, gpu in enumerate(gpus):
        stage = sieve(f"query {number}", stage, gpu=gpu, step="query", **options)
    return pipeline(sieve("report", stage), gpus=max(gpus) + 1, gpu_rates={"bytes": rate})


def loop(gpus=8, nbytes=GB // 10, strategy="optimal"):
    def rounds():
        for _ in range(2):
            works = [gs.Work(ops={"keys": (1 + g) * 10**6, "launches": 3}) for g in range(gpus)]
            yield [
                gs.Stage(f"sort on GPU {gpu}", work, gpu=gpu, working_bytes=GB, step="sort")
                for gpu, work in enumerate(works)
            ]
            yield gs.Collective(
                "swap", "all-to-all", np.full((gpus, gpus), nbytes), strategy=strategy
            )

    return gs.Pipeline(
        "loop",
        rounds=rounds(),
        gpus=gpus,
        gpu_rates={"keys": 1e9},
        host_rates={"keys": 1e7},
        sizes={"text": 1000},
        scales_with={"sort": "text", "swap": "text", "launches": "nothing"},
    )


@pytest.mark.parametrize(
    ("gpus", "settings", "bottleneck", "bytes_per_s"),
    [
        ([0, 1], {"gpu.rates.bytes": 1e9}, "gpu0", 1e9),
        ([0, 0], {"gpu.speed": 2e-6}, "gpu0", 1e9),
        ([0, 1], {"gpu.pcie_bytes_per_s": "1 GB/s"}, "pcie_to_gpus", 1e9),
        ([0, 1], {"gpu.nvlink_bytes_per_s": "1 GB/s"}, "nvlink", 1e9),
        ([0, 3], {"gpu.nvlink_bytes_per_s": "1 GB/s"}, "nvlink", 2e9),
        ([0, 5, 2], {"gpu.pcie_bytes_per_s": "2 GB/s"}, "pcie_between_gpus", 1e9),
        ([0, 7], {"gpu.preset": "dgx-h100", "gpu.nvlink_bytes_per_s": 1e8}, "nvlink", 1.8e9),
    ],
)
def test_a_chain_goes_at_the_pace_of_its_slowest_part(gpus, settings, bottleneck, bytes_per_s):
    page = chain(gpus).run(settings=settings | {"ssd.fidelity": "page"})
    burst = page.replay(settings={"ssd.fidelity": "burst"})
    assert page.seconds == pytest.approx(200 * MB / bytes_per_s, rel=0.04)
    assert burst.seconds == pytest.approx(page.seconds, rel=0.01)
    assert page.components["busy_seconds"].max() == pytest.approx(
        page.components.loc[bottleneck, "busy_seconds"]
    )
    assert (burst.components["bytes"] == page.components["bytes"]).all()
    assert page.components.loc["pcie_from_gpus", "bytes"] == 200 * MB


@settings(max_examples=15)
@given(
    st.sampled_from(["dgx-1", "dgx-h100"]),
    st.lists(st.tuples(st.integers(0, 7), st.sampled_from([0.1, 1, 2])), min_size=1, max_size=3),
    st.sampled_from([1e9, 1e10, 1e12]),
)
def test_burst_agrees_with_page_behind_a_barrier(preset, stages, rate):
    stage, barriers = dataset("data", 60 * MB), [sieve("load", dataset("index", 5 * MB), gpu=1)]
    for number, (gpu, share) in enumerate(stages):
        stage = sieve(f"stage {number}", stage, share, gpu=gpu, barriers=barriers)
    page = pipeline(sieve("report", stage), gpus=8, gpu_rates={"bytes": rate}).run(
        settings={"gpu.preset": preset, "gpu.buffer_bytes": "2 MB", "ssd.fidelity": "page"}
    )
    burst = page.replay(settings={"ssd.fidelity": "burst"})
    assert burst.seconds == pytest.approx(page.seconds, rel=0.01)


def test_a_slow_gpu_holds_back_the_one_before_it():
    first = sieve("first", dataset("data", 100 * MB), gpu=0)
    last = gs.Stage("last", lambda size: (None, gs.Work(ops={"slow": size})), [first], gpu=1)
    run = pipeline(last, gpus=2, gpu_rates={"bytes": 1e10, "slow": 1e8}).run(
        settings={"gpu.buffer_bytes": "4 MB"}
    )
    assert run.timeline(10)["gpu0"].iloc[:9].min() > 0


def test_tables_lie_in_the_memory_of_their_gpu():
    run = chain([0, 1], tables={"index": 20 * GB}).run()
    assert run.setup_seconds > 2 * 20 * GB / 8e9  # a copy for each, over the drive's link
    with pytest.raises(gs.ConfigError, match=r"index \(20 GB\) does not fit: gpu.memory_bytes"):
        run.replay(settings={"gpu.preset": "p100-quad"})
    with pytest.raises(gs.ConfigError, match="does not fit"):
        run.replay(scale={"index": "2x"})
    assert run.replay(scale={"index": "2x"}, placement="host").seconds > 0


def test_buffers_take_memory_unless_the_working_memory_includes_them():
    small = {"gpu.memory_bytes": "3 MB"}
    with pytest.raises(gs.ConfigError, match="the buffer from parse to query 0"):
        chain([0], MB).run(settings=small)
    run = chain([0], MB, tables={"index": 2 * MB}, working_bytes=MB).run(settings=small)
    assert run.setup_seconds > 0


def test_lookups_take_whole_sectors_of_the_gpus_memory():
    def probe():
        yield None, gs.Work(lookups=10**9, lookup_bytes=8 * 10**9)

    run = gs.Pipeline("probe", [gs.Stage("probe", probe, gpu=0)], gpus=1).run()
    assert (run.bottleneck, run.seconds) == ("gpu_memory", pytest.approx(1 / 4.3))
    assert run.replay(settings={"gpu.memory_accesses_per_s": 1e12}).seconds == pytest.approx(
        32 / 900
    )


def test_a_loop_gives_its_time_by_step():
    run = loop().run()
    steps = run.breakdown()["seconds"]
    assert steps["sort"] == pytest.approx(2 * (8e-3 + 3 * 7e-6))
    assert steps["swap"] == pytest.approx(2 * 8 / 3 * 0.1 * GB / NVLINK, rel=0.1)
    assert steps.sum() == pytest.approx(run.seconds)
    assert run.breakdown("stage")["seconds"].to_dict() == pytest.approx(steps.to_dict())
    assert "8 x V100" in repr(run)
    assert "By step" in repr(run)


def test_stages_that_overlap_give_their_own_times():
    run = chain([0, 1], rate=1e9).run()
    assert run.breakdown("stage").loc["query", "seconds"] == pytest.approx(0.2)
    assert list(run.breakdown().index) == ["report"]


@pytest.mark.parametrize(
    "settings",
    [
        {"gpu.topology": "dgx-1-alternative"},
        {"gpu.preset": "dgx-h100"},
        {"gpu.strategy": "rings"},
        {"gpu.launch_s": 0, "ssd.fidelity": "burst"},
    ],
)
def test_replay_gives_what_a_new_run_gives(settings, tmp_path):
    run = loop().run()
    run.save(tmp_path / "run.json")
    expected = loop().run(settings=settings)
    assert expected.seconds != run.seconds
    for replayed in (
        run.replay(settings=settings),
        gs.replay(tmp_path / "run.json", settings=settings),
    ):
        assert (replayed.seconds, replayed.joules) == (expected.seconds, expected.joules)


def test_scaling_stretches_kernels_collectives_and_memory_but_not_launches():
    run = loop(2).run()
    steps = run.replay(scale={"text": "10x"}).breakdown()["seconds"]
    assert steps["sort"] == pytest.approx(2 * (20e-3 + 3 * 7e-6))
    assert steps["swap"] == pytest.approx(loop(2, GB).run().breakdown()["seconds"]["swap"])
    with pytest.raises(gs.ConfigError, match="working memory of sort on GPU 0"):
        run.replay(scale={"text": "40x"})
    with pytest.raises(gs.ConfigError, match="swap on GPU 0"):
        loop(2, 9 * GB).run()


def test_comparing_gives_the_host_and_every_strategy():
    run = loop(4).run()
    table = run.compare()
    assert table.loc["optimal", "seconds"] == table.loc["storage", "seconds"] == run.seconds
    assert table.loc["rings", "seconds"] > run.seconds
    assert "gpu0" not in run.replay(placement="host").components.index
    assert table.loc["host", "seconds"] == pytest.approx(2 * (1e7 / 64e7 + 3.2 * GB / 204.8e9))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gpus": 4}, "takes a new run"),
        ({"gpu.count": 4}, "takes a new run"),
        ({"gpu.preset": "p100-quad"}, "8 GPUs are asked for, but the machine has 4"),
        ({"gpu.preset": "dgx1"}, "did you mean 'dgx-1'"),
        ({"gpu.rates.kyes": 1}, "unknown rate of the GPUs"),
        ({"gpu.topology": "0-1:x"}, "no entry of a link table"),
    ],
)
def test_replay_refuses_what_cannot_be(settings, message):
    with pytest.raises(gs.ConfigError, match=message):
        loop().run().replay(settings=settings)


def test_a_pipeline_must_declare_its_gpus_and_their_rates():
    with pytest.raises(gs.ConfigError, match="is 1, but there are 1 GPUs"):
        pipeline(sieve("a", dataset("data", MB), gpu=1), gpus=1).run()
    with pytest.raises(gs.ConfigError, match="no rate in the pipeline's gpu_rates"):
        pipeline(sieve("a", dataset("data", MB), gpu=0), gpus=1).run()
    with pytest.raises(gs.ConfigError, match="among 1 GPUs"):
        gs.Pipeline("a", rounds=[gs.Collective("b", "scatter", [[1]])]).run()
    with pytest.raises(gs.ConfigError, match="not that of a scatter"):
        gs.Collective("b", "scatter", [[1, 1], [1, 1]])


def test_pipelines_share_their_links():
    def swapping(name):
        return gs.Pipeline(name, rounds=[gs.Collective("b", "scatter", [[0, GB], [0, 0]])], gpus=2)

    _, later = gs.run_together([swapping("one"), swapping("other")])
    assert later.seconds == pytest.approx(2 * GB / NVLINK, rel=0.01)


def test_a_run_without_gpus_has_no_part_or_key_of_theirs():
    run = scan(MB).run()
    assert not run.components.index.str.contains("gpu").any()
    with pytest.raises(gs.ConfigError, match="uses no GPU"):
        run.replay(settings={"gpu.speed": 2})
