"""What a sweep hands to its workers. Everything here pickles, and touches no cache."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from genstore.errors import ConfigError, GenstoreError, unknown
from genstore.io.paths import is_file
from genstore.jobs.recipe import Recipe
from genstore.jobs.signals import raise_interruption
from genstore.studies import uncertainty
from genstore.studies.sweeps.cache import Figures, digest
from genstore.studies.sweeps.points import Point
from genstore.system import summary
from genstore.system.interference import run_of
from genstore.system.placement import WORDS
from genstore.system.record import Record
from genstore.system.result import Result
from genstore.system.run import Run, changed_record
from genstore.system.simulation import Cost

FIGURES = [
    *("seconds", "speed_up", "joules", "area_mm2"),
    *("flash_bytes", "link_bytes", "bottleneck", "projected"),
]
_SIDES = "low", "high"


def failure(error: BaseException) -> Figures:
    if isinstance(error, Exception):
        raise_interruption(error)
    known = isinstance(error, GenstoreError)
    return {"error": str(error) if known else f"{type(error).__name__}: {error}"}


def result_figures(result: object) -> Figures:
    """A `Result`'s metrics, or the numbers in a dict."""
    figures: Mapping[str, Any] = result.metrics() if isinstance(result, Result) else {}
    if isinstance(result, Mapping):
        figures = {str(name): n for name, n in result.items() if isinstance(n, Real | np.bool_)}
    return {name: getattr(value, "item", lambda v=value: v)() for name, value in figures.items()}


def run_kernels(recipe: Recipe, whole: bool) -> tuple[Record, Figures, list[str], object]:
    """With the files that it read beside its inputs, and the result if the `whole` is wanted."""
    run = recipe.call()
    if not isinstance(run, Run):
        raise ConfigError(f"the function to sweep must return a run, not {type(run).__name__}")
    others = [str(path) for path in (run._recipe.also_read if run._recipe else ()) if is_file(path)]
    return run._record, result_figures(run.result), others, run.result if whole else None


def replay_points(record: Record, points: Sequence[Point]) -> list[Figures]:
    replayer, rows = _Replayer(record), []
    for point in points:
        try:
            rows.append(replayer.figures(point))
        except Exception as error:
            rows.append(failure(error))
    return rows


class _Replayer:
    """Neighbouring points often have one scale, or one system to measure against."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._scaled: dict[str, Record] = {}
        self._yardsticks: dict[str, Cost | None] = {}

    def figures(self, point: Point) -> Figures:
        options = dict(point.options)
        scale = options.pop("scale", None)
        if (size := digest(scale)) not in self._scaled:
            self._scaled = {size: changed_record(self._record, scale=scale)}
        record = changed_record(self._scaled[size], **options)
        cost = (own := _variant(record, point.variant)).play()
        if (system := digest(size, record.config)) not in self._yardsticks:
            self._yardsticks[system] = (
                _yardstick(record) if record.trace.rounds or not cost.served else cost
            )
        yardstick = self._yardsticks[system]
        theirs = record.baseline.seconds_for(point.uses, yardstick.seconds) if yardstick else None
        values = (
            cost.seconds,
            math.nan
            if theirs is None
            else summary.ratio(theirs, own.seconds_for(point.uses, cost.seconds)),
            cost.joules,
            sum(component.area_mm2 for component in cost.components),
            cost.flash_bytes,
            cost.link_bytes,
            cost.bottleneck.name,
            record.trace.projected,
        )
        served = run_of(None, record, cost) if cost.served else None
        figures = dict(zip(FIGURES, values, strict=True)) | result_figures(served)
        return figures | (_intervals(record, point) if point.draws else {})


def _intervals(record: Record, point: Point) -> Figures:
    """Every point gets the same draws, and what it sets itself is not drawn."""
    own = point.options.get("settings", {})
    study = uncertainty.Study(_variant(record, point.variant), record.baseline, point.uses, own)
    ends = zip(uncertainty.FIGURES, uncertainty.interval(study.drawn(point.draws, 0)), strict=True)
    return {
        f"{name}_{side}": e for name, both in ends for side, e in zip(_SIDES, both, strict=True)
    }


def run_at(point: Point, record: Record, result: object) -> Run:
    record = _variant(changed_record(record, **point.options), point.variant)
    return run_of(result, record)


def _variant(record: Record, name: str | None) -> Record:
    if name is None:
        return record
    if name not in (graphs := record.other_graphs):
        raise unknown("placement or variant", name, [*WORDS, *graphs])
    return graphs[name]


def _yardstick(record: Record) -> Cost | None:
    """As in `Run.compare`: `base`, or else the same work on the host."""
    try:
        return record.baseline.play()
    except ConfigError:
        return None
