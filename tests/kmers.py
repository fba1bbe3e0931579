"""Between k-mers as text and as the kernels hold them."""

import numpy as np

from genstore.kernels.streaming.kmers import KMER

_DIGITS = str.maketrans("ACGT", "0123")


def packed(texts):
    numbers = (int(text.ljust(64, "A").translate(_DIGITS), 4) for text in texts)
    return np.array([divmod(number, 2**64) for number in numbers], KMER)


def spelled(kmers, k):
    numbers = (high << 64 | low for high, low in kmers.tolist())
    return ["".join("ACGT"[number >> 126 - 2 * i & 3] for i in range(k)) for number in numbers]
