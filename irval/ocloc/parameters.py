"""What a kernel's SPIR-V shows of its parameters, and their printed types do not: typedefs, structs, and texels."""

from __future__ import annotations

from collections.abc import Iterator

from irval.ocloc.bounds.layout import Layout
from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Function, Instruction, Module


class Parameters:
    """The parameters of one kernel, by their index."""

    def __init__(self, module: Module, kernel: str) -> None:
        self._module = module
        self._functions = {function.head.result: function for function in module.functions}
        self._kernel = self._functions[module.kernels()[kernel]]

    def number_types(self, index: int) -> list[str]:
        """The types, such as `float32`, that it is made of, or that what it points to is made of."""
        return sorted(set(self._numbers(self._data_type(index))))

    def struct_size(self, index: int) -> int | None:
        """The bytes of the struct or union that it is, or that it points to."""
        data = self._data_type(index)
        return Layout(self._module).size(data) if self._module[data].opcode == Op.TypeStruct else None

    def has_union(self, index: int) -> bool:
        """SPIR-V shows only one member of a union, and bytes for the rest."""
        names = self._module.names()
        return any(names.get(part, "").startswith("union.") for part in self._parts(self._data_type(index)))

    def texel_kinds(self, index: int) -> list[str]:
        """For an image, whether it is read or written as `float` or as `integer`."""
        texels = (
            self._module[use.operands[2]].type if use.opcode == Op.ImageWrite else use.type
            for use in self._image_accesses(self._kernel, index)
        )
        return sorted(
            {"float" if self._module.component(each).opcode == Op.TypeFloat else "integer" for each in texels}
        )

    def is_sampled(self, index: int) -> bool:
        """For an image, whether it is read through a sampler."""
        return any(use.opcode == Op.ImageSampleExplicitLod for use in self._image_accesses(self._kernel, index))

    def reads_beside_samples(self, index: int) -> list[Instruction]:
        """For an image that is read through a sampler, its reads of integers without one."""
        reads = [use for use in self._image_accesses(self._kernel, index) if use.opcode == Op.ImageRead]
        of_integers = [read for read in reads if self._module.component(read.type).opcode == Op.TypeInt]
        return of_integers if self.is_sampled(index) else []

    def _data_type(self, index: int) -> int:
        declared = self._module[self._kernel.parameters[index].type]
        return declared.operands[1] if declared.opcode == Op.TypePointer else declared.result

    def _numbers(self, type_id: int) -> Iterator[str]:
        for part in self._parts(type_id):
            if (opcode := self._module[part].opcode) in (Op.TypeInt, Op.TypeFloat, Op.TypePointer):
                yield f"{'float' if opcode == Op.TypeFloat else 'int'}{self._module.bits(part)}"

    def _parts(self, type_id: int) -> Iterator[int]:
        """A type, and all those that it is made of."""
        yield type_id
        declared = self._module[type_id]
        if declared.opcode in (Op.TypeVector, Op.TypeArray):
            yield from self._parts(declared.operands[0])
        elif declared.opcode == Op.TypeStruct:
            for member in set(declared.operands):
                yield from self._parts(member)

    def _image_accesses(self, function: Function, index: int) -> Iterator[Instruction]:
        """OpenCL C cannot assign an image, so a variable that one is stored in holds no other."""
        aliases = {function.parameters[index].result}
        for instruction in function.body:
            opcode, operands = instruction.opcode, instruction.operands
            if opcode == Op.FunctionCall:
                callee = self._functions[operands[0]]
                for position, argument in enumerate(operands[1:]):
                    if argument in aliases:
                        yield from self._image_accesses(callee, position)
            elif opcode == Op.Store and operands[1] in aliases:
                aliases.add(operands[0])
            elif not operands or operands[0] not in aliases:
                continue
            elif opcode in (Op.Load, Op.CopyObject, Op.SampledImage):
                aliases.add(instruction.result)
            elif opcode in (Op.ImageRead, Op.ImageSampleExplicitLod, Op.ImageWrite):
                yield instruction
