"""Small drives for the tests, fixed and drawn."""

from genstore.sim.clock import Clock
from genstore.ssd.config import SsdConfig
from genstore.testing import strategies

SMALL = SsdConfig(channels=2, dies_per_channel=4, blocks_per_plane=64, pages_per_block=16)


def tiny_drives():
    return strategies.drives(mode="shared")


def elapsed(clock: Clock, process) -> float:
    started = clock.now
    clock.start("the test", process)
    clock.finish()
    return clock.now - started
