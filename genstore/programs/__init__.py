"""Drive programs: INSIDER's programming model, and the shared drive that they run on.

The decorator `genstore.program` makes most programs. The parts here are for two other kinds: a
`Module` can have accelerators of its own, and a `Prepared` works on reads that the host has sorted
beforehand.

Attributes:
    CLOCK_PER_S: The FPGA's default clock frequency.
    FLIT_BYTES: The size of a flit, the data that a program takes in one clock cycle by default.
    Inputs: A type hint for the `files` of `Program.run`.
    NOTHING: An empty array of bytes, for a `Piece` without data.
    PIECE_BYTES: The size of the chunks in which real files are read.
    Reading: A type hint for the function that gives a `Prepared` its reads.
"""

from genstore.programs.cluster import Resources
from genstore.programs.extents import Source, extents_of, measured
from genstore.programs.module import NOTHING, PIECE_BYTES, Accounts, Module, Piece
from genstore.programs.prepared import Interleaving, Prepared, Reading, in_step
from genstore.programs.program import CLOCK_PER_S
from genstore.programs.queues import Outlet, Queue
from genstore.programs.records import FLIT_BYTES
from genstore.programs.session import Inputs

__all__ = [
    "CLOCK_PER_S", "FLIT_BYTES", "NOTHING", "PIECE_BYTES", "Accounts", "Inputs", "Interleaving",
    "Module", "Outlet", "Piece", "Prepared", "Queue", "Reading", "Resources", "Source",
    "extents_of", "in_step", "measured",
]  # fmt: skip
