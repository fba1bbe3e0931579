"""Sequences, files and strategies that many tests share."""

import random

import numpy as np

from genstore.kernels.sequences.bases import Sequences
from genstore.testing import strategies
from genstore.testing.reference import reverse_complement


def as_sequences(texts):
    ends = np.cumsum([len(text) for text in texts], dtype=np.int64)
    bases = np.frombuffer(bytearray("".join(texts), "ascii"), np.uint8)
    return Sequences(bases, ends - np.array([len(text) for text in texts], np.int64), ends)


def random_dna(length, rng):
    rng = random.Random(rng) if isinstance(rng, int) else rng
    return "".join(rng.choices("ACGT", k=length))


def mutate(text, rate, rng, indels=True):
    out = []
    for base in text:
        error = (
            rng.choice(["sub", "ins", "del"] if indels else ["sub"])
            if rng.random() < rate
            else None
        )
        if error == "sub":
            out.append(rng.choice([other for other in "ACGT" if other != base]))
        elif error != "del":
            out.append(base + (rng.choice("ACGT") if error else ""))
    return "".join(out)


def either_strand(text, rng):
    return reverse_complement(text) if rng.random() < 0.5 else text


def write_fasta(path, texts):
    path.write_text("".join(f">c{i}\n{text}\n" for i, text in enumerate(texts)))
    return path


def fastq(texts, suffix=""):
    return "".join(f"@r{i}{suffix}\n{text}\n+\n{'I' * len(text)}\n" for i, text in enumerate(texts))


def write_fastq(path, texts, suffix=""):
    path.write_text(fastq(texts, suffix))
    return path


def dna(longest_piece=60, pieces=5):
    return strategies.sequences(max_size=longest_piece * pieces)


def piece_of(contigs, rng, longest):
    text = rng.choice(contigs)
    start = rng.randint(0, len(text))
    return text[start : start + rng.randint(0, longest)]
