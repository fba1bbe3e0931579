"""Several samples in one run of the classifier."""

import gzip
import pickle
import resource
from pathlib import Path

import pandas as pd
import pytest

import genstore as gs
from genstore.cli import main
from genstore.io.reports import read_cami
from genstore.stages.classifying.searching import Search
from tests.helpers import write_fastq
from tests.pipelines.test_classify import COLI, ISLAND, world  # noqa: F401

FILES = {"001": ["a.fq", "b.fq"], "taxid": ["c1.fq"], "no/reads": ["empty.fq"], "1e3": ["d.fq"]}
OWN = ("out", "kreport", "krona", "composition")

pytestmark = pytest.mark.filterwarnings("ignore:.*holds no reads")


@pytest.fixture
def db(world, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("genstore.io.fastx.BATCH_BYTES", 5000)
    write_fastq(Path("a.fq"), [*world.draw("coli.fa", 40), ISLAND[:150], "ACGT"])
    write_fastq(Path("b.fq"), world.draw("virus.fa", 9))
    for mate in "12":
        write_fastq(Path(f"c{mate}.fq"), world.draw("klebsiella.fa", 30))
    write_fastq(Path("d.fq"), [*world.draw("k12.fa", 20), *world.draw("virus.fa", 1)])
    Path("empty.fq").touch()
    rows = [f"{n},{f},{'c2.fq' * (n == 'taxid')}\n" for n in FILES for f in FILES[n]]
    Path("sheet.csv").write_text("sample,fastq_1,fastq_2\n" + "".join(rows))
    return world.db


@pytest.mark.parametrize("options", [{"gpus": 2, "threads": 3}, {"coverage_filter": 0.5}])
def test_each_sample_gets_what_it_gets_alone(db, options):
    outputs = {kind: f"{{sample}}.{kind}.gz" for kind in OWN}
    run = gs.classify(db, samples="sheet.csv", cami="all.cami", **outputs, **options)
    assert list(run.result) == list(FILES)
    profiles, read_bytes = read_cami("all.cami"), 0
    for name, files in FILES.items():
        mates, safe = "c2.fq" if name == "taxid" else None, name.replace("/", "_")
        alone = gs.classify(db, files, mates, cami="cami", **{k: k for k in OWN}, **options)
        for table in ("calls", "coverage"):
            assert getattr(run.result[name], table).equals(getattr(alone.result, table))
        for kind in OWN:
            written = gzip.decompress(Path(f"{safe}.{kind}.gz").read_bytes())
            assert written == Path(kind).read_bytes()
        assert [profiles[safe]] == list(read_cami("cami").values())
        read_bytes += alone.sizes["reads"]
    assert run.sizes == alone.sizes | {"reads": read_bytes}
    assert (run.setup_seconds, run.replay().seconds) == (alone.setup_seconds, run.seconds)


def test_the_matrix_accounts_for_every_read(db, monkeypatch):
    loads, load = [], Search.load
    monkeypatch.setattr(Search, "load", lambda *given: loads.append(1) or load(*given))
    result = gs.classify(db, samples="sheet.csv", matrix="matrix.csv").result
    table = result.by_sample()
    assert (len(loads), table.sum().tolist()) == (1, [51, 30, 0, 21])
    assert result.samples["reads"].tolist() == [51, 30, 0, 21]
    assert table.index[0] == (COLI, "Escherichia coli")
    assert table.index.get_level_values("species")[-2:].tolist() == [
        "above species",
        "unclassified",
    ]
    above = result["001"].calls["rank"].isin(["genus", "family"]).sum()
    assert table["001"].tolist()[-2:] == [above, 1] > [0, 1]
    assert pd.read_csv("matrix.csv").iloc[:, 2:].to_numpy().tolist() == table.to_numpy().tolist()
    assert result.by_sample("family")["001"].tolist()[0] == 41
    assert pickle.loads(pickle.dumps(result)).by_sample().equals(table)

    named = gs.classify(db, FILES, {"taxid": "c2.fq"}, rank="family").result
    assert named.by_sample().equals(result.by_sample("family"))
    assert gs.classify(db, "d.fq").result.by_sample().sum().to_dict() == {"d": 21}
    truth = {f"r{i}": COLI for i in range(21)}
    scores = gs.score_calls(result["1e3"], truth, taxonomy=db.parent / "taxonomy")
    assert scores.loc["species", "correct"] == table["1e3"].iloc[0]


def test_tables_that_take_turns_serve_all_samples(db, monkeypatch):
    expected = gs.classify(db, samples="sheet.csv")
    monkeypatch.setattr(Search, "loading_bytes", lambda *_: 2**50)
    run = gs.classify(db, samples="sheet.csv", memory="4 GB")
    assert run.result.by_sample().equals(expected.result.by_sample())
    assert run.seconds == expected.seconds


def test_a_sweep_sees_a_change_in_a_listed_file(db):
    run, found = gs.classify(db, samples="sheet.csv"), []
    for _ in range(2):
        found += gs.sweep(run, {"min_hits": [4]}, cache="cache")["classified"].tolist()
        Path("d.fq").write_text("")
    assert found[0] - found[1] == 21


def test_samples_may_outnumber_the_files_that_can_be_open(db):
    limits, samples = resource.getrlimit(resource.RLIMIT_NOFILE), dict.fromkeys(range(90), "b.fq")
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 40, limits[1])
    )
    try:
        gs.classify(db, samples, out="{sample}.tsv", kreport="{sample}.kreport", backend="cpu")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [len(path.read_text().splitlines()) for path in Path().glob("*.tsv")] == [9] * 90


def test_a_refusal_or_a_late_failure_leaves_nothing(db):
    Path("cut.fq").write_text(Path("a.fq").read_text()[:-9])
    before = set(Path().iterdir())
    for options, problem in [
        ({}, "either reads or a sheet"),
        ({"reads": "a.fq", "samples": "sheet.csv"}, "either reads or a sheet"),
        ({"samples": "sheet.csv", "out": "calls.tsv"}, "must hold {sample}"),
        ({"reads": {"a": "d.fq", "d": "b.fq"}, "out": "{sample}.fq"}, "would overwrite the input"),
        ({"reads": {"x": "a.fq", "y": "gone.fq"}}, "No such file"),
        ({"reads": {"x": "a.fq", "y": "cut.fq"}, "out": "{sample}.tsv"}, "cut.fq"),
    ]:
        with pytest.raises(gs.GenstoreError, match=problem):
            gs.classify(db, **options)
    assert set(Path().iterdir()) == before


def test_the_command(db, capfd):
    Path("two.tsv").write_text("x\ta.fq\ny\tc1.fq\tc2.fq\n")
    words = "--samples two.tsv --matrix - --rank genus --coverage-plot {sample}.svg"
    assert main(["classify", str(db), *words.split()]) == 0
    assert capfd.readouterr().out.startswith("taxid,genus,x,y\n")
    assert sorted(map(str, Path().glob("*.svg"))) == ["x.svg", "y.svg"]
