"""Larger, smaller and plainer inputs, made from the data's files."""

import gzip
import itertools
import shutil
from pathlib import Path


def copies(source: Path, count: int, target: Path) -> Path:
    with target.open("wb") as out:
        for _ in range(count):
            with source.open("rb") as file:
                shutil.copyfileobj(file, out)
    return target


def first_tenth(fastq: Path, target: Path) -> Path:
    with fastq.open("rb") as lines, target.open("wb") as out:
        records = sum(1 for _ in lines) // 4
        lines.seek(0)
        out.writelines(itertools.islice(lines, records // 10 * 4))
    return target


def letters(fasta: Path) -> bytes:
    """Its sequences joined, in upper case."""
    with (gzip.open if fasta.suffix == ".gz" else open)(fasta, "rb") as lines:
        return b"".join(line.strip().upper() for line in lines if not line.startswith(b">"))
