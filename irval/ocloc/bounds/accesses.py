"""What memory each SPIR-V instruction reads and writes."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.layout import Layout, padded_length
from irval.ocloc.bounds.regions import storage_class
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Instruction, decode_string

Kind = Literal["read", "write", "atomic"]

_ALIGNED = 2  # The bit of a memory operand that says that an alignment follows.
ATOMICS = frozenset({*range(Op.AtomicLoad, Op.AtomicXor + 1), Op.AtomicFlagTestAndSet, Op.AtomicFlagClear})

# Instructions of the set OpenCL.std, by number.
VLOADS = {"vloadn": 171, "vload_half": 173, "vload_halfn": 174, "vloada_halfn": 179}.values()
VSTORES = (172, 175, 176, 177, 178, 180, 181)  # vstoren, then each vstore_half and vstorea_half.
_ALIGNED_VECTORS = (179, 180, 181)
WITH_SECOND_RESULT = {"fract": 30, "frexp": 31, "lgamma_r": 36, "modf": 45, "remquo": 52, "sincos": 58}.values()


class Access(NamedTuple):
    """`size` bytes at `pointer`. `displacement` and `condition` are ids, or 0 if there is none."""

    pointer: int
    kind: Kind
    size: int
    alignment: int
    displacement: int = 0
    """Bytes that the instruction adds to the pointer."""
    condition: int = 0
    """Whether the access is made at all."""


def accesses(build: Builder, layout: Layout, instruction: Instruction) -> Iterator[Access]:
    operands = instruction.operands
    match instruction.opcode:
        case Op.Load:
            yield whole(layout, operands[0], "read")._replace(alignment=_alignment(operands[1:]))
        case Op.Store:
            yield whole(layout, operands[0], "write")._replace(alignment=_alignment(operands[2:]))
        case Op.CopyMemory:
            yield whole(layout, operands[1], "read")._replace(alignment=_alignment(operands[2:]))
            yield whole(layout, operands[0], "write")._replace(alignment=_alignment(operands[2:]))
        case Op.CopyMemorySized:
            yield from _copy(build, operands[1], "read", operands[2], _alignment(operands[3:]))
            yield from _copy(build, operands[0], "write", operands[2], _alignment(operands[3:]))
        case Op.GroupAsyncCopy:
            _, target, source, count, stride, _ = operands
            for access in (whole(layout, source, "read"), whole(layout, target, "write")):
                is_strided = storage_class(build, access.pointer) != StorageClass.Workgroup
                yield from _run(build, access, count, build.widen(stride) if is_strided else build.constant(1))
        case Op.GroupWaitEvents:
            yield from _run(build, whole(layout, operands[2], "read"), operands[1], build.constant(1))
        case Op.ExtInst if decode_string(build.module[operands[0]].operands) == "OpenCL.std":
            yield from _built_in(build, layout, instruction)
        case opcode if opcode in ATOMICS:
            yield whole(layout, operands[0], "atomic")


def whole(layout: Layout, pointer: int, kind: Kind) -> Access:
    """An access to all that `pointer` points to."""
    pointee = layout.pointee(pointer)
    return Access(pointer, kind, layout.size(pointee), layout.alignment(pointee))


def _alignment(memory_operands: list[int]) -> int:
    return memory_operands[1] if memory_operands and memory_operands[0] & _ALIGNED else 1


def _copy(build: Builder, pointer: int, kind: Kind, size: int, alignment: int) -> Iterator[Access]:
    known = build.module.constant_value(size)
    if known is None:
        yield from _run(build, Access(pointer, kind, 1, 1), size, build.constant(1))
    elif known:
        yield Access(pointer, kind, known, alignment)


def _run(build: Builder, first: Access, count: int, stride: int) -> Iterator[Access]:
    """The first and the last of `count` elements that lie `stride` elements apart."""
    count = build.widen(count)
    first = first._replace(condition=build.compare(Op.INotEqual, count, build.zero))
    yield first
    last = build.multiply(build.subtract(count, build.constant(1)), stride)
    yield first._replace(displacement=build.times(last, first.size))


def _built_in(build: Builder, layout: Layout, instruction: Instruction) -> Iterator[Access]:
    _, number, *arguments = instruction.operands
    if number in WITH_SECOND_RESULT:
        yield whole(layout, arguments[-1], "write")
    elif number in VLOADS or number in VSTORES:
        vector = instruction.type if number in VLOADS else build.module[arguments.pop(0)].type
        element = whole(layout, arguments[1], "read" if number in VLOADS else "write")
        length = build.module.length(vector)
        stride = element.size * (padded_length(length) if number in _ALIGNED_VECTORS else length)
        yield element._replace(
            size=element.size * length,
            alignment=stride if number in _ALIGNED_VECTORS else element.size,
            displacement=build.times(build.widen(arguments[0]), stride),
        )
