"""Cards that are wrong, busy, or fill up half way. Under `auto` the answer is the CPU's."""

import gc
import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import genstore as gs
from genstore.kernels.cuda import backends, first_use
from genstore.kernels.cuda.trials import catalogue
from tests.cuda.emulator.cupy import CUDARuntimeError
from tests.cuda.support import emulate_backend, emulator

PHAGE, TAXONOMY = gs.example("lambda.fa.gz"), gs.example("lineages.tsv.gz")
NUMBERS = np.arange(600, dtype=np.uint32) * 7 % 101


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_verdict_is_remembered_for_that_card_and_those_versions(monkeypatch):
    trials = {name: catalogue.TRIALS[name] for name in ("copies", "multisplit")}
    monkeypatch.setattr(catalogue, "TRIALS", trials)

    def opened(backend, version="14.2.0", cards=1, **machine):
        launched = []
        driver = emulator(launched=launched, **machine)
        driver._cupy.__version__ = version
        monkeypatch.setattr(backends, "find_driver", lambda: driver)
        return backends.open_devices(backend, cards).backend, bool(launched)

    assert [opened("auto"), opened("auto")] == [("cuda", True), ("cuda", False)]
    assert opened("auto", cards=2) == ("cuda", True)
    wrong = {"edit": lambda code: code.replace("+= __popc(alike)", "+= 1")}
    for is_first in (True, False):
        with pytest.warns(gs.GenstoreWarning, match="on the CPU, for GPU 0 .* check of multisplit"):
            assert opened("auto", "14.3.0", **wrong) == ("cpu", is_first)
    with pytest.raises(gs.ConfigError, match="differs"):
        opened("cuda", "14.3.0")
    first_use.forget(emulator())
    with pytest.warns(gs.GenstoreWarning, match="is full"):  # which is no verdict
        assert opened("auto", "14.3.0", memory_bytes=1000)[0] == "cpu"
    assert opened("cuda", "14.3.0") == ("cuda", True)


def test_a_busy_or_full_card_is_passed_over_and_workers_take_turns(monkeypatch):
    emulate_backend(monkeypatch, cards=4, memory_bytes=2**20)
    cupy = backends.find_driver()._cupy
    stream = cupy.cuda.Stream

    def unless_busy(non_blocking):
        if cupy.card == 0:
            raise CUDARuntimeError("cudaErrorDevicesUnavailable")
        return stream(non_blocking)

    cupy.cuda.Stream = unless_busy
    with cupy.cuda.Device(2):
        taken = cupy.cuda.alloc(2**20 - 100)
    devices = backends.open_devices("auto", 3)
    assert (taken.allocation.card, [devices.card(d) for d in range(3)]) == (2, [1, 3, 1])

    cards, allocate = set(), cupy.cuda.alloc
    cupy.cuda.alloc = lambda nbytes: cards.add(cupy.card) or allocate(nbytes)
    with ThreadPoolExecutor(1) as pool:
        options = {"kind": "classify", "taxonomy": TAXONOMY, "partitions": 4, "executor": pool}
        gs.build_database(gs.example("bee_viruses.fa.gz"), out="db", **options)
    assert cards == {1, 3}


def classify(backend):
    gs.simulate_reads(PHAGE, "reads.fq", count=20)
    bases = b"".join(read.bases for batch in gs.Dataset.from_reads("reads.fq") for read in batch)
    Path("genome.fa").write_bytes(b">phage\n" + bases)
    Path("taxa.tsv").write_text("genome.fa\td__Viruses;s__Phage\n")
    run = gs.classify("genome.fa", ["reads.fq"] * 3, taxonomy="taxa.tsv", gpus=2, backend=backend)
    return run.result.calls.to_dict(), run.seconds


def table(backend):
    held = gs.MultiValueTable(2000, 2, limit=9, backend=backend)
    seconds = [held.insert(NUMBERS + i, np.arange(600)).seconds for i in range(2)]
    return held.retrieve(NUMBERS[:50]).result.values.tolist(), len(held), seconds


def listed(run):
    return [np.asarray(part).tolist() for part in run.result], run.seconds


JOBS = {
    "classify": classify,
    "table": table,
    "suffix_array": lambda backend: listed(gs.suffix_array(b"ACGTT" * 20, backend=backend)),
    "collective": lambda backend: listed(gs.collective("scatter", [[1], [2]], backend=backend)),
    "multisplit": lambda backend: listed(
        gs.multisplit([NUMBERS] * 2, [NUMBERS % 2] * 2, backend=backend)
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_wherever_a_card_gives_up_auto_finishes_with_the_cpus_answer(name, monkeypatch):
    emulate_backend(monkeypatch, cards=2)
    cupy, expected = backends.find_driver()._cupy, JOBS[name]("cpu")
    runtime, copy = cupy.cuda.runtime, cupy.cuda.runtime.memcpyAsync

    def failing_from(first):
        calls = itertools.count()

        def copying(*arguments):
            if next(calls) >= first:
                raise MemoryError("Out of memory") if first % 2 else CUDARuntimeError("lost")
            copy(*arguments)

        runtime.memcpyAsync = copying
        return calls

    calls = failing_from(10**9)
    assert JOBS[name]("auto") == expected
    for first in np.unique(np.linspace(0, next(calls) - 1, 7, dtype=int)):
        failing_from(first)
        with pytest.warns(gs.GenstoreWarning, match="running on the CPU"):
            assert JOBS[name]("auto") == expected
    failing_from(0)
    with pytest.raises(gs.GpuError):
        JOBS[name]("cuda")


@pytest.mark.parametrize("name", JOBS)
def test_a_job_gives_the_cards_memory_back_without_the_garbage_collector(name, monkeypatch):
    emulate_backend(monkeypatch, cards=2)
    cupy = backends.find_driver()._cupy
    gc.disable()
    try:
        JOBS[name]("cuda")
        assert (cupy.used(0), cupy.used(1), cupy.pooled) == (0, 0, set())
    finally:
        gc.enable()


def test_a_table_is_sized_by_the_free_memory(monkeypatch):
    launched = emulate_backend(monkeypatch, cards=1, memory_bytes=2**22)
    cupy = backends.find_driver()._cupy
    with cupy.cuda.Device(0):
        taken = cupy.cuda.alloc(2**22 - 2**17)
    with warnings.catch_warnings(action="error"):
        gs.build_database(PHAGE, kind="classify", taxonomy=TAXONOMY, out="db")
    assert launched.count("list_keys") > 1
    assert taken.ptr
