"""Making the step for a line, and remembering it for every later line of the same shape."""

from __future__ import annotations

from irval.ir.nodes import Instr
from irval.read.grammar.kept_trees import KEPT
from irval.read.grammar.trees import Node
from irval.read.log.line_patterns import HEADER_FIELD
from irval.read.steps import control_flow, declarations, instructions
from irval.read.steps.line_shapes import Holes, Step, mask_of
from irval.read.steps.operands import attach_indirects
from irval.read.steps.shader_builder import ShaderBuilder

Found = tuple[Step | None, list[str]]
"""A line's step, or None if its shape is new; and its parts."""

KNOWN: dict[tuple[str, ...] | str, Step] = {}
"""Steps by a line's shape. A step that suits only one line is under that line's whole text."""

MOST_LINES = 20_000
"""Of a dump whose lines are worth keeping in `RECENT`."""
_MOST_RECENT = 50_000
_MOST_SHAPES = 30_000
_LONGEST_SHAPE = 1_000
_MAKERS = declarations.STEPS | control_flow.STEPS | instructions.STEPS


def find(text: str) -> Found:
    line = text.lstrip()
    parts = mask_of(line).split(line)
    step = KNOWN.get(padded := tuple(parts[::2]))
    if step is None and (step := KNOWN.get(_shape(parts))) and len(KNOWN) < _MOST_SHAPES:
        KNOWN[padded] = step
    return step, parts


class _Recent(dict[str, Found]):
    """Indexing it with a line finds that line's step and parts, and keeps them."""

    def __missing__(self, text: str) -> Found:
        found = find(text)
        if len(self) >= _MOST_RECENT:
            self.clear()
        is_final = found[0] is not None or not text or HEADER_FIELD.match(text)  # Any other shape may yet be learnt.
        if is_final and len(text) <= _LONGEST_SHAPE:
            self[text] = found
        return found


RECENT = _Recent()
"""A pass leaves most lines of a dump as they were, so those are not even split again."""


def _shape(parts: list[str]) -> tuple[str, ...]:
    """The fixed parts, without the padding that lines up results."""
    fixed = parts[::2]
    if len(fixed) > 1 and fixed[0].endswith(" %"):
        fixed[0] = fixed[0][:-1].rstrip(" ") + " %"
    return tuple(fixed)


def learn(line: str, parts: list[str]) -> Step:
    """Parse a line, and make and remember its step. Raises `LineError` if the line does not parse."""
    shape = _shape(parts)
    name = "\n".join(shape)
    kept = _kept_example(name, shape)
    example, tree = kept or (line, _parse(line))
    holes = Holes(mask_of(example), example)
    step = _MAKERS[tree.data](holes, *tree.children)
    if "+" in example and tree.data in instructions.STEPS:  # Perhaps an indexed register, `r1[0 + %2]`.
        step = _with_indirects(step)
    if len(line) <= _LONGEST_SHAPE:
        if len(KNOWN) >= _MOST_SHAPES:
            KNOWN.clear()
        suits_shape = len(parts) == 1 or holes.cover_only_numbers(tree)
        KNOWN[shape if suits_shape else line] = step
        if suits_shape and not kept:
            KEPT.put(name, line, tree)
    return step


def _kept_example(name: str, shape: tuple[str, ...]) -> tuple[str, Node] | None:
    """A line of a shape and its tree, from an earlier run. That may have been an irval that split lines otherwise."""
    kept = KEPT.get(name)
    return kept if kept and _shape(find(kept[0])[1]) == shape else None


def _parse(line: str) -> Node:
    from irval.read.grammar.line_parser import parse_line  # It loads lark.

    return parse_line(line)


def forget() -> None:
    """Have lark parse each line anew."""
    for steps in (RECENT, KNOWN):
        steps.clear()


def _with_indirects(step: Step) -> Step:
    def with_indirects(builder: ShaderBuilder, parts: list[str]) -> None:
        step(builder, parts)
        added = builder.current_block().last
        assert isinstance(added, Instr)
        attach_indirects(added)

    return with_indirects
