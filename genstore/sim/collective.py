"""`Collective`: a scatter, gather, broadcast or all-to-all among GPUs, given by its sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from genstore.errors import ConfigError, choose
from genstore.sim.work import counted

KINDS = ("scatter", "gather", "broadcast", "all-to-all")
STRATEGIES = ("direct", "rings", "unsplit", "optimal", "double-buffered")
_OTHER_NAMES = {"all2all": "all-to-all", "alltoall": "all-to-all", "k-split": "optimal"}


@dataclass(frozen=True)
class Collective:
    """A collective transfer among GPUs, as a round of a `Pipeline`. It is timed, not executed.

    Attributes:
        name: Its step in `Run.breakdown`, and its name in `scales_with`.
        kind: "scatter", "gather", "broadcast" or "all-to-all".
        nbytes: `nbytes[a][b]` go from GPU `a` to GPU `b`.
        strategy: How the transfers are routed, as for `transfer_plan`. The plan is made anew for
            each machine that the run is replayed on.
        main_gpu: Where a scatter or broadcast starts, and a gather ends.
        plan: A plan in Gossip's JSON form, which takes the place of `strategy`.

    Examples:
        >>> import genstore as gs
        >>> exchange = gs.Collective("swap", "all-to-all", [[0, 10**9], [10**9, 0]])
        >>> run = gs.Pipeline("swap", rounds=[exchange], gpus=2).run()
        >>> print(f"{run.seconds * 1e3:.0f} ms on {run.bottleneck}")
        41 ms on nvlink
    """

    name: str
    kind: str
    nbytes: Sequence[Sequence[int]]
    _: KW_ONLY
    strategy: str = "optimal"
    main_gpu: int = 0
    plan: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        kind, gpus = collective_kind(self.kind), len(self.nbytes)
        nbytes = tuple(tuple(counted("nbytes", n) for n in row) for row in self.nbytes)
        if not gpus or any(len(row) != gpus for row in nbytes):
            raise ConfigError(f"{self.name!r}: nbytes has a row and a column for each GPU")
        main = collective_main_gpu(kind, self.main_gpu, gpus)
        sent = sum(nbytes[a][b] for a, b in collective_pairs(kind, gpus, main))
        if sent < sum(map(sum, nbytes)) or (kind == "broadcast" and len(set(nbytes[main])) > 1):
            raise ConfigError(f"{self.name!r}: nbytes is not that of a {kind} with GPU {main}")
        vars(self).update(
            kind=kind, nbytes=nbytes, strategy=strategy_named(self.strategy), main_gpu=main
        )


def collective_pairs(kind: str, gpus: int, main_gpu: int) -> list[tuple[int, int]]:
    """The (source, target) pairs of GPUs that a collective moves data between.

    They are the entries of `Collective.nbytes` that may be above 0, and include a GPU's copy to
    itself. In an all-to-all, any `gpus` consecutive pairs have different targets.

    Examples:
        >>> from genstore import stages
        >>> stages.collective_pairs("gather", gpus=3, main_gpu=0)
        [(0, 0), (1, 0), (2, 0)]
    """
    if kind == "all-to-all":
        return [(a, (a + shift) % gpus) for shift in range(gpus) for a in range(gpus)]
    return [(gpu, main_gpu) if kind == "gather" else (main_gpu, gpu) for gpu in range(gpus)]


def collective_kind(name: object) -> str:
    """Turn a user's spelling into "scatter", "gather", "broadcast" or "all-to-all".

    Any other name is a `ConfigError`.

    Examples:
        >>> from genstore import stages
        >>> stages.collective_kind("All2All")
        'all-to-all'
    """
    return choose("collective", _spelled(name), KINDS)


def strategy_named(name: object) -> str:
    return choose("strategy", _spelled(name), STRATEGIES)


def collective_main_gpu(kind: str, gpu: object, gpus: int) -> int:
    """Check a user's choice of the GPU where a scatter or broadcast starts, or a gather ends.

    Returns `gpu`, or 0 for an all-to-all, which has no such root. A number that is not one of the
    `gpus` GPUs is a `ConfigError`.

    Examples:
        >>> from genstore import stages
        >>> [stages.collective_main_gpu(kind, 3, gpus=8) for kind in ("scatter", "all-to-all")]
        [3, 0]
    """
    return 0 if kind == "all-to-all" else gpu_numbered("main_gpu", gpu, gpus)


def gpu_numbered(what: str, gpu: Any, gpus: int) -> int:
    if isinstance(gpu, bool) or gpu not in range(gpus):
        raise ConfigError(f"{what} is {gpu!r}, but there are {gpus} GPUs, numbered from 0")
    return int(gpu)


def _spelled(name: object) -> str:
    word = "-".join(str(name).lower().replace("_", " ").split())
    return _OTHER_NAMES.get(word, word)
