"""Joining the lines that a mail program or a terminal has wrapped.

A line that does not parse is joined to the lines below it if the whole does parse. A line that parses already takes
more only if that would not have fitted on it, since otherwise a comment could swallow a statement.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from irval.ir.source import Source
from irval.read.grammar.trees import LineError
from irval.read.log import intent, line_patterns
from irval.read.steps import step_cache

_NARROWEST = 20
_WIDEST = 1_000
_LONGEST_JOINED = 10_000
_MOST_RETRIED = 8
_LOST_SPACES = 2
"""How many more spaces than one may have stood where a line was broken."""
_TERMINAL_WIDTHS = (80, 100, 120, 132, 160)
_MOST_FULL_BY_CHANCE = 2
_STARTS_ANEW = (line_patterns.RESULT, line_patterns.BLOCK, line_patterns.DECLARATION)
_PRINTED_COMMENT = re.compile(r"\s*(?:[&(]|preds|succs|exact|no[-_]|preserve|don't|divergent|flatten|unroll|\S*$)")
_START_OF_A_SIZE = re.compile(r"con|div|vec[0-9]+")
_OPERANDS = re.compile(r"\((?:%|ssa_|0x|\w+=)|(?:%|ssa_)[0-9]++(?! *=)")
"""No statement starts so, and so such a line may run on from the one above whatever the width seems to be."""
_PROMPTS = ("(gdb)", "(lldb)")
_NUMBER = re.compile(r"[0-9]+")
_WORD = re.compile(r"\w+")
_LAST_WORD = re.compile(r"(?<!\w)\w++$")
_MORE_EDGES = re.compile(r"(?:succs:|b(?:lock_)?[0-9]++|[ ,])++")
_TAIL = re.compile(
    r"[(=%/*{]|[0-9]+ \(|-?(?:abs\()?(?:ssa_|r)[0-9]|b(?:lock_)?[0-9]"
    r"|(?:compact|if|else|lod|non-uniform)\b|[a-z]+,|\S+ %"
)
"""How the rest of a statement can start, when the statement is whole without it."""


def unwrapped(source: Source, lines: list[str]) -> list[str]:
    """A dump's lines, with each wrapped one whole in its first place, and blanks in the places that it ran on to."""
    return _Unwrapper(source, lines).run()


def _parses(line: str) -> bool:
    step, parts = step_cache.find(line)
    if step is not None or line in step_cache.KNOWN:
        return True
    if line_patterns.CUT.search(line) or intent.is_prose(line):
        return False  # The grammar might take these, and then the reader would remember them as statements.
    try:
        step_cache.learn(line, parts)
    except LineError:
        return False
    return True


def _is_comment(text: str) -> bool:
    return text.startswith("//") and not line_patterns.EDGES.match(text)


def _shows_the_width(line: str) -> bool:
    """Whether a line is Mesa's and could have been broken. The scanner has already joined the line of an `impl`."""
    text = line.strip()
    return " " in text and not text.startswith("impl ") and (line_patterns.is_nir(text) or text.startswith("source_"))


def _starts_line(text: str) -> bool:
    return bool(line_patterns.STATEMENT.match(text) or line_patterns.HEADER_FIELD.fullmatch(text))


class _Unwrapper:
    def __init__(self, source: Source, lines: list[str]) -> None:
        self.lines = lines
        self.margins = source.margins or [0] * len(lines)
        openings = (at for at, line in enumerate(lines) if line_patterns.OPENS.match(line))
        self.first_code = 0 if source.excerpt else next(openings, len(lines))
        self.hopeless_until = 0
        """The end of the last long run of lines that joined into nothing. Trying each again would be quadratic."""
        # Programs count a tab as one column or as up to eight, so there are two measures of everything.
        breakable = [at for at, line in enumerate(lines) if _shows_the_width(line)]
        self.widths = [max(column) for column in zip((_NARROWEST,) * 2, *map(self.lengths, breakable), strict=True)]

    def lengths(self, at: int) -> tuple[int, int]:
        line = " " * self.margins[at] + self.lines[at]
        return len(line), len(line.expandtabs())

    def run(self) -> list[str]:
        lines, at = list(self.lines), 0
        while at < len(lines):
            end, joined = self.statement_at(at)
            lines[at:end] = [joined] + [""] * (end - at - 1)
            at = end
        return lines

    def statement_at(self, first: int) -> tuple[int, str]:
        """The position after the statement that starts at `first`, and its text."""
        line = self.lines[first]
        if first < self.first_code and line_patterns.HEADER_FIELD.fullmatch(line):
            return self.field_at(first)
        joins = list(self.joins(first)) if first >= self.hopeless_until else []
        for end, text in reversed(joins):
            if _parses(text.lstrip()) or _is_comment(text.lstrip()):
                return end, text
        if len(joins) > _MOST_RETRIED:
            self.hopeless_until = joins[-1][0]
        if joins and (line.endswith("=") or self.lines[first + 1].lstrip().startswith("(")):
            return joins[-1]  # It is damaged. Read apart, a half that parses would lack its result or operands.
        return first + 1, line

    def field_at(self, first: int) -> tuple[int, str]:
        text, end = self.lines[first], first + 1
        while end < self.first_code and (rest := self.lines[end].strip()) and self.is_forced(end):
            is_unfinished = text.endswith((",", ":")) or rest.startswith("(") or not self.separator(end)
            if not is_unfinished and not text.lstrip().startswith("label:"):
                break
            if _starts_line(rest) or "INTERP_MODE" in rest or intent.starts_like_keyword(rest):
                break
            text, end = text + self.separator(end) + rest, end + 1
        return end, text

    def joins(self, first: int) -> Iterator[tuple[int, str]]:
        """Ever longer texts that the statement at `first` may be, each after the position where it ends."""
        text = self.lines[first]
        if not text.strip() or line_patterns.ELISION.match(text):
            return
        for at in range(first + 1, len(self.lines)):
            rest = self.lines[at].strip()
            if not rest or len(self.lines[at - 1]) > _WIDEST or not self.may_continue(text.lstrip(), at):
                return
            text += self.separator(at) + rest
            yield at + 1, text

    def may_continue(self, text: str, at: int) -> bool:
        """Whether the line at `at` may be more of a statement, of which `text` is the start."""
        rest = self.lines[at].strip()
        if any(pattern.match(rest) for pattern in _STARTS_ANEW) and not _START_OF_A_SIZE.fullmatch(text):
            return False
        if len(text) > _LONGEST_JOINED or line_patterns.ELISION.match(rest) or rest.startswith(_PROMPTS):
            return False
        if _OPERANDS.match(rest) and "//" not in text and line_patterns.INSTRUCTION.match(text) and len(text) < _WIDEST:
            return True
        if not _parses(text) and not _is_comment(text):
            return text.count("(") > text.count(")") or text.endswith((",", "=")) or self.is_forced(at)
        return self.is_forced(at) and self.may_extend(text, at)

    def may_extend(self, text: str, at: int) -> bool:
        """Whether a line may be more of a statement that is whole without it."""
        rest = self.lines[at].strip()
        _, slashes, comment = text.partition("//")
        if rest.startswith("//"):
            below = "".join(self.lines[at + 1 : at + 2])
            return not slashes and not line_patterns.EDGES.match(f"{rest} {below}")
        if "INTERP_MODE" in text + rest and text.startswith("decl_var"):  # Only Mesa writes that.
            if text.rpartition(" ")[2] in self.variable_names and self.separator(at):
                return rest.startswith(("(", "="))
            may_be_name = at < self.first_code or rest in self.variable_names
            is_jump = not may_be_name and rest.isalpha() and intent.starts_like_keyword(rest)
            return not (is_jump or line_patterns.STATEMENT.match(rest) or intent.has_english(rest.rpartition(" ")[0]))
        if line_patterns.STATEMENT.match(rest) or rest.endswith(";") or _parses(rest):
            return False
        if rest.isalpha() and intent.starts_like_keyword(rest):
            return False
        if not self.separator(at):
            return True
        if line_patterns.EDGES.match(slashes + comment):
            return bool(_MORE_EDGES.fullmatch(rest))
        if slashes:
            return bool(_PRINTED_COMMENT.match(f"{comment} {rest}"))
        if text.startswith("decl_var"):
            return rest.startswith(("(", "="))
        return text.endswith(",") or bool(_TAIL.match(rest))

    def is_forced(self, at: int) -> bool:
        """Whether the first word of a line would not have fitted on the line above."""
        needed = len(self.lines[at].split()[0]) + 1 + _LOST_SPACES
        return any(length + needed > width for length, width in zip(self.lengths(at - 1), self.widths, strict=True))

    def is_full(self, at: int) -> bool:
        return any(length == width for length, width in zip(self.lengths(at), self.widths, strict=True))

    def separator(self, at: int) -> str:
        """What was lost between a line and the one above: a space, or nothing if the break fell inside a word."""
        above, line = self.lines[at - 1], self.lines[at]
        if above.endswith("-") and above[-2:-1].isalpha():
            return ""
        if line[0].isspace() or not self.is_full(at - 1):
            return " "
        head, tail = _LAST_WORD.search(above), _WORD.match(line)
        if head and tail and not tail[0].isdigit():
            if head[0] + tail[0] in self.words:
                return ""
            if min(self.words[head[0]], self.words[tail[0]]) > 1 and self.widths[0] not in _TERMINAL_WIDTHS:
                return " "
        return "" if self.cut_at_a_column else " "

    @cached_property
    def variable_names(self) -> set[str]:
        return set(re.findall(r"&(\w+)", "\n".join(self.lines)))

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(_WORD.findall("\n".join(self.lines)))

    @cached_property
    def cut_at_a_column(self) -> bool:
        """Whether lines were cut wherever they were full, as a terminal does, rather than between words."""
        full = set()
        for at in range(1, len(self.lines)):
            above, line = self.lines[at - 1], self.lines[at]
            if not above or not _WORD.match(line) or _starts_line(line):
                continue
            if above.endswith(",") and self.is_full(at - 1):
                return False  # A terminal would have started the next line with the space.
            if self.is_full(at - 1):
                full.add(_NUMBER.sub("", above))
            elif self.lengths(at - 1)[1] + _LOST_SPACES < self.widths[1] and self.is_forced(at):
                return False
        return len(full) > _MOST_FULL_BY_CHANCE or self.widths[0] in _TERMINAL_WIDTHS
