import hashlib
import subprocess
import sys

import pysam
import pytest

import genstore as gs
from genstore.io.sample import Sample
from genstore.kernels.formats.fastx import gather
from tests.helpers import random_dna

both_formats = pytest.mark.parametrize("mode", ["wb", "wc"], ids=["bam", "cram"])
MANY = [f"r{i}\t4\t*\t0\t0\t*\t*\t0\t0\t{random_dna(90, i)}\t{'I' * 90}" for i in range(3000)]


def write(path, mode, lines, header="@HD\tVN:1.6\n"):
    header = pysam.AlignmentHeader.from_text(header)
    with pysam.AlignmentFile(str(path), mode, header=header) as file:
        for line in lines:
            file.write(pysam.AlignedSegment.fromstring(line, header))
    return path


def as_text(path):
    with Sample(path) as sample:
        texts = [gather(batch, batch[0].starts >= 0).tobytes() for batch in sample.batches()]
        return b"".join(texts).decode(), sample.mates


@both_formats
def test_reads_and_their_tags_become_fastq(tmp_path, mode):
    lines = [
        "a\t4\t*\t0\t0\t*\t*\t0\t0\tACGN\t@+I~\tMM:Z:C+m,0;\tML:B:C,200",
        "turned\t20\t*\t0\t0\t*\t*\t0\t0\tAACR\t1234",
        "bare\t4\t*\t0\t0\t*\t*\t0\t0\tACG\t*",
        "empty\t4\t*\t0\t0\t*\t*\t0\t0\t*\t*",
    ]
    expected = "@a\tMM:Z:C+m,0;\tML:B:C,200\nACGN\n+\n@+I~\n@turned\nYGTT\n+\n4321\n"
    expected += "@bare\nACG\n+\n!!!\n@empty\n\n+\n\n"
    assert as_text(write(tmp_path / "reads", mode, lines)) == (expected, 1)


@both_formats
def test_the_flags_say_that_it_holds_pairs(tmp_path, mode):
    lines = [f"p\t{flag}\t*\t0\t0\t*\t*\t0\t0\tAC\tII" for flag in (77, 141)]
    assert as_text(write(tmp_path / "reads", mode, lines)) == (
        "@p/1\nAC\n+\nII\n@p/2\nAC\n+\nII\n",
        2,
    )


@both_formats
@pytest.mark.parametrize("damage", ["half", "end marker", "zeros"])
def test_a_damaged_file_is_an_error(tmp_path, capfd, mode, damage):
    path = write(tmp_path / "reads", mode, MANY)
    data = path.read_bytes()
    half, marker = len(data) // 2, 28 if mode == "wb" else 38
    damaged = {
        "half": data[:half],
        "end marker": data[:-marker],
        "zeros": data[:half] + bytes(99) + data[half + 99 :],
    }
    path.write_bytes(damaged[damage])
    with pytest.raises(gs.InputError, match=r"reads, record \d+: .*cut short"):
        as_text(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "files",
    [[[4, 4, 77, 141]], [[77, 141, 4, 4]], [[141, 77]], [[4], [77, 141]], [[77, 141], [4, 4]]],
)
def test_flags_that_do_not_agree_are_an_error(tmp_path, files):
    paths = [
        write(tmp_path / str(i), "wb", [f"p\t{flag}\t*\t0\t0\t*\t*\t0\t0\tA\tI" for flag in flags])
        for i, flags in enumerate(files)
    ]
    with pytest.raises(gs.InputError, match=r"the flags change|cannot mix pairs"):
        as_text(paths)


@both_formats
@pytest.mark.parametrize("flag", [77, 141])
def test_a_file_of_one_mate_holds_single_reads(tmp_path, mode, flag):
    lines = [line.replace("\t4\t", f"\t{flag}\t", 1) for line in MANY[:4]]
    text, mates = as_text(write(tmp_path / "reads", mode, lines))
    assert (text.count(f"/{1 + (flag == 141)}\n"), mates) == (4, 1)


def test_cram_with_contigs_is_read_unless_it_needs_them(tmp_path, monkeypatch):
    for name in ("REF_PATH", "REF_CACHE"):
        monkeypatch.setenv(name, f"{tmp_path}/%s")
    checksum = hashlib.md5(b"ACGTACGTA").hexdigest()
    (tmp_path / checksum).write_text("ACGTACGTA")
    header = f"@SQ\tSN:c\tLN:9\tM5:{checksum}\n"
    placed = ["a\t0\tc\t1\t60\t2M\t*\t0\t0\tAC\tII", "a\t69\tc\t1\t0\t*\t=\t1\t0\tAC\tII"]
    files = [write(tmp_path / str(i), "wc", [x], header) for i, x in enumerate([MANY[0], *placed])]
    (tmp_path / checksum).unlink()
    assert as_text(files[0])[0].startswith("@r0\n")
    for file, cause in zip(files[1:], ["is aligned", "placed beside aligned mates"], strict=True):
        with pytest.raises(gs.InputError, match=cause):
            as_text(file)


def test_an_aligned_file_is_refused(tmp_path):
    line = "a\t0\tc\t1\t60\t2M\t*\t0\t0\tAC\tII"
    path = write(tmp_path / "reads", "wb", [MANY[0], line], "@SQ\tSN:c\tLN:9\n")
    with pytest.raises(gs.InputError, match="record 2: this file is aligned"):
        as_text(path)


@both_formats
def test_it_can_come_through_a_pipe(tmp_path, mode):
    path = write(tmp_path / "reads", mode, MANY)
    command = [
        sys.executable,
        "-m",
        "genstore",
        "filter",
        gs.example("lambda.fa.gz"),
        "-",
        "--mode",
        "em",
        "-o",
        "-",
    ]
    done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
    assert done.stdout.decode() == as_text(path)[0]
