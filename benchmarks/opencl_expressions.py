"""The expressions that `opencl_operations.py` tries. Each is defined for all values of its operands `a`, `b` and `c`.

In the tables, `T` is the operands' type, and `U` and `S` are the unsigned and signed integers of its size.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_INTEGERS = dict(char="i1", uchar="u1", short="i2", ushort="u2", int="i4", uint="u4", long="i8", ulong="u8")  # noqa: C408
DTYPES = {name: np.dtype(code) for name, code in (_INTEGERS | {"half": "f2", "float": "f4", "double": "f8"}).items()}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


class Expression(NamedTuple):
    """A float may be off by `ulps`, which are measured at no less than `least_size`."""

    text: str
    type: str
    ulps: int = 0
    least_size: float = 0


def _each(text: str) -> list[str]:
    return [part.strip() for part in re.split("[;\n]", text) if part.strip()]


_DIVISOR = "(b == (T)0 || b == (T)-1 ? (T)3 : b)"
_POSITIVE = "(T)((b & (T)15) | (T)1)"
_COMPARISONS = _each("a < b; a <= b; a > b; a >= b; a == b; a != b; !a; a && b; a || b")

# The compiler folds these into whatever uses them, so they are tried in each of the `_USES`.
_FOLDED = _each(f"""
    as_T((U)-as_U(a)); as_T((U)(as_U(a) - as_U(b))); as_T((U)(as_U(a) + as_U(b))); ~a; as_T(abs(a))
    as_T((U)-abs(a)); a < (T)0 ? as_T((U)-as_U(a)) : a; a >> (T)1; as_T((U)(as_U(a) << (U)3)); min(a, b)
    a / {_POSITIVE}
""")
_USES = {
    "T": _each(f"""
        X; X >> (T)2; max(X, c); X / (T)7; X % {_POSITIVE}; add_sat(X, c); sub_sat(c, X); mul_hi(X, c); hadd(X, c)
        clz(X); X < c ? b : c; X & c
    """),
    "int": ["convert_int(X)"],
    "ulong": ["convert_ulong(X)", "convert_ulong(X) + convert_ulong(c)", "convert_ulong(X) * convert_ulong(c)"],
    "uchar": ["convert_uchar_sat(X)"],
    "float": ["convert_float(X)"],
}
_INTEGER = _each(f"""
    as_T((U)(as_U(a) * as_U(b))); a / {_DIVISOR}; a % {_DIVISOR}; a % {_POSITIVE}; (T)(a & (T)63) / {_DIVISOR}
    a / (T)4; a % (T)4; a / (T)3; a % (T)10; a / (T)-7; a % (T)-7; a / (T)-4; (T)100 / {_DIVISOR}; (T)-100 % {_POSITIVE}
    a & b; a | b; a ^ b; a & ~b; as_T((U)(as_U(a) << as_U(b))); a >> b; (T)5 >> b; (T)-5 >> b; (T)1 << b
    a ? b : c; a > b ? a : b
    as_T(abs_diff(a, b)); add_sat(a, b); sub_sat(a, b); hadd(a, b); rhadd(a, b); clamp(a, min(b, c), max(b, c))
    clz(a); popcount(a); mad_hi(a, b, (T)0); mad_sat(a, b, c); max(a, b); mul_hi(a, b); rotate(a, b); rotate(a, (T)3)
    bitselect(a, b, c); select(a, b, c); as_T((U)(as_U(a) * (U)5 + as_U(b))); (a >> (T)3) & (T)7
""")
# The compiler folds a widening into the operation too, which then has operands of two types.
_WIDENED = _each("convert_int(as_S({})); convert_int(as_U({}))")
_WIDE_OPERATIONS = _each("""
    X / Y; X % Y; as_int(convert_uint(X) / convert_uint(Y)); as_int(convert_uint(X) % convert_uint(Y)); X < Y; X == Y
    convert_uint(X) < convert_uint(Y); X - Y; -X + Y; X >> Y; as_int(convert_uint(X) >> convert_uint(Y)); max(X, Y)
    as_int(max(convert_uint(X), convert_uint(Y))); as_int(convert_uint(X) * convert_uint(Y)); mul_hi(X, Y); ~X & Y
    -X & 0xff; -X & 0xffff; (-X << 24) >> 24; -((X << 24) >> 24); X * -1; ~X + 1; X < 0 ? -X : X; X / -1
    as_int(abs(X)) - Y; -X / Y; -X < Y; -X >> 1; convert_int(convert_float(-X))
    convert_int(convert_float(convert_uint(X)) / 4)
""")
_INT_ONLY = ["mul24(a >> 20, b >> 20)", "mad24(a >> 20, b >> 20, c >> 2)"]
_VECTOR_ONLY = _each("a.s1 == b.s0 ? a : b; shuffle(a, as_U(b)); shuffle2(a, b, as_U(c))")

_EXACT = _each("""
    -a; +a; a + b; a - b; a * b; -a * b; -(a + b); -fabs(a); a < b ? a : -b; fabs(a); fma(a, b, c); fma(-a, b, -c)
    ceil(a); floor(a); trunc(a); rint(a); round(a); copysign(a, b); fdim(a, b); fmod(a, b); remainder(a, b); logb(a)
    nextafter(a, b); ldexp(a, 3); ldexp(a, -20); step(a, b); select(a, b, as_S(c))
""")
# Either zero will do for the extrema, and Oclgrind's `sign` gives the wrong one.
_EXTREMA = _each("sign(a); fmin(a, b); fmax(a, b); maxmag(a, b); minmag(a, b); fmin(fmax(a, (T)0), (T)1)")
_ROUNDED = _each("""
    a / b; (T)1 / a; a / (T)3; sqrt(a); rsqrt(a); cbrt(a); hypot(a, b); exp(a); exp2(a); exp10(a); expm1(a); log(a)
    log2(a); log10(a); log1p(a); pow(a, b); pown(a, 3); pown(a, -2); powr(fabs(a), b); rootn(a, 3)
    sin(a); cos(a); tan(a); asinpi(a); acospi(a)
    asin(a); acos(a); atan(a); atan2(a, b); sinh(a); cosh(a); tanh(a); asinh(a); acosh(a); atanh(a)
    atanpi(a); atan2pi(a, b); erf(a); erfc(a); tgamma(a); degrees(a); radians(a)
""")
# Oclgrind multiplies by pi first, which loses the zeros and the large arguments.
_ABSOLUTE = _each("sinpi(fmod(a, (T)2)); cospi(fmod(a, (T)2)); lgamma(a)")
_TESTS = _each("""
    isequal(a, b); isnotequal(a, b); isgreater(a, b); isgreaterequal(a, b); isless(a, b); islessequal(a, b)
    islessgreater(a, b); isfinite(a); isinf(a); isnan(a); isnormal(a); isordered(a, b); isunordered(a, b); signbit(a)
""")
_NUMBER = "isnan(a) ? (T)0 : a"
"""Oclgrind saturates a NaN to the least integer, where OpenCL says 0."""
_ROUNDINGS = ("", "_rte", "_rtz", "_rtp", "_rtn")


def oclgrind_is_wrong(type_name: str, expression: Expression) -> bool:
    """Whether Oclgrind 21.10 is no reference for this. It cannot compute with `half` at all."""
    faults = {"half": "", "float": "bitselect", "double": "bitselect", "long": "(add|sub|mad)_sat"}
    return type_name in faults and re.match(faults[type_name], expression.text) is not None


def expressions(type_name: str, width: int) -> Iterator[Expression]:
    dtype = DTYPES[type_name]
    names = {"T": type_name, "U": _NAMES[np.dtype(f"u{dtype.itemsize}")], "S": _NAMES[np.dtype(f"i{dtype.itemsize}")]}
    suffix = str(width) if width > 1 else ""
    templates = itertools.chain(_floats() if dtype.kind == "f" else _integers(dtype, width), _conversions(dtype))
    shuffles = (Expression(text, "T") for text in _VECTOR_ONLY if width not in (1, 3))
    for each in itertools.chain(templates, shuffles):
        text = re.sub(r"convert_[a-z]+|as_(int|long)", rf"\g<0>{suffix}", each.text)
        text = re.sub(r"(?<![A-Za-z])[TUS]\b", lambda found: names[found[0]] + suffix, text)
        yield each._replace(text=text, type=names.get(each.type, each.type))


def _integers(dtype: np.dtype, width: int) -> Iterator[Expression]:
    yield from (Expression(text, "T") for text in _INTEGER + (_INT_ONLY if dtype.itemsize == 4 else []))
    yield from (Expression(text, "S") for text in _COMPARISONS)
    if dtype.kind == "i":
        yield from (Expression(f"(S)({test}(a))", "S") for test in ("any", "all"))
    if dtype.kind == "i" and dtype.itemsize < 8:
        wide = "long" if dtype.itemsize == 4 else "int"
        for operation, first, second in itertools.product(_WIDE_OPERATIONS, _WIDENED, _WIDENED):
            operand = "(T)(b == (T)0 ? (T)1 : b)" if re.search("[/%]", operation) else "b"
            text = operation.replace("X", first.format("a")).replace("Y", second.format(operand))
            yield Expression(text.replace("int", wide), wide)
    if dtype.itemsize < 8:
        yield Expression("upsample(a, as_U(b))", _NAMES[np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")])
    for inner, (result, uses) in itertools.product(_FOLDED, _USES.items()):
        yield from (Expression(use.replace("X", f"(T)({inner})"), result) for use in uses)


def _floats() -> Iterator[Expression]:
    yield from (Expression(text, "T") for text in _EXACT)
    yield from (Expression(text, "T", ulps=1) for text in _EXTREMA)
    yield from (Expression(text, "T", ulps=16) for text in _ROUNDED)
    yield from (Expression(text, "T", ulps=16, least_size=1) for text in _ABSOLUTE)
    yield from (Expression(text, "S") for text in _COMPARISONS + _TESTS)
    yield Expression("bitselect(a, b, c)", "T")
    yield Expression("ilogb(isnormal(a) ? a : (T)1)", "int")


def _conversions(dtype: np.dtype) -> Iterator[Expression]:
    for name, result in DTYPES.items():
        if name == "half" and dtype != result:
            continue
        if result.kind == "f":
            yield from (Expression(f"convert_{name}{rounding}(a)", name) for rounding in _ROUNDINGS)
        elif dtype.kind == "f":
            yield from (Expression(f"convert_{name}_sat{rounding}({_NUMBER})", name) for rounding in _ROUNDINGS)
            yield Expression(f"convert_{name}(fmin(fabs(a), (T)100))", name)
        else:
            yield from (Expression(f"convert_{name}{saturate}(a)", name) for saturate in ("", "_sat"))
