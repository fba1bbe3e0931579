"""What a filter found out about each read."""

import enum
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from genstore.deferred import pd
from genstore.kernels.arrays import Bytes, Flags
from genstore.system.result import Result

_COUNTING_BLOCK = 2**20
# How the summary words the `reasons` that are unclear alone.
_IN_WORDS = {
    "few seeds": "unmatched (too few seeds)",
    "no chain": "unmatched (seeds form no chain)",
    "chain": "matching (seeds form a chain)",
    "many seeds": "matching (many seeds, left unchained)",
    "work cap": "matching (too costly to chain)",
}


class FilterResult(Result):
    """The result of `filter_reads`. Arrays have an entry for each read or pair, in input order.

    Attributes:
        total: The number of single reads or pairs.
    """

    def __init__(
        self,
        verdicts: Bytes,
        meanings: type[enum.IntEnum],
        first_match: int,
        keeps_matching: bool,
        paired: bool,
    ) -> None:
        self.total = len(verdicts)
        self._verdicts, self._first_match = verdicts, first_match
        self._labels = [meaning.name.lower().replace("_", " ") for meaning in meanings]
        self._keeps_matching, self._paired = keeps_matching, paired

    @property
    def matching(self) -> Flags:
        """Whether each read occurs verbatim in the reference ("em"), or may map to it ("nm")."""
        return np.asarray(self._verdicts >= self._first_match)

    @property
    def kept(self) -> Flags:
        """Whether each read is sent on to the host, and written to `out`."""
        return self._kept(slice(None))

    def _kept(self, rows: slice) -> Flags:
        return np.asarray((self._verdicts[rows] >= self._first_match) == self._keeps_matching)

    @property
    def reasons(self) -> "pd.Series[str]":
        """Why each read does or does not match, as a categorical Series."""
        codes = np.asarray(self._verdicts, np.int8)
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(self._labels)), name="reason")

    @cached_property
    def counts(self) -> Mapping[str, int]:
        """How many reads or pairs have each of the `reasons`."""
        counts = np.zeros(len(self._labels), np.int64)
        for start in range(0, self.total, _COUNTING_BLOCK):
            block = self._verdicts[start : start + _COUNTING_BLOCK]
            counts += np.bincount(block, minlength=len(counts))
        return dict(zip(self._labels, counts.tolist(), strict=True))

    def table(self) -> "pd.DataFrame":
        return self.reasons.to_frame().assign(kept=self.kept)

    def metrics(self) -> dict[str, float]:
        return {"total": self.total, "kept": int(np.count_nonzero(self.kept))}

    def facts(self) -> dict[str, str]:
        tallies = [(n, _IN_WORDS.get(label, label)) for label, n in self.counts.items()]
        sides = [tallies[: self._first_match], tallies[self._first_match :]]
        facts = {"pairs" if self._paired else "reads": f"{self.total:,}"}
        for name, side in [("kept", self._keeps_matching), ("dropped", not self._keeps_matching)]:
            count = sum(n for n, _ in sides[side])
            reasons = [f"{n:,} {label}" if n < count else label for n, label in sides[side] if n]
            share = f" ({count / self.total:.2%}): {', '.join(reasons)}" if count else ""
            facts[name] = f"{count:,}{share}"
        return facts
