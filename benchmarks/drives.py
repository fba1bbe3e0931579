"""Fits each measured drive on its `fit` rows, and gives the errors on its `test` rows.

Also the `page` fidelity's speed, and `burst` against it on drawn systems. It needs no data:
`python -m benchmarks.drives` runs it alone.
"""

import random
import time
from pathlib import Path

import pandas as pd

import genstore as gs
from tests.system.test_burst import build

SYSTEMS = 200
LOADS = {
    "random 4 KiB reads": {"requests": 50_000},
    "with 30% writes": {"requests": 50_000, "write_fraction": 0.3},
    "sequential 1 MiB reads": {"requests": 1000, "pattern": "sequential", "request_bytes": 2**20},
}


def fits() -> None:
    for name, rows in pd.read_csv(gs.example("drives.csv")).groupby("drive"):
        started = time.process_time()
        errors = gs.fit_drive(rows).metrics()  # which holds the `test` rows out
        seconds = time.process_time() - started
        held_out = [f"{key[5:-10]} {value:.1f}%" for key, value in errors.items() if "test" in key]
        print(f"{name}, fitted in {seconds:.0f} s: {', '.join(held_out)}", flush=True)


def speed(repeats: int) -> None:
    for name, load in LOADS.items():
        seconds = []
        for _ in range(repeats):
            started = time.process_time()
            gs.block_io(**load)
            seconds.append(time.process_time() - started)
        print(f"page, {name}: {load['requests'] / min(seconds):,.0f} requests a second")


def burst_error(seed: int) -> float:
    """On a drive and a workload like those of the tests. One in ten is long enough to be merged."""
    draw = random.Random(seed)
    drive = gs.SsdConfig(
        channels=draw.randint(1, 3),
        dies_per_channel=draw.randint(1, 4),
        planes_per_die=draw.choice([1, 2, 4]),
        page_bytes=draw.choice([4096, 16384]),
        channel_bytes_per_s=draw.uniform(3e8, 3e9),
        read_latency_s=draw.uniform(3e-6, 1e-4),
        arbitration=draw.choice(["commands_first", "data_out_first"]),
        cache_read=draw.random() < 0.5,
        bits_per_cell=draw.randint(2, 4),
        read_step_s=draw.choice([0, draw.uniform(0, 3e-5)]),
        ecc_bytes_per_s=draw.choice([0, draw.uniform(3e8, 3e9)]),
        buffer_batches=draw.randint(1, 3),
        dram_bytes_per_s=draw.uniform(2e9, 5e10),
        link_bytes_per_s=draw.uniform(2e8, 8e9),
        fidelity="page",
    )
    phases = [
        (draw.uniform(0.3, 40), draw.choice([0, 0.2, 1, 5, draw.uniform(0, 3)]), draw.random())
        for _ in range(draw.randint(1, 6))
    ]
    level, second = (
        draw.choice(["die", "channel", "drive", "host"]),
        draw.choice([None, "joined", "barrier"]),
    )
    rates = draw.uniform(1e8, 5e9), draw.uniform(1e8, 1e10)
    page = build(drive, phases, level, *rates, second)[0].run(ssd=drive, threads=1)
    if seed % 10 == 0:
        page = page.replay(scale=dict.fromkeys(page.sizes, "100x"))
    return page.replay(settings={"ssd.fidelity": "burst"}).seconds / page.seconds - 1


def main(data: Path | None = None, scratch: Path | None = None, repeats: int = 3) -> None:
    fits()
    speed(repeats)
    worst = max(abs(burst_error(seed)) for seed in range(SYSTEMS))
    print(f"burst is within {worst:.2%} of page on {SYSTEMS} drawn systems")


if __name__ == "__main__":
    main()
