"""The stages that the built-in systems are made of, for pipelines of your own.

Each function takes a dataset or an earlier stage, and returns a `Stage` that already has its
hardware, its software rates and its scaling rules. Reads pass between stages as batches of `Reads`
or `Pairs`, and k-mers as `KmerCounts`.

Pipelines on several GPUs are built with `Exchange`, from the costs of `Operation`s. The
`collective_*` functions check the arguments that such a pipeline takes from its user.

Attributes:
    FREE_PER_S: The rate to give an operation in `host_rates` so that it takes no time.
    LAUNCHES: The key in `Work.ops` that counts kernel launches, each of which takes `gpu.launch_s`.
    RANDOM_READS_PER_S: A V100's random memory reads a second, for `Operation.random`.
    RANDOM_WRITES_PER_S: A V100's random memory writes a second, for `Operation.random`.
    Rounds: A type hint for a generator that yields a pipeline's rounds and returns a result.
    SPLIT: The `Operation` of a multisplit, which groups a GPU's key-value pairs by target GPU.
    TopologyChoice: A type hint for all that `genstore.topology` accepts.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
