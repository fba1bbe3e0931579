"""Neither the answer nor its simulated cost depends on `memory=`."""

import pytest

import genstore as gs
from genstore.io import fastx, sample, shelf
from genstore.stages.filtering import read_table

pytestmark = pytest.mark.usefixtures("no_overhead")
REFERENCE = gs.example("human_chr20_piece.fa.gz")


@pytest.fixture
def spills(monkeypatch):
    """Makes chunks small, and notes each read from disk."""
    monkeypatch.setattr(read_table, "_CHUNK_BYTES", 50_000)
    for module in (fastx, sample):
        monkeypatch.setattr(module, "BATCH_BYTES", 200_000)
    offsets, read_into = [], shelf.Shelf.read_into
    monkeypatch.setattr(
        shelf.Shelf, "read_into", lambda *given: (offsets.append(given[2]), read_into(*given))
    )
    return offsets


@pytest.mark.parametrize("kind", ["short", "paired"])
def test_the_read_table_spills(kind, spills, tmp_path):
    reads = tmp_path / "reads.fq"
    truth = gs.simulate_reads(REFERENCE, reads, count=6000, kind=kind, length=50, error_rate=0)
    options = {"mode": "em", "interleaved": kind == "paired", "keep": "matching", "threads": 2}
    whole = gs.filter_reads(REFERENCE, reads, out=tmp_path / "whole", **options)
    assert not spills
    small = gs.filter_reads(REFERENCE, reads, out=tmp_path / "small", memory="1 MB", **options)
    assert spills
    assert (tmp_path / "small").read_bytes() == (tmp_path / "whole").read_bytes()
    assert small.seconds == whole.seconds
    found = small.result.locations
    assert found.equals(whole.result.locations)
    assert len(found) == len(truth)
    assert found.repeated.any()
    assert (found.start == truth.start.to_numpy())[~found.repeated].all()


def test_the_sketches_of_a_kmer_index_spill(spills, tmp_path):
    gs.build_index(REFERENCE, mode="nm", out=tmp_path / "whole")
    assert not spills
    gs.build_index(REFERENCE, mode="nm", out=tmp_path / "small", memory="8 MB")
    assert spills
    assert (tmp_path / "small").read_bytes() == (tmp_path / "whole").read_bytes()
