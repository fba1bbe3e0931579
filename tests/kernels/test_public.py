"""The public kernels against their twins and minimap2, and on what users may give them."""

import ctypes
import doctest
import inspect
import os
import pickle
import subprocess
import sys

import mappy
import numpy as np
import pytest
from hypothesis import given, strategies as st

import genstore as gs
from genstore import kernels
from genstore.testing import reference, strategies

BATCHES = st.lists(strategies.sequences(), max_size=4)
NAMES = ["minimizers", "kmers", "fingerprints", "merge_join", "chain", "kss_scan", "minhash"]
TEXT = "ACGTTGCATGTCGCATGATGCATGAGAGCTNACGATCGATTTGACCA"


def plain(found):
    more = [getattr(found, name) for name in ("bounds", "spans", "mates") if hasattr(found, name)]
    return type(found), [(array.dtype, array.tolist()) for array in (*found, *more)]


def agree(name, *arguments, **options):
    ours, twins = (getattr(m, name)(*arguments, **options) for m in (kernels, reference))
    assert plain(ours) == plain(twins)
    return ours


@pytest.mark.parametrize("name", [*NAMES, "spell"])
def test_a_kernel_has_its_twins_signature_and_a_true_example(name):
    function = getattr(kernels, name)
    assert inspect.signature(function) == inspect.signature(getattr(reference, name))
    for example in doctest.DocTestFinder().find(function, globs=function.__globals__.copy()):
        assert not doctest.DocTestRunner().run(example).failed


@given(
    BATCHES,
    st.integers(1, 8) | st.integers(1, 32),
    st.integers(1, 12) | st.integers(1, 255),
    st.booleans(),
)
def test_minimizers(texts, k, w, compress):
    agree("minimizers", texts, k, w, compress_homopolymers=compress)


class _Vector(ctypes.Structure):
    _fields_ = (
        ("n", ctypes.c_size_t),
        ("m", ctypes.c_size_t),
        ("a", ctypes.POINTER(ctypes.c_uint64)),
    )


@pytest.mark.parametrize("k", range(1, 29))
def test_minimizers_are_minimap2s_own(k):
    sketch, rng = ctypes.CDLL(mappy.__file__).mm_sketch, np.random.default_rng(k)
    pieces = ["N", "A" * 9, "AT" * 20, "ACGT" * 9, "C" * 260, *"ACGT" * 20, TEXT[:30]]
    for w in (1, 2, 5, k, k + 1, 19, 50, 255):
        for length, compress in [(3000, False), (3000, True), *((n, n % 2) for n in range(1, 60))]:
            text, theirs = "".join(rng.choice(pieces, length)), _Vector()
            sketch(None, text.encode(), len(text), w, k, 0, int(compress), ctypes.byref(theirs))
            ours = kernels.minimizers(text, k, w, compress_homopolymers=compress)
            places = (ours.positions + ours.spans - 1 << 1 | ours.strands).astype(np.uint64)
            words = np.stack([ours.hashes << 8 | ours.spans, places], 1).ravel().tolist()
            assert words == theirs.a[: 2 * theirs.n]


@pytest.mark.parametrize(("k", "w"), [(23, 11), (27, 27), (31, 15), (31, 31), (32, 10)])
def test_long_minimizers_across_blocks(k, w):
    agree("minimizers", np.random.default_rng(k).integers(0, 4, 4200), k, w)


@given(BATCHES, st.integers(1, 64))
def test_kmers(texts, k):
    found = agree("kmers", texts, k)
    assert kernels.spell(found.kmers, k) == reference.spell(found.kmers, k)


@given(BATCHES, st.integers(1, 70))
def test_fingerprints(texts, k):
    agree("fingerprints", texts, k)


@given(BATCHES, st.integers(1, 16), st.integers(1, 32), st.integers(16, 128))
def test_minhash(texts, k, size, window):
    agree("minhash", texts, k, size, window)


@given(strategies.sorted_tables(), strategies.sorted_tables())
def test_merge_join(queries, table):
    agree("merge_join", queries, table)
    agree("merge_join", queries.tolist(), table.tolist())


@given(strategies.sequences(), strategies.sequences(), st.integers(33, 64))
def test_merge_join_of_long_kmers(one, other, k):
    agree("merge_join", *(np.repeat(*kernels.kmers(text, k)) for text in (one, one[20:] + other)))


@given(
    st.lists(strategies.anchors(), min_size=1, max_size=3),
    st.sampled_from([5, 15, 21]),
    st.sampled_from([2, 3]),
    st.sampled_from([(100, 0), (100, 100), (5000, 500)]),
    st.sampled_from([None, 25, 40]),
    st.booleans(),
)
def test_chain(each, k, min_anchors, limits, enough, backwards):
    order = slice(None, None, -1 if backwards else 1)
    columns = [np.concatenate([anchors[i][order] for anchors in each]) for i in range(4)]
    bounds = np.cumsum([0, *(len(anchors[0]) for anchors in each)])
    options = dict(zip(["max_gap", "max_drift"], limits, strict=True))
    agree("chain", (*columns, bounds), k, min_anchors=min_anchors, enough=enough, **options)


@given(BATCHES, strategies.sequences(), st.sets(st.integers(1, 64), min_size=1, max_size=4))
def test_kss_scan(genomes, sample, levels):
    levels = sorted(levels, reverse=True)
    tables = kernels.KssTables([kernels.kmers(g, levels[0]).kmers[::2] for g in genomes], levels)
    agree("kss_scan", kernels.kmers([sample, *(g[:70] for g in genomes)], levels[0]).kmers, tables)


@given(st.data())
def test_a_drawn_read_with_no_errors_is_where_it_says(data):
    text = reference.normalise(TEXT)
    read = data.draw(strategies.reads(text, error_rate=0.2))
    bases = reference.reverse_complement(read.bases) if read.reverse else read.bases
    assert abs(len(bases) - (read.end - read.start)) <= read.errors
    assert read.errors or bases == text[read.start : read.end]


LETTERS = np.frombuffer(TEXT.encode(), np.uint8)
FORMS = [
    *(TEXT.lower(), TEXT.encode(), bytearray(TEXT.encode()), memoryview(TEXT.encode()), [TEXT]),
    *(LETTERS, LETTERS.astype(int), np.repeat(LETTERS, 2)[::2], LETTERS[None], LETTERS.view("S1")),
    *(np.array(list(TEXT)), np.array([TEXT]), np.array(["ACGTN".index(c) for c in TEXT])),
    TEXT.replace("N", "\u00df"),
]


@pytest.mark.parametrize("name", ["minimizers", "kmers", "fingerprints", "minhash"])
def test_every_form_of_a_sequence_gives_the_same(name):
    expected = getattr(kernels, name)(TEXT, 7)
    assert plain(pickle.loads(pickle.dumps(expected))) == plain(expected)
    for form in FORMS:
        assert plain(getattr(kernels, name)(form, 7)) == plain(expected)


@pytest.mark.parametrize("name", ["minimizers", "kmers", "fingerprints", "minhash"])
@pytest.mark.parametrize("paired", [False, True])
def test_a_batch_and_any_selection_of_it_equal_their_texts(name, paired):
    reads = gs.Dataset.from_reads(gs.example("bee_reads.fq.gz"), interleaved=paired)
    batch, _ = next(iter(reads.batches))
    for rows in (slice(20), slice(5, 40, 3), [9, 2, 2], []):
        found = agree(name, batch[rows], 15)
        texts = [m.bases for read in batch[rows] for m in (read if paired else [read])]
        assert found[0].tolist() == getattr(kernels, name)(texts, 15)[0].tolist()
        if name != "kmers":
            assert found.sums(found.reads >= 0).tolist() == found.counts.tolist()
            assert len(found.counts) == len(batch[rows])


TABLES = kernels.KssTables([[1, 2]], [4])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("minimizers", (TEXT, 33, 5), "k must be a whole number from 1 to 32"),
        ("minimizers", (TEXT, 15, 256), "w must be"),
        ("minimizers", (TEXT, 15.0), "k must be"),
        ("minimizers", (None,), "expected a sequence"),
        ("minimizers", ([1, 2],), "not this int"),
        ("minimizers", (np.array([-1, 65]),), "holds ASCII"),
        ("minimizers", (np.ones(3),), "not this float64"),
        ("kmers", (TEXT, 65), "from 1 to 64"),
        ("fingerprints", (TEXT, 0), "k must be"),
        ("minhash", (TEXT, 17), "from 1 to 16"),
        ("minhash", (TEXT, 16, 33), "size must be"),
        ("minhash", (TEXT, 16, 16, 15), "window must be"),
        ("merge_join", ([2, 1], [1]), "queries must be sorted"),
        *(
            (
                "merge_join",
                ([700], np.where(np.arange(1100) == at, 0, np.arange(1100))),
                "table must",
            )
            for at in (2, 1023, 1024, 1025, 1099)
        ),
        ("merge_join", ([1], [-1]), "negative"),
        ("merge_join", ([1.5], [1]), "whole numbers"),
        ("merge_join", ([1], kernels.kmers(TEXT[:30] * 2, 40).kmers), "their like"),
        ("chain", (([1], [1, 2]),), "one length"),
        ("chain", (([-1], [1]),), "read positions must be from 0"),
        ("chain", (([1], [2**31]),), "reference positions must be from 0"),
        ("chain", (([1], [1], [-1]),), "strands must be"),
        ("chain", (([1], [1], None, None, [0, 9]),), "bounds must rise"),
        ("kss_scan", ([256], TABLES), "must be 4-mers"),
        ("kss_scan", ([1, 1], TABLES), "sorted and distinct"),
        ("KssTables", ([[1]], [4, 5]), "descending"),
        ("minimizers", ({"chr1": "ACGT"}, 3, 1), "give the sequences in this dict"),
        ("minimizers", (np.array([0, 1, 2, 5]), 3, 1), "the codes 0 to 4"),
    ],
)
def test_what_is_out_of_range_is_refused(name, arguments, message):
    with pytest.raises(gs.ConfigError, match=message):
        getattr(kernels, name)(*arguments)


def test_the_twins_need_no_hypothesis():
    script = "import sys; sys.modules['hypothesis'] = None; from genstore.testing import reference"
    assert subprocess.run([sys.executable, "-c", script], env=os.environ).returncode == 0
