"""What a kernel did, in counts that no placement, drive or thread count changes."""

import operator
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from genstore.errors import ConfigError


@dataclass(frozen=True)
class Work:
    """The cost of one batch.

    Attributes:
        bytes_out: The modelled size of what the stage passes on.
        ops: Counts of operations, by the names that units have rates for.
        lookups: Random accesses to the stage's tables in DRAM.
        lookup_bytes: The bytes that those accesses fetch.
        bytes_in: How far each input advanced. For a kernel, the pipeline fills this in.
    """

    bytes_out: int = 0
    ops: Mapping[str, int] = field(default_factory=dict)
    lookups: int = 0
    lookup_bytes: int = 0
    bytes_in: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        # Kernels count in numpy integers, which overflow and which JSON refuses.
        for name in ("bytes_out", "lookups", "lookup_bytes"):
            object.__setattr__(self, name, counted(name, getattr(self, name)))
        object.__setattr__(self, "ops", {op: counted(op, n) for op, n in self.ops.items()})

    def __add__(self, other: "Work") -> "Work":
        ops = Counter(self.ops)
        ops.update(other.ops)
        return Work(
            self.bytes_out + other.bytes_out,
            ops,
            self.lookups + other.lookups,
            self.lookup_bytes + other.lookup_bytes,
            tuple(a + b for a, b in zip(self.bytes_in, other.bytes_in, strict=True)),
        )


def counted(name: str, value: int) -> int:
    try:
        if (count := operator.index(value)) >= 0:
            return count
    except TypeError:
        pass
    raise ConfigError(f"work is counted in whole numbers from 0 up, but {name} is {value!r}")
