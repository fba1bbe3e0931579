"""The lossless rule beside two versions of minimap2, on reads that can map only through repeats.

The reference is the first two thirds of chromosome 20, and the reads come from repeats in the rest.
"""

import subprocess
from pathlib import Path

import mappy
import numpy as np

import genstore as gs
from benchmarks.inputs import letters

# The preset, the mates, the number of reads or pairs, and their lengths.
SETS = [
    ("sr", 1, 1_000_000, (36, 50, 75, 100, 150)),
    ("sr", 2, 200_000, (36, 50, 100, 150)),
    ("map-ont", 1, 100_000, (100, 300, 1000)),
    ("map-pb", 1, 100_000, (100, 300, 1000)),
    ("map-hifi", 1, 100_000, (100, 300, 1000)),
]
K, LEAST_COPIES = 14, 20


def main(data: Path, scratch: Path, repeats: int) -> None:
    genome, reference = letters(data / "human/chr20.fa").replace(b"N", b""), scratch / "ref.fa"
    cut = 2 * len(genome) // 3
    reference.write_bytes(b">20\n%s\n" % genome[:cut])
    places = _in_repeats(genome, cut)
    version = subprocess.check_output(["minimap2", "--version"], text=True).strip()
    for preset, mates, count, lengths in SETS:
        reads = _drawn(genome, places, mates, count, lengths)
        files = [scratch / f"{mate}.fa" for mate in range(mates)]
        for mate, file in enumerate(files):
            file.write_text("".join(f">{i}\n{read[mate]}\n" for i, read in enumerate(reads)))
        kept = gs.filter_reads(reference, *files, mode="nm", preset=preset).result.kept
        command = ["minimap2", "-t2", "-x", preset, "--secondary=no", reference, *files]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        chained = np.unique([int(line.split()[0].partition(b"/")[0]) for line in lines])
        # With no floor on the alignment's score, mappy reports nearly every chain.
        aligner = mappy.Aligner(str(reference), preset=preset, min_dp_score=0)
        lost = sum(any(aligner.map(*reads[i])) for i in np.flatnonzero(~kept))
        print(
            f"{preset}, {count:,} {'pairs' if mates == 2 else 'reads'}: {len(chained):,} map, and "
            f"{kept.sum():,} are kept. Lost: {(~kept[chained]).sum()} by minimap2 {version}, "
            f"{lost} by mappy {mappy.__version__}",
            flush=True,
        )
        assert kept[chained].all()
        assert not lost


def _in_repeats(genome: bytes, cut: int) -> np.ndarray:
    """The places after `cut` whose k-mer is common before it."""
    codes, kmers = np.frombuffer(genome, np.uint8) >> 1 & 3, np.zeros(len(genome) - K, np.uint32)
    for i in range(K):
        kmers = kmers << 2 | codes[i : i + len(kmers)]
    values, counts = np.unique(kmers[:cut], return_counts=True)
    common = np.isin(kmers[cut:-2000], values[counts >= LEAST_COPIES], kind="table")
    return cut + np.flatnonzero(common)


def _drawn(genome: bytes, places: np.ndarray, mates: int, count: int, lengths: tuple) -> list:
    """Each touches a repeat, often only with an end, and has up to 6% of substitutions."""
    rng, reads = np.random.default_rng(count), []
    for place, length in zip(rng.choice(places, count), rng.choice(lengths, count), strict=True):
        size = length if mates == 1 else rng.integers(length, 800)
        start = place - rng.integers(size - K)
        bases = np.frombuffer(genome[start : start + size], np.uint8).copy()
        errors = rng.random(size) < 0.02 * rng.integers(4)
        bases[errors] = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=errors.sum())]
        text = bases.tobytes().decode()
        ends = [text[:length], mappy.revcomp(text)[:length]][:: rng.choice([1, -1])]
        reads.append(ends[:mates])
    return reads
