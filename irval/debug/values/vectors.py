"""OpenCL C's vectors: components, literals and operators. A component that is unavailable spoils only its own place."""

from collections.abc import Callable, Sequence

from irval.backend_gen.binary.dwarf.model import ArrayType, Encoding, Type, underlying
from irval.debug.results import DebugError
from irval.debug.values import arithmetic
from irval.debug.values.scalars import TYPES, encoding_of, is_signed, number, scalar, vector_type
from irval.debug.values.storage import Datum, Missing, Pieces, Slice, Unavailable

_HALVES = ("lo", "hi", "even", "odd")
_MASK_TYPES = {type.size: type for type in map(TYPES.__getitem__, ("char", "short", "int", "long"))}
_LOGICAL = {"&&": all, "||": any}


def shape(type: Type) -> ArrayType | None:
    """The vector type behind any typedefs; None if this is no vector."""
    type = underlying(type)
    return type if isinstance(type, ArrayType) and type.is_vector else None


def components(datum: Datum) -> list[Datum]:
    """A scalar is its own only component."""
    type = shape(datum.type)
    return [datum.part(type.element, n * type.element.size) for n in range(type.count)] if type else [datum]


def joined(parts: Sequence[Datum]) -> Datum:
    """The vector of these components. It refers to them, so a store in it changes them."""
    if len(parts) == 1:
        return parts[0]
    element = parts[0].type
    with_padding = [*parts, parts[-1]]
    pieces = Pieces([(Slice(part.storage, part.offset), element.size) for part in with_padding])
    return Datum(vector_type(element, len(parts)), pieces)


def each(function: Callable[..., Datum], element: Type, *operands: Sequence[Datum]) -> Datum:
    """The vector of what `function` gives for the operands' components, place by place."""
    results = []
    for arguments in zip(*operands, strict=True):
        try:
            results.append(function(*arguments))
        except Unavailable as error:
            results.append(Datum(element, Missing(error.problem)))
    return joined(results)


def swizzle(vector: Datum, name: str) -> Datum:
    parts = components(vector)
    if name in _HALVES:
        if len(parts) % 2:  # The halves of a vector of three are those of a vector of four.
            parts.append(Datum(parts[0].type, Missing("undefined")))
        middle = len(parts) // 2
        return joined({"lo": parts[:middle], "hi": parts[middle:], "even": parts[::2], "odd": parts[1::2]}[name])
    if name[0] in "sS":
        alphabet, letters = "0123456789abcdef", name[1:].lower()
    else:
        alphabet, letters = "rgba" if name[0] in "rgba" else "xyzw", name
    lanes = [alphabet.find(letter) for letter in letters]
    if not lanes or not all(0 <= lane < len(parts) for lane in lanes):
        raise DebugError(
            f"A {vector.type.name} has no component `{name}`. Use x, y, z, w, s0 to sf, hi, lo, even, odd or an index."
        )
    return joined([parts[lane] for lane in lanes])


def literal(type: ArrayType, operands: Sequence[Datum]) -> Datum:
    """`(float4)(v.xy, 0, 1)`, or one scalar in every component, as a cast or an assignment puts it there."""
    for operand in operands:
        if (given := shape(operand.type)) and _kind(given.element) != _kind(type.element):
            raise DebugError(f"A {operand.type.name} cannot become a {type.name}. Use convert_{type.name}.")
    parts = [part for operand in operands for part in components(operand)]
    if len(parts) == 1:
        is_bool = encoding_of(parts[0].type) is Encoding.BOOLEAN and parts[0].type is not arithmetic.TRUTH
        if is_bool and encoding_of(type.element) is not Encoding.FLOAT:  # In a vector, true has every bit set.
            parts = [arithmetic.unary("-", parts[0])]
        parts *= type.count
    if len(parts) != type.count:
        raise DebugError(f"A {type.name} has {type.count} components, not {len(parts)}.")
    return each(lambda part: scalar(number(part), type.element), type.element, parts)


def unary(symbol: str, vector: Datum) -> Datum:
    parts = components(vector)
    element = parts[0].type
    if symbol == "!":
        return each(lambda part: _mask(not number(part), element), _mask_type(element), parts)
    return each(lambda part: scalar(number(arithmetic.unary(symbol, part)), element), element, parts)


def binary(symbol: str, left: Datum, right: Datum) -> Datum:
    """Components keep their own width: nothing is promoted to `int`. A comparison gives -1 for true."""
    lefts, rights = _shift_operands(left, right) if symbol in arithmetic.SHIFTS else _operands(symbol, left, right)
    element = lefts[0].type

    def test(a: Datum, b: Datum) -> Datum:
        values = number(a), number(b)
        holds = _LOGICAL[symbol](values) if symbol in _LOGICAL else arithmetic.COMPARISONS[symbol](*values)
        return _mask(holds, element)

    if symbol in _LOGICAL or symbol in arithmetic.COMPARISONS:
        return each(test, _mask_type(element), lefts, rights)
    return each(lambda a, b: arithmetic.computed(symbol, number(a), number(b), element), element, lefts, rights)


def select(condition: Datum, if_set: Datum, if_clear: Datum) -> Datum:
    """`?:` on a vector, which chooses by the top bit of each component."""
    tests = components(condition)
    if not (shape(if_set.type) or shape(if_clear.type)):
        common = arithmetic.common_type(if_set.type, if_clear.type)
        if common is arithmetic.DECIMAL and tests[0].type.size == TYPES["float"].size:
            common = TYPES["float"]
        if_set = literal(vector_type(common, len(tests)), [if_set])
    firsts, seconds = _operands("?:", if_set, if_clear)
    if len(firsts) != len(tests):
        raise DebugError(f"A {condition.type.name} cannot choose among {len(firsts)} components.")
    return each(lambda test, a, b: (a if top_bit(test) else b).snapshot(), firsts[0].type, tests, firsts, seconds)


def top_bit(part: Datum) -> bool:
    """Whether a component counts as true."""
    value = number(part)
    if isinstance(value, float):
        raise DebugError(f"The components of a condition are integers, not of type {part.type.name}.")
    return value if isinstance(value, bool) else bool(value >> (8 * part.type.size - 1))


def _kind(element: Type) -> tuple[int, bool, bool]:
    return element.size, encoding_of(element) is Encoding.FLOAT, is_signed(element)


def _mask_type(element: Type) -> Type:
    return element if encoding_of(element) is Encoding.BOOLEAN else _MASK_TYPES[element.size]


def _mask(holds: bool, element: Type) -> Datum:
    return scalar(-1 if holds else 0, _mask_type(element))


def _operands(symbol: str, left: Datum, right: Datum) -> tuple[list[Datum], list[Datum]]:
    """The components of both operands, of one type. A scalar is widened to the other's type, if nothing is lost."""
    type = shape(left.type) or shape(right.type)
    assert type is not None
    mismatch = DebugError(f"`{symbol}` cannot combine a {left.type.name} and a {right.type.name}. Use convert_TYPE.")

    def widened(operand: Datum) -> list[Datum]:
        if given := shape(operand.type):
            if (given.count, _kind(given.element)) != (type.count, _kind(type.element)):
                raise mismatch
            return components(operand)
        value = number(operand)
        if encoding_of(type.element) is not Encoding.FLOAT:
            is_cut = operand.type.size > type.element.size and number(scalar(value, type.element)) != value
            if isinstance(value, float) or is_cut:
                raise mismatch
        return [scalar(value, type.element)] * type.count

    return widened(left), widened(right)


def _shift_operands(left: Datum, right: Datum) -> tuple[list[Datum], list[Datum]]:
    lefts, counts = components(left), components(right)
    if len(counts) not in (1, len(lefts)):
        raise DebugError(f"A {left.type.name} cannot be shifted by a {right.type.name}.")
    return lefts, counts * (len(lefts) // len(counts))
