from typing import NamedTuple

from genstore.testing import reference


class Minimizer(NamedTuple):
    hash: int
    span: int
    position: int  # of its last base
    reverse: bool


def sketch(text, k, w, compress):
    """The public twin's, as the pipelines' kernels hold them."""
    found = reference.minimizers(text, k, w, compress_homopolymers=compress)
    columns = found.hashes, found.spans, found.positions + found.spans - 1, found.strands
    return list(map(Minimizer, *(column.tolist() for column in columns)))
