"""Reading one dump into a shader, line by line. A bad line spoils only itself."""

from __future__ import annotations

import re

from irval.ir.nodes import Shader, Unparsed
from irval.ir.source import Problem, ProblemKind, Source, Span
from irval.read import versions
from irval.read.build import steps
from irval.read.build.assembler import Assembler, Misplaced, TooDeep
from irval.read.build.line_shapes import CONSTANT_MASK, MASK, mask_of
from irval.read.grammar.line_parser import LineError
from irval.read.log import line_patterns, mesa_errors

_DEFINED = re.compile(r"(?:(?:con|div|vec[0-9]+|[0-9][\w?]*)\s+){0,3}(?:%|ssa_)([0-9]{1,10})\b(?!\s*[,)]|$)")
_STRUCTURAL = (
    line_patterns.OPENS,
    line_patterns.BLOCK,
    line_patterns.JUMP,
    line_patterns.DECLARATION,
    line_patterns.EDGES,
)
# C's comments do not nest, so a dump that is quoted in one has `* preds: *` for `/* preds: */`.
_UNNESTED_COMMENT = re.compile(r"(?<![\w(*/])\*(?![)/])((?:[^*]|\*(?=\)?\w)){1,300}+)\*(?!/)")


class _Refused(Exception):
    def __init__(self, kind: ProblemKind, message: str, line: int) -> None:
        self.kind, self.message, self.line = kind, message, line


def parse_source(source: Source) -> Shader:
    """The shader in one dump. Whatever is wrong with the text goes to `source.problems`, and nothing is raised."""
    reader = _Reader(source)
    try:
        reader.read()
    except _Refused as refusal:
        source.problems = [Problem(refusal.kind, refusal.message, source.whole_line(refusal.line))]
        return Shader(reader.shader.stage, reader.shader.info, source=source)
    source.problems = sorted(dict.fromkeys(reader.problems), key=lambda problem: problem.span)
    return reader.shader


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.shader = Shader(stage=None, source=source)
        self.assembler = Assembler(self.shader)
        self.problems = list(source.problems)

    def read(self) -> None:
        source, to = self.source, self.assembler
        lines, text = source.lines, "\n".join(source.lines)
        if mesa_errors.VALIDATOR in text or "additional errors" in text:
            lines, errors = mesa_errors.take_errors(source)
            self.problems += errors
        if not source.coherent:
            return
        last = source.numbers[-1]
        cut = any(problem.kind == "truncated" and problem.span.line == last for problem in source.problems)
        # The line that a cut falls in may still parse, as `%12` does when it was `%123`.
        doubtful = cut and not line_patterns.HEADER_FIELD.match(lines[-1])
        self.read_lines(versions.without_debug_names(lines[:-1] if doubtful else lines, text))
        if cut:
            to.distrust_structure()
        elif to.function is not None:
            self.note("syntax", f"expected `}}` to close `impl {to.function.name}`")
        undeclared = to.finish()
        if sign := versions.hidden_sign_of_age(self.shader, text):
            raise _Refused("too-old", versions.too_old(sign[0]), sign[1])
        if undeclared and self.shader.stage is not None and not self.problems:
            name, to.line = undeclared[0]
            self.note("truncated", f"the dump ends before the function `{name}` is declared")

    def read_lines(self, lines: list[str]) -> None:
        to, split, split_constant, known = self.assembler, MASK.split, CONSTANT_MASK.split, steps.KNOWN.get
        for to.line, text in zip(self.source.numbers, lines, strict=False):
            line = text.lstrip()
            parts = split_constant(line) if "load_const" in line else split(line)  # `mask_of`, spared the call.
            step = known(tuple(parts[::2]))
            try:
                if step is not None:
                    step(to, parts)
                elif line:
                    self.read_new(line, parts)
            except Misplaced as error:
                self.misplaced(str(error))
            except TooDeep as error:
                raise _Refused("limit", str(error), to.line) from None

    def read_new(self, line: str, parts: list[str]) -> None:
        """Read a line whose shape is not yet known."""
        step = steps.KNOWN.get(line)
        if step is None:
            if self.read_aside(line):
                return
            try:
                step = steps.learn(line, parts)
            except LineError as error:
                self.reject(line, error)
                return
        step(self.assembler, parts)

    def read_aside(self, line: str) -> bool:
        """Deal with a line that is no statement; False if it is one."""
        to = self.assembler
        if to.function is None and (field := line_patterns.HEADER_FIELD.fullmatch(line)):
            versions.header_field(self.shader, self.source, field[1], field[2], to.line)
            return True
        if line_patterns.ELISION.match(line):
            self.note("truncated", "lines were left out here")
            to.distrust_structure()
            return True
        is_comment = line.startswith("//") or (line.startswith("/*") and line.endswith("*/"))
        return is_comment and not line_patterns.EDGES.match(line)

    def reject(self, line: str, error: LineError) -> None:
        number = self.assembler.line
        if "/*" not in line and (restored := _UNNESTED_COMMENT.sub(r"/*\1*/", line)) != line:
            self.read_new(restored, mask_of(restored).split(restored))
        elif sign := versions.sign_of_age(line):
            raise _Refused("too-old", versions.too_old(sign), number)
        elif not line_patterns.is_nir(line):
            self.note("foreign-line", "this line is not NIR, and was skipped")
        elif not (line.startswith("//") and line_patterns.EDGES.match(line)):
            column = self.source.whole_line(number).column
            self.note("syntax", str(error), Span(number, column + error.start, column + error.end))
            self.skip_damaged(line)

    def skip_damaged(self, line: str) -> None:
        """Keep what can be kept of a line that cannot be read, so that it causes no further errors."""
        to = self.assembler
        if to.function is None:
            return
        if line.startswith("}") or any(look.match(line) for look in _STRUCTURAL):
            to.distrust_structure()
            return
        defined = _DEFINED.match(line)
        if not defined and not line.startswith(("@", "intrinsic", "call")):
            to.distrust_structure()
        to.add(Unparsed(to.define(int(defined[1]), 0, 0, None) if defined else None, line))

    def misplaced(self, message: str) -> None:
        self.assembler.distrust_structure()
        # After one lost brace all the rest is out of place, and saying so would add nothing.
        if not any(problem.kind in ("syntax", "truncated") for problem in self.problems[-20:]):
            self.note("syntax", message)

    def note(self, kind: ProblemKind, message: str, span: Span | None = None) -> None:
        """A problem on the line at hand."""
        self.problems.append(Problem(kind, message, span or self.source.whole_line(self.assembler.line)))
