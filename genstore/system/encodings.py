"""Compressed datasets: fewer bytes on flash, and an added stage that decodes them.

Compression is applied to the recorded trace at each simulation, so a replay or a sweep can change
it without running the kernels again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from genstore.basis import assumed, measured
from genstore.config import Config, option
from genstore.errors import ConfigError, unknown
from genstore.sim.scaling import times
from genstore.sim.trace import Node, Trace
from genstore.sim.unit import Unit
from genstore.sim.work import Work

DECODE = "decode"
_OPS = {"gzip": "inflated_bytes", "codec": "decoded_bytes"}  # of plain text
_GZIP_RATIO = assumed("usual for FASTQ in gzip", 0.6, 1.5).of(4.0)
_OWN_RATIO = measured("the files' own", 1, 1)
# Cores work side by side only on gzip in blocks, such as BGZF.
_HOST_RATES = {
    "inflated_bytes": measured("ISA-L on an AMD EPYC", 0.4, 1.5).of(860e6),
    "decoded_bytes": assumed("software codecs for reads are far slower than gzip", 0.2, 5).of(50e6),
}
_LOGIC = assumed("a small decoder at 300 MHz; no paper here has one", 0.3, 4)
DECODER = Unit(
    "decoder",
    "channel",
    _LOGIC.each({"inflated_bytes": 1.2e9, "decoded_bytes": 4.8e9}),
    area_mm2=_LOGIC.of(0.1),
    active_watts=_LOGIC.of(0.02),
)


@dataclass(frozen=True)
class Encoding(Config):
    """How a dataset is stored.

    Attributes:
        encoding: Its compression on flash: "plain" for none, "gzip", or a genomic "codec".
        ratio: Compression ratio: plain bytes over stored bytes. A codec needs one. With 0, gzip
            takes that of the input files if they are compressed, and otherwise 4.
    """

    section = "data.NAME"

    encoding: str = option("plain", choices=["plain", *_OPS])
    ratio: float = option(0.0, zero=True, least=1)


@dataclass(frozen=True)
class Decoding(Node):
    """It is placed where its `leader` is: a reader, and one with no unit if there is such."""

    leader: Node | None = None


def encodings(trace: Trace, data: Mapping[str, Mapping[str, Any]]) -> dict[str, Encoding]:
    """Those that are not plain, by the name of a size: the pipeline's, with `data.` settings."""
    found = {}
    for name in {**trace.encodings, **data}:
        own = dict(trace.encodings.get(name, {}))
        file_ratio, changes = own.pop("file_ratio", 0), data.get(name, {})
        if changes.get("encoding", own.get("encoding")) != own.get("encoding"):
            own = {}  # the ratio was another encoding's
        each = Encoding().replace(**own | dict(changes))
        if each.encoding == "plain":
            continue
        if each.encoding == "codec" and not each.ratio:
            raise ConfigError(f"a codec needs its ratio: set data.{name}.ratio")
        usual = _OWN_RATIO.of(file_ratio) if file_ratio > 1 else _GZIP_RATIO
        found[name] = each if each.ratio else each.replace(ratio=usual)
    return found


def check_data(nodes: Sequence[Node], traces: Sequence[Trace], data: Mapping[str, object]) -> None:
    """Refuse settings that name no size which these nodes read."""
    prepared = {name for trace in traces for name in trace.prepared}
    names = [_size_of(node, trace) for trace in traces for node in _encodable(nodes, prepared)]
    names += [source for trace in traces for source in trace.prepared.values()]
    if missing := data.keys() - set(names):
        raise unknown("dataset to encode", min(missing), dict.fromkeys(names))


def encoded(trace: Trace, data: Mapping[str, Mapping[str, Any]]) -> Trace:
    """With a smaller scan and a decoding stage for each dataset that is not plain."""
    if not (chosen := encodings(trace, data)):
        return trace
    inputs = {n.name: _size_of(n, trace) for n in _encodable(trace.nodes, trace.prepared)}
    coded = {name: chosen[size] for name, size in inputs.items() if size in chosen}
    rounds = [list(_decoding(nodes, coded)) for nodes in trace.rounds]
    return replace(trace, rounds=rounds, host_rates=_HOST_RATES | dict(trace.host_rates))


def _encodable(nodes: Sequence[Node], prepared: Iterable[str]) -> list[Node]:
    """What the host has prepared, or a stage has written, stays plain."""
    made = {node.name for node in nodes if node.inputs}.union(prepared)
    return [n for n in nodes if n.is_dataset and n.overflow != "spill" and n.name not in made]


def _size_of(dataset: Node, trace: Trace) -> str:
    law = trace.scales_with.get(dataset.name, dataset.name)
    return law if isinstance(law, str) else next(iter(law.curves), dataset.name)


def _decoding(nodes: Sequence[Node], coded: Mapping[str, Encoding]) -> Iterator[Node]:
    decoders = {name: f"{DECODE} {name}" for name in coded}
    for node in nodes:
        if node.name not in coded or not node.is_dataset:
            inputs, barriers = (
                tuple(decoders.get(name, name) for name in side)
                for side in (node.inputs, node.barriers)
            )
            yield replace(node, inputs=inputs, barriers=barriers)
            continue
        each, plain = coded[node.name], sum(work.bytes_out for work in node.work)
        stored = max(min(1, plain), *times([plain], 1 / Fraction(each.ratio)))
        yield replace(node, work=(Work(stored),))
        readers = [n for n in nodes if node.name in (*n.inputs, *n.barriers)]
        leader = min(readers, key=lambda reader: bool(reader.units), default=None)
        work = Work(plain, {_OPS[each.encoding]: plain}, bytes_in=(stored,))
        yield Decoding(
            decoders[node.name], (work,), inputs=(node.name,), step=DECODE, leader=leader
        )
