"""The first step of building a database: groups sequences into genomes, and gives each a taxon."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from genstore.errors import InputError
from genstore.io import strains
from genstore.io.catalogue import Catalogue
from genstore.io.collection import GenomeFile, find_files, plain_name
from genstore.io.excerpts import Excerpts
from genstore.io.labels import LINEAGE_COLUMNS, TAXID_COLUMNS, Entry, LabelTable, assembly_report
from genstore.io.lineages import LineageTable, Source, is_dump, open_taxonomy, taxonomy_files
from genstore.io.lines import as_text
from genstore.io.matching import Match, Matcher, Unmatched
from genstore.io.numbers import readings
from genstore.io.paths import PathLike, display_name, protect
from genstore.io.reference import Reference
from genstore.io.sample import Files
from genstore.io.taxonomy import Taxonomy
from genstore.kernels.arrays import Int64s
from genstore.kernels.sequences import sampling
from genstore.kernels.sequences.bases import Sequences

COLUMNS = ("genome", "source", "sequences", "bases", "taxid", "taxon", "rank", "found_by")
_NEEDS_TAXIDS = (
    "NCBI's dump does not tell which genome is which taxon: --taxids names a table of genomes and "
    "their taxids"
)
_OFFENDERS_SHOWN = 20
# What a contig's name says of its assembly: a WGS accession's prefix, the words before a contig's
# number, or a numbered name before another number, as in `mag7_12`.
_ASSEMBLY_IN_NAME = re.compile(
    r"([A-Z]{4,6}\d\d)\d{6,}|^(.*?)(?i:contig|scaffold|ctg|node|edge|chr|plasmid|segment)"
    r"|^(.*\d)[_-]\w?\d+$"
)

Scan = tuple[list[str], Int64s]  # the names and lengths of a file's sequences
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # such as `Workers.map`


@dataclass(frozen=True, eq=False)
class Genomes:
    """The table of genomes, and where their sequences are.

    Attributes:
        found_by: For each sequence, how its taxon was found.
        ids_beside: The taxids that their taxa are to have beside those of an older database.
        left_out: The reason for each path that gave no genome.
    """

    catalogue: Catalogue
    sequences: Excerpts
    found_by: Sequence[str]
    ids_beside: Callable[[Taxonomy, Taxonomy], dict[int, int]]
    left_out: Mapping[str, str]

    def rows(self) -> list[tuple[object, ...]]:
        """Under `COLUMNS`."""
        catalogue, tree = self.catalogue, self.catalogue.taxonomy
        rows: list[tuple[object, ...]] = []
        for genome, own in enumerate(_grouped(catalogue.sequence_genomes)):
            files = dict.fromkeys(self.sequences.files[own].tolist())
            node, name = catalogue.genome_nodes[genome], catalogue.genome_names[genome]
            source = as_text(", ".join(str(self.sequences.paths[file]) for file in files))
            taxon = int(tree.taxids[node]), tree.names[node], tree.ranks[node]
            found_by = ", ".join(dict.fromkeys(self.found_by[i] for i in own))
            bases = int(catalogue.genome_lengths[genome])
            rows.append((name, source, len(own), bases, *taxon, found_by))
        return rows

    def select(self, sequences: Int64s) -> "Genomes":
        """These sequences in this order, which may leave whole genomes out."""
        old = self.catalogue
        genomes, owners = _by_first_use(old.sequence_genomes[sequences])
        catalogue = Catalogue(
            old.taxonomy,
            [old.genome_names[i] for i in genomes],
            old.genome_nodes[genomes],
            [old.sequence_names[i] for i in sequences],
            owners.astype(np.int32),
            old.sequence_lengths[sequences],
        )
        chosen, found_by = self.sequences.select(sequences), [self.found_by[i] for i in sequences]
        return replace(self, catalogue=catalogue, sequences=chosen, found_by=found_by)


class Survey:
    """Finds the files at once, and reads them when it is asked for the `genomes`.

    Args:
        taxids: A table of names and taxids. A lineage table names its genomes, and needs none.
    """

    def __init__(self, paths: Files, taxonomy: PathLike, taxids: PathLike | None = None) -> None:
        self._found, self._taxonomy, self._taxids = find_files(paths), taxonomy, taxids
        self._reports, tree_files = self._found.reports, taxonomy_files(taxonomy)
        self._columns = TAXID_COLUMNS if is_dump(tree_files) else LINEAGE_COLUMNS + TAXID_COLUMNS
        genomes = [file.path for file in self._found.files]
        protect([*genomes, *self._reports, *tree_files, *filter(None, [taxids])])

    def genomes(self, map_: Map = map) -> Genomes:
        """All taxa are checked at once, before any genome is told from another."""
        left_out = dict(self._found.left_out)
        scanned = _without_copies(self._found.files, map_(_scanned, self._found.files), left_out)
        candidates, scans = zip(*scanned, strict=True)
        source, matches = self._matches(candidates, [names for names, _ in scans], left_out)
        kept = [number for number, own in enumerate(matches) if own]
        files, counts = [candidates[n] for n in kept], [len(matches[n]) for n in kept]
        names = [name for n in kept for name in scans[n][0]]
        found = [match for n in kept for match in matches[n]]
        sequences = Excerpts(
            [file.path for file in files],
            np.arange(len(files)).repeat(counts),
            np.concatenate([np.arange(count) for count in counts]),
            np.concatenate([scans[n][1] for n in kept]),
        )
        tree = source.cut({match.taxid for match in found})
        nodes = np.array([tree.node(match.taxid) for match in found], np.int32)
        pools = _pools(tree, nodes, found, files, sequences.files, names)
        owners = _by_first_use(_genomes_in(pools, sequences, names, map_))[1]
        members = _grouped(owners)
        catalogue = Catalogue(
            tree,
            _genome_names(members, sequences, names),
            nodes[[own[0] for own in members]],
            names,
            owners.astype(np.int32),
            sequences.lengths,
        )
        reasons = {as_text(str(path)): reason for path, reason in left_out.items()}
        found_by = [match.found_by for match in found]
        return Genomes(catalogue, sequences, found_by, source.ids_beside, reasons)

    def _matches(
        self, files: Sequence[GenomeFile], names: list[list[str]], left_out: dict[Path, str]
    ) -> tuple[Source, list[list[Match]]]:
        """For each file, a match for each sequence, or none if the file is left out."""
        matcher = Matcher(files, names)
        source, entries, notes = self._tables(matcher.wanted)
        matcher.add(entries)
        reported = defaultdict(list)
        for entry in (entry for report in self._reports for entry in assembly_report(report)):
            reported[entry.name].append(entry)
        matches: list[list[Match]] = []
        problems, doubtful = [], []
        for number, file in enumerate(files):
            try:
                matches.append(matcher.match(number, source, reported.get(file.assembly, ())))
            except Unmatched as error:
                matches.append([])
                if error.unlisted and not file.sure:
                    left_out[file.path] = "no FASTA ending, and no taxon"
                    doubtful += error.problems
                else:
                    problems += error.problems
        if problems or not any(matches):
            listing = _listing(problems or doubtful, notes)
            raise InputError(display_name(self._taxids or self._taxonomy), listing)
        return source, matches

    def _tables(self, wanted: Callable[[str], bool]) -> tuple[Source, list[Entry], list[str]]:
        """The taxonomy, the rows that are wanted, and how the tables were read."""
        if self._taxids is None:
            source = open_taxonomy(self._taxonomy, wanted)
            if isinstance(source, LineageTable):
                return source, source.entries, [str(table) for table in source.tables]
            return source, [], [_NEEDS_TAXIDS]
        if ".jsonl" in Path(self._taxids).name.lower():
            entries, notes = [e for e in assembly_report(self._taxids) if wanted(e.name)], []
        else:
            table = LabelTable(self._taxids, self._columns)
            entries, notes = [entry for _, entry in table.entries(wanted)], [str(table)]
        labels = {entry.label for entry in entries}
        return open_taxonomy(self._taxonomy, labels.__contains__), entries, notes


def left_out_in_words(left_out: Mapping[str, str]) -> list[str]:
    """A line for each reason."""
    paths = defaultdict(list)
    for path, reason in left_out.items():
        paths[reason].append(path)
    return [
        f"{reason}: {', '.join(own[:3])}" + f" and {len(own) - 3:,} more" * (len(own) > 3)
        for reason, own in paths.items()
    ]


def _scanned(file: GenomeFile) -> Scan:
    reference = Reference(file.path)
    lengths = np.concatenate([sequences.lengths for sequences, _ in reference.batches()])
    return reference.names, lengths


def _without_copies(
    files: list[GenomeFile], scans: Iterable[Scan], left_out: dict[Path, str]
) -> list[tuple[GenomeFile, Scan]]:
    """`a.fna.gz`, `a.fsa` or `a.fna.masked` beside `a.fna` is a copy if its sequences agree."""
    kept: dict[object, tuple[GenomeFile, Scan]] = {}
    for file, scan in zip(files, scans, strict=True):
        stem = Path(plain_name(file.path) if file.sure else Path(plain_name(file.path)).stem).stem
        key = file.path.parent, stem, tuple(scan[0]), scan[1].tobytes()
        if key in kept:
            kept[key] = replace(first := kept[key][0], paths=first.paths + file.paths), scan
            left_out[file.path] = "a copy of a file that was taken"
        else:
            kept[key] = file, scan
    return list(kept.values())


def _pools(
    tree: Taxonomy,
    nodes: Any,
    found: list[Match],
    files: list[GenomeFile],
    file_of: Int64s,
    names: list[str],
) -> Int64s:
    """A number that sequences share if they may belong to one genome.

    Assemblies and named genomes never mix. Where the taxon is not a species with a name, its
    genomes need not be related. So files do not mix either, nor do sequences that are listed one by
    one, unless their names are those of one assembly's contigs.
    """
    named, assemblies = tree.named_species()[nodes] >= 0, [file.assembly for file in files]
    labels = {match.label for match in found}
    genome_labels = {label for label in labels if not readings(label) and "__" not in label}
    numbers: dict[tuple[object, ...], int] = {}
    pools = np.empty(len(found), np.int64)
    for i, (match, file) in enumerate(zip(found, file_of.tolist(), strict=True)):
        origin: object = assemblies[file] or (None if named[i] else file)
        if origin == file and match.found_by in ("sequence name", "kraken:taxid"):
            said = _ASSEMBLY_IN_NAME.search(names[i])
            origin = file, said[said.lastindex or 0] if said else i
        key = match.taxid, origin, match.label if match.label in genome_labels else None
        pools[i] = numbers.setdefault(key, len(numbers))
    return pools


def _genomes_in(pools: Int64s, sequences: Excerpts, names: list[str], map_: Map) -> Int64s:
    """For each sequence, the first of its genome. A pool's k-mers are held until it is all read."""
    members, firsts = _grouped(pools), np.arange(len(pools))
    crowded = [own for own in members if len(own) > 1]
    if not crowded:
        return firsts
    order, counts = np.concatenate(crowded), [len(own) for own in crowded]
    schemes = [strains.Sampling.of(sequences.lengths[own]) for own in crowded]
    ks, spacings = np.repeat(schemes, counts, axis=0).T.copy()

    def sampled(batch: tuple[Sequences, int]) -> tuple[Int64s, list[sampling.Sampled]]:
        span = slice(batch[1], batch[1] + len(batch[0].starts))
        return order[span], sampling.sample(batch[0], ks[span], spacings[span])

    waiting: dict[int, dict[int, sampling.Sampled]] = defaultdict(dict)
    for numbers, samples in map_(sampled, sequences.select(order).batches()):
        for number, sample in zip(numbers.tolist(), samples, strict=True):
            waiting[pool := pools[number]][number] = sample
            if len(waiting[pool]) == len(own := members[pool]):
                taken = [sample for _, sample in sorted(waiting.pop(pool).items())]
                about = sequences.lengths[own], sequences.files[own], [names[i] for i in own]
                for genome in strains.genomes_of(taken, *about):
                    firsts[own[genome]] = own[min(genome)]
    return firsts


def _genome_names(members: list[Int64s], sequences: Excerpts, names: list[str]) -> list[str]:
    """That of the file with its longest sequence; where it shares that, its first sequence's."""
    paths, files = sequences.paths, sequences.files
    spelled = Counter(path.name for path in paths)
    sharers = Counter(file for own in members for file in set(files[own].tolist()))
    uses: Counter[str] = Counter()
    chosen = []
    for own in members:
        file = files[own[sequences.lengths[own].argmax()]]
        name = str(paths[file]) if spelled[paths[file].name] > 1 else paths[file].name
        name = names[own[0]] if sharers[file] > 1 else as_text(name)
        uses[name] += 1
        chosen.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return chosen


def _grouped(numbers: Any) -> list[Int64s]:
    """The positions of each number, from 0 up."""
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])


def _by_first_use(numbers: Any) -> tuple[Int64s, Int64s]:
    """The distinct numbers in the order in which they first occur, and each one's place there."""
    distinct, firsts, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return distinct[order], np.argsort(order)[inverse]


def _listing(problems: Sequence[str], notes: Sequence[str]) -> str:
    count = f"{len(problems):,} genomes or sequences have"
    shown = list(problems[:_OFFENDERS_SHOWN])
    if more := len(problems) - len(shown):
        shown.append(f"and {more:,} more")
    subject = count if len(problems) > 1 else "a genome or sequence has"
    return "\n  ".join([f"{subject} no usable taxid:", *shown, *(f"({note})" for note in notes)])
