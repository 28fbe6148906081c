"""SPIR-V that a host gives, which some other front end has made."""

import struct

from irval.errors import InputError
from irval.ocloc.opcodes import Decoration, Op
from irval.ocloc.spirv import Module

_MAGIC = struct.pack("<I", 0x07230203)
_HEADER_BYTES = 20
_PHYSICAL_64_OPENCL = [2, 2]
"""The operands of `OpMemoryModel`."""


def check_spirv(data: bytes) -> None:
    if not data.startswith(_MAGIC) or len(data) % 4 or len(data) < _HEADER_BYTES:
        raise InputError("the program is not little-endian SPIR-V")
    try:
        module = Module(data)
    except LookupError:
        module = None
    if module is None or module.to_bytes() != data:
        raise InputError("the program's SPIR-V is corrupt or cut short")
    if [each.operands for each in module.all(Op.MemoryModel)] != [_PHYSICAL_64_OPENCL]:
        raise InputError("the program's SPIR-V is not for OpenCL with 64-bit addresses")


def specialised(data: bytes, number: int, value: bytes) -> bytes:
    """With a new default for one specialisation constant. KeyError if it has none such, ValueError for a wrong size."""
    module = Module(data)
    targets = [each.operands[0] for each in module.all(Op.Decorate) if each.operands[1:] == [Decoration.SpecId, number]]
    if not targets:
        raise KeyError(number)
    for constant in map(module.__getitem__, targets):
        is_number = constant.opcode == Op.SpecConstant
        if len(value) != (module.bits(constant.type) // 8 if is_number else 1):
            raise ValueError(value)
        if is_number:
            words = len(constant.operands)
            constant.operands = list(struct.unpack(f"<{words}I", value.ljust(4 * words, b"\0")))
        else:
            constant.opcode = Op.SpecConstantTrue if any(value) else Op.SpecConstantFalse
    return module.to_bytes()
