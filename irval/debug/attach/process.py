"""The command under debug, as a job that shares the terminal with the prompt.

It has a process group of its own, and the terminal belongs to it whenever no kernel is under debug. So it can read
input, and Ctrl-C reaches either the command or the kernel, never both.
"""

import errno
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from attrs import frozen

from irval.debug.attach.capture import Capture
from irval.debug.attach.command import Command
from irval.debug.attach.remote import TICK_SECONDS
from irval.debug.results import DebugError

_GRACE_SECONDS = 2
_STANDARD_STREAMS = (0, 1, 2)


@frozen
class Streams:
    """With `shares_input` the command may read standard input.

    With `capture` it has neither the debugger's terminal nor its output: that gets "stdout" or "stderr", and the text.
    """

    shares_input: bool = False
    capture: Callable[[str, str], object] | None = None


class Process:
    def __init__(self, command: Command, environment: Mapping[str, str], streams: Streams) -> None:
        environment = {**os.environ, **command.environment, **environment}
        require_program(command)
        self._terminal = None if streams.capture else next(filter(_is_in_foreground, _STANDARD_STREAMS), None)
        self._capture = Capture(streams.capture) if streams.capture else None
        output, errors = self._capture.inlets if self._capture else (None, None)
        try:
            self._process = subprocess.Popen(
                [*command.wrapper, *command.words],
                cwd=command.folder,
                env={**environment, "TERM": "dumb"} if self._capture else environment,
                stdin=None if streams.shares_input else subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                process_group=0,
            )
        except (OSError, ValueError) as error:
            raise DebugError(f"Cannot run {command.words[0]}: {getattr(error, 'strerror', error)}.") from None
        finally:
            if self._capture:
                self._capture.close_inlets()
        self._borrower = self._process.pid  # If the command is a shell with job control, it may be one of its jobs.
        self._is_lent = False
        if self._terminal is not None:
            signal.signal(signal.SIGTTIN, self._on_refused_input)

    def poll(self) -> int | None:
        """The status, once it has ended. If it has been suspended with Ctrl-Z, so is the debugger, until `fg`."""
        if (status := self._process.poll()) is not None or self._terminal is None:
            return status
        with suppress(ChildProcessError):
            stopped = os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOHANG)
            if stopped and stopped.si_status == signal.SIGTSTP:
                self.take_terminal()
                signal.raise_signal(signal.SIGTSTP)
                self.give_terminal()
        return None

    def wait(self) -> int:
        self.give_terminal()
        self.signal(signal.SIGCONT)  # Even if the terminal is gone, it may have been stopped for reading that.
        while (status := self.poll()) is None:
            time.sleep(TICK_SECONDS)
        self.end()
        return status

    def end(self) -> None:
        """Once the command has ended: take the terminal back, and pass on the last of its output."""
        self.take_terminal()
        if self._terminal is not None:
            self._retrieve_terminal()
            signal.signal(signal.SIGTTIN, signal.SIG_DFL)
        if self._capture:
            self._capture.drain()

    def give_terminal(self) -> None:
        if self._terminal is not None and _is_in_foreground(self._terminal):
            _move_terminal(self._terminal, self._borrower)
            self._is_lent = True
            self.signal(signal.SIGCONT)  # Reading the terminal a moment too early stops a process.

    def take_terminal(self) -> None:
        if self._terminal is not None and self._is_lent:
            self._borrower = _move_terminal(self._terminal, os.getpgrp()) or self._borrower
            self._is_lent = False

    def _retrieve_terminal(self) -> bool:
        """GDB takes the terminal unasked, when its program dies or it is ended. Say whether the command had done so."""
        assert self._terminal is not None
        if was_taken := _is_in_foreground(self._terminal, self._process.pid):
            self._is_lent = True
            self.take_terminal()
        return was_taken

    def _on_refused_input(self, *_: object) -> None:
        if not self._retrieve_terminal():
            signal.raise_signal(signal.SIGSTOP)  # The user has put the debugger in the background.

    def resume_if_suspended(self, member: int) -> None:
        """Resume the kernel's host: a process that reads the terminal while the prompt has it stops its whole group."""
        with suppress(OSError):
            if self._terminal is not None and os.getpgid(member) == self._process.pid:
                os.kill(member, signal.SIGCONT)

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.signal(signal.SIGKILL)
            self._process.wait()
        self.end()


def require_program(command: Command) -> None:
    """A wrapper would start, and its complaint would pass for the command's own."""
    name = command.words[0]
    path = os.path.join(command.folder or "", name) if os.sep in name else name
    if not shutil.which(path, path=command.environment.get("PATH")):
        raise DebugError(f"Cannot run {name}: {os.strerror(errno.EACCES if os.path.exists(path) else errno.ENOENT)}.")


def _move_terminal(descriptor: int, receiver: int) -> int | None:
    """Make a process group the terminal's foreground group, and give the one that was."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])  # Or a background group would be stopped.
    try:
        holder = os.tcgetpgrp(descriptor)
        os.tcsetpgrp(descriptor, receiver)
    except OSError:
        return None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return holder


def _is_in_foreground(descriptor: int, group: int | None = None) -> bool:
    try:
        return os.tcgetpgrp(descriptor) == (group or os.getpgrp())
    except OSError:
        return False
