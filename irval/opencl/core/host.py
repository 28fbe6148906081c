"""The host program as a function of the API sees it: its memory, its callbacks and its other threads.

One call runs at a time. It lets others run only inside `wait_until` and `call`.
"""

import os
import struct
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from irval.opencl.core.channel import Channel, pack_words
from irval.opencl.native.protocol import CALLBACK_ARGUMENTS, WORD_BYTES, Request

Address: TypeAlias = int
"""A pointer in the host. 0 is NULL."""

Contiguous: TypeAlias = Any
"""Bytes, or an array with no gaps. NumPy's arrays are no `Buffer` to a type checker before Python 3.12."""


@dataclass
class Process:
    """What the library says about the host when it connects."""

    pid: int = 0
    first_handle: Address = 0
    dispatch_table: Address = 0
    forks: int = 0


@dataclass(slots=True)
class _Call:
    channel: Channel
    sent_along: dict[Address, bytes]
    deferred: deque[Callable[[], object]] = field(default_factory=deque)
    needs_new_thread: bool = False
    has_unconfirmed_effects: bool = False


class _Thread(threading.local):
    call: _Call


process = Process()
_thread = _Thread()
_lock = threading.Lock()
_changed = threading.Condition(_lock)


def read(address: Address, size: int) -> bytes:
    """Read what one of the call's own arguments points to."""
    known = _thread.call.sent_along.get(address, b"")
    if size <= len(known):
        return known[:size]
    data = bytearray(size)
    read_into(address, data)
    return bytes(data)


def read_into(address: Address, buffer: Contiguous) -> None:
    """Read a command's data, as it is now."""
    target = _as_bytes(buffer)
    _thread.call.channel.request(Request.READ, address, len(target))
    _thread.call.channel.receive_into(target)


def read_words(address: Address, count: int) -> tuple[int, ...]:
    return struct.unpack(f"{count}Q", read(address, count * WORD_BYTES))


def read_string(address: Address) -> bytes:
    channel = _thread.call.channel
    channel.request(Request.READ_STRING, address)
    return channel.receive(channel.receive_word())


def read_properties(address: Address) -> list[int]:
    """Keys and their values, up to the key 0."""
    words: list[int] = []
    while address and read_words(address, 1) != (0,):
        words += read_words(address, 2)
        address += 2 * WORD_BYTES
    return words


def write(address: Address, buffer: Contiguous) -> None:
    """Write a command's data, which any thread may read once it has seen the command finish."""
    data = _as_bytes(buffer)
    _thread.call.channel.request(Request.WRITE, address, len(data), data)
    _thread.call.has_unconfirmed_effects = True


def put(address: Address, data: bytes) -> None:
    """Set one of the call's own results, unless the host passed NULL for it."""
    if address:
        _thread.call.channel.request(Request.WRITE, address, len(data), data)


def allocate(size: int) -> Address:
    """Memory in the host, at the start of a page."""
    _thread.call.channel.request(Request.ALLOCATE, size)
    address = _thread.call.channel.receive_word()
    if not address:
        raise MemoryError
    return address


def free(address: Address) -> None:
    _thread.call.channel.request(Request.FREE, address)


def print_output(data: bytes) -> None:
    """Write to the host's standard output, and wait until it is there: a debugger may next stop the kernel."""
    channel = _thread.call.channel
    channel.request(Request.PRINT, len(data), data=data)
    channel.request(Request.CONFIRM)
    channel.receive_word()


def working_folder() -> Path:
    return Path(os.readlink(f"/proc/{process.pid}/cwd"))


def call(function: Address, *words: int) -> None:
    """Call a function of the host. The function may call the API."""
    channel = _thread.call.channel
    _prepare_for_other_calls()
    _lock.release()
    try:
        channel.request(Request.CALL, function, data=pack_words(*words).ljust(CALLBACK_ARGUMENTS * WORD_BYTES, b"\0"))
        channel.receive_word()
    finally:
        _lock.acquire()


def defer(action: Callable[[], object], *, on_new_thread: bool = False) -> None:
    """Do this when the function of the API has finished or is about to block, where it is safe to call the host.

    A callback needs a new thread of the host's if it may wait for a lock that the caller holds.
    """
    _thread.call.deferred.append(action)
    _thread.call.needs_new_thread |= on_new_thread


def wait_until(is_done: Callable[[], bool]) -> None:
    """Let the host's other threads make calls until the condition holds."""
    _run_deferred()
    if not is_done():
        _prepare_for_other_calls()
        _changed.wait_for(is_done)


def serve_call(channel: Channel, sent_along: dict[Address, bytes], function: Callable[[], int]) -> None:
    """Run the function as a call that came over the channel, and return its result to the host."""
    with _lock:
        _thread.call = _Call(channel, sent_along)
        result = function()
        if _thread.call.needs_new_thread:
            channel.request(Request.HAND_OVER, result)
        _run_deferred()
        _prepare_for_other_calls(result)


def _run_deferred() -> None:
    deferred = _thread.call.deferred
    while deferred:
        deferred.popleft()()


def _prepare_for_other_calls(result: int | None = None) -> None:
    """Another thread may next learn that a command has finished, so its data must have arrived in the host.

    A `result` goes out with the request for that confirmation, so that the host does not wait for it.
    """
    current = _thread.call
    if current.has_unconfirmed_effects:
        current.channel.request(Request.CONFIRM)
    if result is not None:
        current.channel.request(Request.RETURN, result)
    current.channel.flush()
    if current.has_unconfirmed_effects:
        current.channel.receive_word()
        current.has_unconfirmed_effects = False
    _changed.notify_all()


def _as_bytes(buffer: Contiguous) -> memoryview:
    view = memoryview(buffer)
    return view.cast("B") if view.nbytes else memoryview(bytearray())
