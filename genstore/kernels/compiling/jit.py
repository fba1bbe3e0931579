"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

from genstore.kernels.compiling import compiler

F = TypeVar("F", bound=Callable[..., Any])

# numba would load cached code that has no bounds checks, even when they are asked for.
CACHES = not (numba.config.BOUNDSCHECK or numba.config.DISABLE_JIT) and compiler.has(
    "caching:FunctionCache._load_overload",
    "caching:FunctionCache._index_key",
    "caching:CompileResultCacheImpl",
    "caching:IndexDataCacheFile",
    "serialize:dumps",
)

# Kernels never allocate: their callers pass the space in. That lets them do without numba's
# reference counts, whose atomic operations on shared indexes would make threads wait on each other.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
# `linking.py` depends on how numba drives LLVM, which changes between its releases.
_LINKS = numba.__version__.startswith("0.68.")
if _LINKS:
    from genstore.kernels.compiling import linking

    _OPTIONS["pipeline_class"] = linking.KernelCompiler

# An index of this type skips numba's wrap-around of negative indices, which blocks vectorising.
unsigned: Callable[[Any], Any] = np.uint64
# numba makes a float of a sum of signed and unsigned integers, unless one is converted.
signed: Callable[[Any], int] = cast(Any, np.int64)


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk."""
    compiled = numba.njit(function, **_OPTIONS)
    if CACHES:
        from genstore.kernels.compiling.cache import KernelCache

        # No source to read, or a numba whose cache is built otherwise.
        with suppress(OSError, AttributeError, TypeError):
            compiled._cache = KernelCache(function)
    return cast(F, compiled)


def is_kept(compiled: Any) -> bool:
    """Whether this kernel's machine code is written to disk."""
    return bool(getattr(compiled._cache, "is_writable", False)) if CACHES else False


def inner(function: F) -> F:
    """A part of a kernel, which Python never calls. Without a wrapper it compiles sooner."""
    return _part(function)


def inlined(function: F) -> F:
    """A small part of a kernel, which is always merged into its callers."""
    return _part(function, forceinline=True)


def _part(function: F, **options: Any) -> F:
    part = numba.njit(function, no_cpython_wrapper=True, **options, **_OPTIONS)
    return cast(F, linking.without_literals(part) if _LINKS else part)


@inlined
def indices(count: int) -> range:
    """`range(count)` as unsigned indices. Keep them out of arithmetic with signed numbers."""
    return range(unsigned(max(count, 0)))
