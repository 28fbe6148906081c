"""Intel's compiler writes constant data with each number aligned, even in a packed struct, which it reads unaligned.

Such data is given to it as an array of bytes instead.
"""

import struct
from collections.abc import Iterator

from irval.errors import InputError
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Instruction, Module, decode_string, encode_string

_DEBUG_GLOBAL_VARIABLE = 18
_ITS_VARIABLE = 9  # Among the operands of that extended instruction.


def packed_variables(module: Module) -> list[Instruction]:
    """The module's variables whose initial values have an unaligned part."""
    layout = Layout(module)
    return [
        variable
        for variable in module.all(Op.Variable)
        for value in variable.operands[1:]
        if any(offset % layout.alignment(part.type) for offset, part in _parts(module, layout, value, 0))
    ]


def write_packed_data_as_bytes(module: Module) -> None:
    for variable in packed_variables(module):
        storage, value = variable.operands
        data, byte = _bytes_of(module, value), module.int_type(8)
        array = module.declare(Op.TypeArray, 0, byte, module.constant(module.int_type(64), len(data)))
        contents = module.declare(Op.ConstantComposite, array, *(module.constant(byte, each) for each in data))
        as_bytes = module.new(Op.Variable, module.declare(Op.TypePointer, 0, storage, array), storage, contents)
        module.add(as_bytes)
        _hand_over(module, variable.result, as_bytes.result)
        # The code goes on using the old id, which is now a cast of the bytes.
        variable.opcode, variable.operands = Op.SpecConstantOp, [Op.Bitcast, as_bytes.result]
        _define_first(module, variable)


def _parts(module: Module, layout: Layout, value: int, offset: int) -> Iterator[tuple[int, Instruction]]:
    """The constants that make up a value, each with its offset."""
    constant = module[value]
    if constant.opcode != Op.ConstantComposite:
        yield offset, constant
        return
    is_struct = module[constant.type].opcode == Op.TypeStruct
    for index, part in enumerate(constant.operands):
        start = layout.member_offset(constant.type, index) if is_struct else index * layout.size(module[part].type)
        yield from _parts(module, layout, part, offset + start)


def _bytes_of(module: Module, value: int) -> bytes:
    layout = Layout(module)
    data = bytearray(layout.size(module[value].type))
    for offset, part in _parts(module, layout, value, 0):
        if part.opcode == Op.Constant:
            size = layout.size(part.type)
            data[offset : offset + size] = struct.pack(f"<{len(part.operands)}I", *part.operands)[:size]
        elif part.opcode not in (Op.ConstantNull, Op.Undef):
            raise InputError("a constant has both a packed struct and a pointer, which ocloc lays out wrongly")
    return bytes(data)


def _hand_over(module: Module, old: int, new: int) -> None:
    """Give one variable all that describes another."""
    module.move_decorations(old, new)
    for each in module.preamble:
        places = range(0)
        if each.opcode == Op.Name:
            places = range(1)
        elif each.opcode == Op.EntryPoint:
            places = range(2 + len(encode_string(decode_string(each.operands[2:]))), len(each.operands))
        elif each.opcode == Op.ExtInst and each.operands[1] == _DEBUG_GLOBAL_VARIABLE:
            places = range(_ITS_VARIABLE, _ITS_VARIABLE + 1)
        for place in places:
            if each.operands[place] == old:
                each.operands[place] = new


def _define_first(module: Module, constant: Instruction) -> None:
    """Move what a constant is made of ahead of it, where that comes later."""
    for operand in constant.type, *_ids(constant):
        if operand and module.preamble.index(needed := module[operand]) > module.preamble.index(constant):
            module.preamble.remove(needed)
            module.preamble.insert(module.preamble.index(constant), needed)
            _define_first(module, needed)


def _ids(instruction: Instruction) -> set[int]:
    if instruction.opcode in (Op.TypeInt, Op.Constant):
        return set()
    starts_with_literal = instruction.opcode in (Op.SpecConstantOp, Op.Variable, Op.TypePointer)
    return set(instruction.operands[starts_with_literal:])
