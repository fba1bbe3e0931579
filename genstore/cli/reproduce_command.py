"""`genstore reproduce`: the papers' figures, simulated."""

import argparse
import time
from typing import Any

import genstore
from genstore.cli.commands import say_timed
from genstore.cli.options import add_limits


def add_reproduce(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--out", metavar="SCORECARD.csv", help="every row; Markdown if it ends in .md")
    add("--figures", metavar="DIR", help="redraw the papers' main figures into this folder")
    add("--figure-format", metavar="png|svg|pdf", help="default: png")
    add(
        "--papers",
        type=lambda text: text.split(","),
        action="extend",
        metavar="NAME,...",
        help="some of genstore, metastore, insider, gossip, suffixes and metacache",
    )
    add_limits(command)


def reproduce(options: dict[str, Any]) -> None:
    from genstore.studies.reproduction import page

    started = time.perf_counter()
    say_timed(page.as_text(genstore.reproduce(**options)), started)
