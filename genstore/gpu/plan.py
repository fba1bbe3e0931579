"""A transfer plan: the path of every chunk of a collective, step by step."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from genstore.errors import ConfigError
from genstore.gpu.topology import MOST_GPUS, Connection, Topology
from genstore.sim.collective import (
    collective_kind,
    collective_main_gpu,
    collective_pairs,
    gpu_numbered,
)


class Route(NamedTuple):
    """The GPUs that `share` chunks visit, and the step in which they leave each but the last."""

    gpus: tuple[int, ...]
    starts: tuple[int, ...] = ()
    share: int = 1


class Path(NamedTuple):
    """The route of some of the chunks that one GPU has for another."""

    route: Route
    chunks: range


class Hop(NamedTuple):
    step: int
    source: int
    target: int
    path: int


@dataclass(frozen=True)
class Plan:
    """The route and schedule of every chunk of a collective, from `transfer_plan` or `load_plan`.

    Constructing one checks that every chunk arrives exactly once.

    Attributes:
        collective: "scatter", "gather", "broadcast" or "all-to-all".
        chunks: The data that one GPU has for another is cut into this many chunks.
        paths: The routes. Each has the `route.gpus` that it visits, the steps `route.starts` in
            which its hops begin, and the `chunks` that take it.
        chunks_per_step: How many chunks one NVLink carries in a step. None if steps only give an
            order.
        double_buffered: Whether each step moves everything from one buffer into the other, and
            all GPUs wait for its end.
    """

    collective: str
    gpus: int
    main_gpu: int
    chunks: int
    steps: int
    paths: tuple[Path, ...] = field(repr=False)
    chunks_per_step: Fraction | None = field(default=None, repr=False)
    double_buffered: bool = False

    def __post_init__(self) -> None:
        sent: dict[tuple[int, int], list[range]] = {
            pair: [] for pair in collective_pairs(self.collective, self.gpus, self.main_gpu)
        }
        for route, chunks in self.paths:
            a, b = route.gpus[0], route.gpus[-1]
            if (a, b) not in sent:
                raise ConfigError(f"this {self.collective} sends nothing from GPU {a} to GPU {b}")
            sent[a, b].append(chunks)
        for (a, b), ranges in sent.items():
            ranges.sort(key=lambda chunks: chunks.start)
            if [0, *(r.stop for r in ranges)] != [*(r.start for r in ranges), self.chunks]:
                raise ConfigError(
                    f"the plan does not bring each of the {self.chunks} chunks of GPU {a} "
                    f"to GPU {b} exactly once"
                )

    @cached_property
    def hops(self) -> list[Hop]:
        """Every copy between GPUs, by step. A broadcast brings a chunk to a GPU only once."""
        hops = sorted(
            (
                Hop(step, a, b, number)
                for number, (route, _) in enumerate(self.paths)
                for step, (a, b) in zip(route.starts, pairwise(route.gpus), strict=True)
            ),
            key=lambda hop: hop.step,
        )
        if self.collective != "broadcast":
            return hops
        firsts: dict[tuple[range, int], Hop] = {}
        for hop in hops:
            firsts.setdefault((self.paths[hop.path].chunks, hop.target), hop)
        return [hop for hop in firsts.values() if hop.target != self.main_gpu]

    @property
    def duration(self) -> Fraction | None:
        """The plan's time without launches, where 1 is the time of one pair's data on one NVLink.

        None if its steps only give an order.
        """
        if self.chunks_per_step is None:
            return None
        return self.steps * self.chunks_per_step / self.chunks

    def check(self, topology: Topology) -> None:
        """Raise `ConfigError` if the plan needs links that `topology` lacks, or overloads one."""
        if not isinstance(topology, Topology):
            raise ConfigError("a plan is checked against a Topology: make one with gs.topology")
        if self.gpus != topology.gpus:
            raise ConfigError(f"the plan is for {self.gpus} GPUs, not {topology.gpus}")
        if self.chunks_per_step is None:
            return
        free: defaultdict[Connection, Fraction] = defaultdict(Fraction)
        booked_in: dict[Connection, int] = {}
        arrived: dict[tuple[object, int], Fraction] = {}
        for step, a, b, number in self.hops:
            route, chunks = self.paths[number]
            if not (links := topology.links[a][b]):
                if len(route.gpus) > 2:
                    raise ConfigError(f"the plan relays from GPU {a} to {b}, which have no NVLink")
                continue
            cargo = chunks if self.collective == "broadcast" else number
            if arrived.get((cargo, a), 0) > step:
                raise ConfigError(f"in step {step}, GPU {a} passes on a chunk that it lacks")
            for connection in topology.connections(a, b):
                behind = booked_in.get(connection, step) < step < free[connection]
                start, booked_in[connection] = max(Fraction(step), free[connection]), step
                free[connection] = start + len(chunks) / (links * self.chunks_per_step)
                if behind or free[connection] > self.steps:
                    raise ConfigError(f"in step {step}, the link from GPU {a} to {b} is overbooked")
                arrived[cargo, b] = max(free[connection], arrived.get((cargo, b), Fraction()))

    def to_json(self) -> dict[str, Any]:
        """The plan in Gossip's JSON format, with up to two further keys that Gossip ignores."""
        numbered = self.collective == "broadcast"
        data = {
            "type": self.collective.replace("all-to-all", "all2all"),
            "num_gpus": self.gpus,
            "main_gpu": self.main_gpu,
            "num_steps": self.steps,
            "num_chunks": self.chunks,
            "plan": [_by_step(route, self.steps) for route, _ in self.paths],
            "chunks": [chunks.start if numbered else len(chunks) for _, chunks in self.paths],
        }
        if self.chunks_per_step is not None:
            data["chunks_per_step"] = list(self.chunks_per_step.as_integer_ratio())
        return data | ({"double_buffered": True} if self.double_buffered else {})


def from_routes(
    kind: str,
    gpus: int,
    main_gpu: int,
    chunks: int,
    routes: Iterable[Route],
    steps: int,
    chunks_per_step: Fraction | None = None,
    double_buffered: bool = False,
) -> Plan:
    """The plan in which each pair's routes take its chunks in turn. What stays needs no route."""
    staying = [(a,) for a, b in collective_pairs(kind, gpus, main_gpu) if a == b]
    if kind == "broadcast":
        local = [Route(staying[0])] * chunks
    else:
        local = [Route(gpu, (), chunks) for gpu in staying]
    paths = _numbered([*local, *routes])
    return Plan(
        kind, gpus, main_gpu, chunks, max(steps, 1), paths, chunks_per_step, double_buffered
    )


def from_json(data: object) -> Plan:
    """Read Gossip's form. Its files may lack `main_gpu` or miscount `num_steps`: the paths tell."""
    if not isinstance(data, Mapping) or not {"type", "num_gpus", "plan"} <= data.keys():
        raise ConfigError("a plan is a JSON object with at least type, num_gpus and plan")
    kind, gpus = collective_kind(data["type"]), _whole("num_gpus", data["num_gpus"], 1, MOST_GPUS)
    rows = [
        [gpu_numbered("a GPU of the plan", gpu, gpus) for gpu in _listed("a path", row)]
        for row in _listed("plan", data["plan"])
    ]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        raise ConfigError("a plan's paths all have the same number of GPUs, and at least two")
    main = collective_main_gpu(
        kind, data.get("main_gpu", rows[0][-1 if kind == "gather" else 0]), gpus
    )
    least = int(kind != "broadcast")
    shares = [_whole("chunks", n, least) for n in _listed("chunks", data.get("chunks", []))]
    if shares and len(shares) != len(rows):
        raise ConfigError(f"the plan has {len(rows)} paths, but chunks has {len(shares)} entries")
    routes, shares = [_route(row) for row in rows], shares or [least] * len(rows)
    if kind == "broadcast":
        paths = tuple(Path(r, range(n, n + 1)) for r, n in zip(routes, shares, strict=True))
    else:
        paths = _numbered(r._replace(share=n) for r, n in zip(routes, shares, strict=True))
    ratio = _listed("chunks_per_step", data.get("chunks_per_step", []))
    pace = [_whole("chunks_per_step", n, 1) for n in ratio]
    return Plan(
        kind,
        gpus,
        main,
        _whole("num_chunks", data.get("num_chunks", 1), 1),
        len(rows[0]) - 1,
        paths,
        Fraction(*pace[:2]) if pace else None,
        kind == "all-to-all" and data.get("double_buffered") is True,
    )


def _numbered(routes: Iterable[Route]) -> tuple[Path, ...]:
    taken: Counter[tuple[int, int]] = Counter()
    paths = []
    for route in routes:
        pair = route.gpus[0], route.gpus[-1]
        paths.append(Path(route, range(taken[pair], taken[pair] + route.share)))
        taken[pair] += route.share
    return tuple(paths)


def _by_step(route: Route, steps: int) -> list[int]:
    """Where the chunks are, or are going, before each step and after the last."""
    stays = pairwise([-1, *route.starts, steps])
    return [gpu for gpu, (a, b) in zip(route.gpus, stays, strict=True) for _ in range(b - a)]


def _route(by_step: Sequence[int]) -> Route:
    starts = tuple(step for step, (a, b) in enumerate(pairwise(by_step)) if a != b)
    return Route((by_step[0], *(by_step[step + 1] for step in starts)), starts)


def _listed(what: str, value: object) -> list[Any]:
    if not isinstance(value, list):
        raise ConfigError(f"{what} must be a list, got {str(value)[:40]}")
    return value


def _whole(what: str, value: object, least: int, most: int = 2**20) -> int:
    if type(value) is not int or not least <= value <= most:
        raise ConfigError(f"{what} takes whole numbers from {least} to {most:,}, not {value!r}")
    return value
