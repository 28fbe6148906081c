"""The protocol's framing, and checked access to what a client sends."""

from __future__ import annotations

import json
import re
import reprlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, TypeAlias, TypeVar

from irval.debug.results import DebugError

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")

MAX_MESSAGE_BYTES = 1 << 24
_MAX_HEADER_BYTES = 1024
_HEADER = re.compile(rb"(?i)Content-Length:([^\r\n]{0,99})\r?\n(?:[\w-]{1,99}:[^\r\n]{0,99}\r?\n){0,4}\r?\n")
_TYPE_NAMES = {int: "a whole number", str: "a string", bool: "true or false", list: "a list", dict: "an object"}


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

    def event(self, name: str, **body: object) -> None:
        self._send(type="event", event=name, body=without_nulls(**body))

    def say(self, text: str, category: str = "console") -> None:
        self.event("output", category=category, output=f"{text}\n")

    def respond(self, sequence: int, command: str, body: Json | None) -> None:
        self._send(type="response", request_seq=sequence, command=command, success=True, body=body)

    def refuse(self, sequence: int, command: str, reason: str) -> None:
        # A client fills in the braces of `format`, so the text goes in as a variable.
        error = {"id": 1, "format": "{_reason}", "variables": {"_reason": reason}, "showUser": command == "launch"}
        self._send(
            type="response", request_seq=sequence, command=command, success=False, message=reason, body={"error": error}
        )

    def _send(self, **message: object) -> None:
        self._sequence += 1
        data = json.dumps(without_nulls(seq=self._sequence, **message)).encode()
        self._stream.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
        self._stream.flush()


def without_nulls(**members: object) -> Json:
    return {name: value for name, value in members.items() if value is not None}


class Arguments:
    """An object from the client. A member that is missing or of the wrong type is refused by name."""

    def __init__(self, members: object, name: str = "arguments") -> None:
        # Lua has one empty table, so nvim-dap may send [] for {}.
        self._members: Json = _checked(name, {} if members in (None, []) else members, dict)

    def need(self, name: str, type: type[T]) -> T:
        if self._members.get(name) is None:
            raise DebugError(f"`{name}` is missing. It should be {_TYPE_NAMES[type]}.")
        return _checked(name, self._members[name], type)

    def get(self, name: str, type: type[T]) -> T | None:
        return None if self._members.get(name) is None else self.need(name, type)

    def part(self, name: str) -> Arguments:
        return Arguments(self._members.get(name), name)

    def parts(self, name: str) -> list[Arguments]:
        return [Arguments(each, name) for each in self.get(name, list) or ()]

    def count(self, name: str) -> int:
        if (count := self.get(name, int) or 0) < 0:
            raise DebugError(f"`{name}` cannot be negative.")
        return count

    def address(self, name: str) -> int:
        """A memory reference, with the `offset` that goes with it."""
        text = self.need(name, str)
        if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}", text):
            raise DebugError(f"`{name}` should be an address such as 0x120, not {reprlib.repr(text)}.")
        return int(text, 16 if "x" in text.lower() else 10) + (self.get("offset", int) or 0)

    @property
    def format(self) -> str | None:
        """The session's letter for the request's `format`."""
        return "x" if self.part("format").get("hex", bool) else None


def _checked(name: str, value: Any, wanted: type[T]) -> T:
    if type(value) is not wanted:
        raise DebugError(f"`{name}` should be {_TYPE_NAMES[wanted]}, not {reprlib.repr(value)}.")
    checked: T = value
    return checked
