"""The two filters' graphs, and what each stage is charged.

Real runs fill the graphs with kernels, and `estimate_filter` with stated sizes.

GenStore-NM:

    reads -> seed -> chain -> | link | -> map

GenStore-EM. Single reads travel in the sorted table, so the host maps while the drive scans:

    read table, index -> join -> verify -> | link | -> reorder -> map

Mates sort far apart. Their table holds only fingerprints, the join's candidates wait in DRAM, and
the pairs are then scanned in input order:

    read table, index -> join =barrier=> verify -> | link | -> reorder -> map
                                reads ---^

Both, for `map_reads`. Only ids and locations leave the first filter, and the second scans the reads
in input order, passing over the exact ones:

    ... -> verify -> | link | -> reorder =barrier=> seed -> chain -> | link | -> map
                                     reads again ---^
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from genstore.jobs import Dataset, Pipeline
from genstore.sim.graph import Stage
from genstore.sim.work import Work
from genstore.stages.filtering import hardware
from genstore.stages.filtering.mapper import HOST_RATES, SCALES_WITH, Load, Mapper

Batches = Iterable[tuple[Any, int]] | int
Kernel = Callable[..., Any] | Work

# A bucket of the k-mer index, a location and a read's id are each one word.
WORD_BYTES = 4
# An entry of either sorted table is a 64-bit fingerprint and a word. That makes 35 GB for a
# human, where the paper has 32 GB.
ENTRY_BYTES = 8 + WORD_BYTES
BASES_PER_COMPARISON = 32
_SEED_BYTES = 8
KMER_INDEX, _PACKED_REFERENCE = "the k-mer index", "the reference at two bits a base"
NM_SCALES_WITH = {KMER_INDEX: "index", "nm_indexed_bases": "index"}
_SEED_MAP = "the map of unique seeds"


class Graph(NamedTuple):
    """A filter's last stage, and its share of a `Pipeline`'s accounts."""

    last: Stage
    setup_ops: dict[str, int]
    scales_with: dict[str, str]
    sizes: dict[str, int]
    prepared: dict[str, str]


@dataclass(frozen=True)
class Filtering:
    """What both graphs need beside their kernels.

    Attributes:
        maps: Whether the kept reads are the ones that need mapping.
        receive: Takes in a batch on the host, and says what of it goes to the mapper.
        everything: The whole sample. It is read only after the run.
        result: None for stated work.
    """

    name: str
    mapper: Mapper
    maps: bool
    receive: Callable[[Any], Load]
    everything: Load
    result: Callable[[], Any] | None = None

    def pipeline(self, graph: Graph) -> Pipeline:
        return Pipeline(
            self.name,
            [self.mapper.stage(graph.last, self.receive, self.maps)],
            host_rates=HOST_RATES,
            setup_ops=graph.setup_ops,
            scales_with=graph.scales_with | SCALES_WITH,
            sizes=graph.sizes,
            prepared=graph.prepared,
            result=self.result,
            base=lambda: self.mapper.base(self.everything),
            projected=self.result is None,
        )


def nm_graph(
    filtering: Filtering,
    reads: Batches,
    kernels: Sequence[Kernel],
    index_bytes: int,
    after: Graph | None = None,
) -> Graph:
    """`kernels` seed and chain. They start when the filter `after` has ended."""
    (seed, chain), tables = kernels, {KMER_INDEX: index_bytes}
    scan = Dataset("reads again" if after else "reads", reads)
    barriers = [after.last] if after else []
    seeding = Stage("seed", seed, [scan], barriers=barriers, units=hardware.SEEDING, tables=tables)
    setup_ops, scales_with, sizes, prepared = after[1:] if after else ({}, {}, {}, {})
    return Graph(
        Stage("chain", chain, [seeding], units=hardware.CHAINING, tables=tables),
        setup_ops | {"nm_indexed_bases": filtering.mapper.reference_bases},
        scales_with | {scan.name: "reads"} | NM_SCALES_WITH,
        sizes | {"reference": filtering.mapper.reference_bytes},
        prepared | {KMER_INDEX: "reference"},
    )


def seeding_work(bases: int, probes: int, hits: int, passed_bytes: int, passed_seeds: int) -> Work:
    """A probe reads a bucket, and a hit reads one more word."""
    return Work(
        bytes_out=passed_bytes + passed_seeds * _SEED_BYTES,
        ops={"window_shifts": bases, "hashes": bases, "probes": probes},
        lookups=probes,
        lookup_bytes=(probes + hits) * WORD_BYTES,
    )


def chaining_work(seeds: int, anchors: int, steps: int, kept_bytes: int) -> Work:
    """Each seed's locations are fetched together, until the search stops."""
    ops = {"anchors": anchors, "chain_steps": steps}
    return Work(kept_bytes, ops, lookups=min(seeds, anchors), lookup_bytes=anchors * WORD_BYTES)


def em_graph(
    filtering: Filtering,
    tables: tuple[Batches, Batches],
    kernels: Sequence[Kernel],
    indexes: int,
    pairs: Batches | None = None,
    with_seed_map: bool = False,
) -> Graph:
    """`tables` are the read table and the index; `kernels` join, verify and reorder.

    A seed map takes two bits a base too. Making it costs the sorting of NM's index.
    """
    join, verify, reorder = kernels
    datasets = [Dataset("read table", tables[0]), Dataset("index", tables[1])]
    joining = Stage("join", join, datasets, units=[hardware.COMPARATOR])
    held = [_PACKED_REFERENCE, *[_SEED_MAP] * with_seed_map]
    verifying = Stage(
        "verify",
        verify,
        [joining if pairs is None else Dataset("reads", pairs)],
        barriers=[] if pairs is None else [joining],
        units=[hardware.COMPARATOR, hardware.CONTROL],
        tables=dict.fromkeys(held, -(-filtering.mapper.reference_bases // 4)),
    )
    return Graph(
        Stage("reorder", reorder, [verifying]),
        setup_ops={
            "em_indexed_bases": filtering.mapper.reference_bases * indexes,
            "sorted_bases": filtering.everything.bases,
            **({"nm_indexed_bases": filtering.mapper.reference_bases} if with_seed_map else {}),
        },
        scales_with={
            "read table": "reads",
            "sorted_bases": "reads",
            "index_entries": "index",
            "em_indexed_bases": "index",
            **({"nm_indexed_bases": "index"} if with_seed_map else {}),
            **dict.fromkeys(held, "reference"),
        },
        sizes={"reads": filtering.everything.nbytes, "reference": filtering.mapper.reference_bytes},
        prepared={"read table": "reads", **dict.fromkeys(["index", *held], "reference")},
    )


def joining_work(reads: int, entries: int, locations: int, carried_bytes: int) -> Work:
    """Each entry of either table is compared once."""
    ops = {"read_entries": reads, "index_entries": entries}
    return Work((reads + locations) * WORD_BYTES + carried_bytes, ops)


def verifying_work(reads: int, exact: int, tried: int, tried_bases: int, kept_bytes: int) -> Work:
    """Over the link go the kept reads, every read's id, and the locations of exact ones."""
    return Work(
        bytes_out=kept_bytes + (reads + exact) * WORD_BYTES,
        ops={"verified_words": -(-tried_bases // BASES_PER_COMPARISON)},
        lookups=tried,
        lookup_bytes=-(-tried_bases // 4),
    )


def reordering_work(reads: int, kept_bytes: int) -> Work:
    return Work(kept_bytes, {"reordered_reads": reads})
