"""Answering a `clGet*Info` query, and values as the bytes of their C types."""

import struct

from irval.opencl.core import host
from irval.opencl.core.handles import Handle
from irval.opencl.core.host import Address
from irval.opencl.core.status import CLError, Status


def answer(data: bytes, size: int, value: Address, size_ret: Address) -> None:
    """The last three parameters are those that every query ends with."""
    if value and size < len(data):
        raise CLError(Status.INVALID_VALUE)
    host.put(value, data)
    host.put(size_ret, size_t(len(data)))


def uint(*values: int) -> bytes:
    return struct.pack(f"{len(values)}I", *values)


def sint(*values: int) -> bytes:
    return struct.pack(f"{len(values)}i", *values)


def ulong(*values: int) -> bytes:
    return struct.pack(f"{len(values)}Q", *values)


def size_t(*values: int) -> bytes:
    return struct.pack(f"{len(values)}N", *values)


def string(text: str | bytes) -> bytes:
    return (text.encode(errors="surrogateescape") if isinstance(text, str) else text) + b"\0"


def handles(*objects: Handle | None) -> bytes:
    return size_t(*(0 if each is None else each.handle for each in objects))
