"""Whole builds and classifications on the emulator: the same files and work as on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import genstore as gs
from genstore.errors import CapacityError
from genstore.jobs.workers import Workers
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.kernels.hashing.candidates import Targets
from genstore.kernels.hashing.minhash import Sketching
from genstore.kernels.sequences.bases import Sequences
from genstore.stages.classifying.cuda import choose_backend
from tests.cuda.support import emulate_backend
from tests.taxa import write_dump

TAXIDS = [562, 511145, 573, 198112, 573]


@pytest.fixture(scope="module")
def community(tmp_path_factory):
    """Five related genomes with a repeat that passes the limit, and pairs from them."""
    folder, draw = tmp_path_factory.mktemp("community"), np.random.default_rng(0)
    letters = np.frombuffer(b"ACGT", np.uint8)
    ancestor = np.concatenate([draw.choice(letters, 4000), np.tile(draw.choice(letters, 150), 8)])
    genomes = [
        np.where(draw.random(len(ancestor)) < 0.04, draw.choice(letters, len(ancestor)), ancestor)
        .tobytes()
        .decode()
        for _ in TAXIDS
    ]
    for number, genome in enumerate(genomes):
        (folder / f"g{number}.fa").write_text(f">a{number}\n{genome}\n>b{number}\nACGTN\n")
    (folder / "taxids.tsv").write_text("".join(f"g{n}.fa\t{t}\n" for n, t in enumerate(TAXIDS)))
    places = [(draw.integers(5), draw.integers(4800), n) for n in [0, 9, 3000, *[150] * 60]]
    for mate, shift in (("r1", 0), ("r2", 200)):
        reads = [genomes[genome][start + shift :][:n] for genome, start, n in places]
        (folder / f"{mate}.fa").write_text("".join(f">r{i}\n{r}\n" for i, r in enumerate(reads)))
    write_dump(folder / "taxonomy")
    return folder


def sources(folder):
    return {"taxonomy": folder / "taxonomy", "taxids": folder / "taxids.tsv", "max_locations": 6}


def build(folder, out, **options):
    genomes = sorted(folder.glob("g*.fa"))
    gs.build_database(genomes, kind="classify", out=out, **sources(folder), **options)
    return out


def classify(folder, database, out, **options):
    run = gs.classify(database, folder / "r1.fa", folder / "r2.fa", out=out, **options)
    return out.read_text(), run._record.trace


@pytest.mark.parametrize(("preset", "memory_bytes"), [("default", 2**31), ("paper", 2**17)])
def test_both_back_ends_store_the_same_file(community, tmp_path, monkeypatch, preset, memory_bytes):
    launched = emulate_backend(monkeypatch, memory_bytes=memory_bytes)
    cpu, cuda = (build(community, tmp_path / b, backend=b, preset=preset) for b in ("cpu", "cuda"))
    assert cuda.read_bytes() == cpu.read_bytes()
    assert (launched.count("list_keys") > 1) == (memory_bytes < 2**20)  # built in parts


@pytest.mark.parametrize(("gpus", "preset"), [(4, "default"), (1, "paper")])
def test_a_stored_database_gives_the_same_calls(community, tmp_path, monkeypatch, gpus, preset):
    database = build(community, tmp_path / "db", backend="cpu", preset=preset)
    launched = emulate_backend(monkeypatch)
    cpu, cuda = (
        classify(community, database, tmp_path / "calls", gpus=gpus, backend=backend, threads=2)
        for backend in ("cpu", "cuda")
    )
    assert cuda == cpu
    assert cpu[0].count("C\t") > 50
    assert launched.count("offer_candidates") == gpus


def test_on_the_fly_with_another_layout(community, tmp_path, monkeypatch):
    launched, genomes = emulate_backend(monkeypatch), sorted(community.glob("g*.fa"))
    options = {**sources(community), "gpus": 4, "layout": "aos", "bucket_size": 3}
    cpu, auto = (
        classify(community, genomes, tmp_path / "calls", backend=backend, **options)
        for backend in ("cpu", "auto")
    )
    assert auto == cpu
    assert "sketch_and_insert" in launched


def test_auto_yields_to_the_cpu_if_the_gpu_is_too_small(community, tmp_path, monkeypatch):
    job = community, build(community, tmp_path / "db", backend="cpu"), tmp_path / "calls"
    emulate_backend(monkeypatch, memory_bytes=2**20)
    with pytest.raises(CapacityError, match=r"GPU 0 \(emulator\) is full"):
        classify(*job, backend="cuda")
    assert not job[-1].exists()
    with pytest.warns(gs.GenstoreWarning, match="running on the CPU"):
        assert classify(*job, backend="auto") == classify(*job, backend="cpu")


def test_more_threads_than_buffers_may_query_at_once(monkeypatch):
    emulate_backend(monkeypatch)
    bases = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), 12 * 112 + 15)
    genome, sketching = Sequences(bases, np.array([0]), np.array([len(bases)])), Sketching()
    backend = choose_backend("cuda", Workers(1))
    table = backend.build(lambda: [(genome, 0)], 12, sketching, TableShape())
    nothing = backend.build(list, 0, sketching, TableShape())
    targets = Targets.of(np.array([0, 12]), np.zeros((1, 1), np.int32))
    chain = backend.load([(0, nothing), (2, table)], targets, sketching)

    def top_of(window):
        read = Sequences(bases, np.array([112 * window]), np.array([112 * window + 127]))
        return chain.sketch([read], np.array([2], np.uint32)).tops[0, 0].tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(top_of, range(12))) == [[16, 0, w, w] for w in range(12)]
