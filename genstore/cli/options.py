"""The options that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any


class _Merge(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, more: Any, option: Any = None) -> None:
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | more)


def _pairs(text: str) -> dict[str, str]:
    parts = [part.partition("=") for part in text.split(",")]
    if not all(equals for _, equals, _ in parts):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")
    return {key.strip(): value.strip() for key, _, value in parts}


# For options that may be repeated, and that take several values with commas between.
LIST: dict[str, Any] = {"type": lambda text: text.split(","), "action": "extend"}
PAIRS: dict[str, Any] = {"type": _pairs, "action": _Merge}


def adder(command: argparse.ArgumentParser, group: str | None = None) -> Callable[..., None]:
    """A function that adds an argument by its names and placeholder, as in "-o --out FILE"."""
    owner = command.add_argument_group(group) if group else command

    def add(usage: str, help: str | None = None, **options: Any) -> None:
        first, *rest = usage.split()
        if rest and not rest[-1].startswith("-"):
            options["metavar"] = rest.pop()
        owner.add_argument(first, *rest, help=help, **options)

    return add


def _placement(text: str) -> str | dict[str, str]:
    return _pairs(text) if "=" in text else text


def add_sample(command: argparse.ArgumentParser, sheet: bool = False) -> None:
    """With `sheet`, a sheet of samples may take its place."""
    add = adder(command)
    add(
        "reads READS",
        "FASTA, FASTQ, unaligned BAM or CRAM; A,B pools several files; - for standard input",
        **{"nargs": "?", "default": None} if sheet else {},
    )
    add("reads2 READS2", "the second mates", nargs="?", default=None)
    if sheet:
        add(
            "--samples SHEET",
            "in place of READS, a table such as sample,fastq_1,fastq_2; {sample} in an output's "
            "name is then replaced by each sample's name",
        )
    add_interleaved(command)


def add_interleaved(command: argparse.ArgumentParser) -> None:
    adder(command)(
        "--interleaved",
        "READS holds pairs (default: if neighbouring reads are named as mates)",
        action=argparse.BooleanOptionalAction,
    )


def add_simulating(command: argparse.ArgumentParser) -> None:
    add = adder(command, "more about the run")
    add("--compare", "show the same work in every placement", action="store_true")
    add(
        "--sensitivity", "rank the assumptions by their effect, with intervals", action="store_true"
    )
    add("--report RUN.json", "save the figures and the trace")
    add("--timeline FILE", "a plot (.png, .svg, .pdf) or a Chrome trace (.json)")
    add_system(command)
    add_limits(command)


def add_system(command: argparse.ArgumentParser) -> None:
    add = adder(command, "the simulated system")
    presets = (
        "ssd-l, ssd-m, ssd-h (default), ssd-c, ssd-p, insider, 860-pro, 980-pro, sn640, 9100-pro"
    )
    add("--ssd NAME|FILE.toml", f"{presets}, or a file")
    add(
        "--set KEY=VALUE",
        "change one key, such as ssd.channels=32; may be repeated",
        dest="settings",
        **PAIRS,
    )
    hosts = "minimap2 (default), minimap2-paper, gencache, darwin, topsort, sieve, insider"
    add("--host NAME|FILE.toml", f"the computer: {hosts}, or a file")
    add(
        "--placement WHERE",
        "where the work runs: storage (accelerators in the drive, the default), cores (the "
        "drive's), external (accelerators at the host) or host; or STAGE=WHERE,STAGE=WHERE",
        type=_placement,
    )


def add_limits(command: argparse.ArgumentParser) -> None:
    add = adder(command, "the real machine")
    add("--threads N", "threads for the kernels (default: all cores, up to 16)")
    add("--memory SIZE", "a limit such as 4GB, past which sorting spills to TMPDIR")
    add(
        "--progress",
        "show a progress bar (default: on a terminal)",
        action=argparse.BooleanOptionalAction,
    )
