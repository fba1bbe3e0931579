"""One GPU of the classifier's chain: its tables, and the steps from sketches to top candidates."""

from typing import NamedTuple

import numpy as np

from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.segmented_sort import SegmentedSort
from genstore.kernels.cuda.source import WARP, Kernel
from genstore.kernels.cuda.windows import Windows
from genstore.kernels.devices.seam import Buffer, Stream
from genstore.kernels.hashing.candidates import Targets
from genstore.kernels.hashing.condensed import Condensed
from genstore.kernels.hashing.minhash import Sketching

FILL_DIRECTORY = Kernel("condensed.cu", "fill_directory")
SKETCH_AND_FIND = Kernel("condensed.cu", "sketch_and_find")
FIND_SKETCHED = Kernel("condensed.cu", "find_sketched")
GATHER_HITS = Kernel("condensed.cu", "gather_hits")
OFFER_CANDIDATES = Kernel("candidates.cu", "offer_candidates")

_FEATURES_AN_ENTRY = 4  # of the directory, to twice as many: about one 32-byte sector of them
CANDIDATE_WORDS = 4


class DeviceLookup(NamedTuple):
    """A condensed table on a GPU, as in condensed.cu."""

    features: Buffer
    directory: Buffer
    shift: int
    starts: Buffer
    locations: Buffer

    @classmethod
    def load(cls, devices: CudaDevices, device: int, table: Condensed) -> "DeviceLookup":
        """Ready once the device's main stream is idle."""
        features, counts, locations = (devices.upload(device, array) for array in table[:3])
        bits = max((len(features) // _FEATURES_AN_ENTRY).bit_length() - 1, 0)
        directory = devices.allocate(device, 2**bits + 1, np.uint32)
        devices.launch(
            FILL_DIRECTORY, len(directory), features, len(features), 32 - bits, directory
        )
        starts = devices.allocate(device, len(features) + 1, np.uint32)
        devices.scan(counts, starts)
        return cls(features, directory, 32 - bits, starts, locations)


class DeviceTargets(NamedTuple):
    """As in candidates.cu."""

    first_windows: Buffer
    groups: Buffer
    sequences: int
    rivals: int

    @classmethod
    def load(cls, devices: CudaDevices, device: int, targets: Targets) -> "DeviceTargets":
        first_windows = devices.upload(device, targets.first_windows)
        sequences, rivals = targets.groups.shape
        return cls(first_windows, devices.upload(device, targets.groups), sequences, rivals)


class DevicePiece(NamedTuple):
    """What passes along the chain for some reads. Each read's windows are adjacent."""

    first_windows: Buffer
    spans: Buffer
    sketches: Buffer
    tops: Buffer


class DeviceRoom(NamedTuple):
    """How much a piece may have, of reads or windows and of hits in one table."""

    windows: int
    hits: int


class _Lists(NamedTuple):
    lists: Buffer
    window_hits: Buffer
    size: int


class ChainLink:
    """All the memory that one piece needs on one GPU. Its work is queued on `stream`."""

    def __init__(
        self,
        devices: CudaDevices,
        stream: Stream,
        room: DeviceRoom,
        size: int,
        targets: DeviceTargets,
    ) -> None:
        self._stream, self._devices, self._targets = stream, devices, targets
        device, most = stream.device, room.windows
        self._top_words = (targets.rivals + 1) * CANDIDATE_WORDS
        lengths = most + 1, most, most * size, most * self._top_words
        self._piece = DevicePiece(
            *(devices.allocate(device, length, np.uint32) for length in lengths)
        )
        self._found = _Lists(
            lists=devices.allocate(device, most * size, np.uint64),
            window_hits=devices.allocate(device, most, np.uint32),
            size=size,
        )
        self._offsets = devices.allocate(device, most + 1, np.int64)
        self._bounds = devices.allocate(device, most + 1, np.int64)
        self._hits = devices.allocate(device, room.hits, np.uint32)
        self._sort = SegmentedSort(devices, stream, most, room.hits)
        self._features = devices.allocate(device, 1, np.uint64)

    def piece(self, reads: int, windows: int) -> DevicePiece:
        lengths = reads + 1, reads, windows * self._found.size, reads * self._top_words
        return DevicePiece(*(whole[:n] for whole, n in zip(self._piece, lengths, strict=True)))

    def sketch_and_find(
        self, lookup: DeviceLookup, windows: Windows, sketching: Sketching, piece: DevicePiece
    ) -> Buffer:
        """Fill the piece's sketches too. Gives the number of their features."""
        self._devices.fill(self._features, 0, self._stream)
        outputs = piece.sketches, self._features, self._found
        self._launch(SKETCH_AND_FIND, windows.number, lookup, windows, sketching, *outputs)
        return self._features.view(np.int64)

    def find(self, lookup: DeviceLookup, piece: DevicePiece) -> None:
        windows = len(piece.sketches) // self._found.size
        self._launch(FIND_SKETCHED, windows, lookup, piece.sketches, windows, self._found)

    def gather_and_sort(self, lookup: DeviceLookup, piece: DevicePiece) -> Buffer:
        """The hits that were last found. Gives their number; past the room, none is gathered."""
        reads, windows = len(piece.spans), len(piece.sketches) // self._found.size
        offsets, bounds = self._offsets[: windows + 1], self._bounds[: reads + 1]
        self._devices.scan(self._found.window_hits[:windows], offsets, self._stream)
        inputs = lookup.locations, self._found, offsets, piece.first_windows, reads
        self._launch(GATHER_HITS, windows + 1, *inputs, self._hits, len(self._hits), bounds)
        self._sort(self._hits, bounds[:-1], bounds[1:])
        return offsets[-1:]

    def offer(self, piece: DevicePiece) -> None:
        """Improve the piece's top lists by the hits that were last gathered."""
        reads = len(piece.spans)
        inputs = self._targets, self._hits, self._bounds, piece.spans, reads
        self._launch(OFFER_CANDIDATES, reads, *inputs, piece.tops)

    def _launch(self, kernel: Kernel, warps: int, *arguments: object) -> None:
        self._devices.launch(kernel, warps * WARP, *arguments, stream=self._stream)
