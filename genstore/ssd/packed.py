"""A real drive's FTL: small units packed into pages, and garbage collection in small steps."""

from collections.abc import Iterator

from genstore.ssd.config import SsdConfig
from genstore.ssd.operation import HOST_READ, HOST_WRITE, Block, FlashOperation
from genstore.ssd.page_map import NONE
from genstore.ssd.pool import Pool


class PackedDie(Pool):
    """One die's share of the FTL. Units gather in DRAM until they fill a page of every plane."""

    def __init__(self, config: SsdConfig, number: int, old_units: int = 0) -> None:
        super().__init__(config, number, old_units)
        self._victim: Block | None = None
        self._victim_valid = 0  # when it was claimed
        self._moves: Iterator[list[FlashOperation]] = iter(())

    @property
    def open_bytes(self) -> int:
        """The host's data that waits for its row to fill."""
        filled = len(self._for_host._owners) if self._for_host else 0
        return filled % self._row_slots * self._unit_bytes

    def read(self, page: int, start: int, nbytes: int) -> list[FlashOperation]:
        """Whole units cross the channel, in one read for each flash page that they lie in."""
        operations: list[FlashOperation] = []
        reads: dict[int, FlashOperation] = {}
        for logical in self._units(page, start, nbytes):
            physical = self._map[logical]
            if physical != NONE and self._refresh(physical, operations):
                physical = self._map[logical]
            if (place := physical // self._page_slots) in reads:
                reads[place].nbytes += self._unit_bytes
            elif not self._in_open_row(physical):
                reads[place] = self._sense(HOST_READ, logical, physical, self._unit_bytes)
        return [*operations, *reads.values()]

    def write(self, page: int, start: int, nbytes: int) -> list[FlashOperation]:
        """Part of a unit is merged with the rest of the old one."""
        operations: list[FlashOperation] = []
        self.aged()
        units, size = self._units(page, start, nbytes), self._unit_bytes
        partial = (
            units[0] if start % size else NONE,
            units[-1] if (start + nbytes) % size else NONE,
        )
        for logical in units:
            physical = self._map[logical]
            if physical != NONE and self._in_open_row(physical):
                continue
            if logical in partial and (physical != NONE or self._is_old(logical)):
                operations.append(self._sense(HOST_WRITE, logical, physical, size))
            self._overwrite(logical, physical)
            block = self._for_host
            if block is None or len(block._owners) == self._slots:
                block = self._for_host = self._open_after(block)
            self._append(block, logical)
            if not len(block._owners) % self._row_slots:
                operations += self._close_row(block)
        return operations

    def seal(self) -> list[FlashOperation]:
        """Pad the open row, if there is one, and program it."""
        if not (block := self._for_host) or not self.open_bytes:
            return []
        block._owners.extend([NONE] * (-len(block._owners) % self._row_slots))
        return self._close_row(block)

    def _units(self, page: int, start: int, nbytes: int) -> range:
        first, size = page * self._page_slots, self._unit_bytes
        return range(first + start // size, first - (-(start + nbytes) // size))

    def _in_open_row(self, physical: int) -> bool:
        if physical == NONE:
            return False
        filled = len(self.blocks[physical // self._slots]._owners)
        return physical % self._slots >= filled - filled % self._row_slots

    def _close_row(self, block: Block) -> list[FlashOperation]:
        """Its program; and then as much garbage collection as wins back the room that it took."""
        operations = [self._program(HOST_WRITE, block, self._planes * self._page_bytes)]
        while self._room() < (self._steady_free_blocks() + 1) * self._slots:  # and one is open
            if self._victim is None:
                if (victim := self._claim_victim()) is None:
                    break
                self._victim, self._victim_valid = victim, victim.valid
                self._moves = self._move_out(victim)
            operations += next(self._moves, ())
            if not self._victim.valid:
                self._erase(self._victim, operations)
                self._victim = None
        return operations

    def _room(self) -> float:
        """Slots that can be written, with the victim's counted as far as it has been emptied."""
        opened = (block for block in (self._for_host, self._for_moves) if block)
        room = self.free_blocks * self._slots + sum(self._slots - len(b._owners) for b in opened)
        if self._victim is None:
            return room
        return room + self._slots * (1 - self._victim.valid / self._victim_valid)

    def _steady_free_blocks(self) -> int:
        return self._config.gc_trigger_blocks + 1

    def _steady_moves(self, for_host: int, draw: float) -> int:
        """That leaves just the room that was kept when the host's last row was closed."""
        return self._slots - for_host + for_host % self._row_slots
