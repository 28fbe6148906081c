"""A zero that Intel's compiler does not know to be one. No optimisation sees through a bitwise or with it."""

from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Function, Instruction, Module, encode_string

_OPENING = (Op.FunctionParameter, Op.Label, Op.Variable, Op.Line, Op.NoLine)
_BUILT_IN, _LINKAGE_ATTRIBUTES, _IMPORT = 11, 41, 1
_INPUTS = {"LocalInvocationIndex": (29, 64), "WorkDim": (30, 32)}
"""The number and the bit size of each built-in variable."""


class HiddenZero:
    """It serves one function, at whose start `define` must put it."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._opening: list[Instruction] = []
        self._zeros: dict[int, int] = {}
        self._of_work_item = 0

    def fence(self, type_id: int, value: int, result: int = 0) -> Instruction:
        """A copy of an integer, or of a vector of them, about which the compiler knows nothing."""
        return self._module.new(Op.BitwiseOr, type_id, value, self._zero(type_id), result=result)

    def of_work_item(self) -> int:
        """The id of a 64-bit zero that the compiler takes to differ between work items."""
        if not self._of_work_item:
            long = self._module.int_type(64)
            index = self._open_with(Op.Load, long, _input(self._module, "LocalInvocationIndex"))
            self._of_work_item = self._open_with(Op.BitwiseAnd, long, index, self._zero(long))
        return self._of_work_item

    def define(self, function: Function) -> None:
        start = end_of_variables(function)
        function.body[start:start] = self._opening

    def _zero(self, type_id: int) -> int:
        """`(n - 1) * (n - 2) * (n - 3)`, where `n` is `get_work_dim()`. The compiler can work out no bit of that."""
        module, word = self._module, self._module.int_type(32)
        if type_id not in self._zeros:
            if type_id == word:
                dimensions = self._open_with(Op.Load, word, _input(module, "WorkDim"))
                zero = self._open_with(Op.ISub, word, dimensions, module.constant(word, 1))
                for root in (2, 3):
                    factor = self._open_with(Op.ISub, word, dimensions, module.constant(word, root))
                    zero = self._open_with(Op.IMul, word, zero, factor)
            elif (length := module.length(type_id)) == 1:
                zero = self._open_with(Op.UConvert, type_id, self._zero(word))
                if module.bits(type_id) == 64:
                    zero = self._open_with(Op.IMul, type_id, zero, zero)  # Otherwise its high half is known.
            else:
                undefined = module.declare(Op.Undef, type_id)
                scalar = self._zero(module.component(type_id).result)
                first = self._open_with(Op.CompositeInsert, type_id, scalar, undefined, 0)
                zero = self._open_with(Op.VectorShuffle, type_id, first, undefined, *[0] * length)
            self._zeros[type_id] = zero
        return self._zeros[type_id]

    def _open_with(self, opcode: Op, type_id: int, *operands: int) -> int:
        self._opening.append(self._module.new(opcode, type_id, *operands))
        return self._opening[-1].result


def _input(module: Module, built_in: str) -> int:
    """A built-in variable, which is added if the module lacks it."""
    number, bits = _INPUTS[built_in]
    for decoration in module.all(Op.Decorate):
        if decoration.operands[1:] == [_BUILT_IN, number]:
            return decoration.operands[0]
    pointer = module.declare(Op.TypePointer, 0, StorageClass.Input, module.int_type(bits))
    variable = module.add(module.new(Op.Variable, pointer, StorageClass.Input))
    name = encode_string(f"__spirv_BuiltIn{built_in}")
    module.add(Instruction(Op.Name, [variable, *name]))
    module.add(Instruction(Op.Decorate, [variable, _BUILT_IN, number]))
    module.add(Instruction(Op.Decorate, [variable, _LINKAGE_ATTRIBUTES, *name, _IMPORT]))
    return variable


def end_of_variables(function: Function) -> int:
    """Where a function's code starts in its body."""
    return next((at for at, each in enumerate(function.body) if each.opcode not in _OPENING), 0)
