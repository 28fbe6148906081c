"""A step for each line of control flow. Each function here takes the children of the grammar's rule of its name."""

from __future__ import annotations

from collections.abc import Callable

from lark import Token

import re
from irval.ir.nodes import If, Loop, Src
from irval.read.build import operands
from irval.read.build.assembler import Assembler
from irval.read.grammar.line_parser import Node, extent
from irval.read.build.line_shapes import Holes, Step

_EDGE_LIST = re.compile(r"(preds|succs)\s*:(?:(?!preds|succs).)*")
# Any other comment before the brace is just a comment.
_CONTROLS = {"flatten", "don't flatten", "divergent always taken", "unroll", "don't unroll"}


def edges(holes: Holes, *comments: Token) -> Step:
    lists = [
        (found[1] == "preds", holes.between(extent(comment)[0] + found.start(), extent(comment)[0] + found.end()))
        for comment in comments
        for found in _EDGE_LIST.finditer(comment)
    ]

    def step(to: Assembler, parts: list[str]) -> None:
        current = to.block or to.current_block()
        for are_preds, places in lists:
            named = [to.named_block(int(parts[at])) for at in places]
            if are_preds:
                current.preds, current.preds_line = named, to.line
            else:
                current.succs, current.succs_line = named, to.line

    return step


def block(holes: Holes, divergent: Token | None, name: Token, *comments: Token) -> Step:
    at, divergence, state_edges = holes.of(name), operands.divergence(divergent), edges(holes, *comments)

    def step(to: Assembler, parts: list[str]) -> None:
        to.open_block(int(parts[at]), divergence)
        state_edges(to, parts)

    return step


def _control(comment: Token | None) -> str:
    text = "" if comment is None else comment.strip("/* \t")
    return text if text in _CONTROLS else ""


def if_open(holes: Holes, condition: Node | Token, comment: Token | None) -> Step:
    make_condition, control = operands.operand(condition, holes), _control(comment)

    def step(to: Assembler, parts: list[str]) -> None:
        node = If(Src(make_condition(to, parts)), control=control)
        to.open_nested(node)
        node.condition.attach(node)
        if not isinstance(condition, Token):
            operands.attach_indirects(node)

    return step


def loop_open(_holes: Holes, divergent: Token | None, comment: Token | None) -> Step:
    divergence, control = operands.divergence(divergent), _control(comment)
    return lambda to, _parts: to.open_nested(Loop(divergent=divergence, control=control))


def else_open(_holes: Holes, brace: Token | None) -> Step:
    return lambda to, _parts: to.open_second_body(If, brace is not None)


def continue_open(_holes: Holes, brace: Token | None) -> Step:
    return lambda to, _parts: to.open_second_body(Loop, brace is not None)


def close(_holes: Holes, _brace: Token) -> Step:
    return lambda to, _parts: to.close()


STEPS: dict[str, Callable[..., Step]] = {
    make.__name__: make for make in (edges, block, if_open, loop_open, else_open, continue_open, close)
}
