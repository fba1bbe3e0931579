"""The page-mapped flash translation layer: placement, garbage collection, wear and read counts.

It keeps no time. Each call changes the map at once and returns the flash operations that make the
change true, in the order in which their die must run them. A write that meets garbage collection
therefore queues behind it, and cannot be lost or overtaken.
"""

import heapq
from array import array
from bisect import bisect_left
from collections import defaultdict, deque
from dataclasses import dataclass, field
from operator import attrgetter

from genstore.errors import CapacityError
from genstore.ssd.config import SsdConfig
from genstore.ssd.die import ERASE, PROGRAM, READ, DieOperation

_NONE = -1
_MAP_BLOCKS = 1  # of each plane, kept for the page map's own pages, as in MQSim
# Beside the map's: one open and one free block each for the host and for garbage collection.
_LEAST_SPARE_BLOCKS = _MAP_BLOCKS + 4


class PageMap:
    """Logical to physical page numbers, in eight bytes for each page that has a place.

    A bucket covers 2**11 logical pages. It is a sorted array of entries that hold the logical
    page's low 11 bits above 48 bits of physical page number.
    """

    def __init__(self) -> None:
        self._buckets: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))

    def get(self, logical: int) -> int:
        bucket, key = self._buckets[logical >> 11], logical & 2047
        at = bisect_left(bucket, key << 48)
        if at < len(bucket) and bucket[at] >> 48 == key:
            return bucket[at] - (key << 48)
        return _NONE

    def set(self, logical: int, physical: int) -> None:
        bucket, key = self._buckets[logical >> 11], logical & 2047
        at = bisect_left(bucket, key << 48)
        if at < len(bucket) and bucket[at] >> 48 == key:
            bucket[at] = key << 48 | physical
        else:
            bucket.insert(at, key << 48 | physical)

    def take(self, logicals: range) -> list[int]:
        """Remove these pages, and return the places of those that had one."""
        taken: list[int] = []
        numbers = range(logicals.start >> 11, (logicals.stop >> 11) + 1)
        for number in numbers if len(numbers) < len(self._buckets) else list(self._buckets):
            bucket, ends = self._buckets[number], (logicals.start, logicals.stop)
            first, end = (bisect_left(bucket, n - (number << 11) << 48) for n in ends)
            taken += (entry & 2**48 - 1 for entry in bucket[first:end])
            del bucket[first:end]
        return taken


@dataclass(slots=True)
class Block:
    """`owners` has the logical page of each page programmed so far, or -1 once that is stale."""

    number: int
    erases: int = 0
    reads: int = 0  # since the last erase
    valid: int = 0
    owners: "array[int]" = field(default_factory=lambda: array("q"))


class Plane:
    """One plane's share of the FTL. Logical pages are numbered within it, and never leave it.

    Attributes:
        blocks: Those that have been used, by number. The others take no memory.
    """

    def __init__(self, config: SsdConfig, number: int) -> None:
        self.blocks: list[Block] = []
        self._config, self._number = config, number
        self._pages, self._page_bytes = config.pages_per_block, config.page_bytes
        self._map = PageMap()
        self._erased: list[tuple[int, int]] = []  # a heap of (erases, number)
        self._full: dict[int, Block] = {}
        self._for_host: Block | None = None
        self._for_moves: Block | None = None

    @property
    def valid_pages(self) -> int:
        return sum(block.valid for block in self.blocks)

    @property
    def free_blocks(self) -> int:
        return self._unused_blocks + len(self._erased)

    @property
    def _unused_blocks(self) -> int:
        return max(self._config.blocks_per_plane - _MAP_BLOCKS - len(self.blocks), 0)

    def read(self, logical: int, nbytes: int) -> list[DieOperation]:
        """The last operation is the host's. A page never written is given a place, as in MQSim."""
        operations: list[DieOperation] = []
        if (physical := self._map.get(logical)) == _NONE:
            self._append(self._host_block(operations), logical)
        else:
            block = self.blocks[physical // self._pages]
            if block.reads >= self._config.read_disturb_limit and block.number in self._full:
                self._move_out(self._full.pop(block.number), operations)
                self._erase(block, operations)
        operations.append(self._sense(self._map.get(logical), nbytes))
        return operations

    def write(self, logical: int, nbytes: int) -> list[DieOperation]:
        """The last operation is the host's. Part of a page is merged with the rest of the old."""
        operations: list[DieOperation] = []
        if (old := self._map.get(logical)) != _NONE:
            if nbytes < self._page_bytes:
                operations.append(self._sense(old, self._page_bytes - nbytes))
                nbytes = self._page_bytes
            block = self.blocks[old // self._pages]
            block.owners[old % self._pages] = _NONE
            block.valid -= 1
        block = self._host_block(operations)
        page = self._append(block, logical)
        operations.append(DieOperation(PROGRAM, self._number, block.number, page, nbytes))
        return operations

    def trim(self, logicals: range) -> None:
        """Forget these pages, so that garbage collection need not move them."""
        for physical in self._map.take(logicals):
            block = self.blocks[physical // self._pages]
            block.owners[physical % self._pages] = _NONE
            block.valid -= 1

    def _sense(self, physical: int, nbytes: int) -> DieOperation:
        block, page = divmod(physical, self._pages)
        self.blocks[block].reads += 1
        return DieOperation(READ, self._number, block, page, nbytes)

    def _append(self, block: Block, logical: int) -> int:
        page = len(block.owners)
        block.owners.append(logical)
        block.valid += 1
        self._map.set(logical, block.number * self._pages + page)
        return page

    def _host_block(self, operations: list[DieOperation]) -> Block:
        if self._for_host is None or len(self._for_host.owners) == self._pages:
            self._for_host = self._open_after(self._for_host)
            self._collect_garbage(operations)
        return self._for_host

    def _collect_garbage(self, operations: list[DieOperation]) -> None:
        """Replace the block just opened, by MQSim's rules.

        Each block that is opened below the trigger claims one victim, and so does each erase that
        leaves the plane below its minimum. Erases wait until no page is left to move.
        """
        least = self._config.gc_min_free_blocks
        victims, emptied = deque(self._claim_victim()), deque[Block]()
        while victims or emptied:
            if victims and (self.free_blocks or not emptied):
                free_before = self.free_blocks
                emptied.append(victims.popleft())
                self._move_out(emptied[-1], operations)
                wanted = self.free_blocks < free_before
            else:
                self._erase(emptied.popleft(), operations)
                wanted = self.free_blocks < least
            if wanted and len(victims) + len(emptied) < least:
                victims += self._claim_victim()

    def _claim_victim(self) -> list[Block]:
        """Greedy: the full block with the fewest valid pages, if one is needed and would help."""
        if self._full and self.free_blocks < self._config.gc_trigger_blocks:
            victim = min(self._full.values(), key=attrgetter("valid"))
            if victim.valid < self._pages:
                return [self._full.pop(victim.number)]
        return []

    def _move_out(self, block: Block, operations: list[DieOperation]) -> None:
        """Take a block's valid pages over the channel and back, into a block of moved pages."""
        plane, nbytes, target = self._number, self._page_bytes, self._for_moves
        for page, logical in enumerate(block.owners):
            if logical != _NONE:
                if target is None or len(target.owners) == self._pages:
                    target = self._for_moves = self._open_after(target)
                operations += (
                    DieOperation(READ, plane, block.number, page, nbytes),
                    DieOperation(
                        PROGRAM, plane, target.number, self._append(target, logical), nbytes
                    ),
                )

    def _erase(self, block: Block, operations: list[DieOperation]) -> None:
        operations.append(DieOperation(ERASE, self._number, block.number, 0, 0))
        self.blocks[block.number] = Block(block.number, block.erases + 1)
        heapq.heappush(self._erased, (block.erases + 1, block.number))

    def _open_after(self, full: Block | None) -> Block:
        """The least worn free block, which levels the wear of all blocks that get rewritten."""
        if full is not None:
            self._full[full.number] = full
        if self._unused_blocks:
            self.blocks.append(Block(len(self.blocks)))
            return self.blocks[-1]
        if self._erased:
            return self.blocks[heapq.heappop(self._erased)[1]]
        spare = self._config.blocks_per_plane * self._config.spare_fraction
        raise CapacityError(
            f"the flash is full: garbage collection needs {_LEAST_SPARE_BLOCKS} spare blocks in a "
            f"plane and has {spare:.3g}, which is {_LEAST_SPARE_BLOCKS - spare:.3g} too few; "
            "raise ssd.spare_fraction or ssd.blocks_per_plane"
        )


class Ftl:
    """Placement is static: logical pages go round the channels, then the dies, then the planes."""

    def __init__(self, config: SsdConfig) -> None:
        self._config = config
        self._dies = config.channels * config.dies_per_channel
        self._logical_pages = config.logical_pages
        self._planes: dict[int, Plane] = {}

    def translate(
        self, write: bool, offset: int, nbytes: int
    ) -> list[tuple[int, list[DieOperation]]]:
        """For each page of a request: its die, and the operations that end with the host's.

        Addresses past the end of the drive wrap round.
        """
        page_bytes, planes = self._config.page_bytes, self._dies * self._config.planes_per_die
        end, pages = offset + nbytes, []
        while offset < end:
            page, start = divmod(offset, page_bytes)
            part = min(page_bytes - start, end - offset)
            logical, number = divmod(page % self._logical_pages, planes)
            plane = self._planes.get(number) or self.plane(number)
            operations = plane.write(logical, part) if write else plane.read(logical, part)
            pages.append((number % self._dies, operations))
            offset += part
        return pages

    def plane(self, number: int) -> Plane:
        """Plane `p` of die `d` is number `p * dies + d`."""
        if number not in self._planes:
            self._planes[number] = Plane(self._config, number // self._dies)
        return self._planes[number]

    def trim(self, offset: int, nbytes: int) -> None:
        """Of the pages that lie wholly within these bytes."""
        page_bytes, planes = self._config.page_bytes, self._dies * self._config.planes_per_die
        first, end = -(-offset // page_bytes), (offset + nbytes) // page_bytes
        for number, plane in self._planes.items():
            plane.trim(range(-((number - first) // planes), -((number - end) // planes)))

    @property
    def blocks(self) -> list[Block]:
        """Every block that has been used."""
        return [block for plane in self._planes.values() for block in plane.blocks]
