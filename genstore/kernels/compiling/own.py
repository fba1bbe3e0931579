"""Users' numba functions, compiled once and not in every process.

numba's own cache needs a source file, and goes stale when a callee or a global changes. Here the
key is the function's code with all that it refers to, so it serves notebooks too.
"""

import dis
import hashlib
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from genstore.caches import cache_folder
from genstore.kernels.compiling import jit

# What these hold changes only with their versions, which are in every key.
_LIBRARIES = {"builtins", "cmath", "genstore", "math", "numba", "numpy", "operator", "_operator"}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A decorator like `numba.njit`, with its options, whose machine code is kept on disk.

    The function releases the GIL, so a stage can run it on several threads. It is compiled again if
    it changes, or any function or global that it uses.

    Examples:
        >>> import numpy as np
        >>> import genstore as gs
        >>> @gs.kernel
        ... def count_gc(bases):
        ...     count = 0
        ...     for base in bases:
        ...         count += base == 67 or base == 71  # C or G
        ...     return count
        >>> count_gc(np.frombuffer(b"ACGTGG", np.uint8))
        4
    """
    if function is None:
        return lambda function: kernel(function, **options)
    return cached(numba.njit(getattr(function, "py_func", function), **{"nogil": True} | options))


def cached(compiled: Any, source: bytes = b"") -> Any:
    """Give a numba function this cache. `source` is of anything else that is compiled into it."""
    if jit.CACHES and hasattr(compiled, "py_func"):
        from genstore.kernels.compiling.cache import OwnCache

        with suppress(RuntimeError, OSError, AttributeError, TypeError):  # as in `jit.kernel`
            compiled._cache = OwnCache(compiled, cache_folder("kernels"), source, Description)
    return compiled


class Description:
    """All that a function's machine code depends on.

    Attributes:
        digest: None if some of that cannot be told.
        arguments: What the names of the `signature`'s types leave out.
        functions: The user's own among it.
    """

    def __init__(self, compiled: Any, signature: Any = ()) -> None:
        self.functions: list[Any] = []
        self._values = 0
        try:
            parts = self._of_function(compiled, is_callee=False)
            self.arguments = _of_type(signature)
            self.digest: str | None = hashlib.sha256(repr(parts).encode()).hexdigest()
        except (LookupError, ValueError, RecursionError):
            self.digest = None

    def _of_function(self, compiled: Any, is_callee: bool) -> object:
        if (function := compiled.py_func) in self.functions:
            return self.functions.index(function)
        self.functions.append(function)
        codes, values = list(_codes(function.__code__)), self._values
        names = [name for code in codes for name in code.co_names]
        steps = (step for code in codes for step in dis.get_instructions(code))
        loaded = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
        used = [function.__globals__[name] for name in loaded if name in function.__globals__]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        parts = [self._of(value, names) for value in (*used, *(function.__defaults__ or ()))]
        if is_callee and compiled.overloads and self._values > values and not _is_current(compiled):
            raise LookupError("it was compiled earlier, when its globals may have been others")
        bodies = [(c.co_code, c.co_names, c.co_varnames, _constants(c)) for c in codes]
        fixed = [] if compiled._can_compile else compiled.nopython_signatures
        # numba imports this module when it loads the code, so it must be one that is there.
        home = sys.modules[function.__module__].__name__
        return home, bodies, parts, compiled.targetoptions, compiled.locals, fixed

    def _of(self, value: Any, names: list[str]) -> object:
        home = (
            value.__name__
            if isinstance(value, types.ModuleType)
            else getattr(value, "__module__", "")
        )
        is_code = callable(value) or isinstance(value, types.ModuleType)
        if isinstance(value, np.ufunc) or (is_code and str(home).split(".")[0] in _LIBRARIES):
            return home, getattr(value, "__name__", None) or repr(value)
        if hasattr(value, "py_func"):
            self._values += value.py_func not in self.functions[-1:]
            return self._of_function(value, is_callee=True)
        if isinstance(value, types.ModuleType):
            members = [(name, vars(value)[name]) for name in names if name in vars(value)]
            return [self._of(member, [n for n in names if n != name]) for name, member in members]
        self._values += 1
        if isinstance(value, np.ndarray):
            return repr(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [self._of(item, names) for item in value]
        if isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | None):
            return repr(value)
        raise LookupError(f"nothing tells whether {value!r} is what it was")


def _is_current(compiled: Any) -> bool:
    """Whether all of its machine code was made from what it refers to now."""
    return getattr(compiled._cache, "made_from", None) == {Description(compiled).digest or ""}


def _of_type(part: Any) -> object:
    """The fields of named tuples and the values of enums, however deep they lie."""
    if isinstance(part, numba.types.Callable):
        raise LookupError("nothing tells whether this argument is what it was")
    if isinstance(part, numba.types.Type):
        return _of_type(part.key)
    if isinstance(part, tuple):
        return [_of_type(each) for each in part]
    return getattr(part, "_fields", None), getattr(part, "__members__", None)


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _codes(constant) if isinstance(constant, types.CodeType) else ()


def _constants(code: types.CodeType) -> list[str]:
    return [repr(each) for each in code.co_consts if not isinstance(each, types.CodeType)]
