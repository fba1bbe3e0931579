"""`Exchange`: builds a multi-GPU pipeline from alternating rounds of kernels and collectives."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from genstore.gpu.config import GpuConfig
from genstore.gpu.plan import Plan
from genstore.jobs import Pipeline
from genstore.kernels.devices.cpu import CpuDevices
from genstore.kernels.devices.seam import Buffer, Devices
from genstore.sim.collective import (
    Collective,
    collective_kind,
    collective_main_gpu,
    collective_pairs,
    strategy_named,
)
from genstore.sim.graph import Stage
from genstore.sim.work import Work
from genstore.stages.executor import execute
from genstore.stages.operations import Operation
from genstore.system.gpus import TopologyChoice, plan_for
from genstore.system.machine import LAUNCHES

__all__ = [
    "Exchange",
    "Rounds",
    "TopologyChoice",
    "collective_kind",
    "collective_main_gpu",
    "collective_pairs",
]

T = TypeVar("T")
Rounds: TypeAlias = Generator[Sequence[Stage] | Collective, None, T]


class Exchange:
    """Builds the rounds of a multi-GPU pipeline: kernels on each GPU, and collectives between.

    Args:
        config: The machine, such as `job.system.gpu_config`. Its first `gpus` GPUs are used.
        strategy: How transfers are routed, as for `transfer_plan`; or the one `Plan` to use.
        devices: Where the data really moves. By default, between numpy arrays.

    Examples:
        >>> import genstore as gs
        >>> exchange = gs.stages.Exchange(gs.SystemConfig().gpu_config, gpus=2)
        >>> def rounds():
        ...     yield from exchange.each("split", [gs.stages.SPLIT.on(10**8)] * 2)
        ...     yield exchange.charge("swap", [[0, 4 * 10**8], [4 * 10**8, 0]])
        >>> operations, steps = [gs.stages.SPLIT], ["split", "swap"]
        >>> run = exchange.pipeline("shuffle", rounds(), operations, steps, pairs=10**9).run()
        >>> run.breakdown()["share"].round(2).to_dict()
        {'split': 0.12, 'swap': 0.88}
    """

    def __init__(
        self,
        config: GpuConfig,
        gpus: int,
        strategy: str | Plan = "optimal",
        devices: Devices | None = None,
    ) -> None:
        self.gpus, self._config = config.first(gpus).gpus, config
        self._strategy = strategy if isinstance(strategy, Plan) else strategy_named(strategy)
        self.devices = devices or CpuDevices(self.gpus)

    def charge(
        self, name: str, nbytes: ArrayLike, kind: str = "all-to-all", main_gpu: int = 0
    ) -> Collective:
        """A round that times a collective of `nbytes[a][b]` bytes, without moving any data."""
        collective = Collective(name, kind, np.asarray(nbytes).tolist(), main_gpu=main_gpu)
        if isinstance(self._strategy, Plan):
            return replace(collective, plan=self._strategy.to_json())
        return replace(collective, strategy=self._strategy)

    def move(
        self,
        name: str,
        sent: list[Buffer],
        counts: ArrayLike,
        kind: str = "all-to-all",
        main_gpu: int = 0,
    ) -> Generator[Collective, None, list[Buffer]]:
        """Time a collective and move its data: `received = yield from exchange.move(...)`.

        `counts[a, b]` elements go from `sent[a]` to GPU `b`, which gets them ordered by source.
        The list `sent` is emptied, so that buffers which the caller does not keep are freed.
        """
        counts = np.asarray(counts, np.int64)
        collective = self.charge(name, counts * sent[0].dtype.itemsize, kind, main_gpu)
        yield collective
        return execute(plan_for(collective, self._config), self.devices, sent, counts.tolist())

    def each(
        self,
        step: str,
        works: Sequence[Work],
        kernel: Callable[[int], T] | None = None,
        working_bytes: Sequence[int] | None = None,
    ) -> Rounds[list[T]]:
        """Yield a round in which each GPU runs `kernel(gpu)`, and return the kernels' results.

        GPU `g` is charged `works[g]`. Without a kernel, the round only takes that time.
        """
        results: list[T] = []

        def run(gpu: int) -> Iterator[tuple[None, Work]]:
            results.extend([kernel(gpu)] if kernel else [])
            yield None, works[gpu]

        held = enumerate(working_bytes or [0] * self.gpus)
        yield [
            Stage(f"{step} on GPU {g}", partial(run, g), gpu=g, working_bytes=n, step=step)
            for g, n in held
        ]
        given, results, kernel = results, [], None  # the stages outlive their round
        return given

    def pipeline(
        self,
        name: str,
        rounds: Iterable[Any],
        operations: Sequence[Operation],
        steps: Iterable[str],
        **size: int,
    ) -> Pipeline:
        """Make a `Pipeline` of `rounds`, whose `steps` all scale with one size, as `text=1000`."""
        return Pipeline(
            name,
            rounds=rounds,
            gpus=self.gpus,
            gpu_rates={op.name: op.gpu_rate for op in operations},
            host_rates={op.name: op.host_rate for op in operations},
            sizes=size,
            scales_with={str(step): min(size) for step in steps} | {LAUNCHES: "nothing"},
        )
