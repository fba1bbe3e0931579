import numpy as np
from hypothesis import given, strategies as st

from genstore.kernels.streaming import sketch_streaming
from genstore.kernels.streaming.sketch_streaming import Held, Tables
from tests.helpers import dna
from tests.kmers import packed, spelled
from tests.reference import kmers as reference_kmers, sketch_streaming as reference

# Few choices for each block, so that k-mers share prefixes of every length.
BLOCKS = st.sampled_from(["AAAAAAAAAA", "AAAAAAAAAC", "GTACGTTGCA"])
KMERS = st.lists(BLOCKS, min_size=6, max_size=6).map("".join)
LEVELS = st.sets(st.sampled_from([59, 50, 40, 33, 32, 30, 12])).map(
    lambda ks: [60, *sorted(ks)[::-1]]
)
GENOME = st.tuples(st.lists(KMERS, min_size=1, max_size=25), st.sampled_from([0.2, 0.6, 1.0]))


def one_bin(tabulated):
    _, sizes, genomes = zip(*tabulated.elements, strict=True)

    def firsts(pieces):
        edges = np.cumsum([0, *map(len, pieces)])
        return np.column_stack([edges[:-1], edges[1:]])

    columns = (np.concatenate(each).astype(np.uint32) for each in (sizes, genomes))
    tables = Tables(tabulated.rows, *columns, firsts(sizes), firsts(genomes))
    for array in tables:
        array.setflags(write=False)  # as a stored one is, which spares compiling twice
    return tables


def tabulated(genomes, limits, levels):
    owners = np.repeat(np.arange(len(genomes)), [len(held) for held in genomes])
    held = Held(packed(kmer for held in genomes for kmer in held), owners)
    return sketch_streaming.tabulate(held, np.array(limits, np.uint64), levels)


@given(st.lists(GENOME, min_size=1, max_size=4), LEVELS, st.sets(KMERS), st.randoms())
def test_one_scan_finds_at_every_k_what_a_prefix_tree_does(drawn, levels, strangers, rng):
    genomes, limits = [held for held, _ in drawn], [int(share * 2**63) for _, share in drawn]
    stored = sorted({kmer for held in genomes for kmer in held})
    hashes = dict(zip(stored, sketch_streaming.sketch_hashes(packed(stored)).tolist(), strict=True))
    tree, rows = reference.prefix_tree(genomes, hashes, limits, levels)
    made = tabulated(genomes, limits, levels)
    assert spelled(made.rows, 60) == rows
    sizes = [np.bincount(each, minlength=len(genomes)).tolist() for each in made.attributed]
    assert sizes == reference.look_up(tree, rows, levels, len(genomes))

    sample = sorted(strangers | {kmer for kmer in stored if rng.random() < 0.4})
    found = np.array(reference_kmers.intersect(sample, stored), np.int64)
    got = sketch_streaming.retrieve(
        one_bin(made), levels, range(1), packed(sample), found, len(genomes)
    )
    assert got.hits.tolist() == reference.look_up(
        tree, [sample[i] for i in found], levels, len(genomes)
    )
    both = sorted(set(rows) & set(sample))
    assert [rows[i] for i in got.rows] == [sample[i] for i in got.queries] == both


def test_a_smaller_table_lists_only_the_genomes_that_no_longer_kmer_does():
    kmers = ["ACGTACGTACGTAAAA", "ACGTACGTACGTCCCC"]
    limit = int(sketch_streaming.sketch_hashes(packed(kmers)).min()) + 1
    sketched = int(sketch_streaming.sketch_hashes(packed(kmers)).argmin())
    made = tabulated([kmers[:1], kmers[1:]], [limit, limit], [16, 12])
    assert [genomes.tolist() for _, _, genomes in made.elements] == [[sketched], [1 - sketched]]


@given(dna(), st.integers(12, 64))
def test_low_complexity_equals_the_reference(text, k):
    kmers = list(reference_kmers.count([text], k))
    flags = sketch_streaming.low_complexity(packed(kmers), k)
    assert flags.tolist() == [reference.low_complexity(kmer) for kmer in kmers]
