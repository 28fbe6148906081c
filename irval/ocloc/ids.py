"""Which operands of an instruction are ids. The others are literals, and only the opcode tells the two apart."""

from collections.abc import Collection, Sequence

from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Instruction, Module, decode_string, encode_string

_ALL = 1 << 16
_LEADING_IDS: dict[int, int] = {
    **dict.fromkeys((
        Op.Capability, Op.Extension, Op.ExtInstImport, Op.MemoryModel, Op.String, Op.SourceExtension,
        Op.SourceContinued, Op.ModuleProcessed, Op.TypeInt, Op.TypeFloat, Op.TypeOpaque, Op.TypePipe, Op.Constant,
        Op.ConstantSampler, Op.SpecConstant, Op.LoopControlINTEL,
    ), 0),
    **dict.fromkeys((
        Op.Name, Op.MemberName, Op.Line, Op.ExecutionMode, Op.Decorate, Op.MemberDecorate, Op.TypeVector, Op.TypeImage,
        Op.TypeForwardPointer, Op.Load, Op.CompositeExtract, Op.GenericCastToPtrExplicit, Op.SelectionMerge,
        Op.LifetimeStart, Op.LifetimeStop,
    ), 1),
    **dict.fromkeys((Op.Store, Op.CopyMemory, Op.VectorShuffle, Op.CompositeInsert, Op.LoopMerge), 2),
    **dict.fromkeys((Op.CopyMemorySized, Op.BranchConditional), 3),
}  # fmt: skip
"""For these, so many ids come first, and all that follows is literal."""

_GROUP_OPERATIONS = (*range(264, 272), 342, *range(349, 365))
"""`OpGroupIAdd` to `OpGroupSMax`, `OpGroupNonUniformBallotBitCount`, and the non-uniform reductions."""
_LITERALS: dict[int, Collection[int]] = {
    **dict.fromkeys((Op.TypePointer, Op.Function, Op.Variable), (0,)),
    **dict.fromkeys((Op.ExecutionModeId, Op.DecorateId, *_GROUP_OPERATIONS), (1,)),
    **dict.fromkeys((Op.ImageSampleExplicitLod, Op.ImageRead), (2,)),
    Op.ImageWrite: (3,),
    Op.Source: {0, 1, *range(3, _ALL)},
    Op.GroupMemberDecorate: range(2, _ALL, 2),
}

_BUILT_IN_LITERALS: dict[int, Collection[int]] = {171: (2,), 174: (2,), 179: (2,), 176: (3,), 178: (3,), 181: (3,)}
"""In `OpenCL.std`: the length of a vector that is loaded, and how halves are rounded when they are stored."""
_DEBUG_LITERALS: dict[int, Collection[int]] = {
    1: (0, 1, 3),  # CompilationUnit
    2: (2,),  # TypeBasic
    3: (1, 2),  # TypePointer
    4: (1,),  # TypeQualifier
    6: (1,),  # TypeVector
    7: (3, 4),  # Typedef
    8: (0,),  # TypeFunction
    9: (3, 4, 7),  # TypeEnum
    10: (1, 3, 4, 8),  # TypeComposite
    11: (3, 4, 8),  # TypeMember
    18: (3, 4, 8),  # GlobalVariable
    19: (3, 4, 7),  # FunctionDeclaration
    20: (3, 4, 7, 8),  # Function
    21: (1, 2),  # LexicalBlock
    22: (1,),  # LexicalBlockDiscriminator
    25: (0,),  # InlinedAt
    26: (3, 4, 6, 7),  # LocalVariable
    30: range(_ALL),  # Operation
}


def id_positions(module: Module, instruction: Instruction) -> list[int]:
    literals = _literals(module, instruction.opcode, instruction.operands)
    return [at for at in range(len(instruction.operands)) if at not in literals]


def _literals(module: Module, opcode: int, operands: Sequence[int]) -> Collection[int]:
    if opcode in _LEADING_IDS:
        return range(_LEADING_IDS[opcode], _ALL)
    if opcode == Op.EntryPoint:
        return {0, *range(2, 2 + len(encode_string(decode_string(operands[2:]))))}
    if opcode == Op.Switch:
        case_words = 3 if module.bits(module[operands[0]].type) == 64 else 2
        return {at for at in range(2, len(operands)) if (at - 1) % case_words}
    if opcode == Op.SpecConstantOp:
        inner = _literals(module, operands[0], operands[1:])
        return {0, *(at for at in range(1, len(operands)) if at - 1 in inner)}
    if opcode == Op.ExtInst:
        is_debug = "DebugInfo" in decode_string(module[operands[0]].operands)
        inner = (_DEBUG_LITERALS if is_debug else _BUILT_IN_LITERALS).get(operands[1], ())
        return {1, *(at for at in range(2, len(operands)) if at - 2 in inner)}
    return _LITERALS.get(opcode, ())
