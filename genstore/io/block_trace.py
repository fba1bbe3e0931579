"""Block traces, a line at a time: MQSim's, MSR Cambridge's, Alibaba's, blkparse's and fio's."""

import re
from collections.abc import Callable, Iterator
from itertools import chain

from genstore.errors import InputError, choose
from genstore.io import trace_columns
from genstore.io.lines import lines
from genstore.io.paths import PathLike, display_name
from genstore.io.trace_columns import LAYOUTS, READ, SECTOR_BYTES, TRIM, WRITE, Traced, whole

FORMATS = (*LAYOUTS, "blkparse", "fio")

_FIO_VERSION = re.compile(r"\s*fio version (\d+) iolog\s*")
_FIO_OPS = {"read": READ, "write": WRITE, "trim": TRIM}
_BLKPARSE_EVENT = re.compile(
    r"\s*(\d+,\d+)\s+\d+\s+\d+\s+(\d+\.\d+)\s+-?\d+\s+([A-Za-z]{1,2})\s(.*)"
)
# Its RWBS; then sectors, or for a flush or a passed-through command at most a size and its bytes.
_BLKPARSE_ISSUE = re.compile(r"\s*([A-Z]+)\s+(?:(\d+) \+ (\d+)\b|(?:\d+ )?(?:\(.*\) *)?\[)")
_BLKPARSE_PROSE = re.compile(
    r"\s*(#|$|Input file |(CPU\d+|Total|Events) \(|Throughput \(|Skips:|IO unplugs:"
    r"|(PC )?Reads? (Queued|Dispatches|Requeued|Req\.|Completed|Compl\.|Merges|depth):)"
)

_Parser = Callable[[str], Traced | None]


class BlockTrace:
    """A file's requests, which can be gone through once. A line that is none is an error.

    Args:
        format: One of `FORMATS`. Without it, the file's header decides, and else it is MQSim's.
        device: The only device whose requests are wanted.

    Attributes:
        is_timed: False for fio's version 2, whose times say only how long to wait at least.
        line: That of the latest request.
    """

    def __init__(
        self, path: PathLike, format: str | None = None, device: str | None = None
    ) -> None:
        self.name, self.is_timed, self.line = display_name(path), True, 0
        self._format = None if format is None else choose("trace format", format, FORMATS)
        self._device, self._hint, self._header = device, "", ""
        self._lines: Iterator[tuple[int, str]] = enumerate(lines(path), 1)
        try:
            self._parse = self._begin()
        except InputError:
            raise
        except ValueError as error:
            raise self.error(str(error)) from None

    def error(self, problem: str) -> InputError:
        return InputError(self.name, f"line {self.line}: {problem}")

    def __iter__(self) -> Iterator[Traced]:
        latest, others = -1, set[str]()
        for number, text in self._lines:
            self.line = number
            try:
                request = None if text == self._header else self._parse(text)
            except ValueError as error:
                raise self.error(f"{error}{self._hint * (latest < 0)}") from None
            if request is None:
                continue
            if self._device not in (None, request[1]):
                others.add(request[1])
            elif request[0] < latest:
                raise self.error("this request arrives before the one above it; sort by time")
            else:
                latest = request[0]
                yield request
        if others and latest < 0:
            listed = ", ".join(sorted(others)[:10]) + ", ..." * (len(others) > 10)
            raise InputError(self.name, f"there is no device {self._device!r}; it has {listed}")
        if latest < 0:
            needed = " with the action D" * (self._format == "blkparse")
            raise InputError(self.name, f"there is no request{needed}")

    def _begin(self) -> _Parser:
        """Read as far as the header or the first request. A title needs a header below it."""
        if self._format == "blkparse":
            return _blkparse
        title, by_device = 0, self._device is not None
        for number, text in self._lines:
            self.line = number
            if (version := _FIO_VERSION.fullmatch(text)) and self._format in (None, "fio"):
                if version[1] not in ("2", "3"):
                    raise ValueError(f"versions 2 and 3 of fio's iolog are read, not {version[1]}")
                self.is_timed, self._header = version[1] == "3", text
                return _Iolog(self.is_timed)
            fields = trace_columns.fields_of(text)
            if self._format == "fio" and fields:
                raise ValueError("fio's iolog starts with a line such as 'fio version 3 iolog'")
            if self._format != "fio" and (layout := trace_columns.header(text, self._format)):
                self._header = text
                return trace_columns.RowReader(layout, by_device)
            if 2 * sum(field[0].isdigit() for field in fields) > len(fields):
                self._lines = chain([(self.line, text)], self._lines)
                break
            title = title or self.line * bool(fields)
        if self._format is None:
            self._hint = f". Unless the trace is MQSim's, name its format: {', '.join(FORMATS[1:])}"
        if title:
            self.line = title
            raise ValueError(
                "this is neither a request nor a header with the columns "
                f"{', '.join(trace_columns.NEEDED)}; a comment starts with #{self._hint}"
            )
        return trace_columns.RowReader(LAYOUTS.get(self._format or "", LAYOUTS["mqsim"]), by_device)


def _blkparse(line: str) -> Traced | None:
    """Of a request's several actions, D is its issue to the drive."""
    if not (event := _BLKPARSE_EVENT.match(line)):
        if _BLKPARSE_PROSE.match(line):
            return None
        raise ValueError("expected blkparse's device, CPU, sequence, time, process and action")
    if event[3] != "D":
        return None
    if not (issue := _BLKPARSE_ISSUE.match(event[4])):
        raise ValueError(f"expected RWBS and 'sector + count', found {event[4].strip()!r}")
    if not int(issue[3] or 0):
        return None
    op = next(
        (op for letter, op in zip("DWR", (TRIM, WRITE, READ), strict=True) if letter in issue[1]),
        None,
    )
    if op is None:
        raise ValueError(f"{issue[1]!r} is no read, write or discard")
    extent = whole("sector", issue[2], SECTOR_BYTES), whole("count", issue[3], SECTOR_BYTES)
    return whole("time", event[2], 10**9), event[1], op, *extent


class _Iolog:
    """A line has a time in version 3; then a file, an action, and maybe an offset and a length."""

    def __init__(self, is_timed: bool) -> None:
        self._is_timed, self._time_ns = is_timed, 0

    def __call__(self, line: str) -> Traced | None:
        if not (fields := line.split()) or fields[0].startswith("#"):
            return None
        if self._is_timed:
            self._time_ns = whole("time", fields.pop(0), 1000)
        match fields:
            case [_, *_, "add" | "open" | "close"] | [_, *_, "sync" | "datasync", _, _]:
                return None
            case [_, *_, "wait", microseconds, _]:
                self._time_ns += whole("wait", microseconds, 1000)
                return None
            case [*file, action, offset, length] if file and action in _FIO_OPS:
                if not (nbytes := whole("length", length)):
                    raise ValueError("the length is 0")
                op = _FIO_OPS[action]
                return self._time_ns, " ".join(file), op, whole("offset", offset), nbytes
        raise ValueError("expected a file, then read, write or trim, an offset and a length")
