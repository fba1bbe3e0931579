"""Taxonomies written as GTDB writes them: a genome and its lineage on each line."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import xxhash

from genstore.errors import InputError
from genstore.io.labels import LINEAGE_COLUMNS, Entry, LabelTable
from genstore.io.ncbi import Dump, dump_file
from genstore.io.numbers import identifier, readings, whole_number
from genstore.io.paths import PathLike, display_name
from genstore.io.taxonomy import MAIN_RANKS, Taxonomy

_RANKS = dict(zip("dpcofgs", MAIN_RANKS, strict=True)) | {"k": "kingdom", "t": "strain"}
_ORDER = "dkpcofgst"
_ROOT = 1
_TAXID_BITS = 31  # other tools keep taxids in signed 32-bit integers

Lineage = tuple[str, ...]


class LineageTable:
    """The taxa get their taxids from a hash of their lineage, so two builds agree on them.

    Where genomes are named by numbers, a taxon that has just one keeps it as its taxid.

    Attributes:
        entries: The rows whose name is `wanted`.
    """

    def __init__(self, paths: Sequence[Path], wanted: Callable[[str], bool] = bool) -> None:
        self.tables = [LabelTable(path, LINEAGE_COLUMNS) for path in paths]
        self.entries: list[Entry] = []
        lineages: dict[str, Lineage] = {}
        numbered: set[tuple[int, Lineage]] = set()
        for place, entry in (each for table in self.tables for each in table.entries()):
            if entry.label not in lineages:
                lineages[entry.label] = _checked_lineage(entry)
            lineage = lineages[entry.label]
            if lineage and not place and (n := whole_number(entry.name)) and n != _ROOT:
                numbered.add((n, lineage))
            if wanted(entry.name):
                self.entries.append(entry)
        if not any(lineages.values()):
            problem = "no line has a name and a lineage such as d__Bacteria;p__Bacillota"
            raise InputError(paths[0], problem)
        uses = Counter(part for pair in numbered for part in pair)
        self._taxids: dict[Lineage, int] = {(): _ROOT}
        self._taxids |= {path: n for n, path in numbered if uses[n] == uses[path] == 1}
        taken = {_ROOT, 0, *(n for n, _ in numbered)}
        for lineage in sorted(
            {leaf[:n] for leaf in lineages.values() for n in range(len(leaf) + 1)}
        ):
            if lineage not in self._taxids:
                self._taxids[lineage] = _hashed(";".join(lineage), taken)
        self._merged = {n: self._taxids[path] for n, path in numbered if uses[path] > uses[n] == 1}
        self._lineages = {taxid: lineage for lineage, taxid in self._taxids.items()}
        self._labels: dict[str, set[int]] = {}
        named = [(_name(lineage[-1]), lineage) for lineage in self._taxids if lineage]
        for label, lineage in (*named, *((e.name, lineages[e.label]) for e in self.entries)):
            if lineage:
                self._labels.setdefault(label, set()).add(self._taxids[lineage])

    def taxid(self, label: str) -> int:
        """That of a genome of the table, a taxon's name, a lineage or a taxid."""
        if (lineage := _lineage(label)) in self._taxids and lineage:
            return self._taxids[lineage]
        found = self._labels.get(_name(label), set())
        if not found and readings(label):
            found = self._lineages.keys() & {self._merged.get(n := identifier(label), n)}
        if len(found) != 1:
            raise LookupError(f"{label!r} is {'ambiguous' if found else 'not'} in the taxonomy")
        return min(found)

    def lineage(self, taxid: int) -> list[int]:
        """The taxids from the root down."""
        lineage = self._lineages[taxid]
        return [self._taxids[lineage[:depth]] for depth in range(len(lineage) + 1)]

    def cut(self, taxids: Iterable[int] | None = None) -> Taxonomy:
        """The lineages of those of `taxids` that are known, or the whole tree."""
        wanted = self._lineages if taxids is None else {self._merged.get(t, t) for t in taxids}
        taxa = {_ROOT: (_ROOT, "root", "no rank")}
        for leaf in (lineage for lineage, taxid in self._taxids.items() if taxid in wanted):
            for depth, taxon in enumerate(leaf):
                # Greengenes and MetaPhlAn write their top rank as a kingdom.
                letter = "d" if not depth and _letter(taxon) == "k" else _letter(taxon)
                parent, rank = self._taxids[leaf[:depth]], _RANKS.get(letter, "no rank")
                taxa[self._taxids[leaf[: depth + 1]]] = parent, _name(taxon), rank
        return Taxonomy.of(taxa, self._merged)

    def ids_beside(self, added: Taxonomy, old: Taxonomy) -> dict[int, int]:
        """The taxid that each `added` taxon is to have beside the `old` ones.

        Numbers mean something only within their table, so taxa are told by their names.
        """
        olds, news = old.taxids.tolist(), added.taxids.tolist()
        known = dict(zip(zip(old.taxids[old.parents], old.names, strict=True), olds, strict=True))
        species = {old.names[n]: olds[n] for n, rank in enumerate(old.ranks) if rank == "species"}
        ids, taken = {news[0]: olds[0]}, {0, *olds, *old.merged, *news}
        for node, taxid in enumerate(news[1:], start=1):
            name, there = added.names[node], old.node(taxid)
            if (place := (ids[news[added.parents[node]]], name)) in known:
                ids[taxid] = known[place]
            elif added.ranks[node] == "species" and name in species:  # under a renamed taxon
                ids[taxid] = species[name]
            elif there is None or old.names[there] == name:
                ids[taxid] = taxid if there is None else olds[there]
            else:
                ids[taxid] = _hashed(";".join(self._lineages[taxid]), taken)
        return ids


Source = Dump | LineageTable


def taxonomy_files(path: PathLike) -> list[Path]:
    """NCBI's dump, with nodes.dmp first; or a folder's `*taxonomy*.tsv`; or one table."""
    place = Path(display_name(path, "-"))
    folder = place.parent if place.is_file() and ".dmp" in place.suffixes else place
    if folder != place or dump_file(folder, "nodes"):
        return [dump_file(folder, "nodes") or place, *sorted(folder.glob("*.dmp*"))]
    if place.is_dir():
        tables = sorted(p for p in place.glob("[!.]*") if ".tsv" in p.name.lower())
        if not tables:
            raise InputError(place, "the folder holds neither nodes.dmp nor a lineage table (.tsv)")
        return [table for table in tables if "taxonomy" in table.name] or tables
    if {".tar", ".tgz", ".zip"} & set(place.suffixes):
        raise InputError(place, "unpack the taxonomy, and name its folder")
    if not place.exists() and str(place) != "-":
        raise InputError(place, "no such file or folder")
    return [place]


def is_dump(files: Sequence[Path]) -> bool:
    return ".dmp" in files[0].suffixes


def open_taxonomy(path: PathLike, wanted: Callable[[str], bool] = bool) -> Source:
    """Of the genomes that a lineage table names, only the `wanted` ones are remembered."""
    files = taxonomy_files(path)
    return Dump(files[0].parent) if is_dump(files) else LineageTable(files, wanted)


def read_taxonomy(path: PathLike, taxids: Iterable[int] | None = None) -> Taxonomy:
    """The lineages of those of `taxids` that are known, or the whole tree."""
    return open_taxonomy(path, lambda name: False).cut(taxids)


def _hashed(text: str, taken: set[int]) -> int:
    taxid = xxhash.xxh3_64_intdigest(text.encode()) >> (64 - _TAXID_BITS)
    while taxid in taken:
        taxid += 1
    taken.add(taxid)
    return taxid


def _checked_lineage(entry: Entry) -> Lineage:
    """Empty for a title, a comment, or a genome that was not classified."""
    if entry.name.startswith("#") or not _letter(entry.label):
        return ()
    lineage = _lineage(entry.label)
    ranks = [_ORDER.index(letter) for taxon in lineage if (letter := _letter(taxon)) in _RANKS]
    if ranks != sorted(ranks):
        raise InputError(
            entry.table, f"line {entry.line}: the ranks must go from domain to species"
        )
    return lineage


def _lineage(text: str) -> Lineage:
    """Without the ranks that have no name."""
    taxa = re.split(r";|[|,](?=\s*[a-z]__)", text)
    return tuple(t for taxon in taxa if _name(t := " ".join(taxon.split()).rstrip(",")))


def _letter(taxon: str) -> str:
    return taxon[0] if taxon[1:3] == "__" else ""


def _name(taxon: str) -> str:
    return taxon[3:] if _letter(taxon) else taxon
