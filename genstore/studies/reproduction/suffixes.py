"""Chapter 5 of the multi-GPU thesis: the suffix array of a human genome on a DGX-1."""

from functools import cache

from genstore.deferred import Axes, Figure
from genstore.io.reference import Reference
from genstore.pipelines.suffixes.api import suffix_array
from genstore.studies.examples import example
from genstore.studies.plots import charts, layout, names
from genstore.studies.reproduction.paper import Claim, Paper
from genstore.system.run import Run

_GENOME = "3104 MB"
_GAPS = 0.049  # the share of N in GRCh38
_DGX_1 = {"gpu.preset": "dgx-1", "gpu.memory_bytes": "16 GiB"}  # Section 5.5


@cache
def _human() -> Run:
    (contigs, _), *_ = Reference(example("human_chr20_piece.fa.gz")).batches()
    letters = contigs.bases.tobytes().upper().rstrip(b"N")
    sample = letters + b"N" * round(len(letters) * _GAPS / (1 - _GAPS))
    run = suffix_array(sample, 8, backend="cpu", settings=_DGX_1)
    return run.replay(scale={"text": _GENOME})


def _steps(ax: "Axes | None" = None) -> "Figure":
    table = _human().breakdown()[["seconds"]].rename_axis("Step")
    table = table.rename(lambda step: names.proper("step", step))
    axes = layout.canvas(ax, f"Multi-GPU thesis: suffix array of {_GENOME} on a DGX-1")
    return layout.finish([axes], charts.bars(axes, table, "Projected time (s)", log=False))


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
            note="Projected from the bundled 420 kbp of chromosome 20, with a gap of a genome's "
            "share. Rates are from the V100's memory bandwidth and WarpCore's random accesses; the "
            "thesis gives neither rates nor k. So small a sample has few of a genome's long "
            "repeats, and its gap is sorted in fewer doublings than a real one.",
        )
    ],
    figures={"suffix-array-steps": _steps},
)
