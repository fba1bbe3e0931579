"""A run in words, for a terminal or a notebook."""

import html
import math
from collections.abc import Mapping
from typing import NamedTuple

from genstore.errors import ConfigError
from genstore.quantities import show
from genstore.sim import scaling
from genstore.system import breakdown
from genstore.system.placement import describe
from genstore.system.record import Record
from genstore.system.simulation import Cost


class Summary(NamedTuple):
    title: str
    sections: dict[str, Mapping[str, str]]


def speed_up(base: Cost, cost: Cost) -> float:
    if cost.seconds == 0:
        return math.inf if base.seconds else 1.0
    return base.seconds / cost.seconds


def summarise(
    record: Record,
    cost: Cost,
    setup_seconds: float,
    base: Cost | None,
    variants: Mapping[str, Cost | ConfigError],
) -> Summary:
    busiest = cost.bottleneck
    figures = {"time": f"{show(cost.seconds, 's')}, and {show(setup_seconds, 's')} of setup"}
    link = show(cost.link_bytes, "B")
    if base is not None:
        ratio = speed_up(base, cost)
        verdict = "" if ratio >= 1 else ", so this run does not pay on this input"
        figures["host alone"] = f"{show(base.seconds, 's')}; speed-up {ratio:.2f}x{verdict}"
        link += f" (host alone: {show(base.link_bytes, 'B')})"
    figures |= {
        "bottleneck": f"{busiest.name}, {cost.utilisation(busiest):.0%} busy",
        "read from flash": show(cost.flash_bytes, "B"),
        "over the link": link,
    }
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
    sections["Variants, likewise"] = {name: _timed(each, base) for name, each in variants.items()}
    return Summary(trace.name, {heading: rows for heading, rows in sections.items() if rows})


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
