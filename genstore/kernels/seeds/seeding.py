"""GenStore-NM's first step: a read's seeds, with frequent ones chosen as minimap2 chooses them."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genstore.kernels.arrays import Int32s, Int64s
from genstore.kernels.compiling.jit import inner, kernel, signed
from genstore.kernels.seeds import minimizers, seed_index
from genstore.kernels.seeds.minimizers import Picked, Scheme, Scratch
from genstore.kernels.seeds.seed_index import SeedIndex, Seeds
from genstore.kernels.sequences.bases import Sequences

# minimap2's choice of frequent seeds: one for each 500 bases that have no rarer seed, 128 at most;
# and no seed that makes up over 1% of its own read.
_RESCUE_SPACING = 500
_MOST_RESCUED = 128
_READ_REPEAT_SHARE = np.float32(0.01)
NEVER = 2**62

_KEPT_ROOM_SEEDS = 2**23
_this_thread = threading.local()


class SeedRule(NamedTuple):
    """Which seeds are used.

    Attributes:
        max_occurrences: Seeds with no more locations than this are all taken.
        rescue_occurrences: Where a stretch of the read has none of those, its rarest seeds are
            taken if they have no more locations than this.
        max_read_repeats: A seed is dropped if the read has it more often than this, and it is
            also over 1% of the read's minimizers.
        stop_at_anchors: Seeding stops once the seeds have this many locations.
    """

    max_occurrences: int
    rescue_occurrences: int
    max_read_repeats: int
    stop_at_anchors: int


class Seeded(NamedTuple):
    """Read `i` has `seeds[starts[i] : starts[i + 1]]`, with `anchors[i]` locations in all.

    A pair is one query: the first mate, then the reverse complement of the second.
    """

    seeds: Seeds
    starts: Int64s
    anchors: Int64s
    first_lengths: Int64s
    lengths: Int64s


class SeedWork(NamedTuple):
    """Up to where seeding stopped: bases hashed, minimizers looked up, and those found."""

    bases: int
    probes: int
    hits: int


def find_seeds(
    mates: Sequence[Sequences], index: SeedIndex, scheme: Scheme, rule: SeedRule
) -> tuple[Seeded, SeedWork]:
    """Seed a batch of reads, or of pairs. Costs O(bases), whatever the repeats."""
    lengths = np.sum([mate.lengths for mate in mates], axis=0)
    longest = int(lengths.max(initial=0))
    out = Seeded(
        _room_for(int(lengths.sum())),
        np.zeros(len(lengths) + 1, np.int64),
        np.zeros(len(lengths), np.int64),
        mates[0].lengths,
        lengths,
    )
    scratch, found = minimizers.scratch_for(scheme, longest), Picked.room_for(longest)
    spare = np.empty(6 * longest, np.int32)
    work = _find_seeds(mates[0], mates[-1], index, scheme, rule, scratch, found, spare, out)
    places, firsts, counts = out.seeds
    used = slice(out.starts[-1])
    seeds = Seeds(places[used].copy(), firsts[used].copy(), counts[used].copy())
    return out._replace(seeds=seeds), SeedWork(*work)


def _room_for(bases: int) -> Seeds:
    """A seed for every base. Few are used, and each thread keeps its room to reuse those pages."""
    if bases > _KEPT_ROOM_SEEDS:
        return Seeds.room_for(bases)
    if not hasattr(_this_thread, "room"):
        _this_thread.room = Seeds.room_for(_KEPT_ROOM_SEEDS)
    room: Seeds = _this_thread.room
    return room


@kernel
def _find_seeds(
    first: Sequences,
    second: Sequences,
    index: SeedIndex,
    scheme: Scheme,
    rule: SeedRule,
    scratch: Scratch,
    found: Picked,
    spare: Int32s,
    out: Seeded,
) -> tuple[int, int, int]:
    seeds = out.seeds
    bases = probes = hits = 0
    for read in range(len(out.lengths)):
        length, start, count = out.lengths[read], out.starts[read], signed(0)
        for mate in range(1 + (length > out.first_lengths[read])):
            reads = second if mate else first
            text, before = reads.bases[reads.starts[read] : reads.ends[read]], count
            count = minimizers.sketch(text, mate == 1, scheme, scratch, found, count)
            for i in range(before, count if mate else 0):
                found.places[i] += out.first_lengths[read] << 9
        end = seed_index.look_up(index, found, count, seeds, start)
        mine = Seeds(seeds.places[start:end], seeds.firsts[start:end], seeds.counts[start:end])
        most_repeats = max(rule.max_read_repeats, int(np.float32(count) * _READ_REPEAT_SHARE))
        if end - start > most_repeats:
            _drop_read_repeats(mine, most_repeats, spare)
        _drop_frequent(mine, length, rule)

        kept, anchors = start, 0
        for i in range(start, end):
            hits += 1
            if seeds.counts[i]:
                seeds.places[kept], seeds.firsts[kept] = seeds.places[i], seeds.firsts[i]
                seeds.counts[kept] = seeds.counts[i]
                anchors += seeds.counts[i]
                kept += 1
                if anchors >= rule.stop_at_anchors:
                    length = (seeds.places[i] >> 9) + 1
                    while found.places[count - 1] >> 9 >= length:
                        count -= 1
                    break
        out.starts[read + 1], out.anchors[read] = kept, anchors
        bases, probes = bases + length, probes + count
    return bases, probes, hits


@inner
def _drop_read_repeats(seeds: Seeds, most: int, spare: Int32s) -> None:
    """Zero the counts of seeds that the read has more than `most` times, with equal spans."""
    n, size = len(seeds.counts), 2
    while size < 2 * n:
        size *= 2
    leaders, tallies, slots = spare[:n], spare[n : 2 * n], spare[2 * n : 2 * n + size]
    slots[:] = -1
    for i in range(n):
        first, span = signed(seeds.firsts[i]), seeds.places[i] & 0x1FE
        slot = ((first << 9 | span) * 0x2545F4914F6CDD1D >> 32) & (size - 1)
        while slots[slot] >= 0 and (
            seeds.firsts[slots[slot]] != first or seeds.places[slots[slot]] & 0x1FE != span
        ):
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], tallies[i] = i, 0
        leaders[i] = slots[slot]
        tallies[leaders[i]] += 1
    for i in range(n):
        if tallies[leaders[i]] > most:
            seeds.counts[i] = 0


@inner
def _drop_frequent(seeds: Seeds, length: int, rule: SeedRule) -> None:
    """Zero the counts of frequent seeds, but for the rarest in each streak of them."""
    counts, n = seeds.counts, len(seeds.counts)
    streak_start = streak_position = 0
    for i in range(n + 1):
        if i < n and not 0 < counts[i] <= rule.max_occurrences:
            continue
        position = seeds.places[i] >> 9 if i < n else length
        if i > streak_start:
            quota = int((position - streak_position) / _RESCUE_SPACING + 0.499)
            # Rank by count, then by place. Find the rank of the last seed within the quota.
            last = 0
            for _ in range(min(quota, _MOST_RESCUED)):
                following = NEVER
                for j in range(streak_start, i):
                    rank = signed(counts[j]) << 32 | j
                    if 0 < counts[j] <= rule.rescue_occurrences and last < rank < following:
                        following = rank
                if following == NEVER:
                    break
                last = following
            for j in range(streak_start, i):
                if counts[j] > rule.rescue_occurrences or (signed(counts[j]) << 32 | j) > last:
                    counts[j] = 0
        streak_start, streak_position = i + 1, position
