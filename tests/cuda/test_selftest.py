import re
import subprocess
import sys
from pathlib import Path

import pytest

import genstore as gs
from genstore.cli import main
from genstore.kernels.cuda.source import FOLDER
from genstore.studies import gpu_benchmark, selftest
from tests.cuda.support import emulate_backend, emulator

SMALL = {"SMALL_SIZES": (0, 33), "LARGE_SIZES": (1500,)}
TIMED = {"PAIRS": 512, "GENOME_BASES": 8000, "BATCH_READS": 20, "BATCHES": 1, "_REPEATS": 2}


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for module, sizes in [(selftest, SMALL), (gpu_benchmark, TIMED)]:
        for name, value in sizes.items():
            monkeypatch.setattr(module, name, value)


def test_it_launches_every_kernel_and_prints_rates_beside_the_published(monkeypatch, capsys):
    launched = emulate_backend(monkeypatch)
    assert main(["selftest"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"million inserts a second +1,600 \(WarpCore", printed)
    assert re.search(r"million reads classified a second +7.7 ", printed)
    assert re.search(r"a whole classify +equal", printed)
    assert printed.endswith("Passed\n")
    code = "".join(path.read_text() for path in FOLDER.glob("*.cu"))
    assert set(launched) == set(re.findall(r"^KERNEL\s+void\s+(\w+)", code, flags=re.MULTILINE))


def test_a_wrong_kernel_fails_it(monkeypatch, capsys):
    right = "cursors[part] += __popc(alike)"
    emulate_backend(monkeypatch, edit=lambda code: code.replace(right, "cursors[part] += 1"))
    monkeypatch.setattr(
        selftest, "TRIALS", {n: selftest.TRIALS[n] for n in ("copies", "multisplit")}
    )
    monkeypatch.setattr(selftest, "RUNS", {})
    with pytest.raises(SystemExit, match="1"):
        main(["selftest", "--quick"])
    printed = capsys.readouterr().out
    assert re.search(r"copies +equal\n  multisplit +FAILED: first differs in", printed)
    assert "million" not in printed


def test_a_fault_in_the_timed_work_fails_it(monkeypatch):
    right = "values[start + n] = v; });\n        }\n"
    emulate_backend(monkeypatch, edit=lambda code: code.replace(right, right.replace("v;", "0;")))
    monkeypatch.setattr(selftest, "TRIALS", {"copies": selftest.TRIALS["copies"]})
    monkeypatch.setattr(selftest, "RUNS", {})
    report = selftest.selftest()
    assert "wrong values" in report.problems["the timed runs"]
    assert (report.passed, report.rates) == (False, [])


def test_the_benchmark_covers_its_grid_and_its_rates_drive_the_simulator(monkeypatch, tmp_path):
    emulate_backend(monkeypatch)
    monkeypatch.setattr(gpu_benchmark, "VALUES_PER_KEY", (1, 16))
    found = gs.benchmark_gpu(out=tmp_path / "rates.toml")
    rates = {(r.what, r.by, r.load, r.values_per_key): r.per_s for r in found.rows}
    assert (found.complete, len(rates)) == (True, 3 + 2 * (2 * 3 + 2) + 2 * 3)
    assert re.search(r"suffixes sorted, cpu +[\d.,]+$", repr(found))
    keys = range(1000)
    run = gs.MultiValueTable(1000, backend="cpu").insert(keys, keys, host=tmp_path / "rates.toml")
    measured = rates["inserts", "hash table", 0.8, 1]
    assert run.breakdown("stage").seconds["insert"] == pytest.approx(1000 / measured, rel=0.01)
    assert not gs.benchmark_gpu(time_limit_s=0).complete


def test_they_need_only_numpy_numba_simpy_and_cupy():
    emulator()
    code = f"""
import sys
others = "backports highspy isal mappy matplotlib pandas pysam scipy tqdm xxhash"
sys.modules.update(dict.fromkeys(others.split()))
from genstore.cli import main
from genstore.kernels.cuda import backends, first_use
from genstore.studies import gpu_benchmark, selftest
from tests.cuda.support import emulator
driver = emulator()
backends.find_driver = lambda: driver
vars(selftest).update({SMALL | {"LARGE_SIZES": ()}})
first_use.problem = lambda driver, cards: ""
vars(gpu_benchmark).update({TIMED | {"LOADS": (0.8,), "VALUES_PER_KEY": (1,)}})
sys.exit(main(["selftest"]) or main(["benchmark-gpu"]))
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"a whole suffix_array +equal", done.stdout)
    assert re.findall(r"  (.+?) +not run", done.stdout) == ["a whole classify"]
