"""Under `NIR_DEBUG=print_struct_decls`, Mesa 26 lists each struct's members above the variables.

A type in irval is only its name, and each deref states its own, so these lines are read as comments are.
"""

from __future__ import annotations

import re

_DECLARATION = re.compile(r"^[ \t]*+struct [^\n{}]++\{\n(?:[^\n{};]++;\n)*+[ \t]*+\}$", re.MULTILINE)


def without_struct_declarations(lines: list[str], text: str) -> list[str]:
    """The lines with those of each declaration blanked. `text` is the dump's lines, joined."""
    if "\nstruct " not in text and " struct " not in text:
        return lines
    return _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), "\n".join(lines)).split("\n")
