import gzip

import numpy as np
import pytest
from hypothesis import given, strategies as st

from genstore.errors import ConfigError, InputError
from genstore.io.lineages import open_taxonomy, read_taxonomy
from genstore.io.taxonomy import Taxonomy
from tests.taxa import TAXA, write_dump

COLI = "d__Bacteria;p__Pseudomonadota;c__Gamma;o__Entero;f__Enterobacteriaceae;g__Escherichia"
GTDB = (
    f"RS_GCF_000005845.2\t{COLI};s__Escherichia coli\n"
    f"GB_GCA_000008865.2\t{COLI};s__Escherichia coli\n"
    f"my_bin\t{COLI};s__\n"
    "RS_GCF_000091665.1\td__Archaea;p__UBA1;c__UBA1;o__;f__;g__;s__\n"
)


@st.composite
def trees(draw):
    taxids = [1, *draw(st.lists(st.integers(2, 99), unique=True, max_size=25))]
    parents = [1] + [draw(st.sampled_from(taxids[:i])) for i in range(1, len(taxids))]
    ranks = st.sampled_from(["genus", "no rank"])
    return {t: (p, f"taxon {t}", draw(ranks)) for t, p in zip(taxids, parents, strict=True)}


def climb(taxa, taxid):
    return [1] if taxid == 1 else [*climb(taxa, taxa[taxid][0]), taxid]


@given(trees())
def test_the_tree_answers_as_a_walk_to_the_root_does(taxa):
    tree = Taxonomy.from_arrays(Taxonomy.of(taxa, {}).arrays())
    lineages = [climb(taxa, taxid) for taxid in tree.taxids]
    assert lineages == sorted(climb(taxa, taxid) for taxid in taxa)  # depth first
    sums, genera = tree.clade_sums(tree.taxids), tree.at_rank("genus")
    for node, lineage in enumerate(lineages):
        assert tree.taxids[tree.lineage(node)].tolist() == lineage
        assert tree.depths[node] == len(lineage) - 1
        assert sums[node] == sum(other[-1] for other in lineages if lineage[-1] in other)
        assert genera[node] == next((tree.node(t) for t in lineage if taxa[t][2] == "genus"), -1)


def test_a_dump_is_cut_to_the_lineages_asked_for(tmp_path):
    dump = write_dump(tmp_path, merged=[(7, 8), (8, 562), (9, 573)])
    tree = read_taxonomy(dump, [7, 198112, 404])
    assert tree.taxids.tolist() == [1, 10239, 2559587, 232799, 198112, 131567, 2, 543, 561, 562]
    assert tree.names[tree.node(7)] == "Escherichia coli"
    assert tree.node(9) is None
    assert len(read_taxonomy(dump / "nodes.dmp")) == len(TAXA)


@pytest.mark.parametrize("rank", ["superkingdom", "Domain"])
def test_the_top_rank_has_its_old_and_new_names(tmp_path, rank):
    tree = read_taxonomy(write_dump(tmp_path))
    tops = tree.at_rank(rank)
    assert [tree.names[tops[tree.node(t)]] for t in (562, 198112)] == ["Bacteria", "Viruses"]
    with pytest.raises(ConfigError, match="did you mean 'species'"):
        tree.at_rank("specie")


def test_compressed_dumps_and_odd_names_are_read(tmp_path):
    write_dump(tmp_path, TAXA | {562: (561, "species", "E|coli 'Grün' #2")})
    for name in ("nodes.dmp", "names.dmp"):
        text = (tmp_path / name).read_text().replace("\n", "\r\n")
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
        (tmp_path / name).unlink()
    assert read_taxonomy(tmp_path, [562]).names[-1] == "E|coli 'Grün' #2"


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({543: (77, "family", "x")}, "77 is a parent but has no line"),
        ({543: (562, "family", "x")}, "does not descend from the root"),
        ({543: (543, "family", "x")}, "2 roots"),
        ({543: ("two", "family", "x")}, "not an NCBI dump"),
    ],
)
def test_a_broken_dump_is_refused(tmp_path, changes, problem):
    with pytest.raises(InputError, match=problem):
        read_taxonomy(write_dump(tmp_path, TAXA | changes), [562, 198112])


def test_missing_parts_are_named(tmp_path):
    with pytest.raises(InputError, match=r"neither nodes\.dmp nor a lineage table"):
        read_taxonomy(tmp_path)
    write_dump(tmp_path).joinpath("names.dmp").write_text(
        "1\t|\troot\t|\t\t|\tscientific name\t|\n"
    )
    with pytest.raises(InputError, match="taxid 2 has no scientific name"):
        read_taxonomy(tmp_path, [2])
    (tmp_path / "names.dmp").unlink()
    with pytest.raises(InputError, match=r"no names\.dmp"):
        read_taxonomy(tmp_path)


def test_a_lineage_table_gives_the_same_taxids_whatever_else_it_holds(tmp_path):
    (tmp_path / "bac120_taxonomy.tsv").write_text(GTDB)
    (tmp_path / "one.txt").write_text("genome,lineage\n" + GTDB.splitlines()[1].replace("\t", ","))
    whole, part = open_taxonomy(tmp_path), open_taxonomy(tmp_path / "one.txt")
    coli = whole.taxid("RS_GCF_000005845.2")
    labels = ["GB_GCA_000008865.2", "s__Escherichia coli", f"{COLI};s__Escherichia coli", str(coli)]
    assert {source.taxid(label) for source in (whole, part) for label in labels} == {coli}
    tree = whole.cut([whole.taxid("my_bin")])
    assert (tree.names[-1], tree.ranks[-1], tree.ranks[1]) == (
        "Escherichia",
        "genus",
        "superkingdom",
    )
    with pytest.raises(LookupError, match="'UBA1' is ambiguous"):
        whole.taxid("UBA1")


@pytest.mark.parametrize(
    "line",
    ['g\td__B;s__E "x|y" z', 'g,"d__B;s__E ""x|y"" z",5', 'g,d__B|s__E "x|y" z,"a, b"'],
)
def test_quotes_and_bars_stay_in_the_names_of_a_lineage(tmp_path, line):
    (tmp_path / "t.tsv").write_text(line + "\n")
    assert read_taxonomy(tmp_path / "t.tsv").names == ["root", "B", 'E "x|y" z']


@pytest.mark.parametrize(
    ("line", "species"),
    [
        ('g\td__B;p__"P";s__"Nostoc azollae" 4,[5]\t95.0', '"Nostoc azollae" 4,[5]'),
        ('g,"d__B;p__""P"";s__""Nostoc azollae"" 4,[5]",95.0', '"Nostoc azollae" 4,[5]'),
        ('g,d__B;p__"P";s__Nostoc azollae,95.0,"a note"', "Nostoc azollae"),
    ],
)
def test_a_lineage_ends_with_its_cell(tmp_path, line, species):
    (tmp_path / "t.txt").write_text(line + "\n")
    assert list(read_taxonomy(tmp_path / "t.txt").names) == ["root", "B", '"P"', species]


def test_numbers_in_a_lineage_table_are_kept_as_taxids(tmp_path):
    (tmp_path / "t.tsv").write_text(f"562\t{COLI};s__coli\n5\t{COLI};s__x\n6\t{COLI};s__x\n")
    tree = read_taxonomy(tmp_path / "t.tsv")
    assert tree.taxids[tree.names.index("coli")] == 562
    assert tree.node(5) == tree.node(6) == tree.names.index("x")


def joined(old, folder, taxids):
    source = open_taxonomy(folder)
    added = source.cut(taxids)
    return old.joined(added, source.ids_beside(added, old))


def test_joining_keeps_the_old_taxa_and_follows_merged_ids_to_them(tmp_path):
    old = read_taxonomy(write_dump(tmp_path / "old"), [511145, 573])
    taxa = {t: row for t, row in TAXA.items() if t not in (570, 573)}
    taxa |= {9: (543, "genus", "Raoultella"), 10: (9, "species", "Raoultella nova")}
    both = joined(old, write_dump(tmp_path / "new", taxa, merged=[(570, 9)]), [10, 198112])
    assert both.taxids[both.lineage(both.node(10))].tolist() == [1, 131567, 2, 543, 570, 10]
    assert both.names[both.node(9)] == both.names[both.parents[both.node(573)]] == "Klebsiella"
    assert np.isin([511145, 198112], both.taxids).all()


def test_a_taxid_with_another_name_must_have_been_renamed(tmp_path):
    named = {562: (561, "species", "an older name")}  # which every taxon has as a synonym
    renamed = read_taxonomy(write_dump(tmp_path / "old", TAXA | named), [562])
    assert "an older name" in joined(renamed, write_dump(tmp_path / "new"), [511145]).names
    other = write_dump(tmp_path / "other", TAXA | {562: (561, "species", "E. albertii")})
    with pytest.raises(InputError, match=r"562 is 'E. albertii' here, but 'Escherichia coli' in"):
        joined(read_taxonomy(tmp_path / "new", [562]), other, [562])


def test_lineage_tables_are_joined_by_name_and_not_by_number(tmp_path):
    (tmp_path / "old.tsv").write_text("100\td__B;g__G;s__G a\n200\td__B;g__G;s__G b\n")
    (tmp_path / "new.tsv").write_text("100\td__V;g__H;s__H c\n300\td__B;g__G;s__G b\n")
    both = joined(read_taxonomy(tmp_path / "old.tsv"), tmp_path / "new.tsv", None)
    assert sorted(both.names) == ["B", "G", "G a", "G b", "H", "H c", "V", "root"]
    assert [both.names[both.node(taxid)] for taxid in (100, 200, 300)] == ["G a", "G b", "G b"]
