"""Edits that keep SPIR-V away from what Intel's compiler is known to get wrong. None of them changes its meaning."""

from collections import defaultdict

from irval.ocloc.built_ins import replace_built_ins
from irval.ocloc.by_value import pass_structs_plainly
from irval.ocloc.gotos import gather_backward_gotos
from irval.ocloc.hidden_zero import HiddenZero
from irval.ocloc.opcodes import Op
from irval.ocloc.packed_data import write_packed_data_as_bytes
from irval.ocloc.spirv import Function, Instruction, Module

_DIVISIONS = (Op.SDiv, Op.SRem, Op.UDiv, Op.UMod)
_MAY_NEGATE = (Op.SNegate, Op.IAdd, Op.ISub, Op.IMul, Op.SDiv, Op.UConvert, Op.SConvert, Op.ExtInst)
_INDEXING = (Op.AccessChain, Op.InBoundsAccessChain, Op.PtrAccessChain, Op.InBoundsPtrAccessChain)


def avoid_faults(module: Module) -> None:
    _negate_by_component(module)
    replace_built_ins(module)
    write_packed_data_as_bytes(module)
    pass_structs_plainly(module)
    gather_backward_gotos(module)
    for function in module.functions:
        _Fences(module, function).place()


def negates_vector(module: Module, instruction: Instruction) -> bool:
    return instruction.opcode == Op.FNegate and module.length(instruction.type) > 1


def _negate_by_component(module: Module) -> None:
    """Unoptimised code for the negation of a floating-point vector writes only the first component."""

    def replace(negation: Instruction) -> list[Instruction] | None:
        if not negates_vector(module, negation):
            return None
        scalar = module.component(negation.type).result
        indices = range(module.length(negation.type))
        parts = [module.new(Op.CompositeExtract, scalar, negation.operands[0], index) for index in indices]
        negated = [module.new(Op.FNegate, scalar, part.result) for part in parts]
        code = [*parts, *negated]
        vector = negation.operands[0]
        for index, part in zip(indices, negated, strict=True):
            result = negation.result if index == indices[-1] else 0
            code.append(module.new(Op.CompositeInsert, negation.type, part.result, vector, index, result=result))
            vector = code[-1].result
        return code

    module.rewrite(replace)


class _Fences:
    """Keeps the compiler from folding a widening, a negation or an `abs` into the instruction that uses its result.

    It writes `-r:b` both for a `char` that is negated and then widened, and for one that is widened and then negated.
    It divides unsigned if it has folded the widening of one signed and one unsigned operand.
    """

    def __init__(self, module: Module, function: Function) -> None:
        self._module = module
        self._function = function
        self._zero = HiddenZero(module)
        # Some operands are no ids. At worst that makes a fence that is not needed.
        self._used_by: dict[int, set[int]] = defaultdict(set)
        for instruction in function.body:
            for operand in instruction.operands:
                self._used_by[operand].add(instruction.opcode)

    def place(self) -> None:
        body: list[Instruction] = []
        for instruction in self._function.body:
            if instruction.opcode in _DIVISIONS and self._module.constant_value(instruction.operands[1]) is None:
                body += self._fence_operands(instruction)
            body += self._fence_result(instruction) if self._may_be_folded(instruction) else [instruction]
        self._function.body = body
        self._zero.define(self._function)

    def _may_be_folded(self, instruction: Instruction) -> bool:
        module = self._module
        if not instruction.type or module.component(instruction.type).opcode != Op.TypeInt:
            return False
        if self._used_by[instruction.result].issubset(_INDEXING):
            return False
        if instruction.opcode == Op.SConvert:
            return True
        return instruction.opcode in _MAY_NEGATE and module.bits(instruction.type) < 32

    def _fence_operands(self, instruction: Instruction) -> list[Instruction]:
        fences = [self._zero.fence(instruction.type, operand) for operand in instruction.operands]
        instruction.operands = [fence.result for fence in fences]
        return fences

    def _fence_result(self, instruction: Instruction) -> list[Instruction]:
        unfenced = self._module.new(instruction.opcode, instruction.type, *instruction.operands)
        self._module.move_decorations(instruction.result, unfenced.result)
        return [unfenced, self._zero.fence(instruction.type, unfenced.result, instruction.result)]
