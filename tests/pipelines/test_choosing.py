"""With no preset named, the non-matching filter must suit the reads."""

import random

import numpy as np
import pytest

import genstore as gs
from genstore.io import fastx
from genstore.stages.filtering import choosing
from tests.helpers import mutate, random_dna, write_fasta, write_fastq

GENOME = random_dna(50_000, 1)


def drawn(count, length, error_rate):
    rng = random.Random(length)
    starts = (rng.randrange(len(GENOME) - length) for _ in range(count))
    return [mutate(GENOME[at : at + length], error_rate, rng) for at in starts]


SHORT, LONG = drawn(400, 50, 0.005), drawn(60, 1200, 0.2)


@pytest.fixture
def filtered(tmp_path):
    def run(*files, reference=None, **options):
        paths = [write_fastq(tmp_path / f"{i}.fq", reads) for i, reads in enumerate(files)]
        reference = reference or write_fasta(tmp_path / "ref.fa", [GENOME])
        return gs.filter_reads(reference, paths, mode="nm", **options)

    return run


@pytest.mark.parametrize(
    ("reads", "preset", "other"),
    [(SHORT, "sr", "map-ont"), (LONG, "map-ont", "sr"), (LONG + SHORT[:3], "map-ont", "sr")],
    ids=["short", "long", "a short tail"],
)
def test_the_preset_is_chosen_from_the_reads(filtered, reads, preset, other):
    run = filtered(reads)
    assert run.result.preset == preset
    assert f"{preset}, chosen from the first reads" in str(run)
    assert (run.result.kept == filtered(reads, preset=preset).result.kept).all()
    assert (run.result.kept & ~filtered(reads, preset=other).result.kept).any()


@pytest.mark.parametrize("files", [[SHORT + LONG], [LONG + SHORT], [SHORT, LONG], [LONG, SHORT]])
def test_a_mixture_keeps_what_either_preset_keeps(filtered, files):
    each = [filtered(*files, preset=preset).result for preset in ("sr", "map-ont")]
    result = filtered(*files).result
    assert result.preset == "sr,map-ont"
    assert (result.kept == np.logical_or(*(one.kept for one in each))).all()
    assert result.index_bytes == sum(one.index_bytes for one in each)


@pytest.mark.parametrize(("reads", "found"), [(SHORT + LONG, "long"), (LONG + SHORT, "short")])
def test_other_reads_late_in_a_file_are_refused(filtered, monkeypatch, reads, found):
    monkeypatch.setattr(fastx, "BATCH_BYTES", 20_000)
    with pytest.raises(gs.InputError, match=f"holds {found} reads.*--preset sr,map-ont"):
        filtered(reads)
    assert filtered(reads, preset="sr,map-ont").result.kept.mean() > 0.85


@pytest.mark.parametrize(
    ("preset", "suited", "other"), [("sr", SHORT, LONG), ("map-pb", LONG, SHORT)]
)
def test_a_stored_index_must_suit_the_reads_or_be_named(filtered, tmp_path, preset, suited, other):
    index = tmp_path / "index"
    gs.build_index(write_fasta(tmp_path / "ref.fa", [GENOME]), mode="nm", preset=preset, out=index)
    assert filtered(suited, reference=index).result.preset == preset
    for files in [other], [suited, other]:
        with pytest.raises(gs.InputError, match=f"do not suit preset {preset}, that of the index"):
            filtered(*files, reference=index)
    assert filtered(other, reference=index, preset=preset).result.total == len(other)


def test_a_drive_program_refuses_reads_that_its_default_would_lose(tmp_path):
    program = gs.filter_program(write_fasta(tmp_path / "ref.fa", [GENOME]), mode="nm")
    with pytest.raises(gs.InputError, match=r"holds short reads.*preset='sr'"):
        program.run(write_fastq(tmp_path / "r.fq", SHORT))


@pytest.mark.parametrize(("longer", "problem"), [(250, "short reads"), (5000, None)])
def test_a_later_batch_of_which_half_is_short_goes_by_its_median(longer, problem):
    lengths = np.repeat([100, longer], 50)
    assert choosing.misfit([choosing.LONG], lengths, first=False) == problem
