"""Sizes and offsets of SPIR-V types, as OpenCL C lays them out."""

from irval.ocloc.opcodes import Decoration, Op
from irval.ocloc.spirv import Module

_HANDLE_BYTES = 8  # A pointer, an event, an image or a sampler.


class Layout:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._packed = {each.operands[0] for each in module.all(Op.Decorate) if each.operands[1] == Decoration.CPacked}
        self._structures: dict[int, tuple[list[int], int]] = {}

    def pointee(self, pointer: int) -> int:
        """The type that a value points to."""
        return self._module.type_of(pointer).operands[1]

    def array_length(self, type_id: int) -> int:
        return self._module.constant_value(self._module[type_id].operands[1]) or 0

    def size(self, type_id: int) -> int:
        declared = self._module[type_id]
        match declared.opcode:
            case Op.TypeBool:
                return 1
            case Op.TypeInt | Op.TypeFloat:
                return declared.operands[0] // 8
            case Op.TypeVector:
                return self.size(declared.operands[0]) * padded_length(declared.operands[1])
            case Op.TypeArray:
                return self.size(declared.operands[0]) * self.array_length(type_id)
            case Op.TypeStruct:
                return self._structure(type_id)[0][-1]
        return _HANDLE_BYTES

    def alignment(self, type_id: int) -> int:
        declared = self._module[type_id]
        if declared.opcode == Op.TypeArray:
            return self.alignment(declared.operands[0])
        return self._structure(type_id)[1] if declared.opcode == Op.TypeStruct else self.size(type_id)

    def member_offset(self, type_id: int, member: int) -> int:
        return self._structure(type_id)[0][member]

    def _structure(self, type_id: int) -> tuple[list[int], int]:
        """The offset of each member followed by the size, and the alignment."""
        if type_id not in self._structures:
            offsets, end, largest = [], 0, 1
            for member in self._module[type_id].operands:
                alignment = 1 if type_id in self._packed else self.alignment(member)
                offsets.append(end + -end % alignment)
                end, largest = offsets[-1] + self.size(member), max(largest, alignment)
            self._structures[type_id] = [*offsets, end + -end % largest], largest
        return self._structures[type_id]


def padded_length(components: int) -> int:
    """A vector of three takes the room of four."""
    return 4 if components == 3 else components
