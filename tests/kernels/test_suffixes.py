import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from genstore.kernels.devices.cpu import CpuDevices
from genstore.kernels.suffixes import cpu, ranking
from genstore.kernels.suffixes.kmers import Alphabet
from genstore.kernels.suffixes.operations import Sorted, Working
from genstore.pipelines.suffixes.splitting import split
from tests.reference import suffixes as plain
from tests.texts import TEXTS

DEVICES = CpuDevices(1)
OPERATIONS = cpu.CpuOperations(DEVICES, threads=2)


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(cpu, "LEAST_PIECE", 16)


def buffer(numbers, kind=np.uint32):
    return DEVICES.upload(0, np.array(numbers, kind))


def listed(buffers):
    return tuple(each.array.tolist() for each in buffers)


@st.composite
def runs_of_keys(draw, kind):
    """Up to eight lists, in which one key may be far the most common."""
    most = int(np.iinfo(kind).max)
    numbers = draw(st.lists(st.sampled_from([0, most]) | st.integers(0, most), min_size=1))
    numbers += numbers[:1] * draw(st.sampled_from([0, 40]))
    random = draw(st.randoms(use_true_random=True))
    lengths = draw(st.lists(st.integers(0, 3) | st.integers(0, 200), min_size=1, max_size=8))
    return [random.choices(numbers, k=length) for length in lengths]


@given(text=TEXTS, data=st.data())
def test_kmers_are_packed_and_sorted(text, data):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    letters = np.frombuffer(text, np.uint8)
    alphabet = Alphabet.of(letters)
    piece = DEVICES.upload(0, letters[start : end + alphabet.k - 1])
    keys = [plain.kmer_key(text, i, alphabet.bits, alphabet.k) for i in range(start, end)]
    found = OPERATIONS.sort_kmers(piece, end - start, alphabet, start)
    assert listed(found) == plain.stable_sort(keys, range(start, end))
    keyless = OPERATIONS.sort_kmers(piece, end - start, alphabet, start, keep_keys=False)
    assert listed(keyless) == ([], *listed(found)[1:])


@pytest.mark.parametrize("bits", range(1, 10))
def test_near_copies_are_told_apart_by_their_last_letters(bits):
    rng = np.random.default_rng(bits)
    letters = np.tile(np.arange(2 ** (bits - 1)).astype(np.uint8), 2048 >> bits - 1)
    letters[rng.integers(300, len(letters), 60)] = rng.choice(letters, 60)
    letters.flags.writeable = False
    alphabet, text = Alphabet.of(letters), letters.tobytes()
    keys = [plain.kmer_key(text, i, bits, alphabet.k) for i in range(len(text))]
    found = OPERATIONS.sort_kmers(DEVICES.upload(0, letters), len(text), alphabet, 0)
    assert listed(found) == plain.stable_sort(keys, range(len(text)))


@pytest.mark.parametrize(("letters", "k"), [(0, 64), (1, 64), (4, 21), (7, 21), (8, 16), (256, 7)])
def test_a_key_holds_as_many_letters_as_fit(letters, k):
    assert Alphabet.of(np.frombuffer(bytes(range(letters)), np.uint8)).k == k


@given(buckets=runs_of_keys(np.uint32))
def test_buckets_are_sorted_each_on_its_own(buckets):
    pairs = [(rank, key) for rank, bucket in enumerate(buckets) for key in bucket]
    working = Working(buffer(range(len(pairs))), buffer([rank for rank, _ in pairs]))
    found = OPERATIONS.sort_buckets(working, buffer([key for _, key in pairs]))
    in_order, suffixes, heads = plain.stable_sort(pairs, range(len(pairs)))
    assert listed(found) == ([key for _, key in in_order], suffixes, heads)


@pytest.mark.parametrize("kind", [np.uint32, np.uint64])
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_runs_are_split_and_merged(kind, data):
    runs = [sorted(run) for run in data.draw(runs_of_keys(kind))]
    keys, bounds = [key for run in runs for key in run], np.cumsum([0, *map(len, runs)])
    expected = plain.stable_sort(keys, range(len(keys)))
    into = Sorted(buffer(keys, kind), buffer([0] * len(keys)), buffer([1, *[1] * len(keys)], "u1"))
    OPERATIONS.merge(buffer(keys, kind), buffer(range(len(keys))), bounds, into)
    assert listed(into) == expected

    counts, ties, _ = split(OPERATIONS, [buffer(run, kind) for run in runs])
    merged, _, heads = expected
    assert counts.tolist() == plain.transfers(runs)
    tied = sorted({merged[edge] for edge in bounds if not heads[edge]})
    assert [[*tie] for tie in ties] == [[j for j, x in enumerate(merged) if x == k] for k in tied]


@given(length=st.integers(1, 300), shift=st.integers(0, 40), random=st.randoms())
def test_a_sparse_inverse_keeps_the_ranks_that_will_be_asked_for(length, shift, random):
    order = random.sample(range(length), length)
    asking = [i for i in order if i + shift <= length and random.random() < 0.3]
    asked, found = np.array(asking, np.uint32), np.empty(len(asking), np.uint32)
    inverse, room = ranking.Inverse.of(asked, shift, length), np.empty((2, length), np.uint32)
    ranking.write(ranking.Ranked(np.array(order, np.uint32), asked[:0]), 0, inverse, room)
    ranking.find_marked(inverse.marks, shift, asked, found)
    ranking.fetch(inverse.ranks, 0, found, found)
    assert found.tolist() == [
        0 if i + shift == length else order.index(i + shift) + 1 for i in asking
    ]
