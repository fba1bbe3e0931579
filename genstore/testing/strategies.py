"""hypothesis strategies for sequences, reads, sorted tables, anchors and drives."""

import random
from typing import Any, NamedTuple

import numpy as np

from genstore.kernels import Anchors
from genstore.ssd import SsdConfig
from genstore.testing.reference import reverse_complement

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    error.add_note("genstore.testing.strategies needs it: pip install hypothesis")
    raise

__all__ = ["SampledRead", "anchors", "drives", "reads", "sequences", "sorted_tables"]


def _random_bases(length: int, seed: int) -> str:
    return "".join(random.Random(seed).choices("ACGT", k=length))


def sequences(
    min_size: int = 0, max_size: int = 300, *, ambiguous: bool = True
) -> st.SearchStrategy[str]:
    """Random stretches, repeats of them, tandem repeats and homopolymers.

    Args:
        ambiguous: With some lower case, U, N and other IUPAC codes too.
    """
    lengths = st.integers(1, max(1, max_size // 5))
    pieces = [
        st.builds(_random_bases, lengths, st.integers(0, 999)),
        st.builds(_random_bases, lengths, st.integers(0, 3)),  # which therefore recur
        st.builds(str.__mul__, st.text("ACGT", min_size=1, max_size=6), st.integers(1, 20)),
        *[st.text("ACGTacgtUuNnRY", min_size=1, max_size=12)] * ambiguous,
    ]
    texts = st.lists(st.one_of(pieces), max_size=5).map("".join)
    return texts.map(
        lambda text: (text + _random_bases(min_size - len(text), len(text)))[:max_size]
    )


class SampledRead(NamedTuple):
    """A read of `reference[start:end]`, or of its `reverse` complement, with so many `errors`."""

    bases: str
    start: int
    end: int
    reverse: bool
    errors: int


@st.composite
def reads(
    draw: Any,
    reference: str,
    min_size: int = 0,
    max_size: int = 150,
    *,
    error_rate: float = 0.05,
    indels: bool = True,
) -> SampledRead:
    """Pieces of `reference` from either strand, in which up to `error_rate` of the bases err."""
    length = draw(st.integers(min(min_size, len(reference)), min(max_size, len(reference))))
    start, reverse = draw(st.integers(0, len(reference) - length)), draw(st.booleans())
    bases, rng = list(reference[start : start + length]), random.Random(draw(st.integers(0, 999)))
    errors = draw(st.integers(0, min(length, int(error_rate * length))))
    for at in rng.sample(range(length), errors):
        other = rng.choice([base for base in "ACGT" if base != bases[at].upper()])
        bases[at] = rng.choice([other, "", bases[at] + other]) if indels else other
    text = reverse_complement("".join(bases)) if reverse else "".join(bases)
    return SampledRead(text, start, start + length, reverse, errors)


def sorted_tables(
    max_size: int = 100, *, bits: int = 64, unique: bool = False
) -> st.SearchStrategy[Any]:
    """Ascending arrays of uint64 below `2**bits`. Two of them often share keys."""
    top = 2**bits - 1
    ends = st.integers(0, min(20, top))
    keys = st.one_of(ends, ends.map(lambda key: top - key), st.integers(0, top))
    tables = st.lists(keys, max_size=max_size, unique=unique)
    return tables.map(lambda table: np.array(sorted(table), np.uint64))


@st.composite
def anchors(draw: Any, max_size: int = 40) -> Anchors:
    """One read's anchors, in the order of the read: a few drifting diagonals, and stray ones."""
    rows = []
    steps = st.tuples(st.integers(0, 40) | st.integers(0, 6000), st.sampled_from([0, 0, 1, -3, 90]))
    for _ in range(draw(st.integers(0, 4))):
        y, x = draw(st.integers(0, 100)), 10**6 + draw(st.integers(0, 100) | st.integers(0, 10**5))
        reverse, contig = draw(st.booleans()), draw(st.integers(0, 1))
        for step, drift in draw(st.lists(steps, max_size=max_size // 4)):
            y, x = y + step, max(0, x + (step + drift) * (-1 if reverse else 1))
            rows.append((y, x, reverse, contig))
    ys, xs, strands, contigs = np.array(sorted(rows), np.int64).reshape(-1, 4).T.copy()
    return Anchors(ys, xs, strands.astype(np.bool_), contigs)


def drives(**fixed: Any) -> st.SearchStrategy[SsdConfig]:
    """Drives of a few hundred pages, so that a short workload fills one and collects garbage.

    Args:
        fixed: A value or a strategy for any key, such as `blocks_per_plane=4096`.
    """
    keys = {
        "channels": st.integers(1, 2),
        "dies_per_channel": st.integers(1, 2),
        "planes_per_die": st.integers(1, 3),
        "blocks_per_plane": st.integers(10, 12),
        "pages_per_block": st.integers(2, 4),
        "page_bytes": st.sampled_from([1024, 2048]),
        "channel_bytes_per_s": st.sampled_from([1e7, 1.2e9]),
        "read_latency_s": st.sampled_from([3e-6, 75e-6]),
        "arbitration": st.sampled_from(["commands_first", "data_out_first"]),
        "cache_read": st.booleans(),
        "spare_fraction": 0.5,
        "gc_min_free_blocks": st.integers(2, 4),
        "read_disturb_limit": st.sampled_from([3, 100_000]),
        "link": st.sampled_from(["sata1", "pcie4"]),
        "queue_entries": st.sampled_from([2, 512]),
    } | fixed
    drawn = {k: v if isinstance(v, st.SearchStrategy) else st.just(v) for k, v in keys.items()}
    return st.builds(SsdConfig, **drawn)
