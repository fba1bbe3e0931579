"""The parameters that a run used, each with its basis and its plausible range."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from genstore.basis import Basis, Stated, assumed
from genstore.config import Config
from genstore.system.encodings import DECODER, encodings
from genstore.system.hosts import FREE_PER_S
from genstore.system.record import Record
from genstore.system.simulation import Cost

COLUMNS = ["key", "value", "basis", "source", "low", "high"]
_SET, _UNSOURCED = assumed("set for this run", 1, 1), assumed("the pipeline gives no source")

# Keys that matter only with this component at work, or with ordinary I/O or writes.
_NEEDS = {
    r"ssd\.(erase|gc_|map_|max_sus|suspend|write_|command_|queue|spare|read_(firm|over))": "I/O",
    r"ssd\.link_(payload|overhead)": "I/O",
    r"ssd\.program": "writes",
    r"ssd\.core": "drive_cores",
    r"host\.accelerator": "host_accelerator",
    r"host\.io_stack": "host_io_stack",
    r"host\.(port|drives_per)": "host_port",
    r"gpu\.nvlink": "nvlink",
    r"gpu\.": "gpu0",
}


class Assumption(NamedTuple):
    """`others` are the ends of its range, or the other choices, as settings take them."""

    key: str
    value: Any
    basis: Basis
    others: tuple[Any, ...]

    @property
    def row(self) -> list[Any]:
        ends = [float(v) if isinstance(v, float) else v for v in (self.value, *self.others)]
        return [self.key, ends[0], self.basis.kind, self.basis.source, min(ends), max(ends)]

    def times(self, multiple: float) -> Any:
        """A number with the same basis, since that may say how a rate falls with size."""
        value = self.value * multiple
        return max(1, round(value)) if type(self.value) is int else self.basis.of(value)


def assumptions(record: Record, costs: Sequence[Cost]) -> list[Assumption]:
    """`costs` are those of the record and of what it is compared with."""
    config, trace = record.config, record.played
    at_work = {c.name for cost in costs for c in cost.components if c.busy_s}
    at_work |= {"gpu0"} if trace.gpus else set()
    at_work |= {"I/O", "writes"} if trace.requests else set()
    if trace.prepared or any(c.name == "link_from_host" for c in costs[0].components):
        at_work.add("writes")
    for node in trace.nodes:
        if (node.is_dataset and node.inputs) or any(work.written_bytes for work in node.work):
            at_work.add("writes")

    found: dict[str, Assumption] = {}
    for part in (config.ssd, config.host, config.gpu_config) if trace.rounds else (config.ssd,):
        for each in of_config(part):
            need = next((n for keys, n in _NEEDS.items() if re.match(keys, each.key)), None)
            if need in (None, *at_work) and "rates." not in each.key:
                found[each.key] = each
    charged = {key for cost in costs for key in cost.demands}
    charged |= {f"host.rates.{op}" for op, count in trace.setup_ops.items() if count}
    for key, rate, unstated in _rates(record):
        if key in charged and rate != FREE_PER_S:
            found[key] = _assumption(key, rate, getattr(rate, "basis", unstated))
    for unit in record.units.values():
        given = config.units.get(unit.name, {})
        for key, (value, basis) in config.tuned(unit)._entries().items():
            dotted = f"units.{unit.name}.{key}"
            if (
                dotted in charged
                or (key.endswith(("watts", "mm2")) and value)
                or (basis and key in given)
            ):
                basis = basis or (_SET if key in given else _UNSOURCED)
                found[dotted] = _assumption(dotted, value, basis)
    for name, encoding in encodings(trace, config.data).items():
        key, (ratio, basis) = f"data.{name}.ratio", encoding._entries()["ratio"]
        found[key] = _assumption(key, ratio, basis or _SET)
    return list(found.values())


def of_config(config: Config) -> Iterator[Assumption]:
    """Keys that have a basis, and numbers that were set."""
    declared = {field.name: field for field in fields(config)}
    for key, (value, basis) in config._entries().items():
        field = declared[key.partition(".")[0]]
        if basis or (isinstance(value, int | float) and value != field.default):
            is_open = basis and basis.kind != "published"
            choices = field.metadata.get("choices", ()) if is_open else ()
            yield _assumption(f"{config.section}.{key}", value, basis or _SET, choices)


def _rates(record: Record) -> Iterator[tuple[str, float, Basis]]:
    """Each with the basis that it has if it states none. Later ones take earlier ones' place."""
    host, gpu, trace = record.config.host, record.config.gpu_config, record.played
    on_gpus = {op: _faster(rate, gpu.speed) for op, rate in trace.gpu_rates.items()}
    tables: list[tuple[str, Mapping[str, float], Basis]] = [
        ("host.rates", record.base.host_rates if record.base else {}, _UNSOURCED),
        ("host.rates", trace.host_rates, _UNSOURCED),
        ("host.rates", host.rates, _SET),
        ("host.accelerator_rates", host.accelerator_rates, _SET),
        ("gpu.rates", on_gpus, _UNSOURCED),
        ("gpu.rates", gpu.rates, _SET),
    ]
    for prefix, rates, unstated in tables:
        yield from ((f"{prefix}.{op}", rate, unstated) for op, rate in rates.items())


def _faster(rate: float, speed: float) -> float:
    return rate.basis.of(rate * speed) if isinstance(rate, Stated) else rate * speed


def _assumption(key: str, value: Any, basis: Basis, choices: Sequence[str] = ()) -> Assumption:
    plain = Assumption(key, value, basis, ())
    if isinstance(value, str | bool) or not value:
        return plain._replace(others=tuple(each for each in choices if each != value))
    ends = (plain.times(multiple) for multiple in (basis.low, basis.high) if multiple != 1)
    return plain._replace(others=tuple(end for end in ends if end != value))


def changed(record: Record, values: Mapping[str, Any]) -> Record:
    """With other values for some assumptions. No part then idles above its active power."""
    settings = dict(values)
    units = {u.name: u for node in record.trace.nodes for u in (DECODER, *node.units)}
    if not isinstance(record.placement, str):
        units |= {u.name: u for u in record.placement.values() if not isinstance(u, str)}
    config = record.config
    parts: dict[str, Config] = {"ssd": config.ssd, "host": config.host, "gpu": config.gpu_config}
    parts |= {f"units.{name}": config.tuned(unit) for name, unit in units.items()}
    for key in (key for key in values if key.endswith(("idle_watts", "active_watts"))):
        prefix, _, name = key.rpartition(".")
        idle, active = name.replace("active", "idle"), name.replace("idle", "active")
        both = (values.get(f"{prefix}.{k}", getattr(parts[prefix], k)) for k in (idle, active))
        settings[f"{prefix}.{idle}"] = min(both)
    return record.on(config.changed(settings=settings))
