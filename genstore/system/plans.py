"""Transfer plans for users: making, bounding, saving and loading them."""

from fractions import Fraction

from genstore import quantities
from genstore.errors import ConfigError, InputError
from genstore.gpu import bottleneck
from genstore.gpu.config import GpuConfig
from genstore.gpu.plan import Plan, from_json
from genstore.gpu.planner import MOST_CHUNKS, Request, planned
from genstore.io.output import Outputs
from genstore.io.paths import PathLike, display_name
from genstore.io.text import json_by_key, read_json
from genstore.sim.collective import kind_named, main_gpu_of, strategy_named
from genstore.system.gpus import TopologyChoice, topology

_MOST_PLAN_BYTES = 2**26  # a broadcast to 72 GPUs in 256 chunks takes a third of it


def transfer_plan(
    links: TopologyChoice,
    collective: str,
    strategy: str = "optimal",
    *,
    main_gpu: int = 0,
    chunks: int | None = None,
    time_limit_s: float | str = GpuConfig.planning_s,
) -> Plan:
    """A checked plan. Solved plans are cached on disk.

    Args:
        links: Whatever `topology` takes.
        collective: "scatter", "gather", "broadcast" or "all-to-all".
        strategy: "direct", "rings", "unsplit", "optimal" or "double-buffered".
        main_gpu: Where a scatter or broadcast starts, and a gather ends.
        chunks: For the last two strategies, how finely to split each pair's data. By default,
            just enough to fill the bottleneck; and for a broadcast, as many as suit large data.
        time_limit_s: Real seconds for the solver. Past them it gives the best valid plan that it
            has, with a warning.
    """
    links, kind, strategy = topology(links), kind_named(collective), strategy_named(strategy)
    if chunks is not None:
        if strategy not in ("optimal", "double-buffered"):
            raise ConfigError(f"the strategy {strategy} decides on its own chunks")
        if (chunks := quantities.whole("chunks", chunks)) > MOST_CHUNKS:
            raise ConfigError(f"chunks must be at most {MOST_CHUNKS}, got {chunks:,}")
    if (limit_s := quantities.parse("time_limit_s", time_limit_s)) < 0:
        raise ConfigError(f"time_limit_s must be at least 0, got {time_limit_s!r}")
    main = main_gpu_of(kind, main_gpu, links.gpus)
    return planned(Request(links, kind, strategy, main, chunks, limit_s))


def bottleneck_bound(links: TopologyChoice, collective: str, *, main_gpu: int = 0) -> Fraction:
    """The least `Plan.duration` that the tightest cut through the NVLinks allows."""
    links, kind = topology(links), kind_named(collective)
    return bottleneck.bound(links, kind, main_gpu_of(kind, main_gpu, links.gpus))


def save_plan(plan: Plan, path: PathLike) -> None:
    """Write a plan as JSON that Gossip reads."""
    with Outputs() as outputs:
        outputs.open(path).write(json_by_key(plan.to_json()))


def load_plan(path: PathLike, *, double_buffered: bool = False) -> Plan:
    """Read a plan of ours or of Gossip's, and check that every chunk arrives.

    Args:
        double_buffered: Run this all-to-all so. Gossip's files do not say.
    """
    data = read_json(path, _MOST_PLAN_BYTES, "a plan")
    if double_buffered and isinstance(data, dict):
        data["double_buffered"] = True
    try:
        return from_json(data)
    except ConfigError as error:
        raise InputError(display_name(path), str(error)) from None
