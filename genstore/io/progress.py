"""Progress bars."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm


def progress_bar(shown: bool | None, **options: Any) -> "tqdm[Any]":
    """By default it shows only on a terminal."""
    from tqdm import tqdm  # `selftest` runs without it

    hidden = sys.stderr is None or not (sys.stderr.isatty() if shown is None else shown)
    return tqdm(leave=False, disable=hidden, **options)
