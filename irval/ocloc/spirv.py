"""Edits to the SPIR-V that ocloc makes of OpenCL C."""

from collections.abc import Iterator
from typing import NamedTuple

_WORD_BYTES = 4
_HEADER_BYTES = 5 * _WORD_BYTES
_OP_ENTRY_POINT, _OP_EXECUTION_MODE = 15, 16
_FUNCTION_WORD = {_OP_ENTRY_POINT: 2, _OP_EXECUTION_MODE: 1}
"""Where these instructions have the id of their kernel's function."""
_ENTRY_POINT_NAME_WORD = 3


class _Instruction(NamedTuple):
    opcode: int
    data: bytes

    @property
    def function(self) -> int | None:
        """The id of the kernel that it declares, or gives a mode to."""
        return _word(self.data, _FUNCTION_WORD[self.opcode] * _WORD_BYTES) if self.opcode in _FUNCTION_WORD else None

    @property
    def kernel_name(self) -> bytes:
        return self.data[_ENTRY_POINT_NAME_WORD * _WORD_BYTES :].partition(b"\0")[0]


def with_one_kernel(module: bytes, kernel: str) -> bytes | None:
    """The module with no kernel but this one, or None if it has no other or lacks this one."""
    instructions = list(_instructions(module))
    functions = {each.kernel_name: each.function for each in instructions if each.opcode == _OP_ENTRY_POINT}
    wanted = functions.get(kernel.encode(errors="replace"))
    if wanted is None or len(functions) == 1:
        return None
    return module[:_HEADER_BYTES] + b"".join(each.data for each in instructions if each.function in (None, wanted))


def _instructions(module: bytes) -> Iterator[_Instruction]:
    offset = _HEADER_BYTES
    while offset < len(module):
        words, opcode = divmod(_word(module, offset), 1 << 16)
        yield _Instruction(opcode, module[offset : offset + words * _WORD_BYTES])
        offset += max(words, 1) * _WORD_BYTES


def _word(data: bytes, offset: int) -> int:
    return int.from_bytes(data[offset : offset + _WORD_BYTES], "little")
