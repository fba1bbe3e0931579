"""Plays traces on a machine and reads off what they cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from genstore.errors import ConfigError, unknown
from genstore.sim.clock import Process
from genstore.sim.collective import gpu_numbered
from genstore.sim.station import Component
from genstore.sim.trace import Node, Trace
from genstore.sim.unit import Site, Unit
from genstore.sim.work import Work
from genstore.ssd.layout import check_flash
from genstore.system.config import SystemConfig
from genstore.system.machine import Machine
from genstore.system.ordinary import IoHost, IoLoad, Served
from genstore.system.overflow import fitted
from genstore.system.placement import Placement, check_stages, pipelined, place
from genstore.system.wiring import Round


@dataclass(frozen=True)
class Cost:
    """The machine's counters at one moment, as a rule when a pipeline ended.

    Attributes:
        round_seconds: How long each round of that pipeline took.
        served: For ordinary I/O.
    """

    seconds: float
    flash_bytes: int
    link_bytes: int
    components: tuple[Component, ...]
    round_seconds: tuple[float, ...] = ()
    served: Served | None = None

    @classmethod
    def so_far(cls, machine: Machine | IoHost) -> "Cost":
        drive, components = machine.drive, tuple(machine.components())
        return cls(float(machine.clock.now), drive.flash.bytes_read, drive.link_bytes, components)

    def since(self, earlier: "Cost") -> "Cost":
        """What the counters have gained."""
        before = {part.name: (part.busy_s, part.bytes) for part in earlier.components}
        parts = tuple(
            replace(part, busy_s=part.busy_s - busy_s, bytes=part.bytes - nbytes)
            for part in self.components
            for busy_s, nbytes in [before.get(part.name, (0.0, 0))]
        )
        seconds = self.seconds - earlier.seconds
        moved = self.flash_bytes - earlier.flash_bytes, self.link_bytes - earlier.link_bytes
        return Cost(seconds, *moved, parts, (seconds,))

    @property
    def joules(self) -> float:
        return sum(component.joules(self.seconds) for component in self.components)

    @property
    def bottleneck(self) -> Component:
        return max(self.components, key=lambda component: component.busy_s)

    def utilisation(self, component: Component) -> float:
        return component.busy_s / self.seconds if self.seconds else 0.0


def machine_for(
    traces: Sequence[Trace], config: SystemConfig, placement: Placement, steady: bool = False
) -> Machine:
    """With every stage on the host, a machine needs no GPUs."""
    gpus = 0 if pipelined(placement) == "host" else max(trace.gpus for trace in traces)
    return Machine(config, gpus, steady)


def simulate(traces: Sequence[Trace], config: SystemConfig, placement: Placement) -> list[Cost]:
    """Start all traces at once on one machine."""
    machine, costs = machine_for(traces, config, placement), {}

    def play(trace: Trace) -> Process:
        round_seconds = yield from _play(machine, trace, placement, shared=len(traces) > 1)
        costs[trace.name] = replace(Cost.so_far(machine), round_seconds=round_seconds)

    for trace in traces:
        machine.clock.start(trace.name, play(trace))
    machine.clock.finish()
    return [costs[trace.name] for trace in traces]


def sample(
    trace: Trace, config: SystemConfig, placement: Placement, times: Sequence[float]
) -> list[Cost]:
    """Play a trace, and read the counters at each of `times` and at its end."""
    if trace.requests:
        return list(_serve(trace, config, placement, times))
    machine, costs = machine_for([trace], config, placement), []

    def sampler() -> Process:
        for time in times:
            machine.next_sample = time, machine.clock.timeout(max(0.0, time - machine.clock.now))
            yield machine.next_sample[1]
            costs.append(Cost.so_far(machine))
        machine.next_sample = None

    machine.clock.start("the timeline", sampler())
    machine.clock.start(trace.name, _play(machine, trace, placement))
    machine.clock.finish()
    return [*costs, Cost.so_far(machine)]


def _serve(
    trace: Trace, config: SystemConfig, placement: Placement, times: Sequence[float] = ()
) -> Iterator[Cost]:
    """Ordinary I/O. If the trace has rounds too, requests arrive only until those have ended."""
    if config.drives > 1:
        raise ConfigError("ordinary I/O goes to one drive")
    load, machine, at_its_end = IoLoad.of(trace.requests or {}), None, []
    if trace.rounds:
        machine = machine_for([trace], sharing(config), placement, load.steady)
    host = IoHost(config.ssd, load, machine)

    def job(machine: Machine) -> Process:
        round_seconds = yield from _play(machine, trace, placement, shared=True)
        host.until_s = machine.clock.now
        at_its_end.append(replace(Cost.so_far(machine), round_seconds=round_seconds))

    if machine:
        machine.clock.start(trace.name, job(machine))
    for time in times:
        host.clock.run(time)
        yield Cost.so_far(host)
    served = host.finish()
    yield replace(at_its_end[0] if machine else Cost.so_far(host), served=served)


def sharing(config: SystemConfig) -> SystemConfig:
    """With a drive that keeps its page map, and so can serve ordinary I/O during a job."""
    return replace(config, ssd=config.ssd.replace(mode="shared"))


def _play(machine: Machine, trace: Trace, placement: Placement, shared: bool = False) -> Process:
    """Returns the seconds of each round."""
    owner, round_seconds = f"{trace.name}: " if shared else "", []
    for nodes in filter(None, trace.rounds):
        _check_gpus(nodes, trace.gpus)
        start = machine.clock.now
        if collective := nodes[0].collective:
            yield from machine.exchange(collective, pipelined(placement) == "host", owner)
        else:
            for played in fitted(nodes, machine.config.host):
                yield from Round(machine, played, placement, trace, owner).run(shared)
        round_seconds.append(float(machine.clock.now - start))
    return tuple(round_seconds)


def _check_gpus(nodes: Sequence[Node], gpus: int) -> None:
    for node in nodes:
        if node.gpu is not None:
            gpu_numbered(f"the GPU of stage {node.name!r}", node.gpu, gpus)
        if node.collective and len(node.collective.nbytes) != gpus:
            raise ConfigError(
                f"{node.name!r} is among {len(node.collective.nbytes)} GPUs, "
                f"but its pipeline has gpus={gpus}"
            )


def simulate_setup(trace: Trace, config: SystemConfig, placement: Placement) -> float:
    """The seconds around the job.

    The host prepares its data, the drive changes mode and tables are read into DRAM. After the
    job, the drive refreshes what was read too often.
    """
    machine = machine_for([trace], config, placement)
    preparing = Trace(
        "preparation", [[Node("preparation", [Work(ops=trace.setup_ops)])]], trace.host_rates
    )
    loads = {node.name: node for node in _table_loads(trace, placement)}
    loading = Trace("loading", [list(loads.values())], gpus=trace.gpus)
    destinations = {name: "cores" for name in loads if name.endswith(" to cores")}
    in_drive = any(place(n, placement).site != Site.HOST for n in trace.nodes if not n.is_dataset)

    def setup() -> Process:
        yield from _play(machine, preparing, "host")
        if in_drive:
            yield from machine.drive.enter_accelerator_mode(trace.stored_bytes)
        yield from _play(machine, loading, destinations)
        if in_drive:
            yield from machine.drive.leave_accelerator_mode(trace.stored_bytes)

    machine.clock.start("setup", setup())
    machine.clock.finish()
    return float(machine.clock.now)


def _table_loads(trace: Trace, placement: Placement) -> Iterator[Node]:
    for node in trace.nodes:
        for table, nbytes in node.tables.items():
            spot = place(node, placement)
            outside = "host" if spot.gpu is None else f"GPU {spot.gpu}"
            where = outside if spot.site == Site.HOST else "cores"
            yield Node(table, [Work(nbytes)], is_dataset=True)
            yield Node(f"{table} to {where}", (), barriers=(table,), gpu=spot.gpu)


def replay(trace: Trace, config: SystemConfig, placement: Placement) -> Cost:
    """Play a finished trace, whose sizes can be checked against the drive before it starts."""
    check_flash(config.ganged, trace.flash_contents)
    if trace.requests:
        return next(_serve(trace, config, placement))
    return simulate([trace], config, placement)[0]


def check_names(
    nodes: Sequence[Node], host_ops: Sequence[str], config: SystemConfig, placement: Placement
) -> None:
    """Refuse settings and placements that name a stage, unit or rate which is not there."""
    check_stages(placement, nodes)
    placed = () if isinstance(placement, str) else placement.values()
    described = [unit for node in nodes for unit in node.units] + list(placed)
    units = {unit.name: unit for unit in described if isinstance(unit, Unit)}
    for name in config.units:
        if name not in units:
            raise unknown("unit", name, units)
        config.tuned(units[name])
    for op in config.set_rates:
        if op not in host_ops:
            raise unknown("rate of the host", op, host_ops)


def check_gpu_keys(traces: Sequence[Trace], config: SystemConfig) -> None:
    """Refuse settings of GPUs, or of rates on them, that no trace has."""
    ops = [op for trace in traces for op in trace.gpu_rates]
    for key in config.set_gpu_keys:
        if not any(trace.gpus for trace in traces):
            raise ConfigError(f"{key} is set, but this run uses no GPU")
        if key.startswith("gpu.rates.") and (op := key.removeprefix("gpu.rates.")) not in ops:
            raise unknown("rate of the GPUs", op, ops)
