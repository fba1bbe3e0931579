"""What genstore raises. The command line turns every `GenstoreError` into exit status 2."""

import difflib
import inspect
import warnings
from collections.abc import Iterable


class GenstoreError(Exception):
    """The base of genstore's errors. Its message tells the user what to change."""


class InputError(GenstoreError, ValueError):
    """An input file is missing, malformed or truncated. `record` counts from 1."""

    def __init__(self, path: object, problem: str, record: int | None = None) -> None:
        super().__init__(str(path), problem, record)
        self.path, self.problem, self.record = str(path), problem, record

    def __str__(self) -> str:
        where = self.path if self.record is None else f"{self.path}, record {self.record}"
        return f"{where}: {self.problem}"


class OutputError(GenstoreError):
    """An output cannot be written, or writing it would destroy another file."""


class ConfigError(GenstoreError, ValueError):
    """An option, a setting or a pipeline is unknown or impossible."""


class CapacityError(ConfigError):
    """Something does not fit the memory or flash that it was given."""


class MemoryFullError(CapacityError):
    """A simulated memory is too small. `key` is the configuration key of its size."""

    key: str


class GpuError(CapacityError):
    """A real GPU is full or busy, or has failed. Under `backend="auto"` the CPU then takes over."""


class DeadlockError(GenstoreError):
    """The simulation ran out of events with work left to do."""

    def __init__(self, seconds: float, waiting: list[str]) -> None:
        super().__init__(seconds, waiting)

    def __str__(self) -> str:
        seconds, waiting = self.args
        return (
            f"deadlock after {seconds:.6g} simulated seconds; still waiting: {', '.join(waiting)}"
        )


class ProgramError(GenstoreError):
    """A drive program failed. What it raised is the `__cause__`."""


class GenstoreWarning(UserWarning):
    """The run completed, but probably did not do what the user meant."""


def warn(message: str) -> None:
    """Give a `GenstoreWarning`, at the line of the user's that led to it."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("genstore.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GenstoreWarning, level)


def unknown(what: str, name: object, known: Iterable[str]) -> ConfigError:
    """The error for a name that is none of `known`, with the nearest one as a hint."""
    choices = list(known)
    near = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.75)
    hint = f"did you mean {near[0]!r}? " if near else ""
    listing = f"choose from {', '.join(choices)}" if choices else "this run has none"
    return ConfigError(f"unknown {what} {name!r}: {hint}{listing}")


def choose(what: str, name: object, known: Iterable[str]) -> str:
    """The entry of `known` that `name` spells, in any letter case."""
    choices = list(known)
    spelled = str(name).strip().lower()
    if spelled not in choices:
        raise unknown(what, name, choices)
    return spelled
