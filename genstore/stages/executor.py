"""Carries out a transfer plan on real buffers, in numpy or on CUDA devices (thesis 4.6.2)."""

from weakref import WeakKeyDictionary

from genstore.gpu.copies import Area, Counts, Phase, Place, phases
from genstore.gpu.plan import Plan
from genstore.kernels.devices.seam import Buffer, Devices, Event, Stream

_STREAMS: WeakKeyDictionary[Devices, dict[tuple[int, int], Stream]] = WeakKeyDictionary()


def execute(plan: Plan, devices: Devices, sent: list[Buffer], counts: Counts) -> list[Buffer]:
    """Returns what each device has received, ordered by source.

    The copies follow all that is queued on the devices, and precede all that is queued later.

    Args:
        sent: A buffer of the same type on each device, ordered by target. The buffers are only
            read, but the list is emptied: a double-buffered plan needs their room after one step.
        counts: `counts[a][b]` elements go from device `a` to device `b`.
    """
    held, sent[:] = sent[:], []
    for phase in phases(plan, counts):
        arrived = _run(phase, devices, held)
        if plan.collective == "broadcast":
            arrived[plan.main_gpu] = held[plan.main_gpu]
        held = arrived
    return held


def _run(phase: Phase, devices: Devices, sent: list[Buffer]) -> list[Buffer]:
    if [len(buffer) for buffer in sent] != phase.lengths[Area.SENT]:
        raise ValueError("the counts do not add up to the lengths of the buffers")
    areas = [sent] + [
        [devices.allocate(gpu, length, sent[0].dtype) for gpu, length in enumerate(lengths)]
        for lengths in phase.lengths[Area.RECEIVED :]
    ]

    def span(place: Place, length: int) -> Buffer:
        return areas[place.area][place.gpu][place.offset : place.offset + length]

    streams = _STREAMS.setdefault(devices, {})
    for source, target, _, _ in phase.copies:  # before the barrier, which must cover them
        if (source.gpu, target.gpu) not in streams:
            streams[source.gpu, target.gpu] = devices.stream(source.gpu)
    awaited = {copy.after for copy in phase.copies}
    arrivals: dict[int, Event] = {}
    devices.barrier()
    for number, (source, target, length, after) in enumerate(phase.copies):
        stream = streams[source.gpu, target.gpu]
        if after is not None:
            devices.wait(stream, arrivals[after])
        devices.copy(span(source, length), span(target, length), stream)
        if number in awaited:
            arrivals[number] = devices.record(stream)
    devices.barrier()
    return areas[Area.RECEIVED]
