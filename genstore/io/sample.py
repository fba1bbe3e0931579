"""A sample's reads: single or paired, in one file or several."""

import os
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self

import numpy as np

from genstore.errors import ConfigError, InputError, warn
from genstore.io.ahead import Threads
from genstore.io.fastx import BATCH_BYTES, FastxReader
from genstore.io.output import Outputs
from genstore.io.pairing import WINDOW, first_pair, pairing, pooled_mates
from genstore.io.paths import PathLike, display_name, is_file
from genstore.io.pipes import read_ahead
from genstore.io.progress import progress_bar
from genstore.kernels.arrays import Int64s
from genstore.kernels.formats import fastx, names
from genstore.kernels.formats.fastx import Records

if TYPE_CHECKING:
    from tqdm import tqdm

Batch = tuple[Records, ...]  # one for each mate; a pair is never split between batches
Files = PathLike | Sequence[PathLike]

_LEAST_RATIO = 1.05  # a last line gets an end
_HINT = (
    "; give pairs and single reads apart, or take every read singly with --no-interleaved "
    "(interleaved=False)"
)
_POOLED = (
    "a list or a comma pools files as single reads. To keep pairs together, give the second as an "
    "argument of its own (reads2); to pool them without this warning, give --no-interleaved"
)


def listed(*files: Files | None) -> list[PathLike]:
    """Every path among `files`. A name with commas is a list, unless a file has that very name."""
    paths: list[PathLike] = []
    for item in files:
        if isinstance(item, str) and not os.path.lexists(item) and item.strip(","):
            paths += filter(None, item.split(","))
        elif isinstance(item, str | os.PathLike):
            paths.append(item)
        elif isinstance(item, Sequence) and not isinstance(item, bytes):
            paths += listed(*item)
        elif item is not None:
            raise ConfigError(f"reads are a path or a list of paths, not {item!r}")
    return paths


class Sample:
    """Reads its first batch at once, so that a wrong file is refused before any work is done.

    Attributes:
        paths: All of its files.
        mates: 2 for pairs, and else 1. Unless `interleaved` is given, one file holds pairs if its
            reads' flags or names say so.
        fragments: The single reads or pairs taken so far.
        headers: The @RG, @PG and @CO lines of each BAM or CRAM file that has been reached.
    """

    def __init__(
        self,
        reads: Files,
        reads2: Files | None = None,
        interleaved: bool | None = None,
        progress: bool | None = False,
        pool: Threads | None = None,
    ) -> None:
        self._sides = [listed(side) for side in (reads, reads2) if side is not None]
        self.paths = listed(*self._sides)
        self.name = " and ".join(map(display_name, self.paths))
        _check_files(self._sides, interleaved)
        self.mates = 2 if interleaved else len(self._sides)
        self.fragments = self._read_bytes = self._text_bytes = 0
        self.headers: dict[str, list[str]] = {}
        self._progress, self._interleaved, self._pool = progress, interleaved, pool
        self._bar: tqdm[NoReturn] | None = None
        with ExitStack() as opening:
            self._batches = self._read()
            opening.callback(self._batches.close)
            self._next = next(self._batches, None)
            if self.mates == 1 and interleaved is None and (pair := pooled_mates(self.paths)):
                warn(f"{' and '.join(pair)} look like mates, but {_POOLED}")
            self._files = opening.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._files.close()

    def batches(self, activity: str = "filtering") -> Iterator[Batch]:
        """Every read, once. The progress bar shows `activity`."""
        total = None
        if all(map(is_file, self.paths)):
            total = sum(Path(path).stat().st_size for path in self.paths)
        bar = progress_bar(self._progress, desc=activity, total=total, unit="B", unit_scale=True)
        self._bar = self._files.enter_context(bar)
        self._bar.update(self._read_bytes)
        while self._next is not None:
            yield self._next
            self._next = next(self._batches, None)
        self._bar.close()

    @property
    def ratio(self) -> float:
        """The bytes of text for each one read so far, or 0 if the files are not compressed."""
        ratio = self._text_bytes / max(1, self._read_bytes)
        return ratio if ratio > _LEAST_RATIO else 0.0

    @property
    def is_empty(self) -> bool:
        return not self.fragments

    def first_lengths(self) -> Iterator[Int64s]:
        """The lengths of the first reads, and of those of each later file that is not a pipe."""
        if self._next is not None:
            yield self._next[0].sequences.lengths
        for path in filter(is_file, self._sides[0][1:]):
            with FastxReader(path) as reader:
                yield reader.take().sequences.lengths

    def _advance(self, nbytes: int) -> None:
        self._read_bytes += nbytes
        if self._bar is not None:
            self._bar.update(nbytes)

    def _read(self) -> Generator[Batch, None, None]:
        formats: dict[bool, str] = {}
        for paths in zip(*self._sides, strict=True):
            with ExitStack() as stack:
                fifos = [Path(p) for p in paths if len(paths) == 2 and Path(p).is_fifo()]
                pipes = {path: stack.enter_context(read_ahead(path)) for path in fifos}
                readers = [
                    stack.enter_context(
                        FastxReader(p, self._advance, opened=pipes.get(Path(p)), pool=self._pool)
                    )
                    for p in paths
                ]
                if not self._interleaved and len(readers) == 1:
                    self._find_mates(readers[0])
                self.headers |= {r.name: r.unaligned.header for r in readers if r.unaligned}
                while len((batch := self._take(readers[0], readers[-1]))[0].starts):
                    formats |= {reader.is_fastq: reader.name for reader in readers}
                    if len(formats) > 1:  # their records could not share an output
                        raise InputError(
                            formats[False], f"this is FASTA, but {formats[True]} is FASTQ"
                        )
                    self.fragments += len(batch[0].starts)
                    self._text_bytes += sum(int(mate.sizes.sum()) for mate in batch)
                    yield batch

    def _find_mates(self, reader: FastxReader) -> None:
        """The first file with any reads decides `mates`, and the others must agree."""
        head = reader.peek(WINDOW + 2)
        if not len(head.starts):
            return
        mates = 2 if reader.unaligned and reader.unaligned.paired else 1
        if self._interleaved is None and not reader.unaligned:
            paired, single = pairing(head)
            if paired is not None and single is not None:
                raise InputError(reader.name, _mixed(head, paired), single + 1)
            mates = 1 if paired is None else 2
        if self.fragments and mates != self.mates:
            raise InputError(reader.name, "a sample cannot mix pairs with single reads", 1)
        self.mates = mates

    def _take_single(self, reader: FastxReader) -> Records:
        """Pairs that were appended to single reads would lose their mates."""
        before, records = reader.records, reader.take()
        by_names = self._interleaved is None and not reader.unaligned
        if by_names and (paired := first_pair(records)) is not None:
            raise InputError(reader.name, _mixed(records, paired), before + paired + 1)
        return records

    def _take(self, first: FastxReader, last: FastxReader) -> Batch:
        if self.mates == 1:
            return (self._take_single(first),)
        hint = _HINT if first is last and self._interleaved is None and not first.unaligned else ""
        before = last.records
        if first is last:
            both = first.take(multiple=2)
            batch, stride = (both.select(slice(0, None, 2)), both.select(slice(1, None, 2))), 2
        else:
            ones = first.take(nbytes=BATCH_BYTES // 2)
            batch, stride = (ones, last.take(max(1, len(ones.starts)), sys.maxsize)), 1
        if not (fits := names.are_mates(*batch)).all():
            row = int(fits.argmin())
            problem = out_of_step(batch, row) + hint
            raise InputError(last.name, problem, before + stride * (row + 1))
        if first is last and first.records % 2:
            raise InputError(first.name, f"the last read has no mate{hint}", first.records)
        if first.records != last.records:
            short, long = sorted((first, last), key=lambda reader: reader.records)
            problem = f"the file ends here, but {long.name} has more reads"
            raise InputError(short.name, problem, short.records + 1)
        return batch


def out_of_step(batch: Batch, row: int) -> str:
    one, two = (mate.name(row) for mate in batch)
    return (
        f"mates are out of step: {two!r} is not the mate of {one!r}, as names may differ only "
        "in a field such as /1 and /2, or _R1 and _R2"
    )


def _mixed(records: Records, paired: int) -> str:
    mates = f"{records.name(paired)!r} and {records.name(paired + 1)!r}"
    return f"the file mixes single reads with pairs such as {mates}{_HINT}"


def _check_files(sides: list[list[PathLike]], interleaved: bool | None) -> None:
    if interleaved and len(sides) == 2:
        raise ConfigError("interleaved pairs come in one file, but two were given")
    if not sides or not all(sides) or len(sides[0]) != len(sides[-1]):
        counts = " and ".join(str(len(side)) for side in sides)
        raise ConfigError(
            f"each mate needs the same number of files, and at least one; got {counts}"
        )
    for path in listed(*sides):
        if os.fspath(path) != "-" and not Path(path).exists():
            raise InputError(path, "No such file or directory")
    for first, *second in zip(*sides, strict=True):
        if second and is_file(first) and is_file(second[0]) and Path(first).samefile(second[0]):
            raise InputError(first, "one file is given for both mates; is it interleaved?")


class TwoPasses:
    """Reads a sample twice. What comes from a pipe is kept in a temporary file in between."""

    def __init__(self, sample: Sample, folder: Path) -> None:
        self.sample = sample
        self._spools = [folder / f"mate{mate}" for mate in range(sample.mates)]
        self._flags = folder / "flags"  # of each spooled read, with mates side by side
        self._stamps = self._stamp()

    @classmethod
    @contextmanager
    def over(cls, sample: Sample) -> Iterator[Self]:
        with tempfile.TemporaryDirectory(prefix="genstore-") as folder:
            yield cls(sample, Path(folder))

    def first(self) -> Iterator[Batch]:
        with Outputs() as outputs:
            spools = [] if self._stamps else [outputs.open(path) for path in self._spools]
            flags = None if self._stamps else outputs.open(self._flags)
            for batch in self.sample.batches("reading"):
                if flags is not None:
                    flags.write(np.stack([m.flags for m in batch], 1).astype(np.uint16).tobytes())
                for spool, mate in zip(spools, batch, strict=False):
                    spool.write(fastx.gather([mate], np.ones(len(mate.starts), np.bool_)).data)
                yield batch

    def second(self, activity: str = "writing") -> Iterator[tuple[Batch, slice]]:
        """Each batch, and its place among all reads or pairs."""
        sample = self.sample
        sides: Sequence[Files] = sample._sides if self._stamps else self._spools
        reads2 = sides[1] if len(sides) == 2 else None
        interleaved = sample.mates > len(sides)
        with Sample(sides[0], reads2, interleaved, sample._progress, sample._pool) as again:
            for batch in again.batches(activity):
                if again.fragments > sample.fragments:
                    break
                rows = slice(again.fragments - len(batch[0].starts), again.fragments)
                if not self._stamps:
                    self._restore_flags(batch, rows.start)
                yield batch, rows
            if again.fragments != sample.fragments or self._stamp() != self._stamps:
                raise InputError(sample.name, "changed while it was being read")

    def _restore_flags(self, batch: Batch, first: int) -> None:
        count = len(batch) * len(batch[0].starts)
        flags = np.fromfile(self._flags, np.uint16, count, offset=2 * len(batch) * first)
        for number, mate in enumerate(batch):
            mate.flags[:] = flags[number :: len(batch)]

    def _stamp(self) -> list[tuple[int, int]]:
        """Each file's size and age; or nothing, if any of them is a pipe."""
        if not all(map(is_file, self.sample.paths)):
            return []
        return [(s.st_size, s.st_mtime_ns) for s in (Path(p).stat() for p in self.sample.paths)]
