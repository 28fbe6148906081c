"""SPIR-V's numbers, under the names that its specification gives them."""

from enum import IntEnum


class Op(IntEnum):
    """The opcodes that irval looks at, and those that have no result or no type. Any other stays a plain number."""

    Nop = 0
    Undef = 1
    SourceContinued = 2
    Source = 3
    SourceExtension = 4
    Name = 5
    MemberName = 6
    String = 7
    Line = 8
    Extension = 10
    ExtInstImport = 11
    ExtInst = 12
    MemoryModel = 14
    EntryPoint = 15
    ExecutionMode = 16
    Capability = 17
    TypeVoid = 19
    TypeBool = 20
    TypeInt = 21
    TypeFloat = 22
    TypeVector = 23
    TypeImage = 25
    TypeSampler = 26
    TypeSampledImage = 27
    TypeArray = 28
    TypeStruct = 30
    TypeOpaque = 31
    TypePointer = 32
    TypeFunction = 33
    TypeEvent = 34
    TypeDeviceEvent = 35
    TypeReserveId = 36
    TypeQueue = 37
    TypePipe = 38
    TypeForwardPointer = 39
    ConstantTrue = 41
    ConstantFalse = 42
    Constant = 43
    ConstantComposite = 44
    ConstantSampler = 45
    ConstantNull = 46
    SpecConstantTrue = 48
    SpecConstantFalse = 49
    SpecConstant = 50
    SpecConstantOp = 52
    Function = 54
    FunctionParameter = 55
    FunctionEnd = 56
    FunctionCall = 57
    Variable = 59
    Load = 61
    Store = 62
    CopyMemory = 63
    CopyMemorySized = 64
    AccessChain = 65
    InBoundsAccessChain = 66
    PtrAccessChain = 67
    InBoundsPtrAccessChain = 70
    Decorate = 71
    MemberDecorate = 72
    DecorationGroup = 73
    GroupDecorate = 74
    GroupMemberDecorate = 75
    VectorExtractDynamic = 77
    VectorInsertDynamic = 78
    VectorShuffle = 79
    CompositeConstruct = 80
    CompositeExtract = 81
    CompositeInsert = 82
    CopyObject = 83
    SampledImage = 86
    ImageSampleExplicitLod = 88
    ImageRead = 98
    ImageWrite = 99
    ImageQuerySizeLod = 103
    ConvertFToU = 109
    ConvertFToS = 110
    ConvertSToF = 111
    ConvertUToF = 112
    UConvert = 113
    SConvert = 114
    FConvert = 115
    ConvertPtrToU = 117
    SatConvertSToU = 118
    SatConvertUToS = 119
    ConvertUToPtr = 120
    PtrCastToGeneric = 121
    GenericCastToPtr = 122
    GenericCastToPtrExplicit = 123
    Bitcast = 124
    SNegate = 126
    FNegate = 127
    IAdd = 128
    FAdd = 129
    ISub = 130
    FSub = 131
    IMul = 132
    FMul = 133
    UDiv = 134
    SDiv = 135
    FDiv = 136
    UMod = 137
    SRem = 138
    Any = 154
    LogicalOr = 166
    LogicalAnd = 167
    LogicalNot = 168
    Select = 169
    IEqual = 170
    INotEqual = 171
    UGreaterThan = 172
    SGreaterThan = 173
    UGreaterThanEqual = 174
    SGreaterThanEqual = 175
    ULessThan = 176
    SLessThan = 177
    ULessThanEqual = 178
    SLessThanEqual = 179
    FOrdEqual = 180
    FOrdLessThan = 184
    ShiftRightLogical = 194
    ShiftRightArithmetic = 195
    ShiftLeftLogical = 196
    BitwiseOr = 197
    BitwiseXor = 198
    BitwiseAnd = 199
    Not = 200
    ControlBarrier = 224
    MemoryBarrier = 225
    AtomicLoad = 227
    AtomicStore = 228
    AtomicExchange = 229
    AtomicCompareExchange = 230
    AtomicCompareExchangeWeak = 231
    AtomicIIncrement = 232
    AtomicIDecrement = 233
    AtomicIAdd = 234
    AtomicISub = 235
    AtomicSMin = 236
    AtomicUMin = 237
    AtomicSMax = 238
    AtomicUMax = 239
    AtomicAnd = 240
    AtomicOr = 241
    AtomicXor = 242
    Phi = 245
    LoopMerge = 246
    SelectionMerge = 247
    Label = 248
    Branch = 249
    BranchConditional = 250
    Switch = 251
    Return = 253
    ReturnValue = 254
    Unreachable = 255
    LifetimeStart = 256
    LifetimeStop = 257
    GroupAsyncCopy = 259
    GroupWaitEvents = 260
    NoLine = 317
    AtomicFlagTestAndSet = 318
    AtomicFlagClear = 319
    ModuleProcessed = 330
    ExecutionModeId = 331
    DecorateId = 332
    SubgroupBlockWriteINTEL = 5576
    SubgroupImageBlockWriteINTEL = 5578
    LoopControlINTEL = 5887


class DebugOp(IntEnum):
    """Instructions of the debug information's set."""

    CompilationUnit = 1
    GlobalVariable = 18
    Scope = 23
    NoScope = 24
    Declare = 28


class Decoration(IntEnum):
    SpecId = 1
    CPacked = 10
    BuiltIn = 11
    FuncParamAttr = 38
    LinkageAttributes = 41


class ExecutionMode(IntEnum):
    LocalSize = 17
    LocalSizeHint = 18
    VecTypeHint = 30
    SubgroupSize = 35


class FunctionControl(IntEnum):
    """Bits of the first operand of `OpFunction`."""

    DontInline = 0x2
    OptNone = 0x10000


class StorageClass(IntEnum):
    UniformConstant = 0
    Input = 1
    Workgroup = 4
    CrossWorkgroup = 5
    Function = 7
    Generic = 8


WITHOUT_RESULT = frozenset({
    Op.Nop, Op.SourceContinued, Op.Source, Op.SourceExtension, Op.Name, Op.MemberName, Op.Line, Op.Extension,
    Op.MemoryModel, Op.EntryPoint, Op.ExecutionMode, Op.Capability, Op.TypeForwardPointer, Op.FunctionEnd, Op.Store,
    Op.CopyMemory, Op.CopyMemorySized, Op.Decorate, Op.MemberDecorate, Op.GroupDecorate, Op.GroupMemberDecorate,
    Op.ImageWrite, Op.ControlBarrier, Op.MemoryBarrier, Op.AtomicStore, Op.LoopMerge, Op.SelectionMerge, Op.Branch,
    Op.BranchConditional, Op.Switch, Op.Return, Op.ReturnValue, Op.Unreachable, Op.LifetimeStart, Op.LifetimeStop,
    Op.GroupWaitEvents, Op.NoLine, Op.AtomicFlagClear, Op.ModuleProcessed, Op.ExecutionModeId, Op.DecorateId,
    Op.SubgroupBlockWriteINTEL, Op.SubgroupImageBlockWriteINTEL, Op.LoopControlINTEL,
})  # fmt: skip

WITHOUT_TYPE = WITHOUT_RESULT | {
    Op.String, Op.ExtInstImport, Op.TypeVoid, Op.TypeBool, Op.TypeInt, Op.TypeFloat, Op.TypeVector, Op.TypeImage,
    Op.TypeSampler, Op.TypeSampledImage, Op.TypeArray, Op.TypeStruct, Op.TypeOpaque, Op.TypePointer,
    Op.TypeFunction, Op.TypeEvent, Op.TypeDeviceEvent, Op.TypeReserveId, Op.TypeQueue, Op.TypePipe,
    Op.DecorationGroup, Op.Label,
}  # fmt: skip
