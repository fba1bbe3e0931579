"""A lower bound on a collective's time, from the tightest cut through the NVLinks.

The cut also gives the number of chunks into which data must be split for a plan to reach that
bound. See Section 4.5 of the multi-GPU thesis.
"""

import math
from fractions import Fraction

import numpy as np

from genstore.gpu.topology import Topology
from genstore.gpu.ways import Pair, shortest_routes
from genstore.sim.collective import collective_pairs


def demands(topology: Topology, kind: str, main_gpu: int) -> tuple[list[Pair], list[Pair]]:
    """The pairs of GPUs that NVLinks can serve, with relays or without; and those left to PCIe."""
    reached = [shortest_routes(topology, gpu) for gpu in range(topology.gpus)]
    apart = [(a, b) for a, b in collective_pairs(kind, topology.gpus, main_gpu) if a != b]
    return [p for p in apart if p[1] in reached[p[0]]], [
        p for p in apart if p[1] not in reached[p[0]]
    ]


def bound(topology: Topology, kind: str, main_gpu: int) -> Fraction:
    """The least time of any plan, where one pair's data takes 1 on one NVLink.

    That is the most data for each link, over all ways to cut the GPUs in two. The thesis looks at
    the main GPU's links and at bisections, which are the tightest cuts of its machines.
    """
    served, _ = demands(topology, kind, main_gpu)
    if not served:
        return Fraction(0)
    if topology.switched:
        return Fraction(1 if kind == "broadcast" else topology.gpus - 1, topology.links[0][1])
    wanted = np.zeros((topology.gpus, topology.gpus), np.int64)
    wanted[tuple(zip(*served, strict=True))] = 1
    inside = np.arange(2**topology.gpus)[:, None] >> np.arange(topology.gpus) & 1
    crossing, links = (((inside @ m) * (1 - inside)).sum(1) for m in (wanted, topology.links))
    if kind == "broadcast":  # the same data serves all GPUs beyond the cut
        crossing = np.minimum(crossing, 1)
    tightest = np.argmax(crossing / np.maximum(links, 1))
    return Fraction(int(crossing[tightest]), int(links[tightest]))


def splitting_factor(topology: Topology, kind: str, main_gpu: int) -> int:
    """The fewest chunks that load the bottleneck's links evenly: equations 4.4 and 4.5."""
    narrowest = math.gcd(*(n for row in topology.links for n in row))
    return (bound(topology, kind, main_gpu) * narrowest).denominator
