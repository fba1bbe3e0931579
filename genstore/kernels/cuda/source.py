"""The `.cu` files: their text, and each kernel's signature as that text declares it.

CUDA copies a launch's arguments as raw bytes, so a wrong type or count is silent. Here every
argument is checked against the declaration and converted to exactly what it asks for.
"""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genstore.kernels.devices.seam import Buffer

FOLDER = Path(__file__).parent
BLOCK, WARP = 256, 32  # threads, as in common.cuh

_NUMBERS = {
    "bool": "?",
    "u8": "u1",
    "u16": "u2",
    "u32": "u4",
    "u64": "u8",
    "int": "i4",
    "i32": "i4",
    "i64": "i8",
}
_DECLARATION = re.compile(r"(const\s+)?(\w+)\s*(\*)?\s*(?:__restrict__\s+)?(\w+)")


class LaunchError(TypeError):
    """Host code does not match a kernel. It is a fault in the program, never in the input."""


class Use(NamedTuple):
    buffer: Buffer
    writes: bool


@dataclass(frozen=True)
class Parameter:
    """A number, a pointer to numbers, or a struct of `fields`. `dtype` is how it is passed."""

    name: str
    dtype: np.dtype[Any]
    points_to: np.dtype[Any] | None = None
    writes: bool = False
    fields: tuple["Parameter", ...] = ()

    def convert(self, value: Any, uses: list[Use]) -> Any:
        """`value` as numpy takes it for `dtype`. Its buffers are added to `uses`."""
        if self.fields:
            names = tuple(field.name for field in self.fields)
            if getattr(value, "_fields", None) != names:
                raise LaunchError(f"{self.name} must be a named tuple of {', '.join(names)}")
            return tuple(f.convert(v, uses) for f, v in zip(self.fields, value, strict=True))
        if self.points_to is not None:
            if not isinstance(value, Buffer) or value.dtype != self.points_to:
                given = value.dtype if isinstance(value, Buffer) else type(value).__name__
                raise LaunchError(f"{self.name} must be a buffer of {self.points_to}, not {given}")
            uses.append(Use(value, self.writes))
            return value.address
        if not isinstance(value, int | np.integer | np.bool_):
            raise LaunchError(f"{self.name} must be an integer, not {type(value).__name__}")
        if int(value) not in _range_of(self.dtype):
            raise LaunchError(f"{self.name} is {self.dtype}, which cannot hold {value}")
        return int(value)


@dataclass(frozen=True)
class Kernel:
    """The function `KERNEL void name(...)` of a `.cu` file in this folder."""

    file: str
    name: str

    @functools.cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        code = re.sub(r"//[^\n]*|/\*.*?\*/", "", text_of(self.file), flags=re.DOTALL)
        found = re.search(rf"\bKERNEL\s+void\s+{self.name}\s*\(([^)]*)\)", code)
        if found is None:
            raise LaunchError(f"{self.file} has no kernel {self.name}")
        return tuple(_parameter(declaration, code) for declaration in found[1].split(","))

    def bind(self, values: tuple[Any, ...]) -> tuple[tuple[NDArray[Any], ...], list[Use]]:
        """Each argument's bytes, as an array of one element; and the buffers among them."""
        if len(values) != len(self.parameters):
            names = ", ".join(parameter.name for parameter in self.parameters)
            raise LaunchError(f"{self.name} takes {names}, but got {len(values)} arguments")
        uses: list[Use] = []
        try:
            pairs = zip(self.parameters, values, strict=True)
            return tuple(np.array([p.convert(v, uses)], p.dtype) for p, v in pairs), uses
        except LaunchError as error:
            raise LaunchError(f"{self.name}: {error}") from None


@functools.cache
def text_of(file: str) -> str:
    """A file with its headers pasted in, so that a compiler's cache sees a change in any."""
    seen = set()

    def paste(name: str) -> list[str]:
        seen.add(name)
        lines = [f'#line 1 "{name}"']
        for number, line in enumerate((FOLDER / name).read_text("utf-8").splitlines(), 1):
            header = re.match(r'#include "(.+?)"', line)
            if header and header[1] not in seen:
                lines += [*paste(header[1]), f'#line {number + 1} "{name}"']
            else:
                lines.append("" if header or line == "#pragma once" else line)
        return lines

    return "\n".join(paste(file)) + "\n"


def _parameter(declaration: str, code: str, may_write: bool = True) -> Parameter:
    found = _DECLARATION.fullmatch(declaration.strip())
    if found is None:
        raise LaunchError(f"cannot read the declaration {declaration.strip()!r}")
    const, kind, pointer, name = found.groups()
    writes = may_write and not const
    if kind in _NUMBERS:
        number = np.dtype(_NUMBERS[kind])
        return (
            Parameter(name, np.dtype("u8"), number, writes) if pointer else Parameter(name, number)
        )
    struct = re.search(rf"\bstruct\s+{kind}\s*\{{([^{{}}]*);\s*\}}", code)
    if struct is None or pointer:
        raise LaunchError(f"{name} is no integer, pointer to integers or plain struct of those")
    fields = tuple(_parameter(field, code, writes) for field in struct[1].split(";"))
    layout = np.dtype([(field.name, field.dtype) for field in fields], align=True)
    return Parameter(name, layout, fields=fields)


@functools.cache
def _range_of(dtype: np.dtype[Any]) -> range:
    return range(2) if dtype == np.bool_ else range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
