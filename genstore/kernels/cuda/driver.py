"""The thin adapter to CuPy. Nothing else in genstore calls CuPy.

A card is a physical GPU. Every call makes its card current and restores the caller's afterwards.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.errors import GpuError
from genstore.kernels.cuda.source import BLOCK, Kernel, text_of
from genstore.kernels.devices.seam import Buffer

# Grids hold this many times the threads that a card runs at once, which evens out uneven work.
_WAVES = 4
_OPTIONS = ("--std=c++17",)


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory_bytes: int
    most_blocks: int
    uuid: bytes


class Driver:
    """`cupy` is the module, or what stands in for it. A `stream` is one of CuPy's."""

    def __init__(self, cupy: Any) -> None:
        self._cupy, self._cuda, self._runtime = cupy, cupy.cuda, cupy.cuda.runtime
        self._functions: dict[Kernel, Any] = {}
        self._arenas: dict[int, Any] = {}
        self.cards = [self._describe(card) for card in range(self._runtime.getDeviceCount())]
        self.verdicts: dict[tuple[int, ...], str] = {}  # see first_use.py

    @property
    def versions(self) -> tuple[object, ...]:
        """Of CuPy, CUDA's libraries and the driver, whose release only Linux tells."""
        module = Path("/sys/module/nvidia/version")
        release = module.read_text() if module.exists() else ""
        cuda = self._runtime.driverGetVersion(), self._runtime.runtimeGetVersion()
        return self._cupy.__version__, *cuda, release

    def _describe(self, card: int) -> Card:
        facts = self._runtime.getDeviceProperties(card)
        threads = facts["multiProcessorCount"] * facts["maxThreadsPerMultiProcessor"]
        capability = facts["major"], facts["minor"]
        blocks = _WAVES * threads // BLOCK
        name, uuid = facts["name"].decode(), facts.get("uuid", b"")
        return Card(name, capability, facts["totalGlobalMem"], blocks, uuid)

    def probe(self, card: int) -> None:
        """Raise unless the card can be had now, NVRTC is there, and the card runs what it makes."""
        if card not in self._arenas:
            stream, code = self.stream(card), text_of("common.cuh") + "KERNEL void idle() {}"
            with self._on(stream):
                self._cupy.RawModule(code=code, options=_OPTIONS).compile()
            self._arenas.setdefault(card, stream)

    def free_bytes(self, card: int) -> int:
        """What no process has taken."""
        with self._at(card):
            return int(self._runtime.memGetInfo()[0])

    def release(self, streams: list[Any]) -> None:
        """Give back what CuPy's pools hold unused for these streams and for our allocations."""
        for stream in (*streams, *self._arenas.values()):
            with self._at(stream.device_id):
                self._cupy.get_default_memory_pool().free_all_blocks(stream)
        self._cupy.get_default_pinned_memory_pool().free_all_blocks()

    def connect(self, card: int, peer: int) -> bool:
        """Let `card` reach `peer`'s memory, if the machine allows it."""
        if not self._runtime.deviceCanAccessPeer(card, peer):
            return False
        with self._at(card):
            try:
                self._runtime.deviceEnablePeerAccess(peer)
            except self._runtime.CUDARuntimeError as error:
                return "cudaErrorPeerAccessAlreadyEnabled" in str(error)
        return True

    def allocate(self, card: int, nbytes: int) -> tuple[int, Any]:
        """An address, and what holds it. CuPy's pool takes it back as soon as that is dropped."""
        # The pool keeps memory apart by the current stream. Ours must not be memory that the
        # caller has dropped while the caller's own kernels still use it.
        if card not in self._arenas:
            self._arenas[card] = self.stream(card)
        with self._on(self._arenas[card]):
            pointer = self._cuda.alloc(nbytes)
        return pointer.ptr, pointer

    def allocate_pinned(self, card: int, nbytes: int) -> NDArray[np.uint8]:
        """Page-locked memory, which every card may use. `card` only lends its context."""
        with self._at(card):
            # The pool rounds sizes up, and gives a null pointer for none.
            pointer = self._cuda.alloc_pinned_memory(max(nbytes, 1))
        return np.frombuffer(pointer, np.uint8, nbytes)

    def stream(self, card: int) -> Any:
        with self._at(card):
            return self._cuda.Stream(non_blocking=True)

    def record(self, stream: Any) -> Any:
        with self._on(stream):
            # The host sleeps while it waits, for its cores have reads to parse.
            return stream.record(self._cuda.Event(block=True, disable_timing=True))

    def wait(self, stream: Any, event: Any) -> None:
        with self._on(stream):
            stream.wait_event(event)

    def synchronize(self, event: Any) -> None:
        with self._failing("a GPU"):
            event.synchronize()

    def copy(self, stream: Any, source: Buffer, target: Buffer) -> None:
        """Within a card, between peers, or to or from the host: addresses tell which."""
        kind = self._runtime.memcpyDefault
        with self._on(stream):
            self._runtime.memcpyAsync(
                target.address, source.address, source.nbytes, kind, stream.ptr
            )

    def fill(self, stream: Any, buffer: Buffer, byte: int) -> None:
        with self._on(stream):
            self._runtime.memsetAsync(buffer.address, byte, buffer.nbytes, stream.ptr)

    def launch(self, stream: Any, kernel: Kernel, blocks: int, arguments: tuple[Any, ...]) -> None:
        """CuPy passes a numpy array of one element by value, whatever its type."""
        with self._on(stream):
            if kernel not in self._functions:
                module = self._cupy.RawModule(code=text_of(kernel.file), options=_OPTIONS)
                self._functions[kernel] = module.get_function(kernel.name)
            self._functions[kernel]((blocks,), (BLOCK,), arguments)

    def sort(self, stream: Any, keys: Buffer, values: Buffer | None) -> None:
        """Thrust's stable sort. Temporaries return to a pool that only this stream draws on."""
        with self._on(stream):
            if values is None:
                self._array(keys).sort()
                return
            arrays = self._array(keys), self._array(values)
            order = arrays[0].argsort()
            # Nothing changes until all memory is had, so a sort that ran out may be repeated.
            for array, ordered in [(array, array.take(order)) for array in arrays]:
                self._cupy.copyto(array, ordered)

    def running_sum(self, stream: Any, counts: Buffer, sums: Buffer) -> None:
        with self._on(stream):
            self._cupy.cumsum(self._array(counts), dtype=sums.dtype, out=self._array(sums))

    def equal_ranges(self, stream: Any, keys: Buffer, asked: Buffer, *ends: Buffer) -> None:
        with self._on(stream):
            for side, end in zip(("left", "right"), ends, strict=True):
                found = self._cupy.searchsorted(self._array(keys), self._array(asked), side)
                self._cupy.copyto(self._array(end), found)

    def _array(self, buffer: Buffer) -> Any:
        pointer = buffer.memory.owner + buffer.offset_bytes
        return self._cupy.ndarray((len(buffer),), buffer.dtype, pointer)

    @contextlib.contextmanager
    def _on(self, stream: Any) -> Iterator[None]:
        with self._at(stream.device_id), stream:
            yield

    @contextlib.contextmanager
    def _at(self, card: int) -> Iterator[None]:
        with self._failing(f"GPU {card} ({self.cards[card].name})"), self._cuda.Device(card):
            yield

    @contextlib.contextmanager
    def _failing(self, what: str) -> Iterator[None]:
        """CuPy's runtime and driver, and Thrust, all raise `RuntimeError`s."""
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            state = "is full" if isinstance(error, MemoryError) else "failed"
            detail = " ".join(str(error).split()).rstrip(".")
            raise GpuError(
                f"{what} {state}, which the cpu back end would avoid: {detail}"
            ) from None
