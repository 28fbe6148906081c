"""What the user states of a shader because its text does not show it. A statement is one string, as in `FORMS`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from attrs import Factory, define

from irval.errors import InputError
from irval.ir import Type

FORMS = """\
struct S { vec4 a; float[2] b; }     every member, in order; `vec4 a at 16;` adds its offset
stride float[2] = 16                 the explicit stride of an array type, or 0 for none
texture 1 = 2DArray                  the shape of texture 1, of the instruction `%7`, or of `*`, all others
variable v.descriptor_set = 1        a field of a variable's `data`
constants = 00 00 80 3f              the bytes of the shader's constant data, in hexadecimal
guess                                let irval choose whatever is not stated"""

_NUMBER = r"(-?\d{1,10})"
_STRUCT = re.compile(r"struct\s+([^{}]*?)\s*\{([^{}]*)\};?")
_MEMBER = re.compile(rf"(.+?)\s+([^\s\[\]]+)(?:\s+at\s+{_NUMBER})?")
_STRIDE = re.compile(r"stride\s+(\S.*\](?:#\d+)?)\s*=\s*(\d{1,9})")
_TEXTURE = re.compile(r"texture\s+(\d+|%\w+|\*)\s*=\s*(\w+)")
_CONSTANTS = re.compile(r"constants\s*=((?:\s*[0-9a-fA-F]{2})+)", re.ASCII)
_VARIABLE = re.compile(rf"variable\s+(.+)\.([a-z_0-9]+)\s*=\s*{_NUMBER}")


class StatedMember(NamedTuple):
    name: str
    type: Type
    offset: int | None = None


@define
class Facts:
    structs: dict[str, tuple[StatedMember, ...]] = Factory(dict)
    strides: dict[str, int] = Factory(dict)
    textures: dict[str, Type] = Factory(dict)
    """A sampler type of the stated shape, for `1`, `%7` or `*`."""
    variables: dict[str, dict[str, int]] = Factory(dict)
    constants: bytes | None = None
    may_guess: bool = False

    @classmethod
    def parse(cls, statements: Iterable[str]) -> Facts:
        facts = cls()
        for statement in statements:
            facts._add(statement.strip())
        return facts

    def _add(self, statement: str) -> None:
        if statement == "guess":
            self.may_guess = True
        elif found := _STRUCT.fullmatch(statement):
            self.structs[found[1]] = read_members(found[1], found[2].split(";"))
        elif found := _STRIDE.fullmatch(statement):
            self.strides[found[1]] = int(found[2])
        elif found := _TEXTURE.fullmatch(statement):
            self.textures[found[1]] = _texture_shape(found[2])
        elif found := _VARIABLE.fullmatch(statement):
            self.variables.setdefault(found[1], {})[found[2]] = int(found[3])
        elif found := _CONSTANTS.fullmatch(statement):
            self.constants = bytes.fromhex(found[1])
        else:
            raise InputError(f"cannot read the statement `{statement}`. These can be stated:\n{FORMS}")


def read_members(struct: str, declarations: Iterable[str]) -> tuple[StatedMember, ...]:
    members = []
    for declaration in filter(None, map(str.strip, declarations)):
        found = _MEMBER.fullmatch(declaration)
        if found is None:
            raise InputError(f"cannot read the member `{declaration}` of struct {struct}; write it as `float[2] b`")
        members.append(StatedMember(found[2], Type.named(found[1]), int(found[3]) if found[3] else None))
    return tuple(members)


def _texture_shape(word: str) -> Type:
    shape = Type.named("sampler" + word.removeprefix("sampler"))
    if not shape.dim:
        raise InputError(f"`{word}` is no shape of a texture; write it as GLSL does: 2D, 2DArray, Cube, 2DMS, Buffer")
    return shape
