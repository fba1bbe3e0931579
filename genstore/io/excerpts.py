"""Reading chosen sequences of many FASTA files, in batches of a useful size."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from genstore.errors import InputError
from genstore.io.fastx import BATCH_BYTES, BATCH_RECORDS
from genstore.io.reference import Reference
from genstore.kernels.arrays import Int64s
from genstore.kernels.sequences.bases import Sequences


class Excerpts(NamedTuple):
    """Sequence `i` is record `rows[i]` of `paths[files[i]]`, and was `lengths[i]` long."""

    paths: Sequence[Path]
    files: Int64s
    rows: Int64s
    lengths: Int64s

    def select(self, chosen: slice | Int64s) -> "Excerpts":
        used, files = np.unique(self.files[chosen], return_inverse=True)
        return Excerpts(
            [self.paths[i] for i in used], files, self.rows[chosen], self.lengths[chosen]
        )

    def batches(self) -> Iterator[tuple[Sequences, int]]:
        """Runs of consecutive sequences, each with the number of its first. Files are read once."""
        held: list[Sequences] = []
        first = count = nbytes = 0
        for run, number in self._runs():
            full = nbytes + len(run.bases) > BATCH_BYTES or count > BATCH_RECORDS
            if held and (full or number != first + count):
                yield _joined(held), first
                held = []
            if not held:
                first, count, nbytes = number, 0, 0
            # A small run must not keep its file's whole buffer.
            held.append(run._replace(bases=run.bases.copy()) if _is_small(run) else run)
            count, nbytes = count + len(run.starts), nbytes + len(run.bases)
        if held:
            yield _joined(held), first

    def _runs(self) -> Iterator[tuple[Sequences, int]]:
        order = np.lexsort((self.rows, self.files))
        by_file = np.split(order, np.flatnonzero(np.diff(self.files[order])) + 1)
        for numbers in sorted(filter(len, by_file), key=np.min):
            if self.lengths[numbers].any():
                yield from self._of_file(self.paths[self.files[numbers[0]]], numbers)

    def _of_file(self, path: Path, numbers: Int64s) -> Iterator[tuple[Sequences, int]]:
        rows, done = self.rows[numbers], 0
        for (bases, starts, ends), first in Reference(path).batches():
            span = slice(done, done := int(rows.searchsorted(first + len(starts))))
            own, at = numbers[span], rows[span] - first
            if not np.array_equal(ends[at] - starts[at], self.lengths[own]):
                break
            cuts = np.flatnonzero((np.diff(own) != 1) | (np.diff(at) != 1)) + 1
            for low, high in pairwise([0, *cuts, len(own)] if len(own) else []):
                begins, stops = starts[at[low:high]], ends[at[low:high]]
                run = Sequences(bases[begins[0] : stops[-1]], begins - begins[0], stops - begins[0])
                yield run, int(own[low])
            if done == len(rows):
                return
        raise InputError(path, "the file changed while it was read")


def _is_small(run: Sequences) -> bool:
    return 2 * len(run.bases) < BATCH_BYTES


def _joined(runs: list[Sequences]) -> Sequences:
    if len(runs) == 1:
        return runs[0]
    sizes = np.array([len(run.bases) for run in runs])
    offsets = (sizes.cumsum() - sizes).repeat([len(run.starts) for run in runs])
    bases, starts, ends = map(np.concatenate, zip(*runs, strict=True))
    return Sequences(bases, starts + offsets, ends + offsets)
