"""What `printf` and `dprintf` print: a format in quotes, and an expression for each of its conversions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import islice

from attrs import frozen

from irval.backend_gen.binary.dwarf.model import ArrayType, underlying
from irval.debug.results import DebugError
from irval.debug.values import vectors
from irval.debug.values.expressions import Environment, dereference, evaluate
from irval.debug.values.formatting import MAX_ELEMENTS
from irval.debug.values.scalars import number
from irval.debug.values.storage import Datum, Unavailable
from irval.debug.values.syntax import Syntax
from irval.launch.printf import CONVERSION, FLOAT_LETTERS, Printable, arguments_needed, formatted

_STRING = r'"(?P<text>(?:[^"\\]|\\.)*)"'
_MESSAGE = re.compile(rf"{_STRING}\s*(?:,(?P<arguments>.*))?")
_ESCAPE = re.compile(r"\\([0-3]?[0-7]{1,2}|.)")
_ESCAPED = dict(zip("abefnrtv\\\"'", "\a\b\x1b\f\n\r\t\v\\\"'", strict=True))
_PUNCTUATION = re.compile(rf"{_STRING}|'.'|`[^`]*`|[][(),]")


@frozen
class _Literal:
    """A string in quotes, which is no expression."""

    text: str


@frozen
class Message:
    template: str
    arguments: tuple[Syntax | _Literal, ...]

    @staticmethod
    def parse(text: str, parse_argument: Callable[[str], Syntax]) -> Message:
        parts = _MESSAGE.fullmatch(text.strip())
        if not parts:
            raise DebugError('Bad format string. Give one in quotes and then its arguments, as in "%d\\n", i.')
        template = _ESCAPE.sub(_unescaped, parts["text"])
        if "%" in CONVERSION.sub("", template):
            raise DebugError("Unrecognized format specifier in printf.")
        texts = () if parts["arguments"] is None else _split(parts["arguments"])
        arguments = tuple(_literal(each) or parse_argument(each) for each in texts)
        if len(arguments) != arguments_needed(template):
            raise DebugError("Wrong number of arguments for specified format-string.")
        return Message(template, arguments)

    def text(self, environment: Environment) -> str:
        """A value that is unavailable shows the reason in its place."""
        arguments = iter(self.arguments)

        def convert(spec: re.Match[str]) -> str:
            if spec["letter"] == "%":
                return "%"
            argument = next(arguments)
            if isinstance(argument, _Literal):
                return formatted(spec[0], [argument.text])
            try:
                value = evaluate(argument, environment)
                return formatted(spec[0], [_printable(value, spec["letter"], environment)])
            except Unavailable as error:
                return f"<{error.problem}>"

        return CONVERSION.sub(convert, self.template)


def _literal(argument: str) -> _Literal | None:
    found = re.fullmatch(_STRING, argument.strip())
    return _Literal(_ESCAPE.sub(_unescaped, found["text"])) if found else None


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1][0] in "01234567":
        return chr(int(escape[1], 8))
    if escape[1] not in _ESCAPED:
        raise DebugError(f"Unrecognized escape character {escape[0]} in format string.")
    return _ESCAPED[escape[1]]


def _split(arguments: str) -> Iterator[str]:
    """At the commas that are outside all brackets."""
    start = depth = 0
    for mark in _PUNCTUATION.finditer(arguments):
        if mark[0] in "([":
            depth += 1
        elif mark[0] in ")]":
            depth -= 1
        elif mark[0] == "," and not depth:
            yield arguments[start : mark.start()]
            start = mark.end()
    yield arguments[start:]


def _printable(value: Datum, letter: str, environment: Environment) -> Printable:
    """An integer is converted for `%f`, as in GDB. A float is not cut short for `%d`: the mistake is shown."""
    if letter == "s":
        return bytes(islice(_characters(value, environment), MAX_ELEMENTS)).decode(errors="backslashreplace")
    numbers = [number(part) for part in vectors.components(value)]
    return [float(each) for each in numbers] if letter in FLOAT_LETTERS else numbers


def _characters(string: Datum, environment: Environment) -> Iterator[int]:
    type = underlying(string.type)
    for index in range(type.count if isinstance(type, ArrayType) else MAX_ELEMENTS):
        data = dereference(string, environment, index).read()
        if len(data) != 1:
            raise DebugError(f"%s needs characters, not a value of type {string.type.name}.")
        if not data[0]:
            return
        yield data[0]
