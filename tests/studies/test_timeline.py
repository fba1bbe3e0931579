import json
from itertools import pairwise

import numpy as np
import pytest

import genstore as gs
from genstore.cli import main
from genstore.sim.activity import Activity, ActivityLog
from genstore.sim.clock import Clock
from tests.system.pipelines import MB, dataset, pipeline, scan, sieve, unit

STAGES, HARDWARE = 1, 2
WORKING, STARVED = "working", "waiting for input"
BLOCKED, QUEUED = "blocked by a full buffer", "waiting for a shared resource"


@pytest.fixture(params=["page", "burst"])
def run(request):
    """One unit works for a quarter of the time, and then the other."""
    rounds = [
        [sieve(name, dataset(f"{name} data", size), 0, units=[unit(name, 1e8)])]
        for name, size in [("first", 10 * MB), ("second", 30 * MB)]
    ]
    return pipeline(rounds=rounds).run(settings={"ssd.fidelity": request.param, "ssd.channels": 2})


def test_the_timeline_shows_when_each_unit_is_busy(run):
    table = run.timeline(8)
    assert table["first"].tolist() == pytest.approx([1, 1, 0, 0, 0, 0, 0, 0], abs=0.02)
    assert table["second"].tolist() == pytest.approx([0, 0, 1, 1, 1, 1, 1, 1], abs=0.02)
    assert table.mean().to_dict() == pytest.approx(run.components.utilisation.to_dict())


def tracks(run, folder):
    """The slices of each track, by its process and its name."""
    gs.save_timeline(run, folder / "trace.json", 4)
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    names = {e["tid"]: (e["pid"], e["args"]["name"]) for e in events if e["name"] == "thread_name"}
    found = {name: [] for name in names.values()}
    for event in (e for e in events if e["ph"] == "X"):
        found[names[event["tid"]]].append(event)
    assert {e["name"] for e in events if e["ph"] == "C"} == set(run.components.index)
    assert all(a["ts"] + a["dur"] <= b["ts"] for each in found.values() for a, b in pairwise(each))
    return found


def seconds(slices, activity):
    exact = sum(e["dur"] / 1e6 for e in slices if e["name"] == activity)
    return exact + sum(e.get("args", {}).get(f"{activity} (s)", 0) for e in slices)


def test_the_chrome_trace_has_real_spans(run, tmp_path):
    found = tracks(run, tmp_path)
    [busy], [waiting, working] = found[HARDWARE, "second"], found[STAGES, "second"][:2]
    assert (busy["ts"], busy["dur"]) == pytest.approx((0.1e6, 0.3e6), rel=0.01)
    assert (waiting["name"], working["name"]) == ("waiting for input", "working")
    assert (working["ts"], working["dur"]) == (busy["ts"], busy["dur"])


def sharing():
    data, both = dataset("data", 20 * MB), [unit("both", 1e9)]
    return pipeline(*(sieve(name, data, 0, units=both) for name in "ab"))


@pytest.mark.parametrize(
    ("job", "placement", "expected"),
    [
        (scan(20 * MB), "storage", {("data", WORKING): 1, ("filter", STARVED): 1}),
        (
            scan(20 * MB, accelerator=1e9),
            "storage",
            {("data", BLOCKED): 0.8, ("filter", WORKING): 1},
        ),
        (scan(20 * MB), "external", {("data", QUEUED): 0.95, ("filter", STARVED): 1}),
        (sharing(), "storage", {("a", WORKING): 0.5, ("a", QUEUED): 0.5}),
    ],
    ids=["flash", "unit", "link", "shared unit"],
)
def test_both_fidelities_say_what_holds_a_stage_back(job, placement, expected, tmp_path):
    first = job.run(placement=placement, settings={"ssd.fidelity": "page"})
    runs = [first, first.replay(settings={"ssd.fidelity": "burst"})]
    page, burst = (
        {
            (name, activity): seconds(slices, activity) / run.seconds
            for (process, name), slices in tracks(run, tmp_path).items()
            for activity in (WORKING, STARVED, BLOCKED, QUEUED)
            if process == STAGES
        }
        for run in runs
    )
    assert {key: page[key] for key in expected} == pytest.approx(expected, abs=0.06)
    assert burst == pytest.approx(page, abs=0.005)


def test_a_huge_run_has_a_small_trace_with_the_same_totals(tmp_path):
    run = scan(700_000 * MB, accelerator=40e9).run()
    found = tracks(run, tmp_path)
    assert max(map(len, found.values())) <= 20_000
    assert sum(e.get("args", {}).get("spans", 0) for e in found[STAGES, "filter"]) > 20_000
    for track in [(STAGES, "filter"), (HARDWARE, "filter")]:
        assert seconds(found[track], WORKING) == pytest.approx(700 / 40, rel=1e-6)


def test_coalescing_keeps_long_spans_and_all_seconds():
    lengths = np.random.default_rng(0).uniform(0, 1e-3, 40_000)
    lengths[20_001] = 5
    log = ActivityLog(Clock())
    for i, time in enumerate(np.append(0, lengths.cumsum())):
        log.enter([Activity.WORKING, Activity.BLOCKED][i % 2], time)
    spans = log.spans(100)
    assert (len(spans.counts) <= 100, spans.counts.sum()) == (True, 40_000)
    totals = spans.seconds.sum(axis=0)[[Activity.WORKING, Activity.BLOCKED]]
    assert totals == pytest.approx([lengths[::2].sum(), lengths[1::2].sum()])
    assert pytest.approx(5) in list(spans.seconds[spans.counts == 1, Activity.BLOCKED])


def test_ordinary_io_has_spans_of_its_hardware(tmp_path):
    run = gs.block_io(requests=50, request_bytes="64 KiB")
    busy_s = seconds(tracks(run, tmp_path)[HARDWARE, "link"], WORKING)
    assert busy_s == pytest.approx(run.components.busy_seconds["link"], rel=0.01)


def test_the_plot_has_a_strip_for_each_stage_and_unit(run):
    [axes] = gs.plot_timeline(run, 8).axes
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names[:6] == [
        "first data",
        "first",
        "second data",
        "second",
        "Flash dies",
        "Flash channels",
    ]
    assert len(names) == 4 + len(run.components)
    assert [text.get_text() for text in axes.texts][1:4:2] == ["25%", "75%"]
    assert [text.get_text() for text in axes.texts][-4:] == ["Stages", "Busy", "Hardware", "Busy"]
    assert {STARVED, BLOCKED, QUEUED} < {t.get_text().lower() for t in axes.get_legend().texts}
    assert axes.get_xlabel() == "Simulated time (ms)"


def test_the_command_writes_the_format_that_the_name_asks_for(tmp_path):
    estimate = [
        "estimate",
        "--mode",
        "nm",
        "--reads",
        "1GB",
        "--reference",
        "9MB",
        "--filtered",
        "0.9",
    ]
    assert main([*estimate, "--timeline", str(tmp_path / "plot.png")]) == 0
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert main([*estimate, "--timeline", str(tmp_path / "plot.doc")]) == 2
