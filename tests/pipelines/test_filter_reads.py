"""What holds for both filters: the files, the invariance of results, and the run's accounts."""

import gzip
import json
import pickle

import pytest

import genstore as gs
from genstore.io import fastx, sample
from tests.reference.fastx import parse

CASES = [
    {"mode": "em"},
    {"mode": "nm", "preset": "sr"},
    {"mode": "nm", "preset": "sr", "rule": "paper"},
]
every_filter = pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(case.values()))
single_and_paired = pytest.mark.parametrize("mates", [1, 2])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A reference, and pairs of which some are exact, some inexact and some foreign."""
    folder, reference = tmp_path_factory.mktemp("filter"), gs.example("lambda.fa.gz")
    reads = [folder / "1.fq", folder / "2.fq"]
    parts = [folder / "part1", folder / "part2"]
    for source in (reference, gs.example("bee_viruses.fa.gz")):
        gs.simulate_reads(source, *parts, kind="paired", count=400, error_rate=0.004)
        for path, part in zip(reads, parts, strict=True):
            with path.open("ab") as file:
                file.write(part.read_bytes())
    return reference, *reads


@pytest.fixture(autouse=True)
def many_batches(monkeypatch):
    monkeypatch.setattr(fastx, "BATCH_BYTES", 30_000)
    monkeypatch.setattr(sample, "BATCH_BYTES", 30_000)


def records(path):
    return [record.text for record in parse(path.read_bytes())]


@every_filter
@single_and_paired
def test_every_read_is_written_once_unchanged_and_in_order(files, tmp_path, case, mates):
    names = ["out", "dropped", "out2", "dropped2"][: 2 * mates]
    kept = gs.filter_reads(
        *files[: 1 + mates], **case, **{n: tmp_path / n for n in names}
    ).result.kept
    assert 0 < kept.sum() < len(kept) == 800
    for i, name in enumerate(names):
        source = zip(records(files[1 + i // 2]), kept, strict=True)
        assert records(tmp_path / name) == [text for text, keep in source if keep == (i % 2 == 0)]


@every_filter
def test_pairs_are_interleaved_in_and_out(files, tmp_path, case):
    both, one, two = (tmp_path / name for name in ("both", "one", "two"))
    both.write_bytes(b"".join(a + b for a, b in zip(*map(records, files[1:]), strict=True)))
    gs.filter_reads(files[0], both, interleaved=True, out=one, out2=two, **case)
    gs.filter_reads(*files, out=both, **case)
    assert (records(both)[0::2], records(both)[1::2]) == (records(one), records(two))


@every_filter
@single_and_paired
def test_results_depend_on_no_thread_count_drive_or_placement(files, tmp_path, case, mates):
    def run(**options):
        out = tmp_path / "out"
        seconds = gs.filter_reads(*files[: 1 + mates], out=out, **case, **options).seconds
        return out.read_bytes(), seconds

    text, seconds = run(threads=1)
    assert run(threads=2) == run(threads=5) == (text, seconds)
    others = [{"ssd": "ssd-l"}, {"ssd": "ssd-m"}] + [
        {"placement": p} for p in ("cores", "external", "host")
    ]
    texts, times = zip(*(run(**options) for options in others), strict=True)
    assert set(texts) == {text}
    assert len(set(times)) >= 4


@every_filter
def test_compression_and_line_ends_change_neither_result_nor_time(files, tmp_path, case):
    other = tmp_path / "reads"
    other.write_bytes(gzip.compress(files[1].read_bytes().replace(b"\n", b"\r\n")))
    plain, changed = (gs.filter_reads(files[0], reads, **case) for reads in (files[1], other))
    assert (plain.result.kept == changed.result.kept).all()
    assert plain.seconds == changed.seconds


@every_filter
def test_a_stored_index_gives_the_same_run(files, tmp_path, case):
    gs.build_index(files[0], mode=case["mode"], preset="sr", out=tmp_path / "index")
    built, stored = (
        gs.filter_reads(ref, *files[1:], **case) for ref in (files[0], tmp_path / "index")
    )
    assert repr(stored) == repr(built)


@every_filter
def test_keep_swaps_the_sides_and_leaves_nothing_to_map(files, case):
    runs = [gs.filter_reads(*files, keep=keep, **case) for keep in ("matching", "unmatched")]
    assert (runs[0].result.kept == runs[0].result.matching).all()
    assert (runs[0].result.kept != runs[1].result.kept).all()
    mapping, not_mapping = runs[:: 1 if case["mode"] == "nm" else -1]
    busy = [run.components.busy_seconds["host_cpu"] for run in (mapping, not_mapping)]
    assert busy[1] < busy[0] / 20


@every_filter
def test_compare_gives_what_a_run_in_each_placement_gives(files, case):
    table = gs.filter_reads(*files, **case).compare()
    assert list(table.index) == ["base", "storage", "cores", "external", "host"]
    for placement in table.index[1:]:
        assert (
            table.seconds[placement] == gs.filter_reads(*files, placement=placement, **case).seconds
        )
    assert table.speed_up.tolist() == pytest.approx(
        (table.seconds["base"] / table.seconds).tolist()
    )
    assert table.link_bytes["storage"] < table.link_bytes["base"] <= table.link_bytes["host"]


def test_only_kept_reads_and_the_mappers_reference_cross_the_link(files, tmp_path):
    out = tmp_path / "out"
    run = gs.filter_reads(*files[:2], mode="nm", preset="sr", out=out)
    reference_bytes = round(48_502 * 7 / 3.2)
    assert run.link_bytes == out.stat().st_size + reference_bytes
    assert run.compare().link_bytes["base"] == files[1].stat().st_size + reference_bytes


def test_the_accelerators_add_up_to_the_published_area_and_power(files):
    em, nm = (gs.filter_reads(*files, mode=mode, ssd="ssd-l") for mode in ("em", "nm"))
    units = {}
    for run in (em, nm):
        rows = run.components.query("area_mm2 > 0").itertuples()
        units |= {row.Index: (row.area_mm2, row.joules / run.seconds) for row in rows}
    area, watts = map(sum, zip(*units.values(), strict=True))
    assert (area, watts) == pytest.approx((0.20, 26.6e-3), rel=0.005)


def test_the_report_and_a_pickle_hold_the_run(files, tmp_path):
    run = gs.filter_reads(*files, mode="nm", report=tmp_path / "run.json")
    report = json.loads((tmp_path / "run.json").read_text())
    for key in ["seconds", "setup_seconds", "joules", "bottleneck", "flash_bytes", "link_bytes"]:
        assert report[key] == getattr(run, key)
    assert report["format_version"] == 3
    assert repr(pickle.loads(pickle.dumps(run))) == repr(run)


@every_filter
def test_a_cut_file_leaves_no_output(files, tmp_path, case):
    cut = tmp_path / "cut.fq"
    cut.write_bytes(files[1].read_bytes()[:-40])
    outputs = {name: tmp_path / name for name in ("out", "dropped", "report")}
    with pytest.raises(gs.InputError, match=r"cut\.fq, record 800: .*cut short"):
        gs.filter_reads(files[0], cut, **case, **outputs)
    assert list(tmp_path.iterdir()) == [cut]


@every_filter
def test_an_empty_sample_is_a_warning_and_an_empty_result(files, tmp_path, case):
    (tmp_path / "empty").touch()
    with pytest.warns(gs.GenstoreWarning, match="holds no reads"):
        run = gs.filter_reads(files[0], tmp_path / "empty", out=tmp_path / "out", **case)
    assert (run.result.total, (tmp_path / "out").read_bytes()) == (0, b"")
    assert not run.compare().isna().any(axis=None)


@every_filter
def test_a_reference_too_short_to_index_matches_nothing(files, tmp_path, case):
    (tmp_path / "ref.fa").write_text(">a\nACGT\n>empty\n>gap\nNNNN\n")
    assert not gs.filter_reads(tmp_path / "ref.fa", *files[1:], **case).result.matching.any()


@every_filter
def test_undeclared_interleaved_pairs_stay_whole(case, files, tmp_path):
    gs.simulate_reads(files[0], tmp_path / "both", kind="paired", count=300, error_rate=0.01)
    outputs = [tmp_path / "found", tmp_path / "declared"]
    for out, interleaved in zip(outputs, (None, True), strict=True):
        run = gs.filter_reads(files[0], tmp_path / "both", out=out, interleaved=interleaved, **case)
        assert run.result.total == 300
    assert outputs[0].read_bytes() == outputs[1].read_bytes() != b""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "xm"}, "unknown mode 'xm'"),
        ({"mode": "em", "rule": "paper"}, "belongs to mode 'nm'"),
        ({"preset": "map-ont"}, "chains pairs only under preset 'sr'"),
        ({"interleaved": True}, "two were given"),
        ({"out2": "unused"}, "out2 is for second mates"),
        ({"threads": 0}, "threads must be greater than 0"),
        ({"memory": "lots"}, "memory: expected a value such as"),
        ({"memory": "1 kB"}, "memory is 1 kB; give at least"),
        ({"placement": {"sed": "host"}}, "unknown stage 'sed': did you mean 'seed'"),
        ({"settings": {"units.comparator.instances": 2}}, "unknown unit 'comparator'"),
    ],
)
def test_bad_options(files, options, message):
    with pytest.raises(gs.ConfigError, match=message):
        gs.filter_reads(*files, **{"mode": "nm"} | options)


def test_an_index_for_another_job_is_refused_with_the_remedy(files, tmp_path):
    index = tmp_path / "index"
    gs.build_index(files[0], mode="nm", preset="map-pb", out=index)
    with pytest.raises(gs.InputError, match="genstore index --mode em"):
        gs.filter_reads(index, files[1], mode="em")
    with pytest.raises(gs.InputError, match="genstore index --mode nm --preset sr"):
        gs.filter_reads(index, files[1], mode="nm", preset="sr")
