"""The system-level pipeline, and the shares that the credits lead to."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.sim.buffer import Fifo
from tests.pipelines.insider.programs import copier, discarder, zeros

GB = 1e9


def max_min(demands, capacity):
    shares = {}
    for left, i in enumerate(np.argsort(demands)):
        shares[i] = min(demands[i], capacity / (len(demands) - left))
        capacity -= shares[i]
    return [shares[i] for i in range(len(demands))]


def shares_of(demands, real, seconds, **options):
    """Each tenant's rate once the FIFOs have settled, while none has ended."""
    drive = gs.Insider(slots=len(demands), **options)
    names = [drive.reg_virt_file(real, discarder(f"p{i}", d)) for i, d in enumerate(demands)]
    files = [drive.vopen(name) for name in names]
    drive.compute(seconds)
    before = drive.tenants()["bytes"]
    drive.compute(seconds)
    assert not any(file._stream._arrived.closed.triggered for file in files)
    return ((drive.tenants()["bytes"] - before) / seconds).tolist()


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return zeros(tmp_path_factory.mktemp("sharing") / "zeros", 2**28)


@pytest.mark.parametrize(
    ("demands", "shares"),
    [([12, 6.4], [9.6, 6.4]), ([12, 6.4, 8], [5.33] * 3), ([6.4, 8], [6.4, 8])],
)
def test_the_shares_of_figure_11_emerge(real, demands, shares):
    found = shares_of([d * GB for d in demands], real, 2e-3)
    assert found == pytest.approx([share * GB for share in shares], rel=0.03)


@settings(max_examples=15)
@given(st.lists(st.floats(0.03, 1.5), min_size=1, max_size=5), st.sampled_from([1, 2]))
def test_shares_are_max_min_fair_and_no_buffer_overflows(real, fractions, channels):
    arrive, fullest = Fifo._arrive, []

    def watched(buffer, nbytes):
        arrive(buffer, nbytes)
        fullest.append((buffer.level + buffer._under_way) / buffer.capacity)

    demands = [fraction * channels * GB for fraction in fractions]
    with mock.patch.object(Fifo, "_arrive", watched):
        found = shares_of(demands, real, 8e-3, settings={"ssd.channels": channels})
    assert found == pytest.approx(max_min(demands, channels * GB), rel=0.05)
    assert max(fullest) <= 1


def test_ordinary_io_gets_its_share_through_slot_0(real):
    with gs.Insider() as drive:
        name = drive.reg_virt_file([(real, 0, 30_000_000)], discarder("scan", 16 * GB))
        drive.start(name)
        drive.start_io(pattern="sequential", request_bytes="64 KiB", seconds="2 ms")
    table = drive.tenants()
    assert table["slot"].tolist() == [1, 0]
    # The link's 7.1 GB/s is less than half of the flash, so ordinary I/O keeps it.
    assert table.loc["ordinary I/O", "slow_down"] < 1.1
    scan, ordinary = drive.rates(10).iloc[2:6].mean()
    assert (ordinary, scan + ordinary) == pytest.approx((7.1 * GB, 16 * GB), rel=0.05)
    assert table.loc["scan", "slow_down"] == pytest.approx(1.5, rel=0.1)


def test_ordinary_io_cannot_starve_a_program_on_the_link(real):
    with gs.Insider() as drive:
        drive.start(drive.reg_virt_file([(real, 0, 2**21)], copier()))
        drive.start_io(request_bytes="128 KiB", queue_depth=8, seconds="2 ms")
    assert 1.2 < drive.tenants().loc["copy", "slow_down"] < 3


@pytest.mark.parametrize(
    ("program_rate", "kept", "host_rate", "slowest"),
    [
        (40 * GB, 0.25, 20 * GB, "flash_channels"),
        (4 * GB, 0.25, 20 * GB, "thin"),
        (16 * GB, 1, 20 * GB, "link"),
        (16 * GB, 0.5, 1 * GB, "host_cpu"),
    ],
)
def test_a_pipelined_run_takes_its_slowest_stage_and_an_unpipelined_one_their_sum(
    real, program_rate, kept, host_rate, slowest
):
    @gs.program(bytes_per_cycle=program_rate / 250e6)
    def thin(data, out):
        out.write(data.read()[:: round(1 / kept)])

    nbytes, drive = 2**25, gs.Insider()
    with drive.vopen(drive.reg_virt_file([(real, 0, nbytes)], thin)) as file:
        while data := file.read(2**17):
            drive.compute(len(data) / host_rate)
    link_rate = gs.SsdConfig.preset("insider").link_bytes_per_s
    stages = nbytes / np.array([16 * GB, program_rate, link_rate / kept, host_rate / kept])
    assert file.run.seconds == pytest.approx(stages.max(), rel=0.03)
    assert file.run.bottleneck == slowest
    assert file.run.replay().seconds == pytest.approx(stages.max(), rel=0.02)
    assert file.run.replay(placement="unpipelined").seconds == pytest.approx(stages.sum(), rel=0.02)


@pytest.mark.parametrize("fidelity", ["page", "burst"])
@pytest.mark.parametrize("write", [False, True])
def test_the_host_baselines_differ_by_overlap_and_by_the_io_stack(real, fidelity, write):
    nbytes, system = 10**7, {"ssd.fidelity": fidelity}
    run = copier(host_bytes_per_s=0.25 * GB).run([(real, 0, nbytes)], write=write, settings=system)
    computing, link, stack = nbytes / np.array([8 * GB, 7.1 * GB, 2.05 * GB])
    expected = {"host": link, "bypass": link + computing, "posix": stack + computing}
    found = {where: run.replay(placement=where).seconds for where in expected}
    assert found == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("ssd", ["insider", "9100-pro"])
def test_one_channel_stands_for_all_until_ordinary_io_starts(real, tmp_path, ssd):
    def run(fidelity):
        with gs.Insider(ssd, settings={"ssd.fidelity": fidelity}) as drive:
            names = [drive.reg_virt_file(f, copier()) for f in ([(real, 0, 2**22)], tmp_path / "w")]
            drive.start(names[0])
            with drive.vopen(names[1], "wb") as file:
                file.write(bytes(2**22))
        return file.run

    page, auto = run("page"), run("auto")
    assert auto.seconds == pytest.approx(page.seconds)
    assert auto.components.to_numpy() == pytest.approx(page.components.to_numpy(), rel=0.03)


def test_a_setting_for_a_unit_that_never_ran_is_noticed():
    with (
        pytest.warns(gs.GenstoreWarning, match="units.cpoy"),
        gs.Insider(settings={"units.cpoy.instances": 2}),
    ):
        pass
