"""Where genstore keeps what it can make again."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    """Raises `RuntimeError` for a user who has no home."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "genstore", name)
