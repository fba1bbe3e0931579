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
from genstore.sim.collective import collective_kind, collective_main_gpu, strategy_named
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
    """Plan the routes of a collective over a machine's NVLinks, as the Gossip library does.

    Every plan is checked, and those that took a solver are cached on disk.

    Args:
        links: Whatever `topology` takes.
        collective: "scatter", "gather", "broadcast" or "all-to-all".
        strategy: "direct" makes one copy for each pair of GPUs, over PCIe if they have no NVLink.
            "rings" sends both ways round rings through all GPUs. "unsplit" is the quickest flow
            that keeps each pair's data whole, and "optimal" the quickest that cuts it into chunks.
            "double-buffered" is an all-to-all in few steps, each from one buffer into another.
        main_gpu: Where a scatter or broadcast starts, and a gather ends.
        chunks: For the last two strategies, how finely to split each pair's data. By default,
            just enough to fill the bottleneck; and for a broadcast, as many as suit large data.
        time_limit_s: Real seconds for the solver. Past them it gives the best valid plan that it
            has, with a warning.

    Examples:
        >>> import genstore as gs
        >>> plan = gs.transfer_plan("dgx-1-quad", "scatter", "optimal")
        >>> plan.duration, plan.duration == gs.bottleneck_bound("dgx-1-quad", "scatter")
        (Fraction(3, 4), True)
    """
    links, kind, strategy = topology(links), collective_kind(collective), strategy_named(strategy)
    if chunks is not None:
        if strategy not in ("optimal", "double-buffered"):
            raise ConfigError(f"the strategy {strategy} decides on its own chunks")
        if (chunks := quantities.whole("chunks", chunks)) > MOST_CHUNKS:
            raise ConfigError(f"chunks must be at most {MOST_CHUNKS}, got {chunks:,}")
    if (limit_s := quantities.parse("time_limit_s", time_limit_s)) < 0:
        raise ConfigError(f"time_limit_s must be at least 0, got {time_limit_s!r}")
    main = collective_main_gpu(kind, main_gpu, links.gpus)
    return planned(Request(links, kind, strategy, main, chunks, limit_s))


def bottleneck_bound(links: TopologyChoice, collective: str, *, main_gpu: int = 0) -> Fraction:
    """A lower bound on a collective's `Plan.duration`, from the tightest cut through the NVLinks.

    The unit is the time that one GPU's data for another takes on one NVLink.

    Examples:
        >>> import genstore as gs
        >>> gs.bottleneck_bound("dgx-1", "all-to-all")  # 16 pairs cross a bisection of 6 links
        Fraction(8, 3)
    """
    links, kind = topology(links), collective_kind(collective)
    return bottleneck.bound(links, kind, collective_main_gpu(kind, main_gpu, links.gpus))


def save_plan(plan: Plan, path: PathLike) -> None:
    """Write a transfer plan as JSON, in the format of the Gossip library.

    Examples:
        >>> import json
        >>> from pathlib import Path
        >>> import genstore as gs
        >>> gs.save_plan(gs.transfer_plan("0-1:1", "scatter", "direct"), "plan.json")
        >>> json.loads(Path("plan.json").read_text())["plan"]  # the GPUs that each chunk visits
        [[0, 0], [0, 1]]
    """
    with Outputs() as outputs:
        outputs.open(path).write(json_by_key(plan.to_json()))


def load_plan(path: PathLike, *, double_buffered: bool = False) -> Plan:
    """Read a transfer plan from `save_plan` or from Gossip, and check that every chunk arrives.

    Args:
        double_buffered: Run this all-to-all double-buffered. Gossip's files do not record that.

    Examples:
        >>> import genstore as gs
        >>> gs.save_plan(gs.transfer_plan("dgx-1", "all-to-all", "rings"), "plan.json")
        >>> plan = gs.load_plan("plan.json")
        >>> plan.collective, plan.gpus, plan.steps
        ('all-to-all', 8, 16)
    """
    data = read_json(path, _MOST_PLAN_BYTES, "a plan")
    if double_buffered and isinstance(data, dict):
        data["double_buffered"] = True
    try:
        return from_json(data)
    except ConfigError as error:
        raise InputError(display_name(path), str(error)) from None
