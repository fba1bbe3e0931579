"""The seven applications of INSIDER's Table 3."""

from typing import Any

from genstore.errors import choose
from genstore.pipelines.insider.applications.base import Application
from genstore.pipelines.insider.applications.bitmap import Bitmap
from genstore.pipelines.insider.applications.learning import Knn, Relief
from genstore.pipelines.insider.applications.scans import Grep, Integration, Sql, Statistics

APPLICATIONS = {
    kind.section: kind for kind in (Grep, Knn, Statistics, Sql, Integration, Relief, Bitmap)
}


def application(name: str, **shape: Any) -> Application:
    r"""One of INSIDER's seven applications, such as "grep", to `generate` data for and `run`.

    It has a drive program, and the part of the job that stays on the host. `help()` on it describes
    its records and parameters.

    Args:
        name: "grep", "knn", "statistics", "sql", "integration", "relief" or "bitmap".
        shape: The dimensions of its records, such as `line_bytes` for "grep". The defaults are the
            paper's.

    Examples:
        >>> from pathlib import Path
        >>> import genstore as gs
        >>> _ = Path("taxa.txt").write_bytes(b"E. coli\nphage lambda\nphage T4\n")
        >>> gs.application("grep").run("taxa.txt", pattern="phage").result
        [b'phage lambda', b'phage T4']
    """
    return APPLICATIONS[choose("application", name, APPLICATIONS)]().replace(**shape)
