"""The command line's options. One that is not given is left to the function's default."""

import argparse
from typing import Any

from genstore._version import __version__
from genstore.cli import (
    build_command,
    classify_command,
    commands,
    drive_commands,
    map_command,
    profile_command,
    reproduce_command,
    selftest_command,
)
from genstore.cli.options import Merge, add_limits, add_sample, add_simulating, add_system, pairs

_PRESETS = "map-ont, map-pb, map-hifi or sr"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today could become ambiguous with the next option.
        super().__init__(**options, argument_default=argparse.SUPPRESS, allow_abbrev=False)

    def error(self, message: str) -> Any:
        self.exit(2, f"genstore: error: {message} (see `{self.prog} --help`)\n")


class _Subcommand(_Parser):
    """Takes file names on either side of an option, which argparse alone does not."""

    _mixing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._mixing:
            return super().parse_known_args(args, namespace)
        self._mixing = True
        return self.parse_known_intermixed_args(args, namespace)


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="genstore",
        description="Run real genomics kernels inside a simulated SSD: the answer and its cost.",
    )
    top.add_argument("--version", action="version", version=f"genstore {__version__}")
    names = top.add_subparsers(dest="command", required=True, parser_class=_Subcommand)

    def command(name: str, text: str, handler: commands.Handler) -> argparse.ArgumentParser:
        added = names.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        added.set_defaults(handler=handler)
        return added

    _add_demo(command("demo", "filter the bundled reads and show the cost", commands.demo))
    _add_index(command("index", "store a reference's index for filtering", commands.index))
    _add_filter(command("filter", "filter reads inside a simulated drive", commands.filter_reads))
    map_command.add_map(
        command("map", "filter reads in the drive and map the rest", commands.map_reads)
    )
    build_command.add_build(command("build", "store a database of genomes", build_command.build))
    classify_command.add_classify(
        command("classify", "give every read a taxon, on simulated GPUs", classify_command.classify)
    )
    classify_command.add_score(
        command("score", "compare calls with each read's true taxon", classify_command.score)
    )
    profile_command.add_profile(
        command("profile", "find a sample's species and their abundance", profile_command.profile)
    )
    profile_command.add_score(
        command("score-profile", "compare a profile with the true one", profile_command.score)
    )
    _add_replay(command("replay", "play a saved run on another system or scale", commands.replay))
    _add_estimate(command("estimate", "simulate a filter from stated sizes", commands.estimate))
    _add_calibrate(command("calibrate", "measure this machine's rates", commands.calibrate))
    drive_commands.add_io(
        command("io", "simulate ordinary reads and writes", drive_commands.block_io)
    )
    drive_commands.add_validate(
        command("validate", "compare a model with reference runs", drive_commands.validate)
    )
    reproduce_command.add_reproduce(
        command("reproduce", "simulate the papers' figures", reproduce_command.reproduce)
    )
    selftest_command.add_selftest(
        command("selftest", "check the CUDA kernels on this GPU", selftest_command.selftest)
    )
    return top


def _add_demo(command: argparse.ArgumentParser) -> None:
    command.add_argument("--report", metavar="RUN.json", help="save the second of the two runs")
    add_system(command)
    add_limits(command)


def _add_calibrate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--out", required=True, metavar="HOST.toml", help="a file for --host")
    add("--reference", metavar="REF", help="the genome to measure on (default: E. coli)")
    add_limits(command)


def _add_index(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("reference", metavar="REF", help="FASTA, plain or compressed")
    add("--mode", required=True, metavar="em|nm", help="the filter that the index is for")
    add("-o", "--out", required=True, metavar="INDEX")
    add("--preset", metavar="P", help=f"nm: {_PRESETS} (default: map-ont)")
    add(
        "--read-length",
        type=lambda text: text.split(","),
        action="extend",
        metavar="L[,L]",
        help="em: each length L serves reads of L to 2L-1 bases (default: 150)",
    )
    add_limits(command)


def _add_filter(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("reference", metavar="REF|INDEX", help="FASTA, or an index from `genstore index`")
    add_sample(command)
    add(
        "--mode",
        required=True,
        metavar="em|nm",
        help="em finds the reads that occur verbatim; nm finds those that may map",
    )
    add(
        "--preset",
        metavar="P",
        help=f"nm: {_PRESETS} (default: the index's, or else chosen from the reads)",
    )
    add(
        "--rule",
        metavar="lossless|paper",
        help="nm: lossless (default) keeps all that minimap2 maps",
    )
    add("--keep", metavar="matching|unmatched", help="default: unmatched for em, matching for nm")
    add("--min-length", metavar="N", help="em: shorter reads are not looked up (default: 16)")
    add("--max-fragment", metavar="N", help="em: the longest concordant fragment (default: 800)")
    add("-o", "--out", required=True, metavar="KEPT", help="the kept reads; - is standard output")
    add("--out2", metavar="KEPT2", help="their second mates; without it, mates are interleaved")
    add("--dropped", metavar="FILE", help="the other reads")
    add("--dropped2", metavar="FILE2", help="their second mates")
    add_simulating(command)


def _add_replay(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("path", metavar="RUN.json", help="from --report")
    add(
        "--scale",
        type=pairs,
        action=Merge,
        metavar="NAME=SIZE,...",
        help="new sizes or multiples, such as reads=22GB,index=40x",
    )
    add_simulating(command)


def _add_estimate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--mode", required=True, metavar="em|nm")
    add("--reads", required=True, metavar="SIZE", help="as FASTQ, such as 22GB")
    add(
        "--reference",
        required=True,
        metavar="SIZE",
        help="with the mapper's index: 7GB for a human",
    )
    add(
        "--filtered",
        required=True,
        metavar="SHARE",
        help="of the reads that is dropped, from 0 to 1",
    )
    add("--index", metavar="SIZE", help="the filter's index (default: by the reference's size)")
    add("--read-length", metavar="L", help="default: 150 for em, 10000 for nm")
    add_simulating(command)
