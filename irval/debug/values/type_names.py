"""The types and enumerators that an expression can name, and a type's definition as `ptype` shows it."""

import re
from collections.abc import Iterable, Sequence

from attrs import evolve

from irval.backend_gen.binary.dwarf.model import (
    SHARED_MEMORY,
    ArrayType,
    EnumType,
    PointerType,
    StructType,
    Type,
    Typedef,
    declaration,
    underlying,
)
from irval.debug.messages import suggestion
from irval.debug.results import DebugError
from irval.debug.values.scalars import INT, LONG, TYPES, ULONG, scalar, vector_type
from irval.debug.values.storage import Datum

_LOCAL = {"local", "__local"}
_SPACES = ("global", "local", "constant", "private", "generic")
_QUALIFIERS = {"const", "volatile", "restrict", *_SPACES, *(f"__{space}" for space in _SPACES)}
_TAGS = ("struct", "union", "enum")
_KEYWORDS = {"void", "signed", "unsigned", *_TAGS, *_QUALIFIERS}
_ALIASES = {"size_t": ULONG, "uintptr_t": ULONG, "ptrdiff_t": LONG, "intptr_t": LONG}
_VECTOR = re.compile(r"(?:(?P<opencl>[a-z]+)|(?P<nir>[a-z]+[0-9]+)x)(?P<count>2|3|4|8|16)")
_INDENT = "    "


class TypeNames:
    """The language's own types, those that the types of `variables` lead to, and any `others`.

    A name with two meanings is refused.
    """

    def __init__(self, variables: Iterable[Type], others: Iterable[Type], is_nir: bool) -> None:
        self._is_nir = is_nir
        self._types: dict[str, list[Type]] = {}
        self._enumerators: dict[str, dict[int, EnumType]] = {}
        for type in (*_reachable(variables), *others):
            self._learn(type)

    def _learn(self, type: Type) -> None:
        if isinstance(type, Typedef) or (isinstance(type, StructType | EnumType) and type.tag):
            self._types.setdefault(type.name, []).append(type)
        if isinstance(type, EnumType):
            for name, value in type.enumerators:
                self._enumerators.setdefault(name, {}).setdefault(value, type)

    def starts_type(self, word: str) -> bool:
        return word in _KEYWORDS or word in self._types or self.built_in(word) is not None

    def enumerators(self) -> list[str]:
        return list(self._enumerators)

    def enumerator(self, name: str) -> Datum | None:
        if name not in self._enumerators:
            return None
        (value, type), *others = self._enumerators[name].items()
        if others:
            raise DebugError(f"The kernel has several enumerators named {name}. Use its number.")
        # In C an enumerator is an `int` if it fits in one, even where its enumeration is unsigned.
        return scalar(value, evolve(type, is_signed=type.is_signed or value.bit_length() < 8 * INT.size))

    def built_in(self, name: str) -> Type | None:
        """`float16` is a vector in OpenCL C and a scalar in NIR, and `int8` and their like are too."""
        if self._is_nir and name in TYPES:
            return TYPES[name]
        found = _VECTOR.fullmatch(name)
        if found and (element := TYPES.get(found["opencl"] or found["nir"])):
            return vector_type(element, int(found["count"]))
        return Typedef(name, _ALIASES[name]) if name in _ALIASES else TYPES.get(name)

    def spelled(self, words: Sequence[str]) -> Type | None:
        """The type that words such as `local`, `struct`, `node` and `*` spell. None is `void`."""
        first_star = words.index("*") if "*" in words else len(words)
        type = self._named([word for word in words[:first_star] if word not in _QUALIFIERS])
        is_local = not _LOCAL.isdisjoint(words[:first_star])
        for word in words[first_star:]:
            if word == "*":
                type, is_local = PointerType(type, address_class=SHARED_MEMORY if is_local else 0), False
            elif word not in _QUALIFIERS:
                raise DebugError(f"A syntax error in the type: near `{word}`.")
        return type

    def _named(self, words: list[str]) -> Type | None:
        name = " ".join(words)
        if name == "void":
            return None
        if name in self._types:
            if len({(each.size, definition(each)) for each in self._types[name]}) > 1:
                raise DebugError(f"The kernel has several types named {name}. Use a variable that has the type.")
            return self._types[name][0]
        if type := self.built_in(_opencl_spelling(words)):
            return type
        keyword, _, tag = name.partition(" ")
        missing = f"{keyword} type named {tag}" if keyword in _TAGS else f"type named {name}"
        hint = (
            suggestion(name, [*self._types, *TYPES]) or " The compiler describes only the types that the kernel uses."
        )
        raise DebugError(f"No {missing}.{hint}")


def definition(type: Type) -> str:
    """The type without its typedefs, and with the members of its structure or enumeration."""
    return declaration(_without_typedefs(type), spell=_spelled_out)


def _opencl_spelling(words: list[str]) -> str:
    """`unsigned short int` is `ushort`."""
    sizes = [word for word in dict.fromkeys(words) if word not in ("signed", "unsigned", "int")]
    name = " ".join(sizes) or "int"
    return f"u{name}" if "unsigned" in words else name


def _reachable(roots: Iterable[Type]) -> Iterable[Type]:
    pending, found = list(roots), {}
    while pending:
        type = pending.pop()
        if id(type) not in found:
            found[id(type)] = type
            pending += _parts(type)
    return found.values()


def _parts(type: Type) -> list[Type]:
    match type:
        case Typedef(type=inner) | ArrayType(element=inner) | PointerType(target=inner) if inner:
            return [inner]
        case StructType(members=members):
            return [member.type for member in members]
    return []


def _without_typedefs(type: Type) -> Type:
    match type := underlying(type):
        case PointerType(target=target) if target:
            return evolve(type, target=_without_typedefs(target))
        case ArrayType(element=element, is_vector=False):
            return evolve(type, element=_without_typedefs(element))
    return type


def _spelled_out(type: Type) -> str:
    if isinstance(type, EnumType):
        listed, expected = [], 0
        for name, value in type.enumerators:
            listed.append(name if value == expected else f"{name} = {value}")
            expected = value + 1
        return f"{type.name.removesuffix(' {...}')} {{{', '.join(listed)}}}"
    if isinstance(type, StructType):
        members = [f"{declaration(each.type, each.name, _spelled_out_if_nameless)};" for each in type.members]
        body = "\n".join(members or ["<incomplete type>"]).replace("\n", f"\n{_INDENT}")
        return f"{type.name.removesuffix(' {...}')} {{\n{_INDENT}{body}\n}}"
    return type.name


def _spelled_out_if_nameless(type: Type) -> str:
    return _spelled_out(type) if isinstance(type, StructType | EnumType) and not type.tag else type.name
