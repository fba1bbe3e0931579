"""Builds the SimPy processes and buffers for one round: the stages that run at the same time."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from genstore.errors import ConfigError
from genstore.sim.activity import Activity
from genstore.sim.buffer import Fifo, Leg
from genstore.sim.clock import Clock, Process
from genstore.sim.flow import Flow
from genstore.sim.station import Memory
from genstore.sim.trace import Node, Trace
from genstore.sim.unit import Site
from genstore.ssd.device import passes_dram
from genstore.ssd.scheduler import Lane
from genstore.system import burst, serial
from genstore.system.machine import Machine
from genstore.system.placement import Placement, Spot, pipelined, place
from genstore.system.recorder import Recorder

# With the `auto` fidelity, a round that moves more than this goes in bursts.
_MOST_PAGES_ONE_BY_ONE = 2048


class Round:
    """Wires `nodes` together and takes their memory, which `run` gives back at its end.

    Args:
        owner: Sets this pipeline's names apart from those of others on the same machine.
        lane: For a program in a slot. It takes turns with the others at the flash and on the link,
            and has no more DRAM than its FIFOs.
    """

    def __init__(
        self,
        machine: Machine,
        nodes: Sequence[Node],
        placement: Placement,
        trace: Trace,
        owner: str = "",
        lane: Lane | None = None,
    ) -> None:
        self._machine, self._owner, self._lane = machine, owner, lane
        self._through_kernel = placement == "posix"
        self._nodes = {node.name: node for node in nodes}
        self._allocated: list[tuple[Memory, str]] = []
        self._outbound: list[Fifo] = []
        self._barriers: list[tuple[Fifo, str, Spot]] = []
        stages = (node for node in nodes if not node.is_dataset)
        self._spots = {node.name: place(node, placement, machine.config) for node in stages}
        self._spots |= {node.name: self._outlet(node) for node in nodes if node.is_dataset}
        self._outputs: dict[str, list[Fifo]] = {node.name: [] for node in nodes}
        try:
            self.flows = {node.name: self._flow(node, trace) for node in nodes}
        except ConfigError:
            self.release()  # an open system goes on
            raise
        if placement != pipelined(placement):
            self.flows = serial.one_at_a_time(machine.clock, self.flows)
        # Results wait for the link in whatever DRAM is left, so a busy link does not stop a scan.
        for buffer in () if lane else self._outbound:
            share = machine.drive.dram.free_bytes // len(self._outbound)
            buffer.window, buffer.capacity = buffer.window + share, buffer.capacity + share

    def run(self, shared: bool, recorder: Recorder | None = None) -> Process:
        """Play the round. `shared` says that other pipelines use the machine meanwhile."""
        clock = self._machine.clock
        flows = {self._owner + name: flow for name, flow in self.flows.items()}
        if recorder:
            recorder.watch(clock, self._machine.drive, self._machine.stations())
            for name, flow in self.flows.items():
                flow.log = recorder.stage(clock, name)
        if self._in_bursts(shared):
            totals = {n.name: sum(work.bytes_out for work in n.work) for n in self._nodes.values()}
            self._machine.drive.check_fits({n: totals[n] for n, f in self.flows.items() if f.scan})
            for _, source, spot in self._barriers:
                self._hold_all(source, spot, totals[source])
            writers = {n: f for n, f in self.flows.items() if f.scan and f.scan.flush}
            for flow in writers.values():
                flow.scan, flow.outputs = None, []
                flow.charges = self._machine.drive.write_prices()
            yield from burst.run(self._machine, flows, recorder)
            if written := [flow for name, flow in writers.items() if totals[name]]:
                yield from _working(written, _pause(clock, self._machine.drive.last_program_s))
        else:
            for barrier in self._barriers:
                clock.start(f"the barrier after {barrier[1]}", self._keep(*barrier))
            yield clock.all_of([clock.start(name, flow.run()) for name, flow in flows.items()])
        self._machine.drive.credit_waiting(work for n in self._nodes.values() for work in n.work)
        for node in self._nodes.values():
            finishing = self._machine.drive.finish_writes(node.work)
            yield from _working([self.flows[node.name]], finishing)
        self.release()

    def release(self) -> None:
        """Give back the round's memory, and a program's blocks of flash."""
        for memory, name in self._allocated:
            memory.free(name)
        for name in self._nodes if self._lane else ():
            self._machine.drive.forget(self._owner + name)

    def _in_bursts(self, shared: bool) -> bool:
        ssd = self._machine.drive.config
        if shared and ssd.fidelity == "burst":
            raise ConfigError("the burst fidelity is for a pipeline that has the drive to itself")
        if not self.flows or shared or ssd.fidelity != "auto":
            return bool(self.flows) and ssd.fidelity == "burst"
        moved = accumulate(work.bytes_out for node in self._nodes.values() for work in node.work)
        return any(nbytes > _MOST_PAGES_ONE_BY_ONE * ssd.page_bytes for nbytes in moved)

    def _outlet(self, dataset: Node) -> Spot:
        """Pages cross their channel unless every reader sits on the dies."""
        readers = [n for n in self._nodes.values() if dataset.name in (*n.inputs, *n.barriers)]
        on_dies = all(not n.is_dataset and self._spots[n.name].site <= Site.DIE for n in readers)
        return Spot(Site.DIE if readers and on_dies else Site.CHANNEL)

    def _flow(self, node: Node, trace: Trace) -> Flow:
        spot, drive = self._spots[node.name], self._machine.drive
        flow = Flow(node.work, drive.config.stripe_bytes, outputs=self._outputs[node.name])
        if node.is_dataset and node.inputs:
            flow.inputs = [self._edge(source, node.name, barrier=False) for source in node.inputs]
            flow.outputs = [Fifo(self._machine.clock, math.inf, flow.inputs[0].window)]
            flow.scan = drive.writer(self._owner + node.name, self._lane)
            return flow
        if node.is_dataset:
            flow.scan = drive.scan(self._owner + node.name, spot.site != Site.DIE, self._lane)
            return flow
        for table, nbytes in node.tables.items():
            copies = 1 if spot.site == Site.HOST else self._machine.config.drives
            self._allocate(spot, table, nbytes * copies)
        if node.working_bytes:
            self._allocate(spot, f"the working memory of {node.name}", node.working_bytes)
        flow.inputs = [self._edge(source, node.name, barrier=False) for source in node.inputs]
        flow.barriers = [self._edge(source, node.name, barrier=True) for source in node.barriers]
        flow.charges = self._machine.charges(node, spot, trace, list(self._nodes.values()))
        flow.hold_state = partial(self._allocate, spot, f"the state of {node.name}")
        return flow

    def _edge(self, source: str, target: str, barrier: bool) -> Fifo:
        machine, ssd = self._machine, self._machine.drive.config
        sender, receiver = self._spots[source], self._spots[target]
        if self._nodes[source].is_dataset:
            sender = Spot(min(sender.site, receiver.site))
        start, end = sender.site, receiver.site
        to_host = end == Site.HOST != start and receiver.gpu is None
        name = f"the buffer from {source} to {target}"
        capacity: float
        capacity = window = ssd.buffer_batches * ssd.batch_bytes
        if passes_dram(start, end):
            self._allocate(Spot(Site.DRIVE), name, window)
        if sender.gpu != receiver.gpu:
            capacity = 2 * max(machine.config.gpu_config.buffer_bytes, ssd.stripe_bytes)
            window = capacity if start == Site.HOST else window
            # Data for a barrier lands in its final place, and working memory includes buffers.
            for stage in [source] if barrier else [source, target]:
                if self._spots[stage].site == Site.HOST and not self._nodes[stage].working_bytes:
                    self._allocate(self._spots[stage], name, capacity)
        if barrier:
            capacity = math.inf
        elif to_host:
            spare_bytes = machine.memory(receiver).free_bytes // 2
            capacity = max(window, min(machine.config.host.buffer_bytes, spare_bytes))
            self._allocate(receiver, name, capacity)
        # A stage stands idle until its barriers are through, so their data goes first.
        route = machine.route(sender, receiver, urgent=barrier or self._lane is not None)
        if self._nodes[source].is_dataset and end == Site.HOST:
            # An ordinary read passes through the controller's SRAM, and not through its DRAM.
            route = [leg for leg in route if leg.bus is not machine.drive.dram]
        if self._nodes[source].is_dataset and start > Site.DIE and not self._outputs[source]:
            route = machine.drive.decoding() + route  # once, however many stages read it
        if self._through_kernel and Site.HOST in (start, end) and start != end:
            route.insert(len(route) if to_host else 0, Leg(machine.io_stack))
        buffer = Fifo(machine.clock, capacity, window, route)
        if barrier:
            self._barriers.append((buffer, source, receiver))
        elif to_host and not self._nodes[source].is_dataset:
            self._outbound.append(buffer)
        self._outputs[source].append(buffer)
        return buffer

    def _keep(self, barrier: Fifo, source: str, spot: Spot) -> Process:
        yield barrier.closed
        self._hold_all(source, spot, barrier.level)

    def _hold_all(self, source: str, spot: Spot, nbytes: int) -> None:
        """All that crosses a barrier is in DRAM at once."""
        self._allocate(spot, f"the whole of {source}", nbytes)

    def _allocate(self, spot: Spot, name: str, nbytes: int) -> None:
        memory = self._machine.memory(spot)
        self._allocated.append((memory, self._owner + name))
        memory.allocate(self._owner + name, nbytes)


def _working(flows: Sequence[Flow], process: Process) -> Process:
    """Count what these flows leave to be done after their last step as their work."""
    for flow in flows:
        flow.note(Activity.WORKING)
    yield from process
    for flow in flows:
        flow.note(Activity.IDLE)


def _pause(clock: Clock, seconds: float) -> Process:
    yield clock.timeout(seconds)
