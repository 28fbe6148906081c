"""Reading on past text that is damaged or was left out, so that it causes no further errors."""

from __future__ import annotations

import re
from functools import cached_property

from irval.ir.nodes import Loop, Unparsed
from irval.ir.source import Problem, ProblemKind, Source, Span
from irval.read import excerpt
from irval.read.log import line_patterns
from irval.read.steps.shader_builder import ShaderBuilder

# The value that a damaged line would have defined.
_DEFINED = re.compile(r"(?:(?:con|div|vec[0-9]+|[0-9][\w?]*)\s+){0,3}(?:%|ssa_)([0-9]{1,10})\b(?!\s*[,)]|$)")
# The size of a result. Rules that want a deref, a register or a constant take a value with a size not to be one.
_SIZED = re.compile(
    r"(?:con |div )?(?:(?P<bits>[0-9]{1,2})(?:x(?P<width>[0-9]{1,2}))?"
    r"|vec(?P<old_width>[0-9]{1,2}) +(?P<old_bits>[0-9]{1,2}))"
    r"(?: con| div)? +\S+ = (?!deref|load_const|undefined|(?:@|intrinsic )decl_reg)[(@\w]+ "
)
_STARTS_AS_CODE = re.compile(r"[}@]|(?:if|loop|block|con|div|intrinsic|call|vec[0-9]+|[0-9]{1,2}(?:x[0-9]+)?) ")
_CUT_EDGES = re.compile(rf"/[/*]\s*(?:preds|succs)\s*:[\w\s,:]*+(?:{line_patterns.CUT.pattern})")
_RECENT_PROBLEMS = 20
_STRUCTURAL = (
    line_patterns.OPENS,
    line_patterns.BLOCK,
    line_patterns.JUMP,
    line_patterns.DECLARATION,
    line_patterns.EDGES,
)


class Recovery:
    """Notes the problems of the line that `builder` is at, and keeps what can be kept of that line."""

    def __init__(self, source: Source, builder: ShaderBuilder, problems: list[Problem]) -> None:
        self.source, self.builder, self.problems = source, builder, problems

    def read_elision(self) -> None:
        """Read a line that stands for others."""
        self.note_cut("lines were left out here")
        if self.builder.function is not None and not self.source.excerpt and self.may_hide_another_impl():
            self.builder.open_impl(excerpt.NAME)
        self.lose_place()

    def read_cut_line(self, line: str) -> bool:
        """Read what can be read of a statement that has `...` in place of some of its text. False if it is none."""
        code = line_patterns.code_of(line)
        label = line_patterns.LABEL.match(code)
        if line_patterns.CUT.search(code):
            if not (line_patterns.is_nir(code) or _STARTS_AS_CODE.match(code)):
                return False
        elif not ((label or not code) and _CUT_EDGES.search(line)):
            return False
        if label:
            self.builder.open_block(int(label[1]), None)
        elif code:
            self.skip_damaged(line)
        if label or not code:
            self.builder.mark_partial()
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
        names_another = "call" in first_words or "preamble" in first_words
        return declared > 1 or names_another or self.builder.shader.stage == "kernel"

    def note_cut(self, message: str) -> None:
        if not self.source.excerpt:  # An excerpt is known to be cut.
            self.note("truncated", message)

    def lose_place(self) -> None:
        """After lost text, the statements that follow may be in any block."""
        self.builder.mark_partial()
        self.builder.block = None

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
        if builder.block is not None and builder.block.jump is not None:
            self.lose_place()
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
