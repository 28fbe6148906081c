"""Setting variables apart, so that an address just outside one is not taken for an address in the next."""

from collections.abc import Collection, Iterable

from irval.ocloc.bounds.layout import Layout
from irval.ocloc.opcodes import DebugOp, FunctionControl, Op, StorageClass
from irval.ocloc.spirv import Instruction, Module, decode_string, encode_string

_GAP_BYTES = 64
_MAX_LOCAL_BYTES = 1 << 16
_VARIABLE_OPERAND: dict[int, int] = {DebugOp.GlobalVariable: 9, DebugOp.Declare: 3}


def pad_variables(module: Module, layout: Layout, pointers: Iterable[int], debug_info: Collection[int]) -> None:
    """Put a gap after each private and local variable among `pointers`. The runtime sets all other memory apart.

    The variable becomes a structure with a new id, and its old id becomes a cast of that.
    """
    variables = [module[each] for each in pointers if module[each].opcode == Op.Variable]
    # Unoptimised code keeps a work item's private variables apart already, and the debugger knows them by their sizes.
    is_optimised = not any(each.head.operands[0] & FunctionControl.OptNone for each in module.functions)
    private = [each for each in variables if is_optimised and each.operands == [StorageClass.Function]]
    local = [each for each in variables if each.operands[0] == StorageClass.Workgroup]
    if sum(layout.size(layout.pointee(each.result)) + _GAP_BYTES for each in local) > _MAX_LOCAL_BYTES:
        local = []
    padded = {each.result: _with_gap(module, layout, each) for each in (*private, *local)}

    def with_cast(variable: Instruction) -> list[Instruction] | None:
        if variable.result not in padded:
            return None
        cast = [Op.Bitcast] if variable in private else [Op.SpecConstantOp, Op.Bitcast]
        new = padded[variable.result]
        return [new, module.new(cast[0], variable.type, *cast[1:], new.result, result=variable.result)]

    module.rewrite(with_cast)
    module.preamble = _types_first([one for each in module.preamble for one in with_cast(each) or [each]])
    for old, new in padded.items():
        module.move_decorations(old, new.result)
    for each in (*module.preamble, *(one for function in module.functions for one in function.body)):
        for position in _mentions(each, debug_info):
            if each.operands[position] in padded:
                each.operands[position] = padded[each.operands[position]].result


def _with_gap(module: Module, layout: Layout, variable: Instruction) -> Instruction:
    space = variable.operands[0]
    gap = module.declare(Op.TypeArray, 0, module.int_type(8), module.constant(module.int_type(32), _GAP_BYTES))
    structure = module.add(module.new(Op.TypeStruct, 0, layout.pointee(variable.result), gap))
    pointer = module.declare(Op.TypePointer, 0, space, structure)
    return module.new(Op.Variable, pointer, space)


def _types_first(preamble: list[Instruction]) -> list[Instruction]:
    """Move the variables, and all that may refer to them, behind the types that were added."""
    later = (Op.Variable, Op.SpecConstantOp, Op.ConstantComposite, Op.ExtInst)
    return sorted(preamble, key=lambda each: each.opcode in later)


def _mentions(instruction: Instruction, debug_info: Collection[int]) -> Iterable[int]:
    """The positions of the operands that may speak of a variable itself, rather than use its address."""
    match instruction.opcode, instruction.operands:
        case Op.Name, _:
            return [0]
        case Op.EntryPoint, [_, _, *rest]:
            return range(2 + len(encode_string(decode_string(rest))), len(instruction.operands))
        case Op.ExtInst, [group, number, *_] if group in debug_info and number in _VARIABLE_OPERAND:
            return [_VARIABLE_OPERAND[number]]
    return []
