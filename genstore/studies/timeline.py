"""A run's timeline, as a plot and as a Chrome trace file that Perfetto opens.

Both come from a replay that logs what each stage works on and waits for. `sim.activity` defines
those activities, and how a long run's spans are coalesced.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError, choose
from genstore.io.output import Outputs
from genstore.io.paths import PathLike
from genstore.sim.activity import Activity, Spans
from genstore.studies.plots import charts, labels, layout, style
from genstore.studies.plots.layout import Key
from genstore.studies.plots.names import proper, title
from genstore.system.recorder import Recorder
from genstore.system.run import Run

FORMATS = (".json", *style.IMAGE_FORMATS)
_SHOWN = {
    Activity.WORKING: ("working", style.PALETTE[0]),
    Activity.QUEUED: ("waiting for a shared resource", style.PALETTE[4]),
    Activity.BLOCKED: ("blocked by a full buffer", style.PALETTE[9]),
    Activity.STARVED: ("waiting for input", style.PALETTE[10]),
}
_MOST_STAGES = 20  # with a strip each
_STRIP = 0.8  # of the distance between two rows


def plot_timeline(run: Run, intervals: int = 200, *, ax: "Axes | None" = None) -> "Figure":
    """What each stage works on or waits for over time, and below that how busy the hardware is.

    A strip's height at any time is divided as the time in that interval was. A stage is:

    - working, while hardware serves it. For a dataset, that is the flash;
    - waiting for input, from the stage before it or at a barrier;
    - blocked by a full buffer, when the stage after it is too slow;
    - waiting for a shared resource: for its turn at a processor, an accelerator or a memory, or
      for a link that its earlier output is still crossing.

    A stage that waits for room in its output buffer counts as blocked if most of that room holds
    data that has arrived. If most is on its way, the wait is put down to the flash or the link.

    Past 20 stages, those of one `step` share a strip, which shows their mean. The figure at the
    right of a strip is the share of the job for which it works. The busiest hardware is red.

    Args:
        run: Any run. It is replayed, with the machine to itself.
        intervals: Into how many equal intervals the job is cut.
        ax: Axes to draw into, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> run = gs.estimate_filter(mode="nm", reads="100 MB", reference="1 MB", filtered=0.9)
        >>> figure = gs.plot_timeline(run)
        >>> [label.get_text() for label in figure.axes[0].get_yticklabels()][:3]
        ['reads', 'seed', 'chain']
    """
    from matplotlib.patches import Patch

    recorder = Recorder()
    table, seconds = _checked(run)._timeline(intervals, recorder)
    edges = np.linspace(0, seconds or 1, len(table) + 1)
    stages, units = _by_step(run, recorder.spans()[0], edges), run._record.units
    names, pitch = charts.row_names([*stages, *(labels.component(c, units) for c in table.columns)])
    # A row for a heading stands before the stages, and another before the hardware.
    rows = -1.0 - np.arange(len(names)) - (np.arange(len(names)) >= len(stages)) * bool(stages)
    axes = layout.canvas(ax, height=pitch * (1 - rows[-1]))
    scale, unit = charts.multiple(axes.xaxis, "s", seconds)

    colours, busiest = [colour for _, colour in _SHOWN.values()], table.mean().idxmax()
    layers = [(shares[:, list(_SHOWN)], colours) for shares in stages.values()]
    layers += [(table[[c]].to_numpy(), [style.PALETTE[c == busiest]]) for c in table]
    for row, (shares, own_colours) in zip(rows, layers, strict=True):
        _strip(axes, row, edges / scale, shares, own_colours)
    headings = {0.0: "Stages"} | {rows[len(stages)] + 1: "Hardware"}
    place: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "size": style.small(axes)}
    for row, heading in headings.items():
        axes.text(0, row - 0.1, heading, va="center", weight="bold", **place)
        axes.text(1.015, row - 0.1, "Busy", va="center", weight="bold", **place)
    charts.name_rows(axes, rows, names)
    axes.set_ylim(rows[-1] - 0.6, 0.5)
    axes.margins(x=0)
    axes.set_xlabel(labels.with_unit(labels.figure("seconds", run.projected), unit))
    if layout.is_ours(axes):
        axes.spines["left"].set_visible(False)
    entries = [*(_SHOWN.values() if stages else [_SHOWN[Activity.WORKING]])]
    entries.append(("busiest hardware", style.PALETTE[1]))
    handles = [Patch(color=colour, linewidth=0) for _, colour in entries]
    key = Key(handles, [labels.sentence(name) for name, _ in entries])
    return layout.finish([axes], key, title(run._record.trace.name))


def _checked(run: Run) -> Run:
    if not isinstance(run, Run):
        raise ConfigError(f"expected a run, not this {type(run).__name__}")
    return run


def _by_step(
    run: Run, stages: Mapping[str, Spans], edges: NDArray[np.float64]
) -> dict[str, NDArray[np.float64]]:
    """The shares of each strip, by its name. Stages that took no time have none."""
    stages = {name: spans for name, spans in stages.items() if len(spans.counts)}
    nodes = run._record.played.nodes if len(stages) > _MOST_STAGES else []
    steps, strips = {node.name: node.step for node in nodes}, defaultdict(list)
    for name, spans in stages.items():
        strips[proper("step", str(steps.get(name) or name))].append(spans.shares(edges))
    return {name: np.mean(shares, axis=0) for name, shares in strips.items()}


def _strip(
    axes: "Axes", row: float, edges: NDArray[Any], shares: NDArray[Any], colours: list[str]
) -> None:
    """`shares` has a row for each interval, and a column for each colour from the bottom up."""
    floor = row - _STRIP / 2
    axes.fill_between(edges[[0, -1]], floor, floor + _STRIP, color=style.PALE, linewidth=0)
    lower = np.full(len(edges), floor)
    for column, colour in zip(shares.T, colours, strict=True):
        if column.any():
            upper = lower + _STRIP * np.append(column, column[-1])
            axes.fill_between(edges, lower, upper, step="post", color=colour, linewidth=0)
            lower = upper
    text, place = f"{shares[:, 0].mean():.0%}", axes.get_yaxis_transform()
    axes.text(1.015, row, text, va="center", size=style.small(axes), transform=place)


def save_timeline(run: Run, path: PathLike, intervals: int = 200) -> None:
    """Write a Chrome trace to a .json file, or `plot_timeline` to a .png, .svg or .pdf file.

    The trace opens at https://ui.perfetto.dev. Each stage has a track of spans, named after the
    activities in `plot_timeline`. Each link, memory, processor and accelerator has a track of the
    spans in which it works; of the flash channels, the first has. Every row of `Run.components`
    also has a counter of its utilisation.

    Every span is exact, up to 20,000 on a track and 100,000 in all. On a track that has more, long
    spans stay exact and short neighbours are coalesced into one, with a name such as "working 62%,
    waiting for input 38%". Its arguments give the seconds of each activity, which are exact, and
    how many spans it stands for. In a large run, the `burst` fidelity takes several stripes in one
    step, so its spans are that much longer than those of `page`.

    Args:
        run: Any run. It is replayed, with the machine to itself.
        path: The file, whose ending chooses the format.
        intervals: Into how many equal intervals the plot and the counters cut the job.

    Examples:
        >>> import genstore as gs
        >>> run = gs.estimate_filter(mode="nm", reads="100 MB", reference="1 MB", filtered=0.9)
        >>> gs.save_timeline(run, "trace.json")
    """
    with Outputs(_checked(run)._inputs) as outputs:
        outputs.open(path).write(rendered(run, format_of(path), intervals))


def format_of(path: PathLike) -> str:
    """The ending of a timeline's file, which must be one of `FORMATS`."""
    return choose("timeline format", Path(path).suffix, FORMATS)


def rendered(run: Run, suffix: str, intervals: int = 200) -> bytes:
    """The content of a timeline's file in one of `FORMATS`."""
    if suffix == ".json":
        events = list(_events(run, intervals))
        return json.dumps({"traceEvents": events}, separators=(",", ":")).encode()
    return style.image(plot_timeline(run, intervals), suffix)


def _events(run: Run, intervals: int) -> Iterator[dict[str, Any]]:
    """Perfetto groups tracks by process, so the stages, the hardware and the counters are three."""
    recorder = Recorder()
    table, seconds = run._timeline(intervals, recorder)
    job = f"{run._record.trace.name} ({'projected' if run.projected else 'simulated'})"
    for pid, group in enumerate(("Stages", "Hardware", "Utilisation"), 1):
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": f"{group}: {job}"}}
    tracks = [(pid, *each) for pid, own in enumerate(recorder.spans(), 1) for each in own.items()]
    for tid, (pid, name, spans) in enumerate(tracks, 4):
        place = {"pid": pid, "tid": tid}
        yield place | {"ph": "M", "name": "thread_name", "args": {"name": name}}
        yield from (place | each for each in _slices(spans))
    for name in table.columns:
        for start, share in [*zip(table.index, table[name], strict=True), (seconds, 0.0)]:
            sample = {"ts": round(start * 1e6, 3), "args": {"utilisation": round(share, 4)}}
            yield {"ph": "C", "name": name, "pid": 3} | sample


def _slices(spans: Spans) -> Iterator[dict[str, Any]]:
    # Perfetto counts whole nanoseconds, and drops a slice that overlaps the next.
    starts_ns = np.round(spans.edges * 1e9)
    for start_ns, ns, seconds, count in zip(
        starts_ns, np.diff(starts_ns) - 1, spans.seconds, spans.counts.tolist(), strict=False
    ):
        parts = {name: seconds[each] for each, (name, _) in _SHOWN.items() if seconds[each]}
        if not parts or ns <= 0:
            continue
        event = {"ph": "X", "ts": start_ns / 1e3, "dur": ns / 1e3, "name": next(iter(parts))}
        if count > 1:
            shares = (f"{name} {100 * s / seconds.sum():.3g}%" for name, s in parts.items())
            arguments = {f"{name} (s)": s for name, s in parts.items()} | {"spans": count}
            event |= {"name": ", ".join(shares), "cat": "coalesced", "args": arguments}
        yield event
