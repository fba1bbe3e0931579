"""The default mapper, as a program: reads in, and the SAM records of `minimap2 -a` out.

It is a process of its own because mappy holds the interpreter while it builds its index. This way
the filter runs meanwhile, Ctrl-C is heard, and it is used just as any other mapper is. It then
forks, because threads would queue for the interpreter after every read.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, BinaryIO, NamedTuple

import mappy

from genstore.jobs import processes, run_ahead
from genstore.pipelines.mapping import tags
from genstore.pipelines.mapping.tags import SCORINGS, Hit, Scoring
from genstore.stages.short_reads import MAX_FRAGMENT

_TASK_BYTES = 2**19
_TASKS_AHEAD = 16  # for each process, so that one slow read does not leave the others idle
_COMPLEMENT = str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD")
# From minimap2's preset for short reads.
_MAX_GAP, _PAIRING_BONUS = 100, 33

Read = tuple[str, str, str]  # name, bases, qualities


class _Mapping(NamedTuple):
    aligner: Any
    buffer: Any
    scoring: Scoring


class _Mate(NamedTuple):
    """A read's hits, the one that stands for it, and the bits of FLAG that say which mate it is."""

    hits: Sequence[Hit]
    primary: Hit | None
    flag: int = 0


def single_records(mapping: _Mapping, read: Read, secondary: bool) -> list[str]:
    name, bases, qualities = read
    found = mapping.aligner.map(bases, None, name.encode("latin-1"), mapping.buffer, MD=True)
    if (best := next(found, None)) is None:
        return _records(mapping, read, _Mate((), None), None, False)
    if secondary or best.q_en - best.q_st < len(bases):
        hits = [best, *(hit for hit in found if secondary or hit.is_primary)]
        return _records(mapping, read, _Mate(hits, best), None, False)
    # Most short reads align from end to end, which leaves nothing for another record.
    if reverse := best.strand < 0:
        bases, qualities = bases.translate(_COMPLEMENT)[::-1], qualities[::-1]
    return [
        f"{name}\t{0x10 * reverse}\t{best.ctg}\t{best.r_st + 1}\t{best.mapq}\t{_cigar(best)}"
        f"\t*\t0\t0\t{bases}\t{qualities or '*'}\t{_tags(best, best.MD, mapping.scoring)}\n"
    ]


def pair_records(mapping: _Mapping, one: Read, two: Read) -> list[str]:
    name = one[0].encode("latin-1")
    found = list(mapping.aligner.map(one[1], two[1], name, mapping.buffer, MD=True))
    hits = [[hit for hit in found if hit.read_num == n and hit.is_primary] for n in (1, 2)]
    proper = _proper_pair(hits, len(one[1]) + len(two[1]), mapping.scoring)
    primaries = proper or [own[0] if own else None for own in hits]
    first, second = _Mate(hits[0], primaries[0], 0x41), _Mate(hits[1], primaries[1], 0x81)
    lines = _records(mapping, one, first, second, bool(proper), len(two[1]))
    return lines + _records(mapping, two, second, first, bool(proper), len(one[1]))


def _proper_pair(hits: list[list[Hit]], bases: int, scoring: Scoring) -> Sequence[Hit]:
    """The hits that minimap2 paired, which mappy does not tell: the best that face each other."""
    best: Sequence[Hit] = ()
    if all(hits):
        scored = [[(hit, tags.score(hit, "", scoring)) for hit in own] for own in hits]
        floor = sum(max(score for _, score in own) for own in scored) - _PAIRING_BONUS - 1
        for (one, first), (two, second) in product(*scored):
            forward, reverse = (one, two) if one.strand > 0 else (two, one)
            if (
                (forward.ctg, forward.strand) == (reverse.ctg, -reverse.strand)
                and forward.r_st <= reverse.r_st
                and reverse.r_st - forward.r_en <= max(MAX_FRAGMENT - bases, _MAX_GAP)
                and first + second > floor
            ):
                best, floor = (one, two), first + second
    return best


def _tags(hit: Hit, md: str, scoring: Scoring) -> str:
    kind, md = "P" if hit.is_primary else "S", tags.completed(md)
    return f"NM:i:{hit.NM}\tMD:Z:{md}\tAS:i:{tags.score(hit, md, scoring)}\ttp:A:{kind}"


def _records(
    mapping: _Mapping,
    read: Read,
    own: _Mate,
    other: _Mate | None,
    proper: bool,
    mate_length: int = 0,
) -> list[str]:
    name, bases, qualities = read
    common, mate = own.flag, other and other.primary
    if other:
        common |= 0x8 if mate is None else 0x20 * (mate.strand < 0)
    of_mate = ""
    if mate:
        of_mate = f"\tMC:Z:{_clipped(mate, _clips(mate, mate_length), 'S')}\tMQ:i:{mate.mapq}"
    if not own.hits:
        place = f"{mate.ctg}\t{mate.r_st + 1}" if mate else "*\t0"
        following = f"=\t{mate.r_st + 1}" if mate else "*\t0"
        text = f"{bases or '*'}\t{qualities or '*'}"
        return [f"{name}\t{common | 0x4}\t{place}\t0\t*\t{following}\t0\t{text}{of_mate}\n"]
    lines = []
    for hit in own.hits:
        flag, shown, scores, clip = common, bases, qualities, "S"
        left, right = _clips(hit, len(bases))
        if hit.strand < 0:
            flag, shown, scores = flag | 0x10, bases.translate(_COMPLEMENT)[::-1], qualities[::-1]
        md = hit.MD
        if hit.read_num == 2 and left != right:  # mappy then compares the wrong part of the read
            target = mapping.aligner.seq(hit.ctg, hit.r_st, hit.r_en)
            md = tags.mismatches(hit.cigar, shown[left:], target)
        if hit is own.primary:
            flag |= 0x2 * proper
        elif hit.is_primary:
            flag, clip, kept = flag | 0x800, "H", slice(left, len(bases) - right)
            shown, scores = shown[kept], scores[kept]
        else:
            flag, shown, scores = flag | 0x100, "*", "*"
        cigar = _clipped(hit, (left, right), clip)
        following = _mate_fields(hit, mate) if other else "*\t0\t0"
        parts = _other_parts(hit, own.hits, len(bases)) if len(own.hits) > 1 else ""
        lines.append(
            f"{name}\t{flag}\t{hit.ctg}\t{hit.r_st + 1}\t{hit.mapq}\t{cigar}\t{following}\t"
            f"{shown}\t{scores or '*'}\t{_tags(hit, md, mapping.scoring)}{of_mate}{parts}\n"
        )
    return lines


def _clips(hit: Hit, length: int) -> tuple[int, int]:
    """Along the reference. mappy counts a second mate's bases on its reverse complement."""
    before, after = hit.q_st, length - hit.q_en
    return (after, before) if (hit.strand < 0) != (hit.read_num == 2) else (before, after)


def _cigar(hit: Hit) -> str:
    return "".join([f"{count}{'MIDN'[operation]}" for count, operation in hit.cigar])


def _clipped(hit: Hit, clips: tuple[int, int], kind: str) -> str:
    return _run(clips[0], kind) + _cigar(hit) + _run(clips[1], kind)


def _run(count: int, operation: str) -> str:
    return f"{count}{operation}" if count > 0 else ""


def _mate_fields(hit: Hit, mate: Hit | None) -> str:
    """RNEXT, PNEXT and TLEN, which minimap2 measures between the 5' ends."""
    if mate is None:
        return f"=\t{hit.r_st + 1}\t0"
    if mate.ctg != hit.ctg:
        return f"{mate.ctg}\t{mate.r_st + 1}\t0"
    start, end = (each.r_st if each.strand > 0 else each.r_en - 1 for each in (hit, mate))
    return f"=\t{mate.r_st + 1}\t{end - start + (end > start) - (end < start)}"


def _other_parts(hit: Hit, hits: Sequence[Hit], length: int) -> str:
    """The SA tag. Like minimap2's, its CIGARs keep only the clips and both spans."""
    parts = []
    for other in hits:
        if hit.is_primary and other.is_primary and other is not hit:
            (left, right), spanned = _clips(other, length), other.r_en - other.r_st
            used = length - left - right
            counts = left, min(used, spanned), used - spanned, spanned - used, right
            cigar, strand = "".join(map(_run, counts, "SMIDS")), "+-"[other.strand < 0]
            parts.append(f"{other.ctg},{other.r_st + 1},{strand},{cigar},{other.mapq},{other.NM};")
    return "\tSA:Z:" + "".join(parts) if parts else ""


def _tasks(file: BinaryIO, mates: int) -> Iterator[bytes]:
    """Whole reads, of two or four lines each, with mates kept together."""
    while lines := file.readlines(_TASK_BYTES):
        end = reads = 0
        while end < len(lines) or reads % mates:
            if end == len(lines):
                lines.append(file.readline())
            end, reads = end + (4 if lines[end][:1] == b"@" else 2), reads + 1
            while len(lines) < end:
                lines.append(file.readline())
        yield b"".join(lines)


def _reads(task: bytes) -> Iterator[Read]:
    lines = iter(task.decode("latin-1").split("\n")[:-1])  # which lets any name pass unchanged
    for header in lines:
        bases, qualities = next(lines), ""
        if header[0] == "@":
            _, qualities = next(lines), next(lines)
        yield header[1:], bases, qualities


@cache
def _aligner(reference: str, preset: str, threads: int) -> Any:
    """Built before the fork, and so shared."""
    return mappy.Aligner(reference, preset=preset, n_threads=threads)


def _mapped(reference: str, preset: str, mates: int, threads: int, task: bytes) -> bytes:
    mapping = _Mapping(_aligner(reference, preset, threads), mappy.ThreadBuffer(), SCORINGS[preset])
    reads, lines = _reads(task), []
    for read in reads:
        if mates == 2:
            lines += pair_records(mapping, read, next(reads))
        else:
            lines += single_records(mapping, read, preset != "sr")
    return "".join(lines).encode("latin-1")


def main(reference: str, preset: str, mates: int, threads: int) -> None:
    if not _aligner(reference, preset, threads):
        sys.exit("mappy could not index the reference")
    mapped, out = partial(_mapped, reference, preset, mates, threads), sys.stdout.buffer
    out.write(f"@PG\tID:mappy\tPN:mappy\tVN:{mappy.__version__}\n".encode())
    out.flush()
    with processes(threads, "fork") as pool:
        tasks = _tasks(sys.stdin.buffer, mates)
        out.writelines(run_ahead(pool, mapped, tasks, _TASKS_AHEAD * threads))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
