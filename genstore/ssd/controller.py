"""What the controller does for ordinary I/O: its firmware, the FTL, the write buffer and ECC."""

from functools import partial

import simpy

from genstore.sim.clock import Moment, Process, fire
from genstore.sim.wire import Gang, Wire
from genstore.ssd.config import SsdConfig
from genstore.ssd.flash import Countdown, Flash
from genstore.ssd.ftl import Ftl, Orders
from genstore.ssd.operation import HOST_READ, HOST_WRITE, PROGRAM, Done, FlashOperation
from genstore.ssd.scheduler import Submit, at_once
from genstore.ssd.write_buffer import WriteBuffer


class Controller:
    """One for the drive, behind all of its host queues.

    Attributes:
        front_end: Takes in one command at a time.
        cores: Each owns a hashed share of the addresses, and runs the firmware for those.
        buffer: The write buffer, if there is one.
        decoders: The ECC engine of each channel, if decoding takes time.
    """

    def __init__(self, env: simpy.Environment, config: SsdConfig, flash: Flash, ftl: Ftl) -> None:
        self._env, self._config, self._dies, self.ftl = env, config, flash.dies, ftl
        self.front_end = Wire(env, 0)
        self.cores = Gang(env, [Wire(env, 0) for _ in range(config.cores * config.has_firmware)])
        rate = config.ecc_bytes_per_s
        self.decoders = Gang(env, [Wire(env, rate) for _ in range(config.channels * bool(rate))])
        self._ecc = self.decoders.wires
        self.buffer = WriteBuffer(env, config, ftl) if config.write_buffer_bytes else None

    def accept(self, write: bool, offset: int) -> Process:
        """From a command's arrival until its data can move."""
        config = self._config
        if config.command_interval_s:
            yield self.front_end.hold(config.command_interval_s)
        if seconds := config.write_firmware_s if write else config.read_firmware_s:
            yield self._core(offset).hold(seconds)

    def read(self, offset: int, nbytes: int, submit: Submit) -> simpy.Event:
        """Fires when the data is in DRAM."""
        orders = self.ftl.translate(False, offset, nbytes)
        if self.buffer:
            orders = self.buffer.misses(orders)
        if submit is at_once:
            return self._issue(orders)
        return submit(nbytes, partial(self._issue, orders))

    def write(self, offset: int, nbytes: int, submit: Submit) -> Process:
        """Ends when the data is in the write buffer; or without one, when it is programmed."""
        if rate := self._config.write_firmware_bytes_per_s:
            yield self._core(offset).hold(nbytes / rate)
        if self.buffer:
            yield from self.buffer.write(offset, nbytes, partial(self._drain, submit))
            return
        orders = self.ftl.translate(True, offset, nbytes)
        if self._config.map_unit_bytes:
            orders += self.ftl.seal()
        yield submit(nbytes, partial(self._issue, orders))

    def fill_buffer(self, offset: int) -> Process:
        """Leave the write buffer full, as a long run of writes may."""
        if self.buffer:
            nbytes = self._config.write_buffer_bytes
            yield from self.buffer.write(offset, nbytes, partial(self._drain, at_once))

    def flush(self, submit: Submit, pad: bool) -> Process:
        """Ends when every write that has completed is on the flash, if rows may be padded."""
        if self.buffer:
            yield from self.buffer.flush(partial(self._drain, submit), pad)

    def _drain(self, submit: Submit, orders: Orders) -> None:
        if operations := [operation for _, each in orders for operation in each]:
            nbytes = sum(operation.nbytes for operation in operations if _is_the_hosts(operation))
            submit(nbytes, partial(self._issue, orders))

    def _issue(self, orders: Orders) -> simpy.Event:
        """Fires when the host's own operations have ended."""
        if len(orders) == 1 and len(orders[0][1]) == 1 and not (self.buffer or self._ecc):
            number, (operation,) = orders[0]  # most requests, which take this shorter way
            only: Moment = Moment()
            only.env, only.callbacks = self._env, []
            self._dies[number].start(operation, partial(fire, only))
            return only
        ended = Countdown(self._env)
        tick = ended.tick
        for number, operations in orders:
            die = self._dies[number]
            for operation in operations:
                done: Done | None = None
                if operation.source == HOST_READ:
                    done = self._decoded(number, operation, tick) if self._ecc else tick
                elif _is_the_hosts(operation):
                    done = self.buffer.releasing(number, operation, tick) if self.buffer else tick
                ended.left += done is not None
                die.submit(operation, done)
        return ended if ended.left else self._env.timeout(0)

    def _decoded(self, die: int, read: FlashOperation, done: Done) -> Done:
        decoder = self._ecc[die % len(self._ecc)]
        return lambda _: decoder.move(read.nbytes).callbacks.append(done)

    def _core(self, offset: int) -> Wire:
        mixed = (offset >> 12) * 0x9E3779B97F4A7C15 % 2**64  # two rounds of SplitMix64
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        return self.cores.wires[(mixed >> 32) % len(self.cores.wires)]


def _is_the_hosts(operation: FlashOperation) -> bool:
    return operation.kind == PROGRAM and operation.source == HOST_WRITE
