"""Real genomics kernels inside a simulated storage system: the answer and its cost in one run.

The names here are the public interface. Each is imported when it is first used, so that
`import genstore` does not wait for numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

from genstore._version import __version__

if TYPE_CHECKING:
    from genstore.errors import (
        ConfigError,
        GenstoreError,
        GenstoreWarning,
        InputError,
        ProgramError,
    )
    from genstore.gpu.plan import Plan
    from genstore.gpu.topology import Topology
    from genstore.pipelines.block_io import block_io
    from genstore.pipelines.classifying.api import classify
    from genstore.pipelines.classifying.scoring import score_calls
    from genstore.pipelines.collectives.api import collective, estimate_collective, multisplit
    from genstore.pipelines.collectives.plans import (
        bottleneck_bound,
        load_plan,
        save_plan,
        transfer_plan,
    )
    from genstore.pipelines.databases import build_database, list_genomes
    from genstore.pipelines.filtering.api import build_index, filter_reads
    from genstore.pipelines.filtering.estimate import estimate_filter
    from genstore.pipelines.insider.applications import application
    from genstore.pipelines.insider.baselines import baselines
    from genstore.pipelines.insider.drive import Insider
    from genstore.pipelines.insider.filters import filter_program
    from genstore.pipelines.insider.intersection import intersection_program
    from genstore.pipelines.insider.program import Program, program
    from genstore.pipelines.joined.candidates import classify_candidates
    from genstore.pipelines.joined.depletion import classify_depleted
    from genstore.pipelines.mapping.api import map_reads
    from genstore.pipelines.multi_value_table import MultiValueTable
    from genstore.pipelines.profiling.api import profile
    from genstore.pipelines.profiling.estimate import estimate_profile
    from genstore.pipelines.profiling.scoring import score_profile
    from genstore.pipelines.suffixes.api import suffix_array
    from genstore.sim.collective import Collective
    from genstore.sim.graph import Dataset, Stage
    from genstore.sim.unit import Unit
    from genstore.sim.work import Work
    from genstore.ssd.config import SsdConfig
    from genstore.studies.answers import break_even, pareto_front
    from genstore.studies.calibration import calibrate
    from genstore.studies.examples import demo, example
    from genstore.studies.plots.composition import plot_composition
    from genstore.studies.plots.coverage import plot_coverage
    from genstore.studies.plots.gpus import plot_throughput, plot_topology
    from genstore.studies.plots.runs import plot_breakdown, plot_speed_up
    from genstore.studies.plots.sweeps import plot_heat_map, plot_pareto, plot_sweep
    from genstore.studies.read_simulator import simulate_reads
    from genstore.studies.reproduction.scorecard import reproduce
    from genstore.studies.selftest import selftest
    from genstore.studies.sweeps.api import sweep
    from genstore.studies.timeline import plot_timeline, save_timeline
    from genstore.studies.validation import validate
    from genstore.system.gpus import topology
    from genstore.system.pipeline import Pipeline, run_together
    from genstore.system.run import Run, replay

_HOMES = {
    "errors": ["ConfigError", "GenstoreError", "GenstoreWarning", "InputError", "ProgramError"],
    "gpu.plan": ["Plan"],
    "gpu.topology": ["Topology"],
    "pipelines.block_io": ["block_io"],
    "pipelines.collectives.api": ["collective", "estimate_collective", "multisplit"],
    "pipelines.collectives.plans": ["bottleneck_bound", "load_plan", "save_plan", "transfer_plan"],
    "pipelines.classifying.api": ["classify"],
    "pipelines.classifying.scoring": ["score_calls"],
    "pipelines.databases": ["build_database", "list_genomes"],
    "pipelines.filtering.api": ["build_index", "filter_reads"],
    "pipelines.filtering.estimate": ["estimate_filter"],
    "pipelines.insider.applications": ["application"],
    "pipelines.insider.baselines": ["baselines"],
    "pipelines.insider.drive": ["Insider"],
    "pipelines.insider.filters": ["filter_program"],
    "pipelines.insider.intersection": ["intersection_program"],
    "pipelines.insider.program": ["Program", "program"],
    "pipelines.joined.candidates": ["classify_candidates"],
    "pipelines.joined.depletion": ["classify_depleted"],
    "pipelines.mapping.api": ["map_reads"],
    "sim.collective": ["Collective"],
    "pipelines.suffixes.api": ["suffix_array"],
    "pipelines.multi_value_table": ["MultiValueTable"],
    "pipelines.profiling.api": ["profile"],
    "pipelines.profiling.estimate": ["estimate_profile"],
    "pipelines.profiling.scoring": ["score_profile"],
    "sim.graph": ["Dataset", "Stage"],
    "sim.unit": ["Unit"],
    "sim.work": ["Work"],
    "ssd.config": ["SsdConfig"],
    "studies.answers": ["break_even", "pareto_front"],
    "studies.calibration": ["calibrate"],
    "studies.examples": ["demo", "example"],
    "studies.plots.composition": ["plot_composition"],
    "studies.plots.gpus": ["plot_throughput", "plot_topology"],
    "studies.plots.coverage": ["plot_coverage"],
    "studies.plots.runs": ["plot_breakdown", "plot_speed_up"],
    "studies.plots.sweeps": ["plot_heat_map", "plot_pareto", "plot_sweep"],
    "studies.read_simulator": ["simulate_reads"],
    "studies.reproduction.scorecard": ["reproduce"],
    "studies.sweeps.api": ["sweep"],
    "studies.selftest": ["selftest"],
    "studies.timeline": ["plot_timeline", "save_timeline"],
    "studies.validation": ["validate"],
    "system.gpus": ["topology"],
    "system.pipeline": ["Pipeline", "run_together"],
    "system.run": ["Run", "replay"],
}

__all__ = [
    "Collective",
    "ConfigError",
    "Dataset",
    "GenstoreError",
    "GenstoreWarning",
    "InputError",
    "Insider",
    "MultiValueTable",
    "Pipeline",
    "Plan",
    "Program",
    "ProgramError",
    "Run",
    "SsdConfig",
    "Stage",
    "Topology",
    "Unit",
    "Work",
    "__version__",
    "application",
    "baselines",
    "block_io",
    "bottleneck_bound",
    "break_even",
    "build_database",
    "build_index",
    "calibrate",
    "classify",
    "classify_candidates",
    "classify_depleted",
    "collective",
    "demo",
    "estimate_collective",
    "estimate_filter",
    "estimate_profile",
    "example",
    "filter_program",
    "filter_reads",
    "intersection_program",
    "list_genomes",
    "load_plan",
    "map_reads",
    "multisplit",
    "pareto_front",
    "plot_breakdown",
    "plot_composition",
    "plot_coverage",
    "plot_heat_map",
    "plot_pareto",
    "plot_speed_up",
    "plot_sweep",
    "plot_throughput",
    "plot_timeline",
    "plot_topology",
    "profile",
    "program",
    "replay",
    "reproduce",
    "run_together",
    "save_plan",
    "save_timeline",
    "score_calls",
    "score_profile",
    "selftest",
    "simulate_reads",
    "suffix_array",
    "sweep",
    "topology",
    "transfer_plan",
    "validate",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
