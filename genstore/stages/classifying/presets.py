"""The classifier's parameters: genstore's own, and those that the thesis published."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from genstore import quantities
from genstore.errors import ConfigError, choose
from genstore.kernels.hashing import minhash
from genstore.kernels.hashing.calls import CallRule
from genstore.kernels.hashing.condensed import MAX_LIMIT
from genstore.kernels.hashing.minhash import Sketching
from genstore.stages.short_reads import MAX_FRAGMENT

PRESETS = ("default", "paper")
_DUST_LEVEL = 20  # dustmasker's
_READ_DUST_LEVEL = 17  # below the 18.75 that a random string of two letters scores


@dataclass(frozen=True)
class Parameters:
    """What a database is built with. The defaults are the thesis's (Sections 6.4.1 and 8.3.5)."""

    preset: str = "default"
    k: int = 16
    window: int = 127
    sketch_size: int = 16
    max_locations: int = 254

    def __post_init__(self) -> None:
        for name, low, high in [
            ("k", 1, minhash.MAX_K),
            ("window", self.k, minhash.MAX_WINDOW),
            ("sketch_size", 1, min(minhash.MAX_SIZE, self.window - self.k + 1)),
            ("max_locations", 1, MAX_LIMIT),
        ]:
            if not low <= getattr(self, name) <= high:
                raise ConfigError(f"{name} must be from {low} to {high}, got {getattr(self, name)}")

    @classmethod
    def chosen(cls, stored: "Parameters | None" = None, **options: Any) -> "Parameters":
        """From options, of which None is not given. They must agree with a database's `stored`."""
        given: dict[str, Any] = {
            name: choose(name, value, PRESETS)
            if name == "preset"
            else quantities.whole(name, value)
            for name, value in options.items()
            if value is not None
        }
        for name, value in asdict(stored).items() if stored else ():
            if given.get(name, value) != value:
                raise ConfigError(f"the database was built with {name} {value}, not {given[name]}")
        return replace(stored or cls(), **given)

    @property
    def sketching(self) -> Sketching:
        stride = self.window - self.k + 1
        return Sketching(self.k, stride, self.sketch_size, unique=self.preset != "paper")

    @property
    def dust_level(self) -> int | None:
        return None if self.preset == "paper" else _DUST_LEVEL


@dataclass(frozen=True)
class Querying:
    """How reads are sketched and called.

    Attributes:
        rivals: A top list keeps the best rival at each of these levels: "sequence", "taxon" or a
            rank.
        max_fragment: A pair spans as many windows as a read of this length would, at least.
        dust_level: Reads are masked at this level, if at all.
    """

    sketching: Sketching
    rivals: tuple[str, ...]
    rule: CallRule
    max_fragment: int = 0
    dust_level: int | None = None

    @classmethod
    def chosen(
        cls, built: Parameters, preset: str | None = None, min_hits: int | None = None
    ) -> "Querying":
        """A number given as `min_hits` holds for reads of every length."""
        size = built.sketch_size
        hits = max(min(size, 2), size // 3)  # as MetaCache sets it
        if min_hits is not None:
            hits = quantities.whole("min_hits", min_hits)
        fixed = CallRule(hits, short_hits=hits, long_factor=0.0, lead=hits, deviations=0.0)
        if choose("preset", preset or built.preset, PRESETS) == "paper":
            return cls(built.sketching._replace(unique=False), ("sequence",), fixed)
        rule = fixed._replace(lead=1, deviations=1.0)
        if min_hits is None:
            rule = rule._replace(short_hits=min(hits, 3), long_factor=0.4)
        # A read's windows straddle the genome's, whose smallest hashes are then not all its own.
        # The number of hashes below a genome window's largest varies by about its root.
        wider = min(size + round(1.5 * size**0.5), minhash.MAX_SIZE)
        sketching = built.sketching._replace(size=wider, scaled=True, unique=True)
        return cls(sketching, ("taxon", "species", "genus"), rule, MAX_FRAGMENT, _READ_DUST_LEVEL)
