"""How much of each genome a sample covers, and how evenly (thesis, Figures 7.2 and 7.3)."""

import numpy as np

from genstore.deferred import Figure
from genstore.errors import ConfigError
from genstore.stages.classifying.result import ClassifyResult
from genstore.studies.plots import style
from genstore.system.run import Run

_BINS = 300
_MOST_GENOMES = 30


def plot_coverage(run: Run | ClassifyResult, genomes: list[str] | None = None) -> "Figure":
    """Each genome's share of covered windows, and beside it where along the genome they lie.

    A genome that is present is covered evenly, and a false one in a few places.

    Args:
        run: From `classify`; or of several samples, `run.result[sample]`.
        genomes: Their names. By default, the 30 with the most reads.
    """
    result = run.result if isinstance(run, Run) else run
    if not hasattr(result, "coverage"):
        raise ConfigError(
            "coverage is plotted from a run of classify with its result, or from result[sample]"
        )
    table = result.coverage.set_index("genome")
    if genomes is None:
        genomes = list(table[table.reads > 0].nlargest(_MOST_GENOMES, "reads").index)
    depths = {name: result.depth(name) for name in np.atleast_1d(genomes).tolist()}
    table = table.loc[list(depths)].sort_values("coverage")

    titles = ["Windows covered", "Covered windows along the genome"]
    figure, (bars, strips) = style.panels(titles, height=1.2 + 0.24 * max(len(table), 4))
    rows = np.arange(len(table))
    colours = [style.PALETTE[int(removed)] for removed in table.removed]
    labels = [
        f"{reads:,} read{'s' * (reads != 1)}{', removed' * removed}"
        for reads, removed in zip(table.reads.tolist(), table.removed.tolist(), strict=True)
    ]
    bars.bar_label(bars.barh(rows, 100 * table.coverage, color=colours), labels, padding=3, size=7)
    bars.set_yticks(rows, [style.plain(name) for name in table.index], size=8)
    bars.set(xlabel="%", xlim=(0, 130), xticks=range(0, 101, 25))
    for row, name in enumerate(table.index):
        if len(covered := depths[name].to_numpy() > 0):
            shares = [part.mean() for part in np.array_split(covered, min(_BINS, len(covered)))]
            extent = (0, 100, row - 0.4, row + 0.4)
            strips.imshow([shares], "Blues", extent=extent, vmin=0, aspect="auto")
    strips.set(xlabel="% of its length", xlim=(0, 100), yticks=[])
    for axes in (bars, strips):
        axes.set_ylim(-0.6, max(len(table), 1) - 0.4)
    return figure
