"""The layouts in which drivers put variables into buffers. The text names none, so a pair tries those that fit."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from irval.ir import Type
from irval.ir.layout import bytes_of, round_up
from irval.launch.model import Array

_VEC4_BYTES = 16
_MATRIX_LAYOUT = re.compile(r"x(\d+)a\d+B(RM)?")


class Laid(NamedTuple):
    offsets: Array
    """In bytes, with an axis for each array, matrix and vector."""
    size: int
    alignment: int


class Packing(NamedTuple):
    """How uniforms lie in the default block."""

    unit: int
    """The bytes in which `load_uniform`, and the middle number of a `decl_var`, count."""
    is_padded: bool
    """Whether each vector starts a `vec4` of its own."""

    def lay_out(self, type: Type) -> Laid | None:
        """None for what holds a struct or a handle."""
        if type.is_vector_or_scalar:
            offsets, size, _ = _vector(type)
            return Laid(offsets, round_up(size, _VEC4_BYTES if self.is_padded else 4), 1)
        inner = self.lay_out(type.element) if type.element else None
        return inner and _repeated(inner, type.length, inner.size)


PACKINGS = (Packing(16, True), Packing(4, False), Packing(1, False), Packing(1, True))
BLOCK_RULES = ("std430", "std140")


def in_block(type: Type, rule: str) -> Laid | None:
    """The layout of a member of a uniform or storage block. None for what holds a struct or a handle."""
    if type.is_vector_or_scalar:
        return _vector(type)
    inner = in_block(type.element, rule) if type.element else None
    if inner is None:
        return None
    alignment = round_up(inner.alignment, _VEC4_BYTES) if rule == "std140" else inner.alignment
    stated = _MATRIX_LAYOUT.search(type.name) if type.kind == "matrix" else None
    if stated and stated[2]:
        stride, rows = int(stated[1]), type.components
        offsets = np.add.outer(np.arange(type.length) * bytes_of(type.bit_size), np.arange(rows) * stride)
        return Laid(offsets, stride * rows, stride)
    stride = int(stated[1]) if stated else round_up(inner.size, alignment)
    return _repeated(inner._replace(alignment=alignment), type.length, stride)


def _vector(type: Type) -> Laid:
    component = bytes_of(type.bit_size)
    offsets = np.arange(type.components) * component if type.kind == "vector" else np.zeros((), np.int64)
    return Laid(offsets, component * type.components, component << (type.components - 1).bit_length())


def _repeated(element: Laid, length: int, stride: int) -> Laid:
    return Laid(np.add.outer(np.arange(length) * stride, element.offsets), length * stride, element.alignment)
