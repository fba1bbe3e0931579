"""Words for keys, columns and components: `ssd.page_bytes` is "Flash page size".

A key's own name says what it is and ends in its unit, so labels are derived from the name, and a
new key needs nothing here. Names that users chose, of their units, stages and datasets, are kept.
"""

import re
from collections.abc import Collection
from dataclasses import fields
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from genstore.deferred import pd
from genstore.sim.unit import Unit
from genstore.ssd.config import SsdConfig
from genstore.stages.filtering import hardware as filtering
from genstore.stages.profiling import hardware as profiling
from genstore.studies.plots import names, style
from genstore.studies.sweeps import keys
from genstore.system.encodings import DECODER
from genstore.system.hosts import FREE_PER_S

_SPELLINGS = {
    **{word.lower(): word for word in ("SSD", "GPU", "GPUs", "CPU", "DRAM", "ECC", "PE", "IOPS")},
    **{word.lower(): word for word in ("NVLink", "PCIe", "EM", "NM")},
    **{"io": "I/O", "gc": "garbage collection", "kmer": "k-mer", "kmers": "k-mers"},
    **{"min": "minimum", "max": "maximum", "mm2": ""},
}
_IDENTIFIER = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
# The keys of a drive that describe its flash, and not its controller.
_OF_FLASH = re.compile(r"channel|die|plane|block|page|program|erase|read_(latency|command|step)")
# Words that need no noun after them to say what they measure.
_MEASURES = ("latency", "interval", "overhead", "throughput")
_FIGURES = {
    "seconds": ("time", "s"),
    "speed_up": ("speed-up", ""),
    "joules": ("energy", "J"),
    "flash_bytes": ("data read from flash", "B"),
    "link_bytes": ("data over the link", "B"),
}
_ARGUMENTS = {"filtered": "Share of reads filtered", "uses": "Uses of the same data"}
_CHOICES = {choice for field in fields(SsdConfig) for choice in field.metadata.get("choices", ())}
_BUILT_IN_UNITS = {
    unit.name
    for unit in (DECODER, *vars(filtering).values(), *vars(profiling).values())
    if isinstance(unit, Unit)
}


def words(name: str) -> str:
    """An identifier as words, such as "host DRAM" for `host_dram`. Other text stays as it is."""
    if not _IDENTIFIER.fullmatch(name):
        return name
    parts = re.sub(r"^gpu(?=\d)", "gpu_", name).split("_")
    return " ".join(_SPELLINGS.get(part, part) for part in parts).strip()


def sentence(text: str) -> str:
    """With a capital, unless it starts with a symbol such as k or p99."""
    return text if re.match(r".(\d|-|$)", text) else text[:1].upper() + text[1:]


def unit_name(name: str) -> str:
    """An accelerator: one of the papers' in words, and a user's as they named it."""
    return sentence(words(name)) if name in _BUILT_IN_UNITS else name


def component(name: str, units: Collection[str]) -> str:
    """A row of `Run.components`. `units` holds the names of those that are accelerators."""
    return unit_name(name) if name in units else sentence(words(name))


def name(key: str) -> str:
    """What a sweep's key or a column is, without its unit."""
    key = key.removeprefix("settings.")
    if key in _ARGUMENTS:
        return _ARGUMENTS[key]
    match key.split(".", 1 + key.startswith(("units.", "data."))):
        case ["scale", size]:
            return f"Size of {size}"
        case ["placement", stage]:
            return f"Placement of {stage}"
        case ["data", dataset, field]:
            return f"{'Compression ratio' if field == 'ratio' else 'Encoding'} of {dataset}"
        case ["units", unit, field]:
            return f"{unit_name(unit)} {_quantity(field)}"
        case ["ssd", field] if _OF_FLASH.match(field):
            return f"Flash {_quantity(field)}"
        case ["gpu", field] if field.startswith(("gpus_", "nvlink_")):
            return sentence(_quantity(field))
        case ["ssd" | "host" | "gpu" as section, field]:
            return sentence(f"{words(section)} {_quantity(field)}")
    return sentence(_quantity(key)) if _IDENTIFIER.fullmatch(key) else key


def _quantity(field: str) -> str:
    table, is_rate, operation = field.partition("rates.")
    if is_rate:
        return f"{words(table + 'rate')} for {words(operation)}"
    ending, noun, _ = next((row for row in keys.ENDINGS if field.endswith(row[0])), ("", "", ""))
    stem = field.removesuffix(ending)
    if stem.endswith(_MEASURES):
        noun = ""
    return words(re.sub("accesses$", "access", stem)) + noun


def unit(key: str) -> str:
    """The base unit of a key or a column, or "" for a count or a ratio."""
    if key in _FIGURES:
        return _FIGURES[key][1]
    return "mm²" if key.endswith("_mm2") else keys.unit(key)


def figure(column: str, projected: object) -> str:
    """A column of a sweep's results. Those from the simulation say so."""
    if column in _FIGURES:
        return f"{'Projected' if projected else 'Simulated'} {_FIGURES[column][0]}"
    return "Accelerator area" if column == "area_mm2" else name(column)


def value(key: str, given: Any) -> str:
    """One of a key's values, with its unit."""
    if pd.isna(given):
        return "as in the run"
    if isinstance(given, str):
        proper = names.proper(key, given)
        return words(given) if proper == given and given in _CHOICES else proper
    if key == "uses":
        return f"{given:,.0f} use{'s' * int(given != 1)}"
    if _is_rate(key, given):
        scale, shown = _rate_multiple(key, given)
        return f"{style.number(given / scale)} {shown}"
    return keys.shown(key, given).replace(" u", " µ")


def span(key: str, low: Any, high: Any) -> str:
    """A range of a key's values, such as "0.2 to 6.4 billion accesses/s"."""
    if _is_rate(key, low) and _is_rate(key, high):
        return f"{style.number(low / _rate_multiple(key, high)[0])} to {value(key, high)}"
    return f"{value(key, low)} to {value(key, high)}"


def _is_rate(key: str, given: Any) -> bool:
    return unit(key) == "/s" and isinstance(given, Real) and 0 < float(given) < FREE_PER_S


def _rate_multiple(key: str, rate: float) -> tuple[float, str]:
    """With the last word of the key, which says what is counted: "million bases/s"."""
    scale, shown = multiple("/s", float(f"{rate:.3g}"))
    noun = words(re.split(r"[._]", key.removesuffix("_per_s"))[-1])
    return scale, f"{shown.removesuffix('/s')} {noun}/s".removeprefix("1 ")


def amount(number: float, base: str) -> str:
    """A figure with the multiple of its unit that suits it, such as "3.2 mJ"."""
    scale, shown = multiple(base, float(f"{number:.3g}"))
    return f"{style.number(number / scale)} {shown}".strip()


def multiple(base: str, values: ArrayLike, binary: bool = False) -> tuple[float, str]:
    """The multiple of a unit that suits these values, and its name, such as 1e9 and "GB".

    With `binary`, sizes that are round only in powers of two are told in those.
    """
    sizes = np.abs(np.asarray(values, float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if base in ("", "mm²") or not len(sizes):
        return 1.0, "1/s" if base == "/s" else base
    typical = min(sizes.max(), 30 * np.median(sizes))
    if binary and base == "B" and not (sizes % 512).any() and (sizes % 1000).any():
        power = int(np.clip(np.log2(typical) // 10, 0, 4))
        return 1024.0**power, ["B", "KiB", "MiB", "GiB", "TiB"][power]
    least, most = -3 * (base in ("s", "J", "W")), 4 * (base != "s")
    power = int(np.clip(np.log10(typical) // 3, least, most))
    if power > least and max(10 * sizes.min(), sizes.max() / 10) < 1000.0**power:
        power -= 1  # 64 to 1,000 GB reads better than 0.064 to 1 TB
    if base == "/s":
        return 1000.0**power, ["1", "thousand", "million", "billion", "trillion"][power] + base
    return 1000.0**power, ["n", "µ", "m", "", "k", "M", "G", "T"][power + 3] + base


def with_unit(text: str, unit: str) -> str:
    """An axis label, such as "Simulated time (s)"."""
    return f"{text} ({unit})" if unit else text
