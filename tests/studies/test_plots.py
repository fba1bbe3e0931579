import re
from dataclasses import fields
from itertools import combinations, pairwise
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import genstore as gs
from genstore.gpu.config import GpuConfig
from genstore.studies.plots import charts, labels, series, style
from genstore.system.hosts import HostConfig
from tests.system.pipelines import MB, dataset, pipeline, scan, sieve, unit
from tests.system.test_gpus import loop

DRIVES = ["SSD-L (SATA)", "SSD-H (PCIe 4)"]
HOSTILE = "_$\\frac$ <&> \x01 \udcff"


@pytest.fixture(scope="module")
def run():
    return scan(1000 * MB).run()


@pytest.fixture(scope="module")
def table(run):
    grid = {"ssd.channels": [16, 4, 8, 0], "ssd": ["ssd-l", "ssd-h"]}
    return gs.sweep(run, grid | {"units.filter.area_mm2": 1, "units.filter.level": "channel"})


@pytest.fixture(scope="module")
def cube():
    """A table as from a sweep of three keys with `draws`, which has 15 series."""
    keys = {"ssd.channels": [2, 4, 8], "ssd": ["a", "b", "c"], "drives": [1, 2, 3, 4, 5]}
    cube = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    speed_up = 0.25 * (1 + cube.index)
    ends = {"speed_up_low": speed_up / 2, "speed_up_high": speed_up * 2}
    return cube.assign(seconds=1 / speed_up, speed_up=speed_up, **ends)


def names(ticks):
    return [label.get_text() for label in ticks]


def assert_nothing_is_clipped(figure):
    figure.draw_without_rendering()
    box = figure.get_tightbbox()
    assert min(box.x0, box.y0, *(figure.get_size_inches() - box.p1)) >= 0


def texts(figure):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        return list(ElementTree.fromstring(style.image(figure, ".svg")).itertext())


def test_bars_have_the_speed_ups_of_compare(run):
    [axes] = gs.plot_speed_up(run).axes
    assert {bar.get_y() for bar in axes.patches} == {1}
    tops = [1 + bar.get_height() for bar in axes.patches]
    assert tops == pytest.approx(list(run.compare().speed_up))
    assert axes.get_ylabel() == "Simulated speed-up over host"
    [axes] = gs.plot_speed_up({"slow": run.replay(ssd="ssd-l"), "fast": run}).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["slow", "fast"]


def test_a_breakdown_adds_up():
    run = loop().run()
    time, energy = gs.plot_breakdown(run).axes
    assert sum(bar.get_width() for bar in time.patches) == pytest.approx(1e3 * run.seconds)
    assert sum(bar.get_width() for bar in energy.patches) == pytest.approx(run.joules)


def test_a_breakdown_of_overlapping_stages_has_the_transfers_that_they_wait_for(run):
    time, _ = gs.plot_breakdown(run).axes
    names = [label.get_text() for label in time.get_yticklabels()]
    assert names == ["flash transfers", "link transfers", *run.breakdown("stage").index]
    assert time.patches[0].get_width() == pytest.approx(1e3 * run.seconds, rel=0.02)


def test_a_sweep_has_a_line_for_each_other_setting(table):
    [axes] = gs.plot_speed_up(table).axes
    expected = table[table.ssd == "ssd-h"].sort_values("ssd.channels")
    np.testing.assert_array_equal(
        axes.lines[1].get_xydata(), expected[["ssd.channels", "speed_up"]]
    )
    assert [text.get_text().strip() for text in axes.get_legend().texts] == DRIVES
    assert len(gs.plot_sweep(table, "ssd", "joules").axes[0].patches) == 8


def test_values_with_units_stand_on_an_axis_of_numbers(run):
    table = gs.sweep(run, {"scale.data": ["4 GB", "500 MB", "2GB"], "ssd.page_bytes": [4096, 8192]})
    [axes] = gs.plot_sweep(table).axes
    assert list(axes.lines[0].get_xdata()) == [5e8, 2e9, 4e9]
    assert set(names(axes.get_xticklabels())) == {"4", "0.5", "2"}
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Size of data (GB)", "Projected speed-up")
    legend = axes.get_legend()
    assert names([legend.get_title(), *legend.texts]) == ["Flash page size", "4 KiB", "8 KiB"]


@pytest.mark.parametrize(
    ("value", "figures", "unit", "shown"),
    [
        ("seconds", [0.00504, 0.248], "ms", ["5.04", "248"]),
        ("link_bytes", [1.2e10, 3e9], "GB", ["12", "3"]),
        ("joules", [2500, 4000], "kJ", ["2.5", "4"]),
    ],
)
def test_values_are_written_in_the_unit_of_their_axis(value, figures, unit, shown):
    table = pd.DataFrame({"ssd": ["a", "b"], "host": "c", "seconds": 1.0}).assign(
        **{value: figures}
    )
    [axes] = gs.plot_sweep(table, value=value).axes
    tick = axes.yaxis.get_major_formatter()
    assert axes.get_ylabel().endswith(f"({unit})")
    assert names(axes.texts) == [tick(bar.get_height(), 0) for bar in axes.patches] == shown
    cells, bar = gs.plot_heat_map(table, "ssd", "host", value).axes
    assert bar.get_ylabel().endswith(f"({unit})")
    assert names(cells.texts) == shown


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("ssd", "980-pro", "980 PRO"),
        ("ssd.link", "pcie4", "PCIe 4"),
        ("host", "gencache", "GenCache"),
        ("variant", "a-opt+kss", "A-Opt+KSS"),
        ("placement.seed", "cores", "SSD cores"),
        ("ssd", "my-drive", "my-drive"),
        ("ssd.name", "ssd-l", "ssd-l"),
        ("step", "write ISA", "write ranks"),
        ("uses", 1, "1 use"),
        ("ssd.dram_accesses_per_s", 2e8, "200 million accesses/s"),
        ("host.rates.sorted_kmers", 500, "500 k-mers/s"),
    ],
)
def test_values_are_shown_in_words(key, value, shown):
    assert labels.value(key, value) == shown


def test_a_series_is_named_without_doubt(cube):
    assert series.grouped(cube, ["ssd", "drives"]).names[0] == "a, Drives = 1"
    relinked = pd.DataFrame({"ssd": ["ssd-l"], "ssd.link": ["pcie5"]})
    assert series.grouped(relinked, ["ssd", "ssd.link"]).names == ["SSD-L, PCIe 5"]


def test_a_line_break_keeps_a_number_with_its_unit_or_link():
    assert style.wrapped("980 PRO (PCIe 3) 64 GB", 0, 7) == "980\nPRO\n(PCIe 3)\n64 GB"


def test_a_multiple_leaves_no_small_fractions():
    assert labels.multiple("B", [64e9, 256e9, 1e12]) == (1e9, "GB")
    assert labels.multiple("B", [5e11, 4e12]) == (1e12, "TB")


def test_series_that_coincide_can_be_told_apart():
    for one, other in combinations(map(charts.look, range(3)), 2):
        assert all(one[part] != other[part] for part in ("marker", "markersize", "linestyle"))


@pytest.mark.parametrize(("low", "high"), [(52, 290), (21, 99), (0.7, 9), (1.1, 4.9)])
def test_a_short_logarithmic_axis_has_three_ticks(low, high):
    ticks = style.log_ticks(low, high).tick_values(low, high)
    assert ((low <= ticks) & (ticks <= high)).sum() >= 3


def test_the_yardstick_has_no_colour_among_several_runs(run):
    [axes] = gs.plot_speed_up({"a": run, "b": run}).axes
    assert names(axes.get_legend().texts) == ["In storage", "SSD cores", "External"]


def test_the_fronts_letters_are_explained_and_clear_of_its_points():
    table = pd.DataFrame({"w": [11, 7, 3], "seconds": [114, 127, 400], "recall": [0.97, 0.98, 0.6]})
    figure = gs.plot_pareto(table, "seconds", "recall")
    figure.draw_without_rendering()
    [axes] = figure.axes
    assert names(axes.get_legend().texts) == ["A: w = 11", "B: w = 7"]
    for text in axes.texts:
        box = text.get_window_extent().padded(2 * figure.dpi / 72)
        assert not box.count_contains(axes.transData.transform(table[["seconds", "recall"]]))


def test_row_names_shrink_to_fit_the_users_axes_and_grow_back(run):
    figure = Figure((4, 2.5))
    gs.plot_timeline(run, 4, ax=(axes := figure.subplots()))
    figure.draw_without_rendering()
    boxes = [name.get_window_extent() for name in axes.get_yticklabels()]
    assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))
    figure.set_figheight(9)
    figure.draw_without_rendering()
    assert axes.get_yticklabels()[0].get_fontsize() == axes.get_xticklabels()[0].get_fontsize()


def test_a_heat_map_has_a_cell_for_each_point(table):
    cells = gs.plot_heat_map(table, value="seconds").axes[0].images[0].get_array()
    np.testing.assert_array_equal(cells.filled(np.nan).T.ravel(), table.seconds)


def test_the_front_is_drawn_over_every_point(table):
    every, front = gs.plot_pareto(table).axes[0].collections
    assert every.get_offsets().count() == 2 * table.seconds.count()
    exact = gs.pareto_front(table).joules
    assert set(front.get_array()) <= set(exact)
    assert all(np.isclose(front.get_array(), joules, rtol=0.01).any() for joules in exact)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_are_shown_as_they_are():
    stage = sieve(
        HOSTILE, dataset("data", 100 * MB), 0.5, units=[unit(HOSTILE, 1e9, active_watts=9)]
    )
    run = pipeline(stage, name=HOSTILE).run()
    table = gs.sweep(run, {"ssd.channels": [1, 2], "ssd.name": [HOSTILE, "b"]})
    figures = [plot(run) for plot in (gs.plot_timeline, gs.plot_breakdown, gs.plot_speed_up)]
    figures += [plot(table) for plot in (gs.plot_sweep, gs.plot_heat_map, gs.plot_pareto)]
    for figure in figures:
        assert any("_$\\frac$ <&> \ufffd \ufffd" in text for text in texts(figure))


def test_a_run_with_no_work_can_be_drawn():
    run = pipeline().run()
    for plot in (gs.plot_timeline, gs.plot_breakdown, gs.plot_speed_up):
        assert "test" in texts(plot(run))


def test_what_cannot_be_drawn_is_refused(run, table, cube):
    for plot, message in [
        (lambda: gs.plot_heat_map(cube), "choose one drives, or make panels"),
        (lambda: gs.plot_sweep(cube, col="ssd", ax=Figure().subplots(2)), "needs 3 axes"),
        (lambda: gs.plot_sweep(cube, col="sd"), "unknown column"),
        (lambda: gs.plot_speed_up(run, ax=Figure()), "matplotlib's axes"),
        (lambda: gs.plot_heat_map(table[table.ssd == "ssd-l"]), "two keys that vary"),
        (lambda: gs.plot_sweep(table, "channels"), "unknown column"),
        (lambda: gs.plot_sweep(table[table.error.notna()]), "nothing to plot"),
        (lambda: gs.plot_pareto(table[table.error.notna()]), "nothing to plot"),
        (lambda: gs.plot_pareto(run), "table of a sweep"),
        (lambda: gs.plot_breakdown(table), "expected a run"),
    ]:
        with pytest.raises(gs.ConfigError, match=message):
            plot()


def test_every_plot_draws_into_given_axes_and_leaves_the_rest_alone(run, table, tmp_path):
    genomes, taxonomy = gs.example("bee_viruses.fa.gz"), gs.example("lineages.tsv.gz")
    gs.build_database(genomes, kind="classify", out=tmp_path / "db", taxonomy=taxonomy)
    classified = gs.classify(tmp_path / "db", gs.example("bee_reads.fq.gz"))
    arguments = {
        **dict.fromkeys(["timeline", "breakdown", "speed_up"], (run,)),
        **dict.fromkeys(["sweep", "heat_map", "pareto"], (table,)),
        **dict.fromkeys(["composition", "coverage"], (classified,)),
        "sensitivity": (gs.sensitivity(scan(100 * MB).run(), draws=2),),
        "latency": (gs.block_io(requests=100),),
        "topology": (),
        "throughput": ("scatter",),
    }
    assert {f"plot_{name}" for name in arguments} == {n for n in gs.__all__ if "plot_" in n}
    for name, given in arguments.items():
        figure = Figure((12, 4))
        other, *own = figure.subplots(ncols=3 if name in ("breakdown", "coverage") else 2)
        own[0].set_title("mine")
        place, settings = other.get_position().bounds, dict.copy(matplotlib.rcParams)
        options = {"strategies": "direct", "sizes": [2**20]} if name == "throughput" else {}
        assert getattr(gs, f"plot_{name}")(*given, ax=own, **options) is figure
        assert all(axes.has_data() for axes in own)
        assert (own[0].get_title(), own[0].get_title("left")) == ("mine", "")
        assert (other.get_position().bounds, other.has_data()) == (place, False)
        assert (*figure.get_size_inches(), figure.get_layout_engine()) == (12, 4, None)
        assert not figure.texts + figure.legends
        assert dict.copy(matplotlib.rcParams) == settings


def test_plots_on_a_shared_axis_agree_on_its_unit_and_range(run):
    short, long = Figure().subplots(2, sharex=True)
    gs.plot_timeline(run, 4, ax=short)
    gs.plot_timeline(slow := run.replay(ssd="ssd-l", placement="host"), 4, ax=long)
    assert short.get_xlabel() == long.get_xlabel() == "Simulated time (ms)"
    assert short.get_xlim() == pytest.approx((0, 1e3 * slow.seconds))


def test_the_users_own_legend_entries_are_kept(table):
    axes = Figure().subplots()
    axes.plot([4, 16], [1, 2], label="$x^2$")
    gs.plot_sweep(table, ax=axes)
    assert names(axes.get_legend().texts) == ["$x^2$", *DRIVES]


def gap_below_legend(axes):
    """In pixels, from the highest line, bar or value."""
    axes.figure.draw_without_rendering()
    drawn = [each for each in [*axes.lines, *axes.patches, *axes.texts] if each.get_visible()]
    return axes.get_legend().get_window_extent().y0 - max(a.get_window_extent().y1 for a in drawn)


@pytest.mark.parametrize("x", ["ssd.channels", "ssd"], ids=["lines", "bars"])
@pytest.mark.parametrize("value", ["seconds", "speed_up"])
def test_a_legend_stays_above_the_data_when_the_users_axes_shrink(run, table, x, value):
    figure = Figure((7, 3.5), layout="constrained")
    left, right = figure.subplots(ncols=2)
    gs.plot_sweep(table, x, value, ax=right)
    gs.plot_speed_up(run, ax=left)  # whose slanted names take height from both
    figure.set_figheight(2.4)
    assert gap_below_legend(right) > 0
    limits = right.get_ylim()
    assert gap_below_legend(right) > 0
    assert right.get_ylim() == pytest.approx(limits, rel=0.02)


def test_limits_that_the_user_sets_win_over_the_legend(table):
    axes = Figure((4, 2.5)).subplots()
    gs.plot_sweep(table, ax=axes)
    axes.set_ylim(0, 0.5)
    axes.figure.draw_without_rendering()
    assert axes.get_ylim() == (0, 0.5)


def test_a_sweep_splits_into_panels(cube):
    figure = gs.plot_sweep(cube[cube.drives < 3], col="ssd", row="drives")
    assert [axes.get_title("left") for axes in figure.axes[:3]] == ["SSD: a", "SSD: b", "SSD: c"]
    last = cube[(cube.ssd == "c") & (cube.drives == 2)]
    assert list(figure.axes[5].lines[0].get_ydata()) == list(last.speed_up)
    assert_nothing_is_clipped(figure)
    panels = Figure().subplots(3)
    gs.plot_heat_map(cube, row="ssd", ax=panels)
    cells = [axes.images[0].get_array().T.ravel() for axes in panels]
    np.testing.assert_array_equal(cells, [rows.speed_up for _, rows in cube.groupby("ssd")])
    assert len({axes.images[0].get_clim() for axes in panels}) == 1


def test_many_series_each_have_a_look_of_their_own(cube):
    one_key = cube.assign(drives=cube.index % 15, ssd="a")
    for table, entries in [(cube, 5 + 3), (one_key, 15)]:
        [axes] = gs.plot_sweep(table.iloc[:, :5], ax=Figure().subplots()).axes
        looks = {(str(line.get_color()), line.get_marker()) for line in axes.lines[:-1]}
        assert (len(looks), len(axes.get_legend().texts)) == (15, entries)


def test_a_sweeps_bars_start_from_1_and_have_error_bars(cube):
    rows = cube[(cube["ssd.channels"] == 2) & (cube.drives == 1)]
    [axes] = gs.plot_sweep(rows, ax=Figure().subplots()).axes
    assert [(bar.get_y(), bar.get_height()) for bar in axes.patches] == [
        (1, speed_up - 1) for speed_up in rows.speed_up
    ]
    ends = np.array(axes.collections[0].get_segments())[:, :, 1]
    np.testing.assert_allclose(ends, rows[["speed_up_low", "speed_up_high"]])


def test_every_key_has_a_label_of_its_own_in_words():
    configs = gs.SsdConfig, HostConfig, GpuConfig
    keys = [f"{config.section}.{field.name}" for config in configs for field in fields(config)]
    found = set(map(labels.name, keys))
    assert len(found) == len(keys)
    assert [name for name in found if re.search(r"[_.]|\b(bytes|watts|s)\b|^[a-z]", name)] == []
    assert labels.name("ssd.channels") == "Flash channels"
    assert labels.name("units.chaining_pe.active_watts") == "Chaining PE active power"
    assert labels.name("units.my_unit.rates.read_pairs") == "my_unit rate for read pairs"


def test_an_accelerator_is_never_among_the_others():
    stage = sieve("mine", dataset("data", 10 * MB), units=[unit("my_unit", 1e15)])
    for number in range(17):
        stage = sieve(f"step {number}", stage)
    run = pipeline(stage, host_bytes_per_s=1e9).run(settings={"host.cpu_active_watts": 2000})
    time, energy = gs.plot_breakdown(run, ax=Figure().subplots(2)).axes
    assert {"mine", "Others"} <= set(names(time.get_yticklabels()))
    assert {"my_unit", "Others", "Host CPU"} <= set(names(energy.get_yticklabels()))


def test_a_figure_is_a_column_wide_and_embeds_real_fonts(table, tmp_path):
    figure = gs.plot_sweep(table)
    assert figure.get_figwidth() == 3.4
    assert min(text.get_size() for text in figure.axes[0].get_xticklabels()) >= 7
    assert_nothing_is_clipped(figure)
    for each, name, real in [
        (figure, "a.pdf", b"/CIDFontType2"),
        (figure, "a.ps", b"/FontType 42"),
        (gs.plot_sweep(table, ax=Figure().subfigures().subplots()), "b.pdf", b"/CIDFontType2"),
    ]:
        each.savefig(tmp_path / name)
        assert real in (content := (tmp_path / name).read_bytes())
        assert not re.search(rb"/Type3|/FontType 3\b", content)
    assert matplotlib.rcParams["pdf.fonttype"] == matplotlib.rcParams["ps.fonttype"] == 3
