"""What every command that reads a sample starts with: its options checked and its files open."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from genstore.errors import ConfigError
from genstore.io.output import Output, Outputs, job_outputs
from genstore.io.paths import PathLike, is_file
from genstore.io.sample import Files, Sample, listed
from genstore.pipelines.budget import Budget
from genstore.sim.workers import Workers
from genstore.system import placement as placements
from genstore.system.config import Settings, SsdChoice, SystemConfig
from genstore.system.pipeline import Pipeline, launch
from genstore.system.placement import Placement
from genstore.system.run import Run


@dataclass(frozen=True)
class Workspace:
    sample: Sample
    outputs: Outputs
    workers: Workers
    budget: Budget
    _config: SystemConfig
    _placement: Placement
    _report: Output | None

    def simulate(self, pipeline: Pipeline) -> Run:
        return launch([pipeline], self._config, self._placement, self.workers)[0]

    def reported(self, run: Run) -> Run:
        if self._report is not None:
            self._report.write(run._to_json())
        return run


@contextmanager
def open_workspace(
    references: Iterable[PathLike | None],
    reads: Files,
    reads2: Files | None,
    *,
    interleaved: bool | None,
    ssd: SsdChoice,
    host: PathLike,
    settings: Settings | None,
    placement: Placement,
    threads: int | None,
    memory: int | str | None,
    report: PathLike | None,
    progress: bool | None,
) -> Iterator[Workspace]:
    """Takes the options of `filter_reads`. Outputs get their names if the block ends well."""
    config, placement = SystemConfig().changed(ssd, settings, host), placements.checked(placement)
    budget = Budget(memory)
    inputs = [path for path in references if path is not None] + listed(reads, reads2)
    if [str(path) for path in inputs].count("-") > 1:
        raise ConfigError("only one input can come from standard input")
    inputs += [
        part for part in (ssd, host) if isinstance(part, str | os.PathLike) and is_file(part)
    ]
    with (
        job_outputs(inputs) as outputs,
        Sample(reads, reads2, interleaved, progress) as sample,
        Workers(threads) as workers,
    ):
        sample.warn_if_empty(stacklevel=5)
        report_file = None if report is None else outputs.open(report)
        yield Workspace(sample, outputs, workers, budget, config, placement, report_file)
