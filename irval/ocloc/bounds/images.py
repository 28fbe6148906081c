"""The image reads that the device cannot check.

Intel's compiler gets the border colour of an image of integers by reading outside it. So if a kernel samples such an
image, the device lets all reads of it stray, and those without a sampler need a check in the kernel.
"""

from collections.abc import Iterator
from typing import NamedTuple

from irval.backend_gen.binary.checks import TEXEL_AXES, CheckKind
from irval.ocloc.bounds.builder import Builder
from irval.ocloc.opcodes import Op
from irval.ocloc.parameters import Parameters
from irval.ocloc.spirv import Instruction, Module

_DIMENSIONS_OPERAND, _IS_ARRAY_OPERAND = 1, 3


class Coordinate(NamedTuple):
    """`value` and `limit` are the ids of 64-bit numbers."""

    kind: CheckKind
    value: int
    limit: int


def unchecked_reads(module: Module) -> set[Instruction]:
    reads: set[Instruction] = set()
    functions = {function.head.result: function for function in module.functions}
    for kernel, entry in module.kernels().items():
        parameters = Parameters(module, kernel)
        for index, parameter in enumerate(functions[entry].parameters):
            if module[parameter.type].opcode == Op.TypeImage:
                reads.update(parameters.reads_beside_samples(index))
    return reads


def coordinates(build: Builder, read: Instruction) -> Iterator[Coordinate]:
    """Emit the code for each coordinate of a read, and for the size of the image along it."""
    module, (image, position) = build.module, read.operands[:2]
    declared, dword = module.type_of(image).operands, module.int_type(32)
    kinds = TEXEL_AXES[: declared[_DIMENSIONS_OPERAND] + 1]
    if declared[_IS_ARRAY_OPERAND]:
        kinds += ("layer",)
    sizes = build.emit(Op.ImageQuerySizeLod, module.int_type(32, len(kinds)), image, module.constant(dword, 0))
    for axis, kind in enumerate(kinds):
        value, limit = (
            each if len(kinds) == 1 else build.emit(Op.CompositeExtract, dword, each, axis)
            for each in (position, sizes)
        )
        yield Coordinate(kind, build.widen(value), build.widen(limit))
