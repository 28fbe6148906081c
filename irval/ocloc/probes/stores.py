"""Making each work item do its own store.

Where all lanes have one address, the compiler stores only the last lane's value. That would hide a race among them.
"""

from irval.ocloc.bounds.accesses import VSTORES, WITH_SECOND_RESULT
from irval.ocloc.built_ins import called_built_in
from irval.ocloc.hidden_zero import HiddenZero
from irval.ocloc.opcodes import Op
from irval.ocloc.probes.suspects import SHARED_SPACES, space_of
from irval.ocloc.spirv import Function, Instruction, Module

_VSTORE_POINTER = 4


def keep_stores_apart(module: Module, function: Function) -> None:
    """Add a zero to each address, which for all that the compiler knows differs between work items."""
    zero, body = HiddenZero(module), []
    for instruction in function.body:
        position = _target_position(module, instruction)
        if position is not None and space_of(module, target := instruction.operands[position]) in SHARED_SPACES:
            body.append(module.new(Op.PtrAccessChain, module[target].type, target, zero.of_work_item()))
            instruction.operands[position] = body[-1].result
        body.append(instruction)
    function.body = body
    zero.define(function)


def _target_position(module: Module, instruction: Instruction) -> int | None:
    """Which operand is the pointer that the instruction stores through."""
    if instruction.opcode in (Op.Store, Op.CopyMemorySized):
        return 0
    called = called_built_in(module, instruction)
    return _VSTORE_POINTER if called in VSTORES else -1 if called in WITH_SECOND_RESULT else None
