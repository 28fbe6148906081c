"""What a build's headers declare: the value of each enumerator, and where each field of a struct lies."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import Any, Literal, NamedTuple, TypeAlias

from irval.mesa.errors import suggestion

Kind: TypeAlias = Literal["void", "bool", "integer", "float", "enum", "pointer", "callback", "array", "struct"]

_TRUTH = {"true": 1, "false": 0}


class Undeclared(LookupError):
    """This Mesa has no such name."""


class CType(NamedTuple):
    """A type, without typedefs and qualifiers. It names other types by their keys in `Declarations.types`."""

    kind: Kind
    bits: int
    target: str
    """What a pointer points to, an array holds or a callback returns."""
    members: dict[str, tuple[int, int, str]]
    """The first bit, the width and the type of each field of a struct or a union."""
    names: list[str]
    """The enumerators of an enum."""


class Field(NamedTuple):
    start: int
    """In bits, from the start of the outermost struct."""
    bits: int
    type: CType


class Declarations:
    """`types` holds each type under a key of its own, and `keys` has the key for each tag and typedef."""

    def __init__(self, constants: dict[str, int], types: dict[str, Any], keys: dict[str, str]) -> None:
        self.constants = constants
        self.types = types
        self.keys = keys
        self._fields: dict[tuple[str, str], Field | None] = {}

    def type(self, key: str) -> CType:
        return CType(*self.types[key])

    def named(self, name: str) -> CType:
        return self.type(self.keys[name])

    def find(self, struct: str, path: str) -> Field | None:
        """The field at a path such as `data.image.format` or `workgroup_size[1]`. None if there is none."""
        if (struct, path) not in self._fields:
            self._fields[struct, path] = self._follow(struct, path) if struct in self.keys else None
        return self._fields[struct, path]

    def field(self, struct: str, path: str) -> Field:
        found = self.find(struct, path)
        if found is None:
            raise Undeclared(f"no field `{path}` in `{struct}`")
        return found

    def value(self, expression: int | str) -> int:
        """The value of enumerators and numbers that are joined by `|`. Each may have a `~` before it."""
        if isinstance(expression, int):
            return int(expression)
        return reduce(or_, (self._term(term.strip()) for term in expression.split("|")))

    def _term(self, term: str) -> int:
        if term in self.constants:
            return self.constants[term]
        if term.startswith("~"):
            return ~self._term(term[1:])
        try:
            return _TRUTH[term] if term in _TRUTH else int(term, 0)
        except ValueError:
            raise Undeclared(f"no `{term}`{suggestion(term, self.constants)}") from None

    def _follow(self, struct: str, path: str) -> Field | None:
        start, found = 0, self.named(struct)
        bits = found.bits
        for step in path.replace("]", "").replace("[", ".").split("."):
            if step in found.members:
                offset, bits, key = found.members[step]
            elif found.kind == "array" and step.isdecimal():
                key, bits = found.target, self.type(found.target).bits
                offset = int(step) * bits
                if offset >= found.bits:
                    return None
            else:
                return None
            start, found = start + offset, self.type(key)
        return Field(start, bits, found)


def fits(value: int, bits: int) -> bool:
    """Whether a field of this width can hold a number, signed or not."""
    return -(1 << bits - 1) <= value < 1 << bits
