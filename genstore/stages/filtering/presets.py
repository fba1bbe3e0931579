"""minimap2's presets, and the two rules by which the non-matching filter applies them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from genstore.errors import ConfigError, choose
from genstore.kernels.arrays import Int64s
from genstore.kernels.seeds.chaining import ChainRule, gap_costs
from genstore.kernels.seeds.minimizers import Scheme
from genstore.kernels.seeds.seeding import NEVER, SeedRule
from genstore.stages.short_reads import MAX_FRAGMENT

RULES = ("lossless", "paper")

# GenStore 4.3: M, N and h. N and h are the entries of its location and chaining buffers.
PAPER_MIN_SEEDS = 3
PAPER_BYPASS_SEEDS = 64
PAPER_LOOK_BACK = 50

# The lossless search keeps a read rather than spend more than this on it.
MAX_ANCHORS = 2**20
MAX_STEPS = 2**22

# minimap2 calls this share of the distinct minimizers frequent, in single precision.
_FREQUENT_SHARE = float(np.float32(2e-4))


@dataclass(frozen=True)
class Preset:
    """What decides whether minimap2 finds a chain. The defaults are its own, as of 2.24 to 2.31.

    Attributes:
        frequent_between: Bounds on the count above which a minimizer is frequent.
        rescue_occurrences: Frequent seeds up to this count are used where a read has no others.
        retry_occurrences: If no chain is found, the search is repeated with seeds up to this count.
    """

    name: str = "map-ont"
    scheme: Scheme = Scheme(k=15, w=10, compress_homopolymers=False)  # noqa: RUF009
    min_anchors: int = 3
    min_score: int = 40
    max_gap: int = 5000
    max_drift: int = 500
    max_fragment: int = 0
    frequent_between: tuple[int, int] = (10, 1_000_000)
    rescue_occurrences: int = 4095
    retry_occurrences: int = 0

    @property
    def short_reads(self) -> bool:
        return self.max_fragment > 0

    def check_mates(self, mates: int) -> None:
        if mates == 2 and not self.short_reads:
            raise ConfigError(
                f"these reads are pairs, and minimap2 chains pairs only under preset 'sr', "
                f"not {self.name!r}; with --no-interleaved, names do not make pairs"
            )

    def frequent_above(self, spectrum: Int64s) -> int:
        """minimap2's `mid_occ` for a reference in which `spectrum[n]` minimizers occur n times."""
        low, high = self.frequent_between
        if not spectrum.any():
            return high
        rank = int((1 - _FREQUENT_SHARE) * int(spectrum.sum()))
        at_rank = np.searchsorted(spectrum.cumsum(), rank, side="right")
        return min(max(int(at_rank) + 1, low), high)


PRESETS = {
    preset.name: preset
    for preset in [
        Preset(),
        Preset("map-pb", Scheme(19, 10, True)),
        Preset("map-hifi", Scheme(19, 19, False), max_gap=10_000, frequent_between=(50, 500)),
        Preset(
            "sr",
            Scheme(21, 11, False),
            min_anchors=2,
            min_score=25,
            max_gap=100,
            max_drift=100,
            max_fragment=MAX_FRAGMENT,
            frequent_between=(1000, 1000),
            retry_occurrences=5000,
        ),
    ]
}


def named(name: str) -> Preset:
    if str(name).strip().lower().startswith(("asm", "splice", "lr:hqae", "ava")):
        raise ConfigError(
            f"minimap2 chains differently under preset {name!r}, so the filter could lose reads; "
            f"choose from {', '.join(PRESETS)}"
        )
    return PRESETS[choose("preset", name, PRESETS)]


def listed(names: str) -> list[Preset]:
    """One preset, or several with commas between them."""
    return list(dict.fromkeys(map(named, str(names).split(","))))


@dataclass(frozen=True)
class Rule:
    """The parameters of the three steps: seeding, the seed-count filter and chaining."""

    published: bool
    seeds: SeedRule
    chains: ChainRule


def rule_for(rule: str, preset: Preset, frequent_above: int, paired: bool) -> Rule:
    lossless = _lossless(preset, frequent_above, paired)
    if rule == "lossless":
        return lossless
    # The paper replaces multiplications by shifts: 0.01 k, the slope of the gap cost in minimap2's
    # own paper, is rounded down to a power of two. Each mate is filtered as a read of its own.
    shift = math.ceil(-math.log2(0.01 * preset.scheme.k))
    drifts = range(preset.max_drift + 1)
    costs = [(drift >> shift) + (max(drift, 1).bit_length() - 1 >> 1) for drift in drifts]
    chains = lossless.chains._replace(
        gap_costs=np.array(costs, np.int32),
        mate_gap_costs=np.empty(0, np.int32),
        look_back=PAPER_LOOK_BACK,
    )
    seeds = SeedRule(frequent_above, 0, NEVER, PAPER_BYPASS_SEEDS)
    return replace(lossless, published=True, seeds=seeds, chains=chains)


def _lossless(preset: Preset, frequent_above: int, paired: bool) -> Rule:
    """Every seed that minimap2 may use, and gap costs that never exceed its own."""
    seeds = SeedRule(
        max(frequent_above, preset.retry_occurrences),
        preset.rescue_occurrences,
        frequent_above,
        NEVER,
    )
    k, reach = preset.scheme.k, max(preset.max_drift, preset.max_fragment)
    chains = ChainRule(
        min_score=preset.min_score,
        min_anchors=preset.min_anchors,
        max_gap=preset.max_gap,
        max_fragment=preset.max_fragment,
        gap_costs=gap_costs(k, preset.max_drift),
        mate_gap_costs=gap_costs(k, reach, mates=True)[: None if paired else 0],
        look_back=0,
        max_anchors=MAX_ANCHORS,
        max_steps=MAX_STEPS,
    )
    return Rule(False, seeds, chains)
