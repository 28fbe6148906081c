"""The names on one line. The grammar finds them, and the lexer does in a line that is half typed or wrapped."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from lark import Token
from pygments.token import Name, Operator, _TokenType

from irval.ir.ops.textures import TEX_OPS
from irval.print.lexer import NirLexer
from irval.read.grammar.line_parser import parse_line
from irval.read.grammar.trees import LineError, Node, extent, tokens
from irval.read.log import line_patterns
from irval.read.value_names import without_names, written_column

Kind = Literal["value", "register", "block", "variable", "function", "opcode", "intrinsic"]

VALUE = re.compile(r"%\w+|\bssa_[0-9]+", re.ASCII)
BLOCK = re.compile(r"\bb(?:lock_)?[0-9]+\b")
_NUMBERED = re.compile(r"(%|ssa_|block_|b|g?r)([0-9]{1,10})")
_CURRENT_SIGILS = {"ssa_": "%", "block_": "b"}
_ANY_NAME = re.compile(r"[^&\s](?:.*\S)?")
# The kind of name that a terminal holds, and where in its text that is.
_TERMINALS: dict[str, tuple[Kind, re.Pattern[str]]] = {
    "VALUE": ("value", VALUE),
    "REGISTER": ("register", _ANY_NAME),
    "BLOCK": ("block", BLOCK),
    "EDGES": ("block", BLOCK),
    "VARIABLE": ("variable", _ANY_NAME),
    "POINTER": ("variable", _ANY_NAME),
    "FUNCTION_NAME": ("function", _ANY_NAME),
    "OPCODE": ("opcode", _ANY_NAME),
    "UNTYPED_TEX": ("opcode", _ANY_NAME),
    "INTRINSIC": ("intrinsic", _ANY_NAME),
}
_LEXED: dict[_TokenType, Kind] = {
    Name.Variable: "value",
    Name.Label: "block",
    Name.Function: "function",
    Name.Builtin: "intrinsic",
    Operator.Word: "opcode",
}
_LEADS: dict[str, Kind] = {"deref_var &": "variable", "call ": "function"}
_LONGEST_LEAD = max(map(len, _LEADS))
_DECLARATIONS = {"block", "function", "impl", "register_decl"}
_SPELLED_DEREF = re.compile(r"/[/*] *&([\w#@]*)")
_LEXER = NirLexer()


class Mention(NamedTuple):
    kind: Kind
    name: str
    """As it is written."""
    start: int
    defines: bool = False
    echo: bool = False
    """Whether it is only in the comment with which Mesa spells out a deref."""

    @property
    def end(self) -> int:
        return self.start + len(self.name)

    @property
    def key(self) -> str:
        """The same for each spelling of a name, such as `%5` and `ssa_5`."""
        numbered = self.kind in ("value", "register", "block") and _NUMBERED.fullmatch(self.name)
        return f"{_CURRENT_SIGILS.get(numbered[1], numbered[1])}{int(numbered[2])}" if numbered else self.name


@lru_cache(maxsize=50_000)
def lexed(line: str) -> tuple[tuple[int, _TokenType, str], ...]:
    """The column, the type and the text of each of the lexer's tokens."""
    return tuple(_LEXER.get_tokens_unprocessed(line))


def is_a(token_type: _TokenType, family: _TokenType) -> bool:
    """Pygments spells this `in`, which its type stubs reject."""
    return token_type[: len(family)] == family


@lru_cache(maxsize=50_000)
def mentions_in(line: str) -> tuple[Mention, ...]:
    numbered = without_names(line)
    try:
        tree = parse_line(numbered)
    except LineError:
        return tuple(_guessed(line))
    found = []
    for kind, start, end, defines in _parsed(tree):
        start, end = (written_column(line, numbered, column) for column in (start, end))
        found.append(Mention(kind, line[start:end], start, defines))
    return (*found, *_echoes(line)) if tree.data.startswith("deref_") else tuple(found)


def _parsed(tree: Node) -> Iterator[tuple[Kind, int, int, bool]]:
    if tree.data == "variable":
        yield "variable", *extent(tree.children[0].children[-1]), True
    defined = {token.start_pos for token in _defining_tokens(tree)}
    for token in tokens(tree):
        if token.type in _TERMINALS:
            kind, pattern = _TERMINALS[token.type]
            offset = extent(token)[0]
            for name in pattern.finditer(token):
                yield kind, offset + name.start(), offset + name.end(), offset in defined


def _defining_tokens(tree: Node) -> list[Token]:
    if tree.data in _DECLARATIONS:
        return [token for token in tokens(tree) if token.type != "EDGES"]
    statements = tree.children if tree.data == "parallel_copy" else [tree]
    firsts = [statement.children[0] for statement in statements if statement.children]
    return [first.children[-1] for first in firsts if getattr(first, "data", None) in ("dest", "old_dest")]


def _echoes(line: str) -> Iterator[Mention]:
    if comment := _SPELLED_DEREF.search(line):
        if comment[1] and not VALUE.fullmatch(comment[1]):
            yield Mention("variable", comment[1], comment.start(1), echo=True)
        for value in VALUE.finditer(line, comment.start()):
            yield Mention("value", value[0], value.start(), echo=True)


def _guessed(line: str) -> Iterator[Mention]:
    opening = line_patterns.RESULT.match(line) or line_patterns.BLOCK.match(line)
    for start, token_type, text in lexed(line):
        if kind := _guessed_kind(token_type, text, line[max(start - _LONGEST_LEAD, 0) : start]):
            name = text.removeprefix("@")
            defines = token_type is Name.Function or (opening is not None and start < opening.end())
            yield Mention(kind, name, start + len(text) - len(name), defines)


def _guessed_kind(token_type: _TokenType, text: str, before: str) -> Kind | None:
    for lead, kind in _LEADS.items():
        if before.endswith(lead) and is_a(token_type, Name):
            return kind
    if text in TEX_OPS and before.endswith(")"):
        return "opcode"
    return "register" if token_type is Name.Variable and text.startswith("r") else _LEXED.get(token_type)
