"""Feeds damaged files to every parser, with numba's bounds checks on.

    python -m tests.fuzz [--minutes 10] [--seed 0]

Anything but a result or a `GenstoreError` is a crash, and its input is left in `crash.bin`. FASTA
and FASTQ must also give what the plain reference parser gives.
"""

import os

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # before numba is imported

import argparse
import random
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import genstore as gs
from genstore.io import block_trace, table
from genstore.io.sample import Sample
from genstore.system.config import SystemConfig
from tests.helpers import fastq, random_dna
from tests.io import test_fastx, test_unaligned
from tests.reference import fastx as reference

STORED = Path(__file__).parent / "stored" / "format1"
TOKENS = [
    b"\n",
    b"\r\n",
    b"\r",
    b"@",
    b">",
    b"+",
    b"\0",
    b"\xff",
    b" ",
    b"\t",
    b"N",
    b'"',
    b",",
    b"-",
    b"9" * 30,
]


def damage(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, span = rng.randint(0, len(data)), rng.choice([0, 1, 1, 4, 60, len(data)])
        junk = [b"", rng.choice(TOKENS), rng.randbytes(min(span, 4)), data[at : at + span] * 2]
        data = data[:at] + rng.choice(junk) + data[at + span :]
    return data


def against_reference(path, rng):
    data = path.read_bytes()
    try:
        expected = reference.parse(data)
    except reference.MalformedError:
        expected = None
    try:
        found = test_fastx.read(path, data, rng.choice([1, 200, 2**22]), rng.choice([1, 50, 2**16]))
    except gs.InputError:
        assert expected is None
        raise
    assert found == expected


def read_all(path, rng):
    with Sample(path, interleaved=rng.random() < 0.3) as sample:
        list(sample.batches())


def filter_all(path, rng):
    files = [STORED / "reference.fa", STORED / "reads.fq"]
    files[rng.random() < 0.5] = path
    gs.filter_reads(*files, **random_filter(rng), out=os.devnull, threads=1)


def random_filter(rng):
    if rng.random() < 0.1:
        return {"mode": "em", "min_length": rng.choice([16, 40])}
    presets, rules = ["sr", "map-ont", "map-pb", "map-hifi"], ["lossless", "paper"]
    return {"mode": "nm", "preset": rng.choice(presets), "rule": rng.choice(rules)}


def targets(folder):
    """Each parser, and the sound inputs to damage for it."""
    reads = fastq([random_dna(n, n) for n in (30, 0, 75, 64, 9, 31)]).encode()
    texts = [
        reads,
        reads.replace(b"\n", b"\r\n"),
        b">a x\nACGT\nacgu\n\n>b\n>c\nNNRY",
        b"@a\nAC\nGT\n+a\n@+\n@I\n",
    ]
    packed = [compress(reads) * 2 for compress in test_fastx.COMPRESSORS]
    binary = [
        test_unaligned.write(folder / "x", m, test_unaligned.MANY[:4]).read_bytes()
        for m in ("wb", "wc")
    ]
    stored = {path.name: path.read_bytes() for path in STORED.iterdir()}

    def with_index(mode):
        return lambda path, rng: gs.filter_reads(path, STORED / "reads.fq", mode=mode, threads=1)

    return {
        "fastx": (against_reference, texts, 200),
        "compressed": (read_all, packed, 60),
        "bam and cram": (read_all, binary, 20),
        "both filters": (filter_all, [stored["reference.fa"], stored["reads.fq"]], 4),
        "em index": (with_index("em"), [stored["em.index"]], 4),
        "nm index": (with_index("nm"), [stored["nm.index"]], 4),
        "saved run": (lambda path, rng: gs.replay(path), [stored["nm-run.json"]], 4),
        "toml": (
            lambda path, rng: SystemConfig().changed(path),
            [b'preset = "ssd-l"\nchannels = 4\npage_bytes = "4 KiB"\n[host.rates]\nprobes = 3e7\n'],
            20,
        ),
        "plan": (lambda path, rng: gs.load_plan(path), [stored["plan.json"]], 20),
        "topology": (
            lambda path, rng: gs.topology(path),
            [b"0-1:2 1-2:1 3\n", b"\tGPU0\tGPU1\nGPU0\t X \tNV2\nGPU1\tNV2\t X \n", b"0 1\n1 0\n"],
            20,
        ),
        "table": (
            lambda path, rng: table.read_table(path, ["id", "a"]),
            [b'title\nid;a;b\n"x";1,5;2\n\ny;3;4\n'],
            20,
        ),
        "block trace": (
            lambda path, rng: list(block_trace.BlockTrace(path)),
            [b"0 0 8 8 1\n1000 0 64 16 0\n"],
            20,
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, tried, refused = random.Random(options.seed), Counter(), Counter()
    warnings.simplefilter("ignore", gs.GenstoreWarning)
    with tempfile.TemporaryDirectory() as folder:
        path, table_of_targets = Path(folder) / "input.bin", targets(Path(folder))
        weights = [weight for _, _, weight in table_of_targets.values()]
        deadline = time.monotonic() + 60 * options.minutes
        while time.monotonic() < deadline:
            [name] = rng.choices(list(table_of_targets), weights)
            parse, sound, _ = table_of_targets[name]
            path.write_bytes(data := damage(rng.choice(sound), rng))
            tried[name] += 1
            try:
                parse(path, rng)
            except gs.GenstoreError:
                refused[name] += 1
            except Exception:
                Path("crash.bin").write_bytes(data)
                raise
    for name, count in tried.most_common():
        print(f"{name:<14}{count:>10,} inputs, {refused[name]:>10,} refused, no crash")


if __name__ == "__main__":
    main()
