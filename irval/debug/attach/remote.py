"""The debugger's end of the link: a socket that only the user can open, and the sessions that arrive on it."""

import inspect
import os
import select
import socket
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

from irval.debug.attach.wire import Link, is_own_user
from irval.debug.results import DebugError
from irval.debug.session import Session
from irval.errors import InternalError

TICK_SECONDS = 0.05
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


class RemoteSession:
    """Stands for the `Session` in a host program. `while_waiting` is called each tick that a reply is late."""

    def __init__(self, link: Link, while_waiting: Callable[[], object]) -> None:
        self._link = link
        self._while_waiting = while_waiting
        self._reply()

    def __getattr__(self, name: str) -> Any:
        if inspect.isfunction(getattr(Session, name, None)):
            return partial(self._call, name)
        self._link.send(name=name)
        return self._reply()

    def _call(self, name: str, /, *arguments: object, **keywords: object) -> Any:
        self._link.send(name=name, arguments=arguments, keywords=keywords)
        return self._reply()

    def _reply(self) -> Any:
        while (reply := self._link.receive(TICK_SECONDS)) is None:
            self._while_waiting()
        if "bug" in reply:
            bug = InternalError(reply["bug"])
            bug.place = reply["place"]
            raise bug
        if "error" in reply:
            raise DebugError(reply["error"])
        return reply.get("result")
