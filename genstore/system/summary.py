"""A run in words, for a terminal or a notebook."""

import html
import math
from collections.abc import Mapping
from typing import NamedTuple

from genstore.errors import ConfigError
from genstore.quantities import show
from genstore.sim import scaling
from genstore.system import breakdown
from genstore.system.doubts import doubts
from genstore.system.encodings import encodings
from genstore.system.placement import describe
from genstore.system.record import Record
from genstore.system.simulation import Cost

_SLIGHT = 0.005  # of the job: a setup that changes no printed figure
# The papers' names for their variants, which mean nothing to a reader who has not met them.
_GLOSSES = {
    "sw-filter": "the filter in software",
    "ideal-osf": "a free filter outside the SSD",
    "ideal-isf": "a free filter inside the SSD",
    "ms": "MetaStore",
    "ms-nol": "MetaStore, with no overlap of sorting and scanning",
    "ms-nidx": "MetaStore, with no stored seed indexes",
    "ms-pipe": "MetaStore's pipeline in software",
    "a-opt": "Metalign",
    "a-opt+kss": "Metalign, with K-mer Sketch Streaming",
    "p-opt": "Kraken2",
}


class Summary(NamedTuple):
    title: str
    sections: dict[str, Mapping[str, str]]


def speed_up(base: Cost, cost: Cost) -> float:
    return ratio(base.seconds, cost.seconds)


def ratio(base_s: float, seconds: float) -> float:
    if seconds == 0:
        return math.inf if base_s else 1.0
    return base_s / seconds


def break_even_uses(cost: Cost, base: Cost, owed_s: float) -> int | None:
    """`owed_s` is by how much its setup is longer than the base's."""
    saved_s = base.seconds - cost.seconds
    if saved_s <= 0:
        return 1 if saved_s == 0 >= owed_s else None
    return max(1, math.ceil(owed_s / saved_s))


def summarise(
    record: Record,
    cost: Cost,
    setups: tuple[float, float],
    base: Cost | None,
    variants: Mapping[str, Cost | ConfigError],
) -> Summary:
    """`setups` are the seconds of the run's and of its base's."""
    busiest, setup_seconds = cost.bottleneck, setups[0]
    figures = {"time": f"{show(cost.seconds, 's')}, and {show(setup_seconds, 's')} of setup"}
    link = show(cost.link_bytes, "B")
    if base is not None:
        gain = speed_up(base, cost)
        verdict = "" if gain >= 1 else ", so this run does not pay on this input"
        figures["host alone"] = f"{show(base.seconds, 's')}; {_gain(gain)}{verdict}"
        figures |= _first_use(cost, base, setups) | _doubts(record, cost, base)
        link += f" (host alone: {show(base.link_bytes, 'B')})"
    figures |= {
        "bottleneck": f"{busiest.name}, {cost.utilisation(busiest):.0%} busy",
        "read from flash": show(cost.flash_bytes, "B"),
        "over the link": link,
    }
    figures |= _stored(record)
    works = [(node.name, work) for node in record.trace.nodes for work in node.work]
    if written := sum(work.written_bytes for _, work in works):
        figures["written to flash"] = show(written, "B")
    for state, name in sorted((w.state_bytes, name) for name, w in works if w.state_bytes):
        figures[f"state of {name}"] = show(state, "B")
    if among := [c.bytes for c in cost.components if c.name in ("nvlink", "pcie_between_gpus")]:
        figures["between GPUs"] = show(sum(among), "B")
    figures["energy"] = show(cost.joules, "J")
    config, trace = record.config, record.trace
    drives = config.ssd.name if config.drives == 1 else f"{config.drives} x {config.ssd.name}"
    gpus = f"{trace.gpus} x {config.gpu_config.name}, " if trace.gpus else ""
    system = f"{drives}, host {config.host.name}, {gpus}placement {describe(record.placement)}"
    sections: dict[str, Mapping[str, str]] = {"Computed from the data": record.facts}
    if trace.projected:
        sizes = ", ".join(f"{name} {show(n, 'B')}" for name, n in scaling.sizes(trace).items())
        sections[f"Projected by simulation on {system}"] = {"sizes": sizes} | figures
    else:
        sections[f"Simulated on {system}"] = figures
    if trace.gpus and len(steps := breakdown.by_round(trace, cost)) > 1:
        sections["By step"] = {step: show(seconds, "s") for step, seconds in steps.items()}
    sections["Variants, likewise"] = {
        name: _timed(each, base) + (f" ({_GLOSSES[name]})" if name in _GLOSSES else "")
        for name, each in variants.items()
    }
    return Summary(trace.name, {heading: rows for heading, rows in sections.items() if rows})


def _gain(factor: float) -> str:
    """A loss must not round to 1.00x beside the words that say it does not pay."""
    text = f"{factor:.2f}x"
    return f"speed-up {'just under 1x' if factor < 1 and text == '1.00x' else text}"


def _first_use(cost: Cost, base: Cost, setups: tuple[float, float]) -> dict[str, str]:
    first, theirs = cost.seconds + setups[0], base.seconds + setups[1]
    if setups[0] <= _SLIGHT * cost.seconds:
        return {}
    text = f"{show(first, 's')} with setup; {_gain(theirs / first)}"
    if (uses := break_even_uses(cost, base, setups[0] - setups[1])) and uses > 1:
        text += f"; it pays after {uses:,} uses of the same data"
    return {"first use": text}


def _doubts(record: Record, cost: Cost, base: Cost) -> dict[str, str]:
    found = doubts(record, cost, base)
    values = (f"{value:.3g}" if isinstance(value, float) else value for _, value in found)
    settings = [f"{key}={value}" for (key, _), value in zip(found, values, strict=True)]
    label = "would not pay with" if base.seconds >= cost.seconds else "would pay with"
    return {label: " or ".join(settings)} if settings else {}


def _stored(record: Record) -> dict[str, str]:
    chosen = encodings(record.trace, record.config.data)
    plain = {"reads stored as": "plain text"} if "reads" in scaling.sizes(record.trace) else {}
    return plain | {
        f"{name} stored as": f"{each.encoding}, {each.ratio:.3g} times smaller than plain text"
        for name, each in chosen.items()
    }


def _timed(cost: Cost | ConfigError, base: Cost | None) -> str:
    if isinstance(cost, ConfigError):
        return str(cost)
    return show(cost.seconds, "s") + (f"; speed-up {speed_up(base, cost):.2f}x" if base else "")


def as_text(summary: Summary) -> str:
    width = max(len(label) for rows in summary.sections.values() for label in rows)
    lines = [summary.title]
    for heading, rows in summary.sections.items():
        lines.append(f"  {heading}")
        lines += [f"    {label:<{width}}  {text}" for label, text in rows.items()]
    return "\n".join(lines)


def as_html(summary: Summary) -> str:
    left = 'style="text-align:left"'
    parts = [f"<table><caption {left}><b>{html.escape(summary.title)}</b></caption>"]
    for heading, rows in summary.sections.items():
        parts.append(f'<tr><th colspan="2" {left}>{html.escape(heading)}</th></tr>')
        parts += [
            f"<tr><td {left}>{html.escape(label)}</td><td {left}>{html.escape(text)}</td></tr>"
            for label, text in rows.items()
        ]
    return "".join(parts) + "</table>"
