import numpy as np
import pytest

from genstore.errors import InputError
from genstore.io.lineages import read_taxonomy
from genstore.io.reports import cami_profile, cami_sample_ids, kraken_report, krona_text, read_cami
from genstore.io.taxonomy import Taxonomy
from tests.taxa import write_dump


@pytest.fixture
def tree(tmp_path):
    return read_taxonomy(write_dump(tmp_path))


def by_node(tree, values):
    return np.array([values.get(taxid, 0) for taxid in tree.taxids])


def test_a_kraken_report_goes_depth_first_by_falling_count(tree):
    report = kraken_report(tree, by_node(tree, {511145: 2, 573: 4, 543: 1, 1: 1}), 2)
    assert report.decode().splitlines() == [
        " 20.00\t2\t2\tU\t0\tunclassified",
        " 80.00\t8\t1\tR\t1\troot",
        " 70.00\t7\t0\tR1\t131567\t  cellular organisms",
        " 70.00\t7\t0\tD\t2\t    Bacteria",
        " 70.00\t7\t1\tF\t543\t      Enterobacteriaceae",
        " 40.00\t4\t0\tG\t570\t        Klebsiella",
        " 40.00\t4\t4\tS\t573\t          Klebsiella pneumoniae",
        " 20.00\t2\t0\tG\t561\t        Escherichia",
        " 20.00\t2\t0\tS\t562\t          Escherichia coli",
        " 20.00\t2\t2\tS1\t511145\t            Escherichia coli K-12 MG1655",
    ]
    assert kraken_report(tree, by_node(tree, {}), 0) == b"  0.00\t0\t0\tU\t0\tunclassified\n"


def test_krona_text_has_direct_counts_and_lineages(tree):
    text = krona_text(tree, by_node(tree, {232799: 3, 1: 1}), 2)
    assert text == b"2\tunclassified\n1\n3\tViruses\tRiboviria\tIflavirus\n"


def test_a_cami_profile_rounds_down_and_reads_back(tree, tmp_path):
    text = cami_profile(tree, by_node(tree, {511145: 1 / 3, 573: 1 / 3, 198112: 1 / 3}), "gut 1")
    lines = text.decode().splitlines()
    assert "543\tfamily\t2||||543\tBacteria||||Enterobacteriaceae\t66.666666" in lines
    assert "10239\tsuperkingdom\t10239\tViruses\t33.333333" in lines
    (tmp_path / "p").write_bytes(text + cami_profile(tree, by_node(tree, {}), "blank"))
    samples = read_cami(tmp_path / "p")
    assert samples["gut_1"]["species"] == pytest.approx({562: 1 / 3, 573: 1 / 3, 198112: 1 / 3})
    assert samples["blank"] == {}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("562\t1", "not a CAMI profile"),
        ("@@TAXID\tRANK\tPERCENTAGE\n562\tspecies\tall", "line 2"),
        ("@Ranks:species\n@@TAXID\tRANK\tPERCENTAGE\n562\tspecies.\t9", "line 3: unknown rank"),
    ],
)
def test_a_bad_profile_is_refused(tmp_path, text, problem):
    (tmp_path / "p").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_cami(tmp_path / "p")


def test_viruses_are_a_domain_in_every_format(tree, tmp_path):
    assert b"\tD\t10239\t" in kraken_report(tree, by_node(tree, {198112: 1}), 0)
    assert tree.ranks[tree.node(10239)] == "domain"
    (tmp_path / "p").write_text("@@TAXID\tRANK\tPERCENTAGE\n10239\tacellular root\t50")
    assert read_cami(tmp_path / "p") == {"": {"superkingdom": {10239: 0.5}}}


def test_samples_keep_ids_of_their_own():
    ids = cami_sample_ids(["a-1", "a_1", "a 1", "проба", "Ok.1"])
    assert list(ids.values()) == ["a_1.2", "a_1", "a_1.3", "_____", "Ok.1"]


def test_names_stay_in_their_cells():
    tree = Taxonomy.of({1: (1, "root", "no rank"), 5: (1, "a\tb\n|c", "species")}, {})
    assert kraken_report(tree, [0, 1], 0).endswith(b"\t5\t  a b |c\n")
    assert krona_text(tree, [0, 1], 0) == b"1\ta b |c\n"
    profile = cami_profile(tree, [0, 1], "x\n@y")
    assert profile.startswith(b"@SampleID:x__y\n")
    assert profile.endswith(b"\t||||||a b /c\t100.000000\n")
