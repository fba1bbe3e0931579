"""Parses numbers with units, such as "1.2 GB/s", and formats numbers with them for display."""

import math
import numbers
import re
from decimal import Decimal

from genstore.errors import ConfigError

_DECIMAL = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "p": 10**15}
_BINARY = {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40, "pi": 2**50}
_BYTES = {p + b: n for p, n in (_DECIMAL | _BINARY).items() for b in ("", "b")}
_MILLI, _MICRO, _NANO = Decimal("1e-3"), Decimal("1e-6"), Decimal("1e-9")

# A key's name ends in its unit. Each entry: the ending, an example, the multipliers.
_DIMENSIONS: list[tuple[str, str, dict[str, int] | dict[str, Decimal]]] = [
    ("bytes_per_s", "1.2 GB/s", {f"{unit}/s": n for unit, n in _BYTES.items()}),
    ("bytes", "16 KiB", _BYTES),
    ("_per_s", "300 MHz", {p + u: n for p, n in _DECIMAL.items() for u in ("", "hz", "/s")}),
    ("_s", "52.5 us", {"s": Decimal(1), "ms": _MILLI, "us": _MICRO, "μs": _MICRO, "ns": _NANO}),
    ("watts", "80 mW", {"w": Decimal(1), "mw": _MILLI, "uw": _MICRO, "μw": _MICRO}),
    ("", "8", {}),
]
_QUANTITY = re.compile(r"\s*([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*(.*?)\s*")
_BITS = re.compile(r"[KMGT]i?b\s*/\s*s")


def parse(key: str, value: object, kind: str | None = None) -> float:
    """`value` in base units: bytes, seconds, watts. The end of `kind` or `key` says which."""
    _, example, units = next(d for d in _DIMENSIONS if (kind or key).endswith(d[0]))
    number = math.nan
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
    elif isinstance(value, str) and (match := _QUANTITY.fullmatch(value.casefold())):
        if _BITS.search(value):
            raise ConfigError(f"{key}: {value!r} reads as bits; give bytes, such as {example!r}")
        digits, unit = match[1].replace("_", ""), match[2].replace(" ", "")
        if not unit or unit in units:
            number = float(Decimal(digits) * units.get(unit, 1))
    if not math.isfinite(number):
        raise ConfigError(f"{key}: expected a value such as {example!r}, got {value!r}")
    return number


def positive(key: str, value: object, kind: str | None = None) -> float:
    number = parse(key, value, kind)
    if number <= 0:
        raise ConfigError(f"{key} must be greater than 0, got {value!r}")
    return number


def duration(key: str, value: object) -> float:
    """Seconds, from 0 up."""
    if (seconds := parse(key, value, "_s")) < 0:
        raise ConfigError(f"{key} cannot be negative, got {value!r}")
    return seconds


def whole(key: str, value: object, kind: str | None = None) -> int:
    """A count or a size of at least 1. Sizes, such as "1.3 GiB", are rounded to a byte."""
    number = positive(key, value, kind)
    if number < 1 or not (number.is_integer() or (kind or key).endswith("bytes")):
        raise ConfigError(f"{key} must be a whole number, got {value!r}")
    if number > 2**62:
        raise ConfigError(f"{key} is too large: {value!r} is past the limit of 2^62")
    return round(number)


def show(value: float, unit: str) -> str:
    """Three significant digits with an SI prefix: `show(0.0012, "s")` is "1.2 ms"."""
    value = float(f"{value:.3g}")
    if value == 0 or (unit == "s" and value >= 1):
        return f"{value:,.10g} {unit}"
    power = min(max(math.floor(math.log10(value) / 3), 0 if unit == "B" else -3), 5)
    prefix = ["n", "u", "m", "", "k", "M", "G", "T", "P"][power + 3]
    return f"{value / 1000**power:.3g} {prefix}{unit}"
