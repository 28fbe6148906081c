"""Structs that a function takes or returns by value. Intel's compiler gets both wrong where it does not inline a call.

It passes the caller's own struct, and not a copy. It takes a returned struct to have the size of a pointer, and its
optimiser then drops stores to it.
"""

from irval.ocloc.bounds.layout import Layout
from irval.ocloc.hidden_zero import end_of_variables
from irval.ocloc.ids import id_positions
from irval.ocloc.opcodes import Decoration, Op, StorageClass
from irval.ocloc.spirv import Function, Instruction, Module, encode_string

_DERIVING = (
    Op.AccessChain, Op.InBoundsAccessChain, Op.PtrAccessChain, Op.InBoundsPtrAccessChain, Op.Bitcast,
    Op.PtrCastToGeneric,
)  # fmt: skip
_ALIGNED = 2
_RETURNED = [Decoration.FuncParamAttr, 3]


def changed_parameters(module: Module, function: Function) -> list[Instruction]:
    """The structs that it takes by value and may write to. A kernel's own come from the launch, and do not count."""
    by_value = module.by_value_parameters()
    changed = [each for each in function.parameters if each.result in by_value and _may_change(module, function, each)]
    entries = module.kernels().values()
    calls = (each for caller in module.functions if caller.head.result not in entries for each in caller.body)
    is_called = changed and any(
        each.opcode == Op.FunctionCall and each.operands[0] == function.head.result for each in calls
    )
    return changed if is_called else []


def returns_struct(module: Module, function: Function) -> bool:
    marks = [[parameter.result, *_RETURNED] for parameter in function.parameters]
    return any(each.operands in marks for each in module.all(Op.Decorate))


def pass_structs_plainly(module: Module) -> None:
    """A function copies each struct that it changes, and returns a struct through a pointer like any other."""
    module.preamble = [each for each in module.preamble if each.opcode != Op.Decorate or each.operands[1:] != _RETURNED]
    for function in module.functions:
        for parameter in changed_parameters(module, function):
            _copy(module, function, parameter)


def _may_change(module: Module, function: Function, parameter: Instruction) -> bool:
    pointers = {parameter.result}
    for each in function.body:
        used = [at for at in id_positions(module, each) if each.operands[at] in pointers]
        only_reads = each.opcode == Op.Load or (each.opcode == Op.CopyMemorySized and used == [1])
        if used and each.opcode in _DERIVING:
            pointers.add(each.result)
        elif used and not only_reads and not module.is_debug_info(each):
            return True
    return False


def _copy(module: Module, function: Function, parameter: Instruction) -> None:
    copy = module.new(Op.Variable, parameter.type, StorageClass.Function)
    if name := module.names().get(parameter.result):
        module.add(Instruction(Op.Name, [copy.result, *encode_string(name)]))
    for each in function.body:
        for at in id_positions(module, each):
            if each.operands[at] == parameter.result:
                each.operands[at] = copy.result
    layout = Layout(module)
    struct = layout.pointee(parameter.result)
    to_bytes = module.declare(Op.TypePointer, 0, StorageClass.Function, module.int_type(8))
    target, source = (module.new(Op.Bitcast, to_bytes, each.result) for each in (copy, parameter))
    size = module.constant(module.int_type(64), layout.size(struct))
    filling = module.new(Op.CopyMemorySized, 0, target.result, source.result, size, _ALIGNED, layout.alignment(struct))
    start = end_of_variables(function)
    function.body[start:start] = [copy, target, source, filling]
