"""The text that OpenCL C's `printf` makes of a format and its arguments."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

Number: TypeAlias = int | float
Printable: TypeAlias = Number | str | Sequence[Number]
"""A number, a string, or the components of a vector."""

CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\d{0,6})(?:\.(?P<precision>\d{0,6}))?"
    r"(?:v(?P<components>2|3|4|8|16))?(?P<length>hh|hl|h|ll|l|z)?(?P<letter>[diouxXfFeEgGaAcsp%])"
)
_INTEGER_BITS = {"hh": 8, "h": 16, "hl": 32, None: 32, "l": 64, "ll": 64, "z": 64}
_DIGITS = {"d": "d", "i": "d", "u": "d", "o": "o", "x": "x", "X": "X"}
FLOAT_LETTERS = "fFeEgGaA"
_FRACTION_DIGITS = 13
"""Of a double, in hexadecimal."""


class _Spec(NamedTuple):
    """One conversion, and the plain text before it."""

    before: str
    text: str
    flags: str
    width: int
    precision: int | None
    components: int
    bits: int
    letter: str


def arguments_needed(template: str) -> int:
    specs, _ = _parsed(template)
    return len(specs)


def formatted(
    template: str, arguments: Iterable[Printable], string_at: Callable[[int], str | None] = lambda _: None
) -> str:
    """`string_at` gives the string at an address, for a `%s`.

    A conversion whose argument is missing or of another kind has no defined result, and says so in its place.
    """
    specs, ending = _parsed(template)
    remaining, parts = iter(arguments), []
    for spec in specs:
        argument = next(remaining, None)
        if spec.letter == "s" and isinstance(argument, int) and (text := string_at(argument)) is not None:
            argument = text
        parts += [spec.before, _argument_text(spec, argument)]
    return "".join(parts) + ending


@lru_cache(maxsize=1024)
def _parsed(template: str) -> tuple[tuple[_Spec, ...], str]:
    """The conversions that take an argument, and the text after the last."""
    specs, plain, position = [], "", 0
    for found in CONVERSION.finditer(template):
        plain += template[position : found.start()]
        position = found.end()
        if found["letter"] == "%":
            plain += "%"
            continue
        spec = _Spec(
            before=plain,
            text=found[0],
            flags=found["flags"],
            width=int(found["width"] or 0),
            precision=None if found["precision"] is None else int(found["precision"] or 0),
            components=int(found["components"] or 1),
            bits=_INTEGER_BITS[found["length"]],
            letter=found["letter"],
        )
        specs.append(spec)
        plain = ""
    return tuple(specs), plain + template[position:]


def _argument_text(spec: _Spec, argument: Printable | None) -> str:
    if argument is None:
        return f"<{spec.text}: no argument>"
    values: Sequence[Number | str] = [argument] if isinstance(argument, (int, float, str)) else argument
    if len(values) != spec.components or not isinstance(values[0], _type_for(spec.letter)):
        return f"<{spec.text}: wrong type for {','.join(map(str, values))}>"
    return ",".join([_converted(spec, value) for value in values])


def _type_for(letter: str) -> type:
    if letter == "s":
        return str
    return float if letter in FLOAT_LETTERS else int


def _converted(spec: _Spec, value: Number | str) -> str:
    letter, flags, width, precision = spec.letter, spec.flags, spec.width, spec.precision
    prefix, takes_zeros = "", False
    if isinstance(value, str):
        body = value[:precision]
    elif isinstance(value, float):
        prefix, body = _float(letter, flags, precision, value)
        takes_zeros = math.isfinite(value)
    elif letter == "c":
        body = chr(value % 256)
    elif letter == "p":
        body = hex(value % (1 << 64))
    else:
        prefix, body = _integer(letter, flags, precision, value, spec.bits)
        takes_zeros = precision is None
    if "-" in flags:
        return (prefix + body).ljust(width)
    if "0" in flags and takes_zeros:
        return prefix + body.rjust(width - len(prefix), "0")
    return (prefix + body).rjust(width)


def _sign(flags: str, is_negative: bool) -> str:
    if is_negative:
        return "-"
    if "+" in flags:
        return "+"
    return " " if " " in flags else ""


def _integer(letter: str, flags: str, precision: int | None, value: int, bits: int) -> tuple[str, str]:
    """What goes before any padding with zeros, and the digits."""
    value %= 1 << bits
    prefix = ""
    if letter in "di":
        is_negative = value >> (bits - 1) == 1
        prefix, value = _sign(flags, is_negative), (1 << bits) - value if is_negative else value
    digits = (format(value, _DIGITS[letter]) if value else "").rjust(1 if precision is None else precision, "0")
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        digits = f"0{digits}"
    if "#" in flags and letter in "xX" and value:
        prefix = f"0{letter}"
    return prefix, digits


def _float(letter: str, flags: str, precision: int | None, value: float) -> tuple[str, str]:
    """The same for a float."""
    prefix, keeps_point = _sign(flags, math.copysign(1, value) < 0), "#" in flags
    if not math.isfinite(value):
        body = str(abs(value))
    elif letter in "aA":
        prefix, body = f"{prefix}0x", _hexadecimal(abs(value), precision, keeps_point)
    else:
        body = format(abs(value), f"{'#' if keeps_point else ''}.{6 if precision is None else precision}{letter}")
    return (prefix.upper(), body.upper()) if letter.isupper() else (prefix, body)


def _hexadecimal(value: float, precision: int | None, keeps_point: bool) -> str:
    digits, _, exponent = value.hex().removeprefix("0x").partition("p")
    whole, _, fraction = digits.partition(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    elif precision < _FRACTION_DIGITS:
        exact = int(whole + fraction.ljust(_FRACTION_DIGITS, "0"), 16)
        rounded = f"{round(exact / 16 ** (_FRACTION_DIGITS - precision)):0{precision + 1}x}"
        whole, fraction = rounded[0], rounded[1:]
    fraction = fraction.ljust(precision or 0, "0")
    return f"{whole}{'.' if fraction or keeps_point else ''}{fraction}p{exponent}"
