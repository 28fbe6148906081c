"""The shape of `launch.json`. `make_launch` takes the same keys, with arrays in place of the names of files."""

from typing import Annotated, Any, NewType

import numpy as np
from attrs import Factory, frozen

from irval.launch.model import MAX_INVOCATIONS, MAX_SHARED_BYTES, OPENCL_FORMATS, Access
from irval.schema import Range, Schema, WrongValue

WholeNumber = NewType("WholeNumber", int)
"""It may be written with a point, as `np.ceil` gives it."""
Count = Annotated[WholeNumber, Range(1, MAX_INVOCATIONS)]
Offset = Annotated[WholeNumber, Range(0, (1 << 32) - 1)]
Axes = NewType("Axes", list[int])
"""A count for each of one to three dimensions."""
FormatName = NewType("FormatName", str)


@frozen(eq=False)
class Document:
    """The keys of both forms. `Any` stands where the value is an array, an image or an argument."""

    groups: Axes | None = None
    local: Axes | None = None
    global_size: Axes | None = None
    global_offset: list[Offset] | None = None
    options: str = ""
    kernel: str | None = None
    args: list[Any] | None = None
    ssbo: dict[Any, Any] = Factory(dict)
    ubo: dict[Any, Any] = Factory(dict)
    image: dict[Any, Any] = Factory(dict)
    global_: dict[Any, Any] = Factory(dict)
    push_constants: Any = None
    constants: Any = None
    invocations: Count | None = None
    inputs: dict[Any, Any] = Factory(dict)
    uniforms: dict[Any, Any] = Factory(dict)
    unset: dict[Any, Any] = Factory(dict)
    access: dict[str, Access] = Factory(dict)
    made_up: bool = False

    def nir_keys(self) -> list[str]:
        """Those of the keys that only the NIR form has, which this document uses."""
        is_used = {
            "ssbo": bool(self.ssbo),
            "ubo": bool(self.ubo),
            "image": bool(self.image),
            "global": bool(self.global_),
            "push_constants": self.push_constants is not None,
            "constants": self.constants is not None,
            "invocations": self.invocations is not None,
            "inputs": bool(self.inputs),
            "uniforms": bool(self.uniforms),
        }
        return [key for key in is_used if is_used[key]]


@frozen
class LocalArgument:
    local: Annotated[WholeNumber, Range(1, MAX_SHARED_BYTES)]


def members_of(value: object, key: str) -> dict[Any, Any]:
    """The members of an object whose keys say what it is. Any other value has none."""
    return SCHEMA.read(dict[Any, Any], value, key) if isinstance(value, dict) else {}


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _whole_number(value: Any) -> int:
    if is_integer(value) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise WrongValue("a whole number", value)


def _axes(value: object) -> list[int]:
    if not isinstance(value, list | tuple) or not 1 <= len(value) <= 3:
        raise WrongValue("[x, y, z]", value)
    return [*SCHEMA.read(list[Count], value)]


def _format_name(value: object) -> str:
    if not isinstance(value, str) or value not in OPENCL_FORMATS:
        raise WrongValue(f"one of {', '.join(OPENCL_FORMATS)}", value)
    return value


SCHEMA = Schema(key_of=lambda name: name.removesuffix("_"), refuse_unknown_keys=True)
SCHEMA.define(WholeNumber, _whole_number)
SCHEMA.define(Axes, _axes)
SCHEMA.define(FormatName, _format_name)
