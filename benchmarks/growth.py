"""How time and memory grow with the input, ordinary or awkward; and what starting costs."""

import sys
from pathlib import Path

import numpy as np

import genstore as gs
from benchmarks.inputs import copies, first_tenth, letters
from benchmarks.jobs import JOBS, Job
from benchmarks.timing import GENSTORE, folder_in, in_turn

BUDGET = ["--memory", "1GB"]
LONGEST = 10**7


def main(data: Path, scratch: Path, repeats: int) -> None:
    start_up(scratch, repeats)
    for name in ("nm", "em", "map_reads", "classify", "profile", "suffix_array"):
        with folder_in(scratch) as folder:
            job = JOBS[name](data, folder)
            small, large = folder / "small", folder / "large"
            if name == "suffix_array":
                small.write_bytes(job.input.read_bytes()[: job.input.stat().st_size // 10])
                tenfold(job, "ordinary", small, job.input, [])
            elif name == "em":
                tenfold(job, "ordinary", job.input, copies(job.input, 10, large), BUDGET)
            else:
                tenfold(job, "ordinary", first_tenth(job.input, small), job.input, BUDGET)
            if name == "map_reads":  # which adds only minimap2 to the filters
                continue
            for kind, bases in awkward(data).items():
                for path, size in ((small, LONGEST // 10), (large, LONGEST)):
                    path.write_bytes(b">read\n" * (name != "suffix_array") + bases[:size] + b"\n")
                tenfold(job, f"one read of 1 and 10 Mbp, {kind}", small, large, [])


def start_up(scratch: Path, repeats: int) -> None:
    tiny = [gs.example("lambda.fa.gz"), gs.example("nanopore_reads.fq.gz")]
    commands = {
        "import genstore": [sys.executable, "-c", "import genstore"],
        "genstore --help": [*GENSTORE, "--help"],
        "a tiny run": [*GENSTORE, "filter", *tiny, "--mode", "nm", "-o", scratch / "tiny.fq"],
    }
    for name, timing in in_turn(commands, 2 * repeats + 1).items():
        print(f"Start-up, {name}: {timing}")


def tenfold(job: Job, kind: str, small: Path, large: Path, options: list) -> None:
    commands = {path: [*job.ours(path), "--threads", "2", *options] for path in (small, large)}
    before, after = in_turn(commands, 1).values()
    growth = after.seconds / before.seconds
    print(f"{job.name.partition(',')[0]}, {kind}: {before}, then {after}; {growth:.1f} times")


def awkward(data: Path) -> dict[str, bytes]:
    """The units are of *E. coli*, which the references and databases hold."""
    genome = letters(data / "nm/ref.fa")
    random = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), LONGEST).tobytes()
    units = {"poly-A": b"A", "a 171-base repeat": genome[:171], "a genome over and over": genome}
    repeats = {kind: unit * (LONGEST // len(unit) + 1) for kind, unit in units.items()}
    return repeats | {"random": random}
