"""The real memory that `memory=` allows for indexes and read tables."""

from genstore import quantities
from genstore.errors import CapacityError
from genstore.io.shelf import Shelf
from genstore.quantities import show

# With no limit given, indexes and read tables are sorted this much at a time.
_DEFAULT_ROOM_BYTES, _LEAST_DEFAULT_ROOM_BYTES = 4 * 2**30, 2**29
# For the interpreter, the compiled kernels and the batches in flight; but at most half the limit.
_OVERHEAD_BYTES = 600 * 10**6
_SHELF_SHARE = 1 / 4


class Budget:
    def __init__(self, memory: int | str | None = None, threads: int = 1) -> None:
        self._limit = None if memory is None else quantities.whole("memory", memory, "bytes")
        self._held = min(_OVERHEAD_BYTES, (self._limit or 0) // 2)
        self._default_room = _DEFAULT_ROOM_BYTES

    @property
    def limited(self) -> bool:
        return self._limit is not None

    @property
    def room(self) -> int:
        return self._default_room if self._limit is None else self._limit - self._held

    def follow(self, input_bytes: int) -> None:
        """With no limit given, let the room be no larger than a small input."""
        self._default_room = min(_DEFAULT_ROOM_BYTES, max(_LEAST_DEFAULT_ROOM_BYTES, input_bytes))

    def require(self, what: str, nbytes: int) -> None:
        """Raise unless this much more fits."""
        if self._limit is not None and nbytes > self.room:
            raise CapacityError(
                f"{what} does not fit: memory is {show(self._limit, 'B')}, "
                f"which is at least {show(nbytes - self.room, 'B')} too little"
            )

    def take(self, what: str, nbytes: int) -> None:
        self.require(what, nbytes)
        self._held += nbytes

    def release(self, nbytes: int) -> None:
        self._held -= nbytes

    @property
    def shelf_bytes(self) -> int:
        """How much of what can spill should stay in memory."""
        return int(self.room * _SHELF_SHARE)

    def shelf(self) -> Shelf:
        """A shelf whose share of the room is taken for good."""
        self._held += (allowance := self.shelf_bytes)
        return Shelf(allowance)
