"""A run beside the other systems of INSIDER's evaluation (Sections 5.2 and 5.5)."""

from collections.abc import Sequence

from genstore.deferred import pd
from genstore.errors import ConfigError
from genstore.system import summary
from genstore.system.run import Run

# The paper's name for each system, its placement, and the wholesale price of what computes in its
# drive: an LS1046A with four Cortex-A72 cores, or an XC7A200T (INSIDER 5.5).
_SYSTEMS = [
    ("posix", "posix", None),
    ("bypass", "bypass", None),
    ("bypass-pipeline", "host", None),
    ("arm", "cores", 95.0),
    ("insider", "storage", 37.0),
]
# From POSIX to INSIDER, one change at a time. Accelerators outside the drive compute as fast as
# inside it, but all data still crosses the link.
_STEPS = {"io_stack": "bypass", "offloading": "external", "data_reduction": "storage"}


def baselines(run: Run, lanes: Sequence[int] = (8, 16)) -> "pd.DataFrame":
    """Replay a run on INSIDER and its paper's four baselines, for each number of PCIe lanes.

    "posix", "bypass" and "bypass-pipeline" compute on the host: through its I/O stack, without it,
    and overlapped with reading. "arm" uses the drive's cores, and "insider" its accelerators.

    `speed_up` is over posix on the same link. For insider it is the product of the columns
    `io_stack`, `offloading` and `data_reduction`. `bytes_per_s` is the rate at which the data on
    flash is processed, and `bytes_per_s_per_dollar` divides that by the price of the drive's
    processor.

    Examples:
        >>> import genstore as gs
        >>> grep = gs.application("grep")
        >>> grep.generate("text.txt", "1 MB")
        >>> run = grep.run("text.txt").replay(scale={"lines": "1 GB"})
        >>> gs.baselines(run, lanes=[8]).loc[8, "speed_up"].round(1).to_dict()
        {'posix': 1.0, 'bypass': 3.2, 'bypass-pipeline': 3.6, 'arm': 1.4, 'insider': 8.1}
    """
    if not isinstance(run, Run) or isinstance(lanes, int | str):
        raise ConfigError("baselines takes a run, and a list of numbers of lanes")
    nbytes, rows = _scanned_bytes(run), {}
    for count in lanes:
        placements = dict.fromkeys([*(where for _, where, _ in _SYSTEMS), *_STEPS.values()])
        settings = {"ssd.link_lanes": count}
        costs = {
            where: run.replay(settings=settings, placement=where)._cost for where in placements
        }
        steps = [costs[where] for where in ("posix", *_STEPS.values())]
        factors = dict(zip(_STEPS, map(summary.speed_up, steps, steps[1:]), strict=True))
        for system, where, dollars in _SYSTEMS:
            cost = costs[where]
            rate = nbytes / cost.seconds if nbytes else 0.0
            rows[count, system] = {
                "seconds": cost.seconds,
                "speed_up": summary.speed_up(costs["posix"], cost),
                "bottleneck": cost.bottleneck.name,
                "bytes_per_s": rate,
                "bytes_per_s_per_dollar": dollars and rate / dollars,
            } | (factors if system == "insider" else {})
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["lanes", "system"])


def _scanned_bytes(run: Run) -> int:
    nodes = run._record.trace.nodes
    return sum(work.bytes_out for node in nodes if node.is_dataset for work in node.work)
