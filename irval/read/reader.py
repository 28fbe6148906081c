"""Reading one dump into a shader, line by line. A bad line spoils only itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from irval.ir.nodes import Shader
from irval.ir.source import Problem, ProblemKind, Source, Span
from irval.read import excerpt, too_old
from irval.read.debug_names import without_debug_names
from irval.read.grammar.trees import LineError
from irval.read.log import intent, line_patterns, mesa_errors
from irval.read.steps import header, step_cache
from irval.read.steps.line_shapes import mask_of
from irval.read.steps.shader_builder import Misplaced, ShaderBuilder, TooDeep
from irval.read.struct_declarations import take_struct_declarations
from irval.read.value_names import ValueNames, written_column

if TYPE_CHECKING:
    from irval.read.recovery import Recovery

SKIPPED = "this line is not NIR, and was skipped"

_UNHANDLED_STAGE = re.compile(r"Unhandled stage [0-9]+$")  # What Mesa prints in the header of a ray tracing shader.
# C's comments do not nest, so a dump that is quoted in one has `* preds: *` for `/* preds: */`.
_UNNESTED_COMMENT = re.compile(r"(?<![\w(*/])\*(?![)/])((?:[^*]|\*(?=\)?\w)){1,300}+)\*(?!/)")


class _Refused(Exception):
    """The whole dump is not read: it is too old, or past a limit."""

    def __init__(self, kind: ProblemKind, message: str, line: int) -> None:
        self.kind, self.message, self.line = kind, message, line


class _MayBeWrapped(Exception):
    """A line does not parse, so the dump is read again with its values numbered and its wrapped lines joined."""


def parse_source(source: Source) -> Shader:
    """The shader in one dump. Whatever is wrong with the text goes to `source.problems`, and nothing is raised."""
    reader = _Reader(source, unwrap=False)
    try:
        try:
            reader.read()
        except _MayBeWrapped:
            reader = _Reader(source, unwrap=True)
            reader.read()
    except _Refused as refusal:
        source.problems = [Problem(refusal.kind, refusal.message, source.whole_line(refusal.line))]
        return Shader(reader.shader.stage, reader.shader.info, source=source)
    source.problems = sorted(dict.fromkeys(reader.problems), key=lambda problem: problem.span)
    return reader.shader


@lru_cache(maxsize=256)  # The dumps of a log repeat their headers.
def _plain_field(line: str) -> tuple[str, ...]:
    """The key and the value of a header field; empty for any other line."""
    field = line_patterns.HEADER_FIELD.fullmatch(line)
    return () if field is None or intent.is_prose(f"{field[1]}: {field[2]}") else field.groups()


class _Reader:
    def __init__(self, source: Source, unwrap: bool) -> None:
        self.source, self.unwrap = source, unwrap
        self.shader = Shader(stage=None, source=source)
        self.builder = excerpt.ExcerptBuilder(self.shader) if source.excerpt else ShaderBuilder(self.shader)
        self.problems = list(source.problems)
        self.names = ValueNames(source.lines if unwrap else [])  # Only a dump that failed once is searched for them.

    @cached_property
    def recovery(self) -> Recovery:
        from irval.read.recovery import Recovery  # A sound dump never pays for loading it, or `wrapping`.

        return Recovery(self.source, self.builder, self.problems)

    def read(self) -> None:
        source, builder = self.source, self.builder
        lines, text = source.lines, "\n".join(source.lines)
        if mesa_errors.VALIDATOR in text or "additional errors" in text:
            lines, errors = mesa_errors.take_errors(source)
            self.problems += errors
        if not source.coherent or not any(lines):
            return
        last = source.numbers[-1]
        cut = any(problem.kind == "truncated" and problem.span.line == last for problem in source.problems)
        # The line that a cut falls in may still parse, as `%12` does when it was `%123`.
        last_is_doubtful = cut and lines[-1] and not line_patterns.HEADER_FIELD.match(lines[-1])
        if source.excerpt:
            builder.line = source.line
            builder.open_impl(excerpt.NAME)
            builder.mark_partial()
            self.recovery.note("truncated", excerpt.MESSAGE)
        lines, self.shader.structs = take_struct_declarations(lines, text)
        lines = without_debug_names(lines, text)
        if self.unwrap:
            from irval.read.wrapping import unwrapped

            lines = unwrapped(source, self.names.numbered(lines))
        if last_is_doubtful:
            lines = lines[: max((at for at, line in enumerate(lines) if line), default=0)]
        self.read_lines(lines)
        if cut:
            builder.mark_partial()
        elif builder.function is not None and not source.excerpt:
            self.recovery.note("syntax", f"expected `}}` to close `impl {builder.function.name}`")
        undeclared = builder.finish()
        self.names.restore(self.shader)
        if found := too_old.sign_in_shader(self.shader, text):
            sign, line = found
            raise _Refused("too-old", too_old.message(sign), line)
        if undeclared and self.shader.stage is not None and not self.problems:
            name, builder.line = undeclared[0]
            self.recovery.note("truncated", f"the dump ends before the function `{name}` is declared")

    def read_lines(self, lines: list[str]) -> None:
        builder, start = self.builder, self.read_plain_header(lines)
        numbers, lines = self.source.numbers[start:], lines[start:]
        if len(lines) <= step_cache.MOST_LINES:
            steps: Iterator[step_cache.Found] = map(step_cache.RECENT.__getitem__, lines)
        else:  # These lines would be forgotten before they came again.
            from irval.read.steps.outlines import find_all

            steps = find_all(lines)
        for builder.line, text, (step, parts) in zip(numbers, lines, steps, strict=False):
            try:
                if step is not None:
                    step(builder, parts)
                elif line := text.lstrip():
                    self.read_new_shape(line, parts)
            except Misplaced as error:
                self.recovery.misplaced(str(error))
            except TooDeep as error:
                raise _Refused("limit", str(error), builder.line) from None

    def read_plain_header(self, lines: list[str]) -> int:
        """Read the fields that open a dump which has no prefix, and return how many there are."""
        if self.source.prefixed or self.builder.function is not None:
            return 0
        builder, fields = self.builder, list(takewhile(bool, map(_plain_field, lines)))
        for builder.line, (key, value) in zip(self.source.numbers, fields, strict=False):
            self.read_field(key, value)
        return len(fields)

    def read_field(self, key: str, value: str) -> None:
        line = self.builder.line
        fault = header.add_field(self.shader, self.source, key, value, line)
        if fault is None:
            return
        if line_patterns.CUT.search(value):
            self.recovery.note_cut("part of this line was left out")
        elif line != self.source.numbers[-1]:  # The last line may be cut short, which has been said.
            self.recovery.note("syntax", fault)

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
        """Read a header field, prose, a cut or a comment. False if the line is none of those."""
        builder = self.builder
        if builder.function is None:
            if (field := line_patterns.HEADER_FIELD.fullmatch(line)) and self.is_field(field[1], field[2]):
                self.read_field(field[1], field[2])
                return True
            if _UNHANDLED_STAGE.match(line):
                return True
            if intent.is_prose(line):
                self.skip_foreign()
                return True
        if line_patterns.ELISION.match(line):
            self.recovery.read_elision()
            return True
        if line_patterns.CUT.search(line) and self.recovery.read_cut_line(line):
            return True
        is_comment = line.startswith("//") or (line.startswith("/*") and line.find("*/") == len(line) - len("*/"))
        return is_comment and not line_patterns.EDGES.match(line)

    def is_field(self, key: str, value: str) -> bool:
        """Whether `key: value` belongs to the header, rather than to another program or to a sentence."""
        if self.lacks_prefix() and key != "shader" and "_" not in key and not value.isdigit():
            return key in ("name", "label")
        if self.shader.functions or self.shader.variables:
            return "_" in key and " " not in value.replace(", ", "")
        return " " not in value or not intent.is_prose(f"{key}: {value}")

    def lacks_prefix(self) -> bool:
        return self.source.prefixed and not self.source.margin(self.builder.line)

    def reject(self, line: str, error: LineError) -> None:
        """Deal with a line that does not parse: mend it, refuse the dump, skip the line or report it."""
        number = self.builder.line
        if "/*" not in line and (restored := _UNNESTED_COMMENT.sub(r"/*\1*/", line)) != line:
            self.read_new_shape(restored, mask_of(restored).split(restored))
        elif not self.unwrap:
            raise _MayBeWrapped
        elif sign := too_old.sign_in_line(line):
            raise _Refused("too-old", too_old.message(sign), number)
        elif not (intent.starts_like_statement if self.lacks_prefix() else intent.could_be_statement)(line):
            self.skip_foreign()
        elif not (line.startswith("//") and line_patterns.EDGES.match(line)):
            _, column, end = whole = self.source.whole_line(number)
            written = self.source.lines[self.source.position(number)].lstrip()
            start, stop = (column + written_column(written, line, at) for at in (error.start, error.end))
            span = Span(number, start, stop) if start <= end else whole
            self.recovery.note("syntax", self.names.named(str(error)), span)
            self.recovery.skip_damaged(line)

    def skip_foreign(self) -> None:
        self.recovery.note("foreign-line", SKIPPED)
