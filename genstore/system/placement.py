"""Which hardware each stage runs on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from genstore.errors import ConfigError, choose, unknown
from genstore.sim.trace import Node
from genstore.sim.unit import Site, Unit
from genstore.system.config import SystemConfig
from genstore.system.encodings import DECODE, DECODER, Decoding

PLACEMENTS = ("storage", "cores", "external", "host")
# These are like the placement beside them, but no two stages work at the same time. With "posix",
# data also passes through the host's I/O stack.
UNPIPELINED = {"unpipelined": "storage", "bypass": "host", "posix": "host"}
WORDS = (*PLACEMENTS, *UNPIPELINED)
Placement = str | Mapping[str, str | Unit]


@dataclass(frozen=True)
class Spot:
    """Where a stage's data arrives, and its accelerators. With none, it has that site's CPU.

    A GPU stands at the host.
    """

    site: Site
    units: tuple[Unit, ...] = ()
    gpu: int | None = None


def checked(placement: Placement) -> Placement:
    """`placement` with its words spelled as in `WORDS`."""
    if not isinstance(placement, Mapping):
        return choose("placement", placement, WORDS)
    return {
        stage: where if isinstance(where, Unit) else choose("placement", where, PLACEMENTS)
        for stage, where in placement.items()
    }


def pipelined(placement: Placement) -> Placement:
    """The placement with the same hardware, in which stages overlap."""
    return UNPIPELINED.get(placement, placement) if isinstance(placement, str) else placement


def check_stages(placement: Placement, nodes: Sequence[Node]) -> None:
    stages = {node.name: node for node in nodes if not node.is_dataset}
    for name, where in placement.items() if isinstance(placement, Mapping) else ():
        if name == DECODE and name not in stages:
            continue  # a sweep may hold it fixed while some of its points are plain
        if name not in stages:
            raise unknown("stage", name, stages)
        if where in ("storage", "external") and not _is_accelerated(stages[name]):
            raise ConfigError(f"stage {name!r} has no accelerator: place it on cores or host")


def place(node: Node, placement: Placement, config: SystemConfig) -> Spot:
    """A stage with no accelerator stays on the host unless a mapping names it.

    A stage on a GPU leaves it only for the host, or for what a mapping names.
    """
    placement, units = pipelined(placement), node.units
    if node.gpu is not None and placement == "cores":
        placement = "storage"
    if isinstance(placement, str):
        where: str | Unit = placement if _is_accelerated(node) else "host"
    else:
        where = placement.get(node.name, "storage")
    if isinstance(node, Decoding):
        units = (DECODER,)
        if not isinstance(placement, str) and DECODE in placement:
            where = placement[DECODE]
        else:
            beside = place(node.leader, placement, config) if node.leader else Spot(Site.HOST)
            choices = ("storage", "external") if beside.units else ("cores", "host")
            where = choices[beside.site == Site.HOST]
    if isinstance(where, Unit):
        return Spot(config.tuned(where).site, (where,))
    if where == "cores":
        return Spot(Site.DRIVE)
    if where == "host" or not units:
        return Spot(Site.HOST, gpu=None if where == "host" else node.gpu)
    return Spot(Site.HOST if where == "external" else config.tuned(units[0]).site, units)


def _is_accelerated(node: Node) -> bool:
    return bool(node.units) or node.gpu is not None


def describe(placement: Placement) -> str:
    if isinstance(placement, str):
        return placement
    names = (f"{stage}={getattr(where, 'name', where)}" for stage, where in placement.items())
    return ",".join(names) or "storage"
