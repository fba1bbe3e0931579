"""A run's timeline, as a plot and as a Chrome trace file that Perfetto opens."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from genstore.deferred import Figure
from genstore.errors import ConfigError, choose
from genstore.io.output import Outputs
from genstore.io.paths import PathLike
from genstore.studies.plots import style
from genstore.system.run import Run

FORMATS = (".json", *style.IMAGE_FORMATS)


def plot_timeline(run: Run, intervals: int = 200) -> "Figure":
    """A strip for each component, filled as far as it is busy, with the bottleneck in red."""
    if not isinstance(run, Run):
        raise ConfigError(f"expected a run, not this {type(run).__name__}")
    table, means = run.timeline(intervals), run.components["utilisation"]
    scale, unit = style.prefixed(run.seconds, "s")
    edges = np.append(table.index, run.seconds or scale) / scale
    figure, axes = style.canvas(run._record.trace.name, 8, 1 + 0.32 * len(table.columns))
    for row, name in enumerate(table.columns):
        floor, colour = -row - 0.4, style.PALETTE[name == run.bottleneck]
        axes.axhspan(floor, floor + 0.8, color=style.PALE, linewidth=0, zorder=0)
        axes.stairs(floor + 0.8 * table[name], edges, baseline=floor, fill=True, color=colour)
        axes.text(
            1.01, -row, f"{means[name]:.0%}", va="center", transform=axes.get_yaxis_transform()
        )
    axes.set_yticks(-np.arange(len(table.columns)), [style.plain(name) for name in table])
    axes.set(xlim=(0, edges[-1]), ylim=(0.4 - len(table.columns), 0.6))
    axes.set_xlabel(f"{style.kind(run)} time ({unit})")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure


def save_timeline(run: Run, path: PathLike, intervals: int = 200) -> None:
    """Write a Chrome trace to a .json file, or the plot to a .png, .svg or .pdf file."""
    with Outputs(run._inputs) as outputs:
        outputs.open(path).write(rendered(run, format_of(path), intervals))


def format_of(path: PathLike) -> str:
    return choose("timeline format", Path(path).suffix, FORMATS)


def rendered(run: Run, suffix: str, intervals: int = 200) -> bytes:
    if suffix == ".json":
        return json.dumps({"traceEvents": _events(run, intervals)}).encode()
    return style.image(plot_timeline(run, intervals), suffix)


def _events(run: Run, intervals: int) -> list[dict[str, Any]]:
    """A track for each component. Each interval has a slice as long as the busy part of it."""
    table = run.timeline(intervals)
    width_ns = int(run.seconds / len(table) * 1e9)
    title = f"{run._record.trace.name} ({style.kind(run)})"
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": title}}
    ]
    for track, name in enumerate(table.columns, 1):
        place = {"pid": 1, "tid": track}
        events.append(place | {"ph": "M", "name": "thread_name", "args": {"name": name}})
        for start, share in zip(table.index, table[name], strict=True):
            # Perfetto counts whole nanoseconds, and drops a slice that overlaps the next.
            if (busy_ns := min(round(share * width_ns), width_ns - 2)) > 0:
                span = {"ts": round(start * 1e6, 3), "dur": busy_ns / 1e3}
                events.append(
                    place | span | {"ph": "X", "name": name, "args": {"utilisation": share}}
                )
    return events
