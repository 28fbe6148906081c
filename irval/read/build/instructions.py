"""A step for each kind of instruction. Each function here takes the children of the grammar's rule of its name.

A step reads its sources before it defines its result, as the machine would.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any, cast

from lark import Token

import re
from irval.ir import nodes
from irval.ir.indices import BARE
from irval.ir.nodes import Alu, Def, DerefKind, JumpKind, ModifiedSrc, Src
from irval.ir.types import FLOAT_FORMATS, PRECISIONS
from irval.read.build import operands
from irval.read.build.assembler import Assembler
from irval.read.grammar.line_parser import LineError, Node
from irval.read.build.indices import read_indices
from irval.read.build.operands import MakeDef, dest, operand
from irval.read.build.line_shapes import Holes, Step

_LAYOUT_FIELD = re.compile(r"(\w+)\s*=\s*([0-9]{1,20})")
_INTEGER = re.compile(r"-?[0-9]+")


def _srcs(makers: list[MakeDef], to: Assembler, parts: list[str]) -> list[Src]:
    return [Src(make(to, parts)) for make in makers]


def alu(holes: Holes, result: Node, opcode: Token, marks: Node, sources: Node, comment: Token | None) -> Step:
    op, fp_math = (
        str(opcode),
        "" if comment is None else "".join(comment[2:].split()).replace(",preserve", ", preserve"),
    )
    flags = frozenset("exact" if mark == "!" else mark[1:] for mark in marks.children)
    forms = [
        (source.children[1], operands.swizzle(source.children[2]), bool(source.children[0]), source.data == "abs_src")
        for source in sources.children
    ]
    if result.data != "register_dest" and all(isinstance(v, Token) and not (neg or ab) for v, _, neg, ab in forms):
        plain = [(holes.of(value), swizzle) for value, swizzle, _, _ in forms]
        return _plain_alu(op, flags, fp_math, plain, *operands.ssa_dest(result, holes))
    make_dest = dest(result, holes)
    makers = [(operand(value, holes), *rest) for value, *rest in forms]

    def step(to: Assembler, parts: list[str]) -> None:
        srcs = [
            ModifiedSrc(make(to, parts), swizzle, negate=negate, absolute=absolute)
            if negate or absolute
            else Src(make(to, parts), swizzle)
            for make, swizzle, negate, absolute in cast(list[Any], makers)
        ]
        to.add(Alu(make_dest(to, parts), srcs, op, flags, fp_math))

    return step


def _plain_alu(
    op: str,
    flags: frozenset[str],
    fp_math: str,
    sources: list[tuple[int, tuple[int, ...] | None]],
    dest_at: int,
    bit_size: int,
    components: int,
    divergent: bool | None,
) -> Step:
    """Most lines of most shaders come through here, so it spares the calls that the general step makes."""

    def step(to: Assembler, parts: list[str]) -> None:
        values, srcs = to.values, []
        for at, swizzle in sources:
            index = int(parts[at])
            srcs.append(Src(values.get(index) or to.value(index), swizzle))
        result = to.define(int(parts[dest_at]), bit_size, components, divergent)
        (to.block or to.current_block()).insert(Alu(result, srcs, op, flags, fp_math, line=to.line))

    return step


def const(holes: Holes, result: Node, _keyword: Token, components: Node, *_hints: Token) -> Step:
    make_dest = dest(result, holes)
    bit_size = 32 if result.data == "register_dest" else operands.ssa_dest(result, holes)[1]
    # For each component its place, or 0 and its bits if they are written out, and so are part of the shape.
    forms = [(holes.of(c), 0) if c.type == "HEX" else (0, _number_bits(c, bit_size)) for c in components.children]

    def step(to: Assembler, parts: list[str]) -> None:
        values = [int(parts[at][2:].partition("=")[0], 16) if at else bits for at, bits in forms]
        to.add(nodes.Const(make_dest(to, parts), tuple(values)))

    return step


def _number_bits(token: Token, bit_size: int) -> int:
    """Mesa writes booleans as words; people also write `-1` and `0.5`."""
    if token in ("true", "false"):
        return (1 << bit_size) - 1 if token == "true" else 0
    if _INTEGER.fullmatch(token.removeprefix("+")):
        number = int(token)
        if number < -(1 << bit_size >> 1):
            raise LineError.at(token, f"{number} does not fit in {bit_size} bits")
        return number + (1 << bit_size) if number < 0 else number
    try:
        return int.from_bytes(struct.pack(FLOAT_FORMATS[bit_size], float(token)), "little")
    except (KeyError, OverflowError):
        raise LineError.at(token, f"{token[:60]} is not a float of {bit_size} bits") from None


def undef(holes: Holes, result: Node, _keyword: Token) -> Step:
    make_dest = dest(result, holes)
    return lambda to, parts: to.add(nodes.Undef(make_dest(to, parts)))


def phi(holes: Holes, result: Node, _keyword: Token, *sources: Node) -> Step:
    make_dest = dest(result, holes)
    forms = [(holes.of(source.children[0]), operand(source.children[1], holes)) for source in sources]

    def step(to: Assembler, parts: list[str]) -> None:
        srcs = [nodes.PhiSrc(make(to, parts), pred=to.named_block(int(parts[at]))) for at, make in forms]
        to.add(nodes.Phi(make_dest(to, parts), srcs))

    return step


def _deref(
    holes: Holes,
    result: Node,
    kind: DerefKind,
    sources: list[Node | Token],
    pointee: Token,
    tail: tuple[Token, ...],
    name: str = "",
    const_index: int | None = None,
) -> Step:
    """`name` is the variable's or the member's."""
    make_dest, makers = dest(result, holes), [operand(source, holes) for source in sources]
    words = " ".join(pointee[1:-1].replace("|", " | ").split()).replace(" | ", "|").split() or [""]
    modes = tuple(words.pop(0).split("|")) if len(words) > 1 and "<" not in words[0] else ()
    precision = words.pop(0) if len(words) > 1 and words[0] in PRECISIONS else ""
    type_ = operands.named_type(" ".join(words), pointee)
    layout = {field: int(number) for each in tail if kind == "cast" for field, number in _LAYOUT_FIELD.findall(each)}
    remarks = tuple(each[1:-1] for each in tail if each.type == "REMARK" and not (kind == "cast" and "=" in each))
    member = name if kind == "struct" else ""

    def step(to: Assembler, parts: list[str]) -> None:
        srcs = _srcs(makers, to, parts)
        var = to.variable(name, type_, "|".join(modes)) if kind == "var" else None
        fields = (kind, modes, type_, var, const_index, member, dict(layout), precision, remarks)
        to.add(nodes.Deref(make_dest(to, parts), srcs, *fields))

    return step


def deref_var(holes: Holes, result: Node, _keyword: Token, variable: Token, pointee: Token, *tail: Token) -> Step:
    return _deref(holes, result, "var", [], pointee, tail, " ".join(variable[1:].split()))


def deref_array(
    holes: Holes, result: Node, keyword: Token, parent: Node | Token, index: Node | Token, pointee: Token, *tail: Token
) -> Step:
    kind: DerefKind = "array" if keyword == "deref_array" else "ptr_as_array"
    if isinstance(index, Token) and index.type == "WILDCARD":
        return _deref(holes, result, "array_wildcard", [parent], pointee, tail)
    if isinstance(index, Token) and index.type == "INTEGER":
        return _deref(holes, result, kind, [parent], pointee, tail, const_index=int(index))
    return _deref(holes, result, kind, [parent, index], pointee, tail)


def deref_struct(
    holes: Holes, result: Node, _keyword: Token, parent: Node | Token, member: Token, pointee: Token, *tail: Token
) -> Step:
    return _deref(holes, result, "struct", [parent], pointee, tail, member[2:].strip())


def deref_cast(
    holes: Holes, result: Node, _keyword: Token, _cast: Token, parent: Node | Token, pointee: Token, *tail: Token
) -> Step:
    return _deref(holes, result, "cast", [parent], pointee, tail)


def intrinsic(holes: Holes, result: Node | None, name: Token, *groups: Node | Token) -> Step:
    op, make_dest = str(name), None if result is None else dest(result, holes)
    lists = [group for group in groups if not isinstance(group, Token)]
    kinds = [group.data for group in lists if group.children]
    if len(lists) > 2 or kinds not in ([], ["operands"], ["indices"], ["operands", "indices"]):
        raise LineError.at(name, "expected at most a list of sources and then a list of indices after this")
    items = {group.data: group.children for group in lists if group.children}
    makers = [operand(source, holes) for source in items.get("operands", [])]
    indices = read_indices(op, items.get("indices", []), [group for group in groups if isinstance(group, Token)])

    def step(to: Assembler, parts: list[str]) -> None:
        srcs = _srcs(makers, to, parts)
        to.add(nodes.Intrinsic(make_dest and make_dest(to, parts), srcs, op, indices.copy()))

    return step


def tex(holes: Holes, result: Node, *items: Node | Token | None) -> Step:
    make_dest = dest(result, holes)
    op = dest_type = ""
    forms: list[tuple[MakeDef, str]] = []
    indices: dict[str, int] = {}
    offsets: tuple[tuple[int, int], ...] = ()
    flags: tuple[str, ...] = ()
    for item in filter(None, items):
        if not isinstance(item, Token):
            *values, role = item.children
            if item.data == "tex_src":
                forms.append((operand(values[0], holes), role[1:-1].strip()))
            else:
                offsets = tuple((int(offset.children[0]), int(offset.children[1])) for offset in values)
        elif item.type == "TEX_INDEX":
            number, _, what = item[:-1].partition("(")
            indices[what.strip()] = int(number)
        elif item.type == "TEX_FLAG":
            flags += (str(item),)
        elif item.type == "TEX_TYPE":
            dest_type = item[1:-1].strip()
        else:
            op = "tex_prefetch" if item.type == "PREFETCH" else str(item)

    def step(to: Assembler, parts: list[str]) -> None:
        srcs = [nodes.TexSrc(make(to, parts), kind=kind) for make, kind in forms]
        to.add(nodes.Tex(make_dest(to, parts), srcs, op, dest_type, indices.copy(), offsets, flags))

    return step


def call(holes: Holes, keyword: Token, name: Token, pointer: Node | None, *args: Node | Token) -> Step:
    makers = [operand(source, holes) for source in [*(pointer.children if pointer else ()), *args]]
    if keyword != "call":  # Mesa 26's cooperative-matrix calls take other arguments than their callee does.
        op = str(keyword)
        return lambda to, parts: to.add(nodes.Intrinsic(None, _srcs(makers, to, parts), op, {str(name): BARE}))
    named = nodes.Function(str(name), params=None)
    return lambda to, parts: to.add_call(nodes.Call(named, _srcs(makers, to, parts), pointer is not None))


def jump(_holes: Holes, keyword: Token) -> Step:
    kind = cast(JumpKind, str(keyword))
    return lambda to, _parts: to.add(nodes.Jump(kind))


def goto(holes: Holes, _keyword: Token, target: Token, condition: Node | Token | None, other: Token | None) -> Step:
    places = [holes.of(block) for block in (target, other) if block is not None]
    makers = [] if condition is None else [operand(condition, holes)]
    kind: JumpKind = "goto_if" if makers else "goto"
    return lambda to, parts: to.add(
        nodes.Jump(kind, [to.named_block(int(parts[at])) for at in places], _srcs(makers, to, parts))
    )


def parallel_copy(holes: Holes, *copies: Node) -> Step:
    def handle(node: Node | Token) -> Token | None:
        return node.children[0] if not isinstance(node, Token) and node.data == "handle" else None

    targets, sources = zip(*(copy.children for copy in copies), strict=True)
    from_register = tuple(handle(source) is not None for source in sources)
    makers = [operand(handle(source) or source, holes) for source in sources]
    forms = [(operand(reg, holes), True) if (reg := handle(each)) else (dest(each, holes), False) for each in targets]

    def step(to: Assembler, parts: list[str]) -> None:
        srcs = _srcs(makers, to, parts)
        made = [Src(make(to, parts)) if is_handle else make(to, parts) for make, is_handle in forms]
        instr = nodes.ParallelCopy(srcs + [each for each in made if isinstance(each, Src)], made, from_register)
        to.add(instr)
        for each in made:
            if isinstance(each, Def):
                each.instr = instr

    return step


STEPS: dict[str, Callable[..., Step]] = {
    make.__name__: make
    for make in (
        *(alu, const, undef, phi, intrinsic, tex, call, jump, goto, parallel_copy),
        *(deref_var, deref_array, deref_struct, deref_cast),
    )
}
