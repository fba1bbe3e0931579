from genstore.testing.reference import normalise, reverse_complement

WORD = 2**64 - 1


def hash_of(kmer):
    canonical = min(kmer, reverse_complement(kmer))
    word = (int(canonical.translate(str.maketrans("ACGT", "0123")), 4) + 1) * 0x9E3779B97F4A7C15
    return (word & WORD ^ (word & WORD) >> 32) * 0xD6E8FEB86659FD93 & WORD


def sample(text, k, spacing):
    """The hash and the last position of each k-mer that is taken."""
    text, taken = normalise(text), []
    for end in range(k, len(text) + 1):
        if "N" not in (kmer := text[end - k : end]) and hash_of(kmer) <= WORD // spacing:
            repeats = taken and taken[-1][0] == hash_of(kmer)
            taken += [] if repeats else [(hash_of(kmer), end - 1)]
    return taken[: 2 * len(text) // spacing + 32]
