"""The notebooks and the script beside them run, and show their plots."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.figure import Figure
from nbclient import NotebookClient

from genstore.studies.plots import style
from genstore.studies.uncertainty import Study

FOLDER = Path(__file__).parent.parent / "notebooks"
TOUR, *OTHERS = sorted(FOLDER.glob("*.ipynb"), key=lambda path: int(path.name.split("-")[0]))


def code(book):
    return [cell for cell in book.cells if cell.cell_type == "code"]


def has_plot(cell):
    return any("image/png" in output.get("data", {}) for output in cell.outputs)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))


def test_the_tour_shows_each_plot_once_in_jupyter():
    book = NotebookClient(nbformat.read(TOUR, 4)).execute()
    plots = [cell for cell in code(book) if "gs.plot_" in cell.source]
    assert len(plots) == 3
    for cell in plots:
        assert sum("image/png" in output.get("data", {}) for output in cell.outputs) == 1


@pytest.mark.parametrize("path", OTHERS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, monkeypatch):
    """In this process, which has loaded the kernels and simulated the papers already."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    drawn = Study.drawn  # a few draws show as much here as many
    monkeypatch.setattr(Study, "drawn", lambda study, _, seed: drawn(study, 2, seed))
    shell, cells = InteractiveShell(), code(nbformat.read(path, 4))
    for cell in cells:
        outcome = shell.run_cell(cell.source)
        outcome.raise_error()
        if "gs.plot_" in cell.source:
            assert isinstance(outcome.result, Figure)
            assert style.image(outcome.result, ".png")
            assert has_plot(cell), "run `make docs`"


def test_the_notebooks_use_no_private_name_and_the_new_system_is_short():
    public = {"genstore", "genstore.testing"}
    for path in (TOUR, *OTHERS):
        source = "\n".join(cell.source for cell in code(nbformat.read(path, 4)))
        assert (
            set(re.findall(r"^\s*(?:from|import) (genstore[\w.]*)", source, re.MULTILINE)) <= public
        )
        assert not re.findall(r"\._[a-z]\w*", source)
        assert path.stem != "10-new-system" or len(source.splitlines()) < 60


def test_the_script_writes_a_table_and_a_plot(tmp_path):
    subprocess.run([sys.executable, FOLDER / "sweep_channels.py"], check=True, timeout=300)
    assert pd.read_csv(tmp_path / "channels.csv").speed_up.count() == 24
    assert (tmp_path / "channels.pdf").read_bytes().startswith(b"%PDF")
