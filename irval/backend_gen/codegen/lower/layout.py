"""Where variables lie in memory. Everything is packed at its natural alignment, and a boolean takes four bytes."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import Factory, define

from irval.backend_gen.codegen.scalar.form import UnsupportedError
from irval.ir import Deref, Shader, Type

_MAX_STRUCT_DEPTH = 64


def bytes_of(bit_size: int) -> int:
    return bit_size // 8 or 4


def aligned(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


@define
class Arena:
    """Hands out the bytes of one address space."""

    name: str
    limit: int
    size: int = 0

    def reserve(self, size: int) -> int:
        offset = self.size
        self.size += aligned(size, 4)
        if self.size > self.limit:
            raise UnsupportedError(f"the shader needs {self.size:,} bytes of {self.name}, and {self.limit:,} fit")
        return offset


@define
class Struct:
    members: dict[str, tuple[Type, int]] = Factory(dict)
    """The type and offset of each."""
    size: int = 0


class Layout:
    """Mesa prints no struct's members, so a struct holds just those that the shader names somewhere."""

    def __init__(self, shader: Shader) -> None:
        self._named: dict[Type, dict[str, Type]] = {}
        self._structs: dict[Type, Struct] = {}
        self._depth = 0
        for function in shader.impls:
            for instr in function.instructions():
                if isinstance(instr, Deref) and instr.kind == "struct" and instr.parent:
                    self._named.setdefault(instr.parent.type.bare, {}).setdefault(instr.member, instr.type)

    def struct(self, type: Type) -> Struct:
        type = type.bare
        if type not in self._structs:
            if self._depth > _MAX_STRUCT_DEPTH:
                raise UnsupportedError(f"`{type}` holds itself, or structs nest over {_MAX_STRUCT_DEPTH} deep")
            struct = Struct()
            self._depth += 1
            try:
                for name, member in self._named.get(type, {}).items():
                    struct.members[name] = member, struct.size
                    struct.size += aligned(self.size(member), 4)
            finally:
                self._depth -= 1
            self._structs[type] = struct
        return self._structs[type]

    def size(self, type: Type) -> int:
        count = 1
        while type.element is not None:
            count, type = count * type.length, type.element
        return count * (self.struct(type).size if type.kind == "struct" else bytes_of(type.bit_size))

    def vectors(self, type: Type) -> Iterator[tuple[Type, int]]:
        """Each scalar or vector inside a type, in order, with its offset."""
        pending = [(type, 0)]
        while pending:
            type, offset = pending.pop()
            if type.is_vector_or_scalar:
                yield type, offset
            elif type.element is not None:
                stride = self.size(type.element)
                pending += [(type.element, offset + n * stride) for n in reversed(range(type.length))]
            elif type.kind == "struct":
                pending += [(member, offset + at) for member, at in reversed(self.struct(type).members.values())]
