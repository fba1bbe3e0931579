"""`genstore io` and `genstore validate`: the commands that exercise the hardware alone."""

import argparse
import os
import time
from typing import Any

import genstore
from genstore.cli.commands import say_timed, simulate
from genstore.cli.options import add_limits, add_simulating


def add_io(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("trace", metavar="TRACE", nargs="?", default=None, help="in MQSim's text format")
    add = command.add_argument_group("the closed loop that runs without a trace").add_argument
    add("--pattern", metavar="random|sequential", help="default: random")
    add("--write-fraction", metavar="F", help="the share of writes, from 0 (default) to 1")
    add("--request-bytes", metavar="SIZE", help="default: 4KiB")
    add("--queue-depth", metavar="N", help="default: 32")
    add("--requests", metavar="N", help="how many are measured (default: 10000)")
    add("--warmup-requests", metavar="N", help="how many age the FTL before that (default: 0)")
    add("--seed", metavar="N", help="default: 0")
    add_simulating(command)


def add_validate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="ssd|collectives", help="what to validate")
    add("rows", metavar="ROWS.csv", help="the parameters of reference runs, and maybe results")
    add("-o", "--out", required=True, metavar="OUT.csv", help="- is standard output")
    add(
        "--processes",
        default=min(os.cpu_count() or 1, 8),
        metavar="N",
        help="rows of the drive that run at once (default: all cores, up to 8)",
    )
    add_limits(command)


def block_io(options: dict[str, Any]) -> None:
    simulate(genstore.block_io, options)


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
