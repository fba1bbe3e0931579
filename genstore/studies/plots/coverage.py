"""How much of each genome a sample covers, and how evenly (thesis, Figures 7.2 and 7.3)."""

import numpy as np

from genstore.deferred import Figure
from genstore.errors import ConfigError
from genstore.stages.classifying.result import ClassifyResult
from genstore.studies.plots import charts, layout, style
from genstore.studies.plots.layout import Panels
from genstore.system.run import Run

_BINS = 300
_MOST_GENOMES = 30


def plot_coverage(
    run: Run | ClassifyResult, genomes: list[str] | None = None, *, ax: "Panels | None" = None
) -> "Figure":
    """Each genome's breadth of coverage by classified reads, and where along it they lie.

    A genome that is present is covered evenly, and a false one in a few places.

    Args:
        run: From `classify`; or of several samples, `run.result[sample]`.
        genomes: Their names. By default, the 30 with the most reads.
        ax: Two axes to draw into, for the shares and for the places, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> genomes, taxonomy = gs.example("bee_viruses.fa.gz"), gs.example("lineages.tsv.gz")
        >>> built = gs.build_database(genomes, kind="classify", out="db", taxonomy=taxonomy)
        >>> run = gs.classify("db", gs.example("bee_reads.fq.gz"))
        >>> gs.plot_coverage(run).axes[0].get_xlabel()
        'Windows covered (%)'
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

    names, pitch = charts.row_names(list(table.index))
    height = max(len(table), 4) * max(pitch, 0.26)
    bars, strips = layout.panels(ax, ["", ""], [height], layout.COLUMN_INCHES)
    rows = np.arange(len(table))
    colours = [style.PALETTE[int(removed)] for removed in table.removed]
    labels = [
        f"{reads:,} read{'s' * (reads != 1)}{', removed' * removed}"
        for reads, removed in zip(table.reads.tolist(), table.removed.tolist(), strict=True)
    ]
    bars.barh(rows - 0.22, 100 * table.coverage, 0.36, color=colours)
    for row, label in enumerate(labels):
        bars.text(2, row + 0.2, label, va="center", size=style.small(bars))
    charts.name_rows(bars, rows, names)
    bars.set(xlabel="Windows covered (%)", xlim=(0, 100))
    for row, name in enumerate(table.index):
        if len(covered := depths[name].to_numpy() > 0):
            shares = [part.mean() for part in np.array_split(covered, min(_BINS, len(covered)))]
            extent = (0, 100, row - 0.4, row + 0.4)
            strips.imshow([shares], "Blues", extent=extent, vmin=0, aspect="auto")
    strips.set(xlabel="Position in the genome (%)", xlim=(0, 100), yticks=[])
    for axes in (bars, strips):
        axes.set_ylim(-0.6, max(len(table), 1) - 0.4)
    return layout.finish([bars, strips])
