"""Builds a database in MetaStore's published layout, which has every k-mer."""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from genstore.errors import CapacityError, ConfigError, warn
from genstore.io.container import ContainerWriter
from genstore.io.genomes import Genomes
from genstore.io.shelf import Array, Bins, Shelf
from genstore.jobs import Budget, Workers
from genstore.kernels.arrays import Int64s, UInt64s
from genstore.kernels.seeds import genome_seeds
from genstore.kernels.streaming import kmers, sketch_streaming
from genstore.kernels.streaming.kmers import BIN_SHIFT, BINS, Kmers, Stretch
from genstore.kernels.streaming.sketch_streaming import Held, Tabulated
from genstore.pipelines.profiling import presets
from genstore.stages.profiling.database import FULL, SKETCH_ENTRY, positions_in_genomes
from genstore.stages.profiling.store import KmerStore, Room, Run, part_kmers, parts

_BYTES_PER_KMER = 200  # while a part is tabulated, if all of it is sketched
_FILING_BYTES_PER_BASE = 24  # of a thread's stretch
_GROUPS = 256
# `value` is an entry of a seed index, or `position << 32 | row` for a sketch.
_OWNED = np.dtype([("value", "<u8"), ("genome", "<u4"), ("copies", "<u2"), ("kin", "<u2")])
_MOST_COUNTED = 2**16 - 1


class _Origin(NamedTuple):
    """The pieces of a run: where each starts in the run, its genome, and its place in that."""

    starts: Int64s
    genomes: Int64s
    offsets: Int64s


def build_full(
    levels: list[int],
    workers: Workers,
    budget: Budget,
    name: str,
    size: int,
    genomes: Genomes,
    writer: ContainerWriter,
) -> dict[str, int]:
    """Read the genomes once, then go through their k-mers once in ascending order."""
    catalogue, chosen = genomes.catalogue, presets.PRESETS[name]
    budget.follow(int(catalogue.genome_lengths.sum()))
    filing = _FILING_BYTES_PER_BASE * min(int(catalogue.genome_lengths.sum()), kmers.STRETCH_BASES)
    budget.take("filing the k-mers", filing * workers.threads)  # the C library keeps it for reuse
    builder = _Builder(levels, workers, budget)
    shares = np.clip(size / np.maximum(catalogue.genome_lengths, 1), chosen.sketch_share, 1)
    if (shares * catalogue.genome_lengths).sum() >= 0.99 * 2**32:
        raise CapacityError("the sketches of this layout hold 2^32 k-mers; use the default one")
    builder.read(genomes)
    writer.add_all(catalogue.arrays() | {"sketch_shares": shares})
    sketch_sizes = builder.write(writer, shares, catalogue.genome_species)
    if not sketch_sizes.any():
        raise ConfigError(f"no genome has {levels[0]} bases in a row; is k too large?")
    if empty := list(compress(catalogue.genome_names, sketch_sizes == 0)):
        listed = ", ".join(empty[:5]) + ", ..." * (len(empty) > 5)
        warn(f"no k-mer is sketched of {listed}")
    source = {"genomes": len(shares), "bases": int(catalogue.genome_lengths.sum())}
    writer.finish(FULL, {"preset": name, "levels": levels, "sketch_size": size}, source)
    return source | {
        f"distinct {levels[0]}-mers": builder.distinct,
        "sketched": int(sketch_sizes.sum()),
    }


class _ByGenome:
    """Records that arrive in any order, and are stored genome by genome."""

    def __init__(self, shelf: Shelf) -> None:
        self._bins = Bins(shelf, _OWNED)

    def add(self, records: Array) -> None:
        groups = (records["genome"] % _GROUPS).astype(np.uint8)
        bounds = np.concatenate([[0], np.bincount(groups, minlength=_GROUPS).cumsum()])
        self._bins.add(records.take(np.argsort(groups, kind="stable")), bounds)

    def stored(self, spans: Int64s, budget: Budget, finish: Callable[[Array], Array]) -> Any:
        """What `finish` makes of each genome's records. Notes its start and end in `spans`."""
        budget.require("sorting a genome's index", 3 * self._bins.largest_bytes)
        end = 0
        for group in range(min(_GROUPS, len(spans))):
            records = self._bins[group]
            if len(spans) > _GROUPS:
                records = records.take(np.argsort(records["genome"], kind="stable"))
            for own in np.split(records, np.flatnonzero(np.diff(records["genome"])) + 1):
                if len(own):
                    finished = finish(own)
                    spans[own["genome"][0]] = end, (end := end + len(finished))
                    yield finished


class _Builder:
    def __init__(self, levels: list[int], workers: Workers, budget: Budget) -> None:
        self.levels, self._workers, self._budget = levels, workers, budget
        self._store = KmerStore(levels[0], Room(budget.shelf_bytes), keeps_starts=True)
        self._shelf = Shelf(budget.shelf_bytes)
        self._seeds, self._sketches = _ByGenome(self._shelf), _ByGenome(self._shelf)
        self._origins: list[_Origin] = []
        self.distinct = 0

    def read(self, genomes: Genomes) -> None:
        for run, origin, seeds in self._workers.map(self._file, self._stretches(genomes)):
            self._store.add(run)
            self._origins.append(origin)
            self._seeds.add(seeds)

    def _stretches(self, genomes: Genomes) -> Iterator[tuple[Stretch, _Origin]]:
        catalogue = genomes.catalogue
        in_genome = positions_in_genomes(catalogue)
        for sequences, first in genomes.sequences.batches():
            owners, offsets = catalogue.sequence_genomes[first:], in_genome[first:]
            for stretch in kmers.stretches(sequences, self.levels[0]):
                own, at = owners[stretch.rows].astype(np.int64), offsets[stretch.rows]
                yield stretch, _Origin(stretch.pieces.starts, own, at + stretch.offsets)

    def _file(self, item: tuple[Stretch, _Origin]) -> tuple[Run, _Origin, Array]:
        (pieces, _, _), origin = item
        entries, sizes = genome_seeds.index_entries(pieces, origin.offsets)
        seeds = np.zeros(len(entries), _OWNED)
        seeds["value"], seeds["genome"] = entries, np.repeat(origin.genomes, sizes)
        return self._store.filed(pieces), origin, seeds

    def write(self, writer: ContainerWriter, shares: Array, species: Int64s) -> Int64s:
        """Store all but the catalogue. Returns the size of each genome's sketch."""
        sizes, workers, budget = self._store.sizes, self._workers, self._budget
        budget.require("sorting the k-mers", int(sizes.max()) * _BYTES_PER_KMER)
        if not budget.fits(int(np.sort(sizes)[-workers.threads :].sum()) * _BYTES_PER_KMER):
            workers = Workers(1)
        most = part_kmers(budget.room // 4, workers.threads, _BYTES_PER_KMER, int(sizes.sum()))
        limits = (shares * 2.0**63).astype(np.uint64)
        tables = _TableWriter(len(self.levels), len(shares), self._shelf)
        kmer_sizes = np.zeros(BINS, np.int64)

        def words() -> Iterator[UInt64s]:
            for distinct, tabulated, held in workers.map(
                lambda bins: self._part(bins, limits, species), parts(sizes, most)
            ):
                held["value"] += np.uint64(tables.rows)
                self._sketches.add(held)
                tables.add(tabulated)
                kmer_sizes[:] += _bin_sizes(distinct)
                yield distinct.view(np.uint64)

        writer.add("kmers", np.uint64, words())
        self.distinct = int(kmer_sizes.sum())
        tables.write(writer)
        spans = np.zeros((2, len(shares), 2), np.int64)
        writer.add("sketches", np.uint64, self._sketches.stored(spans[0], self._budget, _sketch))
        writer.add("seeds", np.uint64, self._seeds.stored(spans[1], self._budget, _seed_index))
        writer.add_all(
            {
                "first_kmers": np.concatenate([[0], kmer_sizes.cumsum()]),
                "sketch_sizes": tables.attributed.ravel(),
                "sketch_spans": spans[0].ravel(),
                "seed_spans": spans[1].ravel(),
            }
        )
        return tables.attributed[0, :]

    def _part(
        self, bins: range, limits: UInt64s, species: Int64s
    ) -> tuple[Kmers, Tabulated, Array]:
        """The distinct k-mers of some bins, their tables, and their entries of the sketches."""
        columns = []
        for run, origin in zip(self._store.runs, self._origins, strict=True):
            spelled, starts = self._store.located(run, bins)
            piece = np.searchsorted(origin.starts[1:], starts, "right")
            positions = (origin.offsets - origin.starts)[piece] + starts
            columns.append((spelled.view(np.uint64), origin.genomes[piece], positions))
        words, genomes, positions = map(np.concatenate, zip(*columns, strict=True))
        found = sketch_streaming.tabulate(
            Held(words.view(kmers.KMER), genomes), limits, self.levels
        )

        pairs = found.holder_rows << 32 | genomes[found.holders]
        pairs, firsts, copies = np.unique(pairs, return_index=True, return_counts=True)
        rows, owners = pairs >> 32, pairs & 0xFFFFFFFF
        _, clan, kin = np.unique(
            rows << 32 | species[owners], return_inverse=True, return_counts=True
        )
        simple = sketch_streaming.low_complexity(found.rows, self.levels[0])
        held = np.empty(len(pairs), _OWNED)
        held["value"] = positions[found.holders[firsts]] << 32 | rows
        held["genome"], held["copies"] = owners, np.minimum(copies, _MOST_COUNTED)
        held["kin"] = np.minimum(kin[clan], _MOST_COUNTED) * (
            found.sketched[firsts] & ~simple[rows]
        )
        return self._store.count(bins, len(positions), np.empty).kmers, found, held


def _bin_sizes(ascending: Kmers) -> Int64s:
    return np.bincount((ascending["high"] >> BIN_SHIFT).view(np.int64), minlength=BINS)


def _sketch(records: Array) -> UInt64s:
    records = records.take(np.argsort(records["value"]))
    # Repeats are what has more copies than is usual, which is two in a diploid assembly.
    copies = np.sort(records["copies"])
    sketch = np.empty(len(records), SKETCH_ENTRY)
    sketch["row"] = records["value"] & 0xFFFFFFFF
    sketch["kin"] = records["kin"] * (records["copies"] == copies[(len(copies) - 1) // 2])
    return sketch.view("<u8")


def _seed_index(records: Array) -> UInt64s:
    """Stretches overlap, so a few seeds came twice."""
    entries: UInt64s = np.sort(records["value"])
    return entries.compress(np.diff(entries, prepend=~entries[:1]) != 0)


class _TableWriter:
    """Puts the parts of each table aside, because the file takes one table after another."""

    def __init__(self, levels: int, genomes: int, shelf: Shelf) -> None:
        self.rows, self.attributed = 0, np.zeros((levels, genomes), np.int64)
        self._shelf = shelf
        self._rows: list[Any] = []
        self._pieces: dict[str, list[list[Any]]] = {
            name: [[] for _ in range(levels)] for name in ("sizes", "genomes")
        }
        self._by_bin = {name: np.zeros((levels, BINS + 1), np.int64) for name in self._pieces}

    def add(self, part: Tabulated) -> None:
        self.rows += len(part.rows)
        self._rows.append(self._shelf.put(part.rows.view(np.uint64)))
        for level, (firsts, sizes, genomes) in enumerate(part.elements):
            bins = (part.rows["high"][firsts] >> BIN_SHIFT).view(np.int64) + 1
            for name, piece, weights in [("sizes", sizes, None), ("genomes", genomes, sizes)]:
                self._pieces[name][level].append(self._shelf.put(piece.astype(np.uint32)))
                self._by_bin[name][level] += np.bincount(bins, weights, BINS + 1).astype(np.int64)
            np.add.at(self.attributed[level], part.attributed[level], 1)

    def write(self, writer: ContainerWriter) -> None:
        writer.add("table_rows", np.uint64, (piece[:] for piece in self._rows))
        for name, levels in self._pieces.items():
            writer.add(f"table_{name}", np.uint32, (piece[:] for each in levels for piece in each))
            writer.add(f"table_first_{name}", np.int64, [self._by_bin[name].cumsum()])
