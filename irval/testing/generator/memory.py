"""Statements that load and store. An invocation works in a few bytes of its own, so its accesses often alias."""

from __future__ import annotations

from functools import partial

from irval.ir import Def, Intrinsic, Type, Variable
from irval.ir.builder import Builder
from irval.ir.nodes import IndexValue
from irval.testing.generator.inputs import COUNTER_OPS, INTEGERS, ROW_BYTES, UBO_BYTES, WORK_BYTES
from irval.testing.generator.writer import Base, Frame, Statement, Writer

_LOCALS = ("uint", "uvec3", "uint[4]", "uvec2[2]", "uint", "uvec2", "float", "uint[2][2]")


def _start(w: Writer, space: str, frame: Frame) -> Def | None:
    """Where this invocation's own bytes begin. None if at 0."""
    if space == "ssbo":
        return w.row(frame)
    if space == "scratch" or w.group_size == 1:
        return None
    return frame.once("shared start", lambda b: b.imul(w.local_index(frame), WORK_BYTES))


def _fill(w: Writer, space: str, b: Builder) -> None:
    """Shared memory and scratch begin undefined, so `main` first copies inputs there."""

    def at(start: Def | None, offset: int) -> Def:
        return b.const(offset) if start is None else b.iadd(start, offset)

    for offset in range(0, WORK_BYTES, 16):
        words = b.intrinsic("load_ssbo", w.main.number(0), at(w.row(w.main), INTEGERS + offset), num_components=4)
        b.effect(f"store_{space}", words, at(_start(w, space, w.main), offset))
    key, copies = ("shared_size", w.group_size) if space == "shared" else ("scratch", 1)
    w.shader.info[key] = str(WORK_BYTES * copies)


def _offset(w: Writer, bits: int, width: int, room: int) -> tuple[Def | int, bool]:
    """An aligned offset that leaves the access in `room` bytes, and whether it is uniform."""
    size = bits // 8
    if w.genes.chance(0.25):
        index, span = w.pick("int", 32), 1 << (size * width - 1).bit_length()
        return w.b.iand(w.read(index), room - span), index.uniform
    places = room // size - width + 1
    return size * (w.genes.byte() ** 3 * places >> 24), True  # Mostly low, so that accesses meet.


def _place(w: Writer, space: str, bits: int, width: int) -> tuple[list[Def], dict[str, IndexValue]]:
    """The sources and indices that name some of this invocation's own bytes."""
    if space != "ssbo":
        w.main.once(("filled", space), partial(_fill, w, space))
    offset, start = _offset(w, bits, width, WORK_BYTES)[0], _start(w, space, w.frame)
    if space == "shared" and isinstance(offset, int) and w.genes.chance(0.5):
        return [w.address(start, 0)], {"base": offset}
    return [*[w.frame.number(0)] * (space == "ssbo"), w.address(start, offset)], {}


def _load(space: str, w: Writer) -> None:
    bits, width = w.genes.choice([32, 32, *w.sizes("int")]), w.width()
    srcs, indices = _place(w, space, bits, width)
    read = partial(w.b.intrinsic, f"load_{space}", *srcs, bit_size=bits, num_components=width, **indices)
    loaded = w.add(read(), "int")
    if w.genes.chance(0.3):  # The same again, after a store that may or may not have changed it.
        w.observe(loaded)
        _store(space, w)
        w.add(read(), "int")


def _write_mask(w: Writer, width: int) -> int:
    return (1 << width) - 1 - (w.genes.below((1 << width) - 1) if width > 1 and w.genes.chance(0.5) else 0)


def _store(space: str, w: Writer) -> None:
    value = w.whole(w.operand("int", constant=0.1), w.width())
    srcs, indices = _place(w, space, value.bit_size, value.num_components)
    w.b.effect(f"store_{space}", value, *srcs, write_mask=_write_mask(w, value.num_components), **indices)


def load(space: str) -> Statement:
    return partial(_load, space)


def store(space: str) -> Statement:
    return partial(_store, space)


def load_ubo(w: Writer) -> None:
    width = w.width()
    offset, uniform = _offset(w, 32, width, UBO_BYTES)
    ssa = w.b.intrinsic("load_ubo", w.frame.number(0), w.address(None, offset), num_components=width, range=UBO_BYTES)
    w.add(ssa, "int", uniform=uniform)


def atomic(w: Writer) -> None:
    """On a counter that all share, only the total is defined. On an invocation's own bytes, so is the result."""
    data = w.whole(w.pick("int", 32))
    if w.genes.chance(0.5):
        slot = w.genes.below(len(COUNTER_OPS))
        w.b.intrinsic("ssbo_atomic", w.frame.number(1), w.frame.number(4 * slot), data, atomic_op=COUNTER_OPS[slot])
        return
    space = "shared" if "shared" in w.features and w.genes.chance(0.4) else "ssbo"
    op = w.genes.choice((*COUNTER_OPS, "xchg", "cmpxchg"))
    srcs, indices = _place(w, space, 32, 1)
    if op == "cmpxchg":
        srcs.append(w.whole(w.operand("int", 32)))
    name = f"{space}_atomic{'_swap' * (op == 'cmpxchg')}"
    w.add(w.b.intrinsic(name, *srcs, data, bit_size=32, num_components=1, atomic_op=op, **indices), "int")


def exchange(w: Writer) -> None:
    """Between barriers, read another invocation's bytes, or combine into them. It needs the whole work group."""
    if w.frame is not w.main or not w.frame.all_present:
        return
    for loop in w.frame.loops:
        loop.has_barrier = True
    space = "shared" if "shared" in w.features and not w.genes.chance(0.2) else "ssbo"
    b, data = w.b, w.whole(w.pick("int", 32))
    if space == "ssbo":
        b.effect("store_ssbo", data, w.frame.number(0), w.in_row(0))
        # Rows 2n and 2n + 1 are in one work group if its size is even.
        row = w.row(w.frame)
        other = [w.frame.number(0), w.in_row(0) if row is None or w.group_size % 2 else b.ixor(row, ROW_BYTES)]
    else:
        w.main.once(("filled", space), partial(_fill, w, space))
        b.effect("store_shared", data, w.address(_start(w, space, w.frame), 0))
        other = [b.imul(b.umod(b.iadd(w.local_index(w.frame), 1 + w.genes.below(20)), w.group_size), WORK_BYTES)]
    b.effect("barrier")
    if space == "shared" and "atomics" in w.features and w.genes.chance(0.4):
        other = [w.frame.number(0)]
        b.intrinsic("shared_atomic", *other, data, atomic_op=w.genes.choice(COUNTER_OPS))
        b.effect("barrier")
    w.add(b.mov(b.intrinsic(f"load_{space}", *other)), "int")  # Hidden behind a copy, as repeating it would race.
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
            numbers = range(counter, counter := counter + type.components)
            b.store(deref, b.const([float(n) if type.base == "float" else n for n in numbers]))
    return variable


def _pointer(w: Writer) -> tuple[Def, Type]:
    def allowed(type: Type) -> bool:
        leaf = type.without_array
        needs = {"arrays": type.kind == "array", "vectors": leaf.components > 1, "floats": leaf.base == "float"}
        return all(feature in w.features for feature, needed in needs.items() if needed)

    choices = [number for number, name in enumerate(_LOCALS) if allowed(Type.named(name))]
    number = choices[w.genes.byte() ** 2 * len(choices) >> 16]
    variable = w.frame.once(("variable", number), partial(_declare, number))
    deref, type = w.b.deref(variable), variable.type
    while type.element is not None and (type.kind == "array" or w.genes.chance(0.2)):
        if type.kind == "array" and w.genes.chance(0.3):
            deref = w.b.element(deref, w.b.iand(w.read(w.pick("int", 32)), type.length - 1))
        else:
            deref = w.b.element(deref, w.genes.below(type.length))
        type = type.element
    return deref, type


def _base(type: Type) -> Base:
    return "float" if type.base == "float" else "int"


def variable(w: Writer) -> None:
    """A store, a load, or both."""
    what = w.genes.choice(("load", "both", "store"))
    deref, type = _pointer(w)
    if what != "load":
        value = w.whole(w.operand(_base(type), 32, constant=0.1), type.components)
        w.b.store(deref, value, write_mask=_write_mask(w, type.components))
    if what != "store":
        w.add(w.b.load(deref), _base(type))


def _declare_register(width: int, b: Builder) -> Def:
    indices: dict[str, IndexValue] = {"num_components": width, "num_array_elems": 0, "bit_size": 32, "divergent": 1}
    handle = Def(32)
    b.insert(Intrinsic(handle, [], "decl_reg", indices))
    b.effect("store_reg", b.const(range(width)), handle)
    return handle


def register(w: Writer) -> None:
    width = min(w.width(), 2)
    handle = w.frame.once(("register", width), partial(_declare_register, width))
    if w.genes.chance(0.5):
        w.b.effect("store_reg", w.whole(w.pick("int", 32), width), handle, write_mask=_write_mask(w, width))
    else:
        w.add(w.b.intrinsic("load_reg", handle, num_components=width), "int")
