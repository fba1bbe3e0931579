import numpy as np
from hypothesis import given, strategies as st

from genstore.io.shelf import Shelf
from genstore.jobs.budget import Budget
from genstore.jobs.workers import Workers
from genstore.kernels.exact import fingerprints
from genstore.kernels.formats.fastx import Records
from genstore.kernels.sequences import packing
from genstore.stages.filtering.em_index import EmIndex
from genstore.stages.filtering.read_table import ReadTable
from genstore.testing.reference import normalise
from tests.helpers import as_sequences, dna
from tests.reference import exact


def listed(buckets):
    return [(i, *divmod(entry, 2**32)) for i, b in enumerate(buckets) for entry in b.tolist()]


@given(st.lists(dna(), min_size=2, max_size=4), st.integers(1, 40))
def test_the_sorted_kmers_equal_the_reference(contigs, k):
    parts = [packing.pack_reference(as_sequences(part)) for part in (contigs[:1], contigs[1:])]
    reference = packing.join_references(parts)
    found = listed(EmIndex(reference, [], {}).buckets(k, Workers(1), Budget()))
    expected = exact.sorted_kmers(contigs, k)
    assert found == [(b, f, reference.contig_starts[c] + at) for b, f, c, at in expected]


@given(st.lists(dna(), min_size=1, max_size=3), st.integers(1, 40), st.integers(1, 9))
def test_the_sieve_keeps_every_marked_kmer_and_counts_all(contigs, k, every):
    index = EmIndex(
        packing.join_references([packing.pack_reference(as_sequences(contigs))]), [], {}
    )
    whole = listed(index.buckets(k, Workers(1), Budget()))
    marked = np.array(whole[::every], np.uint64).reshape(-1, 3)
    sieve = fingerprints.sieve_for(len(marked), 2**20)
    fingerprints.mark(sieve, marked[:, 0].astype(np.uint8), marked[:, 1] << 32)
    buckets, sizes = zip(*index.sifted(k, sieve, Shelf(99), Workers(1), Budget()), strict=True)
    tops = {(bucket, entry >> 27) for bucket, entry, _ in whole[::every]}  # a sieve of 2**13 bits
    assert len(sieve) == 2**10
    assert listed(buckets) == [row for row in whole if (row[0], row[1] >> 27) in tops]
    assert sizes == tuple(np.bincount([row[0] for row in whole] or [256], minlength=257)[:256])


@given(st.lists(dna(), max_size=6), st.integers(1, 40))
def test_the_sorted_reads_equal_the_reference(reads, k):
    packed = packing.pack_reads(as_sequences(reads))
    assert packed.clean.tolist() == ["N" not in normalise(read) for read in reads]
    ids = np.flatnonzero(packed.clean & (packed.lengths >= k)).tolist()
    records = Records(*[None] * 3, packed.lengths, as_sequences(reads), None)
    table, found = ReadTable.load([(records,)] if reads else [], Workers(1), Budget()), []
    for i, (_, entries, held) in enumerate(table.buckets([k], Workers(1), Budget())):
        for fingerprint, row in (divmod(entry, 2**32) for entry in entries.tolist()):
            if (read := held.ids[row]) in ids:
                found.append((i, fingerprint, read))
                at = held.bases.starts[row] + np.arange(held.bases.lengths[row])
                codes = held.bases.packed[at >> 2] >> 2 * (at & 3) & 3
                assert "".join("ACGT"[code] for code in codes) == normalise(reads[read])
    assert found == sorted((*exact.fingerprint(normalise(reads[i])[:k]), i) for i in ids)


entries = st.lists(
    st.tuples(st.integers(0, 12) | st.just(2**32 - 1), st.integers(0, 2**32 - 1)), max_size=60
).map(sorted)


@given(entries, entries)
def test_the_merge_join_equals_the_reference(reads, index):
    found = fingerprints.merge_join(
        *(np.array([f << 32 | n for f, n in side], np.uint64) for side in (reads, index))
    )
    runs = [found.locations[a : a + n].tolist() for a, n in zip(*found[1:3], strict=True)]
    assert list(zip(found.ids, runs, strict=True)) == exact.merge_join(reads, index)
