"""Buffers that a shader names by a driver's descriptor. In a made-up launch, a descriptor picks one of the bindings."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from irval.ir import Def
from irval.launch.model import Array

_Number = TypeVar("_Number", int, Array)

COMPUTED_BINDINGS = 8
"""A made-up launch binds the indices below this one if the shader computes an index as it runs."""
_FIRST_INDEX = 1000
_INDICES = 8999
_RADIX = 67


def is_descriptor(buffer: Def) -> bool:
    """Whether the source that names a buffer is more than an index."""
    return buffer.num_components > 1 or buffer.bit_size == 64


def descriptor_index(components: Iterable[_Number]) -> _Number | int:
    """The binding that a descriptor stands for. It is clear of the indices that shaders name directly."""
    index: _Number | int = 0
    for component in components:
        index = (index * _RADIX + component % _INDICES) % _INDICES
    return index + _FIRST_INDEX
