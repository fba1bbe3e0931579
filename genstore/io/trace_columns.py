"""Block traces that are tables: which column is which, and in what unit."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from genstore.io.table import DELIMITERS, column_names, split

SECTOR_BYTES = 512
READ, WRITE, TRIM = range(3)

_TIME_NS = {"ns": 1, "ticks": 100, "us": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_TIME_NS |= {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}
_TIME_NS |= {"nsec": 1, "usec": 10**3, "msec": 10**6, "sec": 10**9}
_BYTES = {"b": 1, "bytes": 1, "sectors": SECTOR_BYTES, "kib": 2**10}
# For each role: its names, its names that imply sectors, and the units that may follow either.
_ROLES: dict[str, tuple[str, str, Mapping[str, int]]] = {
    "time": ("time timestamp ts arrival arrival_time", "", _TIME_NS),
    "host": ("host hostname", "", {}),
    "device": ("device device_id device_number dev disk disknumber disk_number volume", "", {}),
    "type": ("type op opcode operation rw io_type request_type", "", {}),
    "offset": ("offset address", "sector first_sector start_sector starting_sector lba", _BYTES),
    "size": ("size length request_size", "sectors sector_count count", _BYTES),
}
# A column's name, its role, and its unit in nanoseconds or bytes if the name gives one.
_NAMES: dict[str, tuple[str, int | None]] = {"bytes": ("size", 1), "nbytes": ("size", 1)}
for _role, (_plain, _in_sectors, _units) in _ROLES.items():
    for _name in f"{_plain} {_in_sectors}".split():
        _NAMES[_name] = _role, SECTOR_BYTES if _name in _in_sectors.split() else None
        _NAMES |= {f"{_name}_{unit}": (_role, scale) for unit, scale in _units.items()}
        _NAMES |= {f"{_name}_in_{unit}": (_role, scale) for unit, scale in _units.items()}

NEEDED = ("time", "type", "offset", "size")
_OPS = {"r": READ, "read": READ, "w": WRITE, "write": WRITE, "trim": TRIM, "discard": TRIM}
_MQSIM_OPS = _OPS | {"0": WRITE, "1": READ}
_FIELD = re.compile(r'[^\s,;|"]+')
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's #VALUE! is a bad cell
_DECIMAL = re.compile(r"\d+\.?\d*(e[-+]?\d{1,2})?", re.ASCII | re.I)
_HEXADECIMAL = re.compile(r"0x[\da-f]+", re.ASCII | re.I)
_ROUNDED_FROM = 10**11  # a spreadsheet writes larger numbers as 1.28166E+17

# Its arrival in nanoseconds, its device, READ, WRITE or TRIM, and its offset and size in bytes.
Traced = tuple[int, str, int, int, int]


class Layout(NamedTuple):
    """The columns of a trace.

    Attributes:
        units: Of the time, the offset and the size, in nanoseconds and bytes.
        delimiter: Without one, any run of spaces or delimiters parts two fields.
    """

    names: Sequence[str]
    units: tuple[int, int, int]
    is_mqsim: bool = False
    delimiter: str = ""

    @property
    def roles(self) -> list[str]:
        return [_NAMES.get(name, ("",))[0] for name in self.names]


LAYOUTS = {
    "mqsim": Layout(
        ("arrival_time", "device", "first_sector", "sector_count", "type"), (1, 512, 512), True
    ),
    "msr": Layout(
        ("timestamp", "hostname", "disknumber", "type", "offset", "size", "responsetime"),
        (100, 1, 1),
    ),
    "alibaba": Layout(("device_id", "opcode", "offset", "length", "timestamp"), (1000, 1, 1)),
}


def header(line: str, format: str | None) -> Layout | None:
    """The layout that a line gives, if it names the needed columns. Units are its, or the format's.

    Raises:
        ValueError: If a unit is left open.
    """
    for delimiter in (*DELIMITERS, " "):
        names = [name.replace("µ", "μ") for name in column_names(line.strip(), delimiter)]
        found = [_NAMES[name] for name in names if name in _NAMES]
        if set(NEEDED) <= (given := dict(found)).keys():
            break
    else:
        return None
    if len(given) < len(found):
        twice = next(role for role in given if [r for r, _ in found].count(role) > 1)
        raise ValueError(f"the header has two columns for the {twice}")
    format = format or next((f for f, it in LAYOUTS.items() if {*it.names} <= {*names}), None)
    like_mqsim = given["size"] == SECTOR_BYTES or list(given) == LAYOUTS["mqsim"].roles
    if format is None and given["offset"] == SECTOR_BYTES and like_mqsim:
        format = "mqsim"
    units = []
    for i, role in enumerate(["time", "offset", "size"]):
        if not (unit := given[role] or (format and LAYOUTS[format].units[i])):
            raise ValueError(
                f"the header does not give the unit of the {role}: name the trace's format, "
                "or call the columns time_us, offset_bytes and size_bytes, or the like"
            )
        units.append(unit)
    return Layout(names, (units[0], units[1], units[2]), format == "mqsim", delimiter.strip(" "))


def fields_of(line: str, delimiter: str = "") -> list[str]:
    if "#" in line:
        line = _COMMENT.split(line)[0]
    if not delimiter:
        return _FIELD.findall(line)
    cells = split(line, delimiter) if '"' in line else [c.strip() for c in line.split(delimiter)]
    return cells if any(cells) else []


class RowReader:
    """Reads the rows of one layout.

    Args:
        by_device: Whether to tell devices apart in MQSim's format too, which MQSim does not.
    """

    def __init__(self, layout: Layout, by_device: bool) -> None:
        self._layout, roles = layout, layout.roles
        self._time, self._type, self._offset, self._size = map(roles.index, NEEDED)
        named = ("host", "device") if by_device or not layout.is_mqsim else ()
        self._device = [roles.index(role) for role in named if role in roles]
        self._ops = _MQSIM_OPS if layout.is_mqsim else _OPS

    def __call__(self, line: str) -> Traced | None:
        names, (time_ns, offset_bytes, size_bytes), is_mqsim, delimiter = self._layout
        if not (fields := fields_of(line, delimiter)):
            return None
        if len(fields) < len(names) or any(fields[len(names) :]):
            listed = ", ".join(names).replace("_", " ")
            raise ValueError(f"expected {len(names)} fields ({listed}), found {len(fields)}")
        time = whole(names[self._time], fields[self._time], time_ns)
        offset = whole(names[self._offset], fields[self._offset], offset_bytes)
        if not (size := whole(names[self._size], fields[self._size], size_bytes)):
            raise ValueError(f"the {names[self._size].replace('_', ' ')} is 0")
        if (op := self._ops.get(fields[self._type].lower())) is None:
            kinds = "0 (write) or 1 (read)" if is_mqsim else "read, write, R, W or trim"
            raise ValueError(f"the type must be {kinds}, got {fields[self._type]!r}")
        return time, "_".join([fields[i] for i in self._device]), op, offset, size


def whole(column: str, text: str, unit: int = 1) -> int:
    """`text` times `unit`. Only a time in a unit above the nanosecond may have a fraction."""
    value: int | Decimal = -1
    column = column.replace("_", " ")
    if text.isdecimal() and len(text) < 30:
        value = int(text)
    elif _HEXADECIMAL.fullmatch(text):
        value = int(text, 16)
    elif match := _DECIMAL.fullmatch(text):
        if (value := Decimal(text)) >= _ROUNDED_FROM and match[1]:
            raise ValueError(f"the {column}, {text!r}, may have been rounded by a spreadsheet")
        if unit > 1 and not unit % 10:
            value, unit = round(value * unit), 1
    if not 0 <= value * unit < 2**64 or value != int(value):
        raise ValueError(f"the {column} must be a whole number from 0 up, got {text!r}")
    return int(value) * unit
