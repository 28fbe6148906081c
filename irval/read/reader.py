"""Reading one dump into a shader, line by line. A bad line spoils only itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from irval.ir.nodes import Loop, Shader, Unparsed
from irval.ir.source import Problem, ProblemKind, Source, Span
from irval.read import excerpt, too_old
from irval.read.debug_names import without_debug_names
from irval.read.grammar.line_parser import LineError
from irval.read.log import intent, line_patterns, mesa_errors
from irval.read.steps import header, step_cache
from irval.read.steps.line_shapes import mask_of
from irval.read.steps.shader_builder import Misplaced, ShaderBuilder, TooDeep
from irval.read.wrapping import unwrapped

SKIPPED = "this line is not NIR, and was skipped"

# The value that a damaged line would have defined.
_DEFINED = re.compile(r"(?:(?:con|div|vec[0-9]+|[0-9][\w?]*)\s+){0,3}(?:%|ssa_)([0-9]{1,10})\b(?!\s*[,)]|$)")
# The size of a result. Rules that want a deref, a register or a constant take a value with a size not to be one.
_SIZED = re.compile(
    r"(?:con |div )?(?:(?P<bits>[0-9]{1,2})(?:x(?P<width>[0-9]{1,2}))?"
    r"|vec(?P<old_width>[0-9]{1,2}) +(?P<old_bits>[0-9]{1,2}))"
    r"(?: con| div)? +\S+ = (?!deref|load_const|undefined|(?:@|intrinsic )decl_reg)[(@\w]+ "
)
_STARTS_AS_CODE = re.compile(r"[}@]|(?:if|loop|block|con|div|intrinsic|call|vec[0-9]+|[0-9]{1,2}(?:x[0-9]+)?) ")
_UNHANDLED_STAGE = re.compile(r"Unhandled stage [0-9]+$")  # What Mesa prints in the header of a ray tracing shader.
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


class _MayBeWrapped(Exception):
    """A line does not parse, so the dump is read again with its wrapped lines joined."""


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


class _Reader:
    def __init__(self, source: Source, unwrap: bool) -> None:
        self.source, self.unwrap = source, unwrap
        self.shader = Shader(stage=None, source=source)
        self.builder = ShaderBuilder(self.shader)
        self.problems = list(source.problems)

    def read(self) -> None:
        source = self.source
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
            self.builder = excerpt.ExcerptBuilder(self.shader, source.line)
            self.note("truncated", excerpt.MESSAGE)
        builder, lines = self.builder, without_debug_names(lines, text)
        if self.unwrap:
            lines = unwrapped(source, lines)
        if last_is_doubtful:
            lines = lines[: max((at for at, line in enumerate(lines) if line), default=0)]
        self.read_lines(lines)
        if cut or source.excerpt:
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
        """Read a header field, prose, a cut or a comment. False if the line is none of those."""
        builder = self.builder
        if builder.function is None:
            if (field := line_patterns.HEADER_FIELD.fullmatch(line)) and self.is_field(field[1], field[2]):
                header.add_field(self.shader, self.source, field[1], field[2], builder.line)
                return True
            if _UNHANDLED_STAGE.match(line):
                return True
            if intent.is_prose(line):
                self.skip_foreign()
                return True
        if line_patterns.ELISION.match(line):
            self.note_cut("lines were left out here")
            if builder.function is not None and not self.source.excerpt and self.may_hide_another_impl():
                builder.open_impl(excerpt.NAME)
            self.lose_place()
            return True
        if line_patterns.CUT.search(line) and self.read_cut_line(line):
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

    def read_cut_line(self, line: str) -> bool:
        """Read what can be read of a statement that has `...` in place of some of its text. False if it is none."""
        code = line_patterns.code_of(line)
        if line_patterns.EDGES.match(line):
            self.builder.mark_partial()
        elif not line_patterns.CUT.search(code):
            if line_patterns.BLOCK.match(line):  # Its list of edges is cut.
                self.builder.mark_partial()
                self.note_cut("part of this line was left out")
                self.read_new_shape(code, mask_of(code).split(code))
                return True
            return False
        elif not (line_patterns.is_nir(code) or _STARTS_AS_CODE.match(code)):
            return False
        elif label := line_patterns.LABEL.match(code):
            self.builder.open_block(int(label[1]), None)
            self.lose_place()
        else:
            self.skip_damaged(line)
        self.note_cut("part of this line was left out")
        return True

    def may_hide_another_impl(self) -> bool:
        """Whether the lines left out here may end the function, so that the numbers below are another's."""
        if self.has_several_functions:
            return True
        lines = self.source.lines
        for at in range(self.source.position(self.builder.line) + 1, len(lines)):
            if line_patterns.ELISION.match(lines[at]):
                break
            found = line_patterns.INSTRUCTION.match(lines[at].lstrip())
            if found and found[1] and (value := self.builder.values.get(int(found[1]))) and value.instr:
                return True
        return False

    @cached_property
    def has_several_functions(self) -> bool:
        first_words = [line.lstrip().partition(" ")[0] for line in self.source.lines]
        declared = max(first_words.count("decl_function"), first_words.count("impl"))
        return declared > 1 or self.shader.stage == "kernel" or "call" in first_words or "preamble" in first_words

    def note_cut(self, message: str) -> None:
        if not self.source.excerpt:  # An excerpt is known to be cut.
            self.note("truncated", message)

    def lose_place(self) -> None:
        """After lost text, the statements that follow may be in any block."""
        self.builder.mark_partial()
        self.builder.block = None

    def reject(self, line: str, error: LineError) -> None:
        """Deal with a line that does not parse: mend it, refuse the dump, skip the line or report it."""
        number = self.builder.line
        if "/*" not in line and (restored := _UNNESTED_COMMENT.sub(r"/*\1*/", line)) != line:
            self.read_new_shape(restored, mask_of(restored).split(restored))
        elif sign := too_old.sign_in_line(line):
            raise _Refused("too-old", too_old.message(sign), number)
        elif not self.unwrap:
            raise _MayBeWrapped
        elif not (intent.starts_like_statement if self.lacks_prefix() else intent.could_be_statement)(line):
            self.skip_foreign()
        elif not (line.startswith("//") and line_patterns.EDGES.match(line)):
            _, column, end = whole = self.source.whole_line(number)
            span = Span(number, column + error.start, column + error.end) if column + error.start <= end else whole
            self.note("syntax", str(error), span)
            self.skip_damaged(line)

    def skip_foreign(self) -> None:
        self.note("foreign-line", SKIPPED)

    def skip_damaged(self, line: str) -> None:
        """Keep what can be kept of a line that cannot be read, so that it causes no further errors."""
        builder, code = self.builder, line_patterns.code_of(line)
        if builder.function is None:
            return
        if line.startswith("}") or code.endswith("{") or any(pattern.match(line) for pattern in _STRUCTURAL):
            if not line_patterns.DECLARATION.match(line):
                self.keep_nesting(code)
            builder.mark_partial()
            return
        defined = _DEFINED.match(line)
        if not defined and not line.startswith(("@", "intrinsic", "call")):
            builder.mark_partial()
        size = _stated_size(code) if line_patterns.CUT.search(code) else (0, 0)
        builder.add(Unparsed(builder.define(int(defined[1]), *size, None) if defined else None, line))

    def keep_nesting(self, code: str) -> None:
        """Follow the braces of a line that cannot be read. A loop stands in for whatever it opens."""
        opened = code.count("{") - code.count("}")
        if opened > 0:
            self.builder.open_nested(Loop())
        elif opened < 0:
            self.builder.mark_partial()
            self.builder.close()
        self.lose_place()

    def misplaced(self, message: str) -> None:
        self.lose_place()
        # After one lost brace all the rest is out of place, and saying so would add nothing.
        if not any(problem.kind in ("syntax", "truncated") for problem in self.problems[-_RECENT_PROBLEMS:]):
            self.note("syntax", message)

    def note(self, kind: ProblemKind, message: str, span: Span | None = None) -> None:
        """A problem on the line at hand."""
        self.problems.append(Problem(kind, message, span or self.source.whole_line(self.builder.line)))


def _stated_size(code: str) -> tuple[int, int]:
    """The bit size and the width that a cut instruction gives its result; zeros if they cannot be relied on."""
    found = _SIZED.match(code)
    if found is None:
        return 0, 0
    return int(found["bits"] or found["old_bits"]), int(found["width"] or found["old_width"] or 1)
