"""A drive program's input and output queues. `compiled.py` has their twins for numba."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from genstore.kernels.arrays import Bytes
from genstore.kernels.formats.batches import Lines, Read
from genstore.kernels.sequences import spans


class Queue:
    """A program's input queue of whole records. Those left unread are there in the next call.

    Attributes:
        complete: True once the input has ended, so that no more records will be added.
    """

    def __init__(self, records: Any, complete: bool) -> None:
        self.records, self.complete = records, complete
        self.taken = 0

    def __len__(self) -> int:
        return len(self.records) - self.taken

    def __getitem__(self, row: int) -> Any:
        """One record, which stays in the queue."""
        if not -len(self) <= row < len(self):
            raise IndexError("the queue does not hold so many records")
        return self.records[row + self.taken if row >= 0 else row]

    @property
    def eop(self) -> bool:
        """Whether the stream's last record has been read, like INSIDER's `eop` bit."""
        return self.complete and self.taken == len(self.records)

    def peek(self) -> Any:
        """Return all records in the queue, without taking them."""
        return self.records[self.taken :]

    def read(self, most: int = -1) -> Any:
        """Take all records from the queue, or at most `most`."""
        first = self.taken
        self.taken += len(self) if most < 0 else min(int(most), len(self))
        return self.records[first : self.taken]

    def __iter__(self) -> NoReturn:
        """Refused: if it took records, `zip` would lose one; if not, the program would stall."""
        raise TypeError("iterate over a queue's read() or peek(), not over the queue")


def as_bytes(data: Any) -> Bytes:
    """A copy, so that a program may fill its array again."""
    if isinstance(data, Lines):
        return spans.packed(data.text, data.starts, data.ends)
    if isinstance(data, Read):
        lines = [b"@" + data.header, data.bases, b"+", data.qualities]
        if data.bases and not data.qualities:
            lines = [b">" + data.header, data.bases]
        data = b"\n".join(lines) + b"\n"
    elif isinstance(data, str):
        data = data.encode()
    elif isinstance(data, np.ndarray | np.generic) and not data.dtype.hasobject:
        return np.array(data, order="C").reshape(-1).view(np.uint8)
    if not isinstance(data, bytes | bytearray | memoryview):
        kind = type(data).__name__
        raise TypeError(f"out.write takes records, numpy data, bytes or text, not {kind}")
    return np.frombuffer(bytearray(data), np.uint8)


class Outlet:
    """A program's output queue, its argument `out`. It closes when the input has ended."""

    def __init__(self) -> None:
        self.parts = [np.empty(0, np.uint8)]
        self.closed = False

    def write(self, data: Any) -> None:
        """Append records, a numpy array or number, bytes or text; or a list of those."""
        if not self.closed:
            self.parts += map(as_bytes, data if isinstance(data, list | Iterator) else [data])

    def close(self) -> None:
        """End the output now. The program is not called again."""
        self.closed = True

    def written(self) -> Bytes:
        return np.concatenate(self.parts)
