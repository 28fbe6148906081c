import struct

from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Module, keep_one_kernel

HEADER = struct.pack("<5I", 0x07230203, 0x10000, 0, 9, 0)
CAPABILITY = struct.pack("<2HI", 17, 2, 6)


def entry_point(function, name):
    return struct.pack("<2H2I8s", 15, 5, 6, function, name)


def execution_mode(function):
    return struct.pack("<2H2I", 16, 3, function, 31)


def with_one_kernel(data, kernel):
    module = Module(data)
    keep_one_kernel(module, kernel)
    return module.to_bytes()


def test_other_kernels_lose_their_entry_points_and_modes():
    entry_points = entry_point(1, b"first") + entry_point(2, b"second")
    module = HEADER + CAPABILITY + entry_points + execution_mode(1) + execution_mode(2)
    alone = HEADER + CAPABILITY + entry_point(2, b"second") + execution_mode(2)
    assert with_one_kernel(module, "second") == alone
    assert with_one_kernel(module, "third") == module


def test_a_constant_is_declared_once_after_its_type_and_capability():
    module = Module(HEADER + CAPABILITY + entry_point(1, b"first"))
    pair = module.constant(module.int_type(64, 2), -2)
    assert module.constant(module.int_type(64, 2), -2) == pair
    again = Module(module.to_bytes())
    opcodes = [Op.Capability, Op.Capability, Op.EntryPoint, Op.TypeInt, Op.TypeVector, Op.Constant]
    assert [each.opcode for each in again.preamble] == [*opcodes, Op.ConstantComposite]
    assert [again.constant_value(each) for each in again[pair].operands] == [2**64 - 2] * 2
