"""The parts that pipelines are built from."""

from genstore.sim.collective import kind_named, main_gpu_of, pairs
from genstore.stages.exchange import Exchange, Rounds
from genstore.stages.operations import (
    RANDOM_READS_PER_S,
    RANDOM_WRITES_PER_S,
    SPLIT,
    V100_BYTES_PER_S,
    Operation,
)
from genstore.system.gpus import TopologyChoice
from genstore.system.machine import FREE_PER_S, LAUNCHES

__all__ = [
    "FREE_PER_S", "LAUNCHES", "RANDOM_READS_PER_S", "RANDOM_WRITES_PER_S", "SPLIT",
    "V100_BYTES_PER_S", "Exchange", "Operation", "Rounds", "TopologyChoice", "kind_named",
    "main_gpu_of", "pairs",
]  # fmt: skip
