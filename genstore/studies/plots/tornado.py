"""The tornado plot of a sensitivity study."""

import numpy as np
import pandas as pd

from genstore import quantities
from genstore.deferred import Axes, Figure
from genstore.errors import ConfigError, choose
from genstore.studies.plots import charts, labels, layout, style
from genstore.studies.plots.layout import Key
from genstore.studies.plots.names import title
from genstore.studies.plots.style import PALETTE
from genstore.studies.uncertainty import sensitivity
from genstore.system.run import Run

_LEAST_EFFECT = 1.005
_NAME_INCHES = 1.65


def plot_sensitivity(
    study: Run | pd.DataFrame, value: str = "speed_up", top: int = 10, ax: "Axes | None" = None
) -> "Figure":
    """A tornado plot of `sensitivity`: how far `value` moves over each parameter's range.

    Each row names an assumption, its basis and its range. Its bars start at the run's own figure,
    and end at the figure for either end of that range. The grey band holds 90% of the replays in
    which all assumptions were drawn at once.

    Args:
        study: A table from `sensitivity`, or a run to make one of.
        value: "speed_up" or "joules".
        top: How many of the weightiest assumptions to show. Those that move it by under 0.5% are
            left out.
        ax: Axes to draw into, in place of a new figure.

    Returns:
        The matplotlib figure that was drawn into.

    Examples:
        >>> import genstore as gs
        >>> scan = gs.Stage("scan", gs.Work(ops={"bytes": 10**8}), [gs.Dataset("reads", 10**8)])
        >>> run = gs.Pipeline("scan", [scan], host_rates={"bytes": 1e7}).run()
        >>> gs.plot_sensitivity(gs.sensitivity(run, draws=2), "joules").axes[0].get_xlabel()
        'Simulated energy (J)'
    """
    table = sensitivity(study) if isinstance(study, Run) else study
    value, top = choose("value", value, ["speed_up", "joules"]), quantities.whole("top", top)
    if value not in getattr(table, "attrs", {}):
        raise ConfigError("expected a run, or a table from sensitivity()")
    nominal, *drawn = table.attrs[value]
    effects = table[f"{value}_effect"]
    rows = table.loc[effects[effects > _LEAST_EFFECT].nlargest(top).index]
    texts = [
        f"{labels.name(key)} ({basis})\n{labels.span(key, low, high)}"
        for key, basis, low, high in rows[["key", "basis", "low", "high"]].to_numpy(object)
    ]
    names, pitch = charts.row_names(texts, _NAME_INCHES)
    axes = layout.canvas(ax, height=max(3, len(rows)) * max(pitch, 0.33))

    handles: list[object] = [axes.axvspan(*drawn, color=style.PALE, linewidth=0)]
    figures = rows[[f"{value}_at_low", f"{value}_at_high"]].fillna(nominal).to_numpy(float)
    sides = np.sign(figures - nominal) * (abs(np.log(figures / nominal)) > np.log(_LEAST_EFFECT))
    same_side = sides.prod(axis=1) > 0  # then each bar gets half of the row
    for i in range(2):
        y = same_side * (0.2 - 0.4 * i) - np.arange(len(rows))
        lengths, thickness = figures[:, i] - nominal, 0.6 - 0.25 * same_side
        handles.append(axes.barh(y, lengths, thickness, nominal, color=PALETTE[i]))
    axes.axvline(nominal, color=style.INK, linewidth=0.6)
    axes.use_sticky_edges = False
    charts.name_rows(axes, -np.arange(len(rows)), names)
    axes.margins(y=0.02)
    layout.arrange(axes)  # so that the room for ticks is known
    charts.logarithmic(axes, "x")
    if value == "speed_up" and axes.get_xlim()[0] < 1 < axes.get_xlim()[1]:
        axes.axvline(1, color=style.INK, linewidth=0.6, linestyle="--")
    name = labels.figure(value, table.attrs["figures"] == "projected")
    charts.measure(axes.xaxis, name, labels.unit(value), nominal)
    note = f"As it stands: {labels.amount(nominal, labels.unit(value))}"
    if len(rows) < min(top, len(table)):
        note += f". No other assumption moves it by {_LEAST_EFFECT - 1:.1%}."
    key = Key(handles, ["90% of the draws", "At its low end", "At its high end"], note)
    return layout.finish([axes], key, title(table.attrs["name"]))
