"""A system built from outside the package: only public names are used here."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest

import genstore as gs


def scan(name, numbers):
    return gs.Dataset(name, [(part, part.nbytes) for part in np.split(numbers, 16)])


def confident(values, masks):
    """Keep each value whose entry in the second dataset is set."""
    for batch, mask in zip(values, masks, strict=True):
        kept = batch[mask != 0]
        yield kept, gs.Work(kept.nbytes, {"compared": len(batch)})


def test_a_two_input_filter_on_the_dies_is_swept():
    values = np.arange(2**20, dtype=np.uint32)
    masks = (values % 100 == 0).astype(np.uint32)
    gate = gs.Unit("gate", "die", rates={"compared": 25e6}, area_mm2=0.01)
    on_dies = gs.Stage(
        "filter", confident, [scan("values", values), scan("masks", masks)], units=[gate]
    )
    on_host = gs.Stage("gather", lambda kept: (kept, gs.Work()), [on_dies])
    run = gs.Pipeline("masked", [on_host], host_rates={"compared": 1e9}).run(ssd="ssd-m")
    assert (np.concatenate(run.result["gather"]) == values[::100]).all()
    assert run.components.loc["flash_channels", "bytes"] == values[::100].nbytes

    large = run.replay(scale={"values": "4 GB", "masks": "4 GB"})
    grid = {"ssd.dies_per_channel": [2, 4, 8], "placement": ["host", "storage"]}
    table = gs.sweep(large, grid).set_index(["placement", "ssd.dies_per_channel"])
    dies = 16 * np.array([2, 4, 8])
    assert table.loc["storage", "seconds"].tolist() == pytest.approx(1e9 / (25e6 * dies), rel=0.01)
    assert table.loc["storage", "area_mm2"].tolist() == pytest.approx(0.01 * dies)
    assert set(table.loc["storage", "bottleneck"]) == {"gate"}
    assert table.loc["host", "seconds"].tolist() == pytest.approx([8 / 3.5] * 3, rel=0.01)
    assert table.loc[("storage", 8), "seconds"] < 8 / (16 * 1.2)  # faster than the channels allow


def test_the_tutorials_filter_takes_twenty_lines_and_is_right(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parent.parent / "docs/extend/programs.md").read_text()
    code, names = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {}
    assert len(code.splitlines()) <= 20
    exec(code, names)
    lines = gzip.decompress(names["fastq"].read_bytes()).splitlines(keepends=True)
    records = [lines[i : i + 4] for i in range(0, len(lines), 4)]
    kept = [r for r in records if sum(10 ** ((33 - q) / 10) for q in r[3].strip()) <= 1]
    assert 0 < len(kept) < len(records)
    assert Path("accurate.fq").read_bytes() == b"".join(map(b"".join, kept))


def in_drive(kernel, reads="pacbio_reads.fq.gz"):
    unit = gs.Unit("qsum", "channel", rates={"base": 1e9, "reads": 1e6})
    stage = gs.Stage("quality", kernel, [gs.Dataset.from_reads(gs.example(reads))], units=[unit])
    return gs.Pipeline("quality", [stage]).run()


@pytest.mark.parametrize("reads", ["pacbio_reads.fq.gz", "bee_reads.fq.gz"])
def test_reads_that_leave_the_drive_with_no_size_give_one_warning(reads):
    with pytest.warns(gs.GenstoreWarning, match="'quality' returns reads but no bytes_out") as seen:
        assert in_drive(lambda batch: (batch, gs.Work()), reads).link_bytes == 0
    assert len(seen) == 1
    in_drive(lambda batch: (batch[:0], gs.Work()), reads)


def test_a_missing_rate_is_told_beside_those_that_the_unit_has():
    with pytest.raises(
        gs.ConfigError, match="no rate in qsum; there are rates for 'base', 'reads'"
    ):
        in_drive(lambda batch: (None, gs.Work(ops={"bases": 1})))
