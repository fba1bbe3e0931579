import random

import mappy
import numpy as np
import pytest
from hypothesis import given, strategies as st

import genstore as gs
from genstore.kernels.exact.verification import MAX_TRIES
from genstore.stages.filtering import em_index
from genstore.testing.reference import reverse_complement
from tests.helpers import dna, either_strand, mutate, piece_of, random_dna, write_fasta, write_fastq
from tests.reference import exact

references = st.lists(dna(), max_size=3).map(lambda contigs: [random_dna(80, 1), *contigs])
seeds = st.integers(0, 2**32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("em")


def run_em(folder, contigs, *mates, **options):
    paths = [write_fastq(folder / f"{i}.fq", reads) for i, reads in enumerate(mates)]
    reference = write_fasta(folder / "ref.fa", contigs)
    return gs.filter_reads(reference, *paths, mode="em", threads=1, **options).result


def places(result):
    rows = result.locations.itertuples()
    return {(r.read, r.mate): ((int(r.contig[1:]), r.start, r.strand), r.repeated) for r in rows}


@given(references, st.integers(1, 20), seeds)
def test_exactly_the_verbatim_reads_are_found(folder, contigs, min_length, seed):
    rng = random.Random(seed)
    sources = [*contigs, "".join(contigs)]  # some reads span two contigs
    reads = [either_strand(mutate(piece_of(sources, rng, 60), 0.01, rng), rng) for _ in range(30)]
    reads += reads[:5]
    result = run_em(folder, contigs, reads, min_length=min_length)
    expected = [exact.occurrences(r, contigs) if len(r) >= min_length else [] for r in reads]
    assert result.kept.tolist() == [not found for found in expected]
    for (read, _), (place, repeated) in places(result).items():
        assert place in expected[read]
        assert repeated == (len(expected[read]) > 1)


@given(references, st.integers(20, 120), seeds)
def test_a_pair_is_dropped_only_if_exact_and_concordant(folder, contigs, max_fragment, seed):
    rng, pairs = random.Random(seed), []
    for _ in range(30):
        fragment = either_strand(piece_of([*contigs, "".join(contigs)], rng, 130), rng)
        ends = [fragment[: rng.randint(8, 40)], reverse_complement(fragment)[: rng.randint(8, 40)]]
        if rng.random() < 0.3:  # facing outwards, on one strand, or one inside the other
            ends = [either_strand(end[rng.randint(0, 5) :], rng) for end in ends]
        pairs.append([mutate(end, 0.005, rng) for end in ends])
    result = run_em(
        folder, contigs, *zip(*pairs, strict=True), min_length=6, max_fragment=max_fragment
    )
    expected = [
        exact.concordant(*pair, contigs, max_fragment) if min(map(len, pair)) >= 6 else []
        for pair in pairs
    ]
    assert result.matching.tolist() == [bool(found) for found in expected]
    found = places(result)
    for pair in np.flatnonzero(result.matching):
        assert (found[pair, 1][0], found[pair, 2][0]) in expected[pair]
        assert found[pair, 1][1] == (len(expected[pair]) > 1)


@pytest.mark.parametrize(
    ("reference", "reads"),
    [("bee_viruses.fa.gz", "bee_reads.fq.gz"), ("ecoli.fa.gz", "ecoli_trimmed_1.fq.gz")],
)
def test_real_reads(reference, reads):
    genome = "|".join(text for _, text, _ in mappy.fastx_read(str(gs.example(reference))))
    texts = [text for _, text, _ in mappy.fastx_read(str(gs.example(reads)))]
    start = genome[:20_000]  # searched first, since the trimmed reads come from there

    def occurs(text):
        strands = [text, reverse_complement(text)]
        return "N" not in text and any(s in part for part in (start, genome) for s in strands)

    files = gs.example(reference), gs.example(reads)
    result = gs.filter_reads(*files, mode="em", interleaved=False).result
    assert result.matching.tolist() == list(map(occurs, texts))
    assert 0 < result.counts["exact"] < result.total


def test_reasons(folder):
    genome = random_dna(200, 1)
    reads = [genome[:50], genome[:49] + "N", genome[:10], "", random_dna(50, 2)]
    reasons = run_em(folder, [genome], reads).reasons.tolist()
    assert reasons == ["exact", "ambiguous base", "too short", "too short", "inexact"]


def test_a_gap_in_the_reference_matches_nothing(folder):
    left, right = random_dna(40, 1), random_dna(40, 2)
    reads = [left[:30], left + "A" + right[:10], left + "N" + right[:10]]
    assert run_em(folder, [left + "N" + right], reads).matching.tolist() == [True, False, False]


def test_lengths_share_an_index_while_it_covers_over_half_of_the_read(folder):
    genome = random_dna(400, 1)
    result = run_em(folder, [genome], [genome[:n] for n in (30, 59, 60, 100, 150, 151)])
    assert result.read_lengths == (30, 60, 150)
    assert result.matching.all()


@pytest.mark.parametrize("mates", [1, 2])
def test_the_work_in_a_long_tandem_repeat_is_bounded(folder, mates):
    array = "TTCCA" * 100_000
    reads = [array[:90], *[array[:149] + "G"] * 150, array[:150]]
    second = [reverse_complement(read) for read in reads]
    paths = [write_fastq(folder / f"{i}.fq", m) for i, m in enumerate([reads, second][:mates])]
    run = gs.filter_reads(write_fasta(folder / "ref.fa", [array]), *paths, mode="em")
    assert run.result.matching.tolist() == [True, *[False] * 150, True]
    [verify] = [node for node in run._record.trace.nodes if node.name == "verify"]
    assert sum(work.lookups for work in verify.work) < 151 * MAX_TRIES


def test_a_stored_index_serves_any_read_length(folder):
    genome, index = random_dna(400, 1), folder / "ref.em"
    gs.build_index(
        write_fasta(folder / "ref.fa", [genome]), mode="em", read_length=[50, 70], out=index
    )
    reads = write_fastq(folder / "reads.fq", [genome[9:n] for n in (39, 64, 109)] + ["AC" * 30])
    result = gs.filter_reads(index, reads, mode="em").result
    assert result.read_lengths == (30, 50, 70)
    assert result.locations.start.tolist() == [9, 9, 9]


@pytest.mark.usefixtures("no_overhead")
def test_a_small_budget_builds_the_same_index_in_passes(folder, monkeypatch):
    monkeypatch.setattr(em_index, "_SPAN_BASES", 100_000)
    reference = gs.example("human_chr20_piece.fa.gz")
    gs.build_index(reference, mode="em", out=folder / "whole", threads=1)
    gs.build_index(reference, mode="em", out=folder / "passes", threads=2, memory="500 kB")
    assert (folder / "whole").read_bytes() == (folder / "passes").read_bytes()
    with pytest.raises(gs.ConfigError, match=r"does not fit: memory is 50 kB; give at least"):
        gs.build_index(reference, mode="em", out=folder / "none", memory="50 kB")
