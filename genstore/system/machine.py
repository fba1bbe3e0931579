"""The hardware of one simulation, and what a stage's work costs on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import simpy

from genstore.basis import Stated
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
from genstore.system.hosts import FREE_PER_S, HostConfig
from genstore.system.placement import Spot

LAUNCHES = "launches"  # the operation that costs `gpu.launch_s` on a GPU, and nothing elsewhere
_ADDRESS_BYTES = 4  # of a lookup that crosses a channel


class Machine:
    """A drive, a host, and the accelerators and GPUs that the pipelines on it ask for."""

    def __init__(self, config: SystemConfig, gpus: int = 0, steady: bool = False) -> None:
        self.config = config
        self.clock = Clock()
        self.drive = Device(self.clock, config.ganged, steady)
        self.next_sample: tuple[float, simpy.Event] | None = None  # of a timeline
        self.is_rough = False  # for the many replays of a sensitivity study
        host = config.host
        self.cpu, self._host_accelerator = Station(self.clock), Station(self.clock)
        self.io_stack = Bus(self.clock, host.io_stack_bytes_per_s)
        self._dram = Memory(
            self.clock,
            "host.dram_bytes",
            host.dram_bytes,
            host.dram_bytes_per_s,
            host.dram_access_bytes,
            host.dram_accesses_per_s,
        )
        # Data is striped evenly, so the fullest port sets the pace of all.
        self._ports = -(-config.drives // host.drives_per_port) if host.drives_per_port > 1 else 0
        rate = host.port_bytes_per_s * config.drives / min(config.drives, host.drives_per_port)
        self._to_host, self._from_host = Bus(self.clock, rate), Bus(self.clock, rate)
        self._accelerators: dict[str, tuple[Unit, Station]] = {}
        self._demands: defaultdict[tuple[str, str, Station], float] = defaultdict(float)
        self._lookups: defaultdict[Memory, int] = defaultdict(int)
        self._fabric = Fabric(self.clock, config.gpu_config, gpus) if gpus else None

    @property
    def gpus(self) -> Fabric:
        assert self._fabric is not None  # `check_gpus` has seen to it
        return self._fabric

    def memory(self, spot: Spot) -> Memory:
        if spot.gpu is not None:
            return self.gpus.memories[spot.gpu]
        return self._dram if spot.site == Site.HOST else self.drive.dram

    def route(self, source: Spot, target: Spot, urgent: bool = False) -> list[Leg]:
        """All that data crosses between two spots, in order.

        What enters or leaves the host's side is written to its DRAM and read from it, unless it
        goes between a drive and a GPU that has direct access to storage.
        """
        inward = source.site == Site.HOST != target.site
        outward = target.site == Site.HOST != source.site
        in_drive = self.drive.route(source.site, target.site, urgent)
        on_gpus = self.gpus.route(source.gpu, target.gpu) if source.gpu != target.gpu else []
        on_cpu = [spot.site == Site.HOST and spot.gpu is None for spot in (source, target)]
        is_relayed = (inward or outward) and not self.config.gpu_config.direct_storage
        is_staged = on_cpu[0] != on_cpu[1] or is_relayed
        staging = [Leg(self._dram, copies=2)] * is_staged
        port = self._to_host if outward else self._from_host
        ports = [Leg(port, priority=0 if urgent else 1)] * (self._ports > 0 and (inward or outward))
        if source.gpu is None and not inward:
            return in_drive + ports + staging + on_gpus
        return on_gpus + staging + ports + in_drive

    def exchange(self, collective: Collective, on_host: bool, owner: str) -> Process:
        """With every stage on the host, a collective is a copy within its DRAM."""
        if on_host:
            yield self._dram.move(2 * sum(map(sum, collective.nbytes)))
        else:
            plan = plan_for(collective, self.config.gpu_config)
            yield from self.gpus.exchange(owner + collective.name, phases(plan, collective.nbytes))

    def charges(self, node: Node, spot: Spot, trace: Trace, nodes: Sequence[Node]) -> list[Charge]:
        """The stations that a stage holds at this spot. `nodes` are those of its round."""
        stage, pools = node.name, [self._accelerator(unit) for unit in spot.units]
        tables = [f"units.{unit.name}.rates" for unit in spot.units]
        if spot.gpu is not None:
            pools = [(self.gpus.cores[spot.gpu], self._gpu_rates(trace.gpu_rates))]
            tables = ["gpu.rates"]
        elif not pools:
            rates = host_rates(self.config.host, trace, node, nodes)
            pools, tables = [self._processor(spot.site, rates, trace)], ["host.rates"]
            if spot.site == Site.HOST and self.config.host.accelerator_rates:
                pools.insert(0, (self._host_accelerator, dict(self.config.host.accelerator_rates)))
                tables.insert(0, "host.accelerator_rates")
        free = {LAUNCHES, *(op for op, rate in trace.host_rates.items() if rate == FREE_PER_S)}
        owners = {op: station for station, rates in reversed(pools) for op in rates}

        def compute(
            keys: str, station: Station, rates: Mapping[str, float], work: Work
        ) -> tuple[float, int]:
            for op, count in work.ops.items():
                if count and op not in owners and op not in free:
                    table = "host_rates" if spot.gpu is None else "gpu_rates"
                    lacking = " or ".join(u.name for u in spot.units) or f"the pipeline's {table}"
                    known = ", ".join(map(repr, sorted(owners))) or "nothing"
                    raise ConfigError(
                        f"stage {stage!r} counts {op!r}: no rate in {lacking}; "
                        f"there are rates for {known}"
                    )
            seconds = 0.0
            for op, count in work.ops.items():
                if count and owners.get(op) is station:
                    self._demands[keys, op, station] += (each := count / rates[op])
                    seconds += each
            return seconds, sum(work.bytes_in) if seconds else 0

        def look_up(work: Work) -> tuple[float, int]:
            if work.lookups:
                self._lookups[memory] += work.lookups
            return memory.lookup_cost(work.lookups, work.lookup_bytes)

        def over_channels(work: Work) -> tuple[float, int]:
            nbytes = work.lookups * _ADDRESS_BYTES + work.lookup_bytes
            return nbytes / channels.bytes_per_s, nbytes

        memory, channels = self.memory(spot), self.drive.flash.all_channels
        held = [
            Charge(pool[0], partial(compute, keys, *pool))
            for keys, pool in zip(tables, pools, strict=True)
        ]
        held.append(Charge(memory, look_up))
        if spot.site <= Site.DIE:  # its tables are in the drive's DRAM
            held.append(Charge(channels, over_channels))
        is_known = isinstance(node.work, Sequence) and node.work
        if is_known and not any(work.uses_flash for work in node.work):
            return held
        # A random page may lie on any die, so it passes through the drive's DRAM.
        drive = Spot(Site.DRIVE)
        staged = self.route(Spot(Site.CHANNEL), drive) if spot.site == Site.DRIVE else []
        outward, inward = staged + self.route(drive, spot), self.route(spot, drive) + staged
        return held + self.drive.access_prices(outward, inward)

    def _gpu_rates(self, on_a_v100: Mapping[str, float]) -> dict[str, float]:
        gpu = self.config.gpu_config
        launches = {LAUNCHES: 1 / gpu.launch_s} if gpu.launch_s else {}
        return {op: rate * gpu.speed for op, rate in on_a_v100.items()} | launches | dict(gpu.rates)

    def _processor(
        self, site: Site, on_a_core: Mapping[str, float], trace: Trace
    ) -> tuple[Station, dict[str, float]]:
        """A CPU and its rates. An operation is spread over as many cores as it can use."""
        ssd, on_host = self.drive.config, site == Site.HOST
        cores, speed = (self.config.host.cores, 1.0) if on_host else (ssd.cores, ssd.core_speed)
        most = {op: r.basis.cores for op, r in trace.host_rates.items() if isinstance(r, Stated)}
        rates = {op: r * (min(cores, most.get(op) or cores) * speed) for op, r in on_a_core.items()}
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
        return drives * unit.count(ssd.channels, ssd.dies_per_channel, ssd.planes_per_die)

    def demands(self) -> dict[str, tuple[float, float]]:
        """For each rate's key: the seconds charged at that rate, and all that its part was busy.

        Of several GPUs, the one with the most such seconds counts.
        """
        rows = [(s, f"{keys}.{op}", part) for (keys, op, part), s in self._demands.items()]
        for memory, lookups in self._lookups.items():
            rows += [(s, key, memory) for key, s in memory.lookup_limits(lookups).items()]
        return {key: (s, part.busy_s) for s, key, part in sorted(rows, key=lambda row: row[0])}

    def stations(self) -> dict[str, Station]:
        """The accelerators, the host's parts and the GPUs, by their names in `components`."""
        host = {"port": self._to_host, "port_to_drives": self._from_host, "cpu": self.cpu}
        host |= {"dram": self._dram, "accelerator": self._host_accelerator}
        named = {f"host_{name}": s for name, s in (host | {"io_stack": self.io_stack}).items()}
        gpus = {f"gpu{i}": s for i, s in enumerate(self._fabric.cores if self._fabric else ())}
        return named | gpus | {name: s for name, (_, s) in self._accelerators.items()}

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
        buses = {"host_port": self._to_host, "host_port_to_drives": self._from_host}
        ports = [
            Component(n, self._ports, b.busy_s, b.bytes, 0, 0) for n, b in buses.items() if b.bytes
        ]
        # The ganged drive has one DRAM and one link, which stand for those of every drive.
        drives = [
            replace(c, instances=max(c.instances, self.config.drives))
            for c in self.drive.components()
        ]
        return (
            drives
            + accelerators
            + ports
            + [
                Component(name, 1, station.busy_s, station.bytes, active, idle)
                for name, station, active, idle in host_parts
            ]
            + (self._fabric.components() if self._fabric else [])
        )


def host_rates(
    host: HostConfig, trace: Trace, node: Node, nodes: Sequence[Node]
) -> dict[str, float]:
    """On one core, for this stage. Some fall with the size of what it searches.

    A host's own rate that has a basis was found at the size where it is used, and holds at any.
    """
    rates = {**trace.host_rates, **host.rates}
    barriers = [each for each in nodes if each.name in node.barriers]
    for op, rate in trace.host_rates.items():
        is_fixed = isinstance(own := host.rates.get(op), Stated) and not own.basis.slowdowns
        if isinstance(rate, Stated) and rate.basis.slowdowns and not is_fixed:
            held = [*node.tables.values(), *(w.bytes_out for n in barriers for w in n.work)]
            sizes, slowdowns = np.log(rate.basis.slowdowns).T
            rates[op] /= float(np.exp(np.interp(np.log(max(1, sum(held))), sizes, slowdowns)))
    return rates
