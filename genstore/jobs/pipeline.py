"""Pipelines and saved runs as jobs."""

from collections.abc import Sequence
from typing import Unpack

from genstore.io.paths import PathLike
from genstore.jobs.context import Job, Usual
from genstore.jobs.entry import job
from genstore.sim.scaling import Scale
from genstore.system.design import Design
from genstore.system.interference import run_of
from genstore.system.record import Record
from genstore.system.run import Run, changed_record

_OF_THE_RUN = ("ssd", "host", "settings", "placement")


class Pipeline(Design):
    __doc__ = Design.__doc__

    @job(repeatable=False)
    def run(self, job: Job, **usual: Unpack[Usual]) -> Design:
        """Run the kernels inside the simulation, with the usual options, which `job` describes."""
        return self


def run_together(pipelines: Sequence[Pipeline], **usual: Unpack[Usual]) -> list[Run]:
    """Start several pipelines at once on one drive and host, with the usual options.

    Each run has its own time. Its bytes, energy and components are those of the whole machine
    up to that time, and replaying it gives the cost of running alone. The name of a `report` must
    hold "{pipeline}".
    """
    with Job.of(usual) as job:
        reports = job.open_each(usual.get("report"), "pipeline", [each.name for each in pipelines])
        runs = list(job.run(*pipelines))
        for run in runs:
            run._inputs = job.inputs
        for report, run in zip(reports.values(), runs, strict=False):
            report.write(run._to_json())
    return runs


def replay(path: PathLike, *, scale: Scale | None = None, **usual: Unpack[Usual]) -> Run:
    """Open a saved run and play it again, with the usual options. What is not given stays."""
    with Job.of(dict.fromkeys(_OF_THE_RUN) | dict(usual)) as job:
        configuring = job.inputs
        record, report = Record.read(path), job.open(usual.get("report"))
        record = changed_record(record, scale, **{name: job.options[name] for name in _OF_THE_RUN})
        run = run_of(None, record)
        run._inputs = configuring
        if report is not None:
            report.write(run._to_json())
    return run
