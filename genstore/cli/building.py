"""`genstore build`."""

import argparse
import time
from typing import Any

import genstore
from genstore.cli.commands import say_timed
from genstore.cli.options import add_limits, adder
from genstore.errors import ConfigError


def add_build(command: argparse.ArgumentParser) -> None:
    add = adder(command)
    add("genomes GENOME", "FASTA files, folders, or a list of paths", nargs="+")
    add("--for profile|classify", "the command that the database is for", dest="kind")
    add_taxonomy(add, required=True)
    add("-o --out DB", "where to store the database")
    add("--dry-run", "print the table of genomes as CSV, and build nothing", action="store_true")
    add("--preset default|paper", "paper: the published settings")
    add("--k -k K", "the length of a k-mer (profile: 25, paper 60,50,40,30; classify: 16)")
    add("--add-to DB", "start from this database, which may be the output too")
    add = adder(command, "for classify")
    add_sketching(add)
    add("--partitions N", "how many parts to split the hash table into; --memory may call for more")
    add_backend(add)
    add_limits(command)


def add_taxonomy(add: Any, required: bool = False) -> None:
    add(
        "--taxonomy TABLE|DIR",
        "a table of genomes and lineages (yours or GTDB's), or NCBI's dump",
        required=required,
    )
    add("--taxids TABLE", "a table of file or sequence names and their taxids, for NCBI's dump")


def add_sketching(add: Any) -> None:
    add("--window BASES", "the length of a sketched window (default: 127)")
    add(
        "--sketch-size N",
        "MinHash features of a window (default: 16); to profile, k-mers of a genome's sketch",
    )
    add("--max-locations N", "the most locations kept for a feature in a partition (default: 254)")


def add_backend(add: Any) -> None:
    add("--backend auto|cpu|cuda", "auto (default) takes a GPU if one is usable")


def build(options: dict[str, Any]) -> None:
    from genstore.io.genomes import left_out_in_words
    from genstore.io.output import Outputs
    from genstore.io.table import as_csv

    started = time.perf_counter()
    if options.pop("dry_run", False):
        wanted = options.keys() & {"genomes", "taxonomy", "taxids", "threads", "memory"}
        table = genstore.list_genomes(**{key: options[key] for key in wanted})
        with Outputs() as outputs:
            outputs.open("-").write(as_csv(list(table.columns), table.itertuples(index=False)))
        title, left_out = "A database would have", table.attrs["left_out"]
        counts = {"genomes": len(table), "taxa": table.taxid.nunique(), "bases": table.bases.sum()}
    elif {"kind", "out"} <= options.keys():
        counts = built = genstore.build_database(**options)
        title, left_out = f"Wrote the database {options['out']}", built.left_out
    else:
        raise ConfigError("build needs --for and -o, or else --dry-run")
    lines = [f"  {what:<26}{count:>15,}" for what, count in counts.items()]
    lines += [f"  Left out, {words}" for words in left_out_in_words(left_out)]
    say_timed("\n".join([title, *lines]), started)
