"""The seven jobs that people run other tools for: both commands, and what a right output is."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydivsufsort import divsufsort

import genstore as gs
from benchmarks import map as mapping
from benchmarks.inputs import copies, letters
from benchmarks.timing import GENSTORE, run

READ_TEXT = "import sys; text = open(sys.argv[1], 'rb').read(); "
SORT_SUFFIXES = READ_TEXT + (
    "import genstore; o = dict(zip(sys.argv[2::2], sys.argv[3::2])); "
    "run = genstore.suffix_array(text, backend='cpu', threads=int(o['--threads'])); "
    "'--report' in o and run.save(o['--report'])"
)


@dataclass(frozen=True)
class Job:
    """`ours` gives the command for some input, to which `--threads` is still to be added."""

    name: str
    input: Path
    ours: Callable[[Path], list]
    peers: dict[str, list]
    check: Callable[[], None]
    simulates: bool = True


def nm(data: Path, scratch: Path) -> Job:
    reference, ten = data / "nm/ref.fa", copies(data / "nm/reads.fq", 10, scratch / "ten.fq")
    kept, paf = scratch / "kept.fq", scratch / "minimap2.paf"

    def check() -> None:
        assert set(names(kept)) == {line.split()[0] for line in paf.read_text().splitlines()}
        assert len(names(kept)) == 6140

    return Job(
        "NM filter, ten copies of `nm`",
        ten,
        lambda reads: [*GENSTORE, "filter", reference, reads, "--mode", "nm", "-o", kept],
        {"minimap2 -x map-ont": ["minimap2", "-t2", "-x", "map-ont", "-o", paf, reference, ten]},
        check,
    )


def em(data: Path, scratch: Path) -> Job:
    reference, reads, kept = data / "em/ref.fa", data / "em/reads.fq", scratch / "kept.fq"

    def check() -> None:
        assert len(names(kept)) == 1_000_000 - 797_859  # so many occur verbatim

    return Job(
        "EM filter, `em`",
        reads,
        lambda reads: [*GENSTORE, "filter", reference, reads, "--mode", "em", "-o", kept],
        {"minimap2 -ax sr": ["minimap2", "-t2", "-ax", "sr", reference, reads]},
        check,
    )


def map_reads(data: Path, scratch: Path) -> Job:
    reference, three = data / "em/ref.fa", copies(data / "em/reads.fq", 3, scratch / "three.fq")
    ours, theirs = scratch / "genstore.sam", scratch / "minimap2.sam"
    return Job(
        "map, three copies of `em`",
        three,
        lambda reads: [*GENSTORE, "map", reference, reads, "--preset", "sr", "-o", ours],
        {"minimap2 -ax sr": ["minimap2", "-t2", "-ax", "sr", "-o", theirs, reference, three]},
        lambda: mapping.check("three copies of em", ours, theirs, reference, "sr"),
    )


def classify(data: Path, scratch: Path) -> Job:
    five, calls = copies(data / "meta/reads.fq", 5, scratch / "five.fq"), scratch / "calls.tsv"
    database, theirs = scratch / "classify.db", scratch / "peer.tsv"
    run(_build(data, data / "genomes", "classify", database))
    kraken2 = ["kraken2", "--threads", "2", "--db", _kraken2_database(data, scratch)]
    peers = {"kraken2": [*kraken2, "--output", theirs, five]}
    if shutil.which("metacache"):
        run(_metacache_build(data, scratch))
        # One of MetaCache's threads only reads.
        options = ["-threads", "3", "-out", theirs]
        peers["MetaCache"] = ["metacache", "query", scratch / "metacache", five, *options]
    return Job(
        "classify, five copies of `meta`",
        five,
        lambda reads: [*GENSTORE, "classify", database, reads, "--backend", "cpu", "-o", calls],
        peers,
        lambda: _check_calls(data, database, calls, 5),
    )


def build(data: Path, scratch: Path) -> Job:
    database, calls = scratch / "classify.db", scratch / "calls.tsv"
    peers = {"MetaCache": _metacache_build(data, scratch)} if shutil.which("metacache") else {}

    def check() -> None:
        gs.classify(database, data / "meta/reads.fq", out=calls)
        _check_calls(data, database, calls, 1)

    return Job(
        "build the classifier's database",
        data / "genomes",
        lambda genomes: [*_build(data, genomes, "classify", database), "--backend", "cpu"],
        peers,
        check,
        simulates=False,
    )


def profile(data: Path, scratch: Path) -> Job:
    database, out, peers = scratch / "profile.db", scratch / "meta.cami", {}
    reads = copies(data / "meta/reads.fq", 5, scratch / "five.fq")
    run(_build(data, data / "genomes", "profile", database))
    if shutil.which("sylph"):
        run(["sylph", "sketch", "-g", *data.glob("genomes/*"), "-o", scratch / "sylph"])
        peers["sylph"] = ["sylph", "profile", scratch / "sylph.syldb", reads, "-t", "2"]

    def check() -> None:
        found = set(map(int, re.findall(r"^(\d+)\tspecies\t", out.read_text(), re.MULTILINE)))
        truth = pd.read_table(data / "meta/profile.tsv").query("species_in_db == 1")
        assert set(truth.species_taxid[truth.reads >= 900]) <= found
        assert found <= set(truth.species_taxid[truth.reads > 0])

    return Job(
        "profile five copies of `meta`",
        reads,
        lambda reads: [*GENSTORE, "profile", database, reads, "-o", out],
        peers,
        check,
    )


def suffix_array(data: Path, scratch: Path) -> Job:
    """Both are whole Python processes that read the bare letters from a file."""
    text = scratch / "chr20.txt"
    text.write_bytes(letters(data / "human/chr20.fa"))
    peer = READ_TEXT + "import pydivsufsort; pydivsufsort.divsufsort(text)"

    def check() -> None:
        bases = text.read_bytes()
        assert np.array_equal(gs.suffix_array(bases, backend="cpu").result, divsufsort(bases))

    return Job(
        "suffix array of chr20",
        text,
        lambda text: [sys.executable, "-c", SORT_SUFFIXES, text],
        {"pydivsufsort": [sys.executable, "-c", peer, text]},
        check,
    )


JOBS = {job.__name__: job for job in (nm, em, map_reads, classify, build, profile, suffix_array)}


def names(fastq: Path) -> list[str]:
    with fastq.open() as lines:
        return [header[1:].split()[0] for header, *_ in zip(*[lines] * 4, strict=True)]


def _build(data: Path, genomes: Path, purpose: str, database: Path) -> list:
    taxa = ["--taxonomy", data / "taxonomy", "--taxids", data / "genomes.tsv"]
    return [*GENSTORE, "build", genomes, "--for", purpose, *taxa, "-o", database]


def _check_calls(data: Path, database: Path, calls: Path, times: int) -> None:
    """Every copy gets the same calls, which are as good as MetaCache's best."""
    lines, first = calls.read_bytes(), calls.with_suffix(".first")
    first.write_bytes(lines[: len(lines) // times])
    assert lines == times * first.read_bytes()
    truth = pd.read_table(data / "meta/truth.tsv", index_col="read").taxid.to_dict()
    species = gs.score_calls(first, truth, taxonomy=data / "taxonomy", database=database).iloc[0]
    assert species.precision >= 0.9965
    assert species.sensitivity >= 0.952


def _kraken2_database(data: Path, scratch: Path) -> Path:
    folder, library = scratch / "kraken2", scratch / "library.fna"
    shutil.copytree(data / "taxonomy", folder / "taxonomy")
    with library.open("wb") as out:
        for file, taxid, *_ in pd.read_table(data / "genomes.tsv", header=None).to_numpy():
            text = (data / "genomes" / file).read_bytes()
            out.write(re.sub(rb"(?m)^(>\S+).*", rb"\1|kraken:taxid|%d" % taxid, text))
    for step in (["--add-to-library", library, "--no-masking"], ["--build", "--threads", "2"]):
        subprocess.run(["kraken2-build", "--db", folder, *step], check=True, capture_output=True)
    return folder


def _metacache_build(data: Path, scratch: Path) -> list:
    table = scratch / "metacache.accession2taxid"
    rows = (line.split() for line in (data / "seqid2taxid.tsv").read_text().splitlines())
    lines = (f"{name.partition('.')[0]}\t{name}\t{taxid}\t0\n" for name, taxid in rows)
    table.write_text("accession\taccession.version\ttaxid\tgi\n" + "".join(lines))
    taxa = ["-taxonomy", data / "taxonomy", "-taxpostmap", table]
    return ["metacache", "build", scratch / "metacache", data / "genomes", *taxa]
