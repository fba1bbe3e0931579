"""Expands a transfer plan into the individual copies between GPUs, for data of given sizes.

`stages/executor.py` performs these copies on real data, and `fabric.py` times the same ones.
"""

import enum
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from genstore.gpu.plan import Plan

Counts = Sequence[Sequence[int]]


class Area(enum.IntEnum):
    """The buffers of a GPU: what it sends by target, what it gets by source, and what passes."""

    SENT = 0
    RECEIVED = 1
    RELAYED = 2


class Place(NamedTuple):
    gpu: int
    area: Area
    offset: int


class Copy(NamedTuple):
    """`after` is the number of the copy that brings the data, if there is one."""

    source: Place
    target: Place
    length: int
    after: int | None = None


class Phase(NamedTuple):
    """Copies in the order of their launch, with those inside a GPU first.

    All GPUs wait for a phase's end. What they received is what they send in the next.

    Attributes:
        lengths: Of each GPU's buffers, by `Area`.
    """

    copies: list[Copy]
    lengths: tuple[list[int], list[int], list[int]]


class _Piece(NamedTuple):
    """The data of one path."""

    start: Place
    end: Place
    length: int


def phases(plan: Plan, counts: Counts) -> list[Phase]:
    """`counts[a][b]` elements go from GPU `a` to GPU `b`. Empty pieces make no copy."""
    if plan.collective == "broadcast":
        return [_broadcast(plan, counts[plan.main_gpu][0])]
    pieces = list(_pieces(plan, counts))
    sent, received = [sum(row) for row in counts], [sum(c) for c in zip(*counts, strict=True)]
    if plan.double_buffered:
        return list(_double_buffered(plan, pieces, sent, received))
    hops_left = [len(route.starts) for route, _ in plan.paths]
    copies = [Copy(*p) for p, hops in zip(pieces, hops_left, strict=True) if p.length and not hops]
    relayed = [0] * plan.gpus
    waiting: dict[int, tuple[Place, int | None]] = {}
    for hop in plan.hops:
        start, end, length = pieces[hop.path]
        hops_left[hop.path] -= 1
        if length:
            if hops_left[hop.path]:
                end = _take(relayed, hop.target, Area.RELAYED, length)
            start, after = waiting.get(hop.path, (start, None))
            waiting[hop.path] = end, len(copies)
            copies.append(Copy(start, end, length, after))
    return [Phase(copies, (sent, received, relayed))]


def _pieces(plan: Plan, counts: Counts) -> Iterator[_Piece]:
    rows = [list(accumulate(row, initial=0)) for row in counts]
    columns = [list(accumulate(column, initial=0)) for column in zip(*counts, strict=True)]
    for route, chunks in plan.paths:
        a, b = route.gpus[0], route.gpus[-1]
        offset, length = _cut(counts[a][b], chunks, plan.chunks)
        start = Place(a, Area.SENT, rows[a][b] + offset)
        yield _Piece(start, Place(b, Area.RECEIVED, columns[b][a] + offset), length)


def _double_buffered(
    plan: Plan, pieces: list[_Piece], sent: list[int], received: list[int]
) -> Iterator[Phase]:
    """A piece that stays for a step must still change buffers."""
    places = [piece.start for piece in pieces]
    moves = {(hop.step, hop.path): hop.target for hop in plan.hops}
    for step in range(plan.steps):
        is_last = step == plan.steps - 1
        filled, copies = received if is_last else [0] * plan.gpus, []
        for path, (_, end, length) in enumerate(pieces):
            if length:
                if not is_last:
                    gpu = moves.get((step, path), places[path].gpu)
                    end = _take(filled, gpu, Area.RECEIVED, length)
                copies.append(Copy(places[path], end, length))
                places[path] = end._replace(area=Area.SENT)
        copies.sort(key=lambda copy: copy.source.gpu != copy.target.gpu)
        yield Phase(copies, (sent, filled, [0] * plan.gpus))
        sent = filled


def _broadcast(plan: Plan, total: int) -> Phase:
    """A GPU passes a chunk on from its final place. The main one keeps what it sends."""
    main = plan.main_gpu
    copies: list[Copy] = []
    bringing: dict[tuple[int, int], int] = {}
    for _, source, target, path in plan.hops:
        offset, length = _cut(total, plan.paths[path].chunks, plan.chunks)
        if length:
            start = Place(source, Area.SENT if source == main else Area.RECEIVED, offset)
            after, bringing[target, offset] = bringing.get((source, offset)), len(copies)
            copies.append(Copy(start, Place(target, Area.RECEIVED, offset), length, after))
    sent = [total * (gpu == main) for gpu in range(plan.gpus)]
    return Phase(copies, (sent, [total - n for n in sent], [0] * plan.gpus))


def _cut(total: int, chunks: range, among: int) -> tuple[int, int]:
    """The offset and length of some chunks. Chunks differ by one element at most."""
    offset = total * chunks.start // among
    return offset, total * chunks.stop // among - offset


def _take(used: list[int], gpu: int, area: Area, length: int) -> Place:
    used[gpu] += length
    return Place(gpu, area, used[gpu] - length)
