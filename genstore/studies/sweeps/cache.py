"""The disk cache of a sweep's finished points and kernel runs, keyed by a hash of their inputs."""

import dataclasses
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from genstore.caches import cache_folder
from genstore.errors import GenstoreError, OutputError
from genstore.io.output import Outputs
from genstore.io.paths import PathLike, display_name, is_file
from genstore.system.record import Record

Figures = dict[str, Any]
_CHUNK_BYTES = 2**22


class Cache:
    """A folder with a saved run for each call of the kernels, and a log of each run's points.

    A log has a line of JSON for each point, and only grows. So several sweeps can share it, and
    one that is killed leaves at worst a torn line, which is passed over.
    """

    def __init__(self, where: PathLike | bool | None) -> None:
        self._folder: Path | None = None
        self._required = not isinstance(where, bool)  # the default folder may be read-only
        if where is True:
            with suppress(OSError, RuntimeError):
                self._open(cache_folder("sweeps"))
        elif where is not False and where is not None:
            try:
                self._open(Path(display_name(where, "-")))
            except OSError as error:
                raise OutputError(f"cannot cache in {where}: {error.strerror or error}") from None

    def _open(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def rows(self, log: str) -> dict[str, Figures]:
        found = {}
        if self._folder:
            with suppress(OSError), (self._folder / f"{log}.jsonl").open("rb") as file:
                for line in file:
                    with suppress(ValueError, TypeError, RecursionError):
                        key, figures, checksum = json.loads(line)
                        if checksum == digest(key, figures):
                            found[key] = figures
        return found

    def add_rows(self, log: str, rows: Mapping[str, Figures]) -> None:
        if not self._folder or not rows:
            return
        lines = (json.dumps([key, row, digest(key, row)]) for key, row in rows.items())
        try:
            with (self._folder / f"{log}.jsonl").open("ab", buffering=0) as file:
                file.write("".join(f"\n{line}" for line in lines).encode())
        except OSError as error:
            self._failed(OutputError(f"cannot cache in {self._folder}: {error.strerror}"))

    def run(self, key: str) -> tuple[Record, Figures] | None:
        if self._folder and (figures := self.rows(key).get(key)) is not None:
            with suppress(GenstoreError):
                return Record.read(self._folder / f"{key}.json"), figures
        return None

    def add_run(self, key: str, record: Record, figures: Figures) -> None:
        if not self._folder:
            return
        try:
            with Outputs() as outputs:
                outputs.open(self._folder / f"{key}.json").write(record.to_json({}))
        except OutputError as error:
            self._failed(error)
        self.add_rows(key, {key: figures})

    def _failed(self, error: OutputError) -> None:
        if self._required:
            raise error from None
        self._folder = None


def digest(*values: Any) -> str:
    """Of plain values, configurations and arrays. A path counts as its name alone."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, default=_plain).encode())


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray | bytes | bytearray | memoryview):
        array = value if isinstance(value, np.ndarray) else np.frombuffer(value, np.uint8)
        return str(array.dtype), array.shape, xxhash.xxh3_128_hexdigest(array.ravel().data)
    if dataclasses.is_dataclass(value) and not callable(value):
        return type(value).__name__, [getattr(value, f.name) for f in dataclasses.fields(value)]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, os.PathLike | range):
        return str(value)
    return os.urandom(16).hex()  # what cannot be told by its content is never found again


class Contents:
    """Digests of the files that values name. Each file is read once."""

    def __init__(self) -> None:
        self._known: dict[Path, str] = {}

    def __call__(self, value: Any, folders: bool = False) -> Any:
        """`value`, with each file's content in place of its folder. A name can matter too."""
        if isinstance(value, Mapping):
            return {str(key): self(item, folders) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item, folders) for item in value]
        if isinstance(value, str | os.PathLike):
            with suppress(OSError, ValueError):
                if is_file(value):
                    return Path(value).name, self._of(Path(value))
                if folders and Path(value).is_dir():
                    return [self(path) for path in sorted(Path(value).rglob("*")) if is_file(path)]
        return value

    def _of(self, path: Path) -> str:
        if path not in self._known:
            hasher = xxhash.xxh3_128()
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    hasher.update(chunk)
            self._known[path] = hasher.hexdigest()
        return self._known[path]


@cache
def source_digest() -> str:
    """Of the package itself, so that a changed model never meets the results of the old one."""
    package = Path(__file__).parents[2]
    return digest(Contents()(sorted([*package.rglob("*.py"), *package.rglob("*.cu*")])))
