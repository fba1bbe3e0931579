"""The scorecard for people: as text for a terminal, and as the tables of a page."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from genstore.deferred import pd
from genstore.studies.plots.style import number

_OTHER = "error_pct_with_mqsim_arbitration"
_VERDICTS = "kind", "allowed", "with MQSim's arbitration"
_COLUMNS = "kind, tolerance", _VERDICTS[-1]  # a page has less room


def as_text(card: "pd.DataFrame") -> str:
    header = ["", "published", "simulated", "error", *_VERDICTS]
    cells = [header, *([row["id"], *_figures(row)] for row in _rows(card))]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join([r[0].ljust(widths[0]), *map(str.rjust, r[1:], widths[1:])]) for r in cells]
    fits = [f"  {row['id']}: {row['fitted']}" for row in _rows(card) if row["fitted"]]
    return "\n".join([*lines, *["Fitted parameters"] * bool(fits), *fits, _tally(card)])


def as_markdown(card: "pd.DataFrame") -> str:
    fits = (
        [*fit.rsplit(" = ", 1), f"`{row['id']}`"]
        for row in _rows(card)
        for fit in row["fitted"].split("; ")
    )
    parts = [_tally(card), "## Fitted parameters"]
    parts.append(table(["parameter", "value", "set by"], (fit for fit in fits if fit[0])))
    for paper, rows in card.groupby("paper", sort=False):
        header = ["row", "what", "unit", "published", "simulated", "error", *_COLUMNS]
        header = header if rows[_OTHER].notna().any() else header[:-1]
        cells = (_cells(row)[: len(header)] for row in _rows(rows))
        notes = [f"- `{row['id']}`: {row['note']}" for row in _rows(rows) if row["note"]]
        parts += [f"## {paper}", table(header, cells), "\n".join(notes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _cells(row: dict[str, Any]) -> list[str]:
    *figures, kind, allowed, other = _figures(row)
    what = f"{row['what']} ({row['section']})"
    return [f"`{row['id']}`", what, row["unit"], *figures, f"{kind} {allowed}".strip(), other]


def _rows(card: "pd.DataFrame") -> list[dict[Any, Any]]:
    return card.reset_index().to_dict("records")


def _figures(row: dict[str, Any]) -> list[str]:
    allowed = "" if row["verdict"] == "open" else f"{row['tolerance_pct']:g}%"
    return [
        f"{row['published']:,.10g}",
        _simulated(row["simulated"]),
        f"{row['error_pct']:+z.1f}%",
        "arithmetic" if row["arithmetic"] else row["kind"],
        allowed + ", missed" * (row["verdict"] == "outside"),
        "" if math.isnan(other := row[_OTHER]) else f"{other:+z.1f}%",
    ]


def _simulated(value: float) -> str:
    """With no exponent, as the published figure beside it has none."""
    return f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 1e7 else number(value)


def _tally(card: "pd.DataFrame") -> str:
    scored = card[card["verdict"] != "open"]
    tests = scored[~scored["arithmetic"] & (scored["kind"] != "fit")]
    timed = scored.dropna(subset=_OTHER)
    counts = [(each["verdict"] == "within").sum() for each in (scored, tests)]
    tally = (
        f"{counts[0]} of the {len(scored)} rows that have a tolerance are within it. Of those "
        f"{len(scored)}, {scored['arithmetic'].sum()} are mere arithmetic and "
        f"{(scored['kind'] == 'fit').sum()} set a parameter. That leaves {len(tests)} which test "
        f"the model, and it meets {counts[1]}. {len(card) - len(scored)} more rows are open."
    )
    missed = (timed[_OTHER].abs() > timed["tolerance_pct"]).sum()
    other = (
        f" With MQSim's arbitration, {missed} of the {len(timed)} that time the flash are missed."
    )
    return tally + other * bool(len(timed))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
