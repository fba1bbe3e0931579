import gzip

import numpy as np
import pysam.samtools
import pytest

import genstore as gs

TAXONOMY = gs.example("lineages.tsv.gz")
HUMAN, LAMBDA, BEES = map(
    gs.example, ["human_chr20_piece.fa.gz", "lambda.fa.gz", "bee_viruses.fa.gz"]
)
GENOMES = [LAMBDA, BEES, HUMAN]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Both databases, and a sample of which three quarters is human and the rest lambda."""
    folder = tmp_path_factory.mktemp("joined")
    for kind in ("classify", "profile"):
        gs.build_database(GENOMES, kind=kind, taxonomy=TAXONOMY, out=folder / kind)
    gs.build_database(
        GENOMES, kind="profile", preset="paper", taxonomy=TAXONOMY, out=folder / "paper"
    )
    for genome, name, count in [(HUMAN, "human", 3000), (LAMBDA, "lambda", 1000)]:
        gs.simulate_reads(genome, folder / f"{name}.fq", kind="short", count=count)
    return folder


@pytest.fixture(scope="module")
def reads(folder):
    return [folder / "human.fq", folder / "lambda.fq"]


def test_depletion_gives_the_calls_of_the_reads_that_the_filter_keeps(folder, reads, tmp_path):
    options = {"out": tmp_path / "calls", "report": tmp_path / "run.json", "gpus": 2}
    run = gs.classify_depleted(HUMAN, folder / "classify", reads, preset="sr", **options)
    plain = gs.classify(folder / "classify", reads, gpus=2)
    alone = gs.filter_reads(HUMAN, reads, mode="nm", preset="sr", keep="unmatched")
    assert (run.result.upstream.kept == alone.result.kept).all()
    assert 1000 <= run.result.total < 1300
    assert (run.result.taxids == plain.result.taxids[alone.result.kept]).all()
    assert (tmp_path / "calls").read_text().count("\n") == run.result.total
    assert run.link_bytes == alone.link_bytes < plain.link_bytes / 3
    assert run.flash_bytes == plain.flash_bytes
    assert gs.replay(tmp_path / "run.json").seconds == run.seconds


@pytest.mark.parametrize("layout", ["interleaved", "BAM"])
def test_pairs_stay_pairs_and_short_reads_are_depleted_by_default(folder, tmp_path, layout):
    files = [tmp_path / "human", tmp_path / "lambda"]
    for genome, file in zip((HUMAN, LAMBDA), files, strict=True):
        gs.simulate_reads(genome, file, kind="paired", count=200, length=75)
        if layout == "BAM":
            pysam.samtools.fqimport("-s", str(file), "-o", f"{file}.bam")
            file.with_suffix(".bam").replace(file)
    run = gs.classify_depleted(HUMAN, folder / "classify", files)
    assert (run.result.total, run.result.upstream.total) == (200, 400)
    assert "200 of 400" in str(run)


def test_the_drive_and_the_gpus_work_side_by_side(folder, reads):
    settings = {"units.kmer_window.instances": 4, "gpu": {"speed": 2}}
    run = gs.classify_depleted(HUMAN, folder / "classify", reads, preset="sr", settings=settings)
    large = run.replay(scale={"reads": "50 GB"}, ssd="ssd-l")
    assert large.bottleneck == "link"
    busy_s = large.components.busy_seconds
    assert busy_s["link"] < large.seconds < busy_s["link"] + busy_s["flash_channels"]
    assert busy_s[["gpu0", "kmer_window"]].min() > 0
    outside = large.replay(placement="external")
    assert outside.seconds == pytest.approx(50e9 / 500e6, rel=0.01)


@pytest.mark.parametrize("layout", ["pairs", "wrapped FASTA", "all host"])
@pytest.mark.filterwarnings("ignore:.*no reads")
def test_every_byte_that_leaves_the_drive_reaches_the_classifier(folder, tmp_path, layout):
    files = [gs.example(f"ecoli_trimmed_{mate}.fq.gz") for mate in (1, 2)]
    if layout != "pairs":
        files = [tmp_path / "reads.fa"]
        lines = gzip.decompress(LAMBDA.read_bytes()).splitlines()[1:]
        records = (b">r%d x\r\n%s\r\n%s\r\n" % (i, *lines[i : i + 2]) for i in range(0, 99, 2))
        files[0].write_bytes(b"".join(records))
    host = LAMBDA if layout == "all host" else HUMAN
    run = gs.classify_depleted(host, folder / "classify", *files, preset="sr")
    assert run.result.total == run.result.upstream.kept.sum()
    nodes = {node.name: node.work for node in run._record.trace.nodes}
    assert sum(w.bytes_in[0] for w in nodes["parse"]) == run.link_bytes


def test_candidates_get_the_calls_of_a_database_of_just_those_species(folder, tmp_path):
    reads = folder / "lambda.fq"
    options = {"taxonomy": TAXONOMY, "kreport": tmp_path / "report"}
    run = gs.classify_candidates(folder / "profile", GENOMES, reads, **options)
    found = gs.profile(folder / "profile", reads, abundance="stats")
    alone = gs.classify([LAMBDA], reads, taxonomy=TAXONOMY)
    assert run.result.upstream.taxids == found.result.taxids == [10710]
    assert (run.result.taxids == alone.result.taxids).all()
    assert run.seconds == pytest.approx(found.seconds + alone.seconds, rel=0.01)
    assert run.link_bytes == found.link_bytes + alone.link_bytes
    assert "lambda" in (tmp_path / "report").read_text()
    assert run.replay(scale={"database": "700 GB"}).bottleneck.startswith("flash")


def test_of_a_file_with_several_species_only_the_candidates_are_taken(folder, tmp_path):
    varroa = gzip.decompress(BEES.read_bytes()).split(b">")[2]
    (tmp_path / "varroa.fa").write_bytes(b">" + varroa)
    gs.simulate_reads(tmp_path / "varroa.fa", tmp_path / "reads.fq", kind="short", count=500)
    run = gs.classify_candidates(
        folder / "profile", GENOMES, tmp_path / "reads.fq", taxonomy=TAXONOMY
    )
    assert list(run.result.coverage.taxid) == [232800]
    assert np.mean(run.result.taxids == 232800) > 0.95


def test_with_no_candidate_no_read_is_classified(folder):
    reads = gs.example("ecoli_trimmed_1.fq.gz")
    run = gs.classify_candidates(folder / "profile", [BEES], reads, taxonomy=TAXONOMY)
    assert (run.result.total, run.result.classified) == (2054, 0)


def test_a_failure_in_either_half_leaves_nothing_and_spoils_no_input(folder, reads, tmp_path):
    database, out = folder / "classify", tmp_path / "calls"
    (tmp_path / "host.fa.gz").write_bytes(HUMAN.read_bytes())
    host, options = tmp_path / "host.fa.gz", {"preset": "sr", "out": out}
    with pytest.raises(gs.ConfigError, match="unknown unit"):
        gs.classify_depleted(host, database, reads, **options, settings={"units.x.instances": 2})
    with pytest.raises(gs.GenstoreError, match="would overwrite"):
        gs.classify_depleted(host, database, reads, **options, kreport=host)
    with pytest.raises(gs.InputError, match="none of the genomes has"):
        gs.classify_candidates(folder / "paper", [BEES], reads, taxonomy=TAXONOMY, out=out)
    with pytest.raises(gs.InputError, match="more than once"):
        gs.classify_candidates(folder / "profile", GENOMES, "-", taxonomy=TAXONOMY, out=out)
    assert list(tmp_path.iterdir()) == [host]


def test_both_kinds_of_result_have_a_composition(folder, reads):
    runs = {
        "classify": gs.classify(folder / "classify", reads[1]),
        "profile": gs.profile(folder / "profile", {"a": reads[1], "b": reads}, abundance="stats"),
    }
    [axes] = gs.plot_composition(runs, "domain").axes
    names = [label.get_text() for label in axes.get_xticklabels()]
    assert names == ["classify", "profile a", "profile b"]
    assert axes.get_legend().texts[-1].get_text().strip() == "Viruses"
    heights = np.array([[bar.get_height() for bar in layer] for layer in axes.containers])
    assert heights[0, :2] == pytest.approx(100)
    assert heights.sum(axis=0) == pytest.approx(100)
    with pytest.raises(gs.ConfigError, match="profile or classify"):
        gs.plot_composition(gs.filter_reads(LAMBDA, reads[1], mode="em"))
