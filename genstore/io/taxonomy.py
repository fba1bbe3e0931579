"""A taxonomy as a tree of numbered nodes, as databases store it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genstore.errors import choose
from genstore.io.container import pack_texts, unpack_texts
from genstore.kernels.arrays import Int32s, Int64s

MAIN_RANKS = ("superkingdom", "phylum", "class", "order", "family", "genus", "species")
# In 2025 NCBI renamed "superkingdom" to "domain", and to "acellular root" for the viruses.
_TOP_RANKS = ("superkingdom", "domain")
VIRAL_DOMAIN = "acellular root"
USUAL_RANKS = (*MAIN_RANKS, "domain", "realm", "kingdom", "subspecies", "strain")
# Bins for whatever has no name, which NCBI and others give the rank of a species.
_PLACEHOLDER = re.compile(
    r"(uncultured|unclassified|unidentified|unknown)\b.*"
    r"|.*\b(bacterium|archaeon|metagenome|sp\.?)",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Taxonomy:
    """Nodes are numbered depth first, siblings by taxid. Node 0 is the root and its own parent.

    Attributes:
        merged: The present taxid of each retired one.
    """

    taxids: Int64s
    parents: Int32s
    names: Sequence[str]
    ranks: Sequence[str]
    merged: Mapping[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        ranks = ["domain" if rank == VIRAL_DOMAIN else rank for rank in self.ranks]
        object.__setattr__(self, "ranks", ranks)

    @classmethod
    def of(cls, taxa: Mapping[int, tuple[int, str, str]], merged: Mapping[int, int]) -> Self:
        """From each taxid's parent, name and rank. One taxon is its own parent."""
        children: dict[int, list[int]] = {}
        for taxid in sorted(taxa, reverse=True):
            if taxa[taxid][0] != taxid:
                children.setdefault(taxa[taxid][0], []).append(taxid)
        nodes: dict[int, int] = {}
        waiting = [taxid for taxid, (parent, _, _) in taxa.items() if parent == taxid]
        while waiting:
            nodes[taxid := waiting.pop()] = len(nodes)
            waiting += children.get(taxid, ())
        parents, names, ranks = zip(*(taxa[taxid] for taxid in nodes), strict=True)
        return cls(
            np.array(list(nodes), np.int64),
            np.array([nodes[parent] for parent in parents], np.int32),
            list(names),
            list(ranks),
            {old: new for old, new in merged.items() if new in nodes},
        )

    def __len__(self) -> int:
        return len(self.taxids)

    def node(self, taxid: int) -> int | None:
        return self._nodes.get(self.merged.get(taxid, taxid))

    def lineage(self, node: int) -> list[int]:
        """From the root down to `node`."""
        nodes = [int(node)]
        while nodes[-1]:
            nodes.append(int(self.parents[nodes[-1]]))
        return nodes[::-1]

    @cached_property
    def depths(self) -> Int32s:
        depths = [0] * len(self)
        for node, parent in self._edges():
            depths[node] = depths[parent] + 1
        return np.array(depths, np.int32)

    def at_rank(self, rank: str) -> Int32s:
        """Each node's ancestor at this rank, which may be the node itself, or -1."""
        rank = choose("rank", rank, dict.fromkeys([*USUAL_RANKS, *self.ranks]))
        same = _TOP_RANKS if rank in _TOP_RANKS else (rank,)
        found = [node if own in same else -1 for node, own in enumerate(self.ranks)]
        for node, parent in self._edges():
            if found[parent] >= 0:
                found[node] = found[parent]
        return np.array(found, np.int32)

    def named_species(self) -> Int32s:
        """Each node's species, or -1 if it has none or one like "uncultured bacterium"."""
        species = self.at_rank("species")
        vague = [
            n for n in np.unique(species[species >= 0]) if _PLACEHOLDER.fullmatch(self.names[n])
        ]
        return np.where(np.isin(species, vague), np.int32(-1), species)

    def clade_sums(self, direct: ArrayLike) -> NDArray[Any]:
        """Each node's own value plus those of all nodes below it."""
        sums = np.asarray(direct).tolist()
        for node, parent in reversed(list(self._edges())):
            sums[parent] += sums[node]
        return np.array(sums)

    def joined(self, added: "Taxonomy", ids: Mapping[int, int]) -> "Taxonomy":
        """These taxa as they are, and the `added` ones with `ids` in place of their taxids."""
        taxa = self._taxa()
        for taxid, (parent, name, rank) in added._taxa().items():
            taxa.setdefault(ids[taxid], (ids[parent], name, rank))
        aliases = {**ids, **{old: ids[new] for old, new in added.merged.items()}, **self.merged}
        return Taxonomy.of(taxa, {old: new for old, new in aliases.items() if old not in taxa})

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "taxon_ids": self.taxids,
            "taxon_parents": self.parents,
            "taxon_names": pack_texts(self.names),
            "taxon_ranks": pack_texts(self.ranks),
            "taxon_merged": np.array(sorted(self.merged.items()), np.int64).ravel(),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(
            arrays["taxon_ids"].copy(),
            arrays["taxon_parents"].copy(),
            unpack_texts(arrays["taxon_names"]),
            unpack_texts(arrays["taxon_ranks"]),
            dict(arrays["taxon_merged"].reshape(-1, 2).tolist()),
        )

    @cached_property
    def _nodes(self) -> dict[int, int]:
        return {taxid: node for node, taxid in enumerate(self.taxids.tolist())}

    def _edges(self) -> Iterator[tuple[int, int]]:
        """Each node but the root with its parent, which has come before it."""
        return enumerate(self.parents[1:].tolist(), start=1)

    def _taxa(self) -> dict[int, tuple[int, str, str]]:
        parents = self.taxids[self.parents].tolist()
        rows = zip(parents, self.names, self.ranks, strict=True)
        return dict(zip(self.taxids.tolist(), rows, strict=True))
