"""fio's results, as `--output-format=json` writes them."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from genstore.errors import InputError, warn
from genstore.io.measurements import ClosedLoop, Measurement

_OPENING = re.compile(r'\{\s*"')
_OPS = ("read", "write", "trim")
# Options under which a job is no closed loop of like requests.
_OTHER_LOADS = ("rate", "rate_iops", "thinktime", "bssplit", "bsrange", "fsync", "fdatasync")
_RW = re.compile(r"(rand)?(read|write|rw|readwrite)")  # without a stride, such as read:4k
_PAST_THE_PAGE_CACHE = ("spdk", "xnvme", "io_uring_cmd")

_Job = Mapping[str, Any]


def is_json(text: str) -> bool:
    return any(_OPENING.match(text, line.end()) for line in re.finditer(r"(?m)^[ \t]*", text))


def measurements_in(text: str, name: str) -> list[Measurement]:
    """One for each group of jobs that ran together. fio's notes around the JSON are passed over."""
    found: list[Measurement] = []
    try:
        for report in _reports(text):
            groups: dict[object, list[_Job]] = {}
            for number, job in enumerate(report["jobs"]):
                options = report.get("global options", {}) | job.get("job options", {})
                groups.setdefault(job.get("groupid", -1 - number), []).append(
                    job | {"all": options}
                )
            found += filter(None, (_measurement(jobs, name) for jobs in groups.values()))
    except InputError:
        raise
    except (json.JSONDecodeError, RecursionError):
        raise InputError(name, "fio's JSON is damaged or cut short") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else "a figure is no number"
        raise InputError(name, f"not the JSON of fio 3: {problem}") from None
    if not found:
        raise InputError(name, "none of its jobs is a closed loop that only reads or only writes")
    return found


def _reports(text: str) -> Iterator[Any]:
    end = 0
    while opening := _OPENING.search(text, end):
        report, end = json.JSONDecoder().raw_decode(text, opening.start())
        yield report


def _measurement(jobs: Sequence[_Job], name: str) -> Measurement | None:
    title, options = str(jobs[0].get("jobname", "")), jobs[0]["all"]
    place = f"job {title!r}"
    if failure := next((job["error"] for job in jobs if job.get("error")), None):
        raise InputError(name, f"{place} failed with error {failure}; run it again")
    if str(options.get("direct")) == "0" or str(options.get("buffered")) == "1":
        raise InputError(name, f"{place} measured the page cache: run it with direct=1")
    is_direct = "direct" in options or "buffered" in options
    if not (is_direct or any(each in options.get("ioengine", "") for each in _PAST_THE_PAGE_CACHE)):
        warn(f"{name}: {place} does not set direct=1, and so may have measured the page cache")
    parts = [(op, job[op]) for job in jobs for op in _OPS if op in job and job[op]["iops"] > 0]
    loads = {(op, _request_bytes(part)) for op, part in parts}
    patterns = {str(job["all"].get("rw") or job["all"].get("readwrite", "read")) for job in jobs}
    is_plain = all(str(j["all"].get(key, 0)) == "0" for j in jobs for key in _OTHER_LOADS)
    is_plain &= all(map(_RW.fullmatch, patterns))
    if len(loads) != 1 or len(patterns) != 1 or not is_plain or parts[0][0] == "trim":
        warn(f"{name}: {place} is left out: it is no closed loop of like reads or like writes")
        return None
    iops = sum(part["iops"] for _, part in parts)
    mean_ns = sum(part["iops"] * _mean_ns(part) for _, part in parts) / iops
    p99_ns = sum(part["iops"] * _p99_ns(part) for _, part in parts) / iops
    (op, nbytes), pattern = loads.pop(), "random" if "rand" in patterns.pop() else "sequential"
    workload = ClosedLoop(op, pattern, nbytes, _depth(jobs, iops * mean_ns / 1e9))
    return Measurement(
        title or str(workload), name, place, workload, iops, mean_ns / 1e3, p99_ns / 1e3
    )


def _request_bytes(part: _Job) -> int:
    bytes_per_s = part.get("bw_bytes") or part["bw"] * 1024
    # The two rates are rounded, and a ramp adds to only one of them.
    sectors = bytes_per_s / part["iops"] / 512
    power = 2 ** max(round(math.log2(sectors)), 0)
    return 512 * int(power if math.isclose(sectors, power, rel_tol=0.1) else round(sectors))


def _depth(jobs: Sequence[_Job], outstanding: float) -> int:
    """As stated; but a synchronous engine, or a busy host, keeps fewer requests outstanding."""
    # With group_reporting, one entry stands for all of a job's clones.
    clones = int(jobs[0]["all"].get("numjobs", 1)) if len(jobs) == 1 else 1
    stated = clones * sum(int(job["all"].get("iodepth", 1)) for job in jobs)
    return max(round(outstanding), 1) if outstanding < 0.7 * stated else stated


def _mean_ns(part: _Job) -> float:
    return float(part.get("lat_ns", {}).get("mean") or math.nan)


def _p99_ns(part: _Job) -> float:
    """Of the whole latency. By default fio gives it only for the part after submission."""
    whole, completion = (
        part.get(key, {}).get("percentile", {}).get("99.000000") for key in ("lat_ns", "clat_ns")
    )
    return float(whole or (completion or math.nan) + part.get("slat_ns", {}).get("mean", 0))
