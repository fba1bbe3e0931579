"""Host depletion in the drive, feeding the GPU classifier.

reads -> seed -> chain -> | link | -> parse -> | PCIe | -> the chain of GPUs -> assign
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from genstore.io.paths import PathLike
from genstore.io.sample import Files, listed
from genstore.pipelines.classifying.api import classify
from genstore.pipelines.classifying.database import Database
from genstore.pipelines.filtering.api import filter_reads
from genstore.pipelines.joined.joining import System, joined
from genstore.sim.trace import Trace
from genstore.system.config import DEFAULT_HOST, DEFAULT_SSD, Settings, SsdChoice
from genstore.system.placement import Placement
from genstore.system.recipe import rerunnable
from genstore.system.run import Run


@rerunnable(
    inputs=("host_genome", "database", "reads", "reads2"), outputs=("out", "kreport", "report")
)
def classify_depleted(
    host_genome: PathLike,
    database: PathLike,
    reads: Files,
    reads2: Files | None = None,
    *,
    preset: str | None = None,
    out: PathLike | None = None,
    kreport: PathLike | None = None,
    gpus: int | None = None,
    backend: str = "auto",
    interleaved: bool | None = None,
    ssd: SsdChoice = DEFAULT_SSD,
    host: PathLike = DEFAULT_HOST,
    settings: Settings | None = None,
    placement: Placement = "storage",
    threads: int | None = None,
    memory: int | str | None = None,
    report: PathLike | None = None,
    progress: bool | None = None,
) -> Run:
    """Drop the reads that may map to a host inside the drive, and classify the others on GPUs.

    The result is that of `classify`, for the reads that were left. Its `upstream` is the filter's.
    The options that are not described here are those of `classify`.

    Args:
        host_genome: A FASTA file, or an index from `build_index(mode="nm")`.
        database: From `build_database(kind="classify")`.
        preset: The filter's, as for `filter_reads`. By default it is chosen from the reads.
    """
    system = System(ssd, host, settings, placement)
    Database.open(database)  # a wrong file is refused before the work
    real: dict[str, Any] = {"threads": threads, "memory": memory, "progress": progress}
    with tempfile.TemporaryDirectory(prefix="genstore-") as folder:
        left = Path(folder, "depleted")
        depleting = filter_reads(
            host_genome,
            reads,
            reads2,
            mode="nm",
            preset=preset,
            keep="unmatched",
            out=left,
            interleaved=interleaved,
            **system.for_half(gpus=False) | real,
        )
        with system.reporting([host_genome, *listed(reads, reads2)], report) as report_file:
            classifying = classify(
                database,
                left,
                out=out,
                kreport=kreport,
                gpus=gpus,
                backend=backend,
                interleaved=depleting.result._paired,
                **system.for_half(gpus=True) | real,
            )
            total = depleting.result.total
            dropped = total - classifying.result.total
            facts = {"dropped as host": f"{dropped:,} of {total:,} ({dropped / (total or 1):.2%})"}
            trace = _streamed(depleting._record.trace, classifying._record.trace)
            return system.run(trace, facts, [depleting, classifying], report_file)


def _streamed(depleting: Trace, classifying: Trace) -> Trace:
    """The filter's output takes the place of the classifier's scan, byte for byte."""
    *in_the_drive, _received = depleting.nodes
    _scanned, parsing, *on_gpus = classifying.nodes
    nodes = [*in_the_drive, replace(parsing, inputs=(in_the_drive[-1].name,)), *on_gpus]
    # There is no mapper, and so no reference to scale.
    first = replace(depleting, sizes={})
    return joined(f"Host depletion, then {classifying.name}", first, classifying, [nodes])
