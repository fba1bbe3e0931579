"""`block_io`: ordinary reads and writes as a job."""

from dataclasses import asdict
from typing import Unpack

from genstore.errors import ConfigError
from genstore.io.block_trace import read_block_trace
from genstore.io.paths import PathLike, display_name
from genstore.jobs.context import Job, Usual
from genstore.jobs.entry import job
from genstore.sim.trace import Trace
from genstore.system.io_run import IoRun
from genstore.system.ordinary import Pattern
from genstore.system.record import Record
from genstore.system.run import changed_record


@job(inputs="trace")
def block_io(
    job: Job,
    trace: PathLike | None = None,
    *,
    pattern: str | None = None,
    write_fraction: float | None = None,
    request_bytes: int | str | None = None,
    queue_depth: int | None = None,
    requests: int | None = None,
    warmup_requests: int | None = None,
    seed: int | None = None,
    **usual: Unpack[Usual],
) -> IoRun:
    """Simulate ordinary I/O on an empty drive, page by page. Of the settings, it takes `ssd.` keys.

    Args:
        trace: A block trace in MQSim's text format, whose requests arrive at their recorded
            times. Without one, the next seven options describe a closed loop.
        pattern: "random" (the default), which is uniform over the drive, or "sequential".
        write_fraction: The share of requests that write, from 0 (the default) to 1.
        request_bytes: A multiple of 512, such as "128 KiB". The default is 4 KiB.
        queue_depth: How many requests are outstanding; 32 by default.
        requests: How many are measured; 10,000 by default.
        warmup_requests: How many come before those, to age the FTL. They take no simulated time.
        seed: For the addresses and the mix; 0 by default.
    """
    given = {key: job.arguments[key] for key in asdict(Pattern()) if job.arguments[key] is not None}
    if trace is None:
        loop = Pattern().replace(**given)
        name, load = str(loop), asdict(loop)
    elif given:
        raise ConfigError(f"a trace brings its own requests: leave out {', '.join(given)}")
    else:
        name = f"The trace {display_name(trace)}"
        load = {"path": display_name(trace), "recorded": list(read_block_trace(trace))}
    record = Record(Trace(name, (), requests=load), None, job.system, job.placement, {})
    return IoRun(None, changed_record(record, settings=job.options["settings"]))
