"""What the first pass over the reads must find out before any record is written."""

import re
from collections.abc import Iterator

from genstore.errors import InputError
from genstore.io import sam
from genstore.io.sample import Batch, Sample
from genstore.kernels.formats.sam import MAX_NAME_BYTES, first_unfit_name

# Only a header has white space within a line. The tag comes first, to be searched for quickly.
_GROUP = re.compile(rb"RG:Z:(?<=[\t ]RG:Z:)([ -~]*[!-~])")


class FirstPass:
    """Refuses a name that SAM cannot hold, and gathers the header lines that the reads need.

    `group` is the read group that replaces all others, or is empty.
    """

    def __init__(self, sample: Sample, group: dict[str, str]) -> None:
        self._sample, self.group = sample, group
        self._used: dict[bytes, None] = {}
        self.groups = [sam.group_line(group)] if group else []

    def over(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        before = 0
        for batch in batches:
            if (row := first_unfit_name(batch[0])) >= 0:
                limits = f"SAM allows {MAX_NAME_BYTES} characters, and no '@' first"
                problem = f"cannot write the name {batch[0].name(row)[:40]!r}: {limits}"
                raise InputError(self._sample.name, problem, before + row + 1)
            before += len(batch[0].starts)
            for mate in () if self.group else batch:
                text = mate.text[mate.starts[0] : mate.ends[-1]]
                self._used |= dict.fromkeys(_GROUP.findall(text.data))
            yield batch
        if not self.group:
            self.groups = sam.groups_of(self._sample.headers, map(bytes.decode, self._used))

    @property
    def history(self) -> list[str]:
        """The inputs' @PG and @CO lines."""
        lines = (line for header in self._sample.headers.values() for line in header)
        return [line for line in lines if not line.startswith("@RG")]
