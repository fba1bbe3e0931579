"""Chapter 5 of the multi-GPU thesis: the suffix array of a human genome on a DGX-1."""

from functools import cache

from genstore.deferred import Figure
from genstore.pipelines.suffixes.api import suffix_array
from genstore.studies.examples import example
from genstore.studies.plots import charts
from genstore.studies.reproduction.paper import Claim, Paper
from genstore.system.run import Run

_GENOME = "3104 MB"
_DGX_1 = {"gpu.preset": "dgx-1", "gpu.memory_bytes": "16 GiB"}  # Section 5.5


@cache
def _human() -> Run:
    piece = example("human_chr20_piece.fa.gz")
    return suffix_array(piece, 8, backend="cpu", settings=_DGX_1).replay(scale={"text": _GENOME})


def _steps() -> "Figure":
    table = _human().breakdown()[["seconds"]]
    return charts.bars(
        table, "projected time (s)", f"Suffix array of {_GENOME} on a DGX-1", log=False
    )


PAPER = Paper(
    "Multi-GPU thesis",
    rows=[
        Claim(
            "sa-human",
            "5.5",
            "suffix array of a human genome of 3,104 MB, on eight V100",
            3.44,
            "s",
            "open",
            None,
            lambda: _human().seconds,
            note="Projected from the bundled 500 kbp of chromosome 20, with rates from the V100's "
            "memory bandwidth and WarpCore's random accesses; the thesis gives neither rates nor "
            "k. A sixth of the piece is gap, about three times a genome's share. Those suffixes "
            "stay unsorted for all 12 doublings on the few GPUs that hold them, and their accesses "
            "to the inverse array are charged as random although they are sequential.",
        )
    ],
    figures={"suffix-array-steps": _steps},
)
