"""A hash table over several GPUs, partitioned by multisplit and all-to-all (thesis, 4.7.3)."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from genstore import quantities, stages
from genstore.errors import CapacityError, ConfigError, choose
from genstore.io.shelf import Shelf
from genstore.jobs import Job, Pipeline, Usual
from genstore.kernels.arrays import Int64s
from genstore.kernels.cuda.backends import BACKENDS, open_devices, surviving
from genstore.kernels.cuda.bucket_table import table_on
from genstore.kernels.cuda.routing import restore_order, split_by_owner
from genstore.kernels.devices.cpu import CpuDevices
from genstore.kernels.devices.seam import Buffer, Devices
from genstore.kernels.hashing.bucket_table import LAYOUTS, MAX_BUCKET, Occupancy, TableShape
from genstore.quantities import show
from genstore.stages import Exchange, Operation, Rounds
from genstore.system.result import Result
from genstore.system.run import Run

T = TypeVar("T")
Shares = list[Buffer]  # one on each GPU

INSERTED = Operation.random("inserts", stages.RANDOM_WRITES_PER_S, 4e6, 1)
LOOKED_UP = Operation.random("lookups", stages.RANDOM_READS_PER_S, 2.5e6, 3)
# Undoing a stable split is a merge of streams: a place, a count, an offset, and the value twice.
ORDERED = Operation.streaming("values_ordered", 4 + 4 + 8 + 8, 20e6, 3)
_OPERATIONS = stages.SPLIT, INSERTED, LOOKED_UP, ORDERED
_SPLIT, _SEND, _INSERT = "multisplit", "all-to-all", "insert"
_LOOK_UP, _ANSWER, _ORDER = "look up", "all-to-all back", "restore order"

_LOGGED_BYTES = 2**26  # in memory; the rest goes to TMPDIR
_LOAD = 0.8  # of the key slots, were every key different
_SPARE_DEVIATIONS = 8  # of the number of keys that fall to one GPU
_MOST_PAIRS = 2**32 - 1  # positions and counts have 32 bits


@dataclass(frozen=True)
class Retrieved(Result):
    """The result of `MultiValueTable.retrieve`: `self[i]` has the i-th key's values, ascending.

    That is `values[bounds[i] : bounds[i + 1]]`.
    """

    values: NDArray[Any]
    bounds: Int64s

    @property
    def counts(self) -> Int64s:
        return np.diff(self.bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, key_number: int) -> NDArray[Any]:
        i = range(len(self))[key_number]
        return self.values[self.bounds[i] : self.bounds[i + 1]]

    def metrics(self) -> dict[str, float]:
        return {"keys": len(self), "values": len(self.values)}

    def facts(self) -> dict[str, str]:
        return {"found": f"{len(self.values):,} values for {len(self):,} keys"}


class MultiValueTable:
    """A multi-bucket hash table from 32-bit keys to any number of values, spread over GPUs.

    `insert` and `retrieve` really do their work, and return a run with its simulated cost, from
    input that lies in equal shares on the GPUs to results there. A key or value of all ones is
    reserved. An insertion costs as many steps as its key has values, which `limit` bounds.

    Args:
        capacity: How many (key, value) pairs it must hold.
        gpus: How many of the simulated machine's GPUs share the keys.
        dtype: The values' type: uint32 or uint64.
        bucket: Values in a slot, from 1 to 8.
        layout: "soa" keeps keys and values in two arrays, and "aos" in one.
        limit: A key keeps only its `limit` smallest values. By default it keeps all.
        backend: What really computes: "cpu", "cuda", or "auto" for "cuda" where a GPU is usable.
        settings: Changes to the system, such as `{"gpu.preset": "dgx-h100"}`. Those of a
            call to `insert` or `retrieve`, which take the usual options, come on top.

    Examples:
        >>> import genstore as gs
        >>> table = gs.MultiValueTable(capacity=100, gpus=2)
        >>> run = table.insert(keys=[7, 9, 7], values=[30, 20, 10])
        >>> list(table.retrieve([7, 8]).result)
        [array([10, 30], dtype=uint32), array([], dtype=uint32)]
    """

    def __init__(
        self,
        capacity: int,
        gpus: int = 1,
        *,
        dtype: DTypeLike = np.uint32,
        bucket: int = 4,
        layout: str = "soa",
        limit: int | None = None,
        backend: str = "auto",
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        with Job({"settings": settings}) as job:
            machine, self._settings = job.system.gpu_config, job.options["settings"] or {}
        self._gpus = machine.first(quantities.whole("gpus", gpus)).gpus
        self._dtype = _value_type(dtype)
        shape = TableShape(
            bucket=_up_to("bucket", bucket, MAX_BUCKET),
            layout=choose("layout", layout, LAYOUTS),
            limit=_MOST_PAIRS if limit is None else _up_to("limit", limit, _MOST_PAIRS),
        )
        share = _up_to("capacity", capacity, _MOST_PAIRS) / self._gpus
        slots = math.ceil(share / _LOAD + _SPARE_DEVIATIONS * math.sqrt(share))
        self._bytes = slots * shape.slot_bytes(self._dtype.itemsize)
        if self._bytes > machine.memory_bytes:
            raise CapacityError(
                f"the table does not fit: it needs {show(self._bytes, 'B')} on each GPU, which has "
                f"{show(machine.memory_bytes, 'B')}; use more gpus or a smaller bucket"
            )
        self._backend, self._shape = choose("back end", backend, BACKENDS), (machine, slots, shape)
        # What was inserted, for as long as the CPU may have to take over.
        self._log: list[tuple[Any, Any]] = []
        self._shelf = Shelf(_LOGGED_BYTES)
        self._surviving(lambda: self._open(open_devices(backend, self._gpus)), again=False)

    def _open(self, devices: Devices) -> None:
        (machine, slots, shape), self._devices, self._inserted = self._shape, devices, 0
        self._exchange = Exchange(machine, self._gpus, devices=devices)
        self._tables = [table_on(devices, g, slots, shape, self._dtype) for g in range(self._gpus)]

    def _surviving(self, work: Callable[[], T], again: bool = True) -> T:
        def on_cpu() -> Any:
            self._open(CpuDevices(self._gpus))
            while self._log:
                keys, values = self._log.pop(0)
                self._inserting(keys[:], values[:], Usual())
            return work() if again else None

        if self._backend == "closed":
            raise ConfigError("the table is closed")
        return surviving(self._backend, work, on_cpu)

    def close(self) -> None:
        """Free the table's memory now."""
        self._backend, self._tables, self._log = "closed", [], []
        self._devices = CpuDevices(self._gpus)
        self._exchange = Exchange(self._shape[0], self._gpus)

    def __len__(self) -> int:
        """The pairs that it holds."""
        dropped = self.dropped
        return self._inserted - dropped

    def __repr__(self) -> str:
        return f"<MultiValueTable over {self._gpus} GPUs, on the {self._devices.backend} back end>"

    @property
    def dropped(self) -> int:
        """How many values were dropped because their key had reached `limit`."""
        self._surviving(self._refuse_if_full)
        return self._surviving(lambda: sum(table.losses().dropped for table in self._tables))

    def occupancy(self) -> Occupancy:
        """The shares in use of the key slots, of the value slots and of the bytes."""
        shares = self._surviving(lambda: [table.occupancy() for table in self._tables])
        return Occupancy(*np.mean(shares, axis=0).tolist())

    def insert(self, keys: ArrayLike, values: ArrayLike, **usual: Unpack[Usual]) -> Run:
        """Insert (key, value) pairs, duplicates too. The run's size for scaling is "pairs"."""
        keys, values = _numbers("keys", keys, np.uint32), _numbers("values", values, self._dtype)
        if len(keys) != len(values):
            raise ConfigError(f"there are {len(keys):,} keys but {len(values):,} values")
        return self._surviving(partial(self._inserting, keys, values, usual))

    def _inserting(self, keys: NDArray[Any], values: NDArray[Any], usual: Usual) -> Run:
        nbytes = keys.nbytes + values.nbytes
        pipeline = self._pipeline("table insertion", self._insert(keys, values), pairs=nbytes)
        run = self._run(replace(pipeline, result=lambda: None), usual)
        if self._backend == "auto" and self._devices.backend == "cuda":
            self._log.append((self._shelf.put(keys.copy()), self._shelf.put(values.copy())))
        return run

    def retrieve(self, keys: ArrayLike, **usual: Unpack[Usual]) -> Run:
        """Look up keys. The run's `result` is a `Retrieved`, and its size for scaling "keys"."""
        keys = _numbers("keys", keys, np.uint32)

        def retrieving() -> Run:
            rounds = self._retrieve(keys)
            return self._run(self._pipeline("table retrieval", rounds, keys=keys.nbytes), usual)

        return self._surviving(retrieving)

    def _insert(self, keys: NDArray[Any], values: NDArray[Any]) -> Rounds[None]:
        own_keys, own_values = self._upload(keys), self._upload(values)
        if self._gpus > 1:
            own_keys, own_values, counts = yield from self._split(own_keys, own_values)
            own_keys = yield from self._exchange.move(_SEND, own_keys, counts)
            own_values = yield from self._exchange.move(_SEND, own_values, counts)
        held = own_keys, own_values
        yield from self._step(
            _INSERT, INSERTED, held, lambda g: self._tables[g].insert(own_keys[g], own_values[g])
        )
        self._inserted += len(keys)
        self._refuse_if_full()

    def _retrieve(self, keys: NDArray[Any]) -> Rounds[Retrieved]:
        look_up = self._ask_owners if self._gpus > 1 else self._look_up
        values, lengths = yield from look_up(self._upload(keys))
        bounds = np.zeros(len(keys) + 1, np.int64)
        np.cumsum(self._download(lengths), out=bounds[1:])
        return Retrieved(self._download(values), bounds)

    def _look_up(self, keys: Shares) -> Rounds[tuple[Shares, Shares]]:
        """Each GPU's keys in its own table: their values, and how many each has."""
        # The room that this stage needs is known only from its answer, so its work is stated.
        found = [table.retrieve(own) for table, own in zip(self._tables, keys, strict=True)]
        values, lengths = _columns(found)
        yield from self._step(_LOOK_UP, LOOKED_UP, (keys, values, lengths))
        return values, lengths

    def _ask_owners(self, keys: Shares) -> Rounds[tuple[Shares, Shares]]:
        """The same, for keys that any GPU may own."""
        devices, move = self._devices, self._exchange.move
        places = [devices.upload(own.device, np.arange(len(own), dtype=np.uint32)) for own in keys]
        keys, places, counts = yield from self._split(keys, places)
        keys = yield from move(_SEND, keys, counts)
        values, lengths = yield from self._look_up(keys)
        owed = [
            [part.sum() for part in np.split(devices.download(own), np.cumsum(sources)[:-1])]
            for own, sources in zip(lengths, counts.T, strict=True)
        ]
        lengths = yield from move(_ANSWER, lengths, counts.T)
        values = yield from move(_ANSWER, values, np.array(owed, np.int64))
        held = values, values, lengths, places
        ordered = yield from self._step(
            _ORDER,
            ORDERED,
            held,
            lambda g: restore_order(devices, places[g], values[g], lengths[g]),
        )
        return _columns(ordered)

    def _split(self, keys: Shares, payload: Shares) -> Rounds[tuple[Shares, Shares, Int64s]]:
        """Each GPU's share in the order of its owners, and how many go from each GPU to each."""
        held = keys, payload, keys, payload
        split = yield from self._step(
            _SPLIT, stages.SPLIT, held, lambda g: split_by_owner(self._devices, keys[g], payload[g])
        )
        counts = np.array([self._devices.download(sizes) for _, sizes in split])
        return *_columns([own for own, _ in split]), counts

    def _step(
        self,
        step: str,
        operation: Operation,
        held: Sequence[Shares],
        kernel: Callable[[int], T] | None = None,
    ) -> Rounds[list[T]]:
        """`operation` on each item of the first of `held`, which are all in memory meanwhile."""
        nbytes = [self._bytes + sum(b.nbytes for b in own) for own in zip(*held, strict=True)]
        return self._exchange.each(
            step, [operation.on(len(each)) for each in held[0]], kernel, nbytes
        )

    def _upload(self, array: NDArray[Any]) -> Shares:
        shares = np.array_split(array, self._gpus)
        return [self._devices.upload(gpu, share) for gpu, share in enumerate(shares)]

    def _download(self, buffers: Shares) -> NDArray[Any]:
        arrays = [self._devices.download(buffer) for buffer in buffers]
        return np.concatenate(arrays) if self._gpus > 1 else arrays[0]

    def _refuse_if_full(self) -> None:
        for gpu, table in enumerate(self._tables):
            if table.losses().full:
                raise CapacityError(
                    f"the table is full on GPU {gpu}, and has lost pairs: build it anew with a "
                    "larger capacity (all values of a key lie on one GPU)"
                )

    def _pipeline(self, name: str, rounds: Rounds[Any], **size: int) -> Pipeline:
        self._refuse_if_full()
        steps = _SPLIT, _SEND, _INSERT, _LOOK_UP, _ANSWER, _ORDER
        return self._exchange.pipeline(name, rounds, _OPERATIONS, steps, **size)

    def _run(self, pipeline: Pipeline, usual: Usual) -> Run:
        usual["settings"] = {**self._settings, **(usual.get("settings") or {})}
        return pipeline.run(**usual)


def _columns(pairs: Sequence[Sequence[Buffer]]) -> tuple[Shares, Shares]:
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _up_to(name: str, value: object, most: int) -> int:
    if (number := quantities.whole(name, value)) > most:
        raise ConfigError(f"{name} must be at most {most:,}, got {value!r}")
    return number


def _value_type(dtype: DTypeLike) -> np.dtype[Any]:
    for known in (np.dtype(np.uint32), np.dtype(np.uint64)):
        try:
            if known == dtype:
                return known
        except TypeError:
            break
    raise ConfigError(f"dtype must be uint32 or uint64, got {dtype!r}")


def _numbers(name: str, given: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Never wrapped or rounded, and never all ones, which marks what is empty."""
    # numpy makes floats of a list that has integers on both sides of 2^63.
    array = np.array(given, object) if isinstance(given, list | tuple) else np.asarray(given)
    most = 256 ** np.dtype(dtype).itemsize - 2
    if array.ndim != 1 or len(array) > _MOST_PAIRS:
        raise ConfigError(f"{name} must be one row of up to {_MOST_PAIRS:,}, not {array.shape}")
    if array.dtype.kind not in "iu" and not all(isinstance(n, int | np.integer) for n in array):
        raise ConfigError(f"{name} must be integers")
    for number in (array.min(), array.max()) if len(array) else ():
        if not 0 <= int(number) <= most:
            raise ConfigError(f"{name} must be from 0 to {most:,}, but one is {number}")
    return np.require(array, dtype, ["C", "W"])
