"""Runs the examples of a page of the manual, and puts their real output into its text.

A page's fenced blocks run in order, in one folder and one namespace:

- A `python` block is executed.
- Each line of an `sh` or unmarked block is a `genstore` command, unless `EXEMPT` matches it.
  It may name a bundled file as `"$(genstore example NAME)"`.
- A block with a `title="NAME"` is saved under that name, for later examples to read.
- A `text` block right after an example shows what that example printed.
"""

import contextlib
import io
import re
import shlex
from pathlib import Path

import pandas as pd

from genstore import cli, example

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]

SHELL = ("sh", "")
# These install or compile software, run the benchmarks, or need a real drive or a real GPU.
EXEMPT = re.compile(
    r"(pip|make|python -m benchmarks|sudo fio|compute-sanitizer"
    r"|genstore compile|genstore selftest|genstore benchmark-gpu)\b"
)

BLOCK = re.compile(
    r'^```(?P<language>\w*)(?: title="(?P<title>.+?)")?\n(?P<code>.*?)^```\n'
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
_BUNDLED = re.compile(r"\$\(genstore example (\S+?)\)")
# These lines differ from run to run.
_VARYING = re.compile(r"^ *(Measured here:|genstore is compiling) .*\n", re.MULTILINE)


def commands(block: str) -> list[str]:
    return [line for line in block.replace("\\\n", " ").splitlines() if line.strip()]


def plots(page: Path) -> list[Path]:
    """The PNG images that a page shows. Its examples save each of them under the same name."""
    return [page.parent / name for name in re.findall(r"!\[.*?\]\((\S+\.png)\)", page.read_text())]


def run(page: Path, folder: Path) -> str:
    """Run the page's examples in an empty `folder`, and return its text with their output."""
    names = {"__name__": "example"}

    def with_output(block: re.Match) -> str:
        with contextlib.redirect_stdout(printed := io.StringIO()):
            if block["title"]:
                Path(block["title"]).write_text(block["code"])
            elif block["language"] == "python":
                exec(compile(block["code"], page.name, "exec"), names)
            elif block["language"] in SHELL:
                for line in commands(block["code"]):
                    _run_command(line, printed)
        if block["output"] is None:
            return block[0]
        lines = _VARYING.sub("", printed.getvalue()).splitlines()
        shown = "".join(f"{line.rstrip()}\n" for line in lines)
        return f"{block[0][: block.start('output') - block.start()]}{shown}```\n"

    # pandas would otherwise lay its tables out for the width of the terminal.
    layout = pd.option_context("display.width", 100, "display.max_columns", 20)
    with contextlib.chdir(folder), layout:
        return BLOCK.sub(with_output, page.read_text())


def _run_command(line: str, printed: io.StringIO) -> None:
    """In this process, which saves loading the kernels again for every command."""
    if EXEMPT.match(line):
        return
    program, *arguments = shlex.split(
        _BUNDLED.sub(lambda name: str(example(name[1])), line), comments=True
    )
    if program != "genstore":
        raise ValueError(f"neither a genstore command nor exempt: {line}")
    with contextlib.redirect_stderr(printed):
        status = cli.main(arguments)
    if status:
        raise RuntimeError(f"{line}\n{printed.getvalue()}")
