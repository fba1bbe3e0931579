"""One contract for both back ends, and what the checked one refuses."""

import gc
from typing import NamedTuple

import numpy as np
import pytest

from genstore.errors import CapacityError
from genstore.kernels.cuda import devices as cuda_devices
from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.ordering import RaceError
from genstore.kernels.cuda.segmented_sort import CLASSIFY_SEGMENTS
from genstore.kernels.cuda.source import Kernel, LaunchError
from genstore.kernels.cuda.station import FILL_DIRECTORY
from genstore.kernels.devices.cpu import CpuDevices
from genstore.kernels.devices.seam import HOST
from tests.cuda.support import emulated, emulator

NUMBERS = np.arange(100, dtype=np.uint32)


@pytest.fixture(params=["cpu", "cuda"])
def devices(request):
    return CpuDevices(4) if request.param == "cpu" else emulated(4)


def test_slices_and_views_share_memory(devices):
    buffer = devices.upload(2, NUMBERS.copy())
    devices.fill(buffer[10:][2:4], 255)
    devices.copy(buffer[:2].view(np.uint64), buffer[-2:].view(np.uint64))
    assert devices.download(buffer[11:15]).tolist() == [11, 2**32 - 1, 2**32 - 1, 14]
    assert devices.download(buffer[-3:]).tolist() == [97, 0, 1]
    assert len(devices.download(buffer[7:3])) == 0
    with pytest.raises(ValueError, match="step"):
        buffer[::2]
    with pytest.raises(ValueError, match="aligned"):
        buffer[1:3].view(np.uint64)
    with pytest.raises(ValueError, match="cannot copy 3 uint32 to 2"):
        devices.copy(buffer[:3], buffer[-2:])


def test_work_that_names_no_stream_is_ordered(devices):
    here = devices.upload(0, NUMBERS[::-1].copy())
    for device in (1, HOST, 2, 3, 0, HOST, HOST):
        there = devices.allocate(device, len(here), np.uint32)
        devices.copy(here, there)
        if here.device != HOST:
            devices.fill(here, 0)
        if device != HOST:
            devices.sort(there)
        here = there
    assert devices.download(here).tolist() == NUMBERS.tolist()


@pytest.mark.parametrize("queued_at", [0, 1])
def test_a_staged_copy_passes_in_pieces_through_both_halves(monkeypatch, queued_at):
    monkeypatch.setattr(cuda_devices, "STAGE_BYTES", 56)
    devices = CudaDevices(emulator(cards=2, peers=()), 2)
    source, stream = devices.upload(0, NUMBERS), devices.stream(queued_at)
    targets = [devices.allocate(1, len(NUMBERS), np.uint32) for _ in range(2)]
    for target in targets:
        devices.copy(source, target, stream)
    devices.synchronize(devices.record(stream))
    devices.fill(source, 0)
    assert [devices.download(target).tolist() for target in targets] == [NUMBERS.tolist()] * 2


def test_peers_stay_peers_for_the_next_devices():
    driver = emulator()
    assert [driver.connect(0, peer) for peer in (1, 1, 2)] == [True, True, False]


def test_dropped_memory_is_held_while_in_use_and_freed_when_needed():
    devices = emulated(1, memory_bytes=1000)
    buffer = devices.allocate(0, 600, np.uint8)
    devices.fill(buffer, 0)
    del buffer
    gc.collect()
    with pytest.raises(CapacityError):
        devices.driver.allocate(0, 600)
    kept = devices.allocate(0, 600, np.uint8)
    with pytest.raises(CapacityError, match=r"GPU 0 \(emulator\) is full"):
        devices.allocate(0, len(kept), np.uint8)


def test_launches_must_match_the_declaration():
    devices = emulated(2)
    features, directory = devices.upload(0, NUMBERS), devices.allocate(0, 2, np.uint32)
    wrong = {
        "takes features, count, shift, directory, but got 3": (features, 100, directory),
        "features must be a buffer of uint32, not int32": (features.view("i4"), 100, 32, directory),
        "features must be a buffer of uint32, not ndarray": (NUMBERS, 100, 32, directory),
        "count must be an integer, not float": (features, 100.0, 32, directory),
        "count must be an integer, not Buffer": (features, features, 32, directory),
        "shift is int32, which cannot hold": (features, 100, 2**31, directory),
        "on device 1 was given one of 0": (devices.upload(1, NUMBERS), 100, 32, directory),
        "a buffer of the host": (features, 100, 32, devices.allocate(HOST, 2, np.uint32)),
    }
    for message, arguments in wrong.items():
        with pytest.raises(LaunchError, match=message):
            devices.launch(FILL_DIRECTORY, 2, *arguments)
    with pytest.raises(LaunchError, match="on device 1 was given one of 0"):
        devices.launch(FILL_DIRECTORY, 2, features, 100, 32, directory, stream=devices.main[1])
    with pytest.raises(LaunchError, match="has no kernel"):
        devices.launch(Kernel("condensed.cu", "fill"), 2)
    devices.launch(FILL_DIRECTORY, 0, features, 100, 32, directory)  # CUDA refuses an empty grid
    devices.launch(FILL_DIRECTORY, 2, features, np.int8(100), 32, directory)
    assert devices.download(directory).tolist() == [0, 100]


def test_a_struct_is_matched_by_its_fields_names():
    class Swapped(NamedTuple):
        ends: object
        begins: object
        number: int

    devices = emulated(1)
    bounds = devices.upload(0, np.zeros(1, np.int64))
    with pytest.raises(LaunchError, match="segments must be a named tuple of begins, ends, number"):
        devices.launch(CLASSIFY_SEGMENTS, 1, Swapped(bounds, bounds, 1), None)


def test_copies_may_not_overlap_or_run_on_a_third_device():
    devices = emulated(3)
    buffer = devices.upload(0, NUMBERS)
    with pytest.raises(LaunchError, match="overlap"):
        devices.copy(buffer[:10], buffer[9:19])
    with pytest.raises(LaunchError, match="neither end"):
        devices.copy(buffer, devices.upload(1, NUMBERS), devices.main[2])
    with pytest.raises(TypeError, match="download"):
        _ = buffer.array


@pytest.mark.parametrize("ordered_by", ["nothing", "an early event", "event", "barrier", "host"])
def test_two_streams_must_be_ordered(ordered_by):
    devices = emulated(2)
    buffer, other = devices.upload(0, NUMBERS), devices.upload(1, NUMBERS)
    early = devices.record(devices.main[0])
    devices.fill(buffer[:50], 0)
    devices.copy(buffer[50:], other[50:], devices.main[1])  # other bytes
    {
        "nothing": lambda: None,
        "an early event": lambda: devices.wait(devices.main[1], early),
        "event": lambda: devices.wait(devices.main[1], devices.record(devices.main[0])),
        "barrier": devices.barrier,
        "host": devices.synchronize,
    }[ordered_by]()
    if ordered_by in ("nothing", "an early event"):
        with pytest.raises(RaceError, match="a copy on device 1 does not wait for a fill"):
            devices.copy(buffer, other, devices.main[1])
    else:
        devices.copy(buffer, other, devices.main[1])
        assert devices.download(other[49:51]).tolist() == [0, 50]


def test_the_host_must_wait_before_it_reuses_pinned_memory():
    devices = emulated(1)
    pinned = devices.upload(HOST, NUMBERS)
    devices.copy(pinned[:50], devices.allocate(0, 50, np.uint32))
    pinned[50:].array[:] = 0
    with pytest.raises(RaceError, match="the host does not wait for a copy"):
        pinned.array[:] = 0
    devices.synchronize()
    assert pinned.array[49:51].tolist() == [49, 0]
