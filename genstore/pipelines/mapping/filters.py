"""Chooses the filters for a sample, and runs them ahead of the modelled mapper."""

from collections.abc import Iterator
from contextlib import closing

from genstore.errors import ConfigError, InputError, choose
from genstore.io.container import Container, open_container
from genstore.io.paths import PathLike
from genstore.io.reference import Reference
from genstore.io.sam import Genome
from genstore.io.sample import Batch, TwoPasses
from genstore.jobs import Job, Pipeline
from genstore.pipelines.mapping.command import MapperProgram
from genstore.pipelines.mapping.first_pass import FirstPass
from genstore.pipelines.mapping.result import MapResult
from genstore.pipelines.mapping.variants import variants
from genstore.stages.filtering import em_index, nm_index
from genstore.stages.filtering.em import EmFilter, EmOptions
from genstore.stages.filtering.em_index import EmIndex
from genstore.stages.filtering.graphs import Filtering
from genstore.stages.filtering.indexes import open_em_index, open_nm_indexes
from genstore.stages.filtering.mapper import Load
from genstore.stages.filtering.nm import NmFilter
from genstore.stages.filtering.presets import Preset
from genstore.stages.filtering.read_table import ReadTable
from genstore.stages.filtering.seed_map import SeedMap
from genstore.stages.short_reads import MAX_FRAGMENT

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
    remedy = f"build one with `genstore index --mode {'nm' if mode == 'nm' else 'em'}`"
    kinds = [kind for kind, own in _INDEX_MODES.items() if mode in (own, "auto", "both")]
    stored = open_container(path, kinds, remedy)
    if any(stored.source[key] != genome.provenance[key] for key in ("contigs", "bases_xxh3")):
        raise InputError(path, f"the index is of another reference; {remedy}")
    return {_INDEX_MODES[stored.kind]: stored}


def pipeline(
    job: Job,
    passes: TwoPasses,
    genome: Genome,
    stored: dict[str, Container],
    preset: Preset,
    mode: str,
    survey: FirstPass,
    mapper: MapperProgram,
) -> Pipeline:
    """The whole simulated job, with its variants. Its result is a `MapResult`.

    A filter settles a read only if it can tell what `mapper` would do with it. So exact reads go
    on to an unknown mapper, and "auto" adds NM only in front of minimap2.
    """
    sample, workers, budget = passes.sample, job.workers, job.budget
    paired, first_pass = sample.mates == 2, survey.over(passes.first())
    em = nm = None
    if mode != "nm":
        exact = open_em_index(job, genome.path, stored.get("em"))
        seed_map = SeedMap.empty()
        if mapper.style is not None:
            seed_map = SeedMap.build(Reference(genome.path), exact.reference, workers, budget)
        table = ReadTable.load(first_pass, workers, budget)
        if mode == "auto" and (
            "nm" in stored or (mapper.is_minimap2 and _is_mixed(table, exact, preset, job))
        ):
            mode = "both"
        # minimap2 finds no chain in a read that is shorter than its least score.
        options = EmOptions(False, paired, preset.min_score, MAX_FRAGMENT, mode == "both", seed_map)
        em = EmFilter(exact, table, options, workers, budget)
        last, graph = em.filtering, em.graph()
    if mode in ("nm", "both"):
        seeds = open_nm_indexes(job, genome.path, stored.get("nm"), [preset], sample)
        nm = job.enter(closing(NmFilter(seeds, paired)))
        last = nm.filtering
        graph = nm.graph(_again(passes), graph, em.is_exact) if em else nm.graph(first_pass)
    kept, everything = Load(), em.filtering.everything if em else last.everything

    def receive(batch: object) -> Load:
        kept.add(load := last.receive(batch))
        return load

    def result() -> MapResult:
        if em and nm:  # of the reads that were not exact, only the kept would align
            everything.aligning_bases -= nm.filtering.everything.bases - kept.aligning_bases
        reference = last.mapper.reference_bytes
        saving = (reference + everything.nbytes) / (reference + kept.nbytes)
        results = em.result() if em else None, nm.result() if nm else None
        return MapResult(*results, paired, saving, em.uncertain if em else 0)

    names = " and ".join(name for name, each in [("EM", em), ("NM", nm)] if each)
    name = f"Mapping with GenStore-{names}, preset {preset.name}"
    whole = Filtering(name, last.mapper, True, receive, everything, result).pipeline(graph)
    link = ("chain", "map") if nm else ("verify", "reorder")
    whole.variants = lambda: variants(whole, link, last.mapper, everything, kept, bool(em))
    return whole


def _is_mixed(table: ReadTable, index: EmIndex, preset: Preset, job: Job) -> bool:
    """Whether, by the first reads, enough of the sample comes from some other genome."""
    first = next(table.chunks(), None)
    if first is None:
        return False
    return index.containment(first.bases, preset.scheme.k, job.workers) < _MOST_CONTAINMENT


def _again(passes: TwoPasses) -> Iterator[Batch]:
    return (batch for batch, _ in passes.second("filtering"))
