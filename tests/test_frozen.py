"""Every system's figures and results, held to `frozen.json`.

A redesign or a tuning must leave them alone. After a deliberate change of a model, run
`python -m tests.test_frozen`, and read the difference.
"""

import contextlib
import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

import genstore as gs

FROZEN = Path(__file__).with_name("frozen.json")
HUMAN, PHAGE = gs.example("human_chr20_piece.fa.gz"), gs.example("lambda.fa.gz")
GENOMES, TAXONOMY = [PHAGE, gs.example("bee_viruses.fa.gz")], gs.example("lineages.tsv.gz")
LONG, BEE = gs.example("nanopore_reads.fq.gz"), gs.example("bee_reads.fq.gz")
MIXED, OUT = ["human.fq", "phage.fq"], "out"
NUMBERS = np.arange(40_000, dtype=np.uint32) * 7919 % 10_007


def prepare():
    gs.simulate_reads(HUMAN, "human.fq", count=3000)
    gs.simulate_reads(PHAGE, "phage.fq", count=16_000)
    for kind in ("classify", "profile"):
        gs.build_database(GENOMES, kind=kind, taxonomy=TAXONOMY, out=f"{kind}.db")
    gs.application("grep").generate("grep.data", "2 MB")
    Path("io.trace").write_text("".join(f"{i}0000 0 {i * 64} 16 {i % 2}\n" for i in range(200)))


def table(retrieving):
    held = gs.MultiValueTable(len(NUMBERS), gpus=4, backend="cpu")
    inserted = held.insert(NUMBERS, np.arange(len(NUMBERS)))
    return held.retrieve(NUMBERS[:500]) if retrieving else inserted


def virtual_file():
    with gs.Insider() as drive:
        drive.start_io(requests=100)
        name = drive.reg_virt_file(LONG, gs.filter_program(PHAGE, mode="nm"))
        with drive.vopen(name) as file:
            Path(OUT).write_bytes(file.read())
    return file.run


STATED = {"reads": "22 GB", "reference": "7 GB", "filtered": 0.8}
CPU = {"backend": "cpu"}
RUNS = {
    "em": lambda: gs.filter_reads(PHAGE, MIXED, mode="em", out=OUT),
    "em, pairs": lambda: gs.filter_reads(GENOMES[1], BEE, mode="em", out=OUT, ssd="ssd-l"),
    "nm": lambda: gs.filter_reads(PHAGE, LONG, mode="nm", out=OUT, host="darwin"),
    "nm, paper": lambda: gs.filter_reads(HUMAN, MIXED, mode="nm", rule="paper", out=OUT),
    "em, stated": lambda: gs.estimate_filter(mode="em", **STATED),
    "nm, stated": lambda: gs.estimate_filter(mode="nm", **STATED),
    "map": lambda: gs.map_reads(HUMAN, MIXED, preset="sr", mode="both", out=OUT),
    "map, long": lambda: gs.map_reads(PHAGE, LONG, preset="map-ont", out=OUT),
    "profile": lambda: gs.profile("profile.db", {"a": MIXED, "b": BEE}, table=OUT),
    "profile, stats": lambda: gs.profile("profile.db", BEE, abundance="stats", variant="a-opt"),
    "profile, stated": lambda: gs.estimate_profile(
        candidates="1 GB", samples=2, settings={"host.dram_bytes": "32 GB"}
    ),
    "classify": lambda: gs.classify("classify.db", MIXED, gpus=2, out=OUT, **CPU),
    "classify, on the fly": lambda: gs.classify(
        GENOMES, BEE, taxonomy=TAXONOMY, gpus=3, coverage_filter=0.3, out=OUT, **CPU
    ),
    "depleted": lambda: gs.classify_depleted(HUMAN, "classify.db", MIXED, out=OUT, **CPU),
    "candidates": lambda: gs.classify_candidates(
        "profile.db", GENOMES, MIXED, taxonomy=TAXONOMY, out=OUT, **CPU
    ),
    "suffix array": lambda: gs.suffix_array(HUMAN, **CPU),
    "suffix array, 3 GPUs": lambda: gs.suffix_array(PHAGE, 3, **CPU),
    "scatter": lambda: gs.collective("scatter", np.split(NUMBERS, 4), strategy="direct", **CPU),
    "multisplit": lambda: gs.multisplit([NUMBERS] * 2, [NUMBERS % 2] * 2, **CPU),
    "all-to-all, stated": lambda: gs.estimate_collective("all-to-all", "1 GB", gpus=2),
    "table insertion": lambda: table(False),
    "table retrieval": lambda: table(True),
    "grep": lambda: gs.application("grep").run("grep.data"),
    "em program": lambda: gs.filter_program(PHAGE, mode="em").run("phage.fq", out=OUT),
    "intersection program": lambda: gs.intersection_program("profile.db").run(BEE, out=OUT),
    "virtual file": virtual_file,
    "ordinary I/O": lambda: gs.block_io(write_fraction=0.3, requests=500, warmup_requests=100),
    "block trace": lambda: gs.block_io("io.trace", ssd="ssd-c"),
}


def figures_of(name):
    Path(OUT).write_bytes(b"")
    run = RUNS[name]()
    found = {"seconds": run.seconds, "joules": run.joules, "summary": repr(run)}
    lines = [line for line in Path(OUT).read_bytes().splitlines() if not line.startswith(b"@PG")]
    result = getattr(run, "result", None)
    arrays = map(bytes, result) if isinstance(result, list) else []
    arrays = [result.tobytes()] if isinstance(result, np.ndarray) else arrays
    found["output"] = hashlib.sha256(b"\n".join([*lines, *arrays])).hexdigest()[:16]
    if not hasattr(run, "iops"):
        larger = run.replay(scale=dict.fromkeys(list(run.sizes)[:1], "3x"))
        found |= {"setup": run.setup_seconds, "link": run.link_bytes, "flash": run.flash_bytes}
        found |= {"3x": larger.seconds, **{f"size of {k}": n for k, n in run.sizes.items()}}
        found |= run.compare().seconds.dropna().add_prefix("as ").to_dict()
        found |= run.breakdown("stage").seconds.add_prefix("step ").to_dict()
    return found


@pytest.fixture(scope="module")
def _prepared(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("frozen")):
        prepare()
        yield


@pytest.mark.usefixtures("_prepared")
@pytest.mark.parametrize("name", RUNS)
def test_the_figures_and_the_result_are_unchanged(name):
    found, frozen = figures_of(name), json.loads(FROZEN.read_text())[name]
    for text in ("summary", "output"):
        assert found.pop(text) == frozen.pop(text)
    assert found == pytest.approx(frozen, rel=1e-9, abs=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        prepare()
        FROZEN.write_text(json.dumps({n: figures_of(n) for n in RUNS}, indent=1) + "\n")
