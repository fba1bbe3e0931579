"""`validate`: compares the simulation with a table of runs of MQSim or of real hardware."""

from collections.abc import Iterator, Sequence
from typing import Unpack

from genstore import quantities
from genstore.deferred import pd
from genstore.errors import ConfigError, InputError, choose, warn
from genstore.io.paths import PathLike, display_name
from genstore.io.progress import progress_bar
from genstore.io.table import Row, as_csv, read_table
from genstore.jobs import Job, Limits, task, workers
from genstore.studies import collective_rows, mqsim_rows
from genstore.studies.collective_rows import CollectiveCase
from genstore.studies.drives import rows as drive_rows
from genstore.studies.drives.rows import DriveCase
from genstore.studies.mqsim_rows import Case
from genstore.system.config import Settings, SsdChoice, SystemConfig

_COLUMNS = {"ssd": mqsim_rows, "drive": drive_rows, "collectives": collective_rows}


@task(inputs="rows", outputs="out")
def validate(
    job: Job,
    model: str,
    rows: PathLike,
    *,
    ssd: SsdChoice | None = None,
    settings: Settings | None = None,
    drive: str | None = None,
    out: PathLike | None = None,
    processes: int = 1,
    **usual: Unpack[Limits],
) -> "pd.DataFrame":
    r"""Check a model against reference runs, by simulating each row of a table of them.

    All rows are parsed and checked before any is simulated.

    Args:
        model: "ssd", for runs of MQSim; "drive", for measurements of a real drive; or
            "collectives", for times measured on GPUs. The manual lists their columns, in its pages
            on the drive, on fitting and on GPUs.
        rows: The table. It needs only the parameter columns.
        ssd, settings: For "drive": the drive model to check, and changes to its keys.
        drive: For "drive": whose rows to take, from a table of several drives.
        out: A CSV file for the result.
        processes: How many of the drive's rows run at once. With more than one, a script must
            call this under `if __name__ == "__main__":`. The figures do not depend on it.

    Returns:
        For each `id`, the simulated figures, and their errors in percent where the table gives
        results.

    Examples:
        >>> from pathlib import Path
        >>> import genstore as gs
        >>> _ = Path("rows.csv").write_text(
        ...     "id,op,pattern,request_bytes,queue_depth,iops\nqd1,read,random,4096,1,9212\n"
        ... )
        >>> errors = gs.validate("drive", "rows.csv", ssd="860-pro")
        >>> print(errors[["simulated_iops", "iops_error_pct"]].round())
             simulated_iops  iops_error_pct
        id
        qd1          9228.0             0.0
    """
    model = choose("model to validate", model, _COLUMNS)
    if (model == "drive") != (ssd is not None) or (model != "drive" and (settings or drive)):
        raise ConfigError("the model 'drive' needs an ssd; the others take theirs from the rows")
    columns, processes = _COLUMNS[model], quantities.whole("processes", processes)
    output = job.open(out)
    table = read_table(rows, columns.REQUIRED)
    if not table:
        raise InputError(display_name(rows), "there are no rows below the header")
    _warn_of_unknown_columns(table[0], (*columns.REQUIRED, *columns.OPTIONAL))
    if model == "drive":
        config = SystemConfig().changed(job.options["ssd"], job.options["settings"]).ssd
        cases = drive_rows.cases(table, config, drive)
        table, simulated = [case.row for case in cases], _simulated(job, cases, processes)
    elif model == "ssd":
        simulated = _simulated(job, [Case.of(row) for row in table], processes)
    else:
        simulated = map(_record, [CollectiveCase.of(row) for row in table])
    records = dict(progress_bar(job.progress, iterable=simulated, total=len(table)))
    frame = pd.DataFrame([{"id": row.cells["id"]} | records[row.line] for row in table])
    unasked = [c for c in frame if str(c).endswith("_error_pct") and frame[c].isna().all()]
    frame = frame.drop(columns=unasked)
    if output:
        output.write(as_csv(list(frame.columns), frame.itertuples(index=False)))
    return frame.set_index("id")


def _warn_of_unknown_columns(row: Row, known: Sequence[str]) -> None:
    """One of them could be a parameter that the model does not have."""
    if unknown := [column for column in row.cells if column not in known]:
        message = f"{row.path}: these columns are not simulated: {', '.join(unknown)}"
        warn(message)


_Record = tuple[int, dict[str, float]]  # a row's line and its figures


def _simulated(job: Job, cases: Sequence[Case | DriveCase], processes: int) -> Iterator[_Record]:
    if (processes := min(processes, len(cases))) == 1:
        return map(_record, cases)
    longest_first = sorted(cases, key=lambda case: case.pages, reverse=True)
    return job.enter(workers.processes(processes)).map(_record, longest_first)


def _record(case: Case | DriveCase | CollectiveCase) -> _Record:
    return case.row.line, case.simulate()
