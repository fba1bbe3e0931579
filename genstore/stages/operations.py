"""`Operation`: the cost of a kernel on a simulated GPU, and the rates that pipelines share."""

from typing import NamedTuple

from genstore.basis import assumed, measured
from genstore.gpu.config import GpuConfig
from genstore.sim.work import Work
from genstore.system import hosts, machine

FREE_PER_S, LAUNCHES = hosts.FREE_PER_S, machine.LAUNCHES
V100_BYTES_PER_S = GpuConfig.memory_bytes_per_s
# An insert or a lookup touches about one random place in memory.
_WARPCORE = measured("WarpCore on a GV100 (Jünger et al., arXiv:2009.07914)", 0.7, 1.5)
RANDOM_WRITES_PER_S = _WARPCORE.of(1.6e9)
RANDOM_READS_PER_S = _WARPCORE.of(GpuConfig.memory_accesses_per_s)
_STREAMING = assumed("it is bound by the bytes that it reads and writes", 0.5, 1)
_KERNELS = measured("genstore's kernels on a Zen 3, rounded")


class Operation(NamedTuple):
    """The cost of a data-parallel GPU operation, such as a sort's pass or a hash table's insert.

    Attributes:
        gpu_rate: Items a second on a V100.
        host_rate: Items a second on one CPU core.
        launches: The kernel launches that it takes, however many items there are.

    Examples:
        >>> from genstore import stages
        >>> stages.Operation("hash", gpu_rate=50e9, host_rate=500e6, launches=1).on(1000).ops
        {'hash': 1000, 'launches': 1}
    """

    name: str
    gpu_rate: float
    host_rate: float
    launches: int

    @classmethod
    def streaming(cls, name: str, nbytes: int, host_rate: float, launches: int) -> "Operation":
        """An operation bound by GPU memory bandwidth, which moves `nbytes` for each item."""
        return cls.random(name, _STREAMING.of(V100_BYTES_PER_S / nbytes), host_rate, launches)

    @classmethod
    def random(cls, name: str, gpu_rate: float, host_rate: float, launches: int) -> "Operation":
        """An operation bound by random memory accesses, at `gpu_rate` items a second on a V100."""
        return cls(name, gpu_rate, _KERNELS.of(host_rate), launches)

    def on(self, count: int) -> Work:
        """The `Work` of applying the operation to `count` items, with its launches."""
        return Work(ops={self.name: count, LAUNCHES: self.launches if count else 0})


# Of a pair of 32-bit numbers. A multisplit counts, scans and moves: three launches.
SPLIT = Operation.streaming("split", 4 + 2 * 8, 300e6, 3)
