"""`filter_reads` and `build_index`: the entry points of GenStore's two read filters."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Unpack

from genstore import quantities
from genstore.errors import ConfigError, InputError, choose
from genstore.io.container import ContainerWriter, is_container
from genstore.io.paths import PathLike
from genstore.io.reference import Reference
from genstore.io.sample import Batch, Files, Sample, TwoPasses
from genstore.jobs import Job, Limits, Pipeline, Usual, job, task
from genstore.stages.filtering import presets
from genstore.stages.filtering.em import EmFilter, EmOptions, EmResult
from genstore.stages.filtering.em_index import EmIndex
from genstore.stages.filtering.indexes import (
    KINDS,
    Index,
    open_em_index,
    open_nm_indexes,
    stored_index,
)
from genstore.stages.filtering.nm import NmFilter
from genstore.stages.filtering.nm_index import NmIndex
from genstore.stages.filtering.presets import Preset
from genstore.stages.filtering.read_table import ReadTable
from genstore.stages.filtering.splitting import Splitter
from genstore.stages.short_reads import MAX_FRAGMENT

_KEPT_BY_DEFAULT = {"em": "unmatched", "nm": "matching"}
_DEFAULT_READ_LENGTH = 150


@job(inputs="reference reads reads2", outputs="out out2 dropped dropped2")
def filter_reads(
    job: Job,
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
    **usual: Unpack[Usual],
) -> Pipeline:
    """Filter reads against a reference inside a simulated drive, as GenStore does before mapping.

    The run's `result` says which reads are kept, and its other figures are the simulated cost of
    filtering and of mapping the kept reads.

    Args:
        reference: A FASTA file, or an index from `build_index`.
        reads: FASTA, FASTQ, or unaligned BAM or CRAM; one file or a list. "-" is standard input.
        reads2: The second mates.
        mode: "em", the exact-match filter, finds the reads that occur verbatim in the reference.
            "nm", the non-matching filter, finds by seeding and chaining those that may map to it.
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
        interleaved: Whether `reads` holds pairs, each first mate followed by its second. By default
            its names or flags decide. With False, names are not looked at.
        min_length: For "em", shorter reads are not looked up.
        max_fragment: For "em", the longest fragment of a concordant pair, in bases.
        host: Chooses the modelled mapper: "minimap2", "gencache", "darwin", or a TOML file from
            `calibrate`.

    Examples:
        >>> import genstore as gs
        >>> phage, reads = gs.example("lambda.fa.gz"), gs.example("nanopore_reads.fq.gz")
        >>> run = gs.filter_reads(phage, reads, mode="nm", out="may_map.fq")
        >>> print(run.result.kept.sum(), "of", run.result.total, "reads may map")
        11 of 108 reads may map
        >>> print(f"{run.link_bytes / run.flash_bytes:.0%} of the bytes leave the drive")
        17% of the bytes leave the drive
    """
    mode, rule, keep = checked_choices(mode, rule, keep)
    asked = [] if preset is None else presets.listed(preset)
    limits = (
        quantities.whole("min_length", min_length),
        quantities.whole("max_fragment", max_fragment),
    )
    sample, keeps_matching = job.sample(reads, reads2, interleaved), keep == "matching"
    splitter = Splitter(job.outputs, sample.mates, (out, out2), (dropped, dropped2))
    if mode == "nm":
        return non_matching(job, reference, sample, splitter, asked, rule, keeps_matching)
    index = open_em_index(job, reference, stored_index(reference, mode))
    options = EmOptions(keeps_matching, sample.mates == 2, *limits)
    return _exact_matching(job, index, sample, splitter, options)


@task(inputs="reference", outputs="out")
def build_index(
    job: Job,
    reference: PathLike,
    *,
    mode: str,
    out: PathLike | None = None,
    preset: str = "map-ont",
    read_length: int | Iterable[int] = _DEFAULT_READ_LENGTH,
    **usual: Unpack[Limits],
) -> Index:
    """Build a filter's index once, to pass to `filter_reads` or a stage in the reference's place.

    Args:
        out: Where to store it. By default it is a temporary file that lasts as long as the object.
        mode: The filter that it is for: "em" (exact match) or "nm" (non-matching).
        preset: For "nm": "map-ont", "map-pb", "map-hifi" or "sr".
        read_length: For "em", one length or several. An index of length L serves reads of L to
            2L - 1 bases; for other reads, `filter_reads` builds what is missing as it runs.

    Examples:
        >>> import genstore as gs
        >>> index = gs.build_index(gs.example("lambda.fa.gz"), mode="nm", preset="map-ont")
        >>> index.bases, index.parameters["k"], index.parameters["w"]
        (48502, 15, 10)
    """
    mode, chosen = choose("mode", mode, KINDS), presets.named(preset)
    given = (
        [read_length]
        if isinstance(read_length, str) or not isinstance(read_length, Iterable)
        else read_length
    )
    lengths = sorted({quantities.whole("read_length", length) for length in given})
    if is_container(reference):
        raise InputError(reference, "this is an index already; give the reference as FASTA")
    index = Index.temporary() if out is None else Index(out)
    writer, limits = (
        ContainerWriter(job.open(out or index, compress=False)),
        (job.workers, job.budget),
    )
    if mode == "nm":
        NmIndex.build(Reference(reference), chosen, *limits).store(writer)
    else:
        EmIndex.build(Reference(reference), *limits).store(writer, lengths, *limits)
    return index


def checked_choices(mode: str, rule: str, keep: str | None) -> tuple[str, str, str]:
    mode, rule = choose("mode", mode, KINDS), choose("rule", rule, presets.RULES)
    keep = choose("keep", keep or _KEPT_BY_DEFAULT[mode], ("matching", "unmatched"))
    if mode == "em" and rule == "paper":
        raise ConfigError("rule 'paper' belongs to mode 'nm': the exact-match filter has one rule")
    return mode, rule, keep


def non_matching(
    job: Job,
    reference: PathLike,
    sample: Sample,
    splitter: Splitter,
    asked: Sequence[Preset],
    rule: str,
    keeps_matching: bool,
) -> Pipeline:
    indexes = open_nm_indexes(job, reference, stored_index(reference, "nm"), asked, sample)
    nm = job.enter(closing(NmFilter(indexes, sample.mates == 2, rule, keeps_matching, splitter)))

    def suited() -> Iterator[Batch]:
        for batch in sample.batches():
            if sample.mates == 1:
                indexes.check(sample.name, batch[0].sequences.lengths, first=False)
            yield batch

    return nm.filtering.pipeline(nm.graph(suited()))


def _exact_matching(
    job: Job, index: EmIndex, sample: Sample, splitter: Splitter, options: EmOptions
) -> Pipeline:
    """Sort the reads, filter them, and then read them again to write them out in input order."""
    passes, workers = job.enter(TwoPasses.over(sample)), job.workers
    table = ReadTable.load(passes.first(), workers, job.budget)
    em = EmFilter(index, table, options, workers, job.budget)

    def written() -> EmResult:
        kept = (result := em.result())._kept
        batches = passes.second() if splitter.writes else ()
        for pieces in workers.map(lambda b: splitter.split(b[0], kept(b[1])), batches):
            splitter.write(pieces)
        return result

    return replace(em.filtering, result=written).pipeline(em.graph())
