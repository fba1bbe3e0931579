"""Die schedulers and victim policies that a user writes."""

import random

import pytest
from hypothesis import given, settings, strategies as st

import genstore as gs
from genstore import ssd
from genstore.ssd.die import Die
from genstore.testing import strategies
from tests.ssd.drives import SMALL

TIGHT = SMALL.replace(channels=1, dies_per_channel=2, spare_fraction=0.35)
LOOP = {"write_fraction": 0.5, "request_bytes": 16384, "requests": 1500, "steady": True}


class Fickle:
    def __init__(self):
        self._choice = random.Random(0).choice

    def __call__(self, offered, now):
        return self._choice(offered)


def latencies(**keys):
    return gs.block_io(ssd=TIGHT.replace(**keys), **LOOP).latencies_s.tolist()


def test_the_built_in_policies_are_such_functions():
    assert (
        latencies(scheduler=lambda waiting, now_s: waiting[0], gc_victim=ssd.greedy) == latencies()
    )
    assert latencies(scheduler=ssd.reads_first) == latencies(scheduler="reads_first") != latencies()
    assert latencies(gc_victim="cost_benefit") != latencies()


def test_a_policy_with_state_starts_anew_in_every_run():
    policy = Fickle()
    assert latencies(scheduler=policy) == latencies(scheduler=policy) == latencies(scheduler=Fickle)


def test_a_worse_victim_amplifies_more():
    def median(blocks, written):
        return sorted(blocks, key=lambda block: block.valid)[len(blocks) // 2]

    best, worse = (gs.block_io(ssd=TIGHT.replace(gc_victim=p), **LOOP) for p in ("greedy", median))
    assert worse.write_amplification > 1.15 * best.write_amplification


@settings(max_examples=25)
@given(
    strategies.drives(), st.sampled_from([0, 512]), st.sampled_from([0, 2**14]), st.integers(0, 2)
)
def test_no_policy_programs_a_page_twice_or_moves_one_too_early(config, unit, buffer, suspends):
    keys = {"map_unit_bytes": unit, "write_buffer_bytes": buffer, "max_suspends": suspends}
    config = config.replace(scheduler=Fickle, gc_victim=Fickle, **keys)
    programmed, submit = {}, Die.submit

    def watching(die, operation, done=None):
        def ended(event):
            pages = programmed.setdefault((die, operation.plane, operation.block), set())
            if operation.kind == "program":
                assert operation.page not in pages
                pages.add(operation.page)
            elif operation.kind == "erase":
                assert len(pages) == config.pages_per_block
                pages.clear()
            elif operation.source == "gc":
                assert operation.page in pages
            if done:
                done(event)

        submit(die, operation, ended)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Die, "submit", watching)
        patch.setattr(Die, "start", watching)
        requests = 2 * config.capacity_bytes // config.page_bytes
        run = gs.block_io(
            ssd=config, write_fraction=1, request_bytes=config.page_bytes, requests=requests
        )
    assert run.erases


@pytest.mark.parametrize("key", ["scheduler", "gc_victim"])
def test_a_policys_faults_reach_its_author(key):
    with pytest.raises(gs.ConfigError, match=f"ssd.{key} must return one of those .* not 0"):
        latencies(**{key: lambda offered, now: 0})
    with pytest.raises(ZeroDivisionError):
        latencies(**{key: lambda offered, now: 1 / 0})


def test_a_saved_run_names_a_policy_and_a_sweep_never_mistakes_it_for_another(tmp_path):
    def swept(index):
        run = gs.block_io(ssd=TIGHT, settings={"ssd.scheduler": lambda w, _: w[index]}, **LOOP)
        run.save(tmp_path / "run.json")
        assert gs.sweep(run, {"ssd.channels": [1]}, cache=tmp_path).seconds.item() == run.seconds
        return run.seconds

    assert swept(-1) != (seconds := swept(0))
    with pytest.raises(gs.ConfigError, match="your own <lambda>, and a saved run holds no code"):
        gs.replay(tmp_path / "run.json")
    assert gs.replay(tmp_path / "run.json", settings={"ssd.scheduler": "fifo"}).seconds == seconds
