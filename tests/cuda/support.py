"""The emulator as devices, and what to do where a check's tools are missing."""

import os
import shutil
import sys

import pytest

from genstore.kernels.cuda import backends, first_use
from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.driver import Driver
from tests.cuda.emulator.cupy import Cupy


def require(present, what):
    """Skip a test whose tools are missing, except where they are promised, as in CI."""
    if not present:
        (pytest.fail if os.environ.get("REQUIRE_CUDA_CHECKS") else pytest.skip)(f"needs {what}")


def emulator(**machine):
    """A driver for three cards, of which only the first two are peers. See `Cupy`."""
    require(sys.platform == "linux" and shutil.which("g++"), "Linux and g++ for the emulator")
    return Driver(Cupy(**machine))


def emulated(count=4, **machine):
    """With four devices there is every kind of copy: within a card, between peers and staged."""
    return CudaDevices(emulator(**machine), count)


def emulate_backend(monkeypatch, **machine):
    """Let `backend="cuda"` and `"auto"` find the emulator, unchecked. Gives its launches."""
    launched = []
    driver = emulator(launched=launched, **machine)
    monkeypatch.setattr(backends, "find_driver", lambda: driver)
    monkeypatch.setattr(first_use, "problem", lambda driver, cards: "")
    return launched
