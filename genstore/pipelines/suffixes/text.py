"""The text of a suffix array: bytes as they are, or the sequences of FASTA files."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from genstore.errors import ConfigError, InputError
from genstore.io.fastx import FastxReader
from genstore.io.paths import PathLike
from genstore.kernels.arrays import Bytes, Int64s
from genstore.kernels.suffixes.kmers import upper_case

Letters: TypeAlias = bytes | bytearray | memoryview | Bytes
Data: TypeAlias = Letters | PathLike | Sequence[PathLike]

_LONGEST_SHOWN = 255  # of a str that names no file, since it may be a whole genome


class Text(NamedTuple):
    """Sequence `i` starts at `starts[i]`. Bytes are one sequence, and have no `names`."""

    letters: Bytes
    starts: Int64s
    names: list[str] | None


def files_of(data: Data) -> list[PathLike]:
    """The files that `data` names: none if it is the text itself."""
    paths: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return []
    if isinstance(data, str) and data != "-" and not os.path.lexists(data):
        shown = data if len(data) <= _LONGEST_SHOWN else f"{data[:20]}..."
        raise InputError(shown, "no such file; if that is the text itself, pass it as bytes")
    return paths


def read(data: Data, check_length: Callable[[int], None]) -> Text:
    """`check_length` is told of the text's length as it grows."""
    if paths := files_of(data):
        return _joined(paths, check_length)
    letters = as_letters(data, "the text is bytes, a uint8 array or the paths of FASTA files")
    check_length(len(letters))
    return Text(_frozen(np.ascontiguousarray(letters)), np.zeros(1, np.int64), None)


def as_letters(data: Any, expected: str) -> Bytes:
    """A view of anything that holds one row of bytes, such as an `mmap`."""
    try:
        view = memoryview(data)
    except (TypeError, ValueError):
        view = None
    if view is None or view.ndim != 1 or view.format.lstrip("<>=|@") not in ("B", "c", "1s"):
        found = type(data).__name__
        if isinstance(data, np.ndarray):
            found = f"an array of {data.dtype} with shape {data.shape}"
        raise ConfigError(f"{expected}, not {found}")
    return np.asarray(view).view(np.uint8)


def _joined(paths: Sequence[PathLike], check_length: Callable[[int], None]) -> Text:
    pieces, lengths, total = [np.empty(0, np.uint8)], [np.zeros(1, np.int64)], 0
    names: list[str] = []
    for path in paths:
        with FastxReader(path, contigs=True) as reader:
            for records in reader:
                total += len(records.sequences.bases)
                check_length(total)
                names += map(records.name, range(len(records.starts)))
                lengths.append(records.sequences.lengths)
                pieces.append(records.sequences.bases)
    letters = pieces[1] if len(pieces) == 2 else np.concatenate(pieces)
    upper_case(letters)
    return Text(_frozen(letters), np.cumsum(np.concatenate(lengths))[:-1], names)


def _frozen(letters: Bytes) -> Bytes:
    """Read-only, whatever the user gave, so that the kernels are compiled once."""
    view = letters.view()
    view.flags.writeable = False
    return view
