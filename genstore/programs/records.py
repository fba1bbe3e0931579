"""The records that a program can ask for, and how each kind is cut from a stream of bytes."""

from typing import Any

import numpy as np

from genstore.errors import ConfigError, InputError, choose
from genstore.io import fastx as fastx_io
from genstore.kernels.arrays import Bytes
from genstore.kernels.formats import fastx
from genstore.kernels.formats.batches import Lines, Reads

FLIT_BYTES = 64  # INSIDER 3.4
FLIT = np.dtype([("bytes", np.uint8, FLIT_BYTES), ("len", np.uint16), ("eop", np.bool_)])
_NEWLINE, _GREATER = b"\n>"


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
