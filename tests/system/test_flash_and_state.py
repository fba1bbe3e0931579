"""Random reads of flash, a stage's own writes, and state that must fit."""

import numpy as np
import pytest

import genstore as gs

MB, GB, PAGE = 10**6, 10**9, 16384
UNIT = gs.Unit("unit", "channel")


def run_of(work, data=MB, fidelity="auto", ssd="ssd-h", placement="storage", laws=None, **stage):
    last = gs.Stage("own", work, [gs.Dataset("data", data)], units=[UNIT], **stage)
    pipeline = gs.Pipeline("own", [last], scales_with=laws or {})
    return pipeline.run(ssd=ssd, placement=placement, settings={"ssd.fidelity": fidelity})


@pytest.mark.parametrize("fidelity", ["page", "burst"])
def test_random_reads_take_what_ordinary_ones_take_of_the_flash(fidelity):
    drive = gs.SsdConfig(channels=4, planes_per_die=1, link_bytes_per_s=1e12, queue_entries=4096)
    ordinary = gs.block_io(request_bytes=PAGE, queue_depth=4096, requests=30_000, ssd=drive)
    run = run_of(gs.Work(page_reads=30_000), fidelity=fidelity, ssd=drive)
    assert run.seconds == pytest.approx(ordinary.seconds, rel=0.1)
    assert (run.flash_bytes, run.link_bytes) == (pytest.approx(30_000 * PAGE + MB, rel=1e-3), 0)
    ours, theirs = (each.components.busy_seconds for each in (run, ordinary))
    for part in ("flash_dies", "flash_channels"):
        assert ours[part] == pytest.approx(theirs[part], rel=0.01)


@pytest.mark.parametrize("fidelity", ["page", "burst"])
@pytest.mark.parametrize("counts", [{"page_reads": 2000}, {"written_bytes": 10 * MB}], ids=str)
def test_they_share_the_flash_with_a_scan_and_cross_the_link_from_the_host(fidelity, counts):
    alone, scan = run_of(gs.Work(**counts), 1, fidelity), run_of(gs.Work(), 40 * MB, fidelity)
    both = run_of(gs.Work(**counts), 40 * MB, fidelity)
    assert (
        0.9 * (alone.seconds + scan.seconds) < both.seconds < 1.1 * (alone.seconds + scan.seconds)
    )
    assert both.components.utilisation.max() <= 1.02
    moved = counts.get("page_reads", 0) * PAGE + counts.get("written_bytes", 0)
    assert both.replay(placement="host").link_bytes == 40 * MB + moved


@pytest.mark.parametrize("fidelity", ["page", "burst"])
@pytest.mark.parametrize(("nbytes", "stripes", "rounds"), [(4096, 1, 1), (2**21 + 1, 5, 2)])
def test_a_last_partial_stripe_is_programmed_whole(fidelity, nbytes, stripes, rounds):
    idle, run = (run_of(gs.Work(written_bytes=n), 1, fidelity) for n in (0, nbytes))
    program_s = 361e-9 + 816e-9 + 2 * PAGE / 1.2e9 + 700e-6
    assert run.seconds - idle.seconds == pytest.approx(rounds * program_s, rel=1e-3)
    assert run.components.bytes["flash_dies"] - PAGE == stripes * 2**19


@pytest.mark.parametrize("ssd", ["ssd-h", "ssd-l", "9100-pro"])
def test_a_short_store_waits_for_its_last_program_at_either_fidelity(ssd):
    store = gs.Store("out", gs.Work(5 * MB), [gs.Stage("own", gs.Work(5 * MB))])
    page = gs.Pipeline("writer", [store]).run(ssd=ssd, settings={"ssd.fidelity": "page"})
    burst = page.replay(settings={"ssd.fidelity": "burst"})
    assert burst.seconds == pytest.approx(page.seconds, rel=0.02)


def test_writes_cost_what_a_store_does_and_must_fit_the_flash(tmp_path):
    run = run_of(gs.Work(written_bytes=GB))
    store = gs.Store("out", gs.Work(GB), [gs.Stage("own", gs.Work(GB), units=[UNIT])])
    assert run.seconds == pytest.approx(gs.Pipeline("p", [store]).run().seconds, rel=0.01)
    assert "written to flash  1 GB" in repr(run)
    run.save(tmp_path / "run.json")
    assert gs.replay(tmp_path / "run.json").seconds == run.seconds
    with pytest.raises(gs.CapacityError, match="what own writes"):
        run.replay(scale={"data": "5000x"})
    rewriting = run_of(gs.Work(written_bytes=GB), on_flash={"log": GB}).replay(
        scale={"data": "5000x"}
    )
    assert rewriting.seconds == pytest.approx(5000 * run.seconds, rel=0.01)
    with pytest.raises(gs.CapacityError, match="log"):
        rewriting.replay(scale={"log": "5 TB"})


@pytest.mark.parametrize("fidelity", ["page", "burst"])
def test_state_must_fit_where_its_stage_runs(fidelity):
    growing = [gs.Work(state_bytes=n * GB) for n in (1, 5, 2)]
    with pytest.raises(gs.CapacityError, match=r"the state of own \(5 GB\) .* ssd.dram_bytes"):
        run_of(growing, fidelity=fidelity)
    assert "state of own     5 GB" in repr(run_of(growing, fidelity=fidelity, placement="host"))


def test_an_exact_counter_of_75_gb_fits_the_host_and_not_the_drive():
    unit = gs.Unit("counter", rates={"extracted_kmers": 1e10, "sorted_kmers": 1e10})
    reads = gs.Dataset.from_reads(gs.example("nanopore_reads.fq.gz"))
    run = gs.Pipeline("count", [gs.stages.count_kmers(reads, 31, units=[unit])]).run()
    compared = run.replay(scale={"reads": "75 GB"}, placement="host").compare()
    assert compared.seconds.notna().to_dict() == {
        "storage": False, "cores": False, "external": True, "host": True,
    }  # fmt: skip
    assert "the state of count" in compared.note["storage"]


def test_state_of_a_fixed_size_does_not_grow():
    run = run_of(gs.Work(state_bytes=GB), laws={"own state": "nothing"})
    assert "state of own     1 GB" in repr(run.replay(scale={"data": "1 TB"}))


@pytest.mark.parametrize(("k", "fits"), [(3, True), (31, False)])
def test_a_programs_state_is_scaled_if_it_keeps_growing(k, fits):
    @gs.program(record="read", state=dict)
    def counter(reads, out, state):
        found = gs.kernels.kmers(reads.read(), k)
        for kmer, count in zip(found.kmers.tolist(), found.counts.tolist(), strict=True):
            state[kmer] = state.get(kmer, 0) + count

    run = counter.run(
        gs.example("nanopore_reads.fq.gz"), ssd="ssd-h", placement="host", host="minimap2"
    )
    compared = run.replay(scale={"reads": "75 GB"}).compare()
    assert ("the state of counter" not in compared.note["storage"]) == fits


@pytest.mark.parametrize(
    "state",
    [
        lambda: dict.fromkeys("abcdefgh", 0) | {"seen": []},
        lambda: {"seen": [], "counts": np.zeros(2**33, np.uint8)},
    ],
)
def test_no_part_of_a_programs_state_escapes(state):
    @gs.program(record="read", state=state)
    def hoarder(reads, out, state):
        batch = reads.read()
        state["seen"] += [] if "counts" in state else [batch.bases]

    reads = gs.example("nanopore_reads.fq.gz")
    run = hoarder.run(reads, ssd="ssd-h", placement="host", host="minimap2")
    assert "state of hoarder" in run.replay(scale={"reads": "75 GB"}).compare().note["storage"]
