"""The proper names of presets, links, placements, steps and the papers' variants.

A name is looked up under the key whose value it is, so a user's own text stays as it is.
"""

import re

from genstore.pipelines.suffixes.costs import DoublingStep
from genstore.ssd.config import SsdConfig
from genstore.ssd.link import STANDARDS
from genstore.ssd.presets import PRESETS

_LINKS = {
    link: re.sub(r"(?=\d)", " ", link.replace("sata", "SATA").replace("pcie", "PCIe"))
    for link in STANDARDS
}
_DRIVES = {drive: re.sub(r"(?<=\d)-", " ", drive.upper()) for drive in PRESETS}
_HOSTS = {
    **{name.lower(): name for name in ("INSIDER", "GenCache", "Darwin", "TopSort", "Sieve")},
    "minimap2-paper": "minimap2 (paper's rates)",
}
_MACHINES = {
    **{"dgx-1": "DGX-1", "dgx-h100": "DGX H100"},
    **{"dgx-1-quad": "DGX-1 (4 GPUs)", "dgx-1-alternative": "DGX-1 (other wiring)"},
    "p100-quad": "P100 (4 GPUs)",
}
_PUBLISHED = (
    *("MS", "MS-NOL", "MS-NIdx", "MS-Pipe", "MS-CC", "Ext-MS", "A-Opt", "A-Opt+KSS", "P-Opt"),
    *("SW-filter", "Ideal-OSF", "Ideal-ISF"),
)
_DESIGNS = {
    **{name.lower(): name for name in _PUBLISHED},
    **{"base": "Baseline", "storage": "In storage", "cores": "SSD cores"},
    **{"external": "External", "host": "Host", "posix": "Host, POSIX I/O"},
    **{"bypass": "Host, bypass", "unpipelined": "Unpipelined", "complete file": "Complete file"},
}
# The inverse suffix array (ISA) holds each suffix's rank.
_STEPS: dict[str, str] = {step: step.replace("ISA", "ranks") for step in DoublingStep}
_BY_KEY = {
    **{"ssd": _DRIVES, "ssd.link": _LINKS, "host": _HOSTS, "step": _STEPS},
    **dict.fromkeys(["machine", "gpu.preset"], _MACHINES),
    **dict.fromkeys(["variant", "placement"], _DESIGNS),
}


def proper(key: str, value: str) -> str:
    """Such as "PCIe 4" for the value `pcie4` of `ssd.link`."""
    key = "placement" if key.startswith("placement.") else key.removeprefix("settings.")
    return _BY_KEY.get(key, {}).get(value, value)


def drive_with_link(name: str) -> str:
    """Such as "SSD-L (SATA)"."""
    if name not in PRESETS:
        return name
    link = SsdConfig.preset(name).link
    return f"{_DRIVES[name]} ({'SATA' if link == 'sata3' else _LINKS[link]})"


def title(job: str) -> str:
    """A job's name. That of a chain of drive programs has `|` between theirs."""
    return f"Drive programs: {job.replace(' | ', ', then ')}" if " | " in job else job
