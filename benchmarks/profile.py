"""The accuracy of `genstore profile`, on `meta` and on other communities."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import genstore as gs
from benchmarks.inputs import letters
from benchmarks.timing import GENSTORE, run

MOST_L1, LEAST_READS = 0.15, 900
VIRUS_BYTES = 100_000
RANDOM_COMMUNITIES = 20
METHODS = [("default", "stats"), ("default", "map"), ("paper", "map")]

# Each is the options of `simulate_reads`, and the reads of each genome. `NAME@0.92` is a relative
# of that identity, made by substitutions; from 0.95 up it counts as the same species.
COMMUNITIES = {
    "thin strains among strangers": (
        {"error_rate": 0.004},
        {
            "Kpneumoniae_MGH78578": 1500,
            "Ecoli_536": 1000,
            "Hpylori_Puno120": 900,
            "Saureus_RF122": 900,
            "Vcholerae_O395": 900,
            "VDV1": 20,
            "Mleprae_TN": 40_000,
            "Hsapiens_chr20": 40_000,
        },
    ),
    "look-alikes together": (
        {"error_rate": 0.004, "length": 100},
        {
            "Mtuberculosis_H37Rv": 20_000,
            "Mleprae_TN": 40_000,
            "DWV": 2000,
            "VDV1": 100,
            "Lambda": 600,
            "Ecoli_536": 60_000,
            "Kpneumoniae_1084": 2000,
        },
    ),
    "overlapping pairs": (
        {"kind": "paired", "fragment_length": 220, "error_rate": 0.004},
        {
            "Hpylori_Puno120": 30_000,
            "Hpylori_F32": 3000,
            "Saureus_RF122": 20_000,
            "Ecoli_DH1": 10_000,
            "Ssuis_SC84": 450,
            "Pfalciparum": 2000,
            "DWV": 100,
        },
    ),
    "mutated relatives": (
        {"error_rate": 0.004},
        {
            "Ssuis_SC84@0.92": 50_000,
            "Hpylori_G27@0.97": 20_000,
            "Vcholerae_H1@0.98": 5000,
            "DWV@0.90": 10_000,
            "Lambda@0.97": 500,
            "VDV1": 200,
        },
    ),
    "long noisy reads": (
        {"kind": "long", "length": 5000, "error_rate": 0.08},
        {
            "Ecoli_536": 3000,
            "Saureus_N315": 2000,
            "Hpylori_Puno120": 1500,
            "Kpneumoniae_HS11286": 1000,
            "Ssuis_SC84": 300,
            "Mleprae_TN": 1500,
            "Hsapiens_chr20": 1000,
        },
    ),
}
REAL = ["illumina_bee_virus", "illumina_ecoli_1k", "pacbio_ecoli", "ont_ecoli", "ont_lambda"]


def main(data: Path, scratch: Path, repeats: int) -> None:
    taxa = ["--taxonomy", data / "taxonomy", "--taxids", data / "genomes.tsv", "--threads", "2"]
    for preset in ("default", "paper"):
        options = ["--for", "profile", "--preset", preset, *taxa, "-o", scratch / preset]
        built = run([*GENSTORE, "build", data / "genomes", *options])
        print("Profile, build, {}: {:.1f} s, {:.0f} MB".format(preset, *built), flush=True)
    accuracy(data, scratch)
    real_reads(data, scratch / "default")


class Genomes:
    def __init__(self, data: Path) -> None:
        self.paths, self.species = {}, {}
        for folder, table in [("genomes", "genomes.tsv"), ("meta/unlisted", "meta/unlisted.tsv")]:
            for file, _, _, species in pd.read_table(data / table, header=None).to_numpy():
                name = Path(file).stem
                self.paths[name], self.species[name] = data / folder / file, species
            if folder == "genomes":
                self.listed = set(self.species.values())

    def is_virus(self, name: str) -> bool:
        return self.paths[name].stat().st_size < VIRUS_BYTES

    def bases(self, name: str) -> bytes:
        return letters(self.paths[name])

    def truth(self, bases_read: dict[str, int]) -> dict[int, float]:
        """Each listed species' genome copies."""
        copies = Counter()
        for source, count in bases_read.items():
            name, _, identity = source.partition("@")
            if self.species[name] in self.listed and float(identity or 1) >= 0.95:
                copies[self.species[name]] += count / len(self.bases(name))
        return copies

    def path(self, source: str, scratch: Path) -> Path:
        """A virus's ambiguous bases are filled in, or reads would avoid much of it."""
        name, _, identity = source.partition("@")
        if not identity and not self.is_virus(name):
            return self.paths[name]
        bases, random = np.frombuffer(self.bases(name), np.uint8).copy(), np.random.default_rng(0)
        acgt = np.frombuffer(b"ACGT", np.uint8)
        changed = (random.random(len(bases)) > float(identity or 1)) | ~np.isin(bases, acgt)
        codes = np.searchsorted(acgt, bases[changed]) + random.integers(1, 4, changed.sum())
        bases[changed] = acgt[codes % 4]
        (scratch / "relative.fa").write_bytes(b">relative\n" + bases.tobytes() + b"\n")
        return scratch / "relative.fa"


def random_communities(genomes: Genomes) -> dict:
    """Of 4 to 12 genomes, listed or not, whose numbers of reads are even in their logarithm."""
    random, communities = np.random.default_rng(7), {}
    names = sorted(set(genomes.paths) - {"Hsapiens_chr20"})
    for number in range(RANDOM_COMMUNITIES):
        counts = {}
        for name in random.choice(names, random.integers(4, 13), replace=False).tolist():
            least, most = (50, 3000) if genomes.is_virus(name) else (LEAST_READS, 100_000)
            counts[name] = round(least * (most / least) ** random.random())
        communities[f"random {number}"] = {"error_rate": 0.004}, counts
    return communities


def simulated(genomes: Genomes, scratch: Path) -> tuple[dict, dict, dict]:
    """Each community's files, their mates' and its truth."""
    reads, mates, truths = {}, {}, {}
    communities = COMMUNITIES | random_communities(genomes)
    for number, (name, (options, counts)) in enumerate(communities.items()):
        sides, bases_read = [reads, mates][: 1 + (options.get("kind") == "paired")], {}
        for seed, (source, count) in enumerate(counts.items(), start=100 * number):
            files = [scratch / f"{seed}_{mate}.fq" for mate in range(len(sides))]
            made = gs.simulate_reads(
                genomes.path(source, scratch), *files, count=count, seed=seed, **options
            )
            bases_read[source] = (made.end - made.start).sum()
            for side, file in zip(sides, files, strict=True):
                side.setdefault(name, []).append(file)
        truths[name] = genomes.truth(bases_read)
    return reads, mates, truths


def scored(found: pd.DataFrame, truth: dict[int, float]) -> dict:
    shares = found.set_index("taxid").abundance
    return {
        "species": len(truth),
        "missed": len(truth.keys() - set(shares.index)),
        "false": len(set(shares.index) - truth.keys()),
        "l1": gs.score_profile(shares, truth).l1.item(),
    }


def accuracy(data: Path, scratch: Path) -> None:
    genomes = Genomes(data)
    reads, mates, truths = simulated(genomes, scratch)
    sources = pd.read_table(data / "meta/truth.tsv", usecols=["genome"]).genome.value_counts()
    reads["meta"] = data / "meta/reads.fq"
    truths["meta"] = genomes.truth({Path(file).stem: count for file, count in sources.items()})
    listed = pd.read_table(data / "meta/profile.tsv").query("species_in_db == 1")
    for preset, abundance in METHODS:
        found = gs.profile(scratch / preset, reads, mates, abundance=abundance).result.species
        rows = {name: scored(found[found["sample"] == name], truths[name]) for name in truths}
        table = pd.DataFrame.from_dict(rows, orient="index")
        print(f"Profile, {preset}, {abundance}\n{table.round(3).to_string()}", flush=True)
        if preset == "default":
            needed = set(listed.species_taxid[listed.reads >= LEAST_READS])
            assert needed <= set(found.taxid[found["sample"] == "meta"]) <= truths["meta"].keys()
            assert table.l1["meta"] <= MOST_L1


def real_reads(data: Path, database: Path) -> None:
    files = {name: sorted((data / "real" / name).glob("reads*.fq")) for name in REAL}
    mates = {name: paths[1] for name, paths in files.items() if len(paths) == 2}
    found = gs.profile(database, {name: paths[0] for name, paths in files.items()}, mates).result
    print(found.species[["sample", "species", "identity", "depth", "abundance"]].to_string())
