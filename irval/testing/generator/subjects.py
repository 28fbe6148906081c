"""Values that a pass may want to move or reuse, each with what would make that wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from irval.ir import Def
from irval.testing.generator import memory, variables
from irval.testing.generator.arithmetic import BINARY, coin
from irval.testing.generator.inputs import IMAGE_WIDTH, INTEGERS_START, ROW_BYTES, ROWS
from irval.testing.generator.windows import open_window
from irval.testing.generator.writer import Value, Writer

_FAR_OUTSIDE = 1 << 28


class Subject(NamedTuple):
    """Both functions may be called anywhere that the place where the subject was chosen dominates."""

    read: Callable[[], Value]
    """Computes or loads the value, from the same operands each time."""
    write: Callable[[], object]
    """Stores to where it lies. If it lies nowhere, this computes one that looks much the same."""
    disturb: Callable[[], object]
    """Does something that may change the value, or may only seem to."""


def _expression(writer: Writer) -> Subject:
    b, choices, width = writer.builder, writer.choices, writer.width()
    left = writer.pick("int")
    right = writer.operand("int", left.ssa.bit_size, besides=left)
    srcs = [writer.read(left, width), writer.read(right, width)]
    inner, outer = choices.one_of(BINARY["int"]), choices.one_of((None, "inot", "ineg"))

    def read() -> Value:
        result = b.alu(inner, *srcs)
        return writer.add(b.alu(outer, result) if outer else result, "int")

    def swapped() -> Value:
        return writer.add(b.alu(inner, *reversed(srcs)), "int")

    def with_latest() -> Value:
        """In a loop, this one is not invariant."""
        return writer.add(b.alu(inner, srcs[0], writer.read(writer.pick("int", left.ssa.bit_size), width)), "int")

    return Subject(read, swapped, with_latest)


def _memory(writer: Writer) -> Subject:
    window = open_window(writer, reads_only=writer.choices.chance(0.4))
    element = memory.Element(4 * writer.choices.below(3), 32, writer.width() if writer.choices.chance(0.5) else 1)
    window.prepare(element.offset)

    def disturb() -> None:
        memory.disturb(window.fork(), element)

    return Subject(
        lambda: window.load(*element), (lambda: window.store(*element)) if window.is_writable else disturb, disturb
    )


def _variable(writer: Writer) -> Subject:
    variable = variables.choose_variable(writer)
    place = variables.pointer_into(writer, variable)
    return Subject(
        lambda: variables.load_from(writer, *place),
        lambda: variables.store_to(writer, *place),
        lambda: variables.store_to(writer, *variables.pointer_into(writer, variable)),
    )


def _register(writer: Writer) -> Subject:
    load, store = variables.choose_register(writer)
    return Subject(load, store, store)


def _subgroup(writer: Writer) -> Subject:
    """Its value depends on which invocations are active."""
    b, value = writer.builder, writer.read_def(writer.pick("int", 32))
    op = writer.choices.one_of(("reduce", "inclusive_scan", "read_first_invocation", "ballot"))
    test = b.ine(value, 0) if op == "ballot" else value

    def read() -> Value:
        return writer.add(b.intrinsic(op, test, bit_size=32, num_components=1), "int")

    return Subject(read, read, read)


def _atomic(writer: Writer) -> Subject:
    """Two that look the same give different values."""
    b, place = writer.builder, (writer.current.number(ROWS), writer.in_row(4 * writer.choices.below(3)))
    amount = b.const(1 + writer.choices.below(9))

    def read() -> Value:
        return writer.add(b.intrinsic("ssbo_atomic", *place, amount), "int")

    return Subject(read, read, lambda: writer.add(b.intrinsic("load_ssbo", *place), "int"))


def image(writer: Writer) -> Subject:
    """A texel in this invocation's row of image 0."""
    b, number = writer.builder, writer.current.number
    writer.has_image, row = True, writer.row(writer.current)
    y = number(0) if row is None else b.ushr(row, ROW_BYTES.bit_length() - 1)

    def texel(x: Def) -> list[Def]:
        return [number(0), b.vec(x, y, number(0), number(0)), number(0)]

    own = texel(number(writer.choices.below(IMAGE_WIDTH)))

    def read() -> Value:
        loaded = b.intrinsic("image_load", *own, number(0), num_components=4, format="r32_uint", dest_type="uint32")
        return writer.add(b.channel(loaded, 0), "int")

    def write(place: list[Def] = own) -> None:
        b.effect("image_store", *place, writer.data(32, 4), number(0), format="r32_uint", src_type="uint32")

    def disturb() -> None:
        place = texel(b.iand(writer.read(writer.pick("int", 32)), IMAGE_WIDTH - 1))
        if "atomics" in writer.features and writer.choices.chance(0.5):
            writer.add(b.intrinsic("image_atomic", *place, writer.data(32), format="r32_uint"), "int")
        else:
            write(place)

    return Subject(read, write, disturb)


# Each kind of subject, how often it comes up, and the features that it needs.
_SUBJECTS = (
    (_expression, 6, ""),
    (_memory, 11, "ssbo"),
    (_variable, 3, "variables"),
    (_register, 1, "registers"),
    (_subgroup, 2, "subgroups"),
    (_atomic, 1, "atomics"),
    (image, 1, "images vectors"),
)


def choose_subject(writer: Writer) -> Subject:
    allowed = [[make] * weight for make, weight, needs in _SUBJECTS if writer.features.issuperset(needs.split())]
    return writer.choices.one_of([make for makers in allowed for make in makers])(writer)


def guarded(writer: Writer) -> tuple[Def, Callable[[], Value]]:
    """A condition, and a load that is in bounds only where that holds."""
    b, test = writer.builder, coin(writer)
    address = b.bcsel(test, writer.in_row(INTEGERS_START), _FAR_OUTSIDE)
    # The copy hides the load from the statement `repeat`.
    return test, lambda: writer.add(b.mov(b.intrinsic("load_ssbo", writer.current.number(ROWS), address)), "int")
