"""GenStore (Mansouri Ghiasi et al., ASPLOS 2022), from the sizes that its section 6 states."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from statistics import mean
from typing import Any

import pandas as pd

from genstore.deferred import Figure
from genstore.pipelines.filtering.estimate import estimate_filter
from genstore.ssd.config import MAP_ENTRY_BYTES, SsdConfig
from genstore.ssd.layout import map_bytes
from genstore.studies.plots import charts, layout
from genstore.studies.plots.layout import Panels
from genstore.studies.reproduction.paper import OVERRIDES, Claim, Fit, Paper
from genstore.system import hosts
from genstore.system.run import Run

_DRIVES = ("ssd-l", "ssd-m", "ssd-h")
_SOFTWARE = "minimap2-paper"
_ACCELERATORS = {"em": "gencache", "nm": "darwin"}
_READS_BYTES = {"em": 22 * 10**9, "nm": 124 * 10**8}
_FILTERED = {"em": 0.8, "nm": 0.9965}
_SIZES: dict[str, dict[str, Any]] = {
    "em": {"index": "32 GB", "reference": "7 GB"},
    "nm": {"reference": "14.6 MB"},
}


def _run(mode: str, host: str, ssd: str, times: int = 1, filtered: float | None = None) -> Run:
    return _estimate(mode, host, ssd, times, filtered or _FILTERED[mode], OVERRIDES.get())


@cache
def _estimate(mode: str, host: str, ssd: str, times: int, share: float, settings: Any) -> Run:
    system: dict[str, Any] = {"ssd": ssd, "host": host, "settings": dict(settings)}
    reads = times * _READS_BYTES[mode]
    return estimate_filter(mode=mode, reads=reads, filtered=share, **system | _SIZES[mode])


def _gain(*case: Any, placement: str = "storage", figure: str = "seconds") -> float:
    """Base's figure over that of a placement."""
    run = _run(*case)
    placed = run if placement == "storage" else run.replay(placement=placement)
    return float(getattr(run._baseline, figure) / getattr(placed, figure))


def _on_each_drive(summary: Callable[..., float], mode: str, host: str, **what: str) -> float:
    return summary(_gain(mode, host, ssd, **what) for ssd in _DRIVES)


def _logic() -> pd.DataFrame:
    """The units of both filters on eight channels."""
    runs = [_run(mode, _SOFTWARE, "ssd-l") for mode in _SIZES]
    parts = pd.concat(r.components.assign(watts=r.components["joules"] / r.seconds) for r in runs)
    return parts[(parts["area_mm2"] > 0) & ~parts.index.duplicated()]


def _map_entries() -> float:
    drive = SsdConfig(channels=1, dies_per_channel=1, page_bytes=16_000, pages_per_block=750)
    return map_bytes(drive, 30 * 10**9) / MAP_ENTRY_BYTES


def _bandwidth_ratio(ssd: str) -> float:
    """A scan that keeps nothing, outside the drive and inside it."""
    run = _run("nm", "darwin", ssd, 1, 1.0)
    return run.replay(placement="external").seconds / run.seconds


def _external_slow_down() -> float:
    return mean(1 / _gain("em", "gencache", ssd, placement="external") for ssd in _DRIVES)


def _figure(
    mode: str, title: str, table: Callable[[str, str], pd.DataFrame], ax: "Panels | None" = None
) -> "Figure":
    """The software mapper beside the accelerator."""
    mappers = {_SOFTWARE: "minimap2", "gencache": "GenCache", "darwin": "Darwin"}
    chosen = (_SOFTWARE, _ACCELERATORS[mode])
    panels = layout.panels(ax, [f"With {mappers[host]}" for host in chosen])
    for axes, host in zip(panels, chosen, strict=True):
        key = charts.bars(axes, table(mode, host), "Projected time (s)")
    return layout.finish(panels, key, f"GenStore, {title}")


def _times(runs: Mapping[str, Run], systems: Mapping[str, str]) -> pd.DataFrame:
    seconds = pd.DataFrame({label: run.compare()["seconds"] for label, run in runs.items()})
    return seconds.loc[list(systems)].rename(index=systems).rename_axis(None).T


def _by_drive(mode: str, host: str) -> pd.DataFrame:
    # Beside a software mapper GS-Ext is software too.
    outside = {"external": "GS-Ext"} if host != _SOFTWARE else {"host": "GS-Ext"}
    systems = {"base": "Base", **outside, "storage": "GS"}
    return _times({ssd.upper(): _run(mode, host, ssd) for ssd in _DRIVES}, systems)


def _by_size(mode: str, host: str) -> pd.DataFrame:
    shares = {"em": (0.75, 0.85), "nm": (0.63, 0.997)}[mode]
    runs = {
        f"{times}x\n{100 * share:g}%": _run(mode, host, "ssd-h", times, share)
        for share in shares
        for times in (1, 10, 20)
    }
    times = _times(runs, {"base": "Base", "storage": "GS"})
    return times.rename_axis("Size of the read set, and share filtered")


_POWERS = "The host's powers are assumed, and the paper's were measured but are not given. "

# fmt: off
PAPER = Paper(
    "GenStore",
    rows=[
        Claim("gs-area", "6.1", "area of the logic, 8 channels", 0.2, "mm2", "derived", 2,
            lambda: _logic()["area_mm2"].sum(), is_arithmetic=True),
        Claim("gs-power", "6.1", "power of the logic, 8 channels", 26.6, "mW", "derived", 2,
            lambda: 1e3 * _logic()["watts"].sum(), is_arithmetic=True),
        Claim("gs-ftl-entries", "4.4", "block-set map of 30 GB", 1250, "entries", "derived", 3,
            _map_entries,
            "On one die. Striped over the 128 dies of the paper's example it is 1,280, since the "
            "last, partly filled block set is then on every die.", is_arithmetic=True),
        *(
            Claim(f"gs-bandwidth-{ssd[-1]}", "3.1", f"scan rate inside over outside, {ssd.upper()}",
                published, "ratio", "derived", 5, partial(_bandwidth_ratio, ssd))
            for ssd, published in zip(_DRIVES, (19.2, 5.48, 2.74), strict=True)
        ),
        Claim("gs-em-hw-l", "6.2", "EM over GenCache, SSD-L", 3.32, "ratio", "open", None,
            partial(_gain, "em", "gencache", "ssd-l"),
            "Both sides are bound by the link, so the paper's own Equation 4 caps this at 2.54. "
            "Its figure would need 2.7 GB less to cross: a smaller reference, or no qualities."),
        Claim("gs-em-hw-m", "6.2", "EM over GenCache, SSD-M", 2.55, "ratio", "predicted", 10,
            partial(_gain, "em", "gencache", "ssd-m")),
        Claim("gs-em-hw-h", "6.2", "EM over GenCache, SSD-H", 1.52, "ratio", "fit", 10,
            partial(_gain, "em", "gencache", "ssd-h"),
            "GenCache's rate comes from the times in 3.2, whose 1.55 s are taken to include the "
            "reference. Taken as the reads alone, they give 1.24 here. The first reading was "
            "chosen with this row in view."),
        Claim("gs-em-hw-20x", "6.2", "EM over GenCache, SSD-H, 440 GB", 3.13, "ratio", "open", None,
            partial(_gain, "em", "gencache", "ssd-h", 20),
            "It rests on GenCache's rate, which is not published. A mapper as fast as the link "
            "would give 2.4."),
        Claim("gs-em-ext-hw", "6.2", "slow-down of EM outside the drive, mean of three drives", 2.1,
            "ratio", "predicted", 12, _external_slow_down),
        Claim("gs-em-sw-min", "6.2", "EM over minimap2, lowest of three drives", 2.07, "ratio",
            "fit", 5, partial(_on_each_drive, min, "em", _SOFTWARE)),
        Claim("gs-em-sw-max", "6.2", "EM over minimap2, highest of three drives", 2.45, "ratio",
            "fit", 5, partial(_on_each_drive, max, "em", _SOFTWARE)),
        Claim("gs-em-sw-1x", "6.2", "EM over minimap2, SSD-H, mean of 75% and 85% exact", 2.62,
            "ratio", "predicted", 15,
            lambda: mean(_gain("em", _SOFTWARE, "ssd-h", 1, share) for share in (0.75, 0.85))),
        *(
            Claim(f"gs-em-sw-20x-{percent}", "6.2", f"EM over minimap2, 440 GB, {percent}% exact",
                published, "ratio", "predicted", 15,
                partial(_gain, "em", _SOFTWARE, "ssd-h", 20, percent / 100))
            for percent, published in [(75, 3.46), (85, 6.05)]
        ),
        Claim("gs-nm-hw-l", "6.3", "NM over Darwin, SSD-L", 19.2, "ratio", "derived", 10,
            partial(_gain, "nm", "darwin", "ssd-l")),
        Claim("gs-nm-hw-m", "6.3", "NM over Darwin, SSD-M", 6.86, "ratio", "fit", 5,
            partial(_gain, "nm", "darwin", "ssd-m")),
        Claim("gs-nm-hw-h", "6.3", "NM over Darwin, SSD-H", 6.85, "ratio", "predicted", 10,
            partial(_gain, "nm", "darwin", "ssd-h")),
        Claim("gs-nm-ext-hw-h", "6.3", "NM outside the drive over Darwin, SSD-H", 2.5, "ratio",
            "predicted", 10, partial(_gain, "nm", "darwin", "ssd-h", placement="external")),
        Claim("gs-nm-sw-l", "6.3", "NM over minimap2, SSD-L", 22.4, "ratio", "predicted", 20,
            partial(_gain, "nm", _SOFTWARE, "ssd-l"),
            "Here minimap2 hides wholly behind the link. The measured one seems not to have."),
        Claim("gs-nm-sw-m", "6.3", "NM over minimap2, SSD-M", 29.0, "ratio", "predicted", 10,
            partial(_gain, "nm", _SOFTWARE, "ssd-m")),
        Claim("gs-nm-sw-h", "6.3", "NM over minimap2, SSD-H", 27.9, "ratio", "fit", 5,
            partial(_gain, "nm", _SOFTWARE, "ssd-h")),
        *(
            Claim(f"gs-nm-{kind}-37", "6.3", f"NM over {mapper}, SSD-H, 37% aligning", published,
                "ratio", "predicted", 15, partial(_gain, "nm", host, "ssd-h", 1, 0.63), note)
            for kind, mapper, host, published, note in [
                ("hw", "Darwin", "darwin", 2.7, "Darwin's aligning is taken to overlap its seeding "
                    "wholly. That was chosen with this row in view."),
                ("sw", "minimap2", _SOFTWARE, 1.45, "Aligning has its measured cost beside "
                    "seeding. That too was chosen with this row in view."),
            ]
        ),
        Claim("gs-em-energy", "6.4", "energy of minimap2 over EM, mean of three drives", 3.92,
            "ratio", "open", None, partial(_on_each_drive, mean, "em", _SOFTWARE, figure="joules"),
            _POWERS + "Here minimap2's start-up keeps every core busy. A real one leaves most "
            "idle, which would raise the ratio."),
        Claim("gs-nm-energy", "6.4", "energy of minimap2 over NM, mean of three drives", 27.17,
            "ratio", "open", None, partial(_on_each_drive, mean, "nm", _SOFTWARE, figure="joules"),
            _POWERS + "The paper's ratio is about its speed-up, as if the host drew as much while "
            "it waits for the drive as while it maps. Here it idles."),
    ],
    has_flash=True,
    fits=[
        Fit("gs-bandwidth-h", "the channels' arbitration, for both papers", SsdConfig.arbitration),
        Fit("gs-em-hw-h", "GenCache's overall rate (seeding and aligning each run at twice this)",
            hosts.GENCACHE_BASES_PER_S, "bases/s"),
        Fit("gs-nm-hw-m", "the drive's DRAM, in bandwidth", SsdConfig.dram_bytes_per_s, "bytes/s"),
        Fit("gs-nm-hw-m", "its burst", SsdConfig.dram_access_bytes, "bytes"),
        Fit("gs-nm-hw-m", "its random accesses", SsdConfig.dram_accesses_per_s, "a second"),
        Fit("gs-em-sw-min", "minimap2's rate on short reads, likewise",
            hosts.PAPER_SHORT_BASES_PER_S, "bases/s a core"),
        Fit("gs-em-sw-max", "minimap2's start-up, as its rate of unpacking its index",
            hosts.PAPER_INDEX_BYTES_PER_S, "bytes/s a core"),
        Fit("gs-nm-hw-m", "Darwin's rate", hosts.DARWIN_BASES_PER_S, "bases/s"),
        Fit("gs-nm-sw-h", "minimap2's rate on long reads",
            hosts.PAPER_LONG_BASES_PER_S, "bases/s a core"),
    ],
    figures={
        "genstore-09-em-by-drive": partial(_figure, "em", "Figure 9: EM by drive", _by_drive),
        "genstore-10-em-by-size": partial(_figure, "em", "Figure 10: EM on SSD-H", _by_size),
        "genstore-11-nm-by-drive": partial(_figure, "nm", "Figure 11: NM by drive", _by_drive),
        "genstore-12-nm-by-size": partial(_figure, "nm", "Figure 12: NM on SSD-H", _by_size),
    },
)
# fmt: on
