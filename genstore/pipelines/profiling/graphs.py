"""MetaStore's graph, its variants' and its baselines', from the counts of one job.

A real run has those counts from its kernels, and `estimate_profile` from stated sizes. The stages
state them, since the buckets' bounds are known only once every sample has been read. A line is a
round; `=>` is a barrier, and `|` the link.

    reads | -> extract -> buckets                            for each sample
    buckets -> sort                                          all but the last sample's later ones
    buckets -> sort | -> intersect -> retrieve | => fetch    once
              database ---^   tables ---^
    seed indexes -> merge | => map <- | reads                for each sample, to map

Buckets wait in the host's DRAM, and only what does not fit there goes to the drive and back.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from genstore.errors import ConfigError, choose
from genstore.jobs import Dataset, Pipeline
from genstore.kernels.arrays import Int64s
from genstore.sim.graph import Stage, Store
from genstore.sim.law import Law
from genstore.sim.unit import Unit
from genstore.sim.work import Work
from genstore.stages.profiling import hardware
from genstore.stages.profiling.hardware import ID_BYTES, kmer_bytes

SEED_BYTES = 8

_SCALES_WITH = {
    **dict.fromkeys(["buckets", "sorted_kmers"], "reads"),
    **dict.fromkeys(["sketch tables", "sketch tree", "hash table"], "database"),
    **dict.fromkeys(["database_kmers", "sketch_rows", "prefixes"], "database"),
    **dict.fromkeys(["seed indexes", "genomes"], "candidates"),
}
_QUERIED = ["sort", "sorted k-mers", "query_kmers"]
_INTERSECTED = ["intersect", "tree_steps", "fetched_kmers"]
_ALIGNED = [f"{kind}_{step}_bases" for kind in ("short", "long") for step in ("seeded", "aligned")]

Curve = Sequence[tuple[float, float]]
Round = list[Any]  # the last stages, after whatever is to start first


@dataclass(frozen=True)
class Mapped:
    """A sample's third step: its candidates, and how many bases are tried on them and align."""

    candidate_bases: int
    seeds: int
    tried_bases: int
    placed_bases: int
    short_reads: bool


@dataclass(frozen=True)
class SampleLoad:
    """One sample. The arrays count k-mers in each stretch of buckets, and `hits` sketched ones.

    Of all its `kmers`, only those that are `extracted` go into the buckets.
    """

    nbytes: int
    bases: int
    kmers: int
    extracted: Int64s
    queried: Int64s
    intersecting: Int64s
    hits: Int64s
    mapped: Mapped | None


class Curves(NamedTuple):
    """How three counts grow with the reads, as curves of a `Law`."""

    queries: Curve | str = ((1, 1),)
    intersection: Curve | str = ((1, 1),)
    aligned: Curve | str = ((1, 1),)


@dataclass(frozen=True)
class Workload:
    """The first stretch is the first bucket. The arrays count the database's k-mers and tables.

    A compact database has one in `spacing` of the k-mers, and genomes in place of seed indexes.
    """

    k: int
    levels: int
    stored: Int64s
    sketch_rows: Int64s
    table_bytes: Int64s
    samples: Sequence[SampleLoad]
    spacing: int = 1
    growth: Curves = field(default_factory=Curves)

    @property
    def kmer_bytes(self) -> int:
        return kmer_bytes(self.k)

    def total(self, count: str) -> Int64s:
        return np.asarray(sum(getattr(sample, count) for sample in self.samples), np.int64)


def _dataset(name: str, nbytes: Any, overflow: str = "") -> Dataset:
    return Dataset(name, int(np.sum(nbytes)), overflow=overflow)


def _works(ops: Mapping[str, Any], out: Any = 0, *bytes_in: Any, dram_bytes: Any = 0) -> list[Work]:
    """Each count is a number, or an array with an entry for each stretch of buckets."""
    columns = np.broadcast_arrays(*map(np.atleast_1d, [out, dram_bytes, *ops.values(), *bytes_in]))
    return [
        Work(made, dict(zip(ops, rest, strict=False)), 0, moved, tuple(rest[len(ops) :]))
        for made, moved, *rest in np.transpose(columns).tolist()
    ]


def _bucketed_bytes(kmers: Int64s) -> Int64s:
    return np.array(np.rint(kmers * hardware.BUCKETED_BYTES_PER_KMER), np.int64)


def _preparing(sample: SampleLoad, sorted_now: Int64s) -> Iterator[Round]:
    made = _bucketed_bytes(sample.extracted).sum()
    extracting = Work(made, {"extracted_kmers": sample.kmers})
    extract = Stage("extract", extracting, [Dataset("reads", sample.nbytes)])
    yield [Store("buckets", Work(made), [extract], overflow="spill")]
    buckets = _dataset("buckets", _bucketed_bytes(sorted_now), "spill")
    yield [Stage("sort", Work(ops={"sorted_kmers": sorted_now.sum()}), [buckets])]


def _intersecting(load: Workload, unsorted: Int64s, ready: Int64s, units: Sequence[Unit]) -> Stage:
    """`unsorted` k-mers are sorted as the scan goes on; the queries in `ready` have been."""
    queried, size = load.total("queried"), load.kmer_bytes
    held = {"buckets": _bucketed_bytes(unsorted), "sorted k-mers": ready * size}
    sorting = _works({"sorted_kmers": unsorted}, queried * size, *held.values())
    sort = Stage("sort", sorting, [_dataset(name, n, "spill") for name, n in held.items()])
    ops = {"query_kmers": queried, "database_kmers": load.stored}
    found = load.total("intersecting") * size
    works = _works(ops, found, queried * size, load.stored * size, dram_bytes=found)
    return Stage("intersect", works, [sort, _dataset("database", load.stored * size)], units=units)


def _retrieving(load: Workload, intersect: Stage, units: Sequence[Unit]) -> Stage:
    """The intersection passes through DRAM, and need not fit there (MetaStore's footnote 10)."""
    intersecting = load.total("intersecting")
    found, reported = intersecting * load.kmer_bytes, load.total("hits") * 2 * ID_BYTES
    ops = {
        "intersecting_kmers": intersecting,
        "sketch_rows": load.sketch_rows,
        "prefixes": load.sketch_rows * (load.levels > 1),
    }
    works = _works(ops, reported, found, load.table_bytes, dram_bytes=found)
    tables = _dataset("sketch tables", load.table_bytes)
    return Stage("retrieve", works, [intersect, tables], units=units)


def _looking_up(load: Workload) -> Stage:
    """CMash's ternary tree: a pointer is chased for each base of each intersecting k-mer."""
    steps = Work(ops={"tree_steps": load.total("intersecting").sum() * load.k})
    tree = _dataset("sketch tree", load.table_bytes.sum() * hardware.TREE_SHARE)
    return Stage("retrieve", steps, barriers=[tree])


def _mapping(
    sample: SampleLoad, mapped: Mapped, merging: Sequence[Unit] | None, is_compact: bool
) -> Round:
    """Without `merging`, the host indexes the candidates: with minimap2, unless compact."""
    seed_bytes, kind = mapped.seeds * SEED_BYTES, "short" if mapped.short_reads else "long"
    if merging is None:
        source = Dataset("genomes", mapped.candidate_bases // (4 if is_compact else 1))
        ops = {f"{'nm' if is_compact else 'mapper'}_indexed_bases": mapped.candidate_bases}
    else:
        source, ops = Dataset("seed indexes", seed_bytes), {"merged_seeds": mapped.seeds}
    merge = Stage("merge", Work(seed_bytes, ops), [source], units=merging or ())
    ops = {f"{kind}_seeded_bases": mapped.tried_bases, f"{kind}_aligned_bases": mapped.placed_bases}
    return [merge, Stage("map", Work(ops=ops), [Dataset("reads", sample.nbytes)], barriers=[merge])]


def _streaming(
    load: Workload,
    *,
    accelerated: bool = True,
    overlapped: bool = True,
    merged: bool = True,
    tree: bool = False,
) -> Iterator[Round]:
    """All of the job's samples in one pass over the database."""
    *earlier, last = load.samples
    later = (np.arange(len(load.stored)) > 0) & overlapped
    for sample in earlier:
        yield from _preparing(sample, sample.extracted)
    yield from _preparing(last, last.extracted * ~later)
    comparing, retrieving = (hardware.COMPARING, hardware.RETRIEVING) if accelerated else ((), ())
    ready = load.total("queried") - last.queried * later
    intersect = _intersecting(load, last.extracted * later, ready, comparing)
    if tree:  # CMash is a program of its own, so the buckets are gone when its tree is loaded
        yield [intersect]
    retrieve = _looking_up(load) if tree else _retrieving(load, intersect, retrieving)
    fetching = Work(ops={"fetched_kmers": load.total("intersecting").sum()})
    yield [Stage("fetch", fetching, barriers=[retrieve])]
    for sample in load.samples:
        if sample.mapped is not None:
            merging = comparing if merged and load.spacing == 1 else None
            yield _mapping(sample, sample.mapped, merging, load.spacing > 1)


def _metalign(load: Workload, tree: bool) -> Iterator[Round]:
    for sample in load.samples:
        alone = replace(load, samples=[sample])
        yield from _streaming(alone, accelerated=False, overlapped=False, merged=False, tree=tree)


def _kraken(load: Workload) -> Iterator[Round]:
    """The table is loaded and probed at random. If it does not fit, that is done in chunks."""
    each = load.kmer_bytes if load.spacing == 1 else load.spacing * hardware.PAPER_KMER_BYTES
    table_bytes = load.stored.sum() * each * hardware.HASH_TABLE_SHARE
    for sample in load.samples:
        ops = dict.fromkeys(["probed_bases", "classified_bases"], sample.bases)
        table, reads = _dataset("hash table", table_bytes, "chunks"), sample.nbytes
        yield [table, Stage("probe", Work(ops=ops), [Dataset("reads", reads)], barriers=[table])]


VARIANTS: dict[str, Callable[[Workload], Iterator[Round]]] = {
    "ms": _streaming,
    "ms-nol": partial(_streaming, overlapped=False),
    "ms-nidx": partial(_streaming, merged=False),
    "ms-pipe": partial(_streaming, accelerated=False),
    "a-opt+kss": partial(_metalign, tree=False),
    "a-opt": partial(_metalign, tree=True),
    "p-opt": _kraken,
}
_BASE = "a-opt"  # the same answer from the host alone
_PLACED = {"ms-cc": "cores", "ext-ms": "external"}


def variant_named(name: str) -> str:
    if placement := _PLACED.get(str(name).lower()):
        raise ConfigError(f"{name} is not a variant: choose the placement {placement!r}")
    return choose("variant", name, VARIANTS)


def _laws(load: Workload) -> dict[str, str | Law]:
    """No sample shares more k-mers with the database than that has."""
    found = max(1, *(int(sample.intersecting.sum()) for sample in load.samples))
    ceiling = {"database": max(1.0, int(load.stored.sum()) / found)}
    laws = dict.fromkeys(_INTERSECTED, Law({"reads": load.growth.intersection}, ceiling))
    laws |= dict.fromkeys(_ALIGNED, Law({"reads": load.growth.aligned}))
    laws |= dict.fromkeys(_QUERIED, Law({"reads": load.growth.queries}))
    return {**_SCALES_WITH, **laws}


def pipeline(load: Workload, variant: str, result: Any = None) -> Pipeline:
    """One variant, with the others to compare. With no result, its sizes are stated."""
    sizes = {
        "reads": sum(sample.nbytes for sample in load.samples),
        "database": int(load.stored.sum()) * load.kmer_bytes,
    }
    if mapped := [sample.mapped for sample in load.samples if sample.mapped]:
        sizes["candidates"] = sum(each.candidate_bases for each in mapped)
    skipped = {variant, _BASE} | (set() if mapped and load.spacing == 1 else {"ms-nidx"})
    return Pipeline(
        "MetaStore" if variant == "ms" else f"MetaStore's job as {variant}",
        rounds=VARIANTS[variant](load),
        host_rates=hardware.HOST_RATES,
        scales_with=_laws(load),
        sizes=sizes,
        result=lambda: result,
        base=lambda: pipeline(load, _BASE, result),
        variants=lambda: {v: pipeline(load, v, result) for v in VARIANTS if v not in skipped},
        projected=result is None,
    )
