"""`simulate_reads`: reproducible reads with known origins, for tests and sweeps.

Its error model is simple, and imitates no particular sequencer.
"""

from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from genstore import quantities
from genstore.errors import ConfigError, InputError, choose
from genstore.io.paths import PathLike
from genstore.io.reference import Reference
from genstore.jobs import Job, Limits, task
from genstore.kernels.arrays import Bytes
from genstore.kernels.sequences import packing

_LETTERS = np.frombuffer(b"ACGT", np.uint8)
_FRAGMENT_SPREAD = 0.1  # the standard deviation over the mean
_LONG_READ_SHAPE = 2.0  # of the gamma distribution of lengths


class _Kind(NamedTuple):
    length: int
    error_rate: float
    error_shares: tuple[float, float, float]  # substitutions, insertions, deletions


_KINDS = {
    "short": _Kind(150, 0.0015, (1, 0, 0)),  # 80% of the reads have no error
    "paired": _Kind(150, 0.0015, (1, 0, 0)),
    "long": _Kind(8000, 0.1, (0.25, 0.3, 0.45)),
}


@task(inputs="reference", outputs="out out2")
def simulate_reads(
    job: Job,
    reference: PathLike,
    out: PathLike,
    out2: PathLike | None = None,
    *,
    count: int,
    kind: str = "short",
    length: int | None = None,
    error_rate: float | None = None,
    fragment_length: int = 400,
    seed: int = 0,
    **usual: Unpack[Limits],
) -> pd.DataFrame:
    """Simulate sequencing reads as FASTQ, and return where each one came from.

    They are drawn uniformly from both strands of the reference's unambiguous stretches.

    Args:
        out2: For second mates. Without it, pairs are interleaved in `out`.
        count: The number of reads, or of pairs.
        kind: "short" and "paired" reads have one length and only substitutions. "long" reads
            vary in length, and have insertions and deletions too.
        length: By default 150, or a mean of 8,000 for long reads.
        error_rate: The chance of an error at each base. By default 0.0015, or 0.1 for long reads.
        fragment_length: For pairs, the fragments' mean length. Mates face each other.

    Returns:
        A row for each read: name, mate, contig, start and end (0-based, half-open), strand, errors.

    Examples:
        >>> import genstore as gs
        >>> phage = gs.example("lambda.fa.gz")
        >>> truth = gs.simulate_reads(phage, "reads.fq", count=100, length=150, error_rate=0)
        >>> len(truth), set(truth["end"] - truth["start"])
        (100, {150})
        >>> gs.filter_reads(phage, "reads.fq", mode="em").result.counts["exact"]
        100
    """
    kind = choose("kind", kind, _KINDS)
    model, count = _KINDS[kind], quantities.whole("count", count)
    length = quantities.whole("length", model.length if length is None else length)
    rate = quantities.parse("error_rate", model.error_rate if error_rate is None else error_rate)
    if not 0 <= rate < 1:
        raise ConfigError(f"error_rate must be at least 0 and below 1, got {error_rate!r}")
    if out2 is not None and kind != "paired":
        raise ConfigError("out2 is for second mates: it needs kind 'paired'")

    random = np.random.default_rng(seed)
    spans = np.full(count, length)
    if kind == "long":
        spans = 1 + random.gamma(_LONG_READ_SHAPE, length / _LONG_READ_SHAPE, count).astype(int)
    elif kind == "paired":
        mean = quantities.whole("fragment_length", fragment_length)
        spans = np.maximum(random.normal(mean, _FRAGMENT_SPREAD * mean, count).astype(int), length)
    genome = _Source(reference)
    if kind != "long" and genome.longest < length:
        raise InputError(reference, f"has no {length} unambiguous bases in a row")

    quality = bytes([33 + min(40, round(-10 * np.log10(max(rate, 1e-9))))])
    truth = []
    files = [job.open(path) for path in (out, out2) if path is not None]
    for number, span in enumerate(np.minimum(spans, genome.longest).tolist(), 1):
        start, reverse = genome.draw(span, random), bool(random.integers(2))
        mates = (
            _mates(start, span, length, reverse) if kind == "paired" else [(start, span, reverse)]
        )
        for mate, (start, size, reverse) in enumerate(mates):
            codes, errors = _with_errors(genome.codes(start, size, reverse), rate, model, random)
            name = f"read{number}/{mate + 1}" if kind == "paired" else f"read{number}"
            lines = [
                b"@" + name.encode(),
                _LETTERS[codes].tobytes(),
                b"+",
                quality * len(codes),
                b"",
            ]
            files[mate % len(files)].write(b"\n".join(lines))
            contig, offset = genome.locate(start)
            truth.append((name, mate + 1, contig, offset, offset + size, "+-"[reverse], errors))
    return pd.DataFrame(
        truth, columns=["name", "mate", "contig", "start", "end", "strand", "errors"]
    )


class _Source:
    def __init__(self, path: PathLike) -> None:
        self._reference = Reference(path)
        parts = [packing.pack_reference(contigs) for contigs, _ in self._reference.batches()]
        self._packed = packing.join_references(parts)
        lengths = self._packed.clean_ends - self._packed.clean_starts
        if not len(lengths):
            raise InputError(path, "has no unambiguous base")
        order = np.argsort(-lengths, kind="stable")
        self._starts, self._lengths = self._packed.clean_starts[order], lengths[order]
        self.longest = int(self._lengths[0])

    def draw(self, span: int, random: np.random.Generator) -> int:
        """A start, chosen evenly among all at which `span` bases fit."""
        places = (self._lengths[self._lengths >= span] - span + 1).cumsum()
        place = random.integers(places[-1])
        stretch = np.searchsorted(places, place, side="right")
        return int(self._starts[stretch] + place - (places[stretch - 1] if stretch else 0))

    def codes(self, start: int, size: int, reverse: bool) -> Bytes:
        positions = np.arange(start, start + size)
        codes: Bytes = (self._packed.packed[positions >> 2] >> 2 * (positions & 3) & 3).astype(
            np.uint8
        )
        return 3 - codes[::-1] if reverse else codes

    def locate(self, start: int) -> tuple[str, int]:
        contig = np.searchsorted(self._packed.contig_starts, start, side="right") - 1
        return self._reference.names[contig], start - int(self._packed.contig_starts[contig])


def _mates(start: int, span: int, length: int, reverse: bool) -> list[tuple[int, int, bool]]:
    return [(start + (span - length) * back, length, back) for back in (reverse, not reverse)]


def _with_errors(
    codes: Bytes, rate: float, kind: _Kind, random: np.random.Generator
) -> tuple[Bytes, int]:
    places = np.flatnonzero(random.random(len(codes)) < rate)
    if not len(places):
        return codes, 0
    errors = random.choice(3, len(places), p=kind.error_shares)
    substituted, inserted, deleted = (places[errors == error] for error in range(3))
    codes[substituted] = (codes[substituted] + random.integers(1, 4, len(substituted))) % 4
    copies = np.ones(len(codes), np.int64)
    copies[inserted], copies[deleted] = 2, 0
    read = np.repeat(codes, copies)
    read[copies.cumsum()[inserted] - 1] = random.integers(4, size=len(inserted))
    return read, len(places)
