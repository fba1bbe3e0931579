"""Runs a graph's kernels on real data lazily, as the simulation asks for each batch's work."""

import inspect
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakSet

from genstore import quantities
from genstore.errors import ConfigError, choose, warn
from genstore.sim.collective import Collective
from genstore.sim.graph import Scanned, Stage, Store, sources, upstream_first
from genstore.sim.trace import Node, WorkLog
from genstore.sim.work import Work, counted

Batches = Iterator[tuple[Any, int]]  # each with its modelled bytes
Results = Iterator[tuple[Any, list[Work]]]  # with the work of each stage that a batch has passed
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # such as `Workers.map`

_FRAMES_PER_STAGE = 8
_used: WeakSet[Scanned | Stage] = WeakSet()
_warned: WeakSet[Stage] = WeakSet()


class Execution:
    """One round of a pipeline. Reading the work of any of `nodes` runs the kernels.

    Batches are always drawn through to the last stages, whichever stage the simulation waits
    for. So real memory holds a few batches however deep the simulated buffers are. A row of
    function kernels is one task, which takes a batch through all while it is in one core's cache.

    Attributes:
        results: What each last stage returned, other than None.
    """

    def __init__(self, stages: Sequence[Stage] | Collective, map_: Map = map) -> None:
        self._map = map_
        self._failure: BaseException | None = None
        self.nodes: list[Node] = []
        self.graph: list[Scanned | Stage] = []
        self.results: dict[str, list[Any]] = {}
        self._ends: dict[str, Iterator[bool]] = {}
        if isinstance(stages, Collective):
            self.nodes.append(Node(stages.name, (), collective=stages))
            return
        self.graph = graph = upstream_first(stages)
        for node in graph:
            _use(node)
        readers = Counter(source.name for node in graph for source in sources(node))
        rows: dict[str, list[Scanned | Stage]] = {}  # under their last stages
        logs = {node.name: WorkLog(self._advance) for node in graph}
        for node in graph:
            self.nodes.append(_describe(node, logs[node.name]))
            source, *others = sources(node) or [node]
            joins = _is_function(node) and _is_function(source) and not others
            joins = joins and source is not node and readers[source.name] == 1
            rows[node.name] = [*(rows.pop(source.name) if joins else ()), node]
        # Each row draws on the one before it.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 500 + _FRAMES_PER_STAGE * len(rows)))
        outlets: dict[str, list[Batches]] = {}
        for name, row in rows.items():
            feeds = [outlets[source.name].pop() for source in sources(row[0])]
            stream = _logged(self._run(row, feeds), [logs[node.name] for node in row])
            if readers[name]:
                outlets[name] = _fan_out(stream, readers[name])
            else:
                kept = self.results.setdefault(name, [])
                self._ends[name] = map(
                    partial(_received, getattr(row[-1], "receive", None) or kept.append), stream
                )

    def finish(self) -> tuple[Node, ...]:
        """Run what is left, and return the nodes as plain data."""
        while self._ends:
            self._advance()
        self.graph = []  # the simulation refers to this for longer than the kernels' data is needed
        return tuple(replace(node, work=tuple(node.work)) for node in self.nodes)

    def _advance(self) -> None:
        if self._failure is not None:  # other stages may ask before the clock has stopped
            raise self._failure
        for name, stream in list(self._ends.items()):
            try:
                goes_on = next(stream, False)
            except BaseException as failure:
                self._failure = failure
                raise
            if not goes_on:
                del self._ends[name]

    def _run(self, row: list[Any], feeds: list[Batches]) -> Results:
        if isinstance(node := row[0], Scanned):
            stated = isinstance(node.batches, str | float) or not isinstance(node.batches, Iterable)
            size = stated and node.batches and quantities.whole(node.name, node.batches, "bytes")
            batches: Any = [(None, size)] if stated else node.batches
            yield from ((batch, [Work(nbytes)]) for batch, nbytes in batches)
            return
        inputs, barriers = feeds[: len(node.inputs)], feeds[len(node.inputs) :]
        held = [[batch for batch, _ in barrier] for barrier in barriers]

        def through(item: tuple[Any, int]) -> tuple[Any, list[Work]]:
            (batch, nbytes), works = item, []
            for stage in row:
                returned = stage.kernel(batch, *(held if stage is node else ()))
                batch, (work,) = _charged(stage, returned, (nbytes,))
                works.append(work)
                nbytes = work.bytes_out
            return batch, works

        if not callable(node.kernel):
            yield from _stated(node, [sum(size for _, size in feed) for feed in inputs])
        elif inspect.isgeneratorfunction(node.kernel):
            yield from _stream(node, node.kernel, inputs, held)
        elif len(inputs) == 1:
            yield from self._map(through, inputs[0])
        else:
            raise ConfigError(
                f"stage {node.name!r} has {len(inputs)} inputs, so its kernel must be a generator"
            )


def _use(node: Scanned | Stage) -> None:
    """A second run would find an iterator empty, or add to a stage's result."""
    once = node.accounts.get("result") if isinstance(node, Stage) else node.batches
    if isinstance(once, Iterator) or callable(once):
        if node in _used:
            raise ConfigError(f"{node.name!r} was used up by an earlier run: make it anew")
        _used.add(node)


def _received(receive: Callable[[Any], object], batch: tuple[Any, int]) -> bool:
    if batch[0] is not None:
        receive(batch[0])
    return True


def _is_function(node: Scanned | Stage) -> bool:
    if not isinstance(node, Stage) or len(node.inputs) != 1:
        return False
    return callable(node.kernel) and not inspect.isgeneratorfunction(node.kernel)


def _stated(stage: Stage, totals: list[int]) -> Results:
    works = list(stage.kernel) if isinstance(stage.kernel, Iterable) else [stage.kernel]
    drawn = [0] * len(totals)
    for i, work in enumerate(works):
        even = tuple(n * (i + 1) // len(works) - n * i // len(works) for n in totals)
        bytes_in = getattr(work, "bytes_in", ()) or even
        drawn = [a + b for a, b in zip(drawn, bytes_in, strict=False)]
        yield _charged(stage, (None, work), bytes_in)
    if drawn != totals:
        raise ConfigError(f"stage {stage.name!r} states {drawn} bytes of input, but gets {totals}")


def _stream(
    stage: Stage, kernel: Callable[..., Any], inputs: list[Batches], held: list[list[Any]]
) -> Results:
    """Run a generator kernel, charging each result with the input drawn since the last."""
    drawn = [0] * len(inputs)

    def drawing(i: int) -> Iterator[Any]:
        for batch, nbytes in inputs[i]:
            drawn[i] += nbytes
            yield batch

    for returned in kernel(*map(drawing, range(len(inputs))), *held):
        is_bare = isinstance(returned, Work) and not returned.bytes_out
        yield _charged(stage, (_NOTHING, returned) if is_bare else returned, tuple(drawn))
        drawn[:] = [0] * len(inputs)
    # A join may stop once one side ends, but the scan of the other runs to its end.
    rest = tuple(n + sum(size for _, size in feed) for n, feed in zip(drawn, inputs, strict=True))
    if any(rest):
        yield _NOTHING, [Work(bytes_in=rest)]


_NOTHING = object()


def _charged(stage: Stage, returned: object, bytes_in: tuple[int, ...]) -> tuple[Any, list[Work]]:
    match returned:
        case (_, Work() as work) if isinstance(stage, Store) and (
            work.ops or work.lookups or work.uses_flash
        ):
            raise ConfigError(f"store {stage.name!r} only writes: compute in a stage before it")
        case (result, Work() as work):
            if stage.units and not work.bytes_out and stage not in _warned and _has_reads(result):
                _warned.add(stage)
                warn(
                    f"stage {stage.name!r} returns reads but no bytes_out, so moving them costs "
                    "nothing: give Work(bytes_out=reads.nbytes)"
                )
            return result, [replace(work, bytes_in=bytes_in)]
    raise ConfigError(f"the kernel of stage {stage.name!r} must give (result, Work)")


def _has_reads(result: Any) -> bool:
    """Whether it is `Reads` or `Pairs` with any in it. Importing those would load numba."""
    return isinstance(getattr(result, "mates", None), tuple) and getattr(result, "nbytes", 0) > 0


def _logged(results: Results, logs: list[WorkLog]) -> Batches:
    for result, works in results:
        for log, work in zip(logs, works, strict=True):
            log.append(work)
        if result is not _NOTHING:
            yield result, works[-1].bytes_out
    for log in logs:
        log.close()


def _fan_out(stream: Batches, readers: int) -> list[Batches]:
    """`itertools.tee`, but letting go of a batch as soon as every reader has had it."""
    queues: list[deque[tuple[Any, int]]] = [deque() for _ in range(readers)]

    def read(mine: deque[tuple[Any, int]]) -> Batches:
        while True:
            if not mine:
                if (batch := next(stream, None)) is None:
                    return
                for queue in queues:
                    queue.append(batch)
            yield mine.popleft()

    return [read(queue) for queue in queues]


def _describe(node: Scanned | Stage, log: WorkLog) -> Node:
    if overflow := getattr(node, "overflow", ""):
        overflow = choose("overflow", overflow, ("spill", "chunks"))
    if isinstance(node, Scanned):
        return Node(node.name, log, is_dataset=True, overflow=overflow)
    if isinstance(node, Store) and (node.units or node.tables or len(sources(node)) != 1):
        raise ConfigError(f"store {node.name!r} only writes its one input, with no units or tables")
    if any(isinstance(source, Store) for source in sources(node)):
        raise ConfigError(f"{node.name!r} reads a store: scan that as a Dataset in a later round")
    if node.gpu is not None and node.units:
        raise ConfigError(f"stage {node.name!r} runs either on a GPU or on its units")
    return Node(
        node.name,
        log,
        is_dataset=isinstance(node, Store),
        inputs=tuple(source.name for source in node.inputs),
        barriers=tuple(source.name for source in node.barriers),
        units=tuple(node.units),
        tables={name: int(nbytes) for name, nbytes in node.tables.items()},
        on_flash={name: counted(name, nbytes) for name, nbytes in node.on_flash.items()},
        gpu=None if node.gpu is None else counted("gpu", node.gpu),
        working_bytes=counted("working_bytes", node.working_bytes),
        step=node.step,
        overflow=overflow,
        is_stated=not callable(node.kernel),
    )
