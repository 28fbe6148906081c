"""Reading one dump into a shader, line by line. A bad line spoils only itself."""

from __future__ import annotations

import re

from irval.ir.nodes import Instr, Shader, Unparsed
from irval.ir.source import Problem, ProblemKind, Source, Span
from irval.parse import declarations, instructions, looks, structure
from irval.parse.assembler import Assembler, Misplaced, TooDeep
from irval.parse.grammar import LineError, parse_line
from irval.parse.operands import attach_indirects
from irval.parse.shapes import CONSTANT_MASK, MASK, Holes, Step
from irval.parse.versions import header_field, sign_of_age, too_old, without_debug_names

_STEPS = declarations.STEPS | structure.STEPS | instructions.STEPS
_MOST_SHAPES, _LONGEST_SHAPE = 30_000, 1_000
_DEFINED = re.compile(r"(?:(?:con|div|vec[0-9]+|[0-9][\w?]*)\s+){0,3}(?:%|ssa_)([0-9]{1,10})\b(?!\s*[,)]|$)")

# By a line's fixed parts, or by its whole text where that does not stand for its shape.
_shapes: dict[tuple[str, ...] | str, Step] = {}


class _Refused(Exception):
    def __init__(self, kind: ProblemKind, message: str) -> None:
        self.kind, self.message = kind, message


def parse_source(source: Source) -> Shader:
    """The shader in one dump. Whatever is wrong with the text goes to `source.problems`, and nothing is raised."""
    return _Reader(source).read()


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.shader = Shader(stage=None, source=source)
        self.assembler = Assembler(self.shader)
        self.problems = list(source.problems)
        self.cut = any(problem.kind == "truncated" for problem in source.problems)
        self.unplaced = False

    def read(self) -> Shader:
        source = self.source
        try:
            self.read_lines()
        except _Refused as refusal:
            source.problems = [Problem(refusal.kind, refusal.message, self.source.whole_line(self.assembler.line))]
            return Shader(self.shader.stage, self.shader.info, source=source)
        missing = self.assembler.finish()
        if missing and self.shader.stage is not None and not self.problems:
            name, line = missing[0]
            self.note(
                "truncated", f"the dump ends before the function `{name}` is declared", self.source.whole_line(line)
            )
        source.problems = sorted(dict.fromkeys(self.problems), key=lambda problem: problem.span)
        return self.shader

    def read_lines(self) -> None:
        to, lines = self.assembler, without_debug_names(self.source.lines)
        split, split_constant, known = MASK.split, CONSTANT_MASK.split, _shapes.get
        # The line that a cut falls in may still parse, as `%12` does when it was `%123`.
        doubtful = self.source.numbers[-1] if self.cut else 0
        for number, text in zip(self.source.numbers, lines, strict=True):
            to.line = number
            line = text.lstrip()
            parts = split_constant(line) if "load_const" in line else split(line)
            step = known(tuple(parts[::2]))
            try:
                if number == doubtful and not looks.HEADER_FIELD.match(line):
                    to.distrust_structure()
                elif step is not None:
                    step(to, parts)
                elif line:
                    self.read_new(line, parts)
            except Misplaced as error:
                self.misplaced(str(error))
            except TooDeep as error:
                raise _Refused("limit", str(error)) from None
        if to.function is not None and not self.cut:
            self.note("syntax", f"expected `}}` to close `impl {to.function.name}`", self.source.whole_line(to.line))
        for function in self.shader.functions:
            # The end block had no number of its own before Mesa 19.
            if function.end_block.index == 0 and "block_0" in self.text(function.end_block.line):
                to.line = function.end_block.line
                raise _Refused("too-old", too_old("an end block named block_0"))

    def read_new(self, line: str, parts: list[str]) -> None:
        """Read a line whose shape is not yet known."""
        step = _shapes.get(line)
        if step is None:
            start = looks.mesa_error_start(line)
            if start == 0 or (start > 0 and looks.STATEMENT.match(line)):
                self.read_annotated(line, start)
                return
            if self.read_aside(line):
                return
            try:
                step = _learn(line, parts)
            except LineError as error:
                self.reject(line, error)
                return
        step(self.assembler, parts)

    def read_annotated(self, line: str, start: int) -> None:
        source, number, statement = self.source, self.assembler.line, line[:start].rstrip()
        if statement:
            self.read_new(statement, _mask(statement).split(statement))
        elif not self.unplaced:
            at = source.position(number)
            above = (n for n in range(at - 1, max(at - 50, -1), -1) if looks.STATEMENT.match(source.lines[n]))
            number = source.numbers[next(above, at)]
        message = line[start:].removeprefix("error: ")
        self.problems.append(Problem("mesa-error", message, self.source.whole_line(number), not self.unplaced))

    def read_aside(self, line: str) -> bool:
        """Deal with a line that is no statement; False if it is one."""
        to = self.assembler
        if to.function is None:
            if looks.ADDITIONAL_ERRORS.match(line):
                self.unplaced = True
                return True
            if field := looks.HEADER_FIELD.fullmatch(line):
                header_field(self.shader, self.source, field[1], field[2], to.line)
                return True
        if looks.ELISION.match(line):
            self.note("truncated", "lines were left out here", self.source.whole_line(to.line))
            to.distrust_structure()
            return True
        return (line.startswith("//") or (line.startswith("/*") and line.endswith("*/"))) and not looks.EDGES.match(
            line
        )

    def reject(self, line: str, error: LineError) -> None:
        to = self.assembler
        if sign := sign_of_age(line):
            raise _Refused("too-old", too_old(sign))
        whole = self.source.whole_line(to.line)
        if not looks.is_nir(line):
            self.note("foreign-line", "this line is not NIR, and was skipped", whole)
        elif not (line.startswith("//") and looks.EDGES.match(line)):
            self.note("syntax", str(error), Span(to.line, whole.column + error.start, whole.column + error.end))
            self.skip_damaged(line)

    def skip_damaged(self, line: str) -> None:
        """Keep what can be kept of a line that cannot be read, so that it causes no further errors."""
        to = self.assembler
        if to.function is None:
            return
        structural = (looks.OPENS, looks.BLOCK, looks.JUMP, looks.DECLARATION, looks.EDGES)
        if line.startswith("}") or any(look.match(line) for look in structural):
            to.distrust_structure()
        elif line:
            defined = _DEFINED.match(line)
            if not defined and not line.startswith(("@", "intrinsic", "call")):
                to.distrust_structure()
            to.add(Unparsed(to.define(int(defined[1]), 0, 0, None) if defined else None, line))

    def misplaced(self, message: str) -> None:
        self.assembler.distrust_structure()
        # After one lost brace all the rest is out of place, and saying so would add nothing.
        if not any(problem.kind in ("syntax", "truncated") for problem in self.problems[-20:]):
            self.note("syntax", message, self.source.whole_line(self.assembler.line))

    def note(self, kind: ProblemKind, message: str, span: Span) -> None:
        self.problems.append(Problem(kind, message, span))

    def text(self, number: int) -> str:
        return self.source.lines[self.source.position(number)]


def _mask(line: str) -> re.Pattern[str]:
    return CONSTANT_MASK if "load_const" in line else MASK


def _learn(line: str, parts: list[str]) -> Step:
    tree, holes = parse_line(line), Holes(_mask(line), line)
    step = _STEPS[tree.data](holes, *tree.children)
    if "+" in line and tree.data in instructions.STEPS:
        step = _with_indirects(step)
    if len(line) <= _LONGEST_SHAPE:
        if len(_shapes) >= _MOST_SHAPES:
            _shapes.clear()
        _shapes[tuple(parts[::2]) if holes.generalize(tree) else line] = step
    return step


def _with_indirects(step: Step) -> Step:
    def with_indirects(to: Assembler, parts: list[str]) -> None:
        step(to, parts)
        added = to.current_block().last
        assert isinstance(added, Instr)
        attach_indirects(added)

    return with_indirects
