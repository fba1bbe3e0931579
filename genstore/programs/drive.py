"""`Insider`: an interactive simulation, whose clock advances while the user's code waits for it."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

from genstore import quantities
from genstore.deferred import pd
from genstore.errors import ConfigError, unknown, warn
from genstore.io.output import Outputs
from genstore.io.paths import PathLike
from genstore.jobs.context import Job
from genstore.programs import extents, session as sessions, tenants
from genstore.programs.cluster import Cluster, Slot, Slots, numbered
from genstore.programs.extents import Extent
from genstore.programs.program import Program
from genstore.programs.session import Inputs, Session
from genstore.programs.streams import Background, FileStream, Reading, Writing
from genstore.programs.tenants import OrdinaryIo, Tenant
from genstore.programs.virtual_file import Reader, VirtualFile, Writer
from genstore.system.config import Settings, SsdChoice
from genstore.system.machine import Machine
from genstore.system.patterns import Pattern
from genstore.system.run import Run

_WRITES: dict[str | int, bool] = dict.fromkeys(["r", "rb", os.O_RDONLY], False)
_WRITES |= dict.fromkeys(["w", "wb", os.O_WRONLY], True)


@dataclass
class _Registered:
    """A virtual file's entry in the mapping file. It has `slot` until it is first opened."""

    program: Program
    inputs: dict[str, list[Extent]]
    slot: Slot | None = None


class Insider:
    r"""A simulated INSIDER drive, whose programs your code reads and writes as virtual files.

    Your code plays the host, from one thread. Simulated time passes only inside these methods and
    those of the virtual files. Every open file or background workload is a tenant of the drive. As
    a context manager, it waits for background tenants at the end, and closes what is still open.

    Args:
        ssd, host, settings: The system, as for any `job`.
        slots: How many programs can be loaded at once, in equal shares of the FPGA; or a dict for
            each slot with some of luts, flip_flops, brams and dsps.
        reconfiguration_s: The time to load a program. By default it grows with the slot.

    Examples:
        >>> import genstore as gs
        >>> @gs.program(record="line")
        ... def headers(lines, out):
        ...     out.write([line for line in lines.read() if line.startswith(b">")])
        >>> with gs.Insider() as drive:
        ...     name = drive.reg_virt_file(gs.example("lambda.fa.gz"), headers)
        ...     with drive.vopen(name) as file:
        ...         print(file.read())
        b'>NC_001416\n'
        >>> round(drive.now, 2)  # simulated seconds, mostly for loading the program
        0.25
    """

    def __init__(
        self,
        ssd: SsdChoice = "insider",
        *,
        host: PathLike = "insider",
        settings: Settings | None = None,
        slots: Slots = 3,
        reconfiguration_s: float | str | None = None,
    ) -> None:
        with Job({"ssd": ssd, "host": host, "settings": settings}) as job:
            config, self._outputs = job.system, [job.outputs]
        self._machine = Machine(config.changed(settings={"ssd.mode": "shared"}))
        self._clock = self._machine.clock
        self._machine.drive.flash.in_step = config.ssd.fidelity != "page"
        self._cluster = Cluster(self._clock, slots, reconfiguration_s)
        self._mappings: dict[str, _Registered] = {}
        self._tenants: list[Tenant] = []
        self._background: list[Tenant] = []
        self._files: list[Reader | Writer] = []
        self._latest: FileStream | None = None
        self._uses: Counter[str] = Counter()

    @property
    def now(self) -> float:
        """The simulated seconds since the system was made."""
        return float(self._clock.now)

    def reg_virt_file(self, files: Inputs, program: Program) -> str:
        """Register a virtual file, which is `files` seen through `program`, and return its name.

        It waits for a free slot of the FPGA, and loads the program into it.

        Args:
            files: As for `Program.run`: a path, a list of paths and (path, offset, length), or a
                dict of those.
        """
        if not isinstance(program, Program):
            raise ConfigError(f"{program!r} is no drive program: decorate it with genstore.program")
        mapping = _Registered(program, sessions.inputs_of(program._modules[0], files))
        mapping.slot = self._slot_for(program)
        name = numbered(program.name, self._uses)
        self._mappings[name] = mapping
        return name

    def vopen(
        self, name: str, mode: str | int = "rb", *, user: int | None = None, **params: Any
    ) -> Any:
        """Open a virtual file as a binary file object, for reading ("rb") or writing ("wb").

        Args:
            user: The uid whose file permissions apply too, if it is not the process's own.
            params: Sent to the program, as by `send_params`.
        """
        if mode not in _WRITES:
            raise ConfigError(f"mode is 'rb' or 'wb', not {mode!r}; for text, use io.TextIOWrapper")
        file: Reader | Writer
        with self._opening(name) as (mapping, slot, real), ExitStack() as undo:
            modules = mapping.program._modules
            if _WRITES[mode]:
                target = mapping.program._only(mapping.inputs)
                outputs = self._outputs_for(real, sessions.paths(modules, {}))
                write = real.enter_context(extents.sink(target, outputs, user))
                session = Session(modules, ["the written data"], params)
                writing = Writing(self._machine, self._tenant_name(name), slot, session, real)
                undo.callback(writing.end, ConfigError("it could not be opened"))
                writing.begin(write)
                file = Writer(writing, self._touch)
            else:
                sources = sessions.open_sources(modules[0], mapping.inputs, user)
                session = Session(modules, [source.name for source in sources.values()], params)
                reading = Reading(self._machine, self._tenant_name(name), slot, session, real)
                undo.callback(reading.end)
                reading.begin(sources)
                file = Reader(reading, self._touch)
            undo.pop_all()
        self._tenants.append(file._stream)
        self._files = [other for other in self._files if not other.closed] + [file]
        return file

    def send_params(self, file: VirtualFile, *values: Any, **named: Any) -> None:
        """Send a file's program its parameters, in order or by name. Further sets are queued."""
        self._own(file)
        if isinstance(file, Writer) and not file._stream.session.missing:
            file._pass_on()
        file._stream.send(values, named)

    def vread(self, file: VirtualFile, count: int = -1) -> bytes:
        """Read `count` bytes of the program's output, or all. Returns fewer only at the end."""
        return self._own(file).read(count)

    def vwrite(self, file: VirtualFile, data: Any) -> int:
        """Send bytes or an array through the program. Waits only while the buffers are full."""
        return self._own(file).write(data)

    def vsync(self, file: VirtualFile) -> None:
        """Wait until the program's output for all that was written is on the simulated flash."""
        self._own(file).flush()

    def vclose(self, file: VirtualFile) -> int:
        """Close a file and free its slot. Returns the bytes written to the real file."""
        self._own(file, even_closed=True).close()
        stream = file._stream
        return stream.session.bytes_out if isinstance(file, Writer) and not stream.failure else 0

    def compute(self, seconds: float | str) -> None:
        """Spend `seconds` of simulated time on the host's CPU, while the drive goes on.

        It counts towards the run of the open file that was read or written last.
        """
        seconds = quantities.duration("seconds", seconds)
        done = self._machine.cpu.hold(seconds)
        self._clock.run_until(lambda: done.processed, "the host")
        if self._latest is not None and not self._latest.is_over:
            self._latest.declare(seconds)

    def start(
        self,
        name: str,
        *,
        out: PathLike | None = None,
        after: float | str = 0,
        user: int | None = None,
        **params: Any,
    ) -> None:
        """Have another process read a virtual file to its end, from `after` seconds on.

        What it reads goes to the real file `out`, or nowhere.
        """
        after_s = quantities.duration("after", after)
        with self._opening(name) as (mapping, slot, real):
            modules = mapping.program._modules
            sources = sessions.open_sources(modules[0], mapping.inputs, user)
            session = Session(modules, [source.name for source in sources.values()], params)
            session.check_ready()
            outputs = self._outputs_for(real, sessions.paths(modules, mapping.inputs))
            write = (lambda _: None) if out is None else outputs.open(out).write
            stream = Background(self._machine, self._tenant_name(name), slot, session, real)
            stream.begin(sources, lambda data: write(data.data), after_s)
        self._add_background(stream)

    def start_io(
        self, *, after: float | str = 0, seconds: float | str | None = None, **pattern: Any
    ) -> None:
        """Have another process do block I/O beside the programs, from `after` seconds on.

        Args:
            seconds: How long it goes on submitting. By default, until its `requests` are done.
            pattern: As for `block_io`: pattern, write_fraction, trim_fraction, request_bytes,
                queue_depth, rate_iops, arrivals, requests and seed.
        """
        if "warmup_requests" in pattern:
            raise ConfigError("a drive that is in use takes no warmup_requests")
        limit_s = math.inf if seconds is None else quantities.positive("seconds", seconds, "_s")
        endless = {} if seconds is None else {"requests": 2**62}
        loop, after_s = Pattern().replace(**endless | pattern), quantities.duration("after", after)
        loop.check(self._machine.drive.config)
        self._machine.drive.flash.in_step = False
        name = numbered("ordinary I/O", self._uses)
        self._add_background(OrdinaryIo(self._machine, name, loop, after_s, limit_s))

    def wait(self) -> dict[str, Run]:
        """Wait for all that was started, and return the programs' runs by their tenants' names.

        One that failed is left out, with a warning.
        """
        runs = {}
        while self._background:
            tenant = self._background[0]
            self._clock.run_until(lambda: self._background[0].is_over, tenant.name)
            del self._background[0]
            if tenant.failure is not None:
                warn(f"{tenant.name}: {tenant.failure}")
            elif isinstance(tenant, FileStream):
                runs[tenant.name] = tenant.run
        return runs

    def tenants(self) -> "pd.DataFrame":
        """A row for each tenant (a workload on the drive): time, flash bytes, rate, slow-down."""
        return tenants.report(self._tenants)

    def rates(self, intervals: int = 100) -> "pd.DataFrame":
        """Each tenant's bytes a second on flash, in equal intervals indexed by their starts."""
        return tenants.rates(self._tenants, quantities.whole("intervals", intervals))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                for file in self._files:
                    file.close()
                self.wait()
                for unit in self._machine.config.units.keys() - self._cluster.unit_names.keys():
                    message = (
                        f"the settings of units.{unit} had no effect: no program has that unit"
                    )
                    warn(message)
        finally:
            for tenant in self._tenants:
                if isinstance(tenant, FileStream):
                    tenant.end(error or ConfigError("the drive was shut down before its end"))

    def __repr__(self) -> str:
        name, now = self._machine.drive.config.name, quantities.show(self.now, "s")
        return f"<INSIDER system on {name}, at {now} of simulated time>"

    @contextmanager
    def _opening(self, name: str) -> Iterator[tuple[_Registered, Slot, ExitStack]]:
        """A slot for the file, and a stack for its real files. A failure gives both back."""
        if name not in self._mappings:
            raise unknown("virtual file", name, self._mappings)
        mapping, real = self._mappings[name], ExitStack()
        slot, mapping.slot = mapping.slot or self._slot_for(mapping.program), None
        try:
            yield mapping, slot, real
        except BaseException as error:
            slot.is_free = True
            real.__exit__(type(error), error, None)
            raise

    def _outputs_for(self, real: ExitStack, inputs: Sequence[PathLike]) -> Outputs:
        """They spare the configuration's files, and those of the other tenants that write."""
        outputs = real.enter_context(Outputs(inputs, self._outputs))
        self._outputs.append(outputs)
        real.callback(self._outputs.remove, outputs)
        return outputs

    def _slot_for(self, program: Program) -> Slot:
        return self._cluster.take(program, program.name, program._resources)

    def _tenant_name(self, name: str) -> str:
        """A virtual file's name, with a number if it has been opened before."""
        taken = any(tenant.name == name for tenant in self._tenants)
        return numbered(self._mappings[name].program.name, self._uses) if taken else name

    def _add_background(self, tenant: Tenant) -> None:
        self._tenants.append(tenant)
        self._background.append(tenant)

    def _touch(self, stream: FileStream) -> None:
        self._latest = stream

    def _own(self, file: VirtualFile, even_closed: bool = False) -> Reader | Writer:
        if not isinstance(file, Reader | Writer) or file._stream not in self._tenants:
            raise ConfigError(f"{file!r} is not a file that this drive's vopen gave")
        if file.closed and not even_closed:
            raise ConfigError(f"{file.name} is closed")
        return file
