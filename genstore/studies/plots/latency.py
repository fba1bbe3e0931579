"""The distribution of ordinary I/O's latency, far into its tail."""

import math
from collections.abc import Mapping

import numpy as np

from genstore.deferred import Figure
from genstore.errors import ConfigError
from genstore.studies.plots import style
from genstore.studies.plots.runs import named_runs
from genstore.system.interference import InterferenceRun
from genstore.system.io_run import IoRun
from genstore.system.run import Run


def plot_latency(runs: Run | Mapping[str, Run], op: str | None = None) -> "Figure":
    """Latency by percentile, of one run of ordinary I/O or of several by name.

    A run of `interference` has a dashed line too, for the same requests without the job.

    Args:
        op: "read", "write" or "trim", for those requests alone.
    """
    from matplotlib import ticker

    figure, axes = style.canvas(f"Latency of {op or 'request'}s")
    lines, labels, most_nines = [], list[str](), 1.0
    for number, (name, run) in enumerate(named_runs(runs).items()):
        if not isinstance(run, IoRun):
            raise ConfigError("only a run of block_io or interference has latencies to plot")
        curves = [(name or run.system.ssd.name, run, "-")]
        if isinstance(run, InterferenceRun):
            start = f"{name}, " * bool(name)
            curves = [(f"{start}beside the job", run, "-"), (f"{start}alone", run.io_alone, "--")]
        for label, each, dashes in curves:
            if not len(latencies_s := each._latencies_of(op)):
                raise ConfigError(f"there is no {op} among the requests")
            nines = np.linspace(0, math.log10(len(latencies_s)), 200)
            latencies_us = np.quantile(latencies_s, 1 - 10**-nines, method="inverted_cdf") * 1e6
            colour = style.PALETTE[number % len(style.PALETTE)]
            lines += axes.plot(nines, latencies_us, dashes, color=colour)
            labels, most_nines = [*labels, label], max(most_nines, nines[-1])
    ticks = [math.log10(2), *range(1, int(most_nines) + 1)]
    axes.set_xticks(ticks, [f"{100 * (1 - 10**-nines):.8g}" for nines in ticks])
    axes.set(xlabel="percentile", ylabel="simulated latency (µs)", yscale="log", xlim=(0, None))
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(lambda value, _: style.number(value))
    axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    axes.grid(axis="y", color=style.PALE)
    style.legend(axes, lines, labels)
    return figure
