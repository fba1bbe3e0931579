"""`map_reads`: filters reads in the drive, maps the rest, and writes all alignments."""

import shlex
from collections.abc import Sequence
from typing import Unpack

from genstore.errors import InputError
from genstore.io import sam
from genstore.io.child import PIPE_BYTES, Child, Chunks
from genstore.io.container import is_container
from genstore.io.output import Output
from genstore.io.paths import PathLike, is_file
from genstore.io.sample import Files, TwoPasses, listed
from genstore.jobs import Job, Usual, job
from genstore.pipelines.mapping import command, encoder, filters, merging
from genstore.pipelines.mapping.alignments import CheckedAlignments, OwnAlignments
from genstore.pipelines.mapping.first_pass import FirstPass
from genstore.pipelines.mapping.inspector import Inspector
from genstore.stages.filtering import presets
from genstore.system.run import Run


@job(inputs="reference reads reads2 index", outputs="out")
def map_reads(
    job: Job,
    reference: PathLike,
    reads: Files,
    reads2: Files | None = None,
    *,
    preset: str,
    out: PathLike,
    format: str | None = None,
    index: PathLike | None = None,
    mode: str = "auto",
    mapper: str | Sequence[str] | None = None,
    read_group: str | None = None,
    interleaved: bool | None = None,
    **usual: Unpack[Usual],
) -> Run:
    r"""Filter reads inside a simulated drive, map the rest, and write every read's alignments.

    The options that are not described here are those of `filter_reads`.

    Args:
        reference: A FASTA file, plain or compressed.
        preset: minimap2's: "sr", "map-ont", "map-pb" or "map-hifi".
        out: Gets every read, in input order. "-" is standard output.
        format: "sam", "bam", "cram" or "paf". By default that of `out`'s name, or else SAM.
        index: An index of `reference` from `build_index`, so that its filter need not build one.
        mode: For "sr", the filters: "em", "nm", "both", or "auto", which adds "nm" to "em" when
            much of the sample is not from the reference. Long reads always use "nm".
        mapper: A command to run in mappy's place, with no shell. It gets the reads on standard
            input, and writes SAM in their order. `{ref}` and `{reads}` stand for the two files.
            Unless it is minimap2 or BWA-MEM with the usual scores, it gets the exact reads too.
        read_group: A header line such as "@RG\tID:lane1\tSM:bee". Every record gets its ID.
            Without it, reads keep their own groups.
        memory: A limit on real memory, such as "4 GB". The mapper's own comes on top.

    Returns:
        A run whose `seconds` counts, as the paper does, only the unfiltered reads as crossing the
        host link. In the row "complete file" of its `compare()`, every read crosses it.

    Examples:
        >>> import genstore as gs
        >>> phage, reads = gs.example("lambda.fa.gz"), gs.example("nanopore_reads.fq.gz")
        >>> gs.map_reads(phage, reads, preset="map-ont", out="phage.sam").result.counts
        {'mapper': 11, 'exact': 0, 'nonmatching': 97}
    """
    chosen, kind = presets.named(preset), sam.format_of(out, format)
    mode, words = filters.checked_mode(mode, chosen), command.words_of(mapper)
    group = {} if read_group is None else sam.read_group(read_group)
    if is_container(reference):
        raise InputError(reference, "this is an index; give the FASTA file, and this as --index")
    sample, threads = job.sample(reads, reads2, interleaved), job.workers.threads
    chosen.check_mates(sample.mates)
    job.outputs.protect(filter(is_file, words or ()))
    output, passes = job.open(out), job.enter(TwoPasses.over(sample))
    genome = sam.Genome.copy(reference, job.scratch(), kind)
    stored = filters.stored_index(index, genome, mode)
    # The encoder's feeder waits on the mapper, which must therefore be the first to be ended.
    encoding = None if kind == "sam" else job.enter(_encoder(kind, genome, threads))
    program, first = command.MapperProgram(words, genome, chosen.name), FirstPass(sample, group)
    job.enter(program.running(sample.mates, threads))

    (run,) = job.run(filters.pipeline(job, passes, genome, stored, chosen, mode, first, program))

    mapping = program.fed(merging.mapper_input(passes, run.result))
    alignments = CheckedAlignments(mapping, Inspector(genome)) if words else OwnAlignments(mapping)
    line = _command_line(reference, (reads, reads2), interleaved, chosen.name, mode, words)
    text = merging.merged(
        passes, run.result, alignments, program.style, genome, first, line, job.workers
    )
    _write(text, encoding, output)
    return run


def _command_line(
    reference: PathLike,
    sides: Sequence[Files | None],
    interleaved: bool | None,
    preset: str,
    mode: str,
    mapper: list[str] | None,
) -> str:
    """For @PG: the files, and the options that decide the alignments."""
    files = [",".join(map(str, listed(side))) for side in sides if side is not None]
    words = ["genstore", "map", str(reference), *files, "--preset", preset, "--mode", mode]
    words += [] if interleaved is None else ["--interleaved" if interleaved else "--no-interleaved"]
    words += ["--mapper", shlex.join(mapper)] if mapper else []
    return shlex.join(words)


def _encoder(kind: str, genome: sam.Genome, threads: int) -> Child:
    # With these two set, htslib never looks on the network for CRAM's reference.
    local = dict.fromkeys(["REF_PATH", "REF_CACHE"], f"{genome.path.parent}/%s")
    arguments = kind, threads, genome.path
    return Child.of_module(f"writing {kind.upper()}", encoder.__name__, *arguments, **local)


def _write(text: Chunks, encoding: Child | None, output: Output) -> None:
    if encoding is None:
        for chunk in text:
            output.write(chunk)
        return
    encoding.feed(text)
    while chunk := encoding.output.read(PIPE_BYTES):
        output.write(chunk)
    encoding.finish()
