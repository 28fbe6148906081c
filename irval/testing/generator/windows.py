"""Naming the bytes that an invocation works in: the buffer, the form of the address, its flags and its alignment."""

from __future__ import annotations

from functools import partial

from attrs import Factory, define, evolve

from irval.ir import Def
from irval.ir.builder import Builder
from irval.ir.index_values import IndexValue
from irval.testing.generator.inputs import (
    ALIAS,
    COUNTER_OPS,
    INTEGERS_START,
    READ_ONLY,
    RESTRICTED,
    ROW_BYTES,
    ROWS,
    SEPARATE,
    UBO_BYTES,
    WORK_BYTES,
)
from irval.testing.generator.writer import OpenFunction, Value, Writer

WINDOW_BYTES = 32
_SPACES = ("ssbo",) * 8 + ("shared", "shared", "shared", "scratch")
_BINDINGS = (ROWS, ROWS, ROWS, ROWS, ALIAS, ALIAS, ALIAS, SEPARATE, RESTRICTED)
_FLAGS = {RESTRICTED: ("restrict",), READ_ONLY: ("readonly", "reorderable")}
"""What every access to a buffer says. Neither of these two shares its memory with another."""
_OPTIONAL_FLAGS = ((),) * 22 + (("coherent",), ("volatile",))
_WINDOW_FLAGS = (*_OPTIONAL_FLAGS, ("coherent",), ("coherent",))


@define(eq=False)
class Window:
    """`WINDOW_BYTES` bytes of memory, which the code at hand accesses at constant offsets."""

    writer: Writer
    space: str
    binding: int
    start: Def | None
    """None if the addresses are constants."""
    origin: int = 0
    """How far the window lies from `start`. Where that is below 0, so are some offsets."""
    alignment: int = WINDOW_BYTES
    """A power of two that divides `start`."""
    uses_base: bool = False
    """Whether offsets go into the index `base`, and not into the address."""
    flags: tuple[str, ...] = ()
    """What all of its accesses say, as where a buffer is declared `coherent`. If nothing, each access chooses."""
    addresses: dict[int, Def] = Factory(dict)
    """Those made so far, by offset. They are reused, so whoever opens a body must `prepare` them before it."""

    def prepare(self, offset: int) -> Def:
        """The address of an offset. A new one is added up in any of three ways."""
        writer, total = self.writer, self.origin + offset
        if offset not in self.addresses:
            form, earlier = writer.choices.below(12), next(iter(self.addresses), None)
            if self.start is not None and form == 11 and earlier is not None:
                self.addresses[offset] = writer.address(self.addresses[earlier], offset - earlier)
            elif self.start is not None and form == 10:
                self.addresses[offset] = writer.builder.iadd(total, self.start)
            else:
                self.addresses[offset] = writer.address(self.start, total)
        return self.addresses[offset]

    def _place(self, offset: int) -> tuple[list[Def], dict[str, IndexValue]]:
        """The sources and indices that every kind of access has."""
        if self.uses_base and self.writer.choices.chance(0.8):
            return [self.writer.address(self.start, self.origin)], {"base": offset}
        if self.space in ("shared", "scratch"):
            return [self.prepare(offset)], {}
        srcs = [self.writer.current.number(self.binding), self.prepare(offset)]
        if self.space == "ubo":
            return srcs, {"range": UBO_BYTES}
        self.writer.bindings.add(self.binding)
        flags = _FLAGS.get(self.binding) or self.flags or self.writer.choices.one_of(_OPTIONAL_FLAGS)
        return srcs, {"access": "|".join(flags) or "none"}

    def _aligned(self, offset: int, bits: int) -> tuple[list[Def], dict[str, IndexValue]]:
        srcs, indices = self._place(offset)
        multiple = max(bits // 8, min(self.alignment, self.writer.choices.one_of((1, 1, 8, 16, 16, 32))))
        return srcs, {**indices, "align_mul": multiple, "align_offset": (self.origin + offset) % multiple}

    def load(self, offset: int, bits: int = 32, width: int = 1) -> Value:
        srcs, indices = self._aligned(offset, bits)
        ssa = self.writer.builder.intrinsic(f"load_{self.space}", *srcs, bit_size=bits, num_components=width, **indices)
        return self.writer.add(ssa, "int")

    def store(self, offset: int, bits: int = 32, width: int = 1) -> None:
        writer = self.writer
        value = writer.data(bits, width)
        srcs, indices = self._aligned(offset, bits)
        writer.builder.effect(f"store_{self.space}", value, *srcs, write_mask=writer.write_mask(width), **indices)

    def atomic(self, offset: int) -> None:
        """Any atomic on the word that holds `offset`, or a store where there can be none."""
        writer, offset = self.writer, offset - offset % 4
        if "atomics" not in writer.features or self.space == "scratch":
            self.store(offset)
            return
        op = writer.choices.one_of(("iadd", "iadd", "ixor", "xchg", "xchg", "cmpxchg", *COUNTER_OPS))
        data = [writer.data(32) for _ in range(2 if op == "cmpxchg" else 1)]
        srcs, indices = self._place(offset)
        name = f"{self.space}_atomic_swap" if op == "cmpxchg" else f"{self.space}_atomic"
        found = writer.builder.intrinsic(name, *srcs, *data, bit_size=32, num_components=1, atomic_op=op, **indices)
        if not writer.choices.chance(0.3):  # An atomic whose result is unused must stay too.
            writer.add(found, "int")

    @property
    def is_writable(self) -> bool:
        return self.space != "ubo" and self.binding != READ_ONLY

    def fork(self) -> Window:
        """The same window, for use in a body: the addresses that it makes there are not reused outside."""
        return evolve(self, addresses=dict(self.addresses))

    def alias(self, bits: int) -> Window:
        """The same memory through another binding. Where there is none, the nearest thing."""
        if self.space == "ssbo" and self.binding in (ROWS, ALIAS) and "buffers" in self.writer.features:
            return evolve(self, binding=ROWS + ALIAS - self.binding)
        return self.shifted(bits)

    def shifted(self, bits: int) -> Window:
        """The window from another base address, which has the same value in about half of the invocations."""
        writer, distance = self.writer, max(bits // 8, 4) if self.writer.choices.chance(0.5) else 8
        start = writer.address(self.start, writer.builder.iand(writer.read(writer.pick("int", 32)), distance))
        return evolve(self, start=start, alignment=min(self.alignment, distance), addresses={})

    def rival(self, bits: int) -> Window:
        """Other memory under a like name: the same offsets in another buffer, or from another base address."""
        writer = self.writer
        if self.space == "ssbo" and "buffers" in writer.features and writer.choices.chance(0.5):
            return evolve(self, binding=RESTRICTED if self.binding == SEPARATE else SEPARATE)
        return self.shifted(bits)


def _own_start(writer: Writer, space: str, current: OpenFunction) -> Def | None:
    """Where this invocation's own bytes begin. None if at 0."""
    if space == "ssbo":
        return writer.row(current)
    if space != "shared" or writer.group_size == 1:
        return None
    return current.once("shared start", lambda b: b.imul(writer.local_index(current), WORK_BYTES))


def _fill(writer: Writer, space: str, b: Builder) -> None:
    """Shared memory and scratch begin undefined, so `main` first copies inputs there."""

    def at(start: Def | None, offset: int) -> Def:
        return b.const(offset) if start is None else b.iadd(start, offset)

    main = writer.main
    for offset in range(0, WORK_BYTES, 16):
        words = b.intrinsic(
            "load_ssbo", main.number(ROWS), at(writer.row(main), INTEGERS_START + offset), num_components=4
        )
        b.effect(f"store_{space}", words, at(_own_start(writer, space, main), offset))
    key, copies = ("shared_size", writer.group_size) if space == "shared" else ("scratch", 1)
    writer.shader.info[key] = str(WORK_BYTES * copies)


def whole_window(writer: Writer, space: str, binding: int) -> Window:
    if space in ("shared", "scratch"):
        writer.main.once(("filled", space), partial(_fill, writer, space))
    return Window(writer, space, binding, _own_start(writer, space, writer.current))


def open_window(writer: Writer, space: str = "", *, bits: int = 32, reads_only: bool = False) -> Window:
    """A window on this invocation's own bytes, fit for elements of `bits`. `reads_only` allows constant memory."""
    choices = writer.choices
    spaces = [each for each in (*_SPACES, *["ubo"] * 2 * reads_only) if each in writer.features]
    space, binding = space or choices.one_of(spaces or ["ssbo"]), ROWS
    if space == "ssbo" and "buffers" in writer.features:
        binding = choices.one_of((*_BINDINGS, *[READ_ONLY] * 2 * reads_only))
    window, form = whole_window(writer, space, binding), choices.below(10)
    window.flags = choices.one_of(_WINDOW_FLAGS)
    if form == 8:
        window = window.shifted(bits)
    if form == 9 and window.start is not None:
        return evolve(window, start=writer.address(window.start, 8), origin=-8, alignment=8)
    return evolve(window, uses_base=space == "shared" and choices.chance(0.5))


def next_window(own: Window) -> Window:
    """The same bytes of the next invocation, if there is one. As in a stencil, they lie at a constant distance."""
    return evolve(own, origin=_stride(own), addresses={})


def _stride(own: Window) -> int:
    return WORK_BYTES if own.space == "shared" else ROW_BYTES


def neighbours_window(own: Window, distance: int) -> Window:
    """The same bytes of another invocation in the work group. `own` must be from `whole_window`."""
    writer, b = own.writer, own.writer.builder
    if writer.group_size == 1:
        return own
    index = writer.local_index(writer.current)
    further = b.isub(b.umod(b.iadd(index, 1 + distance % (writer.group_size - 1)), writer.group_size), index)
    return evolve(own, start=writer.address(own.start, b.imul(further, _stride(own))), addresses={})
