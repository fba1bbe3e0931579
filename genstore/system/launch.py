"""Runs pipelines on a simulated machine: their kernels and the simulation, together."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from genstore.basis import Basis
from genstore.errors import ConfigError, MemoryFullError
from genstore.quantities import show
from genstore.sim.execution import Map
from genstore.sim.trace import Trace
from genstore.ssd.layout import check_flash
from genstore.system.config import SystemConfig
from genstore.system.design import Design, Live
from genstore.system.encodings import check_data, encoded
from genstore.system.placement import Placement
from genstore.system.record import Record
from genstore.system.result import Result
from genstore.system.run import Run
from genstore.system.simulation import Cost, check_gpu_keys, check_names, simulate


def launch(
    designs: Sequence[Design],
    config: SystemConfig,
    placement: Placement,
    map_: Map,
    file_ratio: Callable[[], float],
    enlarges_dram: bool = False,
) -> list[Run]:
    """Start them all at once on one machine.

    Args:
        map_: Runs function kernels ahead.
        file_ratio: Gives the compression of the job's reads once they have been read, or 0.
        enlarges_dram: Whether the drive's DRAM is doubled until all fits, in place of an error.
    """
    if not designs:
        raise ConfigError("there is no pipeline to run")
    live = [Live(design, map_) for design in designs]
    if len({each.trace.name for each in live}) < len(live):
        raise ConfigError("pipelines that run together need different names")
    check_gpu_keys([each.trace for each in live], config)
    if all(each.known_nodes is not None for each in live):
        check(live, config, placement)

    def simulated(traces: Sequence[Trace]) -> list[Cost]:
        """Nothing, if they must be played again with more DRAM."""
        nonlocal config
        try:
            return simulate(traces, config, placement)
        except MemoryFullError as error:
            if not (enlarges_dram and error.key == "ssd.dram_bytes"):
                raise
        config = _with_more_dram(config)
        return []

    # Compressed sizes are known only once the kernels have ended.
    costs = [] if config.data else simulated([each.trace for each in live])
    check(live, config, placement)

    def recorded(each: Live) -> Trace:
        trace = each.recorded()
        own = {"reads": {"file_ratio": file_ratio()}} if file_ratio() else {}
        return replace(trace, encodings=own | dict(trace.encodings))

    traces = list(map(recorded, live))
    played = [encoded(trace, config.data) for trace in traces]
    for trace in played:
        check_flash(config.ganged, trace.flash_contents)
    if any(map(operator.is_not, played, traces)):
        costs = []
    while not costs:
        costs = simulated(played)
    runs = []
    for design, each, trace, cost in zip(designs, live, traces, costs, strict=True):
        result = each.result()
        base = recorded(Live(design.base(), map_)) if design.base else None
        others = design.variants() if design.variants else {}
        variants = {name: recorded(Live(other, map_)) for name, other in others.items()}
        facts = result.facts() if isinstance(result, Result) else {}
        runs.append(Run(result, Record(trace, base, config, placement, facts, variants), cost))
    return runs


def _with_more_dram(config: SystemConfig) -> SystemConfig:
    nbytes, preset = 2 * config.ssd.dram_bytes, config.ssd.name.partition(" ")[0]
    basis = Basis("assumed", "raised from the preset's, which this run's tables do not fit")
    name = f"{preset} with {show(nbytes, 'B')} of DRAM"
    return replace(config, ssd=config.ssd.replace(dram_bytes=basis.of(nbytes), name=name))


def check(live: Sequence[Live], config: SystemConfig, placement: Placement) -> None:
    """Refuse settings and placements that name what none of them has. A loop is run for that."""
    nodes = [node for each in live for node in each.known_nodes or each.recorded().nodes]
    check_names(nodes, [op for each in live for op in each.trace.host_rates], config, placement)
    check_gpu_keys([each.trace for each in live], config)
    check_data(nodes, [each.trace for each in live], config.data)
