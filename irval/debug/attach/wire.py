"""The link between a launch and the debugger: one JSON object a line, holding plain data and the session's results.

Any call of a session may cross the link, so a receiver cannot know what shape to expect. Each value that JSON lacks
names its own type under the key "$", and only the types in `_BUILDERS` are ever built.
"""

import json
import os
import select
import socket
import struct
import sys
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from irval.debug import results
from irval.errors import IrvalError

VERSION = 5
_UCRED = struct.Struct("iII")  # Linux's pid, uid and gid.
# macOS and FreeBSD answer with a structure that starts with its version and the uid.
_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_ROOM = 0, 1, 256
_XUCRED_START = struct.Struct("II")
_RESULTS = {
    result.__name__: result
    for result in (
        results.Breakpoint,
        results.Finding,
        results.Frame,
        results.Listing,
        results.MachineInstruction,
        results.SourceLine,
        results.Stop,
        results.Value,
        results.WorkItemState,
    )
}
_BUILDERS: dict[str, Any] = {
    "dict": lambda pairs: dict(pairs),
    "bytes": lambda hex: bytes.fromhex(hex),
    "error": lambda message: IrvalError(message),
    **_RESULTS,
}


class LinkLost(results.DebugError):
    """The other side has gone, or has sent what is not a message."""


def is_own_user(connection: socket.socket) -> bool:
    """Whether the other end belongs to this user. Once a socket's path is gone, anyone may make it again."""
    return _peer_uid(connection) == os.geteuid()


def _peer_uid(connection: socket.socket) -> int:
    if sys.platform == "linux":
        answer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _UCRED.size)
        return int(_UCRED.unpack(answer)[1])
    answer = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_ROOM)
    return int(_XUCRED_START.unpack_from(answer)[1])


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._received = bytearray()

    def send(self, **message: object) -> None:
        line = json.dumps({key: _encode(value) for key, value in message.items()})
        try:
            # A host program may have let SIGPIPE be fatal again.
            self._socket.sendall(f"{line}\n".encode(), getattr(socket, "MSG_NOSIGNAL", 0))
        except OSError as error:
            raise LinkLost(f"The link was lost: {error.strerror}.") from None

    def receive(self, timeout: float | None = None) -> dict[str, Any] | None:
        """The next message, or None if nothing comes for `timeout` seconds."""
        try:
            end = self._received.find(b"\n")
            while end < 0:
                if timeout is not None and not select.select([self._socket], [], [], timeout)[0]:
                    return None
                if not (chunk := self._socket.recv(1 << 16)):
                    raise LinkLost("The link was closed.")
                self._received += chunk
                end = self._received.find(b"\n", len(self._received) - len(chunk))
            line, self._received = self._received[:end], self._received[end + 1 :]
            return {key: _decode(value) for key, value in json.loads(line).items()}
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise LinkLost(f"The link was lost: {error}.") from None

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # It wakes a thread that is receiving.
        self._socket.close()


def _encode(value: object) -> object:
    match value:
        case np.generic():
            return value.item()
        case tuple() | list():
            return [_encode(each) for each in value]
        case dict():
            return {"$": "dict", "pairs": _encode(list(value.items()))}
        case bytes():
            return {"$": "bytes", "hex": value.hex()}
        case IrvalError():
            return {"$": "error", "message": str(value)}
    if result := _RESULTS.get(type(value).__name__):
        members = {field.alias: getattr(value, field.name) for field in attrs.fields(result)}
        if not isinstance(members.get("origin", 0), int):  # Only a number that stands for it can cross.
            del members["origin"]
        return {"$": result.__name__, **{name: _encode(member) for name, member in members.items()}}
    return value


def _decode(value: object) -> object:
    match value:
        case list():
            return tuple(map(_decode, value))
        case dict():
            return _BUILDERS[value.pop("$")](**{name: _decode(each) for name, each in value.items()})
    return value
