"""Which files are genomes, and which taxon each has."""

import gzip
import json
import os
import tracemalloc
from pathlib import Path

import pytest

import genstore as gs
from genstore.errors import InputError
from tests.helpers import random_dna
from tests.taxa import write_dump

COLI, KLEBSIELLA = (
    "d__Bacteria;g__Escherichia;s__E coli",
    "d__Bacteria;g__Klebsiella;s__K pneumoniae",
)
K12, BACILLUS = "GCF_000005845.2", "GCF_000009045.1"


def put(path, *names, text=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    records = (f">{name}\n{random_dna(300, hash((path, name)))}\n" for name in names)
    data = (text or "".join(records)).encode()
    Path(path).write_bytes(gzip.compress(data) if path.endswith(".gz") else data)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dump(tmp_path / "taxonomy", merged=[(7, 573)], deleted=[8])
    put("g/coli.fna", "chr1 first", "p1")
    put("g/kleb.fa.gz", "chr1")


def table_of(taxids, paths="g", taxonomy="taxonomy"):
    Path("taxids.tsv").write_text(taxids)
    return gs.list_genomes(paths, taxonomy=taxonomy, taxids="taxids.tsv")


def taxa(*args):
    return dict(table_of(*args)[["genome", "taxid"]].to_numpy().tolist())


def named(lineages, paths="g"):
    Path("lineages.tsv").write_text(lineages)
    return gs.list_genomes(paths, taxonomy="lineages.tsv").taxon.tolist()


def test_the_table_says_what_each_genome_is_and_how_that_is_known():
    put("g/library.fa", "a.1", "b|kraken:taxid|573", "c")
    assert table_of("coli.fna 511145\nkleb 573\na 198112\nc 198112").to_numpy().tolist() == [
        ["coli.fna", "g/coli.fna", 2, 600, 511145, "Escherichia coli K-12 MG1655", "strain", "file name"],  # noqa: E501
        ["kleb.fa.gz", "g/kleb.fa.gz, g/library.fa", 2, 600, 573, "Klebsiella pneumoniae", "species", "file stem, kraken:taxid"],  # noqa: E501
        ["a.1", "g/library.fa", 2, 600, 198112, "Deformed wing virus", "species", "sequence name"],
    ]  # fmt: skip


@pytest.mark.parametrize(
    "table",
    [
        "coli.fna\t562\tEscherichia coli\t561\nkleb.fa.gz\t573\n",
        "Genomes, 2026\n\nfile,taxid\nold/coli.fna,562\n/elsewhere/kleb.fa,7\nother.fa,oops\n",
        '"coli.fna";"562.0"\r\nC:\\data\\kleb.fa.gz;573\r\n',
        "# by stem\ncoli 562 E. coli, K-12\nkleb   573\n",
        "coli.fna\t562\nkleb.fa  573\n",
        "name\tnote\ttax_id\ncoli.fna\t1\t562\nkleb.fa\t2\t573\nchr1\t3\t2\n",
        'Taxid table\n\nTaxID,Note,File name\n562,"one\ntwo, three",coli.fna\n573,,kleb.fa\n',
        ",length,species_taxid,taxid,genome\n0,9,2,562,coli\n1,9,2,573,kleb\n",
        '#assembly_accession\tname\ttaxid\nx\t"Candidatus\t5\ncoli\tE\t562\nkleb\tK\t573\n',
    ],
)
def test_taxids_are_found_in_any_table(table):
    assert taxa(table) == {"coli.fna": 562, "kleb.fa.gz": 573}


@pytest.mark.parametrize(
    "table",
    [
        f"coli\t{COLI}\nkleb\t{KLEBSIELLA}\n",
        f"coli;{COLI}\nkleb;{KLEBSIELLA}\n",
        f"coli {COLI}\nkleb {KLEBSIELLA}\n",
        f"{COLI}\tcoli\n{KLEBSIELLA}\tkleb\n",
        f"coli;{COLI}\nkleb;{KLEBSIELLA}\n".replace(";", ","),
        f"ident;domain;genus;species\ncoli;{COLI}\nkleb;{KLEBSIELLA}\n".replace(";", ","),
        f"genome;lineage\ncoli;{COLI}\nkleb;{KLEBSIELLA}\n",
        f'lineage;user_genome\n"{COLI}";coli\n"{KLEBSIELLA}";kleb\n',
        "checkm_marker_lineage\tncbi_taxonomy\tgtdb_genome_representative\tgtdb_taxonomy\taccession\n"
        f"c__Gamma (UID1)\td__X;s__Y\tkleb\t{COLI}\tcoli\nk__B\td__X\tkleb\t{KLEBSIELLA}\tkleb\n",
    ],
)
def test_lineages_are_found_in_any_table(table):
    assert named(table) == ["E coli", "K pneumoniae"]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (f"coli\t9\tc__Gamma\t{COLI}\n", "columns 3 and 4 hold lineages"),
        ("coli,s__E coli,g__Escherichia,d__Bacteria\n", "from domain to species"),
        (f"genome;lineage;note\ncoli;{COLI};x\n", "line 2 has more cells"),
        (f"coli\t{COLI}\nkleb\tUnclassified Bacteria\n", "'Unclassified Bacteria' is not in"),
    ],
)
def test_a_doubtful_lineage_is_refused(table, problem):
    with pytest.raises(InputError, match=problem):
        named(table)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("coli\t562.000\nkleb\t573", "reads as 562 and as 562000"),
        ("562\tcoli\n573\tkleb", "no header .* names in column 1, and taxa in 2"),
        ("genome,size,taxid\ncoli,562,\nkleb,573,573", r"line 2 .* gives no taxon"),
        ("genome,taxid\ncoli,511,145\nkleb,573", "line 2 has more cells"),
        ("genome,taxid,taxid\ncoli,562,573", "taxid appears twice"),
        ("coli 562\ncoli 573\nkleb 573", "as 562 on line 1 and as 573 on line 2"),
        ("coli.fna 562\nkleb 573\np1 573", r"line 3 .* taxon 573, but line 1 .* its file 562"),
        ("coli 562\nkleb 573\np1 573", r"line 3 .* taxon 573, but line 1 .* its file 562"),
        ("chr1 562\np1 562", "this sequence or one of that name in another file"),
    ],
)
def test_a_doubtful_taxid_is_refused_with_both_readings(table, problem):
    with pytest.raises(InputError, match=problem):
        table_of(table)


def test_all_offenders_are_listed():
    for name in "abcd":
        put(f"g/{name}.fa", f"{name}1")
    with pytest.raises(InputError) as error:
        table_of("a.fa\t8\nb.fa\t404\nc.fa\tcoli\np1\t562\nkleb\t573\n")
    assert str(error.value).splitlines()[:-1] == [
        "taxids.tsv: 5 genomes or sequences have no usable taxid:",
        "  g/a.fa: taxid 8 has been deleted from the taxonomy",
        "  g/b.fa: taxid 404 is not in the taxonomy",
        "  g/c.fa: 'coli' is not a taxid",
        "  chr1 in g/coli.fna: not listed",
        "  g/d.fa (and its first sequence d1): not listed",
    ]


def test_numbered_contigs_do_not_take_the_taxa_of_numbered_files():
    for number in "123":
        put(f"i/{number}.fasta", "1", "2")
    table = "1 562\n2 573\n3 198112\n"
    assert taxa(table, "i") == {"1.fasta": 562, "2.fasta": 573, "3.fasta": 198112}
    assert taxa(table, "i/1.fasta") == {"1.fasta": 562}
    with pytest.raises(InputError, match=r"1 in i/3.fasta: .* this sequence or the file i/1.fasta"):
        table_of("1 562\n2 573\n", "i")


def test_files_of_one_name_are_told_apart_by_their_folders():
    put("h/coli.fna", "x")
    both = ["g/coli.fna", "h/coli.fna"]
    for table in ("g/coli.fna 562\nh/coli.fna 573", "/old/g/coli.fna 562\ncoli.fna 573"):
        assert taxa(table, both) == {"g/coli.fna": 562, "h/coli.fna": 573}


@pytest.mark.parametrize(
    ("table", "paths", "problem"),
    [
        ("g/coli.fna 562", ["g/coli.fna", "h"], r"h/coli.fna \(and .* not listed"),
        ("g/coli.fna 562", ["h"], "this file or a namesake"),
        ("gone/coli.fna 562\ng/kleb.fa 573", ["g"], "this file or a namesake"),
        ("coli.fna 562", ["g/coli.fna", "h"], "may mean g/coli.fna or h/coli.fna"),
        ("coli 562", ["g/coli.fna", "h"], "may mean g/coli.fna or h/coli.fna"),
    ],
)
def test_no_file_takes_the_taxon_of_a_namesake(table, paths, problem):
    put("h/coli.fna", "x")
    with pytest.raises(InputError, match=problem):
        table_of(table, paths)


def test_a_folder_gives_its_genomes_and_says_what_it_left_out():
    for name in (
        "x/a.FASTA",
        "x/b.mfa",
        "x/c.fsa_nt.gz",
        "x/d.seq",
        "g/primers.txt",
        "g/.old/e.fa",
    ):
        put(name, name)
    for name in ("coli.ffn", f"{K12}_cds_from_genomic.fna.gz", "rna.fna", "Mus.cdna.all.fa"):
        put(f"g/{name}", name)
    put("g/coli.faa", text=">p\nMKLV\n")
    put("g/coli.fna.bwt", text="\0\1\2")
    for link, target in [("g/linked", "../x"), ("x/up", "../g"), ("g/same.fa", "coli.fna")]:
        Path(link).symlink_to(target)
    table = table_of(f"same.fa 562\nkleb 573\n{K12} 2\na 2\nb 2\nc 2\nd 2")
    assert " ".join(table.genome) == "coli.fna kleb.fa.gz a.FASTA b.mfa c.fsa_nt.gz d.seq"
    assert table.attrs["left_out"] == {
        "g/.old": "hidden",
        f"g/{K12}_cds_from_genomic.fna.gz": "genes or transcripts",
        "g/Mus.cdna.all.fa": "genes or transcripts",
        "g/coli.faa": "not nucleotide FASTA",
        "g/coli.ffn": "genes or transcripts",
        "g/coli.fna.bwt": "not nucleotide FASTA",
        "g/linked/up": "a link to a folder above it",
        "g/primers.txt": "no FASTA ending, and no taxon",
        "g/rna.fna": "genes or transcripts",
        "g/same.fa": "another name of a file that was taken",
    }


def test_a_wildcard_brings_in_neither_genes_nor_indexes():
    put(genes := f"n/{K12}_rna_from_genomic.fna", "r")
    put(f"n/{K12}_genomic.fna", "c")
    put(f"n/{K12}_genomic.fna.fai", text="c\t300\t3\t300\t301\n")
    assert taxa(f"RS_{K12} 562", sorted(Path("n").iterdir())) == {f"{K12}_genomic.fna": 562}
    assert taxa(f"{K12} 562", genes) == {Path(genes).name: 562}


def test_a_list_gives_paths_from_its_own_folder_or_the_working_one():
    put("g/list.txt", text='# mine\r\ncoli.fna\r\n\r\n"g/kleb.fa.gz"\r\n')
    assert taxa("coli 562\nkleb 573", "g/list.txt") == {"coli.fna": 562, "kleb.fa.gz": 573}
    put("coli.fna", "another")
    with pytest.raises(InputError, match=r"line 2: coli.fna may be .* or "):
        table_of("coli 562", "g/list.txt")


def test_the_folder_of_ncbi_datasets_needs_no_table():
    for name in (f"{K12}/{K12}_ASM584v2_genomic", f"{K12}/cds_from_genomic"):
        put(f"d/data/{name}.fna", name)
    for name in ("chr1", "chr2"):
        put(f"d/data/{BACILLUS}/{name}.fna", name)
    records = [{"accession": a, "organism": {"taxId": t}} for a, t in [(K12, 562), (BACILLUS, 7)]]
    put("d/data/assembly_data_report.jsonl", text="\n".join(map(json.dumps, records)))
    table = gs.list_genomes("d", taxonomy="taxonomy")
    assert table[["sequences", "taxid"]].to_numpy().tolist() == [[1, 562], [2, 573]]
    assert set(table.found_by) == {"assembly report"}
    assert list(taxa(f"{K12} 511145", "d").values()) == [511145, 573]


@pytest.mark.parametrize(
    ("paths", "problem"),
    [
        (["g", "g/coli.fna"], "given twice"),
        ("no.fa", "no such file"),
        ("taxonomy", "no FASTA"),
        ("taxonomy/names.dmp", "not FASTA, nor a list of paths"),
    ],
)
def test_wrong_genomes_are_refused(paths, problem):
    with pytest.raises(InputError, match=problem):
        table_of("coli.fna\t562\n", paths)


def test_names_in_other_encodings_become_text():
    put(os.fsdecode(b"e/caf\xe9.fa"), "x")
    put("e/Jose\u0301.fa", "y")
    assert list(taxa("x 562\nJos\u00e9 573", "e")) == ["Jose\u0301.fa", "caf\\xe9.fa"]


def test_rows_that_name_nothing_take_no_memory():
    def peak(rows):
        others = "".join(f"AB{i:08}\tAB{i:08}.1\t{i}\t{i}\n" for i in range(rows))
        header = "accession\taccession.version\ttaxid\tgi\n"
        Path("big").write_text(f"{header}{others}NC_1\tNC_1.1\t562\t1\n")
        tracemalloc.start()
        assert gs.list_genomes("one.fa", taxonomy="taxonomy", taxids="big").taxid.item() == 562
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    put("one.fa", "NC_1.1")
    assert peak(50_000) < min(peak(5000), peak(5000)) + 500_000


def test_listed_sequences_with_no_species_are_joined_only_by_their_names():
    names = ["mag1", "mag2", "mag3_contig1", "mag3_contig2", "JAAB01000001.1", "JAAB01000002.1"]
    put("mags.fa", *names)
    for species in ("", "uncultured marine virus"):
        rows = "".join(f"{name}\td__Bacteria;g__G;s__{species}\n" for name in names)
        Path("lineages.tsv").write_text(rows)
        table = gs.list_genomes("mags.fa", taxonomy="lineages.tsv")
        assert table.sequences.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    "table",
    [
        "genome\tcontigs\ttxid\ncoli.fna\t7\t562\n",
        "genome,length,Taxonomic ID\ncoli.fna,573,562\n",
        "taxid\torganism\tlocal_filename\n562\tE. coli\tg/coli.fna\n",
        "chr1\tchr1.1\t562\t573\np1\tp1.1\t562\t573\n",
    ],
)
def test_unusual_columns(table):
    assert taxa(table, "g/coli.fna") == {"coli.fna": 562}


@pytest.mark.parametrize(
    ("sequences", "table", "problem"),
    [
        ({"a.fa": "x"}, "genome,host_taxid,virus_taxid\na.fa,562,198112", "host_taxid and virus_"),
        ({"bin.fa": "x", "bin.2.fa": "bin.2"}, "bin 562", "this sequence or the file"),
        ({"a.fa": "x", "pool.fa": "a"}, "a 562", "this sequence or the file"),
        ({"a.fa": "x", "a.fasta": "y"}, "a 562", "may mean h/a.fa"),
    ],
)
def test_a_row_or_column_with_two_readings_is_refused(sequences, table, problem):
    for name, sequence in sequences.items():
        put(f"h/{name}", sequence)
    with pytest.raises(InputError, match=problem):
        table_of(table, "h")


@pytest.mark.parametrize("copy", ["coli.fna.gz", "coli.fsa", "coli.fna.masked"])
def test_a_copy_beside_a_genome_is_left_out(copy):
    put(f"g/{copy}", text=Path("g/coli.fna").read_text())
    table = table_of("coli.fna 562\nkleb 573")
    assert table.genome.tolist() == ["coli.fna", "kleb.fa.gz"]
    assert table.attrs["left_out"] == {f"g/{copy}": "a copy of a file that was taken"}


def test_an_assembly_may_be_listed_without_its_version():
    put(f"h/{K12}_genomic.fna", "x")
    assert list(taxa(f"{K12[:-2]} 562", "h").values()) == [562]
