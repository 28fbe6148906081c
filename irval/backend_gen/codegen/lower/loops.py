"""Leaving any loop, with code that can leave only the innermost one.

A lane on its way out of an outer loop sets that loop's flag, and each loop between is followed by a `break` on it.
A `return`, a `halt`, and a jump past a continue construct all leave a loop that runs just once.
"""

from __future__ import annotations

from attrs import Factory, define

from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import ALL_ONES, Cell, Value


@define(eq=False)
class OpenLoop:
    marker: Value
    leaving: Cell
    """Set in lanes that are on their way out of it from a loop further in."""
    outer_targets: dict[OpenLoop, None] = Factory(dict)
    """The loops further out that lanes may be leaving when this one ends, as an ordered set."""


class LoopStack:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._loops: list[OpenLoop] = []

    def open(self) -> OpenLoop:
        leaving = self._builder.cell(self._builder.const(0))
        leaving.boolean = True
        self._loops.append(OpenLoop(self._builder.control(Value("loop")), leaving))
        return self._loops[-1]

    def close(self, end: Value) -> None:
        self._builder.control(end)
        for target in self._loops.pop().outer_targets:
            self._builder.break_if(self._builder.get(target.leaving))
            if target is not self._loops[-1]:
                self._loops[-1].outer_targets[target] = None

    def close_after_one_round(self) -> None:
        self._builder.control(Value("break"))
        self.close(Value("endloop"))

    def leave(self, target: OpenLoop) -> None:
        if target is not self._loops[-1]:
            self._builder.set(target.leaving, self._builder.const(ALL_ONES))
            self._loops[-1].outer_targets[target] = None
        self._builder.control(Value("break"))
