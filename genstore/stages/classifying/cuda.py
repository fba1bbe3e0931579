"""The classifier's back end on real GPUs, and the choice between that and the CPU."""

from collections.abc import Sequence

from genstore.errors import CapacityError, choose, warn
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


def choose_backend(name: str, workers: Workers) -> Backend:
    if backends.open_devices(name, 1).backend == "cpu":
        return CpuBackend(workers)
    return CudaBackend(workers, may_yield=choose("back end", name, backends.BACKENDS) == "auto")


class CudaBackend:
    """If it `may_yield`, tables that do not fit the real GPUs are searched on the CPU."""

    name = "cuda"

    def __init__(self, workers: Workers, may_yield: bool) -> None:
        self._driver, self._workers, self._may_yield = backends.find_driver(), workers, may_yield

    def build(
        self, batches: backend.Numbered, windows: int, sketching: Sketching, shape: TableShape
    ) -> Condensed:
        devices = CudaDevices(self._driver, 1)
        first, *more = building.build(devices, batches, windows, sketching, shape)
        return condensed.joined([first, *more], shape.limit, self._workers.each) if more else first

    def load(self, tables: backend.OnGpus, targets: Targets, sketching: Sketching) -> Chain:
        devices = CudaDevices(self._driver, tables[-1][0] + 1)
        try:
            chain = CudaChain(devices, tables, targets, sketching)
        except CapacityError as error:
            if not self._may_yield:
                raise
            warn(f"searching on the CPU, for {error}")
            return CpuBackend(self._workers).load(tables, targets, sketching)
        for _, table in tables:
            for array in table[:3]:
                let_go(array)
        return _Loaded(chain)


class _Loaded:
    def __init__(self, chain: CudaChain) -> None:
        self._chain = chain

    def sketch(self, mates: Sequence[Sequences], spans: UInt32s) -> Found:
        return Found(*self._chain.query(mates, spans))

    def search(self, found: Found, gpu: int) -> None:
        pass

    def close(self) -> None:
        del self._chain  # and with it the GPUs' memory
