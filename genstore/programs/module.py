"""`Module`: one function of a drive program, and the loop that feeds it its input queues."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from genstore.errors import GenstoreError, InputError, ProgramError
from genstore.io.fastx import MAX_READ_BYTES
from genstore.jobs.dataset import Dataset
from genstore.kernels.arrays import Bytes
from genstore.programs import records
from genstore.programs.cluster import Resources
from genstore.programs.queues import Outlet, Queue
from genstore.programs.records import FLIT_BYTES, FlitFraming, Framing
from genstore.programs.state import Growth
from genstore.sim.graph import Stage
from genstore.sim.unit import Unit
from genstore.sim.work import Work

PIECE_BYTES = 2**20
NOTHING = np.empty(0, np.uint8)


class Piece(NamedTuple):
    """A chunk of a byte stream, which may end within a record. `eop` is True for the last."""

    data: Bytes
    eop: bool


@dataclass
class Accounts:
    """The rates, setup work and scaling rules that a program adds to its `Pipeline`."""

    host_rates: dict[str, float] = field(default_factory=dict)
    setup_ops: dict[str, int] = field(default_factory=dict)
    prepared: dict[str, str] = field(default_factory=dict)
    scales_with: dict[str, Any] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Module:
    """One function of a `Program`, with its inputs and the hardware that it runs on.

    Without `units` it runs on the host.

    Attributes:
        arguments: The names of the function's arguments, in order.
        inputs: The kind of record of each input, by its argument's name.
        byte_ops: The operation that counts each input's bytes. Empty if bytes cost nothing.
    """

    name: str
    function: Callable[..., Any]
    arguments: Sequence[str]
    inputs: Mapping[str, Any]
    params: Sequence[str] = ()
    state: Callable[[], Any] | None = None
    tables: Mapping[str, Any] = field(default_factory=dict)
    table_bytes: Mapping[str, int] = field(default_factory=dict)
    units: Sequence[Unit] = ()
    byte_ops: Sequence[str] = ()
    host_rates: Mapping[str, float] = field(default_factory=dict)
    resources: Resources = field(default_factory=Resources)
    made_from: Sequence[Path] = ()  # files that no output may replace

    @property
    def is_compiled(self) -> bool:
        return hasattr(self.function, "py_func")

    def behind(self, earlier: Sequence["Module"]) -> Self:
        """A copy to chain after `earlier`, with its position added to any name that clashes."""
        place = len(earlier) + 1
        taken = {table for module in earlier for table in module.table_bytes}
        sizes = {f"{t}_{place}" if t in taken else t: n for t, n in self.table_bytes.items()}
        if all(module.name != self.name for module in earlier):
            return replace(self, table_bytes=sizes)
        name = f"{self.name}_{place}"
        ops = {op: name + op.removeprefix(self.name) for op in self.byte_ops}

        def renamed(rates: Mapping[str, float]) -> dict[str, float]:
            return {ops.get(op, op): rate for op, rate in rates.items()}

        return replace(
            self,
            name=name,
            table_bytes=sizes,
            units=[
                replace(u, name=f"{u.name}_{place}", rates=renamed(u.rates)) for u in self.units
            ],
            byte_ops=list(ops.values()),
            host_rates=renamed(self.host_rates),
        )

    def start(self, streams: Sequence[str], accounts: Accounts) -> "Instance":
        """The function in its initial state. `streams` name its inputs in errors."""
        accounts.host_rates |= self.host_rates
        accounts.scales_with |= dict(zip(self.byte_ops[1:], list(self.inputs)[1:], strict=False))
        return Instance(self, streams)


class _Inlet:
    """Keeps one input's queue filled with whole records, wherever the pieces were cut."""

    def __init__(self, framing: Framing, make_queue: Callable[[Any, bool], Any]) -> None:
        self.framing, self._make_queue = framing, make_queue
        self._records, self._used = framing.cut(NOTHING, False, 0)
        self.queue = make_queue(self._records, False)
        self.nbytes = self._past = 0
        self._cut_from, self._uncut = NOTHING, list[Bytes]()

    def put(self, piece: Piece) -> int:
        """Take a piece in, and return its cost in bytes. The last flit costs a whole one."""
        self.nbytes += len(piece.data)
        self._uncut.append(piece.data)
        taken = self.queue.taken
        first = self.framing.start(self._records, taken) if len(self.queue) else self._used
        rest = self._cut_from[first:]
        # Past one piece, a long record is looked at again only when there is twice as much of it.
        if piece.eop or len(rest) <= max(PIECE_BYTES, sum(map(len, self._uncut))):
            self._past += taken
            if len(rest) > MAX_READ_BYTES:
                problem = f"over {MAX_READ_BYTES >> 20} MiB are in one record, or were left unread"
                raise InputError(self.framing.name, problem, self._past + 1)
            self._cut_from, self._uncut = np.concatenate([rest, *self._uncut]), []
            self._records, self._used = self.framing.cut(self._cut_from, piece.eop, self._past)
            self.queue = self._make_queue(self._records, piece.eop)
        return len(piece.data) + piece.eop * (-self.nbytes % FLIT_BYTES)


class Instance:
    """A module at work on one virtual file. Its state lasts until the file is closed."""

    def __init__(self, module: Module, streams: Sequence[str]) -> None:
        self.module = module
        self._make_queue: Callable[[Any, bool], Any] = Queue
        self._make_outlet: Callable[[], Any] = Outlet
        if module.is_compiled:
            from genstore.programs import compiled

            self._make_queue, self._make_outlet = compiled.CompiledQueue, compiled.CompiledOutlet
            compiled.cached(module.function)
        self._inlets = {
            argument: _Inlet(records.framing(record, stream), self._make_queue)
            for (argument, record), stream in zip(module.inputs.items(), streams, strict=True)
        }
        self._given = dict(module.tables) | {"params": Queue([], False)}
        self._given["state"] = module.state and self._guarded(module.state)
        self._ended = self._stalled = False
        self._growth = Growth(self._given["state"]) if module.state else None

    def send(self, values: Sequence[Any]) -> None:
        """A set of parameters: the latest by name, and the last in the parameter queue."""
        self._given |= zip(self.module.params, values, strict=True)
        if "params" in self.module.arguments:
            queued: Any = [*self._given["params"].peek(), *values]
            if self.module.is_compiled:
                queued = self._guarded(np.array, queued)
            self._given["params"] = self._guarded(self._make_queue, queued, False)

    def stage(self, sources: Sequence[Dataset | Stage]) -> Stage:
        module, tables = self.module, dict(self.module.table_bytes)
        if self._growth and self._growth.first_bytes:
            tables[f"the first state of {module.name}"] = self._growth.first_bytes
        return Stage(module.name, self.steps, sources, units=module.units, tables=tables)

    def steps(self, *feeds: Iterator[Piece]) -> Iterator[tuple[Piece, Work]]:
        """The stage's kernel. If a feed stops short of its `eop`, another call can go on."""
        while not self._ended:
            costs = [0] * len(feeds)
            for i, (inlet, feed) in enumerate(zip(self._inlets.values(), feeds, strict=True)):
                if not inlet.queue.complete and (self._stalled or not len(inlet.queue)):
                    if (piece := next(feed, None)) is None:
                        return
                    costs[i] = inlet.put(piece)
            data, work = self._step()
            if work.state_bytes:  # the program tells it itself
                self._growth = None
            elif self._growth is not None:
                self._growth.note(sum(costs))
                work = replace(work, state_bytes=self._growth.state_bytes if self._ended else 0)
            costs[0] = max(costs[0], len(data) - sum(costs[1:]))  # a flit a cycle on either side
            work += Work(len(data), dict(zip(self.module.byte_ops, costs, strict=False)))
            yield Piece(data, self._ended), work

    def _step(self) -> tuple[Bytes, Work]:
        """Call the function until an input runs dry, or it leaves them all as they were."""
        queues = {argument: inlet.queue for argument, inlet in self._inlets.items()}
        out, work, held = self._make_outlet(), Work(), list(queues.values())
        given = self._given | queues | {"out": out}
        arguments = [given[name] for name in self.module.arguments]
        if self.module.is_compiled:
            arguments = [getattr(argument, "twin", argument) for argument in arguments]
        self._stalled = False
        while not (self._ended or self._stalled) and all(len(q) or q.complete for q in held):
            before = sum(map(len, held))
            if (counted := self._guarded(self.module.function, *arguments)) is not None:
                work += self._as_work(counted)
            self._stalled = sum(map(len, held)) == before
            self._ended = out.closed or all(q.eop for q in held)
        data = out.written()
        if isinstance(next(iter(self._inlets.values())).framing, FlitFraming):
            data, eop = records.from_flits(data)
            self._ended |= eop
        if self._stalled and not self._ended and all(q.complete for q in held):
            left = " and ".join(f"{len(q):,} in {name}" for name, q in queues.items() if len(q))
            raise ProgramError(
                f"program {self.module.name!r} stopped reading with records left, {left}: "
                "read them, or call out.close()"
            )
        return data, work

    def _as_work(self, counted: object) -> Work:
        declared = [op for unit in self.module.units for op in unit.rates]
        own = [op for op in declared if op not in self.module.byte_ops]
        match counted:
            case Work():
                return replace(counted, bytes_out=0)
            case Mapping():
                return Work(ops=counted)
            case int() | np.integer() if len(own) == 1:
                return Work(ops={own[0]: int(counted)})
        raise ProgramError(
            f"program {self.module.name!r} returned a {type(counted).__name__}: it writes its "
            "output to `out`, and returns nothing or whole counts of the operations in its rates"
        )

    def _guarded(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except GenstoreError:
            raise
        except (Exception, SystemExit) as error:
            problem = f"{type(error).__name__}: {error}"
            raise ProgramError(f"program {self.module.name!r} raised {problem}") from error
