"""Trials of the suffix array's operations."""

import numpy as np

from genstore.kernels.cuda.suffixes import operations_on
from genstore.kernels.cuda.trials.comparing import Outcome
from genstore.kernels.devices.seam import Devices
from genstore.kernels.suffixes.kmers import Alphabet
from genstore.kernels.suffixes.operations import Share, Sorted, Working


def doubling_round(devices: Devices, draw: np.random.Generator, size: int) -> Outcome:
    """The k-mer sort and one doubling, of a repeat with some letters changed."""
    operations, device = operations_on(devices), devices.count - 1
    letters = draw.permutation(256).astype(np.uint8)[: draw.choice([1, 2, 4, 20, 256])]
    text = np.resize(draw.choice(letters, draw.integers(1, size // 2 + 2)), size)
    changed = draw.random(size) < draw.choice([0, 0.02])
    text[changed] = draw.choice(letters, changed.sum())
    text.flags.writeable = False
    alphabet, outcome = Alphabet.of(text), {}
    run = operations.sort_kmers(devices.upload(device, text), size, alphabet, 0)
    share, inverse = Share(run.suffixes, 0), devices.allocate(device, size, np.uint32)
    working = Working(run.suffixes, run.suffixes[:0])
    for known in (alphabet.k, 2 * alphabet.k):
        working = operations.rebucket(run.heads, working, share, 0, inverse, by_suffix=True)
        buffers = {"keys": run.keys, "heads": run.heads, "array": share.suffixes, "ISA": inverse}
        for name, buffer in (buffers | working._asdict()).items():
            outcome[f"{name} by {known} letters"] = devices.download(buffer).copy()
        run = operations.sort_buckets(working, operations.fetch(inverse, known, working.suffixes))
    return outcome


def spanning_buckets(devices: Devices, draw: np.random.Generator, size: int) -> Outcome:
    """Re-bucket and address a share in the middle of a large array, with both ends left open."""
    operations, device = operations_on(devices), devices.count - 1
    offset, stride = int(draw.choice([5, 2**32 - size - 9])), int(draw.integers(1, 2**31))
    heads = draw.random(size + 1) < draw.choice([0.01, 0.5])
    old_heads = heads[:size] & (draw.random(size) < 0.3)
    places = np.where(old_heads, offset + np.arange(size), offset - 5)
    suffixes, old_ranks, share, ranks, table = (
        devices.upload(device, numbers.astype(np.uint32))
        for numbers in (
            offset + draw.permutation(size),
            np.maximum.accumulate(places),
            *np.zeros((3, size)),
        )
    )
    flags, old = devices.upload(device, heads.astype(np.uint8)), Working(suffixes, old_ranks)
    kept = operations.rebucket(flags, old, Share(share, offset), offset - 2, ranks, by_suffix=False)
    operations.scatter(table, -offset, suffixes, operations.numbered(device, size))
    buffers = kept._asdict() | {
        "array": share,
        "all ranks": ranks,
        "scattered": table,
        "fetched": operations.fetch(table, 1 - offset, suffixes),
        "owners": operations.owners(suffixes, 3, stride, 7),
    }
    return {name: devices.download(buffer) for name, buffer in buffers.items()}


def merge(devices: Devices, draw: np.random.Generator, size: int) -> Outcome:
    """Search and merge runs of either type of key, some empty and with many ties."""
    operations, device, outcome = operations_on(devices), devices.count - 1, {}
    for kind in (np.uint32, np.uint64):
        numbers = draw.integers(0, np.iinfo(kind).max, size // 4 + 1, kind, endpoint=True)
        bounds = np.sort([0, *draw.integers(0, size + 1, draw.integers(8)), size])
        runs = [np.sort(run) for run in np.split(draw.choice(numbers, size), bounds[1:-1])]
        keys = devices.upload(device, np.concatenate(runs))
        heads = devices.upload(device, np.ones(size + 1, np.uint8))
        into = Sorted(
            devices.allocate(device, size, kind), operations.numbered(device, size), heads
        )
        operations.merge(keys, operations.numbered(device, size), bounds, into)
        for name, buffer in into._asdict().items():
            outcome[f"{name}, {kind.__name__}"] = devices.download(buffer)
        probes = np.concatenate([numbers, numbers - 1]).astype(np.uint64)
        outcome[f"counts, {kind.__name__}"] = operations.count_at_most(into.keys, probes)
    return outcome
