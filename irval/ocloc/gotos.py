"""Turning the backward `goto`s of a function into one loop around all of it.

When some work items jump backward out of nested control flow, others are left waiting further on. Intel's compiler can
give away a register or a flag that those still need. In the one loop, no work item goes back until all have arrived.
"""

from collections import defaultdict
from collections.abc import Sequence

from irval.ocloc.hidden_zero import HiddenZero, end_of_variables
from irval.ocloc.ids import id_positions
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Function, Instruction, Module

_START, _FINISHED = 0, 1
_FIRST_LABEL = 2


def has_backward_goto(module: Module) -> bool:
    names = module.names()
    return any(backward_gotos(module, function, names) for function in module.functions)


def gather_backward_gotos(module: Module) -> None:
    """The module must be unoptimised."""
    names = module.names()
    for function in module.functions:
        if jumps := backward_gotos(module, function, names):
            _gather(module, function, jumps)


def backward_gotos(module: Module, function: Function, names: dict[int, str]) -> list[tuple[Instruction, int]]:
    """Each branch to an earlier label of the source, with the index of that operand.

    The blocks that clang makes up for loops have a dot in their names, which no label has.
    """
    labels: set[int] = set()
    jumps = []
    for instruction in function.body:
        if instruction.opcode == Op.Label and "." not in names.get(instruction.result, "."):
            labels.add(instruction.result)
        jumps += [(instruction, at) for at in _targets(module, instruction) if instruction.operands[at] in labels]
    return jumps


def has_tangled_goto(module: Module, function: Function, names: dict[int, str]) -> bool:
    """Whether a backward `goto` does what no `do`, `while` or `continue` could.

    It may close a loop that has a second way in, or leave an inner loop, or share its loop with another label.
    """
    jumps = backward_gotos(module, function, names)
    if not jumps:
        return False
    block_of: dict[Instruction, int] = {}
    predecessors: dict[int, set[int]] = defaultdict(set)
    block = 0
    for instruction in function.body:
        block = instruction.result if instruction.opcode == Op.Label else block
        block_of[instruction] = block
        for at in _targets(module, instruction):
            predecessors[instruction.operands[at]].add(block)
    entry = next(each.result for each in function.body if each.opcode == Op.Label)
    labels = {branch.operands[at] for branch, at in jumps}
    for branch, at in jumps:
        label, last = branch.operands[at], block_of[branch]
        earlier = [] if last == label else list(predecessors[last] - {label})
        for each in earlier:
            earlier += predecessors[each].difference(earlier, [label])
        if {entry, last, *labels}.intersection(earlier):
            return True
    return False


def _targets(module: Module, instruction: Instruction) -> Sequence[int]:
    """Which operands are blocks to go to."""
    if instruction.opcode == Op.Switch:
        return id_positions(module, instruction)[1:]
    if instruction.opcode == Op.BranchConditional:
        return range(1, 3)
    return range(1 if instruction.opcode == Op.Branch else 0)


def _gather(module: Module, function: Function, jumps: list[tuple[Instruction, int]]) -> None:
    """A `goto` or a `return` notes where it leads and goes to the latch. The loop's head goes on from there.

    No value but a variable lives across a label, since a label stands between statements.
    """
    word, zero = module.int_type(32), HiddenZero(module)
    wanted = _variable(module, word)
    head, start, latch, end = (module.new(Op.Label, 0) for _ in range(4))

    def note(case: int, then: Instruction) -> list[Instruction]:
        fenced = zero.fence(word, module.constant(word, case))
        return [fenced, module.new(Op.Store, 0, wanted.result, fenced.result), module.new(Op.Branch, 0, then.result)]

    labels = list(dict.fromkeys(branch.operands[at] for branch, at in jumps))
    detours = {label: module.new(Op.Label, 0) for label in labels}
    for branch, at in jumps:
        branch.operands[at] = detours[branch.operands[at]].result

    split = end_of_variables(function)
    variables = [wanted]
    ending = [module.new(Op.Return, 0)]
    if module[function.head.type].opcode != Op.TypeVoid:
        variables.append(_variable(module, function.head.type))
        returned = module.new(Op.Load, function.head.type, variables[-1].result)
        ending = [returned, module.new(Op.ReturnValue, 0, returned.result)]

    entry = next(each.result for each in function.body if each.opcode == Op.Label)
    code: list[Instruction] = []
    for instruction in function.body[split:]:
        if instruction.opcode == Op.Variable:
            variables.append(instruction)
        elif instruction.opcode in (Op.Return, Op.ReturnValue):
            code += [module.new(Op.Store, 0, variables[1].result, value) for value in instruction.operands]
            code += note(_FINISHED, latch)
        else:
            if instruction.opcode == Op.Phi:
                instruction.operands = [start.result if each == entry else each for each in instruction.operands]
            code.append(instruction)

    at_head, at_latch = (module.new(Op.Load, word, wanted.result) for _ in range(2))
    cases = [each for case, label in enumerate(labels, _FIRST_LABEL) for each in (case, label)]
    finished = module.new(Op.IEqual, module.bool_type(), at_latch.result, module.constant(word, _FINISHED))
    function.body = [
        *function.body[:split],
        *variables,
        *note(_START, head),
        *(head, at_head, module.new(Op.Switch, 0, at_head.result, start.result, *cases)),
        *(start, *code),
        *(each for case, label in enumerate(labels, _FIRST_LABEL) for each in (detours[label], *note(case, latch))),
        *(latch, at_latch, finished, module.new(Op.BranchConditional, 0, finished.result, end.result, head.result)),
        *(end, *ending),
    ]
    zero.define(function)


def _variable(module: Module, type_id: int) -> Instruction:
    return module.new(
        Op.Variable, module.declare(Op.TypePointer, 0, StorageClass.Function, type_id), StorageClass.Function
    )
