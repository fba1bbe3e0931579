import gzip
import math

import pytest

from genstore.errors import InputError
from genstore.io.numbers import identifier
from genstore.io.table import as_csv, read_table

CLEAN = "id,page_bytes,spare\nbüro,16384,0.25\nb,8192,0.5\n"


def read(tmp_path, content):
    path = tmp_path / "rows.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    rows = read_table(path, ["id", "page_bytes", "spare"])
    return [(row.cells["id"], row.number("page_bytes"), row.number("spare")) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.rstrip(),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16")),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        gzip.compress(CLEAN.encode()),
        'Runs, "March\n\n' + CLEAN + "# the end\n",
        f"```csv\n{CLEAN}```\n",
        "sep=,\n" + CLEAN,
        CLEAN.replace("id,page_bytes,spare", '"ID","Page Bytes","SPARE"'),
        'spare,id,page_bytes\n0.25,"büro","16,384"\n50%,b,8.192E+03\n',
        "id;page_bytes;spare\nbüro;16.384;0,25\nb;8\u00a0192;50 %\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == [("büro", 16384, 0.25), ("b", 8192, 0.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lacks these columns: id, page_bytes, spare"),
        ("id,spare\na,1\n", "lacks these columns: page_bytes$"),
        ("id,page_bytes,spare,Spare\n", "spare appears twice"),
        (CLEAN + "c,1,2,3\n", "line 4: 4 cells for 3 columns"),
        (CLEAN + "c,1\n", "line 4: spare must be a number, got ''"),
        (CLEAN + "c,inf,1\n", "line 4: page_bytes must be a number"),
        ("id;page_bytes;spare\na;16,384;1\n", "line 2: .* reads two ways"),
        ("id;page_bytes;spare\na;16.384;1\n", "line 2: .* reads two ways"),
        *((CLEAN.replace("ü", "ж").encode(e), "line 2: .* UTF-8") for e in ("cp1251", "koi8-r")),
        (CLEAN.encode("cp1252"), "line 2: .* UTF-8"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        (CLEAN.replace("büro", '"büro'), "line 2: a quote is opened"),
        (b"PK\3\4\0\0\0", "not text"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "cell", ["511145", "511145.0", "511145,00", "511,145", "511.145", "511 145", "5.11145E+05"]
)
def test_a_taxid_as_spreadsheets_spell_it(cell):
    assert identifier(cell) == 511145


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("562.000", "reads as 562 and as 562000"),
        ("562,000", "reads as 562 and as 562000"),
        ("5.11E+05", "rounded"),
        *((cell, "not a taxid") for cell in ("56.2", "-5", "", "nan", "1e999", "9" * 30)),
    ],
)
def test_a_doubtful_taxid_is_refused(cell, problem):
    with pytest.raises(LookupError, match=problem):
        identifier(cell)


def test_text_stays_text_in_a_spreadsheet():
    rows = [("=1+1", -1.5), ("@SUM(A1)", math.nan), ("a,b", 2)]
    assert as_csv(["id", "x"], rows) == b"id,x\n'=1+1,-1.5\n'@SUM(A1),\n\"a,b\",2\n"
