"""Tables that label genomes, sequences or reads: each row has a name, and a taxid or a lineage."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from genstore.errors import InputError
from genstore.io.lines import lines
from genstore.io.numbers import readings
from genstore.io.paths import PathLike, display_name
from genstore.io.table import DELIMITERS, Sheet, column_names, split

# The titles of the column that holds the label, the most fitting first, and without underscores.
TAXID_COLUMNS = (
    *(f"{ncbi}{tax}id" for ncbi in ("", "ncbi") for tax in ("tax", "taxon", "taxonomy")),
    *("organismtaxonomicid", "organismtaxid", "speciestaxid", "ncbispeciestaxid"),
)
LINEAGE_COLUMNS = (
    *("gtdbtaxonomy", "gtdblineage", "gtdbclassification"),
    *("classification", "lineage", "taxonomy", "taxon", "ncbitaxonomy"),
)
_NAME_COLUMN = re.compile(
    r"(user|local|ncbigenbank)?(genome|assembly|fasta|file|bin|mag|sequence|seq|contig|read)+"
    r"(id|name|path|accession)?|accession(version)?|path|ident"
)
_VAGUE_NAME_COLUMN = re.compile(r"name|id|(sample|isolate|strain)(id|name)?")
_OF_TAXA = re.compile(r"ta?x|gtdb|(ncbi|species)\W?_?id", re.IGNORECASE)
_LINEAGE = re.compile(r"[a-z]__")
_ONE_RANK = re.compile(r"[a-z]__[^;]*")
_SPACE = " "


class Entry(NamedTuple):
    name: str
    label: str
    table: str
    line: int

    def __str__(self) -> str:
        return f"line {self.line} of {self.table} ({self.name})"


class _Layout(NamedTuple):
    """`start` counts the lines above the first row."""

    start: int
    delimiter: str
    header: list[str]
    names: list[int]
    label: int


class LabelTable:
    """Goes by the header. With none, the name comes first, and then the taxid or the lineage.

    Args:
        columns: The titles that the label's column may have.
    """

    def __init__(self, path: PathLike, columns: Sequence[str]) -> None:
        self._sheet, self._columns = Sheet(path), columns
        self._of_lineages = columns == LINEAGE_COLUMNS
        self._layout = self._with_header() or self._without_header()
        self.name = self._sheet.name

    def __str__(self) -> str:
        """How it was read."""
        _, _, header, names, label = self._layout
        *titles, last = (header[i] if header else str(i + 1) for i in (*names, label))
        how = "" if header else "no header that is known, so it is read with "
        return f"{self.name} has {how}names in column {' or '.join(titles)}, and taxa in {last}"

    def entries(self, wanted: Callable[[str], bool] = bool) -> Iterator[tuple[int, Entry]]:
        """One for each name in each row, with its place among that row's names."""
        start, delimiter, header, names, label = self._layout
        empty, columns, widest = True, list(enumerate(names)), max(*names, label)
        for line, cells in self._sheet.records(start, delimiter):
            if len(cells) == 1:  # typed by hand, or from another file
                cells = next((c for d in "\t,; " if len(c := split(cells[0], d)) > 1), cells)
            if len(cells) <= widest:
                cells += [""] * widest
                cells.append("")
            empty = empty and not cells[label]
            for place, column in columns:
                if wanted(name := cells[column].strip()):
                    text = _label(cells, self._layout)
                    if header and _overflows(cells, self._layout):
                        problem = f"line {line} has more cells than the header: is a quote missing?"
                        raise InputError(self.name, problem)
                    yield place, Entry(name, text, self.name, line)
        if empty:
            what = "a lineage such as d__Bacteria;p__Bacillota" if self._of_lineages else "a taxid"
            raise InputError(self.name, f"no line has a name and then {what}")

    def _with_header(self) -> _Layout | None:
        found: list[tuple[int, _Layout]] = []
        for start, line in enumerate(self._sheet.head, 1):
            for delimiter in DELIMITERS + _SPACE:
                header = column_names(line, delimiter) if delimiter in line else []
                titles = [title.replace("_", "") for title in header]
                label = next((titles.index(c) for c in self._columns if c in titles), None)
                if label is not None and (names := self._name_columns(titles, label)):
                    layout = _Layout(start, delimiter, header, names, label)
                    plain = delimiter != _SPACE and any(map(_NAME_COLUMN.fullmatch, titles))
                    if (fit := self._fit(layout)) or plain:  # and not just a title's words
                        found.append((fit, layout))
        if not found:
            return None
        layout = max(found, key=lambda each: each[0])[1]
        if layout.header.count(title := layout.header[layout.label]) > 1:
            raise InputError(self._sheet.name, f"the column {title} appears twice")
        return layout

    def _name_columns(self, titles: list[str], label: int) -> list[int]:
        """Those with a usual title, and the first. A lineage may be named by its taxid."""
        others = [i for i, title in enumerate(titles) if title and i != label]
        numbers = [i for i in others if self._of_lineages and titles[i] in TAXID_COLUMNS[:3]]
        usual = [i for i in others if _NAME_COLUMN.fullmatch(titles[i])]
        vague = [i for i in others if _VAGUE_NAME_COLUMN.fullmatch(titles[i])]
        first = [i for i in others[:1] if "representative" not in titles[i]]
        return list(dict.fromkeys([*numbers, *(usual or vague), *first]))

    def _without_header(self) -> _Layout:
        layouts = []
        for delimiter in DELIMITERS + _SPACE:
            rows = [split(line, delimiter) for line in self._sheet.head if line[0] != "#"]
            starts = {i for row in rows for i in _lineage_starts(row)} if self._of_lineages else {1}
            layouts += [_Layout(0, delimiter, [], [int(i == 0)], i) for i in sorted(starts)]
        best = max(layouts, key=self._fit, default=_Layout(0, "\t", [], [0], 1))
        rows = [split(line, best.delimiter) for line in self._sheet.head if line.strip()]
        if all(len(row) == 4 and row[1].startswith(f"{row[0]}.") for row in rows or [[]]):
            return best._replace(names=[0, 1], label=2)  # rows of NCBI's accession2taxid
        if (titled := self._under_other_titles(best, rows)) is not None:
            return titled
        columns = [str(each.label + 1) for each in layouts if each.delimiter == best.delimiter]
        if len(columns) > 1 and best.label != 1:
            problem = (
                f"columns {' and '.join(columns)} hold lineages: title the right one `lineage`"
            )
            raise InputError(self._sheet.name, problem)
        return best

    def _under_other_titles(self, layout: _Layout, rows: list[list[str]]) -> _Layout | None:
        """Below titles that are not known, only one column may hold labels, or be titled so."""
        is_label = _LINEAGE.match if self._of_lineages else readings
        first = next((n for n, row in enumerate(rows) if any(map(is_label, row[1:]))), 0)
        if not first or len(titles := rows[first - 1]) != len(rows[first]):
            return None
        columns = [i for i, cell in enumerate(rows[first]) if i and is_label(cell)]
        if self._of_lineages:
            columns = [i for i in _lineage_starts(rows[first]) if i]
        titled = [i for i in columns if _OF_TAXA.search(titles[i])]
        if len(columns := titled or columns) > 1:
            title = "lineage" if self._of_lineages else "taxid"
            listed = " and ".join(titles[i] for i in columns)
            problem = f"the columns {listed} may each hold the taxa: title the right one `{title}`"
            raise InputError(self._sheet.name, problem)
        return layout._replace(names=[0], label=columns[0]) if columns else None

    def _fit(self, layout: _Layout) -> int:
        """How many of the first rows have a name and a likely label."""
        count = 0
        for line in self._sheet.head[layout.start :]:
            cells = split(line, layout.delimiter)
            if len(cells) > max(layout.label, min(layout.names)) and (label := cells[layout.label]):
                likely = readings(label) or _LINEAGE.match(label) or layout.delimiter == "\t"
                parts_a_lineage = not layout.header and _LINEAGE.search(cells[layout.names[0]])
                count += bool(likely and not parts_a_lineage)
        return count


def _lineage_starts(cells: list[str]) -> list[int]:
    ranks = [bool(_LINEAGE.match(cell)) for cell in cells]
    goes_on = [i and ranks[i - 1] and _ONE_RANK.fullmatch(cell) for i, cell in enumerate(cells)]
    return [i for i, rank in enumerate(ranks) if rank and not goes_on[i]]


def _label(cells: list[str], layout: _Layout) -> str:
    """The label's cell, with those after it that the delimiter has cut from it."""
    label, *rest = (cell.strip() for cell in cells[layout.label :])
    if layout.label + 1 < len(layout.header) or readings(label):
        return label
    if layout.delimiter == _SPACE:
        return " ".join([label, *rest]).strip()
    while rest and _LINEAGE.match(label) and _ONE_RANK.fullmatch(rest[0]):
        label += f";{rest.pop(0)}"
    return label


def _overflows(cells: list[str], layout: _Layout) -> bool:
    """Whether the label may have slipped out of its column, or lost digits to the next."""
    extra = [cell.strip() for cell in cells[len(layout.header) :]]
    if not any(extra):
        return False
    after = cells[layout.label + 1].strip()
    cut = (len(after) == 3 and after.isdecimal()) or _ONE_RANK.fullmatch(after)
    is_last = layout.label + 1 == len(layout.header)
    return layout.label > 1 or (bool(cut) and (after.isdecimal() or not is_last))


def assembly_report(path: PathLike) -> Iterator[Entry]:
    """The accessions and taxids in the `assembly_data_report.jsonl` of NCBI's `datasets`."""
    name = display_name(path)
    for number, line in enumerate(lines(path, longest=2**24), start=1):
        try:
            if line.strip():
                organism = (record := json.loads(line))["organism"]
                taxid = organism.get("taxId") or organism["tax_id"]
                yield Entry(str(record["accession"]), str(taxid), name, number)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            problem = f"line {number}: expected an assembly's accession and organism, in JSON"
            raise InputError(name, problem) from None
