"""The answer does not depend on how the genomes are spread over files."""

import random
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings, strategies as st

import genstore as gs
from genstore.cli import main
from genstore.io.reports import read_cami
from tests.helpers import either_strand, mutate, random_dna, write_fastq

LAYOUTS = ["one file", "nested and linked", "reversed", "sequences shuffled", "a file a contig"]


def in_contigs(text, count, rng):
    cuts = sorted(rng.sample(range(500, len(text), 500), count - 1))
    spans = map(slice, [0, *cuts], [*cuts, None])
    return [either_strand(text[span], rng) for span in spans]


def reads_of(text, count, rng):
    return [text[at : at + 150] for at in rng.choices(range(len(text) - 150), k=count)]


def lay_out(folder, genomes, layout, rng):
    """`genomes` has each one's lineage and contigs by its name."""
    rows = [(g, f"{g}_{i}", text) for g, (_, own) in genomes.items() for i, text in enumerate(own)]
    (folder / "g").mkdir(parents=True)
    (folder / "far").mkdir()
    (folder / "g/link").symlink_to("../far")
    (folder / "lineages").write_text("".join(f"{name}\t{genomes[g][0]}\n" for g, name, _ in rows))
    places = {g: rng.choice(["g", "g/a/b", "far", "far/c"]) for g in genomes}
    if layout == "sequences shuffled":
        rng.shuffle(rows)
    for genome, name, text in rows:
        path = folder / {
            "a file each": f"g/{genome}.fa",
            "nested and linked": f"{places[genome]}/{genome}.fa",
            "reversed": f"g/x{999 - list(genomes).index(genome)}.fa",
            "a file a contig": f"g/{name}.fa",
        }.get(layout, "g/library.fna")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(f">{name}\n{text}\n")
    return {"genomes": folder / "g", "taxonomy": folder / "lineages"}


def answers(folder, collection, reads, **options):
    """By taxid: the profiler's reads and abundance, and the classifier's."""
    gs.build_database(kind="profile", out=folder / "p", **collection)
    gs.build_database(kind="classify", out=folder / "c", **collection, **options)
    profiled = gs.profile(folder / "p", reads).result.species.groupby("taxid")
    calls = gs.classify(folder / "c", reads, cami=folder / "cami").result.composition()
    [shares] = read_cami(folder / "cami").values()
    columns = (
        calls.set_index("taxid").estimated_reads,
        pd.Series(shares.get("species"), name="cami"),
    )
    return pd.concat([profiled[["reads", "abundance"]].sum(), *columns], axis=1).sort_index()


@settings(max_examples=4, deadline=None, phases=[Phase.explicit, Phase.generate])
@example(607, [(2, 3), (2, 1), (2, 2)])
@example(93, [(1, 1), (1, 1), (3, 2)])
@given(
    st.integers(0, 999),
    st.lists(st.tuples(st.integers(1, 5), st.integers(1, 4)), min_size=3, max_size=3),
)
def test_every_layout_gives_the_same_species_reads_and_abundances(seed, strains_and_contigs):
    rng, genomes, texts = random.Random(seed), {}, []
    ancestor = random_dna(20_000, rng)
    species = [ancestor, mutate(ancestor, 0.08, rng), random_dna(12_000, rng)]
    for s, (text, (strains, contigs)) in enumerate(zip(species, strains_and_contigs, strict=True)):
        for i in range(strains):
            strain = mutate(text, 0.005, rng) + random_dna(rng.randrange(600), rng)
            genomes[f"s{s}.{i}"] = f"d__B;g__G{s // 2};s__S{s}", in_contigs(strain, contigs, rng)
        texts += reads_of(strain, rng.randint(500, 1500), rng)
    with tempfile.TemporaryDirectory() as folder:
        reads, found = write_fastq(Path(folder, "r.fq"), texts), []
        for layout in ["a file each", *LAYOUTS]:
            collection = lay_out(own := Path(folder, layout), genomes, layout, rng)
            assert len(gs.list_genomes(**collection)) == len(genomes), layout
            found.append(answers(own, collection, reads))
            assert found[-1].shape == (3, 4)
            pd.testing.assert_frame_equal(found[-1], found[0], check_exact=False, rtol=0.02)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_many_strains_neither_vanish_nor_crowd_out_a_sister(tmp_path, layout):
    rng, common = random.Random(1), random_dna(5000, 2)
    genomes = {f"a{i}": ("d__B;s__A", [mutate(common, 0.002, rng)]) for i in range(40)}
    genomes["b"] = "d__B;s__B", [mutate(common, 0.06, rng, indels=False)]
    texts = [read for g in ("a0", "b") for read in reads_of(genomes[g][1][0], 400, rng)]
    collection, reads = lay_out(tmp_path, genomes, layout, rng), tmp_path / "r.fq"
    table = answers(tmp_path, collection, write_fastq(reads, texts), max_locations=16)
    assert table[["abundance", "cami"]].to_numpy() == pytest.approx(0.5, abs=0.03)


def lengths(tmp_path, *contigs):
    genomes = {"g": ("d__B;s__A", contigs)}
    return gs.list_genomes(**lay_out(tmp_path, genomes, "one file", random)).bases.tolist()


def test_transposons_and_a_doubled_contig_make_no_strain(tmp_path):
    rng = random.Random(0)
    families = [random_dna(1500, rng) for _ in range(20)]
    chromosomes = [
        "".join(mutate(rng.choice(families), 0.03, rng) + random_dna(500, rng) for _ in range(50))
        for _ in range(6)
    ]
    assert len(lengths(tmp_path / "one", *chromosomes, chromosomes[0][:9000])) == 1
    assert len(lengths(tmp_path / "two", *chromosomes, *chromosomes)) == 2


def test_distant_strains_of_a_segmented_virus_are_put_together(tmp_path):
    rng, segments = random.Random(0), [random_dna(n, n) for n in (4000, 3000, 2000)]
    by_segment = [mutate(text, 0.06, rng, indels=False) for text in segments for _ in range(20)]
    assert lengths(tmp_path, *by_segment) == [9000] * 20


@pytest.mark.parametrize("species", ["", "G bacterium"])
@pytest.mark.parametrize("abundance", ["map", "stats"])
def test_genomes_with_no_named_species_stand_for_themselves(tmp_path, species, abundance):
    rng = random.Random(0)
    texts = [random_dna(20_000, rng) for _ in range(3)]
    genomes = {f"bin{i}": (f"d__B;g__G;s__{species}", [text]) for i, text in enumerate(texts[:2])}
    genomes |= {f"twin{i}": (genomes["bin0"][0], [mutate(texts[0], 0.01, rng)]) for i in range(3)}
    genomes["named"] = "d__B;g__G;s__G one", [texts[2]]
    collection = lay_out(tmp_path, genomes, "a file each", rng)
    sample = [*reads_of(mutate(texts[0], 0.005, rng), 1200, rng), *reads_of(texts[1], 600, rng)]
    reads = write_fastq(tmp_path / "r.fq", [*sample, *reads_of(texts[2], 200, rng)])
    gs.build_database(kind="profile", out=tmp_path / "p", **collection)
    gs.profile(tmp_path / "p", reads, out=tmp_path / "profiled", abundance=abundance)
    gs.classify(collection.pop("genomes"), reads, cami=tmp_path / "classified", **collection)
    for name in ("profiled", "classified"):
        [shares] = read_cami(tmp_path / name).values()
        assert sum(shares["genus"].values()) == pytest.approx(1)
        assert min(shares["species"].values()) == pytest.approx(0.1, abs=0.015)


def test_adding_genomes_relabels_none(tmp_path):
    rng, database, texts = random.Random(0), tmp_path / "db", []
    for name, lineage in [("a", "d__Bacteria;s__G a"), ("b", "d__Viruses;s__H b")]:
        texts += reads_of(text := random_dna(3000, rng), 1, rng)
        (tmp_path / f"{name}.fa").write_text(f">100\n{text}\n")
        (tmp_path / "t").write_text(f"100\t{lineage}\n")
        options = {"taxonomy": tmp_path / "t", "add_to": database if name == "b" else None}
        gs.build_database(tmp_path / f"{name}.fa", kind="classify", out=database, **options)
    calls = gs.classify(database, write_fastq(tmp_path / "r.fq", texts)).result.calls
    assert (calls.name.tolist(), calls.taxid[0]) == (["G a", "H b"], 100)


def test_a_dry_run_shows_the_genomes_and_each_summary_what_is_left_out(tmp_path, capfd):
    genomes = {"a": ("d__B;s__=A", [random_dna(900, 0)])}
    folder, taxonomy = map(str, lay_out(tmp_path, genomes, "a file each", random).values())
    Path(folder, "a.fa.mmi").write_bytes(b"MMI\2")
    out = tmp_path / "db"
    build = ["build", folder, "--taxonomy", taxonomy, "--for", "classify", "-o", str(out)]
    assert main([*build, "--dry-run"]) == 0
    printed = capfd.readouterr()
    assert printed.out.splitlines()[1].endswith(",'=A,species,sequence name")
    assert not out.exists()
    assert main(build) == 0
    run = gs.classify(folder, Path(folder, "a.fa"), taxonomy=taxonomy)
    for summary in (printed.err, capfd.readouterr().err, str(run)):
        assert f"not nucleotide FASTA: {folder}/a.fa.mmi" in summary
