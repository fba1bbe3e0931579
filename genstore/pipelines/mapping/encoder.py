"""A program that turns SAM into BAM, CRAM or PAF.

It is a process of its own so that htslib has real pipes at both ends, and an environment in which
it finds CRAM's reference without the network.
"""

import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pysam import AlignedSegment

# Not every reader knows CRAM 3.1.
_WRITING: dict[str, Any] = {"bam": ("wb", []), "cram": ("wc", [b"version=3.0"])}
_CLIPS = (4, 5)  # soft and hard
_ONLY_IN_SAM = ("SA:", "MD:", "MC:", "MQ:")
_OPERATIONS = "MIDNSHP=X"


def paf_line(record: "AlignedSegment", contig_lengths: tuple[int, ...]) -> str:
    """As `minimap2 -c --paf-no-hit` has it, but that an ambiguous base counts as a mismatch."""
    name = f"{record.query_name}/{1 + record.is_read2}" if record.is_paired else record.query_name
    tags = [t for t in record.to_string().split("\t")[11:] if not t.startswith(_ONLY_IN_SAM)]
    if record.is_unmapped:
        return "\t".join([f"{name}\t{record.query_length}\t0\t0\t*\t*" + 6 * "\t0", *tags]) + "\n"
    runs = record.cigartuples or []
    core = [(kind, count) for kind, count in runs if kind not in _CLIPS]
    length, used = record.infer_read_length() or 0, sum(n for k, n in core if k in (0, 1, 7, 8))
    before = sum(count for _, count in runs[: runs.index(core[0])])
    start = length - used - before if record.is_reverse else before
    columns = sum(count for kind, count in core if kind != 3)
    matches = columns - (int(record.get_tag("NM")) if record.has_tag("NM") else 0)
    cigar = "".join(f"{count}{_OPERATIONS[kind]}" for kind, count in core)
    fields = [
        f"{name}\t{length}\t{start}\t{start + used}\t{'+-'[record.is_reverse]}\t"
        f"{record.reference_name}\t{contig_lengths[record.reference_id]}\t"
        f"{record.reference_start}\t{record.reference_end}\t{matches}\t{columns}\t"
        f"{record.mapping_quality}",
        *tags,
    ]
    return "\t".join(fields) + f"\tcg:Z:{cigar}\n"


def main(kind: str, threads: int, reference: str) -> None:
    import pysam

    with pysam.AlignmentFile("-", "r") as source:
        if kind == "paf":
            pysam.set_encoding_error_handler("surrogateescape")
            lengths = tuple(source.lengths)
            lines = (paf_line(record, lengths) for record in source)
            sys.stdout.buffer.writelines(line.encode(errors="surrogateescape") for line in lines)
            return
        mode, options = _WRITING[kind]
        with pysam.AlignmentFile(
            "-", mode, template=source, threads=threads, format_options=options
        ) as out:
            if kind == "cram":  # only now, or the header would name this temporary copy
                option: Any = b"reference=" + os.fsencode(reference)
                out.add_hts_options([option])
            for record in source:
                out.write(record)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
