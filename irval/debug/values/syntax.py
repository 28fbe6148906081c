"""Parsing an expression. As in C, the parser must be told which words name types."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from irval.debug.results import DebugError

MAX_LENGTH = 2000
CONSTANTS = ("true", "false", "NULL")
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*|%\w+")
# What can follow a word in parentheses only if that word starts a type: `(a b`, `(a *)`, `(a (*)` and `(a) b`.
_AFTER_A_TYPE = re.compile(r"\s+\w|[\s*]*\*\s*\)|\s*\(\s*\*\s*\)|\s*\)\s*([\w$(`'~]|!(?!=)|\.\d)")
_LIKE_A_TYPE = re.compile(r"[\w\s*]+(\(\s*\*\s*\))?[\s\d\[\]]*")

Syntax = Tree[Token]


def parse(text: str, starts_type: Callable[[str], bool] = lambda _: False) -> Syntax:
    """An expression, or a type alone. Without `starts_type`, `(a) - b` is a subtraction and never a cast."""
    text = text.strip()
    if _PLAIN_NAME.fullmatch(text) and not starts_type(text):  # Most are, and they need no parser to be built.
        return Tree("name", [Token("NAME", text)])
    if not text or len(text) > MAX_LENGTH:
        raise DebugError(f"An expression is needed, of at most {MAX_LENGTH} characters.")
    try:
        parser, previous = _parser().parse_interactive(text), None
        for token in parser.iter_parse():  # Each token comes here before the parser takes it.
            if token.type == "NAME" and (previous == "(" or (previous is None and _LIKE_A_TYPE.fullmatch(text))):
                is_certain = previous and _AFTER_A_TYPE.match(text, token.end_pos or 0)
                if is_certain or starts_type(token):
                    token.type = "TYPE_WORD"
            previous = str(token)
        syntax: Syntax = parser.feed_token(Token("$END", ""))
    except UnexpectedInput as error:
        is_cut = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        place = "it ends too soon" if is_cut else f"near `{text[error.pos_in_stream :]}`"
        raise DebugError(f"A syntax error in the expression: {place}.") from None
    return syntax


def names_in(syntax: Syntax) -> list[str]:
    names = (str(tree.children[0]).strip("`") for tree in syntax.find_data("name"))
    return [name for name in names if name not in CONSTANTS]


def assigns(syntax: Syntax) -> bool:
    return any(tree.data in ("assign", "update") for tree in syntax.iter_subtrees())


@cache
def _parser() -> Lark:
    return Lark(Path(__file__).with_name("expressions.lark").read_text(), parser="lalr")
