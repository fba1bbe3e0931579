import bz2
import gzip
import lzma
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

from genstore import InputError
from genstore.io import fastx
from genstore.io.compression import zstd
from genstore.kernels.formats.fastx import gather
from tests.helpers import dna, fastq, random_dna
from tests.reference import fastx as reference


def bgzf(data, end_marker=True):
    def block(piece):
        body = zlib.compress(piece, wbits=-15)
        header = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 25)
        return header + body + struct.pack("<II", zlib.crc32(piece), len(piece))

    pieces = [data[i : i + 1000] for i in range(0, len(data), 1000)]
    return b"".join(map(block, pieces + [b""] * end_marker))


COMPRESSORS = [gzip.compress, bgzf, bz2.compress, lzma.compress, zstd.compress]
READS = fastq([random_dna(100, i) for i in range(3000)]).encode()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fastx") / "réads of mine.dat"


def read(path, data, nbytes=2**22, slack=2**16):
    path.write_bytes(data)
    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fastx, "_SLACK_BYTES", slack)
        patch.setattr(fastx, "BATCH_BYTES", nbytes)
        with fastx.FastxReader(path) as reader:
            for batch in reader:
                for start, end, first, last in zip(*batch[1:3], *batch.sequences[1:], strict=True):
                    found.append(
                        (
                            batch.text[start:end].tobytes(),
                            batch.sequences.bases[first:last].tobytes(),
                        )
                    )
    return found


@st.composite
def files(draw):
    """A valid file in any layout, and its sequences."""
    is_fastq, newline = draw(st.booleans()), draw(st.sampled_from(["\n", "\r\n"]))
    width = draw(st.sampled_from([7, 60, 10_000]))
    sequences, lines = draw(st.lists(dna(pieces=2), max_size=5)), []

    def wrapped(text):
        return [text[i : i + width] for i in range(0, len(text), width)] or [""]

    for sequence in sequences:
        name = draw(st.text("r1 é>@+\t", max_size=6))
        lines += [""] * draw(st.integers(0, 1)) + [">@"[is_fastq] + name, *wrapped(sequence)]
        if is_fastq:
            qualities = (draw(st.text("@+>I!~", min_size=1, max_size=8)) * 999)[: len(sequence)]
            lines += ["+" + name * draw(st.booleans()), *wrapped(qualities)]
    text = (
        draw(st.sampled_from(["", "\ufeff"]))
        + newline.join(lines)
        + newline * draw(st.integers(0, 2))
    )
    return text.encode(), [sequence.encode() for sequence in sequences]


buffers = st.tuples(st.sampled_from([1, 100, 2**22]), st.sampled_from([1, 16, 2**16]))


@given(files(), buffers)
def test_any_layout_gives_the_same_sequences(path, file, sizes):
    data, sequences = file
    found = read(path, data, *sizes)
    assert [sequence for _, sequence in found] == sequences
    assert found == reference.parse(data)


@given(files(), buffers, st.data())
def test_a_damaged_file_fails_at_the_same_record_as_the_reference(path, file, sizes, data):
    start = data.draw(st.integers(0, len(file[0])))
    end = start + data.draw(st.sampled_from([0, 1, 5, 10_000]))
    junk = data.draw(st.sampled_from([b"", b">", b"@", b"+", b"\n", b"\r", b" ", b"\0", b"A"]))
    damaged = file[0][:start] + junk + file[0][end:]
    try:
        expected = reference.parse(damaged)
    except reference.MalformedError as error:
        expected = error.args[0]
    try:
        found = read(path, damaged, *sizes)
    except InputError as error:
        found = error.record
    assert found == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"@a\nAC\n+\nII\n@b\nACG", "record 2: the file ends inside the record '@b'"),
        (b"@a\nAC\n+\nII\n@b\nACG\n+\nII", "record 2: the file ends inside the record '@b'"),
        (b"@a\nACG\n+\nII\n@b c\nAC\n+\nII\n", "record 1: the qualities are not as long"),
        (b"@a\nAC\n+\nIII\n", "record 1: the qualities are not as long"),
        (b"@a\nAC\n+\nI\x01\n", "record 1: the qualities hold a character outside"),
        (b"@a\nAC\n+\nII\nb\nAC\n+\nII\n", "record 2: expected a header that starts with '@'"),
        (b">a\nACGT>b\nACGT\n", "record 1: the sequence holds something other than bases"),
        (
            b">a\nACGT\n>p\nMKVLA\n",
            "record 2: the sequence holds something other than bases: 'L' in column 4",
        ),
        (b"@HD\tVN:1.6\n", "record 1: this is SAM"),
        pytest.param(b">a\nA\n>" + b"x" * 2**25, "record 2: the header is longer than", id="long"),
        (b">a\nACGT\n>b", "record 2: the file ends inside"),
        (b">a\rACGT\r>b\rACGT\r", "record 1: lines end in a bare carriage return"),
        (b"\x7fELF\0\0", "record 1: not FASTA or FASTQ"),
    ],
)
def test_errors_name_the_file_and_record(path, data, message):
    with pytest.raises(InputError) as caught:
        read(path, data)
    assert str(caught.value).startswith(f"{path}, {message}")


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compression_is_told_by_content_and_streams_may_be_joined(path, compress):
    joined = compress(READS[:50_001]) + compress(b"") + compress(READS[50_001:])
    assert read(path, joined, nbytes=10_000) == read(path, READS)


@pytest.mark.parametrize("compress", COMPRESSORS)
@pytest.mark.parametrize("damage", ["cut", "last byte", "flipped", "bad second stream"])
def test_damaged_compression_is_an_error(path, compress, damage):
    data = compress(READS)
    half = len(data) // 2
    damaged = {
        "cut": data[:half],
        "last byte": data[:-1],
        "flipped": data[:half] + bytes(64) + data[half + 64 :],
        "bad second stream": data + b"junk" + data[4:],
    }
    with pytest.raises(InputError):
        read(path, damaged[damage])


def razf(data, blocks=3000):
    """gzip with its own extra field, and then an index whose offsets may be any bytes."""
    header = b"\x1f\x8b\x08\x04\0\0\0\0\0\x03\x07\0RAZF\x01\x80\0"
    index = struct.pack(">iq", blocks, 0) + b"\0\x1f\x8b\x08" * blocks + struct.pack(">qq", 1, 2)
    return header + gzip.compress(data)[10:] + index


@pytest.mark.parametrize(
    "data",
    [
        razf(READS),
        razf(READS[:999]) + gzip.compress(READS[999:]),
        gzip.compress(READS) + b"\n",
        gzip.compress(READS) + b"\0\0\0\5" + bytes(range(7, 90)),
    ],
)
def test_bytes_after_gzip_that_hold_no_reads_are_passed_over(path, data):
    assert read(path, data) == read(path, READS)


@pytest.mark.parametrize(
    "more",
    [
        READS[:300],
        zstd.compress(READS[:300]),
        b"\x1e" + gzip.compress(READS[:300], mtime=0)[1:],
        bytes(20) + gzip.compress(READS[:300], mtime=0)[20:],
        bytes(range(7, 90)) * 99,
    ],
)
def test_bytes_after_gzip_that_may_hold_reads_are_an_error(path, more):
    with pytest.raises(InputError, match="trailing bytes follow the end of the gzip data"):
        read(path, gzip.compress(READS) + more)


def test_zstd_with_a_long_window(path):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    assert read(path, compressor.compress(READS) + compressor.flush()) == read(path, READS)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("tar", "a tar"), ("gztar", "a tar"), ("zip", "a zip"), ("", "compressed twice")],
)
def test_an_archive_is_named(path, tmp_path, kind, cause):
    (tmp_path / "@reads.fq").write_bytes(READS)
    data = gzip.compress(gzip.compress(READS))
    if kind:
        data = Path(shutil.make_archive(tmp_path / "a", kind, tmp_path, "@reads.fq")).read_bytes()
    with pytest.raises(InputError, match=f"this is {cause}"):
        read(path, data)


def test_a_cut_gzip_file_names_the_record_that_the_cut_strikes(path):
    data = gzip.compress(READS)[:40_000]
    whole_records = zlib.decompressobj(31).decompress(data).count(b"\n") // 4
    with pytest.raises(InputError, match="cut short") as caught:
        read(path, data)
    assert caught.value.record in (whole_records, whole_records + 1)


def test_bgzf_cut_between_blocks_and_records_is_an_error(path):
    with pytest.raises(InputError, match="end marker is missing"):
        read(path, bgzf(READS, end_marker=False))


def test_a_record_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(fastx, "MAX_READ_BYTES", 300_000)
    with pytest.raises(InputError, match="record 2: the record is larger than the limit"):
        read(path, b">a\nAC\n>b\n" + b"A" * 1_000_000, nbytes=1000)


def test_gathered_records_are_unchanged_and_end_in_a_newline(path):
    path.write_bytes(b"@a x\r\nAC\r\nGT\r\n+a x\r\nIIII\r\n\n@b\nA\n+\nI\n@c\nC\n+\nI")
    with fastx.FastxReader(path) as reader:
        text = gather([reader.take()], np.array([True, False, True])).tobytes()
    assert text == b"@a x\r\nAC\r\nGT\r\n+a x\r\nIIII\r\n@c\nC\n+\nI\n"
