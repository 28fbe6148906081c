"""Running a command so that signals and the terminal treat it as if it had been started directly."""

import ctypes
import os
import resource
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NoReturn

from irval.errors import InputError
from irval.text import shown_path

RELAYED_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
_PR_SET_PDEATHSIG = 1
_SI_KERNEL = 0x80


def run_command(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The result is the command's exit status, or minus the signal that ended it."""
    parent = os.getpid()
    awaited = {signal.SIGCHLD, *RELAYED_SIGNALS}
    with blocking(awaited) as usual_mask:

        def prepare_child() -> None:
            end_with_parent(parent, signal.SIGKILL)
            signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)

        try:
            child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare_child)
        except OSError as error:
            raise InputError(f"cannot run {shown_path(command[0])}: {error.strerror}") from None
        while child.poll() is None:
            received = signal.sigwaitinfo(awaited)
            if received.si_signo in RELAYED_SIGNALS and not _reached_too(child.pid, received):
                child.send_signal(received.si_signo)
        while signal.sigtimedwait(awaited, 0):  # What else has arrived was meant for the command.
            pass
    return child.returncode


def _reached_too(child: int, received: signal.struct_siginfo) -> bool:
    """A key at the terminal signals the whole group, and so does a command that signals its own."""
    is_from_key = received.si_code == _SI_KERNEL and received.si_signo != signal.SIGHUP
    return is_from_key or received.si_pid == child


def die_of(number: int) -> NoReturn:
    """End as the command did. A core file of this process would only replace the command's."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    raise SystemExit(128 + number)  # The first process of a container cannot die of it.


def end_with_parent(parent: int, number: signal.Signals) -> None:
    """Have this process sent the signal when its parent ends, in whatever way."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(number))
    if os.getppid() != parent:
        signal.raise_signal(number)


@contextmanager
def blocking(signals: Iterable[int]) -> Iterator[set[int]]:
    """Inside, the signals are held back. This gives the mask that held before."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield previous
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
