"""Running designs: their kernels and the simulation, together."""

from collections.abc import Sequence

from genstore.errors import ConfigError
from genstore.sim.execution import Map
from genstore.ssd.layout import check_flash
from genstore.system.config import SystemConfig
from genstore.system.design import Design, Live
from genstore.system.placement import Placement
from genstore.system.record import Record
from genstore.system.result import Result
from genstore.system.run import Run
from genstore.system.simulation import check_gpu_keys, check_names, simulate


def launch(
    designs: Sequence[Design], config: SystemConfig, placement: Placement, map_: Map
) -> list[Run]:
    """Start them all at once on one machine. `map_` runs function kernels ahead."""
    if not designs:
        raise ConfigError("there is no pipeline to run")
    live = [Live(design, map_) for design in designs]
    if len({each.trace.name for each in live}) < len(live):
        raise ConfigError("pipelines that run together need different names")
    check_gpu_keys([each.trace for each in live], config)
    if all(each.known_nodes is not None for each in live):
        check(live, config, placement)
    costs = simulate([each.trace for each in live], config, placement)
    check(live, config, placement)
    runs = []
    for design, each, cost in zip(designs, live, costs, strict=True):
        trace, result = each.finish()
        check_flash(config.ganged, trace.flash_contents)
        base = Live(design.base(), map_).recorded() if design.base else None
        others = design.variants() if design.variants else {}
        variants = {name: Live(other, map_).recorded() for name, other in others.items()}
        facts = result.facts() if isinstance(result, Result) else {}
        runs.append(Run(result, Record(trace, base, config, placement, facts, variants), cost))
    return runs


def check(live: Sequence[Live], config: SystemConfig, placement: Placement) -> None:
    """Refuse settings and placements that name what none of them has. A loop is run for that."""
    nodes = [node for each in live for node in each.known_nodes or each.recorded().nodes]
    check_names(nodes, [op for each in live for op in each.trace.host_rates], config, placement)
    check_gpu_keys([each.trace for each in live], config)
