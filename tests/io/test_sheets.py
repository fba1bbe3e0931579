"""Sample sheets as pipelines and people write them."""

import csv
import io
from pathlib import Path

import pytest

from genstore.errors import GenstoreWarning, InputError
from genstore.io.sheets import matrix_csv, matrix_frame, read_sheet


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PWD", str(tmp_path))
    Path("run").mkdir()
    for name in ("a1", "a2", "b1", "b2", "c", "run/c", "run/d"):
        Path(f"{name}.fq").write_text(f"@{name[0]}\nACGT\n+\nIIII\n")
    Path("link.fq").symlink_to("a1.fq")


def read(text, path="sheet", encoding="utf-8"):
    Path(path).write_bytes(text.encode(encoding))
    return [
        (name, *(side and [str(p.relative_to(Path.cwd())) for p in side] for side in sides))
        for name, sides in read_sheet(path).items()
    ]


@pytest.mark.parametrize(
    "text",
    [
        "sample,fastq_1,fastq_2\n001,a1.fq,a2.fq\nNA,c.fq,\n001,b1.fq,b2.fq\n",
        "id,sample,fastq_1,fastq_2,fasta\n1,001,a1.fq,a2.fq,\n2,001,b1.fq,b2.fq,\n3,NA,,,c.fq",
        "Plate 7\r\n\r\nR2;Name;R1\r\na2.fq;001;a1.fq\r\n;;\r\nb2.fq; 001 ;b1.fq\r\nNA;NA;c.fq\r\n",
        "sample-id\tforward-absolute-filepath\treverse-absolute-filepath\n#q2:types\tx\tx\n"
        "001\t$PWD/a1.fq\t$PWD/a2.fq\n001\tb1.fq\tb2.fq\nNA\tc.fq\n",
        "sample-id,absolute-filepath,direction\n001,a2.fq,reverse\n001,a1.fq,forward\n"
        "001,b1.fq,forward\n001,b2.fq,reverse\nNA,c.fq,forward\n",
        "# one, two, three\n001\ta1.fq\ta2.fq\n001\tb1.fq\tb2.fq\nNA\tc.fq\n",
        'name,reads,reads2\n"001",a1.fq,a2.fq\nname,reads,reads2\n001,b1.fq,b2.fq\nNA,c.fq,-\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_spelling_gives_the_same_samples(text, encoding):
    pooled = ("001", ["a1.fq", "b1.fq"], ["a2.fq", "b2.fq"])
    assert read(text, encoding=encoding) == [pooled, ("NA", ["c.fq"], None)]


def test_a_path_starts_beside_the_sheet_or_else_in_the_working_folder():
    assert read("x,d.fq\nx,a1.fq", "run/sheet") == [("x", ["run/d.fq", "a1.fq"], None)]
    with pytest.raises(InputError, match=r"line 1: c.fq: this may be \S+/run/c.fq or"):
        read("x,c.fq", "run/sheet")


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ("", "lists no samples"),
        ("x,a1.fq\ny,gone.fq", "line 3: gone.fq: no such file"),
        ("x,a1.fq\n\ny,link.fq", "line 4: .* on line 2 already"),
        ("x,a1.fq,a1.fq", "line 2: .* on line 2 already"),
        ("x,a1.fq,b2.fq", "line 2: .* out of step"),
        ("x,a1.fq,a2.fq\nx,c.fq", "line 3: 'x' has 2 file.s. of reads and 1 of mates"),
        (",a1.fq", "line 2: the sample has no name"),
        ("x,,a2.fq", "line 2: no file of reads"),
        ("x,a1.fq,,c.fq", "line 2: .* not both"),
        ("x,run", "line 2: run: this is a folder"),
        ("x,sheet", "line 2: .*sheet"),
        ("x,a1.fq,a2.fq,,c.fq", "line 2: 5 cells for 4 columns"),
    ],
)
def test_an_error_names_its_row(rows, problem):
    with pytest.raises(InputError, match=problem):
        read(f"sample,fastq_1,fastq_2,fasta\n{rows}")


def test_a_header_that_cannot_be_used_is_named_as_the_cause():
    with pytest.raises(InputError, match=r"line 1: .*no header such as"):
        read("specimen,location\nx,a1.fq")
    with pytest.raises(InputError, match="line 1: r1 appears twice"):
        read("sample,r1,r1\nx,a1.fq,a2.fq")


@pytest.mark.parametrize("text", ["sample,r1\n#1,a1.fq\nx,c.fq", "a,a1.fq\nsample,r1\nx,c.fq"])
def test_no_sample_is_left_out_silently(text):
    with pytest.warns(GenstoreWarning, match="line [12] is left out"):
        assert read(text) == [("x", ["c.fq"], None)]


def test_a_sample_may_be_named_like_a_column():
    samples, rows = ["taxid", "species"], [(562, "E. coli, K-12", 1, 2), (None, "other", 3, 4)]
    assert list(csv.reader(io.StringIO(matrix_csv(samples, rows).decode()))) == [
        ["taxid", "species", "taxid", "species"],
        ["562", "E. coli, K-12", "1", "2"],
        ["", "other", "3", "4"],
    ]
    assert matrix_frame(samples, rows).to_dict("list") == {"taxid": [1, 3], "species": [2, 4]}
