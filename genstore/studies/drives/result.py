"""A fitted drive, its errors and its file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple

from genstore.basis import Basis
from genstore.deferred import pd
from genstore.errors import ConfigError
from genstore.io.lines import as_text
from genstore.io.measurements import RESULTS, Measurement
from genstore.ssd.config import SsdConfig
from genstore.studies.drives.rows import ERRORS, Simulated
from genstore.studies.drives.search import Advice
from genstore.studies.sweeps import keys
from genstore.system import summary
from genstore.system.result import Result

_FIO_PATTERNS = {"random": "rand", "sequential": ""}
_LABELS = {"iops": "IOPS", "p99_latency": "p99 latency", "watts": "power"}
_FIT = Basis("fitted", "the drive's own measurements", 0.85, 1.15)
_COUNT, _COUNTS = (
    _FIT.but(low=1, high=1),
    ("channels", "dies_per_channel", "planes_per_die", "cores"),
)


class DriveFit(Result):
    """The result of `fit_drive`. Print it for the fitted keys, errors and what to measure next.

    Attributes:
        ssd: The fitted `SsdConfig`, for any job's `ssd=`.
        basis: For each key, "fitted" or "assumed".
        next_run: The further measurement that would help most: its `op`, `pattern`, `request_bytes`
            and `queue_depth`.
    """

    def __init__(
        self,
        ssd: SsdConfig,
        fitted: Sequence[str],
        rows: Sequence[tuple[Measurement, Simulated]],
        advice: Advice,
    ) -> None:
        self.next_run, self._advice, self._rows = advice.workload, advice, rows
        values = ((key, vars(ssd)[key]) for key in fitted)
        self.ssd = ssd.replace(**{k: (_COUNT if k in _COUNTS else _FIT).of(v) for k, v in values})
        self.basis = {
            key: "fitted" if key in fitted else "assumed" for key in vars(ssd) if key != "name"
        }

    def table(self) -> "pd.DataFrame":
        """Each measurement, whether it was fitted to, its simulated figures and their % errors."""
        records = [
            {"id": each.id, "role": "test" if each.is_test else "fit"}
            | each.workload._asdict()
            | {column: getattr(each, column) for column in RESULTS}
            | simulated.beside(each)
            for each, simulated in self._rows
        ]
        return pd.DataFrame(records).set_index("id").dropna(axis="columns", how="all")

    def metrics(self) -> dict[str, float]:
        """The mean and worst absolute errors in percent, such as `test_iops_worst_error_pct`."""
        found = {}
        for role, rows in self.table().groupby("role"):
            for name in ERRORS.values():
                if len(errors := rows.filter([f"{name}_error_pct"]).abs().stack().dropna()):
                    found[f"{role}_{name}_mean_error_pct"] = float(errors.to_numpy().mean())
                    found[f"{role}_{name}_worst_error_pct"] = float(errors.to_numpy().max())
        return found

    def facts(self) -> dict[str, str]:
        return {k: v for rows in self._summary().sections.values() for k, v in rows.items()}

    def __repr__(self) -> str:
        return summary.as_text(self._summary())

    def _repr_html_(self) -> str:
        return summary.as_html(self._summary())

    def _summary(self) -> summary.Summary:
        values, metrics = vars(self.ssd), self.metrics()
        fitted = {
            k: keys.shown(k, values[k]) for k, basis in self.basis.items() if basis == "fitted"
        }
        errors = {
            f"{label}, {runs}": f"mean {metrics[f'{key}_mean_error_pct']:.1f}%, worst {worst:.1f}%"
            for role, runs in [("fit", "fitted runs"), ("test", "held-out runs")]
            for key, label in ((f"{role}_{name}", label) for name, label in _LABELS.items())
            if (worst := metrics.get(f"{key}_worst_error_pct")) is not None
        }
        op, pattern, nbytes, depth = self.next_run
        advice = {
            "run": f"{self.next_run}, whose IOPS are uncertain by {self._advice.factor - 1:.0%}",
            "fio": f"--rw={_FIO_PATTERNS[pattern]}{op} --bs={nbytes // 1024}k --iodepth={depth}"
            + " (this overwrites data)" * (op == "write"),
        }
        count = sum(not each.is_test for each, _ in self._rows)
        sections: dict[str, Mapping[str, str]] = {
            "Fitted; the other keys are assumed": fitted,
            "Errors of the simulated figures against the measured": errors,
            "What would help most": advice,
        }
        title = f"{self.ssd.name}, fitted to {count:,} measured run{'s' * (count > 1)}"
        return summary.Summary(title, {heading: rows for heading, rows in sections.items() if rows})

    def _toml(self) -> bytes:
        """Every key, so that the file stands alone."""
        values = asdict(self.ssd)
        if own := [key for key, value in values.items() if callable(value)]:
            raise ConfigError(
                f"a file cannot hold your own ssd.{own[0]}: set it when you use the drive"
            )
        name = json.dumps(as_text(self.ssd.name), ensure_ascii=False).replace("\x7f", "\\u007f")
        lines = ["# Written by `genstore fit-drive`. Values are in bytes, seconds and watts.", "#"]
        lines += [
            f"# {label}: {text}" for label, text in self.facts().items() if label not in values
        ]
        lines += ["", "[ssd]", f"name = {name}"]
        lines += [
            f"{key} = {json.dumps(values[key])}  # {basis}" for key, basis in self.basis.items()
        ]
        lines += [
            "",
            "# For sensitivity studies: a kind, a source, and a range in multiples.",
            "[basis]",
        ]
        lines += [
            f"{key} = {json.dumps(astuple(basis)[:4])}"
            for key, (value, basis) in self.ssd._entries().items()
            if basis and basis.low < basis.high and value and not isinstance(value, str)
        ]
        return "\n".join([*lines, ""]).encode()
