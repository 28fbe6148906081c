"""Between a kernel's arguments as the host has set them, and the arrays of a launch."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from attrs import define

from irval.launch import model
from irval.launch.model import Access, Argument, Array
from irval.opencl.api.image import Image
from irval.opencl.api.memory import MemoryObject
from irval.opencl.constants.memory import MemFlags
from irval.opencl.programs.signature import Slot

Setting: TypeAlias = Argument | MemoryObject
"""What `clSetKernelArg` leaves in a slot."""

_ACCESS: dict[MemFlags, Access] = {MemFlags.READ_ONLY: "read_only", MemFlags.WRITE_ONLY: "write_only"}


@define(eq=False)
class _Piece:
    """The bytes from `start` to `end` of one allocation, and the arguments that lie in them, by their positions."""

    start: int
    end: int
    members: dict[int, MemoryObject]

    def part(self, memory: MemoryObject) -> slice:
        return slice(memory.offset - self.start, memory.offset - self.start + memory.size)


class Binding:
    """Buffers that overlap become one array, so that a kernel sees its own writes through each of them."""

    def __init__(self, slots: Sequence[Slot], settings: Sequence[Setting]) -> None:
        self._slots = slots
        self._pieces: dict[str, _Piece] = {}
        self.unset: dict[str, Array] = {}
        self.access: dict[str, Access] = {}
        """These two are as in `Launch`."""
        bound: dict[int, Argument] = {}
        for piece in _pieces(settings):
            bound |= self._bind(piece)
        self.args = [bound[at] if isinstance(each, MemoryObject) else each for at, each in enumerate(settings)]

    def store(self, outputs: Mapping[str, Array], unset: Mapping[str, Array]) -> None:
        """Give the memory objects what the kernel has left in their arrays. Images come last: see `_pieces`."""
        for name, piece in self._pieces.items():
            data = outputs[name].reshape(-1).view(np.uint8)
            for position, memory in piece.members.items():
                if not _may_be_written(self._slots[position], memory):
                    continue
                memory.store(data[piece.part(memory)])
                if memory.unset is not None:
                    memory.unset[:] = unset[name][piece.part(memory)] if name in unset else 0

    def _bind(self, piece: _Piece) -> dict[int, Argument]:
        position, first = min(piece.members.items())
        name, size = self._slots[position].name, piece.end - piece.start
        self._pieces[name] = piece
        if isinstance(first, Image):
            texels = model.Buffer(name, first.load().view(first.dtype).reshape(first.shape))
            return dict.fromkeys(piece.members, model.Image(texels, first.format))
        for memory in piece.members.values():
            memory.load()
        root, span = first.root, slice(piece.start, piece.end)
        if root.unset is not None and root.unset[span].any():
            self.unset[name] = root.unset[span]
        for flag, access in _ACCESS.items():
            if all(flag in memory.flags for memory in piece.members.values()):
                self.access[name] = access
        buffer = model.Buffer(name, self._typed(root.data[span], piece))
        return {
            at: buffer if memory.size == size else model.SubBuffer(buffer, memory.offset - piece.start, memory.size)
            for at, memory in piece.members.items()
        }

    def _typed(self, data: Array, piece: _Piece) -> Array:
        """The bytes as the numbers that the kernel declares, which is how a captured array is best read."""
        numbers, *others = {self._slots[position].numbers for position in piece.members}
        return data if others or not numbers or data.size % np.dtype(numbers).itemsize else data.view(numbers)


def _may_be_written(slot: Slot, memory: MemoryObject) -> bool:
    return not isinstance(memory, Image) or slot.declared.access_qualifier != "__read_only"


def _pieces(settings: Sequence[Setting]) -> list[_Piece]:
    """The buffers, and then the images. An image has an array of its own even if it was made from a buffer."""
    objects = [(at, each) for at, each in enumerate(settings) if isinstance(each, MemoryObject)]
    by_owner: dict[MemoryObject, list[_Piece]] = {}
    for position, memory in sorted(objects, key=lambda each: (isinstance(each[1], Image), each[1].offset)):
        pieces = by_owner.setdefault(memory if isinstance(memory, Image) else memory.root, [])
        if not pieces or pieces[-1].end <= memory.offset:
            pieces.append(_Piece(memory.offset, memory.offset, {}))
        pieces[-1].end = max(pieces[-1].end, memory.offset + memory.size)
        pieces[-1].members[position] = memory
    return [piece for pieces in by_owner.values() for piece in pieces]
