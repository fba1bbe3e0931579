"""Design points, and what each of their keys means."""

import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from genstore import quantities
from genstore.errors import ConfigError, unknown
from genstore.gpu.config import GpuConfig
from genstore.sim.unit import Unit
from genstore.ssd.config import SsdConfig
from genstore.ssd.presets import PRESETS
from genstore.system.hosts import HostConfig
from genstore.system.placement import WORDS

Values = Mapping[str, Any]
Grid = Values | Iterable[Values] | pd.DataFrame

_REPLAYED = ("ssd", "host", "placement", "variant", "scale", "settings", "drives", "uses")
_OTHER_NAMES = {"gpu.count": "gpus"}
_MOST_POINTS = 10**6
_TOLD = (str, int, float, os.PathLike, list, tuple, dict)  # apart by their repr


@dataclass
class Point:
    """A point's keys, sorted by what they change.

    Attributes:
        kernel: Arguments for a new run of the kernels.
        variant: "base" or another graph of the run, in place of its own.
        options: Those of `Run.replay`.
        uses: Over how many its speed-up is, with setup. None is for the job alone.
        draws: How many times its assumptions are drawn, for intervals.
    """

    kernel: dict[str, Any] = field(default_factory=dict)
    variant: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    uses: int | None = None
    draws: int = 0

    @classmethod
    def of(cls, values: Values, draws: int = 0) -> "Point":
        point = cls(draws=draws)
        for key, value in _flattened(values):
            section, dot, name = key.partition(".")
            if _is_kernel_key(key):
                point.kernel[_OTHER_NAMES.get(key, key)] = value
            elif key == "variant" or (key == "placement" and _names_variant(value)):
                point.variant = None if value is None else str(value).strip()
            elif value is None:  # as in the run
                continue
            elif key == "uses":
                point.uses = quantities.whole(key, value)
            elif dot and section in ("scale", "placement"):
                point._table(section)[name] = value
            elif dot or key == "drives":
                point._table("settings")[key.removeprefix("settings.")] = value
            elif key == "scale":
                raise ConfigError("say which of the run's sizes to scale, as in scale.reads")
            elif key in point.options:
                raise _twice(key)
            else:
                point.options[key] = value
        return point

    @property
    def gpu_settings(self) -> dict[str, Any]:
        """A new run of the kernels needs these too: it must find enough GPUs, and fit them."""
        return {k: v for k, v in self.options.get("settings", {}).items() if k.startswith("gpu.")}

    @property
    def shape(self) -> frozenset[tuple[str, object]]:
        """The same for all points that can share a run of the kernels."""
        changes = self.kernel and self.kernel | self.gpu_settings
        return frozenset(
            (k, repr(v) if isinstance(v, _TOLD) else id(v)) for k, v in changes.items()
        )

    @property
    def order(self) -> list[str]:
        """Brings together the points that can share a stretched trace, and then a yardstick."""
        return [repr(self.options.get(option)) for option in ("scale", "ssd", "host", "settings")]

    def _table(self, option: str) -> dict[str, Any]:
        table = self.options.setdefault(option, {})
        if not isinstance(table, dict):
            raise _twice(option)
        return table


def _is_kernel_key(key: str) -> bool:
    return key in _OTHER_NAMES or not ("." in key or key in _REPLAYED)


def expanded(grid: Grid) -> list[dict[str, Any]]:
    """Every combination of a grid's values, the last key changing fastest; or a list's points."""
    if isinstance(grid, pd.DataFrame):
        records = grid[key_columns(grid)].to_dict("records")
        grid = [{str(k): v for k, v in row.items() if pd.isna(v) is not True} for row in records]
    if isinstance(grid, Mapping):
        axes = {key: _axis(key, values) for key, values in _flattened(grid)}
        rows = (dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values()))
    elif isinstance(grid, Iterable) and not isinstance(grid, str):
        rows = (_checked(point) for point in grid)
    else:
        raise _not_a_grid(grid)
    points = list(itertools.islice(rows, _MOST_POINTS + 1))
    if len(points) > _MOST_POINTS:
        raise ConfigError(f"a sweep may have at most {_MOST_POINTS:,} points")
    return points


def key_columns(table: pd.DataFrame) -> list[str]:
    """In a sweep's table, the keys are the columns before `seconds`."""
    return list(itertools.takewhile(lambda column: column != "seconds", table.columns))


def check_kernel_keys(points: Iterable[Point], parameters: Collection[str] | None) -> None:
    """`parameters` is None for a run whose kernels cannot run again."""
    for key in dict.fromkeys(key for point in points for key in point.kernel):
        if key not in (parameters or ()):
            for config in (SsdConfig, HostConfig, GpuConfig):
                if key in (field.name for field in fields(config)):
                    raise ConfigError(f"unknown key {key!r}: did you mean {config.section}.{key}?")
            error = unknown("key", key, dict.fromkeys([*_REPLAYED, *(parameters or ())]))
            message = f"{error}, or a setting such as ssd.channels"
            if parameters is None:
                message += (
                    ". This run cannot run its kernels again: for their parameters, sweep a "
                    "function that takes them and returns a run"
                )
            raise ConfigError(message)


def cell(value: Any) -> Any:
    """A point's value as the table shows it."""
    if isinstance(value, Mapping):
        return ",".join(f"{key}={cell(item)}" for key, item in value.items())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return ",".join(str(cell(item)) for item in value)
    if isinstance(value, bytes | np.ndarray):
        return f"{len(value) if isinstance(value, bytes) else value.nbytes:,} bytes"
    if isinstance(value, SsdConfig):  # a changed preset keeps its name
        usual = vars(SsdConfig.preset(value.name) if value.name in PRESETS else value)
        changes = {key: each for key, each in vars(value).items() if each != usual[key]}
        return f"{value.name},{cell(changes)}" if changes else value.name
    return value.name if isinstance(value, Unit) else value


def _flattened(values: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if not isinstance(key, str):
            raise ConfigError(f"a sweep's keys are names such as 'ssd.channels', not {key!r}")
        # A kernel's argument may itself be a mapping.
        if isinstance(value, Mapping) and (prefix or key in (*_REPLAYED, "units", "gpu", "data")):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _axis(key: str, values: Any) -> list[Any]:
    """A single value is held fixed."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        return [values]
    listed = sorted(values, key=str) if isinstance(values, set | frozenset) else values
    if not (axis := list(itertools.islice(listed, _MOST_POINTS + 1))):
        raise ConfigError(f"{key} has no values to sweep over")
    return axis


def _names_variant(placement: Any) -> bool:
    """`Run.compare` lists `base` and the variants among the placements, so a sweep takes them."""
    return isinstance(placement, str) and placement.strip().lower() not in WORDS


def _checked(point: object) -> dict[str, Any]:
    if not isinstance(point, Mapping):
        raise _not_a_grid(point)
    return dict(point)


def _not_a_grid(given: object) -> ConfigError:
    return ConfigError(
        f"a sweep takes a grid such as {{'ssd.channels': [8, 16]}} or a list of points such as "
        f"[{{'ssd.channels': 8}}], not {given!r}"
    )


def _twice(key: str) -> ConfigError:
    return ConfigError(f"{key} is given both whole and in parts")
