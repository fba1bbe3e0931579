import gzip
import json
import signal
import subprocess
import sys

import pytest

import genstore as gs
from genstore.cli import main

REFERENCE, READS = (str(gs.example(name)) for name in ("bee_viruses.fa.gz", "bee_reads.fq.gz"))
COMMAND = [sys.executable, "-m", "genstore"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    monkeypatch.chdir(tmp_path)


def status(*arguments):
    try:
        return main(arguments)
    except SystemExit as stop:
        return stop.code


def test_the_demo_shows_both_filters_on_standard_error(capsys):
    assert status("demo", "--ssd", "SSD-L") == 0
    out, err = capsys.readouterr()
    assert out == ""
    for text in ["GenStore-EM", "GenStore-NM", "Simulated on ssd-l", "host alone", "external"]:
        assert text in err


def test_the_commands_do_what_the_functions_do(tmp_path):
    assert status("index", REFERENCE, "--mode", "em", "--read-length", "72,100", "-o", "index") == 0
    options = "--set ssd.channels=4 --set host.cores=2 --placement verify=cores --threads 1"
    assert (
        status(
            "filter", "index", "--mode", "em", READS, "-o", "a", "--report", "r", *options.split()
        )
        == 0
    )
    settings = {"ssd.channels": 4, "host.cores": 2}
    run = gs.filter_reads(
        REFERENCE, READS, mode="em", out="b", settings=settings, placement={"verify": "cores"}
    )
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert json.loads((tmp_path / "r").read_text())["seconds"] == run.seconds


@pytest.mark.parametrize("mode", ["em", "nm"])
def test_pipes_in_and_out(tmp_path, mode):
    gs.filter_reads(REFERENCE, READS, mode=mode, preset="sr", out="kept")
    arguments = [
        "filter",
        REFERENCE,
        "-",
        "--mode",
        mode,
        "--preset",
        "sr",
        "-o",
        "-",
        "--progress",
    ]
    data = gs.example("bee_reads.fq.gz").read_bytes()
    done = subprocess.run(COMMAND + arguments, input=data, capture_output=True, check=True)
    assert done.stdout == (tmp_path / "kept").read_bytes()
    assert b"B/s" in done.stderr  # the progress bar


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([REFERENCE, "missing.fq"], "missing.fq: No such file"),
        (["missing.fa", READS], "missing.fa: No such file"),
        ([REFERENCE, "."], ".: Is a directory"),
        ([REFERENCE, READS, "--min-length", "9" * 20], "min_length is too large"),
        ([REFERENCE, READS, "--dropped", "new/"], "that names a folder"),
        ([REFERENCE, READS, "--placement", "map=storage"], "has no accelerator"),
        ([REFERENCE, READS, "--ssd", "ssd-x"], "unknown drive preset 'ssd-x'"),
        ([REFERENCE, READS, "--set", "ssd.chanels=2"], "did you mean 'channels'"),
        ([REFERENCE, READS, "--set", "ssd.channels"], "expected KEY=VALUE"),
        ([REFERENCE, READS, "--dropped", "out"], "would overwrite another output"),
        ([REFERENCE, READS, "--report", "no/run.json"], "cannot write no/run.json"),
    ],
)
def test_bad_input_is_one_line_and_status_2(tmp_path, capsys, arguments, message):
    assert status("filter", *arguments, "--mode", "em", "-o", "out") == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("genstore: error: ")
    assert message in line
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_cleans_up(tmp_path, number):
    arguments = ["filter", REFERENCE, "-", "--mode", "nm", "--preset", "sr", "-o", "out"]
    with subprocess.Popen(
        COMMAND + arguments,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdin.write(gzip.decompress(gs.example("bee_reads.fq.gz").read_bytes()) * 20)
        assert list(tmp_path.iterdir())  # it has taken in several batches by now
        process.send_signal(number)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (128 + number, b"")
    assert list(tmp_path.iterdir()) == []


def test_help_and_import_load_nothing_heavy():
    code = "import sys, genstore.cli as c; c.parser(); print({'numpy', 'simpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_public_name_resolves():
    assert [name for name in gs.__all__ if getattr(gs, name) is None] == []
