"""From the words of a call to the Python function of its entry point, and back."""

import struct
from collections.abc import Callable
from functools import cache, partial
from types import NoneType
from typing import Any, TypeVar, get_args, get_type_hints

from irval.errors import InternalError
from irval.opencl.core import host
from irval.opencl.core.channel import Channel
from irval.opencl.core.handles import Handle
from irval.opencl.core.host import Address
from irval.opencl.core.info import sint
from irval.opencl.core.status import CLError, Status
from irval.opencl.native.entry_points import ENTRY_POINTS, returns_status

_Function = TypeVar("_Function", bound=Callable[..., Any])

_NAMES = list(ENTRY_POINTS)
_CALL_HEADER = struct.Struct("2Q")
_SPAN_HEADER = struct.Struct("2Q")
_functions: dict[str, Callable[..., Handle | Address | None]] = {}


def entry_point(function: _Function, name: str | None = None) -> _Function:
    """Make the function the entry point of its own name, or of `name`.

    It takes the C parameters without `errcode_ret`. Each is an `int`, a `bool`, or a class of `Handle`, with `| None`
    where NULL is allowed. Handles are checked from left to right. The function fails by raising `CLError`.
    """
    name = name or function.__name__
    if name not in ENTRY_POINTS or name in _functions:
        raise InternalError(f"{name} is no entry point, or has two functions")
    _functions[name] = function
    return function


def serve_next_call(channel: Channel) -> None:
    call = channel.receive_call()
    _size, number = _CALL_HEADER.unpack_from(call)
    entry = _entry(number)
    words = entry.arguments.unpack_from(call, _CALL_HEADER.size)
    sent_along = {}
    position = _CALL_HEADER.size + entry.arguments.size
    while position < len(call):
        address, size = _SPAN_HEADER.unpack_from(call, position)
        position += _SPAN_HEADER.size + size
        sent_along[address] = call[position - size : position]
    host.serve_call(channel, sent_along, partial(entry.call, words))


class _Entry:
    def __init__(self, name: str) -> None:
        signature = ENTRY_POINTS[name]
        self.arguments = struct.Struct("".join("q" if kind == "i" else "Q" for kind in signature))
        self._has_errcode = signature.endswith("e")
        self._returns_status = returns_status(name)
        self._function = _functions.get(name, _unsupported)
        hints = get_type_hints(self._function)
        self._converters = [_converter(hint) for parameter, hint in hints.items() if parameter != "return"]
        if name in _functions and len(self._converters) != len(signature.removesuffix("e")):
            raise InternalError(f"the function of {name} has the wrong number of parameters")

    def call(self, words: tuple[int, ...]) -> int:
        status, result = Status.SUCCESS, None
        try:
            result = self._function(*[convert(word) for convert, word in zip(self._converters, words, strict=False)])
        except CLError as error:
            status, result = error.status, error.result
        except MemoryError:
            status = Status.OUT_OF_HOST_MEMORY
        if self._returns_status:
            return status
        if self._has_errcode:
            host.put(words[-1], sint(status))
        return result.handle if isinstance(result, Handle) else result or 0


@cache
def _entry(number: int) -> _Entry:
    return _Entry(_NAMES[number])


def _converter(hint: Any) -> Callable[[int], object]:
    if NoneType in get_args(hint):
        (required,) = (_converter(each) for each in get_args(hint) if each is not NoneType)
        return lambda word: required(word) if word else None
    converter: Callable[[int], object] = hint.lookup if issubclass(hint, Handle) else hint
    return converter


def _unsupported() -> None:
    raise CLError(Status.INVALID_OPERATION)
