"""What kernels cost on a simulated GPU, where several systems share them."""

from typing import NamedTuple

from genstore.gpu.config import GpuConfig
from genstore.sim.work import Work
from genstore.system import machine

FREE_PER_S, LAUNCHES = machine.FREE_PER_S, machine.LAUNCHES
V100_BYTES_PER_S = GpuConfig.memory_bytes_per_s
# WarpCore's inserts and lookups on a GV100 (Jünger et al., arXiv:2009.07914). Each touches about
# one random place in memory.
RANDOM_WRITES_PER_S, RANDOM_READS_PER_S = 1.6e9, 4.3e9


class Operation(NamedTuple):
    """Something done to each of a GPU's items.

    Attributes:
        gpu_rate: A second on a V100. Streaming is bound by the bytes that it reads and writes.
        host_rate: A second on one core: these kernels on an AMD EPYC (Zen 3), rounded.
        launches: The kernels that it takes, however many items there are.
    """

    name: str
    gpu_rate: float
    host_rate: float
    launches: int

    def on(self, count: int) -> Work:
        return Work(ops={self.name: count, LAUNCHES: self.launches if count else 0})


# Of a pair of 32-bit numbers. A multisplit counts, scans and moves: three launches.
SPLIT = Operation("split", V100_BYTES_PER_S / (4 + 2 * 8), 300e6, 3)
