"""The lossless rule against minimap2 itself, on the reads most likely to be lost."""

import random

import mappy
import numpy as np
import pytest

import genstore as gs
from genstore.ssd.presets import PRESETS
from genstore.testing.reference import reverse_complement
from tests.helpers import either_strand, mutate, random_dna, write_fasta, write_fastq

LONG_PRESETS = ["map-ont", "map-pb", "map-hifi"]


def sequences(name):
    return [text for _, text, _ in mappy.fastx_read(str(gs.example(name)))]


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """Real human sequence, and repeats on either side of each of minimap2's occurrence limits."""
    rng, repeats = random.Random(1), []
    for copies, length, divergence in [
        (30, 900, 0.01),
        (700, 400, 0.004),
        (1500, 120, 0),
        (4600, 70, 0),
    ]:
        unit = random_dna(length, rng)
        repeats.append(
            "".join(mutate(unit, divergence, rng) + random_dna(9, rng) for _ in range(copies))
        )
    low_complexity = "".join(
        random_dna(rng.randint(1, 5), rng) * rng.randint(3, 40) for _ in range(300)
    )
    # A large unique part, because minimap2 calls a fixed share of all minimizers frequent.
    contigs = [*sequences("human_chr20_piece.fa.gz"), *repeats, low_complexity]
    path = tmp_path_factory.mktemp("nm") / "ref.fa"
    return write_fasta(path, contigs + sequences("ecoli.fa.gz")), contigs


def draw(contigs, rng, length):
    text = rng.choice(contigs)
    start = rng.randrange(len(text) - length)
    return either_strand(text[start : start + length], rng)


def check(reference, folder, preset, *mates):
    """Returns how many reads minimap2 chains, and how many others the filter keeps."""
    # With no floor on the alignment's score, nearly every chain is reported.
    aligner = mappy.Aligner(str(reference), preset=preset, min_dp_score=0, best_n=1)
    mapped = np.array([any(aligner.map(*read)) for read in zip(*mates, strict=True)])
    paths = [write_fastq(folder / f"{i}.fq", reads) for i, reads in enumerate(mates)]
    kept = gs.filter_reads(reference, *paths, mode="nm", preset=preset).result.kept
    assert np.flatnonzero(mapped & ~kept).tolist() == []
    return mapped.mean(), (kept & ~mapped).sum() / (~mapped).sum()


@pytest.mark.parametrize("preset", LONG_PRESETS)
def test_long_reads_near_the_threshold_and_in_repeats(genome, tmp_path, preset):
    (reference, contigs), rng, reads = genome, random.Random(preset), []
    for _ in range(1500):
        core = draw(contigs, rng, rng.choice([60, 90, 150, 400, 1200]))
        read = mutate(core, rng.choice([0, 0.04, 0.08, 0.14, 0.2]), rng)
        cut = rng.randint(0, len(read))
        middle = rng.choice(["", "", "N", random_dna(rng.randint(1, 520), rng)])
        reads.append(read[:cut] + middle + read[cut:] + random_dna(rng.choice([0, 5, 600]), rng))
    mapped, kept_needlessly = check(reference, tmp_path, preset, reads)
    assert 0.1 < mapped < 0.9
    assert kept_needlessly < 0.1


@pytest.mark.parametrize("mates", [1, 2])
def test_short_reads_near_the_threshold_and_in_repeats(genome, tmp_path, mates):
    (reference, contigs), rng, reads = genome, random.Random(mates), []
    for _ in range(1500):
        fragment = draw(contigs, rng, rng.choice([40, 100, 300, 790, 900]))
        length, rate = rng.choice([24, 30, 50, 100, 150]), rng.choice([0, 0.03, 0.08, 0.14])
        ends = [fragment[:length], reverse_complement(fragment)[:length]]
        reads.append([mutate(end, rate, rng) for end in ends[:mates]])
    mapped, kept_needlessly = check(reference, tmp_path, "sr", *zip(*reads, strict=True))
    assert 0.1 < mapped < 0.9
    assert kept_needlessly < 0.5  # minimap2's alignment discards more short chains


@pytest.mark.parametrize(
    ("reference", "reads", "preset"),
    [
        ("lambda.fa.gz", ["nanopore_reads.fq.gz"], "map-ont"),
        ("ecoli.fa.gz", ["pacbio_reads.fq.gz"], "map-pb"),
        ("bee_viruses.fa.gz", ["bee_reads.fq.gz"], "sr"),
        ("ecoli.fa.gz", ["ecoli_trimmed_1.fq.gz", "ecoli_trimmed_2.fq.gz"], "sr"),
    ],
)
def test_real_reads(tmp_path, reference, reads, preset):
    foreign = [random_dna(len(text), i) for i, text in enumerate(sequences(reads[0])[:20])]
    mates = [sequences(name) + foreign for name in reads]
    mapped, kept_needlessly = check(gs.example(reference), tmp_path, preset, *mates)
    assert mapped > 0.05
    assert kept_needlessly < 0.05


def test_neighbours_of_one_name_are_chained_together_as_by_minimap2(tmp_path):
    """Each has one seed in the reference. So neither maps alone, but the pair does."""
    genome, rng = random_dna(5000, 1), random.Random(2)
    reference = write_fasta(tmp_path / "ref.fa", [genome])
    aligner, mates = mappy.Aligner(str(reference), preset="sr"), ("", "")
    while not any(aligner.map(*mates)) or any(hit for m in mates for hit in aligner.map(m)):
        at = rng.randrange(4000)
        ends = genome[at : at + 27], reverse_complement(genome[at + 300 : at + 327])
        mates = [end + random_dna(70, rng) for end in ends]
    (tmp_path / "r.fa").write_text("".join(f">r\n{mate}\n" for mate in mates))
    files = reference, tmp_path / "r.fa"
    assert gs.filter_reads(*files, mode="nm", preset="sr").result.kept.tolist() == [True]
    assert not gs.filter_reads(*files, mode="nm", preset="sr", interleaved=False).result.kept.any()


def test_the_published_rule_counts_seeds_and_is_charged_for_its_own_work(tmp_path):
    genome = random_dna(20_000, 1)
    scattered = "".join(genome[i : i + 24] + random_dna(700, i) for i in (9000, 5000, 1000))
    reads = [random_dna(500, 2), scattered, genome[:150], genome[:10_000]]
    files = write_fasta(tmp_path / "ref.fa", [genome]), write_fastq(tmp_path / "reads.fq", reads)
    paper, lossless = (
        gs.filter_reads(*files, mode="nm", preset="map-ont", rule=r) for r in ("paper", "lossless")
    )
    assert paper.result.reasons.tolist() == ["few seeds", "no chain", "chain", "many seeds"]
    assert lossless.result.reasons.tolist() == ["few seeds", "no chain", "chain", "chain"]
    busy = [run.components.busy_seconds for run in (paper, lossless)]
    assert busy[0]["hash_accelerator"] < busy[1]["hash_accelerator"] / 3  # it stops at 64 seeds
    assert busy[0]["chaining_pe"] > busy[1]["chaining_pe"]  # but scores every link


def test_the_buffers_that_the_lossless_rule_needs_are_reported(genome, tmp_path):
    reference, contigs = genome
    reads = write_fastq(tmp_path / "reads.fq", [contigs[3][:100], random_dna(100, 1)])
    paper, lossless = (
        gs.filter_reads(reference, reads, mode="nm", preset="sr", rule=rule).result
        for rule in ("paper", "lossless")
    )
    assert lossless.location_buffer_entries > 1500
    assert (lossless.outgrown, paper.outgrown) == (1, 0)
    assert paper.index_bytes < lossless.index_bytes


def test_the_index_must_fit_the_drive():
    files = gs.example("ecoli.fa.gz"), gs.example("pacbio_reads.fq.gz")
    small = {"mode": "nm", "settings": {"ssd.dram_bytes": "8 MB"}}
    with pytest.raises(
        gs.ConfigError, match=r"k-mer index \(10.2 MB\) does not fit.* 2.\d+ MB too"
    ):
        gs.filter_reads(*files, **small)
    table = gs.filter_reads(
        *files, placement="host", **small | {"settings": {"ssd.dram_bytes": "9 MB"}}
    ).compare()
    assert np.isnan(table.seconds["storage"])
    assert "does not fit" in table.note["storage"]


def test_the_default_drive_alone_gets_the_dram_that_a_large_index_needs(monkeypatch, tmp_path):
    files, enough = (gs.example("ecoli.fa.gz"), gs.example("pacbio_reads.fq.gz")), 2**25
    wanted = gs.filter_reads(*files, mode="nm", settings={"ssd.dram_bytes": enough})
    for name in ("ssd-h", "ssd-l"):
        monkeypatch.setitem(PRESETS, name, {**PRESETS[name], "dram_bytes": enough // 8})
    run = gs.filter_reads(*files, mode="nm", report=tmp_path / "run.json")
    assert np.array_equal(run.result.kept, wanted.result.kept)
    assert run.seconds == wanted.seconds == gs.replay(tmp_path / "run.json").seconds
    assert run.system.ssd.dram_bytes == enough
    assert "on ssd-h with 33.6 MB of DRAM" in str(run)
    with pytest.raises(gs.CapacityError, match=r"ssd\.dram_bytes is 4\.19 MB"):
        gs.filter_reads(*files, mode="nm", ssd="ssd-l")


@pytest.mark.parametrize("preset", ["asm5", "splice", "lr:hqae", "ava-ont"])
def test_presets_that_chain_differently_are_refused(preset):
    with pytest.raises(gs.ConfigError, match="chains differently"):
        gs.filter_reads("ref.fa", "reads.fq", mode="nm", preset=preset)
