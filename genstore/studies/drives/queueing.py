"""A closed queueing network that approximates the simulated drive, for the optimiser to search.

A request takes L with the drive to itself. At a throughput X it also waits at each station, whose
demand is D seconds for each request and whose m servers are chosen at random:

    W = c m D r / (1 - r),   r = X D (N - 1) / N,   N = X (L + sum of W)

This is Schweitzer's mean-value analysis for N requests outstanding. c is 1/2 for random arrivals
at a server of fixed time, and falls as the arrivals become regular. Arrays have a row for each set
of parameters and a column for each workload.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.io.measurements import ClosedLoop
from genstore.ssd.config import SsdConfig
from genstore.ssd.link import STANDARDS

Reals = NDArray[np.float64]
_SHARPNESS = 60  # of the smooth minimum over the stations' ceilings


class _Queue(NamedTuple):
    demand_s: Reals
    servers: Reals | float = 1.0
    variability: Reals | float = 0.0


class Network:
    """For fixed workloads, on drives that differ from `ssd` in some keys."""

    def __init__(self, ssd: SsdConfig, workloads: Sequence[ClosedLoop]) -> None:
        self._ssd = ssd
        ops, patterns, sizes, depths = map(np.array, zip(*workloads, strict=True))
        self._writes, self._random = ops == "write", patterns == "random"
        self._nbytes, self._depth = sizes.astype(float), depths.astype(float)
        protocol = STANDARDS[ssd.link].protocol

        def on_link(*messages: int) -> float:  # in bytes at the usable rate
            return sum(map(ssd.link_seconds, messages)) * ssd.link_bytes_per_s

        data = np.array([on_link(nbytes) for nbytes in sizes.tolist()])
        up = on_link(*protocol.submission[1::2], protocol.completion)
        up += self._writes * on_link(protocol.data_request)
        down, last = on_link(*protocol.submission[::2]), on_link(protocol.acknowledgement)
        self._link_bytes = data + up + down
        own_way = np.where(self._writes, down + last, up)
        self._link_load = data + own_way if protocol.duplex else self._link_bytes

    def __call__(self, changes: Mapping[str, Reals]) -> tuple[Reals, Reals]:
        """The IOPS and the 99th percentile in seconds, for a column of values of each key."""
        key = {**vars(self._ssd), **changes}
        writes, depth = self._writes, self._depth
        (read_s, tail_s, reading), (write_s, writing) = self._reading(key), self._writing(key)
        firmware_s = np.where(writes, write_s, key["read_firmware_s"])
        cores = key["cores"]
        queues = [
            _Queue(self._link_load / key["link_bytes_per_s"], 1.0, 0.3 * self._random * ~writes),
            _Queue(key["command_interval_s"] + 0 * depth, 1.0, 0.1),
            _Queue(firmware_s / cores, cores, 0.5 * (1 - 1 / cores**2)),
            *(queue._replace(demand_s=queue.demand_s * ~writes) for queue in reading),
            *(queue._replace(demand_s=queue.demand_s * writes) for queue in writing),
        ]
        alone_s = (
            self._link_bytes / key["link_bytes_per_s"] + key["command_interval_s"] + firmware_s
        )
        alone_s += np.where(writes, key["write_overhead_s"], key["read_overhead_s"] + read_s)
        demand_s, servers, variability = (
            np.stack(np.broadcast_arrays(alone_s, *column)[1:])
            for column in zip(*queues, strict=True)
        )
        inside = np.minimum(depth, self._ssd.most_commands)
        others_s, scale_s = (
            demand_s * (inside - 1) / inside,
            variability * servers * demand_s + 1e-15,
        )
        low, high = np.zeros_like(alone_s), 1 / np.maximum(others_s.max(0), alone_s / inside)
        for _ in range(36):  # bisection
            iops = (low + high) / 2
            waits_s = scale_s * iops * others_s / (1 - iops * others_s)
            too_high = iops * (alone_s + waits_s.sum(0)) > inside
            low, high = np.where(too_high, low, iops), np.where(too_high, iops, high)
        iops = iops / (1 + ((iops * demand_s) ** _SHARPNESS).sum(0)) ** (1 / _SHARPNESS)
        # A wait at one of many servers is roughly exponential, with a chance r of any at all.
        load = np.maximum(iops * others_s, 0.01)
        waits_s = scale_s * load / (1 - load)
        beyond_s = np.maximum(waits_s * (np.log(100 * load) / load - 1), 0) * (1 - 1 / servers)
        return iops, depth / iops + np.sqrt((beyond_s**2).sum(0) + (tail_s * ~writes) ** 2)

    def _reading(self, key: Mapping[str, Reals]) -> tuple[Reals, Reals, list[_Queue]]:
        """A lone read's time in the flash, what a slow page adds to that, and its stations."""
        ssd = self._ssd
        unit = ssd.map_unit_bytes or 1
        nbytes = np.ceil(self._nbytes / unit) * unit
        pages, dies = np.ceil(nbytes / ssd.page_bytes), ssd.channels * key["dies_per_channel"]
        sending_s = nbytes / pages / key["channel_bytes_per_s"]
        decoding_s = (
            nbytes / pages / np.where(key["ecc_bytes_per_s"], key["ecc_bytes_per_s"], np.inf)
        )
        slow = fmean(latency > ssd.read_latency_s for latency in ssd.read_latencies_s)
        sensing_s = ssd.read_command_s + key["read_latency_s"] + slow * key["read_step_s"]

        def on_dies(together: Reals) -> Reals:
            planes = np.clip(together / dies, 1, ssd.planes_per_die)
            out_s = planes * sending_s
            busy_s = np.maximum(sensing_s, out_s) if ssd.cache_read else sensing_s + out_s
            return np.asarray(pages * busy_s / planes / dies)

        def spread(demand_s: Reals, parts: Reals | int, share: float) -> _Queue:
            servers = np.maximum(parts / pages, 1)
            return _Queue(demand_s, servers, share * self._random * (1 - 1 / servers**2))

        turns = np.ceil(pages / ssd.channels)
        alone_s = (
            sensing_s + sending_s + decoding_s + (turns - 1) * np.maximum(sending_s, decoding_s)
        )
        in_flight = np.where(self._random, pages, np.floor(self._depth * nbytes / ssd.page_bytes))
        queues = [
            spread(on_dies(in_flight), dies, 0.5),
            spread(pages * (sending_s + ssd.read_command_s) / ssd.channels, ssd.channels, 0.4),
            spread(pages * decoding_s / ssd.channels, ssd.channels, 0.2),
        ]
        return np.maximum(alone_s, on_dies(pages)), (1 - slow) * key["read_step_s"], queues

    def _writing(self, key: Mapping[str, Reals]) -> tuple[Reals, list[_Queue]]:
        """A write's firmware time, and the stations that drain the buffer."""
        ssd, rate = self._ssd, key["write_firmware_bytes_per_s"]
        row_bytes = ssd.planes_per_die * ssd.page_bytes
        nbytes = np.where(
            self._random, np.ceil(self._nbytes / ssd.unit_bytes) * ssd.unit_bytes, self._nbytes
        )
        rows = (nbytes + self._random * key["map_log_bytes"]) / row_bytes / ssd.channels
        sending_s = ssd.program_command_s + row_bytes / key["channel_bytes_per_s"]
        program_s = (
            key["program_latency_s"] + fmean(ssd.program_latencies_s) - ssd.program_latency_s
        )
        queues = [
            _Queue(rows * (sending_s + program_s) / key["dies_per_channel"]),
            _Queue(rows * sending_s),
        ]
        return key["write_firmware_s"] + self._nbytes / np.where(rate, rate, np.inf), queues
