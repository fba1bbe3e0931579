import re
import subprocess
import sys
from pathlib import Path

import pytest

from genstore.cli import main
from genstore.kernels.cuda.source import FOLDER
from genstore.studies import selftest
from tests.cuda.support import emulate_backend, emulator

SMALL = {
    "SMALL_SIZES": (0, 33),
    "LARGE_SIZES": (1500,),
    "PAIRS": 500,
    "GENOME_BASES": 5000,
    "READS": 20,
}


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name, value in SMALL.items():
        monkeypatch.setattr(selftest, name, value)


def test_it_launches_every_kernel_and_prints_rates_beside_the_published(monkeypatch, capsys):
    launched = emulate_backend(monkeypatch)
    assert main(["selftest"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"million inserts a second +1,600 \(WarpCore", printed)
    assert re.search(r"million reads queried a minute +460 ", printed)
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


def test_it_needs_only_numpy_numba_simpy_and_cupy():
    emulator()
    code = f"""
import sys
others = "backports highspy isal mappy matplotlib pandas pysam scipy tqdm xxhash"
sys.modules.update(dict.fromkeys(others.split()))
from genstore.cli import main
from genstore.kernels.cuda import backends
from genstore.studies import selftest
from tests.cuda.support import emulator
driver = emulator()
backends.find_driver = lambda: driver
vars(selftest).update({SMALL | {"LARGE_SIZES": ()}})
sys.exit(main(["selftest"]))
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"a whole suffix_array +equal", done.stdout)
    assert re.findall(r"  (.+?) +not run", done.stdout) == ["a whole classify"]
