"""The classifier's graphs, and what each stage is charged.

Querying (thesis, Figure 8.6). Sketches and top lists pass from each GPU to the next:

    reads -> parse -> | PCIe | -> sketch -> look up -> sort -> top ->
                                | NVLink | -> look up -> sort -> top -> ... | PCIe | -> assign

Building on the fly (Figure 8.5), for each GPU:

    genomes -> parse -> | PCIe | -> insert
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from genstore.basis import assumed, fitted, measured
from genstore.jobs import Dataset
from genstore.kernels.hashing.bucket_table import KEY_BYTES, TableShape
from genstore.sim.graph import Stage
from genstore.sim.law import Law
from genstore.sim.work import Work
from genstore.stages.classifying.placing import LOCATION_BYTES, POINTER_BYTES
from genstore.stages.filtering.hardware import CACHE_MISSES

_BATCH_WINDOWS = 8192  # thesis 8.3.6
_CANDIDATE_BYTES = 16

# The thesis's Table 9.4 sets two rates. KAL_D's reads hit almost nothing, so their time is that of
# their windows, 65 ns on each GPU. MiSeq's have 1,399 locations on each besides.
PROBES_PER_S = fitted("KAL_D on four GPUs, thesis Table 9.4").of(2.46e8)
LOCATIONS_PER_S = 6.62e9
_LOCATIONS = fitted("MiSeq on four GPUs, thesis Table 9.4, shared out as in its 9.3")
GPU_RATES = {
    "sketched_windows": assumed("the thesis gives none").of(1e9),
    "table_probes": PROBES_PER_S,
    "retrieved_locations": _LOCATIONS.of(LOCATIONS_PER_S / 0.28),
    "sorted_locations": _LOCATIONS.of(LOCATIONS_PER_S / 0.5),
    "scanned_locations": _LOCATIONS.of(LOCATIONS_PER_S / 0.2),
    # 1.84e9 locations take 9.5 s with buckets of 8, and 40% longer with buckets of 1.
    **fitted("thesis 8.4.4").each({"inserted_locations": 2.0e8, "passed_slots": 1.3e10}),
}
# On one core.
_KERNELS = measured("genstore's kernels on a Zen 3, rounded")
HOST_RATES = {
    **_KERNELS.each(
        {
            "parsed_bytes": 2e9,
            "masked_bases": 2e9,
            "assigned_reads": 1e7,
            "sketched_windows": 5e6,
            "retrieved_locations": 6e8,
            "sorted_locations": 4e8,
            "scanned_locations": 6e8,
            "inserted_locations": 4e7,
            "passed_slots": 2e8,
        }
    ),
    "table_probes": _KERNELS.but(slowdowns=CACHE_MISSES).of(8e7 * CACHE_MISSES[-1][1]),
}
# In RefSeq 202's 88 GB, a feature of a HiSeq read finds 146 locations (thesis, Tables 8.7 and 9.3).
_LOCATIONS_PER_BYTE = 146 / 88e9


@dataclass
class Counts:
    """What a batch of reads comes to as it passes. `locations` has one entry for each GPU."""

    reads: int
    nbytes: int
    bases: int
    windows: int
    features: int
    locations: list[int]
    masked_bases: int = 0


class Kernels:
    """What the stages do to a batch. These do nothing, for batches that are stated `Counts`."""

    def parse(self, batch: Any) -> Any:
        """Gives the `Counts` that the others are given."""
        return batch

    def sketch(self, counts: Any) -> None: ...

    def search(self, counts: Any, gpu: int) -> None:
        """A GPU's three steps. On a CPU they are one pass, which counts the hits as it goes."""

    def assign(self, counts: Any) -> Any: ...

    def receive(self, assigned: Any) -> None: ...


@dataclass(frozen=True)
class GpuTables:
    """The simulated GPUs' tables: condensed ones, or multi-bucket ones of a `shape`.

    Attributes:
        nbytes: Of each GPU's table.
        entries: In a read's top list.
    """

    nbytes: Sequence[int]
    entries: int
    shape: TableShape | None = None

    def stages(self, reads: Dataset | Stage, kernels: Kernels) -> Stage:
        """The last stage of the chain."""

        def parse(batch: Any) -> tuple[Counts, Work]:
            counts = kernels.parse(batch)
            ops = {"parsed_bytes": counts.nbytes, "masked_bases": counts.masked_bases}
            return counts, Work(counts.bases, ops)

        def sketch(counts: Counts) -> tuple[Counts, Work]:
            """On a GPU it shares a kernel with the first lookup. Its launch is the batch's copy."""
            kernels.sketch(counts)
            ops = {"sketched_windows": counts.windows} | _launches(counts.windows)
            return counts, Work(counts.features * KEY_BYTES, ops)

        def look_up(gpu: int, counts: Counts) -> tuple[Counts, Work]:
            kernels.search(counts, gpu)
            return counts, self._looking_up(gpu, counts)

        def assign(counts: Counts) -> tuple[Any, Work]:
            return kernels.assign(counts), Work(ops={"assigned_reads": counts.reads})

        last = Stage("sketch", sketch, [Stage("parse", parse, [reads])], gpu=0)
        for gpu in range(len(self.nbytes)):
            for step, kernel in {"look up": look_up, "sort": _sort, "top": self._rank}.items():
                held = self._held(gpu) if step == "look up" else {}
                last = Stage(
                    f"{step} {gpu}", partial(kernel, gpu), [last], gpu=gpu, step=step, **held
                )
        return Stage("assign", assign, [last], receive=kernels.receive)

    @property
    def scales_with(self) -> dict[str, Any]:
        gpus = range(len(self.nbytes))
        size = "genomes" if self.shape else "database"
        laws: dict[str, Any] = {f"{'genomes' if self.shape else 'table'} {g}": size for g in gpus}
        by_reads = [f"look up {count}" for count in ("lookups", "table_probes", "launches")]
        laws |= dict.fromkeys([*by_reads, "sort launches", "top"], "parse")
        by_locations = ["look up", "top scanned_locations"]
        return laws | dict.fromkeys(by_locations, partial(self._locations, size))

    def _locations(self, size: str, done: Mapping[str, Work]) -> Law:
        """Genomes that are added give a feature as many locations for each byte as RefSeq's do."""
        each = [done.get(f"look up {gpu}", Work()).ops for gpu in range(len(self.nbytes))]
        if not (found := sum(ops.get("retrieved_locations", 0) for ops in each)):
            return Law({"parse": [(1, 1)], size: "no read has a location to go by"})
        added = each[0]["table_probes"] * _LOCATIONS_PER_BYTE * sum(self.nbytes) / found
        return Law({"parse": [(1, 1)], size: [(1, 1), (2, 1 + added)]})

    def _held(self, gpu: int) -> dict[str, Any]:
        """A table that was built on its GPU is not loaded from the drive."""
        return {} if self.shape else {"tables": {f"table {gpu}": self.nbytes[gpu]}}

    def _looking_up(self, gpu: int, counts: Counts) -> Work:
        """A multi-bucket table is probed again for every bucket that a feature fills."""
        locations = counts.locations[gpu]
        probes = counts.features + (locations // self.shape.bucket if self.shape else 0)
        slot_bytes = KEY_BYTES * self.shape.group if self.shape else KEY_BYTES + POINTER_BYTES
        return Work(
            locations * LOCATION_BYTES,
            {"table_probes": probes, "retrieved_locations": locations} | _launches(counts.windows),
            lookups=probes,
            lookup_bytes=probes * slot_bytes + locations * LOCATION_BYTES,
        )

    def _rank(self, gpu: int, counts: Counts) -> tuple[Counts, Work]:
        """The sketches go on with the top lists, but not from the last GPU to the host."""
        sketch_bytes = counts.features * KEY_BYTES * (gpu + 1 < len(self.nbytes))
        return counts, Work(
            counts.reads * self.entries * _CANDIDATE_BYTES + sketch_bytes,
            {"scanned_locations": counts.locations[gpu]} | _launches(counts.windows),
        )


def _sort(gpu: int, counts: Counts) -> tuple[Counts, Work]:
    ops = {"sorted_locations": counts.locations[gpu]} | _launches(counts.windows)
    return counts, Work(counts.locations[gpu] * LOCATION_BYTES, ops)


def _launches(windows: int) -> dict[str, int]:
    return {"launches": -(-windows // _BATCH_WINDOWS)}


class Insertion(NamedTuple):
    """What building one GPU's table came to."""

    bases: int
    masked_bases: int
    windows: int
    locations: int
    passed_slots: int
    table_bytes: int

    def stage(self, gpu: int) -> Stage:
        parsing = Work(self.bases, {"parsed_bytes": self.bases, "masked_bases": self.masked_bases})
        ops = {
            "sketched_windows": self.windows,
            "inserted_locations": self.locations,
            "passed_slots": self.passed_slots,
        }
        probes = self.locations + self.passed_slots
        inserting = Work(0, ops | _launches(self.windows), probes, probes * LOCATION_BYTES)
        genomes = Dataset(f"genomes {gpu}", self.bases)
        parsed = Stage(f"parse genomes {gpu}", parsing, [genomes], step="parse genomes")
        held = self.table_bytes
        return Stage(
            f"insert {gpu}", inserting, [parsed], gpu=gpu, step="insert", working_bytes=held
        )
