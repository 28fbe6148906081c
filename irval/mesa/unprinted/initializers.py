"""A variable's initializer as Mesa's `nir_constant`. A float is taken as printed, though Mesa rounds it to print it."""

from __future__ import annotations

import math
import re
import struct
from typing import NamedTuple

from irval.ir import Variable
from irval.ir.nodes import Initializer
from irval.ir.types import FLOAT_FORMATS
from irval.mesa import spellings
from irval.mesa.errors import Refused
from irval.mesa.unprinted.types import Array, FullType, Numeric, Record

_BIT_SIZES = {"GLSL_TYPE_BOOL": 1, "GLSL_TYPE_DOUBLE": 64}


class Constant(NamedTuple):
    """A scalar or a vector has `values`, the bits of each component. All else, a matrix too, has `elements`."""

    values: tuple[int, ...] = ()
    bit_size: int = 0
    elements: tuple[Constant, ...] = ()
    is_null: bool = False


class MismatchError(Exception):
    """The literals do not fit the type."""


def constant_of(value: Initializer, type: FullType) -> Constant:
    if value == "null":
        elements = tuple(constant_of(value, part) for part in _parts(type))
        return Constant(elements=elements, is_null=True)
    if not isinstance(value, tuple):
        raise MismatchError
    if isinstance(type, Numeric) and type.columns == 1:
        if len(value) != type.rows:
            raise MismatchError
        bit_size = _BIT_SIZES.get(type.base) or int(re.sub(r"\D", "", type.base) or 32)
        is_float = "FLOAT" in type.base or "DOUBLE" in type.base
        return Constant(tuple(_bits(literal, bit_size, is_float) for literal in value), bit_size)
    if isinstance(type, Numeric):  # A matrix is printed flat.
        value = tuple(value[start : start + type.rows] for start in range(0, len(value), type.rows))
    parts = _parts(type)
    if len(value) != len(parts):
        raise MismatchError
    return Constant(elements=tuple(map(constant_of, value, parts)))


def _parts(type: FullType) -> list[FullType]:
    if isinstance(type, Array):
        return [type.element] * type.length
    if isinstance(type, Record):
        return [member.type for member in type.members]
    if isinstance(type, Numeric) and type.columns > 1:
        return [Numeric(type.base, type.rows)] * type.columns
    return []


def _bits(literal: Initializer, bit_size: int, is_float: bool) -> int:
    if not isinstance(literal, int | float) or (isinstance(literal, float) and not is_float):
        raise MismatchError
    if not is_float:
        return int(literal) % (1 << bit_size)
    try:
        packed = struct.pack(FLOAT_FORMATS[bit_size], literal)
    except OverflowError:
        packed = struct.pack(FLOAT_FORMATS[bit_size], math.inf if literal > 0 else -math.inf)
    return int.from_bytes(packed, "little")


def inline_sampler_fields(variable: Variable) -> spellings.Fields:
    """OpenCL's constant samplers print their fields where others print an initializer."""
    match variable.initializer:
        case (str(addressing), bool(normalized), str(filtering)):
            return {
                "data.sampler.is_inline_sampler": 1,
                "data.sampler.addressing_mode": spellings.identifier(f"SAMPLER_ADDRESSING_MODE_{addressing.upper()}"),
                "data.sampler.normalized_coordinates": int(normalized),
                "data.sampler.filter_mode": spellings.identifier(f"SAMPLER_FILTER_MODE_{filtering.upper()}"),
            }
    raise Refused(f"the sampler `{variable.name}` has an initializer that Mesa does not print", variable.line)
