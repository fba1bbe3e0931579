"""The options that several commands share."""

import argparse
from typing import Any


class Merge(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, more: Any, option: Any = None) -> None:
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | more)


def pairs(text: str) -> dict[str, str]:
    parts = [part.partition("=") for part in text.split(",")]
    if not all(equals for _, equals, _ in parts):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")
    return {key.strip(): value.strip() for key, _, value in parts}


def _placement(text: str) -> str | dict[str, str]:
    return pairs(text) if "=" in text else text


def add_sample(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "reads",
        metavar="READS",
        help="FASTA, FASTQ, unaligned BAM or CRAM; A,B for several files; - for standard input",
    )
    add("reads2", metavar="READS2", nargs="?", default=None, help="the second mates")
    add_interleaved(command)


def add_interleaved(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--interleaved",
        action=argparse.BooleanOptionalAction,
        help="READS holds pairs (default: if neighbouring reads are named as mates)",
    )


def add_simulating(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("more about the run").add_argument
    add("--compare", action="store_true", help="show the same work in every placement")
    add("--report", metavar="RUN.json", help="save the figures and the trace")
    add("--timeline", metavar="FILE", help="a plot (.png, .svg, .pdf) or a Chrome trace (.json)")
    add_system(command)
    add_limits(command)


def add_system(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the simulated system").add_argument
    presets = "ssd-l, ssd-m, ssd-h (default), ssd-c, ssd-p, insider, 9100-pro"
    add("--ssd", metavar="NAME|FILE.toml", help=f"{presets}, or a file")
    add(
        "--set",
        dest="settings",
        type=pairs,
        action=Merge,
        metavar="KEY=VALUE",
        help="change one key, such as ssd.channels=32; may be repeated",
    )
    add(
        "--host",
        metavar="NAME|FILE.toml",
        help="minimap2 (default), gencache, darwin, topsort, sieve, or a file",
    )
    add(
        "--placement",
        type=_placement,
        metavar="WHERE",
        help="storage (default), cores, external or host; or STAGE=WHERE,STAGE=WHERE",
    )


def add_limits(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the real machine").add_argument
    add("--threads", metavar="N", help="threads for the kernels (default: all cores, up to 8)")
    add("--memory", metavar="SIZE", help="a limit such as 4GB, past which sorting spills")
    add("--progress", action=argparse.BooleanOptionalAction, help="a bar (default: on a terminal)")
