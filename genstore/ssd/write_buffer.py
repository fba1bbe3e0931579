"""The DRAM in which writes wait for the flash, after the host has been told that they are done."""

from collections import deque
from collections.abc import Callable

import simpy

from genstore.sim.clock import Process
from genstore.ssd.config import SsdConfig
from genstore.ssd.ftl import Ftl, Orders
from genstore.ssd.operation import HOST_READ, HOST_WRITE, PROGRAM, Done, FlashOperation


class WriteBuffer:
    """Takes writes in order while it has room. A page's room is free once it is programmed."""

    def __init__(self, env: simpy.Environment, config: SsdConfig, ftl: Ftl) -> None:
        self._env, self._ftl, self._capacity = env, ftl, config.write_buffer_bytes
        self._piece_bytes = max(self._capacity // 4 // config.page_bytes, 1) * config.page_bytes
        # No more than a row of each die is open, so only a fuller buffer needs them counted.
        self._most_open_bytes = config.batch_bytes
        self._joined = bool(config.map_unit_bytes)
        self._draining: dict[tuple[int, int, int, int], FlashOperation] = {}
        self._draining_bytes = 0
        self._writers: deque[simpy.Event] = deque()
        self._drained = env.event()

    @property
    def held_bytes(self) -> int:
        return self._draining_bytes + self._ftl.open_bytes

    def write(self, offset: int, nbytes: int, issue: Callable[[Orders], object]) -> Process:
        """Ends when all the data is in the buffer. `issue` hands operations to the dies."""
        self._writers.append(turn := self._env.event())
        if len(self._writers) > 1:
            yield turn
        end = offset + nbytes
        while offset < end:
            piece = min(self._piece_bytes - offset % self._piece_bytes, end - offset)
            while not self._has_room(piece):
                if not self._draining_bytes:  # it is full of rows that are not
                    issue(self._counted(self._ftl.seal()))
                yield self._drained
            issue(self._counted(self._ftl.translate(True, offset, piece)))
            offset += piece
        self._writers.popleft()
        if self._writers:
            self._writers[0].succeed()

    def flush(self, issue: Callable[[Orders], object], pad: bool) -> Process:
        """Ends when its full rows have been programmed; and with `pad`, the partly filled ones."""
        if pad:
            issue(self._counted(self._ftl.seal()))
        held = set(self._draining.values())
        while not held.isdisjoint(self._draining.values()):
            yield self._drained

    def misses(self, orders: Orders) -> Orders:
        """Without the host's reads of pages that it still holds."""
        if not self._draining:
            return orders
        return [
            (
                die,
                [
                    o
                    for o in ops
                    if o.source != HOST_READ or self._key(die, o) not in self._draining
                ],
            )
            for die, ops in orders
        ]

    def releasing(self, die: int, program: FlashOperation, then: Done) -> Done:
        """What to call when one of its pages has been programmed."""

        def release(event: simpy.Event) -> None:
            self._draining.pop(self._key(die, program), None)
            self._draining_bytes -= program.nbytes
            if self._drained.callbacks:
                drained, self._drained = self._drained, self._env.event()
                drained.succeed()
            then(event)

        return release

    def _has_room(self, nbytes: int) -> bool:
        room = self._capacity - self._draining_bytes - nbytes
        if room >= self._most_open_bytes:
            return True
        open_bytes = self._ftl.open_bytes
        return room >= open_bytes or not (open_bytes or self._draining_bytes)

    def _counted(self, orders: Orders) -> Orders:
        for die, operations in orders:
            for operation in operations:
                if operation.kind == PROGRAM and operation.source == HOST_WRITE:
                    self._draining[self._key(die, operation)] = operation
                    self._draining_bytes += operation.nbytes
        return orders

    def _key(self, die: int, operation: FlashOperation) -> tuple[int, int, int, int]:
        return die, 0 if self._joined else operation.plane, operation.block, operation.page
