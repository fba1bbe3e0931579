import json

import pytest

import genstore as gs
from genstore.cli import main
from tests.system.pipelines import MB, scan, unit

PAIRS = [
    gs.example(name) for name in ("ecoli.fa.gz", "ecoli_trimmed_1.fq.gz", "ecoli_trimmed_2.fq.gz")
]


@pytest.fixture(scope="module", params=["em", "nm"])
def run(request):
    return gs.filter_reads(*PAIRS, mode=request.param, settings={"host.cores": 8})


@pytest.mark.parametrize(
    ("mode", "kind", "count"), [("em", "short", 100_000), ("nm", "long", 4000)]
)
def test_a_tenth_of_the_reads_scales_to_the_full_run(tmp_path, mode, kind, count):
    reference = gs.example("human_chr20_piece.fa.gz")
    sources = [reference] + [gs.example("lambda.fa.gz")] * 3 * (mode == "nm")
    parts = []
    for seed, source in enumerate(sources):
        gs.simulate_reads(
            source,
            tmp_path / "part",
            kind=kind,
            count=count,
            seed=seed,
            length=1000 if mode == "nm" else 150,
        )
        text = (tmp_path / "part").read_text().replace("@read", f"@{seed}_")
        parts.append(text.splitlines(keepends=True))
    reads = ["".join(lines[i : i + 4]) for i in range(0, 4 * count, 4) for lines in parts]
    runs = []
    for some in (reads, reads[: len(reads) // 10]):
        (tmp_path / "reads.fq").write_text("".join(some))
        runs.append(gs.filter_reads(reference, tmp_path / "reads.fq", mode=mode))
    full, tenth = runs
    for ssd in ("ssd-l", "ssd-h"):
        scaled = tenth.replay(scale={"reads": full.sizes["reads"]}, ssd=ssd).compare()
        expected = full.replay(ssd=ssd).compare()
        for column in ("seconds", "flash_bytes", "link_bytes", "joules"):
            assert scaled[column].to_dict() == pytest.approx(expected[column].to_dict(), rel=0.05)


def test_each_size_scales_on_its_own(run):
    assert set(run.sizes) == {"reads", "index", "reference"}
    scaled = run.replay(
        scale={"reads": "22 GB", "index": "3x"}, settings={"ssd.dram_bytes": "64 GB"}
    )
    assert scaled.sizes == run.sizes | {"reads": 22 * 10**9, "index": 3 * run.sizes["index"]}
    assert scaled.compare().link_bytes["base"] == 22 * 10**9 + run.sizes["reference"]
    assert (run.projected, scaled.projected, scaled.replay().projected) == (False, True, True)
    assert "Projected" in repr(scaled)
    assert scaled.result is run.result


def test_the_joins_comparisons_grow_with_the_table_that_they_belong_to():
    em = gs.filter_reads(*PAIRS[:2], mode="em")
    entries = em.sizes["index"] / 12
    busy = [
        em.replay(scale={name: "10x"}).components.busy_seconds["comparator"]
        for name in ("reads", "index")
    ]
    assert busy == pytest.approx([entries / 2.4e9, 10 * entries / 2.4e9], rel=0.02)


def test_a_saved_run_replays_to_the_same_figures(run, tmp_path):
    mine = run.replay(
        placement={
            "map": unit("mapper", 1).replace(
                rates={"short_seeded_bases": 1e9, "short_aligned_bases": 1e9}
            )
        }
    )
    for original in (run, mine):
        original.save(tmp_path / "run.json.gz")
        opened = gs.replay(tmp_path / "run.json.gz")
        assert repr(opened) == repr(original)
        assert opened.compare().equals(original.compare())


def test_the_command_replays_and_reports(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run.save("run.json")
    options = "--scale reads=2GB,index=2x --ssd ssd-l --host gencache --compare --report big.json"
    assert main(["replay", "run.json", *options.split()]) == 0
    expected = run.replay(scale={"reads": "2GB", "index": "2x"}, ssd="ssd-l", host="gencache")
    report = json.loads((tmp_path / "big.json").read_text())
    assert (report["seconds"], report["figures"]) == (expected.seconds, "projected")


def test_a_reformatted_run_opens_and_a_damaged_one_does_not(run, tmp_path, monkeypatch):
    path = tmp_path / "run.json"
    run.save(path)
    text = path.read_text()
    path.write_text(json.dumps(json.loads(text), indent=4, sort_keys=True), encoding="utf-16")
    assert gs.replay(path).seconds == run.seconds
    for bad, message in [
        (text[:-99], "cut short"),
        (text.replace('"bytes_out": 0', '"bytes_out": 1'), "damaged or was edited"),
        (text.replace('"trace"', '"trice"'), "damaged"),
        ("[]", "not a saved run"),
        (text.replace('"format_version": ', '"format_version": 1'), "upgrade"),
    ]:
        path.write_text(bad)
        with pytest.raises(gs.InputError, match=message):
            gs.replay(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": {"read": "1 GB"}}, "unknown size 'read': did you mean 'reads'"),
        ({"scale": {"reads": "-1 GB"}}, "must be greater than 0"),
        ({"scale": {"reads": "1e30"}}, "past the limit"),
        ({"scale": {"reads": "5 TB"}}, r"does not fit: .* [GT]B too little"),
        ({"settings": {"preset": "sr"}}, "takes a new run"),
        ({"settings": {"host.rates.probe": 1}}, "did you mean 'probes'"),
    ],
)
def test_what_cannot_be_replayed_is_refused(run, options, message):
    with pytest.raises(gs.ConfigError, match=message):
        run.replay(**options)


def test_several_drives_hold_more_but_each_needs_its_own_tables():
    nm = gs.filter_reads(*PAIRS, mode="nm")
    assert nm.replay(scale={"reads": "5 TB"}, settings={"drives": 2}).flash_bytes > 5e12
    with pytest.raises(gs.ConfigError, match=r"k-mer index .* does not fit"):
        nm.replay(scale={"index": "5 GB"}, settings={"drives": 2})


def test_the_change_of_mode_is_charged_to_setup_and_only_in_the_drive():
    clean = scan(100 * MB).run()
    for state in ({"ssd.dirty_map_fraction": 0.1}, {"ssd.aged_fraction": 1}):
        used = clean.replay(settings=state)
        assert used.seconds == clean.seconds
        assert used.setup_seconds > 100 * MB / (64 * 2 * 16384) * 700e-6 > 50 * clean.setup_seconds
        assert used.replay(placement="host").setup_seconds == 0


def test_shared_mode_keeps_the_page_map_in_dram():
    nm = gs.filter_reads(*PAIRS, mode="nm").replay(scale={"index": "3.5 GB"})
    with pytest.raises(gs.ConfigError, match="does not fit"):
        nm.replay(settings={"ssd.mode": "shared"})
