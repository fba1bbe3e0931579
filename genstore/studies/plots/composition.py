"""The taxa of one sample or of several, as stacked bars."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from genstore import quantities
from genstore.deferred import Figure
from genstore.errors import ConfigError
from genstore.pipelines.profiling.result import UNEXPLAINED, ProfileResult
from genstore.stages.classifying.result import ClassifiedSamples, ClassifyResult
from genstore.studies.plots import charts, style
from genstore.studies.plots.runs import named_runs
from genstore.system.run import Run

_LEAST_LABELLED_PERCENT = 4


def plot_composition(
    runs: Run | Mapping[str, Run], rank: str = "species", taxa: int = 10
) -> "Figure":
    """A bar for each sample of a run of `profile` or `classify`, or of several runs by name.

    Both give shares of all the reads, so the two can stand side by side. The reads that either
    leaves unexplained are the palest part.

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
    rest, table = table.loc[UNEXPLAINED].to_numpy(), table.drop(UNEXPLAINED)
    named = table.loc[table.sum(axis=1).nlargest(min(most, len(style.PALETTE))).index]
    named = named[named.any(axis=1)]
    layers = list(zip(named.index, named.to_numpy(), style.PALETTE, strict=False))
    if (others := (table.sum() - named.sum()).to_numpy()).max() > 1e-9:
        layers.append(("the others", others, style.GREY))
    layers += [(UNEXPLAINED, rest, "#f4f4f4")] * bool(rest.max() > 0)

    figure, axes = style.canvas(f"Composition by {rank}", min(4.6 + 0.9 * len(samples), 14), 4)
    floor, drawn = np.zeros(len(samples)), []
    for _, heights, colour in layers:
        drawn.append(axes.bar(range(len(samples)), heights, 0.8, floor, color=colour))
        texts = [f"{h:.1f}" if h >= _LEAST_LABELLED_PERCENT else "" for h in heights]
        axes.bar_label(drawn[-1], texts, label_type="center", size=8, color=style.ink_on(colour))
        floor = floor + heights
    axes.set(ylabel="% of the reads", ylim=(0, 100), xlim=(-0.6, len(samples) - 0.4))
    charts.name_ticks(axes, list(table.columns))
    if drawn:
        style.legend(axes, drawn[::-1], [name for name, _, _ in layers[::-1]])
    return figure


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
