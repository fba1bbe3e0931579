"""The systems that GenStore is measured against, as other graphs over a run's own counts.

Base is the pipeline's `base`. GS and GS-Ext are placements, and the mappers are hosts.
"""

from dataclasses import replace
from itertools import pairwise

from genstore.jobs import Pipeline
from genstore.sim.work import Work
from genstore.stages.filtering.mapper import Load, Mapper


def variants(
    whole: Pipeline,
    link: tuple[str, str],
    mapper: Mapper,
    everything: Load,
    kept: Load,
    finds_exact: bool,
) -> dict[str, Pipeline]:
    """`kept` is the part of `everything` that crossed the `link` between two stages of `whole`."""
    loads = {
        # Section 3.1: minimap2 seeds every read, but does not align one that it finds exact.
        "sw-filter": replace(everything, aligning_bases=kept.aligning_bases),
        # Equation 2: filtering is free, but every read crosses the link.
        "ideal-osf": replace(kept, nbytes=everything.nbytes),
        # Equation 1: it is as if the filtered reads were not there.
        "ideal-isf": kept,
    }
    if not finds_exact:
        del loads["sw-filter"]
    settled = everything.nbytes - kept.nbytes

    def shared(works: list[Work]) -> list[tuple[Work, int]]:
        works = works or [Work(bytes_in=(0,))]
        edges = pairwise(settled * i // len(works) for i in range(len(works) + 1))
        return [(work, end - start) for work, (start, end) in zip(works, edges, strict=True)]

    # The drive also sends the reads that it settled, for the host to write out.
    complete = whole.restated(
        {
            link[0]: lambda ws: (replace(w, bytes_out=w.bytes_out + n) for w, n in shared(ws)),
            link[1]: lambda ws: (replace(w, bytes_in=(w.bytes_in[0] + n,)) for w, n in shared(ws)),
        }
    )
    return {"complete file": complete} | {name: mapper.base(load) for name, load in loads.items()}
