"""Data takes the path that its two ends decide, and nothing carries more than its rate."""

import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.system.simulation import simulate

LEVELS = ["plane", "die", "channel", "drive", "host"]
GB = 10**9


def sieve(level, nbytes=20 * GB, kept=0.01, gpu=None, **work):
    unit = gs.Unit("u", level, rates={"b": 1e12})
    made = gs.Work(int(nbytes * kept), {"b": nbytes}, **work)
    first = gs.Stage("first", made, [gs.Dataset("reads", nbytes)], units=[unit])
    last = gs.Stage("last", gs.Work(), [first], gpu=gpu)
    return gs.Pipeline("p", [last], host_rates={"b": 1e12}, gpus=int(gpu is not None))


def moved(run):
    return run.components["bytes"]


@pytest.mark.parametrize("level", LEVELS)
def test_a_level_that_is_set_is_one_that_was_declared(level):
    declared, changed = sieve(level).run(), sieve("channel").run(settings={"units.u.level": level})
    assert changed.components.equals(declared.components)
    assert (
        sieve("drive").run().replay(settings={"units.u.level": level}).seconds == declared.seconds
    )


@pytest.mark.parametrize(("level", "instances"), [("die", 64), ("plane", 128)])
def test_only_the_output_of_units_in_the_flash_crosses_the_channels(level, instances):
    run, ssd = sieve(level).run(), gs.SsdConfig()
    assert moved(run)["flash_channels"] == 20 * GB // 100
    assert run.components["instances"]["u"] == instances
    assert run.seconds == pytest.approx(20 * GB / ssd.batch_bytes * ssd.read_latency_s, rel=0.05)


@pytest.mark.parametrize("fidelity", ["page", "burst"])
def test_lookups_from_a_die_cross_its_channel(fidelity):
    work, drive = {"lookups": 10**6, "lookup_bytes": 10**8}, {"ssd.fidelity": fidelity}
    inside, outside = (sieve(at, 10**7, 0, **work).run(settings=drive) for at in ("die", "drive"))
    assert moved(inside)["flash_channels"] == 10**8 + 4 * 10**6
    assert inside.seconds > 10**8 / (16 * 1.2e9)
    assert moved(outside)["flash_channels"] == pytest.approx(10**7, rel=0.01)


def test_a_stream_is_written_to_the_hosts_dram_and_read_from_it():
    run = sieve("channel", 2000 * GB).run(placement="host", settings={"drives": 64})
    assert (moved(run)["host_dram"], run.bottleneck) == (4000 * GB, "host_dram")
    assert run.seconds == pytest.approx(4000 / 204.8, rel=0.01)


@pytest.mark.parametrize(("drives", "sharing", "ports"), [(8, 8, 1), (8, 4, 2), (6, 4, 1.5)])
def test_drives_behind_one_port_share_its_rate(drives, sharing, ports):
    system = {"drives": drives, "host.drives_per_port": sharing, "host.port_bytes_per_s": "14 GB/s"}
    run = sieve("channel", 200 * GB).run(placement="host", settings=system)
    assert run.bottleneck == "host_port"
    assert run.seconds == pytest.approx(200 / 14 / ports, rel=0.01)
    assert run.replay(placement="storage").seconds < run.seconds / 3


def test_a_gpu_reads_the_drive_through_the_hosts_dram_unless_it_has_direct_access():
    run = sieve("channel", kept=1, gpu=0).run(settings={"host.dram_bytes_per_s": "4 GB/s"})
    direct = run.replay(settings={"gpu.direct_storage": True})
    assert (moved(run)["host_dram"], moved(direct)["host_dram"]) == (40 * GB, 0)
    assert (run.seconds, direct.seconds) == pytest.approx((10, 20 / 7), rel=0.02)


@pytest.mark.parametrize(("level", "memory"), [("channel", "ssd"), ("host", "host")])
def test_lookups_take_whole_bursts_and_have_a_limit(level, memory):
    run = sieve(level, 10**6, lookups=10**9, lookup_bytes=4 * 10**9).run()
    keys = [f"{memory}.dram_{key}" for key in ("bytes_per_s", "access_bytes", "accesses_per_s")]
    for values, seconds in [((16e9, 64, 1e9), 4), ((16e9, 64, 1e8), 10), ((1e9, 1, 1e9), 4)]:
        changed = run.replay(settings=dict(zip(keys, values, strict=True)))
        assert changed.seconds == pytest.approx(seconds, rel=0.01)


@pytest.mark.parametrize("name", ["ssd-c", "ssd-p", "insider", "980-pro", "9100-pro"])
def test_only_genstores_drives_have_an_ideal_dram(name):
    ssd = gs.SsdConfig.preset(name)
    assert ssd.dram_access_bytes == 64
    assert ssd.dram_accesses_per_s < 1e9


@settings(max_examples=40, deadline=None)
@given(
    st.sampled_from(LEVELS),
    st.sampled_from(["storage", "cores", "external", "host", "posix"]),
    st.sampled_from([None, 0]),
    st.sampled_from([0, 0.3, 2]),
    st.fixed_dictionaries(
        {},
        optional=dict.fromkeys(["lookups", "lookup_bytes", "written_bytes"], st.just(GB))
        | {"page_reads": st.just(10**5)},
    ),
    st.fixed_dictionaries(
        {
            "drives": st.sampled_from([1, 3, 16]),
            "host.drives_per_port": st.sampled_from([1, 4]),
            "host.dram_bytes_per_s": st.sampled_from([3e9, 2e11]),
            "ssd.dram_bytes_per_s": st.sampled_from([2e9, 5e10]),
            "data.reads.encoding": st.sampled_from(["plain", "gzip"]),
        }
    ),
)
def test_nothing_carries_more_than_its_rate(level, placement, gpu, kept, work, system):
    run = sieve(level, 2 * GB, kept, gpu, **work).run(placement=placement, settings=system)
    ssd, host, drives = run.system.ssd, run.system.host, system["drives"]
    ports = -(-drives // host.drives_per_port) * host.port_bytes_per_s
    rates = {
        "flash_channels": drives * ssd.channels * ssd.channel_bytes_per_s,
        "drive_dram": drives * ssd.dram_bytes_per_s,
        "host_dram": host.dram_bytes_per_s,
        "host_io_stack": host.io_stack_bytes_per_s,
        "pcie_to_gpus": run.system.gpu_config.pcie_bytes_per_s,
        **dict.fromkeys(["link", "link_from_host"], drives * ssd.link_bytes_per_s),
        **dict.fromkeys(["host_port", "host_port_to_drives"], ports),
    }
    for name, nbytes in moved(run).items():
        assert nbytes <= 1.001 * rates.get(name, 1e30) * run.seconds, name
    assert moved(run)["host_dram"] >= run.link_bytes
    assert run.components["utilisation"].max() <= 1.001


def test_a_rough_replay_is_close():
    record = sieve("drive", 500 * GB, 0.3).run(ssd="980-pro")._record
    (rough,) = simulate([record.trace], record.config, record.placement, rough=True)
    assert rough.seconds == pytest.approx(record.play().seconds, rel=0.01)
