"""Makes a collective's transfer plan by the chosen strategy, such as "rings" or "optimal"."""

from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from genstore.errors import warn
from genstore.gpu import cache, flows
from genstore.gpu.bottleneck import bound, demands, splitting_factor
from genstore.gpu.cache import Solved
from genstore.gpu.config import GpuConfig
from genstore.gpu.plan import Plan, Route, from_routes
from genstore.gpu.rings import ring_plan
from genstore.gpu.timetable import Pace, spread, timetable
from genstore.gpu.topology import Topology
from genstore.gpu.ways import shortest_routes, spread_ways
from genstore.sim.collective import collective_pairs

MOST_CHUNKS = 256
# Where relays keep the thesis's split from the bound, up to this many times as many are tried.
_MOST_REFINEMENT = 4
_CHAINED_CHUNKS_PER_GPU = 4


@dataclass(frozen=True)
class Request:
    """All that a plan depends on. With no `chunks`, the strategy chooses them.

    Attributes:
        most_streamed: The most chunks that it may choose for a broadcast.
    """

    topology: Topology
    kind: str
    strategy: str
    main_gpu: int = 0
    chunks: int | None = None
    time_limit_s: float = GpuConfig.planning_s
    most_streamed: int = MOST_CHUNKS


def planned(request: Request) -> Plan:
    """A checked plan. One whose search ran out of time comes with a warning, even from a cache."""
    plan, cut_short = _found(request)
    if cut_short:
        warn(
            f"planning the {request.kind} reached its limit of {request.time_limit_s:g} s, so the "
            "plan is valid but may not be the quickest; raise gpu.planning_s or time_limit_s"
        )
    return plan


def worth_streaming(topology: Topology, main_gpu: int, nbytes: int, config: GpuConfig) -> int:
    """The most chunks of a broadcast that the host launches as fast as the links carry them.

    A power of two, so that few plans serve all sizes.
    """
    links_s = bound(topology, "broadcast", main_gpu) * nbytes / config.nvlink_bytes_per_s
    chunks = MOST_CHUNKS
    while chunks > 1 and chunks * (topology.gpus - 1) * config.launch_s > links_s:
        chunks //= 2
    return chunks


@lru_cache(maxsize=256)
def _found(request: Request) -> Solved:
    """Plans that take a search are kept on disk."""
    topology, kind, main = request.topology, request.kind, request.main_gpu
    if kind == "gather":
        scatter, cut_short = _found(replace(request, kind="scatter"))
        found = Solved(_backwards(scatter, request), cut_short)
    elif request.strategy == "direct" or topology.gpus <= 2 or not topology.neighbours:
        found = Solved(_direct(topology, kind, main))
    elif request.strategy == "rings" or _is_best_chained(request):
        found = Solved(ring_plan(topology, kind, main, request.chunks or request.most_streamed))
    elif stored := cache.load(repr(request), topology):
        return stored
    else:
        found = _Search(request).best()
        cache.store(repr(request), found)
    found.plan.check(topology)
    return found


def _is_best_chained(request: Request) -> bool:
    """Whether a broadcast over a switch has so many chunks that one chain of GPUs soon fills.

    Trees fill sooner, but streams to several peers share a GPU's links and fall out of step.
    """
    if request.kind != "broadcast" or request.strategy == "unsplit":
        return False
    chunks, topology = request.chunks or request.most_streamed, request.topology
    return topology.switched and chunks >= _CHAINED_CHUNKS_PER_GPU * topology.gpus


def _direct(topology: Topology, kind: str, main_gpu: int) -> Plan:
    """One step, which lasts as long as the busiest connection, unless a pair needs PCIe."""
    apart = [(a, b) for a, b in collective_pairs(kind, topology.gpus, main_gpu) if a != b]
    pace = None
    if apart and set(apart) <= set(topology.neighbours):
        sharing = Counter(c for pair in apart for c in topology.connections(*pair))
        pace = max(
            Fraction(sharing[c], topology.links[a][b])
            for a, b in apart
            for c in topology.connections(a, b)
        )
    routes = [Route(pair, (0,)) for pair in apart]
    return from_routes(kind, topology.gpus, main_gpu, 1, routes, 1, pace)


class _Search:
    """For the strategies that relay. Pairs that NVLinks cannot serve go straight over PCIe."""

    def __init__(self, request: Request) -> None:
        self._request, self._topology = request, request.topology
        self._pace, self._solver = Pace(self._topology), flows.Solver(request.time_limit_s)
        self._served, self._stranded = demands(self._topology, request.kind, request.main_gpu)
        self._is_buffered = (request.strategy, request.kind) == ("double-buffered", "all-to-all")
        quickest = [shortest_routes(self._topology, gpu) for gpu in range(self._topology.gpus)]
        self._ways = [quickest[a][b] for a, b in self._served]

    def best(self) -> Solved:
        request, plans = self._request, []
        least = bound(self._topology, request.kind, request.main_gpu)
        for chunks in self._splits():
            plans.append(self._plan(chunks))
            if plans[-1].duration == least or not least or self._solver.timed_out:
                break
        best = min(plans, key=lambda plan: plan.duration or 0)
        return Solved(best, self._solver.timed_out and best.duration != least)

    def _splits(self) -> list[int]:
        request = self._request
        if request.chunks or request.strategy == "unsplit":
            return [request.chunks or 1]
        factor = splitting_factor(self._topology, request.kind, request.main_gpu)
        if request.kind == "broadcast":
            return [request.most_streamed // factor * factor or request.most_streamed]
        multiples = range(1, 2 if self._is_buffered else _MOST_REFINEMENT + 1)
        return sorted({min(factor * multiple, MOST_CHUNKS) for multiple in multiples})

    def _plan(self, chunks: int) -> Plan:
        kind, pace = self._request.kind, self._pace
        shape = kind, self._topology.gpus, self._request.main_gpu, chunks
        if kind == "broadcast":
            routes, over_pcie = self._broadcast(chunks), [Route(p, (0,)) for p in self._stranded]
            over_pcie *= chunks
        else:
            over_pcie = [Route(pair, (0,), chunks) for pair in self._stranded]
            routes = self._double_buffered(chunks) if self._is_buffered else self._flow(chunks)
        if self._is_buffered:
            steps = 1 + max(route.starts[-1] for route in routes)
            return from_routes(*shape, routes + over_pcie, steps, double_buffered=True)
        return from_routes(*shape, routes + over_pcie, pace.end(routes), pace.chunks_per_step)

    def _flow(self, chunks: int) -> list[Route]:
        """Search the time-expanded flows between two bounds on their steps.

        A flow that ignores time gives the lower bound, and putting its chunks in order gives a
        plan for the upper. That plan stands where the two meet, or the solver runs out of time.
        """
        pace, task = self._pace, flows.Task(self._pace, self._served, chunks, self._solver)
        if self._topology.switched:  # no detour is any better
            return timetable(pace, self._ways * chunks)
        ways = flows.balanced_ways(task)
        if ways is None or self._solver.timed_out:
            choices = [
                ways or self._ways * chunks,
                spread_ways(self._topology, self._served * chunks),
            ]
            return min((timetable(pace, each) for each in choices), key=pace.end)
        ordered = timetable(pace, ways)
        loads = Counter(link for way in ways for link in pairwise(way))
        least = max((n * pace.steps(*link) for link, n in loads.items()), default=0)
        for steps in range(least, pace.end(ordered)):
            if self._solver.timed_out:
                break
            if routes := flows.within_steps(task, steps):
                return routes
        return ordered

    def _double_buffered(self, chunks: int) -> list[Route]:
        """In as few steps as the buffers allow, since each ends with all GPUs waiting."""
        if set(self._served) <= set(self._topology.neighbours):
            return [Route(pair, (0,), chunks) for pair in self._served]
        task = flows.Task(self._pace, self._served, chunks, self._solver)
        for steps in range(2, len(self._served)):
            if self._solver.timed_out:
                break
            if routes := flows.double_buffered(task, steps):
                return [route._replace(share=n) for route, n in Counter(routes).items()]
        return [Route(way, tuple(range(len(way) - 1)), chunks) for way in self._ways]

    def _broadcast(self, chunks: int) -> list[Route]:
        if chunks == 1 and not self._topology.switched:  # the quickest ways form a tree
            return [timetable(self._pace, [way])[0] for way in self._ways]
        return spread(self._pace, self._request.main_gpu, [b for _, b in self._served], chunks)


def _backwards(scatter: Plan, request: Request) -> Plan:
    """A gather is a scatter played backwards."""
    pace = Pace(request.topology)

    def lasts(route: Route, source: int, target: int) -> int:
        if scatter.steps == 1 or not request.topology.links[source][target]:
            return 1
        return route.share if request.strategy == "rings" else pace.steps(source, target)

    def turned(route: Route) -> Route:
        hops = zip(route.starts, pairwise(route.gpus), strict=True)
        starts = [scatter.steps - start - lasts(route, *link) for start, link in hops]
        return Route(route.gpus[::-1], tuple(starts[::-1]), route.share)

    paths = tuple(path._replace(route=turned(path.route)) for path in scatter.paths)
    return replace(scatter, collective="gather", paths=paths)
