"""What each command calls and prints. Heavy imports wait until a command needs them."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import genstore

Options = dict[str, Any]
_MOST_ASSUMPTIONS = 8


def say(text: object) -> None:
    print(text, file=sys.stderr, flush=True)


def say_timed(summary: str, started: float) -> None:
    say(f"{summary}\n  Measured here: {time.perf_counter() - started:.2f} s of wall time")


def demo(options: Options) -> None:
    from genstore.studies.examples import DEMOS

    say("Filtering the bundled reads.")
    for name, run in genstore.demo(**options).items():
        say(f"\n{DEMOS[name].story}\n\n{run}\n{_comparison(run)}")


def compile_all(options: Options) -> None:
    from genstore.cli import warming

    for part in warming.compile_all(**options):
        say(f"Compiled {part}")


def index(options: Options) -> None:
    genstore.build_index(**options)
    say(f"Wrote the {options['mode']} index of {options['reference']} to {options['out']}")


def simulating(name: str) -> Callable[[Options], object]:
    return lambda options: simulate(getattr(genstore, name), options)


def example(options: Options) -> None:
    print(genstore.example(**options))


def calibrate(options: Options) -> None:
    from genstore.quantities import show

    rates = genstore.calibrate(**options)
    say("Measured on one core")
    for op, rate in rates.items():
        say(f"  {op:<20} {show(rate, '/s'):>9}")


def simulate(function: Callable[..., "genstore.Run"], options: Options) -> "genstore.Run":
    """Opens the timeline first, so that a bad path costs no run."""
    from genstore.io.output import job_outputs
    from genstore.studies import timeline

    started, compare = time.perf_counter(), options.pop("compare", False)
    is_studied = options.pop("sensitivity", False)
    with job_outputs(shared=True) as outputs:
        if path := options.pop("timeline", None):
            suffix, output = timeline.format_of(path), outputs.open(path)
        run = function(**options)
        if path:
            output.write(timeline.rendered(run, suffix))
    parts = [str(run), *([_comparison(run)] if compare else ())]
    say_timed("\n".join([*parts, _sensitivity(run)] if is_studied else parts), started)
    return run


def _sensitivity(run: "genstore.Run") -> str:
    from genstore.quantities import show
    from genstore.studies.sweeps.keys import shown

    table = genstore.sensitivity(run)
    rows = [["", "basis", "range", "speed-up", "energy"]] + [
        [
            row["key"],
            row["basis"],
            " to ".join(shown(row["key"], row[end]) for end in ("low", "high")),
            f"{row['speed_up_at_low']:.2f}x to {row['speed_up_at_high']:.2f}x",
            f"{show(row['joules_at_low'], 'J')} to {show(row['joules_at_high'], 'J')}",
        ]
        for _, row in table.dropna().head(_MOST_ASSUMPTIONS).iterrows()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    (_, low, high), (_, least, most) = table.attrs["speed_up"], table.attrs["joules"]
    drawn = f"{low:.2f}x to {high:.2f}x, and {show(least, 'J')} to {show(most, 'J')}"
    lines.append(f"with all {len(table)} drawn at once, 90% lie in {drawn}")
    return "\n    ".join(["  The weightiest assumptions, simulated", *lines])


def _comparison(run: "genstore.Run") -> str:
    from genstore.quantities import show

    table = run.compare().rename_axis(None)
    units = {"seconds": "s", "flash_bytes": "B", "link_bytes": "B", "joules": "J"}
    formats: dict[Any, Any] = {column: partial(show, unit=unit) for column, unit in units.items()}
    formats["speed_up"] = "{:.2f}x".format
    lines = table.drop(columns="note").to_string(formatters=formats, na_rep="-").splitlines()
    if "base" in table.index:
        lines.append("base is the host alone; host is this run's own pipeline on the host's CPU")
    lines += [f"{placement}: {note}" for placement, note in table["note"].items() if note]
    return "\n    ".join(["  The same work elsewhere, simulated", *lines])
