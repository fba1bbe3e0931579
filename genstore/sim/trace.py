"""`Trace`: a pipeline's graph and recorded work, from which it replays without its kernels."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from genstore.sim.collective import Collective
from genstore.sim.law import Law
from genstore.sim.unit import Unit
from genstore.sim.work import Work

# After this many segments of one length, a log doubles the batches that make a segment.
SEGMENTS_PER_DOUBLING = 512


@dataclass(frozen=True)
class Node:
    """A dataset or stage and its work, in segments. Within a segment, work is spread evenly.

    A dataset that has an input is written. A collective is a node too: it has no work, and is alone
    in its round.
    """

    name: str
    work: Iterable[Work]
    is_dataset: bool = False
    inputs: tuple[str, ...] = ()
    barriers: tuple[str, ...] = ()
    units: tuple[Unit, ...] = ()
    tables: Mapping[str, int] = field(default_factory=dict)
    gpu: int | None = None
    working_bytes: int = 0
    step: str = ""
    collective: Collective | None = None
    overflow: str = ""  # see system/overflow.py
    on_flash: Mapping[str, int] = field(default_factory=dict)
    is_stated: bool = False  # its segments are phases, and no sample


@dataclass(frozen=True)
class Trace:
    """Rounds run one after another; a round lists its nodes with sources first.

    Ordinary I/O, alone or beside the rounds, is in `requests`: see system/ordinary.py.
    """

    name: str
    rounds: Iterable[Sequence[Node]]
    host_rates: Mapping[str, float] = field(default_factory=dict)
    setup_ops: Mapping[str, int] = field(default_factory=dict)
    scales_with: Mapping[str, str | Law] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    projected: bool = False
    gpus: int = 0
    gpu_rates: Mapping[str, float] = field(default_factory=dict)
    requests: Mapping[str, Any] | None = None
    prepared: Mapping[str, str] = field(default_factory=dict)
    encodings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # system/encodings.py

    @property
    def nodes(self) -> list[Node]:
        return [node for nodes in self.rounds for node in nodes]

    @property
    def stored_bytes(self) -> dict[str, int]:
        """The size of each dataset and table on flash. Later rounds may scan one again."""
        stored: dict[str, int] = {}
        for node in self.nodes:
            own = {node.name: sum(work.bytes_out for work in node.work)} if node.is_dataset else {}
            for name, nbytes in {**own, **node.tables, **node.on_flash}.items():
                stored[name] = max(nbytes, stored.get(name, 0))
        return stored

    @property
    def flash_contents(self) -> dict[str, int]:
        """With what stages write, unless they have declared the space that they write to."""
        written: Counter[str] = Counter()
        for node in (node for node in self.nodes if not node.on_flash):
            written[f"what {node.name} writes"] += sum(work.written_bytes for work in node.work)
        return self.stored_bytes | +written

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Trace":
        rounds = tuple(tuple(map(_node_from_json, nodes)) for nodes in data["rounds"])
        laws = {k: v if isinstance(v, str) else Law(**v) for k, v in data["scales_with"].items()}
        return cls(**{**data, "rounds": rounds, "scales_with": laws})


def _node_from_json(data: Mapping[str, Any]) -> Node:
    """Keys that an earlier format lacks keep their defaults."""
    parts = {
        "work": tuple(Work(**{**w, "bytes_in": tuple(w["bytes_in"])}) for w in data["work"]),
        "inputs": tuple(data["inputs"]),
        "barriers": tuple(data["barriers"]),
        "units": tuple(Unit(**unit) for unit in data["units"]),
        "collective": data.get("collective") and Collective(**data["collective"]),
    }
    return Node(**{**data, **parts})


class WorkLog:
    """The work of a stage whose kernel is still running.

    Iterating calls `advance` whenever the simulation has caught up with the kernels. Batches are
    merged into segments before the simulation sees them, so a replay gives the very same time,
    and a million batches leave under 6,000 segments.
    """

    def __init__(self, advance: Callable[[], object]) -> None:
        self._advance = advance
        self._segments: list[Work] = []
        self._open: Work | None = None
        self._batches = 0
        self._closed = False

    def append(self, work: Work) -> None:
        self._open = work if self._open is None else self._open + work
        self._batches += 1
        if self._batches >= 1 << (len(self._segments) // SEGMENTS_PER_DOUBLING):
            self._end_segment()

    def close(self) -> None:
        self._end_segment()
        self._closed = True

    def _end_segment(self) -> None:
        if self._open is not None:
            self._segments.append(self._open)
        self._open, self._batches = None, 0

    def __iter__(self) -> Iterator[Work]:
        seen = 0
        while seen < len(self._segments) or not self._closed:
            if seen < len(self._segments):
                yield self._segments[seen]
                seen += 1
            else:
                self._advance()
