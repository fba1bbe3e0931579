"""The classifier's build phase on a GPU (thesis, Section 8.2.1 and Figure 8.5)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from genstore.kernels.cuda.bucket_table import CudaTable
from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.windows import WINDOWS_AT_ONCE, WindowBuffer, some
from genstore.kernels.devices.seam import Event
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.kernels.hashing.condensed import Condensed
from genstore.kernels.hashing.minhash import Sketching
from genstore.kernels.sequences.bases import Sequences

_LOAD = 0.9  # of the key slots, were every feature different
_TABLE_SHARE = 0.3  # of the card's free memory; condensing the table takes up to as much again
_RETRIEVED_AT_ONCE = 2**24  # features


@dataclass
class _Half:
    """One of the two buffers, with the events that free its host's side and its device's."""

    buffer: WindowBuffer
    copied: Event
    inserted: Event


def build(
    devices: CudaDevices,
    batches: Iterable[tuple[Sequences, int]],
    windows: int,
    sketching: Sketching,
    shape: TableShape,
    *,
    at_once: int = WINDOWS_AT_ONCE,
) -> Iterator[Condensed]:
    """On device 0. Each batch comes with its first window's number; `windows` is their total.

    While one piece of `at_once` windows is inserted, the next is copied and the host fills a third.
    If the card cannot hold them all, it gives several tables, which `condensed.joined` makes one.
    """
    window_slots = sketching.size / _LOAD
    table_bytes = devices.free_bytes(0) * _TABLE_SHARE
    most = int(min(windows, max(1, table_bytes / shape.slot_bytes(4) / window_slots)))
    table_of = partial(CudaTable, devices, 0, int(most * window_slots), shape, np.uint32)
    table, room = table_of(), most
    copying, inserting = devices.stream(0), devices.main[0]
    idle, at_once = devices.record(copying), max(min(at_once, most), 1)
    halves = [_Half(WindowBuffer(devices, 0, at_once, sketching), idle, idle) for _ in range(2)]
    for sequences, first_window in batches:
        firsts = sketching.first_windows(sequences.lengths)
        for low in range(0, firsts[-1], at_once):
            high = min(low + at_once, int(firsts[-1]))
            if high - low > room:
                yield _condense(table)
                del table
                table, room = table_of(), most
            room -= high - low
            span = slice(np.searchsorted(firsts, low, "right") - 1, np.searchsorted(firsts, high))
            halves.reverse()
            half = halves[0]
            devices.synchronize(half.copied)
            half.buffer.fill(some(sequences, span), firsts[span] - low)
            devices.wait(copying, half.inserted)
            sent = half.buffer.send(high - low, copying)
            half.copied = devices.record(copying)
            devices.wait(inserting, half.copied)
            table.insert_sketches(sent, sketching, first_window + low)
            half.inserted = devices.record(inserting)
    yield _condense(table)


def _condense(table: CudaTable) -> Condensed:
    dropped, full = table.losses()
    assert not full, "a table has a slot for every feature that it may be given"
    download, features = table.devices.download, table.keys()
    counts, locations = [np.empty(0, np.uint16)], [np.empty(0, np.uint32)]
    for start in range(0, len(features), _RETRIEVED_AT_ONCE):
        values, numbers = table.retrieve(features[start : start + _RETRIEVED_AT_ONCE])
        counts.append(download(numbers).astype(np.uint16))
        locations.append(download(values))
    return Condensed(download(features), np.concatenate(counts), np.concatenate(locations), dropped)
