"""What profiling found in each sample, as tables and in other tools' formats."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.deferred import pd
from genstore.errors import choose
from genstore.io import reports
from genstore.io.sheets import MatrixRow, matrix_csv, matrix_frame
from genstore.io.table import as_csv
from genstore.kernels.arrays import Int64s
from genstore.pipelines.profiling.calls import Call, Judged
from genstore.pipelines.profiling.candidates import Presence
from genstore.pipelines.profiling.search import Tally
from genstore.stages.profiling.database import ProfileDatabase
from genstore.system.result import Result

_EVIDENCE = ["sample", "taxid", "species", "genome", "containment", "identity", "aligned_fraction"]
_INTERVAL = ["identity_low", "identity_high"]
_SPECIES = [*_EVIDENCE, "depth", "reads", "read_abundance", "abundance", *_INTERVAL]
_SPECIES += ["sample_share", "unexplained"]
_COUNTS = ["reads", "bases", "kmers", "queried_kmers", "intersecting_kmers"]
_RATES = ["accuracy", "duplicate_share", "unexplained"]
_AMOUNTS = ["abundance", "read_abundance", "depth", "reads", "sample_share"]
RELATIVES, UNEXPLAINED = "unknown relatives", "unexplained"
_SPECIES_SHOWN, _RELATIVES_SHOWN = 10, 5


class Profiled(NamedTuple):
    """One sample. `counts` are under `_COUNTS`, and `hits` by level and call."""

    judged: Judged
    counts: list[int]
    hits: Int64s
    reads: int

    @classmethod
    def of(cls, tally: Tally, judged: Judged) -> "Profiled":
        kmers = tally.kmers, int(tally.queried.sum()), int(tally.intersecting.sum())
        calls = [c for c in judged.calls if tally.hits[0, c.genome] or c.fragments]
        hits = tally.hits[:, [call.genome for call in calls]]
        return cls(
            judged._replace(calls=calls), [tally.fragments, tally.bases, *kmers], hits, tally.reads
        )

    def those(self, *verdicts: Presence) -> list[tuple[int, Call]]:
        """Each with its number, the deepest first."""
        chosen = [(i, call) for i, call in enumerate(self.judged.calls) if call.verdict in verdicts]
        return sorted(chosen, key=lambda each: -np.nan_to_num(each[1].depth))

    def reads_of(self, *verdicts: Presence) -> list[int]:
        """Estimates from a weighted sample may sum to a little more than all reads."""
        every = sum(call.fragments for _, call in self.those(Presence.FOUND, Presence.RELATIVE))
        factor = min(1.0, self.counts[0] / max(every, 1))
        return [int(call.fragments * factor + 1e-3) for _, call in self.those(*verdicts)]

    @property
    def unexplained(self) -> float:
        """The share of the reads that belong to no species found, and to no unknown relative."""
        explained = sum(self.reads_of(Presence.FOUND, Presence.RELATIVE))
        return (self.counts[0] - explained) / max(1, self.counts[0])


class ProfileResult(Result):
    """The result of `profile`: the species of each sample, and the evidence for them.

    The manual's page on profiling explains every column of the tables.
    """

    def __init__(self, database: ProfileDatabase, samples: Mapping[str, Profiled]) -> None:
        self._catalogue, self._nodes = database.catalogue, database.catalogue.reported_nodes
        self._levels, self._sketch_sizes = database.levels, np.maximum(database.sketch_sizes, 1)
        self._samples = samples

    @property
    def species(self) -> "pd.DataFrame":
        """A row for each species found in each sample, the most abundant first.

        `abundance` is its share of the genome copies among the species found, `depth` its mean
        coverage, and `identity` the strain's average nucleotide identity (ANI) to `genome`.
        """
        return pd.DataFrame(list(self._species_rows()), columns=_SPECIES)

    @property
    def taxids(self) -> list[int]:
        """The taxids of the species found in any sample."""
        return list(dict.fromkeys(row[1] for row in self._species_rows()))

    @property
    def genomes(self) -> "pd.DataFrame":
        """A row for each genome with a hit: its containment at each k, and a `verdict`.

        The verdict says why the genome was or was not reported as a species.
        """
        return pd.DataFrame(list(self._genome_rows()), columns=self._genome_columns)

    @property
    def relatives(self) -> "pd.DataFrame":
        """The rows of `genomes` whose match in the sample is a relative, below the species' ANI."""
        table = self.genomes
        return table[table["verdict"] == Presence.RELATIVE.value].reset_index(drop=True)

    @property
    def samples(self) -> "pd.DataFrame":
        """A row for each sample: its reads or pairs, and its k-mers after each step."""
        rows = [[n, *s.counts, *s.judged[1:], s.unexplained] for n, s in self._samples.items()]
        return pd.DataFrame(rows, columns=["sample", *_COUNTS, *_RATES]).set_index("sample")

    def by_sample(self, column: str = "abundance") -> "pd.DataFrame":
        """A row for each species found in any sample, and a column for each sample.

        Args:
            column: The column of `species` to show: "abundance", "read_abundance", "depth", "reads"
                or "sample_share". The last two get rows for unknown relatives and for unexplained
                reads, and sum to the whole sample.
        """
        return matrix_frame(list(self._samples), self._matrix(choose("column", column, _AMOUNTS)))

    def _matrix(self, column: str) -> list[MatrixRow]:
        cells: dict[tuple[Any, str], dict[str, float]] = defaultdict(dict)
        for row in self._species_rows():
            own = cells[row[1], row[2]]
            own[row[0]] = own.get(row[0], 0) + row[_SPECIES.index(column)]
        order = sorted(cells, key=lambda taxon: -sum(cells[taxon].values()))
        for name, sample in self._samples.items() if column in _AMOUNTS[-2:] else ():
            total, relatives = sample.counts[0], sum(sample.reads_of(Presence.RELATIVE))
            rest = total - relatives - sum(sample.reads_of(Presence.FOUND))
            for label, reads in [(RELATIVES, relatives), (UNEXPLAINED, rest)]:
                cells[None, label][name] = reads if column == "reads" else reads / max(1, total)
        order += [taxon for taxon in cells if taxon[0] is None]
        return [(*taxon, *(cells[taxon].get(name, 0) for name in self._samples)) for taxon in order]

    @property
    def _genome_columns(self) -> list[str]:
        shorter = (f"containment_{k}" for k in self._levels[1:])
        return [*_EVIDENCE, *shorter, "verdict", *_INTERVAL, "depth", "reads"]

    def _containments(self, name: str, number: int) -> list[float]:
        sample = self._samples[name]
        sizes = self._sketch_sizes[:, sample.judged.calls[number].genome]
        return list((sample.hits[:, number] / sizes).tolist())

    def _evidence(self, name: str, number: int, call: Call) -> list[Any]:
        taxonomy, node = self._catalogue.taxonomy, self._nodes[call.genome]
        taxon = int(taxonomy.taxids[node]), taxonomy.names[node]
        measures = self._containments(name, number)[0], call.identity, call.aligned_fraction
        return [name, *taxon, self._catalogue.genome_names[call.genome], *measures]

    def _genome_rows(self) -> Iterator[list[Any]]:
        for name, sample in self._samples.items():
            for i, call in sample.those(*Presence):
                told = call.verdict.value, call.identity_low, call.identity_high, call.depth
                shorter = self._containments(name, i)[1:]
                yield [*self._evidence(name, i, call), *shorter, *told, round(call.fragments)]

    def _species_rows(self) -> Iterator[list[Any]]:
        for name, sample in self._samples.items():
            found, reads = sample.those(Presence.FOUND), sample.reads_of(Presence.FOUND)
            depths, unexplained = _depths(found), sample.unexplained
            rows = zip(found, depths, reads, _shares(reads), _shares(depths), strict=True)
            for (i, call), *amounts in rows:
                more = call.identity_low, call.identity_high, amounts[1] / sample.counts[0]
                yield [*self._evidence(name, i, call), *amounts, *more, unexplained]

    def _by_node(self, name: str, of_reads: bool = False) -> NDArray[np.float64]:
        """Reads, or shares of the genome copies. An unknown relative counts at the genus."""
        sample, taxonomy = self._samples[name], self._catalogue.taxonomy
        those = sample.those(*(counted := (Presence.FOUND, Presence.RELATIVE)))
        direct, genera = np.zeros(len(taxonomy)), taxonomy.at_rank("genus")
        values = sample.reads_of(*counted) if of_reads else _shares(_depths(those))
        for (_, call), value in zip(those, values, strict=True):
            node = self._nodes[call.genome]
            if call.verdict is Presence.RELATIVE:
                node = genera[node] if genera[node] >= 0 else taxonomy.parents[node]
            direct[node] += value
        return direct

    def _profiles(self, rank: str) -> dict[str, dict[int, float]]:
        """Each sample's shares of the genome copies, by taxid."""
        taxonomy, profiles = self._catalogue.taxonomy, {}
        for name in self._samples:
            clades = taxonomy.clade_sums(self._by_node(name))
            nodes = np.flatnonzero(
                (taxonomy.at_rank(rank) == np.arange(len(clades))) & (clades > 0)
            )
            profiles[name] = dict(zip(taxonomy.taxids[nodes].tolist(), clades[nodes], strict=True))
        return profiles

    def _cami(self) -> bytes:
        taxonomy, ids = self._catalogue.taxonomy, reports.cami_sample_ids(self._samples)
        return b"\n".join(
            reports.cami_profile(taxonomy, self._by_node(name), ids[name]) for name in self._samples
        )

    def _report(self, kind: str, name: str) -> bytes:
        write = reports.kraken_report if kind == "kreport" else reports.krona_text
        direct = self._by_node(name, of_reads=True)
        unclassified = self._samples[name].counts[0] - int(direct.sum())
        return write(self._catalogue.taxonomy, direct, unclassified)

    def _csv(self) -> bytes:
        return as_csv(_SPECIES, map(_rounded, self._species_rows()))

    def _candidates_csv(self) -> bytes:
        return as_csv(self._genome_columns, map(_rounded, self._genome_rows()))

    def _matrix_csv(self) -> bytes:
        return matrix_csv(list(self._samples), map(tuple, map(_rounded, self._matrix("abundance"))))

    def table(self) -> "pd.DataFrame":
        return self.species

    def metrics(self) -> dict[str, float]:
        return {"species": len(self.taxids), "unexplained": self._unexplained}

    @property
    def _unexplained(self) -> float:
        reads = [(each.counts[0], each.unexplained) for each in self._samples.values()]
        return sum(n * share for n, share in reads) / max(1, sum(n for n, _ in reads))

    def facts(self) -> dict[str, str]:
        samples = list(self._samples.values())
        reads, kmers, queried, found = np.sum([[s.reads, *s.counts[2:]] for s in samples], axis=0)
        facts = {
            "reads": f"{reads:,}" + f" in {len(samples)} samples" * (len(samples) > 1),
            f"{self._levels[0]}-mers": f"{kmers:,}; {queried:,} queried, {found:,} found",
            "species": f"{len(self.taxids):,}",
        }
        relatives = [call for each in samples for _, call in each.those(Presence.RELATIVE)]
        if len(samples) == 1:
            for rank, row in zip(range(1, _SPECIES_SHOWN + 1), self._species_rows(), strict=False):
                share = row[_SPECIES.index("abundance")]
                facts[f"{rank:>4}"] = f"{share:7.2%}  {reports.one_cell(row[2])}"
        else:
            for rank, (_, name, *shares) in enumerate(
                self._matrix("abundance")[:_SPECIES_SHOWN], 1
            ):
                where = f"in {np.count_nonzero(shares)} of {len(samples)} samples"
                mean = f"{np.mean(shares):7.2%} on average"
                facts[f"{rank:>4}"] = f"{mean}  {reports.one_cell(name)}, {where}"
        if relatives:
            facts[RELATIVES] = f"{len(relatives):,}"
        for rank, call in enumerate(relatives[: _RELATIVES_SHOWN * (len(samples) == 1)], start=1):
            near = reports.one_cell(self._catalogue.taxonomy.names[self._nodes[call.genome]])
            share = call.fragments / samples[0].counts[0]
            facts[f"{rank:>4}?"] = f"{share:7.2%} of the reads, {call.identity:.1%} like {near}"
        return facts | {UNEXPLAINED: f"{self._unexplained:.1%} of the reads"}


def _depths(calls: Sequence[tuple[int, Call]]) -> list[float]:
    return [float(np.nan_to_num(call.depth)) for _, call in calls]


def _shares(amounts: Sequence[float]) -> list[float]:
    total = sum(amounts) or 1
    return [amount / total for amount in amounts]


def _rounded(row: Sequence[Any]) -> list[Any]:
    return [("" if np.isnan(v) else round(v, 8)) if isinstance(v, float) else v for v in row]
