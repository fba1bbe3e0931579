"""Datasets and stages: the nodes from which a pipeline is built."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from genstore.errors import ConfigError, unknown
from genstore.sim.unit import Unit
from genstore.sim.work import Work


@dataclass(frozen=True, eq=False)
class Scanned:
    """A pipeline's input: data that is striped over the flash, and read from start to end.

    Attributes:
        batches: Pairs of (batch, its modelled size on flash in bytes). A batch is whatever the next
            kernel takes, and may have any size. Or just a number of bytes, for data whose content
            does not matter.
        overflow: For data that host stages keep in the host's DRAM. With "spill", an earlier round
            left it there, and only what did not fit is read from flash. With "chunks", it is a
            barrier that is loaded one DRAM-sized chunk at a time, and the round is repeated for
            each.
        encoding, ratio: How it is stored ("plain", "gzip" or a genomic "codec"), and its
            compression ratio. The sizes in `batches` stay uncompressed, and a stage named "decode"
            is added.

    Examples:
        >>> import genstore as gs
        >>> reads = gs.Dataset("reads", [(["ACGT", "GGA"], 7), (["TTAC"], 4)])
        >>> counting = gs.Stage("count", lambda batch: (len(batch), gs.Work()), [reads])
        >>> gs.Pipeline("count reads", [counting]).run().result
        {'count': [2, 1]}
    """

    name: str
    batches: Iterable[tuple[Any, int]] | int | str
    _: KW_ONLY
    overflow: str = ""
    encoding: str = "plain"
    ratio: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    """One step of a pipeline: a kernel, its inputs, and the hardware that it runs on.

    Attributes:
        kernel: Usually a function `kernel(batch) -> (result, Work)` of one input, which may be
            called from several threads at once. For joins and state, a generator `kernel(*inputs)`,
            which gets an iterator for each input and yields `(result, Work)`, or a `Work` alone if
            it passes nothing on. With no data to compute on, a `Work` or a list of them, done in
            order; each takes an equal share of the inputs, unless it gives its `bytes_in`.
        inputs: The datasets and stages that stream into it, through bounded buffers.
        barriers: Datasets and stages that must end before it starts. The kernel gets the list of
            each one's results as a further argument.
        units: The accelerators that share the kernel's operations, working side by side. Data
            arrives at the first. A stage without any runs on the host's CPU.
        tables: The size in bytes, by name, of what the stage keeps in DRAM or on its GPU.
        gpu: The number of the GPU that it runs on, in place of `units`.
        working_bytes: Scratch memory that it needs besides its tables. If given, it includes the
            buffers for data to and from GPUs.
        step: Its row in `Run.breakdown`, which several stages may share. By default, its name.
        on_flash: The size in bytes, by name, of what it reads or writes at random on flash.
        accounts: Entries that it adds to its `Pipeline`'s arguments, such as `{"host_rates":
            {...}}`. The key "files" lists the stage's input files, which no output may replace.
        receive: For a last stage: a function that is given each result in order. The run then does
            not keep them.

    Examples:
        >>> import genstore as gs
        >>> def count_gc(read):
        ...     return read.count("G") + read.count("C"), gs.Work(4, ops={"bases": len(read)})
        >>> reads = gs.Dataset("reads", [("ACGT", 4), ("GGCC", 4)])
        >>> counter = gs.Unit("counter", "channel", rates={"bases": 1e9})
        >>> stage = gs.Stage("gc", count_gc, [reads], units=[counter])
        >>> gs.Pipeline("GC content", [stage]).run().result
        {'gc': [2, 4]}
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
        """The datasets and stages that lead to this one, in topological order, and itself."""
        return upstream_first([self])

    def changed(self, name: str, /, **changes: Any) -> "Stage":
        """Copy the graph that ends here, with new fields such as `units` for stage `name`."""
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
    """A stage that writes data to flash. Its only cost is writing its kernel's `bytes_out`.

    Attributes:
        overflow: With "spill" the data stays in the host's DRAM, and only the excess is written.

    Examples:
        >>> import genstore as gs
        >>> store = gs.Store("copy", gs.Work(bytes_out=10**9), [gs.Dataset("data", "1 GB")])
        >>> gs.Pipeline("copy", [store]).run().bottleneck
        'flash_dies'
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
