"""The default settings, and those that MetaStore takes over from Metalign."""

from dataclasses import dataclass

from genstore import quantities
from genstore.errors import ConfigError, choose
from genstore.kernels.streaming.kmers import BINS


@dataclass(frozen=True)
class ProfilePreset:
    """What `build` and `profile` do unless they are told otherwise.

    Attributes:
        sketch_size, sketch_share: In the published layout, a sketch has about that many k-mers, or
            that share of the genome's if that is more.
        min_count: Rarer k-mers of a sample are excluded.
        min_containment: If given, it alone decides whether a genome is present.
        abundance: Whether every read is aligned, or a sample.
    """

    sketch_size: int = 10_000
    sketch_share: float = 1 / 32
    min_count: int = 1
    min_containment: float | None = None
    abundance: str = "stats"


K = 60  # MetaStore II-A
# A read of 35 bases has 11 such k-mers, and a billion k-mers hit a bacterium 7 times by chance.
COMPACT_K, SPACING = 25, 64
BUCKETS = 512  # MetaStore IV-A1
IDENTITY = 0.95  # the usual bound of a species

PRESETS = {
    "default": ProfilePreset(),
    "paper": ProfilePreset(1000, 0.0, min_count=2, min_containment=0.01, abundance="map"),
}


def named(name: str | None) -> ProfilePreset:
    return PRESETS[choose("preset", "default" if name is None else name, PRESETS)]


def at_most(name: str, value: int | str, most: int) -> int:
    if (number := quantities.whole(name, value)) > most:
        raise ConfigError(f"{name} can be {most:,} at most, got {value!r}")
    return number


def buckets(count: int | str) -> int:
    """A bucket is a run of bins, so there are no more of them than bins."""
    return min(quantities.whole("buckets", count), BINS)
