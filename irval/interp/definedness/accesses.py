"""The undefined bits that one intrinsic moves between its values and memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from irval.checkers.uninitialized.bits import spread
from irval.interp.addresses import address_parts
from irval.interp.batch import Batch
from irval.interp.definedness.alu import narrowed
from irval.interp.definedness.memory import ShadowMemory, Stream
from irval.ir import Def, Deref, Intrinsic, ops
from irval.ir.indices import name_index, written_channels
from irval.ir.layout import bytes_of
from irval.launch.events import AccessKind, MemoryAccess
from irval.launch.model import Array

_STARTS_UNDEFINED = ("scratch", "register", "output")
"""Kinds of private memory. A variable's is declared when a deref names it."""
_OUTPUT = "out:"
"""How the name of an output's region starts."""


def stray_lanes(batch: Batch, instr: Intrinsic, shadows: Sequence[Array]) -> Array:
    """The mask of the active lanes whose address is undefined."""
    found = np.zeros(batch.lanes, bool)
    for position, components in address_parts(instr).items():
        found |= shadows[position][:components].any(axis=0) & batch.mask
    return found


class Accesses:
    """One execution of `instr`. `shadows` are its sources', and `strays` masks the lanes whose address is undefined."""

    def __init__(
        self, batch: Batch, instr: Intrinsic, memory: ShadowMemory, shadows: Sequence[Array], strays: Array
    ) -> None:
        self.batch, self.instr = batch, instr
        self._memory, self._shadows, self._strays = memory, shadows, strays
        self._record = ops.intrinsic(instr.op)
        self._converts = self._record.memory == "image"
        self._read: Stream | None = None

    def follow(self, access: MemoryAccess) -> tuple[Array, str] | None:
        """If the access gives an output undefined bits: the mask of the lanes that do, and words for the output."""
        if not access.offsets.size:
            return None
        if access.space == "shared" or (access.space == "private" and self._record.memory in _STARTS_UNDEFINED):
            self._memory.begin(access.buffer, is_defined=False)
        lanes = access.invocations[0] - self.batch.first
        if access.kind is AccessKind.ATOMIC:
            written = self._update(access, lanes)
        elif access.buffer in self.batch.effects.values():
            # An operation with no model leaves its sources as an output, and only its data counts as a use.
            self._memory.write(access, self._recorded()[:, lanes])
            written = self._any_of(self._record.data_sources or range(len(self._shadows)))[None, lanes]
        elif access.writes:
            written = (self._read or self._stored).take(lanes, len(access.offsets), access.size, self._converts)
            self._memory.write(access, written)
            if self.instr.op == "memcpy_deref" and written.any():
                written = written * self._copied_data(len(written))[:, None]
        else:
            self._receive(access, lanes, self._memory.read(access))
            return None
        name = access.buffer.name
        if access.space != "global" and not name.startswith(_OUTPUT):
            return None
        guilty = np.zeros(self.batch.lanes, bool)
        guilty[lanes] = ((written != 0) & access.enabled).any(axis=0)
        return guilty, f"buffer `{name}`" if access.space == "global" else f"output `{name.removeprefix(_OUTPUT)}`"

    def result(self, dest: Def) -> Array | None:
        """The shadow of what was loaded, for all lanes. None if nothing was."""
        if self._read is None:
            return None
        lanes = np.arange(self.batch.lanes)
        loaded = self._read.take(lanes, dest.num_components, bytes_of(dest.bit_size), self._converts)
        return narrowed((spread(loaded) if dest.bit_size == 1 else loaded) | spread(self._strays), dest.bit_size)

    def _receive(self, access: MemoryAccess, lanes: Array, shadow: Array) -> None:
        self._read = self._read or Stream(self.batch.lanes)
        self._read.put(lanes, shadow, access.size)

    def _update(self, access: MemoryAccess, lanes: Array) -> Array:
        """Follow an atomic operation, and give the shadow of its operands."""
        operands = np.broadcast_to(self._any_of(self._record.data_sources)[lanes], access.offsets.shape)
        if name_index(self.instr, "atomic_op") == "xchg":
            self._receive(access, lanes, self._memory.read(access))
            self._memory.write(access, operands)
        else:
            self._receive(access, lanes, spread(self._memory.read(access)))
            self._memory.combine(access, operands)
        return operands

    def _copied_data(self, size: int) -> Array:
        """Whether each byte that a `memcpy_deref` moves is data, by the types that its pointers had before any cast."""
        for pointer in (src.value.instr for src in self.instr.srcs[:2]):
            while isinstance(pointer, Deref):
                layout = self.batch.program.layout(pointer)
                if (whole := layout.size(pointer.type)) and size % whole == 0:
                    is_data = np.zeros(whole, bool)
                    for part, start in layout.vectors(pointer.type):
                        is_data[start : start + part.components * bytes_of(part.bit_size)] = True
                    if not is_data.all():
                        return np.resize(is_data, size)
                pointer = pointer.srcs[0].value.instr if pointer.kind == "cast" else None
        return np.ones(size, bool)

    @cached_property
    def _stored(self) -> Stream:
        stream = Stream(self.batch.lanes)
        if (position := self._record.position("value")) is not None:
            shadow = self._written(position)
            bits = spread(shadow) if shadow.dtype == bool else shadow.astype(np.uint64)
            stream.put(np.arange(self.batch.lanes), bits, bytes_of(self.instr.srcs[position].value.bit_size))
        return stream

    def _recorded(self) -> Array:
        """The shadow of the words in which `unmodelled` records a side effect: a mark, and then the sources."""
        words = [np.zeros(1, np.uint64)]
        for shadow in self._shadows:
            words += list(spread(shadow).repeat(2 if shadow.itemsize == 8 else 1, axis=0))
        return np.array([np.broadcast_to(word, self.batch.lanes) for word in words])

    def _written(self, position: int) -> Array:
        shadow = self._shadows[position]
        is_masked = position == (self._record.position("value") or 0)
        return shadow[list(written_channels(self.instr, len(shadow)))] if is_masked else shadow

    def _any_of(self, positions: Sequence[int]) -> Array:
        """For each lane, all ones if one of these sources has an undefined bit."""
        found = np.zeros(self.batch.lanes, bool)
        for position in positions:
            found |= self._written(position).any(axis=0)
        return spread(found)
