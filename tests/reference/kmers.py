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


def without_overlap(first, second, k, seed=16):
    """The second mate, up to its last k-mer that reaches past the end of the first."""
    first, plain = (normalise(mate).replace("N", "A") for mate in (first, second))
    if len(first) < max(k, 2 * seed):
        return second
    tail = reverse_complement(first)
    for start in range(len(second) - seed + 1):
        for skipped in (0, seed):
            if plain[start : start + seed] == tail[skipped : skipped + seed]:
                return second[: start - skipped + k - 1] if start > skipped else ""
    return second


def first_kmers(texts, k):
    firsts = (normalise(text)[:k] for text in texts if len(text) >= k)
    return [kmer for kmer in firsts if "N" not in kmer and kmer <= reverse_complement(kmer)]
