"""Unaligned BAM and CRAM as FASTQ text. Tags follow the name, as `minimap2 -y` takes them."""

import io
import os
import shutil
import tempfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stderr, suppress
from typing import Any, BinaryIO

from genstore.io.compression import DamagedError
from genstore.kernels.formats.fastx import NO_QUALITIES, QC_FAIL

_COMPLEMENT = str.maketrans("ACGTMRWSYKVHDBN", "TGCAKYWSRMBDHVN")
_CRAM_END_BYTES = 38  # the empty container that ends a file, with "EOF" for its position
_RHYTHMS = {("", ""), ("/1", "/2"), ("/1", "/1"), ("/2", "/2")}
_ALIGNED = "this file is aligned: give the reads unaligned, as `samtools fastq` writes them"
_PLACED = (
    "these unmapped reads are placed beside aligned mates, so CRAM cannot be decoded without its "
    "reference: convert it with `samtools fastq`"
)
_FLAG_AND_CONTIG = b"required_fields=0x6"


def is_bam_or_cram(head: bytes) -> bool:
    try:
        return head.startswith(b"CRAM") or zlib.decompressobj(31).decompress(head, 4) == b"BAM\1"
    except zlib.error:
        return False


class UnalignedReads:
    """Reads like `Decompressed`. `head` is what has been taken from `raw` already.

    Attributes:
        paired: Whether the flags say that it holds both mates. Known once two have been read.
        header: Its @RG, @PG and @CO lines.
    """

    def __init__(self, raw: BinaryIO, head: bytes) -> None:
        self.paired = False
        self.header: list[str] = []
        self._flags: deque[int] = deque()
        self._files = ExitStack()
        self._records = self._convert(raw, head)
        self._pending = memoryview(b"")

    def readinto(self, buffer: memoryview) -> int:
        if not self._pending:
            self._pending = memoryview(next(self._records, b""))
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        return count

    def take_flags(self, count: int) -> list[int]:
        """`Records.flags` for the next `count` of the reads that have been delivered."""
        return [self._flags.popleft() for _ in range(count)]

    def close(self) -> None:
        with suppress(OSError):  # htslib reports a damaged file once more
            self._files.close()

    def _convert(self, raw: BinaryIO, head: bytes) -> Iterator[bytes]:
        import pysam

        # htslib needs the file from its start, and looks at its end for a cut.
        if not raw.seekable() or raw.tell() != len(head):
            copy = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            copy.write(head)
            shutil.copyfileobj(raw, copy)
            copy.flush()
            raw = copy
        descriptor, kind = raw.fileno(), "CRAM" if head.startswith(b"CRAM") else "BAM"
        last = os.pread(
            descriptor, _CRAM_END_BYTES, max(0, os.fstat(descriptor).st_size - _CRAM_END_BYTES)
        )
        if kind == "CRAM" and b"EOF" not in last[:20]:
            raise DamagedError("the CRAM end marker is missing: the file is cut short")
        self._files.callback(pysam.set_verbosity, pysam.set_verbosity(0))
        try:
            if kind == "CRAM":
                _check_needs_no_reference(descriptor)
            file = self._files.enter_context(_opened(descriptor))
            handler = pysam.set_encoding_error_handler("surrogateescape")
            lines = str(file.header).split("\n")
            pysam.set_encoding_error_handler(handler)
            self.header = [line for line in lines if line.startswith(("@RG", "@PG", "@CO"))]
            rhythm: list[str] = []  # the first two reads' mate suffixes, which the rest repeat
            for number, read in enumerate(file.fetch(until_eof=True)):
                if not read.is_unmapped:
                    raise DamagedError(_ALIGNED)
                mate = "" if not read.is_paired else "/2" if read.is_read2 else "/1"
                rhythm += [mate] * (number < 2)
                if mate != rhythm[number % 2] or (number == 1 and tuple(rhythm) not in _RHYTHMS):
                    raise DamagedError(
                        "the flags change: a file holds single reads, or one mate, "
                        "or pairs with each first mate before its second; "
                        "part them with `samtools collate` and `samtools fastq -1 -2 -s`"
                    )
                self.paired = rhythm == ["/1", "/2"]
                self._flags.append(read.flag & QC_FAIL | NO_QUALITIES * _lacks_qualities(read))
                yield _as_fastq(read, mate)
        except (OSError, ValueError, NotImplementedError) as error:
            raise DamagedError(f"the {kind} data is corrupt or cut short ({error})") from None


def _opened(descriptor: int, *options: Any) -> Any:
    import pysam

    os.lseek(descriptor, 0, os.SEEK_SET)
    with redirect_stderr(io.StringIO()):  # pysam prints a traceback for a damaged header
        return pysam.AlignmentFile(descriptor, check_sq=False, format_options=list(options))


def _check_needs_no_reference(descriptor: int) -> None:
    """Decoding the bases of a read that has a place would send htslib to fetch its contig."""
    with _opened(descriptor, _FLAG_AND_CONTIG) as file:
        for read in file.fetch(until_eof=True) if file.nreferences else ():
            if read.reference_id >= 0:
                raise DamagedError(_PLACED if read.is_unmapped else _ALIGNED)


def _lacks_qualities(read: Any) -> bool:
    return read.query_qualities is None


def _as_fastq(read: Any, mate: str) -> bytes:
    name, *_, bases, qualities, tags = (read.to_string() + "\t").split("\t", 11)
    bases = bases.strip("*")
    if _lacks_qualities(read):
        qualities = "!" * len(bases)
    if read.is_reverse:
        bases, qualities = bases.translate(_COMPLEMENT)[::-1], qualities[::-1]
    header = f"{name}{mate}\t{tags}".rstrip("\t")
    return f"@{header}\n{bases}\n+\n{qualities}\n".encode()
