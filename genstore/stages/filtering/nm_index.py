"""The non-matching filter's index: built from a reference, stored and opened."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from genstore.errors import InputError
from genstore.io.container import Container, ContainerWriter
from genstore.io.reference import Reference
from genstore.io.shelf import Shelf
from genstore.jobs import Budget, Workers
from genstore.kernels.arrays import Int64s
from genstore.kernels.seeds import seed_index
from genstore.kernels.seeds.seed_index import SeedIndex, Sketch
from genstore.kernels.sequences.bases import Sequences
from genstore.stages.filtering import choosing, presets
from genstore.stages.filtering.presets import Preset

KIND = "genstore nm index"
_ARRAYS = SeedIndex._fields[1:]
# At most: its location and its entry, and its share of the directory and of the presence bits.
_BYTES_PER_MINIMIZER = 8 + 8 + 8 + 3
_SKETCHING_BYTES_PER_BASE = 7  # a contig's text, its bases, and its minimizers twice


@dataclass(frozen=True)
class NmIndex:
    preset: Preset
    seeds: SeedIndex
    frequent_above: int
    source: dict[str, Any]

    @classmethod
    def build(
        cls, reference: Reference, preset: Preset, workers: Workers, budget: Budget
    ) -> "NmIndex":
        """The index must fit the budget. What it is made from spills."""
        allowance = budget.shelf_bytes
        shelf, sketches, minimizers = Shelf(allowance), [], 0
        in_flight: deque[int] = deque(maxlen=workers.threads + 1)

        def sketched(batch: tuple[Sequences, int]) -> Sketch:
            in_flight.append(len(batch[0].bases) * _SKETCHING_BYTES_PER_BASE)
            budget.require("the k-mer index", min(allowance, 16 * minimizers) + sum(in_flight))
            return seed_index.sketch_contigs(*batch, preset.scheme)

        for sketch in workers.map(sketched, reference.batches()):
            shelved: list[Any] = [shelf.put(sketch.keys), shelf.put(sketch.locations)]
            sketches.append(Sketch(shelved[0], shelved[1], sketch.bounds))
            minimizers += len(sketch.keys)
            budget.require("the k-mer index", allowance + minimizers * _BYTES_PER_MINIMIZER)
            if (
                minimizers > seed_index.MAX_LOCATIONS
                or len(reference.names) > seed_index.MAX_CONTIGS
            ):
                raise InputError(
                    reference.name, "too large: the limit is 2^32 minimizers in 2^29 contigs"
                )
        seeds = seed_index.build(sketches, preset.scheme.k, workers.map, shelf.put)
        budget.take("the k-mer index", sum(array.nbytes for array in seeds[1:]))
        return cls(preset, seeds, preset.frequent_above(seeds.spectrum), reference.provenance())

    @classmethod
    def open(cls, stored: Container) -> "NmIndex":
        preset = presets.named(stored.parameters["preset"])
        seeds = SeedIndex(2 * preset.scheme.k, *(stored.arrays[name] for name in _ARRAYS))
        return cls(preset, seeds, stored.parameters["frequent_above"], stored.source)

    def store(self, writer: ContainerWriter) -> None:
        writer.add_all({name: getattr(self.seeds, name) for name in _ARRAYS})
        parameters = {"preset": self.preset.name, "frequent_above": self.frequent_above}
        writer.finish(KIND, parameters | self.preset.scheme._asdict(), self.source)


@dataclass(frozen=True)
class NmIndexes:
    """An index for each preset of a run.

    Attributes:
        origin: Where the presets came from, unless the user named them.
        remedy: What to do if the reads then do not suit them.
    """

    each: Sequence[NmIndex]
    origin: str = ""
    remedy: str = ""

    @property
    def preset(self) -> str:
        return ",".join(index.preset.name for index in self.each)

    @property
    def short_reads(self) -> bool:
        return all(index.preset.short_reads for index in self.each)

    def check(self, name: str, lengths: Int64s, first: bool) -> None:
        """Refuse single reads that the presets would lose, unless the user named those."""
        chosen = [index.preset for index in self.each]
        if self.origin and (found := choosing.misfit(chosen, lengths, first)):
            problem = f"it holds {found}, which do not suit preset {self.preset}, {self.origin}"
            raise InputError(name, f"{problem}; {self.remedy}")
