"""Turning the trees of results and operands into functions that build them for any line of the same shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from irval.ir.nodes import Def, If, Instr, RegisterAccess, RegisterRead, RegisterWrite, Src
from irval.ir.types import Type
from irval.read.grammar.trees import LineError, Node
from irval.read.limits import MAX_TYPE_NESTING
from irval.read.steps.line_shapes import Holes
from irval.read.steps.shader_builder import ShaderBuilder

if TYPE_CHECKING:
    from lark import Token

MakeDef = Callable[[ShaderBuilder, list[str]], Def]

_CHANNELS = {letter: at for letters in ("xyzw", "abcdefghijklmnop") for at, letter in enumerate(letters)}


class SsaDest(NamedTuple):
    """A result such as `div 32x4 %5`. `at` is the place of its number in a line's parts."""

    at: int
    bit_size: int
    components: int
    divergent: bool | None


def divergence(token: Token | None) -> bool | None:
    return None if token is None else token == "div"


def size(token: Token) -> tuple[int, int]:
    """Bits and components, from `32` or `32x4`."""
    bits, _, components = token.partition("x")
    return int(bits), 0 if components == "??" else int(components or 1)


def old_size(vec: Token, bits: Token) -> tuple[int, int]:
    """Bits and components, from the `vec4 32` of Mesa before 23.2."""
    return size(bits)[0], 0 if vec == "error" else int(vec.removeprefix("vec"))


def channels(letters: str) -> tuple[int, ...] | None:
    """The components that letters such as `xzz` name. None if some letter names no component."""
    known = tuple(_CHANNELS[letter] for letter in letters if letter in _CHANNELS)
    return known if len(known) == len(letters) else None


def swizzle(token: Token | None) -> tuple[int, ...] | None:
    return None if token is None else channels(token[1:])


def global_index(name: Token) -> int | None:
    """The number in `gr0`, which is part of the line's shape. None for a register such as `r0`."""
    return int(name.removeprefix("gr")) if name.startswith("gr") else None


def named_type(name: str, token: Token) -> Type:
    if name.count("[") > MAX_TYPE_NESTING:
        raise LineError.at(token, f"this type has more than {MAX_TYPE_NESTING} dimensions, which is irval's limit")
    return Type.named(name)


def ssa_dest(node: Node, holes: Holes) -> SsaDest:
    if node.data == "dest":
        divergent, size_token, value = node.children
        return SsaDest(holes.of(value), *size(size_token), divergence(divergent))
    vec, bits, divergent, value = node.children
    return SsaDest(holes.of(value), *old_size(vec, bits), divergence(divergent))


def dest(node: Node, holes: Holes) -> MakeDef:
    if node.data != "register_dest":
        at, bit_size, components, divergent = ssa_dest(node, holes)
        return lambda builder, parts: builder.define(int(parts[at]), bit_size, components, divergent)
    make_access, written = _access(node.children[0], holes), swizzle(node.children[1])

    def write(builder: ShaderBuilder, parts: list[str]) -> Def:
        access = make_access(builder, parts)
        return RegisterWrite(access.register.bit_size, access.register.num_components, access=access, channels=written)

    return write


def operand(node: Node | Token, holes: Holes, depth: int = 0) -> MakeDef:
    if isinstance(node, str):
        at = holes.of(node)
        return lambda builder, parts: builder.values[int(parts[at])]
    make_access = _access(node, holes, depth)

    def read(builder: ShaderBuilder, parts: list[str]) -> Def:
        access = make_access(builder, parts)
        return RegisterRead(access.register.bit_size, access.register.num_components, access=access)

    return read


def sources(nodes: Sequence[Node | Token], holes: Holes) -> Callable[[ShaderBuilder, list[str]], list[Src]]:
    makers = [operand(node, holes) for node in nodes]
    places = [holes.of(node) for node in nodes if isinstance(node, str)]

    def with_registers(builder: ShaderBuilder, parts: list[str]) -> list[Src]:
        return [Src(make(builder, parts)) for make in makers]

    def only_values(builder: ShaderBuilder, parts: list[str]) -> list[Src]:
        srcs = []
        for at in places:  # For so few items, a comprehension would take longer.
            srcs.append(Src(builder.values[int(parts[at])]))
        return srcs

    return only_values if len(places) == len(nodes) else with_registers


def _access(node: Node, holes: Holes, depth: int = 0) -> Callable[[ShaderBuilder, list[str]], RegisterAccess]:
    name, offset, indirect = node.children
    if depth > MAX_TYPE_NESTING:
        raise LineError.at(
            name, f"registers index each other more than {MAX_TYPE_NESTING} deep, which is irval's limit"
        )
    at, index = holes.of(name), global_index(name)
    base = None if offset is None else int(offset)
    make_indirect = None if indirect is None else operand(indirect, holes, depth + 1)

    def access(builder: ShaderBuilder, parts: list[str]) -> RegisterAccess:
        register = builder.register(int(parts[at])) if index is None else builder.global_register(index)
        return RegisterAccess(register, base, None if make_indirect is None else Src(make_indirect(builder, parts)))

    return access


def attach_indirects(user: Instr | If) -> None:
    """Make `user` the user of the `%2` in each of its operands like `r1[0 + %2]`."""
    pending = [user.condition.value] if isinstance(user, If) else [user.dest, *(src.value for src in user.srcs)]
    for value in pending:
        if isinstance(value, RegisterRead | RegisterWrite) and value.access.indirect is not None:
            value.access.indirect.attach(user)
            pending.append(value.access.indirect.value)
