"""However a lab's files are laid out, the result is that of the clean ones."""

import bz2
import gzip
import lzma
import random
import textwrap

import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore.io import fastx, sample
from genstore.io.compression import zstd
from tests.helpers import either_strand, mutate, piece_of, random_dna
from tests.reference.fastx import parse

CONTIGS = [random_dna(900, 1) + "NNRY" + random_dna(300, 2), random_dna(500, 3)]
_rng = random.Random(1)
READS = [
    either_strand(mutate(piece_of(CONTIGS, _rng, 120), _rng.choice([0, 0.1]), _rng), _rng)
    for _ in range(60)
]
READS += ["", CONTIGS[0][860:940], CONTIGS[1][:40] + "R" + CONTIGS[1][41:80]]

layouts = st.fixed_dictionaries(
    {
        "width": st.sampled_from([13, 80, 10**6]),
        "newline": st.sampled_from(["\n", "\r\n"]),
        "spell": st.sampled_from([str, str.lower, lambda text: text.replace("T", "U")]),
        "start": st.sampled_from(["", "\ufeff", "\n\n"]),
        "gap": st.integers(0, 1),
        "last_newline": st.booleans(),
        "is_fastq": st.booleans(),
        "compress": st.sampled_from(
            [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress]
        ),
    }
)
CLEAN = {"width": 10**6, "newline": "\n", "spell": str, "start": "", "gap": 0, "last_newline": True}


def write(
    path, texts, width, newline, spell, start, gap, last_newline, is_fastq=True, compress=bytes
):
    lines = []
    for i, text in enumerate(texts):
        header = f"r{i} prélèvement\tBC:Z:ACGT"
        lines += [">@"[is_fastq] + header, *textwrap.wrap(spell(text), width)]
        if is_fastq:
            lines += ["+" + header * gap, *textwrap.wrap(("@+" * len(text))[: len(text)], width)]
        lines += [""] * gap
    data = (start + newline.join(lines) + newline * last_newline).encode()
    path.write_bytes(compress(data[:500]) + compress(data[500:]))
    return path, data


@pytest.fixture(scope="module", params=["em", "nm"])
def clean(request, tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("layouts"), {"mode": request.param, "preset": "sr"}
    files = [
        write(folder / name, texts, **CLEAN)[0]
        for name, texts in [("ref", CONTIGS), ("reads", READS)]
    ]
    return folder, options, gs.filter_reads(*files, **options).result.reasons.tolist()


@settings(max_examples=settings.default.max_examples // 4)
@given(layouts, layouts, st.sampled_from([1, 700, 2**22]), st.sampled_from([63, 30]))
def test_results_depend_on_no_layout_compression_or_batch_size(clean, ours, theirs, nbytes, split):
    folder, options, reasons = clean
    reference, _ = write(folder / "référence 1", CONTIGS, **theirs)
    parts = [
        write(folder / f"lane {i}", part, **ours)
        for i, part in enumerate([READS[:split], READS[split:]])
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fastx, "BATCH_BYTES", nbytes)
        patch.setattr(sample, "BATCH_BYTES", nbytes)
        patch.setattr(fastx, "_SLACK_BYTES", min(nbytes, 2**16))
        result = gs.filter_reads(
            reference, [path for path, _ in parts], out=folder / "out", **options
        ).result
    assert result.reasons.tolist() == reasons
    records = [record.text.rstrip() for _, data in parts for record in parse(data)]
    written = [record.text.rstrip() for record in parse((folder / "out").read_bytes())]
    assert written == [text for text, kept in zip(records, result.kept, strict=True) if kept]


@pytest.mark.parametrize("mode", ["em", "nm"])
def test_reads_of_megabases(tmp_path, mode):
    genome = random_dna(3_000_000, 1)
    reference, _ = write(tmp_path / "ref", [genome], **CLEAN | {"width": 10**7})
    reads = [genome[5:], random_dna(2_000_000, 2), "A" * 2_000_000]
    (tmp_path / "reads").write_text("".join(f">{i}\n{text}\n" for i, text in enumerate(reads)))
    result = gs.filter_reads(reference, tmp_path / "reads", mode=mode, preset="map-hifi").result
    assert result.matching.tolist() == [True, False, False]
