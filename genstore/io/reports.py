"""A sample's composition in the formats that other tools read: Kraken's, CAMI's and Krona's."""

import re
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from genstore.errors import InputError
from genstore.io.lines import lines
from genstore.io.numbers import whole_number
from genstore.io.paths import PathLike, display_name
from genstore.io.table import split
from genstore.io.taxonomy import MAIN_RANKS, USUAL_RANKS, VIRAL_DOMAIN, Taxonomy

_KRAKEN_CODES = dict(zip(MAIN_RANKS, "DPCOFGS", strict=True)) | {"domain": "D", "kingdom": "K"}
_CAMI_DECIMALS = 6
_CAMI_RANKS = {"domain": "superkingdom", VIRAL_DOMAIN: "superkingdom"}
_BREAKS = re.compile("[\0-\x1f\x7f\x85\u2028\u2029]")

Profile = dict[str, dict[int, float]]  # by rank and then taxid


def one_cell(text: str) -> str:
    """Text that can end neither its cell nor its line."""
    return _BREAKS.sub(" ", text)


def kraken_report(taxonomy: Taxonomy, direct: ArrayLike, unclassified: int) -> bytes:
    """`direct` counts the reads or pairs that were assigned to each node itself."""
    own = np.rint(direct).astype(np.int64)
    clades = taxonomy.clade_sums(own)
    total = max(1, clades[0] + unclassified)
    counts = f"{100 * unclassified / total:6.2f}\t{unclassified}\t{unclassified}"
    rows = [f"{counts}\tU\t0\tunclassified"]
    codes = {0: ("R", 0)}  # a main rank, and how many levels below it
    for node in _largest_first(taxonomy, clades):
        if node:
            letter, below = codes[taxonomy.parents[node]]
            main = _KRAKEN_CODES.get(taxonomy.ranks[node])
            codes[node] = (main, 0) if main else (letter, below + 1)
        code = f"{codes[node][0]}{codes[node][1] or ''}"
        name = "  " * taxonomy.depths[node] + one_cell(taxonomy.names[node])
        counts = f"{100 * clades[node] / total:6.2f}\t{clades[node]}\t{own[node]}"
        rows.append(f"{counts}\t{code}\t{taxonomy.taxids[node]}\t{name}")
    return _text(rows)


def krona_text(taxonomy: Taxonomy, direct: ArrayLike, unclassified: int) -> bytes:
    """For `ktImportText`. A count with no lineage belongs to the root."""
    own = np.rint(direct).astype(np.int64)
    rows = [f"{unclassified}\tunclassified"] if unclassified else []
    for node in np.flatnonzero(own).tolist():
        names = (one_cell(taxonomy.names[n]) for n in taxonomy.lineage(node)[1:])
        rows.append("\t".join([str(own[node]), *names]))
    return _text(rows)


def cami_sample_ids(names: Iterable[str]) -> dict[str, str]:
    """Each sample's id. CAMI allows only letters, digits, points and underscores in it."""
    ids = {name: re.sub(r"[^A-Za-z0-9._]", "_", name.strip()) or "sample" for name in names}
    taken = {name for name, spelled in ids.items() if name == spelled}
    for name, spelled in ids.items():
        if name != spelled:
            numbered = (f"{spelled}.{n}" if n > 1 else spelled for n in count(1))
            ids[name] = next(each for each in numbered if each not in taken)
            taken.add(ids[name])
    return ids


def cami_profile(taxonomy: Taxonomy, shares: ArrayLike, sample_id: str) -> bytes:
    """`shares` gives each node's own share of the genome copies, from 0 to 1."""
    # Rounded down before they are summed, so that no parent is less than its children.
    units = np.floor(np.multiply(shares, 10 ** (_CAMI_DECIMALS + 2))).astype(np.int64)
    clades = taxonomy.clade_sums(units)
    ancestors = np.array([taxonomy.at_rank(rank) for rank in MAIN_RANKS])
    rows = [
        f"@SampleID:{cami_sample_ids([sample_id])[sample_id]}",
        "@Version:0.10.0",
        f"@Ranks:{'|'.join(MAIN_RANKS)}",
        "@@TAXID\tRANK\tTAXPATH\tTAXPATHSN\tPERCENTAGE",
    ]
    for level, rank in enumerate(MAIN_RANKS):
        nodes = np.flatnonzero((ancestors[level] == np.arange(len(taxonomy))) & (clades > 0))
        for node in sorted(nodes, key=lambda node: -clades[node]):
            path = ancestors[: level + 1, node]
            taxids = "|".join(str(taxonomy.taxids[n]) if n >= 0 else "" for n in path)
            names = (taxonomy.names[n].replace("|", "/") if n >= 0 else "" for n in path)
            percent = f"{clades[node] / 10**_CAMI_DECIMALS:.{_CAMI_DECIMALS}f}"
            cells = str(taxonomy.taxids[node]), rank, taxids, one_cell("|".join(names)), percent
            rows.append("\t".join(cells))
    return _text(rows)


def read_cami(path: PathLike) -> dict[str, Profile]:
    """Each sample's shares, from 0 to 1. Strains with no taxid of their own are left out."""
    name = display_name(path)
    samples: dict[str, Profile] = {}
    sample, header, ranks = "", [], {*USUAL_RANKS, *_CAMI_RANKS, "no rank"}
    for number, line in enumerate(lines(path), start=1):
        cells = split(line, "\t") or [""]
        if cells[0].startswith("@@"):
            header = [cell.lstrip("@").upper() for cell in cells]
            samples.setdefault(sample, {})
        elif cells[0].lower().startswith("@sampleid:"):
            sample = cells[0].partition(":")[2].strip()
        elif cells[0].lower().startswith("@ranks:"):
            ranks |= {rank.strip() for rank in cells[0].lower().partition(":")[2].split("|")}
        elif header and any(cells) and not cells[0].startswith(("@", "#")):
            row = dict(zip(header, cells, strict=False))
            try:
                rank, share = row["RANK"].lower(), float(row["PERCENTAGE"].replace(",", ".")) / 100
                taxid = whole_number(row["TAXID"])
                if not 0 <= share < 1.01 or (taxid is None and rank in MAIN_RANKS):
                    raise ValueError
            except (KeyError, ValueError):
                problem = f"line {number}: expected a taxid, a rank and a percentage"
                raise InputError(name, problem) from None
            if rank not in ranks:
                problem = (
                    f"line {number}: unknown rank {row['RANK']!r}; correct it or add it to @Ranks"
                )
                raise InputError(name, problem)
            if taxid is not None:
                shares = samples.setdefault(sample, {}).setdefault(_CAMI_RANKS.get(rank, rank), {})
                shares[taxid] = shares.get(taxid, 0.0) + share
    if not samples:
        raise InputError(name, "not a CAMI profile: no line starts with @@TAXID")
    return samples


def _largest_first(taxonomy: Taxonomy, clades: np.ndarray) -> Iterator[int]:
    """The nodes that have reads, depth first and by falling count."""
    children: dict[int, list[int]] = {}
    below_root = (np.flatnonzero(clades[1:]) + 1).tolist()
    for node in sorted(below_root, key=lambda node: (clades[node], -node)):
        children.setdefault(int(taxonomy.parents[node]), []).append(node)
    waiting = [0] if clades[0] else []
    while waiting:
        yield (node := waiting.pop())
        waiting += children.get(node, ())


def _text(rows: Iterable[str]) -> bytes:
    return "".join(f"{row}\n" for row in rows).encode(errors="replace")
