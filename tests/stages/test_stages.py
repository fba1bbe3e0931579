"""Systems put together from `genstore.stages`, with public names alone."""

import os
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

import genstore as gs
from genstore import kernels, stages

PHAGE, VIRUSES = gs.example("lambda.fa.gz"), gs.example("bee_viruses.fa.gz")
LONG, BEE = gs.example("nanopore_reads.fq.gz"), gs.example("bee_reads.fq.gz")
TAXA = {"genomes": [PHAGE, VIRUSES], "taxonomy": gs.example("lineages.tsv.gz")}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_of(last, **usual):
    return gs.Pipeline("own", [last]).run(**usual)


def names_from(stage):
    batches = run_of(stages.write(stage, None)).result["write"]
    return [name for batch in batches for name in batch.mates[0].names]


@pytest.mark.parametrize(
    ("reference", "reads", "options"),
    [
        (PHAGE, LONG, {}),
        (PHAGE, [LONG] * 30, {"preset": "map-pb"}),  # enough for the burst fidelity
        (PHAGE, LONG, {"rule": "paper"}),
        (VIRUSES, BEE, {}),
        (VIRUSES, gs.example("ecoli_trimmed_1.fq.gz"), {}),
    ],
)
@pytest.mark.parametrize("usual", [{}, {"ssd": "ssd-l", "host": "darwin", "placement": "external"}])
def test_nm_from_stages_is_filter_reads(reference, reads, options, usual):
    theirs = gs.filter_reads(reference, reads, mode="nm", out="theirs.fq", **options, **usual)
    kept = stages.chain(stages.seed(gs.Dataset.from_reads(reads), reference, **options))
    ours = run_of(stages.mapper(kept, reference, out="ours.fq"), **usual)
    assert Path("ours.fq").read_bytes() == Path("theirs.fq").read_bytes()
    for a, b in [(ours, theirs), [run.replay(scale={"reads": "5 GB"}) for run in (ours, theirs)]]:
        assert (a.seconds, a.setup_seconds, a.joules) == (b.seconds, b.setup_seconds, b.joules)


def test_nms_parameters_and_units_can_be_changed_and_either_stage_swapped():
    reads, index = gs.Dataset.from_reads(LONG), gs.build_index(PHAGE, mode="nm")
    seeded = stages.seed(reads, index)
    usual, every = names_from(stages.chain(seeded)), names_from(reads)
    assert 0 < len(names_from(stages.chain(seeded, min_score=2000))) < len(usual) < len(every)
    assert not names_from(stages.chain(stages.seed(reads, index, min_seeds=10**6)))
    others = names_from(stages.chain(stages.seed(reads, index, keep="unmatched")))
    assert sorted(usual + others) == sorted(every)

    def own_seed(batch):
        return stages.SeededReads(batch, index.anchors(batch)), gs.Work(batch.nbytes)

    def own_chain(found):
        kept = found.reads[kernels.chain(found.anchors, found.k).scores >= 40]
        return kept, gs.Work(kept.nbytes)

    assert names_from(stages.chain(gs.Stage("own", own_seed, [reads]))) == usual
    assert names_from(stages.chain(seeded).changed("chain", kernel=own_chain)) == usual
    slow = gs.Unit("slow", rates={"anchors": 10, "chain_steps": 10})
    assert run_of(stages.chain(seeded, units=[slow])).bottleneck == "slow"
    with pytest.raises(gs.ConfigError, match="unknown stage 'sead'"):
        seeded.changed("sead", units=[])


def test_an_index_is_an_object_that_goes_wherever_its_file_does():
    index = gs.build_index(PHAGE, mode="nm", preset="map-hifi")
    assert (index.mode, index.parameters["k"], index.bases) == ("nm", 19, 48_502)
    index.save("copy.index")
    gs.build_index(PHAGE, mode="nm", preset="map-hifi", out="built.index")
    assert Path("copy.index").read_bytes() == Path("built.index").read_bytes()
    forms = index, gs.load_index("copy.index"), pickle.loads(pickle.dumps(index))
    assert len({gs.filter_reads(form, LONG, mode="nm").seconds for form in forms}) == 1
    with pytest.raises(gs.InputError, match="not a genstore index"):
        gs.load_index(PHAGE)


def test_anchors_are_where_the_reference_has_the_reads_kmers():
    genome = next(iter(gs.Dataset.from_reads(PHAGE)))[0].bases.decode()
    flipped = gs.testing.reference.reverse_complement(genome[5000:5300])
    anchors = gs.build_index(PHAGE, mode="nm").anchors([genome[1100:1400], flipped])
    ys, xs, strands, _, (_, middle, end) = anchors
    assert set(xs[:middle] - ys[:middle]) == {1100}
    assert set(xs[middle:] + ys[middle:]) == {5300 - 15}
    assert strands.tolist() == [False] * middle + [True] * (end - middle)


@pytest.mark.parametrize("interleaved", [True, False])
def test_em_from_stages_keeps_the_same_reads(interleaved):
    gs.filter_reads(VIRUSES, BEE, mode="em", out="theirs.fq", interleaved=interleaved)
    last = stages.write(
        stages.exact_match(gs.Dataset.from_reads(BEE, interleaved=interleaved), VIRUSES), "ours.fq"
    )
    slow = gs.Unit("slow", rates={"verified_words": 100})
    assert run_of(last.changed("verify", units=[slow])).bottleneck == "slow"
    assert Path("ours.fq").read_bytes() == Path("theirs.fq").read_bytes()
    with pytest.raises(gs.ConfigError, match="used up"):
        run_of(last)


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_metastores_steps_follow_a_filter_of_ones_own(preset):
    gs.build_database(**TAXA, kind="profile", k=31, preset=preset, out="db")

    def early(batch):
        return batch[:2000], gs.Work(batch[:2000].nbytes)

    def counted(k=31):
        return stages.count_kmers(gs.Stage("early", early, [gs.Dataset.from_reads(BEE)]), k)

    parts = run_of(stages.intersect(counted(), "db")).result["intersect"]
    (batch,), genomes = (
        gs.Dataset.from_reads(BEE),
        gs.Dataset.from_reads(TAXA["genomes"], interleaved=False),
    )
    asked = kernels.kmers(batch[:2000], 31)
    stored = kernels.kmers([read.bases for each in genomes for read in each], 31)
    shared = np.isin(asked.kmers, stored.kmers)
    if preset == "default":  # it keeps about one k-mer in 64
        kept = np.isin(asked.kmers, np.concatenate([part.kmers for part in parts]))
        assert 32 < shared.sum() / kept.sum() < 128
        shared &= kept
    assert [np.concatenate(column).tolist() for column in zip(*parts, strict=True)] == [
        column[shared].tolist() for column in asked
    ]

    run = run_of(stages.retrieve(stages.intersect(counted(), "db"), "db"))
    (shares,) = run.result["retrieve"]
    assert shares[31].max() > 0.3
    assert shares[31].filter(like="lambda").item() == 0
    assert set(run.sizes) == {"reads", "database"}
    with pytest.raises(gs.ConfigError, match="k = 31"):
        run_of(stages.intersect(counted(21), "db"))


def test_the_classifier_follows_any_stage():
    gs.build_database(**TAXA, kind="classify", out="db")
    theirs = gs.classify("db", BEE, gpus=2, backend="cpu")
    ours = run_of(stages.classify(gs.Dataset.from_reads(BEE), "db", gpus=2, backend="cpu"))
    assert (ours.seconds, ours.result.taxids.tolist()) == (
        theirs.seconds,
        theirs.result.taxids.tolist(),
    )


def test_pairs_stay_whole_and_outputs_appear_only_on_success():
    mates = [gs.example(f"ecoli_trimmed_{n}.fq.gz") for n in (1, 2)]
    pairs = gs.Dataset.from_reads(*mates)
    long = gs.Stage("long", lambda batch: (batch[batch.lengths > 190], gs.Work(1)), [pairs])
    run_of(stages.write(long, "1.fq", "2.fq"))
    (again,), (every,) = gs.Dataset.from_reads("1.fq", "2.fq"), pairs
    assert list(again) == [pair for pair in every if sum(len(m.bases) for m in pair) > 190]
    with pytest.raises(gs.OutputError, match="would overwrite the input"):
        run_of(stages.write(gs.Dataset.from_reads("1.fq"), "1.fq"))
    with pytest.raises(ZeroDivisionError):
        run_of(stages.write(gs.Stage("bad", lambda batch: 1 / 0, [pairs]), "3.fq"))
    assert sorted(os.listdir()) == ["1.fq", "2.fq"]  # noqa: PTH208


def test_a_pipe_is_scanned_once():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[LONG.read_bytes()]).start()
    reads = gs.Dataset.from_reads("pipe")
    assert names_from(reads) == names_from(gs.Dataset.from_reads(LONG))
    with pytest.raises(gs.InputError, match="only once"):
        names_from(reads)


def test_a_sweep_carries_a_users_metrics_and_cost():
    reads, index = gs.Dataset.from_reads(LONG), gs.build_index(PHAGE, mode="nm")

    def design(score):
        kept = []
        last = stages.chain(stages.seed(reads, index), min_score=score).changed(
            "chain", receive=kept.extend
        )
        return gs.Pipeline("own", [last], result=lambda: {"kept": len(kept), "reads": kept}).run()

    def priced(run):
        return {
            "dollars": 5 * run.system.ssd.channels,
            "bases": sum(len(r.bases) for r in run.result["reads"]),
        }

    table = gs.sweep(design, {"score": [40, 2000], "ssd.channels": [2, 8]}, metrics=priced)
    assert table.dollars.tolist() == [10, 40, 10, 40]
    assert table.kept[0] > table.kept[2] > 0
    assert table.bases[0] > table.bases[2] > 0
    assert gs.pareto_front(table, "dollars", "kept").index.tolist() == [0]
    assert "kept" in gs.sweep(design, {"score": [40]})


@pytest.mark.parametrize("making", [stages.seed, stages.exact_match, stages.mapper])
def test_no_output_replaces_what_a_stage_was_made_from(making):
    Path("reference.fa.gz").write_bytes(genome := Path(VIRUSES).read_bytes())
    last = making(gs.Dataset.from_reads(BEE), "reference.fa.gz")
    last = stages.chain(last) if making is stages.seed else last
    with pytest.raises(gs.OutputError, match="would overwrite the input"):
        run_of(stages.write(last, "reference.fa.gz"))
    assert Path("reference.fa.gz").read_bytes() == genome


def test_each_seeding_stage_holds_its_own_index():
    def seeded(reads, reference, ending=""):
        found = stages.seed(reads, reference, name=f"seed{ending}")
        return stages.chain(found, name=f"chain{ending}")

    reads = gs.Dataset.from_reads(LONG)
    alone = [run_of(seeded(reads, each)).sizes["index"] for each in (PHAGE, VIRUSES)]
    assert run_of(seeded(seeded(reads, PHAGE), VIRUSES, " again")).sizes["index"] == sum(alone)


def test_stages_after_exact_match_follow_the_reads():
    def seconds(**options):
        kept = stages.exact_match(gs.Dataset.from_reads(BEE), VIRUSES)
        return run_of(stages.mapper(kept, VIRUSES, **options)).seconds

    assert seconds() == seconds(short_reads=True) != seconds(short_reads=False)


def test_the_classifier_shares_its_input_with_another_branch():
    gs.build_database(**TAXA, kind="classify", out="db")
    kept = stages.chain(stages.seed(gs.Dataset.from_reads(LONG), PHAGE))
    run = gs.Pipeline("own", [stages.classify(kept, "db"), stages.write(kept, "kept.fq")]).run()
    assert len(run.result.calls) == sum(map(len, gs.Dataset.from_reads("kept.fq"))) > 0


def test_a_batch_takes_rows_of_one_dimension_and_kernels_take_codes_as_bytes():
    batch = next(iter(gs.Dataset.from_reads(LONG)))
    with pytest.raises(gs.ConfigError, match="one dimension"):
        batch[np.argwhere(batch.lengths > 0)]
    codes = bytes([0, 1, 2, 2, 3])
    for given in (codes, memoryview(codes)):
        assert kernels.kmers(given, 3).kmers.tolist() == kernels.kmers("ACGGT", 3).kmers.tolist()
