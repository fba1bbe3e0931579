from collections import Counter

from genstore.testing.reference import normalise, reverse_complement


def located(text, k):
    """Each canonical k-mer that has no N, with its start."""
    plain = normalise(text)
    windows = ((plain[i : i + k], i) for i in range(len(plain) - k + 1))
    return [(min(each, reverse_complement(each)), i) for each, i in windows if "N" not in each]


def count(texts, k):
    return dict(sorted(Counter(kmer for text in texts for kmer, _ in located(text, k)).items()))


def intersect(queries, database):
    stored = set(database)
    return [i for i, kmer in enumerate(queries) if kmer in stored]
