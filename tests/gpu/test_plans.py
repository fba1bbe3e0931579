import json
import sys
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.gpu import flows
from genstore.gpu.bottleneck import demands
from genstore.gpu.config import GPU_PRESETS
from genstore.gpu.copies import phases
from genstore.gpu.plan import from_json, from_routes
from genstore.gpu.planner import _found
from genstore.gpu.timetable import Pace
from genstore.sim.collective import KINDS
from tests.gpu.topologies import topologies


@pytest.mark.parametrize("kind", ["scatter", "gather", "all-to-all"])
@pytest.mark.parametrize("name", GPU_PRESETS)
def test_optimal_plans_reach_the_bound(name, kind):
    for main_gpu in 0, 3:
        plan = gs.transfer_plan(name, kind, main_gpu=main_gpu)
        assert plan.duration == gs.bottleneck_bound(name, kind, main_gpu=main_gpu)


@pytest.mark.parametrize(
    ("name", "kind", "main_gpu", "chunks", "duration"),
    [
        ("p100-quad", "scatter", 0, 4, Fraction(3, 4)),
        ("p100-quad", "all-to-all", 0, 1, Fraction(4, 4)),
        ("dgx-1", "scatter", 0, 6, Fraction(7, 6)),
        ("dgx-1", "all-to-all", 0, 3, Fraction(16, 6)),
        ("dgx-1-quad", "scatter", 3, 5, Fraction(3, 5)),
        ("dgx-1-quad", "all-to-all", 0, 5, Fraction(4, 5)),
        ("dgx-1-alternative", "all-to-all", 0, 1, Fraction(16, 8)),
    ],
)
def test_the_splits_and_times_of_the_thesis(name, kind, main_gpu, chunks, duration):
    plan = gs.transfer_plan(name, kind, main_gpu=main_gpu)
    assert (plan.chunks, plan.duration) == (chunks, duration)


@pytest.mark.parametrize("name", GPU_PRESETS)
def test_a_broadcast_nears_its_bound_as_its_chunks_shrink(name):
    bound = gs.bottleneck_bound(name, "broadcast")
    coarse, fine = (gs.transfer_plan(name, "broadcast", chunks=n).duration for n in (12, None))
    assert bound < fine < min(coarse, 1.05 * bound)


def test_a_direct_plan_lasts_as_long_as_its_busiest_connection():
    assert gs.transfer_plan("p100-quad", "gather", "direct").duration == 1
    assert gs.transfer_plan("dgx-h100", "all-to-all", "direct").duration == Fraction(7, 18)
    assert gs.transfer_plan("dgx-1", "scatter", "direct").duration is None  # it needs PCIe


@pytest.mark.parametrize("gpus", [3, 5, 6, 7])
def test_plans_for_a_part_of_the_dgx_1_reach_its_bound(gpus):
    links = gs.topology("dgx-1").first(gpus)
    for kind in "scatter", "all-to-all":
        assert gs.transfer_plan(links, kind).duration == gs.bottleneck_bound(links, kind)


def test_the_time_expanded_flow_finds_the_bound_and_nothing_below():
    links = gs.topology("dgx-1-quad")
    pace, (served, _) = Pace(links), demands(links, "all-to-all", 0)
    task = flows.Task(pace, served, 5, flows.Solver(600))
    assert flows.within_steps(task, steps=7) is None
    routes = flows.within_steps(task, steps=8)
    from_routes("all-to-all", 4, 0, 5, routes, 8, pace.chunks_per_step).check(links)


@settings(max_examples=40)
@given(topologies(4), st.sampled_from(KINDS), st.sampled_from(["unsplit", "optimal"]), st.data())
def test_any_topology_has_a_plan_that_reads_back(links, kind, strategy, data):
    main_gpu = data.draw(st.integers(0, links.gpus - 1))
    plan = gs.transfer_plan(links, kind, strategy, main_gpu=main_gpu)
    assert from_json(json.loads(json.dumps(plan.to_json()))) == plan
    assert plan.duration is None or plan.duration >= gs.bottleneck_bound(
        links, kind, main_gpu=main_gpu
    )


@pytest.mark.parametrize("name", ["dgx-1", "0-1:1 1-2:1 1-3:1"])
def test_double_buffering_needs_no_more_room_than_the_input(name):
    plan = gs.transfer_plan(name, "all-to-all", "double-buffered")
    steps = phases(plan, [[60] * plan.gpus] * plan.gpus)
    assert len(steps) > 1
    for _, (sent, received, relayed) in steps:
        assert (sent, received, relayed) == ([60 * plan.gpus] * plan.gpus,) * 2 + ([0] * plan.gpus,)


@pytest.mark.parametrize("strategy", ["optimal", "double-buffered"])
def test_without_time_there_is_still_a_valid_plan(strategy):
    for _ in "searched", "cached":
        _found.cache_clear()
        with pytest.warns(gs.GenstoreWarning, match="reached its limit"):
            plan = gs.transfer_plan("dgx-1", "all-to-all", strategy, chunks=1, time_limit_s=0)
    links = gs.topology("dgx-1")
    plan.check(links)
    assert all(links.links[hop.source][hop.target] for hop in plan.hops)


@pytest.mark.filterwarnings("ignore:planning the")
def test_without_time_the_load_is_still_spread():
    cube = " ".join(f"{a}-{a | bit}:1" for a in range(16) for bit in (1, 2, 4, 8) if not a & bit)
    for links in cube, "dgx-1":
        plan = gs.transfer_plan(links, "all-to-all", time_limit_s=0)
        assert plan.duration <= 1.25 * gs.bottleneck_bound(links, "all-to-all")


def test_a_cached_plan_needs_no_solver_and_a_damaged_one_is_solved_again(tmp_path, monkeypatch):
    def afresh():
        _found.cache_clear()
        return gs.transfer_plan("dgx-1-quad", "all-to-all")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    solved = afresh()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "highspy", None)
        assert afresh() == solved
    [stored] = tmp_path.rglob("*.json")
    stored.write_text(stored.read_text()[:-9])
    assert afresh() == solved
    monkeypatch.setenv("XDG_CACHE_HOME", str(stored))  # where no folder can be made
    assert afresh() == solved


def test_rings_carry_the_same_on_every_link():
    plan = gs.transfer_plan("dgx-1", "all-to-all", "rings")
    links, loads = gs.topology("dgx-1").links, Counter()
    for hop in plan.hops:
        loads[hop.source, hop.target] += Fraction(len(plan.paths[hop.path].chunks), plan.chunks)
    assert {load / links[a][b] for (a, b), load in loads.items()} == {plan.duration}
    assert plan.duration == Fraction(8**2, 8 * 3)
    with pytest.raises(gs.ConfigError, match="no ring"):
        gs.transfer_plan("0-1:1 1-2:1", "scatter", "rings")


LINE = gs.topology("0-1:1 1-2:1")
SCATTER = {"type": "scatter", "num_gpus": 3, "main_gpu": 0, "chunks_per_step": [1, 1]}


@pytest.mark.parametrize(
    ("paths", "pace", "message"),
    [
        (
            [[0, 0, 0], [0, 1, 1], [0, 1, 2]],
            [1, 1],
            "in step 1, GPU 1 passes on",
        ),
        (
            [[0] * 7, [0, 0, *[1] * 5], [0, 1, 1, 1, 1, 2, 2]],
            [1, 2],
            "step 1, the link .* overbooked",
        ),
        ([[0] * 4, [0, 0, 0, 1], [0, 1, 1, 2]], [1, 2], "step 2, the link .* overbooked"),
        ([[0] * 5, [0, 0, 0, 1, 1], [0, 1, 2, 2, 2]], [1, 2], "passes on a chunk that it lacks"),
        ([[0, 0, 0], [0, 2, 1], [0, 1, 2]], [1, 1], "no NVLink"),
    ],
)
def test_a_plan_that_the_links_cannot_keep_is_refused(paths, pace, message):
    sound = from_json(SCATTER | {"plan": [[0, 0, 0], [0, 0, 1], [0, 1, 2]]})
    sound.check(LINE)
    with pytest.raises(gs.ConfigError, match=message):
        from_json(SCATTER | {"plan": paths, "chunks_per_step": pace}).check(LINE)
    with pytest.raises(gs.ConfigError, match="for 3 GPUs, not 2"):
        sound.check(LINE.first(2))
    with pytest.raises(gs.ConfigError, match="exactly once"):
        replace(sound, paths=sound.paths[1:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plan": [[0, 0], [0, 1]]}, "to GPU 2 exactly once"),
        ({"plan": [[0, 0], [0, 1], [0, 2], [1, 2]]}, "sends nothing from GPU 1"),
        ({"plan": [[0, 0], [0, 1], [0, 1, 2]]}, "the same number"),
        ({"plan": [[0, 0], [0, 1], [0, 3]]}, "is 3, but there are 3 GPUs"),
        ({"plan": []}, "the same number"),
        ({"plan": 3}, "must be a list"),
        ({"chunks": [1, 1]}, "3 paths, but chunks has 2"),
        ({"chunks": [1, 2, 1]}, "exactly once"),
        ({"num_chunks": 0}, "whole numbers from 1"),
        ({"main_gpu": None}, "main_gpu"),
        ({"type": "reduce"}, "unknown collective"),
    ],
)
def test_a_bad_file_is_refused(change, message, tmp_path):
    plan = SCATTER | {"plan": [[0, 0], [0, 1], [0, 2]]} | change
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    with pytest.raises(gs.InputError, match=f"plan.json: .*{message}"):
        gs.load_plan(tmp_path / "plan.json")


def test_the_file_has_gossips_keys_and_meanings(tmp_path):
    gs.save_plan(plan := gs.transfer_plan(LINE, "broadcast", chunks=2), tmp_path / "plan.json")
    assert gs.load_plan(tmp_path / "plan.json") == plan
    data = json.loads((tmp_path / "plan.json").read_text())
    assert [data[key] for key in ("type", "num_gpus", "num_steps", "num_chunks")] == [
        "broadcast",
        3,
        3,
        2,
    ]
    assert sorted(zip(data["chunks"], data["plan"], strict=True)) == [
        *((0, path) for path in ([0, 0, 0, 0], [0, 1, 1, 1], [0, 1, 2, 2])),
        *((1, path) for path in ([0, 0, 0, 0], [0, 0, 1, 1], [0, 0, 1, 2])),
    ]
    assert gs.transfer_plan(LINE, "all-to-all").to_json()["type"] == "all2all"
