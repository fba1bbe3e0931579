"""Small files that are read whole: configurations and saved runs."""

import json
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

from genstore.errors import InputError
from genstore.io.lines import lines
from genstore.io.paths import PathLike, display_name


def read_text(path: PathLike, limit: int, what: str) -> str:
    read = []
    left = limit
    for line in lines(path, longest=limit + 2):
        read.append(line)
        if (left := left - len(line)) < 0:
            problem = f"too large for {what}: the limit is {limit >> 20} MiB"
            raise InputError(display_name(path), problem)
    return "".join(read)


def read_json(path: PathLike, limit: int, what: str) -> Any:
    text = read_text(path, limit, what)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(display_name(path), f"not {what} in JSON, or cut short") from None


def json_by_key(table: Mapping[str, Any], plain: Callable[[Any], Any] | None = None) -> bytes:
    """A line for each key keeps the figures readable and long lists compact."""
    rows = (f" {json.dumps(k)}: {json.dumps(v, default=plain)}" for k, v in table.items())
    return ("{\n" + ",\n".join(rows) + "\n}\n").encode()


def read_toml(path: PathLike) -> dict[str, Any]:
    # Text pasted from a web page has no-break spaces.
    text = read_text(path, 2**20, "a configuration").replace("\u00a0", " ")
    if not text.strip():
        raise InputError(path, "the configuration is empty")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'Values with units go in quotes: "1.2 GB/s"'
        raise InputError(path, f"not valid TOML: {error}. {hint}") from None
