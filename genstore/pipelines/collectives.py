"""`collective`, `multisplit` and `estimate_collective`: one transfer among GPUs as a job."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genstore import quantities, stages
from genstore.errors import ConfigError
from genstore.gpu.plan import Plan
from genstore.jobs import Job, Pipeline, Usual, job
from genstore.kernels.cuda.backends import on_devices
from genstore.kernels.cuda.multisplit import multisplit as split_on_device
from genstore.kernels.devices.seam import Buffer, Devices
from genstore.sim.work import Work
from genstore.stages import Exchange, Rounds
from genstore.system.config import SystemConfig
from genstore.system.run import Run

Array = NDArray[Any]

_SPLIT_LAUNCHES = 3  # count, scan and place
_COPIES = 4  # of the data in real memory: as sent, in transit, as received and as returned


@job(gpus="machine")
def collective(
    job: Job,
    kind: str,
    data: Any,
    *,
    strategy: str | Plan = "optimal",
    machine: stages.TopologyChoice | None = None,
    gpus: int | None = None,
    main_gpu: int | None = None,
    backend: str = "auto",
    **usual: Unpack[Usual],
) -> Run:
    """Run a collective on real arrays among simulated GPUs, and return what each one receives.

    The arrays may have any sizes, shapes and types. The run's `result` is as follows.

    | kind | data | result |
    | --- | --- | --- |
    | "scatter" | `data[b]` for GPU `b` | `result[b]`, on GPU `b` |
    | "gather" | `data[a]`, on GPU `a` | `result[a]`, on the main GPU |
    | "broadcast" | one array | `result[b]`, on GPU `b` |
    | "all-to-all" | `data[a][b]` from GPU `a` for GPU `b` | `result[b][a]`, on GPU `b` |

    Args:
        strategy: How the transfers are routed, as for `transfer_plan`; or a `Plan`.
        machine: A preset, by default "dgx-1"; or any other argument of `topology`, whose links then
            join V100s.
        gpus: How many of its GPUs take part: by default as many as `data` or the plan is for, and
            else all.
        main_gpu: Where a scatter or broadcast starts, and a gather ends. By default the plan's, or
            else 0.
        backend: Where the data really moves: "cpu", "cuda" or "auto".

    Examples:
        >>> import genstore as gs
        >>> data = [[[1], [2, 2]], [[3, 3, 3], [4]]]  # data[a][b] goes from GPU a to GPU b
        >>> gs.collective("all-to-all", data).result
        [[array([1]), array([3, 3, 3])], [array([2, 2]), array([4])]]
    """
    kind, config = stages.collective_kind(kind), job.system
    if kind != "broadcast":
        gpus = _length("data", data, gpus)
    gpus, main = _shape(kind, strategy, config, gpus, main_gpu)
    if kind == "all-to-all":
        for a, row in enumerate(data):
            _length(f"data[{a}]", row, gpus)
        pieces = {(a, b): _array(data[a][b]) for a in range(gpus) for b in range(gpus)}
    else:
        arrays = [_array(data)] * gpus if kind == "broadcast" else map(_array, data)
        pieces = dict(zip(stages.collective_pairs(kind, gpus, main), arrays, strict=True))
    nbytes = np.zeros((gpus, gpus), np.int64)
    sent: list[list[Array]] = [[np.empty(0, np.uint8)] for _ in range(gpus)]
    for (a, b), piece in pieces.items():
        nbytes[a, b] = piece.nbytes
        if kind != "broadcast" or a == b:
            sent[a].append(piece.reshape(-1).view(np.uint8))

    def rounds(exchange: Exchange) -> Rounds[Any]:
        devices = exchange.devices
        buffers = [devices.upload(gpu, np.concatenate(arrays)) for gpu, arrays in enumerate(sent)]
        moved = yield from exchange.move(kind, buffers, nbytes, kind, main)
        received = [devices.download(buffer) for buffer in moved]
        arrived = {}
        for b, column in enumerate(nbytes.T):
            for a, (start, end) in enumerate(pairwise(accumulate(column, initial=0))):
                if (piece := pieces.get((a, b))) is not None:
                    arrived[a, b] = np.ndarray(
                        piece.shape, piece.dtype, received[b][start:end].copy()
                    )
        if kind == "all-to-all":
            return [[arrived[a, b] for a in range(gpus)] for b in range(gpus)]
        return [arrived[pair] for pair in pieces]

    total = sum(a.nbytes for arrays in sent for a in arrays)
    job.budget.require("the collective", _COPIES * int(nbytes.sum()))
    return _run(job, gpus, strategy, backend, rounds, [kind], total)


@job(gpus="machine")
def multisplit(
    job: Job,
    arrays: Sequence[ArrayLike],
    targets: Sequence[ArrayLike],
    *,
    strategy: str | Plan = "optimal",
    machine: stages.TopologyChoice | None = None,
    backend: str = "auto",
    **usual: Unpack[Usual],
) -> Run:
    """Redistribute elements among GPUs: `arrays[a][i]`, on GPU `a`, goes to GPU `targets[a][i]`.

    `result[b]` has GPU `b`'s elements, by source GPU and then in their original order. The arrays
    have one dimension and one type, which may be a record. The options are those of `collective`.

    Examples:
        >>> import numpy as np
        >>> import genstore as gs
        >>> keys = [np.array([1, 2, 3]), np.array([4, 5, 6])]
        >>> gs.multisplit(keys, [each % 2 for each in keys]).result
        [array([2, 4, 6]), array([1, 3, 5])]
    """
    gpus = _length("arrays", arrays, None)
    _length("targets", targets, gpus)
    values = [_array(array) for array in arrays]
    dtype = next((array.dtype for array in values if array.size), values[0].dtype)
    if any(array.ndim != 1 or (array.size and array.dtype != dtype) for array in values):
        raise ConfigError("multisplit takes arrays of one dimension and of one type")
    if dtype.itemsize not in (1, 2, 4, 8, 16):
        raise ConfigError(f"multisplit takes elements of 1, 2, 4, 8 or 16 bytes; pad {dtype}")
    parts = [_parts(gpu, targets[gpu], len(values[gpu]), gpus) for gpu in range(gpus)]

    def split_one(devices: Devices, gpu: int) -> tuple[list[Buffer], Buffer]:
        own = devices.upload(gpu, values[gpu].astype(dtype, copy=False))
        return split_on_device(devices, devices.upload(gpu, parts[gpu]), gpus, own)

    def rounds(exchange: Exchange) -> Rounds[Any]:
        devices = exchange.devices
        # The parts are read twice, and the elements are read and written.
        traffic = [2 * (len(array) + array.nbytes) for array in values]
        works = [Work(ops={stages.LAUNCHES: _SPLIT_LAUNCHES}, lookup_bytes=n) for n in traffic]
        split = yield from exchange.each("multisplit", works, partial(split_one, devices), traffic)
        counts = [devices.download(sizes) for _, sizes in split]
        received = yield from exchange.move("all-to-all", [b for (b,), _ in split], counts)
        return [devices.download(buffer) for buffer in received]

    total = sum(array.nbytes for array in values)
    job.budget.require("the multisplit", _COPIES * (total + sum(map(len, values))))
    return _run(job, gpus, strategy, backend, rounds, ["multisplit", "all-to-all"], total)


@job(gpus="machine")
def estimate_collective(
    job: Job,
    kind: str,
    total_bytes: int | str,
    *,
    strategy: str | Plan = "optimal",
    machine: stages.TopologyChoice | None = None,
    gpus: int | None = None,
    main_gpu: int | None = None,
    **usual: Unpack[Usual],
) -> Pipeline:
    """Estimate the time of a collective from its size alone, with equal shares for all GPUs.

    The options are those of `collective`.

    Args:
        total_bytes: The input of all GPUs together, including the parts that stay where they are.

    Examples:
        >>> import genstore as gs
        >>> for strategy in ("direct", "rings"):
        ...     run = gs.estimate_collective("all-to-all", "8 GB", strategy=strategy)  # on a DGX-1
        ...     print(f"{strategy}: {8 / run.seconds:.0f} GB/s")
        direct: 35 GB/s
        rings: 561 GB/s
    """
    kind, config = stages.collective_kind(kind), job.system
    total = quantities.whole("total_bytes", total_bytes)
    gpus, main = _shape(kind, strategy, config, gpus, main_gpu)
    sending, nbytes = stages.collective_pairs(kind, gpus, main), np.zeros((gpus, gpus), np.int64)
    for i, pair in enumerate(sending):
        nbytes[pair] = total if kind == "broadcast" else (total + i) // len(sending)

    exchange = Exchange(config.gpu_config, gpus, strategy)
    rounds = [exchange.charge(kind, nbytes, kind, main)]
    return replace(exchange.pipeline(kind, rounds, [], [kind], data=total), projected=True)


def _run(
    job: Job,
    gpus: int,
    strategy: str | Plan,
    backend: str,
    rounds: Callable[[Exchange], Rounds[Any]],
    steps: list[str],
    total: int,
) -> Run:
    def run(devices: Devices) -> Run:
        exchange = Exchange(job.system.gpu_config, gpus, strategy, devices)
        return job.run(exchange.pipeline(steps[0], rounds(exchange), [], steps, data=total))[0]

    return on_devices(backend, gpus, run)


def _shape(
    kind: str, strategy: str | Plan, config: SystemConfig, gpus: int | None, main_gpu: int | None
) -> tuple[int, int]:
    """The number of GPUs and the main one: as given, or else as the plan or machine has them."""
    defaults = config.gpu_config.links.gpus, 0
    if isinstance(strategy, Plan):
        defaults = strategy.gpus, strategy.main_gpu
    gpus = config.gpu_config.first(defaults[0] if gpus is None else gpus).gpus
    return gpus, stages.collective_main_gpu(
        kind, defaults[1] if main_gpu is None else main_gpu, gpus
    )


def _length(what: str, items: Any, gpus: int | None) -> int:
    if not isinstance(items, list | tuple | np.ndarray) or getattr(items, "ndim", 1) == 0:
        raise ConfigError(f"{what} is a list with an entry for each GPU")
    if not len(items) or gpus not in (None, len(items)):
        raise ConfigError(f"{what} has {len(items)} entries, and needs one for each GPU")
    return len(items)


def _array(data: ArrayLike) -> Array:
    if isinstance(data, bytes | bytearray):
        return np.frombuffer(data, np.uint8)
    try:
        array = np.asarray(data, order="C")
    except ValueError:
        raise ConfigError("a GPU holds arrays, and rows of different lengths make none") from None
    if array.dtype.hasobject:
        raise ConfigError("a GPU holds numbers, records and fixed-width text, not Python objects")
    return array


def _parts(gpu: int, targets: ArrayLike, length: int, gpus: int) -> Array:
    parts = _array(targets)
    if parts.shape != (length,):
        raise ConfigError(f"targets[{gpu}] needs an entry for each of its {length:,} elements")
    if length and (parts.dtype.kind not in "iub" or parts.min() < 0 or parts.max() >= gpus):
        raise ConfigError(f"targets[{gpu}] must hold GPUs' numbers, from 0 to {gpus - 1}")
    return parts.astype(np.uint8)
