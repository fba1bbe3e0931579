import random

import numpy as np
from hypothesis import given, settings, strategies as st

from genstore.kernels.seeds import genome_seeds, placing
from genstore.kernels.sequences import trimming
from genstore.kernels.sequences.bases import pack, unpack
from genstore.kernels.streaming.subsampling import subsample
from genstore.stages.profiling.database import as_kmers
from genstore.testing.reference import reverse_complement
from tests.helpers import as_sequences, dna, either_strand, mutate, random_dna
from tests.kmers import spelled
from tests.reference import placing as reference

SEEDS = st.integers(0, 9999)


def aligned(reads, genomes):
    index = placing.build_index([as_sequences([g]).bases for g in genomes], list(map(len, genomes)))
    return placing.align(as_sequences(reads), np.full(len(reads), reference.EDIT_COST), index)


def sites_of(alignment):
    bits = np.unpackbits(alignment["sites"].view(np.uint8), bitorder="little")
    return set((np.flatnonzero(bits) + alignment["start"]).tolist())


@given(st.lists(dna(150), max_size=5), st.integers(8, 32), st.sampled_from([1, 4, 64]), SEEDS)
def test_the_subsample_equals_the_reference(texts, k, spacing, seed):
    texts = [random_dna(4000, seed), *texts] if seed % 8 == 0 else texts  # across a block's edge
    sequences = as_sequences(texts)
    kmers, places, bounds = subsample(sequences, k, spacing)
    starts = (places >> 1) - sequences.starts.repeat(np.diff(bounds))
    found = zip(spelled(as_kmers(kmers), k), starts.tolist(), (places & 1).tolist(), strict=True)
    assert list(found) == [each for t in texts for each in reference.subsample(t, k, spacing)]


def test_a_repeat_of_chosen_kmers_is_subsampled_whole():
    kmer = reference.subsample(random_dna(999, 0), 8, 64)[0][0]
    assert len(subsample(as_sequences([kmer * 9000]), 8, 64).kmers) >= 9000


@given(dna(200), SEEDS)
def test_a_seed_index_equals_the_reference_and_spells_its_genome(text, seed):
    entries, _ = genome_seeds.index_entries(as_sequences([text]), np.zeros(1, np.int64))
    found = [(e >> 34, e % 2**34 >> 1, e & 1) for e in entries.tolist()]
    assert sorted(found) == sorted(reference.seeds(text))
    genome = as_sequences([text := random_dna(200, seed)])
    entries, _ = genome_seeds.index_entries(genome, np.zeros(1, np.int64))
    assert genome_seeds.spelled(entries, 200).tobytes().decode()[9:-9] == text[9:-9]
    assert unpack(pack(genome.bases)).tobytes().decode() == text


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([0, 0.02, 0.06]), st.integers(80, 256))
def test_scores_are_those_of_the_full_table(seed, rate, length):
    rng = random.Random(seed)
    genomes = [first := random_dna(300, rng), mutate(first, 0.01, rng)]
    start = rng.randrange(-20, 300 - length + 20)  # it may hang over either end
    piece = (random_dna(20, rng) + first + random_dna(20, rng))[start + 20 :][:length]
    read = either_strand(mutate(piece, rate, rng)[:256], rng)
    found = aligned([read], genomes)
    assert len(set(found["genome"])) == len(found) >= 2 * (rate == 0)
    for each in found:
        text = reverse_complement(read) if each["is_reverse"] else read
        best = reference.best_score(text, genomes[each["genome"]])
        assert best - 2 * reference.EDIT_COST * (rate > 0.02) <= each["score"] <= best


@given(SEEDS)
def test_substitutions_are_marked_where_they_are_and_compared_between_reads(seed):
    rng, reads, expected = random.Random(seed), [], []
    genome = random_dna(700, rng)
    for start in sorted(rng.choices(range(0, 500, 7), k=6)):
        sites = set(rng.sample(range(start, start + (span := rng.choice([193, 200])), 10), 2))
        swapped = dict(zip("ACGT", "GTAC", strict=True))
        bases = (
            swapped[genome[i]] if i in sites else genome[i] for i in range(start, start + span)
        )
        reads.append(either_strand("".join(bases), rng))
        expected.append((start, span, sites))
    found = aligned([*reads, random_dna(150, rng)], [random_dna(99, rng), genome])
    assert [(each["start"], each["span"], sites_of(each)) for each in found] == expected
    assert set(found[["genome", "substitutions", "transitions", "indels"]].tolist()) == {
        (1, 2, 2, 0)
    }
    assert placing.compare_overlaps(found).tolist() == reference.compare_overlaps(expected)


def test_a_read_finds_its_own_among_hundreds_of_alike_genomes():
    rng, ancestor = random.Random(0), random_dna(200, 0)
    genomes = [mutate(ancestor, 0.04, rng, indels=False) for _ in range(200)]
    found = aligned(genomes[:50], genomes)
    exact = found[found["substitutions"] + found["indels"] + found["clipped"] == 0]
    assert exact["piece"].tolist() == exact["genome"].tolist() == list(range(50))


@given(st.lists(st.lists(st.sampled_from([*"ACGTNa", *trimming.ADAPTERS, "AGATCGG"])).map("".join)))
def test_reads_are_trimmed_as_the_reference_does(reads):
    lengths = np.array([len(read) for read in reads], np.int64)
    bases = np.frombuffer("".join(reads).encode(), np.uint8).copy()
    found = trimming.insert_lengths(bases, lengths.cumsum() - lengths, lengths, 40)
    assert found.tolist() == [reference.insert_length(read, 40) for read in reads]
