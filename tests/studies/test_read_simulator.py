import mappy
import pytest

import genstore as gs
from genstore.testing.reference import reverse_complement
from tests.helpers import random_dna, write_fasta

CONTIGS = [
    random_dna(3000, 1) + "N" * 50 + random_dna(1000, 2),
    random_dna(30, 3),
    random_dna(2001, 4),
]


def simulate(folder, **options):
    out = folder / "reads.fq.gz"
    truth = gs.simulate_reads(write_fasta(folder / "ref.fa", CONTIGS), out, **options)
    reads = list(mappy.fastx_read(str(out)))
    assert [name for name, _, _ in reads] == truth.name.tolist()
    origins = [CONTIGS[int(r.contig[1:])][r.start : r.end] for r in truth.itertuples()]
    oriented = zip(origins, truth.strand, strict=True)
    origins = [text if strand == "+" else reverse_complement(text) for text, strand in oriented]
    return truth.assign(read=[text for _, text, _ in reads], origin=origins)


@pytest.mark.parametrize("kind", ["short", "paired"])
def test_the_truth_counts_each_substitution(tmp_path, kind):
    truth = simulate(tmp_path, kind=kind, count=1000)
    for row in truth.itertuples():
        assert sum(a != b for a, b in zip(row.read, row.origin, strict=True)) == row.errors
    assert (truth.errors == 0).mean() == pytest.approx(0.8, abs=0.04)
    assert (truth.strand == "+").mean() == pytest.approx(0.5, abs=0.05)
    assert (truth.contig == "c2").mean() == pytest.approx(1 / 3, abs=0.05)


def test_mates_face_each_other(tmp_path):
    truth = simulate(tmp_path, kind="paired", count=300, fragment_length=500)
    forward, reverse = (truth[truth.strand == strand] for strand in "+-")
    assert (reverse.end.to_numpy() - forward.start.to_numpy()).mean() == pytest.approx(500, abs=10)


def test_long_reads_vary_and_have_gaps(tmp_path):
    truth = simulate(tmp_path, kind="long", count=300, length=600)
    spans, lengths = truth.origin.str.len(), truth.read.str.len()
    assert spans.mean() == pytest.approx(600, rel=0.12)
    assert truth.errors.sum() / spans.sum() == pytest.approx(0.1, rel=0.05)
    assert lengths.sum() / spans.sum() == pytest.approx(1 + 0.1 * (0.3 - 0.45), abs=0.003)


def test_the_seed_decides(tmp_path):
    first, again, other = (simulate(tmp_path, count=20, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_reads_longer_than_the_reference_are_refused(tmp_path):
    with pytest.raises(gs.InputError, match="has no 5000 unambiguous bases in a row"):
        simulate(tmp_path, count=1, length=5000)
