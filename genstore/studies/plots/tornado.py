"""The tornado plot of a sensitivity study."""

from typing import Any, cast

import numpy as np
import pandas as pd

from genstore import quantities
from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError, choose
from genstore.studies.plots import charts, style
from genstore.studies.plots.style import PALETTE, number, plain
from genstore.studies.sweeps import keys
from genstore.studies.uncertainty import sensitivity
from genstore.system.run import Run

_LABELS = {"speed_up": "speed-up", "joules": "energy (J)"}
_LEAST_EFFECT = 1.005


def plot_sensitivity(
    study: Run | pd.DataFrame, value: str = "speed_up", top: int = 10, ax: "Axes | None" = None
) -> "Figure":
    """A bar for each of the weightiest assumptions, from the run's figure to those at its ends.

    Args:
        study: A table from `sensitivity`, or a run to make one of.
        value: "speed_up" or "joules".
    """
    table = sensitivity(study) if isinstance(study, Run) else study
    value, top = choose("value", value, _LABELS), quantities.whole("top", top)
    if value not in getattr(table, "attrs", {}):
        raise ConfigError("expected a run, or a table from sensitivity()")
    nominal, *drawn = table.attrs[value]
    effects = table[f"{value}_effect"]
    rows = table.loc[effects[effects > _LEAST_EFFECT].nlargest(top).index]
    if ax is None:
        _, ax = style.canvas(table.attrs["name"], 8.4, 1.5 + 0.34 * max(3, len(rows)))
    handles: list[object] = [ax.axvspan(*drawn, color=style.PALE, linewidth=0)]
    y = -np.arange(len(rows))
    for end, colour in zip(("low", "high"), PALETTE, strict=False):
        figures = rows[f"{value}_at_{end}"].fillna(nominal)
        handles.append(ax.barh(y, figures - nominal, 0.6, nominal, color=colour))
        for at, key, setting, figure in zip(y, rows["key"], rows[end], figures, strict=True):
            if max(figure / nominal, nominal / figure) > _LEAST_EFFECT:
                side = 1 if figure > nominal else -1
                text: dict[str, Any] = {
                    "ha": "left" if side > 0 else "right",
                    "va": "center",
                    "size": 8,
                }
                label = plain(keys.shown(key, setting))
                ax.annotate(label, (figure, at), (3 * side, 0), textcoords="offset points", **text)
    ax.axvline(nominal, color=style.INK, linewidth=0.8)
    shown = [nominal, *drawn, *rows[[f"{value}_at_low", f"{value}_at_high"]].stack().dropna()]
    margin = (max(shown) / min(shown)) ** 0.3 * 1.01
    ax.set_xlim(min(shown) / margin, max(shown) * margin)
    charts.logarithmic(ax, "x")
    if value == "speed_up" and ax.get_xlim()[0] < 1 < ax.get_xlim()[1]:
        ax.axvline(1, color=style.INK, linewidth=0.8, linestyle="--")
    names = (
        f"{keys.label(k)} ({basis})" for k, basis in zip(rows["key"], rows["basis"], strict=True)
    )
    ax.set_yticks(y, list(map(plain, names)))
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel(f"{table.attrs['figures']} {_LABELS[value]}, of {number(nominal)} as it stands")
    style.legend(ax, handles, ["90% of the draws", "at its low end", "at its high end"])
    return cast("Figure", ax.figure)
