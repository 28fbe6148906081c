"""The debugger's end of the link: a socket that only the user can open, and the sessions that arrive on it."""

import inspect
import os
import select
import socket
import subprocess
import tempfile
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import partial
from typing import Any, cast

from irval.debug.attach.hosted import HostedSession
from irval.debug.attach.offers import Ending
from irval.debug.attach.outlines import Outline
from irval.debug.attach.wire import VERSION, Link, LinkLost, is_own_user
from irval.debug.results import Breakpoint, DebugError, WorkItem
from irval.errors import InternalError

TICK_SECONDS = 0.05
_GREETING_SECONDS = 10
# It waits for its standard input to close, so it cleans up even after a debugger that was killed.
_CLEANUP_SCRIPT = 'read -r _; rm -f -- "$1"; rmdir -- "$2"'


class LaunchListener:
    """A listening socket in a directory of its own. Launches queue here while another is under debug."""

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="irval-")  # Mode 0700.
        self.address = os.path.join(folder, "socket")
        self._cleanup = subprocess.Popen(
            ["/bin/sh", "-c", _CLEANUP_SCRIPT, "irval", self.address, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.bind(self.address)
            os.chmod(self.address, 0o600)
            self._socket.listen(socket.SOMAXCONN)
        except OSError as error:
            self.close()
            raise DebugError(f"Cannot listen at {self.address}: {error}. Set TMPDIR to a short, local path.") from None

    def accept(self) -> Link | None:
        """The next launch, if one comes within a tick. Another user's is turned away."""
        if not select.select([self._socket], [], [], TICK_SECONDS)[0]:
            return None
        connection, _ = self._socket.accept()
        if is_own_user(connection):
            return Link(connection)
        connection.close()
        return None

    def close(self) -> None:
        self._socket.close()
        self._cleanup.communicate()


class RemoteOffer:
    """Stands for an `Offer` in a host. `while_waiting` is called each tick that a reply is late.

    Only the OpenCL platform names a `program`. It names no `kernel` when it has just built one, and neither when
    a build has failed.
    """

    def __init__(self, link: Link, while_waiting: Callable[[], object], on_output: Callable[[str], object]) -> None:
        self.process = 0
        self.kernel: str | None = None
        self.program: str | None = None
        self._grid: tuple[WorkItem, WorkItem] | None = None
        self._link = link
        self._while_waiting = while_waiting
        self._on_output = on_output

    def greet(self) -> None:
        hello = self._link.receive(_GREETING_SECONDS) or {}
        if hello.get("version") != VERSION:
            raise DebugError("It is made by another version of irval.")
        self.process, self.kernel = hello["process"], hello.get("kernel")
        self.program, self._grid = hello.get("program"), hello.get("grid")

    def may_have(self, item: WorkItem) -> bool:
        if self._grid is None:
            return True
        return all(0 <= at - first < size for at, first, size in zip(item, *self._grid, strict=True))

    def outline(self) -> Outline:
        return Outline(*self.ask(name="outline", arguments=(), keywords={}))

    def locate(self, kernel: str, locations: Sequence[str], check: bool) -> Mapping[str, Breakpoint]:
        """Nothing if the kernel cannot be built for debugging. Its launch will say why."""
        try:
            return dict(self.ask(name="locate", arguments=(kernel, check, locations), keywords={}))
        except LinkLost:
            raise
        except DebugError:
            return {}

    def open(self, check: bool) -> HostedSession:
        self.ask(name="open", arguments=(check,), keywords={})
        return cast(HostedSession, _RemoteSession(self))

    def hurry(self) -> Generator[None, None, Ending]:
        """Yields each tick until the kernel ends or stops."""
        self._link.send(name="hurry", arguments=(), keywords={})
        while (reply := self._poll()) is None:
            yield None
        return cast(Ending, reply["result"])

    def interrupt(self) -> None:
        self._link.send(interrupt=True)

    def close(self) -> None:
        self._link.close()

    def ask(self, **call: object) -> Any:
        self._link.send(**call)
        while (reply := self._poll()) is None:
            pass
        return reply["result"]

    def _poll(self) -> dict[str, Any] | None:
        """The reply to the latest call, if that is what comes within a tick."""
        message = self._link.receive(TICK_SECONDS)
        if message is None or "output" in message:
            if message:
                self._on_output(message["output"])
            self._while_waiting()
            return None
        if "bug" in message:
            bug = InternalError(message["bug"])
            bug.place = message["place"]
            raise bug
        if "error" in message:
            raise DebugError(message["error"])
        return message


class _RemoteSession:
    def __init__(self, offer: RemoteOffer) -> None:
        self._ask = partial(offer.ask, to="session")

    def __getattr__(self, name: str) -> Any:
        if inspect.isfunction(getattr(HostedSession, name, None)):
            return lambda *arguments, **keywords: self._ask(name=name, arguments=arguments, keywords=keywords)
        return self._ask(name=name)
