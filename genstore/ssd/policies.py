"""The built-in die schedulers and garbage-collection victims. Yours have the same signatures."""

import copy
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from genstore.errors import ConfigError
from genstore.ssd.operation import HOST_READ, Block, FlashOperation

DieScheduler = Callable[[Sequence[FlashOperation], float], FlashOperation]
VictimPolicy = Callable[[Sequence[Block], int], Block]


def fifo(waiting: Sequence[FlashOperation], now_s: float) -> FlashOperation:
    """A die scheduler: the oldest operation."""
    return waiting[0]


def reads_first(waiting: Sequence[FlashOperation], now_s: float) -> FlashOperation:
    """A die scheduler: the host's oldest read, or else the oldest operation."""
    return next((each for each in waiting if each.source == HOST_READ), waiting[0])


def greedy(blocks: Sequence[Block], written: int) -> Block:
    """A victim policy: the block with the least valid data."""
    return min(blocks, key=attrgetter("valid"))


def cost_benefit(blocks: Sequence[Block], written: int) -> Block:
    """A victim policy: the most age x (1 - u) / (1 + u), where u is the valid share, as in LFS."""
    return max(
        blocks, key=lambda b: (written - b.filled_at) * (b.slots - b.valid) / (b.slots + b.valid)
    )


SCHEDULERS: dict[str, DieScheduler] = {"fifo": fifo, "reads_first": reads_first}
VICTIMS: dict[str, VictimPolicy] = {"greedy": greedy, "cost_benefit": cost_benefit}


def instance(key: str, policy: object, built_in: Mapping[str, Any]) -> Any:
    """The policy for one die or plane. One that has state gets its own, so runs repeat exactly."""
    if not isinstance(policy, str):
        return policy() if isinstance(policy, type) else copy.deepcopy(policy)
    if policy not in built_in:
        raise ConfigError(
            f"ssd.{key} was {policy}, and a saved run holds no code: "
            f"give it again, as in settings={{'ssd.{key}': ...}}"
        )
    return built_in[policy]


def not_offered(key: str, chosen: object) -> ConfigError:
    return ConfigError(f"ssd.{key} must return one of those that it is given, not {chosen!r}")
