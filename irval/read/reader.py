"""Reading one dump into a shader, line by line. A bad line spoils only itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

from irval.ir.nodes import Shader, Unparsed
from irval.ir.source import Problem, ProblemKind, Source, Span
from irval.read import too_old
from irval.read.debug_names import without_debug_names
from irval.read.grammar.line_parser import LineError
from irval.read.log import line_patterns, mesa_errors
from irval.read.steps import header, step_cache
from irval.read.steps.line_shapes import mask_of
from irval.read.steps.shader_builder import Misplaced, ShaderBuilder, TooDeep

# The value that a damaged line would have defined.
_DEFINED = re.compile(r"(?:(?:con|div|vec[0-9]+|[0-9][\w?]*)\s+){0,3}(?:%|ssa_)([0-9]{1,10})\b(?!\s*[,)]|$)")
_RECENT_PROBLEMS = 20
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
    """The whole dump is not read: it is too old, or past a limit."""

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
        self.builder = ShaderBuilder(self.shader)
        self.problems = list(source.problems)

    def read(self) -> None:
        source, builder = self.source, self.builder
        lines, text = source.lines, "\n".join(source.lines)
        if mesa_errors.VALIDATOR in text or "additional errors" in text:
            lines, errors = mesa_errors.take_errors(source)
            self.problems += errors
        if not source.coherent:
            return
        last = source.numbers[-1]
        cut = any(problem.kind == "truncated" and problem.span.line == last for problem in source.problems)
        # The line that a cut falls in may still parse, as `%12` does when it was `%123`.
        last_is_doubtful = cut and not line_patterns.HEADER_FIELD.match(lines[-1])
        self.read_lines(without_debug_names(lines[:-1] if last_is_doubtful else lines, text))
        if cut:
            builder.mark_partial()
        elif builder.function is not None:
            self.note("syntax", f"expected `}}` to close `impl {builder.function.name}`")
        undeclared = builder.finish()
        if found := too_old.sign_in_shader(self.shader, text):
            sign, line = found
            raise _Refused("too-old", too_old.message(sign), line)
        if undeclared and self.shader.stage is not None and not self.problems:
            name, builder.line = undeclared[0]
            self.note("truncated", f"the dump ends before the function `{name}` is declared")

    def read_lines(self, lines: list[str]) -> None:
        builder = self.builder
        if len(lines) <= step_cache.MOST_LINES:
            steps: Iterator[step_cache.Found] = map(step_cache.RECENT.__getitem__, lines)
        else:  # These lines would be forgotten before they came again.
            from irval.read.steps.outlines import find_all

            steps = find_all(lines)
        for builder.line, text, (step, parts) in zip(self.source.numbers, lines, steps, strict=False):
            try:
                if step is not None:
                    step(builder, parts)
                elif line := text.lstrip():
                    self.read_new_shape(line, parts)
            except Misplaced as error:
                self.misplaced(str(error))
            except TooDeep as error:
                raise _Refused("limit", str(error), builder.line) from None

    def read_new_shape(self, line: str, parts: list[str]) -> None:
        """Read a line whose shape is not yet known."""
        step = step_cache.KNOWN.get(line)
        if step is None:
            if self.read_non_statement(line):
                return
            try:
                step = step_cache.learn(line, parts)
            except LineError as error:
                self.reject(line, error)
                return
        step(self.builder, parts)

    def read_non_statement(self, line: str) -> bool:
        """Read a header field, an elision or a comment. False if the line is none of those."""
        builder = self.builder
        if builder.function is None and (field := line_patterns.HEADER_FIELD.fullmatch(line)):
            header.add_field(self.shader, self.source, field[1], field[2], builder.line)
            return True
        if line_patterns.ELISION.match(line):
            self.note("truncated", "lines were left out here")
            builder.mark_partial()
            return True
        is_comment = line.startswith("//") or (line.startswith("/*") and line.endswith("*/"))
        return is_comment and not line_patterns.EDGES.match(line)

    def reject(self, line: str, error: LineError) -> None:
        """Deal with a line that does not parse: mend its comments, refuse the dump, skip the line or report it."""
        number = self.builder.line
        if "/*" not in line and (restored := _UNNESTED_COMMENT.sub(r"/*\1*/", line)) != line:
            self.read_new_shape(restored, mask_of(restored).split(restored))
        elif sign := too_old.sign_in_line(line):
            raise _Refused("too-old", too_old.message(sign), number)
        elif not line_patterns.is_nir(line):
            self.note("foreign-line", "this line is not NIR, and was skipped")
        elif not (line.startswith("//") and line_patterns.EDGES.match(line)):
            column = self.source.whole_line(number).column
            self.note("syntax", str(error), Span(number, column + error.start, column + error.end))
            self.skip_damaged(line)

    def skip_damaged(self, line: str) -> None:
        """Keep what can be kept of a line that cannot be read, so that it causes no further errors."""
        builder = self.builder
        if builder.function is None:
            return
        if line.startswith("}") or any(pattern.match(line) for pattern in _STRUCTURAL):
            builder.mark_partial()
            return
        defined = _DEFINED.match(line)
        if not defined and not line.startswith(("@", "intrinsic", "call")):
            builder.mark_partial()
        builder.add(Unparsed(builder.define(int(defined[1]), 0, 0, None) if defined else None, line))

    def misplaced(self, message: str) -> None:
        self.builder.mark_partial()
        # After one lost brace all the rest is out of place, and saying so would add nothing.
        if not any(problem.kind in ("syntax", "truncated") for problem in self.problems[-_RECENT_PROBLEMS:]):
            self.note("syntax", message)

    def note(self, kind: ProblemKind, message: str, span: Span | None = None) -> None:
        """A problem on the line at hand."""
        self.problems.append(Problem(kind, message, span or self.source.whole_line(self.builder.line)))
