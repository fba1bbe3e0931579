"""A machine's GPUs and their links, and the machines of the multi-GPU thesis."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from genstore.basis import assumed, fitted, measured, published
from genstore.config import Config, option
from genstore.gpu.topology import Topology, parse
from genstore.sim.collective import STRATEGIES

# Thesis 4.3.1: the ring 0-3-2-1-5-6-7-4 twice, and the ring 0-1-3-7-5-4-6-2.
_DGX_1 = (
    "0-1:1 0-2:1 0-3:2 0-4:2 1-2:2 1-3:1 1-5:2 2-3:2 2-6:1 3-7:1 4-5:1 4-6:1 4-7:2 5-6:2 5-7:1 "
    "6-7:2"
)
# Thesis 4.7.4: one link each of 2-3 and 6-7 goes to 2-6 and 3-7.
_ALTERNATIVE = (
    "0-1:1 0-2:1 0-3:2 0-4:2 1-2:2 1-3:1 1-5:2 2-3:1 2-6:2 3-7:2 4-5:1 4-6:1 4-7:2 5-6:2 5-7:1 "
    "6-7:1"
)
_V100_MEMORY_BYTES_PER_S = 900e9
_THESIS, _DATA_SHEET = published("thesis 4.1"), published("NVIDIA's data sheet")
_IDLE = assumed("usual for a card with no work", 0.7, 1.5)
_LIKE_MEMORY = assumed("kernels that sort and hash are as fast as the memory", 0.7, 1.4)


@dataclass(frozen=True)
class GpuConfig(Config):
    """A machine's identical GPUs and their links. The defaults are a DGX-1 with eight V100s.

    Settings:
        preset: A whole machine. It sets every other key, and is applied first.

    Attributes:
        name: The GPU's label in summaries.
        topology: The NVLinks, in any form that `gs.topology` takes: "0-1:2" joins GPUs 0 and 1 by
            two.
        speed: Multiplies the pipeline's rates of operations, which are a V100's.
        rates: Operations a second on one GPU, in place of the pipeline's rate times `speed`.
        memory_bytes: Capacity of one GPU's memory.
        memory_bytes_per_s: Bandwidth of that memory.
        memory_access_bytes: Sector size: the least that one random access transfers.
        memory_accesses_per_s: Limit on random accesses, such as hash-table lookups.
        nvlink_bytes_per_s: Bandwidth of one NVLink, one way.
        pcie_bytes_per_s: Bandwidth one way between the host and a PCIe switch; also of the one
            path that GPUs without an NVLink share.
        gpus_per_pcie_switch: GPUs that share one switch's link to the host.
        direct_storage: Whether data from the SSD bypasses the host's DRAM (GPUDirect Storage).
        launch_s: Time to launch a kernel or a copy, or to synchronise one GPU.
        buffer_bytes: Each half of the double buffer of a stream to or from a GPU.
        strategy: How every collective is routed. `recorded` keeps the pipeline's own choice.
        planning_s: Real time that the solver may spend on one transfer plan.
        active_watts: Power of one busy GPU.
        idle_watts: Power of one idle GPU.
    """

    section = "gpu"

    name: str = "V100"
    topology: str = _DGX_1
    speed: float = option(1.0, _THESIS)
    rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    memory_bytes: int = option(32 * 2**30, _THESIS)
    memory_bytes_per_s: float = option(_V100_MEMORY_BYTES_PER_S, _THESIS)
    memory_access_bytes: int = option(32, _DATA_SHEET)
    memory_accesses_per_s: float = option(4.3e9, measured("WarpCore's lookups on a GV100", 1, 2))
    nvlink_bytes_per_s: float = option(
        24.2e9, measured("one link, by Gossip's authors", 0.95, 1.03)
    )
    pcie_bytes_per_s: float = option(13e9, fitted("Gossip's direct plans", 0.85, 1.15))
    gpus_per_pcie_switch: int = option(2, assumed("as in a DGX-1", 1, 1))
    direct_storage: bool = option(False, assumed("the thesis's machines lack it", 1, 1))
    launch_s: float = option(7e-6, fitted("Gossip's smallest collectives", 0.6, 1.6), zero=True)
    buffer_bytes: int = option(16 * 2**20, assumed("double buffers at both ends of a stream"))
    strategy: str = option("recorded", choices=["recorded", *STRATEGIES])
    planning_s: float = option(20.0, zero=True)
    active_watts: float = option(300.0, _DATA_SHEET.but(low=0.6), zero=True)  # the board's limit
    idle_watts: float = option(45.0, _IDLE, zero=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "topology", str(self.links))

    @property
    def links(self) -> Topology:
        return parse(self.topology)

    def first(self, gpus: int) -> Topology:
        return self.links.first(gpus)


def _with_memory(nbytes: int, bytes_per_s: float) -> dict[str, float]:
    speed = bytes_per_s / _V100_MEMORY_BYTES_PER_S
    rates = {"speed": speed, "memory_accesses_per_s": speed * GpuConfig.memory_accesses_per_s}
    memory = {"memory_bytes": nbytes, "memory_bytes_per_s": bytes_per_s}
    return _DATA_SHEET.each(memory) | _LIKE_MEMORY.each(rates)


P100_NVLINK_BYTES_PER_S = fitted("the scatter of thesis 4.7.2", 0.95, 1.05).of(19.0e9)

DEFAULT_GPUS = "dgx-1"
GPU_PRESETS = {
    "dgx-1": GpuConfig(),
    "dgx-1-quad": GpuConfig(topology=str(parse(_DGX_1).first(4))),
    "dgx-1-alternative": GpuConfig(topology=_ALTERNATIVE),
    "p100-quad": GpuConfig("P100", "0-1:1 0-2:1 0-3:2 1-2:2 1-3:1 2-3:1").replace(
        **_with_memory(16 * 2**30, 732e9),
        nvlink_bytes_per_s=P100_NVLINK_BYTES_PER_S,
        idle_watts=_IDLE.of(35),
    ),
    "dgx-h100": GpuConfig("H100", " ".join(f"{gpu}-switch:18" for gpu in range(8))).replace(
        **_with_memory(80 * 2**30, 3350e9),
        nvlink_bytes_per_s=measured("p2pBandwidthLatencyTest on an HGX H100", 0.9, 1.1).of(
            376e9 / 18
        ),
        pcie_bytes_per_s=assumed("PCIe 5: four times PCIe 3", 0.85, 1.15).of(52e9),
        gpus_per_pcie_switch=_DATA_SHEET.of(1),
        active_watts=_DATA_SHEET.but(low=0.6).of(700),
        idle_watts=_IDLE.of(70),
    ),
}
