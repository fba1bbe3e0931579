from pathlib import Path

import pytest

import genstore as gs
from genstore.cli import main

VIRUSES, PHAGE, READS, LINEAGES = (
    str(gs.example(name))
    for name in ("bee_viruses.fa.gz", "lambda.fa.gz", "bee_reads.fq.gz", "lineages.tsv.gz")
)


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["build", VIRUSES, PHAGE, "--for=classify", "--taxonomy", LINEAGES, "-o=db"]) == 0


def test_the_command_does_what_the_function_does_on_real_reads(capfd):
    options = "-o - --gpus 2 --kreport a --coverage-plot c.svg --expected 198112=60%,232800=40%"
    assert main(["classify", "db", READS, *options.split()]) == 0
    out, err = capfd.readouterr()
    result = gs.classify("db", READS, out="calls", kreport="b").result
    assert out == Path("calls").read_text()
    assert Path("a").read_text() == Path("b").read_text()
    assert "summed deviation" in err
    assert "NC_004830.2" in Path("c.svg").read_text()
    assert result.composition().taxid.tolist() == [198112, 232800]
    assert 3000 < result.classified < result.total == 5000  # they are interleaved pairs


def test_a_name_may_follow_a_space():
    Path("reads.fa").write_text("> first read\nACGT\n>\tsecond\nACGT\n")
    assert main(["classify", "db", "reads.fa", "-o", "calls"]) == 0
    lines = Path("calls").read_text().splitlines()
    assert [line.split("\t")[1] for line in lines] == ["first", "second"]


def test_on_the_fly_takes_genomes_in_the_databases_place():
    assert main(["classify", f"{VIRUSES},{PHAGE}", READS, "--taxonomy", LINEAGES, "-o", "a"]) == 0
    assert main(["classify", "db", READS, "-o", "b"]) == 0
    assert Path("a").read_text() == Path("b").read_text()


def test_scores_count_wrong_missed_and_unfindable_reads(capsys):
    Path("calls").write_text("C\ta\t198112\nC\tb\tDWV (taxid 198112)\nU\tc\t0\nC\td\t10710\n")
    Path("truth").write_text("read,taxid\na,198112\nb,232800\nc,232800\nd,562\n")
    assert main(["score", "calls", "truth", "--taxonomy", LINEAGES, "--database", "db"]) == 0
    rows = {line.split()[0]: line.split()[1:] for line in capsys.readouterr().out.splitlines()}
    assert rows["species"] == ["3", "3", "1", "33.333%", "33.333%"]
    assert rows["genus"] == ["3", "3", "2", "66.667%", "66.667%"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["classify", VIRUSES, READS], "not a genstore database"),
        (["classify", "db", "db"], "error: db"),
        (["classify", "db", READS, "-o", "db"], "would overwrite the input"),
        (["classify", "db", READS, "--coverage-plot", "c.txt"], "plot format"),
        (["score", READS, LINEAGES, "--taxonomy", LINEAGES], "expected C or U"),
        (["build", PHAGE, "--for=classify", "--taxonomy", LINEAGES, "-k17", "-o=x"], "1 to 16"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, capsys, tmp_path):
    capsys.readouterr()
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["db"]
