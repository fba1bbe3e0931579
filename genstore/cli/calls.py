"""`genstore classify` and `genstore score`."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import genstore
from genstore.cli import commands
from genstore.cli.building import add_backend, add_sketching, add_taxonomy
from genstore.cli.options import PAIRS, add_sample, add_simulating, adder


def add_classify(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("database DB", "from `genstore build`; or with --taxonomy, genomes: a folder or files A,B")
    add_sample(command, sheet=True)
    add("-o --out CALLS", "a line for each read; - is standard output")
    add("--preset default|paper", "default: the database's")
    add("--min-hits N", "feature hits needed to classify a read (default: 5, more for long reads)")
    add(
        "--coverage-filter SHARE",
        "classify again without this share of the genomes, the least covered, such as 0.1",
    )
    add("--gpus N", "simulated GPUs (default: the fewest that hold the database)")
    add_backend(add)
    add = adder(command, "the sample's composition")
    add("--kreport FILE", "a Kraken report")
    add("--cami FILE", "a CAMI profile, with every sample in it")
    add("--krona FILE", "text for Krona")
    add("--composition FILE.csv", "each taxon's reads and share at --rank")
    add("--matrix CSV", "the reads of each taxon at --rank in each sample")
    add("--rank RANK", "default: species")
    add(
        "--expected TAXON=SHARE,...",
        "known shares to compare with, such as '9913=0.35,Ovis aries=0.65'",
        **PAIRS,
    )
    add("--coverage-plot FILE", "each genome's coverage, as .png, .svg or .pdf")
    add = adder(command, "building on the fly, from genomes in DB's place")
    add_taxonomy(add)
    add("--k -k K", "the length of a k-mer (default: 16)")
    add_sketching(add)
    add("--bucket-size N", "locations in a hash table slot, from 1 to 8 (default: 4)")
    add("--layout soa|aos", "the hash table as a struct of arrays (default) or an array of structs")
    add_simulating(command)


def classify(options: dict[str, Any]) -> None:
    plot = options.pop("coverage_plot", None)

    def plotting(**rest: Any) -> "genstore.Run":
        from genstore.errors import choose
        from genstore.io.sheets import read_sheet
        from genstore.jobs import Job
        from genstore.studies.plots import style

        suffix = choose("plot format", Path(plot).suffix, style.IMAGE_FORMATS)
        with Job.of({}) as job:
            if "samples" in rest and rest["reads"] is None:
                files = read_sheet(rest.pop("samples"))
                rest["reads"] = {name: first for name, (first, _) in files.items()}
                rest["reads2"] = {name: second for name, (_, second) in files.items() if second}
                images = job.open_each(plot, "sample", files)
            else:
                images = {"": job.open(plot)}
            run = genstore.classify(**rest)
            for name, image in images.items():
                figure = genstore.plot_coverage(run.result[name] if name else run)
                image.write(style.image(figure, suffix))
        return run

    function = partial(genstore.classify, keep_calls=False) if plot is None else plotting
    commands.simulate(function, options)


def add_score(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("calls CALLS", "from `genstore classify` or Kraken")
    add("truth TRUTH", "a table of each read's name and true taxid")
    add(
        "--taxonomy TABLE|DIR", "as for `genstore build`; it must have the true taxa", required=True
    )
    add("--database DB", "count only reads of this database's taxa for sensitivity")


def score(options: dict[str, Any]) -> None:
    print(genstore.score_calls(**options).to_string(float_format="{:.3%}".format, na_rep="-"))
