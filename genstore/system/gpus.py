"""Reads a GPU topology from a preset, a file or a matrix, and picks each collective's plan."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genstore.errors import ConfigError, InputError, unknown
from genstore.gpu import plan as plans
from genstore.gpu.config import GPU_PRESETS, GpuConfig
from genstore.gpu.plan import Plan
from genstore.gpu.planner import Request, planned, worth_streaming
from genstore.gpu.topology import Topology, from_matrix, parse
from genstore.io.paths import PathLike, display_name
from genstore.io.text import read_text
from genstore.sim.collective import Collective

TopologyChoice = PathLike | Topology | Sequence[Sequence[int]] | NDArray[Any]


def topology(source: TopologyChoice) -> Topology:
    """Make the `Topology` of a machine's NVLinks from a preset, a file, a text or a matrix.

    Args:
        source: A preset's name; or a file or a text that holds a link table ("0-1:2 1-2:1"), a
            square matrix of link counts, or the output of `nvidia-smi topo -m`; or such a matrix
            as an array or as lists.

    Examples:
        >>> import genstore as gs
        >>> gs.topology("0-1:2 1-2:1").links  # two links from GPU 0 to 1, and one from 1 to 2
        ((0, 2, 0), (2, 0, 1), (0, 1, 0))
        >>> gs.topology("dgx-1").gpus
        8
    """
    if isinstance(source, Topology):
        return source
    if isinstance(source, list | tuple | np.ndarray):
        return from_matrix(source)
    if not isinstance(source, str | os.PathLike):
        raise ConfigError(f"a topology is a preset's name, file, text or matrix, not {source!r}")
    if isinstance(source, str):
        if (word := source.strip().lower()) in GPU_PRESETS:
            return GPU_PRESETS[word].links
        if not os.path.exists(source) and source != "-":  # noqa: PTH110, since Path.exists may raise
            if "\n" in word or not word or (word[0].isdigit() and "." not in word):
                return parse(source)
            if not Path(source).suffix and os.sep not in source:
                raise unknown("topology", source, GPU_PRESETS)
    text = read_text(source, 2**20, "a topology")
    try:
        return parse(text)
    except ConfigError as error:
        raise InputError(display_name(source), str(error)) from None


def plan_for(collective: Collective, config: GpuConfig) -> Plan:
    """The plan by which this machine carries out `collective`."""
    links = config.first(len(collective.nbytes))
    if config.strategy == "recorded" and collective.plan is not None:
        plan = plans.from_json(collective.plan)
        plan.check(links)
        if (plan.collective, plan.main_gpu) != (collective.kind, collective.main_gpu):
            raise ConfigError(
                f"{collective.name!r} is a {collective.kind} with GPU {collective.main_gpu}, "
                f"but its plan is for a {plan.collective} with GPU {plan.main_gpu}"
            )
        return plan
    strategy = collective.strategy if config.strategy == "recorded" else config.strategy
    main = collective.main_gpu
    request = Request(links, collective.kind, strategy, main, time_limit_s=config.planning_s)
    if collective.kind == "broadcast":
        chunks = worth_streaming(links, main, collective.nbytes[main][main], config)
        request = replace(request, most_streamed=chunks)
    return planned(request)
