"""`SsdConfig`: a drive's geometry, timings, FTL, DRAM, link and power."""

import math
from dataclasses import dataclass
from typing import Any, Self

from genstore.basis import assumed, fitted, published
from genstore.config import Config, option
from genstore.errors import ConfigError, choose
from genstore.ssd.link import NCQ, STANDARDS
from genstore.ssd.policies import SCHEDULERS, VICTIMS, DieScheduler, VictimPolicy
from genstore.ssd.presets import MQSIM, PREMISE, PRESETS

MAP_ENTRY_BYTES = 4  # GenStore 4.4, for a page or a block set

_DRIVES, _GEOMETRY = published("GenStore 3.1"), published("GenStore 4.2.2")
_ARRAY = assumed("usual for 3D NAND; GenStore gives no timings", 0.5, 1.75)
_POWER, _FRESH = assumed("no paper gives it"), assumed("a clean, freshly written drive", 1, 1)
_SSD_H_LINK_BYTES_PER_S = _DRIVES.of(7e9)
_LINK_SHAPE = ("link_lanes", "link_payload_bytes", "link_overhead_bytes")
# By bits in a cell: the sensings that each type of page takes beyond the fastest. The usual Gray
# codes take 1-2 for MLC, 2-3-2 for TLC and 4-4-3-4 for QLC.
_FURTHER_SENSINGS = {1: (0,), 2: (0, 1), 3: (0, 1, 0), 4: (1, 1, 0, 1)}


@dataclass(frozen=True)
class SsdConfig(Config):
    """The parameters of a simulated drive. The defaults are those of GenStore's SSD-H.

    Sizes, times and rates take numbers in bytes and seconds, or text such as "1.2 GB/s". The
    manual's list of configuration keys gives each key's range, default and source.

    Attributes:
        name: The drive's label in summaries.
        channels: Flash channels: the buses between the controller and the dies.
        dies_per_channel: Dies that share one channel.
        planes_per_die: Planes of a die, which one multi-plane command works on at once.
        blocks_per_plane: Erase blocks in a plane, spare ones included.
        pages_per_block: Pages in an erase block.
        page_bytes: Size of a flash page.
        channel_bytes_per_s: Bandwidth of one channel.
        read_latency_s: Time to sense a page of the fastest type, tR.
        program_latency_s: Time to program a page of the fastest type, tPROG.
        erase_latency_s: Time to erase a block, tBERS.
        read_command_s: Time that a one-plane read command holds the channel.
        read_command_extra_plane_s: What each further plane adds to a read command.
        program_command_s: Time that a one-plane program command holds the channel, without data.
        program_command_extra_plane_s: What each further plane adds to a program command.
        erase_command_s: Time that an erase command holds the channel, for each plane.
        cache_read: Whether a die senses its next page while the last is still being sent.
        arbitration: Whether a channel first serves waiting commands or pages that were read.
        scheduler: How a die picks its next operation: the oldest, or host reads first.
        bits_per_cell: 1 for SLC up to 4 for QLC. There are as many page types.
        read_step_s: Added to tR for page types that need one more sensing.
        program_step_s: Added to tPROG from each page type to the next.
        ecc_bytes_per_s: Throughput of each channel's error-correction decoder; 0 for no delay.
        max_suspends: How often reads that the scheduler prefers may suspend one program or erase.
        suspend_s: Time to suspend a program or erase.
        map_unit_bytes: Mapping granularity of the flash translation layer (FTL); 0 for a page.
        map_log_bytes: FTL journal data programmed for each write over 64 MiB from the last.
        write_buffer_bytes: DRAM in which a host write completes before it is programmed.
        command_interval_s: Time to take in a host command, one at a time. It caps IOPS.
        read_firmware_s: Time on one controller core for each host read.
        write_firmware_s: Time on one controller core for each host write.
        write_firmware_bytes_per_s: Rate at which that core also handles a write's data; 0 for no
            delay.
        read_overhead_s: Latency added to each host read that occupies no hardware, such as the
            driver's.
        write_overhead_s: The same for each write or TRIM.
        spare_fraction: Over-provisioning: the share of raw capacity that the host cannot address.
        gc_free_fraction: Garbage collection starts below this share of free blocks in a plane.
        gc_min_free_blocks: It also starts below this number of them.
        gc_victim: How garbage collection picks a block: by least valid data, or also by age.
        read_disturb_limit: Reads of a block after which its data is rewritten elsewhere.
        mode: Whether an in-storage job has the drive to itself, or shares it with block I/O.
        dirty_map_fraction: Share of the page map to flush on entering accelerator mode.
        aged_fraction: Share of each dataset that needs a retention refresh before a job.
        prior_block_reads: Reads that a dataset's blocks have had before the job, for read disturb.
        dram_bytes: Capacity of the drive's DRAM, for maps, buffers and a job's tables.
        dram_bytes_per_s: Bandwidth of that DRAM.
        dram_access_bytes: Burst size: the least that one random access transfers.
        dram_accesses_per_s: Limit on random accesses, such as hash-table lookups.
        buffer_batches: Size of each buffer between stages, in pages for each plane of the drive.
        link: The host interface and its generation, which give the `link_*` keys their defaults.
        link_lanes: PCIe lanes; 1 for SATA.
        link_payload_bytes: The most data in one packet.
        link_overhead_bytes: Header and framing of one packet.
        link_bytes_per_s: Usable bandwidth one way, with full packets. Unless given too, it is
            derived anew when `link` or the three keys above change.
        queue_entries: Most host commands outstanding in a queue. SATA allows 32.
        cores: Controller cores, which run firmware and the stages in placement `cores`.
        core_speed: Speed of a controller core, as a multiple of a host core's.
        core_active_watts: Power of one busy controller core.
        core_idle_watts: Power of one idle controller core.
        die_active_watts: Power of one busy die.
        die_idle_watts: Power of one idle die.
        channel_active_watts: Power of one busy channel.
        channel_idle_watts: Power of one idle channel.
        dram_active_watts: Power of the busy DRAM.
        dram_idle_watts: Power of the idle DRAM.
        link_active_watts: Power of the link while it transfers one way.
        link_idle_watts: Power of the idle link.
        controller_watts: Constant power of the rest of the controller.
        fidelity: Whether to simulate every die (`page`), or one channel for all (`burst`), which
            is faster. `auto` takes `page` for small jobs and shared drives.

    Examples:
        >>> import genstore as gs
        >>> drive = gs.SsdConfig.preset("ssd-l").replace(channels=32, page_bytes="8 KiB")
        >>> drive.link, drive.dies, drive.page_bytes
        ('sata3', 128, 8192)
    """

    section = "ssd"

    name: str = "ssd-h"

    channels: int = option(16, _DRIVES, most=1024)
    dies_per_channel: int = option(4, _GEOMETRY, most=64)
    planes_per_die: int = option(2, _GEOMETRY, most=16)
    blocks_per_plane: int = option(2731, published("4 TiB, for the 4 TB of GenStore 4.1"))
    pages_per_block: int = option(768, published("GenStore 4.4"))
    page_bytes: int = option(16384, _GEOMETRY, least=512)
    channel_bytes_per_s: float = option(1.2e9, _DRIVES)

    read_latency_s: float = option(52.5e-6, _ARRAY)
    program_latency_s: float = option(700e-6, _ARRAY)
    erase_latency_s: float = option(3.5e-3, _ARRAY)
    read_command_s: float = option(290e-9, MQSIM, zero=True)
    read_command_extra_plane_s: float = option(650e-9, MQSIM, zero=True)
    program_command_s: float = option(361e-9, MQSIM, zero=True)
    program_command_extra_plane_s: float = option(816e-9, MQSIM, zero=True)
    erase_command_s: float = option(220e-9, MQSIM, zero=True)
    cache_read: bool = option(False, MQSIM)
    arbitration: str = option(
        "commands_first",
        fitted(
            "the papers' saturated channels; MQSim sends data first, and its dies form a convoy"
        ),
        choices=["commands_first", "data_out_first"],
    )
    scheduler: str | DieScheduler = option("fifo", choices=list(SCHEDULERS), own=True)

    # What real drives have beyond the papers' and MQSim's. At these defaults, each is off.
    bits_per_cell: int = option(1, most=4)
    read_step_s: float = option(0.0, zero=True)
    program_step_s: float = option(0.0, zero=True)
    ecc_bytes_per_s: float = option(0.0, zero=True)
    max_suspends: int = option(0, zero=True)
    suspend_s: float = option(0.0, zero=True)
    map_unit_bytes: int = option(0, zero=True, least=512)
    map_log_bytes: int = option(0, zero=True)
    write_buffer_bytes: int = option(0, zero=True)
    command_interval_s: float = option(0.0, zero=True)
    read_firmware_s: float = option(0.0, zero=True)
    write_firmware_s: float = option(0.0, zero=True)
    write_firmware_bytes_per_s: float = option(0.0, zero=True)
    read_overhead_s: float = option(0.0, zero=True)
    write_overhead_s: float = option(0.0, zero=True)

    spare_fraction: float = option(0.07, MQSIM, zero=True, most=0.9)
    gc_free_fraction: float = option(0.05, MQSIM, zero=True, most=1)
    gc_min_free_blocks: int = option(10, MQSIM, least=2)
    gc_victim: str | VictimPolicy = option("greedy", choices=list(VICTIMS), own=True)
    read_disturb_limit: int = option(100_000, assumed("reads of a block between erases", 1, 1))

    mode: str = option("accelerator", choices=["accelerator", "shared"])
    dirty_map_fraction: float = option(0.0, _FRESH, zero=True, most=1)
    aged_fraction: float = option(0.0, _FRESH, zero=True, most=1)
    prior_block_reads: int = option(0, _FRESH, zero=True)

    dram_bytes: int = option(4 * 2**30, published("GenStore 4.1"))
    dram_bytes_per_s: float = option(51.2e9, PREMISE.but(low=16 / 51.2))
    dram_access_bytes: int = option(8, PREMISE.but(high=8))
    dram_accesses_per_s: float = option(6.4e9, PREMISE.but(low=0.2 / 6.4))
    buffer_batches: int = option(2, _GEOMETRY, most=1024)

    link: str = option("pcie4", _DRIVES, choices=list(STANDARDS))
    link_lanes: int = option(None, most=32)
    link_payload_bytes: int = option(None)
    link_overhead_bytes: int = option(None, zero=True)
    link_bytes_per_s: float = option(None)
    queue_entries: int = option(512, MQSIM, most=65535)

    cores: int = option(4, published("MetaStore VI-A"))
    core_speed: float = option(0.05, assumed("an in-order 32-bit core beside a host's, with SIMD"))

    core_active_watts: float = option(0.0685, published("MetaStore VI-D"), zero=True)
    core_idle_watts: float = option(0.0, _POWER, zero=True)
    die_active_watts: float = option(0.08, _POWER, zero=True)
    die_idle_watts: float = option(0.005, _POWER, zero=True)
    channel_active_watts: float = option(0.15, _POWER, zero=True)
    channel_idle_watts: float = option(0.02, _POWER, zero=True)
    dram_active_watts: float = option(2.0, _POWER, zero=True)
    dram_idle_watts: float = option(0.3, _POWER, zero=True)
    link_active_watts: float = option(1.5, _POWER, zero=True)
    link_idle_watts: float = option(0.3, _POWER, zero=True)
    controller_watts: float = option(0.0, zero=True)

    fidelity: str = option("auto", choices=["auto", "page", "burst"])

    def __post_init__(self) -> None:
        values = vars(self)  # a frozen dataclass can be completed only this way
        standard = STANDARDS[choose("ssd.link", self.link, STANDARDS)]
        usual = (standard.lanes, standard.payload_bytes, standard.overhead_bytes)
        for key, value in zip(_LINK_SHAPE, usual, strict=True):
            if values[key] in (None, value):
                values[key] = assumed("usual for the link; MQSim's overhead", 1, 1).of(value)
        rate_given = values["link_bytes_per_s"] is not None
        if not rate_given:
            values["link_bytes_per_s"] = _SSD_H_LINK_BYTES_PER_S
        super().__post_init__()
        if standard.protocol is NCQ and self.link_lanes != 1:
            raise ConfigError("SATA has one lane: for more, set ssd.link to a PCIe, such as pcie4")
        if self.page_bytes % self.unit_bytes:
            raise ConfigError("ssd.map_unit_bytes must divide ssd.page_bytes, or be 0 for a page")
        if self.bits_per_cell == 1 and (self.read_step_s or self.program_step_s):
            raise ConfigError("all pages are of one type: for steps, raise ssd.bits_per_cell")
        if not rate_given and self._link != ("pcie4", *usual):
            share = self.link_payload_bytes / (self.link_payload_bytes + self.link_overhead_bytes)
            values["link_bytes_per_s"] = standard.lane_bytes_per_s * self.link_lanes * share
            self._bases["link_bytes_per_s"] = published("the link's standard")  # type: ignore[attr-defined]

    def replace(self, **changes: Any) -> Self:
        """A copy with some keys changed. A new `link` resets `link_bytes_per_s`, unless given."""
        if not changes:
            return self
        link = choose("ssd.link", changes.get("link", self.link), STANDARDS)
        if STANDARDS[link].protocol is not STANDARDS[self.link].protocol:
            changes = dict.fromkeys(_LINK_SHAPE) | changes
        changed = super().replace(**changes)
        if changed._link != self._link and "link_bytes_per_s" not in changes:
            return changed.replace(link_bytes_per_s=None)
        return changed

    @property
    def _link(self) -> tuple[str, int, int, int]:
        return self.link, self.link_lanes, self.link_payload_bytes, self.link_overhead_bytes

    @classmethod
    def preset(cls, name: str) -> "SsdConfig":
        """A paper's drive, such as "ssd-l", or a real one, such as "980-pro"."""
        name = choose("drive preset", name, PRESETS)
        return cls().replace(name=name, **PRESETS[name])

    @property
    def dies(self) -> int:
        return self.channels * self.dies_per_channel

    @property
    def read_latencies_s(self) -> tuple[float, ...]:
        """The read latency of each page type, such as TLC's three. Pages cycle through them."""
        steps = _FURTHER_SENSINGS[self.bits_per_cell]
        return tuple(self.read_latency_s + step * self.read_step_s for step in steps)

    @property
    def program_latencies_s(self) -> tuple[float, ...]:
        steps = range(self.bits_per_cell)
        return tuple(self.program_latency_s + step * self.program_step_s for step in steps)

    @property
    def has_firmware(self) -> bool:
        return bool(self.read_firmware_s + self.write_firmware_s + self.write_firmware_bytes_per_s)

    @property
    def has_rhythms(self) -> bool:
        """Whether the dies of a sequential read can fall into periodic orders of unequal speed.

        Its time can then jump with a tiny change of size. That cannot happen if each die senses a
        page within the time that the other dies of its channel take to send theirs.
        """
        sending_s = self.planes_per_die * self.page_bytes / self.channel_bytes_per_s
        is_hidden = (self.dies_per_channel - 1) * sending_s >= self.read_latency_s
        is_plain = self.arbitration == "commands_first" and not self.cache_read
        return not (is_hidden and is_plain and self.buffer_batches > 1) or self.read_step_s > 0

    @property
    def most_commands(self) -> int:
        return min(self.queue_entries, STANDARDS[self.link].protocol.most_entries)

    def link_seconds(self, nbytes: int) -> float:
        # The usable rate is that of full packets, so a short one costs more for each byte.
        payload, overhead = self.link_payload_bytes, self.link_overhead_bytes
        on_the_wire = nbytes + -(-nbytes // payload) * overhead
        return on_the_wire * payload / (payload + overhead) / self.link_bytes_per_s

    @property
    def unit_bytes(self) -> int:
        return self.map_unit_bytes or self.page_bytes

    @property
    def stripe_bytes(self) -> int:
        """The size of a stripe: one multi-plane read on one die of every channel."""
        return self.channels * self.planes_per_die * self.page_bytes

    @property
    def batch_bytes(self) -> int:
        """The size of a batch, the unit of buffering: one page from every plane of the drive."""
        return self.stripe_bytes * self.dies_per_channel

    @property
    def capacity_bytes(self) -> int:
        """The raw capacity of the flash, over-provisioning included."""
        return self.batch_bytes * self.pages_per_block * self.blocks_per_plane

    @property
    def logical_pages(self) -> int:
        return max(
            math.floor(self.capacity_bytes // self.page_bytes * (1 - self.spare_fraction)), 1
        )

    @property
    def logical_bytes(self) -> int:
        """The capacity that the host can address."""
        return self.logical_pages * self.page_bytes

    @property
    def page_map_bytes(self) -> int:
        return self.logical_bytes // self.unit_bytes * MAP_ENTRY_BYTES

    @property
    def gc_trigger_blocks(self) -> int:
        """A plane collects garbage when it has fewer free blocks than this."""
        return max(int(self.blocks_per_plane * self.gc_free_fraction), self.gc_min_free_blocks)
