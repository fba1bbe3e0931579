"""The simulated GPUs with their NVLinks and PCIe links, and the timing of collectives on them."""

import math
from collections.abc import Iterable, Sequence

import simpy

from genstore.gpu.config import GpuConfig
from genstore.gpu.copies import Phase
from genstore.sim.buffer import Leg
from genstore.sim.clock import Process
from genstore.sim.station import Component, Memory, Station
from genstore.sim.wire import Wire


class Fabric:
    """The first `gpus` GPUs of a machine.

    Attributes:
        cores: Each GPU runs one kernel at a time.
    """

    def __init__(self, env: simpy.Environment, config: GpuConfig, gpus: int) -> None:
        self.config, self.topology = config, config.first(gpus)
        self._env = env
        self.cores = [Station(env) for _ in range(gpus)]
        memory = config.memory_bytes, config.memory_bytes_per_s, config.memory_access_bytes
        self.memories = [
            Memory(env, "gpu.memory_bytes", *memory, config.memory_accesses_per_s)
            for _ in range(gpus)
        ]
        widths = {
            connection: self.topology.links[a][b]
            for a, b in self.topology.neighbours
            for connection in self.topology.connections(a, b)
        }
        self._nvlinks = {c: Wire(env, n * config.nvlink_bytes_per_s) for c, n in widths.items()}
        switches = range(-(-gpus // config.gpus_per_pcie_switch))
        self._to_gpus = [Wire(env, config.pcie_bytes_per_s) for _ in switches]
        self._from_gpus = [Wire(env, config.pcie_bytes_per_s) for _ in switches]
        # Copies between GPUs that have no NVLink all pass through the host's root complexes.
        self._between_gpus = Wire(env, config.pcie_bytes_per_s)
        self._launcher = Wire(env, math.inf)  # the host's thread, which moves no data

    def route(self, source: int | None, target: int | None) -> list[Leg]:
        """The links between two GPUs, where None is the host."""
        sharing = self.config.gpus_per_pcie_switch
        if source is None:
            return [] if target is None else [Leg(self._to_gpus[target // sharing])]
        if target is None:
            return [Leg(self._from_gpus[source // sharing])]
        if source == target:
            return []
        nvlinks = [self._nvlinks[c] for c in self.topology.connections(source, target)]
        return [Leg(bus) for bus in nvlinks or [self._between_gpus]]

    def exchange(self, name: str, phases: Iterable[Phase]) -> Process:
        """Play a collective. Before and after each phase the host synchronises every GPU."""
        synchronising_s = len(self.cores) * self.config.launch_s
        for phase in phases:
            for gpu, lengths in enumerate(zip(*phase.lengths, strict=True)):
                self.memories[gpu].allocate(f"{name} on GPU {gpu}", sum(lengths))
            yield self._launcher.hold(synchronising_s)
            yield from self._launch(phase)
            yield self._launcher.hold(synchronising_s)
        for gpu, memory in enumerate(self.memories):
            memory.free(f"{name} on GPU {gpu}")

    def _launch(self, phase: Phase) -> Process:
        """The host queues one copy after another, each on the stream of its pair of GPUs."""
        launched: list[simpy.Event] = []
        streams: dict[tuple[int, int], simpy.Event] = {}
        for (a, _, _), (b, _, _), nbytes, after in phase.copies:
            yield self._launcher.hold(self.config.launch_s)
            # A copy inside a GPU takes all of its memory's bandwidth, and stalls its links.
            earlier = [streams[pair] for pair in ((a, b), (a, a), (b, b)) if pair in streams]
            earlier += [] if after is None else [launched[after]]
            legs = self.route(a, b) or [Leg(self.memories[a], copies=2)]  # read, then written
            streams[a, b] = self._env.process(_copy(earlier, legs, nbytes))
            launched.append(streams[a, b])
        for last in streams.values():
            yield last

    def components(self) -> list[Component]:
        """Links and memories count with their busiest, and draw their power through the GPUs."""
        watts = self.config.active_watts, self.config.idle_watts
        rows = [
            Component(f"gpu{gpu}", 1, cores.busy_s, cores.bytes, *watts)
            for gpu, cores in enumerate(self.cores)
        ]
        groups: dict[str, Sequence[Station]] = {
            "gpu_memory": self.memories,
            "nvlink": list(self._nvlinks.values()),
            "pcie_to_gpus": self._to_gpus,
            "pcie_from_gpus": self._from_gpus,
            "pcie_between_gpus": [self._between_gpus],
            "gpu_launcher": [self._launcher],
        }
        for name, parts in groups.items():
            nbytes = sum(part.bytes for part in parts)
            if name == "nvlink" and self.topology.switched:
                nbytes //= 2  # into the switch and out of it is one passage
            if parts:
                busy_s = max(part.busy_s for part in parts)
                rows.append(Component(name, len(parts), busy_s, nbytes, 0.0, 0.0))
        return rows


def _copy(earlier: list[simpy.Event], legs: list[Leg], nbytes: int) -> Process:
    """A switch cuts through, so a copy takes its way in and its way out at once."""
    for event in earlier:
        yield event
    for moved in [leg.bus.move(nbytes * leg.copies) for leg in legs]:
        yield moved
