"""Joins the filter's records and the mapper's into one SAM stream, in input order.

The sample is read twice at once: ahead for the mapper, and behind for the output. So no read waits
in memory, however many the mapper takes in before it answers.
"""

from itertools import pairwise

import numpy as np

from genstore.io.child import Chunks
from genstore.io.sam import Genome, identifier
from genstore.io.sample import Batch, TwoPasses
from genstore.jobs import Workers
from genstore.kernels.formats import sam
from genstore.kernels.formats.fastx import QC_FAIL
from genstore.kernels.formats.labels import Labels
from genstore.kernels.formats.sam import Settled, Vocabulary
from genstore.kernels.formats.splicing import Gaps
from genstore.pipelines.mapping import minimap
from genstore.pipelines.mapping.alignments import Alignments
from genstore.pipelines.mapping.command import Style
from genstore.pipelines.mapping.first_pass import FirstPass
from genstore.pipelines.mapping.result import MapResult

PATH_TAG = "ZP"
# In a read's comment, these describe some earlier alignment.
_STALE_TAGS = f"NM MD AS XS XA SA MC MQ UQ CG tp ms nn cm s1 s2 de rl zd cs {PATH_TAG}"


def mapper_input(passes: TwoPasses, result: MapResult) -> Chunks:
    """The reads that are left to the mapper, in pieces of whole fragments."""
    for batch, rows in passes.second("mapping"):
        text, ends = sam.mapper_input(batch, result._paths[rows], minimap.TASK_BYTES)
        for start, end in pairwise([0, *ends.tolist()]):
            yield text[start:end].data


def merged(
    passes: TwoPasses,
    result: MapResult,
    alignments: Alignments,
    style: Style | None,
    genome: Genome,
    survey: FirstPass,
    command: str,
    workers: Workers,
) -> Chunks:
    groups, group = _read_groups(survey, alignments.header)
    group_tag = f"\tRG:Z:{group}" if group else ""
    words = Vocabulary(
        Labels.of(list(genome.lengths)),
        Labels.of([f"{group_tag}\t{PATH_TAG}:Z:{path.name.lower()}" for path in Settled]),
        np.frombuffer((_STALE_TAGS.replace(" ", "") + "RG" * bool(group)).encode(), np.uint8),
        *(style or Style(0, False)),
    )

    def formatted(item: tuple[Batch, slice]) -> Gaps:
        batch, placed = item[0], result._placed(item[1])
        text, bounds = sam.format_records(batch, placed, words)
        rows = np.flatnonzero(np.repeat(placed.paths == Settled.MAPPER, len(batch)))
        lengths = np.stack([mate.sequences.lengths for mate in batch], axis=1).ravel()
        flags = np.stack([mate.flags & QC_FAIL for mate in batch], axis=1).ravel()[rows]
        flags |= (0x40 << (rows & 1)) * (len(batch) - 1)
        return Gaps(text, bounds[rows], bounds[rows + 1], flags, lengths[rows])

    programs = [line for line in alignments.header if not line.startswith("@RG")]
    yield genome.header([*groups, *survey.history, *programs], command)
    for gaps in workers.map(formatted, passes.second()):
        yield from alignments.filled(gaps, passes.sample.mates)
    alignments.finish()


def _read_groups(survey: FirstPass, mappers_header: list[str]) -> tuple[list[str], str]:
    """The header's @RG lines, and the ID that every record gets if the reads have none."""
    if survey.group:
        return survey.groups, survey.group["ID"]
    own = set(map(identifier, survey.groups))
    mappers = [x for x in mappers_header if x.startswith("@RG") and identifier(x) not in own]
    return survey.groups + mappers, identifier(mappers[0]) if len(mappers) == 1 and not own else ""
