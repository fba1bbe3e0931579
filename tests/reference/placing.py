import re

from genstore.kernels.sequences.trimming import ADAPTERS
from genstore.testing.reference import reverse_complement
from tests.reference import minimizers

EDIT_COST, END_BONUS = 4, 7


def seeds(text):
    """Each minimizer's key, last base and strand."""
    found = minimizers.sketch(text, 15, 10, False)
    return [(m.hash * 0x9E3779B97F4A7C15 % 2**30, m.position, m.reverse) for m in found]


def subsample(text, k, spacing):
    """Each chosen k-mer in its canonical form, its start, and whether that form is the reverse."""
    text, chosen = text.upper().replace("U", "T"), []
    for start in range(len(text) - k + 1):
        if set(kmer := text[start : start + k]) <= set("ACGT"):
            core = kmer[k // 2 - 4 : k // 2] + kmer[(k + 1) // 2 :][:4]
            digits = min(core, reverse_complement(core)).translate(str.maketrans("ACGT", "0123"))
            word = (int(digits, 4) * 0x9E37 + 0x7F4B) % 2**16
            if (word ^ word >> 7) * 0x9E37 % 2**16 < 2**16 // spacing:
                other = reverse_complement(kmer)
                chosen.append((min(kmer, other), start, other < kmer))
    return chosen


def best_score(read, genome):
    """Of any stretch of the read on any of the genome, by the full table. There is no X-drop."""
    best, above = 0, [END_BONUS] * (len(genome) + 1)
    for i, base in enumerate(read, start=1):
        row = [max(0, above[0] + 1 - EDIT_COST)]
        for j, other in enumerate(genome):
            along = above[j] + 1 - EDIT_COST * (base != other)
            row.append(max(0, along, above[j + 1] + 1 - EDIT_COST, row[j] - EDIT_COST))
        best, above = max(best, max(row) + END_BONUS * (i == len(read))), row
    return best


def compare_overlaps(alignments):
    """Each is a start, a span and the set of its substitutions' places in the genome."""
    compared = discordant = 0
    for (start, span, ours), (later, length, theirs) in zip(alignments, alignments[1:]):  # noqa: B905, RUF007
        if start != later and start + span != later + length:
            shared = set(range(later, min(start + span, later + length)))
            compared += len(shared)
            discordant += len((ours ^ theirs) & shared)
    return [compared, discordant]


def insert_length(read, longest):
    if len(read) > longest:
        return len(read)
    return len(re.split("|".join(ADAPTERS), read.upper())[0].rstrip("N"))
