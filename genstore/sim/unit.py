"""`Unit`: a hardware accelerator's position, rates, area and power."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from genstore.config import Config, option


class Site(enum.IntEnum):
    """Where hardware sits, from the flash array outwards."""

    PLANE = -1
    DIE = 0
    CHANNEL = 1
    DRIVE = 2
    HOST = 3


@dataclass(frozen=True)
class Unit(Config):
    """A hardware accelerator for stages to run on. Rates, area and power are for one instance.

    Attributes:
        name: Its row in `Run.components`, and its name in `units.NAME.*` settings.
        level: Where it sits: "plane", "die", "channel", "drive" or "host".
        rates: Operations a second on one instance, by their names in `Work.ops`.
        instances: How many stand on each plane, die or channel, in the drive or at the host.
        max_channels: At drive level, how many channels those instances serve. A drive with more
            channels gets further sets of them.
        area_mm2: Chip area of one instance. It is reported, and affects no time.
        active_watts: Power of one busy instance.
        idle_watts: Power of one idle instance.

    Examples:
        >>> import genstore as gs
        >>> hasher = gs.Unit("hasher", "die", rates={"hashes": 100e6}, area_mm2=0.01)
        >>> hasher.count(channels=8, dies_per_channel=4, planes_per_die=2)
        32
    """

    section = "units"

    name: str
    level: str = option("drive", choices=[site.name.lower() for site in Site])
    rates: Mapping[str, float] = field(default_factory=dict, hash=False)
    instances: int = 1
    max_channels: int = 1024
    area_mm2: float = option(0.0, zero=True)
    active_watts: float = option(0.0, zero=True)
    idle_watts: float = option(0.0, zero=True)

    @property
    def _prefix(self) -> str:
        return f"units.{self.name}"

    @property
    def site(self) -> Site:
        return Site[self.level.upper()]

    def count(self, channels: int, dies_per_channel: int, planes_per_die: int) -> int:
        """How many instances a drive of this shape has."""
        sets = {
            Site.PLANE: channels * dies_per_channel * planes_per_die,
            Site.DIE: channels * dies_per_channel,
            Site.CHANNEL: channels,
            Site.DRIVE: -(-channels // self.max_channels),
            Site.HOST: 1,
        }
        return self.instances * sets[self.site]
