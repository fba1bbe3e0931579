"""Compressed datasets, and the cost of a first use."""

import gzip

import pytest

import genstore as gs

PHAGE, READS = gs.example("lambda.fa.gz"), gs.example("nanopore_reads.fq.gz")
NM = {"mode": "nm", "reads": "100 GB", "reference": "14.6 MB", "filtered": 0.99, "ssd": "ssd-l"}
EM = {"mode": "em", "reads": "22 GB", "index": "32 GB", "reference": "7 GB", "filtered": 0.8}
GZIP = {"data.reads.encoding": "gzip"}


def test_gzip_has_the_files_own_ratio_in_a_run_a_replay_and_a_saved_run(tmp_path):
    ratio = len(gzip.decompress(READS.read_bytes())) / READS.stat().st_size
    plain = gs.filter_reads(PHAGE, READS, mode="nm", report=tmp_path / "run.json")
    assert "plain text" in str(plain)
    runs = [gs.filter_reads(PHAGE, READS, mode="nm", settings=GZIP), plain.replay(settings=GZIP)]
    for run in [*runs, gs.replay(tmp_path / "run.json", settings=GZIP)]:
        assert run.seconds == runs[0].seconds
        assert f"gzip, {ratio:.3g} times smaller" in str(run)
        large = run.replay(scale={"reads": "100 GB"}).compare()
        assert large.flash_bytes[["base", "storage"]].tolist() == pytest.approx(
            [1e11 / ratio] * 2, rel=1e-3
        )
    assert runs[0].result.kept.tolist() == plain.result.kept.tolist()


def test_a_dataset_states_its_own_encoding():
    def run(**stored):
        reads = gs.Dataset.from_reads(READS, **stored)
        return gs.Pipeline("p", [gs.stages.write(reads, None)]).run()

    plain, own = run().link_bytes, run(encoding="gzip").link_bytes
    assert own == pytest.approx(READS.stat().st_size, rel=0.001)
    coded = run(encoding="codec", ratio=10)
    assert coded.link_bytes == plain // 10
    assert coded.replay(settings=GZIP).link_bytes == own
    assert coded.replay(settings={"data.reads.encoding": "plain"}).link_bytes == plain


def test_the_decoder_goes_with_its_reader_unless_it_is_placed():
    run = gs.estimate_filter(**NM, settings=GZIP | {"data.reads.ratio": 5})
    table = run.compare()
    assert table.link_bytes["base"] == pytest.approx(20e9, rel=0.001)
    assert table.link_bytes["storage"] < 1.1e9
    assert run.components["instances"]["decoder"] == 8
    assert run.breakdown("stage").seconds["decode"] == pytest.approx(100 / 9.6)
    each_on_host = run.replay(placement=dict.fromkeys(["seed", "chain"], "host"))
    assert each_on_host.seconds == table.seconds["host"]
    on_cores = run.replay(placement={"decode": "cores"})
    assert on_cores.seconds == pytest.approx(100e9 / (3 * 0.05 * 860e6), rel=0.01)
    on_host = run.replay(placement={"decode": "host"})
    assert on_host.link_bytes > 120e9  # out compressed, and back in as text
    own = gs.Unit("inflater", "drive", rates={"inflated_bytes": 2e9})
    assert run.replay(placement={"decode": own}).seconds == pytest.approx(50, rel=0.01)


def test_compression_takes_most_of_the_gain_over_a_slow_link():
    table = gs.sweep(
        gs.estimate_filter(**NM, host="darwin", settings=GZIP),
        {"data.reads.ratio": [1, 4]},
        cache=False,
    )
    assert table.speed_up.tolist() == pytest.approx([18.6, 4.8], rel=0.03)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data.reads.encoding": "codec"}, "needs its ratio"),
        ({"data.reads.encoding": "zip"}, "gzip"),
        ({"data.raeds.encoding": "gzip"}, "reads"),
        (GZIP | {"data.reads.ratio": 0.25}, "at least 1"),
        ({"data.index.encoding": "gzip"}, "dataset to encode"),
        ({"data.reads.level": 9}, "ratio"),
    ],
)
def test_a_bad_encoding_is_refused(settings, message):
    with pytest.raises(gs.ConfigError, match=message):
        gs.estimate_filter(**NM, settings=settings)
    with pytest.raises(gs.ConfigError, match=message):
        gs.estimate_filter(**NM).replay(settings=settings)


def test_setup_moves_what_the_host_prepares():
    run = gs.estimate_filter(**EM, ssd="ssd-l")
    table = 22e9 * (1 + 12 / 320)
    assert run.setup_seconds == pytest.approx((22e9 + 7e9 + table + 32.8e9) / 500e6, rel=0.01)
    uses = run.break_even_uses
    assert run.speed_up(uses - 1) < 1 <= run.speed_up(uses) < run.speed_up(100) < run.speed_up()
    assert f"speed-up {run.speed_up(1):.2f}x; it pays after {uses} uses" in str(run)
    table = gs.sweep(run, {"uses": [1, 100]}, draws=4, cache=False)
    assert table.speed_up.tolist() == pytest.approx([run.speed_up(1), run.speed_up(100)])
    assert table.speed_up_high[0] < 1 < table.speed_up_low[1]
    assert run.replay(placement="host").break_even_uses is None
    assert run.replay(settings=GZIP).setup_seconds == pytest.approx(run.setup_seconds - 33, abs=1)
