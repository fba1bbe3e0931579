"""From the name of a back end to its devices."""

import functools
import os
import sys
from ctypes import CDLL
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from genstore.errors import ConfigError, choose, warn
from genstore.kernels.devices.cpu import CpuDevices
from genstore.kernels.devices.seam import Devices

if TYPE_CHECKING:
    from genstore.kernels.cuda.driver import Driver

BACKENDS = ("auto", "cpu", "cuda")
_OLDEST = (7, 0)  # Volta, the first with __match_any_sync and lanes that are scheduled apart


class _NoGpu(ConfigError):
    """The machine has no GPU that CuPy could use, so that `auto` has nothing to warn of."""


def open_devices(backend: str, count: int) -> Devices:
    """`count` logical devices. `auto` is `cuda` where a GPU is usable, and else `cpu`."""
    backend = choose("back end", backend, BACKENDS)
    if backend == "cpu":
        return CpuDevices(count)
    try:
        driver = find_driver()
    except ConfigError as problem:
        if backend == "cuda":
            raise
        if not isinstance(problem, _NoGpu):
            warn(f"running on the CPU, for {problem}")
        return CpuDevices(count)
    from genstore.kernels.cuda.devices import CudaDevices

    return CudaDevices(driver, count)


def find_driver() -> "Driver":
    """The adapter to this machine's GPUs, or an error that says why there is none."""
    driver, process = _load_driver()
    if process != os.getpid():
        raise ConfigError("CUDA does not survive a fork: start worker processes by 'spawn'")
    return driver


@functools.cache
def _load_driver() -> tuple["Driver", int]:
    """The cheap questions come first, since importing CuPy takes most of a second."""
    try:
        CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise _NoGpu("the cuda back end needs an NVIDIA GPU, and there is no driver") from None
    if find_spec("cupy") is None:
        raise _NoGpu("the cuda back end needs CuPy: pip install '.[cuda]'")
    from genstore.kernels.cuda.driver import Driver

    # A broken installation fails in many ways: a library or header is missing, or too new.
    try:
        driver = Driver(import_module("cupy"))
        old = [card.name for card in driver.cards if card.capability < _OLDEST]
        if not old:
            driver.try_compiler()
    except Exception as error:
        raise _explained(" ".join(str(error).split())) from None
    if old:
        raise ConfigError(
            f"the cuda back end needs Volta or later, which the {old[0]} is not "
            "(CUDA_VISIBLE_DEVICES chooses among GPUs)"
        )
    return driver, os.getpid()


def _explained(error: str) -> ConfigError:
    if "cudaErrorNoDevice" in error:
        return _NoGpu("the cuda back end needs an NVIDIA GPU, and the driver sees none")
    return ConfigError(
        f"CuPy cannot use this GPU: {error} (the extra `cuda` needs CUDA 13 and Turing or later; "
        "for an older driver or a V100, install 'cupy-cuda12x[ctk]' in its place)"
    )
