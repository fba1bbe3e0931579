"""What holds for every drive and workload."""

import random

import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.errors import DeadlockError
from genstore.sim.clock import Clock
from genstore.ssd.device import Device
from genstore.ssd.die import Die
from genstore.ssd.operation import ERASE, PROGRAM, READ
from tests.ssd.drives import SMALL, tiny_drives

drawn = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@drawn
@given(
    config=tiny_drives(),
    write_fraction=st.sampled_from([0, 0.3, 1]),
    sectors=st.integers(1, 9),
    depth=st.sampled_from([1, 7, 64]),
    pattern=st.sampled_from(["random", "sequential"]),
)
def test_requests_complete_within_the_hardware(config, write_fraction, sectors, depth, pattern):
    run = gs.block_io(
        ssd=config,
        pattern=pattern,
        write_fraction=write_fraction,
        request_bytes=512 * sectors,
        queue_depth=depth,
        requests=300,
    )
    parts, total = run.components, 300 * 512 * sectors
    assert len(run.latencies_s) == 300
    assert (run.latencies_s >= config.read_latency_s).all()
    assert run.bytes_read + run.bytes_written == total
    assert parts["bytes"].filter(like="link").sum() == total
    assert total <= parts.loc["flash_channels", "bytes"] <= parts.loc["flash_dies", "bytes"]
    assert parts["utilisation"].between(0, 1 + 1e-9).all()
    planes = config.batch_bytes // config.page_bytes
    array_s = run.bytes_read * config.read_latency_s + run.bytes_written * config.program_latency_s
    assert run.seconds >= max(
        array_s / config.page_bytes / planes,
        total / (config.channels * config.channel_bytes_per_s),
        max(run.bytes_read, run.bytes_written) / config.link_bytes_per_s,
        run.latencies_s.sum() / depth * (1 - 1e-9),
    )


class Contents:
    """Carries data through the flash operations, in the order in which the dies finish them.

    It never looks at the page map: a moved page holds whatever its read found.
    """

    def __init__(self, drive, patch):
        self.written, self.reads, self.moves = {}, 0, 0
        self._cells, self._sensed, self._pages = {}, {}, []
        self._page_bytes = size = drive.config.page_bytes
        translate, submit = drive.ftl.translate, Die.submit

        def noting(write, offset, nbytes):
            self._pages = list(range(offset // size, (offset + nbytes - 1) // size + 1))
            return translate(write, offset, nbytes)

        def carrying(die, operation, done=None):
            data = self._host_data(operation) if done else None

            def finish(event):
                self._apply(die, operation, data)
                if done:
                    done(event)

            submit(die, operation, finish)

        patch.setattr(drive.ftl, "translate", noting)
        patch.setattr(Die, "submit", carrying)
        patch.setattr(Die, "start", carrying)

    def _host_data(self, operation):
        page = self._pages.pop(0)
        if operation.kind == PROGRAM:
            self.written[page] = self.written.get(page, 0) + 1
        return page, self.written[page]

    def _apply(self, die, operation, data):
        block = self._cells.setdefault((die, operation.plane, operation.block), {})
        if operation.kind == ERASE:
            block.clear()
        elif operation.kind == READ:
            found = block[operation.page]
            if data is None and operation.nbytes == self._page_bytes:  # not the rest of a page
                self._sensed[die, operation.plane] = found
            assert data in (None, found)
            self.reads += data is not None
        else:
            assert operation.page not in block
            block[operation.page] = data or self._sensed.pop((die, operation.plane))
            self.moves += data is None


@drawn
@given(config=tiny_drives(), depth=st.sampled_from([1, 5, 40]), seed=st.integers(0, 99))
def test_a_read_returns_the_last_write_through_garbage_collection(config, depth, seed):
    clock, draw = Clock(), random.Random(seed)
    drive = Device(clock, config)
    queues = [drive.open_queue(), drive.open_queue()]
    sectors = config.logical_bytes // 512

    def slot(queue):
        for _ in range(600 // depth):
            count = draw.randint(1, 6)
            first = draw.randrange(sectors - count + 1)
            yield from queue.request(draw.random() < 0.6, 512 * first, 512 * count)

    def play():
        yield from queues[0].request(True, 0, config.logical_bytes)
        yield clock.all_of([clock.start(f"slot {i}", slot(queues[i % 2])) for i in range(depth)])
        yield from queues[0].request(False, 0, config.logical_bytes)

    with pytest.MonkeyPatch.context() as patch:
        contents = Contents(drive, patch)
        clock.start("the host", play())
        clock.finish()
    assert contents.moves > 0
    assert contents.reads > config.logical_pages
    assert sum(block.valid for block in drive.ftl.blocks) == config.logical_pages
    assert sum(block.erases for block in drive.ftl.blocks) == drive.flash.erases


def test_a_lost_operation_is_a_deadlock_and_not_a_short_time(monkeypatch):
    monkeypatch.setattr(Die, "start", lambda die, operation, done=None: None)
    with pytest.raises(DeadlockError, match="still waiting: 1 of the host's requests"):
        gs.block_io(ssd=SMALL, queue_depth=1)
