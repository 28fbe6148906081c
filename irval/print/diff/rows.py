"""A shader as the diff sees it: printed lines, each with what it says once numbering is taken away."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from functools import cache, lru_cache
from operator import attrgetter
from typing import NamedTuple, cast

from attrs import define, fields

from irval.ir import (
    Alu,
    Block,
    Call,
    Def,
    Deref,
    Function,
    If,
    Instr,
    Intrinsic,
    Jump,
    Loop,
    ParallelCopy,
    Phi,
    Register,
    RegisterRead,
    RegisterWrite,
    Shader,
    Src,
    Tex,
    Variable,
)
from irval.ir.cfg import implied_successors, predecessors, results
from irval.ir.fp_math import NO_FP_MATH
from irval.ir.index_defaults import telling_indices
from irval.print.printer import Columns, outline

TWIN_NUMBER = re.compile(r"[#@]\d+")  # Mesa numbers the variables that share a name, or have none.
_FIELD = re.compile(r"([^\s:]+): ?")
_DIVERGENCE = re.compile(r"^(?:con|div) ")
_UNSET = re.compile(r"(?:0|0x0+|false|none|\{(?:0x0+,? ?)+\})?")  # Mesa 25 stopped printing such fields.
# Fields that hold links or places, or that `_instruction` treats by itself.
_NOT_PLAIN = {"dest", "srcs", "line", "block", "prev", "next", "var", "targets", "callee", "value", "swizzle", "user"}
_NOT_PLAIN |= {"pred", "indices", "layout", "result_type", "flags", "fp_math"}
_WHOLE_VALUE = None, None  # What `_source` gives for one with no swizzle, offset or modifier.

Detail = tuple[Hashable, Hashable]
Name = tuple[str, str]
"""The function that a name is local to, and the name."""


@define(weakref_slot=False)
class Row:
    layout: str | Columns
    """The printed line, or how to print it if it is an instruction's."""
    line: int
    """In the user's file; 0 if unknown."""
    shape: Hashable
    """What the line says, without the numbers of values and blocks."""
    details: tuple[Detail, ...] = ()
    """Names and values of what only some Mesa versions, or only some dumps, print."""
    reads: tuple[object, ...] = ()
    """The values, blocks and variables that it names."""
    defines: tuple[object, ...] = ()
    function: str = ""
    """The `impl` line above it."""
    node: object = None
    """The instruction or `if` that it shows. Other nodes are among what it `defines`."""
    names: tuple[Name, ...] = ()
    """The numbered names of what it defines."""

    @property
    def text(self) -> str:
        return self.layout if isinstance(self.layout, str) else self.layout.line(cast(Instr, self.node))

    def scoped(self, name: str) -> Name:
        """Mesa numbers values and blocks by function, and variables through the whole shader."""
        return "" if TWIN_NUMBER.fullmatch(name) else self.function, name

    @property
    def names_blocks(self) -> bool:
        return any(isinstance(each, Block) for each in (*self.reads, *self.defines))


class _WrongEdges(NamedTuple):
    preds: bool
    succs: bool


def rows_of(shader: Shader, header: bool) -> list[Row]:
    """A row for each line that counts. Without `header`, only variables and function bodies do."""
    found = list(_rows(shader, header))
    function = ""
    for row in found:
        if isinstance(row.layout, str) and row.layout.startswith("impl "):
            function = row.layout
        row.function = function
        for defined in row.defines:
            if not isinstance(defined, Variable):
                row.names += ((function, repr(defined)),)
            elif twin := TWIN_NUMBER.search(defined.name):
                row.names += (row.scoped(twin[0]),)
    return found


def _rows(shader: Shader, header: bool) -> Iterator[Row]:
    wrong_edges = _wrong_edges(shader)
    order = {block: position for function in shader.impls for position, block in enumerate(function.blocks())}
    block = None
    for node, text in outline(shader):
        if isinstance(text, Columns):
            yield _instruction(cast(Instr, node), text, order)
            continue
        code, unnumbered = _code(text)
        if isinstance(node, Block):
            block = node
            yield _block(node, text, wrong_edges[node])
        elif isinstance(node, If):
            shape = "if", node.control, _source(node.condition)
            yield Row(text, node.line, shape, reads=tuple(_read_by(node.condition.value)), node=node)
        elif code.startswith("// succs:"):
            if block is not None and wrong_edges[block].succs:
                yield Row(text, block.succs_line, ("succs", len(block.succs)), reads=tuple(block.succs))
        elif isinstance(node, Function) and node.params is not None:
            if header:
                yield _declaration(node, text)
        elif isinstance(node, Register):
            yield Row(text, node.line, (node.bit_size, node.num_components, node.array_length), defines=(node,))
        elif isinstance(node, Variable | Loop):
            yield Row(text, node.line, unnumbered, defines=(node,))
        elif (field := _FIELD.match(code)) is None:
            if code:
                yield Row(text, 0, code)
        elif header and not _UNSET.fullmatch(code, field.end()):
            source = shader.source
            yield Row(text, source.header_lines.get(field[1], source.line) if source else 0, code)


@lru_cache(maxsize=10_000)
def _code(text: str) -> tuple[str, str]:
    """A line without its padding and its mark of divergence; and that without the numbers of variables too."""
    code = _DIVERGENCE.sub("", " ".join(text.split()))
    return code, " ".join(TWIN_NUMBER.sub("", code).split())


def _declaration(function: Function, text: str) -> Row:
    params = function.params or []
    shape = function.name, len(params), frozenset(function.flags) - {"entrypoint"}
    details: list[Detail] = []
    if "entrypoint" in function.flags:
        details.append(("entrypoint", True))
    if any(param.bit_size for param in params):
        details.append(("params", tuple(params)))
    return Row(text, function.line, shape, tuple(details))


def _block(block: Block, text: str, wrong: _WrongEdges) -> Row:
    shape: list[Hashable] = ["block"]
    reads: list[Block] = []
    if wrong.preds:
        shape.append(("preds", len(block.preds)))
        reads += block.preds
    if wrong.succs and block.first is None:  # A block with instructions has its successors on a line of their own.
        shape.append(("succs", len(block.succs)))
        reads += block.succs
    return Row(text, block.line, tuple(shape), _divergence(block.divergent), tuple(reads), (block,))


def _wrong_edges(shader: Shader) -> dict[Block, _WrongEdges]:
    """Edges that follow from the structure would only repeat its changes, so only the others are compared."""
    wrong = {}
    for function in shader.impls:
        blocks = [*function.blocks(), function.end_block]
        successors = implied_successors(function)
        for block, preds in predecessors(blocks, successors).items():
            wrong[block] = _WrongEdges(set(block.preds) != set(preds), block.succs != successors[block])
        wrong[function.end_block] = _WrongEdges(False, False)  # Its edges are never printed.
    return wrong


def _instruction(instr: Instr, columns: Columns, order: dict[Block, int]) -> Row:
    kind: type = type(instr)
    shape: list[Hashable] = [kind, _plain_fields(kind)(instr)]
    reads: list[object] = []
    for src in instr.srcs:
        if type(src) is Src and type(src.value) is Def and src.swizzle is None:  # As most are.
            shape.append(_WHOLE_VALUE)
            reads.append(src.value)
        else:
            shape.append(_source(src))
            reads += _read_by(src.value)
    details: tuple[Detail, ...] = ()
    if (dest := instr.dest) is not None:
        shape.append((dest.bit_size, dest.num_components))
        details = _divergence(dest.divergent)
        if isinstance(dest, RegisterWrite):
            shape.append((dest.channels, dest.access.offset))
            reads += _read_by(dest)
    match instr:
        case Alu():
            if instr.flags or instr.fp_math is not NO_FP_MATH:
                shape += _marks(instr)
        case Phi():
            reads = _phi_reads(instr, order)
        case Jump():
            reads += instr.targets
        case Intrinsic():
            shape.append(frozenset(telling_indices(instr).items()))
        case Deref():
            shape.append(frozenset(item for item in instr.layout.items() if item[1]))
            if instr.var is not None:
                shape.append(TWIN_NUMBER.sub("", instr.var.name))
                reads.append(instr.var)
        case Tex():
            shape.append((instr.flags, frozenset(item for item in instr.indices.items() if item[1])))
            details += (("result_type", instr.result_type),) if instr.result_type else ()
        case Call():
            shape.append(instr.callee.name)
        case ParallelCopy():
            shape.append(tuple((target.bit_size, target.num_components) for target in results(instr)))
    return Row(columns, instr.line, tuple(shape), details, tuple(reads), tuple(results(instr)), "", instr)


def _phi_reads(phi: Phi, order: dict[Block, int]) -> list[object]:
    """The order in which Mesa prints a phi's sources does not count."""
    reads: list[object] = []
    for src in sorted(phi.srcs, key=lambda src: order.get(src.pred, -1)):
        reads += [src.pred, *_read_by(src.value)]
    return [*reads, *_read_by(phi.dest)] if isinstance(phi.dest, RegisterWrite) else reads


def _marks(instr: Alu) -> list[Hashable]:
    """Empty if there are none. Mesa has two ways to print `exact`."""
    float_controls = frozenset(instr.fp_math.restrictions + instr.fp_math.preserved) - {"exact"}
    marks: list[Hashable] = [instr.exact, instr.flags - {"exact"}, float_controls]
    return marks if any(marks) else []


def _source(src: Src) -> Hashable:
    value = src.value
    swizzle = None if src.swizzle == tuple(range(value.num_components)) else src.swizzle
    offset = value.access.offset if isinstance(value, RegisterRead) else None
    kind: type = type(src)
    return (swizzle, offset) if kind is Src else (swizzle, offset, kind, _plain_fields(kind)(src))


def _read_by(value: Def) -> Iterator[Def]:
    """The value itself, or else a register and whatever indexes it."""
    while isinstance(value, (RegisterRead, RegisterWrite)):
        yield value.access.register
        if value.access.indirect is None:
            return
        value = value.access.indirect.value
    yield value


def _divergence(divergent: bool | None) -> tuple[Detail, ...]:
    return () if divergent is None else (("divergent", divergent),)


@cache
def _plain_fields(kind: type[Instr | Src]) -> Callable[[object], Hashable]:
    names = [field.name for field in fields(kind) if field.name not in _NOT_PLAIN]
    return attrgetter(*names) if names else lambda _: None
