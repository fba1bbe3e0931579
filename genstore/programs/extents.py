"""The byte ranges of real files behind a virtual one: access checks, I/O and change detection."""

import operator
import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from genstore.errors import ConfigError, InputError, OutputError
from genstore.io.compression import CODECS, DamagedError, Decompressed
from genstore.io.fastx import BYTE_ORDER_MARK
from genstore.io.output import Outputs
from genstore.io.paths import PathLike
from genstore.kernels.arrays import Bytes
from genstore.programs.module import NOTHING, PIECE_BYTES, Piece

Gathered = PathLike | Sequence[PathLike | tuple[PathLike, int, int]]

_TICK_NS = 10**7  # of the coarsest clock that Linux stamps files by


class Extent(NamedTuple):
    """`length` is None for a whole file."""

    path: Path
    offset: int = 0
    length: int | None = None


def extents_of(files: object) -> list[Extent]:
    """Turn a path, or a list of paths and (path, offset, length), into extents: byte ranges.

    Examples:
        >>> from genstore import programs
        >>> extents = programs.extents_of(["a.bin", ("b.bin", 512, 100)])
        >>> [(each.path.name, each.offset, each.length) for each in extents]
        [('a.bin', 0, None), ('b.bin', 512, 100)]
    """

    def one(item: Any) -> Extent:
        if isinstance(item, str | os.PathLike):
            return Extent(Path(item).absolute())
        path, offset, length = item
        if min(offset, length) < 0:
            raise ValueError
        return Extent(Path(path).absolute(), operator.index(offset), operator.index(length))

    items: Any = [files] if isinstance(files, str | os.PathLike) else files
    with suppress(TypeError, ValueError):
        if extents := list(map(one, items)):
            return extents
    raise ConfigError(f"expected a path, or a list of paths or (path, offset, length): {files!r}")


def measured(
    extents: Sequence[Extent], writing: bool = False, user: int | None = None
) -> list[tuple[Path, int, int]]:
    """Check that byte ranges lie within accessible files, and fill in their missing lengths.

    Examples:
        >>> from pathlib import Path
        >>> from genstore import programs
        >>> _ = Path("a.bin").write_bytes(bytes(1000))
        >>> ((path, offset, length),) = programs.measured(programs.extents_of("a.bin"))
        >>> offset, length
        (0, 1000)
    """
    found = []
    for path, offset, length in extents:
        _check_access(path, writing, user)
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise InputError(path, "a virtual file lies over regular files, and this is none")
        if (end := offset + (length or 0)) > status.st_size:
            raise InputError(path, f"it has {status.st_size:,} bytes; an extent ends at {end:,}")
        found.append((path, offset, status.st_size if length is None else length))
    return found


def _check_access(path: Path, writing: bool, user: int | None) -> None:
    """The process must have the right, and so must `user`, as the file's mode bits tell."""
    refusal = OutputError(f"cannot write {path}: Permission denied")
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(path, error.strerror or "cannot be read") from None
    shift = 6 if user == status.st_uid else 3 if status.st_gid in _groups(user) else 0
    right = os.W_OK if writing else os.R_OK  # these equal the mode's bits
    if not os.access(path, right) or (user and not status.st_mode >> shift & right):
        raise refusal if writing else InputError(path, "Permission denied")


def _groups(user: int | None) -> list[int]:
    if user is not None and not isinstance(user, int):
        raise ConfigError(f"user is a user's number, not {user!r}")
    if not user:
        return []
    import pwd  # only POSIX has users

    try:
        entry = pwd.getpwuid(user)
    except KeyError:
        return []
    return os.getgrouplist(entry.pw_name, entry.pw_gid)


class Watch:
    """Notices that a file was written, cut, replaced, made or removed."""

    def __init__(self, extents: Sequence[Extent]) -> None:
        self._stamps = {extent.path: _stamp(extent.path) for extent in extents}
        # A change within the tick of the one before would leave the stamp as it is.
        newest_ns = max(stamp[0] for stamp in self._stamps.values())
        if 0 <= (age_ns := time.time_ns() - newest_ns) < _TICK_NS:
            time.sleep((_TICK_NS - age_ns) / 1e9)

    def check(self, only: Path | None = None) -> None:
        for path in [only] if only else self._stamps:
            if _stamp(path) != self._stamps[path]:
                raise InputError(path, "it changed while a virtual file over it was open")


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return (0,)
    return status.st_mtime_ns, status.st_size, status.st_ino


class Source:
    """Reads the bytes of some extents as a dataset's batches, any number of times.

    With `is_text`, a whole file may be compressed, and its last line need not end in a newline.
    """

    def __init__(self, extents: Sequence[Extent], is_text: bool, user: int | None = None) -> None:
        measured(extents, user=user)
        self.name = " and ".join(dict.fromkeys(str(extent.path) for extent in extents))
        self.watch = Watch(extents)
        self._extents, self._is_text = extents, is_text

    def __iter__(self) -> Iterator[tuple[Piece, int]]:
        parts, held = [NOTHING], 0
        for part in self._parts():
            if held >= PIECE_BYTES:
                yield Piece(np.concatenate(parts), False), held
                parts, held = [], 0
            parts.append(part)
            held += len(part)
        self.watch.check()
        yield Piece(np.concatenate(parts), True), held

    def _parts(self) -> Iterator[Bytes]:
        line_is_open = False
        for extent in self._extents:
            whole_text = self._is_text and extent.length is None
            if whole_text and line_is_open:
                yield np.frombuffer(b"\n", np.uint8)
            line_is_open = False
            try:
                for number, part in enumerate(self._read(extent, whole_text)):
                    line_is_open = whole_text and part[-1] != ord("\n")
                    marked = whole_text and not number and part[:3].data == BYTE_ORDER_MARK
                    yield part[3 * marked :]
            except (DamagedError, OSError) as error:
                self.watch.check()
                problem = getattr(error, "strerror", None) or str(error)
                raise InputError(extent.path, problem) from None

    def _read(self, extent: Extent, whole_text: bool) -> Iterator[Bytes]:
        with extent.path.open("rb") as file:
            compressed = whole_text and _is_compressed(extent.path, file.read(8))
            file.seek(extent.offset)
            stream = Decompressed(file) if compressed else file
            left = 2**62 if extent.length is None else extent.length
            while count := stream.readinto(
                (part := np.empty(min(left, PIECE_BYTES), np.uint8)).data
            ):
                self.watch.check(extent.path)
                left -= count
                yield part[:count]


def _is_compressed(path: Path, head: bytes) -> bool:
    """bzip2 starts with letters, as a text might, so there the name must agree."""
    codec = next((codec for codec in CODECS if head.startswith(codec.magic)), None)
    return codec is not None and (not head[:3].isalpha() or path.suffix == codec.suffix)


@contextmanager
def sink(
    extents: Sequence[Extent], outputs: Outputs, user: int | None
) -> Iterator[Callable[[Bytes], object]]:
    """Takes what a program writes. No real file changes unless the block ends without an error."""
    watch, (first, *others) = Watch(extents), extents
    if first.length is None and not others:
        if (place := first.path if first.path.exists() else first.path.parent).exists():
            _check_access(place, True, user)
        output = outputs.open(first.path, compress=False)
        yield lambda data: output.write(data.data)
        if first.path.is_file():
            watch.check()
        return
    places = measured(extents, True, user)
    room = sum(length for _, _, length in places)
    with tempfile.TemporaryFile() as spool:

        def write(data: Bytes) -> None:
            if spool.tell() + len(data) > room:
                raise OutputError(f"the program writes past the {room:,} registered bytes")
            spool.write(data.data)

        yield write
        watch.check()
        spool.seek(0)
        for path, offset, left in places:
            try:
                with path.open("r+b") as file:
                    file.seek(offset)
                    while part := spool.read(min(left, PIECE_BYTES)):
                        left -= file.write(part)
            except OSError as error:
                raise OutputError(f"cannot write {path}: {error.strerror}") from None
