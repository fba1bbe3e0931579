from collections import Counter, defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np

from genstore.testing.reference import reverse_complement
from tests.reference.minimizers import Minimizer, sketch


class Seed(NamedTuple):
    minimizer: Minimizer
    locations: list  # of (contig, position, reverse)


def build_index(contigs, scheme):
    index = defaultdict(list)
    for contig, text in enumerate(contigs):
        for m in sketch(text, *scheme):
            index[m.hash].append((contig, m.position, m.reverse))
    return dict(index)


def find_seeds(mates, index, scheme, rule):
    """The seeds of a read or pair, and the bases, probes and hits that they took."""
    minimizers = sketch(mates[0], *scheme)
    for mate in mates[1:]:
        second = sketch(reverse_complement(mate), *scheme)
        minimizers += [m._replace(position=m.position + len(mates[0])) for m in second]
    length = sum(map(len, mates))

    tally = Counter((m.hash, m.span) for m in minimizers)
    most = max(rule.max_read_repeats, np.float32(len(minimizers)) * np.float32(0.01))
    hits = [Seed(m, index[m.hash]) for m in minimizers if m.hash in index]
    seeds = _without_frequent([s for s in hits if tally[s.minimizer[:2]] <= most], length, rule)

    for taken in range(1, len(seeds) + 1):
        if sum(len(seed.locations) for seed in seeds[:taken]) >= rule.stop_at_anchors:
            seeds, length = seeds[:taken], seeds[taken - 1].minimizer.position + 1
            break
    probes = sum(m.position < length for m in minimizers)
    return seeds, (length, probes, sum(s.minimizer.position < length for s in hits))


def _without_frequent(seeds, length, rule):
    groups = [list(g) for _, g in groupby(seeds, lambda s: len(s.locations) > rule.max_occurrences)]
    kept = []
    for i, group in enumerate(groups):
        if len(group[0].locations) > rule.max_occurrences:
            start = groups[i - 1][-1].minimizer.position if i else 0
            end = groups[i + 1][0].minimizer.position if i + 1 < len(groups) else length
            quota = min(128, int((end - start) / 500 + 0.499))
            rarest = sorted(group, key=lambda seed: len(seed.locations))[:quota]
            group = [
                s for s in group if s in rarest and len(s.locations) <= rule.rescue_occurrences
            ]
        kept += group
    return kept
