"""Virtual files as Python's binary file objects."""

import io
from collections.abc import Callable
from typing import Any

from genstore.errors import OutputError, warn
from genstore.programs.module import PIECE_BYTES
from genstore.programs.streams import FileStream, Reading, Writing
from genstore.system.run import Run

Touch = Callable[[FileStream], object]


class VirtualFile:
    """What `vopen` gives. It cannot seek."""

    _stream: FileStream

    @property
    def run(self) -> Run:
        """Its cost, once it has reached its end and is closed.

        The time is its own. Bytes, energy and components are the whole machine's in that time, and
        replaying the run gives the cost of running alone.
        """
        return self._stream.run


class _Raw(io.RawIOBase):
    mode = "rb"

    def __init__(self, stream: Reading, touch: Touch) -> None:
        self.name, self._stream, self._touch = stream.name, stream, touch

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stream.position

    def readinto(self, buffer: Any) -> int:
        self._touch(self._stream)
        view = memoryview(buffer).cast("B")
        data = self._stream.take(len(view))
        view[: len(data)] = data.data
        return len(data)

    def readall(self) -> bytes:
        self._touch(self._stream)
        return b"".join(iter(lambda: self._stream.take(PIECE_BYTES).tobytes(), b""))

    def close(self) -> None:
        self._stream.close()
        super().close()


class Reader(io.BufferedReader, VirtualFile):
    """`touch` is told of the stream whenever it is used."""

    def __init__(self, stream: Reading, touch: Touch) -> None:
        super().__init__(_Raw(stream, touch))
        self._stream = stream


class Writer(io.BufferedIOBase, VirtualFile):
    """`flush` is `vsync`. If its `with` block raises, the real file stays as it was."""

    mode = "wb"
    _stream: Writing

    def __init__(self, stream: Writing, touch: Touch) -> None:
        self.name, self._stream, self._touch = stream.name, stream, touch
        self._held, self._position = bytearray(), 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        self._check()
        view = memoryview(data)
        view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
        for first in range(0, len(view), PIECE_BYTES):
            self._held += view[first : first + PIECE_BYTES]
            if len(self._held) >= PIECE_BYTES:
                self._pass_on()
        self._position += len(view)
        return len(view)

    def flush(self) -> None:
        if self.closed or not self._stream.is_over:
            self._check()
            self._pass_on()
            self._stream.sync()

    def close(self) -> None:
        try:
            if not self._stream.is_over:
                self._stream.close(bytes(self._held))
        finally:
            super().close()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self._stream.end(error)
        self.close()

    def __del__(self) -> None:
        """Unlike an ordinary file's: a script that died half way must not replace the real file."""
        if not self._stream.is_over:
            problem = f"{self.name} was never closed, so nothing was written"
            self._stream.end(OutputError(problem))
            warn(problem)

    def _pass_on(self) -> None:
        if self._held:
            self._stream.put(bytes(self._held))
            self._held.clear()

    def _check(self) -> None:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        if self._stream.failure is not None:
            raise self._stream.failure
        self._touch(self._stream)
