import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import genstore as gs
from tests.system.pipelines import MB, pipeline, scan
from tests.system.test_gpus import chain, loop

GB = 1000 * MB


@pytest.mark.parametrize(
    ("graph", "options", "bottleneck", "resource"),
    [
        (lambda: scan(GB, accelerator=1e9), {}, "filter", "filter units"),
        (lambda: scan(GB, share=1), {"ssd": "ssd-l"}, "link", "link rate"),
        (
            lambda: scan(GB, share=0),
            {"settings": {"ssd.channels": 4}},
            "flash_channels",
            "flash channels",
        ),
        (lambda: scan(GB, host_bytes_per_s=1e8), {}, "host_cpu", "host cores"),
        (lambda: chain([0], rate=1e9), {}, "gpu0", "GPU speed"),
        (lambda: chain([0]), {"settings": {"gpu.rates.bytes": 1e9}}, "gpu0", "GPU speed"),
        (loop, {"settings": {"gpu.speed": 1e6}}, "nvlink", "NVLink rate"),
    ],
)
def test_doubling_the_bottleneck_halves_the_time(graph, options, bottleneck, resource):
    run = graph().run(**options)
    explanation = run.explain()
    gains = explanation.gains
    assert explanation.bottleneck == bottleneck
    assert f"by {bottleneck} (" in str(explanation)
    assert gains.speed_up[resource] == pytest.approx(2, rel=0.05)
    assert gains.speed_up.is_monotonic_decreasing
    assert gains.speed_up.iloc[-1] < 1.01
    assert run.replay(settings=gains.settings[resource]).seconds == gains.seconds[resource]


def test_parts_that_are_equally_busy_are_named_together():
    run = scan(GB, share=1, accelerator=5e8).run(ssd="ssd-l")
    assert "several parts at once" in str(run.explain())
    assert run.explain().gains.speed_up["link rate"] < 1.01


def test_runs_at_the_edges_are_explained_too():
    assert "no work" in str(pipeline(name="<b>").run().explain())
    assert "<b><b>" not in pipeline(name="<b>").run().explain()._repr_html_()
    widest = scan(GB).run(settings={"ssd.channels": 1024}).explain().gains
    assert "at most 1,024" in widest.note["flash channels"]


@given(st.lists(st.tuples(*[st.integers(0, 4) | st.just(math.nan)] * 3), max_size=25))
def test_the_front_holds_exactly_the_rows_that_nothing_beats(rows):
    table = pd.DataFrame(rows, columns=["seconds", "joules", "kept"], dtype=float)
    costs = {i: (a, b, -c) for i, (a, b, c) in enumerate(rows) if not math.isnan(a + b + c)}

    def beats(one, other):
        return one != other and all(a <= b for a, b in zip(one, other, strict=True))

    front = gs.pareto_front(table, ["seconds", "joules"], maximise="kept")
    assert set(front.index) == {
        i for i, cost in costs.items() if not any(beats(other, cost) for other in costs.values())
    }
    assert front.seconds.is_monotonic_increasing


def test_a_front_needs_columns_of_numbers():
    table = pd.DataFrame({"seconds": [1.0], "bottleneck": ["link"]})
    for minimise, message in [("second", "did you mean"), ("bottleneck", "numbers"), ([], "needs")]:
        with pytest.raises(gs.ConfigError, match=message):
            gs.pareto_front(table, minimise)


def test_storage_stops_paying_when_the_link_is_as_fast_as_the_flash():
    run = scan(GB, share=0).run()
    found = gs.break_even(run)
    assert found.pays == "below"
    assert found.value == pytest.approx(GB / run.seconds / 1.01, rel=0.01)
    assert "pays with ssd.link_bytes_per_s up to 18." in str(found)


def test_a_count_breaks_even_at_a_whole_number():
    found = gs.break_even(scan(GB, share=0).run(), "ssd.channels", 1, 64, against="host")
    assert (found.value, found.pays) == (7, "above")  # six channels just keep up with 7 GB/s
    assert found.gains[6] < 1.01 < found.gains[7]


def test_a_kernel_parameter_can_break_even():
    sizes = {"reads": "2 GB", "reference": "1 MB"}
    run = gs.estimate_filter(mode="nm", **sizes, filtered=0.5, ssd="ssd-l", host="darwin")
    assert gs.break_even(run, "filtered", 0, 1, gain=4).value == pytest.approx(0.75, abs=0.01)


def test_a_range_without_a_crossing_has_no_value():
    run = scan(GB, share=0).run()
    always = gs.break_even(run, "scale.data", "1 GB", "100 TB")  # the largest do not fit
    assert (always.pays, np.isnan(always.value)) == ("always", True)
    assert gs.break_even(run, low="50 GB/s").pays == "never"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ssd.channels",), "give the range"),
        (("ssd.channels", 8, 4), "under high"),
        (("ssd.chanels", 4, 8), "did you mean"),
        (("ssd.read_latency_s", "1 GB", "2 GB"), "52.5 us"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(arguments, message):
    with pytest.raises(gs.ConfigError, match=message):
        gs.break_even(scan(MB).run(), *arguments)
