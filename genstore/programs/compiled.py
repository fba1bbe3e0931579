"""The queues for programs that are numba functions.

Few programs are, so this is imported only for them. Each queue has a twin of a numba type, which
shares its arrays. Those types are structs and not jitclasses, so that compiled code can be cached.
"""

import operator
from pathlib import Path
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import overload, overload_attribute, overload_method
from numba.np.numpy_support import as_dtype

from genstore.kernels.arrays import Bytes
from genstore.kernels.compiling import own
from genstore.programs.queues import Queue, as_bytes

_SOURCE = Path(__file__).read_bytes()


def cached(function: Any) -> Any:
    return own.cached(function, _SOURCE)


@structref.register
class _QueueType(types.StructRef):  # type: ignore[misc]
    pass


@structref.register
class _OutletType(types.StructRef):  # type: ignore[misc]
    pass


class _QueueTwin(structref.StructRefProxy):  # type: ignore[misc]
    pass


class _OutletTwin(structref.StructRefProxy):  # type: ignore[misc]
    pass


structref.define_proxy(_QueueTwin, _QueueType, ["records", "complete", "cursor"])
structref.define_proxy(_OutletTwin, _OutletType, ["room", "filled", "ended"])
_queue_twin = cached(own.kernel(lambda records, complete, at: _QueueTwin(records, complete, at)))
_outlet_twin = cached(own.kernel(lambda room, ended: _OutletTwin(room, len(room), ended)))
_written = cached(own.kernel(lambda out: out.room[: out.filled]))


class CompiledQueue(Queue):
    def __init__(self, records: Any, complete: bool) -> None:
        self._cursor = np.zeros(1, np.int64)
        super().__init__(records, complete)
        self.twin = _queue_twin(records, bool(complete), self._cursor)

    @property
    def taken(self) -> int:
        return int(self._cursor[0])

    @taken.setter
    def taken(self, count: int) -> None:
        self._cursor[0] = count


class CompiledOutlet:
    """One growing array, because a list is slow to hand from numba to Python."""

    def __init__(self) -> None:
        self._ended = np.zeros(1, np.bool_)
        self.twin = _outlet_twin(np.empty(0, np.uint8), self._ended)

    @property
    def closed(self) -> bool:
        return bool(self._ended[0])

    def written(self) -> Bytes:
        data: Bytes = _written(self.twin)
        return data


# numba compares the signature of each function below with that of what it returns, annotations too.
# mypy: allow-untyped-defs, allow-untyped-calls

overload_attribute(_QueueType, "taken")(lambda queue: lambda queue: queue.cursor[0])
overload_attribute(_QueueType, "eop")(lambda queue: lambda queue: queue.complete and not len(queue))
overload_method(_QueueType, "peek")(lambda queue: lambda queue: queue.records[queue.taken :])
overload_attribute(_OutletType, "closed")(lambda out: lambda out: out.ended[0])
overload_method(_OutletType, "close")(lambda out: lambda out: out.ended.fill(True))


@overload(len)
def _len(queue):
    return (
        (lambda queue: len(queue.records) - queue.taken) if isinstance(queue, _QueueType) else None
    )


@overload(operator.getitem)
def _item(queue, row):
    def item(queue, row):
        if not -len(queue) <= row < len(queue):
            raise IndexError("the queue does not hold so many records")
        return queue.records[row + queue.taken if row >= 0 else row]

    return item if isinstance(queue, _QueueType) else None


@overload_method(_QueueType, "read")
def _read(queue, most=-1):
    def read(queue, most=-1):
        first = queue.taken
        queue.cursor[0] += len(queue) if most < 0 else min(int(most), len(queue))
        return queue.records[first : queue.taken]

    return read


@overload_method(_OutletType, "write")
def _write(out, data):
    def write(out, data):
        if out.closed:
            return
        part = as_bytes(data)
        end = out.filled + len(part)
        if end > len(out.room):
            out.room = np.concatenate((out.room, np.empty(end, np.uint8)))
        room, first = out.room, out.filled
        for i in range(len(part)):
            room[first + i] = part[i]
        out.filled = end

    return write


@overload(as_bytes)
def _as_bytes(data):
    if isinstance(data, types.Array):
        return lambda data: data.copy().ravel().view(np.uint8)
    if not isinstance(data, types.Record | types.Number | types.Boolean):
        return None
    dtype = as_dtype(data)

    def of_one(data):
        array = np.empty(1, dtype)
        array[0] = data
        return array.view(np.uint8)

    return of_one
