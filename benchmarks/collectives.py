"""How long planning takes with an empty cache, and multisplit beside a stable sort."""

import os
import statistics
from pathlib import Path
from unittest import mock

import numpy as np

import genstore as gs
from benchmarks.timing import timed
from genstore.kernels.devices.multisplit import multisplit


def main(data: Path, scratch: Path, repeats: int) -> None:
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(scratch)):
        for strategy in "optimal", "unsplit", "double-buffered":
            seconds, plan = timed(gs.transfer_plan, "dgx-1", "all-to-all", strategy)
            print(f"DGX-1 all-to-all, {strategy}: {len(plan.hops)} copies in {seconds:.2f} s")
    values = np.random.default_rng(0).integers(0, 2**32, 2**24, np.uint32)
    parts = (values >> 29).astype(np.uint8)
    multisplit(parts[:9], 8, values[:9])
    ours, peer = [], []
    for _ in range(repeats):
        ours.append(timed(lambda: multisplit(parts, 8, values)[0][0]))
        peer.append(timed(lambda: values[np.argsort(parts, kind="stable")]))
        assert np.array_equal(ours[-1][1], peer[-1][1])
    mine, theirs = (statistics.median(s for s, _ in side) / len(values) for side in (ours, peer))
    print(
        f"multisplit: {mine * 1e9:.1f} ns an element; numpy's stable sort {theirs * 1e9:.1f} ns; "
        f"{theirs / mine:.1f} times as fast"
    )
