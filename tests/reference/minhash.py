from genstore.testing.reference import minhash_of, normalise

NONE = 2**32 - 1
GOLDEN = 0x9E3779B9


def mix(word):
    word = (word ^ word >> 16) * 0x85EBCA6B & NONE
    word = (word ^ word >> 13) * 0xC2B2AE35 & NONE
    return word ^ word >> 16


def hash_of(kmer):
    return NONE if "N" in kmer else minhash_of(kmer)


def sketch(text, sketching):
    """The features of each window."""
    k, stride, size, scaled, unique = sketching
    text = normalise(text)
    hashes = [hash_of(text[i : i + k]) for i in range(len(text) - k + 1)]
    windows = []
    for start in range(0, len(hashes), stride):
        window = hashes[start : start + stride]
        taken = sorted(set(window) - {NONE})[: -(-size * len(window) // stride) if scaled else size]
        kept = [h for h in taken if not unique or window.count(h) == 1]
        windows.append([((h + 1) * 0x9E3779B1 - 1) & NONE for h in kept])
    return windows
