"""Stretching a trace to other sizes.

A size is a name such as "reads" or "index". Every count in a trace is proportional to one size,
or to none. By default a dataset or table is a size of its own, and a stage's work goes with its
first input. `Trace.scales_with` overrides that for any dataset, table, stage, step,
collective or operation, and for a stage's state as "NAME state".
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, pairwise

from genstore import quantities
from genstore.errors import ConfigError, unknown
from genstore.sim.trace import Node, Trace
from genstore.sim.work import SUMMED, Work

Scale = Mapping[str, int | float | str]
Factors = Mapping[str, Fraction]

_MAX_BYTES = 2**52  # the burst fidelity counts bytes in double precision


def sizes(trace: Trace) -> dict[str, int]:
    """The bytes of each size: as declared, or else those of the datasets and tables in it."""
    totals: Counter[str] = Counter()
    for name, nbytes in trace.stored_bytes.items():
        totals[trace.scales_with.get(name, name)] += nbytes
    return dict(totals) | dict(trace.sizes)


def factors(trace: Trace, scale: Scale) -> Factors:
    """`scale` gives each size in bytes, such as "22 GB", or as a multiple, such as "10x"."""
    known, found = sizes(trace), {}
    if not isinstance(scale, Mapping):
        raise ConfigError(f"scale maps names to sizes, as in {{'reads': '10x'}}; got {scale!r}")
    for name, target in scale.items():
        if name not in known:
            raise unknown("size", name, known)
        if multiple := re.fullmatch(r"(.*?)\s*[xX\u00d7]\s*", str(target)):
            found[name] = Fraction(
                str(quantities.positive(f"scale of {name}", multiple[1], "times"))
            )
        elif not known[name]:
            raise ConfigError(f"{name} is empty in this run, so there is nothing to scale")
        else:
            found[name] = Fraction(
                quantities.whole(f"scale of {name}", target, "bytes"), known[name]
            )
        if found[name] * known[name] > _MAX_BYTES:
            raise ConfigError(f"scale of {name}: {target!r} is past the limit of 4 PiB")
    return found


def stretched(trace: Trace, by: Factors) -> Trace:
    def factor(name: str, default: Fraction = Fraction(1)) -> Fraction:
        return (
            by.get(trace.scales_with[name], Fraction(1)) if name in trace.scales_with else default
        )

    def stored(name: str) -> Fraction:
        return factor(name, by.get(name, Fraction(1)))

    def stretch_round(nodes: Sequence[Node]) -> Iterable[Node]:
        own: dict[str, Fraction] = {}
        for node in nodes:
            first = [own[source] for source in (*node.inputs, *node.barriers)] or [Fraction(1)]
            mine = own[node.name] = (
                stored(node.name)
                if node.is_dataset
                else factor(node.name, factor(node.step, first[0]))
            )
            if node.collective is not None:
                nbytes = [[int(n * mine) for n in row] for row in node.collective.nbytes]
                yield replace(node, collective=replace(node.collective, nbytes=nbytes))
                continue
            work = list(node.work)
            names = dict.fromkeys(op for segment in work for op in segment.ops)
            ops = {op: times([w.ops.get(op, 0) for w in work], factor(op, mine)) for op in names}
            ins = [times([w.bytes_in[i] for w in work], own[s]) for i, s in enumerate(node.inputs)]
            counts = {name: times([getattr(w, name) for w in work], mine) for name in SUMMED}
            growth = factor(f"{node.name} state", mine)
            segments = tuple(
                Work(
                    ops={op: n[i] for op, n in ops.items()},
                    bytes_in=tuple(n[i] for n in ins),
                    state_bytes=segment.state_bytes and int(segment.state_bytes * growth),
                    **{name: n[i] for name, n in counts.items()},
                )
                for i, segment in enumerate(work)
            )
            tables, on_flash = (
                {name: int(nbytes * stored(name)) for name, nbytes in held.items()}
                for held in (node.tables, node.on_flash)
            )
            node = replace(node, working_bytes=int(node.working_bytes * mine))
            yield replace(node, work=segments, tables=tables, on_flash=on_flash)

    return replace(
        trace,
        rounds=tuple(tuple(stretch_round(nodes)) for nodes in trace.rounds),
        setup_ops={op: int(count * factor(op)) for op, count in trace.setup_ops.items()},
        sizes={name: int(nbytes * by.get(name, 1)) for name, nbytes in trace.sizes.items()},
        projected=True,
    )


def times(counts: list[int], factor: Fraction) -> list[int]:
    """Rounds the running total, so that both ends of a buffer still agree to the byte."""
    if not any(counts):
        return counts
    totals = (n * factor.numerator // factor.denominator for n in accumulate(counts, initial=0))
    return [after - before for before, after in pairwise(totals)]
