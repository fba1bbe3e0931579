"""A machine's GPUs and their links, and the machines of the multi-GPU thesis."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
_V100_MEMORY_BYTES_PER_S = 900e9  # thesis 4.1


@dataclass(frozen=True)
class GpuConfig(Config):
    """The defaults are the thesis's DGX-1. `docs/gpus.md` gives each key's source."""

    section = "gpu"

    name: str = "V100"
    topology: str = _DGX_1
    # A pipeline brings the rates of a V100. This GPU reaches `speed` times those, or `rates`.
    speed: float = 1.0
    rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    memory_bytes: int = 32 * 2**30
    memory_bytes_per_s: float = _V100_MEMORY_BYTES_PER_S
    memory_access_bytes: int = 32  # a sector
    nvlink_bytes_per_s: float = 24.2e9  # one link, one way, as Gossip's authors measured it
    pcie_bytes_per_s: float = 13e9  # fitted to their direct plans
    gpus_per_pcie_switch: int = 2
    launch_s: float = option(7e-6, zero=True)  # fitted to their smallest collectives
    buffer_bytes: int = 16 * 2**20  # each of the two at either end of an edge; assumed
    strategy: str = option("recorded", choices=["recorded", *STRATEGIES])
    planning_s: float = option(20.0, zero=True)
    active_watts: float = option(300.0, zero=True)  # the board's limit
    idle_watts: float = option(45.0, zero=True)  # assumed

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "topology", str(self.links))

    @property
    def links(self) -> Topology:
        return parse(self.topology)

    def first(self, gpus: int) -> Topology:
        return self.links.first(gpus)


def _with_memory(bytes_per_s: float) -> dict[str, float]:
    """Kernels that sort and hash are taken to be as fast as the memory."""
    return {"memory_bytes_per_s": bytes_per_s, "speed": bytes_per_s / _V100_MEMORY_BYTES_PER_S}


P100_NVLINK_BYTES_PER_S = 19.0e9  # fitted to the scatter of thesis 4.7.2; 20e9 on the wire

DEFAULT_GPUS = "dgx-1"
GPU_PRESETS = {
    "dgx-1": GpuConfig(),
    "dgx-1-quad": GpuConfig(topology=str(parse(_DGX_1).first(4))),
    "dgx-1-alternative": GpuConfig(topology=_ALTERNATIVE),
    "p100-quad": GpuConfig("P100", "0-1:1 0-2:1 0-3:2 1-2:2 1-3:1 2-3:1").replace(
        **_with_memory(732e9),
        memory_bytes="16 GiB",
        nvlink_bytes_per_s=P100_NVLINK_BYTES_PER_S,
        idle_watts=35,
    ),
    "dgx-h100": GpuConfig("H100", " ".join(f"{gpu}-switch:18" for gpu in range(8))).replace(
        **_with_memory(3350e9),
        memory_bytes="80 GiB",
        nvlink_bytes_per_s=376e9 / 18,  # p2pBandwidthLatencyTest on an HGX H100
        pcie_bytes_per_s=52e9,  # two generations on, each twice as fast
        gpus_per_pcie_switch=1,
        active_watts=700,
        idle_watts=70,
    ),
}
