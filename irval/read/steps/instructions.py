"""A step for each kind of instruction. Each function here takes the children of the grammar's rule of its name.

A step looks up its sources before it defines its result, so in `%1 = iadd %1, %2` the source is an earlier `%1`.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, cast

from irval.ir import nodes
from irval.ir.fp_math import NO_FP_MATH, FpMath
from irval.ir.index_values import BARE, AluType
from irval.ir.nodes import Alu, Def, DerefKind, JumpKind, ModifiedSrc, Src
from irval.ir.types import FLOAT_FORMATS, PRECISIONS, Type
from irval.read.grammar.trees import LineError, Node
from irval.read.steps import operands
from irval.read.steps.indices import may_end_in_stray_parenthesis, read_indices
from irval.read.steps.line_shapes import Holes, Step
from irval.read.steps.operands import MakeDef, dest, operand
from irval.read.steps.plain_alu import plain_alu
from irval.read.steps.shader_builder import ShaderBuilder

if TYPE_CHECKING:
    from lark import Token

_LAYOUT_FIELD = re.compile(r"(\w+)\s*=\s*([0-9]{1,20})")
_INTEGER = re.compile(r"-?[0-9]+")


class _AluSource(NamedTuple):
    operand: Node | Token
    swizzle: tuple[int, ...] | None
    negate: bool
    absolute: bool

    @classmethod
    def read(cls, node: Node) -> _AluSource:
        minus, value, swizzle = node.children
        return cls(value, operands.swizzle(swizzle), minus is not None, node.data == "abs_src")

    def reading(self, value: Def) -> Src:
        if self.negate or self.absolute:
            return ModifiedSrc(value, self.swizzle, negate=self.negate, absolute=self.absolute)
        return Src(value, self.swizzle)


def alu(holes: Holes, result: Node, opcode: Token, marks: Node, listed: Node, comment: Token | None) -> Step:
    op, fp_math = str(opcode), _fp_math(comment)
    flags = frozenset("exact" if mark == "!" else mark.removeprefix(".") for mark in marks.children)
    sources = [_AluSource.read(node) for node in listed.children]
    plain_sources = [
        (holes.of(source.operand), source.swizzle)
        for source in sources
        if isinstance(source.operand, str) and not source.negate and not source.absolute
    ]
    if len(plain_sources) == len(sources) and result.data != "register_dest":
        return plain_alu(op, flags, fp_math, plain_sources, operands.ssa_dest(result, holes))
    make_dest = dest(result, holes)
    makers = [operand(source.operand, holes) for source in sources]

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        srcs = [source.reading(make(builder, parts)) for source, make in zip(sources, makers, strict=True)]
        builder.add(Alu(make_dest(builder, parts), srcs, op, flags, fp_math))

    return step


def _fp_math(comment: Token | None) -> FpMath:
    return NO_FP_MATH if comment is None else FpMath.parse(comment)


def const(holes: Holes, result: Node, _keyword: Token, components: Node, *_hints: Token) -> Step:
    make_dest = dest(result, holes)
    bit_size = 32 if result.data == "register_dest" else operands.ssa_dest(result, holes).bit_size
    # A hexadecimal component is a hole, and differs from line to line. Any other is part of the shape.
    fixed = [0 if token.type == "HEX" else _number_bits(token, bit_size) for token in components.children]
    places = [
        (component, holes.of(token)) for component, token in enumerate(components.children) if token.type == "HEX"
    ]

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        values = fixed.copy()
        for component, at in places:
            values[component] = _hex_bits(parts[at])
        builder.add(nodes.Const(make_dest(builder, parts), tuple(values)))

    return step


@lru_cache(maxsize=1024)
def _hex_bits(text: str) -> int:
    """Of a constant such as `0x3f800000 = 1.000000`."""
    return int(text.removeprefix("0x").partition("=")[0], 16)


def _number_bits(token: Token, bit_size: int) -> int:
    """Mesa writes booleans as words; people also write `-1` and `0.5`."""
    if token in ("true", "false"):
        return (1 << bit_size) - 1 if token == "true" else 0
    if _INTEGER.fullmatch(token.removeprefix("+")):
        number = int(token)
        if number < -(2**bit_size // 2):
            raise LineError.at(token, f"{number} does not fit in {bit_size} bits")
        return number + (1 << bit_size) if number < 0 else number
    try:
        return int.from_bytes(struct.pack(FLOAT_FORMATS[bit_size], float(token)), "little")
    except (KeyError, OverflowError):
        raise LineError.at(token, f"{token[:60]} is not a float of {bit_size} bits") from None


def undef(holes: Holes, result: Node, _keyword: Token) -> Step:
    make_dest = dest(result, holes)
    return lambda builder, parts: builder.add(nodes.Undef(make_dest(builder, parts)))


def phi(holes: Holes, result: Node, _keyword: Token, *sources: Node) -> Step:
    make_dest = dest(result, holes)
    incoming = [(holes.of(source.children[0]), operand(source.children[1], holes)) for source in sources]

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        srcs = [nodes.PhiSrc(make(builder, parts), pred=builder.named_block(int(parts[at]))) for at, make in incoming]
        builder.add(nodes.Phi(make_dest(builder, parts), srcs))

    return step


def _deref(
    holes: Holes,
    result: Node,
    kind: DerefKind,
    sources: list[Node | Token],
    pointee: Token,
    tail: tuple[Token, ...],
    member: str = "",
    variable: Callable[[list[str]], str] | None = None,
    const_index: int | None = None,
) -> Step:
    """`variable` gives the variable's name from a line's parts."""
    make_dest, make_srcs = dest(result, holes), operands.sources(sources, holes)
    modes, precision, type_ = _pointee(pointee)
    layout: dict[str, int] = {}
    remarks: tuple[str, ...] = ()
    for remark in tail:
        if kind == "cast" and "=" in remark:
            layout |= {key: int(number) for key, number in _LAYOUT_FIELD.findall(remark)}
        elif remark.type == "REMARK":
            remarks += (remark[1:-1],)
    mode = "|".join(modes)

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        srcs = make_srcs(builder, parts) if sources else []
        var = builder.variable(variable(parts), type_, mode) if variable else None
        value = make_dest(builder, parts)
        builder.add(
            nodes.Deref(value, srcs, kind, modes, type_, var, const_index, member, layout.copy(), precision, remarks)
        )

    return step


def _pointee(token: Token) -> tuple[tuple[str, ...], str, Type]:
    """The modes, precision and type in `(ssbo|global highp vec4)`."""
    words = "|".join(piece.strip() for piece in token[1:-1].split("|")).split()
    modes = tuple(words.pop(0).split("|")) if len(words) > 1 and "<" not in words[0] else ()
    precision = words.pop(0) if len(words) > 1 and words[0] in PRECISIONS else ""
    return modes, precision, operands.named_type(" ".join(words), token)


def deref_var(holes: Holes, result: Node, _keyword: Token, variable: Token, pointee: Token, *tail: Token) -> Step:
    name = holes.name(" ".join(variable.removeprefix("&").split()), variable)
    return _deref(holes, result, "var", [], pointee, tail, variable=name)


def deref_array(
    holes: Holes, result: Node, keyword: Token, parent: Node | Token, index: Node | Token, pointee: Token, *tail: Token
) -> Step:
    kind: DerefKind = "array" if keyword == "deref_array" else "ptr_as_array"
    if isinstance(index, str) and index.type == "WILDCARD":
        return _deref(holes, result, "array_wildcard", [parent], pointee, tail)
    if isinstance(index, str) and index.type == "INTEGER":
        return _deref(holes, result, kind, [parent], pointee, tail, const_index=int(index))
    return _deref(holes, result, kind, [parent, index], pointee, tail)


def deref_struct(
    holes: Holes, result: Node, _keyword: Token, parent: Node | Token, member: Token, pointee: Token, *tail: Token
) -> Step:
    return _deref(holes, result, "struct", [parent], pointee, tail, member.removeprefix("->").strip())


def deref_cast(
    holes: Holes, result: Node, _keyword: Token, _cast: Token, parent: Node | Token, pointee: Token, *tail: Token
) -> Step:
    return _deref(holes, result, "cast", [parent], pointee, tail)


def intrinsic(holes: Holes, result: Node | None, name: Token, *groups: Node | Token) -> Step:
    op = str(name)
    make_dest = None if result is None else dest(result, holes)
    lists = [group for group in groups if not isinstance(group, str)]
    if any(group.data == "stray" for group in lists) and not may_end_in_stray_parenthesis(op):
        raise LineError.at(name, "this instruction has a `)` that closes nothing")
    kinds = [group.data for group in lists if group.children]
    if len(lists) > 2 or kinds not in ([], ["operands"], ["indices"], ["operands", "indices"]):
        raise LineError.at(name, "expected at most a list of sources and then a list of indices after this")
    items = {group.data: group.children for group in lists if group.children}
    make_srcs = operands.sources(items.get("operands", []), holes)
    indices = read_indices(op, items.get("indices", []), [group for group in groups if isinstance(group, str)])

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        srcs = make_srcs(builder, parts)
        value = None if make_dest is None else make_dest(builder, parts)
        builder.add(nodes.Intrinsic(value, srcs, op, indices.copy()))

    return step


def tex(holes: Holes, result: Node, *items: Node | Token | None) -> Step:
    make_dest = dest(result, holes)
    op = ""
    result_type = None
    sources: list[tuple[MakeDef, str]] = []
    indices: dict[str, int] = {}
    offsets: tuple[tuple[int, int], ...] = ()
    flags: tuple[str, ...] = ()
    for item in filter(None, items):
        if not isinstance(item, str):
            *values, role = item.children
            if item.data == "tex_src":
                sources.append((operand(values[0], holes), role[1:-1].strip()))
            else:
                offsets = tuple((int(offset.children[0]), int(offset.children[1])) for offset in values)
        elif item.type == "TEX_INDEX":
            number, _, what = item[:-1].partition("(")
            indices[what.strip()] = int(number)
        elif item.type == "TEX_FLAG":
            flags += (str(item),)
        elif item.type == "TEX_TYPE":
            type_name = item[1:-1].strip()
            result_type = AluType.parse(type_name) or AluType(type_name)
        else:
            op = "tex_prefetch" if item.type == "PREFETCH" else str(item)

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        srcs = [nodes.TexSrc(make(builder, parts), kind=kind) for make, kind in sources]
        builder.add(nodes.Tex(make_dest(builder, parts), srcs, op, result_type, indices.copy(), offsets, flags))

    return step


def call(holes: Holes, keyword: Token, name: Token, pointer: Node | None, *args: Node | Token) -> Step:
    make_srcs = operands.sources([*(pointer.children if pointer else ()), *args], holes)
    if keyword != "call":  # Mesa 26's cooperative-matrix calls take other arguments than their callee does.
        op = str(keyword)
        return lambda builder, parts: builder.add(
            nodes.Intrinsic(None, make_srcs(builder, parts), op, {str(name): BARE})
        )
    named = nodes.Function(str(name), params=None)
    return lambda builder, parts: builder.add_call(nodes.Call(named, make_srcs(builder, parts), pointer is not None))


def jump(_holes: Holes, keyword: Token) -> Step:
    kind = cast(JumpKind, str(keyword))
    return lambda builder, _parts: builder.add(nodes.Jump(kind))


def goto(holes: Holes, _keyword: Token, target: Token, condition: Node | Token | None, other: Token | None) -> Step:
    places = [holes.of(block) for block in (target, other) if block is not None]
    make_srcs = operands.sources([] if condition is None else [condition], holes)
    kind: JumpKind = "goto" if condition is None else "goto_if"
    return lambda builder, parts: builder.add(
        nodes.Jump(kind, [builder.named_block(int(parts[at])) for at in places], make_srcs(builder, parts))
    )


def parallel_copy(holes: Holes, *copies: Node) -> Step:
    targets, sources = zip(*(copy.children for copy in copies), strict=True)
    from_register = tuple(_handle(source) is not None for source in sources)
    make_srcs = operands.sources([_handle(source) or source for source in sources], holes)
    target_makers = [_copy_target(target, holes) for target in targets]

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        srcs = make_srcs(builder, parts)
        made = [make(builder, parts) for make in target_makers]
        handles = [target for target in made if isinstance(target, Src)]
        instr = nodes.ParallelCopy(srcs + handles, made, from_register)
        builder.add(instr)
        for target in made:
            if isinstance(target, Def):
                target.instr = instr

    return step


def _handle(node: Node | Token) -> Token | None:
    """The `%1` of `*%1`, a register's handle. None for any other operand."""
    return node.children[0] if not isinstance(node, str) and node.data == "handle" else None


def _copy_target(node: Node, holes: Holes) -> Callable[[ShaderBuilder, list[str]], Def | Src]:
    handle = _handle(node)
    if handle is None:
        return dest(node, holes)
    make_handle = operand(handle, holes)
    return lambda builder, parts: Src(make_handle(builder, parts))


STEPS: dict[str, Callable[..., Step]] = {
    make.__name__: make
    for make in (
        *(alu, const, undef, phi, intrinsic, tex, call, jump, goto, parallel_copy),
        *(deref_var, deref_array, deref_struct, deref_cast),
    )
}
