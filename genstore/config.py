"""`Config`, the base of the hardware configurations: frozen dataclasses that check each value.

A value may be text with a unit, such as "16 KiB". Each subclass describes its keys under
`Attributes:` in its docstring, from which the manual's page of keys is generated.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from genstore import quantities
from genstore.basis import Basis, Stated, bases_of
from genstore.errors import ConfigError, choose, unknown

_SWITCH = dict.fromkeys(("true", "on", "yes", "1", "1.0"), True)
_SWITCH |= dict.fromkeys(("false", "off", "no", "0", "0.0"), False)
_OWN = "your own "


def own_name(policy: object) -> str:
    """What stands for a function of the user's in a file."""
    return _OWN + getattr(policy, "__name__", type(policy).__name__)


def option(default: Any, basis: Basis | None = None, **limits: Any) -> Any:
    """A field with limits: `least=`, `most=`, `choices=`, or `zero=True` where 0 makes sense.

    With `own=True`, a function of the user's may stand in for the choices. `basis` is the
    default's.
    """
    return dataclasses.field(default=default, metadata=limits | {"basis": basis})


@dataclasses.dataclass(frozen=True)
class Config:
    """Numbers are positive unless their field says otherwise, and may be given as text."""

    section: ClassVar[str]
    __slots__ = ("_bases",)  # so that `vars` has the keys alone

    def __post_init__(self) -> None:
        values = vars(self)
        bases = bases_of(values.items())
        for field in dataclasses.fields(self):
            values[field.name] = _check(f"{self._prefix}.{field.name}", field, values[field.name])
            if field.metadata.get("basis") and values[field.name] == field.default:
                bases.setdefault(field.name, field.metadata["basis"])
        object.__setattr__(self, "_bases", bases)
        for key in values:
            if key.endswith("idle_watts") and values[key] > values[key.replace("idle", "active")]:
                raise ConfigError(f"{self._prefix}.{key} is above the active power beside it")

    @property
    def _prefix(self) -> str:
        return self.section

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._stated().values())

    def _entries(self) -> dict[str, tuple[Any, Basis | None]]:
        """Each key's value and basis, with a table of rates taken apart."""
        entries: dict[str, tuple[Any, Basis | None]] = {}
        for key, value in vars(self).items():
            if key.endswith("rates"):
                rates = value.items()
                entries |= {f"{key}.{op}": (r, getattr(r, "basis", None)) for op, r in rates}
            else:
                entries[key] = value, self._bases.get(key)  # type: ignore[attr-defined]
        return entries

    def _stated(self) -> dict[str, Any]:
        """Each key's value, which carries its basis if it is a number."""
        bases: Mapping[str, Basis] = self._bases  # type: ignore[attr-defined]
        values = ((field.name, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {
            k: bases[k].of(v) if k in bases and type(v) in (int, float) else v for k, v in values
        }

    def replace(self, **changes: Any) -> Self:
        """A copy with some keys changed. `rates.NAME` changes one entry of a table of rates."""
        fields = self._stated()
        for key, value in changes.items():
            table, _, entry = key.partition(".")
            if entry and table.endswith("rates") and table in fields:
                fields[table] = {**fields[table], entry: value}
            elif key in fields:
                fields[key] = value
            else:
                raise unknown(f"{self._prefix} key", key, fields)
        return type(self)(**fields)


def _check(key: str, field: dataclasses.Field[Any], value: Any) -> Any:
    limits = field.metadata
    if limits.get("own") and (callable(value) or str(value).startswith(_OWN)):
        return value
    if "choices" in limits:
        return choose(key, value, limits["choices"])
    if field.name.endswith("rates"):
        return checked_rates(key, value)
    if field.type is bool:
        return switch(key, value)
    if field.type is str:
        return str(value)
    if limits.get("zero") and quantities.parse(key, value) == 0:
        return 0 if field.type is int else 0.0
    number = quantities.whole(key, value) if field.type is int else quantities.positive(key, value)
    if number < limits.get("least", number):
        raise ConfigError(f"{key} must be at least {limits['least']:,}, got {value!r}")
    if number > limits.get("most", number):
        raise ConfigError(f"{key} must be at most {limits['most']:,}, got {value!r}")
    return number


def switch(key: str, value: object) -> bool:
    """True or false, also as text."""
    return _SWITCH[choose(key, value, _SWITCH)]


def checked_rates(key: str, rates: object) -> dict[str, float]:
    """A table of operations a second, by the operation's name."""
    if not isinstance(rates, Mapping):
        raise ConfigError(f"{key} is a table of operations a second; set {key}.NAME")
    plain = {op: quantities.positive(f"{key}.{op}", rate, "_per_s") for op, rate in rates.items()}
    return plain | {op: rate for op, rate in rates.items() if isinstance(rate, Stated)}
