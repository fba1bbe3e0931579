"""Chapters 8 and 9 of the multi-GPU thesis: MetaCache's tables, and its queries on a DGX-1."""

from functools import cache, partial
from typing import NamedTuple

from genstore.deferred import Axes, Figure, pd
from genstore.jobs import Dataset, Pipeline
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.stages.classifying import graphs
from genstore.stages.classifying.graphs import Counts, GpuTables
from genstore.stages.classifying.placing import TableRoom
from genstore.stages.classifying.presets import Parameters
from genstore.studies.plots import charts, layout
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
# KAL_D's are pairs, of animals that RefSeq 202 lacks.
_SETS = {
    "HiSeq": _Reads(92.3, 1, 584),
    "MiSeq": _Reads(156.8, 4798 / 2442, 1399),
    "KAL_D": _Reads(202, 2, 0),
}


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


def _queries(ax: "Axes | None" = None) -> "Figure":
    speeds = {f"{n} GPUs": {s: _reads_a_minute(s, n) / 1e6 for s in _SETS} for n in _DATABASE_BYTES}
    axes = layout.canvas(ax, "MetaCache-GPU, Table 9.4: queries of RefSeq 202")
    table = pd.DataFrame(speeds).rename({"KAL_D": "Sausage (KAL_D)"}).rename_axis("Read set")
    key = charts.bars(axes, table, "Projected speed (million reads/min)")
    return layout.finish([axes], key)


def _slots_row(layout: str, what: str, published: float) -> Claim:
    slots = partial(_key_slots, layout, 4)
    return Claim(
        f"mc-slots-{layout}-4",
        "8.4.4",
        what,
        published,
        "slots",
        "derived",
        2,
        slots,
        is_arithmetic=True,
    )


def _query_row(name: str, gpus: int, millions: int, is_fit: bool = False, note: str = "") -> Claim:
    id_ = f"mc-query-{name.lower().replace('_', '')}-{gpus}"
    what = f"{name} reads a minute, RefSeq 202, {gpus} GPUs, summary output"
    kind, tolerance_pct = ("fit", 10) if is_fit else ("predicted", 20)
    speed = partial(_reads_a_minute, name, gpus)
    return Claim(id_, "9.2", what, millions * 1e6, "reads/min", kind, tolerance_pct, speed, note)  # type: ignore[arg-type]


PAPER = Paper(
    "Multi-GPU thesis",
    rows=[
        _slots_row("soa", "key slots in 29.4 GiB, structure of arrays, 4 values a bucket", 877e6),
        _slots_row("aos", "the same, array of structures", 790e6),
        _query_row("KAL_D", 4, 461, True, "Both rates were chosen with all six rows in view."),
        _query_row("MiSeq", 4, 177, is_fit=True),
        _query_row("HiSeq", 4, 405),
        _query_row("KAL_D", 8, 437),
        _query_row("MiSeq", 8, 245),
        _query_row(
            "HiSeq",
            8,
            460,
            note="Each of eight GPUs is taken to find half the locations that each of four found.",
        ),
    ],
    fits=[
        Fit("mc-query-kald-4", "a V100's probes", graphs.PROBES_PER_S, "a second"),
        Fit("mc-query-miseq-4", "a V100's locations", graphs.LOCATIONS_PER_S, "a second"),
    ],
    figures={"metacache-queries": _queries},
)
