"""The parts of numba that the kernels use although numba does not promise to keep them.

Each is looked up before it is used. Without an optional one the kernels run uncached or on their
portable path, and without a required one they refuse to run.
"""

from pkgutil import resolve_name
from typing import NoReturn

import numba

from genstore.errors import GenstoreError

_OPTIONS = "_nrt forceinline no_cfunc_wrapper no_cpython_wrapper"
_HELPERS = "do_boundscheck get_or_insert_function is_null"
_REQUIRED = [
    *(f"cpu:CPUTargetOptions.{option}" for option in _OPTIONS.split()),
    *(f"cgutils:{helper}" for helper in _HELPERS.split()),
    "base:BaseContext.enable_boundscheck",
    "base:BaseContext.make_array",
]


def has(*names: str) -> bool:
    """Whether `numba.core` has all of these, each written as `module:attribute`."""
    try:
        for name in names:
            resolve_name(f"numba.core.{name}")
    except (ImportError, AttributeError):
        return False
    return True


def refuse(problem: str) -> NoReturn:
    raise GenstoreError(
        f"numba {numba.__version__} {problem}, so genstore's kernels cannot run with it. "
        "Install another version: 0.61 and 0.68 are tested"
    )


def cpu_features() -> list[str]:
    """Those that code is compiled for, such as "+avx2". Empty if numba does not tell."""
    if not has("config:CPU_FEATURES", "codegen:get_host_cpu_features"):
        return []
    from numba.core import codegen, config

    given = config.CPU_FEATURES
    return str(codegen.get_host_cpu_features() if given is None else given).split(",")


for _name in _REQUIRED:
    if not has(_name):
        refuse(f"lacks numba.core.{_name.replace(':', '.')}")
