"""Trials of the hash tables and of the classifier's two phases."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from genstore.kernels.arrays import Int64s
from genstore.kernels.cuda import building
from genstore.kernels.cuda.bucket_table import table_on
from genstore.kernels.cuda.chain import CudaChain
from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.segmented_sort import SegmentedSort
from genstore.kernels.cuda.station import DeviceRoom
from genstore.kernels.cuda.trials.comparing import Outcome
from genstore.kernels.cuda.windows import some
from genstore.kernels.devices.seam import Devices
from genstore.kernels.hashing import candidates, condensed
from genstore.kernels.hashing.bucket_table import LAYOUTS, MAX_BUCKET, TableShape
from genstore.kernels.hashing.candidates import Queries, Targets
from genstore.kernels.hashing.condensed import Condensed
from genstore.kernels.hashing.minhash import MAX_K, MAX_SIZE, MAX_WINDOW, NONE, Sketching, sketch
from genstore.kernels.sequences.bases import Sequences

Draw = np.random.Generator


def table(devices: Devices, draw: Draw, size: int) -> Outcome:
    """A nearly full table, in which some keys have many values, filled in two batches."""
    shape, dtype = _shape(draw), draw.choice(["uint32", "uint64"])
    known = draw.integers(0, NONE, size // int(draw.choice([1, 3, 40])) + 1, np.uint32)
    known[-1] = draw.choice([0, NONE - 1])
    keys = draw.choice(known, size)
    values = draw.integers(0, draw.choice(np.array([5, np.iinfo(dtype).max], dtype)), size, dtype)
    counts = np.minimum(np.unique(keys, return_counts=True)[1], shape.limit)
    device = devices.count - 1
    made = table_on(devices, device, int(shape.slots_for(counts) * 1.05), shape, dtype)
    for part in (slice(size // 3), slice(size // 3, size)):
        made.insert(devices.upload(device, keys[part]), devices.upload(device, values[part]))
    asked = np.concatenate([known, draw.integers(0, NONE, 20, np.uint32)])
    found, numbers = map(devices.download, made.retrieve(devices.upload(device, asked)))
    return {
        "values": found,
        "counts": numbers,
        "keys": devices.download(made.keys()),
        "losses": made.losses(),
        "occupancy": made.occupancy(),
    }


def segmented_sort(devices: Devices, draw: Draw, size: int) -> Outcome:
    """Segments of every class and at their edges, with gaps between them that must not change."""
    edges = [0, 1, 2, 31, 32, 33, 128, 129, 512, 513, 1024, 1025, size]
    lengths = np.append(draw.choice(edges, 3), draw.geometric(1 / 40, size // 40))
    ends = np.cumsum(lengths + draw.integers(0, 3, len(lengths)))
    keys = draw.integers(NONE - draw.choice([9, NONE]), NONE, ends[-1], np.uint32, endpoint=True)
    if not isinstance(devices, CudaDevices):
        for begin, end in zip(ends - lengths, ends, strict=True):
            keys[begin:end].sort()
        return {"keys": keys}
    buffers = [devices.upload(0, array) for array in (keys, ends - lengths, ends)]
    SegmentedSort(devices, devices.main[0], len(ends), len(keys))(*buffers)
    return {"keys": devices.download(buffers[0])}


def build(devices: Devices, draw: Draw, size: int) -> Outcome:
    """Minhashing fused with insertion, through both buffers, and the condensed table."""
    sketching, shape = _sketching(draw), _shape(draw)
    genomes = _genomes(draw, size * sketching.stride // 30)
    firsts = sketching.first_windows(genomes.lengths)
    first_window = int(draw.choice([0, NONE - firsts[-1]]))
    if not isinstance(devices, CudaDevices):
        return _condense(genomes, first_window, sketching, shape.limit)._asdict()
    batches = [
        (some(genomes, slice(low, high)), first_window + int(firsts[low]))
        for low, high in pairwise(_cuts(draw, len(genomes.starts), 2))
    ]
    windows = int(firsts[-1])
    at_once = windows // int(draw.choice([1, 5])) + 1
    (built,) = building.build(devices, batches, windows, sketching, shape, at_once=at_once)
    return built._asdict()


def query(devices: Devices, draw: Draw, size: int) -> Outcome:
    """Single, paired and long reads along a chain, with room so tight that it must grow."""
    sketching, limit = _sketching(draw), _shape(draw).limit
    genomes = _genomes(draw, size * sketching.stride // 10)
    firsts, sequences = sketching.first_windows(genomes.lengths), len(genomes.starts)
    targets = Targets.of(firsts, draw.integers(0, 3, (sequences, draw.integers(1, 4)), np.int32))
    owners = sorted([*range(devices.count), int(draw.integers(devices.count))])
    tables = [
        _condense(some(genomes, slice(low, high)), firsts[low], sketching, limit)
        for low, high in pairwise(_cuts(draw, sequences, len(owners)))
    ]
    reads, mates = size // 100 + int(draw.integers(3)), int(draw.integers(1, 3))
    starts = draw.integers(0, len(genomes.bases) + 1, reads * mates)
    lengths = draw.geometric(1 / sketching.stride, reads * mates) + sketching.k - 2
    lengths[:1] *= 15
    sample = Sequences(genomes.bases, starts, np.minimum(starts + lengths, len(genomes.bases)))
    sides = [some(sample, slice(m, None, mates)) for m in range(mates)]
    spans = draw.choice(np.array([1, 2, 3, 5, NONE], np.uint32), reads)
    if isinstance(devices, CudaDevices):
        room = DeviceRoom(reads * int(draw.choice([1, 30])) + 1, size * int(draw.choice([0, 8])))
        chain = CudaChain(devices, list(zip(owners, tables, strict=True)), targets, sketching, room)
        found = chain.query(sides, spans)
        return dict(zip(("tops", "features", "hits"), found, strict=True))
    queries = Queries.of([sketch(side, sketching) for side in sides], spans)
    tops = targets.no_tops(reads)
    lookups = [condensed.lookup_of(part, lambda _: None) for part in tables]
    hits = [candidates.offer(queries, lookup, targets, tops) for lookup in lookups]
    return {"tops": tops, "features": len(queries.features), "hits": hits}


def _shape(draw: Draw) -> TableShape:
    return TableShape(
        bucket=int(draw.integers(MAX_BUCKET)) + 1,
        layout=str(draw.choice(LAYOUTS)),
        limit=int(draw.choice([1, 5, 254, 254])),
        group=int(draw.choice([1, 3, 4, 8, 32])),
    )


def _sketching(draw: Draw) -> Sketching:
    scaled, unique = (bool(flag) for flag in draw.integers(2, size=2))
    if draw.integers(3) == 0:
        return Sketching(scaled=scaled, unique=unique)
    k = int(draw.choice([1, 7, 11, MAX_K - 1, MAX_K]))
    stride = int(draw.choice([1, 37, MAX_WINDOW - k, MAX_WINDOW - k + 1]))
    return Sketching(k, stride, int(draw.choice([1, 5, 17, MAX_SIZE])), scaled, unique)


def _genomes(draw: Draw, length: int) -> Sequences:
    """Mutated copies of a few ancestors, with tandem repeats and every kind of byte."""
    letters = np.frombuffer(b"ACGTacgtuU", np.uint8)
    ancestors = draw.choice(letters, max(length // int(draw.choice([1, 4, 30])), 1))
    period, at = int(draw.choice([1, 2, 23])), int(draw.integers(len(ancestors)))
    repeat = ancestors[at : at + 200]
    repeat[:] = np.resize(repeat[:period], len(repeat))
    bases = np.resize(ancestors, length)
    for strangers, share in ((letters, 0.02), (np.arange(256), 0.003)):
        changed = draw.random(length) < share
        bases[changed] = draw.choice(strangers, np.count_nonzero(changed))
    cuts = _cuts(draw, length, int(draw.choice([1, 9, 30, 9 + length // 300])))
    return Sequences(bases, cuts[:-1], cuts[1:])


def _cuts(draw: Draw, length: int, parts: int) -> Int64s:
    return np.sort(np.append([0, length], draw.integers(0, length + 1, parts - 1)))


def _condense(genomes: Sequences, first_window: int, sketching: Sketching, limit: int) -> Condensed:
    entries = condensed.entries_of(sketch(genomes, sketching), int(first_window))
    return condensed.condense(entries, limit, _in_turn)


def _in_turn(work: Callable[[Any], object], parts: Iterable[Any]) -> None:
    for part in parts:
        work(part)
