"""The lexer's colours as semantic tokens, so that an editor needs no grammar of its own."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from lsprotocol import types
from pygments.token import Comment, Keyword, Name, Number, Operator, _TokenType

from irval.lsp.document import Document
from irval.lsp.mentions import is_a, lexed

_TYPES = {  # The first that fits is taken.
    Comment: "comment",
    Keyword.Type: "type",
    Keyword: "keyword",
    Name.Function: "function",
    Name.Builtin: "function",
    Operator.Word: "function",
    Name.Variable: "variable",
    Name.Label: "namespace",
    Name.Attribute: "property",
    Name.Property: "property",
    Name.Constant: "enumMember",
    Number: "number",
}
LEGEND = types.SemanticTokensLegend(list(dict.fromkeys(_TYPES.values())), [])
MOST_LINES = 1_000
"""Of a text that is coloured all at once. That is done after every edit, and diagnostics wait for it."""


def highlight(document: Document, lines: range) -> types.SemanticTokens:
    """Each token is five numbers, and gives its place relative to the one before."""
    data: list[int] = []
    previous = types.Position(0, 0)
    for where, name in _tokens(document, lines):
        start = where.start
        indent = start.character - (previous.character if start.line == previous.line else 0)
        length = where.end.character - start.character
        if indent >= 0 and length > 0:
            data += [start.line - previous.line, indent, length, LEGEND.token_types.index(name), 0]
            previous = start
    return types.SemanticTokens(data)


def _tokens(document: Document, lines: range) -> Iterator[tuple[types.Range, str]]:
    for source in document.sources:
        if document.line_of(source, -1) < lines.start or document.line_of(source, 0) >= lines.stop:
            continue
        for at, line in enumerate(source.lines):
            for start, token_type, text in lexed(line) if document.line_of(source, at) in lines else ():
                if name := _name(token_type):
                    yield document.range(source, at, start, start + len(text)), name


@cache
def _name(token_type: _TokenType) -> str | None:
    return next((name for family, name in _TYPES.items() if is_a(token_type, family)), None)
