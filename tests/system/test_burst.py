"""`burst` against `page`, and what must hold for any drive and any workload."""

import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.system import burst
from tests.system.pipelines import pipeline, sieve, unit

drives = st.fixed_dictionaries(
    {
        "channels": st.integers(1, 3),
        "dies_per_channel": st.integers(1, 4),
        "planes_per_die": st.sampled_from([1, 2, 4]),
        "page_bytes": st.sampled_from([4096, 16384]),
        "channel_bytes_per_s": st.floats(3e8, 3e9),
        "read_latency_s": st.floats(3e-6, 1e-4),
        "arbitration": st.sampled_from(["commands_first", "data_out_first"]),
        "cache_read": st.booleans(),
        "bits_per_cell": st.integers(2, 4),
        "read_step_s": st.just(0) | st.floats(1e-6, 3e-5),
        "ecc_bytes_per_s": st.just(0) | st.floats(3e8, 3e9),
        "buffer_batches": st.integers(1, 3),
        "dram_bytes_per_s": st.floats(2e9, 5e10),
        "link_bytes_per_s": st.floats(2e8, 8e9),
    }
).map(lambda keys: gs.SsdConfig(**keys))
# A phase: its length in stripes, the filter's operations for each byte, and the share passed on.
phases = st.tuples(
    st.floats(0.3, 40), st.sampled_from([0, 0.2, 1, 5]) | st.floats(0, 3), st.floats(0, 1)
)
workloads = st.fixed_dictionaries(
    {
        "phases": st.lists(phases, min_size=1, max_size=6),
        "level": st.sampled_from(["die", "channel", "drive", "host"]),
        "rate": st.floats(1e8, 5e9),
        "host_rate": st.floats(1e8, 1e10),
        "second": st.sampled_from([None, "joined", "barrier"]),
    }
)


def build(drive, phases, level, rate, host_rate, second, stripes=400):
    """A slow and uneven filter, perhaps with a second dataset, and a host behind it."""
    repeats = round(stripes / sum(length for length, _, _ in phases)) + 1
    batches = [(int(n * drive.stripe_bytes), cost, share) for n, cost, share in phases] * repeats
    data = gs.Dataset("data", [(batch, batch[0]) for batch in batches])
    other = gs.Dataset("other", [(None, size // 3) for size, _, _ in batches])

    def kernel(*inputs):
        for (size, cost, share), *_ in zip(*inputs, strict=True):
            yield (
                int(size * share),
                gs.Work(int(size * share), {"bytes": int(size * cost)}, size // 512),
            )

    inputs = [data, other] if second == "joined" else [data]
    source = gs.Stage("filter", kernel, inputs, units=[unit("filter", rate, level)])
    last = sieve("host", source, barriers=[other] * (second == "barrier"))
    return pipeline(last, host_bytes_per_s=host_rate), batches


@settings(max_examples=settings.default.max_examples // 2)
@given(drives, workloads)
def test_burst_agrees_with_page_and_both_keep_the_invariants(drive, workload):
    graph, batches = build(drive, **workload)
    page = graph.run(ssd=drive.replace(fidelity="page"), threads=1)
    fast = page.replay(ssd=drive.replace(fidelity="burst"))
    assert fast.seconds == pytest.approx(page.seconds, rel=0.01)
    assert fast.joules == pytest.approx(page.joules, rel=0.01)
    assert fast.components.bytes.to_dict() == page.components.bytes.to_dict()

    data = sum(size for size, _, _ in batches)
    other = sum(size // 3 for size, _, _ in batches) if workload["second"] else 0
    if workload["level"] == "host":
        over_link = data + other
    else:
        over_link = sum(int(size * share) for size, _, share in batches)
        over_link += other * (workload["second"] == "barrier")
    for run in (page, fast):
        assert run.link_bytes == over_link
        assert 0 <= run.flash_bytes - data - other < 2 * drive.page_bytes
        assert run.components.utilisation.max() <= 1 + 1e-9
        assert run.seconds >= over_link / drive.link_bytes_per_s
        assert run.seconds >= (data + other) / drive.batch_bytes * drive.read_latency_s


@pytest.mark.parametrize("preset", ["ssd-l", "ssd-h", "insider"])
@pytest.mark.parametrize("second", [None, "joined", "barrier"])
@pytest.mark.parametrize("level", ["channel", "host"])
def test_merging_stripes_keeps_a_long_scan_within_one_percent(monkeypatch, preset, second, level):
    drive, phases = gs.SsdConfig.preset(preset), [(9, 0.2, 0.9), (2, 5, 0.1), (20, 0, 0.02)]
    small = build(drive, phases, level, 5e9, 4e9, second, stripes=20)[0].run(ssd=drive, threads=1)
    monkeypatch.setattr(burst, "_FEW_STEPS", 2**8)
    merged = small.replay(scale=dict.fromkeys(small.sizes, "3000x"))
    monkeypatch.setattr(burst, "_FEW_STEPS", 2**30)
    unmerged = merged.replay()
    assert merged.seconds != unmerged.seconds
    assert merged.seconds == pytest.approx(unmerged.seconds, rel=0.01)


def test_a_last_partial_row_sets_no_channel_to_a_rhythm_of_its_own():
    drive = gs.SsdConfig(channels=3, dies_per_channel=2, page_bytes=4096, channel_bytes_per_s=1e9)
    drive = drive.replace(arbitration="data_out_first", cache_read=True, read_latency_s=70e-6)
    drive = drive.replace(bits_per_cell=4, read_step_s=15e-6, fidelity="page")
    for stripes in range(30, 130, 10):
        graph = build(drive, [(10.08, 0, 0.3)], "channel", 2.6e9, 6.7e9, "barrier", stripes)[0]
        page = graph.run(ssd=drive, threads=1)
        assert page.replay(settings={"ssd.fidelity": "burst"}).seconds == pytest.approx(
            page.seconds
        )


def test_a_drive_with_rhythms_is_not_merged(monkeypatch):
    drive = gs.SsdConfig(cache_read=True)
    small = build(drive, [(9, 0.2, 0.9)], "channel", 5e9, 4e9, None, stripes=20)[0].run(ssd=drive)
    large = small.replay(scale={"data": "3000x"})
    monkeypatch.setattr(burst, "_FEW_STEPS", 2**8)
    assert large.replay().seconds == large.seconds


def test_burst_is_refused_on_a_shared_drive():
    drive = gs.SsdConfig(fidelity="burst")
    both = [pipeline(sieve("s", gs.Dataset("d", [(9, 9)])), name=name) for name in "ab"]
    with pytest.raises(gs.ConfigError, match="has the drive to itself"):
        gs.run_together(both, ssd=drive)
