"""`genstore classify` and `genstore score`."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import genstore
from genstore.cli import commands
from genstore.cli.build_command import add_backend, add_sketching, add_taxonomy
from genstore.cli.options import Merge, add_sample, add_simulating, pairs

if TYPE_CHECKING:
    from genstore.system.run import Run


def add_classify(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("database", metavar="DB", help="from `genstore build`; with --taxonomy, a folder or A,B")
    add_sample(command)
    add("-o", "--out", metavar="CALLS", help="a line for each read; - is standard output")
    add("--preset", metavar="default|paper", help="default: the database's")
    add("--min-hits", metavar="N", help="what a call needs (default: 5, more for long reads)")
    add("--coverage-filter", metavar="SHARE", help="remove the least covered genomes, such as 0.1")
    add("--gpus", metavar="N", help="simulated GPUs (default: the fewest that hold the database)")
    add_backend(add)
    add = command.add_argument_group("the sample's composition").add_argument
    add("--kreport", metavar="FILE", help="a Kraken report")
    add("--cami", metavar="FILE", help="a CAMI profile")
    add("--krona", metavar="FILE", help="text for Krona")
    add("--composition", metavar="FILE.csv", help="each taxon's reads and share at --rank")
    add("--rank", metavar="RANK", help="default: species")
    add(
        "--expected",
        type=pairs,
        action=Merge,
        metavar="TAXON=SHARE,...",
        help="a mixture's recipe to compare with, such as '9913=0.35,Ovis aries=0.65'",
    )
    add("--coverage-plot", metavar="FILE", help="each genome's coverage, as .png, .svg or .pdf")
    add = command.add_argument_group("building on the fly, from genomes in DB's place").add_argument
    add_taxonomy(add)
    add("--k", "-k", metavar="K", help="the length of a k-mer (default: 16)")
    add_sketching(add)
    add("--bucket-size", metavar="N", help="locations in a slot, from 1 to 8 (default: 4)")
    add("--layout", metavar="soa|aos", help="of the hash table (default: soa)")
    add_simulating(command)


def classify(options: dict[str, Any]) -> None:
    plot = options.pop("coverage_plot", None)

    def plotting(**rest: Any) -> "Run":
        from genstore.errors import choose
        from genstore.io.output import job_outputs
        from genstore.studies.plots import style

        suffix = choose("plot format", Path(plot).suffix, style.IMAGE_FORMATS)
        with job_outputs() as outputs:
            image = outputs.open(plot)
            run = genstore.classify(**rest)
            image.write(style.image(genstore.plot_coverage(run), suffix))
        return run

    function = partial(genstore.classify, keep_calls=False) if plot is None else plotting
    commands.simulate(function, options)


def add_score(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("calls", metavar="CALLS", help="from `genstore classify` or Kraken")
    add("truth", metavar="TRUTH", help="a table of each read's name and true taxid")
    add("--taxonomy", required=True, metavar="DIR", help="one that has the true taxa too")
    add("--database", metavar="DB", help="sensitivity is then over the taxa that it has")


def score(options: dict[str, Any]) -> None:
    print(genstore.score_calls(**options).to_string(float_format="{:.3%}".format, na_rep="-"))
