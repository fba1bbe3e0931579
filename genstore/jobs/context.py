"""`Job`: the system, the files and the workers of one call."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypedDict, TypeVar, overload

from genstore.errors import ConfigError, warn
from genstore.gpu.config import GPU_PRESETS
from genstore.io.output import Output, job_outputs
from genstore.io.paths import PathLike
from genstore.io.sample import Files, Sample
from genstore.jobs.budget import Budget
from genstore.jobs.signals import interruptible
from genstore.jobs.workers import Workers
from genstore.system import config as configs, launch, placement as placements
from genstore.system.config import DEFAULT_HOST, DEFAULT_SSD, SystemConfig, loaded
from genstore.system.design import Design, Live
from genstore.system.gpus import topology
from genstore.system.placement import Placement
from genstore.system.run import Run

T = TypeVar("T")


class Limits(TypedDict, total=False):
    """Type hints for the options that every job takes. `help(genstore.job)` describes them."""

    threads: int | None
    memory: int | str | None
    progress: bool | None


class Usual(Limits, total=False):
    """Type hints for the options of every job that simulates, for `**usual: Unpack[Usual]`."""

    ssd: configs.SsdChoice
    host: configs.HostChoice
    settings: configs.Settings | None
    placement: Placement
    report: PathLike | None


LIMITS: dict[str, Any] = dict.fromkeys(Limits.__annotations__)
_SYSTEM = {"ssd": DEFAULT_SSD, "host": DEFAULT_HOST, "settings": None, "placement": "storage"}
USUAL: dict[str, Any] = {**_SYSTEM, "report": None, **LIMITS}


class Job:
    """The context of one call of a `@job` function: its options, files, threads and memory.

    Whatever it opens or creates is closed or removed when the call ends.

    Attributes:
        arguments: The call's arguments, by name.
        options: The usual options among them, with configuration files already read.
        workers: The thread pool. Its `map` computes ahead of the consumer, and keeps the order.
        budget: The real memory that `memory=` allows. Its `take` and `require` raise
            `CapacityError` for what does not fit.
    """

    def __init__(self, arguments: Mapping[str, Any], gpus: str = "") -> None:
        self.arguments, self._gpus = {**USUAL, **arguments}, gpus
        self.progress: bool | None = self.arguments["progress"]
        self._stack = ExitStack()
        self._first_sample: Sample | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Make a job from the usual options alone, for a `with` block in place of `@job`."""
        if others := options.keys() - USUAL.keys():
            raise TypeError(f"got an unexpected keyword argument {min(others)!r}")
        return cls(options)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(interruptible())
            self.outputs = stack.enter_context(job_outputs())
            self.options = loaded({name: self.arguments[name] for name in USUAL})
            if (links := self.arguments.get(self._gpus)) is not None:
                is_preset = str(links).strip().lower() in GPU_PRESETS
                self.options[self._gpus] = links if is_preset else topology(links)
            self.budget = Budget(self.options["memory"], self.options["threads"])
            self.workers = stack.enter_context(Workers(self.budget.threads))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    @cached_property
    def system(self) -> SystemConfig:
        """The simulated machine."""
        config = SystemConfig().changed(self.options["ssd"], host=self.options["host"])
        if (gpus := self.options.get(self._gpus)) is not None:
            key = "gpu.preset" if isinstance(gpus, str) else "gpu.topology"
            config = config.changed(settings={key: gpus})
        return config.changed(settings=self.options["settings"])

    @cached_property
    def placement(self) -> Placement:
        given = self.options["placement"]
        return placements.checked(USUAL["placement"] if given is None else given)

    @property
    def inputs(self) -> list[Path]:
        """Every file that the job has read so far."""
        return self.outputs.read

    def enter(self, context: AbstractContextManager[T]) -> T:
        """Enter a context manager, which is exited when the job ends."""
        return self._stack.enter_context(context)

    def scratch(self) -> Path:
        """Create a temporary folder, which is removed when the job ends."""
        return Path(self.enter(tempfile.TemporaryDirectory(prefix="genstore-")))

    def sample(
        self, reads: Files, reads2: Files | None = None, interleaved: bool | None = None
    ) -> Sample:
        """Open files of reads, as `filter_reads` takes them.

        The sample's `batches()` yields the records of each batch: one set for single reads, and two
        for pairs.
        """
        sample = self.enter(Sample(reads, reads2, interleaved, self.progress, self.workers))
        self._first_sample = self._first_sample or sample
        if sample.is_empty:
            warn(f"{sample.name} holds no reads")
        return sample

    @overload
    def open(self, path: PathLike, compress: bool = True) -> Output: ...

    @overload
    def open(self, path: PathLike | None, compress: bool = True) -> Output | None: ...

    def open(self, path: PathLike | None, compress: bool = True) -> Output | None:
        """Open an output to `write` bytes to. The file appears only if the job succeeds.

        With `compress`, a name such as "x.gz" selects compression. A `path` of None gives None.
        """
        return None if path is None else self.outputs.open(path, compress)

    def open_each(
        self, path: PathLike | None, what: str, names: Iterable[str]
    ) -> Mapping[str, Output]:
        """Open an output for each of `names`, which replaces `{what}` in the path."""
        if path is None:
            return {}
        pattern, safe = os.fspath(path), {n: re.sub(r"[/\\]|^[.-]", "_", n) for n in names}
        if len(safe) > 1 and f"{{{what}}}" not in pattern:
            raise ConfigError(f"{pattern} takes one {what}, so its name must hold {{{what}}}")
        paths = {name: pattern.replace(f"{{{what}}}", safe[name]) for name in safe}
        return {name: self.outputs.open(paths[name], parked=len(paths) > 1) for name in paths}

    def check(self, pipeline: Design) -> None:
        """Raise `ConfigError` if a setting names a stage, unit or rate that `pipeline` lacks.

        Pass a pipeline with no data, to catch such a mistake before long work.
        """
        launch.check([Live(pipeline)], self.system, self.placement)

    def run(self, *pipelines: Design) -> Sequence[Run]:
        """Run pipelines side by side on the simulated machine.

        A sample's analysis should not fail for a drive that nobody chose. So if the job reads a
        `sample`, the default drive's DRAM is doubled until the tables fit, and its name says so.
        """

        def ratio() -> float:
            return self._first_sample.ratio if self._first_sample else 0.0

        settings = self.options["settings"] or {}
        is_chosen = self.options["ssd"] != DEFAULT_SSD or "ssd.dram_bytes" in settings
        enlarges = self._first_sample is not None and not is_chosen
        system = self.system, self.placement
        return launch.launch(pipelines, *system, self.workers.map, ratio, enlarges)
