"""Choosing a back end, on machines with and without what it needs."""

import subprocess
import sys

import pytest

from genstore.cli import main
from genstore.errors import ConfigError, GenstoreWarning
from genstore.kernels.cuda import backends, first_use
from genstore.kernels.cuda.backends import open_devices
from tests.cuda.emulator.cupy import CUDARuntimeError, Cupy
from tests.cuda.support import emulator


@pytest.fixture
def machine(monkeypatch):
    """Pretend that there is NVIDIA's driver or not, and that `import cupy` gives `cupy`."""

    def pretend(driver, cupy):
        def load(name):
            if not driver:
                raise OSError(name)

        monkeypatch.setattr(backends, "CDLL", load)
        monkeypatch.setattr(backends, "find_spec", lambda name: cupy)
        monkeypatch.setattr(backends, "import_module", lambda name: cupy)
        monkeypatch.setattr(first_use, "problem", lambda driver, cards: "")
        backends._load_driver.cache_clear()

    yield pretend
    backends._load_driver.cache_clear()


def failing(error):
    def count():
        raise CUDARuntimeError(error)

    cupy = Cupy()
    cupy.cuda.runtime.getDeviceCount = count
    return cupy


def older(version):
    cupy = Cupy()
    cupy.__version__ = version
    return cupy


def pascal():
    cupy = Cupy()
    facts = cupy.cuda.runtime.getDeviceProperties(0) | {"name": b"Tesla P100", "major": 6}
    cupy.cuda.runtime.getDeviceProperties = lambda card: facts
    return cupy


@pytest.mark.parametrize(
    ("driver", "cupy", "message"),
    [
        (False, Cupy(), "needs an NVIDIA GPU, and there is no driver"),
        (True, None, r"needs CuPy: pip install '\.\[cuda\]'"),
        (True, failing("cudaErrorNoDevice: none is detected"), "the driver sees none"),
    ],
)
def test_without_a_gpu_auto_is_quiet_and_cuda_says_why(machine, driver, cupy, message):
    machine(driver, cupy)
    assert open_devices("auto", 2).backend == "cpu"
    with pytest.raises(ConfigError, match=message):
        open_devices("cuda", 2)


@pytest.mark.parametrize(
    ("cupy", "message"),
    [
        (failing("cudaErrorInsufficientDriver"), "cupy-cuda12x"),
        (older("13.6.0"), "needs 14.1"),
        (older("14.0.1"), "can sort wrongly"),
        (pascal(), "the Tesla P100 is not"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_worth_a_warning(machine, cupy, message):
    machine(True, cupy)
    with pytest.warns(GenstoreWarning, match=message):
        assert open_devices("auto", 1).backend == "cpu"
    assert open_devices("cpu", 1).backend == "cpu"


def test_auto_takes_a_usable_gpu(machine):
    emulator()
    machine(True, Cupy())
    devices = open_devices("Auto", 4)
    assert (devices.backend, [devices.card(d) for d in range(4)]) == ("cuda", [0, 1, 2, 0])
    with pytest.raises(ConfigError, match="unknown back end 'gpu'"):
        open_devices("gpu", 1)


def test_a_forked_process_does_not_touch_its_parents_gpu(machine, monkeypatch):
    emulator()
    machine(True, Cupy())
    open_devices("cuda", 1)
    monkeypatch.setattr(backends.os, "getpid", lambda: -1)
    with pytest.warns(GenstoreWarning, match="spawn"):
        assert open_devices("auto", 1).backend == "cpu"


def test_selftest_without_a_gpu_is_one_clear_error(machine, capsys):
    machine(False, None)
    assert main(["selftest"]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_auto_does_not_import_cupy_where_there_is_no_driver():
    code = (
        "import sys; from genstore.kernels.cuda import backends\n"
        "def absent(name): raise OSError\n"
        "backends.CDLL = absent; backends.open_devices('auto', 1)\n"
        "assert 'cupy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
