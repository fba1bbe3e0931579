"""What profiling found in each sample, as tables and in other tools' formats."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genstore.deferred import pd
from genstore.io import reports
from genstore.io.table import as_csv
from genstore.pipelines.profiling.abundance import Abundance
from genstore.pipelines.profiling.presence import Call, Presence
from genstore.pipelines.profiling.search import Tally
from genstore.stages.profiling.database import ProfileDatabase
from genstore.system.result import Result

_EVIDENCE = ["sample", "taxid", "species", "genome", "containment", "identity", "aligned_fraction"]
_SPECIES = [*_EVIDENCE, "depth", "reads", "read_abundance", "abundance"]
_COUNTS = ["reads", "bases", "kmers", "queried_kmers", "intersecting_kmers"]
_RATES = ["accuracy", "duplicate_share"]
_SPECIES_SHOWN = 10


class Profiled(NamedTuple):
    """One sample. `abundance` has an entry for each of `found`."""

    tally: Tally
    calls: Sequence[Call]
    abundance: Abundance

    @property
    def found(self) -> list[Call]:
        return found_among(self.calls)


def found_among(calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if call.verdict is Presence.FOUND]


class ProfileResult(Result):
    """The species of each sample. `docs/profiling.md` explains the tables' columns."""

    def __init__(self, database: ProfileDatabase, samples: Mapping[str, Profiled]) -> None:
        self._catalogue, self._nodes = database.catalogue, database.reported_nodes
        self._levels, self._sketch_sizes = database.levels, np.array(database.sketch_sizes)
        self._samples = samples

    @property
    def species(self) -> "pd.DataFrame":
        """A row for each species found in each sample, the most abundant first."""
        return _frame(self._species_rows(), _SPECIES)

    @property
    def taxids(self) -> list[int]:
        """The species found in any sample."""
        return list(dict.fromkeys(row[1] for row in self._species_rows()))

    @property
    def genomes(self) -> "pd.DataFrame":
        """A row for each genome with a hit: its containment at each k, and the verdict on it."""
        rows = (
            [*self._evidence(name, call), *self._containments(name, call)[1:], call.verdict.value]
            for name, sample in self._samples.items()
            for call in sample.calls
        )
        return _frame(
            rows, [*_EVIDENCE, *(f"containment_{k}" for k in self._levels[1:]), "verdict"]
        )

    @property
    def samples(self) -> "pd.DataFrame":
        """A row for each sample: its reads or pairs, and the k-mers that each step left."""
        rows = ([name, *_measures(sample.tally)] for name, sample in self._samples.items())
        return _frame(rows, ["sample", *_COUNTS, *_RATES]).set_index("sample")

    def _containments(self, name: str, call: Call) -> list[float]:
        hits = self._samples[name].tally.hits[:, call.genome]
        return list((hits / self._sketch_sizes[:, call.genome]).tolist())

    def _evidence(self, name: str, call: Call) -> list[Any]:
        taxonomy, node = self._catalogue.taxonomy, self._nodes[call.genome]
        taxon = int(taxonomy.taxids[node]), taxonomy.names[node]
        measures = self._containments(name, call)[0], call.identity, call.aligned_fraction
        return [name, *taxon, self._catalogue.genome_names[call.genome], *measures]

    def _species_rows(self) -> Iterator[list[Any]]:
        for name, sample in self._samples.items():
            depths, fragments = sample.abundance[:2]
            amounts = [
                each.tolist() for each in (depths, fragments, *map(_shares, (fragments, depths)))
            ]
            rows = zip(sample.found, *amounts, strict=True)
            for call, *amount in sorted(rows, key=lambda row: -row[1]):
                yield [*self._evidence(name, call), *amount]

    def _by_node(self, name: str, values: ArrayLike) -> NDArray[np.float64]:
        direct = np.zeros(len(self._catalogue.taxonomy))
        np.add.at(direct, self._nodes[[call.genome for call in self._samples[name].found]], values)
        return direct

    def _profiles(self, rank: str) -> dict[str, dict[int, float]]:
        """Each sample's shares of the genome copies, by taxid."""
        taxonomy, profiles = self._catalogue.taxonomy, {}
        for name, sample in self._samples.items():
            clades = taxonomy.clade_sums(self._by_node(name, _shares(sample.abundance.depths)))
            nodes = np.flatnonzero(
                (taxonomy.at_rank(rank) == np.arange(len(clades))) & (clades > 0)
            )
            profiles[name] = dict(zip(taxonomy.taxids[nodes].tolist(), clades[nodes], strict=True))
        return profiles

    def _cami(self) -> bytes:
        taxonomy, ids = self._catalogue.taxonomy, reports.cami_sample_ids(self._samples)
        return b"\n".join(
            reports.cami_profile(
                taxonomy, self._by_node(name, _shares(each.abundance.depths)), ids[name]
            )
            for name, each in self._samples.items()
        )

    def _report(self, kind: str, name: str) -> bytes:
        write = reports.kraken_report if kind == "kreport" else reports.krona_text
        tally, _, abundance = self._samples[name]
        unclassified = tally.fragments - int(abundance.fragments.sum())
        return write(
            self._catalogue.taxonomy, self._by_node(name, abundance.fragments), unclassified
        )

    def _csv(self) -> bytes:
        rows = (
            [round(v, 8) if isinstance(v, float) else v for v in row]
            for row in self._species_rows()
        )
        return as_csv(_SPECIES, rows)

    def table(self) -> "pd.DataFrame":
        return self.species

    def metrics(self) -> dict[str, float]:
        return {"species": len(self.taxids)}

    def facts(self) -> dict[str, str]:
        tallies = [sample.tally for sample in self._samples.values()]
        reads, kmers, queried, intersecting = np.sum(
            [(t.reads, t.kmers, t.queried.sum(), t.intersecting.sum()) for t in tallies], axis=0
        )
        facts = {
            "reads": f"{reads:,}" + f" in {len(tallies)} samples" * (len(tallies) > 1),
            f"{self._levels[0]}-mers": f"{kmers:,}; {queried:,} queried, {intersecting:,} found",
            "species": f"{len(self.taxids):,}",
        }
        if len(tallies) == 1:
            for rank, row in zip(range(1, _SPECIES_SHOWN + 1), self._species_rows(), strict=False):
                facts[f"{rank:>4}"] = f"{row[-1]:7.2%}  {reports.one_cell(row[2])}"
        return facts


def _measures(tally: Tally) -> list[Any]:
    kmers = tally.kmers, tally.queried.sum(), tally.intersecting.sum()
    return [tally.fragments, tally.bases, *kmers, tally.accuracy, tally.duplicate_share]


def _shares(amounts: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(amounts / (amounts.sum() or 1))


def _frame(rows: Iterator[list[Any]], columns: list[str]) -> "pd.DataFrame":
    return pd.DataFrame(list(rows), columns=columns)
