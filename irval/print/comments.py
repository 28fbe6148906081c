"""Printing a parsed shader with the comments of its text, which the IR does not hold."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator

from irval.ir import Block, Shader, Source
from irval.print.printer import to_lines
from irval.read.log.line_patterns import CLOSES, OPENS

# These the printer writes itself, or they only repeat what their line says.
_DERIVED = re.compile(
    r"""(?://\s*(?:
        (?:(?:preds|succs)\s*:[\sb0-9,]*+)++
        | (?:exact|no[-_]\w+|preserve:\w+)(?:,\s*[\w:-]+)*+\s*(?=//|$)
    ))*+""",
    re.VERBOSE,
)
# A path ends in an index or a member. A space before that is within a name, or a cast such as `(uint[4] *)`.
_SPELLED_DEREF = re.compile(r"^//\s*&(?:(?!/[/*]).)*?(?:\]|[.>][^\s./>]*+)(?=\s|/[/*]|$)(?! \*\))\s*")
_EDGES = re.compile(r"//\s*(?:preds|succs)\s*:")
_OPENS_BODY = re.compile(r"(?:if|(?:con |div )?loop)\b[^{]*$")
_BLOCK_COMMENT = re.compile(r"/\*(?!\s*(?:preds|succs)\s*:)(.*)\*/")
_DEBUG_NAME = re.compile(r"(?:con |div )?[0-9x]++ ++%[0-9]++\.([^=%]++)= ")
_PASS_FLAGS = re.compile(r"\((pass_flags: \w+)\)")


def commented_text(shader: Shader) -> str:
    """`to_text`, with each comment on the line that it ended, or above the line that it stood above."""
    comments = deque(_comments(shader.source) if shader.source else ())
    printed = [(_line_of(shader, node, text), text) for node, text in to_lines(shader)]
    if comments and shader.source:
        for position, line in _lines_of_braces(shader.source, [text for _, text in printed]):
            printed[position] = line, printed[position][1]
    # The printer's order is the text's, but for a line that became several.
    last_of_line = {line: position for position, (line, _) in enumerate(printed)}
    lines = []
    for position, (line, text) in enumerate(printed):
        indent = text[: len(text) - len(text.lstrip())]
        while comments and comments[0][0] < line and last_of_line.get(comments[0][0], -1) < position:
            lines.append(indent + comments.popleft()[1])
        ends_line = comments and comments[0][0] == line and last_of_line[line] == position
        lines.append(f"{text}  {comments.popleft()[1]}" if ends_line else text)
    return "\n".join([*lines, *(comment for _, comment in comments)]) + "\n"


def _line_of(shader: Shader, node: object, text: str) -> int:
    """The line of the text that a printed line stands for; 0 if there is none."""
    source = shader.source
    if source is None:
        return 0
    if isinstance(node, Block) and "block" not in source.lines[source.position(node.line)]:
        return 0  # The text left this block out.
    if node is not None:
        return getattr(node, "line", 0)
    return source.header_lines.get(text.partition(":")[0], 0)


def _lines_of_braces(source: Source, printed: list[str]) -> Iterator[tuple[int, int]]:
    """The position of each printed closing brace, with its line in the text. The IR holds no such lines."""
    written, ours = _closing_braces(source.lines), _closing_braces(printed)
    if len(written) == len(ours):
        for written_braces, our_braces in zip(written, ours, strict=True):
            for at, position in zip(written_braces, our_braces, strict=False):  # The text may leave out an `else`.
                yield position, source.numbers[at]


def _closing_braces(lines: list[str]) -> list[list[int]]:
    """For each `if`, `loop` and `impl`, the position of its `}`, and then that of any `} else {` or `} continue {`."""
    opened: list[list[int]] = []
    closed = []
    for at, line in enumerate(lines):
        if OPENS.match(line):
            opened.append([])
        elif opened and CLOSES.match(line):
            closed.append([at, *opened.pop()])
        elif opened and line.lstrip().startswith("}"):
            opened[-1].append(at)
    return closed


def _comments(source: Source) -> list[tuple[int, str]]:
    skipped = {problem.span.line for problem in source.problems if problem.kind == "foreign-line"}
    found = ((number, _comment(line.strip())) for number, line in zip(source.numbers, source.lines, strict=True))
    return [(number, comment) for number, comment in found if comment and number not in skipped]


def _comment(line: str) -> str:
    """All of a line that printing would lose: a debug name, `pass_flags` and the comment itself."""
    if whole := _BLOCK_COMMENT.fullmatch(line):
        return line if "*/" not in whole[1] else ""
    code, slashes, rest = line.partition("//")
    if code.startswith(("name:", "label:")):
        return ""  # The header keeps these whole.
    comment = slashes + rest
    if _OPENS_BODY.match(code):
        comment = comment.partition("{")[2].strip()  # The IR holds a hint such as `unroll`, before the brace.
    elif code or _EDGES.match(comment):
        comment = _DERIVED.sub("", comment, count=1)
        if "deref_" in code and (path := _SPELLED_DEREF.match(comment)):
            words = comment[path.end() :]
            comment = f"// {words}" if words and not words.startswith(("//", "/*")) else words
    kept = [f"// named {name[1].strip()}"] if (name := _DEBUG_NAME.match(code)) else []
    kept += [f"// {flags}" for flags in _PASS_FLAGS.findall(code)]
    return " ".join([*kept, comment]).strip()
