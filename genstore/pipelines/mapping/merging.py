"""Joins the filter's records and the mapper's into one SAM stream, in input order.

The sample is read twice at once: ahead for the mapper, and behind for the output. So no read waits
in memory, however many the mapper takes in before it answers.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from genstore.errors import GenstoreError
from genstore.io.child import Child, Chunks
from genstore.io.sam import Genome, identifier
from genstore.io.sample import Batch, TwoPasses
from genstore.jobs import Workers
from genstore.kernels.formats import sam
from genstore.kernels.formats.fastx import QC_FAIL
from genstore.kernels.formats.labels import Labels
from genstore.kernels.formats.sam import Settled, Vocabulary
from genstore.pipelines.mapping.command import Style
from genstore.pipelines.mapping.first_pass import FirstPass
from genstore.pipelines.mapping.inspector import Inspector, with_mate_tags
from genstore.pipelines.mapping.result import MapResult

PATH_TAG = "ZP"
# In a read's comment, these describe some earlier alignment.
_STALE_TAGS = f"NM MD AS XS XA SA MC MQ UQ CG tp ms nn cm s1 s2 de rl zd cs {PATH_TAG}"
# These follow the whole read's bases: modifications, other qualities, and the instrument's signal.
_PER_BASE_TAGS = re.compile(rb"\t(?:M[MLNml]|OQ|BQ|E2|U2|[fr][ip]|ip|pw|mv):[^\t\n]*")
_MATE_NUMBER = re.compile(rb"/\d$")

# A read that was left to the mapper: where its name and tags lie, its own bits of FLAG, its length.
_Gap = tuple[int, int, int, int]


class _Read(NamedTuple):
    name: bytes
    flag: int
    length: int
    tags: bytes


class Alignments:
    """The mapper's output: its header, and then the records of one read after another.

    Attributes:
        header: Its @RG, @PG and @CO lines.
    """

    def __init__(self, mapper: Child, inspector: Inspector | None, style: Style | None) -> None:
        self._mapper, self._inspector, self.style = mapper, inspector, style
        self._lines, lines = self._whole_lines(), []
        while (line := next(self._lines, b"")).startswith(b"@"):
            lines.append(line)
        if inspector:
            try:
                inspector.check_header(lines)
            except ValueError as error:
                self._refuse(str(error))
        kept = (each.rstrip(b"\r\n") for each in lines if each.startswith((b"@RG", b"@PG", b"@CO")))
        self.header = [each.decode(errors="surrogateescape") for each in kept]
        self._advance(line)

    def take(self, reads: Sequence[_Read]) -> list[bytes]:
        """The records of the next read or pair, with one primary for each read, mate by mate."""
        name, mates = reads[0].name, [read.flag & 0xC0 for read in reads]
        records: list[list[bytes]] = [[] for _ in reads]
        waiting = set(mates)
        while self._line:
            given, flag = self._name, self._flag
            if flag & 0xC0 not in (mates if flag & 0x900 else waiting):
                break
            if given != name and _MATE_NUMBER.sub(b"", given) != _MATE_NUMBER.sub(b"", name):
                break
            _, own_flag, length, tags = reads[which := mates.index(flag & 0xC0)]
            rest = self._inspected(length, tags) if self._inspector else self._rest[:-1]
            if not flag & 0x900:
                waiting.remove(flag & 0xC0)
            elif len(rest.split(b"\t", 8)[7].strip(b"*")) != length:
                tags = _PER_BASE_TAGS.sub(b"", tags)
            records[which].append(b"%b\t%d\t%b%b" % (name, flag | own_flag, rest, tags))
            self._advance(next(self._lines, b""))
        if waiting:
            self._refuse(
                f"gave {self._excerpt()} where read {name.decode(errors='replace')!r} was due. It "
                "must write SAM with every read, in input order, and take pairs as interleaved"
            )
        if len(reads) == 1:
            return records[0]
        if self._inspector is None:  # mappy's records have MC and MQ already
            return records[0] + records[1]
        return with_mate_tags(*records) + with_mate_tags(*records[::-1])

    def finish(self) -> None:
        if self._line:
            self._refuse(f"wrote more records than there are reads: {self._excerpt()}")

    def _advance(self, line: bytes) -> None:
        self._line = line
        if line:
            try:
                self._name, flag, self._rest = line.split(b"\t", 2)
                self._flag = int(flag)
            except ValueError:
                self._refuse(f"wrote a record that is not SAM: {self._excerpt()}")

    def _inspected(self, length: int, tags: bytes) -> bytes:
        assert self._inspector is not None
        try:
            return self._inspector.checked(self._flag, self._rest[:-1], length, tags)
        except ValueError as error:
            self._refuse(f"{error}: {self._excerpt()}")

    def _whole_lines(self) -> Iterator[bytes]:
        for line in self._mapper.output:
            if line[-1:] != b"\n":  # if the mapper died, that is the thing to report
                self._mapper.finish()
                line += b"\n"
            yield line
        self._mapper.finish()

    def _excerpt(self) -> str:
        return repr(self._line[:60].decode(errors="replace")) if self._line else "nothing"

    def _refuse(self, problem: str) -> NoReturn:
        raise GenstoreError(f"{self._mapper.name} {problem}") from None


def mapper_input(passes: TwoPasses, result: MapResult) -> Chunks:
    for batch, rows in passes.second("mapping"):
        yield sam.mapper_input(batch, result._paths[rows]).data


def merged(
    passes: TwoPasses,
    result: MapResult,
    alignments: Alignments,
    genome: Genome,
    survey: FirstPass,
    command: str,
    workers: Workers,
) -> Chunks:
    groups, group = _read_groups(survey, alignments.header)
    group_tag = f"\tRG:Z:{group}" if group else ""
    words = Vocabulary(
        Labels.of(list(genome.lengths)),
        Labels.of([f"{group_tag}\t{PATH_TAG}:Z:{path.name.lower()}" for path in Settled]),
        np.frombuffer((_STALE_TAGS.replace(" ", "") + "RG" * bool(group)).encode(), np.uint8),
        *(alignments.style or Style(0, False)),
    )

    def formatted(item: tuple[Batch, slice]) -> tuple[memoryview, Iterator[_Gap]]:
        batch, placed = item[0], result._placed(item[1])
        text, bounds = sam.format_records(batch, placed, words)
        rows = np.flatnonzero(np.repeat(placed.paths == Settled.MAPPER, len(batch)))
        lengths = np.stack([mate.sequences.lengths for mate in batch], axis=1).ravel()
        flags = np.stack([mate.flags & QC_FAIL for mate in batch], axis=1).ravel()[rows]
        flags |= (0x40 << (rows & 1)) * (len(batch) - 1)
        columns = bounds[rows], bounds[rows + 1], flags, lengths[rows]
        return text.data, zip(*(column.tolist() for column in columns), strict=True)

    def read_in(text: memoryview, gap: _Gap) -> _Read:
        name, tab, tags = bytes(text[gap[0] : gap[1]]).partition(b"\t")
        return _Read(name, gap[2], gap[3], tab + tags)

    programs = [line for line in alignments.header if not line.startswith("@RG")]
    yield genome.header([*groups, *survey.history, *programs], command)
    for text, gaps in workers.map(formatted, passes.second()):
        pieces: list[bytes | memoryview] = []
        done = 0
        for gap in gaps:
            pieces.append(text[done : gap[0]])
            both = [gap, next(gaps)] if gap[2] & 0x40 else [gap]
            pieces += alignments.take([read_in(text, each) for each in both])
            done = both[-1][1]
        yield b"".join([*pieces, text[done:]])
    alignments.finish()


def _read_groups(survey: FirstPass, mappers_header: list[str]) -> tuple[list[str], str]:
    """The header's @RG lines, and the ID that every record gets if the reads have none."""
    if survey.group:
        return survey.groups, survey.group["ID"]
    own = set(map(identifier, survey.groups))
    mappers = [x for x in mappers_header if x.startswith("@RG") and identifier(x) not in own]
    return survey.groups + mappers, identifier(mappers[0]) if len(mappers) == 1 and not own else ""
