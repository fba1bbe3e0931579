import gzip

import pytest

from genstore.errors import InputError
from genstore.io.block_trace import BlockTrace

CLEAN = "1000 4 64 16 0\n2500 3 4096 8 1\n"


def read(tmp_path, content, *options):
    path = tmp_path / "io.trace"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(BlockTrace(path, *options))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", ", "),
        CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        gzip.compress(CLEAN.encode()),
        "Trace of 3 March\ntime device sector count type\n" + CLEAN + "# end",
        "Type;Sector count;First sector;Arrival (us)\n0;16;64;1\n1;8;4096;2.5\n",
        '"op","size_bytes","note","lba","time_ms"\nW,8192,"a, b",64,0.001\nR,4096,,4096,0.0025',
        "# sectors lba type time_ns\n16 64 0 1000\n8 4096 1 2500\n",
        "1000.0 4 0x40 16 W\n2.5E+03 3 4096 8 read",
    ],
)
def test_traces_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == [(1000, "", 1, 32768, 8192), (2500, "", 0, 2**21, 4096)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no request"),
        (CLEAN + "3000 0 8", "line 3: expected 5 fields"),
        (CLEAN + "the end", "line 3: expected 5 fields"),
        (CLEAN + "#VALUE! 0 8 8 1", "line 3: the arrival time"),
        (CLEAN + "2000 0 8 8 1", "line 3: .* sort by time"),
        (CLEAN + "3000 0 8 0 1", "line 3: the sector count is 0"),
        (CLEAN + "3000 0 -8 8 1", "line 3: the first sector"),
        (CLEAN + "3000 0 1e30 8 1", "line 3: the first sector"),
        (CLEAN + "3000 0 8 8 2", "line 3: the type"),
        ("0.5 0 8 8 1\n", "line 1: the arrival time"),
        ("R,W,x,y,z\n" + CLEAN, "line 1: this is neither a request nor a header"),
        ("time,offset,size,type\n1,0,512,R", "line 1: .* unit of the time"),
        ("time_s,ts,lba,sectors,type\n", "two columns for the time"),
        ("3,R,0,4096,17\n", "line 1: .* name its format"),
        ("1.28166E+17 0 8 8 1", "rounded by a spreadsheet"),
        ("fio version 3 iolog\n5 f reed 0 512", "line 2: expected a file"),
        ("fio version 4 iolog\n", "versions 2 and 3"),
        ("x 0 8 8 1\n" + CLEAN, "line 1: the arrival time"),
    ],
)
def test_a_bad_line_is_never_passed_over(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


MSR = "128166372003061629,usr,0,Write,512,8192,41\n128166372003061630,usr,1,Read,0,4096,7\n"
MSR_HEADER = "Timestamp,Hostname,DiskNumber,Type,Offset,Size,ResponseTime\n"
ALIBABA = "0,W,512,8192,1577808000000046\n13,R,0,4096,1577808000000047\n"
ALIBABA_HEADER = "device_id,opcode,offset,length,timestamp\n"
BLKPARSE = """Input file sda.blktrace.0 added
  8,0    3        1     0.000000000   697  Q  WS 1 + 16 [kworker/u8:1]
  8,0    3        0     0.000000500     0  m   N bfq697S insert_request
  8,0    3        2     0.000001001   697  D  WS 1 + 16 [kworker/u8:1]
  8,0    3        3     0.000002000   697  D  FN [kworker/3:1H]
  8,0    3        4     0.000002500    12  D   R 36 (12 00 00 00 24 00 ..) [smartd]
  8,0    3        5     0.000003000     0  C  WS 1 + 16 [0]
259,1    0        1     2.500000000    40  D  RA 0 + 8 [my reader]
  8,0    0        2     3.000000000    41  D  DS 2048 + 2048 [fstrim]
CPU0 (8,0):
 Reads Queued:           0,        0KiB\t Writes Queued:           1,        8KiB
 Read depth:             0        \t Write depth:             1
 IO unplugs:             0        \t Timer unplugs:           0

Throughput (R/W): 1KiB/s / 2KiB/s
Events (8,0): 7 entries
Skips: 0 forward (0 -   0.0%)
"""
IOLOG = "fio version 3 iolog\n3 /a b add\n9 /a b open\n12 /a b write 512 8192\n14 /a b sync 0 0\n"
IN_MSR = [
    (12816637200306162900, "usr_0", 1, 512, 8192),
    (12816637200306163000, "usr_1", 0, 0, 4096),
]
IN_ALIBABA = [(1577808000000046000, "0", 1, 512, 8192), (1577808000000047000, "13", 0, 0, 4096)]


@pytest.mark.parametrize(
    ("content", "options", "requests"),
    [
        (MSR, ["msr"], IN_MSR),
        (MSR_HEADER + MSR + MSR_HEADER, [], IN_MSR),
        ((MSR_HEADER + MSR).replace("\n", ",note\n"), [], IN_MSR),
        (MSR, ["MSR", "usr_1"], IN_MSR[1:]),
        (ALIBABA, ["alibaba"], IN_ALIBABA),
        (ALIBABA_HEADER + ALIBABA, [], IN_ALIBABA),
        ("time,size,offset,op,dev\n1577808000000047,4096,0,R,13", ["alibaba"], IN_ALIBABA[1:]),
        (
            BLKPARSE,
            ["blkparse"],
            [
                (1001, "8,0", 1, 512, 8192),
                (2_500_000_000, "259,1", 0, 0, 4096),
                (3_000_000_000, "8,0", 2, 2**20, 2**20),
            ],
        ),
        (IOLOG + "20 /c trim 0 512", [], [(12000, "/a b", 1, 512, 8192), (20000, "/c", 2, 0, 512)]),
    ],
    ids=range(9),
)
def test_each_format_in_its_own_units(tmp_path, content, options, requests):
    assert read(tmp_path, content, *options) == requests


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (MSR, [], "line 1: .* name its format"),
        (MSR, ["msr", "usr_2"], "no device 'usr_2'; it has usr_0, usr_1"),
        ("soon,usr,0,Write,far,some,41\n" + MSR, ["msr"], "line 1: this is neither"),
        (CLEAN, ["alibaba"], "line 1: the type must be read, write"),
        (CLEAN, ["fio"], "starts with a line such as"),
        (BLKPARSE + "  8,0 0 3 4.0 41 D W 64 +", ["blkparse"], "line 18: expected RWBS"),
        (BLKPARSE + "the end", ["blkparse"], "line 18: expected blkparse's"),
        (BLKPARSE.replace(" D ", " Q "), ["blkparse"], "no request with the action D"),
    ],
    ids=range(8),
)
def test_a_trace_is_never_misread_as_another_format(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, *options)
