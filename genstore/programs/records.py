"""The records that a program can ask for, and how each kind is cut from a stream of bytes."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genstore.errors import ConfigError, InputError, choose
from genstore.io import fastx as fastx_io
from genstore.kernels.arrays import Bytes, Int64s
from genstore.kernels.formats import fastx
from genstore.kernels.sequences import spans
from genstore.kernels.sequences.bases import Sequences

FLIT_BYTES = 64  # INSIDER 3.4
FLIT = np.dtype([("bytes", np.uint8, FLIT_BYTES), ("len", np.uint16), ("eop", np.bool_)])
_NEWLINE, _GREATER = b"\n>"
_PHRED_OFFSET = 33


class Lines:
    """A batch of lines. Index it like an array, or iterate over it for each line's bytes.

    Attributes:
        text, starts, ends: Line `i`, with its line ending, is `text[starts[i] : ends[i]]`.
    """

    def __init__(self, text: Bytes, starts: Int64s, ends: Int64s) -> None:
        self.text, self.starts, self.ends = text, starts, ends

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer):
            return next(iter(self._select([rows])))
        return self._select(rows)

    def __iter__(self) -> Iterator[Any]:
        text = self.text.data
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            yield bytes(text[start:end])

    def _select(self, rows: Any) -> Self:
        chosen = copy.copy(self)
        chosen.starts, chosen.ends = self.starts[rows].copy(), self.ends[rows].copy()
        return chosen


class Read(NamedTuple):
    """`header` lacks its first character. `qualities` are as in the file, and empty for FASTA."""

    header: bytes
    bases: bytes
    qualities: bytes


class Reads(Lines):
    """A batch of FASTQ or FASTA records. Index it like an array, or iterate over it for `Read`s."""

    def __init__(self, records: fastx.Records, is_fastq: bool) -> None:
        super().__init__(records.text, records.starts, records.ends)
        self._sizes, self._sequences, self._is_fastq = records.sizes, records.sequences, is_fastq

    @property
    def lengths(self) -> Int64s:
        """The bases of each read."""
        return self._sequences.lengths

    @property
    def bases(self) -> Bytes:
        """The letters of all reads, one read behind the other."""
        return spans.packed(*self._sequences)

    @property
    def qualities(self) -> Bytes:
        """The Phred score of each of `bases`."""
        if len(self) and not self._is_fastq:
            raise ConfigError("the program asks for qualities, but these reads are FASTA")
        return spans.tails(self.text, self.ends, self.lengths) - np.uint8(_PHRED_OFFSET)

    def sums(self, values: ArrayLike) -> NDArray[Any]:
        """For each read, the sum of its share of `values`, which has an entry for each base."""
        values, lengths = np.asarray(values), self.lengths
        if len(values) != lengths.sum():
            raise ConfigError(f"sums takes a value for each of {lengths.sum():,} bases")
        sums = np.zeros(len(self), np.float64 if values.dtype.kind == "f" else np.int64)
        firsts = (lengths.cumsum() - lengths)[lengths > 0]
        sums[lengths > 0] = np.add.reduceat(values, firsts, dtype=sums.dtype)
        return sums

    def __iter__(self) -> Iterator[Read]:
        bases, end = self.bases.tobytes(), 0
        qualities = spans.tails(self.text, self.ends, self.lengths * self._is_fastq).tobytes()
        for record, length in zip(super().__iter__(), self.lengths.tolist(), strict=True):
            start, end = end, end + length
            header = record[1 : record.index(b"\n")].rstrip()
            yield Read(header, bases[start:end], qualities[start:end])

    @property
    def records(self) -> fastx.Records:
        flags = np.zeros(len(self), np.int64)
        return fastx.Records(self.text, self.starts, self.ends, self._sizes, self._sequences, flags)

    def _select(self, rows: Any) -> Self:
        chosen, (bases, starts, ends) = super()._select(rows), self._sequences
        chosen._sizes = self._sizes[rows].copy()
        chosen._sequences = Sequences(bases, starts[rows].copy(), ends[rows].copy())
        return chosen


class Framing:
    """Cuts one stream into records. This one's are of a fixed size.

    Attributes:
        name: The stream's, for errors.
    """

    is_text = False

    def __init__(self, dtype: np.dtype[Any], name: str) -> None:
        self._dtype, self.name = dtype, name

    def cut(self, data: Bytes, eop: bool, before: int) -> tuple[Any, int]:
        """The whole records in `data` and the bytes that they take. `before` of them are past."""
        count, rest = divmod(len(data), self._dtype.itemsize)
        if eop and rest:
            problem = f"it ends {rest:,} bytes into a record of {self._dtype.itemsize:,}"
            raise InputError(self.name, problem, before + count + 1)
        return np.frombuffer(data.data, self._dtype, count), len(data) - rest

    def start(self, records: Any, row: int) -> int:
        """Where one of the records that `cut` gave begins."""
        return int(records.starts[row]) if self.is_text else row * self._dtype.itemsize


class FlitFraming(Framing):
    """Every flit is full but the last, which has `eop`. A stream's end may be an empty flit."""

    def cut(self, data: Bytes, eop: bool, before: int) -> tuple[Any, int]:
        count = max(1, -(-len(data) // FLIT_BYTES)) if eop else len(data) // FLIT_BYTES
        used, flits = min(len(data), count * FLIT_BYTES), np.zeros(count, FLIT)
        padded = np.pad(data[:used], (0, count * FLIT_BYTES - used))
        flits["bytes"], flits["len"] = padded.reshape(count, FLIT_BYTES), FLIT_BYTES
        if eop:
            flits["len"][-1], flits["eop"][-1] = used - (count - 1) * FLIT_BYTES, True
        return flits, used

    def start(self, records: Any, row: int) -> int:
        return row * FLIT_BYTES


def from_flits(data: Bytes) -> tuple[Bytes, bool]:
    """The valid bytes of flits up to the first with `eop`, and whether there is such a one."""
    if len(data) % FLIT.itemsize or (data.view(FLIT)["len"] > FLIT_BYTES).any():
        raise ConfigError(f"a program that reads flits writes flits, of {FLIT_BYTES} bytes at most")
    flits = data.view(FLIT)
    if len(last := np.flatnonzero(flits["eop"])):
        flits = flits[: last[0] + 1]
    return flits["bytes"][np.arange(FLIT_BYTES) < flits["len"][:, None]], bool(len(last))


class _LineFraming(Framing):
    is_text = True

    def cut(self, data: Bytes, eop: bool, before: int) -> tuple[Any, int]:
        bounds = np.append(0, np.flatnonzero(data == _NEWLINE) + 1)
        if eop and bounds[-1] < len(data):
            bounds = np.append(bounds, len(data))
        return Lines(data, bounds[:-1], bounds[1:]), int(bounds[-1])


class _ReadFraming(Framing):
    is_text = True
    _is_fastq: bool | None = None

    def cut(self, data: Bytes, eop: bool, before: int) -> tuple[Any, int]:
        if eop and len(data) and data[-1] != _NEWLINE:
            data = np.append(data, np.uint8(_NEWLINE))
        if self._is_fastq is None and len(letters := data[data > ord(" ")]):
            self._is_fastq = bool(letters[0] != _GREATER)
        is_fastq = self._is_fastq is not False
        batch = fastx.Records.room_for(data, int(np.count_nonzero(data == _NEWLINE)) + 1)
        count, offset, stop = fastx.parse(batch, is_fastq, eop, 2**62, 1)
        if stop >= fastx.Stop.NO_HEADER:
            problem = fastx_io.describe(stop, data[offset:], is_fastq)
            raise InputError(self.name, problem, before + count + 1)
        return Reads(batch.select(slice(count)), is_fastq), offset


_FRAMINGS = {"byte": Framing, "flit": FlitFraming, "line": _LineFraming, "read": _ReadFraming}


def framing(record: Any, name: str) -> Framing:
    """`record` is one of the words above, or a numpy type."""
    if isinstance(record, str) and record.isalpha():  # numpy spells its types with a size
        return _FRAMINGS[choose("record", record, _FRAMINGS)](np.dtype(np.uint8), name)
    try:
        dtype = np.dtype(record)
    except (TypeError, ValueError):
        dtype = np.dtype(object)
    if dtype.hasobject or not dtype.itemsize:
        words = ", ".join(map(repr, _FRAMINGS))
        raise ConfigError(f"record is one of {words} or a numpy type of fixed size, not {record!r}")
    return Framing(dtype, name)
