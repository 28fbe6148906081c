"""Numbers in an initializer, which remember their spelling: inside a struct, nothing else tells their width."""

from __future__ import annotations

from contextlib import suppress


class SpelledInt(int):
    spelling: str


class SpelledFloat(float):
    spelling: str


def read_literal(text: str) -> int | float | str:
    """A boolean or a number; any other word, such as a sampler's `repeat`, stays text."""
    if text in ("true", "false"):
        return text == "true"
    for read in (lambda: SpelledInt(text, 0), lambda: SpelledFloat(text)):
        with suppress(ValueError):
            number: SpelledInt | SpelledFloat = read()
            number.spelling = text
            return number
    return text


def literal_text(value: int | float | str) -> str:
    if isinstance(value, SpelledInt | SpelledFloat):
        return value.spelling
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return f"0x{value:08x}" if value >= 0 else str(value)
    if isinstance(value, float):
        return f"{value:f}" if float(f"{value:f}") == value else repr(value)
    return value
