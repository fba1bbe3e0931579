"""Splits a run's time among its rounds or its stages, for `Run.breakdown`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from genstore.sim.trace import Node, Trace
from genstore.system.placement import place
from genstore.system.record import Record
from genstore.system.simulation import Cost, machine_for


def by_round(trace: Trace, cost: Cost) -> dict[str, float]:
    """A round is named after the steps of its last stages."""
    totals: defaultdict[str, float] = defaultdict(float)
    for nodes, seconds in _rounds(trace, cost):
        read = {source for node in nodes for source in (*node.inputs, *node.barriers)}
        steps = dict.fromkeys(node.step or node.name for node in nodes if node.name not in read)
        totals[", ".join(steps)] += seconds
    return dict(totals)


def by_stage(record: Record, cost: Cost) -> dict[str, float]:
    """What each step's work takes on its hardware, with no waiting."""
    trace, placement = record.played, record.placement
    machine = machine_for([trace], record.config, placement)

    def busy_s(node: Node, nodes: Sequence[Node]) -> float:
        charges = machine.charges(node, place(node, placement, record.config), trace, nodes)
        return sum(max(charge.price(work)[0] for charge in charges) for work in node.work)

    totals: defaultdict[str, float] = defaultdict(float)
    for nodes, round_s in _rounds(trace, cost):
        steps = defaultdict(list)
        for node in nodes:
            if not node.is_dataset:
                steps[node.step or node.name].append(
                    round_s if node.collective else busy_s(node, nodes)
                )
        for step, seconds in steps.items():
            totals[step] += max(seconds)
    return dict(totals)


def _rounds(trace: Trace, cost: Cost) -> Iterator[tuple[Sequence[Node], float]]:
    return zip(filter(None, trace.rounds), cost.round_seconds, strict=True)
