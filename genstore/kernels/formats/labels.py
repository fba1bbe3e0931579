"""Texts that kernels copy into their output by number."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from genstore.kernels.arrays import Bytes, Int64s
from genstore.kernels.compiling.intrinsics import BLOCK_BYTES


class Labels(NamedTuple):
    """Label `i` is `text[bounds[i] : bounds[i + 1]]`. The text has a block to spare."""

    text: Bytes
    bounds: Int64s
    longest: int

    @classmethod
    def of(cls, labels: Iterable[str]) -> "Labels":
        encoded = [label.encode(errors="surrogateescape") for label in labels]
        text = np.frombuffer(b"".join([*encoded, bytes(BLOCK_BYTES)]), np.uint8)
        return cls(text, np.cumsum([0, *map(len, encoded)]), max(map(len, encoded), default=0))
