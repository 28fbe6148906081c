"""What the lowering of every intrinsic works with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from attrs import Factory, define

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower.alu import Arithmetic
from irval.backend_gen.codegen.lower.float_modes import ControlledArithmetic
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import DWORD_BYTES, Axis, PushedDword, Value
from irval.backend_gen.isa import Target
from irval.ir import Def, Instr, Intrinsic, ops
from irval.ir.layout import Layouts, round_up
from irval.ir.ops.records import Role


@define
class Arena:
    """Hands out the bytes of one address space."""

    name: str
    limit: int
    size: int = 0

    def reserve(self, size: int) -> int:
        offset = self.size
        self.size += round_up(size, DWORD_BYTES)
        if self.size > self.limit:
            raise UnsupportedError(f"the shader needs {self.size:,} bytes of {self.name}, and {self.limit:,} fit")
        return offset


@define(eq=False)
class Context:
    builder: Builder
    alu: Arithmetic
    controlled: ControlledArithmetic
    """For the opcodes that the shader itself names, which obey its float controls."""
    layouts: Layouts
    target: Target
    simd: int
    group_size: tuple[int, int, int]
    push_limit: int
    """How many dwords of UBOs may go in the payload."""
    binding_counts: dict[str, int]
    """How many SSBOs, UBOs and images an index that is not constant can reach."""
    guarded_loads: set[Instr]
    """The loads that Mesa may have moved ahead of their bounds test."""
    shared: Arena
    private: Arena
    """One lane's part of the scratch space."""
    pushed_dwords: set[PushedDword] = Factory(set)
    """The dwords of UBOs that are in the payload so far."""
    keeps_barriers: bool = False
    """Whether even a work group of one thread waits at its barriers."""
    private_base: Value | None = None

    @property
    def invocations(self) -> int:
        return prod(self.group_size)

    def pushed(self, dword: PushedDword) -> Number:
        return self.alu.number(self.builder.pushed(dword))

    def local_id(self, axis: int) -> Number:
        if self.group_size[axis] == 1:
            return self.alu.constant(0)
        value = self.builder.op("local_id", payload=Axis(axis))
        value.bound = self.group_size[axis] - 1
        return self.alu.number(value)

    def local_index(self) -> Number:
        width, height, _ = self.group_size
        return (self.local_id(2) * height + self.local_id(1)) * width + self.local_id(0)

    def lane(self) -> Number:
        return self.local_index() & (self.simd - 1)


Sources = Sequence[Vector]
Lowering = Callable[[Context, Intrinsic, Sources], Vector | None]
"""Emits an intrinsic, given its sources, and returns its result."""


def result_of(instr: Intrinsic) -> Def:
    if instr.dest is None:
        raise UnsupportedError(f"@{instr.op} has no result here")
    return instr.dest


def by_role(instr: Intrinsic, sources: Sources) -> dict[Role, Vector]:
    """The sources of a memory access, by what each is for."""
    return dict(zip(ops.intrinsic(instr.op).roles, sources, strict=False))
