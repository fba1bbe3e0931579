"""Writes the parts of the manual that come from the code: all, or those that are named."""

import base64
import dataclasses
import inspect
import io
import sys
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import genstore as gs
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

SCORECARD = """\
# The papers' figures, simulated

`genstore reproduce -o scorecard.csv --figures figures` or `gs.reproduce()` simulates every figure
below from the parameters that its paper states, and redraws the papers' main plots. On two
cores that takes about a minute. `make docs` writes this page from it. The
[fitted parameters](#fitted-parameters) are the only inputs that come from published results. Two of
them matter to many rows: the drive's DRAM, and the channels' arbitration. So the last column gives
each row's error with MQSim's arbitration in its place.

| kind | meaning |
| --- | --- |
| `arithmetic` | It adds up or divides stated figures, and tests no timing. |
| `derived` | It follows from stated parameters, with nothing fitted to it. |
| `fit` | It sets a parameter that the paper does not give, and so is no evidence. |
| `predicted` | It follows once the `fit` rows are set. |
| `open` | Published parameters do not lead to it. Its note says what would explain the error. |

The CSV file has `id`, `published`, `simulated`, `error_pct`, `kind` and `note`, and then the rest
of these tables. Sections of the papers are in brackets. Other rates of the GPUs' links are
[fitted to measurements](gpus.md#what-is-fitted) that are no rows here.

"""

REFERENCE = """\
# Python reference

Everything here is an attribute of `genstore`, and nothing else is public. `help(gs.NAME)` describes
the arguments. `make docs` writes this page from the docstrings. A final `...` stands for the
[usual options](configuration.md), where they apply: `ssd`, `host`, `settings`, `placement`,
`threads`, `memory`, `report` and `progress`.
"""

KEYS = """\
# Configuration keys

Every key of `--set`, `settings=`, a TOML file and a sweep. `make docs` writes this page from the
code. [Configuration](configuration.md) says how values are written, and [Verdicts](verdicts.md)
what a basis and a plausible range are for. Numbers are above 0 unless said otherwise. Besides
these, `drives` is the number of like drives, 1 by default.
"""
# Each with its presets.
CONFIGS = {
    "The drive": (gs.SsdConfig(), {name: gs.SsdConfig.preset(name) for name in PRESETS}),
    "The host": (HostConfig(), HOSTS),
    "The GPUs": (GpuConfig(), GPU_PRESETS),
    "Accelerators": (gs.Unit("NAME"), {}),
    "Datasets": (Encoding(), {}),
}
UNITS = {"B": "bytes", "B/s": "bytes/s", "/s": "operations/s"}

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
    "Drive programs and ordinary I/O": (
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
DESCRIBED = {"kernels", "stages", "ssd", "testing", "strategies"}  # other modules list their names
MOST_CHARACTERS = 40
MOST_FIELDS = 20  # a configuration's keys have a page of their own


def reference() -> str:
    sections = {heading: [] for heading in HEADINGS}
    things = {name: getattr(gs, name) for name in gs.__all__ if not name.startswith("_")}
    homes = {name: getattr(t, "__module__", None) or t.__name__ for name, t in things.items()}
    for name in sorted(things, key=homes.get):
        module = homes[name].removeprefix("genstore.")
        heading = next(h for h, starts in HEADINGS.items() if module.startswith(starts))
        sections[heading] += _entry(name, things[name])
    parts = (f"\n## {heading}\n\n" + "".join(lines) for heading, lines in sections.items() if lines)
    return REFERENCE + "".join(parts)


def _entry(name: str, thing: object, indent: str = "") -> list[str]:
    summary = " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())
    lines = [f"{indent}- `{name}{_parameters(thing)}`: {summary}\n"]
    if inspect.ismodule(thing):
        members = {each: getattr(thing, each) for each in thing.__all__}
        told = {
            n: m
            for n, m in members.items()
            if name in DESCRIBED and getattr(m, "__name__", "").endswith(n)
        }
        lines += [line for n, m in told.items() for line in _entry(n, m, f"{indent}  ")]
        rest = [each for each in members if each not in told]
        return lines + [f"{indent}  - {_listed(rest)}\n"] * bool(rest)
    # A base class that is public has an entry of its own.
    own = [c for c in getattr(thing, "__mro__", ()) if c is thing or c is Design]
    for member, value in (item for each in own for item in vars(each).items()):
        value = getattr(value, "__func__", value)
        described = isinstance(value, property | cached_property) or inspect.isfunction(value)
        if described and value.__doc__ and not member.startswith("_"):
            lines += _entry(f".{member}", value, f"{indent}  ")
    return lines


def _parameters(thing: object) -> str:
    made_for_users = Exception | dict | gs.Run | gs.Result | gs.Explanation | gs.Job
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, made_for_users)):
        return ""
    given = inspect.signature(thing).parameters.values()
    given = [p for p in given if p.name != "self" and not p.name.startswith("_")]
    if inspect.isclass(thing) and len(given) > MOST_FIELDS:
        return "(**keys)"
    common = {p.name for p in given} >= {"ssd", "settings"} and "scale" not in {
        p.name for p in given
    }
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


def key_tables() -> str:
    parts = [KEYS]
    for heading, (config, presets) in CONFIGS.items():
        stated = {each.key: each for each in of_config(config)}
        rows = [_key_row(config, field) for field in dataclasses.fields(config)]
        if isinstance(config, GpuConfig):
            rows.insert(0, ["`gpu.preset`", "", _listed(GPU_PRESETS), f"`{DEFAULT_GPUS}`"])
        header = ["key", "unit", "takes", "default"]
        if isinstance(config, gs.Unit):  # whose name cannot change
            rows = [[*row[:3], "the pipeline's"] for row in rows[1:]]
        if presets:
            header += ["plausible", "basis"]
            rows = [row + _basis(stated.get(row[0].strip("`"))) for row in rows]
        parts.append(f"## {heading}\n\n{page.table(header, rows)}\n")
        if presets:
            parts.append(f"Where its presets differ:\n\n{_changes(stated, presets)}\n")
    return "\n".join(parts)


def _basis(each: Assumption | None) -> list[str]:
    if each is None:
        return ["", ""]
    ends = " to ".join(keys.shown(each.key, end) for end in each.row[-2:] if each.others)
    return [ends, f"{each.basis.kind}: {each.basis.source}"]


def _changes(usual: dict[str, Assumption], presets: dict[str, Config]) -> str:
    owners: dict[Assumption, list[str]] = {}
    for name, preset in presets.items():
        for each in of_config(preset):
            if each.key not in usual or each.value != usual[each.key].value:
                owners.setdefault(each, []).append(name)
    rows = (
        [f"`{each.key}`", _listed(names), keys.shown(each.key, each.value), *_basis(each)]
        for each, names in sorted(owners.items(), key=lambda item: item[0].key)
    )
    return page.table(["key", "presets", "value", "plausible", "basis"], rows)


def _key_row(config: Config, field: dataclasses.Field) -> list[str]:
    key = f"{config._prefix}.{field.name}" + ".OP" * field.name.endswith("rates")
    value, limits = getattr(config, field.name), field.metadata
    unit = "mm²" if key.endswith("mm2") else UNITS.get(keys.unit(key), keys.unit(key))
    if "choices" in limits or field.type in (bool, str):
        takes = _listed(limits.get("choices", ["true", "false"] * (field.type is bool))) or "text"
        takes += ", or a function" * ("own" in limits)
        default = "the preset's" if key == "gpu.topology" else f"`{value}`"
        return [f"`{key}`", "", takes, default.lower() if field.type is bool else default]
    least = 0 if limits.get("zero") else limits.get("least")
    takes = "a whole number" if field.type is int else "a number"
    takes += f" from {least:,}" if least is not None else ""
    takes += f" up to {limits['most']:,}" if "most" in limits else ""
    return [f"`{key}`", unit, takes, "" if key.endswith(".OP") else keys.shown(key, value)]


def _listed(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def scorecard() -> str:
    return SCORECARD + page.as_markdown(gs.reproduce())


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
                data["image/png"] = _smaller(data["image/png"])
        nbformat.write(book, path)


def _smaller(png: str) -> str:
    from PIL import Image

    image, file = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"), io.BytesIO()
    image.thumbnail((1000, 1000))
    image.quantize(128, Image.Quantize.MEDIANCUT).save(file, "png", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


PAGES = {"reference": reference, "keys": key_tables, "reproduction": scorecard}

if __name__ == "__main__":
    for part in sys.argv[1:] or [*PAGES, "notebooks"]:
        if part in PAGES:
            (DOCS / f"{part}.md").write_text(PAGES[part]())
        elif part.startswith("notebooks"):  # all, or one such as notebooks/3
            run_notebooks(part.removeprefix("notebooks").lstrip("/").removesuffix(".ipynb"))
        else:
            sys.exit(f"unknown part {part!r}: choose from {', '.join(PAGES)} and notebooks")
