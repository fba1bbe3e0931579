"""numba's cache of machine code, made quicker to load and harder to leave stale."""

import functools
import hashlib
import logging
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

_PACKAGE = __name__.rpartition(".")[0]


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    """A file for each version of a kernel, named after all that its machine code depends on.

    numba numbers its files in a shared index, so processes that compile at once, as a sweep's do,
    can be given each other's code. And it goes by the date of the kernel's own file alone, though
    callees are compiled in.
    """

    def __init__(self, folder: str, stem: str, sources: str) -> None:
        super().__init__(folder, stem, sources)
        self._stem, self._sources = stem, sources

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), data)

    def load(self, key: Any) -> Any:
        return self._load_data(self._name(key))

    def _name(self, key: Any) -> str:
        digest = _digest(repr((numba.__version__, self._sources, key)).encode())
        return f"{self._stem}.{digest}.nbc"


class KernelCache(FunctionCache):  # type: ignore[misc]
    _cache_file: Any

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        if not isinstance(self._cache_file, IndexDataCacheFile):
            raise TypeError("numba would not use the files that are put in its place")
        sources = _checksum(function.__module__)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without importing the whole compiler, which would be a third of a short run.

        Kernels never allocate, so their code calls nothing that the compiler would register.
        """
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError):  # missing or cut: compile it
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A full disk or a folder that has become read-only only costs time."""
        try:
            super().save_overload(signature, compiled)
        except OSError:
            self.disable()


@functools.cache
def _checksum(module: str) -> str:
    """Of the source of `module`, and of the kernels that it imports, directly or not."""
    found, waiting = {module}, [module]
    while waiting:
        for value in list(vars(sys.modules[waiting.pop()]).values()):
            home = value.__name__ if type(value) is type(sys) else getattr(value, "__module__", "")
            if str(home).startswith(f"{_PACKAGE}.") and home not in found:
                found.add(home)
                waiting.append(home)
    sources = (Path(sys.modules[name].__file__ or "").read_bytes() for name in sorted(found))
    return _digest(b"".join(sources))


def _digest(content: bytes) -> str:
    """Not by xxhash, since `selftest` runs where only numpy and numba are installed."""
    return hashlib.sha256(content).hexdigest()[:32]


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        home = started.data["dispatcher"].py_func.__module__ or ""  # generated code has none
        if not self.given and home.startswith(f"{_PACKAGE}."):
            self.given = True
            logging.getLogger("genstore").warning(
                "genstore is compiling the kernels for this job. Later runs start sooner."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
