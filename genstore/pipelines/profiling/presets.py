"""The default settings, and those that MetaStore takes over from Metalign."""

from dataclasses import dataclass

from genstore import quantities
from genstore.errors import ConfigError, choose
from genstore.kernels.streaming.kmers import BINS


@dataclass(frozen=True)
class ProfilePreset:
    """What `build` and `profile` do unless they are told otherwise.

    Attributes:
        sketch_size, sketch_share: A sketch has about that many k-mers, or that share of the
            genome's if that is more.
        min_count: Rarer k-mers of a sample are excluded.
        min_containment: If given, it alone decides whether a genome is present.
        molecules_count_once: Whether overlapping mates and duplicate reads are allowed for.
    """

    sketch_size: int = 10_000
    sketch_share: float = 1 / 32
    min_count: int = 1
    min_containment: float | None = None
    molecules_count_once: bool = True


K = 60  # MetaStore II-A
BUCKETS = 512  # MetaStore IV-A1
IDENTITY = 0.95  # the usual bound of a species

PRESETS = {
    "default": ProfilePreset(),
    "paper": ProfilePreset(
        1000, 0.0, min_count=2, min_containment=0.01, molecules_count_once=False
    ),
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
