"""Plots of a machine's NVLink topology, and of the throughput of collectives on it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from genstore import quantities
from genstore.deferred import Axes, Figure, pd
from genstore.errors import CapacityError, ConfigError
from genstore.gpu.config import DEFAULT_GPUS
from genstore.gpu.rings import find_rings
from genstore.gpu.topology import SWITCH, Topology
from genstore.jobs import Job
from genstore.pipelines.collectives import estimate_collective
from genstore.sim.collective import STRATEGIES, collective_kind, strategy_named
from genstore.studies.plots import charts, layout, style
from genstore.studies.plots.layout import Key
from genstore.system.config import Settings
from genstore.system.gpus import TopologyChoice, topology

_MOST_DRAWN_SIDE_BY_SIDE = 4
_SIZES = tuple(2**power for power in range(16, 37, 2))


def plot_topology(links: TopologyChoice = DEFAULT_GPUS, *, ax: "Axes | None" = None) -> "Figure":
    """A machine's GPUs, with a line for each NVLink in the colour of the ring that uses it.

    Links that are in no ring are grey. More than four between two ends are one line with a count.

    Args:
        links: Anything that `topology` takes, such as a preset's name.
        ax: Axes to draw into, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> gs.plot_topology("dgx-1-quad").axes[0].get_title("left")
        '4 GPUs'
    """
    links = topology(links)
    rings = [] if links.switched else find_rings(links)
    title = f"{links.gpus} GPU{'s' * (links.gpus > 1)}" + " on a switch" * links.switched
    axes = layout.canvas(ax, title, 2.6)
    order = rings[0] if rings else range(links.gpus)
    at = {gpu: 1j * np.exp(-2j * math.pi * i / links.gpus) for i, gpu in enumerate(order)}
    at |= {SWITCH: 0j} if links.switched else {}
    for (a, b), colours in _strands(links, rings).items():
        _draw_strands(axes, at[a], at[b], colours)
    for gpu, z in at.items():
        shape, label = ("round,pad=0.6", "switch") if gpu == SWITCH else ("circle,pad=0.5", gpu)
        box = {"boxstyle": shape, "facecolor": style.PALE, "edgecolor": style.INK}
        size = style.small(axes) * min(1.15, 20 / links.gpus)
        axes.text(z.real, z.imag, str(label), ha="center", va="center", size=size, bbox=box)
    handles = [axes.plot([], color=charts.colour(i), linewidth=1.4)[0] for i in range(len(rings))]
    axes.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
    axes.set_axis_off()
    return layout.finish([axes], Key(handles, ["-".join(map(str, r)) for r in rings], "Rings"))


def _strands(links: Topology, rings: Sequence[Sequence[int]]) -> dict[tuple[int, int], list[str]]:
    """The colour of each link of each connection."""
    if links.switched:
        return {(gpu, SWITCH): [style.GREY] * links.links[0][1] for gpu in range(links.gpus)}
    strands = {(a, b): [style.GREY] * links.links[a][b] for a, b in links.neighbours if a < b}
    for number, ring in enumerate(rings):
        for a, b in zip(ring, np.roll(ring, 1), strict=True):
            colours = strands[min(a, b), max(a, b)]
            colours[colours.index(style.GREY)] = charts.colour(number)
    return strands


def _draw_strands(axes: "Axes", a: complex, b: complex, colours: Sequence[str]) -> None:
    if len(colours) > _MOST_DRAWN_SIDE_BY_SIDE:
        axes.plot([a.real, b.real], [a.imag, b.imag], color=style.GREY, linewidth=3.5)
        z, box = (3 * a + 2 * b) / 5, {"facecolor": "white", "edgecolor": "none", "pad": 1}
        count, size = str(len(colours)), style.small(axes)
        axes.text(z.real, z.imag, count, ha="center", va="center", size=size, bbox=box)
        return
    for i, colour in enumerate(colours):
        aside = 0.04j * (b - a) / abs(b - a) * (i - (len(colours) - 1) / 2)
        ends = np.array([a, b]) + aside
        axes.plot(ends.real, ends.imag, color=colour, linewidth=1.4)


def plot_throughput(
    kind: str = "all-to-all",
    *,
    machine: TopologyChoice = DEFAULT_GPUS,
    strategies: Sequence[str] | None = None,
    sizes: Sequence[int | str] = _SIZES,
    gpus: int | None = None,
    main_gpu: int = 0,
    settings: Settings | None = None,
    ax: "Axes | None" = None,
    axes: "Axes | None" = None,
) -> "Figure":
    """A collective's simulated throughput against its total input, with a line for each strategy.

    Args:
        kind: The collective, such as "scatter".
        machine: A preset's name or a topology. It, `gpus`, `main_gpu` and `settings` are as in
            `estimate_collective`.
        strategies: By default, all that suit the machine.
        sizes: The inputs of all GPUs together. Those that do not fit their memory are left out.
        ax: Axes to draw into, in place of a new figure.
        axes: Another name for `ax`.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> figure = gs.plot_throughput(strategies=["direct"], sizes=["1 MiB", "1 GiB"])
        >>> figure.axes[0].get_ylabel()
        'Simulated throughput (GiB/s)'
    """
    with Job({"machine": machine, "settings": settings}, gpus="machine") as job:
        kind, gpu = collective_kind(kind), job.system.gpu_config
    links = gpu.links if gpus is None else gpu.first(gpus)
    if strategies is None:
        unsuited = {"double-buffered": kind != "all-to-all", "rings": not find_rings(links)}
        strategies = [name for name in STRATEGIES if not unsuited.get(name)]
    totals = sorted(quantities.whole("sizes", size, "bytes") for size in _listed(sizes))

    def gib_per_s(strategy: str, total: int) -> float:
        try:
            run = estimate_collective(
                kind,
                total,
                strategy=strategy,
                machine=machine,
                gpus=gpus,
                main_gpu=main_gpu,
                settings=settings,
            )
        except CapacityError:
            return math.nan
        return total / 2**30 / run.seconds

    columns = {strategy_named(s): [gib_per_s(s, n) for n in totals] for s in _listed(strategies)}
    table = pd.DataFrame(columns, pd.Index(totals, name="Input of all GPUs")).dropna(how="all")
    if table.empty:
        raise ConfigError("there is nothing to plot: give a strategy, and a size that fits")
    title = f"{kind.capitalize()} on {links.gpus} \N{MULTIPLICATION SIGN} {gpu.name}"
    axes = layout.canvas(axes if ax is None else ax, title)
    key = charts.lines(axes, table, "Simulated throughput (GiB/s)", log_x=True)
    for every in range(1, len(table) + 1):
        ticks = table.index[::every].to_numpy()
        if charts.ticks_at(axes, ticks, [_binary(nbytes) for nbytes in ticks]):
            break
    return layout.finish([axes], key)


def _listed(values: Any) -> Sequence[Any]:
    return [values] if isinstance(values, str | int) else list(values)


def _binary(nbytes: int) -> str:
    power = min((int(nbytes).bit_length() - 1) // 10, 4)
    return f"{style.number(nbytes / 1024**power)} {['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}"
