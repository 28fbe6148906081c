"""What statements share while a shader is built: the values in scope, and what is known about control flow."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from attrs import Factory, define

from irval.ir import Def, Function, Shader, Src
from irval.ir.builder import Builder, swizzle
from irval.ir.rewrite import Cursor
from irval.testing.generator.choices import Genes
from irval.testing.generator.inputs import COARSE_FLOATS, FLOATS, INTEGERS, RESULTS, ROW_BYTES

Base: TypeAlias = Literal["int", "float", "bool"]
Statement: TypeAlias = "Callable[[Writer], None]"
Made = TypeVar("Made")

_INTEGERS = (0, 1, 2, -1, 3, 4, 1, 0, 8, 5, 7, -2, 16, 31, 32, 255, -128, 0x8000, 0x12345679)
_LATEST = 96
"""Bytes below this pick the latest value, which makes chains."""


@define(eq=False)
class Value:
    ssa: Def
    base: Base
    label: int = 0
    uniform: bool = False
    """Known to be the same in all of a work group's active invocations."""
    coarse: bool = False
    """A float known to be a multiple of 2**-6. Only those are multiplied, so none is ever denormal."""
    used: bool = False


@define(eq=False)
class OpenLoop:
    phis: list[Value]
    """The header's, without the counter."""
    result: Value | None = None
    """Of the type that a phi after the loop will have."""
    may_continue: bool = True
    has_barrier: bool = False
    diverged: bool = False
    """Some invocations may have left this iteration."""
    repeats: list[tuple[Cursor, list[Def]]] = Factory(list)
    exits: list[tuple[Cursor, Def]] = Factory(list)
    scope: list[Value] = Factory(list)
    lasting: list[Value] | None = None
    """The values that come before every `break`."""


class Frame:
    """One function under construction."""

    def __init__(self, function: Function) -> None:
        self.b = Builder(Cursor.at_end(function))
        self.marker = self.b.undef().instr
        """Ends the prologue, until the function is finished."""
        self.prologue = Builder(Cursor(self.b.block, self.marker))
        self.made: dict[Hashable, Any] = {}
        self.scopes: list[list[Value]] = [[]]
        self.loops: list[OpenLoop] = []
        self.uniform = True
        """Whether every if around this place is uniform."""
        self.diverged = False
        """Some invocations may have returned."""
        self.peak_trips = 1

    def once(self, key: Hashable, make: Callable[[Builder], Made]) -> Made:
        """Something that is built at the top of the function, when first needed."""
        if key not in self.made:
            self.made[key] = make(self.prologue)
        made: Made = self.made[key]
        return made

    def number(self, value: int) -> Def:
        return self.once(value, lambda b: b.const(value))

    @property
    def all_present(self) -> bool:
        return self.uniform and not self.diverged and not any(loop.diverged for loop in self.loops)

    def finish(self) -> None:
        if self.marker is not None:
            self.marker.remove()


class Writer:
    def __init__(
        self, shader: Shader, features: frozenset[str], groups: int, plan: Iterator[tuple[Statement | None, bytes]]
    ) -> None:
        self.shader, self.features, self.groups, self.plan = shader, features, groups, plan
        self.group_size = math.prod(shader.workgroup_size or ())
        self.frame = self.main = Frame(shader.functions[0])
        self.genes, self.label = Genes(b"\0"), 0
        self.depth = 0
        self.trips = 1
        """How often this place can run, at most."""
        self.callees: list[tuple[Function, list[Value], int]] = []
        self.next_result = RESULTS

    @property
    def b(self) -> Builder:
        return self.frame.b

    def statements(self) -> bool:
        """Write statements until the plan closes a body. False if it ran out instead."""
        opener = self.genes, self.label
        closed = False
        for statement, data in self.plan:
            if closed := statement is None:
                break
            self.genes, self.label = Genes(data[2:]), data[1]
            if statement is not None:
                statement(self)
        self.genes, self.label = opener
        return closed

    # What the options allow

    def sizes(self, base: Base) -> list[int]:
        return [1] if base == "bool" else [32, *(n for n in (16, 64, 8) if f"{base}{n}" in self.features)]

    def base(self) -> Base:
        bases: Sequence[Base] = ("int", "int", "int", "float") if "floats" in self.features else ("int",)
        return self.genes.choice(bases)

    def width(self) -> int:
        return self.genes.choice((1, 1, 1, 1, 2, 2, 3, 4)) if "vectors" in self.features else 1

    # Values

    def add(self, ssa: Def, base: Base, *, uniform: bool = False, coarse: bool = False) -> Value:
        scope = self.frame.scopes[-1]
        siblings = sum(value.label == self.label for value in scope[-1:])
        scope.append(Value(ssa, base, (self.label + 101 * siblings) % 256, uniform, coarse))
        return scope[-1]

    def visible(self) -> list[Value]:
        """Latest first."""
        return [value for scope in reversed(self.frame.scopes) for value in reversed(scope)]

    def pick(self, base: Base, bits: int = 0, *, uniform: bool = False, besides: Value | None = None) -> Value:
        """A value in scope, or else a new one. Labels, not positions, decide: dropping a statement moves no pick."""
        wanted = self.genes.byte()
        fitting = [
            value
            for value in self.visible()
            if value.base == base and bits in (0, value.ssa.bit_size) and value.uniform >= uniform
            if value is not besides
        ]
        if not fitting:
            value = self.fresh(base, bits or self.sizes(base)[0], uniform=uniform)
        elif wanted < _LATEST:
            value = fitting[0]
        else:
            label = (wanted - _LATEST) * 256 // (256 - _LATEST)
            value = min(fitting, key=lambda candidate: abs(candidate.label - label))
        value.used = True
        return value

    def operand(self, base: Base, bits: int = 0, *, besides: Value | None = None, constant: float = 0.3) -> Value:
        if self.genes.chance(constant):
            return self.constant(base, bits or self.sizes(base)[0])
        return self.pick(base, bits, besides=besides)

    def constant(self, base: Base, bits: int) -> Value:
        pools: dict[Base, Sequence[int | float]] = {
            "int": (*_INTEGERS, (1 << bits - 1) - 1, 1 << bits - 1),
            "float": COARSE_FLOATS,
            "bool": (False, True),
        }
        first, pool = self.genes.byte(), pools[base]
        width = 1 + first % 4 if first % 5 == 4 and "vectors" in self.features else 1
        numbers = [pool[(first * len(pool) // 256 + 3 * index) % len(pool)] for index in range(width)]
        return Value(self.b.const(numbers, bits), base, uniform=True, coarse=True)

    def fresh(self, base: Base, bits: int, width: int = 1, *, uniform: bool = False) -> Value:
        """A new value that depends on the inputs."""
        b = self.b
        if base == "bool":
            tested = self.pick("int", uniform=uniform)
            return self.add(b.ine(b.iand(self.read(tested, width), 1), 0), base, uniform=tested.uniform)
        if uniform:
            group = b.intrinsic("load_workgroup_id")
            return self.add(b.alu(f"u2u{bits}", swizzle(group, 0)), base, uniform=True)
        start, end, loaded = (INTEGERS, FLOATS, bits) if base == "int" else (FLOATS, RESULTS, 32)
        size = loaded // 8
        offset = start + size * self.genes.below((end - start) // size - width + 1)
        ssa = b.intrinsic("load_ssbo", self.frame.number(0), self.in_row(offset), bit_size=loaded, num_components=width)
        return self.add(ssa if loaded == bits else b.alu(f"f2f{bits}", ssa), base, coarse=True)

    def read(self, value: Value, width: int = 1) -> Src:
        """`width` components of a value, in any order."""
        count = value.ssa.num_components
        turns = self.genes.byte() if count > 1 else 0
        return swizzle(value.ssa, [(index + (turns >> 2 * index)) % count for index in range(width)])

    def whole(self, value: Value, width: int = 1) -> Def:
        """The same, for an instruction that takes no swizzle."""
        return value.ssa if value.ssa.num_components == width else self.b.value(self.read(value, width))

    def alike(self, model: Value, besides: Value | None = None) -> Def:
        """Something of the same type and size."""
        value = self.operand(model.base, model.ssa.bit_size, besides=besides, constant=0.15)
        return self.whole(value, model.ssa.num_components)

    # Results

    def local_index(self, frame: Frame) -> Def:
        return frame.once("local index", lambda b: b.intrinsic("load_local_invocation_index"))

    def row(self, frame: Frame) -> Def | None:
        """The offset of this invocation's row in SSBO 0. None if it is the only one."""

        def make(b: Builder) -> Def:
            index = self.local_index(frame)
            if self.groups > 1:
                index = b.iadd(b.imul(swizzle(b.intrinsic("load_workgroup_id"), 0), self.group_size), index)
            return b.imul(index, ROW_BYTES)

        return frame.once("row", make) if self.groups * self.group_size > 1 else None

    def address(self, start: Def | None, offset: Def | int) -> Def:
        if start is not None and offset == 0:
            return start
        offset = self.frame.number(offset) if isinstance(offset, int) else offset
        return offset if start is None else self.b.iadd(start, offset)

    def in_row(self, offset: Def | int) -> Def:
        return self.address(self.row(self.frame), offset)

    def observe(self, value: Value) -> None:
        """Store a value in a place of its own."""
        b, ssa = self.b, value.ssa
        value.used = True
        if value.base == "bool":
            ssa = b.b2i32(ssa)
        elif value.base == "float":  # Hardware differs in which NaN it gives.
            ssa = b.bcsel(b.feq(ssa, ssa), ssa, b.const(-77.0, ssa.bit_size))
        size = -(-ssa.bit_size * ssa.num_components // 64) * 8
        offset = self.next_result if self.next_result + size <= ROW_BYTES else RESULTS
        self.next_result = offset + size
        b.effect("store_ssbo", ssa, self.frame.number(0), self.in_row(offset))

    def observe_unused(self) -> None:
        for value in self.frame.scopes[-1]:
            if not value.used:
                self.observe(value)
