"""The taxa of one sample or of several, as stacked bars."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genstore import quantities
from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError
from genstore.pipelines.profiling.result import UNEXPLAINED, ProfileResult
from genstore.stages.classifying.result import ClassifiedSamples, ClassifyResult
from genstore.studies.plots import charts, layout, style
from genstore.studies.plots.layout import Key
from genstore.studies.plots.runs import named_runs
from genstore.system.run import Run

_LEAST_LABELLED_PERCENT = 5
_MOST_SAMPLES_A_COLUMN = 16


def plot_composition(
    runs: Run | Mapping[str, Run],
    rank: str = "species",
    taxa: int = 10,
    *,
    ax: "Axes | None" = None,
) -> "Figure":
    """A bar for each sample of a run of `profile` or `classify`, or of several runs by name.

    Both give shares of all the reads, so the two can stand side by side. The reads that either
    leaves unexplained are the palest part.

    Args:
        runs: One run, or a dict of them.
        rank: The taxonomic rank, such as "genus".
        taxa: How many of the most abundant get a colour and a name, up to 12.
        ax: Axes to draw into, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> genomes, taxonomy = gs.example("bee_viruses.fa.gz"), gs.example("lineages.tsv.gz")
        >>> built = gs.build_database(genomes, kind="classify", out="db", taxonomy=taxonomy)
        >>> run = gs.classify("db", gs.example("bee_reads.fq.gz"))
        >>> gs.plot_composition(run).axes[0].get_ylabel()
        'Share of the reads (%)'
    """
    most = quantities.whole("taxa", taxa)
    samples = {
        " ".join(filter(None, [str(name), sample])): shares
        for name, run in named_runs(runs).items()
        for sample, shares in _shares(run, rank).items()
    }
    table = 100 * pd.DataFrame(samples, dtype=float).fillna(0)
    rest, table = table.loc[UNEXPLAINED].to_numpy(), table.drop(UNEXPLAINED)
    named = table.loc[table.sum(axis=1).nlargest(min(most, len(style.PALETTE))).index]
    named = named[named.any(axis=1)]
    layers = list(zip(named.index, named.to_numpy(), style.PALETTE, strict=False))
    if (others := (table.sum() - named.sum()).to_numpy()).max() > 1e-9:
        layers.append(("Others", others, style.GREY))
    layers += [(UNEXPLAINED.capitalize(), rest, style.PALE)] * bool(rest.max() > 0)

    width = layout.PAGE_INCHES if len(samples) > _MOST_SAMPLES_A_COLUMN else layout.COLUMN_INCHES
    axes = layout.canvas(ax, f"Composition by {rank}", 2.2, width)
    points = style.small(axes)
    has_room = style.inches_of("99.9", points) < 0.8 * layout.inches(axes)[0] / len(samples)
    floor, drawn = np.zeros(len(samples)), []
    for _, heights, colour in layers:
        look: dict[str, Any] = {"color": colour, "edgecolor": style.INK, "linewidth": 0.4}
        drawn.append(axes.bar(range(len(samples)), heights, 0.8, floor, **look))
        texts = [f"{h:.1f}" if has_room and h >= _LEAST_LABELLED_PERCENT else "" for h in heights]
        axes.bar_label(drawn[-1], texts, label_type="center", size=points, c=style.ink_on(colour))
        floor = floor + heights
    axes.set(ylabel="Share of the reads (%)", yticks=range(0, 101, 20), ylim=(0, 100))
    axes.set(xlim=(-0.6, len(samples) - 0.4))
    charts.name_ticks(axes, list(table.columns))
    return layout.finish([axes], Key(drawn[::-1], [name for name, _, _ in layers[::-1]]))


def _shares(run: Run, rank: str) -> dict[str, "pd.Series[float]"]:
    """By sample, and then by the taxon's name. A lone sample needs no name."""
    result = run.result
    if isinstance(result, ClassifyResult):
        return {"": _classified(result, rank)}
    if isinstance(result, ClassifiedSamples):
        return {name: _classified(result[name], rank) for name in result}
    if not isinstance(result, ProfileResult):
        raise ConfigError("a composition comes from a run of profile or classify with its result")
    tree, table = result._catalogue.taxonomy, result.by_sample("sample_share")
    above, names = tree.at_rank(rank), []
    for taxid, name in table.index:
        node = None if pd.isna(taxid) else tree.node(taxid)
        names.append(name if node is None or above[node] < 0 else tree.names[above[node]])
    table = table.groupby(np.array(names)).sum()
    return {str(name) * (table.shape[1] > 1): shares for name, shares in table.items()}


def _classified(result: ClassifyResult, rank: str) -> "pd.Series[float]":
    shares = (
        result.composition(rank).groupby("name")["share"].sum()
        * result.classified
        / max(1, result.total)
    )
    shares[UNEXPLAINED] = max(0.0, 1 - shares.sum())
    return shares
