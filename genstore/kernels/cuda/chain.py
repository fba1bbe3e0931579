"""The classifier's query phase over a chain of GPUs (thesis, Section 8.2.2 and Figure 8.6).

The first GPU sketches a piece of reads. Each GPU passes the sketches on at once, looks them up in
its own tables, and only then waits for the top candidates of the GPU before it. The host queues
all of that without waiting, and then sleeps until the last GPU's result has arrived.
"""

import queue
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genstore.errors import GpuError
from genstore.kernels.arrays import Int64s, UInt32s
from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.station import (
    CANDIDATE_WORDS,
    ChainLink,
    DeviceLookup,
    DevicePiece,
    DeviceRoom,
    DeviceTargets,
)
from genstore.kernels.cuda.windows import WINDOWS_AT_ONCE, WindowBuffer, some
from genstore.kernels.devices.seam import HOST
from genstore.kernels.hashing.candidates import Targets
from genstore.kernels.hashing.condensed import Condensed
from genstore.kernels.hashing.minhash import Sketching
from genstore.kernels.sequences.bases import Sequences

FIRST_ROOM = DeviceRoom(WINDOWS_AT_ONCE, 32 * WINDOWS_AT_ONCE)
_MOST_HITS = 2**24  # a piece with more is halved, unless it is one read
_BUFFERS = 2


class _Stop(NamedTuple):
    """A GPU's share of the database."""

    device: int
    lookups: list[DeviceLookup]
    targets: DeviceTargets


class CudaChain:
    """Tables, each with its device, in ascending order of those. Threads may query it at once."""

    def __init__(
        self,
        devices: CudaDevices,
        tables: Sequence[tuple[int, Condensed]],
        targets: Targets,
        sketching: Sketching,
        room: DeviceRoom = FIRST_ROOM,
    ) -> None:
        self._targets, self._sketching, self._tables = targets, sketching, len(tables)
        self._windows_at_once, self._failure = room.windows, ""
        stops: list[_Stop] = []
        for device, table in tables:
            if not stops or stops[-1].device != device:
                stops.append(_Stop(device, [], DeviceTargets.load(devices, device, targets)))
            stops[-1].lookups.append(DeviceLookup.load(devices, device, table))
        devices.synchronize()
        self._idle: queue.SimpleQueue[_Track] = queue.SimpleQueue()
        for _ in range(_BUFFERS):
            self._idle.put(_Track(devices, stops, sketching, room))

    def query(self, mates: Sequence[Sequences], spans: UInt32s) -> tuple[UInt32s, int, Int64s]:
        """Each read's top list, the number of features, and the hits in each table."""
        tops, counts = self._targets.no_tops(len(spans)), np.zeros(1 + self._tables, np.int64)
        firsts = np.array([self._sketching.first_windows(mate.lengths) for mate in mates])
        waiting = _pieces(firsts.sum(axis=0), self._windows_at_once)
        track = self._idle.get()
        try:
            if self._failure:  # which may have left this track half grown
                raise GpuError(self._failure)
            while waiting:
                span = waiting.pop()
                own = firsts[:, span.start : span.stop + 1] - firsts[:, span.start, None]
                found, numbers = track.run([some(mate, span) for mate in mates], own, spans[span])
                hits, middle = int(numbers[1:].max()), (span.start + span.stop) // 2
                if hits <= track.room.hits:
                    tops[span] = found.reshape(tops[span].shape)
                    counts += numbers
                elif hits > _MOST_HITS and middle > span.start:
                    waiting += [slice(span.start, middle), slice(middle, span.stop)]
                else:
                    track.allocate(track.room._replace(hits=hits + hits // 2))
                    waiting.append(span)
        except GpuError as error:
            self._failure = str(error)
            raise
        finally:
            self._idle.put(track)
        return tops, int(counts[0]), counts[1:]


def _pieces(first_windows: Int64s, most: int) -> list[slice]:
    """Runs of up to `most` reads with up to `most` windows, or else of one read."""
    pieces, start = [], 0
    while start < len(first_windows) - 1:
        end = int(np.searchsorted(first_windows, first_windows[start] + most, "right")) - 1
        pieces.append(slice(start, min(max(end, start + 1), start + most)))
        start = pieces[-1].stop
    return pieces


class _Track:
    """One of the double buffers: pinned memory, and a stream and a station on every GPU.

    It is allocated once, and anew only when a piece turns out to need more.
    """

    def __init__(
        self, devices: CudaDevices, stops: list[_Stop], sketching: Sketching, room: DeviceRoom
    ) -> None:
        self._devices, self._stops, self._sketching = devices, stops, sketching
        self._streams = [devices.stream(stop.device) for stop in stops]
        tables = sum(len(stop.lookups) for stop in stops)
        self._counts = devices.allocate(HOST, 1 + tables, np.int64)  # features, then hits
        self.allocate(room)

    def allocate(self, room: DeviceRoom) -> None:
        devices, first = self._devices, self._stops[0]
        self._stations = [
            ChainLink(devices, stream, room, self._sketching.size, stop.targets)
            for stream, stop in zip(self._streams, self._stops, strict=True)
        ]
        self._windows = WindowBuffer(devices, first.device, room.windows, self._sketching)
        self._first_windows = devices.allocate(HOST, room.windows + 1, np.uint32)
        self._spans = devices.allocate(HOST, room.windows, np.uint32)
        top_words = room.windows * (first.targets.rivals + 1) * CANDIDATE_WORDS
        self._tops = devices.allocate(HOST, top_words, np.uint32)
        self.room = room

    def run(self, mates: list[Sequences], firsts: Int64s, spans: UInt32s) -> tuple[UInt32s, Int64s]:
        """The top lists and the counts, in memory that the next run reuses.

        `firsts[m]` are the first windows of `mates[m]`, counted from zero.
        """
        first_windows = firsts.sum(axis=0)
        reads, windows = len(spans), int(first_windows[-1])
        if windows > self.room.windows:
            self.allocate(self.room._replace(windows=windows + windows // 2))
        rows = first_windows[:-1]
        for mate, own in zip(mates, firsts, strict=True):
            self._windows.fill(mate, rows)
            rows = rows + np.diff(own)
        self._first_windows[: reads + 1].array[:] = first_windows
        self._spans[:reads].array[:] = spans
        pieces = [station.piece(reads, windows) for station in self._stations]
        self._sketch(pieces[0], windows)
        self._search(pieces)
        last, tops = self._streams[-1], self._tops[: len(pieces[-1].tops)]
        self._devices.copy(pieces[-1].tops, tops, last)
        self._devices.synchronize(self._devices.record(last))
        return tops.array, self._counts.array

    def _sketch(self, piece: DevicePiece, windows: int) -> None:
        """Queue the piece's arrival on the first GPU, and its sketches with their first lookup."""
        devices, stream, lookup = self._devices, self._streams[0], self._stops[0].lookups[0]
        devices.copy(self._first_windows[: len(piece.first_windows)], piece.first_windows, stream)
        devices.copy(self._spans[: len(piece.spans)], piece.spans, stream)
        devices.fill(piece.tops, 0, stream)
        sent = self._windows.send(windows, stream)
        features = self._stations[0].sketch_and_find(lookup, sent, self._sketching, piece)
        devices.copy(features, self._counts[:1], stream)

    def _search(self, pieces: list[DevicePiece]) -> None:
        """Queue the rest, on every GPU."""
        devices, table = self._devices, 0
        sketched = devices.record(self._streams[0])
        for n, (stop, station) in enumerate(zip(self._stops, self._stations, strict=True)):
            stream, piece, before = self._streams[n], pieces[n], pieces[n - 1]
            if n > 0:
                devices.wait(stream, sketched)
                devices.copy(before.first_windows, piece.first_windows, stream)
                devices.copy(before.spans, piece.spans, stream)
                devices.copy(before.sketches, piece.sketches, stream)
                sketched = devices.record(stream)
            for lookup in stop.lookups:
                if table > 0:
                    station.find(lookup, piece)
                table += 1
                hits = station.gather_and_sort(lookup, piece)
                devices.copy(hits, self._counts[table : table + 1], stream)
                if n > 0 and lookup is stop.lookups[0]:
                    devices.wait(stream, devices.record(self._streams[n - 1]))
                    devices.copy(before.tops, piece.tops, stream)
                station.offer(piece)
