"""End-to-end tests of the CUDA back end for `selftest`: public functions on four logical GPUs.

Each function opens its own devices, so a test uses its `devices` argument only to name the back
end.
"""

import tempfile
from pathlib import Path

import numpy as np

from genstore.kernels.arrays import Bytes
from genstore.kernels.cuda.trials.comparing import Outcome, Trial
from genstore.kernels.devices.seam import Devices
from genstore.pipelines.multi_value_table import MultiValueTable
from genstore.pipelines.suffixes import api as suffixes

GPUS = 4
_SETTINGS = {"gpu.strategy": "rings"}  # which relay, yet need no solver
_GENOMES, _READ_BASES = 8, 150


def random_bases(draw: np.random.Generator, length: int) -> Bytes:
    bases: Bytes = np.frombuffer(b"ACGT", np.uint8)[draw.integers(0, 4, length, np.uint8)]
    return bases


def suffix_array(devices: Devices, draw: np.random.Generator, size: int) -> Outcome:
    """A long repeat, and a gap whose bucket spans several devices."""
    gene = random_bases(draw, size // 4)
    text = np.concatenate([gene, np.full(size // 2, ord("N"), np.uint8), gene])
    run = suffixes.suffix_array(text, GPUS, backend=devices.backend, settings=_SETTINGS)
    return {"suffixes": run.result, "simulated time": run.seconds}


def multi_value_table(devices: Devices, draw: np.random.Generator, size: int) -> Outcome:
    keys = draw.integers(0, size // 3 + 1, (2, size))
    table = MultiValueTable(
        2 * size + 1, GPUS, dtype=np.uint64, backend=devices.backend, settings=_SETTINGS
    )
    table.insert(keys[0], draw.integers(0, 2**63, size))
    run = table.retrieve(keys[1])
    return {"values": run.result.values, "bounds": run.result.bounds, "simulated time": run.seconds}


def classify(devices: Devices, draw: np.random.Generator, size: int) -> Outcome:
    """Related species of one genus, built on the fly, and reads of them, from files."""
    from genstore.pipelines.classifying import api as classifying  # the others need fewer packages

    length = size // 2 + _READ_BASES
    ancestor, species = random_bases(draw, length), range(3, 3 + _GENOMES)
    genomes = [
        np.where(draw.random(length) < 0.03, random_bases(draw, length), ancestor).tobytes()
        for _ in species
    ]
    places = draw.integers(0, (_GENOMES, length - _READ_BASES + 1), (size // 10 + 1, 2))
    reads = [genomes[genome][start : start + _READ_BASES] for genome, start in places.tolist()]
    taxa = [(1, 1, "no rank"), (2, 1, "genus"), *((taxid, 2, "species") for taxid in species)]
    files = {
        "genomes.fa": "".join(
            f">g{taxid}\n{genome.decode()}\n"
            for taxid, genome in zip(species, genomes, strict=True)
        ),
        "reads.fa": "".join(f">r{n}\n{read.decode()}\n" for n, read in enumerate(reads)),
        "taxids.tsv": "".join(f"g{taxid}\t{taxid}\n" for taxid in species),
        "nodes.dmp": "".join(f"{t}\t|\t{parent}\t|\t{rank}\t|\n" for t, parent, rank in taxa),
        "names.dmp": "".join(f"{t}\t|\tt{t}\t|\t\t|\tscientific name\t|\n" for t, _, _ in taxa),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in files.items():
            (folder / file).write_text(text)
        run = classifying.classify(
            folder / "genomes.fa",
            folder / "reads.fa",
            taxonomy=folder,
            taxids=folder / "taxids.tsv",
            gpus=GPUS,
            backend=devices.backend,
            progress=False,
        )
        return {"calls": run.result.taxids, "simulated time": run.seconds}


RUNS: dict[str, Trial] = {
    "a whole suffix_array": suffix_array,
    "a whole MultiValueTable": multi_value_table,
    "a whole classify": classify,
}
