"""Statements that load and store. An invocation works in a few bytes of its own, so its accesses often alias."""

from __future__ import annotations

from functools import partial

from irval.ir import Def, Intrinsic, Type, Variable
from irval.ir.builder import Builder
from irval.ir.index_values import IndexValue
from irval.testing.generator.inputs import COUNTER_OPS, INTEGERS_START, ROW_BYTES, UBO_BYTES, WORK_BYTES
from irval.testing.generator.writer import Base, OpenFunction, Statement, Writer

_LOCALS = ("uint", "uvec3", "uint[4]", "uvec2[2]", "uint", "uvec2", "float", "uint[2][2]")


def _start(writer: Writer, space: str, current: OpenFunction) -> Def | None:
    """Where this invocation's own bytes begin. None if at 0."""
    if space == "ssbo":
        return writer.row(current)
    if space == "scratch" or writer.group_size == 1:
        return None
    return current.once("shared start", lambda b: b.imul(writer.local_index(current), WORK_BYTES))


def _fill(writer: Writer, space: str, b: Builder) -> None:
    """Shared memory and scratch begin undefined, so `main` first copies inputs there."""

    def at(start: Def | None, offset: int) -> Def:
        return b.const(offset) if start is None else b.iadd(start, offset)

    for offset in range(0, WORK_BYTES, 16):
        words = b.intrinsic(
            "load_ssbo", writer.main.number(0), at(writer.row(writer.main), INTEGERS_START + offset), num_components=4
        )
        b.effect(f"store_{space}", words, at(_start(writer, space, writer.main), offset))
    key, copies = ("shared_size", writer.group_size) if space == "shared" else ("scratch", 1)
    writer.shader.info[key] = str(WORK_BYTES * copies)


def _offset(writer: Writer, bits: int, width: int, room: int) -> tuple[Def | int, bool]:
    """An aligned offset that leaves the access in `room` bytes, and whether it is uniform."""
    size = bits // 8
    if writer.choices.chance(0.25):
        index = writer.pick("int", 32)
        span = 1 << (size * width - 1).bit_length()  # The size of the access, rounded up to a power of two.
        return writer.builder.iand(writer.read(index), room - span), index.uniform
    places = room // size - width + 1
    return size * writer.choices.below(places, skew=3), True  # Mostly low, so that accesses overlap.


def _place(writer: Writer, space: str, bits: int, width: int) -> tuple[list[Def], dict[str, IndexValue]]:
    """The sources and indices that name some of this invocation's own bytes."""
    if space != "ssbo":
        writer.main.once(("filled", space), partial(_fill, writer, space))
    offset, start = _offset(writer, bits, width, WORK_BYTES)[0], _start(writer, space, writer.current)
    if space == "shared" and isinstance(offset, int) and writer.choices.chance(0.5):
        return [writer.address(start, 0)], {"base": offset}
    if space == "ssbo":
        return [writer.current.number(0), writer.address(start, offset)], {}
    return [writer.address(start, offset)], {}


def _load(space: str, writer: Writer) -> None:
    bits, width = writer.choices.one_of([32, 32, *writer.sizes("int")]), writer.width()
    srcs, indices = _place(writer, space, bits, width)
    read = partial(writer.builder.intrinsic, f"load_{space}", *srcs, bit_size=bits, num_components=width, **indices)
    loaded = writer.add(read(), "int")
    if writer.choices.chance(0.3):  # The same again, after a store that may or may not have changed it.
        writer.store_result(loaded)
        _store(space, writer)
        writer.add(read(), "int")


def _write_mask(writer: Writer, width: int) -> int:
    """All components, or half of the time any mask that is not empty."""
    full = (1 << width) - 1
    if width > 1 and writer.choices.chance(0.5):
        return full - writer.choices.below(full)
    return full


def _store(space: str, writer: Writer) -> None:
    value = writer.read_def(writer.operand("int", constant=0.1), writer.width())
    srcs, indices = _place(writer, space, value.bit_size, value.num_components)
    writer.builder.effect(
        f"store_{space}", value, *srcs, write_mask=_write_mask(writer, value.num_components), **indices
    )


def load(space: str) -> Statement:
    return partial(_load, space)


def store(space: str) -> Statement:
    return partial(_store, space)


def load_ubo(writer: Writer) -> None:
    width = writer.width()
    offset, uniform = _offset(writer, 32, width, UBO_BYTES)
    ssa = writer.builder.intrinsic(
        "load_ubo", writer.current.number(0), writer.address(None, offset), num_components=width, range=UBO_BYTES
    )
    writer.add(ssa, "int", uniform=uniform)


def atomic(writer: Writer) -> None:
    """An atomic. Its result is used only if it acts on the invocation's own bytes, where order cannot matter."""
    data = writer.read_def(writer.pick("int", 32))
    if writer.choices.chance(0.5):
        slot = writer.choices.below(len(COUNTER_OPS))
        writer.builder.intrinsic(
            "ssbo_atomic", writer.current.number(1), writer.current.number(4 * slot), data, atomic_op=COUNTER_OPS[slot]
        )
        return
    space = "shared" if "shared" in writer.features and writer.choices.chance(0.4) else "ssbo"
    op = writer.choices.one_of((*COUNTER_OPS, "xchg", "cmpxchg"))
    srcs, indices = _place(writer, space, 32, 1)
    if op == "cmpxchg":
        srcs.append(writer.read_def(writer.operand("int", 32)))
    name = f"{space}_atomic_swap" if op == "cmpxchg" else f"{space}_atomic"
    writer.add(
        writer.builder.intrinsic(name, *srcs, data, bit_size=32, num_components=1, atomic_op=op, **indices), "int"
    )


def exchange(writer: Writer) -> None:
    """Between barriers, read another invocation's bytes, or combine into them. It needs the whole work group."""
    if writer.current is not writer.main or not writer.current.all_present:
        return
    for loop in writer.current.loops:
        loop.has_barrier = True
    space = "shared" if "shared" in writer.features and not writer.choices.chance(0.2) else "ssbo"
    b, data = writer.builder, writer.read_def(writer.pick("int", 32))
    if space == "ssbo":
        b.effect("store_ssbo", data, writer.current.number(0), writer.in_row(0))
        # Rows 2n and 2n + 1 are in one work group if its size is even.
        row = writer.row(writer.current)
        other = [
            writer.current.number(0),
            writer.in_row(0) if row is None or writer.group_size % 2 else b.ixor(row, ROW_BYTES),
        ]
    else:
        writer.main.once(("filled", space), partial(_fill, writer, space))
        b.effect("store_shared", data, writer.address(_start(writer, space, writer.current), 0))
        neighbour = b.iadd(writer.local_index(writer.current), 1 + writer.choices.below(20))
        other = [b.imul(b.umod(neighbour, writer.group_size), WORK_BYTES)]
    b.effect("barrier")
    if space == "shared" and "atomics" in writer.features and writer.choices.chance(0.4):
        other = [writer.current.number(0)]
        b.intrinsic("shared_atomic", *other, data, atomic_op=writer.choices.one_of(COUNTER_OPS))
        b.effect("barrier")
    # The copy hides the load from the statement `repeat`: loading it again outside the barriers would race.
    writer.add(b.mov(b.intrinsic(f"load_{space}", *other)), "int")
    b.effect("barrier")


def _declare(number: int, b: Builder) -> Variable:
    """A local variable in which every scalar starts with a number of its own."""
    variable = b.local(f"v{number}", _LOCALS[number])
    pending, counter = [(b.deref(variable), variable.type)], 10 * number
    while pending:
        deref, type = pending.pop()
        if type.kind == "array" and type.element is not None:
            pending += [(b.element(deref, index), type.element) for index in range(type.length)]
        else:
            numbers = range(counter, counter + type.components)
            counter += type.components
            b.store(deref, b.const([float(n) if type.base == "float" else n for n in numbers]))
    return variable


def _pointer(writer: Writer) -> tuple[Def, Type]:
    """A deref of a scalar or a vector in some local variable, and its type."""

    def allowed(type: Type) -> bool:
        leaf = type.without_array
        needs = {"arrays": type.kind == "array", "vectors": leaf.components > 1, "floats": leaf.base == "float"}
        return all(feature in writer.features for feature, needed in needs.items() if needed)

    numbers = [number for number, name in enumerate(_LOCALS) if allowed(Type.named(name))]
    number = numbers[writer.choices.below(len(numbers), skew=2)]
    variable = writer.current.once(("variable", number), partial(_declare, number))
    deref, type = writer.builder.deref(variable), variable.type
    while type.element is not None and (type.kind == "array" or writer.choices.chance(0.2)):
        if type.kind == "array" and writer.choices.chance(0.3):
            deref = writer.builder.element(
                deref, writer.builder.iand(writer.read(writer.pick("int", 32)), type.length - 1)
            )
        else:
            deref = writer.builder.element(deref, writer.choices.below(type.length))
        type = type.element
    return deref, type


def _base(type: Type) -> Base:
    return "float" if type.base == "float" else "int"


def variable(writer: Writer) -> None:
    """A store to a local variable, a load from it, or both."""
    what = writer.choices.one_of(("load", "both", "store"))
    deref, type = _pointer(writer)
    if what != "load":
        value = writer.read_def(writer.operand(_base(type), 32, constant=0.1), type.components)
        write_mask = _write_mask(writer, type.components)
        writer.builder.store(deref, value, write_mask=write_mask)
        if write_mask.bit_count() < type.components:  # A mask shows only if what it spared is looked at.
            writer.store_result(writer.add(writer.builder.load(deref), _base(type)))
            return
    if what != "store":
        writer.add(writer.builder.load(deref), _base(type))


def _declare_register(width: int, b: Builder) -> Def:
    indices: dict[str, IndexValue] = {"num_components": width, "num_array_elems": 0, "bit_size": 32, "divergent": 1}
    handle = Def(32)
    b.insert(Intrinsic(handle, [], "decl_reg", indices))
    b.effect("store_reg", b.const(range(width)), handle)
    return handle


def register(writer: Writer) -> None:
    width = min(writer.width(), 2)
    handle = writer.current.once(("register", width), partial(_declare_register, width))
    if writer.choices.chance(0.5):
        writer.builder.effect(
            "store_reg", writer.read_def(writer.pick("int", 32), width), handle, write_mask=_write_mask(writer, width)
        )
    else:
        writer.add(writer.builder.intrinsic("load_reg", handle, num_components=width), "int")
