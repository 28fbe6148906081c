"""OpenCL C's built-in functions on values: `as_TYPE`, `convert_TYPE`, `any` and `all`."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from irval.backend_gen.binary.dwarf.model import ArrayType, Encoding, Type, underlying
from irval.debug.results import DebugError
from irval.debug.values import vectors
from irval.debug.values.arithmetic import truth
from irval.debug.values.scalars import Number, encoding_of, is_signed, number, scalar
from irval.debug.values.storage import Datum
from irval.debug.values.type_names import TypeNames

_CONVERT = re.compile(r"convert_(?P<type>[a-z0-9]+)(?P<saturates>_sat)?(?:_(?P<rounding>rt[ezpn]))?")
_TO_INTEGER: dict[str, Callable[[float], int]] = {"rte": round, "rtz": math.trunc, "rtp": math.ceil, "rtn": math.floor}
_REDUCTIONS = {"any": any, "all": all}


def call(name: str, arguments: Sequence[Datum], types: TypeNames) -> Datum:
    function: Callable[[Datum], Datum]
    if name in _REDUCTIONS:
        function = partial(_reduce, name)
    elif name.startswith("as_") and (type := types.built_in(name.removeprefix("as_"))):
        function = partial(_reinterpret, type)
    elif (found := _CONVERT.fullmatch(name)) and (type := types.built_in(found["type"])):
        function = partial(_convert, type, bool(found["saturates"]), found["rounding"])
    else:
        raise DebugError(
            f"No function `{name}` can be called. There are get_global_id and the other work-item functions, "
            "as_TYPE, convert_TYPE, any and all."
        )
    if len(arguments) != 1:
        raise DebugError(f"{name} takes one argument.")
    return function(arguments[0])


def _reduce(name: str, operand: Datum) -> Datum:
    return truth(_REDUCTIONS[name](map(vectors.top_bit, vectors.components(operand))))


def _reinterpret(type: Type, operand: Datum) -> Datum:
    """A scalar type stands for each element of a vector or an array, since NIR has no names for vector types."""
    whole = underlying(operand.type)
    if isinstance(whole, ArrayType) and not vectors.shape(type) and whole.element.size == type.size:
        return operand.part(ArrayType(type, whole.count, whole.is_vector, whole.padding), 0)
    if whole.size != type.size:
        raise DebugError(f"as_{type.name} takes {type.size} bytes, but a {operand.type.name} has {whole.size}.")
    return operand.part(type, 0)


def _convert(type: Type, saturates: bool, rounding: str | None, operand: Datum) -> Datum:
    vector, parts = vectors.shape(type), vectors.components(operand)
    element, count = (vector.element, vector.count) if vector else (type, 1)
    if len(parts) != count:
        raise DebugError(f"A {operand.type.name} cannot be converted to a {type.name}: their lengths differ.")

    def converted(part: Datum) -> Datum:
        if encoding_of(element) is Encoding.FLOAT:
            return _to_float(number(part), element, rounding or "rte")
        return _to_integer(number(part), element, rounding or "rtz", saturates)

    return vectors.each(converted, element, parts)


def _to_integer(value: Number, type: Type, rounding: str, saturates: bool) -> Datum:
    if saturates:
        values = 1 << (8 * type.size)
        lowest = -values // 2 if is_signed(type) else 0
        value = 0 if math.isnan(value) else min(max(value, lowest), lowest + values - 1)
    return scalar(_TO_INTEGER[rounding](value) if math.isfinite(value) else value, type)


def _to_float(value: Number, type: Type, rounding: str) -> Datum:
    """The nearest float, or its neighbour if the nearest lies on the wrong side."""
    nearest = number(scalar(value, type))
    is_too_high = nearest > value and (rounding == "rtn" or (rounding == "rtz" and value > 0))
    is_too_low = nearest < value and (rounding == "rtp" or (rounding == "rtz" and value < 0))
    if is_too_high or is_too_low:
        as_float = np.dtype(f"f{type.size}").type
        nearest = float(np.nextafter(as_float(nearest), as_float(-math.inf if is_too_high else math.inf)))
    return scalar(nearest, type)
