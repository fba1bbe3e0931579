"""Builds the graph of stages for one use of a drive program on one virtual file.

reading:   flash -> module -> ... -> module -> | link | -> host
writing:   host -> | link | -> module -> ... -> module -> flash
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from genstore.errors import ConfigError, unknown
from genstore.jobs.dataset import Dataset
from genstore.jobs.pipeline import Pipeline
from genstore.kernels.arrays import Bytes
from genstore.programs import records
from genstore.programs.extents import Extent, Gathered, Source, extents_of
from genstore.programs.module import Accounts, Module, Piece
from genstore.quantities import show
from genstore.sim.graph import Stage, Store
from genstore.sim.work import Work
from genstore.system.result import Result

Inputs = Gathered | Mapping[str, Gathered]
Deliver = Callable[[Bytes], object]

HOST, FILE = "host", "file"


@dataclass(frozen=True)
class ProgramResult(Result):
    """The output of a drive program, as the `result` of `Program.run`.

    Attributes:
        data: The output, or None if it went to a file.
        nbytes: The output's size.
    """

    data: bytes | None = field(repr=False)
    nbytes: int

    def facts(self) -> dict[str, str]:
        return {"output": show(self.nbytes, "B")}

    def metrics(self) -> dict[str, float]:
        return {"output_bytes": self.nbytes}


def inputs_of(first: Module, files: Inputs) -> dict[str, list[Extent]]:
    """The extents of each of a module's inputs."""
    names = list(first.inputs)
    given = files if isinstance(files, Mapping) else {names[0]: files}
    if set(given) != set(names):
        example = ", ".join(f"{name!r}: ..." for name in names)
        raise ConfigError(
            f"program {first.name!r} takes its files as {{{example}}}; an argument that is no "
            "input is declared with params= or tables="
        )
    return {name: extents_of(given[name]) for name in names}


def paths(modules: Sequence[Module], inputs: Mapping[str, Sequence[Extent]]) -> list[Path]:
    own = [path for module in modules for path in module.made_from]
    return own + [extent.path for extents in inputs.values() for extent in extents]


def open_sources(
    first: Module, inputs: Mapping[str, Sequence[Extent]], user: int | None = None
) -> dict[str, Source]:
    return {
        name: Source(extents, records.framing(first.inputs[name], name).is_text, user)
        for name, extents in inputs.items()
    }


def parameters(modules: Sequence[Module]) -> list[str]:
    return list(dict.fromkeys(name for module in modules for name in module.params))


class Session:
    """A program's modules, with their state.

    Attributes:
        missing: The parameters that it waits for before it can start.
        bytes_out: What it has given so far.
        has_ended: That is all that it will give.
    """

    def __init__(
        self, modules: Sequence[Module], streams: Sequence[str], params: Mapping[str, Any]
    ) -> None:
        self.name = " | ".join(module.name for module in modules if module.units)
        self.accounts, self.bytes_out, self.has_ended = Accounts(), 0, False
        feeds = [streams, *([f"the output of {module.name}"] for module in modules[:-1])]
        self._instances = [m.start(f, self.accounts) for m, f in zip(modules, feeds, strict=True)]
        self._names = self.missing = parameters(modules)
        self._sent: dict[str, Any] = {}
        self.send((), params)

    def check_ready(self) -> None:
        if self.missing:
            raise ConfigError(f"program {self.name!r} needs {'=..., '.join(self.missing)}=...")

    def send(self, values: Sequence[Any], named: Mapping[str, Any]) -> None:
        """Each complete set of parameters joins the modules' queues."""
        for name in named:
            if name not in self._names:
                raise unknown(f"parameter of {self.name}", name, self._names)
        wanted = [name for name in self._names if name not in self._sent and name not in named]
        if len(values) > len(wanted):
            takes = ", ".join(wanted) or "no more"
            raise ConfigError(f"too many parameters: program {self.name!r} takes {takes}")
        self._sent |= dict(zip(wanted, values, strict=False)) | dict(named)
        self.missing = [name for name in self.missing if name not in self._sent]
        if len(self._sent) == len(self._names):
            for instance in self._instances:
                instance.send([self._sent[name] for name in instance.module.params])
            self._sent = {}

    def reading(self, sources: Mapping[str, Source], deliver: Deliver) -> Stage:
        datasets = [Dataset(name, source) for name, source in sources.items()]
        return Stage(HOST, self._handing(deliver), [self._through(datasets)])

    def writing(self, pieces: Iterable[Piece], deliver: Deliver) -> Stage:
        def send() -> Iterator[tuple[Piece, Work]]:
            for piece in pieces:
                yield piece, Work(len(piece.data))

        self.accounts.scales_with |= dict.fromkeys([HOST, FILE], FILE)
        return Store(
            FILE, self._handing(deliver, stored=True), [self._through([Stage(HOST, send)])]
        )

    def pipeline(self, last: Stage, result: Callable[[], Any] | None = None) -> Pipeline:
        return Pipeline(self.name, [last], result=result, **vars(self.accounts))

    def _through(self, sources: Sequence[Dataset | Stage]) -> Stage:
        for instance in self._instances:
            sources = [stage := instance.stage(sources)]
        return stage

    def _handing(self, deliver: Deliver, stored: bool = False) -> Callable[..., Any]:
        def kernel(pieces: Iterator[Piece]) -> Iterator[tuple[None, Work]]:
            for data, eop in pieces:
                deliver(data)
                self.bytes_out += len(data)
                self.has_ended = eop
                yield None, Work(len(data) * stored)

        return kernel
