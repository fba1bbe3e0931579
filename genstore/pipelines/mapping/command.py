"""The mapper's process: mappy, or the user's own command."""

import getopt
import importlib.util
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from genstore.errors import ConfigError
from genstore.io.child import Child, Chunks
from genstore.io.output import Outputs
from genstore.io.paths import is_file
from genstore.io.sam import Genome
from genstore.pipelines.mapping import minimap

_MATCH_SCORE = 2  # under "sr", the only preset whose exact reads are settled
_READS = "/dev/stdin"
_MINIMAP2 = re.compile(r"minimap2([-_.].*)?")
_BWA = re.compile(r"bwa(-mem2.*)?")
# The options of each that change neither which reads map nor an exact read's record.
_PLAIN_MINIMAP2, _PLAIN_BWA = ("ax:t:K:I:R:v:2YyL", ["MD", "secondary="]), "pt:K:R:v:MYC"
_PART_SIZE = re.compile(r"\s-[a2YyL]*I\s?(\d*\.?\d+(?:[eE]\d+)?)([kKmMgG]?)")
_USUAL_PART_BASES = 4e9  # in minimap2 2.24; later versions have twice as many


def words_of(mapper: str | Sequence[str] | None) -> list[str] | None:
    """The user's command as words; or None for mappy, which must then be installed."""
    if mapper is None:
        if importlib.util.find_spec("mappy") is None:
            raise ConfigError(
                "mapping needs mappy, the extra 'map': `pip install mappy`, or name another mapper"
            )
        return None
    try:
        words = shlex.split(mapper) if isinstance(mapper, str) else list(map(os.fspath, mapper))
    except (ValueError, TypeError) as error:
        raise ConfigError(f"mapper {mapper!r} is not a command: {error}") from None
    if not words:
        raise ConfigError("the mapper's command is empty")
    return words


class Style(NamedTuple):
    """How a mapper writes an exact read that has no near copy, apart from its MAPQ of 60."""

    match_score: int
    writes_md: bool


class MapperProgram:
    """The program that maps what the filters leave.

    Attributes:
        is_minimap2: With the preset's own options, so that NM knows which reads it would map.
        style: None if that is not known, so that it must get the exact reads too.
    """

    def __init__(self, words: list[str] | None, genome: Genome, preset: str) -> None:
        self._words, self._genome, self._preset = words, genome, preset
        self.is_minimap2, self._splits = words is None, False
        self.style: Style | None = None
        program = Path(words[0]).name if words else ""
        if words and _MINIMAP2.fullmatch(program):
            self._splits = _names_parts(words) or genome.provenance["bases"] > _part_bases(words)
            if self._splits and any(word.startswith(("--MD", "--cs")) for word in words):
                raise ConfigError(
                    "minimap2 would split its index, and can then write neither MD nor cs; "
                    "give it an -I larger than the reference"
                )
            options = None if self._splits else _options(words[1:], *_PLAIN_MINIMAP2)
            self.is_minimap2 = options is not None and options.get("-x", "map-ont") == preset
        if self.is_minimap2:
            self.style = Style(_MATCH_SCORE, words is None or "--MD" in words)
        elif words and _BWA.fullmatch(program) and words[1:2] == ["mem"]:
            self.style = None if _options(words[2:], _PLAIN_BWA) is None else Style(1, True)
        self._started: Child | None = None
        self._running = ExitStack()

    @contextmanager
    def running(self, mates: int, threads: int) -> Iterator[None]:
        """If it can, it starts now and builds its index meanwhile. It ends when the block does."""
        with self._running:
            if self._words is None:
                self._started = self._running.enter_context(self._mappy(mates, threads))
            elif not self._splits:
                self._started = self._running.enter_context(self._command(self._words, _READS))
            yield

    def fed(self, reads: Chunks) -> Child:
        """The process, at work on these reads."""
        if self._started is not None:
            self._started.feed(reads if self._words else minimap.as_tasks(reads))
            return self._started
        # minimap2 goes over the reads once for each part of its index, so they must be a file.
        assert self._words is not None
        folder, (program, *options) = self._genome.path.parent, self._words
        with Outputs() as outputs, closing(reads):
            file = outputs.open(folder / "reads")
            for chunk in reads:
                file.write(chunk)
        merging = [] if _names_parts(options) else ["--split-prefix", str(folder / "part")]
        words = [_READS if word == "-" else word for word in options]
        return self._running.enter_context(
            self._command([program, *merging, *words], str(folder / "reads"))
        )

    def _mappy(self, mates: int, threads: int) -> Child:
        # minimap2 reads its index at random, which goes faster on huge pages. Only glibc listens.
        tunables = os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
        arguments = minimap.__name__, self._genome.path, self._preset, mates, threads
        # If Python's streams were unbuffered, as containers often ask, then C's would be too.
        return Child.of_module("mappy", *arguments, GLIBC_TUNABLES=tunables, PYTHONUNBUFFERED="")

    def _command(self, words: list[str], reads: str) -> Child:
        if not any("{ref}" in word or "{reads}" in word or word in ("-", _READS) for word in words):
            words = [*words, "{ref}", "{reads}"]
        # Some mappers look for their index beside the reference.
        original = self._genome.original
        reference = os.fspath(original if is_file(original) else self._genome.path)
        command = [
            word.replace(_READS, reads).replace("{reads}", reads).replace("{ref}", reference)
            for word in words
        ]
        return Child(f"the mapper {words[0]}", command)


def _options(words: list[str], short: str, long: Sequence[str] = ()) -> dict[str, str] | None:
    """The options among `words`, or None if any is not one of these."""
    try:
        return dict(getopt.gnu_getopt(words, short, list(long))[0])
    except getopt.GetoptError:
        return None


def _names_parts(words: list[str]) -> bool:
    return any(word.startswith("--split-prefix") for word in words)


def _part_bases(words: list[str]) -> float:
    """minimap2's -I: the most bases in one part of its index."""
    if not (given := _PART_SIZE.findall(" ".join(words))):
        return _USUAL_PART_BASES
    number, unit = given[-1]
    return float(number) * 1000.0 ** ("kmg".index(unit.lower()) + 1 if unit else 0)
