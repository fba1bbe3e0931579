import random
import tracemalloc

import pytest

from genstore.errors import CapacityError
from genstore.ssd.config import SsdConfig
from genstore.ssd.ftl import Ftl
from genstore.ssd.operation import ERASE, PROGRAM, READ
from genstore.ssd.page_map import PageMap
from tests.ssd.drives import SMALL

PAGE = SMALL.page_bytes
ONE_PLANE = SMALL.replace(channels=1, dies_per_channel=1, planes_per_die=1, spare_fraction=0.3)


def steps(ftl, write, offset, nbytes):
    [(_, operations)] = ftl.translate(write, offset, nbytes)
    return [(operation.kind, operation.nbytes) for operation in operations]


def test_page_map_agrees_with_a_dict():
    draw, pages, plain = random.Random(1), PageMap(), {}
    for _ in range(5000):
        logical, physical = draw.randrange(6000), draw.randrange(2**48)
        pages[logical] = plain[logical] = physical
        pages.compact()
    assert len(pages) < len(plain) / 3
    assert pages.take(range(100, 2000)) == {n: plain.pop(n) for n in range(100, 2000) if n in plain}
    assert [pages[n] for n in range(6000)] == [plain.get(n, -1) for n in range(6000)]


def test_pages_go_round_channels_then_dies_then_planes():
    places = [(die, op.plane, op.page) for die, [op] in Ftl(SMALL).translate(True, 0, 17 * PAGE)]
    assert places == [(die, plane, 0) for plane in range(2) for die in range(8)] + [(0, 0, 1)]


def test_part_of_a_page_is_merged_only_with_an_old_page():
    ftl = Ftl(SMALL)
    assert steps(ftl, True, 512, 4096) == [(PROGRAM, 4096)]
    assert steps(ftl, True, 8192, 4096) == [(READ, PAGE - 4096), (PROGRAM, PAGE)]
    assert steps(ftl, True, 0, PAGE) == [(PROGRAM, PAGE)]
    assert steps(ftl, False, 512, 512) == [(READ, 512)]


def test_rewriting_wears_blocks_evenly():
    ftl = Ftl(ONE_PLANE)
    for _ in range(20):
        ftl.translate(True, 0, ONE_PLANE.logical_bytes)
    erases = [block.erases for block in ftl.blocks]
    assert min(erases) >= 10
    assert max(erases) - min(erases) <= 2


def test_a_block_read_too_often_is_moved():
    ftl = Ftl(ONE_PLANE.replace(read_disturb_limit=5))
    ftl.translate(True, 0, 17 * PAGE)
    assert [steps(ftl, False, 0, 512) for _ in range(5)] == [[(READ, 512)]] * 5
    moved = [(READ, PAGE), (PROGRAM, PAGE)] * 16
    assert steps(ftl, False, 0, 512) == [*moved, (ERASE, 0), (READ, 512)]
    assert (ftl.blocks[0].erases, ftl.blocks[0].reads) == (1, 0)


def test_too_little_spare_space_says_how_much():
    config = ONE_PLANE.replace(spare_fraction=0)
    with pytest.raises(CapacityError, match="has 0, which is 5 too few"):
        Ftl(config).translate(True, 0, config.logical_bytes)


def test_memory_follows_the_pages_touched_and_not_the_capacity():
    config, draw = SsdConfig(), random.Random(2)
    tracemalloc.start()
    ftl = Ftl(config)
    for _ in range(20_000):
        ftl.translate(True, draw.randrange(config.logical_pages) * PAGE, PAGE)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert config.logical_bytes > 4e12
    assert peak < 10e6
