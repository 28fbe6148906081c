"""The server's end of a channel to the library."""

import socket
import struct
from contextlib import suppress

from irval.opencl.native.protocol import MAX_CALL_BYTES, WORD_BYTES, Request

_REQUEST = struct.Struct("3Q")
_WORD_MASK = (1 << 64) - 1
_MAX_COPIED_BYTES = 1 << 16


class HostGone(BaseException):
    """The other end has closed. No handler of errors is meant to catch this."""


class Channel:
    """Requests are gathered until an answer is needed, so that most calls take one message each way."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._unsent = bytearray()
        self._call = memoryview(bytearray(MAX_CALL_BYTES))

    def receive_call(self) -> bytes:
        size = 0
        while size < WORD_BYTES or size < struct.unpack_from("Q", self._call)[0]:
            size += self._receive_some(self._call[size:])
        return bytes(self._call[:size])

    def request(self, kind: Request, first: int = 0, second: int = 0, data: bytes | memoryview = b"") -> None:
        self._unsent += _REQUEST.pack(kind, first & _WORD_MASK, second)
        if len(self._unsent) + len(data) <= _MAX_COPIED_BYTES:
            self._unsent += data
        else:
            self.flush()
            self._send(data)

    def flush(self) -> None:
        if self._unsent:
            self._send(self._unsent)
            self._unsent.clear()

    def receive_into(self, rest: memoryview) -> None:
        self.flush()
        while rest:
            rest = rest[self._receive_some(rest) :]

    def receive(self, size: int) -> bytes:
        data = bytearray(size)
        self.receive_into(memoryview(data))
        return bytes(data)

    def receive_word(self) -> int:
        word: int = struct.unpack("Q", self.receive(WORD_BYTES))[0]
        return word

    def _receive_some(self, room: memoryview) -> int:
        with suppress(ConnectionError):
            if size := self._connection.recv_into(room):
                return size
        raise HostGone

    def _send(self, data: bytes | bytearray | memoryview) -> None:
        try:
            self._connection.sendall(data)
        except ConnectionError:
            raise HostGone from None


def pack_words(*words: int) -> bytes:
    return struct.pack(f"{len(words)}Q", *(word & _WORD_MASK for word in words))
