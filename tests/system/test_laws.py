"""Every system and variant: scaled sizes equal stated ones, and a tenth predicts the whole."""

from pathlib import Path

import numpy as np
import pytest

import genstore as gs
from tests.helpers import write_fasta

HUMAN = gs.example("human_chr20_piece.fa.gz")
CPU = {"backend": "cpu"}
FILTER = {"reads": 10**10, "reference": 10**9, "index": 4 * 10**8, "filtered": 0.8}
PROFILE = {"reads": 31 * 10**9, "database": 701 * 10**9, "candidates": 4 * 10**9}
STATED = {
    "em": (gs.estimate_filter, FILTER | {"mode": "em"}),
    "nm": (gs.estimate_filter, FILTER | {"mode": "nm", "host": "minimap2-paper"}),
    "profile": (gs.estimate_profile, PROFILE | {"ssd": "ssd-p"}),
    "samples": (gs.estimate_profile, PROFILE | {"samples": 2, "host": "gencache"}),
}


def times(run):
    others = {name: cost.seconds for name, cost in run._others.items()}
    return {"job": run.seconds, "host": run.replay(placement="host").seconds, **others}


@pytest.mark.parametrize(
    ("name", "sizes", "factor"),
    [
        *((name, "reads", 10) for name in STATED),
        *((name, "reference index", 3) for name in ("em", "nm")),
        ("profile", "reads", 0.01),
        ("profile", "database", 0.3),
        ("profile", "database", 0.001),  # which is then less than the intersection was
        ("profile", "candidates", 3),
    ],
)
def test_scaled_sizes_equal_stated_ones(name, sizes, factor):
    estimate, options = STATED[name]
    scaled = estimate(**options).replay(scale=dict.fromkeys(sizes.split(), f"{factor}x"))
    stated = estimate(**options | {size: round(options[size] * factor) for size in sizes.split()})
    assert times(scaled) == pytest.approx(times(stated), rel=0.01)
    assert scaled.setup_seconds == pytest.approx(stated.setup_seconds, rel=0.01)


def test_a_scaled_collective_equals_a_stated_one():
    small, large = (gs.estimate_collective("all-to-all", size) for size in ("1 GB", "8 GB"))
    assert small.replay(scale=dict.fromkeys(small.sizes, "8x")).seconds == pytest.approx(
        large.seconds, rel=0.01
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two species at 8x and 0.8x, among reads of a host; and the first tenth of those reads."""
    folder, draw = tmp_path_factory.mktemp("laws"), np.random.default_rng(1)
    for name in "ab":
        write_fasta(folder / f"{name}.fa", ["".join(draw.choice([*"ACGT"], 300_000))])
    (folder / "taxa.tsv").write_text("a.fa\td__B;s__a\nb.fa\td__B;s__b\n")
    records = []
    for source, count in [(folder / "a.fa", 16_000), (folder / "b.fa", 1600), (HUMAN, 2400)]:
        gs.simulate_reads(source, folder / "some.fq", count=count)
        lines = (folder / "some.fq").read_text().splitlines()
        records += zip(lines[1::4], lines[3::4], strict=True)
    text = [
        f"@r{n}x\n{records[i][0]}\n+\n{records[i][1]}\n"
        for n, i in enumerate(draw.permutation(20_000))
    ]
    (folder / "whole.fq").write_text("".join(text))
    (folder / "tenth.fq").write_text("".join(text[:2000]))
    genomes = {"genomes": [folder / "a.fa", folder / "b.fa"], "taxonomy": folder / "taxa.tsv"}
    for name, options in {"profile": {}, "paper": {"preset": "paper"}, "classify": CPU}.items():
        kind = "classify" if name == "classify" else "profile"
        gs.build_database(**genomes, kind=kind, out=folder / name, **options)
    return folder


REAL = {
    "em": lambda reads: gs.filter_reads("a.fa", reads, mode="em"),
    "nm": lambda reads: gs.filter_reads("a.fa", reads, mode="nm"),
    "map": lambda reads: gs.map_reads("a.fa", reads, preset="sr", out="out.sam"),
    "profile": lambda reads: gs.profile("profile", reads),
    "profile, paper": lambda reads: gs.profile("paper", reads, min_count=1),
    "classify": lambda reads: gs.classify("classify", reads, gpus=2, **CPU),
    "on the fly": lambda reads: gs.classify(["a.fa", "b.fa"], reads, taxonomy="taxa.tsv", **CPU),
    "coverage": lambda reads: gs.classify("classify", reads, coverage_filter=0.1, **CPU),
    "depleted": lambda reads: gs.classify_depleted(HUMAN, "classify", reads, **CPU),
    "candidates": lambda reads: gs.classify_candidates("profile", None, reads, **CPU),
    "program": lambda reads: gs.filter_program("a.fa", mode="nm", preset="sr").run(reads),
}


def counts(run):
    """The bytes and operations of every stage of every variant."""
    found, record = {}, run._record
    for name, trace in {"": record.trace, "base": record.base, **record.variants}.items():
        for node in trace.nodes if trace else ():
            for work in node.work:
                for count, value in {"out": work.bytes_out, **work.ops}.items():
                    key = name, node.name, count
                    found[key] = found.get(key, 0) + value * (count != "launches")
    return found


@pytest.mark.parametrize("name", REAL)
def test_a_tenth_of_the_reads_predicts_the_whole(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    tenth, whole = REAL[name]("tenth.fq"), REAL[name]("whole.fq")
    size = "reads" if "reads" in whole.sizes else "file"
    assert whole.sizes[size] == pytest.approx(Path("whole.fq").stat().st_size, rel=0.01)
    scaled = tenth.replay(scale={size: whole.sizes[size]})
    assert counts(scaled) == pytest.approx(counts(whole), rel=0.25, abs=20_000)
    large = (run.replay(scale={size: "50 GB"}) for run in (tenth, whole))
    assert times(next(large)) == pytest.approx(times(next(large)), rel=0.15)


def test_no_intersection_outgrows_its_database(folder):
    run = gs.profile(folder / "paper", folder / "whole.fq").replay(scale={"reads": "500 GB"})
    assert 0.4 < counts(run)["", "intersect", "out"] / run.sizes["database"] <= 1.001


def test_a_larger_database_gives_a_classifier_more_locations(folder):
    run = gs.classify(folder / "classify", folder / "tenth.fq", gpus=2, **CPU)
    before, after = counts(run), counts(run.replay(scale={"database": "44 GB"}))
    probes = "", "look up 0", "table_probes"
    found = sum(after["", f"look up {gpu}", "retrieved_locations"] for gpu in range(2))
    assert after[probes] == before[probes]
    assert found / before[probes] == pytest.approx(146 / 2, rel=0.05)


def test_a_size_with_no_known_law_is_refused(folder):
    write_fasta(folder / "one.fa", ["ACGTTGCAGGCTAGCTAGGATCCA" * 4])
    run = gs.classify(folder / "classify", folder / "one.fa", **CPU)
    with pytest.raises(gs.ConfigError, match="database cannot be scaled in this run: no read"):
        run.replay(scale={"database": "10x"})
    run = gs.profile(folder / "profile", folder / "tenth.fq", max_count=100)
    with pytest.raises(gs.ConfigError, match="reads cannot be scaled"):
        run.replay(scale={"reads": "10x"})


def sieve(keeps, **accounts):
    def keep(kept):
        return kept, gs.Work(10**6 * kept, {"b": 10**6})

    reads = gs.Dataset("reads", [(kept, 10**6) for kept in keeps])
    first = gs.Stage("f", keep, [reads], units=[gs.Unit("u", "channel", rates={"b": 2e9})])
    last = gs.Stage("s", lambda _: (None, gs.Work()), [first])
    return gs.Pipeline("p", [last], host_rates={"b": 1e9}, **accounts).run()


@pytest.mark.parametrize("keeps", [[1, 0, 0] * 7, [1] * 7 + [0] * 14])
def test_a_samples_noise_is_not_stretched(keeps):
    seconds = sieve(keeps).replay(scale={"reads": "500 GB"}).seconds
    assert seconds == pytest.approx(
        sieve(keeps * 50).replay(scale={"reads": "500 GB"}).seconds, 0.02
    )
    assert seconds == pytest.approx(500 / 18.6, rel=0.02)


def test_a_hash_joins_phases_stay_apart():
    def run(count):
        def join(build, probe):
            for side in (build, probe):
                yield from (gs.Work(ops={"b": 10**6 * (side is build)}) for _ in side)

        sides = [gs.Dataset(name, [(0, 10**6)] * count) for name in "ab"]
        stage = gs.Stage("join", join, sides, units=[gs.Unit("u", rates={"b": 9e9})])
        return gs.Pipeline("p", [stage], host_rates={"b": 1e9}).run()

    scaled = run(20).replay(scale={"a": "50x", "b": "50x"})
    assert scaled.seconds == pytest.approx(run(1000).seconds, rel=0.03)


def test_a_store_and_its_later_scan_grow_with_what_is_stored():
    def run(nbytes):
        made = gs.Stage("made", gs.Work(nbytes // 2), [gs.Dataset("reads", nbytes)])
        again = gs.Stage("again", gs.Work(), [gs.Dataset("kept", nbytes // 2)])
        rounds = [[gs.Store("kept", gs.Work(nbytes // 2), [made])], [again]]
        return gs.Pipeline("p", rounds=rounds).run()

    assert run(10**8).replay(scale={"reads": "40x"}).seconds == run(4 * 10**9).seconds


def test_a_slip_in_a_law_is_refused():
    with pytest.raises(gs.ConfigError, match="unknown size in scales_with 'raeds'"):
        sieve([1], scales_with={"f": "raeds"}).replay(scale={"reads": "2x"})
    for curves in (
        {"reads": 2},
        [(1, 1)],
        {"reads": [(1, 1), (1, 2)]},
        {"reads": [(1, 1), (2, -1)]},
    ):
        with pytest.raises(gs.ConfigError):
            gs.Law(curves)


def test_a_law_of_ones_own_is_followed_and_saved(tmp_path):
    law = gs.Law({"reads": [(1, 1), (4, 2)]}, ceilings={"nothing": 5})
    sieve([1] * 3, scales_with={"f": law}).save(tmp_path / "run.json")
    for times_, factor in [(0.5, 0.5), (2.5, 1.5), (7, 3), (1000, 5)]:
        run = gs.replay(tmp_path / "run.json", scale={"reads": f"{times_}x"})
        assert run.link_bytes == pytest.approx(3e6 * factor)
    with pytest.raises(gs.ConfigError, match=r"must have \(1, 1\)"):
        gs.Law({"reads": [(2, 1)]})


def test_a_hosts_rate_follows_the_size_of_what_it_searches():
    def seconds(database):
        run = gs.estimate_profile(database=database, variant="p-opt")
        return run.breakdown("stage").seconds["probe"]

    small, middle, large = map(seconds, ["100 MB", "1.2 GB", "701 GB"])
    assert (small, large) == pytest.approx((15e9 / 64 / 8.4e6, 15e9 / 64 / 0.81e6), rel=0.01)
    assert middle == pytest.approx((small * large) ** 0.5, rel=0.02)


def test_an_operation_uses_no_more_cores_than_it_can():
    rate = gs.Basis("assumed", "one thread", cores=1).of(1e6)
    stage = gs.Stage("s", gs.Work(ops={"b": 10**6}))
    assert gs.Pipeline("p", [stage], host_rates={"b": rate}).run().seconds == pytest.approx(1)
