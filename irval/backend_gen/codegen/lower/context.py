"""What the lowering of every intrinsic works with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from attrs import Factory, define

from irval.backend_gen.codegen.check_table import CheckTable
from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower.alu import Arithmetic
from irval.backend_gen.codegen.lower.float_modes import ControlledArithmetic
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.skipping import Skipping
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import DWORD_BYTES, Axis, PushedDword, Space, Value
from irval.backend_gen.isa import Target
from irval.ir import Def, Intrinsic, ops
from irval.ir.layout import Layouts, round_up
from irval.ir.ops.records import Role
from irval.ir.poison import Channel


class Failure(NamedTuple):
    """The lanes in which a test has `failed`, and what they tell the check port: an offset into it, and a value."""

    failed: Number
    port: Number
    low: Number
    high: Number


class Subscript(NamedTuple):
    """An index into an array. `length` is 0 if that is not known, and the index then `strays` only if it is huge."""

    strays: Number
    value: Number
    length: int


class Pointer(NamedTuple):
    """What is known of a deref: its variable, with its number in the table of checks, and the indices on the way."""

    region: Number
    start: Number
    size: Number
    subscripts: tuple[Subscript, ...] = ()
    may_leave: bool = False
    """Whether it may lie outside the variable though no index strays, as after a cast."""


@define
class Arena:
    """Hands out the bytes of one address space."""

    name: str
    limit: int
    size: int = 0
    explicit_size: int = 0
    """The bytes at its start that the shader reaches by offset, as `load_shared` does."""
    gap: int = 0
    """The bytes left after each variable, so that a pointer just past its end is not one to the next."""
    variables: list[tuple[str, int, int]] = Factory(list)
    """The name, offset and size of each."""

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
    checks: CheckTable
    checks_all: bool
    """Whether to test even the accesses whose faults the device would see."""
    shared: Arena
    private: Arena
    """One lane's part of the scratch space."""
    pushed_dwords: set[PushedDword] = Factory(set)
    """The dwords of UBOs that are in the payload so far."""
    keeps_barriers: bool = False
    """Whether even a work group of one thread waits at its barriers."""
    skips_failed_accesses: bool = False
    skipping: Skipping | None = None
    """While an intrinsic is lowered, if failed accesses are skipped."""
    private_base: Value | None = None
    computed: set[Space] = Factory(set)
    """The kinds of binding that the shader computes."""
    pointers: dict[Def, Pointer] = Factory(dict)
    poison: dict[Channel, Failure] = Factory(dict)
    """The components that may derive from a guarded load that failed its tests."""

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
