"""Reading the `args` of a launch's OpenCL form."""

import reprlib

import numpy as np
from attrs import asdict

from irval.launch.arrays import Arrays
from irval.launch.document import SCHEMA, LocalArgument, is_integer, members_of
from irval.launch.model import SCALAR_KINDS, Argument, Buffer, Local, Null, Sampler, Scalar, Struct, SubBuffer
from irval.schema import SchemaError, WrongValue

_KINDS = ("buffer", "bytes", "image", "sampler", "local", *SCALAR_KINDS)
_VECTOR_LENGTHS = (2, 3, 4, 8, 16)


def read_argument(value: object, key: str, arrays: Arrays) -> Argument:
    """One argument: an object such as `{"int32": 5}`, or what `make_launch` takes in its place."""
    value = _as_object(value)
    members = members_of(value, key)
    if "image" in members or isinstance(value, tuple):
        return arrays.image(value, key, array_key="image")
    if members.keys() == {"buffer", "offset", "size"}:
        return _sub_buffer(arrays.buffer(members["buffer"], f"{key}.buffer"), members["offset"], members["size"], key)
    if len(members) != 1 or not members.keys() <= set(_KINDS):
        raise WrongValue(f"an object with one of the keys {', '.join(_KINDS)}", value, key)
    [(kind, content)] = members.items()
    if kind == "buffer":
        return Null() if content is None else arrays.buffer(content, f"{key}.buffer")
    if kind == "bytes":
        return Struct(arrays.by_value(content, f"{key}.bytes"))
    if kind == "sampler":
        return _sampler(content, f"{key}.sampler")
    if kind == "local":
        return Local(SCHEMA.read(LocalArgument, members, key).local)
    return _scalar(kind, content, f"{key}.{kind}")


def _as_object(value: object) -> object:
    """An argument of `make_launch` as a launch file would have it."""
    match value:
        case np.ndarray() | Buffer() | None:
            return {"buffer": value}
        case Local():
            return {"local": value.size}
        case Sampler():
            return {"sampler": asdict(value)}
        case np.void():
            return {"bytes": value}
        case np.generic():
            return {value.dtype.name: value.item()}
    return value


def _sub_buffer(buffer: Buffer, offset: object, size: object, key: str) -> SubBuffer:
    room = buffer.array.nbytes
    if not (isinstance(offset, int) and isinstance(size, int) and 0 <= offset < offset + size <= room):
        raise SchemaError(f"`offset` and `size` must name some of the {room:,} bytes of {buffer.label}", key)
    return SubBuffer(buffer, offset, size)


def _sampler(value: object, key: str) -> Sampler:
    sampler = SCHEMA.read(Sampler, value, key)
    if sampler.addressing.endswith("repeat") and not sampler.normalized:
        raise SchemaError(f"OpenCL defines {sampler.addressing} only for normalized coordinates", key)
    return sampler


def _scalar(kind: str, value: object, key: str) -> Scalar:
    """A list makes a vector, such as `float4`."""
    numbers = value if isinstance(value, list) and len(value) in _VECTOR_LENGTHS else [value]
    takes_floats = kind.startswith("float")
    if not all(is_integer(number) or (takes_floats and isinstance(number, float)) for number in numbers):
        raise WrongValue("a number" if takes_floats else "a whole number", value, key)
    if len(numbers) == 3:
        numbers = [*numbers, 0]  # OpenCL gives a vector of three the size of four.
    try:
        with np.errstate(over="raise"):
            array = np.array(numbers, np.dtype(kind).newbyteorder("<"))
    except (OverflowError, FloatingPointError):
        raise SchemaError(f"{reprlib.repr(value)} does not fit in {kind}", key) from None
    return Scalar(kind, array.tobytes())
