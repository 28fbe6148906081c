"""A step for each line of control flow. Each function here takes the children of the grammar's rule of its name."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from irval.ir.nodes import If, Loop, Src
from irval.read.grammar.trees import Node, extent
from irval.read.steps import operands
from irval.read.steps.line_shapes import Holes, Step
from irval.read.steps.shader_builder import ShaderBuilder

if TYPE_CHECKING:
    from lark import Token

_EDGE_LIST = re.compile(r"(preds|succs)\s*:(?:(?!preds|succs).)*")
# Any other comment before the brace is just a comment.
_CONTROLS = {"flatten", "don't flatten", "divergent always taken", "unroll", "don't unroll"}


def edges(holes: Holes, *comments: Token) -> Step:
    lists: list[tuple[bool, slice]] = []
    for comment in comments:
        start, _ = extent(comment)
        for found in _EDGE_LIST.finditer(comment):
            places = holes.between(start + found.start(), start + found.end())
            lists.append((found[1] == "preds", slice(places.start, places.stop, places.step)))

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        current = builder.block or builder.current_block()
        for are_preds, places in lists:
            named = []
            for number in parts[places]:
                named.append(builder.named_block(int(number)))
            if are_preds:
                current.preds, current.preds_line = named, builder.line
            else:
                current.succs, current.succs_line = named, builder.line

    return step


def block(holes: Holes, divergent: Token | None, name: Token, *comments: Token) -> Step:
    at, divergence = holes.of(name), operands.divergence(divergent)
    set_edges = edges(holes, *comments)

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        builder.open_block(int(parts[at]), divergence)
        set_edges(builder, parts)

    return step


def _control(comment: Token | None) -> str:
    text = "" if comment is None else comment.strip("/* \t")
    return text if text in _CONTROLS else ""


def if_open(holes: Holes, condition: Node | Token, comment: Token | None) -> Step:
    make_condition, control = operands.operand(condition, holes), _control(comment)

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        node = If(Src(make_condition(builder, parts)), control=control)
        builder.open_nested(node)
        node.condition.attach(node)
        if not isinstance(condition, str):
            operands.attach_indirects(node)

    return step


def loop_open(_holes: Holes, divergent: Token | None, comment: Token | None) -> Step:
    divergence, control = operands.divergence(divergent), _control(comment)
    return lambda builder, _parts: builder.open_nested(Loop(divergent=divergence, control=control))


def else_open(_holes: Holes, brace: Token | None) -> Step:
    return lambda builder, _parts: builder.open_second_body(If, brace is not None)


def continue_open(_holes: Holes, brace: Token | None) -> Step:
    return lambda builder, _parts: builder.open_second_body(Loop, brace is not None)


def close(_holes: Holes, _brace: Token) -> Step:
    return lambda builder, _parts: builder.close()


STEPS: dict[str, Callable[..., Step]] = {
    make.__name__: make for make in (edges, block, if_open, loop_open, else_open, continue_open, close)
}
