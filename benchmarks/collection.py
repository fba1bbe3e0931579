"""The profiler on generated collections of 1 and 10 Gbp, and the drive's gain at GTDB's size.

It takes about 16 GB in TMPDIR.
"""

from pathlib import Path

import numpy as np

import genstore as gs
from benchmarks.inputs import copies
from benchmarks.timing import GENSTORE, run

GENOME_BASES, CONTIGS, GENUS_SIZE, DIVERGENCE = 3_300_000, 100, 5, 0.05  # about as in GTDB
GTDB_BASES = 370e9
ACGT = np.frombuffer(b"ACGT", np.uint8)


def main(data: Path, scratch: Path, repeats: int) -> None:
    (folder := scratch / "genomes").mkdir()
    rows = [line.split("\t") for line in (data / "genomes.tsv").read_text().splitlines()]
    lineages = [f"{file}\td__Real;s__{species}\n" for file, _, species, _ in rows]
    reads, database = copies(data / "meta/reads.fq", 5, scratch / "five.fq"), scratch / "db"
    for bases in (1e9, 10e9):
        first, last = (len(lineages) - len(rows)) // GENUS_SIZE, bases / GENOME_BASES / GENUS_SIZE
        lineages += (row for genus in range(first, round(last)) for row in _genus(genus, folder))
        (scratch / "lineages.tsv").write_text("".join(lineages))
        options = ["--for", "profile", "--taxonomy", scratch / "lineages.tsv", "-o", database]
        built = run([*GENSTORE, "build", data / "genomes", folder, *options, "--memory", "4GB"])
        outputs = ["--table", scratch / "species.csv", "--report", scratch / "run.json"]
        profiled = run([*GENSTORE, "profile", database, reads, *outputs])
        species = len((scratch / "species.csv").read_text().splitlines()) - 1
        size = f"{database.stat().st_size / 1e9:.2f} GB"
        print(
            f"{bases / 1e9:g} Gbp: built in {built}; {size}; {species} species in {profiled}",
            flush=True,
        )
    for sample in ("1x", "31 GB"):
        for ssd in ("ssd-c", "ssd-p"):
            scale = {"database": f"{GTDB_BASES / bases}x", "reads": sample}
            projected = gs.replay(scratch / "run.json", scale=scale, ssd=ssd)
            seconds = projected.compare().seconds
            gains = (f"{seconds[name] / seconds.storage:.1f}x {name}" for name in ("host", "base"))
            print(f"GTDB, {sample}, {ssd}: {seconds.storage:.1f} s;", *gains, flush=True)


def _genus(number: int, folder: Path) -> list[str]:
    """Write its species, and give their rows of the table of lineages."""
    random, rows = np.random.default_rng(number), []
    ancestor = random.integers(0, 4, GENOME_BASES, np.uint8)
    for species in range(GENUS_SIZE):
        codes, name = ancestor.copy(), f"g{number}s{species}"
        changed = random.integers(GENOME_BASES, size=int(DIVERGENCE * GENOME_BASES))
        codes[changed] ^= random.integers(1, 4, len(changed), np.uint8)
        contigs = enumerate(np.array_split(ACGT.take(codes), CONTIGS))
        (folder / f"{name}.fna").write_bytes(
            b"".join(b">contig%d\n%s\n" % (i, bytes(c)) for i, c in contigs)
        )
        rows.append(f"{name}.fna\td__Made;g__g{number};s__{name}\n")
    return rows
