import gzip
import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

import genstore as gs
from genstore.cli import main
from genstore.io.reports import read_cami
from genstore.stages.profiling.database import open_database
from genstore.testing.reference import reverse_complement
from tests.helpers import either_strand, mutate, random_dna, write_fasta, write_fastq
from tests.kmers import spelled
from tests.reference import kmers as reference
from tests.taxa import TAXA, write_dump

HOST, SISTER, PHAGE, THIN, ABSENT = 562, 564, 10710, 573, 198112
STORED = Path(__file__).parents[1] / "stored/format1"

_rng = random.Random(0)
_core, _prophage = random_dna(60_000, _rng), random_dna(6000, _rng)
GENOMES = {
    HOST: _core[:30_000] + _prophage[:2000] + _core[30_000:],
    SISTER: mutate(_core, 0.06, _rng),
    PHAGE: _prophage,
    THIN: random_dna(90_000, _rng),
    ABSENT: random_dna(10_000, _rng),
}


def reads_of(text, depth, seed=0, length=150, error=0.003):
    rng = random.Random(seed)
    starts = rng.choices(range(len(text) - length), k=round(depth * len(text) / length))
    return [
        either_strand(mutate(text[i : i + length], error, rng, length > 500), rng) for i in starts
    ]


def abundances(run):
    return run.result.species.set_index("taxid").abundance


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    more = {SISTER: (561, "species", "Escherichia fergusonii"), PHAGE: (10239, "species", "Lambda")}
    write_dump(folder / "taxonomy", TAXA | more)
    (folder / "genomes").mkdir()
    for taxid, text in GENOMES.items():  # each has a contig called c0
        write_fasta(folder / f"genomes/{taxid}.fa", [text[:5000], text[5000:]])
    (folder / "taxids").write_text("".join(f"{taxid}.fa\t{taxid}\n" for taxid in GENOMES))
    stranger = reads_of(random_dna(20_000, 1), 2)
    write_fastq(folder / "a.fq", reads_of(GENOMES[HOST], 8) + reads_of(GENOMES[THIN], 2) + stranger)
    write_fastq(folder / "b.fq", reads_of(GENOMES[SISTER], 3) + reads_of(GENOMES[PHAGE], 9))
    build(folder, folder / "db")
    return folder


def build(folder, out, **options):
    taxa = {"taxonomy": folder / "taxonomy", "taxids": folder / "taxids"}
    return gs.build_database(folder / "genomes", kind="profile", out=out, **taxa, **options)


@pytest.mark.parametrize("abundance", ["map", "stats"])
def test_neither_a_prophage_nor_a_relative_is_called_and_depths_are_right(folder, abundance):
    run = gs.profile(folder / "db", folder / "a.fq", abundance=abundance)
    species = run.result.species.set_index("taxid")
    assert species.depth.to_dict() == pytest.approx({HOST: 8, THIN: 2}, rel=0.1)
    assert species.reads.to_dict() == pytest.approx({HOST: 3307, THIN: 1200}, rel=0.1)
    genomes = run.result.genomes.set_index("taxid")
    assert genomes.containment[[PHAGE, SISTER]].min() > 0.01
    assert gs.score_profile(run, {HOST: 8, THIN: 2}).l1.item() < 0.05


@pytest.mark.parametrize("depth", [0.3, 1, 10])
def test_a_prophage_that_only_the_samples_strain_carries_is_not_called(folder, tmp_path, depth):
    lysogen = GENOMES[HOST] + GENOMES[PHAGE][2000:3000] + GENOMES[PHAGE][5000:]
    reads = write_fastq(tmp_path / "r.fq", reads_of(lysogen, depth))
    assert gs.profile(folder / "db", reads, abundance="stats").result.taxids == [HOST]


def test_a_prophage_is_not_called_where_no_read_falls_on_the_part_that_its_host_has(
    folder, tmp_path
):
    carried = [GENOMES[PHAGE][start : start + 150] for start in range(2100, 5800, 400)]
    reads = write_fastq(tmp_path / "r.fq", reads_of(_core, 1.5) + carried)
    assert gs.profile(folder / "db", reads).result.taxids == [HOST]


def test_long_reads_do_not_excuse_the_gaps_of_a_prophage(folder, tmp_path):
    lysogen = GENOMES[HOST] + GENOMES[PHAGE][2000:3000] + GENOMES[HOST][:100]
    reads = write_fastq(tmp_path / "r.fq", [lysogen, lysogen])
    assert gs.profile(folder / "db", reads, abundance="stats").result.taxids == [HOST]


@pytest.mark.parametrize(("depth", "found"), [(0.05, {HOST, THIN}), (0, {HOST})])
def test_a_relatives_unknown_islands_do_not_hide_a_thin_species(folder, tmp_path, depth, found):
    thin = random_dna(600_000, 5)
    genomes = {HOST: GENOMES[HOST] + thin[:1000], THIN: thin}
    (fasta := tmp_path / "g.fa").write_text(
        "".join(f">g|kraken:taxid|{taxid}\n{text}\n" for taxid, text in genomes.items())
    )
    gs.build_database(fasta, kind="profile", taxonomy=folder / "taxonomy", out=tmp_path / "db")
    texts = reads_of(genomes[HOST] + thin[100_000:140_000], 4) + reads_of(thin, depth)
    run = gs.profile(tmp_path / "db", write_fastq(tmp_path / "r.fq", texts), abundance="stats")
    assert set(run.result.taxids) == found


@pytest.mark.parametrize("depths", [{HOST: 10, SISTER: 10}, {HOST: 20, SISTER: 1}, {SISTER: 20}])
def test_species_that_are_99_percent_alike_keep_their_own_depths(folder, tmp_path, depths):
    twins = {HOST: GENOMES[THIN], SISTER: mutate(GENOMES[THIN], 0.01, random.Random(2))}
    (fasta := tmp_path / "g.fa").write_text(
        "".join(f">g|kraken:taxid|{taxid}\n{text}\n" for taxid, text in twins.items())
    )
    gs.build_database(fasta, kind="profile", taxonomy=folder / "taxonomy", out=tmp_path / "db")
    texts = [read for taxid, n in depths.items() for read in reads_of(twins[taxid], n, taxid)]
    run = gs.profile(tmp_path / "db", write_fastq(tmp_path / "r.fq", texts), abundance="stats")
    assert run.result.species.set_index("taxid").depth.to_dict() == pytest.approx(depths, rel=0.1)


def test_the_depths_of_two_strains_add_up(folder, tmp_path):
    strain = mutate(GENOMES[THIN], 0.01, random.Random(1), indels=False)
    reads = write_fastq(tmp_path / "r.fq", reads_of(GENOMES[THIN], 3) + reads_of(strain, 6, 1))
    depth = gs.profile(folder / "db", reads, abundance="stats").result.species.depth.item()
    assert depth == pytest.approx(9, rel=0.12)


def test_a_phage_and_a_relative_are_called_where_they_are_present(folder):
    both = gs.profile(folder / "db", [folder / "a.fq", folder / "b.fq"])
    depths = both.result.species.set_index("taxid").depth.to_dict()
    assert depths.pop(PHAGE) == pytest.approx(9, rel=0.35)
    assert depths == pytest.approx({HOST: 8, SISTER: 3, THIN: 2}, rel=0.15)


def test_the_published_rule_calls_the_prophage_and_loses_a_thin_species(folder, tmp_path):
    reads = write_fastq(
        tmp_path / "r.fq", reads_of(GENOMES[HOST], 8) + reads_of(GENOMES[THIN], 0.05)
    )
    build(folder, tmp_path / "db", preset="paper")
    assert set(gs.profile(folder / "db", reads).result.taxids) == {HOST, THIN}
    assert set(gs.profile(tmp_path / "db", reads).result.taxids) == {HOST, PHAGE, SISTER}


@pytest.mark.parametrize(("divergence", "found"), [(0.02, [THIN]), (0.08, [])])
def test_a_new_strain_counts_as_its_species_and_a_new_species_does_not(folder, divergence, found):
    strain = mutate(GENOMES[THIN], divergence, random.Random(1), indels=False)
    result = gs.profile(folder / "db", write_fastq(folder / "new.fq", reads_of(strain, 4))).result
    assert result.taxids == found
    assert result.genomes.identity.item() == pytest.approx(1 - divergence, abs=0.01)


@pytest.mark.parametrize("abundance", ["map", "stats"])
def test_long_noisy_reads(folder, tmp_path, abundance):
    depths = {HOST: 24, THIN: 8}
    reads = [r for t, depth in depths.items() for r in reads_of(GENOMES[t], depth, t, 3000, 0.03)]
    run = gs.profile(folder / "db", write_fastq(tmp_path / "r.fq", reads), abundance=abundance)
    assert run.result.samples.accuracy.item() == pytest.approx(0.97, abs=0.01)
    assert abundances(run).to_dict() == pytest.approx({HOST: 0.75, THIN: 0.25}, abs=0.05)


def test_short_noisy_and_ordinary_reads_may_be_pooled(folder, tmp_path):
    reads = reads_of(GENOMES[PHAGE], 20, 0, 2000, 0.1) + reads_of(GENOMES[THIN], 2, length=35)
    pooled = write_fastq(tmp_path / "r.fq", reads + reads_of(GENOMES[SISTER], 5))
    species = gs.profile(folder / "db", pooled).result.species.set_index("taxid")
    assert species.depth.to_dict() == pytest.approx({PHAGE: 20, SISTER: 5, THIN: 2}, rel=0.25)
    assert species.identity.min() > 0.99


def test_overlapping_mates_do_not_make_a_thin_genome_look_like_a_piece(folder, tmp_path):
    fragments = reads_of(GENOMES[THIN], 0.1, length=170)
    first = write_fastq(tmp_path / "1.fq", [each[:150] for each in fragments])
    second = write_fastq(tmp_path / "2.fq", [reverse_complement(each)[:150] for each in fragments])
    species = gs.profile(folder / "db", first, second).result.species
    assert (species.taxid.item(), species.reads.item()) == (THIN, len(fragments))
    assert species.identity.item() > 0.99


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("share", [0, 0.1, 0.3])
def test_duplicates_do_not_pass_for_depth_nor_depth_for_duplicates(folder, tmp_path, share, paired):
    rng, depths, fragments = random.Random(1), {HOST: 6, THIN: 0.1, PHAGE: 100}, []
    for taxid, depth in depths.items():
        for fragment in reads_of(GENOMES[taxid], depth * 2 / (1 + paired), length=300, error=0):
            fragments.append(fragment)
            while rng.random() < share:
                fragments.append(fragment)
    mates = [fragments, map(reverse_complement, fragments)][: 1 + paired]
    files = [
        write_fastq(tmp_path / f"{i}.fq", [mutate(each[:150], 0.001, rng) for each in mate])
        for i, mate in enumerate(mates)
    ]
    result = gs.profile(folder / "db", *files, abundance="stats").result
    assert result.samples.duplicate_share.item() == pytest.approx(share, rel=0.3)
    species = result.species.set_index("taxid")
    assert set(species.index) == set(depths)
    assert species.identity[THIN] > 0.99
    assert species.depth[HOST] == pytest.approx(depths[HOST] / (1 - share), rel=0.15)


@pytest.mark.parametrize(("k", "least", "most"), [(60, 1, None), (64, 2, None), (21, 2, 5)])
def test_each_step_leaves_the_kmers_that_the_reference_does(folder, tmp_path, k, least, most):
    genome, taxa = GENOMES[PHAGE], {"taxonomy": folder / "taxonomy"}
    (fasta := tmp_path / "g.fa").write_text(f">g|kraken:taxid|{PHAGE}\n{genome}\n")
    gs.build_database(fasta, kind="profile", out=tmp_path / "db", k=k, sketch_size=10_000, **taxa)
    stored = reference.count([genome], k)
    assert spelled(*open_database(tmp_path / "db").scan([range(4096)]), k) == list(stored)

    texts = reads_of(genome, 4, error=0.01)
    counts = reference.count(texts, k)
    kept = [kmer for kmer, n in counts.items() if least <= n <= (most or n)]
    reads = write_fastq(tmp_path / "r.fq", texts)
    result = gs.profile(tmp_path / "db", reads, min_count=least, max_count=most).result
    shared = len(reference.intersect(kept, stored))
    steps = result.samples[["kmers", "queried_kmers", "intersecting_kmers"]].iloc[0].tolist()
    assert steps == [sum(counts.values()), len(kept), shared]
    assert result.genomes.containment.item() == pytest.approx(shared / len(stored))


@pytest.mark.usefixtures("no_overhead")
def test_a_database_does_not_depend_on_threads_or_memory(folder, tmp_path):
    build(folder, tmp_path / "db", threads=1, memory="8 MB")
    assert (tmp_path / "db").read_bytes() == (folder / "db").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        {"buckets": 1},
        {"buckets": 4096, "threads": 1},
        {"memory": "4 MB", "threads": 3},
        {"memory": "8 MB"},
        {"settings": {"drives": 3}, "placement": "cores"},
        {"variant": "p-opt"},
    ],
    ids=str,
)
@pytest.mark.usefixtures("no_overhead")
def test_results_depend_on_no_setting_of_the_machine(folder, options):
    usual, other = (gs.profile(folder / "db", folder / "a.fq", **o).result for o in ({}, options))
    for table in ("species", "genomes", "samples"):
        pd.testing.assert_frame_equal(
            getattr(usual, table), getattr(other, table), check_exact=True
        )


def test_samples_share_one_pass_and_get_the_answers_they_get_alone(folder):
    files = {name: folder / f"{name}.fq" for name in "ab"}
    together = gs.profile(folder / "db", files)
    alone = [gs.profile(folder / "db", path) for path in files.values()]
    expected = pd.concat([run.result.species for run in alone], ignore_index=True)
    pd.testing.assert_frame_equal(together.result.species, expected, check_exact=True)
    saved = sum(run.flash_bytes for run in alone) - together.flash_bytes
    assert saved >= together.sizes["database"]


def test_samples_may_be_a_mapping_and_the_summary_names_their_species(folder):
    files = {name: folder / f"{name}.fq" for name in "ab"}
    run = gs.profile(folder / "db", samples=files)
    assert set(run.result.species["sample"]) == set(files)
    assert all(name in str(run) for name in [*run.result.species.species, "Kraken2"])
    with pytest.raises(gs.ConfigError, match="a sheet's path or maps names to files"):
        gs.profile(folder / "db", samples=list(files.values()))


def test_the_command_prints_the_species_if_no_output_is_named(folder, capsys):
    assert main(["profile", str(folder / "db"), str(folder / "a.fq")]) == 0
    header, *rows = capsys.readouterr().out.splitlines()
    assert "abundance" in header
    assert str(HOST) in [row.split()[1] for row in rows]


def test_a_report_on_standard_output_stands_alone(folder, capfd):
    assert main(["profile", str(folder / "db"), str(folder / "a.fq"), "--report", "-"]) == 0
    assert json.loads(capfd.readouterr().out)["seconds"] > 0


def test_the_command_writes_every_format(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    samples = [x for name in "ab" for x in ("--sample", name, str(folder / f"{name}.fq"))]
    outputs = "-o cami --table csv --kreport {sample}.kreport --krona {sample}.krona --report run"
    assert main(["profile", str(folder / "db"), *samples, *outputs.split()]) == 0
    table = pd.read_csv("csv").set_index(["sample", "taxid"])
    cami = read_cami("cami")
    assert cami["b"]["species"] == pytest.approx(table.abundance["b"].to_dict())
    assert cami["a"]["family"] == pytest.approx({543: 1})
    report = pd.read_table("a.kreport", header=None, index_col=4)
    assert report[1][HOST] == table.reads["a", HOST]
    assert report[2].sum() == len((folder / "a.fq").read_text().splitlines()) // 4
    assert f"{table.reads['b', PHAGE]}\tViruses\tLambda\n" in Path("b.krona").read_text()
    assert gs.replay("run").replay(ssd="ssd-c").seconds > gs.replay("run").seconds

    capsys.readouterr()
    assert gs.score_profile("cami", "cami").l1.to_dict() == {"a": 0, "b": 0}


def test_scores():
    scores = gs.score_profile({1: 50, 2: 25, 3: 25}, pd.Series({1: 0.5, 4: 0.5, 5: 0})).iloc[0]
    assert scores.to_dict() == pytest.approx(
        {"precision": 1 / 3, "recall": 0.5, "f1": 0.4, "l1": 1}
    )
    with pytest.raises(gs.ConfigError, match="numbers from 0 up"):
        gs.score_profile({1: -1}, {1: 1})


@pytest.mark.parametrize(
    ("texts", "warning"), [([], "holds no reads"), (["ACGT" * 6], "build with a smaller k")]
)
def test_a_sample_without_kmers_has_an_empty_profile(folder, tmp_path, texts, warning):
    with pytest.warns(gs.GenstoreWarning, match=warning):
        run = gs.profile(folder / "db", write_fastq(tmp_path / "r.fq", texts), out=tmp_path / "out")
    assert run.result.species.empty
    assert read_cami(tmp_path / "out") == {"r": {}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"abundance": "guess"}, "abundance"),
        ({"min_count": 3, "max_count": 2}, "less than the min_count"),
        ({"identity": 95}, "identity is a share"),
        ({"buckets": 0}, "buckets"),
        ({"variant": "MS-CC"}, "the placement 'cores'"),
        ({"memory": "1 kB"}, "does not fit"),
        ({"reads2": {"b": "b.fq"}}, "reads2 names samples"),
    ],
)
def test_bad_options_are_refused_and_leave_no_output(folder, tmp_path, options, message):
    with pytest.raises(gs.GenstoreError, match=message):
        gs.profile(folder / "db", folder / "a.fq", out=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("share", [0.1, 0.6, 0.95])
def test_a_damaged_database_is_refused(folder, tmp_path, share):
    data = bytearray((folder / "db").read_bytes())
    data[int(share * len(data))] ^= 1
    (tmp_path / "db").write_bytes(data)
    with pytest.raises(gs.InputError, match="damaged"):
        gs.profile(tmp_path / "db", folder / "a.fq")


def test_a_database_of_format_1(tmp_path):
    with gzip.open(STORED / "profile.db.gz") as packed, (tmp_path / "db").open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    species = gs.profile(tmp_path / "db", STORED / "profile-reads.fa").result.species
    assert species[["species", "reads"]].to_numpy().tolist() == [["Escherichia coli", 40]]
