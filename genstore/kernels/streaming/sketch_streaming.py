"""K-mer Sketch Streaming (MetaStore IV-B2): sketches at several k, searched in one pass.

The first table has a row for each sketched k-mer, with the genomes whose sketch it is in. The table
of a smaller k has an element for each distinct prefix of those rows. It stores no k-mers, and only
the genomes that hold the prefix but are not listed under any longer k-mer that has it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genstore.kernels.arrays import Flags, Int64s, UInt32s, UInt64s
from genstore.kernels.compiling.jit import inlined, kernel, signed, unsigned
from genstore.kernels.streaming.kmers import Kmers, precedes, prefix_mask

_DUST_LEVEL = 2  # the mean pairs of equal triplets for each base, above which DUST masks


class Tables(NamedTuple):
    """A level is a k, the largest first. `sizes` and `genomes` hold one level after another.

    Attributes:
        rows: The sketched k-mers, ascending.
        sizes: How many genomes each element lists.
        first_sizes, first_genomes: By level and bin, where its elements start; and then the end.
    """

    rows: Kmers
    sizes: UInt32s
    genomes: UInt32s
    first_sizes: Int64s
    first_genomes: Int64s


class SketchHits(NamedTuple):
    """What a scan found.

    Attributes:
        hits: By level and genome, how many of its elements a k-mer of the intersection starts with.
        rows: Those that are in the intersection.
        queries: For each of those, its index among the sample's k-mers.
    """

    hits: Int64s
    rows: Int64s
    queries: Int64s


class Held(NamedTuple):
    """Occurrences of k-mers in genomes. One is sketched if its hash is under its genome's limit."""

    kmers: Kmers
    genomes: Int64s


class Tabulated(NamedTuple):
    """The tables of some bins, and what a genome's own sketch is made from.

    Attributes:
        elements: For each level, its elements' first rows, their sizes and their genomes.
        attributed: For each level, the genome of every attribution, listed or inherited.
        holders: The occurrences of the rows, sketched or not, as indices into the input.
        holder_rows, sketched: For each of those.
    """

    rows: Kmers
    elements: list[tuple[Int64s, Int64s, Int64s]]
    attributed: list[Int64s]
    holders: Int64s
    holder_rows: Int64s
    sketched: Flags


def sketch_hashes(kmers: Kmers) -> UInt64s:
    """Below 2^63, so that a limit of 2^63 takes every k-mer."""
    first = _mixed(kmers["high"] + np.uint64(0x9E3779B97F4A7C15))
    return _mixed(first ^ kmers["low"]) >> np.uint64(1)


def _mixed(words: UInt64s) -> UInt64s:
    """Two rounds of SplitMix64's finaliser."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    return (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)


def tabulate(held: Held, limits: UInt64s, levels: Sequence[int]) -> Tabulated:
    """A genome is credited with a prefix that it holds if a row under its own limit has it.

    So at every level a genome's elements are an even sample of it, however dense others' are.
    """
    hashes = sketch_hashes(held.kmers)
    sketched = hashes < limits[held.genomes]
    order = _near(held.kmers, sketched, levels[-1])
    order = order[np.lexsort((held.kmers["low"][order], held.kmers["high"][order]))]
    kmers, genomes, sketched = held.kmers[order], held.genomes[order], sketched[order]
    unsketched = np.uint64(2**63)
    hashes = np.where(sketched, hashes[order], unsketched)

    elements, attributed, inherited = [], [], np.zeros(len(order), np.bool_)
    for level, k in enumerate(levels):
        opens = _opens_prefix(kmers, k)
        group = opens.cumsum() - 1
        least = np.minimum.reduceat(hashes, np.flatnonzero(opens))
        is_element = least != unsketched
        element = (is_element.cumsum() - 1)[group]
        if level == 0:
            in_row, rows_of = is_element[group], element
            rows = kmers[opens & in_row]
        credited = least[group] < limits[genomes]
        pairs = element << 32 | genomes
        every = _distinct(pairs[credited])
        listed = np.setdiff1d(every, _distinct(pairs[inherited]), assume_unique=True)
        sizes = np.bincount(listed >> 32, minlength=int(is_element.sum()))
        elements.append((np.flatnonzero(_opens_prefix(rows, k)), sizes, listed & 0xFFFFFFFF))
        attributed.append(every & 0xFFFFFFFF)
        inherited = credited
    return Tabulated(rows, elements, attributed, order[in_row], rows_of[in_row], sketched[in_row])


def _near(kmers: Kmers, sketched: Flags, k: int) -> Int64s:
    """The few that may share a prefix of k bases with a sketched one. Only they need sorting."""
    bits = len(kmers).bit_length() + 2
    stems = kmers["high"] & np.uint64(prefix_mask(k)[0])
    slots = (stems * np.uint64(0x9E3779B97F4A7C15) >> 64 - bits).view(np.int64)
    taken = np.zeros(2**bits, np.bool_)
    taken[slots[sketched]] = True
    return np.flatnonzero(taken[slots])


def _opens_prefix(kmers: Kmers, k: int) -> Flags:
    opens = np.zeros(len(kmers), np.bool_)
    opens[:1] = True
    for word, mask in zip(("high", "low"), prefix_mask(k), strict=True):
        opens[1:] |= (kmers[word][1:] ^ kmers[word][:-1]) & np.uint64(mask) != 0
    return opens


def _distinct(values: Int64s) -> Int64s:
    """`np.unique`, which hashes first and takes ten times as long."""
    values = np.sort(values)
    return values.compress(np.diff(values, prepend=-1) != 0)


def low_complexity(kmers: Kmers, k: int) -> Flags:
    """By DUST's score of the whole k-mer. Such k-mers arise in unrelated genomes."""
    flags = np.empty(len(kmers), np.bool_)
    _low_complexity(kmers, k, np.empty(64, np.int64), flags)
    return flags


@kernel
def _low_complexity(kmers: Kmers, k: int, seen: Int64s, flags: Flags) -> None:
    for i in range(len(kmers)):
        high, low, pairs = kmers[i]["high"], kmers[i]["low"], 0
        seen[:] = 0
        for _ in range(k - 2):
            triplet = high >> unsigned(58)
            pairs += seen[triplet]
            seen[triplet] += 1
            high, low = high << unsigned(2) | low >> unsigned(62), low << unsigned(2)
        flags[i] = pairs > _DUST_LEVEL * (k - 3)


def retrieve(
    tables: Tables, levels: Sequence[int], bins: range, kmers: Kmers, found: Int64s, genomes: int
) -> SketchHits:
    """Stream some bins of the tables past the intersection, which is `kmers[found]`."""
    first, end = tables.first_sizes[0, [bins.start, bins.stop]]
    hits, last_credited = np.zeros((2, len(levels), genomes), np.int64)
    out = SketchHits(hits, *np.empty((2, min(end - first, len(found))), np.int64))
    masks = np.array([prefix_mask(k) for k in levels], np.uint64)
    starts = tables.first_sizes[:, bins.start], tables.first_genomes[:, bins.start]
    count = _scan(tables, end, masks, np.array(starts), kmers, found, last_credited, out)
    return SketchHits(hits, out.rows[:count], out.queries[:count])


@inlined
def _first_shared(masks: UInt64s, one: Any, other: Any) -> int:
    """The first level at which two k-mers have the same prefix, or the number of levels."""
    high, low, level = one["high"] ^ other["high"], one["low"] ^ other["low"], 0
    for i in range(len(masks)):
        level += high & masks[i, 0] | low & masks[i, 1] != 0
    return level


@kernel
def _scan(
    tables: Tables,
    end: int,
    masks: UInt64s,
    cursors: Int64s,
    kmers: Kmers,
    found: Int64s,
    last_credited: Int64s,
    out: SketchHits,
) -> int:
    """`cursors` holds each level's next element, and under that its next genome."""
    rows, levels, first = tables.rows, len(masks), cursors[0, 0]
    at = count = 0
    for row in range(first, end):
        high, low, matched = rows[row]["high"], rows[row]["low"], levels
        while at < len(found):
            query = kmers[unsigned(found[unsigned(at)])]
            if not precedes(query["high"], query["low"], high, low):
                break
            at += 1
        # If any k-mer of the intersection shares a prefix with the row, one of its neighbours does.
        for neighbour in range(max(at - 1, 0), min(at + 1, len(found))):
            matched = min(matched, _first_shared(masks, kmers[found[neighbour]], rows[row]))
        if matched == 0:
            out.rows[count], out.queries[count] = row, found[at]
            count += 1
        # The index generator: a table advances when the prefix differs from the previous row's.
        opened = levels if row == first else _first_shared(masks, rows[row - 1], rows[row])
        for level in range(opened):
            cursors[0, level] += 1
        for level in range(opened):
            start = cursors[1, level]
            cursors[1, level] += signed(tables.sizes[cursors[0, level] - 1])
            for shorter in range(max(level, matched), levels):
                for genome in tables.genomes[start : cursors[1, level]]:
                    out.hits[shorter, genome] += (
                        last_credited[shorter, genome] != cursors[0, shorter]
                    )
                    last_credited[shorter, genome] = cursors[0, shorter]
    return count
