"""In a debug build, an access that has failed a check is left out, so that a run can go on after the report."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain

from irval.backend_gen.codegen.lower.alu import Arithmetic
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import Cell, Value
from irval.ir import Def


class Skipping:
    """The branches around the rest of one access. Where it is left out, its result `dest` is zero."""

    def __init__(self, builder: Builder, alu: Arithmetic, dest: Def | None) -> None:
        self._builder, self._alu, self._dest = builder, alu, dest
        self._cells: list[list[Cell]] = []
        self._depth = 0
        self.fallbacks: dict[Value, Callable[[], Vector | None]] = {}
        """By the value that says a test has failed, what those lanes do in place of the access, and its result."""

    def skip_if(self, failed: Number) -> None:
        branch = Value("if", ((~failed).value,))
        if self._dest and not self._depth:
            words = self._alu.constant(0, self._dest.bit_size).words()
            self._cells = [
                [self._builder.cell(word, branch) for word in words] for _ in range(self._dest.num_components)
            ]
        elif self._depth:
            for cell in chain(*self._cells):
                cell.join = None  # No single branch decides whether the result is uniform.
        if fallback := self.fallbacks.get(failed.value):
            for cell in chain(*self._cells):
                cell.join = None
            with self._builder.when(failed.value):
                self._set(fallback())
        self._builder.control(branch)
        self._depth += 1

    def finish(self, result: Vector | None) -> Vector | None:
        """End the branches, and give the result for all lanes."""
        builder, bits = self._builder, self._dest.bit_size if self._dest else 0
        self._set(result)
        for _ in range(self._depth):
            builder.control(Value("endif"))
        return [self._alu.from_words([builder.get(cell) for cell in cells], bits) for cells in self._cells] or result

    def _set(self, result: Vector | None) -> None:
        for number, cells in zip(result or (), self._cells, strict=False):
            for word, cell in zip(number.words(), cells, strict=True):
                cell.boolean = number.bits == 1
                self._builder.set(cell, word)
