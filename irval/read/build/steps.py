"""Making the step for a line, and remembering it for every later line of the same shape."""

from __future__ import annotations

from irval.ir.nodes import Instr
from irval.read.build import declarations
from irval.read.build import instructions
from irval.read.build import structure
from irval.read.build.assembler import Assembler
from irval.read.grammar.line_parser import parse_line
from irval.read.build.operands import attach_indirects
from irval.read.build.line_shapes import Holes, Step, mask_of

KNOWN: dict[tuple[str, ...] | str, Step] = {}
"""By a line's fixed parts, or by its whole text where that does not stand for its shape."""

_MAKERS = declarations.STEPS | structure.STEPS | instructions.STEPS
_MOST_SHAPES, _LONGEST_SHAPE = 30_000, 1_000


def learn(line: str, parts: list[str]) -> Step:
    """Raises `LineError` if the line does not parse."""
    tree, holes = parse_line(line), Holes(mask_of(line), line)
    step = _MAKERS[tree.data](holes, *tree.children)
    if "+" in line and tree.data in instructions.STEPS:
        step = _with_indirects(step)
    if len(line) <= _LONGEST_SHAPE:
        if len(KNOWN) >= _MOST_SHAPES:
            KNOWN.clear()
        KNOWN[tuple(parts[::2]) if holes.generalize(tree) else line] = step
    return step


def _with_indirects(step: Step) -> Step:
    def with_indirects(to: Assembler, parts: list[str]) -> None:
        step(to, parts)
        added = to.current_block().last
        assert isinstance(added, Instr)
        attach_indirects(added)

    return with_indirects
