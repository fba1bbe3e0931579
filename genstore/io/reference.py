"""A reference genome, read once from start to end."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xxhash

from genstore.errors import InputError
from genstore.io.fastx import FastxReader
from genstore.io.paths import PathLike, display_name
from genstore.kernels.sequences.bases import Sequences


class Reference:
    """`names` and `bases` grow as `batches` is read."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.name = display_name(path)
        self.names: list[str] = []
        self.bases = 0
        self._checksum = xxhash.xxh3_64()

    def batches(self) -> Iterator[tuple[Sequences, int]]:
        """Batches of contigs, each with the number of its first."""
        with FastxReader(self.path, contigs=True) as reader:
            for records in reader:
                first = len(self.names)
                self.names += map(records.name, range(len(records.starts)))
                self.bases += len(records.sequences.bases)
                self._checksum.update(records.sequences.bases.data)
                yield records.sequences, first
        if not self.bases:
            raise InputError(self.name, "the reference holds no sequence")

    def provenance(self) -> dict[str, Any]:
        return {
            "file": Path(self.name).name,
            "contigs": len(self.names),
            "bases": self.bases,
            "bases_xxh3": self._checksum.hexdigest(),
        }
