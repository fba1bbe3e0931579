"""The seed map, and the bound on an exact read's MAPQ, over lists."""

import math
from collections import Counter
from itertools import pairwise

from tests.reference.minimizers import sketch

NONE, UNIQUE, REPEATED, FREQUENT = range(4)


def marks(contigs, k, w, frequent_above):
    """For each contig, the mark of each base."""
    sketches = [sketch(contig, k, w, False) for contig in contigs]
    counts = Counter(seed.hash for seeds in sketches for seed in seeds)
    found = [[NONE] * len(contig) for contig in contigs]
    for row, seeds in zip(found, sketches, strict=True):
        for seed in seeds:
            n = counts[seed.hash]
            row[seed.position] = UNIQUE if n == 1 else REPEATED if n <= frequent_above else FREQUENT
    return found


def covered(ends, k):
    return len({end - i for end in ends for i in range(k)})


def seeds(row, start, end, rule):
    """The ends of the anchors that a read surely has, and the bases of two kinds of seeds."""
    k, w = rule.k, rule.w
    ends = [i for i in range(start + k - 1, end) if row[i] != NONE]
    opening, closing = [i for i in ends if i < start + k - 1 + w], [i for i in ends if i >= end - w]
    anchors = [i for i in ends if i not in opening + closing and row[i] != FREQUENT]
    if opening and FREQUENT not in [row[i] for i in opening]:
        anchors.insert(0, opening[-1])
    if anchors and closing and FREQUENT not in [row[i] for i in closing]:
        anchors.append(closing[0])
    usable = (
        end - start - k + 1 >= 2 * w
        and UNIQUE in row[start + k + w - 2 : end - w + 1]
        and all(b - a + 2 * w <= rule.max_gap for a, b in pairwise(anchors))
    )
    repeated, frequent = ([i for i in ends if row[i] == kind] for kind in (REPEATED, FREQUENT))
    return anchors * usable, covered(repeated, k), covered(frequent, k)


def least_mapq(score, anchors, rival, frequent, length):
    if frequent > 150 or score <= max(rival, 25):
        return 0
    weight = 40 * min(min(1, score / 100) * score / (score + frequent), anchors / 10)
    return weight * (1 - max(rival, 25) / score) * math.log(length) - 16 * (rival >= 25)


def is_certain(row, places, rule):
    """`places` are the start and end of a read, or of two mates."""
    places = sorted(places, key=lambda place: place[0])
    chains, rivals, frequents = zip(*(seeds(row, *place, rule) for place in places), strict=True)
    if not all(chains):
        return False
    lengths = [end - start for start, end in places]
    scores, shared = [covered(chain, rule.k) for chain in chains], 0
    if len(places) == 2:
        (_, end), (start, _) = places
        on_reference = chains[1][0] - chains[0][-1]
        on_query = end - chains[0][-1] + chains[1][0] - start
        if max(on_reference, on_query) <= max(rule.max_gap, rule.max_fragment - sum(lengths)):
            scores = [sum(scores) - max(0, rule.k - on_reference) - 10] * 2
        elif any(frequents):
            return False
        if end - start > rule.k and end - start + 10 >= 0.2 * scores[0]:
            return False
        shared = sum(mark != NONE for mark in row[start + rule.k - 1 : end])
    return all(
        least_mapq(score, len(chain) - shared, sum(rivals), sum(frequents), length) > 60
        for score, chain, length in zip(scores, chains, lengths, strict=True)
    )
