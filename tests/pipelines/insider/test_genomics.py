import gzip
from collections import Counter

import numpy as np
import pytest

import genstore as gs
from genstore.testing.reference import reverse_complement
from tests.helpers import write_fastq

LAMBDA, NANOPORE = gs.example("lambda.fa.gz"), gs.example("nanopore_reads.fq.gz")
VIRUSES, BEE = gs.example("bee_viruses.fa.gz"), gs.example("bee_reads.fq.gz")


@pytest.mark.parametrize(
    ("reference", "reads", "options"),
    [
        (LAMBDA, NANOPORE, {"mode": "nm"}),
        (VIRUSES, BEE, {"mode": "em"}),
        (VIRUSES, BEE, {"mode": "nm", "preset": "sr", "keep": "unmatched"}),
    ],
)
def test_a_filter_keeps_what_filter_reads_keeps(tmp_path, reference, reads, options):
    whole = gs.filter_reads(reference, reads, out=tmp_path / "kept.fq", **options)
    run = gs.filter_program(reference, **options).run(reads, ssd="ssd-h")
    assert run.result.data == (tmp_path / "kept.fq").read_bytes() != b""
    units = whole.components.query("area_mm2 > 0")["busy_seconds"]
    assert run.components["busy_seconds"][units.index].tolist() == pytest.approx(units.tolist())
    assert run.replay(scale={"reads": "10x"}).seconds > run.seconds


@pytest.mark.parametrize("mode", ["em", "nm"])
def test_pairs_are_two_inputs(tmp_path, mode):
    mates = {"reads": tmp_path / "1.fq", "mates": tmp_path / "2.fq"}
    gs.simulate_reads(LAMBDA, out=mates["reads"], out2=mates["mates"], count=500, kind="paired")
    gs.filter_reads(LAMBDA, *mates.values(), mode=mode, out=tmp_path / "kept.fq")
    program = gs.filter_program(LAMBDA, mode=mode, paired=True)
    assert program.run(mates).result.data == (tmp_path / "kept.fq").read_bytes() != b""
    with pytest.raises(gs.InputError, match="out of step"):
        program.run(mates | {"mates": BEE})


def test_pairs_stay_whole_among_the_single_reads_that_an_earlier_program_leaves():
    @gs.program(record="read")
    def clean(reads, out):
        out.write([read for read in reads.read() if b"N" not in read.bases])

    def spots(program):
        headers = program.run(BEE).result.data.splitlines()[::4]
        return Counter(header.split(b".")[1] for header in headers)

    before, after = spots(clean), spots(clean | gs.filter_program(VIRUSES, mode="nm", preset="sr"))
    assert set(after.values()) == {1, 2}
    assert after.items() < before.items()


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("database") / "viruses"
    taxonomy = gs.example("lineages.tsv.gz")
    gs.build_database(VIRUSES, kind="profile", out=path, taxonomy=taxonomy, k=60)
    return path


def canonical_kmers(texts, k=60):
    found = (text[i : i + k] for text in texts for i in range(len(text) - k + 1))
    return {min(kmer, reverse_complement(kmer)) for kmer in found if set(kmer) <= set("ACGT")}


def test_the_intersection_is_that_of_the_sets(database, tmp_path):
    reads = gzip.decompress(BEE.read_bytes()).decode().splitlines()[1:4000:4]
    genomes = gzip.decompress(VIRUSES.read_bytes()).decode().split(">")[1:]
    shared = canonical_kmers(reads) & canonical_kmers("".join(g.split("\n")[1:]) for g in genomes)
    expected = [
        int(kmer.translate(str.maketrans("ACGT", "0123")), 4) << 8 for kmer in sorted(shared)
    ]
    run = gs.intersection_program(database).run(write_fastq(tmp_path / "reads.fq", reads))
    words = np.frombuffer(run.result.data, "<u8").reshape(-1, 2).tolist()
    assert [high << 64 | low for high, low in words] == expected != []
    assert run.replay(scale={"database": "16 GB"}).seconds == pytest.approx(1, rel=0.01)


def test_one_drive_serves_all_three_and_ordinary_io(database, tmp_path):
    programs = [
        gs.filter_program(VIRUSES, mode="em"),
        gs.filter_program(VIRUSES, mode="nm", preset="sr"),
        gs.intersection_program(database),
    ]
    with gs.Insider() as drive:
        for name in [drive.reg_virt_file(BEE, program) for program in programs]:
            drive.start(name, out=tmp_path / name)
        drive.start_io(seconds="0.5 ms", write_fraction=0.3)
        runs = drive.wait()
    table = drive.tenants()
    assert table["slot"].to_dict() == {"em": 1, "nm": 2, "intersection": 3, "ordinary I/O": 0}
    assert (table["slow_down"] > 1.1).all()
    for program in programs:
        alone, row = program.run(BEE), table.loc[program.name]
        assert (tmp_path / program.name).read_bytes() == alone.result.data
        assert row["alone_s"] == pytest.approx(alone.seconds)
        assert row["seconds"] == pytest.approx(runs[program.name].seconds)
    with pytest.raises(gs.ConfigError, match="first in a chain"):
        (programs[1] | programs[0]).run(BEE)


def test_empty_reads_give_nothing(database, tmp_path):
    (tmp_path / "empty.fq").touch()
    filters = [gs.filter_program(VIRUSES, mode=mode) for mode in ("em", "nm")]
    for program in *filters, gs.intersection_program(database):
        assert program.run(tmp_path / "empty.fq").result.data == b""
