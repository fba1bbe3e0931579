"""A block I/O trace file as a workload: checked once, and read again for each simulation."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from genstore.errors import ConfigError, InputError
from genstore.io.block_trace import BlockTrace
from genstore.io.paths import PathLike
from genstore.io.trace_columns import Traced
from genstore.quantities import show
from genstore.ssd.config import SsdConfig
from genstore.ssd.host_queue import LARGEST_REQUEST_BYTES, TRIM
from genstore.system.patterns import Request

MOST_KEPT = 2**14  # requests, which a run holds itself so that it replays without the file
_DEVICE_ALIGNMENT = 2**20


@dataclass(frozen=True)
class Recording:
    """What one pass over a trace found. Its devices lie one after another on the drive.

    Attributes:
        extents: For each device, the end of its last byte and the line that reaches it.
        largest: The bytes and the line of the largest read or write.
        kept: The requests of a short trace. A long one has the `digest` of its file instead.
    """

    name: str
    path: str
    format: str | None
    device: str | None
    wrap: bool
    is_timed: bool
    requests: int
    extents: dict[str, tuple[int, int]]
    largest: tuple[int, int]
    kept: list[Traced]
    digest: str

    @classmethod
    def of(
        cls, name: str, path: PathLike, format: str | None, device: str | None, wrap: bool
    ) -> "Recording":
        extents: dict[str, tuple[int, int]] = {}
        kept, count, largest = [], 0, (0, 0)
        try:
            for count, request in enumerate(trace := BlockTrace(path, format, device), 1):
                _, owner, op, offset, nbytes = request
                if offset + nbytes > extents.get(owner, (0, 0))[0]:
                    extents[owner] = offset + nbytes, trace.line
                if nbytes > largest[0] and op != TRIM:
                    largest = nbytes, trace.line
                if count <= MOST_KEPT:
                    kept.append(request)
        except InputError as error:
            raise InputError(name, error.problem) from None
        held = (kept, "") if count <= MOST_KEPT else ([], _digest(path))
        found = trace.is_timed, count, extents, largest, *held
        return cls(name, str(Path(path).absolute()), format, device, wrap, *found)

    def played(self, ssd: SsdConfig) -> Iterator[Request]:
        """Its requests, once it is known that they fit this drive."""
        if self.largest[0] > (most := min(LARGEST_REQUEST_BYTES, ssd.logical_bytes)):
            problem = f"{self.largest[0]:,} bytes in one request; this drive takes at most {most:,}"
            raise InputError(self.name, f"line {self.largest[1]}: {problem}")
        sizes = (end + -end % _DEVICE_ALIGNMENT for end, _ in self.extents.values())
        starts = dict(zip(self.extents, accumulate(sizes, initial=0), strict=False))
        last, (end, line) = list(self.extents.items())[-1]
        if (excess := starts[last] + end - ssd.logical_bytes) > 0 and not self.wrap:
            problem, remedy = f"line {line} reaches", "take a larger drive"
            if len(starts) > 1:
                problem = f"its {len(starts):,} devices, end to end, reach"
                remedy += ", choose one with --device"
            problem += f" {show(excess, 'B')} past the end of the drive"
            raise InputError(self.name, f"{problem}; {remedy}, or let addresses wrap with --wrap")
        if self.kept:
            return _placed(self.kept, starts)
        if not Path(self.path).is_file() or _digest(self.path) != self.digest:
            raise ConfigError(
                f"{self.name} is gone or has changed; a trace of more than {MOST_KEPT:,} requests "
                "is read again for every replay, and so must stay a file"
            )
        return _placed(BlockTrace(self.path, self.format, self.device), starts)


def _placed(requests: Iterable[Traced], starts: dict[str, int]) -> Iterator[Request]:
    first_ns = None
    for time_ns, device, op, offset, nbytes in requests:
        first_ns = time_ns if first_ns is None else first_ns
        yield (time_ns - first_ns) / 1e9, op, starts[device] + offset, nbytes


def _digest(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
