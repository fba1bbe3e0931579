from itertools import product

from genstore.testing.reference import fingerprints, normalise, reverse_complement


def fingerprint(kmer):
    """Its bucket and its 32 bits within the bucket."""
    return divmod(int(fingerprints(kmer, len(kmer)).fingerprints[0]) >> 24, 2**32)


def sorted_kmers(contigs, k):
    """The bucket, fingerprint, contig and position of every unambiguous k-mer."""
    kmers = (
        (text[i : i + k], contig, i)
        for contig, text in enumerate(map(normalise, contigs))
        for i in range(len(text) - k + 1)
    )
    return sorted((*fingerprint(kmer), contig, i) for kmer, contig, i in kmers if "N" not in kmer)


def merge_join(reads, index):
    """For each read's (fingerprint, id), its id and the locations with that fingerprint."""
    return [(id_, [at for other, at in index if other == mine]) for mine, id_ in reads]


def occurrences(read, contigs):
    """Each (contig, start, strand) at which the read occurs verbatim."""
    if "N" in normalise(read):
        return []
    return [
        (contig, start, strand)
        for contig, text in enumerate(map(normalise, contigs))
        for strand, wanted in (("+", normalise(read)), ("-", reverse_complement(read)))
        for start in range(len(text))
        if text.startswith(wanted, start)
    ]


def concordant(first, second, contigs, max_fragment):
    """Each pair of occurrences in which the mates face each other."""
    found = []
    for a, b in product(occurrences(first, contigs), occurrences(second, contigs)):
        spans = {a[2]: (a[1], a[1] + len(first)), b[2]: (b[1], b[1] + len(second))}
        if a[0] == b[0] and len(spans) == 2:
            (start, inner_end), (inner_start, end) = spans["+"], spans["-"]
            if start <= inner_start and inner_end <= end and end - start <= max_fragment:
                found.append((a, b))
    return found
