"""Making the result of a mathematical built-in undefined wherever an argument is.

Intel's library branches on special cases, such as `pow(x, 0)`, and then gives a constant that is defined.
"""

from irval.ocloc.built_ins import called_built_in
from irval.ocloc.hidden_zero import HiddenZero
from irval.ocloc.opcodes import Op
from irval.ocloc.probes.suspects import Suspects
from irval.ocloc.spirv import Function, Instruction, Module

_MATHEMATICAL = range(95)
"""Their numbers in the instruction set `OpenCL.std`. Each works on every component alone."""
_GEOMETRIC = range(105, 111)
"""`distance`, `length` and `normalize`, and their fast forms. Each reads all components."""


def tie_results_to_arguments(module: Module, function: Function, suspects: Suspects) -> None:
    zero, body = HiddenZero(module), []
    for instruction in function.body:
        arguments = [each for each in arguments_of(module, instruction) if each in suspects]
        body += _tied(module, zero, instruction, arguments) if arguments else [instruction]
    function.body = body
    zero.define(function)


def arguments_of(module: Module, call: Instruction) -> list[int]:
    """The numbers that a mathematical built-in is given. Any other instruction has none."""
    called = called_built_in(module, call)
    if called in _GEOMETRIC:
        return call.operands[2:]
    if called not in _MATHEMATICAL:
        return []
    numbers = [each for each in call.operands[2:] if module.type_of(each).opcode != Op.TypePointer]
    return [each for each in numbers if module.length(module[each].type) == module.length(call.type)]


def _tied(module: Module, zero: HiddenZero, call: Instruction, arguments: list[int]) -> list[Instruction]:
    """The call, and for each argument a select whose condition is false, but is computed from all of its bits."""
    code = [module.new(call.opcode, call.type, *call.operands)]
    module.move_decorations(call.result, code[0].result)
    length = module.length(module[arguments[0]].type)

    def emit(opcode: Op, type_id: int, *operands: int, result: int = 0) -> int:
        code.append(module.new(opcode, type_id, *operands, result=result))
        return code[-1].result

    for position, argument in enumerate(arguments, 1):
        value, integer = code[-1].result, module.int_type(module.bits(module[argument].type), length)
        bits = argument if module[argument].type == integer else emit(Op.Bitcast, integer, argument)
        code.append(zero.fence(integer, module.constant(integer, 0)))
        shifted = emit(Op.ShiftRightLogical, integer, bits, code[-1].result)
        differs = emit(Op.INotEqual, module.bool_type(length), shifted, bits)
        if length > 1 and called_built_in(module, call) in _GEOMETRIC:
            differs = emit(Op.Any, module.bool_type(), differs)
        nothing = module.declare(Op.ConstantNull, call.type)
        emit(Op.Select, call.type, differs, nothing, value, result=call.result if position == len(arguments) else 0)
    return code
