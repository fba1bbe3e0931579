"""Variant calls and depth from `genstore map` beside those from `minimap2 -a`.

Pairs at 30x come from two haplotypes of 1 Mbp of chromosome 20, and are mapped to all of it.
"""

import subprocess
from pathlib import Path

import numpy as np

import genstore as gs
from benchmarks import map as mapping
from benchmarks.inputs import letters
from benchmarks.timing import GENSTORE, run

START, BASES, DEPTH, READ_BASES = 30_500_000, 1_000_000, 30, 150
REGION = f"20:{START + 1}-{START + BASES}"
REPEAT_BASES, REPEAT_STARTS = 5000, [START + 100_000 * i for i in (1, 3, 5, 7)]
LEAST_AGREEMENT, DEPTH_TOLERANCE = 0.99, 0.2


def main(data: Path, scratch: Path, repeats: int) -> None:
    reference, reads = _simulated(data, scratch)
    ours, theirs = scratch / "genstore.sam", scratch / "minimap2.sam"
    run([*GENSTORE, "map", reference, *reads, "--preset", "sr", "-o", ours])
    run(["minimap2", "-t2", "-ax", "sr", "-o", theirs, reference, *reads])
    mapping.check("the planted variants", ours, theirs, reference, "sr")
    files = {sam.stem: _marked(sam) for sam in (ours, theirs)}
    for least in (0, 20, 40):
        own, peers = (_calls(bam, reference, least) for bam in files.values())
        same = sum(peers.get(site, [None])[0] == genotype for site, (genotype, _) in own.items())
        print(f"-q {least}: {len(own):,} calls, minimap2 {len(peers):,}; {same:,} the same")
        for name, calls in zip(files, (own, peers), strict=True):
            scores = np.array([z for genotype, z in calls.values() if genotype == "0/1"])
            print(
                f"  {name}: MQBZ at {len(scores):,} heterozygous sites has mean "
                f"{scores.mean():.3f}, and passes 3 at {(abs(scores) > 3).sum()}"
            )
        assert same >= LEAST_AGREEMENT * len(own.keys() | peers.keys())
    for name, bam in files.items():
        depths = [_depth(bam, at + 800, at + REPEAT_BASES - 800) for at in REPEAT_STARTS]
        print(f"{name}: the repeat's copies have depths", ", ".join(f"{d:.1f}" for d in depths))
        assert all(abs(depth / DEPTH - 1) <= DEPTH_TOLERANCE for depth in depths)


def _simulated(data: Path, scratch: Path) -> tuple[Path, list[Path]]:
    """A variant every 600 bases or so: 15% are indels, and a third are homozygous."""
    genome, rng = bytearray(letters(data / "human/chr20.fa")), np.random.default_rng(1)
    for at in REPEAT_STARTS[1:]:
        genome[at : at + REPEAT_BASES] = genome[REPEAT_STARTS[0] :][:REPEAT_BASES]
    haplotypes = [genome[START : START + BASES] for _ in range(2)]
    for at in sorted(rng.choice(BASES // 30 - 1, BASES // 600, replace=False) * 30, reverse=True):
        if any(0 <= START + at - copy < REPEAT_BASES for copy in REPEAT_STARTS):
            continue
        base, size = genome[START + at], int(rng.integers(1, 11))
        other = bytes([rng.choice([b for b in b"ACGT" if b != base])])
        inserted = bytes([base, *rng.choice(list(b"ACGT"), size)])
        span, allele = [(1, other), (1, inserted), (size, b"")][rng.choice(3, p=[0.85, 0.07, 0.08])]
        for carrier in [[0], [1], [0, 1]][rng.integers(3)]:
            haplotypes[carrier][at : at + span] = allele
    reference, sample = scratch / "ref.fa", scratch / "sample.fa"
    reference.write_bytes(b">20\n%s\n" % genome)
    sample.write_bytes(b">a\n%s\n>b\n%s\n" % tuple(haplotypes))
    reads, count = [scratch / "1.fq", scratch / "2.fq"], DEPTH * BASES // (2 * READ_BASES)
    gs.simulate_reads(sample, *reads, kind="paired", count=count, error_rate=0.002, seed=1)
    return reference, reads


def _piped(*commands: list) -> str:
    data = b""
    for command in commands:
        data = subprocess.run(command, input=data, capture_output=True, check=True).stdout
    return data.decode()


def _marked(sam: Path) -> Path:
    bam = sam.with_suffix(".bam")
    _piped(
        ["samtools", "fixmate", "-mu", sam, "-"],
        ["samtools", "sort", "-u", "-T", sam.with_suffix(".part")],
        ["samtools", "markdup", "--write-index", "-", bam],
    )
    return bam


def _calls(bam: Path, reference: Path, least_mapq: int) -> dict:
    """Each variant's genotype, and bcftools' z-score for a difference in MAPQ between alleles."""
    lines = _piped(
        ["bcftools", "mpileup", "-Ou", "-q", str(least_mapq), "-r", REGION, "-f", reference, bam],
        ["bcftools", "call", "-mvOu"],
        ["bcftools", "query", "-f", r"%POS:%REF:%ALT [%GT] %INFO/MQBZ\n"],
    )
    rows = map(str.split, lines.splitlines())
    return {site: (genotype, 0.0 if z == "." else float(z)) for site, genotype, z in rows}


def _depth(bam: Path, start: int, end: int) -> float:
    lines = _piped(["samtools", "depth", "-a", "-r", f"20:{start + 1}-{end}", bam]).splitlines()
    return float(np.mean([int(line.split()[2]) for line in lines]))
