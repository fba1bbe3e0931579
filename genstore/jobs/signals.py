"""Ctrl-C, SIGTERM and SIGHUP unwind a job, so that it leaves nothing behind."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn


class _Terminated(BaseException):
    """A signal, by its number, that unwinds as Ctrl-C does."""


def _terminate(number: int, frame: object) -> NoReturn:
    raise _Terminated(number)


@contextmanager
def interruptible(end: Callable[[int], object] = signal.raise_signal) -> Iterator[None]:
    """A signal that would kill the process unwinds the block first, and is then given to `end`.

    A signal that has a handler or is ignored, as SIGHUP under nohup, stays so.
    """
    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        fatal = []
    try:
        try:
            for number in fatal:
                signal.signal(number, _terminate)
            yield
        except Exception as error:
            raise_interruption(error)
            raise
        finally:
            for number in fatal:
                signal.signal(number, signal.SIG_DFL)
    except _Terminated as stop:
        if stop.args[0] in fatal:
            end(stop.args[0])
        raise


def raise_interruption(error: BaseException | None) -> None:
    """numba turns an interruption during a kernel's call into the cause of a `SystemError`."""
    while isinstance(error, Exception):
        error = error.__cause__
    if isinstance(error, KeyboardInterrupt | _Terminated):
        raise error from None
