"""The hardware of one simulation, and what a stage's work costs on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import simpy

from genstore.errors import ConfigError
from genstore.gpu.copies import phases
from genstore.gpu.fabric import Fabric
from genstore.sim.buffer import Leg
from genstore.sim.clock import Clock, Process
from genstore.sim.collective import Collective
from genstore.sim.flow import Charge
from genstore.sim.station import Bus, Component, Memory, Station
from genstore.sim.trace import Node, Trace
from genstore.sim.unit import Site, Unit
from genstore.sim.work import Work
from genstore.ssd.device import Device
from genstore.system.config import SystemConfig
from genstore.system.gpus import plan_for
from genstore.system.placement import Spot

LAUNCHES = "launches"  # the operation that costs `gpu.launch_s` on a GPU, and nothing elsewhere
# An operation with this rate in a pipeline costs nothing anywhere, unless hardware has its own.
FREE_PER_S = 1e18


class Machine:
    """A drive, a host, and the accelerators and GPUs that the pipelines on it ask for."""

    def __init__(self, config: SystemConfig, gpus: int = 0, steady: bool = False) -> None:
        self.config = config
        self.clock = Clock()
        self.drive = Device(self.clock, config.ganged, steady)
        self.next_sample: tuple[float, simpy.Event] | None = None  # of a timeline
        host = config.host
        self.cpu, self._host_accelerator = Station(self.clock), Station(self.clock)
        self.io_stack = Bus(self.clock, host.io_stack_bytes_per_s)
        self._dram = Memory(
            self.clock,
            "host.dram_bytes",
            host.dram_bytes,
            host.dram_bytes_per_s,
            host.dram_access_bytes,
        )
        self._accelerators: dict[str, tuple[Unit, Station]] = {}
        self._fabric = Fabric(self.clock, config.gpu_config, gpus) if gpus else None

    @property
    def gpus(self) -> Fabric:
        assert self._fabric is not None  # `check_gpus` has seen to it
        return self._fabric

    def memory(self, spot: Spot) -> Memory:
        if spot.gpu is not None:
            return self.gpus.memories[spot.gpu]
        return self._dram if spot.site == Site.HOST else self.drive.dram

    def route(self, source: Spot, target: Spot, urgent: bool) -> list[Leg]:
        """Data between the drive and a GPU passes through the host."""
        legs = self.drive.route(source.site, target.site, urgent)
        if source.gpu == target.gpu:
            return legs
        gpu_legs = self.gpus.route(source.gpu, target.gpu)
        return legs + gpu_legs if source.gpu is None else gpu_legs + legs

    def exchange(self, collective: Collective, on_host: bool, owner: str) -> Process:
        """With every stage on the host, a collective is a copy within its DRAM."""
        if on_host:
            yield self._dram.move(2 * sum(map(sum, collective.nbytes)))
        else:
            plan = plan_for(collective, self.config.gpu_config)
            yield from self.gpus.exchange(owner + collective.name, phases(plan, collective.nbytes))

    def charges(self, node: Node, spot: Spot, trace: Trace) -> list[Charge]:
        """The stations that a stage holds at this spot."""
        stage, pools = node.name, [self._accelerator(unit) for unit in spot.units]
        if spot.gpu is not None:
            pools = [(self.gpus.cores[spot.gpu], self._gpu_rates(trace.gpu_rates))]
        elif not pools:
            pools = [self._processor(spot.site, trace.host_rates)]
            if spot.site == Site.HOST and self.config.host.accelerator_rates:
                pools.insert(0, (self._host_accelerator, dict(self.config.host.accelerator_rates)))
        free = {LAUNCHES, *(op for op, rate in trace.host_rates.items() if rate == FREE_PER_S)}
        owners = {op: station for station, rates in reversed(pools) for op in rates}

        def compute(station: Station, rates: Mapping[str, float], work: Work) -> tuple[float, int]:
            for op, count in work.ops.items():
                if count and op not in owners and op not in free:
                    table = "host_rates" if spot.gpu is None else "gpu_rates"
                    lacking = " or ".join(u.name for u in spot.units) or f"the pipeline's {table}"
                    raise ConfigError(f"stage {stage!r} counts {op!r}: no rate in {lacking}")
            seconds = sum(n / rates[op] for op, n in work.ops.items() if owners.get(op) is station)
            return seconds, sum(work.bytes_in) if seconds else 0

        def look_up(work: Work) -> tuple[float, int]:
            nbytes = memory.lookup_bytes(work.lookups, work.lookup_bytes)
            return nbytes / memory.bytes_per_s, nbytes

        memory = self.memory(spot)
        computing = [Charge(station, partial(compute, station, rates)) for station, rates in pools]
        is_known = isinstance(node.work, Sequence) and node.work
        if is_known and not any(work.uses_flash for work in node.work):
            return [*computing, Charge(memory, look_up)]
        return [*computing, Charge(memory, look_up), *self.drive.access_prices(spot.site)]

    def _gpu_rates(self, on_a_v100: Mapping[str, float]) -> dict[str, float]:
        gpu = self.config.gpu_config
        launches = {LAUNCHES: 1 / gpu.launch_s} if gpu.launch_s else {}
        return {op: rate * gpu.speed for op, rate in on_a_v100.items()} | launches | dict(gpu.rates)

    def _processor(
        self, site: Site, host_rates: Mapping[str, float]
    ) -> tuple[Station, dict[str, float]]:
        """A CPU and its rates. A stage's work is spread over all of its cores."""
        host, ssd = self.config.host, self.drive.config
        on_host = site == Site.HOST
        host_cores = host.cores if on_host else ssd.cores * ssd.core_speed
        rates = {op: rate * host_cores for op, rate in {**host_rates, **host.rates}.items()}
        return self.cpu if on_host else self.drive.cores, rates

    def _accelerator(self, described: Unit) -> tuple[Station, dict[str, float]]:
        """All instances of a unit and their joint rates. Striping gives each an equal share."""
        unit = self.config.tuned(described)
        if unit.name not in self._accelerators:
            if unit.name in {component.name for component in self.components()}:
                raise ConfigError(f"a unit cannot be named {unit.name!r}: the machine has one")
            self._accelerators[unit.name] = unit, Station(self.clock)
        known, station = self._accelerators[unit.name]
        if known != unit:
            raise ConfigError(f"two different units are both named {unit.name!r}")
        return station, {op: rate * self._count(unit) for op, rate in unit.rates.items()}

    def _count(self, unit: Unit) -> int:
        ssd, drives = self.config.ssd, 1 if unit.site == Site.HOST else self.config.drives
        return drives * unit.count(ssd.channels, ssd.dies_per_channel)

    def components(self) -> list[Component]:
        host = self.config.host
        accelerators = [
            Component(
                unit.name,
                self._count(unit),
                station.busy_s,
                station.bytes,
                unit.active_watts,
                unit.idle_watts,
                unit.area_mm2 * self._count(unit),
            )
            for unit, station in self._accelerators.values()
        ]
        host_parts = [
            ("host_cpu", self.cpu, host.cpu_active_watts, host.cpu_idle_watts),
            ("host_dram", self._dram, host.dram_active_watts, host.dram_idle_watts),
        ]
        if host.accelerator_rates:
            powers = host.accelerator_active_watts, host.accelerator_idle_watts
            host_parts.append(("host_accelerator", self._host_accelerator, *powers))
        if self.io_stack.bytes or self.io_stack.busy_s:
            host_parts.append(("host_io_stack", self.io_stack, 0.0, 0.0))
        # The ganged drive has one DRAM and one link, which stand for those of every drive.
        drives = [
            replace(c, instances=max(c.instances, self.config.drives))
            for c in self.drive.components()
        ]
        return (
            drives
            + accelerators
            + [
                Component(name, 1, station.busy_s, station.bytes, active, idle)
                for name, station, active, idle in host_parts
            ]
            + (self._fabric.components() if self._fabric else [])
        )
