import pytest

from genstore.errors import CapacityError, ConfigError
from genstore.sim.clock import Clock
from genstore.ssd import modes
from genstore.ssd.config import SsdConfig
from genstore.ssd.device import Device
from tests.ssd.drives import SMALL, elapsed

TERABYTE = {"database": 10**12}
PAGE_S = 16384 / 1.2e9
PROGRAM_BATCH_S = 361e-9 + 816e-9 + 2 * PAGE_S + 700e-6


def change(config, datasets, leave=False):
    clock = Clock()
    drive = Device(clock, config)
    step = drive.leave_accelerator_mode if leave else drive.enter_accelerator_mode
    return elapsed(clock, step(datasets)), drive


def test_by_default_only_the_compact_map_is_loaded():
    seconds, drive = change(SsdConfig(), TERABYTE)
    assert seconds == pytest.approx(290e-9 + 52.5e-6 + PAGE_S)
    assert (drive.flash.bytes_read, drive.flash.bytes_programmed) == (10 * 16384, 0)
    assert change(SsdConfig(), TERABYTE, leave=True)[0] == 0


def test_dirty_pages_of_the_page_map_are_flushed_unless_it_stays():
    config = SsdConfig(dirty_map_fraction=0.5)
    seconds, drive = change(config, {})
    dirty = config.page_map_bytes / 2
    assert drive.flash.bytes_programmed == pytest.approx(dirty, abs=config.page_bytes)
    assert seconds == pytest.approx(dirty / config.batch_bytes * PROGRAM_BATCH_S, rel=0.01)
    assert change(config.replace(mode="shared"), {})[0] == 0


def test_aged_data_is_read_programmed_and_erased():
    config = SsdConfig(aged_fraction=0.25)
    seconds, drive = change(config, TERABYTE)
    batch_s = 4 * (940e-9 + 2 * PAGE_S) + PROGRAM_BATCH_S + 3.5e-3 / 768
    assert seconds == pytest.approx(0.25e12 / config.batch_bytes * batch_s, rel=0.01)
    assert drive.flash.bytes_programmed == pytest.approx(0.25e12)
    assert drive.flash.erases == 156 * 128
    assert all(0 <= part.busy_s <= seconds for part in drive.components())


def test_refresh_follows_the_scan_that_passes_the_read_limit():
    def programmed(prior):
        _, drive = change(SsdConfig(prior_block_reads=prior), TERABYTE, leave=True)
        return drive.flash.bytes_programmed

    assert programmed(100_000 - 768) == 0
    assert programmed(100_000 - 767) == pytest.approx(1e12)


def test_a_repeated_sample_agrees_with_simulating_every_page(monkeypatch):
    config, datasets = SMALL.replace(aged_fraction=1), {"data": 500 * SMALL.batch_bytes + 5}
    sampled_s, sampled = change(config, datasets)
    monkeypatch.setattr(modes, "_SAMPLE_BATCHES", 1000)
    whole_s, whole = change(config, datasets)
    assert sampled_s == pytest.approx(whole_s, rel=0.01)
    for ours, theirs in zip(sampled.components(), whole.components(), strict=True):
        assert (ours.bytes, ours.busy_s) == (theirs.bytes, pytest.approx(theirs.busy_s))


@pytest.mark.parametrize(
    ("changes", "nbytes", "message"),
    [
        ({}, 5 * 10**12, "flash holds 4.09 TB, which is 910 GB too little"),
        ({"dram_bytes": "100 kB"}, 10**12, "dram_bytes is 100 kB, which is 59 kB too little"),
        ({"dram_bytes": "500 MB", "mode": "shared"}, 1, "page map .* 499 MB too little"),
    ],
)
def test_what_does_not_fit_says_by_how_much(changes, nbytes, message):
    with pytest.raises(CapacityError, match=message):
        Device(Clock(), SsdConfig(**changes)).check_fits({"database": nbytes})


def test_checking_takes_no_dram():
    drive = Device(Clock(), SsdConfig())
    drive.check_fits(TERABYTE)
    drive.dram.allocate("all of it", drive.config.dram_bytes)
    with pytest.raises(CapacityError):
        drive.check_fits(TERABYTE)


def test_an_accelerator_serves_no_ordinary_io():
    with pytest.raises(ConfigError, match="shared"):
        Device(Clock(), SMALL).open_queue()
