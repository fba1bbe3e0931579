"""`Work`: the bytes and operations that a kernel reports, which are the same on any hardware."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from genstore.errors import ConfigError

SUMMED = ("bytes_out", "lookups", "lookup_bytes", "page_reads", "written_bytes")


@dataclass(frozen=True)
class Work:
    """What a kernel did on one batch, in bytes and operations. The simulation times these.

    Attributes:
        bytes_out: The modelled size of what the stage passes on.
        ops: Counts of operations, by the names that units have rates for.
        lookups: Random accesses to the stage's tables in DRAM.
        lookup_bytes: The bytes that those accesses fetch.
        bytes_in: The bytes consumed from each input. For a kernel, the pipeline fills this in.
        page_reads: Random reads of flash pages. Each brings a whole page to the stage.
        written_bytes: What the stage writes to flash, besides what it passes on.
        state_bytes: The present size of the stage's state, which must fit the memory where it runs.

    Examples:
        >>> import genstore as gs
        >>> total = gs.Work(100, ops={"hashes": 30}) + gs.Work(50, ops={"hashes": 12}, lookups=7)
        >>> total.bytes_out, total.ops, total.lookups
        (150, {'hashes': 42}, 7)
    """

    bytes_out: int = 0
    ops: Mapping[str, int] = field(default_factory=dict)
    lookups: int = 0
    lookup_bytes: int = 0
    bytes_in: tuple[int, ...] = ()
    _: KW_ONLY
    page_reads: int = 0
    written_bytes: int = 0
    state_bytes: int = 0

    @property
    def uses_flash(self) -> bool:
        return bool(self.page_reads or self.written_bytes)

    def __post_init__(self) -> None:
        # Kernels count in numpy integers, which overflow and which JSON refuses.
        for name in (*SUMMED, "state_bytes"):
            if type(count := getattr(self, name)) is not int or count < 0:
                object.__setattr__(self, name, counted(name, count))
        object.__setattr__(self, "ops", {op: counted(op, n) for op, n in self.ops.items()})

    def __add__(self, other: "Work") -> "Work":
        return total([self, other])


def total(works: Sequence[Work]) -> Work:
    """The sum of some batches of one stage."""
    ops: Counter[str] = Counter()
    for work in works:
        ops.update(work.ops)
    return Work(
        ops=ops,
        bytes_in=tuple(map(sum, zip(*(work.bytes_in for work in works), strict=True))),
        state_bytes=max(work.state_bytes for work in works),
        **{name: sum(getattr(work, name) for work in works) for name in SUMMED},
    )


def counted(name: str, value: int) -> int:
    try:
        if (count := operator.index(value)) >= 0:
            return count
    except TypeError:
        pass
    raise ConfigError(f"work is counted in whole numbers from 0 up, but {name} is {value!r}")
