"""Making the step for a line, and remembering it for every later line of the same shape."""

from __future__ import annotations

from irval.ir.nodes import Instr
from irval.read.grammar.line_parser import parse_line
from irval.read.steps import control_flow, declarations, instructions
from irval.read.steps.line_shapes import Holes, Step, mask_of
from irval.read.steps.operands import attach_indirects
from irval.read.steps.shader_builder import ShaderBuilder

KNOWN: dict[tuple[str, ...] | str, Step] = {}
"""Steps by a line's fixed parts. A step that suits only one line is under that line's whole text."""

_MAKERS = declarations.STEPS | control_flow.STEPS | instructions.STEPS
_MOST_SHAPES = 30_000
_LONGEST_SHAPE = 1_000


def learn(line: str, parts: list[str]) -> Step:
    """Parse a line, and make and remember its step. Raises `LineError` if the line does not parse."""
    tree, holes = parse_line(line), Holes(mask_of(line), line)
    step = _MAKERS[tree.data](holes, *tree.children)
    if "+" in line and tree.data in instructions.STEPS:  # Perhaps an indexed register, `r1[0 + %2]`.
        step = _with_indirects(step)
    if len(line) <= _LONGEST_SHAPE:
        if len(KNOWN) >= _MOST_SHAPES:
            KNOWN.clear()
        KNOWN[tuple(parts[::2]) if holes.cover_only_numbers(tree) else line] = step
    return step


def _with_indirects(step: Step) -> Step:
    def with_indirects(builder: ShaderBuilder, parts: list[str]) -> None:
        step(builder, parts)
        added = builder.current_block().last
        assert isinstance(added, Instr)
        attach_indirects(added)

    return with_indirects
