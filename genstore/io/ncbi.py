"""NCBI's taxonomy dump. Of its millions of taxa, only those asked for become Python objects."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genstore.errors import InputError
from genstore.io.compression import CODECS
from genstore.io.lines import lines
from genstore.io.numbers import identifier
from genstore.io.taxonomy import Taxonomy

_NODE = np.dtype([("taxid", "i8"), ("parent", "i8"), ("rank", "S24")])
_MERGE = np.dtype([("old", "i8"), ("new", "i8")])
_DELETION = np.dtype([("taxid", "i8")])


def dump_file(folder: Path, name: str) -> Path | None:
    paths = (folder / f"{name}.dmp{suffix}" for suffix in ("", *(c.suffix for c in CODECS)))
    return next((path for path in paths if path.is_file()), None)


class Dump:
    """A folder with nodes.dmp and names.dmp, and maybe merged.dmp and delnodes.dmp."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._nodes_path, self._names = _required(folder, "nodes"), _Names(folder)
        self.ids_beside = self._names.ids_beside
        nodes = _columns(self._nodes_path, _NODE)
        if not len(nodes):
            raise InputError(self._nodes_path, "it holds no taxa")
        self._nodes = nodes[np.argsort(nodes["taxid"], kind="stable")]
        self._taxids = self._nodes["taxid"].copy()
        twice = (np.diff(self._taxids) == 0) & (np.diff(self._nodes["parent"]) != 0)
        if twice.any():
            taxid = self._taxids[twice.argmax()]
            raise InputError(self._nodes_path, f"taxid {taxid} is listed with two parents")
        self._merged = dict(_columns(dump_file(folder, "merged"), _MERGE).tolist())

    def taxid(self, label: str) -> int:
        """The present taxid that `label` spells. A `LookupError` says why there is none."""
        if (present := self._present(taxid := identifier(label))) is not None:
            return present
        if taxid in self._deleted:
            raise LookupError(f"taxid {taxid} has been deleted from the taxonomy")
        raise LookupError(f"taxid {taxid} is not in the taxonomy")

    def lineage(self, taxid: int) -> list[int]:
        """The taxids from the root down."""
        return [row[0] for row in reversed(self._lineages([taxid]))]

    def cut(self, taxids: Iterable[int] | None = None) -> Taxonomy:
        """The lineages of those of `taxids` that are known, or the whole tree."""
        if taxids is None:
            rows = self._nodes.tolist()
        else:
            rows = self._lineages({self._present(taxid) for taxid in taxids} - {None})
        names = self._names.scientific({taxid for taxid, _, _ in rows})
        taxa = {
            taxid: (parent or taxid, names[taxid], rank.decode("ascii", "replace").strip().lower())
            for taxid, parent, rank in rows
        }
        roots = [taxid for taxid, (parent, _, _) in taxa.items() if parent == taxid]
        if len(roots) != 1:
            raise InputError(self._nodes_path, f"it has {len(roots)} roots, not one")
        merged = {old: new for old in self._merged if (new := self._follow(old)) in taxa}
        taxonomy = Taxonomy.of(taxa, {old: new for old, new in merged.items() if old not in taxa})
        if lost := taxa.keys() - set(taxonomy.taxids.tolist()):
            raise InputError(self._nodes_path, f"taxid {min(lost)} does not descend from the root")
        return taxonomy

    @cached_property
    def _deleted(self) -> NDArray[np.int64]:
        return _columns(dump_file(self._folder, "delnodes"), _DELETION)["taxid"]

    def _row(self, taxid: int) -> Any:
        at = min(int(self._taxids.searchsorted(taxid)), len(self._taxids) - 1)
        return self._nodes[at].item() if self._taxids[at] == taxid else None

    def _follow(self, taxid: int) -> int:
        seen = set()
        while taxid in self._merged and taxid not in seen:
            seen.add(taxid)
            taxid = self._merged[taxid]
        return taxid

    def _present(self, taxid: int) -> int | None:
        return next((t for t in (taxid, self._follow(taxid)) if self._row(t)), None)

    def _lineages(self, leaves: Collection[Any]) -> list[Any]:
        rows: dict[int, Any] = {}
        for taxid in leaves or [int(self._taxids[0])]:
            while taxid and taxid not in rows:  # some dumps give the root the parent 0
                rows[taxid] = self._row(taxid)
                if rows[taxid] is None:
                    problem = f"taxid {taxid} is a parent but has no line: is the file cut short?"
                    raise InputError(self._nodes_path, problem)
                taxid = rows[taxid][1]
        return list(rows.values())


class _Names:
    """names.dmp, which is read anew for each question. It outlives the nodes, which are large."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, _required(folder, "names")

    def ids_beside(self, added: Taxonomy, old: Taxonomy) -> dict[int, int]:
        """The taxid that each `added` taxon is to have beside the `old` ones.

        One taxid is one taxon in both, if the dump has the old name at least as a synonym.
        """
        olds, news = old.taxids.tolist(), added.taxids.tolist()
        retired = {added.merged[taxid]: taxid for taxid in olds[::-1] if taxid in added.merged}
        ids, renamed = {news[0]: olds[0]}, {}
        for node, taxid in enumerate(news[1:], start=1):
            there = old.node(taxid)
            ids[taxid] = retired.get(taxid, taxid) if there is None else olds[there]
            if there is not None and old.names[there] != added.names[node]:
                renamed[taxid] = old.names[there], added.names[node]
        domains = {old.names[n]: olds[n] for n in np.unique(old.at_rank("domain")) if n >= 0}
        for node in np.unique(added.at_rank("domain")):
            if node >= 0 and domains.get(added.names[node]) not in (None, ids[news[node]]):
                problem = f"{added.names[node]} has another taxid in the database"
                raise InputError(
                    self._folder, f"{problem}; give the taxonomy that it was built with"
                )
        for taxid, name, _ in self._rows(renamed.keys()) if renamed else ():
            if taxid in renamed and name == renamed[taxid][0]:
                del renamed[taxid]
        for taxid, (before, now) in renamed.items():
            raise InputError(
                self._folder,
                f"taxid {taxid} is {now!r} here, but {before!r} in the database; "
                "give the taxonomy that it was built with, or build it anew",
            )
        return ids

    def scientific(self, taxids: Collection[int]) -> dict[int, str]:
        names = {taxid: name for taxid, name, scientific in self._rows(taxids) if scientific}
        if unnamed := set(taxids) - names.keys():
            problem = f"taxid {min(unnamed)} has no scientific name: is the file cut short?"
            raise InputError(self._path, problem)
        return names

    def _rows(self, taxids: Iterable[int]) -> Iterator[tuple[int, str, bool]]:
        """Each name of these taxa, and whether it is the scientific one."""
        wanted = {str(taxid) for taxid in taxids}
        for line in lines(self._path):
            taxid, bar, _ = line.partition("|")
            if bar and taxid.strip() in wanted:
                # A name may hold a bar, but never one between tabs.
                cells = [cell.strip() for cell in line.split("\t|" if "\t|" in line else "|")]
                yield int(taxid), cells[1], "scientific name" in cells[2:]


def _required(folder: Path, name: str) -> Path:
    if (path := dump_file(folder, name)) is None:
        raise InputError(folder, f"the taxonomy has no {name}.dmp")
    return path


def _columns(path: Path | None, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The first columns of a .dmp file."""
    if path is None:
        return np.empty(0, dtype)
    filled = (line for line in lines(path) if not line.isspace())
    columns = range(len(dtype.names or ()))
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file
            return np.loadtxt(filled, dtype, delimiter="|", usecols=columns, ndmin=1)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(path, f"not an NCBI dump, or cut short: {error}") from None
