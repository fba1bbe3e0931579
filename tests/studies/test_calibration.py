import sys

import pytest

import genstore as gs
from genstore.jobs.workers import usable_cores
from genstore.stages.filtering.hardware import HOST_RATES
from genstore.studies import calibration

REFERENCE = gs.example("lambda.fa.gz")


@pytest.fixture(autouse=True)
def few_reads(monkeypatch):
    monkeypatch.setattr(calibration, "_COUNTS", {"short": 300, "long": 5})


def test_every_rate_is_measured_and_the_file_sets_the_host(tmp_path):
    rates = gs.calibrate(reference=REFERENCE, out=tmp_path / "here.toml")
    assert rates.keys() == HOST_RATES.keys()
    sizes = {"reads": 20_020 * 10**5, "reference": "1 MB", "filtered": 0}
    run = gs.estimate_filter(mode="nm", **sizes, host=tmp_path / "here.toml")
    per_base_s = 1 / rates["long_seeded_bases"] + 1 / rates["long_aligned_bases"]
    assert run.components.busy_seconds["host_cpu"] == pytest.approx(
        1e9 * per_base_s / usable_cores()
    )


def test_without_mappy_the_mapper_is_left_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "mappy", None)
    with pytest.warns(gs.GenstoreWarning, match="mappy is not installed"):
        assert "long_seeded_bases" not in gs.calibrate(reference=REFERENCE)
