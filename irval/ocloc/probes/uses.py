"""The values with which a SPIR-V instruction decides where control goes, or which memory it reaches."""

from collections.abc import Iterator

from irval.backend_gen.binary.probes import Probe
from irval.ocloc.bounds.accesses import ATOMICS, VLOADS, VSTORES, WITH_SECOND_RESULT
from irval.ocloc.bounds.survey import CASTS, COMPUTED, Survey
from irval.ocloc.opcodes import Op
from irval.ocloc.probes.suspects import space_of
from irval.ocloc.spirv import Instruction, Module

_ADDRESSING: dict[int, slice] = {
    **dict.fromkeys((Op.Load, Op.Store, *ATOMICS), slice(1)),
    Op.CopyMemory: slice(2),
    Op.CopyMemorySized: slice(3),
    Op.GroupAsyncCopy: slice(1, 5),
    Op.VectorExtractDynamic: slice(1, 2),
    Op.VectorInsertDynamic: slice(2, 3),
    **dict.fromkeys((Op.ImageRead, Op.ImageWrite, Op.ImageSampleExplicitLod), slice(1, 2)),
}
"""The operands that say where an access goes."""


def uses(module: Module, survey: Survey, instruction: Instruction) -> list[tuple[Probe, int]]:
    if instruction.opcode in (Op.BranchConditional, Op.Switch):
        return [(Probe.BRANCH, instruction.operands[0])]
    return [(Probe.ADDRESS, part) for each in _places(survey, instruction) for part in _parts(module, each)]


def _places(survey: Survey, instruction: Instruction) -> list[int]:
    match instruction.opcode, instruction.operands:
        case Op.ExtInst, [group, number, *arguments] if group not in survey.debug_info:
            if number in VLOADS:
                return arguments[:2]
            if number in VSTORES:
                return arguments[1:3]
            return arguments[-1:] if number in WITH_SECOND_RESULT else []
    return instruction.operands[_ADDRESSING.get(instruction.opcode, slice(0))]


def _parts(module: Module, value: int) -> Iterator[int]:
    """The indices and the base that a pointer is made of. Probing the pointer would keep its variable in memory."""
    while module[value].opcode in COMPUTED and space_of(module, value) is not None:
        value, *indices = module[value].operands[: 1 if module[value].opcode in CASTS else None]
        yield from indices
    if module[value].opcode != Op.Variable:
        yield value
