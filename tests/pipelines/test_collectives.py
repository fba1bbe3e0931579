import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st

import genstore as gs
from genstore.gpu.rings import find_rings
from genstore.kernels.devices.cpu import CpuDevices
from genstore.sim.collective import KINDS, STRATEGIES
from genstore.stages.executor import execute
from tests.cuda.support import emulate_backend
from tests.gpu.topologies import topologies
from tests.reference import multisplit as reference

GIB, NVLINK, MEMORY, LAUNCH_S = 2**30, 24.2e9, 900e9, 7e-6


def check_delivery(kind, gpus, seed, **options):
    """Pieces of uneven sizes, some of them empty or smaller than their number of chunks."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([0, 1, 5, 301], (gpus, gpus))
    pieces = [[rng.integers(0, 2**16, n, np.uint16) for n in row] for row in sizes]
    data, expected = {
        "all-to-all": (pieces, [p for column in zip(*pieces, strict=True) for p in column]),
        "broadcast": (pieces[0][0], [pieces[0][0]] * gpus),
    }.get(kind, (pieces[0], pieces[0]))
    run = gs.collective(kind, data, gpus=gpus, **options)
    arrived = [p for row in run.result for p in row] if kind == "all-to-all" else run.result
    assert [p.tolist() for p in arrived] == [p.tolist() for p in expected]
    return run


@given(topologies(4), st.sampled_from(KINDS), st.sampled_from(STRATEGIES), st.integers(0, 999))
def test_everything_arrives_on_any_topology(links, kind, strategy, seed):
    assume(strategy != "rings" or find_rings(links))
    options = {"machine": links, "strategy": strategy, "main_gpu": seed % links.gpus}
    check_delivery(kind, links.gpus, seed, backend="cpu", **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("strategy", ["direct", "rings", "optimal", "double-buffered"])
def test_everything_arrives_on_the_dgx_1(kind, strategy):
    run = check_delivery(kind, 8, 4, strategy=strategy, main_gpu=5, backend="cpu")
    assert (run.components.loc["pcie_between_gpus", "bytes"] > 0) == (strategy == "direct")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("strategy", ["optimal", "double-buffered"])
def test_relays_wait_for_their_data_on_streams(kind, strategy, monkeypatch):
    """The CUDA back end refuses a copy that no event orders after the one that it depends on."""
    emulate_backend(monkeypatch)
    options = {"machine": "0-1:1 1-2:2 2-3:1", "strategy": strategy}
    on_streams = check_delivery(kind, 4, 4, backend="cuda", **options)
    assert on_streams.seconds == check_delivery(kind, 4, 4, backend="cpu", **options).seconds


def test_a_double_buffered_exchange_holds_two_buffers():
    plan, devices = gs.transfer_plan("dgx-1", "all-to-all", "double-buffered"), CpuDevices(8)
    tracemalloc.start()
    sent = [devices.allocate(gpu, 2**20, np.uint8) for gpu in range(8)]
    execute(plan, devices, sent, [[2**17] * 8] * 8)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak / 2**23 == pytest.approx(2, abs=0.2)


def test_arrays_keep_their_shapes_and_types():
    data = [np.eye(3)[:, :2], np.array(["a", "bc"]), np.array([(1, 2.5)], "i1,f4"), np.int16(7)]
    for arrived, sent in zip(gs.collective("scatter", data).result, data, strict=True):
        assert (arrived.dtype, arrived.tolist()) == (sent.dtype, sent.tolist())


@settings(max_examples=30)
@given(st.integers(1, 8), st.data())
def test_multisplit_brings_each_element_to_its_gpu(gpus, data):
    targets = [data.draw(st.lists(st.integers(0, gpus - 1), max_size=30)) for _ in range(gpus)]
    arrays = [100 * gpu + np.arange(len(t)) for gpu, t in enumerate(targets)]
    run = gs.multisplit(arrays, targets, backend="cpu")
    assert [array.tolist() for array in run.result] == reference.distributed(arrays, targets)
    assert list(run.breakdown().index) == ["multisplit", "all-to-all"]


@pytest.mark.parametrize(
    ("kind", "strategy", "machine", "on_one_link"),
    [
        ("scatter", "optimal", "dgx-1", 7 / 6),
        ("gather", "optimal", "dgx-1", 7 / 6),
        ("scatter", "unsplit", "dgx-1", 3 / 2),
        ("gather", "rings", "dgx-1", 7 / 6),
        ("all-to-all", "optimal", "dgx-1", 16 / 6),
        ("all-to-all", "rings", "dgx-1", 16 / 6),
        ("all-to-all", "optimal", "dgx-1-alternative", 16 / 8),
        ("all-to-all", "direct", " ".join(f"{g}-switch:6" for g in range(8)), 7 / 6),
        ("all-to-all", "direct", "dgx-1", 24 * NVLINK / 13e9),
    ],
)
def test_a_large_collective_takes_its_bottlenecks_time(kind, strategy, machine, on_one_link):
    total = 64 * GIB if kind == "all-to-all" else 8 * GIB
    options = {"strategy": strategy, "machine": machine, "settings": {"gpu.launch_s": 0}}
    run = gs.estimate_collective(kind, total, **options)
    assert run.seconds == pytest.approx(2 * GIB / MEMORY + on_one_link * GIB / NVLINK)


@pytest.mark.parametrize("machine", ["dgx-1", " ".join(f"{g}-switch:6" for g in range(16))])
def test_a_broadcast_is_cut_to_suit_its_size(machine):
    small, large = (gs.estimate_collective("broadcast", n, machine=machine) for n in (9, 16 * GIB))
    assert small.seconds < 3 * gs.topology(machine).gpus * LAUNCH_S
    assert 1 < large.seconds / (16 * GIB / (6 * NVLINK)) < 1.07


def test_a_small_collective_takes_its_launches_time():
    run = gs.estimate_collective("all-to-all", "1 KiB", machine="dgx-1-quad", strategy="direct")
    assert run.bottleneck == "gpu_launcher"
    assert run.seconds == pytest.approx((16 + 2 * 4) * LAUNCH_S, rel=1e-3)


def test_real_data_costs_what_its_estimate_does_and_scales():
    run = gs.collective("all-to-all", np.zeros((8, 8, 300), np.int32))
    assert run.seconds == gs.estimate_collective("all-to-all", 76800).seconds
    large = run.replay(scale={"data": "76.8 GB"})
    assert large.seconds == gs.estimate_collective("all-to-all", "76.8 GB").seconds


def test_a_given_plan_is_saved_with_the_run(tmp_path):
    plan = gs.transfer_plan("dgx-1-quad", "gather", main_gpu=2, chunks=10)
    run = gs.estimate_collective("gather", "1 GB", strategy=plan)
    run.save(tmp_path / "run.json")
    assert gs.replay(tmp_path / "run.json").seconds == run.seconds
    line = {"gpu.topology": "0-1:1 1-2:1 2-3:1"}
    with pytest.raises(gs.ConfigError, match=r"NVLink|overbooked"):
        run.replay(settings=line)
    assert run.replay(settings=line | {"gpu.strategy": "optimal"}).seconds > run.seconds
    with pytest.raises(gs.ConfigError, match="its plan is for a gather"):
        gs.estimate_collective("scatter", "1 GB", strategy=plan)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gs.collective("reduce", []), "unknown collective"),
        (lambda: gs.collective("scatter", []), "one for each GPU"),
        (lambda: gs.collective("scatter", "text"), "a list"),
        (lambda: gs.collective("scatter", [[1]] * 9), "the machine has 8"),
        (lambda: gs.collective("scatter", [[1]] * 2, main_gpu=2), "there are 2 GPUs"),
        (lambda: gs.collective("scatter", [[None]]), "not Python objects"),
        (lambda: gs.collective("all-to-all", [[[1], [2]], [[3]]]), r"data\[1\] has 1 entries"),
        (lambda: gs.multisplit([[1, 2]], [[0]]), "each of its 2 elements"),
        (lambda: gs.multisplit([[1], [2]], [[0], [2]]), "from 0 to 1"),
        (lambda: gs.multisplit([[1], [2.5]], [[0], [0]]), "one type"),
        (lambda: gs.estimate_collective("scatter", 0), "greater than 0"),
        (lambda: gs.estimate_collective("scatter", "1 TB"), "does not fit"),
        (lambda: gs.estimate_collective("scatter", 1, strategy="best"), "unknown strategy"),
        (lambda: gs.transfer_plan("dgx-1", "scatter", "rings", chunks=2), "its own chunks"),
        (lambda: gs.transfer_plan("0-1", "scatter").check("0-1"), "gs.topology"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(gs.ConfigError, match=message):
        call()
