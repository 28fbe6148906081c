"""What statements share while a shader is built: the values in scope, and what is known about control flow."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from attrs import Factory, define

from irval.ir import Def, Function, Shader, Src
from irval.ir.builder import Builder, swizzle
from irval.ir.layout import round_up
from irval.ir.rewrite import Cursor
from irval.testing.generator.choices import BYTE_VALUES, Choices, pick_by_byte
from irval.testing.generator.inputs import COARSE_FLOATS, FLOATS_START, INTEGERS_START, RESULTS_START, ROW_BYTES

Base: TypeAlias = Literal["int", "float", "bool"]
Statement: TypeAlias = "Callable[[Writer], None]"
Made = TypeVar("Made")

_INTEGERS = (0, 1, 2, -1, 3, 4, 1, 0, 8, 5, 7, -2, 16, 31, 32, 255, -128, 0x8000, 0x12345679, 63, 33)
_PICKS_LATEST = 96
"""A byte below this picks the latest value, which makes chains of operations."""
_LABEL_STEP = 101
"""How far from a statement's label its next value's is, so that either can be picked."""
_NAN_REPLACEMENT = -77.0
_RESULT_ALIGNMENT = 8
_FACTOR = 35


class Planned(NamedTuple):
    """One entry of a plan."""

    statement: Statement | None
    """None closes the body that is open."""
    label: int
    details: bytes


@define(eq=False)
class Value:
    """An SSA value that later statements may use, and what is known about it."""

    ssa: Def
    base: Base
    label: int = 0
    """The byte by which a later statement asks for this value."""
    uniform: bool = False
    """Known to be the same in all of a work group's active invocations."""
    is_coarse: bool = False
    """A float known to be a multiple of 2**-6. Only those are multiplied, so none is ever denormal."""
    used: bool = False


@define(eq=False)
class OpenLoop:
    """One loop under construction."""

    phis: list[Value]
    """The phis of its header, without the counter."""
    advance: Callable[[], Def]
    """Gives the counter's next value, at the place where it is called."""
    result: Value | None = None
    """If a phi is to follow the loop, a value of that phi's type."""
    may_continue: bool = True
    has_barrier: bool = False
    diverged: bool = False
    """Some invocations may have left this iteration."""
    repeats: list[tuple[Cursor, list[Def]]] = Factory(list)
    """Each place that goes back to the header, and what it gives to the counter and to `phis`."""
    exits: list[tuple[Cursor, Def]] = Factory(list)
    """Each `break`, and what it gives to the phi that follows the loop."""
    scope: list[Value] = Factory(list)
    before_breaks: list[Value] | None = None
    """The values that come before every `break`, and so can be used after the loop."""


class OpenFunction:
    """One function under construction."""

    def __init__(self, function: Function) -> None:
        self.builder = Builder(Cursor.at_end(function))
        self.marker = self.builder.undef().instr
        """A placeholder that marks the end of the prologue. `finish` removes it."""
        self.prologue = Builder(Cursor(self.builder.block, self.marker))
        self.made: dict[Hashable, Any] = {}
        self.scopes: list[list[Value]] = [[]]
        self.loops: list[OpenLoop] = []
        self.uniform = True
        """Whether every if around this place is uniform."""
        self.diverged = False
        """Some invocations may have returned."""
        self.peak_trips = 1
        """How often its most repeated instruction can run."""

    def once(self, key: Hashable, make: Callable[[Builder], Made]) -> Made:
        """What `make` builds at the top of the function. It is built only the first time that `key` is asked for."""
        if key not in self.made:
            self.made[key] = make(self.prologue)
        made: Made = self.made[key]
        return made

    def number(self, value: int) -> Def:
        return self.once(value, lambda b: b.const(value))

    @property
    def all_present(self) -> bool:
        """Whether the whole work group is certain to be at this place."""
        return self.uniform and not self.diverged and not any(loop.diverged for loop in self.loops)

    def finish(self) -> None:
        if self.marker is not None:
            self.marker.remove()


class Writer:
    """One shader under construction. Each statement is a function that takes it and adds some instructions."""

    def __init__(
        self, shader: Shader, features: frozenset[str], groups: int, group_size: int, plan: Iterator[Planned]
    ) -> None:
        self.shader, self.features, self.plan = shader, features, plan
        self.groups, self.group_size = groups, group_size
        self.current = self.main = OpenFunction(shader.functions[0])
        self.choices, self.label = Choices(b"\0"), 0
        self.depth = 0
        """How many ifs, loops and functions are open."""
        self.trips = 1
        """How often this place can run, at most."""
        self.callees: list[tuple[Function, list[Value], int]] = []
        """Each finished function, values of its parameters' types, and how often it repeats an instruction."""
        self.next_result = RESULTS_START
        self.has_wrapped = False
        """Whether the results have filled their room, and begun again at its start."""
        self.bindings: set[int] = set()
        """The SSBOs that windows have used."""
        self.has_image = False

    @property
    def builder(self) -> Builder:
        return self.current.builder

    def statements(self) -> bool:
        """Write statements until the plan closes a body. False if it ran out instead."""
        outer = self.choices, self.label
        closed = False
        for statement, label, details in self.plan:
            if statement is None:
                closed = True
                break
            self.choices, self.label = Choices(details), label
            statement(self)
        self.choices, self.label = outer
        return closed

    # What the options allow

    def sizes(self, base: Base) -> list[int]:
        if base == "bool":
            return [1]
        return [32, *(bits for bits in (16, 64, 8) if f"{base}{bits}" in self.features)]

    def base(self) -> Base:
        bases: Sequence[Base] = ("int", "int", "int", "float") if "floats" in self.features else ("int",)
        return self.choices.one_of(bases)

    def width(self) -> int:
        return self.choices.one_of((1, 1, 1, 1, 2, 2, 3, 4)) if "vectors" in self.features else 1

    # Values

    def add(self, ssa: Def, base: Base, *, uniform: bool = False, coarse: bool = False) -> Value:
        """Put a new value in scope."""
        scope, label = self.current.scopes[-1], self.label
        if scope and scope[-1].label == label:
            label = (label + _LABEL_STEP) % BYTE_VALUES
        scope.append(Value(ssa, base, label, uniform, coarse))
        return scope[-1]

    def visible(self) -> list[Value]:
        """The values in scope, latest first."""
        return [value for scope in reversed(self.current.scopes) for value in reversed(scope)]

    def pick(self, base: Base, bits: int = 0, *, uniform: bool = False, besides: Value | None = None) -> Value:
        """A value in scope, or a new one if none suits. With `bits` of 0, any size suits.

        The value is found by its label and not by its position, so dropping a statement leaves other picks alone.
        """
        wanted = self.choices.byte()
        candidates = [
            value
            for value in self.visible()
            if value.base == base and bits in (0, value.ssa.bit_size) and value is not besides
        ]
        if uniform:
            candidates = [value for value in candidates if value.uniform]
        if not candidates:
            value = self.fresh(base, bits or self.sizes(base)[0], uniform=uniform)
        elif wanted < _PICKS_LATEST:
            value = candidates[0]
        else:
            label = (wanted - _PICKS_LATEST) * BYTE_VALUES // (BYTE_VALUES - _PICKS_LATEST)
            value = min(candidates, key=lambda candidate: abs(candidate.label - label))
        value.used = True
        return value

    def operand(self, base: Base, bits: int = 0, *, besides: Value | None = None, constant: float = 0.3) -> Value:
        """A constant, with the probability `constant`, or else a picked value."""
        if self.choices.chance(constant):
            return self.constant(base, bits or self.sizes(base)[0])
        return self.pick(base, bits, besides=besides)

    def constant(self, base: Base, bits: int) -> Value:
        sign_bit, half = 1 << (bits - 1), 1 << (bits // 2)
        pools: dict[Base, Sequence[int | float]] = {
            "int": (*_INTEGERS, sign_bit - 1, sign_bit, half - 1, half, -half, half >> 1),
            "float": COARSE_FLOATS,
            "bool": (False, True),
        }
        # One byte decides both the numbers and the width. One constant in five may be a vector.
        byte = self.choices.byte()
        may_be_vector = byte % 5 == 4 and "vectors" in self.features
        width = 1 + byte % 4 if may_be_vector else 1
        numbers = [pick_by_byte(pools[base], byte, further=3 * index) for index in range(width)]
        return Value(self.builder.const(numbers, bits), base, uniform=True, is_coarse=True)

    def fresh(self, base: Base, bits: int, width: int = 1, *, uniform: bool = False) -> Value:
        """A new value that depends on the inputs."""
        b = self.builder
        if base == "bool":
            tested = self.pick("int", uniform=uniform)
            return self.add(b.ine(b.iand(self.read(tested, width), 1), 0), base, uniform=tested.uniform)
        if uniform and self.shader.stage != "compute":
            return self.add(b.const(self.choices.below(4), bits), base, uniform=True)
        if uniform:
            group = b.intrinsic("load_workgroup_id")
            return self.add(b.alu(f"u2u{bits}", swizzle(group, 0)), base, uniform=True)
        if base == "int":
            start, end, loaded = INTEGERS_START, FLOATS_START, bits
        else:
            start, end, loaded = FLOATS_START, RESULTS_START, 32
        size = loaded // 8
        offset = start + size * self.choices.below((end - start) // size - width + 1)
        ssa = b.intrinsic(
            "load_ssbo", self.current.number(0), self.in_row(offset), bit_size=loaded, num_components=width
        )
        return self.add(ssa if loaded == bits else b.alu(f"f2f{bits}", ssa), base, coarse=True)

    def read(self, value: Value, width: int = 1) -> Src:
        """`width` components of a value, in any order."""
        count = value.ssa.num_components
        offsets = self.choices.byte() if count > 1 else 0  # Two more bits are shifted out for each component.
        return swizzle(value.ssa, [(index + (offsets >> (2 * index))) % count for index in range(width)])

    def read_def(self, value: Value, width: int = 1) -> Def:
        """Like `read`, for an instruction that takes no swizzle."""
        return value.ssa if value.ssa.num_components == width else self.builder.value(self.read(value, width))

    def same_type(self, model: Value, besides: Value | None = None) -> Def:
        """A constant or a picked value with the type and size of `model`."""
        value = self.operand(model.base, model.ssa.bit_size, besides=besides, constant=0.15)
        return self.read_def(value, model.ssa.num_components)

    def data(self, bits: int, width: int = 1) -> Def:
        """Integers to store. They are seldom what the memory holds already, so that a lost store shows."""
        b, kind = self.builder, self.choices.below(8)
        salt = self.choices.byte()
        if kind < 4:
            return b.const([salt + 0x01010101_01010101 * (index + 1) for index in range(width)], bits)
        value = self.pick("int", bits)
        if kind < 6 and value.ssa.num_components >= width:
            return self.read_def(value, width)
        return b.iadd(self.read(value, width), b.const([salt + index for index in range(width)], bits))

    def write_mask(self, width: int) -> int:
        """All components, or some of the time any mask that is not empty."""
        full = (1 << width) - 1
        return full - self.choices.below(full) if width > 1 and self.choices.chance(0.4) else full

    # Results

    def local_index(self, current: OpenFunction) -> Def:
        """The invocation's number in its work group. Other stages get theirs from their first input."""
        if self.shader.stage != "compute":
            return current.once("local index", lambda b: b.load(self.shader.variables[0]))
        return current.once("local index", lambda b: b.intrinsic("load_local_invocation_index"))

    def row(self, current: OpenFunction) -> Def | None:
        """The offset of this invocation's row in SSBO 0. None if it is the only one."""

        def make(b: Builder) -> Def:
            index = self.local_index(current)
            if self.groups > 1:
                index = b.iadd(b.imul(swizzle(b.intrinsic("load_workgroup_id"), 0), self.group_size), index)
            return b.imul(index, ROW_BYTES)

        return current.once("row", make) if self.groups * self.group_size > 1 else None

    def address(self, start: Def | None, offset: Def | int) -> Def:
        """`start + offset`, where a `start` of None means 0."""
        if start is not None and offset == 0:
            return start
        offset = self.current.number(offset) if isinstance(offset, int) else offset
        return offset if start is None else self.builder.iadd(start, offset)

    def in_row(self, offset: Def | int) -> Def:
        return self.address(self.row(self.current), offset)

    def comparable(self, value: Value) -> Def:
        """A value in a form that can be stored, and is the same on all hardware."""
        b, ssa = self.builder, value.ssa
        if value.base == "float":  # Hardware differs in which NaN it gives.
            return b.bcsel(b.feq(ssa, ssa), ssa, b.const(_NAN_REPLACEMENT, ssa.bit_size))
        return b.b2i32(ssa) if value.base == "bool" else ssa

    def store_result(self, value: Value) -> None:
        """Store a value in the next free place among this invocation's results."""
        b, ssa = self.builder, self.comparable(value)
        value.used = True
        size = round_up(ssa.bit_size // 8 * ssa.num_components, _RESULT_ALIGNMENT)
        is_full = self.next_result + size > ROW_BYTES
        self.has_wrapped |= is_full
        offset = RESULTS_START if is_full else self.next_result
        self.next_result = offset + size
        place = self.current.number(0), self.in_row(offset)
        # What an earlier round or result left there must still show.
        if (self.trips > 1 or self.has_wrapped) and value.base != "float":
            earlier = b.intrinsic("load_ssbo", *place, bit_size=ssa.bit_size, num_components=ssa.num_components)
            ssa = self.mixed(earlier, ssa)
        b.effect("store_ssbo", ssa, *place)

    def store_unused(self) -> None:
        """Store each value of the innermost scope that nothing uses, so that a wrong one shows in the results."""
        sums: dict[tuple[int, int], Def] = {}
        for value in [value for value in self.current.scopes[-1] if not value.used]:
            if value.base == "float":
                self.store_result(value)
                continue
            # Integers of one shape go into one sum, since a store costs far more to check than a product.
            value.used, ssa = True, self.comparable(value)
            shape = ssa.bit_size, ssa.num_components
            sums[shape] = self.mixed(sums[shape], ssa) if shape in sums else ssa
        for total in sums.values():
            self.store_result(Value(total, "int"))

    def mixed(self, total: Def, value: Def) -> Def:
        """A sum in which each term shows, and their order. The factor is odd, so it loses no bits."""
        factor = self.current.once(("factor", total.bit_size), lambda b: b.const(_FACTOR, total.bit_size))
        return self.builder.iadd(self.builder.imul(total, factor), value)
