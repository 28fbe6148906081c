"""Ending on SIGTERM or SIGHUP by way of an exception, so that temporary files and child processes are cleaned up."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from types import FrameType

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class Terminated(BaseException):
    """The command was asked to end. Unlike Ctrl-C, no prompt takes this to mean a pause."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def ending_by_exception() -> Iterator[None]:
    """Inside, the signals raise `Terminated`. Once that has unwound the stack, the process dies of the signal."""
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:  # One that is ignored, as under nohup, stays so.
            signal.signal(number, _raise_terminated)
    try:
        yield
    except Terminated as ending:
        signal.raise_signal(ending.number)
        raise SystemExit(128 + ending.number) from None  # The first process of a container cannot die of it.
    finally:
        _restore_defaults()


@contextmanager
def stopping_gently(stop: Event) -> Iterator[None]:
    """Inside, Ctrl-C and the ending signals only set `stop`, so that the work can be saved. A second does not wait."""

    def ask(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    numbers = [number for number in (signal.SIGINT, *_ENDING_SIGNALS) if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _raise_terminated(number: int, _frame: FrameType | None) -> None:
    _restore_defaults()  # If cleaning up hangs, a second signal ends it.
    raise Terminated(number)


def _restore_defaults() -> None:
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) is _raise_terminated:
            signal.signal(number, signal.SIG_DFL)


# A forked worker has nothing of its own to clean up.
os.register_at_fork(after_in_child=_restore_defaults)
