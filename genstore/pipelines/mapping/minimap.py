"""The default mapper, as a program: tasks of reads in, and the records of `minimap2 -a` out.

mappy's extension module is all of minimap2. Its Python interface would double the time of a short
read, and lacks the alignment's score, so this calls the C functions of `minimap.h` instead. They
write to standard output, which is why each task goes to one of several forked processes. Those
share the index, which is built while the filters run.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple

from genstore.io.child import Chunks
from genstore.jobs import processes, run_ahead

TASK_BYTES = 2**19
_TASKS_AHEAD = 16  # for each process, so that one slow read does not leave the others idle
_LENGTH = struct.Struct("<Q")
# Flags of `mm_mapopt_t`: align, write SAM, take neighbours of one name for mates, and write MD.
_CIGAR, _OUT_SAM, _FRAG_MODE, _OUT_MD = 0x4, 0x8, 0x2000, 0x1000000


class _IndexOptions(ctypes.Structure):
    _fields_ = (
        ("scheme", ctypes.c_short * 4),
        ("mini_batch_size", ctypes.c_int64),
        ("batch_size", ctypes.c_uint64),
        ("later_fields", ctypes.c_char * 1024),
    )


class _MapOptions(ctypes.Structure):
    _fields_ = (("flag", ctypes.c_int64), ("later_fields", ctypes.c_char * 4096))


class _Mapper(NamedTuple):
    library: ctypes.CDLL
    loaded: ctypes.c_void_p
    options: _MapOptions


def framed(data: bytes | memoryview) -> bytes:
    """Tasks and their records cross the pipes behind their lengths."""
    return _LENGTH.pack(len(data)) + data


def as_tasks(reads: Chunks) -> Chunks:
    with closing(reads):
        yield from map(framed, reads)


def frames(pipe: IO[bytes]) -> Iterator[bytes]:
    """They end at one that is cut short."""
    while len(head := pipe.read(_LENGTH.size)) == _LENGTH.size:
        (length,) = _LENGTH.unpack(head)
        if len(data := pipe.read(length)) < length:
            return
        yield data


@cache
def _mapper(reference: str, preset: str, mates: int, threads: int) -> _Mapper:
    """Made before the fork, and so shared."""
    import mappy

    library, indexing, mapping = ctypes.CDLL(mappy.__file__), _IndexOptions(), _MapOptions()
    library.mm_idx_reader_open.restype = library.mm_idx_reader_read.restype = ctypes.c_void_p
    for name in (None, preset.encode()):
        library.mm_set_opt(name, ctypes.byref(indexing), ctypes.byref(mapping))
    indexing.batch_size = sys.maxsize  # so that the index has one part
    mapping.flag = (
        mapping.flag & ~_FRAG_MODE | _CIGAR | _OUT_SAM | _OUT_MD | _FRAG_MODE * (mates - 1)
    )
    reader = ctypes.c_void_p(
        library.mm_idx_reader_open(os.fsencode(reference), ctypes.byref(indexing), None)
    )
    if not (reader and (index := ctypes.c_void_p(library.mm_idx_reader_read(reader, threads)))):
        sys.exit("minimap2 could not index the reference")
    library.mm_idx_reader_close(reader)
    library.mm_mapopt_update(ctypes.byref(mapping), index)
    return _Mapper(library, index, mapping)


def _mapped(reference: str, preset: str, mates: int, threads: int, task: bytes) -> bytes:
    library, index, options = _mapper(reference, preset, mates, threads)
    reads, sam = (Path(reference).with_name(f"{os.getpid()}.{kind}") for kind in ("fq", "sam"))
    with sam.open("w+b") as records:
        os.dup2(records.fileno(), sys.stdout.fileno())
        reads.write_bytes(task)
        failed = library.mm_map_file(index, os.fsencode(reads), ctypes.byref(options), 1)
        if failed or library.fflush(None):
            raise OSError(f"minimap2 could not use {sam.parent}, which may be full")
        for path in (reads, sam):  # rather than write over them, which ext4 would flush
            path.unlink()
        records.seek(0)
        return framed(records.read())


def main(reference: str, preset: str, mates: int, threads: int) -> None:
    """`reference` lies in a temporary folder, which the tasks' files share."""
    import mappy

    _mapper(reference, preset, mates, threads)
    mapped, out = partial(_mapped, reference, preset, mates, threads), sys.stdout.buffer
    out.write(framed(f"@PG\tID:mappy\tPN:mappy\tVN:{mappy.__version__}".encode()))
    out.flush()
    with processes(threads, "fork") as pool:
        out.writelines(run_ahead(pool, mapped, frames(sys.stdin.buffer), _TASKS_AHEAD * threads))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
