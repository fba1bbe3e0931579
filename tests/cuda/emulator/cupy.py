"""The few names of CuPy that the adapter uses, with CUDA's rules on the current device.

Work is done as soon as it is queued; the seam's vector clocks judge whether it was ordered.
"""

import contextlib
import ctypes
import itertools
import random
import threading
import weakref
from types import SimpleNamespace

import numpy as np

from tests.cuda.emulator import program

GARBAGE = 0xA5
ALIGNMENT = 512  # of CuPy's pool


class CUDARuntimeError(RuntimeError):
    pass


class Allocation:
    def __init__(self, card, nbytes):
        self.room = np.full(nbytes + 2 * ALIGNMENT, GARBAGE, np.uint8)
        self.card, self.nbytes = card, nbytes
        self.start = self.room.ctypes.data + -self.room.ctypes.data % ALIGNMENT


class Pointer:
    def __init__(self, allocation, offset=0):
        self.allocation, self.ptr = allocation, allocation.start + offset

    def __add__(self, offset):
        return Pointer(self.allocation, self.ptr - self.allocation.start + offset)


class Event:
    def __init__(self, card):
        self.card = card

    def synchronize(self):
        pass


class Stream:
    def __init__(self, cupy, ptr):
        self.cupy, self.ptr, self.device_id = cupy, ptr, cupy.card

    def __enter__(self):
        assert self.cupy.card == self.device_id, "a stream is used on another card"
        self.cupy.streams.append(self)

    def __exit__(self, *_):
        self.cupy.streams.pop()

    def record(self, event):
        assert event.card == self.device_id, "an event is recorded on another card"
        return event

    def wait_event(self, event):
        assert isinstance(event, Event)


class Array(np.ndarray):
    def argsort(self):
        return np.asarray(self).argsort(kind="stable")


class Cupy:
    """`cards` GPUs, of which those in a pair of `peers` reach each other.

    `edit` changes CUDA source before it is compiled, to plant a fault. The names of
    kernels are added to `launched`.
    """

    __version__ = "14.2.0"
    searchsorted = staticmethod(np.searchsorted)
    copyto, cumsum = staticmethod(np.copyto), staticmethod(np.cumsum)

    def __init__(
        self, *, cards=3, peers=((0, 1),), memory_bytes=2**31, seed=0, edit=str, launched=None
    ):
        self.memory_bytes, self.edit, self.random = memory_bytes, edit, random.Random(seed)
        self.local, self.allocations = threading.local(), weakref.WeakSet()
        self.peers, self.enabled = {frozenset(pair) for pair in peers}, set()
        self.launched, self.lock = [] if launched is None else launched, threading.Lock()
        self.pooled = set()  # the cards on which the pool holds memory that is not in use
        numbers = itertools.count(1)
        runtime = SimpleNamespace(
            CUDARuntimeError=CUDARuntimeError,
            memcpyDefault=4,
            getDeviceCount=lambda: cards,
            getDeviceProperties=self._properties,
            deviceCanAccessPeer=lambda card, peer: frozenset((card, peer)) in self.peers,
            deviceEnablePeerAccess=self._enable_peer,
            memGetInfo=lambda: (self.memory_bytes - self.used(self.card), self.memory_bytes),
            driverGetVersion=lambda: 13000,
            runtimeGetVersion=lambda: 13000,
            memcpyAsync=self._copy,
            memsetAsync=self._fill,
        )
        self.cuda = SimpleNamespace(
            runtime=runtime,
            Device=self._device,
            Stream=lambda non_blocking: Stream(self, next(numbers)),
            Event=lambda block, disable_timing: Event(self.card),
            alloc=self._allocate,
            alloc_pinned_memory=lambda nbytes: bytearray([GARBAGE]) * nbytes,
        )

    @property
    def card(self):
        assert getattr(self.local, "card", None) is not None, "no card was made current"
        return self.local.card

    @property
    def streams(self):
        """This thread's, the current one last."""
        return vars(self.local).setdefault("streams", [])

    @contextlib.contextmanager
    def _device(self, card):
        before, self.local.card = getattr(self.local, "card", None), card
        try:
            yield
        finally:
            self.local.card = before

    def _properties(self, card):
        # So small that a few hundred items make a kernel stride.
        threads = {"multiProcessorCount": 1, "maxThreadsPerMultiProcessor": 128}
        memory = {"totalGlobalMem": self.memory_bytes}
        return {"name": b"emulator", "major": 8, "minor": 0, **memory, **threads}

    def _enable_peer(self, peer):
        if (self.card, peer) in self.enabled:
            raise CUDARuntimeError("cudaErrorPeerAccessAlreadyEnabled: it is already enabled")
        self.enabled.add((self.card, peer))

    def used(self, card):
        return sum(held.nbytes for held in list(self.allocations) if held.card == card)

    def get_default_memory_pool(self):
        return SimpleNamespace(free_all_blocks=lambda stream: self.pooled.discard(self.card))

    def get_default_pinned_memory_pool(self):
        return SimpleNamespace(free_all_blocks=lambda: None)

    def _allocate(self, nbytes):
        with self.lock:
            if self.used(self.card) + nbytes > self.memory_bytes:
                raise MemoryError(f"Out of memory allocating {nbytes:,} bytes.")
            allocation = Allocation(self.card, nbytes)
            self.allocations.add(allocation)
            weakref.finalize(allocation, self.pooled.add, self.card)
        return Pointer(allocation)

    def _holding(self, addresses):
        with self.lock:
            return [
                held
                for held in self.allocations
                if any(0 <= address - held.start <= held.nbytes for address in addresses)
            ]

    def _check_stream(self, ptr=None):
        assert self.streams, "work is queued on the null stream"
        assert ptr in (None, self.streams[-1].ptr)

    def _copy(self, target, source, nbytes, kind, stream):
        self._check_stream(stream)
        for held in self._holding([target, source]):
            assert held.card == self.card or (self.card, held.card) in self.enabled, "no peer"
        ctypes.memmove(target, source, nbytes)

    def _fill(self, address, byte, nbytes, stream):
        self._check_stream(stream)
        assert [held.card for held in self._holding([address])] == [self.card]
        ctypes.memset(address, byte, nbytes)

    def ndarray(self, shape, dtype, pointer):
        self._check_stream()
        held = pointer.allocation
        assert held.card == self.card
        return Array(shape, dtype, held.room, pointer.ptr - held.room.ctypes.data)

    def RawModule(self, *, code, options):
        assert "--std=c++17" in options
        code = self.edit(code)
        return SimpleNamespace(
            compile=lambda: program.compiled(code),
            get_function=lambda name: lambda *launch: self._launch(code, name, *launch),
        )

    def _launch(self, code, name, grid, block, arguments):
        self._check_stream()
        assert grid[0] > 0
        assert block == (256,)
        assert all(isinstance(value, np.ndarray) and value.size == 1 for value in arguments)
        # A kernel may touch the allocations of this card into which any 8 bytes of it point.
        words = {int(w) for a in arguments if a.itemsize % 8 == 0 for w in a.view(np.uint64)}
        own = [held for held in self._holding(words) if held.card == self.card]
        spans = [(held.start, held.start + held.nbytes) for held in own]
        self.launched.append(name)
        program.run(code, name, grid[0], arguments, spans, self.random.getrandbits(64))
