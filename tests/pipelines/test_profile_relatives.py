"""Close relatives, large samples and the compact database."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genstore as gs
from genstore.cli import main
from genstore.io.reports import read_cami
from genstore.pipelines.profiling import aligning, compact_build, thinning
from genstore.stages.profiling.database import open_database
from tests.helpers import random_dna, write_fasta
from tests.reference import placing as reference

LETTERS = np.frombuffer(b"ACGT", np.uint8)


def diverged(codes, rate, seed):
    """Unevenly, as real genomes are: each kilobase has a rate of its own."""
    draw = np.random.default_rng(seed)
    changed = draw.random(len(codes)) < draw.gamma(2, rate / 2, len(codes) // 1000).repeat(1000)
    return codes ^ changed * draw.choice(np.uint8([1, 2, 2, 2, 2, 3]), len(codes))


ANCESTOR = np.random.default_rng(0).integers(0, 4, 600_000, np.uint8)
GENOMES = {"one": diverged(ANCESTOR, 0.005, 1), "two": diverged(ANCESTOR, 0.05, 2)}
GENOMES["far"] = np.random.default_rng(3).integers(0, 4, 600_000, np.uint8)
STRAIN = diverged(ANCESTOR, 0.005, 4)


def write_reads(path, *sources, length=150):
    draw, records = np.random.default_rng(5), []
    for codes, depth in sources:
        starts = draw.integers(0, len(codes) - length, int(depth * len(codes) / length))
        reads = codes[starts[:, None] + np.arange(length)]
        reads ^= (draw.random(reads.shape) < 0.003) * draw.integers(1, 4, reads.shape, np.uint8)
        reads[::2] = 3 - reads[::2, ::-1]
        records += map(bytes, LETTERS[reads])
    Path(path).write_bytes(b"".join(b">%d\n%s\n" % each for each in enumerate(records)))
    return path


def build(*names, out="db", **options):
    for name in names:
        Path(f"{name}.fa").write_bytes(b">c\n" + LETTERS[GENOMES[name]].tobytes())
    Path("taxa.tsv").write_text("".join(f"{n}.fa\td__B;g__G;s__{n}\n" for n in GENOMES))
    files = [f"{name}.fa" for name in names]
    gs.build_database(files, kind="profile", taxonomy="taxa.tsv", out=out, **options)
    return out


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("depth", "length"), [(0.05, 150), (3, 150), (1, 50), (1, 3000)])
@pytest.mark.parametrize("divergence", [0.03, 0.075])
def test_identity_lies_in_a_narrow_interval_and_decides(divergence, depth, length):
    source = diverged(GENOMES["one"], divergence, 6)
    result = gs.profile(build("one"), write_reads("r.fa", (source, depth), length=length)).result
    (row,) = result.genomes.itertuples()
    assert row.verdict == ("found" if divergence < 0.05 else "an unknown relative")
    assert row.identity == pytest.approx(np.mean(source == GENOMES["one"]), abs=0.012)
    assert row.identity - 0.02 < row.identity_low < row.identity < row.identity_high < 1


def test_a_few_perfect_reads_do_not_prove_identity():
    text = LETTERS[GENOMES["one"]].tobytes().decode()
    reads = write_fasta(Path("r.fa"), [text[i : i + 150] for i in range(0, 600_000, 40_000)])
    (row,) = gs.profile(build("one"), reads).result.species.itertuples()
    assert row.identity_low < row.identity < 1


def test_an_unknown_relative_counts_at_the_genus_and_the_rest_is_unexplained(capsys):
    relative, stranger = diverged(GENOMES["one"], 0.075, 6), diverged(GENOMES["far"], 0, 0)[::-1]
    write_reads("r.fa", (relative, 1), (GENOMES["far"], 1), (stranger, 2))
    outputs = "-o cami --table table --candidates candidates --kreport report"
    assert main(["profile", build("one", "far"), "r.fa", *outputs.split()]) == 0
    assert "like one" in (said := capsys.readouterr().err)
    assert "unexplained" in said
    (row,) = pd.read_csv("table").itertuples()
    assert (row.species, row.abundance, row.sample_share) == ("far", 1, 0.25)
    assert row.unexplained == pytest.approx(0.5, abs=0.03)
    cami = read_cami("cami")["r"]
    assert [sum(cami[rank].values()) for rank in ("genus", "species")] == pytest.approx(
        [1, 0.5], abs=0.03
    )
    assert pd.read_csv("candidates").verdict.tolist().count("an unknown relative") == 1
    report = pd.read_table("report", header=None, index_col=3)
    assert report[2]["G"] == pytest.approx(4000, rel=0.15)


@pytest.mark.parametrize("depth", [0.5, 10])
def test_one_isolate_is_one_species_even_half_way_between_two(depth):
    database, is_one = build("one", "two"), np.arange(600_000) // 700 % 3 > 0
    for source in (STRAIN, np.where(is_one, STRAIN, diverged(GENOMES["two"], 0.005, 7))):
        found = gs.profile(database, write_reads("r.fa", (source, depth))).result.species
        assert found.species.tolist() == ["one"]


def test_a_sister_at_one_percent_beside_a_new_strain():
    reads = write_reads("r.fa", (STRAIN, 10), (GENOMES["two"], 0.1))
    depths = gs.profile(build("one", "two"), reads).result.species.set_index("species").depth
    assert depths.to_dict() == pytest.approx({"one": 10, "two": 0.1}, rel=0.3)


def test_a_distant_relatives_reads_do_not_hide_a_species():
    reads = write_reads(
        "r.fa",
        (STRAIN, 0.3),
        (diverged(ANCESTOR, 0.01, 8) ^ (np.random.default_rng(9).random(600_000) < 0.13), 0.6),
    )
    (row,) = gs.profile(build("one"), reads).result.species.itertuples()
    assert (row.identity, row.depth) == pytest.approx((0.99, 0.3), rel=0.1, abs=0.005)


@pytest.mark.parametrize("tail", ["AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC" + "G" * 66, "N" * 100])
def test_an_adapter_changes_no_result(tail):
    trimmed = Path(write_reads("r.fa", (GENOMES["two"], 1), length=50))
    lines = trimmed.read_text().splitlines()
    Path("raw.fa").write_text("".join(f"{each}{tail * (each[0] != '>')}\n" for each in lines))
    ours, clean = (gs.profile(build("one"), reads).result for reads in ("raw.fa", trimmed))
    assert ours.genomes.verdict.tolist() == clean.genomes.verdict.tolist()
    for column in ("identity", "depth"):
        assert ours.genomes[column].item() == pytest.approx(clean.genomes[column].item(), rel=0.002)


def test_several_relatives_do_not_add_up_to_the_species():
    draw = np.random.default_rng(6)  # whose changes, like errors, favour no base
    changes = (draw.random((3, 600_000)) < 0.1) * draw.integers(1, 4, (3, 600_000), np.uint8)
    reads = write_reads("r.fa", *((GENOMES["one"] ^ each, 1) for each in changes))
    result = gs.profile(build("one"), reads).result
    assert (result.taxids, len(result.relatives)) == ([], 1)


def test_shared_simple_repeats_call_nothing():
    draw = random.Random(2)
    repeats = [(random_dna(3, draw) + "A") * 20 for _ in range(300)]
    flanks = [random_dna(2000, draw) for _ in repeats]
    write_fasta(Path("g.fa"), ["".join(map(str.__add__, flanks, repeats))])
    Path("taxa.tsv").write_text("g.fa\td__E;g__G;s__g\n")
    gs.build_database(
        "g.fa", kind="profile", taxonomy="taxa.tsv", out="db", sketch_size=10**6, k=21
    )
    reads = [flank[-12:] + repeat for flank, repeat in zip(flanks, repeats, strict=True)]
    write_fasta(Path("r.fa"), reads)
    result = gs.profile("db", "r.fa").result
    assert (len(result.genomes), result.taxids, len(result.relatives)) == (1, [], 0)


@pytest.mark.parametrize(("bases", "length"), [(250, 249), (250, 150), (900, 899)])
def test_a_tiny_genome_is_found_if_it_is_covered(bases, length, monkeypatch):
    monkeypatch.setitem(GENOMES, "viroid", GENOMES["far"][:bases])
    database = build("one", "viroid")
    whole = gs.profile(database, write_reads("r.fa", (GENOMES["viroid"], 100), length=length))
    assert whole.result.species.species.tolist() == ["viroid"]
    part = write_reads("r.fa", (GENOMES["viroid"][: bases // 2], 100), length=100)
    assert gs.profile(database, part).result.taxids == []


def test_no_absent_species_is_called_in_a_crowd_of_relatives():
    crowd = [diverged(ANCESTOR[:4000], 0.03, seed) for seed in range(80)]
    write_fasta(Path("crowd.fa"), [LETTERS[each].tobytes().decode() for each in crowd])
    Path("taxa.tsv").write_text("".join(f"c{i}\td__B;g__G;s__s{i}\n" for i in range(80)))
    gs.build_database("crowd.fa", kind="profile", taxonomy="taxa.tsv", out="db")
    reads = write_reads("r.fa", *((each, 9) for each in crowd[:40]))
    assert set(gs.profile("db", reads).result.species.genome) == {f"c{i}" for i in range(40)}


def test_a_large_sample_is_thinned_without_bias_and_a_rare_species_keeps_its_reads(monkeypatch):
    reads = write_reads("r.fa", (STRAIN, 20), (GENOMES["far"], 0.05))
    database = build("one", "far")
    monkeypatch.setattr(thinning, "_UNTHINNED_BASES", 2**19)
    monkeypatch.setattr(aligning, "_MOST_PIECES", 5000)
    runs = [gs.profile(database, reads, abundance=way) for way in ("stats", "map")]
    thinned, whole = (run.result.species.set_index("species") for run in runs)
    assert whole.reads.tolist() == pytest.approx([80_000, 200], rel=0.001)
    assert thinned.reads.tolist() == pytest.approx([80_000, 200], rel=0.15)
    assert thinned.depth["one"] == pytest.approx(20, rel=0.05)
    assert runs[0].breakdown().seconds["map"] < runs[1].breakdown().seconds["map"] / 3
    again = gs.profile(database, reads, threads=1).result.species
    pd.testing.assert_frame_equal(again, runs[0].result.species, check_exact=True)


def test_the_compact_database_has_the_subsample_and_the_bases():
    text = random_dna(9000, random.Random(1))
    write_fasta(Path("g.fa"), [text[:5001], text[5001:]])
    Path("taxa.tsv").write_text("g.fa\td__B;s__g\n")
    gs.build_database("g.fa", kind="profile", taxonomy="taxa.tsv", out="db")
    stored = open_database("db")
    assert stored.bases(0).tobytes().decode() == text
    assert [name for name, _ in stored.sequences(0)] == ["c0", "c1"]
    chosen = {
        each[0] for t in (text[:5001], text[5001:]) for each in reference.subsample(t, 25, 64)
    }
    assert stored.sketch_sizes.item() == len(chosen)
    assert Path(build("one", "two", "far")).stat().st_size < 0.6 * 3 * 600_000


def test_adding_genomes_and_building_on_an_executor_change_no_result(monkeypatch):
    monkeypatch.setattr(compact_build, "_TASK_BASES", 1000)
    reads = write_reads("r.fa", *((codes, 0.3) for codes in GENOMES.values()))
    with ThreadPoolExecutor(2) as pool:
        build(*GENOMES, out="spread", executor=pool)
    build("two", "far", out="grown", add_to=build("one", out="grown"))
    tables = [gs.profile(db, reads).result.species for db in (build(*GENOMES), "spread", "grown")]
    assert len(tables[0]) == 3
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table.drop(columns="taxid"), tables[0].drop(columns="taxid"))
    with pytest.raises(gs.InputError, match="already"):
        build("one", out="grown", add_to="grown")
    with pytest.raises(gs.ConfigError, match="only the compact layout"):
        build("one", preset="paper", add_to="grown")


def test_a_run_reads_only_the_genomes_that_it_needs():
    data = bytearray(Path(build("one", "far")).read_bytes())
    data[1000] ^= 1  # among the bases of the first
    Path("db").write_bytes(data)
    assert gs.profile("db", write_reads("r.fa", (GENOMES["far"], 0.1))).result.taxids
    with pytest.raises(gs.InputError, match="damaged"):
        gs.profile("db", write_reads("r.fa", (STRAIN, 0.1)))


def test_a_sheet_goes_in_and_species_by_sample_come_out():
    write_reads("a.fa", (STRAIN, 0.3), (GENOMES["far"], 0.1))
    write_reads("b.fa", (GENOMES["far"], 0.1), (GENOMES["far"][::-1], 0.3))
    Path("sheet.csv").write_text("sample,fasta\n007,a.fa\nNA,b.fa\n")
    assert main(["profile", build("one", "far"), "--samples", "sheet.csv", "--matrix", "m"]) == 0
    matrix = pd.read_csv("m", index_col="species")
    assert matrix.loc[["one", "far"], ["007", "NA"]].to_numpy() == pytest.approx(
        np.array([[0.75, 0], [0.25, 1]]), abs=0.02
    )
    reads = gs.profile("db", samples="sheet.csv").result.by_sample("reads").droplevel("taxid")
    assert (reads.sum().tolist(), reads["NA"]["unexplained"]) == ([1600, 1600], 1200)


def test_candidates_come_from_the_database_and_keep_a_sister_from_taking_reads():
    run = gs.classify_candidates(build("one", "two"), None, write_reads("r.fa", (STRAIN, 0.2)))
    names = run.result.calls.name.value_counts()
    assert (names["one"] > 790, names["two"]) == (True, 0)
