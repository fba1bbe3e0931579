"""The distribution of ordinary I/O's latency, far into its tail."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.studies.plots import charts, layout, style
from genstore.studies.plots.layout import Key
from genstore.studies.plots.names import proper
from genstore.studies.plots.runs import named_runs
from genstore.system.interference import InterferenceRun
from genstore.system.io_run import IoRun
from genstore.system.run import Run


def plot_latency(
    runs: Run | Mapping[str, Run], op: str | None = None, *, ax: "Axes | None" = None
) -> "Figure":
    """Latency by percentile, of one run of ordinary I/O or of several by name.

    Each step along the x axis adds a nine: 90, 99, 99.9. A run of `interference` has a dashed
    line too, for the same requests without the job.

    Args:
        runs: From `block_io` or `interference`: one, or a dict of them.
        op: "read", "write" or "trim", for those requests alone.
        ax: Axes to draw into, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> run = gs.block_io(pattern="random", requests=1000)
        >>> gs.plot_latency(run).axes[0].get_ylabel()
        'Simulated latency (µs)'
    """
    axes = layout.canvas(ax, f"Latency of {op or 'request'}s")
    lines, labels, most_nines = [], list[str](), 1.0
    for number, (name, run) in enumerate(named_runs(runs).items(), len(axes.lines)):
        if not isinstance(run, IoRun):
            raise ConfigError("only a run of block_io or interference has latencies to plot")
        curves = [(name or proper("ssd", run.system.ssd.name), run, "-")]
        if isinstance(run, InterferenceRun):
            start = f"{name}, " * bool(name)
            curves = [(f"{start}beside the job", run, "-"), (f"{start}alone", run.io_alone, "--")]
        for label, each, dashes in curves:
            if not len(latencies_s := each._latencies_of(op)):
                raise ConfigError(f"there is no {op} among the requests")
            nines = np.linspace(0, math.log10(len(latencies_s)), 200)
            latencies_us = np.quantile(latencies_s, 1 - 10**-nines, method="inverted_cdf") * 1e6
            look: dict[str, Any] = charts.look(number) | {"linestyle": dashes}
            lines += axes.plot(nines, latencies_us, markevery=40, **look)
            labels, most_nines = [*labels, label], max(most_nines, nines[-1])
    ticks = [math.log10(2), *range(1, int(most_nines) + 1)]
    axes.set_xticks(ticks, [f"{100 * (1 - 10**-nines):.8g}" for nines in ticks])
    axes.set(xlabel="Percentile", ylabel="Simulated latency (µs)")
    charts.logarithmic(axes, "y")
    axes.grid(axis="y", color=style.PALE)
    return layout.finish([axes], Key(lines, labels))
