"""NM on a reference of human size: chromosome 20, padded with random contigs to 3.1 Gbp.

Random bases have no repeats, so their minimizers are more often distinct than a real genome's, and
each distinct one takes a slot of the table. It needs 10 GB of memory and 30 GB in `TMPDIR`.
"""

import itertools
import shutil
from pathlib import Path

import numpy as np

from benchmarks.timing import GENSTORE, run

CONTIGS, CONTIG_BASES = 24, 126_540_000


def main(data: Path, scratch: Path, repeats: int) -> None:
    reference, index, kept, few = (scratch / name for name in ("ref.fa", "index", "kept", "few"))
    rng, letters = np.random.default_rng(0), bytes(64 * b"ACGT")
    with shutil.copy(data / "human/chr20.fa", reference).open("ab") as file:
        for i in range(CONTIGS):
            file.writelines([b">random%d\n" % i, rng.bytes(CONTIG_BASES).translate(letters), b"\n"])
    options, reads = ["--mode", "nm", "--threads", "2"], data / "meta/reads.fq"
    built = run([*GENSTORE, "index", reference, *options, "--preset", "sr", "-o", index])
    print(f"The index has {index.stat().st_size / 1e9:.2f} GB, built in {built}", flush=True)
    reference.unlink()
    with reads.open("rb") as lines:
        few.write_bytes(b"".join(itertools.islice(lines, 4)))
    options += ["--keep", "unmatched", "-o", kept]
    for name, path in {"one read": few, "meta": reads}.items():
        print(f"Depleting {name}: {run([*GENSTORE, 'filter', index, path, *options])}", flush=True)
