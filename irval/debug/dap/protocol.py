"""The protocol's framing: reading a client's messages, and writing responses and events."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, TypeAlias

from irval.text import printable

Json: TypeAlias = dict[str, Any]


MAX_MESSAGE_BYTES = 1 << 24
_MAX_HEADER_BYTES = 1024
_HEADER = re.compile(rb"(?i)Content-Length:([^\r\n]{0,99})\r?\n(?:[\w-]{1,99}:[^\r\n]{0,99}\r?\n){0,4}\r?\n")


def read_messages(read: Callable[[], bytes]) -> Iterator[Json | str]:
    """Each message, or a sentence in place of a damaged one. Reading goes on from the next header, wherever that is."""
    buffer = bytearray()
    while True:
        while not (header := _HEADER.search(buffer)):
            del buffer[:-_MAX_HEADER_BYTES]
            if not (chunk := read()):
                return
            buffer += chunk
        length, start = header[1].strip(), header.end()
        del buffer[:start]
        if not length.isdigit() or int(length) > MAX_MESSAGE_BYTES:
            yield f"A message was ignored: its Content-Length is not a number from 0 to {MAX_MESSAGE_BYTES}."
            continue
        # JSON holds no bare line break within a string, so a header inside the body means that the length is wrong.
        searched = 0
        while len(buffer) < int(length) and not _HEADER.search(buffer, searched):
            searched = max(len(buffer) - _MAX_HEADER_BYTES, 0)
            if not (chunk := read()):
                return
            buffer += chunk
        try:
            message = json.loads(buffer[: int(length)])
        except (ValueError, RecursionError) as error:
            yield f"A message was ignored: it is not JSON, or its Content-Length is wrong ({error})."
            continue
        del buffer[: int(length)]
        yield message if isinstance(message, dict) else "A message was ignored: it is not a JSON object."


class Channel:
    """The way to the client. Members that are None are left out, since the protocol has few nulls."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._sequence = 0
        self._lock = threading.Lock()  # The kernel's thread sends what the kernel prints.

    def event(self, name: str, **body: object) -> None:
        self._send(type="event", event=name, body=without_nulls(**body))

    def say(self, text: str, category: str = "console") -> None:
        self.event("output", category=category, output=f"{printable(text)}\n")

    def respond(self, sequence: int, command: str, body: Json | None) -> None:
        self._send(type="response", request_seq=sequence, command=command, success=True, body=body)

    def refuse(self, sequence: int, command: str, reason: str) -> None:
        # A client fills in the braces of `format`, so the text goes in as a variable.
        error = {"id": 1, "format": "{_reason}", "variables": {"_reason": reason}, "showUser": command == "launch"}
        self._send(
            type="response", request_seq=sequence, command=command, success=False, message=reason, body={"error": error}
        )

    def _send(self, **message: object) -> None:
        with self._lock:
            self._sequence += 1
            data = json.dumps(without_nulls(seq=self._sequence, **message)).encode()
            self._stream.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
            self._stream.flush()


def without_nulls(**members: object) -> Json:
    return {name: value for name, value in members.items() if value is not None}
