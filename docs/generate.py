"""Writes what the manual takes from the code: all parts, or those that are named.

`examples` and `notebooks` may name some pages, as in `examples/sweeps` or `notebooks/3`.
"""

import argparse
import base64
import dataclasses
import html
import inspect
import io
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import genstore as gs
from docs import examples
from genstore.cli.arguments import parser
from genstore.config import Config
from genstore.gpu.config import DEFAULT_GPUS, GPU_PRESETS, GpuConfig
from genstore.ssd.presets import PRESETS
from genstore.studies.reproduction import page
from genstore.studies.sweeps import keys
from genstore.system.assumptions import Assumption, of_config
from genstore.system.design import Design
from genstore.system.encodings import Encoding
from genstore.system.hosts import HOSTS, HostConfig

DOCS = Path(__file__).parent
GENERATED = "<!-- Written by docs/generate.py. Do not edit. -->\n\n"

SCORECARD = """\
# The papers' results, simulated

This page sets each published result beside its simulation from the paper's stated parameters.
`genstore reproduce -o scorecard.csv --figures figures` computes it in about a minute, and redraws
the papers' main plots. The paper's section is in brackets, and each row is of one kind:

- An `arithmetic` row adds or divides stated figures, and tests no timing.
- A `derived` row follows from stated parameters, with nothing fitted to it.
- A `fit` row sets a parameter that the paper does not give, and so is no evidence.
- A `predicted` row follows once those parameters are set.
- An `open` row does not follow from the published parameters, and its note says what would explain
  the error.

Two fitted parameters matter to many rows: the SSD's DRAM, and the channels' arbitration. The last
column therefore gives the error with MQSim's arbitration. Some rates of the GPUs' links were
[fitted to other measurements](validation.md#against-real-gpus).

"""

API = """\
# Python API

These are all the public names of `genstore`. `help(gs.NAME)` describes each one's arguments. A
final `...` stands for the [usual options](configuration.md), where they apply: `ssd`, `host`,
`settings`, `placement`, `threads`, `memory`, `report` and `progress`.
"""

COMMANDS = """\
# Commands

This is what `genstore COMMAND --help` prints. A required option is in bold.
"""

KEYS = """\
# Configuration keys

These are the keys of `--set`, `settings=`, [a TOML file](configuration.md) and a sweep. Each value
has a source, and some have the plausible range that [error bars](../study/uncertainty.md) draw
from. A mechanism whose default is 0 is off until you set it. `OP` is the name of an
[operation](#operations), and `NAME` that of a pipeline's accelerator or dataset.
"""
OPERATIONS = """\
## Operations

A rate's key ends in the name of what it counts, as in `host.rates.probes`. `run.assumptions` lists
the rates that a run used. A mapper seeds and then aligns, so with equal rates for both, as
`gencache` has, it maps at half that rate. The genomics systems count these:
"""
# Each with its presets.
CONFIGS = {
    "The SSD": (gs.SsdConfig(), {name: gs.SsdConfig.preset(name) for name in PRESETS}),
    "The host": (HostConfig(), HOSTS),
    "The GPUs": (GpuConfig(), GPU_PRESETS),
    "Accelerators": (gs.Unit("NAME"), {}),
    "Datasets": (Encoding(), {}),
}

# A name goes under the first heading that has the start of its module.
HEADINGS = {
    "Filtering and mapping": ("pipelines.filtering", "pipelines.mapping", "stages.filtering"),
    "Profiling and classifying": (
        *(f"pipelines.{name}" for name in ("databases", "profiling", "classifying", "joined")),
        "stages.classifying",
    ),
    "Several GPUs": (
        *("gpu", "sim.collective", "system.gpus", "system.plans"),
        *("pipelines.collectives", "pipelines.suffixes", "pipelines.multi_value_table"),
    ),
    "Drive programs and block I/O": (
        *("pipelines", "programs", "jobs.block"),
        *("system.io_run", "system.interference", "studies.drives"),
    ),
    "Runs, pipelines and jobs": ("system", "sim", "jobs", "basis"),
    "The toolkit": ("kernels", "stages", "ssd", "testing"),
    "Plots": ("studies.plots", "studies.timeline"),
    "Errors": ("errors",),
    "Studies": ("",),
}
COMMON = {"ssd", "host", "settings", "placement", "threads", "memory", "report", "progress"}
# The members of these modules are described. Other modules list only their names.
DESCRIBED = {"jobs", "kernels", "programs", "stages", "ssd", "testing", "strategies"}
MOST_CHARACTERS = 40
MOST_FIELDS = 20  # a configuration's keys have a page of their own


def api() -> str:
    sections = {heading: [] for heading in HEADINGS}
    things = {name: getattr(gs, name) for name in gs.__all__ if not name.startswith("_")}
    homes = {name: getattr(t, "__module__", None) or t.__name__ for name, t in things.items()}
    for name in sorted(things, key=homes.get):
        module = homes[name].removeprefix("genstore.")
        heading = next(h for h, starts in HEADINGS.items() if module.startswith(starts))
        sections[heading] += _entry(name, things[name])
    parts = (f"\n## {heading}\n\n" + "".join(lines) for heading, lines in sections.items() if lines)
    return API + "".join(parts)


def _entry(name: str, thing: object, indent: str = "") -> list[str]:
    """The first paragraph of its docstring, and likewise of its members."""
    summary = " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())
    lines = [f"{indent}- `{name}{_parameters(thing)}`{': ' * bool(summary)}{summary}\n"]
    inner = f"{indent}    "  # MkDocs nests a list only at four spaces
    if inspect.ismodule(thing):
        members = {each: getattr(thing, each) for each in thing.__all__}
        members = {n: m for n, m in members.items() if n not in gs.__all__}  # those stand once
        told = {
            n: m
            for n, m in members.items()
            if name in DESCRIBED and getattr(m, "__name__", "").endswith(n)
        }
        lines += [line for n, m in told.items() for line in _entry(n, m, inner)]
        constants = described(thing, "Attributes")
        lines += [f"{inner}- `{each}`: {text}\n" for each, text in constants.items()]
        rest = [each for each in members if each not in told | constants]
        return lines + [f"{inner}- {_listed(rest)}\n"] * bool(rest)
    if thing in (gs.jobs.Budget, gs.jobs.Workers):  # few need more than to know what they are
        return lines
    # A base class that is public has an entry of its own.
    own = [c for c in getattr(thing, "__mro__", ()) if c is thing or c is Design]
    for member, value in (item for each in own for item in vars(each).items()):
        value = getattr(value, "__func__", value)
        is_shown = isinstance(value, property | cached_property) or inspect.isfunction(value)
        if is_shown and value.__doc__ and not member.startswith("_"):
            lines += _entry(f".{member}", value, inner)
    return lines


def _parameters(thing: object) -> str:
    made_for_users = Exception | dict | gs.Run | gs.Result | gs.Explanation | gs.Job
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, made_for_users)):
        return ""
    given = inspect.signature(thing).parameters.values()
    given = [p for p in given if p.name != "self" and not p.name.startswith("_")]
    if inspect.isclass(thing) and len(given) > MOST_FIELDS:
        return "(**keys)"
    names = {p.name for p in given}
    common = "scale" not in names and (
        names >= {"ssd", "settings"} or names >= {"threads", "memory", "progress"}
    )
    shown = [
        p.replace(
            annotation=p.empty, default=_Default(p.default) if p.default is not p.empty else p.empty
        )
        for p in given
        if p.name != "cls" and not (common and p.name in COMMON)
    ]
    text = str(inspect.Signature(shown))
    return f"{text[:-1]}{', ' * bool(shown)}...)" if common else text


class _Default:
    """A default as source code would have it, where its repr is not that."""

    def __init__(self, value: object) -> None:
        self._text = repr(value).replace("'", '"')
        self._shown = not self._text.startswith("<") and len(self._text) <= MOST_CHARACTERS

    def __repr__(self) -> str:
        return self._text if self._shown else "..."


def commands() -> str:
    (subparsers,) = (a for a in parser()._actions if isinstance(a, argparse._SubParsersAction))
    options = {name: _options(command) for name, command in subparsers.choices.items()}
    # A group of options that several commands have is described once, at the end.
    counts = Counter(group for groups in options.values() for group in groups.items() if group[0])
    shared = dict(group for group, count in counts.items() if count > 1)
    parts, first_in = [COMMANDS.rstrip()], {}
    for name, command in subparsers.choices.items():
        parts += [f"## genstore {name}", command.description]
        taken = [title for title, text in options[name].items() if shared.get(title) == text]
        for title, text in options[name].items():
            if title not in taken:
                lines = (_once(line, name, first_in) for line in text.splitlines())
                parts += [f"{_capitalised(title)}:"] * bool(title) + ["\n".join(lines)]
        if taken:
            links = (f"[{title}](#{title.replace(' ', '-')})" for title in taken)
            parts.append(f"Shared options: {', '.join(links)}.")
    parts.append("## Shared options")
    parts += [f"### {_capitalised(title)}\n\n{text}" for title, text in shared.items()]
    return "\n\n".join(parts) + "\n"


def _once(option: str, command: str, first_in: dict[str, str]) -> str:
    """A long description that an earlier command has becomes a link to that command."""
    usage, _, text = option.partition(": ")
    if (first := first_in.setdefault(text, command)) == command or len(text) <= MOST_CHARACTERS:
        return option
    return f"{usage}: see [`{first}`](#genstore-{first})"


def _options(command: argparse.ArgumentParser) -> dict[str, str]:
    """A Markdown list for each titled group of arguments, and one under "" for the others."""
    lines = defaultdict(list)
    for group in command._action_groups:
        title = "" if group in (command._positionals, command._optionals) else group.title
        lines[title] += [_option(each) for each in group._group_actions if each.dest != "help"]
    return {title: "\n".join(each) for title, each in lines.items() if each}


def _option(action: argparse.Action) -> str:
    value = action.metavar or action.dest.upper()
    value = " ".join(value) if isinstance(value, tuple) else value
    value = {0: "", "?": f"[{value}]", "+": f"{value} ..."}.get(action.nargs, value)
    usage = f"`{' '.join(filter(None, [', '.join(action.option_strings), value]))}`"
    if action.required and action.option_strings:
        usage = f"**{usage}**"
    text = html.escape(action.help or "", quote=False)
    return f"- {usage}: {text}" if text else f"- {usage}"


def _capitalised(title: str) -> str:
    return title[:1].upper() + title[1:]


def described(thing: object, *sections: str) -> dict[str, str]:
    """The `name: text` entries under these headings of its docstring."""
    blocks = re.findall(rf"(?m)^(?:{'|'.join(sections)}):\n((?: .*\n?)+)", inspect.getdoc(thing))
    entries = re.findall(r"(?m)^    (\w[\w, ]*):((?:.*)(?:\n     .*)*)", "".join(blocks))
    return {name: " ".join(text.split()) for name, text in entries}


def key_tables() -> str:
    parts = [KEYS.rstrip(), f"`drives`: {described(gs.SystemConfig, 'Attributes')['drives']}"]
    for heading, (config, presets) in CONFIGS.items():
        stated = {each.key: each for each in of_config(config)}
        rows = {f.name: _key_row(config, f, stated) for f in dataclasses.fields(config)}
        if isinstance(config, GpuConfig):
            rows = {"preset": ["gpu.preset", f"`{DEFAULT_GPUS}`", _listed(GPU_PRESETS)]} | rows
        if isinstance(config, gs.Unit):
            del rows["name"]  # which cannot change
            rows = {name: [key, "the pipeline's", takes] for name, (key, _, takes) in rows.items()}
        meanings = described(config, "Settings", "Attributes")
        for above, row in reversed(list(pairwise(rows.values()))):
            if row[3:] and row[3:] == above[3:] and len(row[3].split()) > 3:
                row[3] = f"{row[3].partition(':')[0]}: as above"
        cells = (
            [f"`{key}`", meanings[name], default, "; ".join(filter(None, notes))]
            for name, (key, default, *notes) in rows.items()
        )
        columns = ["key", "meaning", "default (range)", "limits and source"]
        parts += [f"## {heading}", page.table(columns, cells), *_changes(stated, presets)]
    operations = described(HostConfig, "Operations").items()
    cells = ([_listed(names.split(", ")), text] for names, text in operations)
    parts += [OPERATIONS.rstrip(), page.table(["OP", "one operation"], cells)]
    return "\n\n".join(parts) + "\n"


def _key_row(config: Config, field: dataclasses.Field, stated: dict[str, Assumption]) -> list[str]:
    """The key, its default, and any notes on its limits and its source."""
    key = f"{config._prefix}.{field.name}" + ".OP" * field.name.endswith("rates")
    value, limits = getattr(config, field.name), field.metadata
    takes = ", ".join(
        [f"`{choice}`" for choice in limits.get("choices", ())]
        + ["or a function"] * ("own" in limits)
        + [f"at {end} {limits[end]:,}" for end in ("least", "most") if end in limits]
    )
    if key in stated:
        return [key, _with_range(stated[key]), takes, _source(stated[key])]
    if key.endswith(".OP") or key == "gpu.topology":
        return [key, "", takes]
    return [key, _value(key, value), takes]


def _changes(usual: dict[str, Assumption], presets: dict[str, Config]) -> list[str]:
    """What the presets change. Values with the same presets and source share a row."""
    owners = defaultdict(list)
    for name, preset in presets.items():
        for each in of_config(preset):
            if each.key not in usual or each.value != usual[each.key].value:
                owners[each].append(name)
    groups, order = defaultdict(list), list(presets).index
    for each, names in sorted(owners.items(), key=lambda item: [*map(order, item[1])]):
        groups[_listed(names), _source(each)].append(f"`{each.key}` {_with_range(each)}")
    rows = [[names, "; ".join(values), source] for (names, source), values in groups.items()]
    table = page.table(["presets", "values (range)", "source"], rows)
    return ["The presets differ as follows.", table] if rows else []


def _value(key: str, value: object) -> str:
    return f"`{str(value).lower()}`" if isinstance(value, bool) else keys.shown(key, value)


def _with_range(each: Assumption) -> str:
    has_range = each.others and not isinstance(each.value, str)
    low, high = (keys.shown(each.key, end) for end in each.row[-2:])
    number, _, unit = low.partition(" ")
    ends = f"{number}\N{EN DASH}{high}" if unit == high.partition(" ")[2] else f"{low} to {high}"
    return _value(each.key, each.value) + f" ({ends})" * bool(has_range)


def _source(each: Assumption) -> str:
    return f"{each.basis.kind}: {each.basis.source}"


def _listed(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def scorecard() -> str:
    return SCORECARD + page.as_markdown(gs.reproduce())


def run_examples(pattern: str) -> None:
    """Runs each page's examples, and keeps their output and their plots."""
    for path in (path for path in examples.PAGES if path.stem.startswith(pattern)):
        with tempfile.TemporaryDirectory() as folder:
            path.write_text(examples.run(path, Path(folder)))
            for plot in examples.plots(path):
                plot.write_bytes(_smaller((Path(folder) / plot.name).read_bytes()))


def run_notebooks(pattern: str) -> None:
    """Runs each notebook, and keeps its outputs without warnings and with small images."""
    import nbformat
    from nbclient import NotebookClient

    for path in sorted(DOCS.parent.glob(f"notebooks/{pattern}*.ipynb")):
        book = nbformat.read(path, 4)
        with tempfile.TemporaryDirectory() as folder:
            NotebookClient(book, record_timing=False).execute(cwd=folder)
        book.metadata.language_info = {"name": "python"}
        for cell in (cell for cell in book.cells if cell.cell_type == "code"):
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for data in (o.data for o in cell.outputs if "image/png" in o.get("data", {})):
                png = _smaller(base64.b64decode(data["image/png"]))
                data["image/png"] = base64.b64encode(png).decode()
        nbformat.write(book, path)


def _smaller(png: bytes) -> bytes:
    from PIL import Image

    image, file = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    image.thumbnail((1000, 1000))
    image.quantize(128, Image.Quantize.MEDIANCUT).save(file, "png", optimize=True)
    return file.getvalue()


PAGES = {
    "api": (DOCS / "reference/api.md", api),
    "commands": (DOCS / "reference/commands.md", commands),
    "keys": (DOCS / "reference/keys.md", key_tables),
    "scorecard": (DOCS / "models/scorecard.md", scorecard),
}
RUNS = {"examples": run_examples, "notebooks": run_notebooks}


def main(parts: list[str]) -> None:
    for part in parts or [*PAGES, *RUNS]:
        name, _, pattern = part.partition("/")
        if name in PAGES:
            path, text = PAGES[name]
            path.write_text(GENERATED + text())
        elif name in RUNS:
            RUNS[name](Path(pattern).stem)
        else:
            sys.exit(f"unknown part {part!r}: choose from {', '.join([*PAGES, *RUNS])}")


if __name__ == "__main__":
    main(sys.argv[1:])
