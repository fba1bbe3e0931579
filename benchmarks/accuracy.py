"""What each filter drops on real reads. For NM, minimap2 says which reads map."""

import subprocess
from pathlib import Path

import mappy
import numpy as np

import genstore as gs

NM_SETS = [
    ("nm", "map-ont", None),
    ("real/illumina_bee_virus", "sr", None),
    ("real/illumina_ecoli_1k", "sr", None),
    ("real/ont_ecoli", "map-ont", None),
    ("real/ont_lambda", "map-ont", None),
    ("real/pacbio_ecoli", "map-pb", None),
    ("real/pacbio_ecoli", "map-pb", "human/chr20.fa"),
]
EM_SETS = ["em/reads.fq", "real/illumina_bee_virus/reads.fq", "real/illumina_ecoli_1k/reads_1.fq"]


def mapped(preset: str, reference: Path, reads: list[Path]) -> np.ndarray:
    command = ["minimap2", "-t2", "-x", preset, reference, *reads]
    lines = subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()

    def fragment(name: str) -> str:
        return name.removesuffix("/1").removesuffix("/2")

    names = {fragment(line.split("\t")[0]) for line in lines}
    return np.array([fragment(name) in names for name, *_ in mappy.fastx_read(str(reads[0]))])


def main(data: Path, scratch: Path, repeats: int) -> None:
    for name in EM_SETS:
        files = (data / name).with_name("ref.fa"), data / name
        result = gs.filter_reads(*files, mode="em", interleaved=False).result
        print(f"EM, {name}: {result.counts['exact']:,} exact of {result.total:,}", flush=True)
    for folder, preset, other in NM_SETS:
        reference, reads = (
            data / (other or f"{folder}/ref.fa"),
            sorted((data / folder).glob("*.fq")),
        )
        maps = mapped(preset, reference, reads)
        print(
            f"NM, {folder} against {other or 'its reference'}: "
            f"{maps.sum():,} map, {(~maps).sum():,} do not"
        )
        for rule in ("lossless", "paper"):
            options = {"preset": preset, "rule": rule, "interleaved": False}  # as minimap2 has them
            result = gs.filter_reads(reference, *reads, mode="nm", **options).result
            print(
                f"  {rule}: lost {(maps & ~result.kept).sum():,}, "
                f"removed {(~maps & ~result.kept).sum():,}; "
                f"buffers of {result.location_buffer_entries:,} "
                f"and {result.chaining_buffer_entries:,}",
                flush=True,
            )
