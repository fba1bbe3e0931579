"""The `burst` fidelity: the stage loop, the buffers and the flash read path as one compiled loop.

This is the twin of `sim.flow`, `sim.buffer`, `sim.station` and `ssd.flash`, which are its
reference, and it follows the same rules event by event. It is a hundred times as fast because it
is compiled, and because one channel stands for all: striped scans give every channel the same
requests at the same times.

Rows of the tables refer to each other by index, and -1 is none.
"""

import enum
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.arrays import Int64s
from genstore.kernels.compiling.jit import inlined, inner, kernel, signed

Table = NDArray[Any]
CHANNEL = 0  # its row among the stations
DATA_OUT_PRIORITY = 1
_PRIORITIES = 3
_STARTING = -1  # the last queue


def _record(reals: str, wholes: str) -> np.dtype[Any]:
    fields = [(name, "f8") for name in reals.split()] + [(name, "i8") for name in wholes.split()]
    return np.dtype(fields, align=True)


SETTINGS = _record(  # a row is one page on every channel
    "command_s extra_plane_s page_s",
    "step_bytes row_bytes block_pages command_priority cache_read",
)
CLOCK = _record("now die_busy_s", "free free_jobs flows_left")
FLOW = _record(
    "", "state awake segment end_segment tick ticks bytes_out reserved waits scans data_out stripes"
)
BUFFER = _record("capacity window", "level under_way closed producer consumer oldest newest")
LEG = _record("seconds_per_byte", "station priority")
STATION = _record("ends busy_s", "job")
DIE = _record("senses_until", "job sensed draining")
JOB = _record("seconds read_s", "kind owner nbytes pages leg next later sibling")
CHANGE = _record("time", "row activity")

_BLOCKED, _TAKING, _RESERVING, _COMPUTING, _CLOSING, _ENDED = range(6)
_SHARE, _DELIVERY, _ARRIVED, _COMMAND, _DATA_OUT = range(5)
# As in `sim.activity`. Cached machine code would not notice a change to that file.
_IDLE, _WORKING, _STARVED, _BACKED_UP, _QUEUED = range(5)


class Outcome(enum.IntEnum):
    """Why `advance` returned. A kernel cannot allocate, so it asks for more rows of jobs."""

    ENDED = 0
    PAUSED = 1
    NEEDS_JOBS = 2
    DEADLOCKED = 3


class Model(NamedTuple):
    """The graph, its work and its state. Each `[flow, i]` table is padded with -1.

    Attributes:
        reads_s: The array's time for each type of page.
        queues: The first and last job of each queue: one for each station and priority, one for
            each die, and one for the deliveries that set off once their sender has to wait.
    """

    settings: Table
    reads_s: Table
    clock: Table
    flows: Table
    inputs: Int64s
    barriers: Int64s
    outputs: Int64s
    charges: Int64s
    segments_in: Int64s
    segments_out: Int64s
    segments_seconds: Table
    steps_in: Int64s
    steps_seconds: Table
    buffers: Table
    legs: Table
    stations: Table
    dies: Table
    queues: Int64s
    jobs: Table


def empty_queues(stations: int, dies: int) -> Int64s:
    """`Model.queues` with no job in any."""
    return np.full((stations * _PRIORITIES + dies + 1, 2), -1, np.int64)


def with_more_jobs(model: Model) -> Model:
    """The same model with its table of jobs doubled, and the new rows on the free list."""
    old = len(model.jobs)
    jobs = np.concatenate([model.jobs, np.zeros(max(old, 256), JOB)], dtype=JOB)
    jobs["next"][old:] = [*range(old + 1, len(jobs)), model.clock["free"][0]]
    model.clock["free"], model.clock["free_jobs"] = old, model.clock["free_jobs"] + len(jobs) - old
    return model._replace(jobs=jobs)


def unfinished(model: Model) -> list[int]:
    """The rows of the flows that have not ended."""
    return np.flatnonzero(model.flows["state"] != _ENDED).tolist()


@kernel
def advance(m: Model, until: float, most_events: int) -> Outcome:
    """Run up to time `until`. It can be called again after any outcome but the last."""
    clock = m.clock[0]
    most_needed = m.outputs.shape[1] + m.charges.shape[1] + 1
    for _ in range(most_events):
        woken = False
        for f in range(len(m.flows)):
            while m.flows[f].awake:  # as in SimPy, a flow goes on until it has to wait
                if clock.free_jobs < most_needed:
                    return Outcome.NEEDS_JOBS
                m.flows[f].awake, woken = 0, True
                _resume(m, f)
            while m.queues[_STARTING, 0] >= 0:
                _travel(m, _pop(m, _STARTING))
        if woken:
            continue
        if not clock.flows_left:
            return Outcome.ENDED
        soonest, station, die = math.inf, -1, -1
        for s in range(len(m.stations)):
            if m.stations[s].ends < soonest:
                soonest, station = m.stations[s].ends, s
        for d in range(len(m.dies) - 1, -1, -1):  # dies tie where commands take no time
            if m.dies[d].senses_until <= soonest:  # a die that ties with the channel goes first
                soonest, die = m.dies[d].senses_until, d
        if soonest == math.inf:
            return Outcome.DEADLOCKED
        clock.now = min(soonest, until)
        if soonest > until:
            break
        if die >= 0:
            m.dies[die].senses_until, m.dies[die].sensed = math.inf, 1
            _tend(m, die)
        else:
            _served(m, station)
    return Outcome.PAUSED


# Watching, for timelines. It is in this file so that a change to `advance` recompiles it too.


@kernel
def watch(
    m: Model, until: float, most_events: int, seen: Int64s, changes: Table
) -> tuple[Outcome, int]:
    """`advance`, which also lists each change of activity, and pauses when the list is full.

    It looks at the model between events, so `advance` itself spends no time on timelines.

    Args:
        seen: The last activity of each flow and then of each station, or -1.
        changes: Room for rows of `CHANGE`. How many were filled is returned after the outcome.
    """
    outcome, count, flows = Outcome.PAUSED, 0, len(m.flows)
    for _ in range(most_events):
        outcome = advance(m, until, signed(1))
        for row in range(len(seen)):
            if row < flows:
                activity = _activity(m, row)
            else:
                activity = _WORKING if m.stations[row - flows].job >= 0 else _IDLE
            if activity != seen[row]:
                change, seen[row] = changes[count], activity
                change.time, change.row, change.activity = m.clock[0].now, row, activity
                count += 1
        if outcome != Outcome.PAUSED or m.clock[0].now >= until or count + len(seen) > len(changes):
            break
    return outcome, count


@inlined
def _activity(m: Model, f: int) -> int:
    flow = m.flows[f]
    if flow.state == _COMPUTING:
        for s in m.charges[f]:
            j = m.stations[s].job if s >= 0 else -1
            if j >= 0 and m.jobs[j].kind == _SHARE and m.jobs[j].owner == f:
                return _WORKING
        return _QUEUED
    if flow.state == _RESERVING:
        return _cause_of_wait(m, f, m.outputs[f, flow.reserved], flow.bytes_out)
    if flow.state == _CLOSING:
        for b in m.outputs[f]:
            if b >= 0 and not m.buffers[b].closed:
                return _cause_of_wait(m, f, b, signed(0))
    return _IDLE if flow.state == _ENDED else _STARVED


@inlined
def _cause_of_wait(m: Model, f: int, b: int, nbytes: int) -> int:
    """`Fifo._explain_wait`."""
    buffer = m.buffers[b]
    if buffer.level > max(buffer.under_way, buffer.capacity - buffer.under_way - nbytes):
        return _BACKED_UP
    if not m.flows[f].scans:
        return _QUEUED
    crossing_over_flash, j = 0, buffer.oldest
    while j >= 0:
        if m.jobs[j].kind == _DELIVERY:
            crossing_over_flash += m.jobs[j].nbytes if m.jobs[j].leg else -m.jobs[j].nbytes
        j = m.jobs[j].later
    return _QUEUED if crossing_over_flash > 0 else _WORKING


# Jobs and stations


@inlined
def _new_job(m: Model, kind: int, owner: int) -> int:
    j = signed(m.clock[0].free)
    m.clock[0].free, m.clock[0].free_jobs = m.jobs[j].next, m.clock[0].free_jobs - 1
    m.jobs[j].kind, m.jobs[j].owner = kind, owner
    return j


@inlined
def _free_job(m: Model, j: int) -> None:
    m.jobs[j].next = m.clock[0].free
    m.clock[0].free, m.clock[0].free_jobs = j, m.clock[0].free_jobs + 1


@inlined
def _push(m: Model, queue: int, j: int) -> None:
    m.jobs[j].next = -1
    if m.queues[queue, 0] < 0:
        m.queues[queue, 0] = j
    else:
        m.jobs[m.queues[queue, 1]].next = j
    m.queues[queue, 1] = j


@inlined
def _pop(m: Model, queue: int) -> int:
    j = signed(m.queues[queue, 0])
    if j >= 0:
        m.queues[queue, 0] = m.jobs[j].next
    return j


@inlined
def _queue(m: Model, station: int, priority: int, j: int, seconds: float) -> None:
    m.jobs[j].seconds = seconds
    _push(m, station * _PRIORITIES + priority, j)


@inlined
def _hold(m: Model, station: int, priority: int, j: int, seconds: float) -> None:
    _queue(m, station, priority, j, seconds)
    _start_next(m, station)


@inlined
def _start_next(m: Model, s: int) -> None:
    if m.stations[s].job >= 0:
        return
    for queue in range(s * _PRIORITIES, (s + 1) * _PRIORITIES):
        j = m.queues[queue, 0]
        if j >= 0:
            # A read's pages are one job, which stays first in its queue until the last of them.
            if m.jobs[j].kind != _DATA_OUT or m.jobs[j].pages == 1:
                _pop(m, queue)
            m.stations[s].job, m.stations[s].ends = j, m.clock[0].now + m.jobs[j].seconds
            return


@inlined
def _served(m: Model, s: int) -> None:
    """Only a die's next command is quick enough to compete for the station that it just left."""
    station, j = m.stations[s], m.stations[s].job
    job = m.jobs[j]
    station.job, station.ends, station.busy_s = -1, math.inf, station.busy_s + job.seconds
    if job.kind == _DATA_OUT:
        if not m.settings[0].cache_read:
            m.clock[0].die_busy_s += job.seconds
        job.pages -= 1
        if not job.pages:
            m.dies[job.owner].draining = 0
            _tend(m, job.owner)
    _start_next(m, s)
    if job.kind == _SHARE:
        m.flows[job.owner].waits -= 1
        m.flows[job.owner].awake |= m.flows[job.owner].waits == 0
        _free_job(m, j)
    elif job.kind == _DELIVERY:
        _travel(m, j)
    elif job.kind == _COMMAND:
        m.dies[job.owner].senses_until = m.clock[0].now + job.read_s
        m.clock[0].die_busy_s += job.seconds + job.read_s
    elif not job.pages:
        _read_done(m, j)


# Flash


@inner
def _tend(m: Model, d: int) -> None:
    """Send a die's sensed pages out, and give it its next command, as far as it is free to."""
    die, settings, staying = m.dies[d], m.settings[0], -1
    if die.sensed and not die.draining:
        j, die.job, die.sensed = die.job, -1, 0
        if m.jobs[j].leg:
            m.jobs[j].kind, die.draining = _DATA_OUT, 1
            _queue(m, CHANNEL, DATA_OUT_PRIORITY, j, settings.page_s)
        else:
            staying = j
    if die.job < 0 and (settings.cache_read or not die.draining):
        die.job = _pop(m, len(m.stations) * _PRIORITIES + d)
        if die.job >= 0:
            seconds = settings.command_s + settings.extra_plane_s * (m.jobs[die.job].pages - 1)
            _queue(m, CHANNEL, settings.command_priority, die.job, seconds)
    _start_next(m, CHANNEL)
    if staying >= 0:
        _read_done(m, staying)


@inlined
def _read(m: Model, f: int, deliveries: int) -> None:
    """Queue a scan's next stripe at its die. The job's `leg` says whether the pages come out."""
    flow = m.flows[f]
    d = flow.stripes % len(m.dies)
    page = flow.stripes // len(m.dies) % m.settings[0].block_pages
    flow.stripes += 1
    j = _new_job(m, _COMMAND, d)
    m.jobs[j].read_s = m.reads_s[page % len(m.reads_s)]
    m.jobs[j].pages = -(-flow.bytes_out // m.settings[0].row_bytes)
    m.jobs[j].leg, m.jobs[j].sibling = flow.data_out, deliveries
    _push(m, len(m.stations) * _PRIORITIES + d, j)
    _tend(m, d)


@inlined
def _read_done(m: Model, j: int) -> None:
    delivery = m.jobs[j].sibling
    _free_job(m, j)
    while delivery >= 0:
        following = m.jobs[delivery].sibling
        _travel(m, delivery)
        delivery = following


# Buffers


@inner
def _travel(m: Model, j: int) -> None:
    """Send a delivery over its next leg; or let it arrive, once all before it have."""
    job, buffer = m.jobs[j], m.buffers[m.jobs[j].owner]
    leg = m.legs[job.owner, job.leg]
    if leg.station >= 0:
        job.leg += 1
        _hold(m, leg.station, leg.priority, j, job.nbytes * leg.seconds_per_byte)
        return
    job.kind = _ARRIVED
    while buffer.oldest >= 0 and m.jobs[buffer.oldest].kind == _ARRIVED:
        arrived, buffer.oldest = buffer.oldest, m.jobs[buffer.oldest].later
        buffer.under_way -= m.jobs[arrived].nbytes
        buffer.level += m.jobs[arrived].nbytes
        _free_job(m, arrived)
        m.flows[buffer.producer].awake = m.flows[buffer.consumer].awake = 1


@inlined
def _send(m: Model, f: int) -> None:
    flow, first, last = m.flows[f], signed(-1), signed(-1)
    for b in m.outputs[f]:
        if b < 0:
            break
        j, buffer = _new_job(m, _DELIVERY, b), m.buffers[b]
        job = m.jobs[j]
        job.nbytes, job.leg, job.later, job.sibling = flow.bytes_out, 0, -1, -1
        if buffer.oldest < 0:
            buffer.oldest = j
        else:
            m.jobs[buffer.newest].later = j
        buffer.newest = j
        if not flow.scans:
            _push(m, _STARTING, j)
        elif last < 0:
            first = j
        else:
            m.jobs[last].sibling = j
        last = j
    if flow.scans:
        _read(m, f, first)


# The stage loop


@inlined
def _resume(m: Model, f: int) -> None:
    """Take a flow as far as it can go, or to the end of one step."""
    flow = m.flows[f]
    if flow.state == _BLOCKED:
        for b in m.barriers[f]:
            if b >= 0 and not m.buffers[b].closed:
                return
        flow.state = _TAKING
    if flow.state == _TAKING:
        if not _has_work(m, f):
            flow.state = _CLOSING
        elif _take(m, f):
            flow.state, flow.reserved = _RESERVING, 0
    if flow.state == _RESERVING:
        while m.outputs[f, flow.reserved] >= 0:
            buffer = m.buffers[m.outputs[f, flow.reserved]]
            if buffer.under_way + flow.bytes_out > min(
                buffer.window, buffer.capacity - buffer.level
            ):
                return
            buffer.under_way += flow.bytes_out
            flow.reserved += 1
        flow.state = _COMPUTING
        for c in range(m.charges.shape[1]):
            if m.steps_seconds[f, c]:
                _hold(m, m.charges[f, c], 0, _new_job(m, _SHARE, f), m.steps_seconds[f, c])
                flow.waits += 1
    if flow.state == _COMPUTING and not flow.waits:
        for i, b in enumerate(m.inputs[f]):
            if b >= 0:
                m.buffers[b].level -= m.steps_in[f, i]
                m.flows[m.buffers[b].producer].awake = 1
        if flow.bytes_out:
            _send(m, f)
        flow.state, flow.awake = _TAKING, 1
    if flow.state == _CLOSING:
        for b in m.outputs[f]:
            if b >= 0:
                if m.buffers[b].oldest >= 0:
                    return
                m.buffers[b].closed = m.flows[m.buffers[b].consumer].awake = 1
        flow.state = _ENDED
        m.clock[0].flows_left -= 1


@inlined
def _has_work(m: Model, f: int) -> bool:
    flow = m.flows[f]
    if flow.tick == flow.ticks:
        if flow.segment + 1 == flow.end_segment:
            return False
        flow.segment, flow.tick = flow.segment + 1, 0
        flow.ticks = max(1, m.segments_out[flow.segment])
        for nbytes in m.segments_in[flow.segment]:
            flow.ticks = max(flow.ticks, nbytes)
    return True


@inlined
def _bytes_at(nbytes: int, tick: int, ticks: int, up: bool) -> int:
    """A segment's bytes by `tick`. In floating point, since the product may not fit 64 bits."""
    share = nbytes / ticks * tick
    return nbytes if tick == ticks else min(nbytes, math.ceil(share) if up else math.floor(share))


@inlined
def _last_tick(nbytes: int, limit: int, ticks: int, up: bool) -> int:
    """The last tick by which no more than `limit` bytes have moved."""
    if limit >= nbytes:
        return ticks
    tick = min(ticks, int((limit + (not up)) * (ticks / nbytes)) + 1)
    while _bytes_at(nbytes, tick, ticks, up) > limit:
        tick -= 1
    return tick


@inner
def _take(m: Model, f: int) -> bool:
    """`Cursor.take`, if every input that the next tick needs has data."""
    flow, step_bytes = m.flows[f], m.settings[0].step_bytes
    m.steps_in[f], m.steps_seconds[f], flow.bytes_out, advanced = 0, 0.0, 0, False
    while True:
        segment, start, ticks = flow.segment, flow.tick, flow.ticks
        end, draws, out = ticks, False, m.segments_out[segment]
        for i, nbytes in enumerate(m.segments_in[segment]):
            if nbytes:
                left = min(m.buffers[m.inputs[f, i]].level, step_bytes) - m.steps_in[f, i]
                limit = _bytes_at(nbytes, start, ticks, True) + left
                end, draws = min(end, _last_tick(nbytes, limit, ticks, True)), True
        sent = _bytes_at(out, start, ticks, False)
        end = min(end, _last_tick(out, sent + step_bytes - flow.bytes_out, ticks, False))
        if end <= start:
            return advanced
        flow.bytes_out += _bytes_at(out, end, ticks, False) - sent
        for i, nbytes in enumerate(m.segments_in[segment]):
            before = _bytes_at(nbytes, start, ticks, True)
            m.steps_in[f, i] += _bytes_at(nbytes, end, ticks, True) - before
        for c, seconds in enumerate(m.segments_seconds[segment]):
            m.steps_seconds[f, c] += seconds * (end - start) / ticks
        flow.tick, advanced = end, True
        if end < ticks or not (draws or flow.scans) or not _has_work(m, f):
            return True
