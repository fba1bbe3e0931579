"""numba's cache of machine code, made quicker to load and harder to leave stale."""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import secrets
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import event, serialize
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile

_KERNELS = Path(__file__).parents[1]
_DIGEST_BYTES = 32
# Those of numba's variables that change no code.
_HARMLESS = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS", "NUMBA_DEBUG_CACHE")


class _Files:
    """A file for each version of a kernel, named after all that its machine code depends on.

    numba numbers its files in a shared index, so processes that compile at once, as a sweep's do,
    can be given each other's code. It goes by the date of the kernel's own file alone, though
    callees and constants are compiled in. And it would run damaged code, so ours has a checksum.
    """

    def __init__(self, folder: str, stem: str, source: bytes, sealed: Path | None = None) -> None:
        """`sealed` is a folder that cannot be written, but may hold code from when it could."""
        self._folder, self._stem, self._sources = Path(folder), stem, _digest(_shared() + source)
        self._sealed = sealed

    def save(self, key: Any, data: Any) -> None:
        content, draft = serialize.dumps(data), self._folder / f"{secrets.token_hex()}.part"
        try:
            draft.write_bytes(_digest(content) + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def load(self, key: Any) -> Any:
        path = self._path(key)
        if self._sealed and not path.exists():
            path = self._sealed / path.name
        stored = path.read_bytes()
        checksum, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        return pickle.loads(content) if checksum == _digest(content) else None

    def flush(self) -> None:
        """There is no index to empty."""

    def _path(self, key: Any) -> Path:
        name = _digest(self._sources + repr(key).encode()).hex()[:32]
        return self._folder / f"{self._stem}.{name}.nbc"


class KernelCache(FunctionCache):  # type: ignore[misc]
    _cache_file: Any

    def __init__(self, function: Any) -> None:
        file = Path(function.__code__.co_filename)
        beside = file.with_name("__pycache__")
        try:
            super().__init__(function)
            self.is_writable = True
            if not isinstance(self._cache_file, IndexDataCacheFile):
                raise TypeError("numba would not use the files that are put in its place")
        except RuntimeError:  # it has found no folder to write to
            self._keep_in(beside, function)
            self.is_writable = False
        # A container's image is built with the kernels compiled, and then mounted read-only.
        sealed = None if os.access(beside, os.W_OK) else beside
        stem = f"{file.stem}.{function.__qualname__}-{function.__code__.co_firstlineno}"
        self._cache_file = _Files(self._cache_path, stem, file.read_bytes(), sealed)

    def _keep_in(self, folder: Path, function: Any) -> None:
        """What numba's `__init__` does, with this folder in place of one that it would choose."""
        self._py_func, self._impl, self._name = function, _InFolder(folder), repr(function)
        self._cache_path, self._enabled = str(folder), True

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without importing the whole compiler, which would be a third of a short run.

        Kernels never allocate, so their code calls nothing that the compiler would register.
        """
        try:
            return self._load_overload(signature, context)
        except OSError:  # missing: compile it
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A full disk or a folder that has become read-only only costs time."""
        try:
            super().save_overload(signature, compiled)
        except OSError:
            self.disable()


class _InFolder(CompileResultCacheImpl):  # type: ignore[misc]
    """Its own locator, since a user's function need have no file."""

    def __init__(self, folder: Path) -> None:
        self._locator, self._folder = self, folder

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def check_cachable(self, compiled: Any) -> bool:
        return not (compiled.lifted or compiled.library.has_dynamic_globals)


class OwnCache(KernelCache):
    """For a user's function, which may allocate. `describe` gives an `own.Description` of it."""

    def __init__(self, compiled: Any, folder: Path, source: bytes, describe: Any) -> None:
        self._keep_in(folder, compiled.py_func)
        self._cache_file = _Files(str(folder), "own", source)
        self._describe = functools.partial(describe, compiled)
        self.made_from: set[str | None] = {None} if compiled.overloads else set()

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._described = self._describe(signature)
        self.made_from.add(self._described.digest)
        self._enabled = self._described.digest is not None
        context.refresh()
        if (found := super().load_overload(signature, context)) is None and self._enabled:
            # Symbols are named after functions. Two versions of one must not share them.
            self._name_all(f"@{self._described.digest[:12]}")
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._name_all("")
        with contextlib.suppress(pickle.PicklingError, TypeError):
            super().save_overload(signature, compiled)

    def _name_all(self, ending: str) -> None:
        for function in self._described.functions:
            function.__qualname__ = function.__qualname__.partition("@")[0] + ending

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return signature, codegen.magic_tuple(), self._described.digest, self._described.arguments


@functools.cache
def _shared() -> bytes:
    """Of every kernel's source, since any may lend another a constant, and of the compiler."""
    sources = [path.read_bytes() for path in sorted(_KERNELS.rglob("*.py"))]
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = [
        (k, v) for k, v in os.environ.items() if k.startswith("NUMBA_") and k not in _HARMLESS
    ]
    return _digest(b"".join([*sources, repr((versions, sorted(settings))).encode()]))


def _digest(content: bytes) -> bytes:
    """Not by xxhash, since `selftest` runs without it."""
    return hashlib.sha256(content).digest()


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        home = started.data["dispatcher"].py_func.__module__ or ""  # generated code has none
        if not self.given and home.startswith(("genstore.kernels.", "genstore.system.")):
            self.given = True
            logging.getLogger("genstore").warning(
                "genstore is compiling the kernels for this job. Later runs start sooner."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
