"""Many samples: the sheet that lists their files, and the table of species by sample."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from genstore.deferred import pd
from genstore.errors import ConfigError, InputError, warn
from genstore.io.paths import PathLike, display_name, is_file, protect
from genstore.io.reports import one_cell
from genstore.io.sample import Files, Sample, listed
from genstore.io.table import DELIMITERS, Row, Sheet, as_csv, column_names, split

Samples = Files | Mapping[str, Files]
Listing = PathLike | Mapping[str, Files]  # a sheet, or what it would say
MatrixRow = tuple[Any, ...]  # a taxid or None, a name, and a value for each sample

_SIDE = (
    "fastq{0} fq{0} shortreads{0} reads{0} read{0} r{0} mate{0} file{0} "
    "{1}absolutefilepath {1}reads {1}read {1}"
)
# The titles of each column, without punctuation. Of several in one header, the first here counts.
_TITLES = {
    "sample": "sample sampleid samplename name id",
    "reads": f"{_SIDE.format(1, 'forward')} absolutefilepath fastq reads file path",
    "mates": f"{_SIDE.format(2, 'reverse')} mates mate",
    "fasta": "fasta",
    "direction": "direction",  # QIIME 2's first manifests have a row for each mate
}
_NO_HEADER = {"sample": 0, "reads": 1, "mates": 2}
_NO_HEADER_HINT = " (no header such as sample,fastq_1,fastq_2 was found, so rows are read that way)"
_SUFFIXES = re.compile(r"(\.(f(ast)?[aq]|fna|bam|cram))?(\.(gz|bgz|bz2|xz|zst))?$", re.I)


def read_sheet(path: PathLike) -> dict[str, tuple[list[Path], list[Path] | None]]:
    """Each sample's files and their second mates, in the sheet's order.

    The start of every file is read, so that a wrong one is refused before any work is done.
    """
    sheet = Sheet(path)
    start, delimiter, columns = _layout(sheet)
    samples: dict[str, tuple[list[Path], list[Path]]] = {}
    lines: dict[tuple[int, int], int] = {}  # where each file is listed
    last: dict[str, Row] = {}
    for row in _rows(sheet, start, delimiter, columns):
        try:
            name, sides = label(row.cells["sample"].replace("\u00a0", " ")), _sides(row)
            if not name:
                raise ConfigError("the sample has no name")
            files = {side: _located(row.cells[column], path) for side, column in sides.items()}
            for side, file in files.items():
                if (identity := (file.stat().st_dev, file.stat().st_ino)) in lines:
                    raise InputError(file, f"this file is on line {lines[identity]} already")
                lines[identity], last[name] = row.line, row
                samples.setdefault(name, ([], []))[side].append(file)
            _look_at(*files.values())
        except (InputError, ConfigError) as error:
            raise row.error(f"{error}{'' if start or samples else _NO_HEADER_HINT}") from None
    if not samples:
        raise InputError(sheet.name, "the sheet lists no samples")
    for name, (first, second) in samples.items():
        if second and len(first) != len(second):
            problem = f"{name!r} has {len(first)} file(s) of reads and {len(second)} of mates"
            raise last[name].error(f"{problem}; give its pairs and single reads different names")
    return {name: (first, second or None) for name, (first, second) in samples.items()}


def _layout(sheet: Sheet) -> tuple[int, str, dict[str, int]]:
    """The header's line or 0, the delimiter, and the place of each column."""
    for number, line in enumerate(sheet.head, start=1):
        for delimiter in DELIMITERS:
            header = [title.replace("_", "") for title in column_names(line, delimiter)]
            found = {c: t for c in _TITLES for t in _TITLES[c].split()[::-1] if t in header}
            if "sample" in found and found.keys() & {"reads", "fasta"}:
                if twice := [title for title in found.values() if header.count(title) > 1]:
                    raise InputError(sheet.name, f"line {number}: {twice[0]} appears twice")
                return number, delimiter, {c: header.index(title) for c, title in found.items()}
    rows = [line for line in sheet.head if not line.startswith("#")]
    return 0, max(DELIMITERS, key=lambda d: sum(d in line for line in rows)), _NO_HEADER


def _rows(sheet: Sheet, start: int, delimiter: str, columns: Mapping[str, int]) -> Iterator[Row]:
    """Those below the header. Any other line that names a file of reads gets a warning."""

    def row_of(line: int, cells: list[str]) -> Row:
        given = {column: "".join(cells[i : i + 1]) for column, i in columns.items()}
        return Row(sheet.name, line, given, ".")

    def leave_out(row: Row, why: str) -> None:
        if row.has("reads") and _places(row.cells["reads"], sheet.name):
            warn(f"{sheet.name}: line {row.line} is left out, as it {why}")

    titles = split(sheet.head[start - 1], delimiter) if start else []
    for line, text in enumerate(sheet.head[: max(0, start - 1)], start=1):
        leave_out(row_of(line, split(text, delimiter)), "is above the header")
    for line, record in sheet.records(start, delimiter):
        row = row_of(line, cells := [cell.strip() for cell in record])
        if not any(cells) or cells == titles:
            continue
        if cells[0].startswith(("#", "```")):
            leave_out(row, "starts with #")
        elif any(cells[(width := len(titles or columns)) :]):
            raise row.error(
                f"{len(cells)} cells for {width} columns{_NO_HEADER_HINT * (not start)}"
            )
        else:
            yield row


def _sides(row: Row) -> dict[int, str]:
    """The column that holds the row's reads (0), and the one with their second mates (1)."""
    given = [column for column in ("reads", "fasta") if row.has(column)]
    if len(given) != 1:
        raise ConfigError("give FASTQ or FASTA, not both" if given else "no file of reads is given")
    if row.has("mates"):
        return {0: given[0], 1: "mates"}
    return {int(row.cells.get("direction", "").lower() == "reverse"): given[0]}


def _places(cell: str, sheet: PathLike) -> list[Path]:
    """What a cell may mean: a file beside the sheet, or one in the working folder."""
    path = os.path.expanduser(os.path.expandvars(cell))  # noqa: PTH111 - any "~name" may be a file
    places = (Path(sheet).parent / path, Path(path))
    return [place.absolute() for place in places if os.path.exists(place)]  # noqa: PTH110


def _located(cell: str, sheet: PathLike) -> Path:
    if not (places := _places(cell, sheet)):
        where = "" if Path(cell).is_absolute() else " beside the sheet or in the working folder"
        raise InputError(cell, f"no such file{where}")
    if not places[0].samefile(places[-1]):
        raise InputError(cell, f"this may be {places[0]} or {places[1]}; give its whole path")
    if places[0].is_dir():
        raise InputError(cell, "this is a folder, not a file of reads")
    protect(places[:1])
    return places[0]


def _look_at(reads: Files, reads2: Files | None = None) -> None:
    """Refuse what `Sample` refuses on opening. A pipe is left unread."""
    paths = listed(reads, reads2)
    if all(is_file(path) or (path != "-" and not Path(path).exists()) for path in paths):
        with Sample(reads, reads2, interleaved=False):
            pass


def named_samples(
    reads: Samples | None, reads2: Samples | None, sheet: Listing | None
) -> Mapping[str, tuple[Files, Files | None]]:
    """Each sample's files, from a job's `reads`, `reads2` and `samples`."""
    if isinstance(sheet, Mapping) and reads is None:
        reads, sheet = sheet, None
    if sheet is not None and reads is None and reads2 is None:
        if not isinstance(sheet, str | os.PathLike):
            raise ConfigError(f"samples is a sheet's path or maps names to files, not {sheet!r}")
        return read_sheet(sheet)
    if sheet is not None or reads is None:
        raise ConfigError("give either reads or a sheet of samples")
    if not isinstance(reads, Mapping):
        if isinstance(reads2, Mapping):
            raise ConfigError("reads2 names samples, so reads must do so too")
        return {sample_name(reads): (reads, reads2)}
    mates = {} if reads2 is None else reads2
    if not isinstance(mates, Mapping) or mates.keys() - reads.keys():
        raise ConfigError("reads2 must map names of the samples in reads to their second mates")
    named = {label(name): (files, mates.get(name)) for name, files in reads.items()}
    if not reads or "" in named or len(named) < len(reads):
        raise ConfigError("there must be a sample, and each needs a name of its own")
    for files in named.values():
        _look_at(*files)
    return named


def sample_name(reads: Files) -> str:
    """A lone sample is named after its first file."""
    name = "".join(_SUFFIXES.sub("", Path(display_name(p, "")).name) for p in listed(reads)[:1])
    return label(name) or "sample"


def label(name: object) -> str:
    return one_cell(str(name)).encode(errors="replace").decode().strip()


def matrix_csv(samples: Sequence[str], rows: Iterable[MatrixRow], rank: str = "species") -> bytes:
    """Columns go by position, so a sample may have any name, even "taxid"."""
    return as_csv(["taxid", rank, *samples], rows)


def matrix_frame(
    samples: Sequence[str], rows: Sequence[MatrixRow], rank: str = "species"
) -> "pd.DataFrame":
    """The same table, with the taxid and the name as its index."""
    taxa: Any = [pd.array([row[0] for row in rows], "Int64"), [row[1] for row in rows]]
    index = pd.MultiIndex.from_arrays(taxa, names=["taxid", rank])
    return pd.DataFrame([row[2:] for row in rows], index, pd.Index(samples, name="sample"))
