"""A machine's NVLinks, and what its collectives reach."""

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
from genstore.sim.collective import STRATEGIES, kind_named, strategy_named
from genstore.studies.plots import charts, style
from genstore.system.config import Settings
from genstore.system.gpus import TopologyChoice, topology

_MOST_DRAWN_SIDE_BY_SIDE = 4
_SIZES = tuple(2**power for power in range(16, 37, 2))


def plot_topology(links: TopologyChoice = DEFAULT_GPUS) -> "Figure":
    """A line for each NVLink, in its ring's colour. Links that are in no ring are grey."""
    links = topology(links)
    rings = [] if links.switched else find_rings(links)
    title = f"{links.gpus} GPU{'s' * (links.gpus > 1)}" + " on a switch" * links.switched
    figure, axes = style.canvas(title, width=6.4 if rings else 4.6, height=4.6)
    order = rings[0] if rings else range(links.gpus)
    at = {gpu: 1j * np.exp(-2j * math.pi * i / links.gpus) for i, gpu in enumerate(order)}
    at |= {SWITCH: 0j} if links.switched else {}
    for (a, b), colours in _strands(links, rings).items():
        _draw_strands(axes, at[a], at[b], colours)
    for gpu, z in at.items():
        shape, label = ("round,pad=0.6", "switch") if gpu == SWITCH else ("circle,pad=0.5", gpu)
        box = {"boxstyle": shape, "facecolor": style.PALE, "edgecolor": style.INK}
        size = min(12, 200 / links.gpus)
        axes.text(z.real, z.imag, str(label), ha="center", va="center", size=size, bbox=box)
    if rings:
        handles = [axes.plot([], color=_colour(i), linewidth=2)[0] for i in range(len(rings))]
        style.legend(axes, handles, ["-".join(map(str, ring)) for ring in rings])
    axes.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
    axes.set_axis_off()
    return figure


def _strands(links: Topology, rings: Sequence[Sequence[int]]) -> dict[tuple[int, int], list[str]]:
    """The colour of each link of each connection."""
    if links.switched:
        return {(gpu, SWITCH): [style.GREY] * links.links[0][1] for gpu in range(links.gpus)}
    strands = {(a, b): [style.GREY] * links.links[a][b] for a, b in links.neighbours if a < b}
    for number, ring in enumerate(rings):
        for a, b in zip(ring, np.roll(ring, 1), strict=True):
            colours = strands[min(a, b), max(a, b)]
            colours[colours.index(style.GREY)] = _colour(number)
    return strands


def _draw_strands(axes: "Axes", a: complex, b: complex, colours: Sequence[str]) -> None:
    if len(colours) > _MOST_DRAWN_SIDE_BY_SIDE:
        axes.plot([a.real, b.real], [a.imag, b.imag], color=style.GREY, linewidth=5)
        z, box = (3 * a + 2 * b) / 5, {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(z.real, z.imag, str(len(colours)), ha="center", va="center", size=8, bbox=box)
        return
    for i, colour in enumerate(colours):
        aside = 0.04j * (b - a) / abs(b - a) * (i - (len(colours) - 1) / 2)
        ends = np.array([a, b]) + aside
        axes.plot(ends.real, ends.imag, color=colour, linewidth=2)


def _colour(ring: int) -> str:
    return style.PALETTE[ring % len(style.PALETTE)]


def plot_throughput(
    kind: str = "all-to-all",
    *,
    machine: TopologyChoice = DEFAULT_GPUS,
    strategies: Sequence[str] | None = None,
    sizes: Sequence[int | str] = _SIZES,
    gpus: int | None = None,
    main_gpu: int = 0,
    settings: Settings | None = None,
    axes: "Axes | None" = None,
) -> "Figure":
    """Simulated throughput against the total input, with `estimate_collective`'s options.

    There is a line for each strategy that suits the machine, as far as the sizes fit its memory.
    """
    with Job({"machine": machine, "settings": settings}, gpus="machine") as job:
        kind, gpu = kind_named(kind), job.system.gpu_config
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
    table = pd.DataFrame(columns, pd.Index(totals, name="input of all GPUs")).dropna(how="all")
    if table.empty:
        raise ConfigError("there is nothing to plot: give a strategy, and a size that fits")
    title = f"{kind} on {links.gpus} x {gpu.name}"
    figure = charts.lines(table, "simulated throughput (GiB/s)", title, log_x=True, axes=axes)
    ticks = table.index[:: -(-len(table) // 6)]
    (axes or figure.axes[0]).set_xticks(ticks, map(_binary, ticks))
    return figure


def _listed(values: Any) -> Sequence[Any]:
    return [values] if isinstance(values, str | int) else list(values)


def _binary(nbytes: int) -> str:
    power = min((int(nbytes).bit_length() - 1) // 10, 4)
    return f"{style.number(nbytes / 1024**power)} {['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}"
