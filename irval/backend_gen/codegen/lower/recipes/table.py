"""The table in which each module of recipes collects its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from irval.backend_gen.codegen.lower.number import Number, Vector

Recipe = Callable[..., Number | Vector]
_Function = TypeVar("_Function", bound=Recipe)

VECTOR_WIDTHS = (2, 3, 4, 5, 8, 16)
"""The widths that opcodes such as `fdot` come in."""


class Recipes(dict[str, Recipe]):
    def __call__(self, *opcodes: str) -> Callable[[_Function], _Function]:
        """A decorator that makes a function the recipe of these opcodes, or else of the one with its name."""

        def add(function: _Function) -> _Function:
            self.update(dict.fromkeys(opcodes or [function.__name__], function))
            return function

        return add
