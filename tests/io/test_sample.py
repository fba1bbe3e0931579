import os
import threading
from contextlib import nullcontext

import pytest

from genstore import GenstoreError, InputError
from genstore.errors import GenstoreWarning
from genstore.io import fastx, sample
from genstore.io.sample import Sample, TwoPasses
from tests.helpers import fastq, write_fasta, write_fastq


def names(*files, **options):
    with Sample(*files, **options) as reads:
        return [
            tuple(mate.name(i) for mate in batch)
            for batch in reads.batches()
            for i in range(len(batch[0].starts))
        ]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(fastx, "BATCH_BYTES", 70)
    monkeypatch.setattr(sample, "BATCH_BYTES", 70)


@pytest.mark.parametrize(
    "suffixes",
    [("/1", "/2"), (".1", ".2"), ("_R1", "_R2"), ("/1", "/3"), (" 1:N:0", " 2:N:0"), ("", "")],
)
def test_mates_stay_together_in_two_files_or_one(tmp_path, suffixes):
    texts = [fastq(["A" * (3 + 20 * mate)] * 9, suffix) for mate, suffix in enumerate(suffixes)]
    files = [tmp_path / name for name in ("1.fq", "2.fq", "both.fq")]
    records = [text.split("@")[1:] for text in texts]
    texts.append("".join(f"@{a}@{b}" for a, b in zip(*records, strict=True)))
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
    expected = [tuple(f"r{i}{suffix}".split()[0] for suffix in suffixes) for i in range(9)]
    assert names(*files[:2]) == names(files[2], interleaved=True) == expected


@pytest.mark.parametrize("counts", [(9, 6), (6, 9), (0, 1), (1, 0)])
def test_unequal_files_are_an_error(tmp_path, counts):
    files = [write_fastq(tmp_path / f"{n}.fq", ["ACGT"] * n) for n in counts]
    shorter = min(counts)
    with pytest.raises(InputError, match=f"{shorter}.fq, record {shorter + 1}: the file ends here"):
        names(*files)


def test_mates_out_of_step_are_an_error(tmp_path):
    first, second = write_fastq(tmp_path / "1.fq", ["ACGT"] * 9), tmp_path / "2.fq"
    second.write_text(first.read_text().replace("@r6\nACGT\n+\nIIII\n", ""))
    with pytest.raises(InputError, match=r"2.fq, record 7: mates are out of step: 'r7' .* 'r6'"):
        names(first, second)


def test_an_interleaved_file_needs_whole_pairs(tmp_path):
    path = tmp_path / "reads.fa"
    path.write_text(">a/1\nA\n>a/2\nC\n>b/1\nG\n")
    with pytest.raises(InputError, match="record 3: the last read has no mate"):
        names(path, interleaved=True)


def test_a_file_that_changes_between_passes_is_an_error(tmp_path):
    path = write_fastq(tmp_path / "reads.fq", ["ACGT"] * 9)
    with Sample(path) as reads, TwoPasses.over(reads) as passes:
        list(passes.first())
        write_fastq(path, ["ACGTA"] * 9)
        with pytest.raises(InputError, match="changed while it was being read"):
            list(passes.second())


def test_several_files_make_one_sample(tmp_path):
    counts = {"a": 7, "empty": 0, "b": 2}
    firsts, seconds = (
        [write_fastq(tmp_path / f"{lane}{mate}", ["ACGT"] * n, lane) for lane, n in counts.items()]
        for mate in "12"
    )
    expected = [(f"r{i}{lane}",) * 2 for lane, n in counts.items() for i in range(n)]
    assert names(firsts, seconds) == expected
    assert names(",".join(map(str, firsts))) == [pair[:1] for pair in expected]
    assert len(names(str(firsts[0].rename(tmp_path / "one, with a comma")))) == 7


def test_files_that_do_not_belong_together_are_refused(tmp_path):
    reads, fasta = (
        write_fastq(tmp_path / "a.fq", ["ACGT"]),
        write_fasta(tmp_path / "b.fa", ["ACGT"]),
    )
    for files, message in [
        (([reads, fasta],), r"b\.fa: this is FASTA, but .*a\.fq is FASTQ"),
        (([reads, tmp_path / "missing"],), "missing: No such file"),
        (([reads, reads], [reads]), "the same number of files"),
        ((reads, reads), "one file is given for both mates"),
    ]:
        with pytest.raises(GenstoreError, match=message):
            names(*files)


def test_one_program_may_fill_both_mates_pipes_in_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "BATCH_BYTES", 2**20)
    pipes = [tmp_path / "1", tmp_path / "2"]
    for pipe in pipes:
        os.mkfifo(pipe)

    def produce():
        with pipes[0].open("w") as first, pipes[1].open("w") as second:
            for i in range(5000):
                for file in (first, second):
                    file.write(f">{i}\n{'ACGT' * 50}\n")

    threading.Thread(target=produce, daemon=True).start()
    assert names(*pipes) == [(str(i), str(i)) for i in range(5000)]


@pytest.mark.parametrize(
    ("files", "reads", "warns"),
    [
        (["a_R1_001.fq", "a_R2_001.fq"], ["r 1:N:0", "r 2:N:0"], True),
        (["SRR1_1.fq", "SRR1_2.fq"], ["SRR1.1", "SRR1.1"], True),
        (["a.2", "a.1"], ["read/2", "read/1"], True),
        (["a_r1.fq", "a_r2.fq"], ["read", "read"], True),
        (["run_1.fq", "run_2.fq"], ["one", "another"], False),
        (["rep_1.fq", "rep_2.fq"], ["r0/1", "r0/1"], False),
        (["bin.1.fa", "bin.2.fa"], ["contig_1", "contig_1"], False),
        (["simulated1.fq", "simulated2.fq"], ["r0", "r0"], False),
    ],
)
def test_mates_that_are_pooled_as_single_reads_are_pointed_out(tmp_path, files, reads, warns):
    paths = [tmp_path / name for name in files]
    for path, name in zip(paths, reads, strict=True):
        path.write_text(f">{name}\nA\n" if path.suffix == ".fa" else f"@{name}\nA\n+\nI\n")
    expected = pytest.warns(GenstoreWarning, match="look like mates") if warns else nullcontext()
    with expected, Sample(paths) as sample:
        assert [len(batch) for batch in sample.batches()] == [1, 1]
    with Sample(paths, interleaved=False) as sample:
        assert sample.mates == 1
