"""Printing each dump as `irval fmt` does, in its place. A dump that would lose anything is left alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from attrs import evolve
from lsprotocol import types
from pygments.token import Comment

from irval.errors import InputError
from irval.ir import Shader, Source, modernize
from irval.ir.compare import same_structure
from irval.lsp.document import Document
from irval.lsp.mentions import is_a, lexed
from irval.print.comments import commented_text
from irval.read import parse
from irval.read.log import line_patterns
from irval.triage.verdict import read_shader
from irval.validate import validate

# What Mesa says in a comment and the IR holds, after a word of the lines where it does so.
_HELD_BY_IR = [
    ("", re.compile(r"(?:preds|succs)\s*:(?:[\s,]|b(?:lock_)?[0-9]+)*")),
    ("deref_", re.compile(r"^/[/*] *&(?:\([^*]*\*\)|\S)*\s*(?:\*/)?$|^/\* ptr_stride=.*")),
    ("intrinsic", re.compile(r"^/\* \w+=.*")),
    ("load_const", re.compile(r"^/\* -?(?:[0-9]+\.[0-9]+|inf|nan) \*/$")),
]


def format_document(document: Document) -> tuple[list[types.TextEdit], list[str]]:
    """The edits, and a reason for each dump that is left alone."""
    edits, refusals = [], []
    for source in document.sources:
        first, last = document.line_of(source, 0), document.line_of(source, -1)
        written = document.text.lines[first : last + 1]
        try:
            printed = _printed(source)
            prefix = _common_prefix(source, written)
        except InputError as error:
            refusals.append(f"the dump on line {first + 1} is left as it is: {error}")
            continue
        lines = [(prefix + line).rstrip() for line in printed.removesuffix("\n").split("\n")]
        if lines != written:
            edits.append(types.TextEdit(document.text.whole_lines(first, last), document.text.newline.join(lines)))
    return edits, refusals


def _common_prefix(source: Source, written: list[str]) -> str:
    """What every line has ahead of its NIR, such as a quote mark. It includes the first line's indentation."""
    margin = written[0][: source.margin(source.line)]
    if [line.rstrip() for line in written] != [(margin + line).rstrip() for line in source.lines]:
        raise InputError("its lines hold more than NIR, such as timestamps, colours or the marks of a diff")
    first = source.lines[0]
    return margin + first[: len(first) - len(first.lstrip())]


def _printed(source: Source) -> str:
    shader = read_shader(source)
    assert shader.source is not None
    if problems := shader.source.problems:
        raise InputError(f"line {problems[0].span.line}: {problems[0].message}")
    errors = _errors(shader)
    shader.source = evolve(shader.source, lines=[_with_comments_last(line) for line in source.lines])
    modernize(shader)
    printed = commented_text(shader)
    _refuse_lost_words(source, max(shader.source.header_lines.values(), default=0), printed)
    read_back = parse(printed, "the formatted text")
    if changed := errors ^ _errors(read_back):
        raise InputError(f"formatting would change its errors: {', '.join(sorted(changed))}")
    if not same_structure(shader, read_back):
        raise InputError("the formatted text would not read as the same shader")
    return printed


def _errors(shader: Shader) -> set[str]:
    return {each.rule for each in validate(shader, edited=False).diagnostics if each.severity == "error"}


def _refuse_lost_words(source: Source, header_end: int, printed: str) -> None:
    """Each word of a comment must still be in one. A line that is no statement may be the rest of a wrapped one."""
    anywhere = set(_words(printed))
    in_comments = Counter(word for line in printed.split("\n") for word in _words(" ".join(_own_comments(line))))
    for number, line in zip(source.numbers, source.lines, strict=True):
        if number <= header_end or line_patterns.STATEMENT.match(line) or line_patterns.COMMENT.match(line):
            words = _words(" ".join(_own_comments(line)))
            in_comments.subtract(words)
            is_kept = all(in_comments[word] >= 0 for word in words)
        else:
            is_kept = anywhere.issuperset(_words(line))
        if not is_kept:
            raise InputError(f"some text on line {number} would be lost")


def _with_comments_last(line: str) -> str:
    """The printer keeps a `/* comment */` only if it has a line to itself, so repeat any other after `//`."""
    inner = [each for each in _own_comments(line) if each.startswith("/*") and each != line.strip()]
    texts = [each.removeprefix("/*").removesuffix("*/").strip() for each in inner]
    return " // ".join([line, *filter(None, texts)])


def _own_comments(line: str) -> Iterator[str]:
    """A line's comments, less what the printer would write by itself."""
    for _, token_type, text in lexed(line) if "/" in line else ():
        if is_a(token_type, Comment):
            for word, pattern in _HELD_BY_IR:
                text = pattern.sub("", text) if word in line else text
            yield text


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)
