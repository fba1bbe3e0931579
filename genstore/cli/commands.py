"""What each command calls and prints. Heavy imports wait until a command needs them."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import genstore

Options = dict[str, Any]


def say(text: object) -> None:
    print(text, file=sys.stderr, flush=True)


def say_timed(summary: str, started: float) -> None:
    say(f"{summary}\n  Measured here: {time.perf_counter() - started:.2f} s of wall time")


def demo(options: Options) -> None:
    from genstore.studies.examples import DEMOS

    say("Filtering the bundled reads.")
    for name, run in genstore.demo(**options).items():
        say(f"\n{DEMOS[name].story}\n\n{run}\n{_comparison(run)}")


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
    with job_outputs(shared=True) as outputs:
        if path := options.pop("timeline", None):
            suffix, output = timeline.format_of(path), outputs.open(path)
        run = function(**options)
        if path:
            output.write(timeline.rendered(run, suffix))
    say_timed(f"{run}\n{_comparison(run)}" if compare else str(run), started)
    return run


def _comparison(run: "genstore.Run") -> str:
    from genstore.quantities import show

    table = run.compare().rename_axis(None)
    units = {"seconds": "s", "flash_bytes": "B", "link_bytes": "B", "joules": "J"}
    formats: dict[Any, Any] = {column: partial(show, unit=unit) for column, unit in units.items()}
    formats["speed_up"] = "{:.2f}x".format
    lines = table.drop(columns="note").to_string(formatters=formats, na_rep="-").splitlines()
    lines += [f"{placement}: {note}" for placement, note in table["note"].items() if note]
    return "\n    ".join(["  The same work elsewhere, simulated", *lines])
