"""The columns of a node. They are found by reading its line again, so that parsing need not keep any."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from lark import Token

from irval.ir.nodes import Block, Def, Function, If, Instr, Loop, Register, Src, Variable
from irval.ir.source import Source, Span
from irval.read.grammar.line_parser import parse_line
from irval.read.grammar.trees import LineError, Node, extent, tokens
from irval.read.log import mesa_errors
from irval.read.value_names import without_names, written_column

_LONGEST_LINE = 2_000  # Finding a node costs a walk of its line. In a longer line, a node's span is the whole line.
_RESULTS = {"dest", "old_dest", "register_dest"}
_WRAPPED_SOURCES = {"alu_src", "abs_src", "phi_src", "tex_src", "register"}
_NAMES = {"OPCODE", "INTRINSIC", "UNTYPED_TEX", "LOAD_CONST", "UNDEFINED", "PHI", "FUNCTION_NAME", "BLOCK", "REGISTER"}


def locate(source: Source, node: object) -> Span | None:
    """Where a node is in the user's file; None if it was not parsed from there.

    That is an instruction's operation, a source's operand, a value's size and name, or what a declaration names.
    """
    number = _line_of(node)
    if not number or source.numbers[source.position(number)] != number:
        return None
    whole = source.whole_line(number)
    line = source.lines[source.position(number)].lstrip()
    numbered = without_names(line)
    tree = _tree(numbered) if len(line) <= _LONGEST_LINE else None
    found = [] if tree is None else _tokens_of(node, tree)
    if not found:
        return whole
    start, end = (written_column(line, numbered, at) for at in (extent(found[0])[0], extent(found[-1])[1]))
    return Span(number, whole.column + start, whole.column + end)


def _line_of(node: object) -> int:
    if isinstance(node, Src):
        return node.user.line if node.user else 0
    if isinstance(node, Instr | Block | If | Loop | Variable | Function | Register):
        return node.line
    return node.instr.line if isinstance(node, Def) and node.instr else 0


@lru_cache(maxsize=4)
def _tree(line: str) -> Node | None:
    annotation = mesa_errors.error_start(line)
    try:
        return parse_line(line[:annotation] if annotation else line)
    except LineError:
        return None


def _is_result(item: Node | Token | None) -> bool:
    return item is not None and not isinstance(item, Token) and item.data in _RESULTS


def _sources(tree: Node) -> Iterator[Node | Token]:
    for child in tree.children:
        if isinstance(child, Token):
            if child.type == "VALUE":
                yield child
        elif child is not None and not _is_result(child):
            yield from [child] if child.data in _WRAPPED_SOURCES else _sources(child)


def _tokens_of(node: object, tree: Node) -> list[Token]:
    if isinstance(node, Src):
        srcs = node.user.srcs if isinstance(node.user, Instr) else [node]
        sources = list(_sources(tree))
        return tokens(sources[srcs.index(node)]) if node in srcs and len(sources) == len(srcs) else []
    if isinstance(node, Variable):
        return tokens(tree.children[0])[-2:] if tree.data == "variable" else []  # Its type and name.
    if isinstance(node, Def) and not isinstance(node, Register):
        return tokens(tree.children[0]) if _is_result(tree.children[0]) else []
    if isinstance(node, Instr) and tree.data in ("goto", "jump"):
        return []
    for child in tree.children:
        if isinstance(child, Token) and (child.type in _NAMES or child.type.startswith("DEREF_")):
            return [child]
    return []
