"""A call of a pass, as users write it, and the C that makes it.

A call is `nir_opt_cse`, or `nir_opt_peephole_select(8, indirect_load_ok=true, expensive_alu_ok=true)`. A value is a
number, names joined by `|`, or values in braces for a struct or an array.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from irval.mesa.declarations import CType, Declarations, Undeclared, fits
from irval.mesa.definitions import Definition
from irval.mesa.errors import BadCall, suggestion

ARGUMENTS = "irval_arguments"
"""The struct that has a field for each parameter of a pass."""
ENTRY_POINT = "nir_shader_get_entrypoint(shader)"
"""The argument for a `nir_function_impl *`."""

_CALL = re.compile(r"([A-Za-z_]\w*)\s*(?:\((.*)\))?", re.DOTALL | re.ASCII)
_NAMED = re.compile(r"\.?(\w+)\s*=(.*)", re.DOTALL)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_TERMS = re.compile(r"[~-]?\w+(\s*\|\s*~?\w+)*", re.ASCII)
_STRING = re.compile(r'"[\w ./:-]*"', re.ASCII)
_FLOAT = re.compile(r"-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?f?")
_INTEGER = r"\b(0x[0-9a-fA-F]+|[1-9][0-9]{0,19}|0)"
_LIMITS = {
    **dict.fromkeys(("INT_MAX", "INT32_MAX"), 2**31 - 1),
    **dict.fromkeys(("UINT_MAX", "UINT32_MAX"), 2**32 - 1),
    "UINT64_MAX": 2**64 - 1,
}

# Parameters that Mesa's own callers mostly leave empty, and for which that asks for the plain pass.
_OPTIONAL = {
    "nir_opt_if": {"options": "0"},
    "nir_lower_alu_to_scalar": {"cb": "NULL"},
    "nir_lower_alu_width": {"cb": "NULL"},
    "nir_lower_phis_to_scalar": {"cb": "NULL"},
    "nir_lower_io_to_scalar": {"filter": "NULL"},
    "nir_opt_vectorize": {"filter": "NULL"},
    "nir_remove_dead_variables": {"opts": "NULL"},
}


class Call(NamedTuple):
    name: str
    arguments: str

    @classmethod
    def parse(cls, text: str) -> Call:
        found = _CALL.fullmatch(text.strip())
        if found is None:
            raise BadCall(f"{text!r} is no call of a pass; write NAME, or NAME(VALUE, PARAMETER=VALUE, ...)")
        return cls(found[1], (found[2] or "").strip())


def split_passes(text: str) -> list[str]:
    """The items of a list, which are parted by the commas outside any brackets."""
    items, depth, start = [], 0, 0
    for position, character in enumerate(text):
        depth += (character in "({") - (character in ")}")
        if character == "," and depth == 0:
            items.append(text[start:position].strip())
            start = position + 1
    return [*items, text[start:].strip()]


def arguments_struct(definition: Definition) -> str:
    parameters = re.sub(r"(\w+)\s*\[\s*\]", r"(*\1)", definition.parameters)  # An array with no length is a pointer.
    fields = "".join(f"{parameter}; " for parameter in split_passes(parameters))
    return f"struct {ARGUMENTS} {{ {fields}}};"


def caller(function: str, definition: Definition, setup: str = "", arguments: str = "") -> str:
    """A C function that calls a pass, and returns its progress or else `NO_ANSWER`."""
    call = f"{definition.name}(shader{arguments})"
    answer = call if definition.result == "bool" else f"{call}, NO_ANSWER"
    return f"{definition};\nint {function}(nir_shader *shader) {{ {setup}return {answer}; }}\n"


def caller_with_arguments(function: str, definition: Definition, call: Call, declared: Declarations) -> str:
    """`declared` holds the struct of `arguments_struct`. Raises `BadCall` for an argument that is missing or wrong."""
    writer, parameters = _Writer(definition, declared), declared.named(ARGUMENTS)
    try:
        values = writer.struct(bound_arguments(call, declared), parameters, f"struct {ARGUMENTS}")
    except BadCall as error:
        raise BadCall(f"{call.name}: {error}\n  It is {definition}") from None
    arguments = "".join(f", given.{name}" for name in parameters.members)
    return "".join(writer.callbacks) + caller(function, definition, f"struct {ARGUMENTS} given = {values}; ", arguments)


def bound_arguments(call: Call, declared: Declarations) -> dict[str, str]:
    """The text of each argument, in the order of the parameters. `declared` holds the struct of `arguments_struct`."""
    parameters = declared.named(ARGUMENTS)
    implied = {name: text for name, (_, _, key) in parameters.members.items() if (text := _implied(key, declared))}
    given = implied | _OPTIONAL.get(call.name, {}) | by_name(call.arguments, parameters, "parameter")
    if missing := [name for name in parameters.members if name not in given]:
        raise BadCall(f"give {', '.join(_hint(name, parameters, declared) for name in missing)}")
    return {name: given[name] for name in parameters.members}


def _implied(key: str, declared: Declarations) -> str | None:
    """The argument for a type that no text can make: a callback's `void *` data, or a function of the shader."""
    kind = declared.type(key)
    if kind.kind != "pointer":
        return None
    if kind.target == declared.keys.get("nir_function_impl"):
        return ENTRY_POINT
    return "NULL" if declared.type(kind.target).kind == "void" else None


def _hint(name: str, struct: CType, declared: Declarations) -> str:
    kind = declared.type(struct.members[name][2])
    inner = declared.type(kind.target) if kind.kind == "pointer" else kind
    if inner.members:
        return f"`{name}` ({{FIELD=VALUE, ...}}, with any of {', '.join(inner.members)})"
    return f"`{name}` ({_wanted(kind)})"


def number(text: str, name: str, kind: CType, bits: int, declared: Declarations) -> int:
    """The value that a text gives to the boolean, integer or enum `name`."""
    terms = _with_plain_numbers(text)
    if not _TERMS.fullmatch(terms):
        raise BadCall(f"`{name}` takes {_wanted(kind)}, not {text!r}")
    if kind.kind == "enum":
        for word in re.findall(r"\b[A-Za-z_]\w*", terms):
            if word not in kind.names:
                advice = suggestion(word, kind.names) or f"; it takes {_wanted(kind)}"
                raise BadCall(f"`{word}` is no value of `{name}`{advice}")
    try:
        value = declared.value(terms)
    except Undeclared as error:
        raise BadCall(f"`{name}` takes {_wanted(kind)}, and there is {error}") from None
    if value not in (0, 1) if kind.kind == "bool" else not fits(value, bits):
        raise BadCall(f"`{name}` cannot hold {text}; it takes {_wanted(kind)}")
    return value


def _with_plain_numbers(text: str) -> str:
    """Works out the spellings that Mesa's own calls use: `UINT32_MAX`, `~0u`, `1ull` and `1 << 4`."""
    text = re.sub(r"\w+", lambda word: str(_LIMITS.get(word[0], word[0])), text)
    text = re.sub(rf"~{_INTEGER}[uU]\b(?!\s*<<)", lambda found: str(~int(found[1], 0) % 2**32), text)
    text = re.sub(rf"{_INTEGER}[uUlL]+\b", r"\1", text)
    return re.sub(rf"(?<![~-]){_INTEGER}\s*<<\s*([0-9]{{1,2}})\b", lambda it: str(int(it[1], 0) << int(it[2])), text)


def _wanted(kind: CType) -> str:
    if kind.kind == "enum":
        return f"{' | '.join(kind.names[:3])}{' | ...' if kind.names[3:] else ''}"
    wanted = {
        "bool": "true or false",
        "callback": "a function's name, a number for it to return, or NULL",
        "pointer": "{...} or NULL",
        "struct": "{FIELD=VALUE, ...}",
        "array": "{VALUE, ...}",
    }
    return wanted.get(kind.kind, "a number")


def _items(text: str) -> list[str]:
    return split_passes(text.rstrip().removesuffix(",")) if text.strip() else []


def by_name(text: str, struct: CType, noun: str) -> dict[str, str]:
    """The value of each member that is given, by its name or by its position."""
    names, given = list(struct.members), {}
    for position, item in enumerate(_items(text)):
        if named := _NAMED.fullmatch(item):
            name, value = named[1], named[2].strip()
        elif position < len(names):
            name, value = names[position], item
        else:
            raise BadCall(f"there is no {noun} for {item!r}")
        if name not in names:
            advice = suggestion(name, names) or f"; there are {', '.join(names)}"
            raise BadCall(f"there is no {noun} `{name}`{advice}")
        if name in given:
            raise BadCall(f"`{name}` is given twice")
        given[name] = value
    return given


class _Writer:
    """Writes values as C. Each `c_type` is a C expression for the type at hand."""

    def __init__(self, definition: Definition, declared: Declarations) -> None:
        self.definition, self.declared = definition, declared
        self.callbacks: list[str] = []

    def struct(self, given: dict[str, str], struct: CType, c_type: str) -> str:
        """As in C, a field that is left out is zero. A callback must be given, unless the pass checks for NULL."""
        fields = []
        for name, (_, bits, key) in struct.members.items():
            kind = self.declared.type(key)
            if name in given:
                value = self.value(given[name], name, kind, bits, f"__typeof__((({c_type} *)0)->{name})")
                fields.append(f".{name} = {value}")
            elif kind.kind == "callback" and not self.definition.checks_for_null(name):
                raise BadCall(f"give the field {_hint(name, struct, self.declared)}")
        return f"{{{', '.join(fields) or 0}}}"

    def value(self, text: str, name: str, kind: CType, bits: int, c_type: str) -> str:
        if kind.kind in ("bool", "integer", "enum"):
            return f"{number(text, name, kind, bits, self.declared) % (1 << 64)}ull"
        if kind.kind == "float" and _FLOAT.fullmatch(text):
            return repr(float(text.removesuffix("f")))
        if kind.kind == "pointer" and (text == ENTRY_POINT or _STRING.fullmatch(text)):
            return text
        if kind.kind in ("pointer", "callback") and _NAME.fullmatch(text) and text not in ("true", "false"):
            return text
        target = self.declared.type(kind.target)
        if kind.kind == "callback" and target.kind in ("bool", "integer", "enum"):
            return f"({c_type}){self.constant_callback(number(text, name, target, target.bits, self.declared))}"
        if text.startswith("{") and text.endswith("}"):
            if kind.kind == "struct":
                return self.struct(by_name(text[1:-1], kind, "field"), kind, c_type)
            if kind.kind in ("array", "pointer") and target.bits:
                return self.elements(text, name, kind, c_type)
        raise BadCall(f"`{name}` takes {_wanted(kind)}, not {text!r}")

    def elements(self, text: str, name: str, kind: CType, c_type: str) -> str:
        element, element_type = self.declared.type(kind.target), f"__typeof__((*({c_type} *)0)[0])"
        is_one_struct = kind.kind == "pointer" and element.kind == "struct"
        items = [text] if is_one_struct else _items(text[1:-1])
        if kind.kind == "array" and len(items) * element.bits > kind.bits:
            raise BadCall(f"`{name}` holds only {kind.bits // element.bits} values")
        values = ", ".join(self.value(item, name, element, element.bits, element_type) for item in items) or "0"
        return f"{{{values}}}" if kind.kind == "array" else f"({element_type}[]){{{values}}}"

    def constant_callback(self, result: int) -> str:
        name = f"irval_callback_{len(self.callbacks)}"
        self.callbacks.append(f"static long {name}(void) {{ return {result}; }}\n")
        return name
