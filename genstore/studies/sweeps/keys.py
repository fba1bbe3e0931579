"""Parses and formats the values of a sweep's keys, by the unit that ends each key's name."""

import numbers

from genstore import quantities
from genstore.errors import ConfigError
from genstore.system.hosts import FREE_PER_S

# The ending, what the key then is, and its unit.
ENDINGS = [
    ("_bytes_per_s", " bandwidth", "B/s"),
    ("_bytes", " size", "B"),
    ("_per_s", " rate", "/s"),
    ("_s", " time", "s"),
    ("_watts", " power", "W"),
]


def unit(key: str) -> str:
    if key.startswith("scale."):
        return "B"
    if "rates." in key:
        return "/s"
    return next((unit for ending, _, unit in ENDINGS if key.endswith(ending)), "")


def parsed(key: str, value: object) -> float:
    """In bytes, seconds or watts."""
    try:
        return quantities.parse(key, value, "_per_s" if "rates." in key else None)
    except ConfigError:  # a size's name need not end in its unit
        if unit(key) not in ("", "B"):
            raise
        return quantities.parse(key, value, "bytes")


def shown(key: str, value: object) -> str:
    """A number gets its key's unit. Anything else stays as it was given."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        return str(value)
    if (number := float(value)) >= FREE_PER_S:
        return "no limit"
    if unit(key) == "B" and number % 1000 and number >= 1024:  # a power of two is told as one
        for power, prefix in reversed(list(enumerate(["KiB", "MiB", "GiB", "TiB"], 1))):
            if number % 1024**power == 0:
                return f"{number / 1024**power:,.0f} {prefix}"
    if unit(key) and number >= 0:
        return quantities.show(number, unit(key))
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
