"""What the parser gives for a line: a tree of tokens, or an error. Nothing here loads lark."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from lark import Token


class Node(Protocol):
    """A lark tree. The grammar's rule says which children are tokens, trees or None. A token is a `str`."""

    data: str
    children: list[Any]


class LineError(Exception):
    """A syntax error between two offsets of a line."""

    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message)
        self.start, self.end = start, end

    @staticmethod
    def at(token: Token, message: str) -> LineError:
        return LineError(message, *extent(token))


def extent(token: Token) -> tuple[int, int]:
    """A token's first offset in its line, and the offset after its last."""
    start = token.start_pos or 0
    return start, start + len(token)


def tokens(item: Node | Token) -> list[Token]:
    """The tokens of a tree, in order."""
    found, pending = [], [item]
    while pending:
        each = pending.pop()
        if isinstance(each, str):
            found.append(each)
        elif each is not None:
            pending += reversed(each.children)
    return found
