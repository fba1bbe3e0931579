"""The queues as numba classes, for programs that are numba functions.

Few programs are, so this is imported and compiled only for them.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.experimental import jitclass
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from genstore.kernels.arrays import Bytes
from genstore.programs.queues import BasicQueue, Outlet, as_bytes


@overload(as_bytes)
def _as_bytes(data):  # type: ignore[no-untyped-def]  # numba compares the signatures below with it
    if isinstance(data, types.Array):
        return lambda data: data.copy().ravel().view(np.uint8)
    if not isinstance(data, types.Record | types.Number | types.Boolean):
        return None
    dtype = as_dtype(data)

    def of_one(data):  # type: ignore[no-untyped-def]
        array = np.empty(1, dtype)
        array[0] = data
        return array.view(np.uint8)

    return of_one


@cache
def _queue_class(records: Any) -> Any:
    fields = {"records": records, "complete": types.boolean, "taken": types.int64}
    return jitclass(fields)(type("Queue", (BasicQueue,), {}))


def queue(records: Any, complete: bool) -> Any:
    return _queue_class(numba.typeof(records))(records, complete)


@jitclass({"room": types.uint8[::1], "filled": types.int64, "closed": types.boolean})
class CompiledOutlet:
    """One growing array, because a list is slow to hand from numba to Python."""

    def __init__(self) -> None:
        self.room, self.filled, self.closed = np.empty(0, np.uint8), 0, False

    def write(self, data: Any) -> None:
        if self.closed:
            return
        part = as_bytes(data)
        end = self.filled + len(part)
        if end > len(self.room):
            self.room = np.concatenate((self.room, np.empty(end, np.uint8)))
        room, first = self.room, self.filled
        for i in range(len(part)):
            room[first + i] = part[i]
        self.filled = end

    close = Outlet.close

    def written(self) -> Bytes:
        return self.room[: self.filled]
