"""What `map_reads` carries over from unaligned BAM."""

import os
import threading

import pysam
import pytest

import genstore as gs
from genstore.testing.reference import reverse_complement
from tests.helpers import random_dna, write_fasta

GENOME = random_dna(20_000, 1)
EXACT, INEXACT, FOREIGN = GENOME[100:250], GENOME[300:449] + "N", random_dna(150, 2)


def unaligned(path, reads, *header):
    """Each read is its name, flag, bases and qualities, and then any tags."""
    header = pysam.AlignmentHeader.from_text("".join(f"{x}\n" for x in ("@HD\tVN:1.6", *header)))
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for name, flag, *rest in reads:
            line = "\t".join([name, str(flag), "*\t0\t0\t*\t*\t0\t0", *rest])
            file.write(pysam.AlignedSegment.fromstring(line, header))
    return path


@pytest.fixture
def mapped(tmp_path):
    def run(*reads, preset="sr", **options):
        reference, out = write_fasta(tmp_path / "ref.fa", [GENOME]), tmp_path / "out.bam"
        gs.map_reads(reference, *reads, preset=preset, out=out, **options)
        with pysam.AlignmentFile(out) as file:
            return file.header.to_dict(), list(file)

    return run


def test_read_groups_and_history_are_carried_over(mapped, tmp_path):
    groups = ["@RG\tID:a\tSM:tumour\tLB:1", "@RG\tID:b\tSM:normal"]
    history = ["@PG\tID:genstore\tVN:0", "@CO\tfrom the sequencer"]
    files = [
        unaligned(tmp_path / name, [(name, 4, bases, "*", f"RG:Z:{name}")], *lines, *history)
        for name, bases, lines in [("a", EXACT, groups[:1]), ("b", INEXACT, groups)]
    ]
    header, records = mapped(files)
    assert header["RG"] == [{"ID": "a", "SM": "tumour", "LB": "1"}, {"ID": "b", "SM": "normal"}]
    assert [program["ID"] for program in header["PG"]] == ["genstore", "mappy", "genstore.1"]
    assert header["CO"] == ["from the sequencer"]
    assert [record.get_tag("RG") for record in records] == ["a", "b"]

    header, records = mapped(files, read_group="ID:c")
    assert (header["RG"], {record.get_tag("RG") for record in records}) == ([{"ID": "c"}], {"c"})

    unaligned(files[1], [("b", 4, EXACT, "*", "RG:Z:a")], "@RG\tID:a\tSM:normal")
    with pytest.raises(gs.InputError, match="read group 'a' is another than that of"):
        mapped(files)


def test_a_group_that_only_comments_name_is_declared(mapped, tmp_path):
    (tmp_path / "r.fa").write_text(f">r\tBC:Z:AC\tRG:Z:run 1\n{EXACT}\n>s RG:Z:2\n{INEXACT}\n")
    assert mapped(tmp_path / "r.fa")[0]["RG"] == [{"ID": "run 1"}, {"ID": "2"}]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("flags", [[4], [77, 141]], ids=["single", "paired"])
def test_missing_qualities_and_failed_checks_are_kept(mapped, tmp_path, flags, piped):
    mates = {EXACT: GENOME[400:550], INEXACT: GENOME[600:750], FOREIGN: random_dna(150, 3)}
    reads = [
        (f"r{i}{qualities[0]}{fail}", flag | fail * (flag != 77), bases, qualities)
        for i, first in enumerate(mates)
        for qualities in ("*", "!" * 150)
        for fail in (0, 512)
        for flag, bases in zip(flags, (first, reverse_complement(mates[first])), strict=False)
    ]
    path = unaligned(tmp_path / "u.bam", reads)
    if piped:
        data, path = path.read_bytes(), tmp_path / "pipe"
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
    _, records = mapped(path, mode="both")
    assert {record.get_tag("ZP") for record in records} == {"exact", "mapper", "nonmatching"}
    found = [(r.query_name, r.flag & 512, r.to_string().split("\t")[10]) for r in records]
    assert found == [(name, flag & 512, qualities) for name, flag, _, qualities in reads]


def test_only_a_record_with_all_bases_has_the_tags_that_follow_them(mapped, tmp_path):
    read = GENOME[1000:4000] + reverse_complement(GENOME[9000:11_000])
    tags = "MM:Z:C+m?,0,3;", "ML:B:C,200,9", f"MN:i:{len(read)}", "qs:i:20"
    _, records = mapped(unaligned(tmp_path / "u", [("r", 4, read, "*", *tags)]), preset="map-ont")
    assert [r.flag for r in records] == [0, 0x810]
    has = [[record.has_tag(tag[:2]) for tag in tags] for record in records]
    assert has == [[True] * 4, [False, False, False, True]]
    assert len(records[0].modified_bases["C", 0, "m"]) == 2


def test_mates_in_two_files(mapped, tmp_path):
    first = unaligned(tmp_path / "1", [("r", 77, EXACT, "*")])
    second = unaligned(tmp_path / "2", [("r", 141, reverse_complement(GENOME[400:550]), "*")])
    assert [(r.query_name, r.flag) for r in mapped(first, second)[1]] == [("r", 99), ("r", 147)]
