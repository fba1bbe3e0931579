"""Chapters 8 and 9 of the multi-GPU thesis: MetaCache's tables, and its queries on a DGX-1."""

from functools import cache, partial
from typing import NamedTuple

from genstore.deferred import Figure, pd
from genstore.jobs import Dataset, Pipeline
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.stages.classifying import graphs
from genstore.stages.classifying.graphs import Counts, GpuTables
from genstore.stages.classifying.placing import TableRoom
from genstore.stages.classifying.presets import Parameters
from genstore.studies.plots import charts
from genstore.studies.reproduction.paper import Claim, Fit, Paper
from genstore.system.config import SystemConfig

_READS, _BATCHES = 10_000_000, 200  # Table 9.2
_HEADER_BYTES = 40  # assumed
_DATABASE_BYTES = {4: 88 * 10**9, 8: 97 * 10**9}  # Table 9.3
_HOST = {"host.cores": 40}


class _Reads(NamedTuple):
    """A read's means. It has `locations` on each of four GPUs (Tables 8.7 and 8.8)."""

    bases: float
    windows: float
    locations: float


# Section 8.5.3 counts 2,442 and 4,798 batches of windows, and HiSeq's reads have one window each.
_SETS = {"HiSeq": _Reads(92.3, 1, 584), "MiSeq": _Reads(156.8, 4798 / 2442, 1399)}


def _key_slots(layout: str, bucket: int) -> int:
    return TableRoom.of(SystemConfig(), TableShape(bucket, layout)).key_slots


@cache
def _reads_a_minute(name: str, gpus: int) -> float:
    each, reads = _SETS[name], _READS // _BATCHES
    bases, windows = round(reads * each.bases), round(reads * each.windows)
    counts = Counts(
        reads=reads,
        nbytes=bases + reads * _HEADER_BYTES,
        bases=bases,
        windows=windows,
        features=windows * Parameters().sketch_size,
        locations=[round(reads * each.locations * 4 / gpus)] * gpus,
    )
    tables = GpuTables([_DATABASE_BYTES[gpus] // gpus] * gpus, entries=2)
    batches = Dataset("reads", [(counts, counts.nbytes)] * _BATCHES)
    last = tables.stages(batches, graphs.Kernels())
    pipeline = Pipeline(
        name, [last], gpus=gpus, gpu_rates=graphs.GPU_RATES, host_rates=graphs.HOST_RATES
    )
    run = pipeline.run(settings=_HOST, threads=1)
    return 60 * _READS / run.seconds


def _queries() -> "Figure":
    speeds = {f"{n} GPUs": {s: _reads_a_minute(s, n) / 1e6 for s in _SETS} for n in _DATABASE_BYTES}
    return charts.bars(pd.DataFrame(speeds), "million reads a minute", "Queries of RefSeq 202")


def _slots_row(layout: str, what: str, published: float) -> Claim:
    slots = partial(_key_slots, layout, 4)
    return Claim(f"mc-slots-{layout}-4", "8.4.4", what, published, "slots", "derived", 2, slots)


PAPER = Paper(
    "Multi-GPU thesis",
    rows=[
        _slots_row("soa", "key slots in 29.4 GiB, structure of arrays, 4 values a bucket", 877e6),
        _slots_row("aos", "the same, array of structures", 790e6),
        Claim(
            "mc-query-miseq-4",
            "9.2",
            "MiSeq reads a minute, RefSeq 202, 4 GPUs, summary output",
            177e6,
            "reads/min",
            "fit",
            10,
            partial(_reads_a_minute, "MiSeq", 4),
            note="The rate is set as if locations took all of a GPU's time. Sketching, probing "
            "and launches are charged on top of it.",
        ),
        Claim(
            "mc-query-hiseq-4",
            "9.2",
            "HiSeq reads a minute, RefSeq 202, 4 GPUs, summary output",
            405e6,
            "reads/min",
            "predicted",
            10,
            partial(_reads_a_minute, "HiSeq", 4),
        ),
        Claim(
            "mc-query-hiseq-8",
            "9.2",
            "HiSeq reads a minute, RefSeq 202, 8 GPUs, summary output",
            460e6,
            "reads/min",
            "open",
            None,
            partial(_reads_a_minute, "HiSeq", 8),
            note="Each of eight GPUs is taken to find half the 584 locations a read that each of "
            "four found (Table 8.8), so the model nearly doubles from four GPUs to eight. The "
            "thesis gains 14%, and stays near 460 million even for reads that hit almost nothing "
            "(KAL_D). That points to a limit on the host, such as the one thread that reads the "
            "file, where the model parses on all cores.",
        ),
    ],
    fits=[Fit("mc-query-miseq-4", "a V100's locations", graphs.LOCATIONS_PER_S, "a second")],
    figures={"metacache-queries": _queries},
)
