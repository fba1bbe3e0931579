"""The host's mapper as a modelled stage: the work that a filter exists to save."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from genstore.jobs import Dataset, Pipeline
from genstore.sim.graph import Stage
from genstore.sim.work import Work
from genstore.stages.filtering import hardware
from genstore.stages.operations import FREE_PER_S

# GenStore 6.2: the human reference and minimap2's index of it take 7 GB.
REFERENCE_BYTES_PER_BASE = 7 / 3.2
# Before its first read, the mapper unpacks its index. That is free unless the host gives it a rate.
_UNPACKING = "unpacked_index_bytes"
HOST_RATES = hardware.HOST_RATES | {_UNPACKING: FREE_PER_S}
SCALES_WITH = {_UNPACKING: "reference"}


@dataclass
class Load:
    """Some reads: their modelled bytes, their bases, and the bases of those that may align."""

    nbytes: int = 0
    bases: int = 0
    aligning_bases: int = 0

    def add(self, other: "Load") -> None:
        self.nbytes += other.nbytes
        self.bases += other.bases
        self.aligning_bases += other.aligning_bases


@dataclass(frozen=True)
class Mapper:
    """Loads the reference, seeds and chains every read, and aligns those that chain."""

    reference_bases: int
    short_reads: bool

    @property
    def reference_bytes(self) -> int:
        return round(self.reference_bases * REFERENCE_BYTES_PER_BASE)

    def stage(self, source: Dataset | Stage, receive: Callable[[Any], Load], maps: bool) -> Stage:
        """The stage on the host that takes in `source`, in order, and maps it if `maps`."""
        kind = "short" if self.short_reads else "long"

        def kernel(batches: Iterator[Any], *reference: object) -> Iterator[tuple[None, Work]]:
            if maps:
                yield None, Work(ops={_UNPACKING: self.reference_bytes})
            for load in map(receive, batches):
                ops = {
                    f"{kind}_seeded_bases": load.bases,
                    f"{kind}_aligned_bases": load.aligning_bases,
                }
                yield None, Work(ops=ops if maps else {})

        if not maps:
            return Stage("receive", kernel, [source])
        return Stage("map", kernel, [source], barriers=[Dataset("reference", self.reference_bytes)])

    def base(self, everything: Load) -> Pipeline:
        """No filter: every read goes to the mapper."""
        reads = Dataset("reads", [(everything, everything.nbytes)])
        mapping = self.stage(reads, lambda load: load, True)
        return Pipeline("base", [mapping], host_rates=HOST_RATES, scales_with=SCALES_WITH)
