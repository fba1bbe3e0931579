"""Chooses the filters for a sample, and runs them ahead of the modelled mapper."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from genstore.errors import ConfigError, InputError, choose
from genstore.io.container import Container, is_container, read_container
from genstore.io.paths import PathLike, is_file
from genstore.io.reference import Reference
from genstore.io.sam import Genome
from genstore.io.sample import Batch, TwoPasses
from genstore.pipelines.filtering import em_index, nm_index
from genstore.pipelines.filtering.api import open_em_index, open_nm_indexes
from genstore.pipelines.filtering.em import MAX_FRAGMENT, EmFilter, EmOptions
from genstore.pipelines.filtering.em_index import EmIndex
from genstore.pipelines.filtering.mapper import Load
from genstore.pipelines.filtering.nm import NmFilter
from genstore.pipelines.filtering.presets import Preset
from genstore.pipelines.filtering.read_table import ReadTable
from genstore.pipelines.filtering.seed_map import SeedMap
from genstore.pipelines.mapping.command import Mapper
from genstore.pipelines.mapping.result import MapResult
from genstore.pipelines.mapping.survey import Survey
from genstore.pipelines.mapping.variants import variants
from genstore.pipelines.workspace import Workspace
from genstore.system.run import Run

_MODES = ("auto", "em", "nm", "both")
_INDEX_MODES = {em_index.KIND: "em", nm_index.KIND: "nm"}
# The second filter costs an index and a scan, which only a good share of foreign reads repays.
# Reads of the reference itself with 1% of errors still have 81% of their 21-mers in it.
_MOST_CONTAINMENT = 0.75


def checked_mode(mode: str, preset: Preset) -> str:
    mode = choose("mode", mode, _MODES)
    if not preset.short_reads and mode in ("em", "both"):
        raise ConfigError(f"mode {mode!r} is for preset 'sr': long reads are seldom exact")
    return mode if preset.short_reads else "nm"


def stored_index(path: PathLike | None, genome: Genome, mode: str) -> dict[str, Container]:
    """The index at `path` by its filter's name, if it is of this genome and of use in `mode`."""
    if path is None:
        return {}
    if not is_container(path):
        problem = "not an index from `genstore index`" if is_file(path) else "no such file"
        raise InputError(path, problem)
    stored = read_container(path)
    kind, wanted = _INDEX_MODES.get(stored.kind), "nm" if mode == "nm" else "em"
    remedy = f"build one with `genstore index --mode {wanted}`"
    if kind is None or mode not in (kind, "auto", "both"):
        raise InputError(path, f"this is a {stored.kind}; {remedy}")
    if any(stored.source[key] != genome.provenance[key] for key in ("contigs", "bases_xxh3")):
        raise InputError(path, f"the index is of another reference; {remedy}")
    return {kind: stored}


def run_filters(
    workspace: Workspace,
    passes: TwoPasses,
    genome: Genome,
    stored: dict[str, Container],
    preset: Preset,
    mode: str,
    survey: Survey,
    mapper: Mapper,
) -> Run:
    """The whole simulated job, with its variants. Its result is a `MapResult`.

    A filter settles a read only if it can tell what `mapper` would do with it. So exact reads go
    on to an unknown mapper, and "auto" adds NM only in front of minimap2.
    """
    paired, workers, budget = workspace.sample.mates == 2, workspace.workers, workspace.budget
    first_pass = survey.over(passes.first())
    em = nm = None
    with ExitStack() as stack:
        if mode != "nm":
            exact = open_em_index(genome.path, stored.get("em"), workspace)
            seed_map = SeedMap.empty()
            if mapper.style is not None:
                seed_map = SeedMap.build(Reference(genome.path), exact.reference, workers, budget)
            table = ReadTable.load(first_pass, workers, budget)
            if mode == "auto" and (
                "nm" in stored
                or (mapper.is_minimap2 and _is_mixed(table, exact, preset, workspace))
            ):
                mode = "both"
            # minimap2 finds no chain in a read that is shorter than its least score.
            limits = preset.min_score, MAX_FRAGMENT
            options = EmOptions(False, paired, *limits, mode == "both", seed_map)
            em = EmFilter(exact, table, options, workers, budget)
            job, graph = em.job, em.graph()
        if mode in ("nm", "both"):
            seeds = open_nm_indexes(genome.path, stored.get("nm"), [preset], workspace)
            nm = stack.enter_context(closing(NmFilter(seeds, paired)))
            job = nm.job
            graph = nm.graph(_again(passes), graph, em.is_exact) if em else nm.graph(first_pass)
        kept, everything = Load(), em.job.everything if em else job.everything

        def receive(batch: object) -> Load:
            kept.add(load := job.receive(batch))
            return load

        def result() -> MapResult:
            if em and nm:  # of the reads that were not exact, only the kept would align
                everything.aligning_bases -= nm.job.everything.bases - kept.aligning_bases
            reference = job.mapper.reference_bytes
            saving = (reference + everything.nbytes) / (reference + kept.nbytes)
            results = (each.job.result() if each else None for each in (em, nm))
            uncertain = em.uncertain if em else 0
            return MapResult(next(results), next(results), paired, saving, uncertain)

        names = " and ".join(name for name, each in [("EM", em), ("NM", nm)] if each)
        name = f"Mapping with GenStore-{names}, preset {preset.name}"
        whole = replace(job, name=name, receive=receive, everything=everything, result=result)
        run = workspace.simulate(whole.pipeline(graph))
    others = variants(run._record.trace, job.mapper, everything, kept, finds_exact=bool(em))
    return Run(run.result, replace(run._record, variants=others), run._cost)


def _is_mixed(table: ReadTable, index: EmIndex, preset: Preset, workspace: Workspace) -> bool:
    """Whether, by the first reads, enough of the sample comes from some other genome."""
    first = next(table.chunks(), None)
    if first is None:
        return False
    return index.containment(first.bases, preset.scheme.k, workspace.workers) < _MOST_CONTAINMENT


def _again(passes: TwoPasses) -> Iterator[Batch]:
    return (batch for batch, _ in passes.second("filtering"))
