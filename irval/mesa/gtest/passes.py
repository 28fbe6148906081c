"""The C++ that calls a pass with the arguments that the user gave."""

from __future__ import annotations

import re
from pathlib import Path

from irval.mesa.bridge import Mesa
from irval.mesa.calls import ARGUMENTS, ENTRY_POINT, Call, bound_arguments, by_name, split_passes
from irval.mesa.declarations import CType, Declarations
from irval.mesa.definitions import Definition
from irval.mesa.gtest.cpp import Code, call

_BUILT_IN_CALLBACKS = Path(__file__).parents[1] / "native" / "callbacks.h"
_LAST_WORD = re.compile(r"(?:UNUSED\s+)?(.*?)\s*(\w+)(\s*\[\w*\])?", re.DOTALL)


class PassCall:
    """A call that has already run in the build, so its arguments are sound."""

    def __init__(self, text: str, mesa: Mesa) -> None:
        self._call, self._mesa = Call.parse(text), mesa
        self.name = self._call.name
        self._definition = mesa.shim.definition(self.name)
        self.returns_progress = self._definition.result == "bool"

    def write(self, code: Code) -> None:
        """It sets `progress`, if the pass tells of any."""
        arguments = []
        if self._definition.parameters:
            arguments = _Arguments(code, self._mesa.shim.parameters(self._definition)).of(self._call, self._definition)
        if self.returns_progress:
            code.add(call("NIR_PASS", "progress", "b->shader", self.name, *arguments) + ";")
        else:
            code.add(call(self.name, "b->shader", *arguments) + ";")

    def declarations(self) -> list[str]:
        """What the file needs above the test: a pass that nir.h lacks, and the callbacks that the call names."""
        needed = []
        header = self._mesa.build.nir_unit.source.with_name("nir.h").read_text(errors="replace")
        if not re.search(rf"\b{self.name}\s*\(", header):
            includes = [line for line in self._definition.includes() if '"nir.h"' not in line]
            wanted = [*includes, *self._definition.own_types()] if self._definition.parameters else []
            needed.append("\n".join([*wanted, f'extern "C" {self._definition};']))
        named = set(re.findall(r"\w+", self._call.arguments))
        built_in = _BUILT_IN_CALLBACKS.read_text().split("\n\n")
        needed += [function.strip() for function in built_in if named & _defined_in(function)]
        own = [path.read_text(errors="replace") for path in self._mesa.callbacks]
        return needed + [text.strip() for text in own if named & _defined_in(text)]


def _defined_in(c_text: str) -> set[str]:
    return set(re.findall(r"^(?:\w[\w *]*[ *])?(\w+)\([^;]*?\)\s*\{", c_text, re.MULTILINE))


def _items(braces: str) -> list[str]:
    return list(filter(None, split_passes(braces[1:-1])))


class _Arguments:
    def __init__(self, code: Code, declared: Declarations) -> None:
        self._code, self._declared = code, declared

    def of(self, pass_call: Call, definition: Definition) -> list[str]:
        given, members = bound_arguments(pass_call, self._declared), self._declared.named(ARGUMENTS).members
        arguments = []
        for declaration, (name, (_, _, key)) in zip(split_passes(definition.parameters), members.items(), strict=True):
            found = _LAST_WORD.fullmatch(declaration)
            c_type = found[1] + "*" * bool(found[3]) if found else ""
            arguments.append(self._value(given[name], name, self._declared.type(key), c_type))
        return arguments

    def _value(self, text: str, name: str, kind: CType, c_type: str) -> str:
        """An expression. A struct or an array is put in a variable first."""
        if text == ENTRY_POINT:
            return "b->impl"
        if text.startswith("{"):
            return self._aggregate(text, name, kind, c_type)
        if kind.kind == "enum" and text not in kind.names:
            return f"({c_type})({text})" if "|" in text else f"({c_type}){text}"
        if kind.kind == "callback" and (not text.isidentifier() or self._is_constant(text)):
            return f"returning<{text}>()"
        return text

    def _is_constant(self, word: str) -> bool:
        return word in ("true", "false") or word in self._declared.constants

    def _aggregate(self, text: str, name: str, kind: CType, c_type: str) -> str:
        variable = self._code.name(name, "arg")
        held = self._declared.type(kind.target) if kind.kind in ("pointer", "array") else kind
        plain = re.sub(r"\bconst\b\s*|\s*\*$", "", c_type)
        if c_type.startswith("decltype"):
            plain = f"std::decay_t<std::remove_pointer_t<{c_type}>>"
        if held.kind == "struct":
            self._code.declare(plain, variable, "{}")
            self._fill(variable, text, held)
            return f"&{variable}" if kind.kind == "pointer" else variable
        elements = [self._value(item, name, held, plain) for item in _items(text)]
        self._code.add(f"{plain} {variable}[] = {{{', '.join(elements) or 0}}};")
        return variable

    def _fill(self, place: str, text: str, kind: CType) -> None:
        """Assign to each part of a struct or an array that the braces give."""
        if kind.kind == "struct":
            given = by_name(text[1:-1], kind, "field").items()
            parts = [(f"{place}.{name}", value, kind.members[name][2]) for name, value in given]
        else:
            parts = [(f"{place}[{index}]", item, kind.target) for index, item in enumerate(_items(text))]
        for path, value, key in parts:
            part = self._declared.type(key)
            if part.kind in ("struct", "array"):
                self._fill(path, value, part)
            else:
                c_type = f"std::decay_t<decltype({path})>" if path.endswith("]") else f"decltype({path})"
                self._code.add(f"{path} = {self._value(value, path.rpartition('.')[2], part, c_type)};")
