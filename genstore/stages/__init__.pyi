from .classifying.parts import classify as classify
from .exchange import (
    Exchange as Exchange,
    Rounds as Rounds,
    TopologyChoice as TopologyChoice,
    collective_kind as collective_kind,
    collective_main_gpu as collective_main_gpu,
    collective_pairs as collective_pairs,
)
from .filtering.parts import (
    SeededReads as SeededReads,
    chain as chain,
    exact_match as exact_match,
    mapper as mapper,
    seed as seed,
    write as write,
)
from .operations import (
    FREE_PER_S as FREE_PER_S,
    LAUNCHES as LAUNCHES,
    RANDOM_READS_PER_S as RANDOM_READS_PER_S,
    RANDOM_WRITES_PER_S as RANDOM_WRITES_PER_S,
    SPLIT as SPLIT,
    Operation as Operation,
)
from .profiling.parts import (
    count_kmers as count_kmers,
    intersect as intersect,
    retrieve as retrieve,
)
