"""Interleaved pairs that nobody declared."""

import pytest

import genstore as gs
from genstore.io import fastx
from genstore.io.sample import Sample

PAIRS = [
    ("r{}/1", "r{}/2"),
    ("r{}/1", "r{}/3"),
    ("r{} 1:N:0:ACGT", "r{} 2:N:0:ACGT"),
    ("SRR7.{}", "SRR7.{}"),
    ("SRR7.{}.1", "SRR7.{}.2"),
    ("r{}_R1", "r{}_R2"),
    ("r{0}/1_UMI{0}", "r{0}/2_UMI{0}"),
    ("r{}/0", "r{}/1"),
    (" r{}/1", " r{}/2"),
]
NUMBERED = [
    ("r{}_read1", "r{}_read2"),
    ("r{}_1:N:0:AC", "r{}_2:N:0:AC"),
    ("r{}_1", "r{}_2"),
    ("r.{}.1", "r.{}.2"),
    ("r{}.f", "r{}.r"),
    ("r{}-fwd", "r{}-rev"),
]


def written(tmp_path, names):
    path = tmp_path / "reads.fa"
    path.write_text("".join(f">{name}\nACGT\n" for name in names))
    return path


def shape(path, **options):
    with Sample(path, **options) as sample:
        return sum(len(batch[0].starts) for batch in sample.batches()), sample.mates


def interleaved(forms, count):
    return [form.format(i) for i in range(1, count + 1) for form in forms]


@pytest.mark.parametrize("forms", PAIRS + NUMBERED, ids=str)
@pytest.mark.parametrize("count", [1, 2, 128, 129, 500])
def test_pairs_are_found_however_they_are_named(tmp_path, forms, count):
    path = written(tmp_path, interleaved(forms, count))
    # Two reads r1_1 and r1_2 may as well be the first two of a series.
    assert shape(path) == ((2, 1) if count == 1 and forms in NUMBERED else (count, 2))
    assert shape(path, interleaved=True) == (count, 2)
    assert shape(path, interleaved=False) == (2 * count, 1)


@pytest.mark.parametrize("form", ["SRR7.{}", "SRR7.{}.1", "read_{}", "movie/{}", "r{}/1", "r", ""])
@pytest.mark.parametrize("count", [3, 4, 300])
def test_a_series_is_single_reads(tmp_path, form, count):
    assert shape(written(tmp_path, interleaved([form], count))) == (count, 1)


@pytest.mark.parametrize(
    "names",
    [
        "SRR7.1 SRR7.2",
        "SRR7.1 SRR7.2 SRR8.1 SRR8.2",
        "gene1_1 gene1_2 gene2_1 gene3_1 gene4_1 gene4_2 gene5_1",
        "a twice twice b c",
    ],
)
def test_names_that_only_look_like_mates_are_single_reads(tmp_path, names):
    assert shape(written(tmp_path, names.split())) == (len(names.split()), 1)


@pytest.mark.parametrize("forms", PAIRS, ids=str)
@pytest.mark.parametrize("missing", [0, 7, 900, 999])
def test_a_missing_mate_is_an_error_with_the_way_out(tmp_path, forms, missing):
    names = interleaved(forms, 500)
    del names[missing]
    path = written(tmp_path, names)
    with pytest.raises(gs.InputError, match="--no-interleaved"):
        shape(path)
    assert shape(path, interleaved=False) == (999, 1)


@pytest.mark.parametrize("batch_bytes", [5000, 2**22])
def test_pairs_among_single_reads_are_an_error(tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr(fastx, "BATCH_BYTES", batch_bytes)
    singles = interleaved(["SRR7.{}"], 1001)
    path = written(tmp_path, singles + interleaved(PAIRS[0], 3) + singles)
    with pytest.raises(gs.InputError, match="record 1002: the file mixes single reads with pairs"):
        shape(path)
    lambda_phage = gs.example("lambda.fa.gz")
    with pytest.raises(gs.InputError, match="paired=False"):
        gs.filter_program(lambda_phage, mode="em").run(path)
    program = gs.filter_program(lambda_phage, mode="em", paired=False)
    assert program.run(path).result.data == path.read_bytes()


@pytest.mark.parametrize("forms", [("m/{}/ccs/fwd", "m/{}/ccs/rev"), ("m{}_1", "m{}_2")], ids=str)
def test_long_reads_are_single_whatever_their_names(tmp_path, forms):
    path = tmp_path / "reads.fa"
    path.write_text("".join(f">{name}\n{'ACGT' * 400}\n" for name in interleaved(forms, 200)))
    assert shape(path) == (400, 1)
