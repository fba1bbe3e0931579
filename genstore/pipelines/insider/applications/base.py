"""The base of INSIDER's applications: a drive program, a host part and a data generator."""

import abc
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from genstore import quantities
from genstore.config import Config
from genstore.io.output import Outputs
from genstore.io.paths import PathLike
from genstore.jobs import Job, job
from genstore.programs import PIECE_BYTES, Inputs, Resources
from genstore.programs.program import Program, program
from genstore.system.run import Run

# INSIDER 5.5 times software by its instructions at perfect IPC. The host's Xeon E5-2686 v4 retires
# four in each cycle of 2.3 GHz. Each application counts those of a plain scalar loop.
INSTRUCTIONS_PER_S = 4 * 2.3e9

Draw = np.random.Generator


@dataclass(frozen=True)
class Application(Config, abc.ABC):
    """A drive program, the host's part of the same job, and a generator of their data."""

    _resources: ClassVar[Resources]  # INSIDER's Table 6
    _writes: ClassVar = False

    @property
    @abc.abstractmethod
    def program(self) -> Program:
        """The part that runs in the drive, for virtual files."""

    @property
    @abc.abstractmethod
    def params(self) -> dict[str, Any]:
        """Values for the program's parameters that suit the generated data."""

    def generate(self, path: PathLike, size: int | str = "16 MB", seed: int = 0) -> None:
        """Write random data of about `size` bytes, the same for the same `seed`."""
        nbytes = quantities.whole("size", size, "bytes")
        with Outputs() as outputs:
            output = outputs.open(path, compress=False)
            for part in self._data(nbytes, np.random.default_rng(seed)):
                output.write(part if isinstance(part, bytes) else part.tobytes())

    @job(inputs="files", outputs="out")
    def run(
        self,
        job: Job,
        files: Inputs,
        *,
        out: PathLike | None = None,
        write: bool | None = None,
        ssd: Any = "insider",
        host: PathLike = "insider",
        **params: Any,
    ) -> Run:
        """The whole job, with the options of `Program.run`. `result` is the answer.

        Parameters that are left out are those of `params`.
        """
        (files, own), host_part = self._prepared(files), self._host_part()
        whole = self.program | host_part if host_part else self.program
        writes = self._writes if write is None else write
        (run,) = job.run(whole.pipeline(job, files, out, writes, self.params | params | own))
        if run.result.data is not None:
            run.result = self._answer(run.result.data)
        return run

    def _prepared(self, files: Inputs) -> tuple[Inputs, dict[str, Any]]:
        """What the program is to read, and the parameters that follow from that."""
        return files, {}

    @abc.abstractmethod
    def _data(self, nbytes: int, draw: Draw) -> Iterator[Any]: ...

    def _host_part(self) -> Program | None:
        return None

    def _answer(self, data: bytes) -> Any:
        return data

    def _in_drive(self, function: Callable[..., Any], **declared: Any) -> Program:
        made: Program = program(function, name=self.section, **asdict(self._resources), **declared)
        return made


def on_host(function: Callable[..., Any], instructions_per_byte: float, **declared: Any) -> Program:
    """The host's part of an application."""
    speed = INSTRUCTIONS_PER_S / instructions_per_byte
    made: Program = program(function, host_bytes_per_s=speed, **declared)
    return made.on_host()


def portions(nbytes: int, record_bytes: int) -> Iterator[int]:
    """Numbers of records, which together fill `nbytes` and each about a piece."""
    total, most = max(1, nbytes // record_bytes), max(1, PIECE_BYTES // record_bytes)
    return (min(most, total - first) for first in range(0, total, most))
