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
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# An index of this type skips numba's wrap-around of negative indices, which blocks vectorising.
unsigned: Callable[[Any], Any] = np.uint64
# numba compiles a callee anew for each literal that it is passed. These types prevent that.
signed: Callable[[Any], int] = cast(Any, np.int64)
boolean: Callable[[Any], bool] = cast(Any, np.bool_)


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk."""
    compiled = numba.njit(function, **_OPTIONS)
    if CACHES:
        from genstore.kernels.compiling.cache import KernelCache

        # No folder to write to, no source to read, or a numba whose cache is built otherwise.
        with suppress(RuntimeError, OSError, AttributeError, TypeError):
            compiled._cache = KernelCache(function)
    return cast(F, compiled)


def inner(function: F) -> F:
    """A part of a kernel, which Python never calls. Without a wrapper it compiles sooner."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined(function: F) -> F:
    """A small part of a kernel, which is always merged into its callers."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


@inlined
def indices(count: int) -> range:
    """`range(count)` as unsigned indices. Keep them out of arithmetic with signed numbers."""
    return range(unsigned(max(count, 0)))
