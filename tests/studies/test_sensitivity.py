"""A run's assumptions, what they do to its verdict, and the summary's word on them."""

import pickle

import pandas as pd
import pytest

import genstore as gs
from genstore.cli import main
from genstore.gpu.config import GPU_PRESETS
from genstore.ssd.presets import PRESETS
from genstore.system.assumptions import of_config
from genstore.system.doubts import doubts
from genstore.system.hosts import HOSTS

NM = {"mode": "nm", "reads": "12.4 GB", "reference": "14.6 MB", "filtered": 0.9965}
EM = {"mode": "em", "reads": "22 GB", "index": "32 GB", "reference": "7 GB", "filtered": 0.8}


@pytest.fixture(scope="module")
def run():
    return gs.estimate_filter(**NM, host="darwin")


@pytest.fixture(scope="module")
def study(run):
    return gs.sensitivity(run, draws=20)


def test_a_run_lists_what_it_used_and_no_more(run):
    table = run.assumptions.set_index("key")
    assert list(table.columns) == ["value", "basis", "source", "low", "high"]
    assert set(table.basis) == {"published", "measured", "fitted", "assumed"}
    assert table.source.str.len().min() > 3
    assert ((table.low <= table.value) & (table.value <= table.high)).all()
    assert table.basis[["ssd.dram_access_bytes", "ssd.arbitration"]].tolist() == ["fitted"] * 2
    assert "host.accelerator_rates.long_seeded_bases" in table.index
    assert not table.index.str.contains("gpu|erase|short_|core_speed").any()
    assert "ssd.core_speed" in run.replay(placement="cores").assumptions.key.tolist()


def test_every_key_can_be_set_to_the_ends_of_its_range(run):
    ends = run.assumptions.query("not key.str.endswith('idle_watts')").set_index("key")
    assert all(run.replay(settings=ends[end].to_dict()).seconds > 0 for end in ("low", "high"))


def test_a_value_that_is_set_has_no_range_unless_it_is_given_one(run):
    def row(value):
        changed = run.replay(settings={"ssd.read_latency_s": value})
        return changed.assumptions.set_index("key").loc["ssd.read_latency_s"].tolist()

    assert row("40 us") == [40e-6, "assumed", "set for this run", 40e-6, 40e-6]
    own = gs.Basis("measured", "my drive", 0.5, 2).of(40e-6)
    assert row(own) == [40e-6, "measured", "my drive", 20e-6, 80e-6]
    with pytest.raises(gs.ConfigError, match="either side of 1"):
        gs.Basis("measured", "my drive", 30e-6, 50e-6)


@pytest.mark.parametrize(
    "config", [*map(gs.SsdConfig.preset, PRESETS), *HOSTS.values(), *GPU_PRESETS.values()]
)
def test_every_number_of_a_preset_has_a_source(config):
    unsourced = [each.key for each in of_config(config) if each.basis.source == "set for this run"]
    assert unsourced == []
    assert list(of_config(pickle.loads(pickle.dumps(config)))) == list(of_config(config))


def test_a_file_gives_its_values_a_basis(run, tmp_path):
    (path := tmp_path / "d.toml").write_text(
        'read_latency_s = "40 us"\n[basis]\nread_latency_s = ["measured", "ours", 0.5, 2]'
    )
    row = run.replay(ssd=path).assumptions.set_index("key").loc["ssd.read_latency_s"]
    assert row.tolist() == [40e-6, "measured", "ours", 20e-6, 80e-6]
    for line in [
        'read_latncy_s = ["measured", "x"]',
        'channels = ["fitted", "x", 1, inf]',
        "channels = 2",
    ]:
        path.write_text(f"channels = 4\n[basis]\n{line}")
        with pytest.raises(gs.InputError, match=line.split()[0]):
            run.replay(ssd=path)


def test_a_run_that_shared_its_machine_is_studied_only_alone():
    scans = [gs.Stage(name, gs.Work(), [gs.Dataset(f"{name} data", 10**6)]) for name in "ab"]
    _, shared = gs.run_together([gs.Pipeline(each.name, [each]) for each in scans])
    with pytest.raises(gs.ConfigError, match="shared its machine"):
        gs.sensitivity(shared)


def test_a_saved_run_keeps_its_assumptions(tmp_path):
    run = gs.estimate_profile(ssd="980-pro", variant="p-opt", report=tmp_path / "run.json")
    again = gs.replay(tmp_path / "run.json")
    pd.testing.assert_frame_equal(again.assumptions, run.assumptions)
    small = {"scale": {"database": "100 MB"}}
    assert again.replay(**small).seconds == run.replay(**small).seconds


def test_the_dram_is_what_nm_over_darwin_rests_on(run, study):
    first = study.iloc[0]
    assert (first.key, study.overturns.sum()) == ("ssd.dram_accesses_per_s", 1)
    exact = run.replay(settings={first.key: first.low})
    assert (first.speed_up_at_low, first.joules_at_low) == pytest.approx(
        (exact.speed_up(), exact.joules), rel=0.01
    )
    assert "would not pay with  ssd.dram_accesses_per_s=2e+08" in str(run)
    nominal, low, high = study.attrs["speed_up"]
    assert 0.5 < low < nominal == run.speed_up() < high * 1.2


def test_draws_are_seeded(run, study):
    assert gs.sensitivity(run, draws=20).attrs == study.attrs
    assert gs.sensitivity(run, draws=20, seed=1).attrs != study.attrs


@pytest.mark.parametrize(
    ("estimate", "options"),
    [
        (gs.estimate_filter, NM | {"host": "darwin", "ssd": "980-pro"}),
        (gs.estimate_filter, NM | {"host": "darwin", "ssd": "ssd-p"}),
        (gs.estimate_filter, NM | {"ssd": "ssd-l"}),
        (gs.estimate_filter, NM | {"placement": "host"}),
        (gs.estimate_filter, EM | {"host": "gencache"}),
        (gs.estimate_filter, EM | {"host": "gencache", "ssd": "9100-pro"}),
        (gs.estimate_filter, EM | {"host": "gencache", "ssd": "sn640"}),
        (gs.estimate_filter, EM | {"filtered": 0.1}),
        (gs.estimate_profile, {"variant": "p-opt", "ssd": "ssd-p"}),
    ],
)
def test_the_summary_names_the_keys_that_replays_find(estimate, options):
    run = estimate(**options)
    table = gs.sensitivity(run, draws=1)
    named = {each.key for each in doubts(run._record, run._cost, run._baseline)}
    assert named == set(table.key[table.overturns])
    assert all(key in str(run) for key in named)


def test_a_pipeline_with_no_sources_is_studied_against_the_host():
    unit = gs.Unit("u", "drive", rates={"b": 1e9})
    stage = gs.Stage("s", gs.Work(ops={"b": 10**10}), [gs.Dataset("d", 10**10)], units=[unit])
    table = gs.sensitivity(gs.Pipeline("p", [stage], host_rates={"b": 1e7}).run(), draws=2)
    assert table.key[:2].tolist() == ["units.u.rates.b", "host.rates.b"]
    assert table.speed_up_effect[:2].tolist() == pytest.approx([4, 4], rel=0.01)


def test_a_sweep_has_error_bars(run):
    table = gs.sweep(run, {"ssd.dram_accesses_per_s": [2e8, 6.4e9]}, draws=8, cache=False)
    assert (table.speed_up_low < table.speed_up_high).all()
    assert table.speed_up_high[0] < 1 < table.speed_up_low[1]  # the swept key is not drawn
    for each in (table, table.astype({table.columns[0]: str}).replace("200000000.0", "real")):
        assert len(gs.plot_sweep(each).axes[0].collections) == 1


def test_the_tornado_has_the_weightiest_on_top(study):
    (axes,) = gs.plot_sensitivity(study, top=3).axes
    labels = [label.get_text().replace("\n", " ") for label in axes.get_yticklabels()]
    assert (len(labels), labels[0]) == (
        3,
        "SSD DRAM access rate (fitted) 0.2 to 6.4 billion accesses/s",
    )
    assert len([x for x in axes.get_xticks() if axes.viewLim.containsx(x)]) >= 3
    assert "No other" not in axes.get_legend().get_title().get_text()
    assert (
        "No other" in gs.plot_sensitivity(study, top=99).axes[0].get_legend().get_title().get_text()
    )
    assert "energy" in gs.plot_sensitivity(study, "joules").axes[0].get_xlabel()


def test_the_command_line_has_a_flag(capsys):
    sizes = "--mode nm --reads 1GB --reference 1MB --filtered 0.99 --host darwin"
    assert not main(["estimate", *sizes.split(), "--sensitivity"])
    assert "ssd.dram_accesses_per_s" in capsys.readouterr().err.split("weightiest")[1]


def test_what_has_no_verdict_is_refused():
    with pytest.raises(gs.ConfigError, match="expected a run"):
        gs.sensitivity("run.json")
    run = gs.block_io(pattern="random", requests=10)
    assert run.assumptions.key.str.startswith("ssd.").all()
    with pytest.raises(gs.ConfigError, match="no speed-up"):
        gs.sensitivity(run)
