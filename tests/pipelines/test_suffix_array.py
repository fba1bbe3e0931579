import gzip
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.errors import CapacityError
from genstore.kernels.suffixes import cpu
from genstore.pipelines.suffixes import costs
from tests.reference import suffixes as plain
from tests.texts import TEXTS

HUMAN = gs.example("human_chr20_piece.fa.gz")


def build(data, gpus=1, **options):
    return gs.suffix_array(data, gpus, backend="cpu", **options)


def assert_sorted(text, suffixes):
    """In linear time: neighbours are in order by their first letters, and then by what follows."""
    suffixes, letters = np.asarray(suffixes), np.frombuffer(text, np.uint8).astype(np.int64)
    assert np.array_equal(np.sort(suffixes), np.arange(len(text)))
    ranks = np.append(np.argsort(suffixes) + 1, 0)
    assert (np.diff(letters[suffixes] << 32 | ranks[suffixes + 1]) > 0).all()


@pytest.fixture(scope="module")
def human():
    return build(HUMAN, 4)


@pytest.mark.parametrize("gpus", range(1, 9))
@settings(max_examples=settings().max_examples // 7)
@given(text=TEXTS, piece=st.sampled_from([7, cpu.LEAST_PIECE]))
def test_it_equals_a_naive_sort(gpus, text, piece):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "LEAST_PIECE", piece)
        result = build(text, gpus, threads=1).result
    assert result.tolist() == plain.suffix_array(text)
    assert result.unsorted == {known: plain.unsorted(text, known) for known in result.unsorted}


def fibonacci(length):
    shorter, longer = b"a", b"ab"
    while len(longer) < length:
        shorter, longer = longer, longer + shorter
    return longer[:length]


HARD = {
    "empty": b"",
    "one byte": b"\0",
    "one letter": b"A" * 150_000,
    "zeros, then a larger": bytes(150_000) + b"\1",
    "periodic": b"ACGTT" * 30_000,
    "Fibonacci": fibonacci(150_000),
    "random bytes twice": np.random.default_rng(0).bytes(75_000) * 2,
}


@pytest.mark.parametrize("gpus", [1, 3])
@pytest.mark.parametrize("name", HARD)
def test_hard_texts_take_few_rounds(name, gpus):
    text = HARD[name]
    result = build(text, gpus, threads=2).result
    assert_sorted(text, result)
    assert len(result.unsorted) <= math.log2(len(text) + 2)


def test_a_genome_is_sorted_alike_on_any_number_of_gpus_and_threads(human):
    lines = gzip.decompress(HUMAN.read_bytes()).splitlines()
    text = b"".join(lines[1:]).upper()
    assert_sorted(text, human.result)
    assert human.result.text.tobytes() == text
    assert np.array_equal(build(text).result, human.result)
    for threads in (1, 3):
        assert build(text, 4, threads=threads)._record.trace == human._record.trace


def test_the_inverse_of_the_thesis_example():
    result = build(b"banana$").result
    assert result.tolist() == [6, 5, 3, 1, 0, 4, 2]
    assert result.inverse.tolist() == [4, 3, 6, 2, 5, 1, 0]


@settings(max_examples=settings().max_examples // 3)
@given(text=TEXTS, other=st.binary(max_size=2), data=st.data())
def test_search_finds_every_match(text, other, data):
    result = build(text).result
    for pattern in (text[data.draw(st.slices(len(text)))], text[-3:] + other, other):
        assert result.find(pattern).tolist() == plain.matches(text, pattern)
        assert result.count(pattern) == len(plain.matches(text, pattern))


def test_fasta_files_are_joined_and_searched_by_sequence(tmp_path):
    one, two = tmp_path / "one.fa", tmp_path / "two.fa.gz"
    one.write_bytes(b">a first\r\nACgt\r\nAC\r\n>empty\r\n>b\r\nGTNN")
    two.write_bytes(gzip.compress(b">c\nttacgt\n"))
    result = build([one, str(two)], 2).result
    assert result.tolist() == plain.suffix_array(b"ACGTACGTNNTTACGT")
    assert result.find("acgt").tolist() == [0, 12]  # and not 4, which runs from a into b
    assert result.locate(b"GT").to_numpy().tolist() == [["a", 2], ["b", 0], ["c", 4]]
    assert result.locate("GG").empty


@pytest.mark.parametrize(
    "data",
    [
        bytearray(b"banana"),
        memoryview(b"banana"),
        np.frombuffer(b"ananab", np.uint8)[::-1],
        np.frombuffer(b"b-a-n-a-n-a-", np.uint8).copy()[::2],
    ],
)
def test_any_row_of_bytes_is_a_text(data):
    assert build(data).result.tolist() == [5, 3, 1, 0, 4, 2]


def test_the_result_behaves_as_an_array():
    result = build(b"banana").result
    assert isinstance(result, np.ndarray)
    assert result.dtype == np.int32
    assert {type(x) for x in (result[1:], result - 1, result == 3, result.inverse)} == {np.ndarray}
    assert type(result.max()) is np.int32
    assert pickle.loads(pickle.dumps(result)).find("ana").tolist() == [1, 3]
    with pytest.raises(gs.ConfigError, match="only the run's own result"):
        np.sort(result).find("ana")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("banana", {}, "banana: no such file; if that is the text itself, pass it as bytes"),
        ("ACGT" * 10_000, {}, r"^(ACGT){5}\.\.\.: no such file"),
        (np.arange(3), {}, r"not an array of int64 with shape \(3,\)"),
        (np.zeros((2, 2), np.uint8), {}, r"shape \(2, 2\)"),
        (np.zeros(2, np.int8), {}, "int8"),
        ([1, 2], {}, "not list"),
        ([], {}, "not list"),
        (None, {}, "not NoneType"),
        pytest.param(__file__, {}, "not FASTA", id="a script"),
        (b"a", {"gpus": 0}, "gpus"),
        (b"a", {"gpus": 1.5}, "gpus"),
        (b"a", {"gpus": 9}, "8"),
        (b"a", {"backend": "gpu"}, "back end"),
    ],
)
def test_bad_input_gets_one_clear_error(data, options, message):
    with pytest.raises(gs.GenstoreError, match=message):
        gs.suffix_array(data, **options)


@pytest.mark.parametrize("text", [b"A" * 4000, np.random.default_rng(1).bytes(4000)], ids=len)
def test_a_text_that_does_not_fit_is_refused(text, tmp_path):
    small = {"gpu.memory_bytes": 1000 * costs.GPU_BYTES_PER_SUFFIX}
    assert_sorted(text, build(text, 4, settings=small).result)
    with pytest.raises(CapacityError, match=r"does not fit.* 4,001 letters.* 4,000; use more"):
        build(text + b"A", 4, settings=small, report=tmp_path / "run.json")
    assert not [*tmp_path.iterdir()]


def test_a_text_past_32_bits_is_refused_before_it_is_touched():
    with pytest.raises(CapacityError, match="4,294,967,295"):
        build(np.broadcast_to(np.uint8(65), 2**32), 8)


def test_a_projection_that_does_not_fit_is_refused(human):
    with pytest.raises(CapacityError):
        human.replay(scale={"text": "4 GB"})


def test_time_is_broken_down_by_step(human):
    steps = human.breakdown()["seconds"]
    assert set(steps.index) == set(costs.DoublingStep)
    assert steps.sum() == pytest.approx(human.seconds)
    assert "doublings" in repr(human)


def test_one_gpu_takes_what_its_rates_say():
    text = np.random.default_rng(2).bytes(10_000)  # sorted by its k-mers alone
    run = build(text).replay(scale={"text": "100 MB"})
    steps = run.breakdown()["seconds"]
    assert steps["sort k-mers"] == pytest.approx(100e6 / costs.KMERS.gpu_rate, rel=0.02)
    assert steps["write ISA"] == pytest.approx(100e6 / 1.6e9, rel=0.02)
    assert steps["return array"] == pytest.approx(4 * steps["load text"], rel=0.2)
    assert not any("all-to-all" in step or "fetch" in step for step in steps.index)


def test_more_gpus_pay_only_on_a_large_text():
    text = np.random.default_rng(3).bytes(10_000)
    one, eight = build(text), build(text, 8)
    assert one.seconds < eight.seconds
    large = {"text": "500 MB"}
    assert one.replay(scale=large).seconds > 2 * eight.replay(scale=large).seconds


def test_a_saved_run_replays_and_a_sweep_changes_the_gpus(tmp_path):
    run = build(b"mississippi" * 20, 2, report=tmp_path / "run.json")
    assert json.loads((tmp_path / "run.json").read_text())["seconds"] == run.seconds
    assert gs.replay(tmp_path / "run.json").seconds == run.seconds
    assert gs.sweep(run, {"gpus": [1, 2]})["seconds"].tolist()[1] == run.seconds
    assert run.compare().loc["host", "seconds"] > 0
