"""FASTA, FASTQ and unaligned BAM and CRAM files, streamed in batches of checked records."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import BinaryIO, Self

import numpy as np

from genstore.errors import InputError
from genstore.io import ahead
from genstore.io.compression import CODECS, DamagedError, Decompressed
from genstore.io.container import SIGNATURE
from genstore.io.paths import PathLike, display_name, is_file, open_input
from genstore.io.unaligned import UnalignedReads, is_bam_or_cram
from genstore.kernels.arrays import Bytes
from genstore.kernels.compiling.buffers import recycled
from genstore.kernels.formats import fastx
from genstore.kernels.formats.fastx import Records, Stop

BATCH_BYTES = 4 * 2**20
BATCH_RECORDS = 2**15
MAX_READ_BYTES = 2**28
MAX_CONTIG_BYTES = 2**31 - 2**20  # positions within a sequence are 32-bit
_HEAD_BYTES = 2**12
_SLACK_BYTES = 2**16
_PEEK_BYTES = 2**21
_MAX_BLANK_BYTES = 2**24
_NOT_A_BASE = re.compile(rb"[^ACGTURYSWKMBDHVNX.-]", re.IGNORECASE)
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

# Files that are often given by mistake: where each kind has its magic number, and what to do.
_OTHER_KINDS: list[tuple[int, tuple[bytes, ...], str]] = [
    (257, (b"ustar\0", b"ustar  \0"), "a tar archive: unpack it, or pipe `tar -xOf` into `-`"),
    (0, (b"PK\3\4",), "a zip archive: unpack it, or pipe `unzip -p` into `-`"),
    (0, (b"7z\xbc\xaf", b"Rar!"), "an archive: unpack it"),
    (0, tuple(m for c in CODECS for m in c.magic), "compressed twice: decompress it once"),
    (0, (b"@HD\tVN:", b"@SQ\tSN:"), "SAM: convert it with `samtools fastq`"),
    (0, (b"NCBI.sra",), "an SRA archive: convert it with `fasterq-dump`"),
    (0, (b"\xff\xfe", b"\xfe\xff"), "UTF-16 text: save it as UTF-8"),
]

_PROBLEMS = {
    Stop.NO_HEADER: "expected a header that starts with {marker!r}, found {line!r}",
    Stop.NOT_A_BASE: "the sequence holds something other than bases: "
    "{odd!r} in column {column} of {line!r}",
    Stop.LONG_HEADER: f"the header is longer than the limit of {fastx.MAX_HEADER_BYTES >> 20} MiB",
    Stop.CUT_SHORT: "the file ends inside the record {line!r}: it is cut short",
    Stop.QUALITY_LENGTH: "the qualities are not as long as the sequence",
    Stop.NOT_A_QUALITY: "the qualities hold a character outside '!' to '~': {line!r}",
    Stop.BARE_RETURN: "lines end in a bare carriage return; convert them to line feeds",
}


def describe(stop: Stop, text: Bytes, is_fastq: bool) -> str:
    """What the parser found wrong with the line that `text` starts with."""
    line = text[:60].tobytes().split(b"\n")[0].rstrip(b"\r")
    odd = _NOT_A_BASE.search(text.data)
    return _PROBLEMS[stop].format(
        line=line.decode(errors="replace"),
        marker="@" if is_fastq else ">",
        odd=odd and bytes(odd[0]).decode(errors="replace"),
        column=odd and odd.start() + 1,
    )


class FastxReader:
    """One file, or "-" for standard input. `advanced` is told of the file's bytes as they pass.

    Batches end by modelled size, so neither compression nor line layout moves their edges. With
    a `pool`, a file is read ahead on its threads: plain text and BGZF once they have proved to hold
    several batches, and other compressed files from the start.
    """

    def __init__(
        self,
        path: PathLike,
        advanced: Callable[[int], object] | None = None,
        contigs: bool = False,
        opened: BinaryIO | None = None,
        pool: ahead.Threads | None = None,
    ) -> None:
        self.name = display_name(path)
        self.records = 0
        self._limit = MAX_CONTIG_BYTES if contigs else MAX_READ_BYTES
        self._advanced, self._told = advanced, 0
        self._text = np.empty(0, np.uint8)
        self._offset = 0  # in the file's plain text, where `_text` starts
        self._windows: ahead.ComingBatches | None = None
        self._is_behind = False  # `_stream` must first catch up with `_offset`
        self._wanted = _SLACK_BYTES
        self._ended = False
        self._damage: str | None = None
        with ExitStack() as opening:
            try:
                self._file: BinaryIO = opened or opening.enter_context(open_input(path))
                head = self._file.read(_HEAD_BYTES)
            except OSError as error:
                raise InputError(self.name, error.strerror or "cannot be read") from None
            self._stream: Decompressed | UnalignedReads | ahead.InflatedAhead
            self._stream = Decompressed(self._file, head)
            if is_bam_or_cram(head):
                self._stream = UnalignedReads(self._file, head)
                opening.callback(self._stream.close)
            self.is_fastq = self._sniff()
            if pool and pool.threads > 1 and is_file(path):
                self._share_with(pool, head, opening)
            self._files = opening.pop_all()

    def _share_with(self, pool: ahead.Threads, head: bytes, closing: ExitStack) -> None:
        if not isinstance(self._stream, Decompressed) or self._ended or self._damage:
            return
        if self._stream.codec and not ahead.is_bgzf(head):
            self._stream = ahead.InflatedAhead(self._stream, pool)
            closing.callback(self._stream.close)
        else:
            source = (ahead.Bgzf if self._stream.codec else ahead.Plain)(self._file)
            self._windows = ahead.ComingBatches(source, pool, self.is_fastq)
            closing.callback(self._windows.close)

    @property
    def unaligned(self) -> UnalignedReads | None:
        """What BAM and CRAM say beside their reads."""
        return self._stream if isinstance(self._stream, UnalignedReads) else None

    def take(
        self, records: int = BATCH_RECORDS, nbytes: int | None = None, multiple: int = 1
    ) -> Records:
        """Up to `records` more, or none at the end. Stops at a `multiple` once past `nbytes`."""
        nbytes = BATCH_BYTES if nbytes is None else nbytes
        windows = self._windows
        if windows and (batch := windows.take(self._offset, records, nbytes, multiple)):
            offset, self._is_behind = len(batch.text), True
            self._tell(windows.source.passed(self._offset + offset))
        else:
            batch, offset = self._parse(records, nbytes, multiple)
        self._offset += offset
        if windows and len(batch.starts):
            windows.expect(self._offset, offset, len(batch.starts))
        # The next batch will be about as long. What is read beyond it has to be copied.
        longest = int((batch.ends - batch.starts).max(initial=0))
        self._text = self._text[offset:]
        self._wanted = offset + min(2 * longest, offset // 4) + _SLACK_BYTES
        self.records += len(batch.starts)
        if self.unaligned is not None:
            batch.flags[:] = self.unaligned.take_flags(len(batch.starts))
        return batch

    def peek(self, records: int) -> Records:
        """Up to `records` more, which `take` gives again. Long reads come in fewer, even pairs."""
        return self._parse(records, _PEEK_BYTES, 4)[0]

    def _parse(self, records: int, nbytes: int, multiple: int) -> tuple[Records, int]:
        if self._windows and self._is_behind:
            self._stream = self._windows.source.stream_from(self._offset)
            self._text, self._is_behind = np.empty(0, np.uint8), False
            self._ended, self._damage = False, None
        if not self.records:
            self._wanted = min(nbytes, BATCH_BYTES) * 3 // 2 + _SLACK_BYTES
        while True:
            self._fill()
            batch = Records.room_for(self._text, records)
            count, offset, stop = fastx.parse(batch, self.is_fastq, self._ended, nbytes, multiple)
            if stop in (Stop.FULL, Stop.END):
                return batch.select(slice(count)), offset
            if (problem := self._problem(stop, offset)) is not None:
                raise InputError(self.name, problem, self.records + count + 1)
            self._wanted = min((2 if count else 4) * len(self._text), offset + self._limit)

    def __iter__(self) -> Iterator[Records]:
        while len((batch := self.take()).starts):
            yield batch

    def close(self) -> None:
        self._files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _problem(self, stop: Stop, offset: int) -> str | None:
        """What is wrong with the record at `offset`, unless it only needs more text."""
        if stop != Stop.NEEDS_MORE:
            return describe(stop, self._text[offset:], self.is_fastq)
        if len(self._text) - offset >= self._limit:
            return f"the record is larger than the limit of {self._limit >> 20:,} MiB"
        return self._damage

    def _sniff(self) -> bool:
        """Whether this is FASTQ, by the first character that is not white space."""
        while True:
            self._fill()
            text = self._text.tobytes()
            head = text.removeprefix(BYTE_ORDER_MARK).lstrip()
            if len(head) >= len(BYTE_ORDER_MARK) or self._ended or self._damage:
                break
            if len(text) >= _MAX_BLANK_BYTES:
                raise InputError(self.name, "not FASTA or FASTQ: it is blank", 1)
            self._wanted *= 4
        if text.startswith(BYTE_ORDER_MARK):
            self._offset = len(BYTE_ORDER_MARK)
            self._text = self._text[self._offset :]
        if head.startswith(SIGNATURE):
            raise InputError(
                self.name, "this is an index: it must be a plain file, in the reference's place"
            )
        for offset, magic, what in _OTHER_KINDS:
            if head.startswith(magic, offset):
                raise InputError(self.name, f"this is {what}", 1)
        if head[:1] not in (b"@", b">", b""):
            raise InputError(self.name, f"not FASTA or FASTQ: it starts with {head[:20]!r}", 1)
        return head[:1] != b">"

    def _fill(self) -> None:
        filled = len(self._text)
        if filled >= self._wanted or self._ended or self._damage:
            return
        text = recycled(self._wanted)  # another, because batches in flight hold the old one
        text[:filled] = self._text
        try:
            while filled < len(text) and not self._ended:
                count = self._stream.readinto(text[filled:].data)
                filled, self._ended = filled + count, count == 0
        except (DamagedError, OSError) as error:
            self._damage = str(error)  # raised once the record that it strikes is known
        if self._advanced is not None and self._file.seekable():
            self._tell(os.lseek(self._file.fileno(), 0, os.SEEK_CUR))
        else:
            self._tell(self._told + filled - len(self._text))
        self._text = text[:filled]

    def _tell(self, place: int) -> None:
        """Progress is measured in the file's own bytes where it can be."""
        if self._advanced is not None:
            self._advanced(place - self._told)
        self._told = place
