"""`filter_reads` and `build_index`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from genstore.errors import ConfigError, InputError, choose
from genstore.io.container import Container, ContainerWriter, is_container, read_container
from genstore.io.output import Outputs
from genstore.io.paths import PathLike, display_name, is_file
from genstore.io.reference import Reference
from genstore.io.sample import Batch, Files, Sample, TwoPasses
from genstore.pipelines.budget import Budget
from genstore.pipelines.filtering import choosing, em_index, nm_index, presets
from genstore.pipelines.filtering.em import MAX_FRAGMENT, EmFilter, EmOptions
from genstore.pipelines.filtering.em_index import EmIndex
from genstore.pipelines.filtering.nm import NmFilter
from genstore.pipelines.filtering.nm_index import NmIndex, NmIndexes
from genstore.pipelines.filtering.presets import Preset
from genstore.pipelines.filtering.read_table import ReadTable
from genstore.pipelines.filtering.splitting import Splitter
from genstore.pipelines.workspace import Workspace, open_workspace
from genstore.sim import quantities
from genstore.sim.workers import Workers
from genstore.system.config import DEFAULT_HOST, DEFAULT_SSD, Settings, SsdChoice
from genstore.system.placement import Placement
from genstore.system.recipe import rerunnable
from genstore.system.run import Run

_INDEX_KINDS = {"em": em_index.KIND, "nm": nm_index.KIND}
_KEPT_BY_DEFAULT = {"em": "unmatched", "nm": "matching"}
_DEFAULT_READ_LENGTH = 150


@rerunnable(
    inputs=("reference", "reads", "reads2"),
    outputs=("out", "out2", "dropped", "dropped2", "report"),
)
def filter_reads(
    reference: PathLike,
    reads: Files,
    reads2: Files | None = None,
    *,
    mode: str,
    preset: str | None = None,
    rule: str = "lossless",
    keep: str | None = None,
    out: PathLike | None = None,
    out2: PathLike | None = None,
    dropped: PathLike | None = None,
    dropped2: PathLike | None = None,
    interleaved: bool | None = None,
    min_length: int = 16,
    max_fragment: int = MAX_FRAGMENT,
    ssd: SsdChoice = DEFAULT_SSD,
    host: PathLike = DEFAULT_HOST,
    settings: Settings | None = None,
    placement: Placement = "storage",
    threads: int | None = None,
    memory: int | str | None = None,
    report: PathLike | None = None,
    progress: bool | None = None,
) -> Run:
    """Filter reads inside a simulated drive, and return the answer with its cost.

    Args:
        reference: A FASTA file, or an index from `build_index`.
        reads: FASTA, FASTQ, or unaligned BAM or CRAM; one file or a list. "-" is standard input.
        reads2: The second mates.
        mode: "em" finds the reads that occur verbatim; "nm" finds those that may map.
        preset: For "nm", the minimap2 preset that will map the reads: "map-ont", "map-pb",
            "map-hifi" or "sr". With "sr,map-ont" a read matches if it does under either. By default
            it is the index's, if that suits the reads. With no index it is "sr" for pairs and short
            reads, "map-ont" for long ones, and both for a mixture.
        rule: For "nm": "lossless" never drops a read that minimap2 maps; "paper" is as published.
        keep: "matching" or "unmatched". By default, the reads that still need mapping: the
            unmatched for "em" and the matching for "nm".
        out: Where the kept reads go, unchanged and in input order. Without `out2`, mates are
            interleaved. A name that ends in .gz, .bz2, .xz or .zst is compressed.
        dropped: The same for the other reads, with `dropped2`.
        interleaved: `reads` holds pairs, each first mate followed by its second. By default it
            does if its names or flags say so. With False, names are not looked at.
        min_length: For "em", shorter reads are not looked up.
        max_fragment: For "em", the longest fragment of a concordant pair.
        ssd: A preset's name, a TOML file or an `SsdConfig`.
        host: The mapper: "minimap2", "gencache" or "darwin"; or a TOML file from `calibrate`.
        settings: Changes to the simulated system, such as `{"ssd.channels": 32}`.
        placement: "storage", "cores", "external" or "host", or a mapping from stages to those.
        threads: Real threads for the kernels. They change neither results nor simulated time.
        memory: A limit on real memory, such as "4 GB". Past it, sorting spills to TMPDIR.
        report: Where to save the run as JSON.
        progress: Whether to show a progress bar. By default, only on a terminal.

    Raises:
        GenstoreError: For any bad option or file. No output is then left behind.
    """
    mode, rule, keep = checked_choices(mode, rule, keep)
    asked = [] if preset is None else presets.listed(preset)
    limits = (
        quantities.whole("min_length", min_length),
        quantities.whole("max_fragment", max_fragment),
    )
    with open_workspace(
        [reference],
        reads,
        reads2,
        interleaved=interleaved,
        ssd=ssd,
        host=host,
        settings=settings,
        placement=placement,
        threads=threads,
        memory=memory,
        report=report,
        progress=progress,
    ) as workspace:
        sample, paired = workspace.sample, workspace.sample.mates == 2
        splitter = Splitter(workspace.outputs, sample.mates, (out, out2), (dropped, dropped2))
        stored = stored_index(reference, mode)
        if mode == "em":
            options = EmOptions(keep == "matching", paired, *limits)
            exact = open_em_index(reference, stored, workspace)
            return workspace.reported(_run_em(exact, options, splitter, workspace))
        indexes = open_nm_indexes(reference, stored, asked, workspace)
        with closing(NmFilter(indexes, paired, rule, keep == "matching", splitter)) as nm:
            graph = nm.graph(_suited(sample, indexes))
            return workspace.reported(workspace.simulate(nm.job.pipeline(graph)))


def build_index(
    reference: PathLike,
    *,
    mode: str,
    out: PathLike,
    preset: str = "map-ont",
    read_length: int | Iterable[int] = _DEFAULT_READ_LENGTH,
    threads: int | None = None,
    memory: int | str | None = None,
) -> None:
    """Store an index of `reference` at `out`, which `filter_reads` takes in the reference's place.

    Args:
        mode: "em" or "nm".
        preset: For "nm": "map-ont", "map-pb", "map-hifi" or "sr".
        read_length: For "em", one length or several. An index of length L serves reads of L to
            2L - 1 bases; for other reads, `filter_reads` builds what is missing as it runs.
        threads: Real threads. They do not change the file.
        memory: A limit on the real memory of the index, such as "4 GB".
    """
    mode, chosen, budget = choose("mode", mode, _INDEX_KINDS), presets.named(preset), Budget(memory)
    given = (
        [read_length]
        if isinstance(read_length, str) or not isinstance(read_length, Iterable)
        else read_length
    )
    lengths = sorted({quantities.whole("read_length", length) for length in given})
    if is_container(reference):
        raise InputError(reference, "this is an index already; give the reference as FASTA")
    with Outputs([reference]) as outputs, Workers(threads) as workers:
        writer = ContainerWriter(outputs.open(out, compress=False))
        if mode == "nm":
            NmIndex.build(Reference(reference), chosen, workers, budget).store(writer)
        else:
            EmIndex.build(Reference(reference), workers, budget).store(
                writer, lengths, workers, budget
            )


def checked_choices(mode: str, rule: str, keep: str | None) -> tuple[str, str, str]:
    mode, rule = choose("mode", mode, _INDEX_KINDS), choose("rule", rule, presets.RULES)
    keep = choose("keep", keep or _KEPT_BY_DEFAULT[mode], ("matching", "unmatched"))
    if mode == "em" and rule == "paper":
        raise ConfigError("rule 'paper' belongs to mode 'nm': the exact-match filter has one rule")
    return mode, rule, keep


def stored_index(reference: PathLike, mode: str) -> Container | None:
    if not is_container(reference):
        return None
    stored = read_container(reference)
    if stored.kind != _INDEX_KINDS[mode]:
        raise InputError(
            reference, f"this is a {stored.kind}; build one with `genstore index --mode {mode}`"
        )
    return stored


def open_em_index(reference: PathLike, stored: Container | None, workspace: Workspace) -> EmIndex:
    if stored is None:
        return EmIndex.build(Reference(reference), workspace.workers, workspace.budget)
    index = EmIndex.open(stored)
    workspace.budget.take("the reference", sum(array.nbytes for array in index.reference))
    return index


def stored_nm_index(stored: Container, asked: Sequence[Preset], mates: int) -> NmIndexes:
    index = NmIndex.open(stored)
    wanted = list(asked) or ([choosing.SHORT] if mates == 2 else [index.preset])
    if wanted != [index.preset]:
        remedy = f"build one with `genstore index --mode nm --preset {wanted[0].name}`"
        raise InputError(
            stored.path,
            f"the index is for preset {index.preset.name}; "
            + (remedy if len(wanted) == 1 else "for several presets, give the FASTA file"),
        )
    index.preset.check_mates(mates)
    if asked:
        return NmIndexes([index])
    other = choosing.LONG if index.preset.short_reads else choosing.SHORT
    remedy = (
        f"give the FASTA file or an index for preset {other.name}, "
        f"or insist with --preset {index.preset.name}"
    )
    return NmIndexes([index], "that of the index", remedy)


def open_nm_indexes(
    reference: PathLike, stored: Container | None, asked: Sequence[Preset], workspace: Workspace
) -> NmIndexes:
    """For the presets that were `asked` for, or else the index's, or else the reads' own."""
    sample, budget = workspace.sample, workspace.budget
    if stored is not None:
        indexes = stored_nm_index(stored, asked, sample.mates)
        for lengths in sample.first_lengths() if sample.mates == 1 and not asked else ():
            indexes.check(sample.name, lengths, first=True)
        budget.take("the k-mer index", sum(array.nbytes for array in indexes.each[0].seeds[1:]))
        return indexes
    chosen = asked or (
        [choosing.SHORT] if sample.mates == 2 else choosing.for_reads(sample.first_lengths())
    )
    for preset in chosen:
        preset.check_mates(sample.mates)
    if len(chosen) > 1 and not is_file(reference):
        problem = "it must be a file, since it is read for each of the presets"
        raise InputError(
            display_name(reference), f"{problem} {chosen[0].name} and {chosen[1].name}"
        )
    built = [NmIndex.build(Reference(reference), p, workspace.workers, budget) for p in chosen]
    if asked:
        return NmIndexes(built)
    remedy = "name the preset that will map them, or filter under both with --preset sr,map-ont"
    return NmIndexes(built, "chosen from the first reads", remedy)


def _suited(sample: Sample, indexes: NmIndexes) -> Iterator[Batch]:
    for batch in sample.batches():
        if sample.mates == 1:
            indexes.check(sample.name, batch[0].sequences.lengths, first=False)
        yield batch


def _run_em(index: EmIndex, options: EmOptions, splitter: Splitter, workspace: Workspace) -> Run:
    """Sort the reads, filter them, and then read them again to write them out in input order."""
    workers, budget = workspace.workers, workspace.budget
    with TwoPasses.over(workspace.sample) as passes:
        table = ReadTable.load(passes.first(), workers, budget)
        em = EmFilter(index, table, options, workers, budget)
        run = workspace.simulate(em.job.pipeline(em.graph()))
        if splitter.writes:
            kept = run.result._kept
            for pieces in workers.map(lambda b: splitter.split(b[0], kept(b[1])), passes.second()):
                splitter.write(pieces)
    return run
