"""The commands that exercise the models, or a real GPU, with no reads."""

import argparse
import os
import time
from typing import Any

import genstore
from genstore.cli.commands import say_timed
from genstore.cli.options import LIST, add_limits, add_simulating, adder


def add_io(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("trace TRACE", "in MQSim's text format", nargs="?", default=None)
    add = adder(command, "the closed loop that runs without a trace")
    add("--pattern random|sequential", "default: random")
    add("--write-fraction F", "the share of writes, from 0 (default) to 1")
    add("--request-bytes SIZE", "default: 4KiB")
    add("--queue-depth N", "default: 32")
    add("--requests N", "how many are measured (default: 10000)")
    add("--warmup-requests N", "how many age the FTL before that (default: 0)")
    add("--seed N", "default: 0")
    add_simulating(command)


def add_validate(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("model ssd|collectives", "what to validate")
    add("rows ROWS.csv", "the parameters of reference runs, and maybe results")
    add("-o --out OUT.csv", "- is standard output", required=True)
    add(
        "--processes N",
        "rows of the drive that run at once (default: all cores, up to 8)",
        default=min(os.cpu_count() or 1, 8),
    )
    add_limits(command)


def validate(options: dict[str, Any]) -> None:
    started = time.perf_counter()
    frame = genstore.validate(**options)
    lines = [f"Rows simulated: {len(frame):,}"]
    for column in frame.columns[frame.columns.str.endswith("_error_pct")]:
        worst = int(frame[column].abs().argmax())
        figure = column.removesuffix("_error_pct").replace("_", " ")
        error = frame[column].iloc[worst]
        lines.append(f"  Worst error in {figure}: {error:+.2f}%, in row {frame.index[worst]}")
    say_timed("\n".join(lines), started)


def add_reproduce(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("-o --out SCORECARD.csv", "every row; Markdown if it ends in .md")
    add("--figures DIR", "redraw the papers' main figures into this folder")
    add("--figure-format png|svg|pdf", "default: png")
    add(
        "--papers NAME,...",
        "some of genstore, metastore, insider, gossip, suffixes and metacache",
        **LIST,
    )
    add_limits(command)


def reproduce(options: dict[str, Any]) -> None:
    from genstore.studies.reproduction import page

    started = time.perf_counter()
    say_timed(page.as_text(genstore.reproduce(**options)), started)


def add_selftest(command: argparse.ArgumentParser) -> None:
    adder(command)(
        "--quick", "small inputs and no timing, for compute-sanitizer", action="store_true"
    )


def selftest(options: dict[str, Any]) -> None:
    report = genstore.selftest(**options, progress=True)
    print(report)
    if not report.passed:
        raise SystemExit(1)


def add_benchmark(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("-o --out RATES.toml", "the measured rates, for --host")
    add("--time-limit-s SECONDS", "no measurement starts after this (default: 400)")


def benchmark(options: dict[str, Any]) -> None:
    print(genstore.benchmark_gpu(**options, progress=True))
