"""What the lowering of every intrinsic works with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from attrs import Factory, define

from irval.backend_gen.codegen.lower.alu import Arithmetic
from irval.backend_gen.codegen.lower.layout import Arena, Layout
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import Number, UnsupportedError, Value
from irval.ir import Def, Instr, Intrinsic

Vector = Sequence[Number]


@define(eq=False)
class Context:
    b: Builder
    alu: Arithmetic
    layout: Layout
    gen: int
    simd: int
    group_size: tuple[int, int, int]
    push_limit: int
    """How many dwords of UBOs may go in the payload."""
    binding_counts: dict[str, int]
    """How many SSBOs, UBOs and images an index that is not constant can reach."""
    guarded_loads: set[Instr]
    """Those that Mesa may have moved ahead of their bounds test."""
    shared: Arena
    private: Arena
    """One lane's part of the scratch space."""
    pushed_dwords: set[tuple[int, int]] = Factory(set)
    keeps_barriers: bool = False
    private_base: Value | None = None

    @property
    def invocations(self) -> int:
        return prod(self.group_size)

    def local_id(self, axis: int) -> Value:
        if self.group_size[axis] == 1:
            return self.b.const(0)
        value = self.b.op("local_id", attr=axis)
        value.bound = self.group_size[axis] - 1
        return value

    def local_index(self) -> Value:
        b, (width, height, _) = self.b, self.group_size
        row = b.op("iadd", b.op("imul", self.local_id(2), height), self.local_id(1))
        return b.op("iadd", b.op("imul", row, width), self.local_id(0))

    def lane(self) -> Value:
        return self.b.op("iand", self.local_index(), self.simd - 1)


Lowering = Callable[[Context, Intrinsic, Sequence[Vector]], Vector | None]
"""Emits an intrinsic, given its sources, and returns its result."""


def result_of(instr: Intrinsic) -> Def:
    if instr.dest is None:
        raise UnsupportedError(f"@{instr.op} has no result here")
    return instr.dest
