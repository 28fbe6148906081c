"""Which values of a module may be uninitialised. The others need no probe."""

from collections import defaultdict

from irval.ocloc.bounds.blocks import Blocks
from irval.ocloc.bounds.survey import Survey
from irval.ocloc.opcodes import DebugOp, Op, StorageClass
from irval.ocloc.spirv import Function, Instruction, Module

SHARED_SPACES = (StorageClass.CrossWorkgroup, StorageClass.Workgroup, StorageClass.Generic)
"""Those in which another work item may reach the same memory."""
OUTPUT_SPACES = (StorageClass.CrossWorkgroup, StorageClass.Generic)


def declared_by(instruction: Instruction, survey: Survey) -> int | None:
    """The variable, if this instruction stands where the source declares one."""
    match instruction.opcode, instruction.operands:
        case Op.ExtInst, [group, DebugOp.Declare, _, variable, *_] if group in survey.debug_info:
            return int(variable)
    return None


class Suspects:
    """A variable that is only loaded and stored whole counts as a value, which flows from its stores to its loads."""

    def __init__(self, module: Module, survey: Survey) -> None:
        self._module, self._survey = module, survey
        self.always_set = {each for function in survey.functions.values() for each in self._always_set(function)}
        """The variables that are stored to as soon as their lives begin."""
        self._flows: dict[int, list[int]] = defaultdict(list)
        pending = [each for each in survey.plain_variables if each not in self.always_set]
        for function in survey.functions.values():
            for instruction in function.body:
                self._note_flows(function, instruction)
                if self._reads_unknown_memory(instruction):
                    pending.append(instruction.result)
        self._suspects = set(pending)
        while pending:
            reached = set(self._flows[pending.pop()]) - self._suspects
            self._suspects |= reached
            pending += reached

    def __contains__(self, value: int) -> bool:
        return value in self._suspects

    def _note_flows(self, function: Function, instruction: Instruction) -> None:
        """Some operands are no ids. At worst that makes a probe that is not needed."""
        match instruction.opcode, instruction.operands:
            case Op.Store, [variable, value, *_] if variable in self._survey.plain_variables:
                self._flows[value].append(variable)
            case Op.ReturnValue, [value]:
                self._flows[value].append(function.head.result)
            case Op.FunctionCall, [callee, *arguments] if callee in self._survey.functions:
                self._flows[callee].append(instruction.result)
                for argument, parameter in zip(arguments, self._survey.functions[callee].parameters, strict=True):
                    self._flows[argument].append(parameter.result)
            case _, operands if instruction.result:
                for operand in operands:
                    self._flows[operand].append(instruction.result)

    def _reads_unknown_memory(self, instruction: Instruction) -> bool:
        """A buffer counts too, since a host may leave it unset."""
        is_atomic = Op.AtomicLoad <= instruction.opcode <= Op.AtomicXor
        if not instruction.result or not (is_atomic or instruction.opcode in (Op.Load, Op.ExtInst)):
            return False
        if instruction.opcode == Op.ExtInst and instruction.operands[0] in self._survey.debug_info:
            return False
        operands = instruction.operands[2:] if instruction.opcode == Op.ExtInst else instruction.operands[:1]
        spaces = (space_of(self._module, each) for each in operands if each not in self._survey.plain_variables)
        return any(space not in (None, StorageClass.Input) for space in spaces)

    def _always_set(self, function: Function) -> set[int]:
        blocks = Blocks(self._module, function)
        born: dict[int, int] = {}  # The block in which each variable's life begins.
        accesses: dict[int, list[tuple[int, int]]] = defaultdict(list)  # The opcode and the block of each.
        for label in blocks.in_order:
            for instruction in blocks.code[label]:
                if instruction.opcode == Op.Variable:
                    born[instruction.result] = label
                elif variable := declared_by(instruction, self._survey):
                    born[variable] = label
                elif instruction.opcode in (Op.Load, Op.Store):
                    accesses[instruction.operands[0]].append((instruction.opcode, label))
        return {
            variable
            for variable, label in born.items()
            if variable in self._survey.plain_variables
            and accesses[variable][:1] == [(Op.Store, label)]
            and all(blocks.dominates(label, block) for _, block in accesses[variable])
        }


def space_of(module: Module, value: int) -> int | None:
    """The storage class of a pointer. None for any other value, or for a literal."""
    if not module.defines(value) or not module[value].type or module.type_of(value).opcode != Op.TypePointer:
        return None
    return module.type_of(value).operands[0]
