"""Datasets and stages: the nodes from which a pipeline is built."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from genstore.errors import ConfigError, unknown
from genstore.sim.unit import Unit
from genstore.sim.work import Work


@dataclass(frozen=True, eq=False)
class Scanned:
    """Data that lies striped over the drive and is scanned from start to end.

    Attributes:
        batches: Pairs of a batch, which is whatever the next kernel takes, and its modelled size
            on flash in bytes. The sizes need not suit the drive: it cuts its own batches. Or a
            number of bytes, for data whose content does not matter.
        overflow: For data that host stages keep in their DRAM. With "spill" it lies there since an
            earlier round, and only what does not fit is scanned. With "chunks" it is a barrier,
            and the round is repeated for each chunk of it that fits.
        encoding, ratio: How it is stored: "plain", "gzip" or "codec", and with how many plain bytes
            for each one. Its batches' sizes are plain all the same. A stage named "decode" is
            added.
    """

    name: str
    batches: Iterable[tuple[Any, int]] | int | str
    _: KW_ONLY
    overflow: str = ""
    encoding: str = "plain"
    ratio: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    """A kernel, what feeds it, and the hardware that it runs on.

    Attributes:
        kernel: A function `kernel(batch) -> (result, Work)` of one input, which may be called
            from several threads at once. Or, for joins and state, a generator `kernel(*inputs)`,
            which gets an iterator for each input and yields `(result, Work)`, or a `Work` alone if
            it passes nothing on. Or stated work: a `Work`, or a list of them, which are done in
            order. Each takes an equal share of the inputs, unless it gives its `bytes_in`.
        inputs: Joined to this stage by bounded buffers.
        barriers: Must end before this stage starts. The kernel gets the list of each one's
            results as a further argument.
        units: The accelerators that share the kernel's operations, working side by side. Data
            arrives at the first. A stage without any runs on the host's CPU.
        tables: The size in bytes, by name, of what the stage keeps in DRAM or on its GPU.
        gpu: The number of the GPU that it runs on, in place of `units`.
        working_bytes: Memory that it needs besides, which is loaded from nowhere. If given, it
            includes the buffers of its edges to and from GPUs.
        step: Its row in `Run.breakdown`, which several stages may share. By default, its name.
        on_flash: The size in bytes, by name, of what it reads or writes at random on flash.
        accounts: What it adds to its `Pipeline`'s arguments, such as `{"host_rates": {...}}`.
            Under "files" are the paths that it was made from, which no output may replace.
        receive: For a last stage: is given its results, in order, which are then not kept.
    """

    name: str
    kernel: Callable[..., Any] | Work | Sequence[Work]
    inputs: Sequence["Scanned | Stage"] = ()
    _: KW_ONLY
    barriers: Sequence["Scanned | Stage"] = ()
    units: Sequence[Unit] = ()
    tables: Mapping[str, int] = field(default_factory=dict)
    gpu: int | None = None
    working_bytes: int = 0
    step: str = ""
    on_flash: Mapping[str, int] = field(default_factory=dict)
    accounts: Mapping[str, Any] = field(default_factory=dict)
    receive: Callable[[Any], object] | None = None

    def upstream(self) -> list["Scanned | Stage"]:
        """All that feeds it, each after its sources, and then itself."""
        return upstream_first([self])

    def changed(self, name: str, /, **changes: Any) -> "Stage":
        """A copy of its graph in which one stage has other fields, such as `kernel` or `units`."""
        copies: dict[str, Any] = {}
        for node in (nodes := self.upstream()):
            if isinstance(node, Stage):
                own: dict[str, Any] = {"inputs": [copies[source.name] for source in node.inputs]}
                own["barriers"] = [copies[source.name] for source in node.barriers]
                is_same = node.name != name and sources(node) == own["inputs"] + own["barriers"]
                own |= changes if node.name == name else {}
                copies[node.name] = node if is_same else replace(node, **own)
            else:
                copies[node.name] = node
        if name not in (names := [node.name for node in nodes if isinstance(node, Stage)]):
            raise unknown("stage", name, names)
        last: Stage = copies[self.name]
        return last

    def __repr__(self) -> str:
        return f"<Stage: {', '.join(node.name for node in self.upstream())}>"


@dataclass(frozen=True, eq=False, repr=False)
class Store(Stage):
    """A dataset that is written. Its kernel's `bytes_out` go to flash, and it computes nothing.

    Attributes:
        overflow: With "spill" it stays in the host's DRAM, and only what does not fit is written.
    """

    _: KW_ONLY
    overflow: str = ""


def sources(node: Scanned | Stage) -> list[Scanned | Stage]:
    return [*node.inputs, *node.barriers] if isinstance(node, Stage) else []


def upstream_first(stages: Iterable[Stage]) -> list[Scanned | Stage]:
    """`stages` and all that feeds them, each after its sources."""
    seen: dict[str, Scanned | Stage] = {}
    waiting: list[tuple[Scanned | Stage, bool]] = [
        (stage, False) for stage in reversed(list(stages))
    ]
    while waiting:
        node, is_ready = waiting.pop()
        if not isinstance(node, Scanned | Stage):
            raise ConfigError(f"a pipeline is made of Stage and Dataset objects, not {node!r}")
        if node.name not in seen and not is_ready:
            waiting += [(node, True), *((source, False) for source in reversed(sources(node)))]
        elif seen.setdefault(node.name, node) is not node:
            raise ConfigError(f"two stages or datasets are both named {node.name!r}")
    return list(seen.values())
