"""MQSim's FTL: a map of whole pages, and garbage collection that runs to its end at once."""

from collections import deque

from genstore.ssd import ageing
from genstore.ssd.operation import HOST_READ, HOST_WRITE, READ, Block, FlashOperation
from genstore.ssd.page_map import NONE
from genstore.ssd.pool import OTHER_BLOCKS, Pool


class PagedPlane(Pool):
    """One plane's share of the FTL. Of each call's operations, the last is the host's."""

    def read(self, page: int, start: int, nbytes: int) -> list[FlashOperation]:
        """A page never written is given a place, as in MQSim."""
        operations: list[FlashOperation] = []
        if (physical := self._map[page]) == NONE and not self._old_units:
            block = self._for_host
            if block is None or len(block._owners) == self._slots:
                block = self._host_block(operations)
            place = self._append(block, page) % self._slots
            block.reads += 1
            operations.append(
                FlashOperation(READ, HOST_READ, self._plane, block.number, place, nbytes)
            )
            return operations
        if physical != NONE and self._refresh(physical, operations):
            physical = self._map[page]
        operations.append(self._sense(HOST_READ, page, physical, nbytes))
        return operations

    def write(self, page: int, start: int, nbytes: int) -> list[FlashOperation]:
        """Part of a page is merged with the rest of the old one."""
        operations: list[FlashOperation] = []
        physical = self.aged()._map[page]
        if nbytes < self._page_bytes and (physical != NONE or self._is_old(page)):
            operations.append(self._sense(HOST_WRITE, page, physical, self._page_bytes - nbytes))
            nbytes = self._page_bytes
        self._overwrite(page, physical)
        self._append(block := self._host_block(operations), page)
        operations.append(self._program(HOST_WRITE, block, nbytes))
        return operations

    def _host_block(self, operations: list[FlashOperation]) -> Block:
        if self._for_host is None or len(self._for_host._owners) == self._slots:
            self._for_host = self._open_after(self._for_host)
            self._collect_garbage(operations)
        return self._for_host

    def _collect_garbage(self, operations: list[FlashOperation]) -> None:
        """Replace the block just opened, by MQSim's rules.

        Each block that is opened below the trigger claims one victim, and so does each erase that
        leaves the plane below its minimum. Erases wait until no page is left to move.
        """
        least = self._config.gc_min_free_blocks
        victims, emptied = deque(self._victim_if_needed()), deque[Block]()
        while victims or emptied:
            if victims and (self.free_blocks or not emptied):
                free_before = self.free_blocks
                emptied.append(victims.popleft())
                for moves in self._move_out(emptied[-1]):
                    operations += moves
                wanted = self.free_blocks < free_before
            else:
                self._erase(emptied.popleft(), operations)
                wanted = self.free_blocks < least
            if wanted and len(victims) + len(emptied) < least:
                victims += self._victim_if_needed()

    def _victim_if_needed(self) -> list[Block]:
        victim = self.free_blocks < self._config.gc_trigger_blocks and self._claim_victim()
        return [victim] if victim else []

    def _steady_free_blocks(self) -> int:
        """The trigger's, unless the most victims at a time then free less than one block."""
        least = self._config.gc_min_free_blocks
        counts = range(self._config.gc_trigger_blocks, least, -1)
        return next((free for free in counts if self._freed_share(free) * least > 1), least)

    def _steady_moves(self, for_host: int, draw: float) -> int:
        """Collection stopped at a victim that fitted into this block."""
        return round(self._slots * (1 - draw * self._freed_share(self._steady_free_blocks())))

    def _freed_share(self, free: int) -> float:
        """Of a victim, in the steady state with this many free blocks."""
        full = self._config.blocks_per_plane - OTHER_BLOCKS - free
        data = max(self._old_units / self._slots - 1, 1)
        return 1 - ageing.victim_share(data / full) if full > data else 0.0
