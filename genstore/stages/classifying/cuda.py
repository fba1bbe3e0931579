"""The classifier's back end on real GPUs, and the choice between that and the CPU."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from genstore.io.shelf import let_go
from genstore.jobs import Workers
from genstore.kernels.arrays import UInt32s
from genstore.kernels.cuda import backends, building
from genstore.kernels.cuda.chain import CudaChain
from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.hashing import condensed
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.kernels.hashing.candidates import Targets
from genstore.kernels.hashing.condensed import Condensed
from genstore.kernels.hashing.minhash import Sketching
from genstore.kernels.sequences.bases import Sequences
from genstore.stages.classifying import backend
from genstore.stages.classifying.backend import Backend, Chain, CpuBackend, Found


def choose_backend(name: str, workers: Workers, turn: int = 0) -> Backend:
    """Tasks that run side by side start on different cards, by their `turn`."""
    if backends.open_devices(name, 1, turn).backend == "cpu":
        return CpuBackend(workers)
    return CudaBackend(workers, name, turn)


class CudaBackend:
    """If it was `asked` for as "auto", the CPU takes over whatever the GPUs give up."""

    name = "cuda"

    def __init__(self, workers: Workers, asked: str, turn: int) -> None:
        self._workers, self._asked, self._turn = workers, asked, turn
        self._cpu = CpuBackend(workers)

    def build(
        self, batches: backend.Numbered, windows: int, sketching: Sketching, shape: TableShape
    ) -> Condensed:
        def work() -> Condensed:
            devices = backends.cuda_devices(1, self._turn)
            built = list(building.build(devices, batches(), windows, sketching, shape))
            return (
                condensed.joined(built, shape.limit, self._workers.each) if built[1:] else built[0]
            )

        on_cpu = partial(self._cpu.build, batches, windows, sketching, shape)
        return backends.surviving(self._asked, work, on_cpu)

    def load(self, tables: backend.OnGpus, targets: Targets, sketching: Sketching) -> Chain:
        def work() -> Chain:
            devices = backends.open_devices(self._asked, tables[-1][0] + 1, self._turn)
            if not isinstance(devices, CudaDevices):
                return on_cpu()
            chain = CudaChain(devices, tables, targets, sketching)
            for _, table in tables:
                for array in table[:3]:
                    let_go(array)
            # A kernel's thread must not wait for the pool that it is part of.
            spare = partial(CpuBackend(Workers(1)).load, tables, targets, sketching)
            return _Loaded(chain, self._asked, spare)

        on_cpu = partial(self._cpu.load, tables, targets, sketching)
        return backends.surviving(self._asked, work, on_cpu)


class _Loaded:
    def __init__(self, chain: CudaChain, asked: str, spare: Callable[[], Chain]) -> None:
        self._chain: CudaChain | None = chain
        self._on_cpu: Chain | None = None
        self._asked, self._spare, self._lock = asked, spare, threading.Lock()

    def sketch(self, mates: Sequence[Sequences], spans: UInt32s) -> Found:
        if (chain := self._chain) is None:
            return self._sketch_on_cpu(mates, spans)
        on_cpu = partial(self._sketch_on_cpu, mates, spans)
        return backends.surviving(self._asked, lambda: Found(*chain.query(mates, spans)), on_cpu)

    def _sketch_on_cpu(self, mates: Sequence[Sequences], spans: UInt32s) -> Found:
        with self._lock:
            self._chain, self._on_cpu = None, self._on_cpu or self._spare()
        return self._on_cpu.sketch(mates, spans)

    def search(self, found: Found, gpu: int) -> None:
        if self._on_cpu is not None:
            self._on_cpu.search(found, gpu)

    def close(self) -> None:
        self._chain = self._on_cpu = None  # and with them the GPUs' memory
