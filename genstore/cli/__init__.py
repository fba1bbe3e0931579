"""The `genstore` command: each subcommand is a thin call of a public function."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import genstore
from genstore.cli.arguments import parser
from genstore.cli.commands import say
from genstore.errors import GenstoreError
from genstore.jobs.signals import interruptible


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    command = options.pop("handler")
    del options["command"]
    try:
        with _plain_warnings(), interruptible():
            command(options)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (GenstoreError, OSError) as error:
        say(f"genstore: error: {error}")
        return 2
    except MemoryError:
        say("genstore: error: out of memory")
        return 2
    return 0


def run() -> NoReturn:
    """The program. Once an interruption has cleaned up, it does not wait for busy threads."""
    gc.set_threshold(100_000)  # importing numba makes many objects and little garbage
    # No job multiplies large matrices, and each BLAS would start a spinning thread for every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.stderr is None:  # or else an output would get its descriptor, and with it the messages
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.stderr = open(2, "w")  # noqa: SIM115
    try:
        with interruptible(end=lambda number: os._exit(128 + number)):
            status = main()
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)
    gc.freeze()  # spares the interpreter a last walk over them
    sys.exit(status)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", genstore.GenstoreWarning)
        warnings.showwarning = lambda message, *where, **more: say(f"genstore: warning: {message}")
        yield
