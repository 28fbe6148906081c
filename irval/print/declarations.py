"""The lines that declare variables, functions and registers."""

from __future__ import annotations

from irval.ir.literals import literal_text
from irval.ir.nodes import Function, Initializer, Register, Variable
from irval.ir.types import Struct
from irval.print.instructions import size


def struct_lines(struct: Struct) -> list[str]:
    return [f"struct {struct.name} {{", *(f"   {member};" for member in struct.members), "}"]


def variable_text(variable: Variable, local: bool) -> str:
    # Mesa leaves out the mode that a declaration's place implies.
    mode = "" if variable.mode == ("function_temp" if local else "shader_temp") else variable.mode
    words = ["decl_var", *variable.qualifiers, mode, variable.interpolation, *(variable.access or ["none"])]
    if variable.type.without_array.kind == "image":
        words.append(variable.image_format)
    words += [*filter(None, [variable.precision]), variable.type.name, variable.name]
    if variable.location is not None:
        slots = (variable.location, variable.driver_location, variable.binding)
        words.append(f"({', '.join(str(slot) for slot in slots if slot is not None)})")
    if variable.compact:
        words.append("compact")
    if variable.initializer is not None:
        words += ["=", _initializer(variable.initializer)]
    return " ".join(words).rstrip()


def _initializer(value: Initializer) -> str:
    return f"{{ {', '.join(map(_initializer, value))} }}" if isinstance(value, tuple) else literal_text(value)


def function_text(function: Function) -> str:
    params = function.params or []
    if any(param.bit_size == 0 for param in params):
        listed = f"{len(params)} params"
    else:
        listed = ", ".join(f"{size(param.bit_size, param.num_components)} {param.name}".rstrip() for param in params)
    return f"decl_function {function.name} ({listed})" + "".join(f" ({flag})" for flag in function.flags)


def register_text(register: Register) -> str:
    length = f"[{register.array_length}]" if register.array_length else ""
    return f"decl_reg vec{register.num_components} {register.bit_size} {register!r}{length}"
