"""Under `NIR_DEBUG=print_struct_decls`, Mesa 25.2 and later list each struct's members above the variables."""

from __future__ import annotations

import re

from irval.ir.types import Struct

_DECLARATION = re.compile(r"^[ \t]*+struct ([^\n{}]++)\{\n((?:[^\n{};]++;\n)*+)[ \t]*+\}$", re.MULTILINE)


def take_struct_declarations(lines: list[str], text: str) -> tuple[list[str], tuple[Struct, ...]]:
    """The lines with those of each declaration blanked, and the structs. `text` is the dump's lines, joined."""
    if "\nstruct " not in text and " struct " not in text:
        return lines, ()
    text = "\n".join(lines)
    structs = tuple(
        Struct(name.strip(), tuple(member.strip() for member in members.split(";\n")[:-1]))
        for name, members in _DECLARATION.findall(text)
    )
    return _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n"), structs
