"""Numbers as the text has them: the bits of a constant, and the literals of an initializer.

A literal remembers its spelling, because inside a struct nothing else tells its width.
"""

from __future__ import annotations


class SpelledInt(int):
    spelling: str


class SpelledFloat(float):
    spelling: str


def as_signed(bits: int, bit_size: int) -> int:
    """The two's complement number that an unsigned bit pattern stands for."""
    return bits - (1 << bit_size) if bits.bit_length() == bit_size > 0 else bits


def read_literal(text: str) -> int | float | str:
    """A boolean or a number; any other word, such as a sampler's `repeat`, stays text."""
    if text in ("true", "false"):
        return text == "true"
    number: SpelledInt | SpelledFloat
    try:
        number = SpelledInt(text, 0)
    except ValueError:
        try:
            number = SpelledFloat(text)
        except ValueError:
            return text
    number.spelling = text
    return number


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
