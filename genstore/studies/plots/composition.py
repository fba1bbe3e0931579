"""The taxa of one sample or of several, as stacked bars."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from genstore import quantities
from genstore.deferred import Figure
from genstore.errors import ConfigError
from genstore.pipelines.profiling.result import ProfileResult
from genstore.stages.classifying.result import ClassifyResult
from genstore.studies.plots import charts, style
from genstore.studies.plots.runs import named_runs
from genstore.system.run import Run

_LEAST_LABELLED_PERCENT = 4


def plot_composition(
    runs: Run | Mapping[str, Run], rank: str = "species", taxa: int = 10
) -> "Figure":
    """A bar for each sample of a run of `profile` or `classify`, or of several runs by name.

    Both give shares of the reads that they assign, so the two can stand side by side.

    Args:
        taxa: How many of the most abundant get a colour and a name, up to 12.
    """
    most = quantities.whole("taxa", taxa)
    samples = {
        " ".join(filter(None, [str(name), sample])): shares
        for name, run in named_runs(runs).items()
        for sample, shares in _shares(run, rank).items()
    }
    table = 100 * pd.DataFrame(samples, dtype=float).fillna(0)
    named = table.loc[table.sum(axis=1).nlargest(min(most, len(style.PALETTE))).index]
    named = named[named.any(axis=1)]
    layers = list(zip(named.index, named.to_numpy(), style.PALETTE, strict=False))
    if (others := (table.sum() - named.sum()).to_numpy()).max() > 1e-9:
        layers.append(("the others", others, style.GREY))

    figure, axes = style.canvas(f"Composition by {rank}", min(4.6 + 0.9 * len(samples), 14), 4)
    floor, drawn = np.zeros(len(samples)), []
    for _, heights, colour in layers:
        drawn.append(axes.bar(range(len(samples)), heights, 0.8, floor, color=colour))
        texts = [f"{h:.1f}" if h >= _LEAST_LABELLED_PERCENT else "" for h in heights]
        axes.bar_label(drawn[-1], texts, label_type="center", size=8, color=style.ink_on(colour))
        floor = floor + heights
    axes.set(ylabel="% of the assigned reads", ylim=(0, 100), xlim=(-0.6, len(samples) - 0.4))
    charts.name_ticks(axes, list(table.columns))
    if drawn:
        style.legend(axes, drawn[::-1], [name for name, _, _ in layers[::-1]])
    return figure


def _shares(run: Run, rank: str) -> dict[str, "pd.Series[float]"]:
    """By sample, and then by the taxon's name. A lone sample needs no name."""
    result = run.result
    if isinstance(result, ClassifyResult):
        return {"": result.composition(rank).groupby("name")["share"].sum()}
    if not isinstance(result, ProfileResult):
        raise ConfigError("a composition comes from a run of profile or classify with its result")
    tree, found = result._catalogue.taxonomy, result.species
    nodes = np.array([tree.node(taxid) for taxid in found["taxid"]], np.int64)
    above = tree.at_rank(rank)[nodes]
    found = found.assign(name=[tree.names[node] for node in np.where(above < 0, nodes, above)])
    names = list(result.samples.index)
    return {
        sample * (len(names) > 1): found[found["sample"] == sample]
        .groupby("name")["read_abundance"]
        .sum()
        for sample in names
    }
