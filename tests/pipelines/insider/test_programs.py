import gzip
import pickle
import sys
from unittest import mock

import numba
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.programs import extents
from tests.pipelines.insider.programs import between, copier, counting


def output(program, folder, *contents, piece_bytes=2**20, **params):
    names = list(program._modules[0].inputs)
    for name, data in zip(names, contents, strict=True):
        (folder / name).write_bytes(data)
    with (
        mock.patch.object(extents, "PIECE_BYTES", piece_bytes),
        mock.patch.object(extents, "_TICK_NS", 0),
    ):
        return program.run({name: folder / name for name in names}, **params).result.data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@settings(max_examples=40)
@given(st.lists(st.binary(max_size=9)).map(b"\n".join), st.integers(1, 20), st.integers(1, 3))
def test_lines_arrive_whole_wherever_the_stream_is_cut(folder, text, piece_bytes, most):
    @gs.program(record="line")
    def bracket(lines, out):
        for line in lines.read(most):
            out.write(b"[" + line + b"]")

    text = b"x" + text
    lines = [line + b"\n" for line in text.split(b"\n")]
    lines[-1:] = filter(None, [lines[-1][:-1]])
    expected = b"".join(b"[" + line + b"]" for line in lines)
    assert output(bracket, folder, text, piece_bytes=piece_bytes) == expected


@pytest.mark.parametrize("piece_bytes", [5, 17, 2**20])
def test_reads_arrive_whole_in_any_layout(folder, piece_bytes):
    @gs.program(record="read")
    def describe(reads, out):
        batch = reads.read()
        for read, length, total in zip(
            batch, batch.lengths, batch.sums(batch.qualities), strict=True
        ):
            out.write(f"{read.header.decode()}:{read.bases.decode()}:{length}:{total};")

    text = b"\xef\xbb\xbf@a b\r\nAC\r\nGT\r\n+a\r\n@+\r\n!#\r\n@e\n\n+\n\n\n@z\nN\n+\n5"
    for stored in text, gzip.compress(text):
        found = output(describe, folder, stored, piece_bytes=piece_bytes)
        assert found == b"a b:ACGT:4:43;e::0:0;z:N:1:20;"


def test_a_read_can_be_changed_and_written(folder):
    @gs.program(record="read")
    def trim(reads, out):
        for read in reads.read():
            out.write(read._replace(bases=read.bases[:2], qualities=read.qualities[:2]))

    assert output(trim, folder, b"@a\nACGT\n+\n1234\n") == b"@a\nAC\n+\n12\n"
    assert output(trim, folder, b">a\nA\nCGT\n>b\nTTT") == b">a\nAC\n>b\nTT\n"


@pytest.mark.parametrize(
    ("record", "data", "message"),
    [
        ("<u4", b"123456789", "record 3: it ends 1 bytes into a record of 4"),
        ("read", b"@a\nA\n+\nI\n@b\nAC\n", "record 2: .* cut short"),
        ("read", b"hello\n", "record 1: expected a header"),
        ("read", gzip.compress(b"@a\nA\n+\nI\n")[:-9], "gzip data ends early"),
    ],
)
def test_a_damaged_input_is_named_and_leaves_no_output(tmp_path, record, data, message):
    with pytest.raises(gs.InputError, match=f"data.*{message}"):
        output(copier(record=record), tmp_path, data, piece_bytes=3, out=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize(
    ("nbytes", "flits"), [(130, [64, 64, 2]), (128, [64, 64]), (0, [0]), (2**21 + 1, None)]
)
def test_flits_are_as_published_and_cost_no_call_each(folder, nbytes, flits):
    calls = []

    @gs.program(record="flit")
    def through(data, out):
        calls.append(data.read())
        out.write(calls[-1])

    data = np.random.default_rng(0).bytes(nbytes)
    assert output(through, folder, data) == data
    seen = np.concatenate(calls)
    assert seen["len"].tolist() == (flits or [64] * 2**15 + [1])
    assert np.flatnonzero(seen["eop"]).tolist() == [len(seen) - 1]
    assert len(calls) <= 3
    busy_s = through.run(folder / "data").components.loc["through", "busy_seconds"]
    assert busy_s == pytest.approx(-(-nbytes // 64) / 250e6)


def test_a_numba_function_has_the_same_queues(folder):
    row = np.dtype([("key", "<i4"), ("value", "<f8")])

    def select(rows, out, params, state, weights):
        for each in rows.read(1000):
            if each["key"] % params[0] == 0:
                out.write(each)
                state[0] += weights[1]
        if rows.eop:
            out.write(state)

    rows = np.zeros(5000, row)
    rows["key"] = np.arange(len(rows))
    declared = {"record": row, "params": "step", "tables": {"weights": np.array([0, 2])}}
    for function in select, numba.njit(select):
        program = gs.program(function, state=lambda: np.zeros(1, np.int64), **declared)
        found = output(program, folder, rows.tobytes(), piece_bytes=20_001, step=7)
        assert found == rows[::7].tobytes() + np.int64(2 * 715).tobytes()


@settings(max_examples=30)
@given(st.sets(st.integers(0, 60)), st.sets(st.integers(0, 60)), st.integers(1, 30))
def test_two_inputs_are_joined(folder, lefts, rights, piece_bytes):
    @gs.program(record={"left": "<u2", "right": "<u4"})
    def common(left, right, out):
        while len(left) and len(right):
            if left[0] == right[0]:
                out.write(left[0])
            (left if left[0] <= right[0] else right).read(1)
        if left.eop or right.eop:
            out.close()

    files = np.array(sorted(lefts), "<u2").tobytes(), np.array(sorted(rights), "<u4").tobytes()
    found = output(common, folder, *files, piece_bytes=piece_bytes)
    assert np.frombuffer(found, "<u2").tolist() == sorted(lefts & rights)


def test_no_record_is_lost_when_one_input_ends_first(folder):
    @gs.program
    def in_fours(short, long, out):
        short.read()
        out.write(long.read(len(long) // 4 * 4))

    assert output(in_fours, folder, b"x", bytes(range(40)), piece_bytes=7) == bytes(range(40))
    with pytest.raises(gs.ProgramError, match="records left, 1 in long"):
        output(in_fours, folder, b"x", bytes(41), piece_bytes=7)


def test_parameters_are_arguments_and_lists_are_written(folder):
    @gs.program(record="line", params=["wanted", "mark"])
    def marked(mark, lines, out, wanted):
        out.write([mark + line for line in lines.read() if wanted in line])
        out.write(text for text in ["end"] if lines.eop)

    found = output(marked, folder, b"ab\nb\nca\n", piece_bytes=2, wanted=b"a", mark=b">")
    assert found == b">ab\n>ca\nend"


def test_equal_names_in_a_chain_keep_their_own_costs(tmp_path):
    def link(host_rate, table_bytes):
        tables = {"seen": np.zeros(table_bytes, np.uint8)}
        return gs.program(
            lambda data, out, seen: out.write(data.read()),
            tables=tables,
            host_bytes_per_s=host_rate,
        )

    slow, fast, numbers = link(1e6, 100), link(1e12, 300), counting(tmp_path / "numbers", 10**5)
    alone_s = slow.run(numbers, placement="host").seconds
    for chain in slow | fast, fast | slow:
        run = chain.run(numbers, placement="host")
        assert run.seconds == pytest.approx(alone_s, rel=0.01)
        assert run.sizes["seen"] + run.sizes["seen_2"] == 400
    with pytest.raises(gs.ConfigError, match="two host_rates for 'probes'"):
        copier("a", host_rates={"probes": 1}) | copier("b", host_rates={"probes": 2})


def test_chained_programs_have_their_own_records_state_and_hardware(tmp_path):
    @gs.program(record="<u8", state=list)
    def count(pairs, out, state):
        state.append(len(pairs.read()))
        if pairs.eop:
            out.write(np.uint64(sum(state)))

    chain = between | copier() | copier() | count
    run = chain.run(counting(tmp_path / "numbers", 10**6), low=10, high=500_009)
    assert run.result.data == np.uint64(250_000).tobytes()
    assert run.link_bytes == 8
    assert run.components.loc[["between", "copy", "copy_3"], "bytes"].tolist() == [4e6, 2e6, 2e6]


def test_counted_operations_and_lookups_are_charged(tmp_path):
    @gs.program(record="<u4", tables={"odd": np.arange(2**16) % 2 == 1}, rates={"probes": "1 MHz"})
    def probe(numbers, out, odd):
        batch = numbers.read()
        out.write(batch[odd[batch]])
        return gs.Work(ops={"probes": len(batch)}, lookups=len(batch))

    run = probe.run(counting(tmp_path / "numbers", 1000))
    assert (run.result.nbytes, run.sizes["odd"]) == (2000, 2**16)
    assert run.components.loc["probe", "busy_seconds"] == pytest.approx(1e-3)
    assert run.components.loc["drive_dram", "bytes"] == 2 * 4000 + 2 * 2000 + 64 * 1000
    assert "no rate" in run.compare().loc["host", "note"]
    with pytest.raises(gs.ConfigError, match="does not fit"):
        run.replay(scale={"odd": "5 GB"})


def test_a_run_is_saved_replayed_and_swept(tmp_path):
    numbers, report = counting(tmp_path / "numbers", 10**5), tmp_path / "run.json"
    run = between.run(numbers, low=0, high=9, report=report, placement="posix")
    assert gs.replay(report).seconds == run.seconds
    table = gs.sweep(run, {"high": [9, 99], "placement": ["bypass", "storage"]})
    assert table["output_bytes"].tolist() == [40, 40, 400, 400]
    assert table["link_bytes"].tolist() == [4e5, 40, 4e5, 400]
    assert pickle.loads(pickle.dumps(between)) is between


def leave_one(data, out):
    data.read(len(data) - 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda data, out: 1 / 0, "raised ZeroDivisionError"),
        (lambda data, out: data.read(), "returned a ndarray"),
        (lambda data, out: out.write([1]), "not int"),
        (lambda data, out: list(data), "iterate over a queue's read"),
        (lambda data, out: sys.exit(1), "raised SystemExit"),
        (leave_one, "records left, 1 in data"),
    ],
)
def test_a_faulty_program_is_named(folder, function, message):
    with pytest.raises(gs.ProgramError, match=f"'faulty'.*{message}"):
        output(gs.program(function, name="faulty"), folder, b"data")


@pytest.mark.parametrize(
    ("function", "declared", "message"),
    [
        (lambda data, output: 0, {}, "argument named out"),
        (lambda out: 0, {}, "argument for its input"),
        (lambda data, out, params: 0, {}, "declare it with params="),
        (lambda data, out, params: 0, {"params": "ssd"}, "cannot be named"),
        (lambda data, out, state: 0, {"state": {}}, "makes the state"),
        (lambda data, out: 0, {"record": "lines"}, "did you mean 'line'"),
        (lambda data, out: 0, {"record": object}, "fixed size"),
        (lambda data, out, low=1: 0, {"params": "low"}, "named low, with no default"),
        (lambda data, out, seen: 0, {"tables": {"seen": {1, 2}}}, "no size in DRAM"),
        (lambda data, out: 0, {"clock": "fast"}, "clock"),
        (lambda data, out: 0, {"luts": -1}, "luts"),
        (lambda data, out: (yield), {}, "writes to `out`"),
    ],
)
def test_a_wrong_declaration_is_refused(function, declared, message):
    with pytest.raises(gs.ConfigError, match=message):
        gs.program(function, **declared)


def test_wrong_parameters_and_files_are_refused(tmp_path):
    numbers = counting(tmp_path / "numbers", 4)
    for files, options, message in [
        (numbers, {"low": 1}, "needs high="),
        (numbers, {"low": 1, "hihg": 2}, "did you mean 'high'"),
        (numbers, {"low": 1, "high": 2, "out": numbers}, "would overwrite"),
        ([(numbers, 8, 12)], {}, "an extent ends at 20"),
        ([(numbers, -4, 4)], {}, "expected a path"),
        (tmp_path, {}, "regular files"),
        (tmp_path / "none", {}, "No such file"),
        ({"other": numbers}, {}, "takes its files as"),
    ]:
        with pytest.raises(gs.GenstoreError, match=message):
            between.run(files, **options)
    with pytest.raises(gs.ConfigError, match="does not fit the FPGA"):
        copier(luts=10**7).run(numbers)
