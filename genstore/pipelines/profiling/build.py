"""Chooses a profiling database's layout, and checks its options and limits before any work."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial

from genstore import quantities
from genstore.errors import CapacityError, ConfigError, InputError, choose
from genstore.io.container import ContainerWriter
from genstore.io.genomes import Genomes
from genstore.io.paths import PathLike
from genstore.jobs import Budget, Workers, as_executor
from genstore.kernels.streaming import kmers, subsampling
from genstore.pipelines.profiling import presets
from genstore.pipelines.profiling.compact_build import CompactBuilder
from genstore.pipelines.profiling.full_build import build_full
from genstore.stages.profiling.database import CompactDatabase, open_database

Build = Callable[[Genomes, ContainerWriter], dict[str, int]]

_LEAST_K = 12
_LEVEL_STEP, _LEAST_LEVEL = 10, 30  # Metalign searches its 60-mers at 30, 40, 50 and 60


def builder(
    workers: Workers,
    budget: Budget,
    preset: str | None,
    *,
    k: int | str | Iterable[int | str] | None = None,
    sketch_size: int | str | None = None,
    add_to: PathLike | None = None,
    executor: Executor | None = None,
) -> Build:
    """The profiler's side of `build_database`."""
    name = choose("preset", "default" if preset is None else preset, presets.PRESETS)
    levels, old = [] if k is None else _levels(k), None if add_to is None else open_database(add_to)
    if (
        name == "paper"
        or sketch_size is not None
        or levels[1:]
        or max(levels, default=0) > subsampling.MOST_K
    ):
        if old or executor:
            raise ConfigError("only the compact layout takes add_to and executor")
        size = presets.PRESETS[name].sketch_size if sketch_size is None else sketch_size
        options = levels or _levels(presets.K), workers, budget, name
        return partial(
            _checked, partial(build_full, *options, quantities.whole("sketch_size", size))
        )
    if old is not None and not isinstance(old, CompactDatabase):
        raise InputError(old.stored.path, "only the compact layout can be added to; build it anew")
    if old and levels and levels != old.levels:
        raise ConfigError(f"k is {levels[0]}, but the database has {old.k}")
    (length,) = old.levels if old else levels or [presets.COMPACT_K]
    return partial(
        _checked, CompactBuilder(length, workers, budget, as_executor(executor), old).build
    )


def _checked(build: Build, genomes: Genomes, writer: ContainerWriter) -> dict[str, int]:
    if (lengths := genomes.catalogue.genome_lengths).max() >= 2**32:
        largest = genomes.catalogue.genome_names[int(lengths.argmax())]
        raise CapacityError(f"the genome {largest} is too large: the limit is 2^32 bases")
    return build(genomes, writer)


def _levels(k: int | str | Iterable[int | str]) -> list[int]:
    given = k.split(",") if isinstance(k, str) else k if isinstance(k, Iterable) else [k]
    levels = sorted({quantities.whole("k", each) for each in given}, reverse=True)
    if not levels or not _LEAST_K <= levels[-1] <= levels[0] <= kmers.MAX_K:
        raise ConfigError(f"k must be from {_LEAST_K} to {kmers.MAX_K}, got {k!r}")
    if len(levels) == 1:
        levels += range(levels[0] - _LEVEL_STEP, _LEAST_LEVEL - 1, -_LEVEL_STEP)
    return levels
