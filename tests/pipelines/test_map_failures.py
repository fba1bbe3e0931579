"""Other mappers, good and bad, and what `map_reads` refuses."""

import sys

import pytest

import genstore as gs
from tests.helpers import random_dna, write_fasta, write_fastq

GENOME = random_dna(5000, 1)
READS = [GENOME[:100], *(GENOME[at : at + 99] + "N" for at in range(100, 2100, 100))]

# Knows that read `rI` starts at 100 I. The test's own statement runs before it prints.
MAPPER = """
import sys
assert open(sys.argv[1]).readline() == ">c0\\n"
lines = open(sys.argv[2]).read().split()
header = ["@SQ\\tSN:c0\\tLN:5000", "@PG\\tID:other"]
rows = [
    [name[1:], 0, "c0", 100 * int(name[2:]) + 1, 7, "100M", "*", 0, 0, bases, "*", "RG:Z:its"]
    for name, bases in zip(lines[::4], lines[1::4])
]
{change}
print(*header, *("\\t".join(map(str, row)) for row in rows), sep="\\n")
"""


@pytest.fixture
def files(tmp_path):
    return write_fasta(tmp_path / "ref.fa", [GENOME]), write_fastq(tmp_path / "r.fq", READS)


def mapper(change=""):
    return [sys.executable, "-c", MAPPER.format(change=change)]


def refused(files, message, out="out.sam", **options):
    folder = files[0].parent
    with pytest.raises(gs.GenstoreError, match=message):
        gs.map_reads(*files, **{"preset": "sr", "out": folder / out} | options)
    assert sorted(folder.iterdir()) == sorted(files)


@pytest.mark.parametrize("words", [[], ["{ref}", "{reads}"]])
def test_another_mapper(words, files, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mappy", None)
    out = tmp_path / "out.sam"
    gs.map_reads(*files, preset="sr", out=out, mapper=mapper() + words, read_group="ID:ours")
    lines = out.read_text().splitlines()
    assert "@PG\tID:other" in lines
    # The exact read goes to it too, since nobody else knows its MAPQ.
    assert lines[-21:] == [
        f"r{i}\t0\tc0\t{100 * i + 1}\t7\t100M\t*\t0\t0\t{READS[i]}\t*\tRG:Z:ours\tZP:Z:mapper"
        for i in range(21)
    ]


def installed(folder, name, change=""):
    """The same mapper under a known name. It takes its files last, and any options."""
    path = folder / "bin" / name
    path.parent.mkdir(exist_ok=True)
    script = "import sys; given = sys.argv[1:]; sys.argv[1:] = given[-2:]" + MAPPER
    path.write_text(f"#!{sys.executable}\n{script.format(change=change)}")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("command", "tags"),
    [
        ("minimap2 -ax sr -t2", "NM:i:0 AS:i:200 tp:A:P RG:Z:its ZP:Z:exact"),
        ("minimap2 -a -x sr --MD", "NM:i:0 MD:Z:100 AS:i:200 tp:A:P RG:Z:its ZP:Z:exact"),
        ("bwa mem -p -t 2", "NM:i:0 MD:Z:100 AS:i:100 tp:A:P RG:Z:its ZP:Z:exact"),
        ("minimap2 -ax sr -A1", "RG:Z:its ZP:Z:mapper"),
        ("minimap2 -a", "RG:Z:its ZP:Z:mapper"),
        ("bwa mem -A 2", "RG:Z:its ZP:Z:mapper"),
    ],
)
def test_exact_reads_are_written_only_as_the_mapper_would(command, tags, files, tmp_path):
    name, *options = command.split()
    words = [installed(tmp_path, name, "header.append('@RG\\tID:its')"), *options]
    gs.map_reads(*files, preset="sr", out=tmp_path / "out.sam", mapper=words)
    lines = (tmp_path / "out.sam").read_text().splitlines()
    assert lines[-21].split("\t")[11:] == tags.split()


@pytest.mark.parametrize("options", ["-I 2k", "-I2000", "-aI 0.002M", "--split-prefix=mine"])
def test_a_split_index_is_merged_over_reads_in_a_file(options, files, tmp_path):
    change = (
        "assert open(sys.argv[2]).read().split() == lines\n"
        "assert sum(word.startswith('--split-prefix') for word in given) == 1"
    )
    words = [installed(tmp_path, "minimap2", change), *options.split()]
    run = gs.map_reads(*files, preset="sr", out=tmp_path / "out.sam", mapper=words)
    assert run.result.counts["mapper"] == len(READS)


def test_a_mapper_with_a_part_of_the_reference_is_refused(files):
    write_fasta(files[0], [GENOME, random_dna(500, 2)])
    refused(files, "only a part of the reference: its @SQ lines lack 'c1'", mapper=mapper())


def test_another_mappers_pairs_get_each_others_cigar_and_mapq(files, tmp_path):
    second = write_fastq(tmp_path / "2.fq", READS)
    change = "for i, row in enumerate(rows): row[1], row[4] = (65, 3) if i % 2 == 0 else (129, 4)"
    change += "\nrows[-2:] = rows[-1], rows[-2]"  # as Bowtie 2 does if only the second mate aligns
    gs.map_reads(*files, second, preset="sr", out=tmp_path / "out.sam", mapper=mapper(change))
    lines = (tmp_path / "out.sam").read_text().splitlines()
    assert [line.split("\t")[-2:] for line in lines[-2:]] == [
        ["MC:Z:100M", "MQ:i:4"],
        ["MC:Z:100M", "MQ:i:3"],
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sys.exit('no index')", "failed with exit status 1: no index"),
        ("import atexit, os; atexit.register(os._exit, 3)", "failed with exit status 3"),
        ("del rows[-1]", "gave nothing where read 'r20' was due"),
        ("rows.reverse()", "where read 'r0' was due"),
        ("rows.append(rows[-1])", "more records than there are reads"),
        ("rows[3][1] = 256", "where read 'r3' was due"),
        ("rows[0] = ['r0', 0, 100, '+']", "not SAM"),
        ("header[0] += '1'", "has another reference"),
        ("header = ['@PG\\tID:minimap2']", "has split its index"),
        ("rows[2][2] = 'chrX'", "a contig that the reference lacks"),
        ("rows[2][3] = 4950", "outside the reference"),
        ("rows[2][5] = '99M'", "of the wrong length"),
        ("for row in rows: row[3] += 500", "do not resemble the reference"),
    ],
)
def test_a_failing_or_lying_mapper(change, message, files):
    refused(files, message, mapper=mapper(change))


def test_a_mappers_failure_passes_through_the_encoder(files):
    refused(files, "where read 'r20' was due", "out.bam", mapper=mapper("del rows[-1]"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mapper": "no-such-mapper -a"}, "cannot run the mapper no-such-mapper"),
        ({"mapper": "'open"}, "not a command"),
        ({"mapper": "minimap2 -ax sr -I1k --MD"}, "an -I larger than the reference"),
        ({"mapper": " "}, "command is empty"),
        ({"out": "out.vcf"}, "end the name in .sam"),
        ({"out": "out.bam.gz"}, "compressed already"),
        ({"out": "r.fq", "format": "sam"}, "would overwrite the input"),
        ({"preset": "splice"}, "could lose reads"),
        ({"preset": "map-ont", "mode": "em"}, "is for preset 'sr'"),
        ({"read_group": r"@RG\tSM:x"}, "a read group is written as"),
        ({"index": "missing"}, "no such index file"),
    ],
)
def test_bad_options(options, message, files):
    refused(files, message, **options)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (0, ">a\nACGT\n>a b\nACGT\n", "record 2: the name 'a' occurs twice"),
        (0, ">a,b\nACGT\n", "not allowed in SAM"),
        (0, ">\nACGT\n", "not allowed in SAM"),
        (1, f">r\nACGT\n>{'n' * 255}\nACGT\n", "record 2: cannot write the name"),
        (1, ">@r\nACGT\n", "cannot write the name"),
        (1, "@r\nACGT\n+\nII", "cut short"),
    ],
)
def test_bad_files(file, text, message, files):
    files[file].write_text(text)
    refused(files, message)


def test_without_mappy_the_extra_is_named(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "mappy", None)
    refused(files, "the extra 'map'")
