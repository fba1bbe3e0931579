"""The results below are outputs of MQSim (github.com/CMU-SAFARI/MQSim, commit 7ec40e3)."""

import csv

import pytest

import genstore as gs
from genstore.cli import main

PARAMETERS = {
    "id": "convoy",
    "channels": 8,
    "dies_per_channel": 4,
    "planes_per_die": 2,
    "blocks_per_plane": 256,
    "pages_per_block": 256,
    "page_bytes": 16384,
    "channel_bytes_per_s": 1200000000,
    "t_read_ns": 52500,
    "t_prog_ns": 700000,
    "t_erase_ns": 3500000,
    "read_cmd_ns": 290,
    "read_cmd_extra_plane_ns": 650,
    "prog_cmd_ns": 361,
    "prog_cmd_extra_plane_ns": 816,
    "erase_cmd_ns": 220,
    "channel_arbitration": "data_out_first",
    "cache_read": 0,
    "allocation_order": "channel-die-plane",
    "host_link_payload_bytes_per_s": 10**12,
    "link_packet_payload_bytes": 128,
    "link_packet_overhead_bytes": 28,
    "spare_fraction_of_physical": 0.07,
    "gc_policy": "not_reached",
    "gc_trigger_free_blocks_per_plane": 12,
    "op": "read",
    "pattern": "sequential",
    "request_bytes": 1048576,
    "queue_depth": 32,
    "warmup_requests": 0,
    "measured_requests": 2000,
}
SHORT = PARAMETERS | {"measured_requests": 4}
WIDE = PARAMETERS | {"channels": 16, "host_link_payload_bytes_per_s": 7 * 10**9}
# MQSim ran 200,000 of these; a tenth is enough to come within the tolerance.
RANDOM = WIDE | {"pattern": "random", "request_bytes": 4096, "measured_requests": 20_000}


def results(throughput, latency, amplification=""):
    return {
        "throughput_bytes_per_s": throughput,
        "mean_latency_ns": latency,
        "write_amplification": amplification,
    }


def table_of(tmp_path, *rows):
    path = tmp_path / "rows.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_the_drive_agrees_with_mqsim(tmp_path):
    rows = table_of(
        tmp_path,
        PARAMETERS | results(6446407346, 5164797),
        RANDOM | {"id": "random"} | results(1755933718, 74637),
        WIDE | {"id": "write", "op": "write"} | results(2875125892, 11583178, 1),
    )
    frame = gs.validate("ssd", rows)
    assert (frame[["throughput_error_pct", "mean_latency_error_pct"]].abs() < 3).all(axis=None)
    assert frame["write_amplification_error_pct"].dropna().to_dict() == {"write": 0}


def test_the_bundled_runs_of_mqsim_can_be_checked(tmp_path):
    """The others take minutes."""
    bundled = list(csv.DictReader(gs.example("mqsim.csv").read_text().splitlines()))
    frame = gs.validate("ssd", table_of(tmp_path, bundled[7]))
    assert (len(bundled), frame.filter(like="error").abs().max(axis=None) < 1) == (22, True)


def test_garbage_collection_near_its_minimum_agrees_with_mqsim(tmp_path):
    """Here erases claim further victims, and the closed form is 30% too low."""
    shape = {"channels": 2, "dies_per_channel": 1, "blocks_per_plane": 128, "pages_per_block": 32}
    row = WIDE | shape | {"page_bytes": 8192, "request_bytes": 8192, "queue_depth": 1}
    row |= {"spare_fraction_of_physical": 0.2, "gc_trigger_free_blocks_per_plane": 10}
    row |= {"op": "write", "pattern": "random", "gc_policy": "greedy"}
    row |= {"warmup_requests": 100_000, "measured_requests": 50_000, "write_amplification": 5.5133}
    frame = gs.validate("ssd", table_of(tmp_path, row))
    assert abs(frame["write_amplification_error_pct"].item()) < 5


def test_parameters_are_enough_and_results_change_no_figure(tmp_path):
    out = tmp_path / "out.csv"
    bare = gs.validate("ssd", table_of(tmp_path, SHORT | {"id": "=A1"}), out=out)
    header, row = out.read_text().splitlines()
    assert header == (
        "id,simulated_throughput_bytes_per_s,simulated_mean_latency_ns,"
        "simulated_write_amplification"
    )
    throughput, latency, _ = bare.loc["=A1"]
    assert row == f"'=A1,{throughput},{latency},"
    given = gs.validate("ssd", table_of(tmp_path, SHORT | results(2 * throughput, latency / 2)))
    errors = given.filter(like="error").loc["convoy"].to_dict()
    assert errors == pytest.approx({"throughput_error_pct": -50, "mean_latency_error_pct": 100})


def test_settings_that_mqsim_lacks_are_simulated(tmp_path):
    convoy = PARAMETERS | {"measured_requests": 50, "dies_per_channel": 2}
    eager = convoy | {"channel_arbitration": "Commands_First"}
    rows = table_of(tmp_path, convoy, eager, eager | {"cache_read": "TRUE"})
    slow, faster, fastest = gs.validate("ssd", rows)["simulated_throughput_bytes_per_s"]
    assert 1.1 * slow < faster < fastest / 1.1


def test_an_unknown_column_is_not_passed_over_in_silence(tmp_path):
    with pytest.warns(gs.GenstoreWarning, match="not simulated: copyback"):
        gs.validate("ssd", table_of(tmp_path, SHORT | {"copyback": 1}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gc_policy": "fifo"}, "unknown gc_policy 'fifo'"),
        ({"allocation_order": "plane-die-channel"}, "unknown allocation_order"),
        ({"op": "trim"}, "unknown op"),
        ({"channels": "eight"}, "channels must be a number"),
        ({"gc_policy": ""}, "has no gc_policy"),
        ({"channels": 0}, "greater than 0"),
        ({"request_bytes": 1000}, "multiple of 512"),
        ({"host_link_raw_bytes_per_s": 5}, "must be 1218750000000"),
    ],
)
def test_an_unsupported_value_is_an_error_and_leaves_no_file(tmp_path, capsys, change, message):
    rows = table_of(tmp_path, SHORT | change)
    assert main(["validate", "ssd", str(rows), "-o", str(tmp_path / "out.csv")]) == 2
    error = capsys.readouterr().err
    assert "rows.csv: line 2" in error
    assert message in error
    assert list(tmp_path.iterdir()) == [rows]


def test_processes_change_neither_figures_nor_order(tmp_path):
    rows = table_of(tmp_path, SHORT, SHORT | {"id": "longer", "measured_requests": 9})
    assert gs.validate("ssd", rows, processes=2).equals(gs.validate("ssd", rows))


def test_a_row_that_overfills_its_drive_is_named(tmp_path):
    full = SHORT | {"op": "write", "blocks_per_plane": 2, "pages_per_block": 2}
    with pytest.raises(gs.InputError, match="line 3: the flash is full"):
        gs.validate("ssd", table_of(tmp_path, SHORT, full), processes=2)


def test_the_command_names_the_worst_row(tmp_path, capsys):
    rows = table_of(tmp_path, SHORT | results(1e10, ""), SHORT | {"id": "far"} | results(1e12, ""))
    assert main(["validate", "ssd", str(rows), "-o", "-"]) == 0
    captured = capsys.readouterr()
    assert captured.out.startswith("id,")
    assert "in row far" in captured.err
