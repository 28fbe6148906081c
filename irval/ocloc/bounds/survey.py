"""What must be known of a whole module before its first function is changed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.regions import is_pointer, storage_class
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Function, Instruction, Module, decode_string

POINTER_CHAINS = (Op.PtrAccessChain, Op.InBoundsPtrAccessChain)
CASTS = (Op.Bitcast, Op.CopyObject, Op.PtrCastToGeneric, Op.GenericCastToPtr, Op.GenericCastToPtrExplicit)
COMPUTED = (Op.AccessChain, Op.InBoundsAccessChain, *POINTER_CHAINS, *CASTS)
_KEEP_ORIGINS = (*COMPUTED, Op.Variable, Op.FunctionParameter, Op.Phi, Op.Select, Op.Function)


class Survey:
    def __init__(self, build: Builder) -> None:
        self._build, module = build, build.module
        self.functions = {each.head.result: each for each in module.functions if each.has_code}
        """The functions that have code, by id."""
        self.by_value = module.by_value_parameters()
        self.debug_info = {
            each.result for each in module.all(Op.ExtInstImport) if "DebugInfo" in decode_string(each.operands)
        }
        self.calls = Counter(each.operands[0] for each in self._instructions() if each.opcode == Op.FunctionCall)
        self.plain_variables = self._plain_variables()
        """Private variables that are only ever loaded and stored whole, with how many stores each has."""

    def pointer_parameters(self, function: Function) -> dict[int, int]:
        """The ids of the parameters that point to the caller's memory, by position."""
        return {
            position: each.result
            for position, each in enumerate(function.parameters)
            if is_pointer(self._build, each.type) and each.result not in self.by_value
        }

    def spaces_to_search(self) -> set[int]:
        """The storage classes of the pointers that arrive with no origin."""
        return {storage_class(self._build, each.result) for each in self._instructions() if self._lacks_origin(each)}

    def variables(self) -> Iterator[int]:
        """The variables that a pointer may point into, with the structures that are passed by value."""
        for each in (*self._build.module.preamble, *self._instructions()):
            is_variable = each.opcode == Op.Variable and each.operands[0] != StorageClass.Input
            if (is_variable and each.result not in self.plain_variables) or each.result in self.by_value:
                yield each.result

    def pointer_behind(self, integer: int) -> int | None:
        """The pointer whose address this integer is, give or take a distance or an alignment, if that is plain."""
        module = self._build.module
        match module[integer].opcode, module[integer].operands:
            case Op.ConvertPtrToU, [pointer] if module[integer].type == self._build.long:
                return pointer
            case Op.IAdd | Op.ISub as opcode, [left, right]:
                first, second = self.pointer_behind(left), self.pointer_behind(right)
                if second is None:
                    return first
                return second if first is None and opcode == Op.IAdd else None
            case Op.BitwiseAnd, [left, mask] if (module.constant_value(mask) or 0) >> 63:
                return self.pointer_behind(left)
        return None

    def _instructions(self) -> Iterator[Instruction]:
        return (each for function in self.functions.values() for each in function.body)

    def _lacks_origin(self, instruction: Instruction) -> bool:
        if instruction.opcode in _KEEP_ORIGINS or not is_pointer(self._build, instruction.type):
            return False
        if instruction.opcode == Op.ConvertUToPtr:
            return self.pointer_behind(instruction.operands[0]) is None
        if instruction.opcode == Op.Load:
            return instruction.operands[0] not in self.plain_variables
        return instruction.opcode != Op.FunctionCall or instruction.operands[0] not in self.functions

    def _plain_variables(self) -> dict[int, int]:
        stores = {each.result: 0 for each in self._instructions() if each.opcode == Op.Variable}
        for each in self._instructions():
            if each.opcode == Op.Store and each.operands[0] in stores:
                stores[each.operands[0]] += 1
            for value in self._values_used(each):
                stores.pop(value, None)
        return stores

    def _values_used(self, instruction: Instruction) -> list[int]:
        """The operands that may let a variable's address go further. A literal among them only costs precision."""
        match instruction.opcode:
            case Op.Load | Op.Line | Op.Variable | Op.LifetimeStart | Op.LifetimeStop:
                return []
            case Op.Store:
                return instruction.operands[1:2]
            case Op.ExtInst:
                return [] if instruction.operands[0] in self.debug_info else instruction.operands[2:]
        return instruction.operands


def is_constant_address(module: Module, opcode: int, operands: Sequence[int]) -> bool:
    """Whether this operation gives a fixed place in a local or constant variable."""
    while opcode in COMPUTED and all(module.constant_value(each) is not None for each in operands[1:]):
        base = module[operands[0]]
        opcode, operands = base.opcode, base.operands
    return opcode == Op.SpecConstantOp or (opcode == Op.Variable and operands[0] != StorageClass.Function)
