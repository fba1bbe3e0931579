"""Nothing in its record may tell an exact read from one that the mapper aligned."""

import random
from collections import Counter

import mappy
import numpy as np
import pysam
import pytest

import genstore as gs
from genstore.testing.reference import reverse_complement
from tests.helpers import either_strand, mutate, random_dna, write_fasta, write_fastq

((_, HUMAN, _),) = mappy.fastx_read(str(gs.example("human_chr20_piece.fa.gz")))
HUMAN = HUMAN[:100_000].upper()


def pairs_of(text, count, rng, length=100, sizes=(250, 450)):
    for _ in range(count):
        size = rng.randint(*sizes)
        start = rng.randrange(len(text) - size)
        fragment = either_strand(text[start : start + size], rng)
        yield fragment[:length], reverse_complement(fragment)[:length]


def mapped(folder, reference, fragments, out="out.bam", **options):
    files = [write_fastq(folder / f"{i}.fq", m) for i, m in enumerate(zip(*fragments, strict=True))]
    gs.map_reads(reference, *files, preset="sr", out=folder / out, **options)
    with pysam.AlignmentFile(folder / out) as file:
        return [record for record in file if not record.flag & 0x900]


@pytest.mark.parametrize("mates", [1, 2])
def test_exact_reads_get_the_mappers_record_among_near_copies(tmp_path, mates):
    rng, unit = random.Random(mates), random_dna(60, 0)
    copies = [mutate(HUMAN[i * 3000 :][:2000], 0.2 / 2**i, rng) for i in range(9)]
    frequent = "".join(unit + random_dna(rng.randint(20, 120), rng) for _ in range(1100))
    contigs = [HUMAN[:40_000], "".join(copies), frequent]
    reference = write_fasta(tmp_path / "ref.fa", contigs)
    fragments = [
        pair[:mates]
        for length in (30, 50, 75, 100, 150, 250)
        for text, count in zip(contigs, (400, 200, 50), strict=True)
        for pair in pairs_of(text, count, rng, length, (length, 820))
    ]
    ours = mapped(tmp_path, reference, fragments)
    theirs = mapped(tmp_path, reference, fragments, mode="nm")  # all go to the mapper
    assert Counter(record.get_tag("ZP") for record in ours)["exact"] > 0.15 * len(ours)
    for record in ours + theirs:
        record.set_tag("ZP", None)
    assert [r.to_string() for r in ours] == [r.to_string() for r in theirs]


def test_both_alleles_of_a_site_have_the_same_mapq_and_the_genotypes_are_right(tmp_path):
    rng, sites = random.Random(3), range(1000, 39_000, 500)
    genome, other = HUMAN[:40_000], list(HUMAN[:40_000])
    for site in sites:
        other[site] = "ACGT"["CGTA".index(genome[site])]
    fragments = [p for text in (genome, "".join(other)) for p in pairs_of(text, 3000, rng)]
    records = mapped(tmp_path, write_fasta(tmp_path / "ref.fa", [genome]), fragments)
    assert Counter(record.get_tag("ZP") for record in records)["exact"] > len(records) / 3
    qualities = {site: ([], []) for site in sites}
    for record in records:
        for i, site in record.get_aligned_pairs(matches_only=True):
            if site in qualities:
                is_variant = record.query_sequence[i] != genome[site]
                qualities[site][is_variant].append(record.mapping_quality)
    means = np.array([list(map(np.mean, alleles)) for alleles in qualities.values()])
    assert abs(np.diff(means.mean(axis=0))) < 0.5
    for least in (0, 20, 40):
        depths = np.array([[sum(q >= least for q in a) for a in s] for s in qualities.values()])
        assert (depths.min(axis=1) > 0.15 * depths.sum(axis=1)).all()


@pytest.mark.parametrize("mates", [1, 2])
def test_the_copies_of_a_repeat_share_its_reads_the_same_way_in_every_run(tmp_path, mates):
    rng, repeat = random.Random(4), random_dna(4000, 5)
    genome = "".join(random_dna(1000, i) + repeat for i in range(4))
    reference = write_fasta(tmp_path / "ref.fa", [genome])
    fragments = [pair[:mates] for pair in pairs_of(repeat, 2400, rng)]
    records = mapped(tmp_path, reference, fragments, threads=1)
    shares = Counter(record.reference_start // 5000 for record in records)
    assert all(0.9 < 4 * shares[copy] / len(records) < 1.1 for copy in range(4))
    assert {record.mapping_quality for record in records} == {0}
    assert records == mapped(tmp_path, reference, fragments, threads=3)
