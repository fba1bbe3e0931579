"""Where a dataset's bytes lie: striped placement and the block-set map of GenStore 4.4."""

from collections.abc import Mapping
from typing import NamedTuple

from genstore.errors import CapacityError
from genstore.quantities import show
from genstore.ssd.config import MAP_ENTRY_BYTES, SsdConfig


class PageRow(NamedTuple):
    """The page at one address on each of the first `channels` channels."""

    channels: int
    die: int
    plane: int
    block: int
    page: int


def striped(config: SsdConfig, offset: int, nbytes: int) -> list[PageRow]:
    """The pages that hold `nbytes` from `offset`, which is the start of a stripe.

    Pages go round the channels, then the planes of a die, then the dies. Blocks count from 0.
    """
    first = offset // config.page_bytes
    end = -(-(offset + nbytes) // config.page_bytes)
    rows = []
    for number in range(first, end, config.channels):
        stripe, plane = divmod(number // config.channels, config.planes_per_die)
        batch, die = divmod(stripe, config.dies_per_channel)
        block, page = divmod(batch, config.pages_per_block)
        rows.append(PageRow(min(config.channels, end - number), die, plane, block, page))
    return rows


def block_offsets(config: SsdConfig, nbytes: int) -> int:
    """How many blocks of every plane a dataset takes."""
    return -(-nbytes // (config.batch_bytes * config.pages_per_block))


def map_bytes(config: SsdConfig, nbytes: int) -> int:
    """The size of a dataset's block-set map."""
    block_sets = block_offsets(config, nbytes) * config.channels * config.dies_per_channel
    return block_sets * MAP_ENTRY_BYTES


def check_flash(config: SsdConfig, datasets: Mapping[str, int]) -> None:
    """Refuse datasets that take more blocks than the drive has outside its spare space."""
    offset_bytes = config.batch_bytes * config.pages_per_block
    needed = sum(block_offsets(config, nbytes) for nbytes in datasets.values()) * offset_bytes
    usable = block_offsets(config, config.logical_bytes) * offset_bytes
    if needed > usable:
        raise CapacityError(
            f"{' with '.join(datasets)} does not fit: it takes {show(needed, 'B')} in whole block "
            f"sets and the flash holds {show(usable, 'B')}, which is {show(needed - usable, 'B')} "
            "too little; raise ssd.blocks_per_plane"
        )


class BlockAllocator:
    """Hands out block offsets. Each stands for one block set on every die."""

    def __init__(self, config: SsdConfig) -> None:
        self._config = config
        self._taken_bytes: dict[str, int] = {}
        self._next = 0

    def allocate(self, dataset: str) -> int:
        offset_bytes = self._config.batch_bytes * self._config.pages_per_block
        self._taken_bytes[dataset] = self._taken_bytes.get(dataset, 0) + offset_bytes
        check_flash(self._config, self._taken_bytes)
        self._next += 1
        return self._next - 1

    def free(self, dataset: str) -> None:
        self._taken_bytes.pop(dataset, None)


class BlockSetMap:
    """A dataset's place on flash, in one entry for each block set rather than each page.

    A block set is the blocks of one offset in all planes of a die, so a scan always reads those
    planes together. The map grows as it is asked, because a streamed dataset's size is known only
    at its end.
    """

    def __init__(self, name: str, config: SsdConfig, allocator: BlockAllocator) -> None:
        self._name, self._config, self._allocator = name, config, allocator
        self._blocks: list[int] = []

    @property
    def entries(self) -> int:
        return len(self._blocks) * self._config.channels * self._config.dies_per_channel

    def locate(self, offset: int, nbytes: int) -> list[PageRow]:
        """The pages that hold `nbytes` from `offset`, which is the start of a stripe."""
        while len(self._blocks) < block_offsets(self._config, offset + nbytes):
            self._blocks.append(self._allocator.allocate(self._name))
        rows = striped(self._config, offset, nbytes)
        return [row._replace(block=self._blocks[row.block]) for row in rows]
