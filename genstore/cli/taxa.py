"""`genstore profile` and `genstore score-profile`."""

import argparse

import genstore
from genstore.cli.commands import Options, simulate
from genstore.cli.options import add_sample, add_simulating, adder
from genstore.errors import ConfigError

_OUTPUTS = {"out", "table", "candidates", "matrix", "kreport", "krona", "report"}
_PRINTED = ["sample", "taxid", "species", "identity", "depth", "reads", "abundance"]


def add_profile(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("database DB", "from `genstore build --for profile`")
    add_sample(command, sheet=True)
    add(
        "--sample",
        "in place of READS, once for each sample: all share one pass over the database",
        dest="named",
        action="append",
        nargs="+",
        metavar=("NAME READS", "READS2"),
    )
    add(
        "--abundance map|stats",
        "map aligns every read, and stats a weighted subsample (default: stats; paper: map)",
    )
    add("-o --out OUT", "a CAMI profile; - is standard output (default: print the species)")
    add("--table CSV", "a row for each species, with the evidence")
    add("--candidates CSV", "a row for each genome with a hit, and why it was or was not called")
    add("--matrix CSV", "the abundance of each species in each sample")
    add("--kreport FILE", "a Kraken-style report; {sample} stands for its name")
    add("--krona FILE", "text for ktImportText, likewise")
    add("--preset default|paper", "default: the one that DB was built with")
    add("--min-count N", "exclude rarer k-mers (default: 1; paper: 2)")
    add("--max-count N", "exclude commoner k-mers (default: none)")
    add("--identity SHARE", "the ANI to a genome that makes a strain its species (default: 0.95)")
    add("--buckets N", "k-mer ranges that the simulated host sorts one by one (default: 512)")
    add(
        "--variant NAME",
        "the system to time: MetaStore as ms (default), ms-nol, ms-nidx or ms-pipe; Metalign as "
        "a-opt or a-opt+kss; Kraken2 as p-opt",
    )
    add_simulating(command)


def profile(options: Options) -> None:
    samples = options.pop("named", [])
    if bool(samples) + (options["reads"] is not None) + ("samples" in options) != 1:
        raise ConfigError(
            "give either READS, or --samples SHEET, or --sample NAME READS [READS2] for each sample"
        )
    if samples:
        if any(len(sample) not in (2, 3) for sample in samples):
            raise ConfigError("--sample takes a name, a file of reads, and perhaps their mates")
        options["reads"] = {name: reads for name, reads, *_ in samples}
        options["reads2"] = {name: mates[0] for name, _, *mates in samples if mates}
        if len(options["reads"]) < len(samples):
            raise ConfigError("two samples have the same name")
    run = simulate(genstore.profile, options)
    if not options.keys() & _OUTPUTS and len(species := run.result.species):
        print(species[_PRINTED].to_string(index=False, float_format="{:.4f}".format), flush=True)


def add_score(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("profile PROFILE", "a CAMI profile")
    add("truth TRUTH", "the true profile, also in CAMI's format")
    add("--rank RANK", "default: species")


def score(options: Options) -> None:
    from genstore.io.output import job_outputs
    from genstore.io.table import as_csv

    with job_outputs() as outputs:
        scores = genstore.score_profile(**options).round(6).reset_index()
        outputs.open("-").write(as_csv(list(scores.columns), scores.itertuples(index=False)))
