"""The whole system's configuration, from presets, TOML files and dotted settings."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from genstore import quantities
from genstore.basis import Basis
from genstore.errors import ConfigError, InputError, choose, unknown
from genstore.gpu.config import GPU_PRESETS, GpuConfig
from genstore.io.paths import PathLike
from genstore.io.text import read_toml
from genstore.sim.unit import Unit
from genstore.ssd.config import SsdConfig
from genstore.ssd.presets import PRESETS
from genstore.system.encodings import Encoding
from genstore.system.gpus import topology
from genstore.system.hosts import HOSTS, HostConfig


@dataclass(frozen=True)
class ConfigFile:
    """A TOML file as it was read, with all that it names."""

    path: str
    settings: Mapping[str, Any]


SsdChoice = PathLike | SsdConfig | ConfigFile
HostChoice = PathLike | ConfigFile
Settings = Mapping[str, Any]
DEFAULT_SSD = "ssd-h"
DEFAULT_HOST = "minimap2"
_PARTS: dict[str, tuple[str, Collection[str], str]] = {
    "ssd": ("drive preset", PRESETS, DEFAULT_SSD),
    "host": ("host preset", HOSTS, DEFAULT_HOST),
}


@dataclass(frozen=True)
class SystemConfig:
    """The simulated machine, as in `Run.system`: a host, `drives` identical drives, and GPUs.

    Attributes:
        drives: The number of identical SSDs. Datasets are striped over them, and tables are copied
            to each.
        units: Changes to the pipeline's accelerators: a unit's name, then a key, then a value.
        data: Changes to how its datasets are compressed, nested in the same way.
        set_rates: The host's rates that `settings` named, which the pipeline must therefore use. A
            host's preset or file may hold the rates of any pipeline.
        set_gpu_keys: The `gpu.` keys that `settings` named, which are checked likewise.

    Examples:
        >>> import genstore as gs
        >>> system = gs.SystemConfig().changed(ssd="ssd-l", settings={"drives": 4})
        >>> system.ssd.channels, system.ganged.channels
        (8, 32)
    """

    ssd: SsdConfig = field(default_factory=SsdConfig)
    host: HostConfig = field(default_factory=HostConfig)
    drives: int = 1
    units: Mapping[str, Settings] = field(default_factory=dict)
    set_rates: tuple[str, ...] = ()
    gpu_config: GpuConfig = field(default_factory=GpuConfig)
    set_gpu_keys: tuple[str, ...] = ()
    data: Mapping[str, Settings] = field(default_factory=dict)

    def changed(
        self,
        ssd: SsdChoice | None = None,
        settings: Settings | None = None,
        host: HostChoice | None = None,
    ) -> "SystemConfig":
        """A copy with another `host`, `ssd` and `settings`, which are applied in that order."""
        config = self if host is None else self._with_part("host", host)
        config = config if ssd is None else config._with_part("ssd", ssd)
        dotted = dict(flatten(settings or {}))
        named = (
            key.rpartition(".")[2] for key in dotted if key.startswith("host.") and "rates." in key
        )
        gpu_keys = tuple(key for key in dotted if key.startswith("gpu."))
        return replace(config._with_settings(dotted), set_rates=tuple(named), set_gpu_keys=gpu_keys)

    @property
    def ganged(self) -> SsdConfig:
        """All the drives as one `SsdConfig`, with their channels, DRAM, cores and links summed.

        Datasets are striped over the drives as they are over channels, so the drives work in step
        and their channels, memories, cores and links simply add up.
        """
        if self.drives == 1:
            return self.ssd
        if self.ssd.channels * self.drives > 1024:
            raise ConfigError(f"{self.drives} such drives have over 1,024 channels, the limit")
        keys = ["channels", "dram_bytes", "dram_bytes_per_s", "dram_accesses_per_s"]
        keys += ["link_bytes_per_s", "cores"]
        return self.ssd.replace(**{key: getattr(self.ssd, key) * self.drives for key in keys})

    def tuned(self, unit: Unit) -> Unit:
        if unit.name not in self.units:
            return unit
        tuned = unit.replace(**self.units[unit.name])
        if extra := tuned.rates.keys() - unit.rates.keys():
            raise unknown(f"units.{unit.name}.rates key", min(extra), unit.rates)
        return tuned

    def _with_part(self, section: str, choice: SsdChoice) -> "SystemConfig":
        """With the drive or the host of a preset or of a file."""
        (what, presets, default), part = _PARTS[section], _read_part(section, choice)
        if isinstance(part, SsdConfig):
            return replace(self, ssd=part)
        if not isinstance(part, ConfigFile):
            if section == "ssd":
                return replace(self, ssd=SsdConfig.preset(part))
            return replace(self, host=HOSTS[part])
        settings = {f"{section}.name": Path(part.path).stem, **part.settings}
        try:
            preset = choose(what, settings.pop(f"{section}.preset", default), presets)
            return self._with_part(section, preset)._with_settings(settings)
        except ConfigError as error:
            raise ConfigError(f"{part.path}: {error}") from None

    def _with_settings(self, settings: Settings) -> "SystemConfig":
        parts: dict[str, dict[str, Any]] = {"ssd": {}, "host": {}, "gpu": {}}
        units = {name: dict(changes) for name, changes in self.units.items()}
        data = {name: dict(changes) for name, changes in self.data.items()}
        for dotted, value in settings.items():
            match dotted.split(".", 1 + dotted.startswith(("units.", "data."))):
                case ["gpus"] | ["gpu", "count"]:
                    raise ConfigError(
                        f"{dotted} is no setting: the number of GPUs shapes the work, "
                        "so changing it takes a new run"
                    )
                case ["ssd" | "host" | "gpu" as section, key]:
                    parts[section][key] = value
                case ["units", name, key] if key != "name":
                    units.setdefault(name, {})[key] = value
                case ["data", name, key]:
                    data.setdefault(name, {})[key] = (
                        Encoding().replace(**{key: value})._stated()[key]
                    )
                case ["drives"]:
                    pass
                case _:
                    raise ConfigError(
                        f"unknown setting {dotted!r}: the system's keys are ssd.KEY, host.KEY, "
                        "gpu.KEY, units.NAME.KEY, data.NAME.KEY and drives. What the kernels "
                        "compute is no setting, and changing it takes a new run"
                    )
        drives = quantities.whole("drives", settings.get("drives", self.drives))
        ssd, host = self.ssd.replace(**parts["ssd"]), self.host.replace(**parts["host"])
        gpus = self._gpus_with(**parts["gpu"])
        return SystemConfig(ssd, host, drives, units, gpu_config=gpus, data=data)

    def _gpus_with(self, /, preset: object = None, **changes: Any) -> GpuConfig:
        """A preset replaces all keys, before the other changes."""
        gpus = self.gpu_config
        if preset is not None:
            gpus = GPU_PRESETS[choose("gpu.preset", preset, GPU_PRESETS)]
        if "topology" in changes:
            changes["topology"] = topology(changes["topology"])
        return gpus.replace(**changes) if changes else gpus


def flatten(table: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".strip(), value


def loaded(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, with the content of each file that configures the system in place of its name."""
    found = {name: dict(v) if isinstance(v, Mapping) else v for name, v in options.items()}
    for name, value in options.items():
        if value is None:
            continue
        if name in _PARTS:
            found[name] = _read_part(name, value)
        elif name == "settings":
            found[name] = _with_topology(dict(flatten(value)))
    return found


def _read_part(section: str, choice: SsdChoice) -> str | SsdConfig | ConfigFile:
    """In a file, keys that name no section belong to `section`."""
    if isinstance(choice, ConfigFile) or (isinstance(choice, SsdConfig) and section == "ssd"):
        return choice
    if not isinstance(choice, str | os.PathLike):
        raise ConfigError(f"{section} is a preset's name or a TOML file, not {choice!r}")
    (what, presets, _), path = _PARTS[section], Path(choice)
    if str(choice).strip().lower() in presets or not (path.suffix or path.exists()):
        return choose(what, choice, presets)
    settings: dict[str, Any] = {}
    bases = (table := read_toml(path)).pop("basis", {})
    for key, value in flatten(table):
        named = key.startswith(("ssd.", "host.", "gpu.", "units.", "data.")) or key == "drives"
        dotted = key if named else f"{section}.{key}"
        if dotted in settings:
            raise InputError(path, f"{dotted} is set twice")
        settings[dotted] = value
    for key, basis in flatten(bases) if isinstance(bases, Mapping) else [("", bases)]:
        dotted = key if key in settings else f"{section}.{key}"
        if dotted not in settings:
            raise InputError(path, f"basis.{key}: the file gives no value for {dotted}")
        try:
            value = quantities.parse(dotted, settings[dotted], "_per_s" * ("rates." in key))
            settings[dotted] = Basis(*basis).of(value)
        except TypeError:
            usage = 'a basis is as in ["measured", "its source", 0.5, 2]'
            raise InputError(path, f"basis.{key}: {usage}") from None
        except ConfigError as error:
            raise InputError(path, f"{key}: {error}") from None
    return ConfigFile(str(path), _with_topology(settings))


def _with_topology(settings: dict[str, Any]) -> dict[str, Any]:
    return {k: topology(v) if k == "gpu.topology" else v for k, v in settings.items()}
