"""The classifier from genomes to calls, on a small community of relatives."""

import pickle
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client
from hypothesis import given, strategies as st

import genstore as gs
from genstore.errors import CapacityError, ConfigError, InputError
from genstore.io.reports import read_cami
from genstore.kernels.hashing import calls
from genstore.stages.classifying.database import ClassifyDatabase
from genstore.testing.reference import reverse_complement
from tests.helpers import either_strand, mutate, random_dna, write_fasta, write_fastq
from tests.taxa import write_dump

COLI, K12, KLEBSIELLA, VIRUS, FAMILY = 562, 511145, 573, 198112, 543
TAXIDS = {"coli.fa": COLI, "k12.fa": K12, "klebsiella.fa": KLEBSIELLA, "virus.fa": VIRUS}
ISLAND = random_dna(2000, 1)  # which E. coli and Klebsiella both have
REPEATS = ["A", "AT", "CAG", "TTTA"]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The strains differ by 1% and the species by 8%. A genome has three contigs and more."""
    folder, rng = tmp_path_factory.mktemp("world"), random.Random(0)
    coli = [random_dna(8000, rng) for _ in range(3)]
    genomes = {
        "coli.fa": [*coli, ISLAND],
        "k12.fa": [mutate(contig, 0.01, rng) for contig in coli],
        "klebsiella.fa": [*(mutate(contig, 0.08, rng) for contig in coli), ISLAND],
        "virus.fa": [random_dna(8000, rng), *(mutate(u * 900, 0.1, rng) for u in REPEATS), "ACG"],
    }
    (folder / "genomes").mkdir()
    paths = [write_fasta(folder / "genomes" / name, texts) for name, texts in genomes.items()]
    (folder / "taxids.tsv").write_text("".join(f"{name}\t{t}\n" for name, t in TAXIDS.items()))
    taxa = {"taxonomy": write_dump(folder / "taxonomy"), "taxids": folder / "taxids.tsv"}

    def build(out, genomes=paths, **options):
        gs.build_database(genomes, kind="classify", out=out, **taxa, **options)
        return out

    def draw(name, count, length=150, errors=0.005):
        contigs = genomes[name][: 1 if name == "virus.fa" else 3]
        starts = [rng.randrange(7800 - length) for _ in range(count)]
        pieces = (rng.choice(contigs)[start : start + length] for start in starts)
        return [either_strand(mutate(piece, errors, rng), rng) for piece in pieces]

    texts = [text for name in genomes for text in draw(name, 100)]
    reads = write_fastq(folder / "reads.fq", [*texts, "", "ACGT", random_dna(150, rng)])
    return SimpleNamespace(
        genomes=genomes,
        paths=paths,
        taxa=taxa,
        build=build,
        draw=draw,
        reads=reads,
        db=build(folder / "db"),
        truth={f"r{i}": t for i, t in enumerate([*np.repeat([*TAXIDS.values()], 100), 0, 0, 0])},
    )


@pytest.fixture
def lines(world, tmp_path):
    def classified(database=world.db, **options):
        gs.classify(database, world.reads, out=tmp_path / "calls", **options)
        return (tmp_path / "calls").read_text().splitlines()

    return classified


@pytest.fixture
def called(world, tmp_path):
    def classified(*mates, **options):
        paths = [write_fastq(tmp_path / f"{n}.fq", texts) for n, texts in enumerate(mates)]
        return gs.classify(world.db, *paths, **options).result

    return classified


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_reads_get_their_species(world, tmp_path, preset):
    database = world.build(tmp_path / "db", preset=preset)
    run = gs.classify(database, world.reads, out=tmp_path / "calls")
    scores = gs.score_calls(run, world.truth, taxonomy=world.taxa["taxonomy"])
    assert scores.findable["species"] == 400
    assert scores.precision["species"] == 1
    assert scores.sensitivity["species"] > 0.97
    assert run.result.taxids[-3:].tolist() == [0, 0, 0]
    from_file = gs.score_calls(tmp_path / "calls", world.truth, taxonomy=world.taxa["taxonomy"])
    assert from_file.equals(scores)


def test_a_line_and_a_row_give_the_best_genome_and_region(world, called, tmp_path):
    texts = [world.genomes["klebsiella.fa"][1][1130:1280], "N" * 40]
    table = called(texts, out=tmp_path / "calls").calls
    hits = table.hits[0]
    assert (tmp_path / "calls").read_text().splitlines() == [
        f"C\tr0\t573\t150\t{hits}\tklebsiella.fa\tc1:1121-1359",
        "U\tr1\t0\t40\t0\t*\t*",
    ]
    assert table.loc[0, ["name", "genome", "sequence", "start", "end"]].tolist() == [
        "Klebsiella pneumoniae",
        "klebsiella.fa",
        "c1",
        1120,
        1359,
    ]
    assert table.loc[1, ["name", "genome", "start"]].isna().all()


def test_shared_sequence_goes_to_the_common_ancestor(called):
    assert set(called([ISLAND[at : at + 150] for at in range(0, 1800, 90)]).taxids) == {FAMILY}


@given(st.integers(0, 999), st.integers(1, 40))
def test_the_common_ancestor_is_the_last_that_two_lineages_share(seed, size):
    rng, lineages = random.Random(seed), [[0]]
    for node in range(1, size):  # depth first: a child of the last node or of one of its ancestors
        lineages.append([*lineages[-1][: rng.randint(1, len(lineages[-1]))], node])
    table = calls.ancestry(np.array([0, *(path[-2] for path in lineages[1:])], np.int32))
    for one, other in (rng.choices(range(size), k=2) for _ in range(30)):
        shared = set(lineages[one]) & set(lineages[other])
        assert calls.common_ancestor(table, one, other) == max(shared)


def test_mates_count_together(world, called, tmp_path):
    contig = world.genomes["virus.fa"][0]
    starts = range(0, 7000, 70)
    firsts = [contig[at : at + 40] for at in starts]
    seconds = [reverse_complement(contig[at + 400 : at + 440]) for at in starts]
    pairs, alone = called(firsts, seconds, out=tmp_path / "calls"), called(firsts)
    assert pairs.calls.hits.tolist() == (alone.calls.hits + called(seconds).calls.hits).tolist()
    assert pairs.total == 100 >= pairs.classified > alone.classified
    assert (tmp_path / "calls").read_text().split("\t")[3] == "40|40"


def test_noisy_long_reads_are_called_and_foreign_ones_are_not(world, called):
    texts = [*world.draw("klebsiella.fa", 20, 5000, 0.1), random_dna(300_000, 5)]
    assert called(texts).taxids.tolist() == [KLEBSIELLA] * 20 + [0]


def test_low_complexity_yields_no_calls_though_a_genome_has_it(called):
    rng = random.Random(0)
    texts = [
        mutate((unit * length)[:length], errors, rng)
        for unit in REPEATS
        for length in (50, 150, 3000)
        for errors in [0, 0.01, 0.03] * 5
    ]
    assert called(texts, preset="paper").classified > 0
    assert called(texts).classified == 0


def test_calls_depend_on_neither_gpus_nor_threads_nor_placement(lines):
    expected = lines(gpus=1, threads=1)
    for options in [{"gpus": 2}, {"gpus": 4, "threads": 3}, {"gpus": 8}, {"placement": "host"}]:
        assert lines(**options) == expected


@pytest.mark.parametrize(("bucket_size", "layout"), [(1, "aos"), (8, "soa")])
def test_on_the_fly_gives_the_same_calls(world, lines, bucket_size, layout):
    shape = {"bucket_size": bucket_size, "layout": layout}
    assert lines(world.paths, gpus=2, **world.taxa, **shape) == lines()
    run = gs.classify(world.paths, world.reads, **world.taxa, **shape)
    table = run.result.tables.iloc[0]
    assert (table.keys_occupancy == table.values_occupancy) == (bucket_size == 1)
    assert "insert" in run.breakdown().index


@pytest.mark.usefixtures("no_overhead")
def test_partitions_and_turns_give_the_same_calls_and_work(world, lines, tmp_path):
    small = world.build(tmp_path / "small", memory="30 kB")
    assert len(ClassifyDatabase.open(small).partitions) > 4
    assert lines(small) == lines(small, memory="100 kB") == lines(memory="100 kB") == lines()
    whole, turns = (gs.classify(world.db, world.reads, gpus=2, memory=m) for m in (None, "100 kB"))
    assert turns._record.trace == whole._record.trace


@pytest.mark.parametrize(
    "start",
    [
        lambda: ThreadPoolExecutor(2),
        lambda: ProcessPoolExecutor(1, get_context("spawn")),
        lambda: Client(processes=False, n_workers=2, dashboard_address=None),
    ],
    ids=["threads", "processes", "dask"],
)
def test_an_executor_changes_neither_the_file_nor_the_calls(world, lines, tmp_path, start):
    here = world.build(tmp_path / "here", partitions=3)
    with start() as executor:
        there = world.build(tmp_path / "there", partitions=3, executor=executor)
        assert lines(there, gpus=2, executor=executor) == lines()
    assert there.read_bytes() == here.read_bytes()


def test_adding_genomes_equals_building_all_at_once(world, tmp_path):
    database = world.build(tmp_path / "db", world.paths[:1])
    world.build(database, world.paths[1:], add_to=database)
    assert database.read_bytes() == world.db.read_bytes()
    with pytest.raises(InputError, match=r"a genome named 'virus\.fa' already"):
        world.build(database, world.paths[3:], add_to=database)
    assert database.read_bytes() == world.db.read_bytes()


def test_locations_past_the_limit_are_reported(world, tmp_path):
    options = {"kind": "classify", "out": tmp_path / "db", **world.taxa}
    full, cut = (gs.build_database(world.paths, max_locations=n, **options) for n in (999, 1))
    dropped = cut["locations past the limit"]
    assert cut["locations"] == cut["features"] == full["locations"] - dropped
    assert f"less {dropped:,} locations" in repr(gs.classify(tmp_path / "db", world.reads))


@pytest.mark.parametrize("how", ["at once", "added", "on the fly"])
def test_many_strains_do_not_crowd_out_a_sister_species(world, tmp_path, how):
    rng, common = random.Random(1), random_dna(3000, 2)
    sister = mutate(common, 0.04, rng)
    texts = [*(mutate(common, 0.002, rng) for _ in range(12)), sister]
    paths = [write_fasta(tmp_path / f"{i}.fa", [text]) for i, text in enumerate(texts)]
    taxids = tmp_path / "taxids.tsv"
    taxids.write_text("".join(f"{i}\t{COLI}\n" for i in range(12)) + f"12\t{KLEBSIELLA}\n")
    reads = write_fastq(tmp_path / "r.fq", [sister[i : i + 150] for i in range(0, 2800, 28)])
    options, db = world.taxa | {"taxids": taxids, "max_locations": 8}, tmp_path / "db"
    gs.build_database(paths[:12] if how == "added" else paths, kind="classify", out=db, **options)
    if how == "added":
        gs.build_database(paths[12], kind="classify", out=db, add_to=db, **options)
    run = gs.classify(paths, reads, **options) if how == "on the fly" else gs.classify(db, reads)
    assert COLI not in run.result.taxids
    assert (run.result.taxids == KLEBSIELLA).mean() > 0.6


@pytest.mark.parametrize("kept_bytes", [0, 2**24])
def test_a_run_can_come_back_from_another_process(world, monkeypatch, kept_bytes):
    monkeypatch.setattr("genstore.stages.classifying.classifier._KEPT_BYTES", kept_bytes)
    run = gs.classify(world.db, world.reads)
    assert pickle.loads(pickle.dumps(run)).result.calls.equals(run.result.calls)


def test_a_full_table_spills_to_the_next_gpu_or_is_an_error(world, lines):
    whole = gs.classify(world.db, world.reads).result.tables
    buffers = 4 * 2**24
    small = {"gpu.memory_bytes": buffers + int(whole.bytes[0] * 0.4)}
    tables = gs.classify(world.db, world.reads, settings=small).result.tables
    assert (len(whole), len(tables)) == (1, 4)
    assert tables.locations.sum() == whole.locations[0]
    assert lines(settings=small) == lines()
    with pytest.raises(CapacityError, match="the hash tables are full"):
        lines(settings=small, gpus=2)
    with pytest.raises(CapacityError, match="the buffers alone"):
        lines(settings={"gpu.memory_bytes": buffers})


def test_a_chain_passes_data_between_gpus_and_replays(world, tmp_path):
    one, four = (gs.classify(world.db, world.reads, gpus=n, report=tmp_path / "r") for n in (1, 4))
    assert "between GPUs     0 B" in repr(one)
    assert "between GPUs     0 B" not in repr(four)
    assert gs.replay(tmp_path / "r").seconds == four.seconds
    slow, fast = (four.replay(ssd=ssd, scale={"reads": "10 GB"}) for ssd in ("ssd-l", "ssd-h"))
    assert slow.seconds > fast.seconds > four.seconds


def test_the_coverage_filter_removes_a_genome_that_is_hit_in_one_place(world, called):
    stray = world.genomes["klebsiella.fa"][0][500:650]
    texts = [*world.draw("virus.fa", 200), *[stray] * 20]
    assert set(called(texts).taxids[200:]) == {KLEBSIELLA}
    result = called(texts, coverage_filter=0.5)
    assert result.taxids.tolist() == [VIRUS] * 200 + [0] * 20
    coverage = result.coverage.set_index("genome")
    assert coverage.loc["klebsiella.fa", ["reads", "covered", "removed"]].tolist() == [20, 2, True]
    assert not coverage.removed["virus.fa"]
    assert result.depth("klebsiella.fa").loc[448:560].tolist() == [20, 20]


def test_reads_called_higher_up_are_shared_out(world, called):
    texts = [*world.draw("k12.fa", 30), *world.draw("klebsiella.fa", 10), *[ISLAND[:150]] * 8]
    result = called(texts)
    species = result.composition().set_index("taxid")
    assert species.assigned_reads.to_dict() == {COLI: 30, KLEBSIELLA: 10}
    assert species.estimated_reads.to_dict() == {COLI: 36, KLEBSIELLA: 12}
    assert result.composition("family").set_index("taxid").share.to_dict() == {FAMILY: 1}
    mixture = result.mixture({"Escherichia coli": "70%", VIRUS: 0.3})
    assert (mixture.deviation, mixture.false_positives) == pytest.approx((0.35, 0.25))


def test_a_mixture_of_relatives_recovers_half_a_percent(world, called):
    result = called([*world.draw("coli.fa", 3980), *world.draw("klebsiella.fa", 20)])
    mixture = result.mixture({COLI: 0.995, KLEBSIELLA: 0.005})
    assert mixture.table.set_index("taxid").share[KLEBSIELLA] == pytest.approx(0.005, rel=0.2)
    assert mixture.false_positives == 0


def test_the_reports_agree_with_the_calls(world, tmp_path):
    files = {name: tmp_path / name for name in ("kreport", "cami", "krona", "composition")}
    result = gs.classify(world.db, world.reads, **files).result
    rows = [line.split("\t") for line in files["kreport"].read_text().splitlines()]
    direct = {int(row[4]): int(row[2]) for row in rows if int(row[2])}
    assert direct == result.calls.taxid.value_counts().to_dict()
    krona = files["krona"].read_text().splitlines()
    assert sum(int(line.split("\t")[0]) for line in krona) == result.total
    assert files["composition"].read_text().splitlines()[1].startswith("562,Escherichia coli,")
    shares = read_cami(files["cami"])["reads.fq"]["species"]
    assert shares[VIRUS] > shares[KLEBSIELLA]  # as many reads, from a shorter genome
    assert sum(shares.values()) == pytest.approx(1)


def test_without_the_calls_a_result_still_has_its_counts(world):
    kept, bare = (
        gs.classify(world.db, world.reads, keep_calls=keep, coverage_filter=0.3).result
        for keep in (True, False)
    )
    assert bare.composition().equals(kept.composition())
    with pytest.raises(ConfigError, match="keep_calls"):
        _ = bare.calls


def test_an_empty_sample_gives_empty_answers(called, tmp_path):
    with pytest.warns(gs.GenstoreWarning, match="no reads"):
        result = called([], kreport=tmp_path / "k", cami=tmp_path / "c", coverage_filter=0.1)
    assert (result.total, len(result.calls), len(result.composition())) == (0, 0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpus": 9}, "8"),
        ({"gpus": 0}, "gpus"),
        ({"k": 15}, "built with k 16"),
        ({"min_hits": 0}, "min_hits"),
        ({"preset": "fast"}, "unknown preset"),
        ({"rank": "specie"}, "species"),
        ({"coverage_filter": 1}, "from 0 to below 1"),
        ({"layout": "aos"}, "on the fly"),
        ({"expected": {"Bos taurus": 1}}, "unknown ingredient"),
        ({"expected": {COLI: 70, VIRUS: 30}}, "35%"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_a_bad_option_is_refused_and_leaves_no_file(lines, tmp_path, options, message):
    with pytest.raises(ConfigError, match=message):
        lines(**options)
    assert not list(tmp_path.iterdir())


def test_a_cut_file_is_refused_and_leaves_no_file(world, tmp_path):
    (tmp_path / "cut.fq").write_bytes(world.reads.read_bytes()[:-200])
    with pytest.raises(InputError, match="record 403"):
        gs.classify(world.db, tmp_path / "cut.fq", out=tmp_path / "calls")
    (tmp_path / "cut.db").write_bytes(world.db.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"cut\.db"):
        gs.classify(tmp_path / "cut.db", world.reads, out=tmp_path / "calls")
    assert {path.name for path in tmp_path.iterdir()} == {"cut.fq", "cut.db"}
