"""The multi-bucket hash table on one device of either back end."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.source import WARP, Kernel
from genstore.kernels.cuda.windows import Windows
from genstore.kernels.devices.seam import Buffer, Devices
from genstore.kernels.hashing import bucket_table as twin
from genstore.kernels.hashing.bucket_table import BucketTable, Occupancy, TableShape, groups_for
from genstore.kernels.hashing.minhash import Sketching

SKETCH_AND_INSERT = Kernel("bucket_table.cu", "sketch_and_insert")
INSERT_PAIRS = Kernel("bucket_table.cu", "insert_pairs")
COUNT_VALUES = Kernel("bucket_table.cu", "count_values")
RETRIEVE_VALUES = Kernel("bucket_table.cu", "retrieve_values")
LIST_KEYS = Kernel("bucket_table.cu", "list_keys")

_NEW_KEY, _DROPPED, _NO_ROOM = range(3)  # the counters, as in bucket_table.cu


class Losses(NamedTuple):
    """How many values were past their key's limit, and whether any found the table full."""

    dropped: int = 0
    full: bool = False


class DeviceTable(ABC):
    """Keys are uint32 and values `dtype`, uint32 or uint64. Neither may be all ones.

    Its work is queued on the device's main stream.
    """

    def __init__(self, devices: Devices, slots: int, shape: TableShape, dtype: DTypeLike) -> None:
        self.devices, self.shape, self.dtype = devices, shape, np.dtype(dtype)
        self.slots = groups_for(slots, shape.group) * shape.group

    @abstractmethod
    def insert(self, keys: Buffer, values: Buffer) -> None:
        """Which pairs went into a table that became full is undefined: see `losses`."""

    @abstractmethod
    def losses(self) -> Losses:
        """Of all insertions so far."""

    @abstractmethod
    def retrieve(self, keys: Buffer) -> tuple[Buffer, Buffer]:
        """Key after key their values, each key's ascending; and how many each has (uint32)."""

    @abstractmethod
    def keys(self) -> Buffer:
        """Each once, ascending."""

    def occupancy(self) -> Occupancy:
        values, counts = self.retrieve(self.keys())
        used = self.shape.slots_for(self.devices.download(counts))
        return Occupancy.of(self.shape, self.dtype.itemsize, self.slots, used, len(values))


def table_on(
    devices: Devices, device: int, slots: int, shape: TableShape, dtype: DTypeLike
) -> DeviceTable:
    """An empty table with at least that many slots."""
    if isinstance(devices, CudaDevices):
        return CudaTable(devices, device, slots, shape, dtype)
    return _CpuTable(devices, device, slots, shape, dtype)


class _CpuTable(DeviceTable):
    def __init__(
        self, devices: Devices, device: int, slots: int, shape: TableShape, dtype: DTypeLike
    ) -> None:
        super().__init__(devices, slots, shape, dtype)
        self._device, self._table = device, BucketTable.empty(slots, shape, dtype)
        self._losses = Losses()

    def insert(self, keys: Buffer, values: Buffer) -> None:
        inserted, dropped = twin.insert(self._table, keys.array, values.array)
        full = self._losses.full or inserted < len(keys)
        self._losses = Losses(self._losses.dropped + dropped, full)

    def losses(self) -> Losses:
        return self._losses

    def retrieve(self, keys: Buffer) -> tuple[Buffer, Buffer]:
        values, bounds = twin.retrieve(self._table, keys.array)
        counts = np.diff(bounds).astype(np.uint32)
        return self.devices.upload(self._device, values), self.devices.upload(self._device, counts)

    def keys(self) -> Buffer:
        return self.devices.upload(self._device, np.unique(self._table.items()[0]))


class _Table(NamedTuple):
    keys: Buffer
    values: Buffer
    key_step: int
    value_step: int
    wide: bool
    bucket: int
    group: int
    lanes: int
    groups: int
    limit: int


class CudaTable(DeviceTable):
    devices: CudaDevices

    def __init__(
        self, devices: CudaDevices, device: int, slots: int, shape: TableShape, dtype: DTypeLike
    ) -> None:
        super().__init__(devices, slots, shape, dtype)
        self._device, self._lanes = device, 1 << (shape.group - 1).bit_length()
        value_words = self.dtype.itemsize // 4
        bucket_words, slot_words = shape.bucket * value_words, (shape.bucket + 1) * value_words
        if shape.layout == "soa":
            keys, values = self._empty(self.slots), self._empty(self.slots * bucket_words)
            steps = 1, bucket_words
        else:
            keys = self._empty(self.slots * slot_words)
            values, steps = keys[value_words:], (slot_words, slot_words)
        probing = shape.group, self._lanes, self.slots // shape.group
        self._table = _Table(
            keys, values, *steps, value_words == 2, shape.bucket, *probing, shape.limit
        )
        self._counters = devices.allocate(device, 3, np.uint64)
        devices.fill(self._counters, 0)

    def _empty(self, words: int) -> Buffer:
        buffer = self.devices.allocate(self._device, words, np.uint32)
        self.devices.fill(buffer, 0xFF)
        return buffer

    def insert(self, keys: Buffer, values: Buffer) -> None:
        if (len(values), values.dtype) != (len(keys), self.dtype):
            raise TypeError(f"{len(keys)} keys need as many values of {self.dtype}")
        pairs = keys, values.view(np.uint32), len(keys)
        self._launch(INSERT_PAIRS, len(keys) * self._lanes, *pairs, self._counters)

    def insert_sketches(self, windows: Windows, sketching: Sketching, first_window: int) -> None:
        """Each feature of each window, with the window's number."""
        threads = windows.number * WARP
        self._launch(SKETCH_AND_INSERT, threads, windows, sketching, first_window, self._counters)

    def losses(self) -> Losses:
        counters = self.devices.download(self._counters)
        return Losses(int(counters[_DROPPED]), bool(counters[_NO_ROOM]))

    def retrieve(self, keys: Buffer) -> tuple[Buffer, Buffer]:
        devices, threads = self.devices, len(keys) * self._lanes
        counts = devices.allocate(self._device, len(keys), np.uint32)
        starts = devices.allocate(self._device, len(keys) + 1, np.int64)
        self._launch(COUNT_VALUES, threads, keys, len(keys), counts)
        devices.scan(counts, starts)
        values = devices.allocate(self._device, devices.download(starts[-1:])[0], self.dtype)
        self._launch(RETRIEVE_VALUES, threads, keys, len(keys), starts, values.view(np.uint32))
        return values, counts

    def keys(self) -> Buffer:
        devices = self.devices
        keys = devices.allocate(self._device, devices.download(self._counters)[_NEW_KEY], np.uint32)
        length = devices.upload(self._device, np.zeros(1, np.uint32))
        self._launch(LIST_KEYS, self.slots, keys, length)
        devices.sort(keys)
        return keys

    def _launch(self, kernel: Kernel, threads: int, *arguments: object) -> None:
        self.devices.launch(kernel, threads, self._table, *arguments)
