"""The `burst` fidelity: simulates stages in the compiled loop of `recurrence.py`.

One SimPy event then covers very many flash pages, where the `page` fidelity has events for each.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.errors import DeadlockError
from genstore.sim.activity import ActivityLog
from genstore.sim.buffer import Fifo
from genstore.sim.clock import Process
from genstore.sim.flow import Flow
from genstore.sim.station import Station
from genstore.ssd.config import SsdConfig
from genstore.system import recurrence
from genstore.system.machine import Machine
from genstore.system.recorder import Recorder
from genstore.system.recurrence import Model, Outcome

_EVENTS_PER_CALL = 2**21  # a tenth of a second, so that Ctrl-C is seen
_CHANGES_PER_CALL = 2**16  # of activity, while a timeline is recorded
# Stripes are merged only to get down to this many steps, which take 10 ms.
_FEW_STEPS = 2**15
# Merging may tip a drive from one rhythm into another. So that takes this many, some 50 GB.
_STEPS_WITH_RHYTHMS = 2**19
_MERGING_ERROR = 0.008  # a bound, which is as a rule ten times the error
_ROUGH = 2**14, 0.02  # those steps and that bound, for a rough replay


class _Priced(NamedTuple):
    """A flow's segments: a row for each, and a column for each input or charge."""

    bytes_in: NDArray[np.int64]
    bytes_out: NDArray[np.int64]
    seconds: NDArray[np.float64]
    traffic: list[int]


def run(machine: Machine, named: Mapping[str, Flow], recorder: Recorder | None = None) -> Process:
    """Take the flows to their end, crediting the machine's counters on the way."""
    flows, clock, ssd = list(named.values()), machine.clock, machine.drive.config
    flash = machine.drive.flash
    priced = [_price(flow) for flow in flows]
    buffers = [buffer for flow in flows for buffer in flow.outputs]
    used = [charge.station for flow in flows for charge in flow.charges]
    used += [leg.bus for buffer in buffers for leg in buffer.route]
    stations = list(dict.fromkeys([flash.all_channels, *used]))
    model = _model(
        ssd,
        flows,
        priced,
        buffers,
        stations,
        _stripes_per_step(ssd, flows, priced, machine.is_rough),
    )

    start, outcome = clock.now, Outcome.PAUSED
    counters = [*stations, flash.all_dies]
    before = [counter.busy_s for counter in counters]
    advance: Callable[[Model, float, int], Outcome] = recurrence.advance
    if recorder:
        logs = [*(flow.log for flow in flows), *map(recorder.stations.get, stations)]
        advance = partial(_advance_logging, logs, start)
    while outcome != Outcome.ENDED:
        sample_s, sampled = machine.next_sample or (math.inf, None)
        outcome = advance(model, sample_s - start, _EVENTS_PER_CALL)
        now, die_busy_s = float(model.clock["now"][0]), model.clock["die_busy_s"][0]
        if outcome == Outcome.NEEDS_JOBS:
            model = recurrence.with_more_jobs(model)
        elif outcome == Outcome.DEADLOCKED:
            raise DeadlockError(start + now, [list(named)[i] for i in recurrence.unfinished(model)])
        busy = [*model.stations["busy_s"], die_busy_s / ssd.dies_per_channel]
        for counter, base in zip(counters, before, strict=True):
            counter.busy_s = base
        for counter, seconds in zip(counters, busy, strict=True):  # the dies may be there twice
            counter.busy_s += float(seconds)
        if sampled is not None and now >= sample_s - start:
            yield sampled
        else:
            yield clock.timeout(max(0.0, start + now - clock.now))
    _credit_bytes(machine, flows, priced)


def _advance_logging(
    logs: Sequence[ActivityLog | None], start: float, model: Model, until: float, most_events: int
) -> Outcome:
    """`logs` are those of the flows and then of the stations, in a round that began at `start`."""
    changes = np.empty(_CHANGES_PER_CALL + len(logs), recurrence.CHANGE)
    outcome, count = recurrence.watch(model, until, most_events, np.full(len(logs), -1), changes)
    changes = changes[:count]
    for row, log in enumerate(logs):
        if log:
            own = changes[changes["row"] == row]
            log.extend(start + own["time"], own["activity"])
    return outcome


def _price(flow: Flow) -> _Priced:
    work = list(flow.fitting(flow.work))
    prices = [[charge.price(segment) for charge in flow.charges] for segment in work]
    seconds = [[seconds for seconds, _ in row] for row in prices]
    return _Priced(
        np.array([w.bytes_in for w in work], np.int64).reshape(len(work), len(flow.inputs)),
        np.array([w.bytes_out for w in work], np.int64),
        np.array(seconds, np.float64).reshape(len(work), len(flow.charges)),
        [sum(row[c][1] for row in prices) for c in range(len(flow.charges))],
    )


def _credit_bytes(machine: Machine, flows: Sequence[Flow], priced: Sequence[_Priced]) -> None:
    page_bytes = machine.drive.config.page_bytes
    for flow, segments in zip(flows, priced, strict=True):
        total = int(segments.bytes_out.sum())
        for charge, nbytes in zip(flow.charges, segments.traffic, strict=True):
            charge.station.bytes += nbytes
        for leg in (leg for buffer in flow.outputs for leg in buffer.route):
            leg.bus.bytes += total * leg.copies
        if flow.scan is not None:
            in_pages = -(-total // page_bytes) * page_bytes
            machine.drive.flash.all_dies.bytes += in_pages
            machine.drive.flash.all_channels.bytes += in_pages * flow.scan.data_out


def _stripes_per_step(
    ssd: SsdConfig, flows: Sequence[Flow], priced: Sequence[_Priced], rough: bool
) -> int:
    """How many stripes can be merged into one, with all of their times and buffers.

    Such a drive has the same steady states. It differs only where the work changes: its pipeline
    fills and drains more slowly, and its larger buffers even out more. So each segment is charged
    for the time that a merged buffer's worth of it takes, weighted by how much it differs from its
    neighbours, and the sum is held to a small share of the run.
    """
    window = ssd.buffer_batches * ssd.batch_bytes
    flash_rate = min(ssd.channels * ssd.channel_bytes_per_s, ssd.batch_bytes / ssd.read_latency_s)
    risks, sizes, longest_s = [np.empty(0)], [np.empty(0)], 0.0
    for flow, (bytes_in, bytes_out, seconds, _) in zip(flows, priced, strict=True):
        legs = [leg for buffer in flow.outputs for leg in buffer.route]
        rates = [leg.bus.bytes_per_s / leg.copies for leg in legs]
        moving_s = bytes_out / min([*rates, flash_rate if flow.scan else math.inf])
        costs = np.column_stack([seconds, moving_s])
        size = np.column_stack([bytes_in, bytes_out]).max(axis=1, initial=1)
        mix = np.column_stack([costs, bytes_in, bytes_out]) / size[:, None]
        change = np.abs(np.diff(mix, axis=0)) / np.maximum(np.maximum(mix[1:], mix[:-1]), 1e-300)
        # Behind a deep buffer, a stage's changes are evened out already.
        deep = (
            flow.inputs and not flow.outputs and all(b.capacity > 64 * window for b in flow.inputs)
        )
        changes = np.concatenate([[1], change.max(axis=1) * (not deep), [1]])
        at_stake_s = costs.max(axis=1) * (size > 1)  # work that moves no bytes is one step anyway
        risks.append((changes[:-1] + changes[1:])[: len(size)] / 2 * at_stake_s)
        sizes.append(size)
        longest_s = max(longest_s, costs.sum(axis=0).max())
    risk, size = np.concatenate(risks), np.concatenate(sizes)
    merged = 1
    steps = _STEPS_WITH_RHYTHMS if ssd.has_rhythms else _FEW_STEPS
    steps, error = _ROUGH if rough else (steps, _MERGING_ERROR)
    while size.sum() > merged * ssd.stripe_bytes * steps:
        if risk @ np.minimum(1, 2 * merged * window / size) > error * longest_s:
            break
        merged *= 2
    return merged


def _model(
    ssd: SsdConfig,
    flows: Sequence[Flow],
    priced: Sequence[_Priced],
    buffers: Sequence[Fifo],
    stations: Sequence[Station],
    merged: int,
) -> Model:
    wider = (merged - 1) * ssd.buffer_batches * ssd.batch_bytes
    counts = np.array([len(segments.bytes_out) for segments in priced])
    inputs = _padded([[buffers.index(b) for b in flow.inputs] for flow in flows])
    charges = _padded([[stations.index(c.station) for c in flow.charges] for flow in flows])
    legs = np.zeros(
        (len(buffers), 1 + max((len(b.route) for b in buffers), default=0)), recurrence.LEG
    )
    legs["station"] = -1
    for b, buffer in enumerate(buffers):
        for i, (bus, copies, priority) in enumerate(buffer.route):
            legs[b, i] = copies / bus.bytes_per_s, stations.index(bus), priority
    model = Model(
        settings=_table(
            recurrence.SETTINGS,
            1,
            command_s=merged * ssd.read_command_s,
            extra_plane_s=merged * ssd.read_command_extra_plane_s,
            page_s=merged * ssd.page_bytes / ssd.channel_bytes_per_s,
            step_bytes=merged * ssd.stripe_bytes,
            row_bytes=merged * ssd.channels * ssd.page_bytes,
            block_pages=ssd.pages_per_block,
            command_priority=0 if ssd.arbitration == "commands_first" else 2,
            cache_read=ssd.cache_read,
        ),
        reads_s=merged * np.array(ssd.read_latencies_s),
        clock=_table(recurrence.CLOCK, 1, free=-1, flows_left=len(flows)),
        flows=_table(
            recurrence.FLOW,
            len(flows),
            awake=1,
            segment=counts.cumsum() - counts - 1,
            end_segment=counts.cumsum(),
            scans=[flow.scan is not None for flow in flows],
            data_out=[flow.scan is not None and flow.scan.data_out for flow in flows],
        ),
        inputs=inputs,
        barriers=_padded([[buffers.index(b) for b in flow.barriers] for flow in flows]),
        outputs=_padded([[buffers.index(b) for b in flow.outputs] for flow in flows]),
        charges=charges,
        segments_in=_stacked([segments.bytes_in for segments in priced], inputs.shape[1]),
        segments_out=np.concatenate([segments.bytes_out for segments in priced]),
        segments_seconds=_stacked([segments.seconds for segments in priced], charges.shape[1]),
        steps_in=np.zeros_like(inputs),
        steps_seconds=np.zeros(charges.shape),
        buffers=_table(
            recurrence.BUFFER,
            len(buffers),
            capacity=[b.capacity + wider for b in buffers],
            window=[b.window + wider for b in buffers],
            producer=[f for f, flow in enumerate(flows) for _ in flow.outputs],
            consumer=[_reader(flows, b) for b in buffers],
            oldest=-1,
        ),
        legs=legs,
        stations=_table(recurrence.STATION, len(stations), ends=math.inf, job=-1),
        dies=_table(recurrence.DIE, ssd.dies_per_channel, senses_until=math.inf, job=-1),
        queues=recurrence.empty_queues(len(stations), ssd.dies_per_channel),
        jobs=np.zeros(0, recurrence.JOB),
    )
    return recurrence.with_more_jobs(model)


def _reader(flows: Sequence[Flow], buffer: Fifo) -> int:
    return next(f for f, flow in enumerate(flows) if buffer in (*flow.inputs, *flow.barriers))


def _table(dtype: np.dtype[Any], rows: int, **columns: Any) -> NDArray[Any]:
    table = np.zeros(rows, dtype)
    for name, values in columns.items():
        table[name] = values
    return table


def _padded(rows: Sequence[list[int]]) -> NDArray[np.int64]:
    """Each row ends in at least one -1."""
    width = 1 + max(map(len, rows))
    return np.array([row + [-1] * (width - len(row)) for row in rows], np.int64)


def _stacked(blocks: Sequence[NDArray[Any]], width: int) -> NDArray[Any]:
    padded = [np.pad(block, [(0, 0), (0, width - block.shape[1])]) for block in blocks]
    return np.ascontiguousarray(np.concatenate(padded))
