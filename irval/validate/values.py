"""The sizes that a value can have, and constants that fit theirs.

A size of 0 means that the text did not give one. That has its own error, so the other rules let a 0 pass.
"""

from __future__ import annotations

from irval.ir import Const, Def, Src, Unparsed
from irval.validate.state import State, validate_assert

BIT_SIZES = frozenset({1, 8, 16, 32, 64})
WIDTHS = frozenset({1, 2, 3, 4, 5, 8, 16})
MAX_WIDTH = max(WIDTHS)


def value_of(part: Src | Def) -> Def:
    """The value that a source reads, or a result itself."""
    return part.value if isinstance(part, Src) else part


def size_of(value: Def) -> tuple[int, int]:
    """The bit size and the number of components."""
    return value.bit_size, value.num_components


def check_size(state: State, value: Def) -> None:
    if not value.bit_size and (isinstance(value.instr, Unparsed) or state.lost_lines):
        return  # The text did not give one, and the parser has said so.
    message = "{} must have 1 to 5, 8 or 16 components, not {}"
    width = value.num_components
    validate_assert(state, width in WIDTHS, "ssa-component-count", message, value, width or "`??`", at=value)
    if not isinstance(value.instr, Const):
        message = "{0} has {0:bits}, but values have 1, 8, 16, 32 or 64"
        validate_assert(state, value.bit_size in BIT_SIZES, "ssa-bit-size", message, value, at=value)


def check_const(state: State, instr: Const) -> None:
    dest, values = instr.dest, instr.values
    size = dest.bit_size
    if size not in BIT_SIZES:
        message = "{0} has {0:bits}, but constants have 1, 8, 16, 32 or 64"
        validate_assert(state, False, "const-size", message, dest, at=dest)
        return
    if dest.num_components != len(values) and dest.num_components in WIDTHS:
        message = "{0} has {0:width}, but is given {1:#value}"
        validate_assert(state, False, "const-size", message, dest, len(values), at=dest)
    for value in values:
        if value >> size:
            validate_assert(state, False, "const-size", "{0:#x} is not an unsigned number of {1:bits}", value, dest)
            break
