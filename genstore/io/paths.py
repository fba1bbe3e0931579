"""Paths as users give them, with "-" for standard input or output."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from genstore.errors import ConfigError

PathLike = str | os.PathLike[str]

# The running job's `Outputs.protect`.
PROTECT: ContextVar[Callable[[Iterable[PathLike]], None]] = ContextVar("protect")


def protect(paths: Iterable[PathLike]) -> None:
    """No output of the running job may replace these files. `open_input` sees to its own."""
    if guard := PROTECT.get(None):
        guard(paths)


def pinned(path: PathLike) -> list[Path]:
    """For `protect` later, perhaps from another folder."""
    return [Path(path).absolute()]


def display_name(path: PathLike, dash: str = "standard input") -> str:
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"expected a file's path, got {path!r}")
    return dash if os.fspath(path) == "-" else os.fspath(path)


def open_input(path: PathLike) -> AbstractContextManager[BinaryIO]:
    protect([path])
    if os.fspath(path) != "-":
        return Path(path).open("rb")
    if sys.stdin is None:
        raise OSError(0, "it is closed")
    return nullcontext(sys.stdin.buffer)


def is_file(path: PathLike) -> bool:
    """Whether it can be read twice, as a pipe cannot."""
    name = os.fspath(path)
    is_stream = name == "-" or name.startswith(("/dev/stdin", "/dev/fd/"))
    return not is_stream and os.path.isfile(name)  # noqa: PTH113 - a name that is too long is none
