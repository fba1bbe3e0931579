"""Every CUDA kernel against its numba twin, and their speed, on the GPUs of this machine.

It needs nothing beyond numpy, numba, SimPy, lazy_loader and CuPy, so that it runs on a borrowed
machine. Only the run that reads files takes more, and is left out where that is missing.
"""

import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from genstore.kernels.cuda import backends, building
from genstore.kernels.cuda.bucket_table import CudaTable
from genstore.kernels.cuda.chain import CudaChain
from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.driver import Driver
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.kernels.hashing.candidates import Targets
from genstore.kernels.hashing.minhash import GOLDEN, Sketching
from genstore.kernels.sequences.bases import Sequences
from genstore.pipelines.suffixes.api import suffix_array
from genstore.stages.operations import RANDOM_READS_PER_S, RANDOM_WRITES_PER_S
from genstore.studies.twins.catalogue import RUNS, TRIALS
from genstore.studies.twins.runs import GPUS, random_bases
from genstore.studies.twins.trials import Trial, differences

SMALL_SIZES = (0, 1, 33, 1000, *[5000] * 8)
# Odd, so that the last warp is not full; and more than an H100's grid, so that kernels stride.
LARGE_SIZES = (*[70_001] * 8, *[1_300_003] * 4)
PAIRS = 2**26  # in the timed table, which is far larger than any GPU's cache
GENOME_BASES, READS, READ_BASES = 2**26, 2**22, 100
_LOAD = 0.8
_BATCH_READS = 2**16
_REPEATS = 3


class Rate(NamedTuple):
    what: str
    measured: float
    published: str = ""


@dataclass(frozen=True)
class SelfTest:
    """What `selftest` found.

    Attributes:
        problems: For each trial that ran, what went wrong first, or an empty text.
        skipped: For each that did not, the package that it lacked.
    """

    gpus: list[str]
    problems: dict[str, str]
    skipped: dict[str, str]
    rates: list[Rate]

    @property
    def passed(self) -> bool:
        return not any(self.problems.values())

    def __repr__(self) -> str:
        lines = [f"GPUs: {', '.join(self.gpus)}", "", "Against the numba twins"]
        for name, problem in self.problems.items():
            lines.append(f"  {name:<28}{f'FAILED: {problem}' if problem else 'equal'}")
        lines += [f"  {name:<28}not run: needs {lack}" for name, lack in self.skipped.items()]
        if self.rates:
            lines += ["", f"{'Measured on the first GPU':<50}Published, on other data"]
            lines += [
                f"  {rate:>8,.1f} {what:<39}{paper}".rstrip() for what, rate, paper in self.rates
            ]
        return "\n".join([*lines, "", "Passed" if self.passed else "FAILED"])


def selftest(*, quick: bool = False, progress: bool = False) -> SelfTest:
    """Compare every CUDA kernel with its numba twin on a real GPU, and time the main ones.

    Args:
        quick: Small inputs only and no timing, as for a run under compute-sanitizer.
        progress: Name each step on standard error as it begins.
    """

    def announce(step: str) -> None:
        if progress:
            print(f"{step}...", file=sys.stderr, flush=True)

    driver = backends.find_driver()
    sizes = SMALL_SIZES if quick else SMALL_SIZES + LARGE_SIZES
    problems, skipped = {}, {}
    for name, trial in TRIALS.items():
        announce(name)
        problems[name] = _first_problem(trial, driver, sizes)
    problems["copies through the host"] = _first_problem(TRIALS["copies"], driver, sizes, False)
    for name, trial in RUNS.items():
        announce(name)
        try:
            problems[name] = _first_problem(trial, driver, (SMALL_SIZES[-1], sizes[-1]))
        except ModuleNotFoundError as error:
            skipped[name] = str(error.name)
    rates: list[Rate] = []
    if not quick and not any(problems.values()):
        announce("timing")
        try:
            for measure in (_table_rates, _classifier_rates, _suffix_rates):
                rates += measure(CudaDevices(driver, 1))
        except Exception as error:  # the comparisons are still worth reporting
            problems["the timed runs"] = _described(error)
    return SelfTest([card.name for card in driver.cards], problems, skipped, rates)


def _first_problem(
    trial: Trial, driver: Driver, sizes: tuple[int, ...], peer_copies: bool = True
) -> str:
    count = max(GPUS, min(len(driver.cards), 8))
    for seed, size in enumerate(sizes):
        try:
            devices = CudaDevices(driver, count, peer_copies=peer_copies)
            found = differences(trial, devices, seed, size)
        except ModuleNotFoundError:
            raise
        except Exception as error:  # a fault on the GPU is a finding like any other
            found = [_described(error)]
        if found:
            return f"{found[0]} (seed {seed}, size {size})"
    return ""


def _described(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {error}"


def _require(holds: object, fault: str) -> None:
    """A rate counts only if the timed work was right."""
    if not holds:
        raise RuntimeError(fault)


def _seconds(devices: CudaDevices, work: Callable[[], object]) -> float:
    devices.synchronize()
    started = time.perf_counter()
    work()
    devices.synchronize()
    return time.perf_counter() - started


def _table_rates(devices: CudaDevices) -> list[Rate]:
    """Distinct keys with one value each, 32 bits both, which are on the GPU already."""
    pairs = min(PAIRS, devices.driver.cards[0].memory_bytes // 128)
    values = np.arange(pairs, dtype=np.uint32)
    keys_there = devices.upload(0, values * np.uint32(GOLDEN))
    values_there = devices.upload(0, values)

    def once() -> tuple[float, float]:
        shape = TableShape(bucket=1, layout="aos", limit=1)
        table = CudaTable(devices, 0, int(pairs / _LOAD), shape, np.uint32)
        inserting = _seconds(devices, lambda: table.insert(keys_there, values_there))
        found = devices.download(table.retrieve(keys_there)[0])
        _require(np.array_equal(found, values), "the timed table gave wrong values")
        return inserting, _seconds(devices, lambda: table.retrieve(keys_there))

    inserts, lookups = pairs / np.min([once() for _ in range(_REPEATS)], axis=0) / 1e6
    published = "{:,.0f} (WarpCore, one GV100)"
    return [
        Rate("million inserts a second", inserts, published.format(RANDOM_WRITES_PER_S / 1e6)),
        Rate("million lookups a second", lookups, published.format(RANDOM_READS_PER_S / 1e6)),
    ]


def _classifier_rates(devices: CudaDevices) -> list[Rate]:
    """A random genome and reads from it, from the host's memory and back, with no files."""
    draw, sketching = np.random.default_rng(0), Sketching()
    bases = random_bases(draw, GENOME_BASES)
    genome = Sequences(bases, np.array([0]), np.array([len(bases)]))
    firsts = sketching.first_windows(genome.lengths)
    started = time.perf_counter()
    (table,) = building.build(devices, [(genome, 0)], firsts[-1], sketching, TableShape())
    build_s = time.perf_counter() - started

    chain = CudaChain(
        devices, [(0, table)], Targets.of(firsts, np.zeros((1, 1), np.int32)), sketching
    )
    places = draw.integers(0, len(bases) - READ_BASES, min(READS, _BATCH_READS))
    text = bases[np.add.outer(places, np.arange(READ_BASES))].reshape(-1)
    starts = np.arange(0, len(text), READ_BASES)
    reads, spans = Sequences(text, starts, starts + READ_BASES), np.full(len(starts), 2, np.uint32)
    last_windows = chain.query([reads], spans)[0][:, 0, 3]
    placed = abs(last_windows - places // sketching.stride) <= 1
    _require(placed.mean() > 0.99, "the timed reads were not found where they came from")

    def query() -> None:
        with ThreadPoolExecutor(2) as threads:
            for _ in threads.map(lambda _: chain.query([reads], spans), range(READS // len(spans))):
                pass

    query_s = min(_seconds(devices, query) for _ in range(_REPEATS))
    published = "460 (MetaCache-GPU, eight V100, from files)"
    return [
        Rate("million bases built a second", len(bases) / build_s / 1e6),
        Rate("million reads queried a minute", READS / query_s * 60 / 1e6, published),
    ]


def _suffix_rates(devices: CudaDevices) -> list[Rate]:
    """A whole `suffix_array` of random bases, from the host's memory and back."""
    length = min(GENOME_BASES, devices.driver.cards[0].memory_bytes // 256)
    text = random_bases(np.random.default_rng(0), length)
    sort = partial(suffix_array, text, backend="cuda")
    seconds = min(_seconds(devices, sort) for _ in range(_REPEATS))
    return [Rate("million suffixes sorted a second", length / seconds / 1e6)]
