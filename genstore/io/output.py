"""Output files that appear whole and together, or not at all."""

import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from operator import methodcaller
from pathlib import Path
from typing import Any, BinaryIO, Self

from genstore.errors import OutputError
from genstore.io.compression import CODECS
from genstore.io.paths import PROTECT, PathLike, display_name, is_file
from genstore.io.pipes import WriteBehind

# A larger write takes huge pages for the page cache, which a virtual machine must first be given.
_PIECE_BYTES = 2**18


class Output:
    """One file, written under a temporary name beside its own. Pipes are written directly."""

    def __init__(self, path: PathLike, compress: bool) -> None:
        self.name = display_name(path, "standard output")
        self._path = Path(path)
        self._temporary: Path | None = None
        self._codec = next((c for c in CODECS if compress and self._path.suffix == c.suffix), None)
        self._compressor: Any = None  # of the stream that is open
        self._is_empty = True
        self._owns_file = os.fspath(path) != "-"
        self._file: BinaryIO | WriteBehind
        with self._explained():
            if not self._owns_file and sys.stdout is None:
                raise OSError(0, "it is closed")
            if not self._owns_file:
                self._file = sys.stdout.buffer
            elif os.fspath(path).endswith(os.sep):
                raise IsADirectoryError(0, "that names a folder")
            elif self._path.is_fifo():
                self._file = WriteBehind(self._path)
            elif _is_stream(self._path):
                self._file = self._path.open("ab")
            else:
                self._path = Path(os.path.realpath(path))  # so that a link is written through
                stem = self._path.name[:50]
                self._temporary = self._path.with_name(f".{stem}.{secrets.token_hex(4)}.part")
                self._file = self._temporary.open("xb")

    def write(self, data: bytes | memoryview) -> None:
        if self._codec:
            self._compressor = self._compressor or self._codec.compressor()
            data = self._compressor.compress(data)
        self._put(data)

    def packed(self, data: bytes | memoryview) -> bytes | memoryview:
        """Compress `data` for `write_packed`, as a stream of its own. Any thread may call this."""
        if not self._codec or not len(data):
            return data
        compressor = self._codec.compressor()
        return bytes(compressor.compress(data) + compressor.flush())

    def write_packed(self, data: bytes | memoryview) -> None:
        """Streams follow each other as in files that are joined with `cat`."""
        if len(data):
            self._end_stream()
            self._put(data)

    def finish(self) -> None:
        if self._codec and self._is_empty:
            self._put(self._codec.compressor().flush())
        self._end_stream()
        self._flush()

    def _flush(self) -> None:
        with self._explained():
            self._file.flush()

    def _end_stream(self) -> None:
        if self._compressor is not None:
            compressor, self._compressor = self._compressor, None
            self._put(compressor.flush())

    def _put(self, data: bytes | memoryview) -> None:
        self._is_empty = False
        view = memoryview(data).cast("B")
        with self._explained():
            for start in range(0, len(view), _PIECE_BYTES):
                self._file.write(view[start : start + _PIECE_BYTES])

    def close(self) -> None:
        with self._explained():
            if isinstance(self._file, WriteBehind):
                self._file.wait()
            elif self._owns_file:
                self._file.close()

    def publish(self) -> None:
        if self._temporary is not None:
            with self._explained():
                if self._path.exists():
                    self._temporary.chmod(self._path.stat().st_mode)
                self._temporary.replace(self._path)

    def discard(self) -> None:
        if self._owns_file:
            with suppress(OSError):
                self._file.close()
        if self._temporary is not None:
            self._temporary.unlink(missing_ok=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise OutputError(f"cannot write {self.name}: {error.strerror or error}") from None


class _ParkedOutput(Output):
    """One of perhaps thousands, which holds no descriptor and no compressor between writes."""

    def __init__(self, path: PathLike, compress: bool) -> None:
        super().__init__(path, compress)
        if self._temporary is not None:
            self.close()

    def write(self, data: bytes | memoryview) -> None:
        self.write_packed(self.packed(data))

    def _flush(self) -> None:
        if self._temporary is None:
            super()._flush()

    def _put(self, data: bytes | memoryview) -> None:
        if self._temporary is None:
            super()._put(data)
            return
        with self._explained(), self._temporary.open("ab") as self._file:
            super()._put(data)


class Outputs:
    """A job's outputs. They get their names when the `with` block ends without an error.

    Args:
        beside: Those of other jobs that are running, whose files these must spare too.
    """

    def __init__(self, inputs: Iterable[PathLike] = (), beside: Iterable["Outputs"] = ()) -> None:
        self.inputs: dict[object, PathLike] = {}
        self._written: dict[object, PathLike] = {}
        self.running = [self, *beside]
        self._claimed: list[str] = []
        self._outputs: list[Output] = []
        self.protect(inputs)

    @property
    def read(self) -> list[Path]:
        return [Path(path).absolute() for path in self.inputs.values() if os.path.lexists(path)]

    def protect(self, inputs: Iterable[PathLike]) -> None:
        """Refuse every output, earlier or later, that is one of these files."""
        for path in inputs:
            if identity := _identity(path, dash=0):
                self.inputs[identity] = path
                self._check(identity)

    def claim(self, path: PathLike) -> None:
        """Refuse an output that would destroy a file, before it is opened."""
        name = display_name(path, "standard output")
        if identity := _identity(path, dash=1) or (os.fspath(path) == "-" and "-"):
            for other in (o._written[identity] for o in self.running if identity in o._written):
                if os.fspath(path) == "-" == other:
                    raise OutputError("only one output can go to standard output")
                raise OutputError(f"writing {name} would overwrite another output")
            self._written[identity] = path
            self._check(identity)
        if is_file(path) and not os.access(path, os.W_OK):  # which renaming would not heed
            raise OutputError(f"cannot write {name}: it is write-protected")
        self._claimed.append(os.fspath(path))

    def open(self, path: PathLike, compress: bool = True, parked: bool = False) -> Output:
        """With `compress`, a name that ends in .gz, .bz2, .xz or .zst is written that way.

        One that is `parked` does not count against the limit on open files.
        """
        if display_name(path, "-") not in self._claimed:
            self.claim(path)
        self._claimed.remove(os.fspath(path))
        self._outputs.append((_ParkedOutput if parked else Output)(path, compress))
        return self._outputs[-1]

    def _check(self, identity: object) -> None:
        read = [each.inputs[identity] for each in self.running if identity in each.inputs]
        written = [each._written[identity] for each in self.running if identity in each._written]
        if read and written:
            name, source = display_name(written[0], "standard output"), display_name(read[0])
            raise OutputError(f"writing {name} would overwrite the input {source}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *details: object) -> None:
        try:
            if error_type is None:
                for step in map(methodcaller, ("finish", "close", "publish")):
                    for output in self._outputs:
                        step(output)
        finally:
            for output in self._outputs:
                output.discard()


_running: ContextVar[tuple[Outputs, bool] | None] = ContextVar("running", default=None)


@contextmanager
def job_outputs(shared: bool = False) -> Iterator[Outputs]:
    """`Outputs` that spare every file which is read meanwhile, and those of an enclosing job.

    With `shared`, the jobs inside add their outputs to these, so that all appear together.
    """
    outer, is_shared = _running.get() or (None, False)
    if outer and is_shared:
        yield outer
        return
    with Outputs(beside=outer.running if outer else []) as outputs:
        running, protecting = _running.set((outputs, shared)), PROTECT.set(outputs.protect)
        try:
            yield outputs
        finally:
            _running.reset(running)
            PROTECT.reset(protecting)


def outputs_for(path: PathLike | None) -> Outputs:
    """Those of the running job that has claimed this path, or else of the innermost one."""
    running = _running.get()
    assert running is not None  # kernels run only inside jobs
    claiming = (o for o in running[0].running if path and os.fspath(path) in o._claimed)
    return next(claiming, running[0])


def _is_stream(path: Path) -> bool:
    """A device, a pipe or a descriptor, which cannot be replaced by renaming."""
    return str(path).startswith(("/dev/std", "/dev/fd/")) or (path.exists() and not path.is_file())


def _identity(path: PathLike, dash: int) -> object:
    """What two names of one file have in common. None for devices, which can be shared."""
    file = Path(display_name(path, f"/dev/fd/{dash}"))
    try:
        status = file.stat()
    except OSError:
        return None if os.fspath(path) == "-" else os.path.realpath(file)
    is_own = stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)
    return (status.st_dev, status.st_ino) if is_own else None
